"""A release of a helmfile. Its layers are `values` in order, then `secrets`, then `set` and `setString`.

A file of secrets is never read, so that nothing of it can reach a diff or a message.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import Found, Reads, Workloads
from fitgauge.gitops.deployers.helm import Assignment, Chart, Layer, Release, SetFlags, chart_reads, options_in
from fitgauge.gitops.deployers.helm.set_flags import name_of, parse_name, parse_value
from fitgauge.gitops.deployers.helmfile.state import (
    HOW_TO_INSTALL,
    LOOKUP,
    State,
    check_plain,
    local_path,
    skips_missing,
)
from fitgauge.gitops.graph import Effect
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import list_at, mapping_at, text_at
from fitgauge.yamltext import KeyPath, at

_FOLLOWED = {
    *("name", "namespace", "chart", "version", "installed", "kubeContext", "values", "set", "setString"),
    *("missingFileHandler", "kubeVersion", "apiVersions", "skipSchemaValidation"),
}
_IGNORED = HOW_TO_INSTALL | {"secrets", "hooks", "needs", "labels", "description", "missingFileHandlerConfig"}


def follow(repository: Repository, state: State, index: int) -> Iterator[Found]:
    tree, own = repository.tree, Layer(state.place, ("releases", index))
    fields = mapping_at(state.fields, "releases", index)
    if fields.get("installed") is False and not fields.get("installedTemplate"):
        return
    check_plain(fields, _FOLLOWED, _IGNORED)
    name, namespace = text_at(fields, "name"), text_at(state.fields, "namespace") or text_at(fields, "namespace")
    if not name or not text_at(fields, "chart") or not isinstance(fields.get("installed"), bool | None):
        raise CannotEditError("it needs a name and a chart, and `installed` must be true or false")
    chart, layers = _chart(tree, state, fields), _layers(tree, state, own)
    files = list(dict.fromkeys(each.location.file for each in layers if isinstance(each.location, InFile)))
    yield from (Reads(file, Effect(namespace, releases=(name,))) for file in files if file != state.place.file)
    if isinstance(chart.reference, Path):
        yield from chart_reads(repository, chart.reference)
    settings = state.fields | mapping_at(state.fields, "helmDefaults") | {key: it for key, it in fields.items() if it}
    yield Workloads(partial(Release, state.place.file, chart, name, namespace, layers, options=options_in(settings)))


def _chart(tree: Tree, state: State, fields: dict[str, Any]) -> Chart:
    checkout, name, version = tree.checkout, text_at(fields, "chart"), text_at(fields, "version")
    if isinstance(fields.get("version"), float):
        raise CannotEditError("its version is a number, in which 1.10 is 1.1; put it in quotes")
    if name.startswith(("oci://", "https://", "http://")):
        return Chart(checkout, name, version=version)
    alias, _, rest = name.partition("/")
    listed = next((each for each in list_at(state.fields, "repositories") if text_at(each, "name") == alias), None)
    is_registry, path = at(listed, ("oci",)) is True, local_path(checkout, state.folder, name)
    # To helm, repo/name is a path if there is such a path.
    if not is_registry and (path.exists() or alias in (".", "..") or name.count("/") not in (1, 2)):
        if not (path / "Chart.yaml").exists() and not path.is_file():
            raise CannotEditError("its chart is no Helm chart in this repository; set the values by hand", name)
        return Chart(checkout, path)
    if not listed:
        return Chart(checkout, name, version=version)
    check_plain({"url": (url := text_at(listed, "url"))}, {"url"})
    if not is_registry and not url.startswith(("https://", "http://")):
        raise CannotEditError("the url of its repository must start with https:// or http://, or have `oci: true`")
    url = f"oci://{url.removeprefix('oci://')}" if is_registry else url
    return Chart(checkout, rest, url, _locked(tree, state, rest, version))


def _locked(tree: Tree, state: State, chart: str, version: str) -> str:
    """`helmfile deps` leaves a lock beside the file."""
    lock = tree.checkout.resolve(f"{state.place.file.stem}.lock", state.folder)
    if not lock.exists():
        return version
    listed = list_at(InFile(lock).read(tree), "dependencies")
    names = (chart, chart.rpartition("/")[2])
    versions = {text_at(each, "version") for each in listed if text_at(each, "name") in names}
    if version not in versions and len(versions) != 1:
        raise CannotEditError(f"{tree.shown(lock)} does not have exactly one version of its chart")
    return version if version in versions else versions.pop()


def _layers(tree: Tree, state: State, own: Layer) -> list[Layer]:
    fields, layers = own.read(tree), []
    entries = list_at(fields, "values")
    for number, entry in enumerate(entries):
        if isinstance(entry, dict):
            layers.append(own.below("values", number))
        elif file := _values_file(tree, state, fields, text_at(fields, "values", number)):
            layers.append(Layer(InFile(file)))
    if not entries or not isinstance(entries[-1], dict):
        layers.append(replace(own.below("values", len(entries)), is_last_resort=True))
    if has_secrets := bool(list_at(fields, "secrets")):
        layers = [replace(each, forbidden="its secrets may override it") for each in layers]
    if _assignments(own, tree) or has_secrets:
        flags = SetFlags(partial(_assignments, own), tuple(layers), partial(_add_assignment, own))
        layers.append(Layer(flags, takes_new_keys=has_secrets))
    return layers


def _values_file(tree: Tree, state: State, fields: dict[str, Any], name: str) -> Path | None:
    file = local_path(tree.checkout, state.folder, name)
    if any(mark in name for mark in "*?["):
        raise CannotEditError("one of its values files is a glob; name the file", name)
    if not file.exists():
        if skips_missing(fields, state.fields):
            return None
        raise CannotEditError(f"its values file {tree.shown(file)} is not in this repository")
    if name.endswith(".gotmpl") or LOOKUP.search(tree.read(file)):
        raise CannotEditError(f"{tree.shown(file)} is a template, or has a ref+ lookup; set the values by hand")
    return file


def _assignments(own: Layer, tree: Tree) -> list[Assignment]:
    assignments, fields = [], own.read(tree)
    for key in ("set", "setString"):
        for number in range(len(list_at(fields, key))):
            check_plain(entry := mapping_at(fields, key, number), {"name", "value", "values"})
            items = [_escaped(entry, "values", each) for each in range(len(list_at(entry, "values")))]
            if text := _escaped(entry, "value") or (f"{{{','.join(items)}}}" if items else ""):
                path, value = parse_name(_escaped(entry, "name")), parse_value(text, key == "setString")
                assignments.append(Assignment(path, value, own.below(key, number, "value")))
    return assignments


def _escaped(entry: dict[str, Any], *path: str | int) -> str:
    """As helmfile hands it to helm."""
    text = text_at(entry, *path)
    return text.lower() if isinstance(at(entry, path), bool) else re.sub(r"([{},])", r"\\\1", text)


def _add_assignment(own: Layer, tree: Tree, path: KeyPath, text: str) -> Tree:
    return own.write(tree, {("set", len(list_at(own.read(tree), "set"))): {"name": name_of(path), "value": text}})
