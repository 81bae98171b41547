"""The parts of files that an object is put together from: its own document, and an overlay's patches to it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge import yamltext
from fitgauge.gitops.paths import real
from fitgauge.gitops.plain import Manifests, objects_with_addresses
from fitgauge.gitops.releases.sources import Source
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Identity, identity_of, list_at, text_at
from fitgauge.yamltext import KeyPath, at, steps_of


class Piece(NamedTuple):
    file: Path
    document: int
    start: KeyPath  # in that document
    covers: KeyPath  # the part of the object that lies there; empty unless it is the value of a JSON patch
    content: Any

    def is_over(self, path: KeyPath) -> bool:
        return path[: len(self.covers)] == self.covers

    def has(self, path: KeyPath) -> bool:
        return self.is_over(path) and at(self.content, path[len(self.covers) :]) is not None

    def address(self, path: KeyPath) -> KeyPath:
        return (*self.start, *path[len(self.covers) :])


def pieces_of(tree: Tree, source: Source, wanted: Identity) -> list[Piece]:
    """Those that only this source uses, in rising precedence."""
    names = {wanted.name, source.name_before_affixes(tree, wanted.name)}
    others = set(map(identity_of, source.objects(tree))) - {wanted}

    def is_meant(found: Identity) -> bool:
        return found.kind == wanted.kind and found.name in names and found not in others

    files = [source.file] if isinstance(source.files, Manifests) else source.files.own_files(tree)
    pieces = [
        Piece(file, document, start, (), each)
        for file in files
        for each, (document, start) in objects_with_addresses(tree.read(file))
        if is_meant(identity_of(each))
    ]
    for index, entry in enumerate(list_at(source.kustomization(tree), "patches")):
        if text := text_at(entry, "patch"):
            file, start = source.file, ("patches", index, "patch", yamltext.INSIDE)
        elif (file := real(source.file.parent / text_at(entry, "path"))) in files:
            text, start = tree.read(file), ()  # type: ignore[assignment]
        else:
            continue
        patch = at(yamltext.load(text), (0,))
        target = Identity(*(text_at(entry, "target", key) for key in ("kind", "namespace", "name")))
        if not any(target) and isinstance(patch, dict):
            target = identity_of(patch)
        if is_meant(target._replace(kind=target.kind or wanted.kind, name=target.name.replace("\\", ""))):
            pieces += _in_patch(file, start, patch)
    return pieces


def _in_patch(file: Path, start: KeyPath, patch: Any) -> Iterator[Piece]:
    if isinstance(patch, dict):
        yield Piece(file, 0, start, (), patch)
    for index, step in enumerate(patch if isinstance(patch, list) else ()):
        if at(step, ("op",)) in ("add", "replace"):
            keys = steps_of(text_at(step, "path"))
            covers = tuple(int(key) if re.fullmatch(r"[0-9]{1,9}", key) else key for key in keys)
            yield Piece(file, 0, (*start, index, "value"), covers, step.get("value"))
