"""The patches that we add to an overlay, for values that are set in files which are not its own."""

import os
import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.kustomize.contents import fields_of, listed
from fitgauge.gitops.deployers.kustomize.naming import Naming
from fitgauge.gitops.locations import InFile, as_read
from fitgauge.gitops.merge_patch import merge_patch
from fitgauge.gitops.source import Controller
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, group_of, identity_of
from fitgauge.yamltext import INSIDE, KeyPath, at, json_pointer, steps_of, with_value

CONTAINERS_PATCH = "fitgauge-resources"
_HEADER = "# Requests and limits for this overlay. `fitgauge edit` keeps them up to date.\n"
_INLINE_HEADER = "# Kept up to date by `fitgauge edit`.\n"
_BUILT_IN = ("", "apps", "batch")  # the groups whose lists kustomize merges by name


class Patch(NamedTuple):
    """Of one container, or of one layer of a release's values."""

    rendered: Object
    naming: Naming
    values: Mapping[KeyPath, Any]  # None removes one
    stem: str  # of its file's name


def add_patch(tree: Tree, kustomization: Path, patch: Patch) -> Tree:
    """A strategic merge patch where that can say it, and else a JSON patch."""
    merges = _merges(patch)
    stem, target = patch.stem, None if merges else _target(patch)
    if target and stem == CONTAINERS_PATCH:  # a JSON patch is for one object
        stem = f"{stem}-{patch.naming.identity.kind}-{patch.naming.identity.name}"
    file = patch_file(tree, kustomization, stem, target)
    if not tree.may_edit(file):
        raise CannotEditError("it needs a patch file beside the kustomization; give the overlay's folder")
    if os.path.lexists(file) or file in tree.edited:
        text = tree.read(file)
    else:
        text = _appended("", _HEADER, like=tree.read(kustomization))
        entry = {"path": file.name, "target": target} if target else {"path": file.name}
        earlier = len(listed(fields_of(tree, kustomization), "patches"))
        tree = InFile(kustomization).write(tree, {("patches", earlier): entry} if earlier else {("patches",): [entry]})
    return tree.with_text(file, _with_merge(text, patch) if merges else _with_operations(text, patch))


def add_to_controller(tree: Tree, controller: Controller, patch: Patch) -> Tree:
    """One inline patch for each object. That of an earlier round is added to, unless a later one may undo it."""
    by, merges, target = controller.by, _merges(patch), _target(patch)
    assert by
    entries, given = (by.read(each, controller.patches) or [] for each in (tree, tree.unedited))
    place, text = (*controller.patches, len(entries)), ""
    for index, entry in reversed(list(enumerate(entries))):
        earlier, own = str(at(entry, ("patch",))), (*controller.patches, index, "patch")
        if not earlier.startswith(_INLINE_HEADER):
            break
        is_alike = at(entry, ("target",)) == target and earlier.removeprefix(_INLINE_HEADER).startswith("-") != merges
        if is_alike and (index >= len(given) or not by.obstacle(tree, (*own, INSIDE))):
            place, text = own, earlier
            break
    new = (_with_merge if merges else _with_operations)(text or _INLINE_HEADER, patch)
    if by.source.variables:  # the Kustomization above would fill in, or empty, what is meant for this one
        new = new.replace("${", "$${")
    return by.write(tree, {place: new if text else {"target": target, "patch": new}})


def patch_file(tree: Tree, kustomization: Path, stem: str, target: dict[str, str] | None) -> Path:
    """That of an earlier round, or else a free name."""
    entries = listed(fields_of(tree, kustomization), "patches") if kustomization.exists() else []
    targets = {os.path.normpath(str(at(each, ("path",)))): at(each, ("target",)) for each in entries}

    def is_usable(file: Path) -> bool:
        if file.name in targets:
            return not tree.protection(file) and targets[file.name] == target
        return not os.path.lexists(file) and file not in tree.edited

    stem = re.sub(r"[^a-z0-9.]+", "-", stem.lower())[:200]
    names = (f"{stem}.yaml" if number == 1 else f"{stem}-{number}.yaml" for number in count(1))
    return next(filter(is_usable, map(kustomization.with_name, names)))


def _merges(patch: Patch) -> bool:
    return not patch.naming.is_ambiguous and (group_of(patch.rendered) in _BUILT_IN or not _has_list(patch))


def _has_list(patch: Patch) -> bool:
    return any(isinstance(key, int) for path in patch.values for key in path)


