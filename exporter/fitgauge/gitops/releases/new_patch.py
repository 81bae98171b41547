"""Gives an overlay a patch to an Application, HelmRelease or ConfigMap that comes from a base."""

import itertools
import re
from collections.abc import Mapping
from typing import Any

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.releases.shapes import with_value
from fitgauge.gitops.releases.sources import Source
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, list_at
from fitgauge.yamltext import KeyPath, at, json_pointer


def with_new_patch(tree: Tree, source: Source, found: Object, values: Mapping[KeyPath, Any]) -> Tree:
    kind, namespace, name = identity_of(found)
    name = source.name_before_affixes(tree, name)
    target = {"kind": kind, "name": re.sub(r"([^\w-])", r"\\\1", name)}  # a regular expression
    if sum(identity_of(each)[::2] == identity_of(found)[::2] for each in source.objects(tree)) > 1:
        target["namespace"] = namespace
    wanted = found
    for path, value in values.items():
        wanted = with_value(wanted, path, value)
    patch: Any
    if any(isinstance(key, int) for path in values for key in path):
        patch = _operations(found, wanted, list(values))  # a merge patch would have to copy the whole list
    else:
        patch = {"apiVersion": found.get("apiVersion"), "kind": kind, "metadata": {"name": name}}
        for path in map(_outside_strings, values):
            patch = with_value(patch, path, at(wanted, path))
    stem = re.sub(r"[^\w-]", "-", name)[:100]
    files = (source.file.with_name(f"{stem}-resources{f'-{n}' if n > 1 else ''}.yaml") for n in itertools.count(1))
    file = next(each for each in files if not each.exists() and not each.is_symlink() and each not in tree.edited)
    if not tree.may_edit(file):
        raise CannotEditError(f"it needs a new patch file; give the folder {tree.shown(file.parent)}")
    entry = {"path": file.name, "target": target}
    count = len(list_at(source.kustomization(tree), "patches"))
    listed: dict[KeyPath, Any] = {("patches", count): entry} if count else {("patches",): [entry]}
    text = yamltext.set_values(tree.read(source.file), 0, listed)
    return tree.with_text(file, yamltext.set_values("", 0, {(): patch})).with_text(source.file, text)


def _outside_strings(path: KeyPath) -> KeyPath:
    return tuple(itertools.takewhile(lambda key: key != yamltext.INSIDE, path))


def _operations(found: Object, wanted: Object, paths: list[KeyPath]) -> list[dict[str, Any]]:
    """A JSON patch can add only the first key of a path that is missing."""
    operations = {}
    for path in map(_outside_strings, paths):
        path = next((path[:end] for end in range(1, len(path)) if at(found, path[:end]) is None), path)
        pointer = json_pointer(path)
        if at(wanted, path) is not None:
            verb = "add" if at(found, path) is None else "replace"
            operations[path] = {"op": verb, "path": pointer, "value": at(wanted, path)}
        elif at(found, path) is not None:
            operations[path] = {"op": "remove", "path": pointer}
    return list(operations.values())
