"""What a kustomization reads: other kustomizations, resources, patches and further files.

It errs toward too much, and refuses nothing: this is for telling who uses a file. What a build may read is decided in
`building.py`.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import is_inside, real
from fitgauge.gitops.deployers.kustomize.fields import KUSTOMIZATION, spelled_as
from fitgauge.gitops.listing import kustomization_in
from fitgauge.gitops.tree import Tree
from fitgauge.yamltext import KeyPath, walk

_MAX_DEPTH = 100
_LONGEST_PATH = 4096


class Part(NamedTuple):
    """Text that declares objects or patches them."""

    file: Path
    inline: KeyPath = ()  # to the string in a kustomization that holds it
    is_patch: bool = False
    beats_patches: bool = False  # it is applied after all that the overlay has under `patches`


@dataclass
class Contents:
    """All paths are resolved, but for the names of kustomizations."""

    kustomizations: list[Path] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)  # in rising precedence
    files: dict[Path, None] = field(default_factory=dict)  # all of them, in order
    named: list[Path] = field(default_factory=list)  # by the outermost kustomization itself, once for each use
    generated: list[tuple[str, Path]] = field(default_factory=list)  # each key of a ConfigMap, with its file


def fields_of(tree: Tree, kustomization: Path) -> dict[str, Any]:
    fields: Any = next((each for each in yamltext.load(tree.read(kustomization)) if each is not None), {})
    if not isinstance(fields, dict):
        raise CannotEditError("it is not a mapping")
    return spelled_as(KUSTOMIZATION, fields)


def listed(fields: dict[str, Any], key: str) -> list[Any]:
    """What is malformed is left for kustomize to report."""
    return found if isinstance(found := fields.get(key), list) else []


def contents_of(tree: Tree, kustomization: Path) -> Contents:
    """One that can't be read counts as including nothing."""
    reader = _Reader(tree)
    reader.include(kustomization, depth=0)
    return reader.contents


class _Reader:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.contents = Contents()

    def include(self, kustomization: Path, depth: int) -> None:
        if kustomization in self.contents.kustomizations or depth > _MAX_DEPTH:
            return
        self.contents.kustomizations.append(kustomization)
        folder = kustomization.parent
        self._file(folder, kustomization.name)
        try:
            fields = fields_of(self._tree, kustomization)
        except CannotEditError:
            return
        for key in ("resources", "bases", "components"):
            for name in listed(fields, key):
                if file := self._file(folder, name):
                    self.contents.parts.append(Part(file))
                self._folder(folder, name, depth)
        for key in ("patchesStrategicMerge", "patches", "patchesJson6902"):
            for index, entry in enumerate(listed(fields, key)):
                self._patch(kustomization, (key, index), entry, beats_patches=key == "patchesJson6902" and not depth)
        for key in ("generators", "transformers", "validators"):
            for name in listed(fields, key):
                self._plugin(folder, name, depth)
        for generator in listed(fields, "configMapGenerator"):
            for entry in listed(generator, "files") if isinstance(generator, dict) else ():
                key, _, name = str(entry).rpartition("=")
                if file := self._file(folder, name):
                    self.contents.generated.append((key or os.path.basename(name), file))
        self._mentioned(folder, fields)

    def _patch(self, kustomization: Path, path: KeyPath, entry: Any, *, beats_patches: bool) -> None:
        name = entry.get("path") if isinstance(entry, dict) else entry
        if file := self._file(kustomization.parent, name):
            self.contents.parts.append(Part(file, (), True, beats_patches))
        elif isinstance(entry, str):
            self.contents.parts.append(Part(real(kustomization), path, True, beats_patches))
        elif isinstance(entry, dict) and isinstance(entry.get("patch"), str):
            self.contents.parts.append(Part(real(kustomization), (*path, "patch"), True, beats_patches))

    def _plugin(self, folder: Path, name: Any, depth: int) -> None:
        """A built-in one's settings name files, from the folder of the kustomization that uses it."""
        start = len(self.contents.parts)
        self._folder(folder, name, depth)
        files = [self._file(folder, name), *(part.file for part in self.contents.parts[start:])]
        del self.contents.parts[start:]
        try:
            texts = [self._tree.read(file) for file in files if file] or [str(name)]
            self._mentioned(folder, [yamltext.load(text) for text in texts])
        except CannotEditError:
            return  # the build says what is wrong with it

    def _mentioned(self, folder: Path, value: Any) -> None:
        """Generators, replacements, schemas and the like: any text that names a file, also as `key=file`."""
        for text in (each for _, each in walk(value) if isinstance(each, str)):
            for name in (text, text.partition("=")[2]) if "=" in text else (text,):
                if file := self._file(folder, name):
                    self._note(folder, file)

    def _folder(self, folder: Path, name: Any, depth: int) -> None:
        if (path := self._path(folder, name)) and (kustomization := kustomization_in(path)):
            self._note(folder, kustomization)
            self.include(kustomization, depth + 1)

    def _file(self, folder: Path, name: Any) -> Path | None:
        file = self._path(folder, name)
        if file is None or (file not in self._tree.edited and not os.path.isfile(file)):
            return None
        self.contents.files[file] = None
        return file

    def _note(self, folder: Path, file: Path) -> None:
        if folder == self.contents.kustomizations[0].parent:
            self.contents.named.append(file)

    def _path(self, folder: Path, name: Any) -> Path | None:
        if not isinstance(name, str) or len(name) > _LONGEST_PATH or "\0" in name:
            return None
        path, checkout = real(Path(os.path.normpath(folder / name))), self._tree.checkout
        return path if not checkout.has_git or is_inside(checkout.root, path) else None
