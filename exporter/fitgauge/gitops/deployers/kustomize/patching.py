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
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Identity, Object, group_of, identity_of
from fitgauge.yamltext import KeyPath, at, json_pointer

_MERGE_PATCH = "fitgauge-resources"
_HEADER = "# Requests and limits for this overlay. `fitgauge edit` keeps them up to date.\n"
_BUILT_IN = ("", "apps", "batch")  # the groups whose lists kustomize merges by name


class Patch(NamedTuple):
    """Of one container."""

    rendered: Object
    naming: Naming
    path: KeyPath  # to its resources, or the pod's annotations
    values: Mapping[KeyPath, str | None]  # from there


class Patcher(NamedTuple):
    kustomization: Path

    def add(self, patch: Patch, tree: Tree) -> Tree:
        merges = group_of(patch.rendered) in _BUILT_IN or not any(isinstance(key, int) for key in patch.path)
        if merges and not patch.naming.is_ambiguous:
            file, target = self.merge_file(tree), None
            text = _merged(self._text(tree, file), patch)
        else:
            target = _target(patch)
            file = self._file(tree, re.sub(r"[^a-z0-9.]+", "-", _stem(patch.naming.identity).lower())[:200], target)
            text = _with_operations(self._text(tree, file), patch)
        if not tree.may_edit(file):
            raise CannotEditError("it needs a patch file beside the kustomization; give the overlay's folder")
        if not os.path.lexists(file) and file not in tree.edited:
            tree = self._listed(tree, {"path": file.name, "target": target} if target else {"path": file.name})
        return tree.with_text(file, text)

    def merge_file(self, tree: Tree) -> Path:
        return self._file(tree, _MERGE_PATCH, None)

    def _file(self, tree: Tree, stem: str, target: dict[str, str] | None) -> Path:
        """That of an earlier round, or else a free name."""
        entries = [each for each in listed(fields_of(tree, self.kustomization), "patches") if isinstance(each, dict)]
        targets = {os.path.normpath(str(each.get("path"))): each.get("target") for each in entries}

        def is_usable(file: Path) -> bool:
            if file.name in targets:
                return not tree.protection(file) and targets[file.name] == target
            return not os.path.lexists(file) and file not in tree.edited

        names = (f"{stem}.yaml" if number == 1 else f"{stem}-{number}.yaml" for number in count(1))
        return next(filter(is_usable, map(self.kustomization.with_name, names)))

    def _text(self, tree: Tree, file: Path) -> str:
        if file in tree.edited or file.exists():
            return tree.read(file)
        return _appended("", _HEADER, like=tree.read(self.kustomization))

    def _listed(self, tree: Tree, entry: dict[str, Any]) -> Tree:
        entries = listed(fields_of(tree, self.kustomization), "patches")
        values: dict[KeyPath, Any] = {("patches", len(entries)): entry} if entries else {("patches",): [entry]}
        return tree.with_text(self.kustomization, yamltext.set_values(tree.read(self.kustomization), 0, values))


def _merged(text: str, patch: Patch) -> str:
    documents = yamltext.load(text)
    for number, document in enumerate(documents):
        if isinstance(document, dict) and identity_of(document) == patch.naming.identity:
            return _merged_into(text, number, patch)
    kind, namespace, name = patch.naming.identity
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    document = {"apiVersion": patch.rendered.get("apiVersion"), "kind": kind, "metadata": metadata}
    separator = "---\n" if any(documents) else ""
    return _appended(text, separator + yamltext.dump(document | _nested(patch.rendered, patch.path, patch)), like=text)


def _nested(rendered: Any, path: KeyPath, patch: Patch) -> Any:
    """A merge puts the containers that it names first, so it names all that come before the one that it changes."""
    if not path:
        return _as_mapping(patch.values)
    key, inner = path[0], _nested(at(rendered, path[:1]), path[1:], patch)
    if isinstance(key, str):
        return {key: inner}
    *before, own = ({"name": each.get("name")} for each in rendered[: key + 1])
    return [*before, own | inner]


