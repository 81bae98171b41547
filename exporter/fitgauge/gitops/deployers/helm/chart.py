"""Gets a chart, and renders it, with the user's own helm. No cluster is asked."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout, is_inside, real
from fitgauge.gitops.deployers.helm.contents import Contents, read_chart
from fitgauge.gitops.deployers.helm.fetching import local_chart, remote_chart
from fitgauge.gitops.tools import run_tool
from fitgauge.manifests.objects import Object, load_rendered

_KUBERNETES = "1.34.0"  # some builds of helm would assume 1.20, which many charts refuse
_NO_SCHEMA = "--skip-schema-validation"
_ASKED_FOR = re.compile(r'APIVersions\.Has\s+"([\w./-]+)"')


class Chart:
    """A path is a folder or an archive. Text is repo/name, oci://, a URL, or a name in the repository at a URL."""

    def __init__(
        self,
        checkout: Checkout,
        reference: Path | str,
        repository: str = "",
        version: str = "",
        within: Path | None = None,
    ) -> None:
        """`within` is the folder that a local chart must not lead out of, if that is not the checkout."""
        self.reference, self.repository, self.version = reference, repository, version
        self._checkout, self._within = checkout, within or checkout.root
        self._cluster: list[str] | None = None  # the flags that describe a cluster which the chart accepts
        self._can_skip_schema = True

    @cached_property
    def folder(self) -> Path:
        """Our copy of it, which is all that helm sees."""
        if isinstance(self.reference, Path):
            return local_chart(self._checkout, self.reference, self._within)
        return remote_chart(self._checkout, self.reference, self.repository, self.version)

    @cached_property
    def contents(self) -> Contents:
        return read_chart(self.folder)

    def file(self, name: str) -> Path:
        """One inside a copy of the chart. It need not exist."""
        file = real(self.folder / name.lstrip("/"))
        if not is_inside(self.folder, file):
            raise CannotEditError(f"{name} leads out of the chart")
        return file

    def replace_defaults(self, values: Mapping[str, Any]) -> None:
        """Before the first render. The values take the place of values.yaml, for this object alone."""
        self.folder = shutil.copytree(self.folder, self._checkout.new_folder(), dirs_exist_ok=True)
        (self.folder / "values.yaml").write_bytes(_as_json(values).encode())

    def template(self, name: str, namespace: str, values: Mapping[str, Any], *, probing: bool = False) -> list[Object]:
        """A probe is never deployed, so it need not meet the chart's schema."""
        arguments = ["template", f"--namespace={namespace}", "--skip-tests", "--values=-"]
        stdin, path = _as_json(values), self.folder

        def run(flags: list[str]) -> list[Object]:
            text = run_tool(self._checkout, "helm", [*arguments, *flags, "--", name, path], stdin=stdin)
            return load_rendered(text)

        if self._cluster is None:
            errors: list[CannotEditError] = []
            for flags in self._clusters(errors):
                try:
                    objects = run(flags)
                except CannotEditError as error:
                    errors.append(error)
                else:
                    self._cluster = flags
                    return objects
            raise errors[0]
        if probing and self._can_skip_schema:
            try:
                return run([*self._cluster, _NO_SCHEMA])
            except CannotEditError as error:
                if _NO_SCHEMA not in error.detail:
                    raise
                self._can_skip_schema = False  # helm before 3.16
        return run(self._cluster)

    def _clusters(self, errors: list[CannotEditError]) -> Iterator[list[str]]:
        """A plain, recent one; then one of a version that the chart names; then one with the APIs that it asks for."""
        versions = [_KUBERNETES]
        yield [f"--kube-version={_KUBERNETES}"]
        if "kubeVersion" in errors[0].detail:
            named = re.findall(r"\b1\.(\d{1,3})(\.\d+)?", self.contents.kubernetes)
            versions = [
                f"1.{int(minor) + step}{patch or '.0'}" for minor, patch in named[:-3:-1] for step in (0, -1, 1)
            ]
            yield from ([f"--kube-version={version}"] for version in versions)
        asked = {api for _, part in self.contents.parts() for api in _ASKED_FOR.findall(part.templates)}
        # On OpenShift many charts deploy other things.
        if apis := [f"--api-versions={api}" for api in sorted(asked) if "openshift" not in api]:
            yield from ([f"--kube-version={version}", *apis] for version in versions)


def _as_json(values: Mapping[str, Any]) -> str:
    return json.dumps(values, ensure_ascii=False, default=str)
