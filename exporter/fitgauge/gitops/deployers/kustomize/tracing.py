"""Finds where each value of an overlay comes from, in one build of a copy that has marks in its files.

So kustomize itself says which patch reaches which object, and which one wins. A value's mark takes its place. A
mapping's is one more key in it, which shows where a value that is absent could go. A release's values are traced by
mappings alone, since `replacements` may split them or select by them.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import real
from fitgauge.gitops.deployers.kustomize.building import build
from fitgauge.gitops.deployers.kustomize.contents import Part, contents_of, fields_of
from fitgauge.gitops.deployers.kustomize.naming import Naming, naming_of, noting_names
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object
from fitgauge.model.injection import RESOURCE_ANNOTATIONS
from fitgauge.yamltext import INSIDE, KeyPath, at, dump_quoted, json_pointer, steps_of, unshared, walk

_MARK = "fitgauge-mark-"
_SIDES = ("requests", "limits")
_INJECTORS = tuple(prefix for _, prefix, _ in RESOURCE_ANNOTATIONS.values())


class Site(NamedTuple):
    """Where a value is, or could be, in one of an overlay's files."""

    part: Part
    place: InFile
    addressable: bool = True
    rank: int = 0  # a higher one wins
    merges: bool = False  # it is in a strategic merge patch
    sets: bool = False  # the object has its value from here
    reaches_several: bool = False  # objects
    pointer: str = ""  # to the scalar that an operation sets, whose mark is at the top of the object

    @property
    def is_whole_operation(self) -> bool:
        return self.place.start[-1:] == ("value",)

    def below(self, *keys: str | int) -> "Site":
        return self._replace(place=self.place.below(*keys))


class Trace:
    def __init__(self, tree: Tree, kustomization: Path, under: KeyPath | None) -> None:
        """Of all that lies `under` a path in the objects, such as spec.values; or with None, of containers' amounts."""
        self._tree, self._under = tree, under
        marker = _Marker(tree, under)
        for part in dict.fromkeys(contents_of(tree, kustomization).parts):
            marker.mark(part)
        self._objects = build(tree.as_if(marker.texts(real(kustomization))), kustomization)
        reached: dict[str, set[int]] = defaultdict(set)
        for path, value in walk(self._objects):
            for mark in (*path[-1:], value):
                if isinstance(mark, str) and mark in marker.sites:
                    reached[mark].add(int(path[0]))
        self._sites = {mark: marker.sites[mark]._replace(reaches_several=len(of) > 1) for mark, of in reached.items()}

    def naming(self, position: int) -> Naming:
        return naming_of(self._objects, position)

    def sites(self, position: int, path: KeyPath) -> list[Site]:
        """The one that decides a value, and then the later patches that could take it, in rising precedence."""
        # A string can only be set as a whole, and a list takes a new item where it is set.
        outer = path[: path.index(INSIDE)] if INSIDE in path else path
        outer = outer[:-1] if isinstance(outer[-1], int) else outer
        value = at(self._objects, (position, *outer))
        by_rank: dict[int, Site] = {}
        for depth in range(len(outer)):  # the nearest of each document comes last
            mapping, rest = at(self._objects, (position, *outer[:depth])), outer[depth:]
            # The items of a list have other positions in a patch, so they count only by their own marks.
            if isinstance(mapping, dict) and not any(isinstance(key, int) for key in rest):
                for site in filter(None, map(self._sites.get, mapping)):
                    if site.pointer:
                        if site.pointer == json_pointer(outer) and value is not None:
                            by_rank[site.rank] = site.below(*path[len(outer) :])._replace(sets=True)
                        continue
                    has_it = self._under is not None and site.place.read(self._tree, rest) is not None
                    by_rank[site.rank] = site.below(*path[depth:])._replace(sets=has_it and value is not None)
        if isinstance(value, str) and value in self._sites:  # a container's amount
            site = self._sites[value]
            by_rank = {rank: each._replace(sets=False) for rank, each in by_rank.items()}
            by_rank[site.rank] = site._replace(sets=True)
        sites = [by_rank[rank] for rank in sorted(by_rank)]
        deciding = [at for at, each in enumerate(sites) if (each.sets if value is not None else not each.merges)]
        if value is not None and not deciding:
            return []  # a chart, a remote base or a transformer sets it
        sites = sites[max(deciding, default=0) :]
        return sites if outer == path else sites[:1]