def _merged_into(text: str, number: int, patch: Patch) -> str:
    path = patch.path
    if isinstance(index := at(list(path), (len(path) - 2,)), int):
        list_path = path[:-2]
        names = [each.get("name") for each in at(patch.rendered, list_path)[: index + 1]]
        entries = at(yamltext.load(text)[number], list_path) or []
        named = [at(each, ("name",)) for each in entries]
        if names[-1] in named:
            index = named.index(names[-1])
        elif named and named == names[: len(named)]:
            for position in range(len(named), len(names)):
                text = yamltext.set_values(text, number, {(*list_path, position): {"name": names[position]}})
        else:
            by_name = dict(zip(named, entries, strict=True))
            ordered = [by_name.pop(name, {"name": name}) for name in names]
            ordered[-1] |= {path[-1]: _as_mapping(patch.values)}
            return yamltext.set_values(text, number, {list_path: [*ordered, *by_name.values()]})
        path = (*list_path, index, path[-1])
    values = {(*path, *keys): yamltext.NULL if value is None else value for keys, value in patch.values.items()}
    return yamltext.set_values(text, number, values)


def _with_operations(text: str, patch: Patch) -> str:
    """A JSON patch goes by position. Its test stops the build if the list's order changes in the base."""
    operations: list[dict[str, Any]] = []
    if patch.naming.is_ambiguous:
        operations.append({"op": "test", "path": "/metadata/name", "value": patch.naming.identity.name})
    for length, key in enumerate(patch.path, start=1):
        name_path = (*patch.path[:length], "name")
        if isinstance(key, int) and (name := at(patch.rendered, name_path)):
            operations.append({"op": "test", "path": json_pointer(name_path), "value": name})
    operations += _operations(at(patch.rendered, patch.path), patch.path, _as_mapping(patch.values))
    earlier = next(iter(yamltext.load(text)), None) or []
    new = [each for each in operations if each["op"] != "test" or each not in earlier]
    if not earlier:
        return _appended(text, yamltext.dump(new), like=text)
    for index, operation in enumerate(new, start=len(earlier)):
        text = yamltext.set_values(text, 0, {(index,): operation})
    return text


def _operations(now: Any, path: KeyPath, wanted: Any) -> list[dict[str, Any]]:
    if wanted is None:
        return [{"op": "remove", "path": json_pointer(path)}]
    if isinstance(wanted, dict) and isinstance(now, dict):
        return [each for key, value in wanted.items() for each in _operations(now.get(key), (*path, key), value)]
    return [{"op": "add", "path": json_pointer(path), "value": wanted}]


def _target(patch: Patch) -> dict[str, str]:
    """Its fields are regular expressions."""
    kind, namespace, name = patch.naming.identity
    fields = {"group": group_of(patch.rendered), "kind": kind, "name": name, "namespace": namespace}
    return {
        key: text if key == "group" else re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
        for key, text in fields.items()
        if text
    } | patch.naming.selectors


def _stem(identity: Identity) -> str:
    return f"{_MERGE_PATCH}-{identity.kind}-{identity.name}"


def _as_mapping(values: Mapping[KeyPath, str | None]) -> dict[Any, Any]:
    mapping: dict[Any, Any] = {}
    # As people write them: requests before limits, and CPU before memory.
    for path, value in sorted(values.items(), key=lambda item: (item[0][0] == "limits", item[0])):
        parent = mapping
        for key in path[:-1]:
            parent = parent.setdefault(key, {})
        parent[path[-1]] = value
    return mapping


def _appended(text: str, more: str, *, like: str) -> str:
    """With the line ends of `like`."""
    line_end = "\r\n" if "\r\n" in like else "\n"
    whole_lines = text if text.endswith("\n") or not text else text + line_end
    return whole_lines + more.replace("\n", line_end)
