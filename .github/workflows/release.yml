# A tag such as v1.2.3 makes a draft release with the wheel, the image and the chart. It pushes to no registry.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install --no-deps -r requirements/build.txt
      - name: Wheel
        run: |
          version=$(python -m hatchling version)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is not v$version, the package's version."
            exit 1
          fi
          python -m hatchling build --target wheel --directory dist
      - name: Chart
        run: |
          helm package deploy/helm/fitgauge --destination dist
          if [ ! -f "dist/fitgauge-${GITHUB_REF_NAME#v}.tgz" ]; then
            echo "::error::The chart has another version than the tag. Run python -m scripts.generate."
            exit 1
          fi
      - name: Image
        shell: bash # for pipefail
        run: |
          version=${GITHUB_REF_NAME#v}
          docker build --tag "fitgauge:$version" .
          docker run --rm --read-only "fitgauge:$version" metrics --demo | grep '^fitgauge_build_info'
          docker save "fitgauge:$version" | gzip > "dist/fitgauge-$version-image-amd64.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist
  # Apart, so that nothing that is installed or built gets a token that can write.
  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: |
          sha256sum fitgauge-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." fitgauge-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
