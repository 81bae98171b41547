"""What a kustomization reads: other kustomizations, resources, patches and further files."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.gitops import yaml_text
from fitgauge.gitops.deployable import CannotEditError, KeyPath
from fitgauge.gitops.tree import Tree
from fitgauge.model.errors import InputError

KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_MAX_DEPTH = 100


class Part(NamedTuple):
    """Text that declares objects or patches them."""

    file: Path
    inline: KeyPath = ()  # to the string in a kustomization that holds it
    is_patch: bool = False
    beats_patches: bool = False  # it is applied after all that the overlay has under `patches`


@dataclass
class Contents:
    """All paths are resolved, but for the names of kustomizations and the keys of `links`."""

    kustomizations: list[Path] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)  # in rising precedence
    files: dict[Path, None] = field(default_factory=dict)  # all of them, in order
    links: dict[Path, Path] = field(default_factory=dict)
    helm_folders: list[Path] = field(default_factory=list)  # helm may write there. As written, with any `..`


def fields_of(tree: Tree, kustomization: Path) -> dict[str, Any]:
    try:
        fields: Any = next((each for each in yaml_text.load(tree.read(kustomization)) if each is not None), {})
    except InputError as error:
        raise CannotEditError(str(error)) from None
    except CannotEditError as error:
        raise CannotEditError(f"{tree.shown(kustomization)}: {error}") from None
    if not isinstance(fields, dict):
        raise CannotEditError(f"{tree.shown(kustomization)} is not a mapping")
    return fields


def listed(fields: dict[str, Any], key: str) -> list[Any]:
    """What is malformed is left for kustomize to report."""
    return found if isinstance(found := fields.get(key), list) else []


def kustomization_in(folder: Path) -> Path | None:
    return next((folder / name for name in KUSTOMIZATION_NAMES if os.path.isfile(folder / name)), None)


def contents_of(tree: Tree, kustomization: Path, *, without: Path | None = None) -> Contents:
    """`without` is a kustomization that is not followed. One that can't be read counts as including nothing."""
    reader = _Reader(tree, without)
    reader.include(kustomization, depth=0)
    return reader.contents


class _Reader:
    def __init__(self, tree: Tree, without: Path | None) -> None:
        self._tree, self._without = tree, without
        self.contents = Contents()

    def include(self, kustomization: Path, depth: int) -> None:
        if kustomization == self._without or kustomization in self.contents.kustomizations or depth > _MAX_DEPTH:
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
        self._charts(folder, fields)
        self._mentioned(folder, fields)

    def _patch(self, kustomization: Path, path: KeyPath, entry: Any, *, beats_patches: bool) -> None:
        name = entry.get("path") if isinstance(entry, dict) else entry
        if file := self._file(kustomization.parent, name):
            self.contents.parts.append(Part(file, (), True, beats_patches))
        elif isinstance(entry, str):
            self.contents.parts.append(Part(kustomization.resolve(), path, True, beats_patches))
        elif isinstance(entry, dict) and isinstance(entry.get("patch"), str):
            self.contents.parts.append(Part(kustomization.resolve(), (*path, "patch"), True, beats_patches))

    def _plugin(self, folder: Path, name: Any, depth: int) -> None:
        """A built-in one's settings name files, from the folder of the kustomization that uses it."""
        start = len(self.contents.parts)
        self._folder(folder, name, depth)
        files = [self._file(folder, name), *(part.file for part in self.contents.parts[start:])]
        del self.contents.parts[start:]
        try:
            texts = [self._tree.read(file) for file in files if file] or [str(name)]
            self._mentioned(folder, [yaml_text.load(text) for text in texts])
        except (CannotEditError, InputError):
            return  # the build says what is wrong with it

    def _charts(self, folder: Path, fields: dict[str, Any]) -> None:
        settings = found if isinstance(found := fields.get("helmGlobals"), dict) else {}
        home = folder / str(settings.get("chartHome") or "charts")
        for chart in listed(fields, "helmCharts"):
            if isinstance(chart, dict):
                names = [str(chart.get("name")), f"{chart.get('name')}-{chart.get('version')}"]
                self.contents.helm_folders += [home, folder / str(settings.get("configHome") or ".")]
                self.contents.helm_folders += [home / name for name in names]
                for inner, _, files in (each for name in names for each in os.walk(home / name)):
                    for file in files:
                        self._file(folder, os.path.join(inner, file))

    def _mentioned(self, folder: Path, value: Any) -> None:
        """Generators, replacements, schemas and the like: any text that names a file, also as `key=file`."""
        for text in _strings(value):
            self._file(folder, text)
            if "=" in text:
                self._file(folder, text.partition("=")[2])

    def _folder(self, folder: Path, name: Any, depth: int) -> None:
        if isinstance(name, str) and kustomization_in(written := Path(os.path.normpath(folder / name))):
            self.include(kustomization_in(self._resolved(written)) or written, depth + 1)

    def _file(self, folder: Path, name: Any) -> Path | None:
        if not isinstance(name, str):
            return None
        written = Path(os.path.normpath(folder / name))
        if written not in self._tree.edited and not os.path.isfile(written):
            return None
        self.contents.files[file := self._resolved(written)] = None
        return file

    def _resolved(self, written: Path) -> Path:
        if (resolved := written.resolve()) != written:
            self.contents.links[written] = resolved
        return resolved


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
