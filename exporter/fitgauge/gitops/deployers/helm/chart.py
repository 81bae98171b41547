"""Gets a chart, and renders it, with the user's own helm. No cluster is asked."""

import hashlib
import json
import pickle
import re
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout, is_inside, real
from fitgauge.gitops.deployers.helm.contents import Contents, read_chart
from fitgauge.gitops.deployers.helm.fetching import local_chart, remote_chart
from fitgauge.gitops.tools import run_tool
from fitgauge.manifests.objects import Object, load_rendered, text_at, texts_at

_KUBERNETES = "1.34.0"  # some builds of helm would assume 1.20, which many charts refuse
_NO_SCHEMA = "--skip-schema-validation"
_ASKED_FOR = re.compile(r'APIVersions\.Has\s+"([\w./-]+)"')


class Options(NamedTuple):
    """What a release says of its render. Where it names no version or APIs, some are found that the chart accepts."""

    skips_schema: bool = False
    kubernetes: str = ""
    apis: tuple[str, ...] = ()


def options_in(settings: Mapping[str, Any]) -> Options:
    """Argo CD and helmfile have the same names for them."""
    version, apis = text_at(settings, "kubeVersion"), texts_at(settings, "apiVersions")
    numbers = re.match(r"\s*v?([0-9]+(\.[0-9]+)+)", version)  # Argo CD drops the rest
    if (version and not numbers) or not all(re.fullmatch(r"\w[\w./-]*", each) for each in apis):
        raise CannotEditError("its kubeVersion is no version, or one of its apiVersions is no name of an API")
    return Options(settings.get("skipSchemaValidation") is True, numbers[1] if numbers else "", tuple(apis))


def rendered_once(checkout: Checkout, inputs: object, render: Callable[[], list[Object]]) -> list[Object]:
    """Kept compressed, since a run has many probes. The repr of `inputs` must hold all that decides the result."""
    key = hashlib.sha256(repr(inputs).encode()).digest()
    packed = checkout.once(("render", key), lambda: zlib.compress(pickle.dumps(render())))
    objects: list[Object] = pickle.loads(zlib.decompress(packed))
    return objects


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

    @cached_property
    def folder(self) -> Path:
        """Our copy of it, which is all that helm sees."""
        if isinstance(self.reference, Path):
            return local_chart(self._checkout, self.reference, self._within)
        return remote_chart(self._checkout, self.reference, self.repository, self.version)

    @cached_property
    def contents(self) -> Contents:
        return self._checkout.once(("contents", self.folder), lambda: read_chart(self.folder))

    def file(self, name: str) -> Path:
        """One inside a copy of the chart. It need not exist."""
        file = real(self.folder / name.lstrip("/"))
        if not is_inside(self.folder, file):
            raise CannotEditError(f"{name} leads out of the chart")
        return file

    def replace_defaults(self, values: Mapping[str, Any]) -> None:
        """Before the first render. The values take the place of values.yaml, for this object alone."""
        original, text = self.folder, _as_json(values)

        def copy() -> Path:
            folder = shutil.copytree(original, self._checkout.new_folder(), dirs_exist_ok=True)
            (folder / "values.yaml").write_bytes(text.encode())
            return folder

        self.folder = self._checkout.once(("defaults", original, text), copy)

    def template(
        self, name: str, namespace: str, values: Mapping[str, Any], options: Options, *, again: bool = False
    ) -> list[Object]:
        """helm runs once for the same input, whichever release asks, and once more for `again`."""
        stdin, path = _as_json(values), self.folder
        learned: dict[str, str] = self._checkout.once(("learned", path), dict)

        def helm(flags: list[str]) -> list[Object]:
            arguments = ["template", f"--namespace={namespace}", "--skip-tests", "--values=-", *flags, "--", name]
            return rendered_once(
                self._checkout,
                (arguments, path, stdin, again),
                lambda: load_rendered(run_tool(self._checkout, "helm", [*arguments, path], stdin=stdin)),
            )

        def run(flags: list[str]) -> list[Object]:
            if options.skips_schema and _NO_SCHEMA not in learned:
                try:
                    return helm([*flags, _NO_SCHEMA])
                except CannotEditError as error:
                    if _NO_SCHEMA not in error.detail:
                        raise
                    learned[_NO_SCHEMA] = "unknown to helm before 3.16"
            return helm(flags)

        if self._cluster is not None:
            return run(self._cluster)
        errors: list[CannotEditError] = []
        # Which versions a chart accepts is the same for all its releases. Which APIs it needs depends on their values.
        for version, apis in self._clusters(options, learned.get("version", _KUBERNETES), errors):
            flags = [f"--kube-version={version}", *(f"--api-versions={api}" for api in apis)]
            try:
                objects = run(flags)
            except CannotEditError as error:
                errors.append(error)
            else:
                self._cluster = flags
                learned |= {} if options.kubernetes else {"version": version}
                return objects
        raise errors[0]

    def _clusters(
        self, options: Options, likely: str, errors: list[CannotEditError]
    ) -> Iterator[tuple[str, tuple[str, ...]]]:
        """A plain, likely one; then one of a version that the chart names; then one with the APIs that it asks for."""
        versions = [options.kubernetes or likely]
        yield versions[0], options.apis
        if "kubeVersion" in errors[0].detail and not options.kubernetes:
            named = re.findall(r"\b1\.(\d{1,3})(\.\d+)?", self.contents.kubernetes)
            versions = [
                f"1.{int(minor) + step}{patch or '.0'}" for minor, patch in named[:-3:-1] for step in (0, -1, 1)
            ]
            yield from ((version, options.apis) for version in versions)
        asked = {api for _, part in self.contents.parts() for api in _ASKED_FOR.findall(part.templates)}
        # On OpenShift many charts deploy other things.
        if not options.apis and (apis := tuple(api for api in sorted(asked) if "openshift" not in api)):
            yield from ((version, apis) for version in versions)


def _as_json(values: Mapping[str, Any]) -> str:
    return json.dumps(values, ensure_ascii=False, default=str)