class _Marker:
    def __init__(self, tree: Tree, under: KeyPath | None) -> None:
        self._tree, self._under = tree, under
        self._documents: dict[Path, list[Any]] = {}  # by file
        self._rank = 0
        self.sites: dict[str, Site] = {}

    def texts(self, kustomization: Path) -> dict[Path, str]:
        documents = self._documents | {kustomization: [noting_names(self._fields(kustomization))]}
        return {file: dump_quoted(each) for file, each in documents.items()}

    def mark(self, part: Part) -> None:
        try:
            text = str(at(fields_of(self._tree, part.file), part.inline)) if part.inline else self._tree.read(part.file)
            documents = yamltext.load(text)
        except CannotEditError:
            return  # its values then have no known place, and are patched
        marked, known = [], len(self.sites)
        for number, document in enumerate(documents):
            if part.inline:
                start = Site(part, InFile(part.file, 0, (*part.inline, INSIDE)), addressable=len(documents) == 1)
            else:
                start = Site(part, InFile(part.file, number))
            if document is not None:
                marked.append(self._document(document, start))
        if part.inline:
            at(self._fields(part.file), part.inline[:-1])[part.inline[-1]] = dump_quoted(marked)
        elif len(self.sites) > known:
            self._documents[part.file] = marked

    def _fields(self, kustomization: Path) -> Any:
        if kustomization not in self._documents:
            self._documents[kustomization] = [unshared(fields_of(self._tree, kustomization))]
        return self._documents[kustomization][0]

    def _document(self, document: Any, site: Site) -> Any:
        self._rank += 1
        if isinstance(document, list):
            return [step for index, each in enumerate(document) for step in self._operation(each, site.below(index))]
        if not isinstance(document, dict):
            return document
        if str(document.get("kind")).endswith("List") and isinstance(document.get("items"), list):
            items = [self._document(each, site.below("items", index)) for index, each in enumerate(document["items"])]
            return {**document, "items": items}
        if (self._under or ("spec",))[0] not in document or document.get("kind") == "CustomResourceDefinition":
            return document
        return self._marked(document, site._replace(merges=site.part.is_patch), ())

    def _operation(self, operation: Any, site: Site) -> list[Any]:
        self._rank += 1
        if not isinstance(operation, dict) or "value" not in operation:
            return [operation]
        if operation.get("op") == "test":  # which a mark would fail
            return [{"op": "add", "path": f"/{_MARK}test", "value": ""}]
        steps = steps_of(str(operation.get("path")))
        keys = tuple(0 if each == "-" or each.isdigit() else each for each in steps)
        value, site = operation["value"], site.below("value")
        is_traced = self._under is not None and keys[: len(self._under)] == self._under
        if is_traced and not isinstance(value, dict | list | None):  # it lies in no mapping that could have a mark
            mark = self._new_mark(site._replace(pointer=str(operation.get("path"))))
            return [operation, {"op": "add", "path": f"/{mark}", "value": "mark"}]
        return [{**operation, "value": self._marked(value, site, keys)}]

    def _marked(self, value: Any, site: Site, keys: KeyPath) -> Any:
        """`keys` lead to the value in the object."""
        if isinstance(value, list):
            return [self._marked(item, site.below(index), (*keys, index)) for index, item in enumerate(value)]
        if isinstance(value, dict):
            marked = {key: self._marked(item, site.below(key), (*keys, key)) for key, item in value.items()}
            if self._under is None:
                is_marked = _could_hold_resources(value, keys, site.merges)
            else:
                is_marked = bool(keys) and keys[: len(self._under)] == self._under[: len(keys)]
            return marked | {self._new_mark(site): "mark"} if is_marked else marked
        parent, key = ("", "", *keys)[-2:]
        is_amount = parent in _SIDES or (parent == "annotations" and str(key).startswith(_INJECTORS))
        is_marked = self._under is None and is_amount and value is not None and key != "$patch"
        return self._new_mark(site) if is_marked else value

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
