"""What a chart and its subcharts hold: default values, templates and schemas."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.gitops.deployers.helm.packages import UNCHECKED_SCHEMA, Budget, Files, unpacked
from fitgauge.yamltext import KeyPath, load_leniently, merged


class Contents(NamedTuple):
    name: str
    is_library: bool
    kubernetes: str  # the versions that it accepts
    values_text: str
    defaults: dict[str, Any]  # with those of its subcharts
    templates: str
    schema: Any
    subcharts: dict[str, "Contents"]  # by the key that their values are under

    def parts(self, prefix: KeyPath = ()) -> Iterator[tuple[KeyPath, "Contents"]]:
        """It and its subcharts, each with the path to its values."""
        yield prefix, self
        for key, subchart in self.subcharts.items():
            yield from subchart.parts((*prefix, key))


def read_chart(folder: Path) -> Contents:
    """From a folder of ours."""
    files = [each for each in sorted(folder.rglob("*")) if each.is_file()]
    return _contents({each.relative_to(folder).as_posix(): each.read_bytes() for each in files})


def missing_dependencies(files: Files) -> list[dict[str, Any]]:
    """Those that could be fetched and are not under charts/, at the versions that are locked."""
    lists, locks = ("Chart.yaml", "requirements.yaml"), ("Chart.lock", "requirements.lock")
    wanted = [each for each in _dependencies(files, *lists) if each.get("repository")]
    present = {str(_mapping(_text(each, "Chart.yaml")).get("name")) for each in _subcharts(files)} if wanted else set()
    locked = _dependencies(files, *locks)
    missing = {}
    for dependency in wanted:
        if (name := str(dependency.get("name"))) not in present:
            # A lock may be out of date, and a chart that is listed under two aliases is needed once.
            for each in [entry for entry in locked if entry.get("name") == name] or [dependency]:
                missing[name, str(each.get("version"))] = dependency | {"version": each.get("version")}
    return list(missing.values())


def _dependencies(files: Files, *names: str) -> list[dict[str, Any]]:
    """From the first of these files that lists any."""
    for name in names:
        listed = _mapping(_text(files, name)).get("dependencies")
        if listed and isinstance(listed, list):
            return [each for each in listed if isinstance(each, dict)]
    return []


def _text(files: Files, name: str) -> str:
    return files.get(name, b"").decode("utf-8-sig", errors="replace")


def _contents(files: Files) -> Contents:
    text = partial(_text, files)
    about = _mapping(text("Chart.yaml"))
    dependencies = _dependencies(files, "Chart.yaml", "requirements.yaml")
    subcharts: dict[str, Contents] = {}
    for subchart in map(_contents, _subcharts(files)):
        keys = [str(each.get("alias") or subchart.name) for each in dependencies if each.get("name") == subchart.name]
        subcharts |= dict.fromkeys(keys or [subchart.name], subchart)
    defaults = merged({key: each.defaults for key, each in subcharts.items()}, _mapping(text("values.yaml")))
    templates = "\n".join(text(name) for name in files if name.startswith("templates/"))
    schema = json.loads((text("values.schema.json") or text(UNCHECKED_SCHEMA)).strip() or "{}")
    name, kubernetes = str(about.get("name")), str(about.get("kubeVersion"))
    return Contents(
        name, about.get("type") == "library", kubernetes, text("values.yaml"), defaults, templates, schema, subcharts
    )


def _subcharts(files: Files) -> list[Files]:
    found: dict[str, Files] = defaultdict(dict)
    for name, data in files.items():
        top, *rest = name.split("/", 2)
        if top == "charts" and len(rest) == 2:
            found[rest[0]][rest[1]] = data
        elif top == "charts" and name.endswith(".tgz"):
            found[name] = unpacked(data, Budget())
    return [each for each in found.values() if "Chart.yaml" in each]


def _mapping(text: str) -> dict[str, Any]:
    return next((each for each in load_leniently(text) if isinstance(each, dict)), {})