def _with_merge(text: str, patch: Patch) -> str:
    new = merge_patch(patch.rendered, patch.naming.identity, as_read(dict(patch.values)))
    documents = yamltext.load(text)
    for number, document in enumerate(documents):
        if isinstance(document, dict) and identity_of(document) == patch.naming.identity:
            return yamltext.set_values(text, number, {(): _joined(document, new, by_name=_has_list(patch))})
    return _appended(text, ("---\n" if any(documents) else "") + yamltext.dump(new), like=text)


def _joined(earlier: Any, new: Any, *, by_name: bool) -> Any:
    """A document of an earlier round with a new one over it. Its list may lack a container, or have it elsewhere."""
    if isinstance(earlier, dict) and isinstance(new, dict):
        return earlier | {key: _joined(earlier.get(key), each, by_name=by_name) for key, each in new.items()}
    if by_name and isinstance(earlier, list) and isinstance(new, list):
        named = {str(at(each, ("name",))): each for each in earlier}
        return [*(_joined(named.pop(each["name"], None), each, by_name=True) for each in new), *named.values()]
    return new


def _with_operations(text: str, patch: Patch) -> str:
    earlier = next(iter(yamltext.load(text)), None) or []
    new = [each for each in _tests(patch) if each not in earlier] + _operations(patch)
    if not earlier:
        return _appended(text, yamltext.dump(new), like=text)
    inside = {path: each["value"] for each in new if (path := _inside_earlier(earlier, each))}
    further = [each for each in new if not _inside_earlier(earlier, each)]
    return yamltext.set_values(text, 0, inside | {(index,): each for index, each in enumerate(further, len(earlier))})


def _inside_earlier(earlier: list[Any], operation: dict[str, Any]) -> KeyPath:
    """To its place in the value of the last operation that touches it, so that they don't pile up."""
    steps = steps_of(operation["path"])
    for index, each in reversed(list(enumerate(earlier))) if operation["op"] in ("add", "replace") else ():
        own = steps_of(str(at(each, ("path",))))
        if at(each, ("op",)) != "test" and own[: len(steps)] == steps[: len(own)]:
            path: KeyPath = (index, "value")
            for step in steps[len(own) :]:
                path += (int(step) if isinstance(at(earlier, path), list) else step,)
            return path if len(own) <= len(steps) and at(each, ("op",)) in ("add", "replace") else ()
    return ()


def _tests(patch: Patch) -> list[dict[str, Any]]:
    """A JSON patch goes by position. These stop the build if a list's order changes in the base."""
    names: dict[KeyPath, Any] = {("metadata", "name"): patch.naming.identity.name} if patch.naming.is_ambiguous else {}
    for path in patch.values:
        items = [(*path[: depth + 1], "name") for depth, key in enumerate(path) if isinstance(key, int)]
        names |= {each: at(patch.rendered, each) for each in items}
    return [{"op": "test", "path": json_pointer(path), "value": name} for path, name in names.items() if name]


def _operations(patch: Patch) -> list[dict[str, Any]]:
    found = wanted = patch.rendered
    for path, value in patch.values.items():
        wanted = with_value(wanted, path, as_read(value))
    operations = {}
    for path, value in patch.values.items():
        if value is not None:
            # Only the first key of a path that is missing can be added. At a position in a list, `add` would insert.
            start = next((path[:end] for end in range(1, len(path)) if at(found, path[:end]) is None), path)
            verb = "replace" if isinstance(start[-1], int) and at(found, start) is not None else "add"
            operations[start] = {"op": verb, "path": json_pointer(start), "value": at(wanted, start)}
        elif at(found, path) is not None:
            operations[path] = {"op": "remove", "path": json_pointer(path)}
    return list(operations.values())


def _target(patch: Patch) -> dict[str, str]:
    """Its fields are regular expressions."""
    kind, namespace, name = patch.naming.identity
    fields = {"group": group_of(patch.rendered), "kind": kind, "name": name, "namespace": namespace}
    return {
        key: text if key == "group" else re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
        for key, text in fields.items()
        if text
    } | patch.naming.selectors


def _appended(text: str, more: str, *, like: str) -> str:
    """With the line ends of `like`."""
    line_end = "\r\n" if "\r\n" in like else "\n"
    whole_lines = text if text.endswith("\n") or not text else text + line_end
    return whole_lines + more.replace("\n", line_end)
