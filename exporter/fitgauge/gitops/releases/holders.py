"""An Application, HelmRelease or ConfigMap: read as its source renders it, and changed in that source's own files."""

import contextlib
import itertools
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.layers import MappingLayer
from fitgauge.gitops.plain import Manifests
from fitgauge.gitops.releases.new_patch import with_new_patch
from fitgauge.gitops.releases.pieces import Piece, pieces_of
from fitgauge.gitops.releases.shapes import as_read, with_value, within
from fitgauge.gitops.releases.sources import Source
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of
from fitgauge.yamltext import KeyPath


@dataclass(frozen=True)
class Holder:
    source: Source
    position: int

    def read(self, tree: Tree) -> Object:
        return self.source.objects(tree)[self.position]

    def obstacle(self, tree: Tree) -> str:
        """An overlay that is generated or encrypted can still have files of its own."""
        is_overlay = not isinstance(self.source.files, Manifests)
        is_own = tree.may_edit(self.source.file) and not tree.checkout.readers.sharing(self.source.file)
        return "" if is_overlay and is_own else tree.protection(self.source.file)

    def sets_itself(self, tree: Tree, path: KeyPath) -> bool:
        """In one of the source's own files, rather than in a base or a generator."""
        return any(each.has(path) for each in pieces_of(tree, self.source, identity_of(self.read(tree))))

    def layer(self, path: KeyPath, obstacle: str, takes_new_keys: bool = True) -> MappingLayer:
        return _HeldLayer(self.source.file, 0, path, obstacle, takes_new_keys, holder=self)

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        """Where the values win, if that is in one of the source's own files; else in a new patch."""
        if isinstance(self.source.files, Manifests):
            return self._checked(tree, self._in_pieces(tree, values), values)
        with contextlib.suppress(CannotEditError):
            return self._checked(tree, self._in_pieces(tree, values), values)
        return self._checked(tree, with_new_patch(tree, self.source, self.read(tree), values), values)

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        pieces = pieces_of(tree, self.source, identity_of(self.read(tree)))
        piece = _piece_for(pieces, path)
        if piece is None:
            return Place(self.source.file, 1)
        return Place(piece.file, yamltext.line_of(tree.read(piece.file), piece.document, piece.address(path)))

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        """The same for paths that an anchor ties together."""
        piece = _piece_for(pieces_of(tree, self.source, identity_of(self.read(tree))), path)
        if piece is None:
            return path
        return piece.file, yamltext.origin(tree.read(piece.file), piece.document, piece.address(path))

    def _in_pieces(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        found = self.read(tree)
        pieces = pieces_of(tree, self.source, identity_of(found))
        edits: dict[tuple[Any, int], dict[KeyPath, Any]] = {}
        for path, value in values.items():
            found = with_value(found, path, value)
            piece = _piece_for(pieces, path)
            if piece is None:
                raise CannotEditError(f"{found['kind']} {identity_of(found).name} is not written out in these files")
            whole = _replaced_as_one(path)
            if whole != path and not piece.covers and not piece.has(whole):
                if whole == ("spec", "sources"):
                    raise CannotEditError("a copy of the sources would no longer follow the base")
                path, value = whole, within(found, whole)
            edits.setdefault((piece.file, piece.document), {})[piece.address(path)] = value
        for (file, document), own in edits.items():
            tree = tree.with_text(file, yamltext.set_values(tree.read(file), document, own))
        return tree

    def _checked(self, before: Tree, after: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        """A release's own proof doesn't see the other objects that a patch or an anchor may reach."""
        old, new = self.source.objects(before), self.source.objects(after)
        for position, (was, now) in enumerate(itertools.zip_longest(old, new)):
            if position != self.position and was != now:
                other = identity_of(was or now)
                raise CannotEditError(f"the edit would also change {other.kind} {other.name}")
        if any(within(new[self.position], path) != as_read(value) for path, value in values.items()):
            by = self.source.pointer.by if self.source.pointer else "a later step of the overlay"
            raise CannotEditError(f"{by} overrides these values; set it there")
        return after


def _replaced_as_one(path: KeyPath) -> KeyPath:
    """A patch to a custom resource merges mappings, and replaces a list or a string."""
    return tuple(itertools.takewhile(lambda key: isinstance(key, str) and key != yamltext.INSIDE, path))


def _piece_for(pieces: list[Piece], path: KeyPath) -> Piece | None:
    """The last that sets it, else the last that could."""
    over = [each for each in reversed(pieces) if each.is_over(path)]
    setting = (each for each in over if each.covers or each.has(_replaced_as_one(path)))
    return next(setting, over[0] if over else None)


@dataclass(frozen=True)
class _HeldLayer(MappingLayer):
    """Its `path` is in an object, which several files may make up."""

    holder: Holder = field(kw_only=True)

    def read(self, tree: Tree) -> dict[str, Any]:
        values = within(self.holder.read(tree), self.path) or {}
        if not isinstance(values, dict):
            kind, _, name = identity_of(self.holder.read(tree))
            raise CannotEditError(f"the values in {kind} {name} are not a mapping")
        return values

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        return self.holder.write(tree, {(*self.path, *path): value for path, value in values.items()})

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        return self.holder.locate(tree, (*self.path, *path))

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        return self.holder.origin(tree, (*self.path, *path))
