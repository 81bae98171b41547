name: fitgauge
description: Keep one pull request up to date with fitgauge's advice, or hold a pull request against history.
inputs:
  mode:
    description: "`pull-request` proposes the advice. `check` holds the event's pull request against history."
    required: true
  exporter:
    description: The URL of a running fitgauge.
  entry:
    description: What the cluster's Flux or Argo CD is pointed at, relative to `path`; one on each line.
  path:
    description: The part of the repository to edit or check.
    default: .
  config:
    description: A config file, in the base branch or on the runner.
  fleet:
    description: A fleet file, in the base branch or on the runner.
  args:
    description: More arguments for fitgauge; one on each line, as in `--exclude=charts/*`. No shell reads them, so write no quotes.
  branch:
    description: The branch of the pull request. Give each cluster its own.
    default: fitgauge/resize
  base:
    description: The branch to edit and merge into; by default the one that the workflow runs on.
  title:
    description: The title of the pull request and of its commit.
    default: Resize to fitgauge's advice
  token:
    description: For git and gh. fitgauge does not get it.
    default: ${{ github.token }}
  install:
    description: "`false` takes fitgauge, helm, kustomize and gh from the runner's PATH, as `--prometheus.auth` needs."
    default: "true"
outputs:
  url:
    description: The pull request, if it is open and holds this run's advice.
    value: ${{ steps.run.outputs.url }}
runs:
  using: composite
  # Python starts in the action's own folder and ignores PYTHONPATH, so it imports nothing from the workspace.
  steps:
    - id: install
      name: Install the programs
      shell: bash
      working-directory: ${{ github.action_path }}
      run: python3 -E -s -m action.install
      env:
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_INSTALL: ${{ inputs.install }}
    - id: run
      name: Run fitgauge
      shell: bash
      working-directory: ${{ github.action_path }}
      run: python3 -E -s -m action
      env:
        INSTALLED_PROGRAMS: ${{ steps.install.outputs.programs }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_EXPORTER: ${{ inputs.exporter }}
        INPUT_ENTRY: ${{ inputs.entry }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_FLEET: ${{ inputs.fleet }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_TITLE: ${{ inputs.title }}
        INPUT_TOKEN: ${{ inputs.token }}
