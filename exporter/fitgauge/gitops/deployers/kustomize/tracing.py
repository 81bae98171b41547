"""Finds where each value of an overlay comes from, in one build of a copy that has marks in place of the values.

So kustomize itself says which patch reaches which object, and which one wins.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.kustomize.building import build
from fitgauge.gitops.deployers.kustomize.contents import Contents, Part, fields_of
from fitgauge.gitops.deployers.kustomize.naming import Naming, naming_of, noting_names
from fitgauge.gitops.paths import real
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object
from fitgauge.model.injection import RESOURCE_ANNOTATIONS
from fitgauge.yamltext import KeyPath, at, dump_quoted, steps_of, unshared

_MARK = "fitgauge-mark-"
_SIDES = ("requests", "limits")
_INJECTORS = tuple(prefix for _, prefix, _ in RESOURCE_ANNOTATIONS.values())


class Site(NamedTuple):
    """A value in a file, or a mapping there that could take one."""

    rank: int  # a higher one wins
    part: Part
    document: int
    path: KeyPath
    merges: bool  # it is in a strategic merge patch
    addressable: bool

    @property
    def is_whole_operation(self) -> bool:
        return self.path[-1:] == ("value",)


class Trace:
    def __init__(self, tree: Tree, contents: Contents) -> None:
        marker = _Marker(tree)
        for part in contents.parts:
            marker.mark(part)
        marker.note_names(contents)
        self._sites = marker.sites
        self._objects = build(tree.as_if(marker.texts()), contents.kustomizations[0])
        self._reached: dict[Site, set[int]] = defaultdict(set)
        for position, each in enumerate(self._objects):
            self._note_reach(position, each)

    def naming(self, position: int) -> Naming:
        return naming_of(self._objects, position)

    def reaches_several(self, site: Site) -> bool:
        return len(self._reached[site]) > 1

    def setter(self, position: int, path: KeyPath) -> Site | None:
        mark = at(self._objects, (position, *path))
        return self._sites.get(mark) if isinstance(mark, str) else None

    def holders(self, position: int, path: KeyPath) -> list[tuple[Site, KeyPath]]:
        """The mappings on the way to a value, with the rest of the way. The last one wins, and is the nearest."""
        found = []
        for length in range(len(path)):
            mapping, rest = at(self._objects, (position, *path[:length])), path[length:]
            if isinstance(mapping, dict) and not any(isinstance(key, int) for key in rest):
                found += [(self._sites[key], rest) for key in mapping if key in self._sites]
        return sorted(found, key=lambda each: each[0].rank)

    def _note_reach(self, position: int, value: Any) -> None:
        if isinstance(value, dict | list):
            for item in [*value, *value.values()] if isinstance(value, dict) else value:
                self._note_reach(position, item)
        elif isinstance(value, str) and value in self._sites:
            self._reached[self._sites[value]].add(position)


class _Marker:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._documents: dict[Path, list[Any]] = {}  # by file
        self._done: set[tuple[Path, KeyPath]] = set()
        self._rank = 0
        self.sites: dict[str, Site] = {}

    def texts(self) -> dict[Path, str]:
        return {file: dump_quoted(documents) for file, documents in self._documents.items()}

    def mark(self, part: Part) -> None:
        if (part.file, part.inline) in self._done:
            return
        self._done.add((part.file, part.inline))
        try:
            text = str(at(fields_of(self._tree, part.file), part.inline)) if part.inline else self._tree.read(part.file)
            documents = yamltext.load(text)
        except CannotEditError:
            return  # its values then have no known place, and are patched
        marked, known = [], len(self.sites)
        for number, document in enumerate(documents):
            if part.inline:
                start = Site(0, part, 0, (*part.inline, yamltext.INSIDE), False, len(documents) == 1)
            else:
                start = Site(0, part, number, (), False, True)
            if document is not None:
                marked.append(self._document(document, start))
        if part.inline:
            at(self._fields(part.file), part.inline[:-1])[part.inline[-1]] = dump_quoted(marked)
        elif len(self.sites) > known:
            self._documents[part.file] = marked

    def note_names(self, contents: Contents) -> None:
        kustomization = real(contents.kustomizations[0])
        self._documents[kustomization] = [noting_names(self._fields(kustomization))]

    def _fields(self, kustomization: Path) -> Any:
        if kustomization not in self._documents:
            self._documents[kustomization] = [unshared(fields_of(self._tree, kustomization))]
        return self._documents[kustomization][0]

    def _document(self, document: Any, site: Site) -> Any:
        self._rank += 1
        if isinstance(document, list):
            return [self._operation(each, _at(site, index)) for index, each in enumerate(document)]
        if not isinstance(document, dict):
            return document
        if str(document.get("kind")).endswith("List") and isinstance(document.get("items"), list):
            items = [self._document(each, _at(site, "items", index)) for index, each in enumerate(document["items"])]
            return {**document, "items": items}
        if "spec" not in document or document.get("kind") == "CustomResourceDefinition":
            return document
        return self._marked(document, site._replace(merges=site.part.is_patch), ())

    def _operation(self, operation: Any, site: Site) -> Any:
        self._rank += 1
        if not isinstance(operation, dict) or "value" not in operation:
            return operation
        if operation.get("op") == "test":  # which a mark would fail
            return {"op": "add", "path": f"/{_MARK}test", "value": ""}
        steps = steps_of(str(operation.get("path")))
        keys = tuple(0 if each == "-" or each.isdigit() else each for each in steps)
        return {**operation, "value": self._marked(operation["value"], _at(site, "value"), keys)}

    def _marked(self, value: Any, site: Site, keys: KeyPath) -> Any:
        """`keys` lead to the value in the object."""
        if isinstance(value, list):
            return [self._marked(item, _at(site, index), (*keys, index)) for index, item in enumerate(value)]
        if isinstance(value, dict):
            marked = {key: self._marked(item, _at(site, key), (*keys, key)) for key, item in value.items()}
            if _could_hold_resources(value, keys, site.merges):
                marked[self._new_mark(site)] = "mark"
            return marked
        parent, key = ("", "", *keys)[-2:]
        is_amount = parent in _SIDES or (parent == "annotations" and str(key).startswith(_INJECTORS))
        return self._new_mark(site) if is_amount and value is not None and key != "$patch" else value

    def _new_mark(self, site: Site) -> str:
        mark = f"{_MARK}{len(self.sites)}"
        self.sites[mark] = site._replace(rank=self._rank)
        return mark


def _could_hold_resources(mapping: Object, keys: KeyPath, merges: bool) -> bool:
    """A merge patch that names a container for another purpose is no place for its resources."""
    if keys[-1:] == ("annotations",):
        return not merges or any(str(key).startswith(_INJECTORS) for key in mapping)
    if (keys and keys[-1] in ("resources", *_SIDES)) or any(side in mapping for side in _SIDES):
        return True
    return not merges and (not keys or isinstance(keys[-1], int))


def _at(site: Site, *keys: str | int) -> Site:
    return site._replace(path=(*site.path, *keys))
