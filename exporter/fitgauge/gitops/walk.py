"""One walk over the whole checkout, from its entries to all that they deploy. It fills in the graph.

Which files are entries shows only once all have been followed. So each is first followed as it is written, and what
came of that is dropped if a controller turns out to point at the file: that may patch it to deploy something else.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from fitgauge.errors import CannotEditError, InputError
from fitgauge.gitops.checkout import naming_os_errors
from fitgauge.gitops.deployer import Deploys, Found, Reads, Repository, Unread
from fitgauge.gitops.deployers import DEPLOYERS
from fitgauge.gitops.graph import Effect, Reader
from fitgauge.gitops.listing import Listing
from fitgauge.gitops.reach import reach_of_object, reach_of_text
from fitgauge.gitops.source import Controller, Source, SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import kind_and_name, kind_of

_SETS_PATH = re.compile(r"/path\b|^ +path:|valueFiles", re.MULTILINE)
_MOST_WAYS = 200  # for one object to deploy one file. Objects that patch each other could go on making new ones


class Walk:
    def __init__(self, tree: Tree) -> None:
        self._tree, self._checkout, self._graph = tree, tree.checkout, tree.checkout.graph
        self._kinds = {kind: follow for each in reversed(DEPLOYERS) for kind, follow in each.kinds.items()}
        self._suffixes = tuple(suffix for each in DEPLOYERS for suffix in each.suffixes)
        self.repository = Repository(tree, Listing(tree.checkout, self._suffixes), list(self._kinds))
        self.in_files: list[tuple[Path, Found]] = []  # what the deployers said of the files under the path
        self._ways: dict[Path, dict[tuple[Reader, str], Source]] = defaultdict(dict)  # of deploying each file
        self._counts: Counter[tuple[Path, Reader]] = Counter()
        self._children: dict[Source, list[Source]] = {}  # this and the next: of each source that was followed
        self._edges: dict[Source, list[tuple[Path, Reader]]] = defaultdict(list)
        self._waiting: list[Source] = []
        self._unless_claimed: list[tuple[Source, Reader, Source]] = []

        by_itself, given = self._recognise_files()
        self._entries_of_path = set(self._outermost(given, among=given))
        # A file beside a kustomization may be an Application that is applied by hand, so it is followed too.
        sources = self.repository.sources
        files = [each.path for each in self.repository.listing.files if each.path in sources and not each.is_charts_own]
        entries = [sources[each] for each in self._outermost(dict.fromkeys(files), among=by_itself)]
        self._follow_all(entries)
        self._reached = self._reached_from(entries)
        for source, edges in self._edges.items():
            for (file, reader), times in Counter(edges if source in self._reached else ()).items():
                self._graph.add(file, reader, times)

    def deployed(self) -> Iterator[Source]:
        """The sources under the path, once for each way in which they are deployed."""
        for file, written in self.repository.sources.items():
            if file not in self.repository.listing.given:
                continue
            alike: dict[str, list[Controller]] = defaultdict(list)
            for way in self._ways[file].values():
                if way.controller and way in self._reached:
                    alike[way.controller.settings].append(way.controller)
            for first, *others in alike.values():
                yield written.deployed_by(first._replace(file=None) if others else first)
            if not alike and file in self._entries_of_path:
                yield self._as_part_of_an_overlay(written)

    def in_objects(self, source: Source) -> Iterator[tuple[str, Found]]:
        """What the deployers say of its objects, each with that object's kind and name."""
        for position, each in enumerate(source.objects(self._tree)):
            if follow := self._kinds.get(kind_of(each)):
                name = kind_and_name(each)
                try:
                    with naming_os_errors():
                        yield from ((name, found) for found in follow(self.repository, SourceObject(source, position)))
                except CannotEditError as error:
                    yield name, Unread(str(error), reach_of_object(self._checkout.root, each), error.detail)

    def _recognise_files(self) -> tuple[set[Path], set[Path]]:
        """Returns the sources that may be deployed by themselves, and those of them that are under the path."""
        alone, taken = [], set()
        for deployer in DEPLOYERS:
            for file in self.repository.listing.files:
                name = file.written.name.lower()
                if file in taken or (name.endswith(self._suffixes) and not name.endswith(deployer.suffixes)):
                    continue  # one with any other ending is listed only if it is the path itself
                try:
                    said = list(deployer.recognise(self.repository, file))
                except CannotEditError as error:
                    said = [Unread(str(error), reach_of_text(self._checkout, file.path, any_word=True), error.detail)]
                for (read, effect), times in Counter(each for each in said if isinstance(each, Reads)).items():
                    self._graph.add(read, Reader(file.path, effect=effect), times)
                for found in said:
                    taken.add(file)
                    if file.is_given and not file.is_charts_own:
                        self.in_files.append((file.path, found))
                    match found:
                        case Unread(reach=reach):
                            self._graph.add_unread(reach, Reader(file.path))
                        case Deploys(source, by_itself):
                            self.repository.sources.setdefault(file.path, source)
                            alone += [file] if by_itself else []
        return {each.path for each in alone}, {each.path for each in alone if each.is_given}

    def _outermost(self, files: Iterable[Path], among: Collection[Path]) -> Iterator[Path]:
        """Those that include each other in a circle stay, so that their build reports it."""
        for file in files:
            outer = {each.file for each in self._graph.above(file) if each.file in among}
            if all(self._graph.leads_to(file, each) for each in outer):
                yield file

    def _follow_all(self, entries: list[Source]) -> None:
        self._waiting += entries
        while self._waiting:
            while self._waiting:
                if (source := self._waiting.pop()) not in self._children:
                    self._follow(source)
            claimed = {file for edges in self._edges.values() for file, _ in edges}
            unless_claimed, self._unless_claimed = self._unless_claimed, []
            for parent, reader, child in unless_claimed:
                if child.file not in claimed and not self._graph.readers(child.file):
                    self._point(parent, reader, child)

    def _follow(self, source: Source) -> None:
        self._children[source] = []
        if source.file not in self.repository.listing.given and not self._mentions_deployers(source):
            return
        try:
            said = list(self.in_objects(source))
        except CannotEditError:  # reported if it is under the path
            self._follow_as_written(source)
            return
        for name, found in said:
            match found:
                case Reads(file, effect):
                    self._edges[source].append((file, Reader(source.file, name, effect)))
                case Unread(reach=reach):
                    self._graph.add_unread(reach, Reader(source.file, name))
                case Deploys(child, unless_claimed=True):
                    self._unless_claimed.append((source, Reader(source.file, name), child))
                case Deploys(child):
                    self._point(source, Reader(source.file, name), child)

    def _point(self, parent: Source, reader: Reader, child: Source) -> None:
        renames = "namePrefix" in child.overrides or "nameSuffix" in child.overrides
        effect = Effect(child.overrides.get("namespace", ""), renames)
        self._edges[parent].append((child.file, reader._replace(effect=effect)))
        way = self._ways[child.file].setdefault((reader, child.controller.settings if child.controller else ""), child)
        self._children[parent].append(way)
        if way is child:
            self._waiting.append(child)
            self._counts[child.file, reader] += 1
            if self._counts[child.file, reader] > _MOST_WAYS:
                raise InputError(f"{self._graph.name_of(reader)} is patched in more than {_MOST_WAYS} different ways")

    def _follow_as_written(self, source: Source) -> None:
        """Without a render, an overlay's objects count as in their files, and a patch may give them any path."""
        parts = source.parts(self._tree)
        self._children[source] = list(filter(None, map(self.repository.sources.get, parts.manifests)))
        self._waiting += self._children[source]
        if self._mentions_deployers(source):
            patches = [each for each in parts.patches if _SETS_PATH.search(self._checkout.gist(each))]
            for file in patches if parts.manifests else [source.file]:
                self._graph.add_unread(reach_of_text(self._checkout, file), Reader(file))

    def _mentions_deployers(self, source: Source) -> bool:
        texts = map(self._checkout.gist, source.parts(self._tree).files)
        return any(map(self.repository.mentions_deployers, texts))

    def _reached_from(self, entries: list[Source]) -> set[Source]:
        """An entry counts as it is written only if no controller that counts points at it."""
        reached = self._below(each for each in entries if not self._ways[each.file])
        for entry in entries:  # those of controllers that manage themselves
            ways = self._ways[entry.file].values()
            if ways and reached.isdisjoint(ways):
                reached |= self._below(self._below([entry]).intersection(ways))
        return reached | self._below([each for each in entries if reached.isdisjoint(self._ways[each.file].values())])

    def _below(self, sources: Iterable[Source]) -> set[Source]:
        found: set[Source] = set()
        waiting = list(sources)
        while waiting:
            if (source := waiting.pop()) not in found:
                found.add(source)
                waiting += self._children[source]
        return found

    def _as_part_of_an_overlay(self, source: Source) -> Source:
        """Where the path is a part of one overlay, that overlay says which workloads it becomes."""
        route = self._graph.only_route(source.file)
        if any(each.effect.renames for each in route):
            self._graph.add(source.file, Reader(source.file.parent, "what has these names"))
        for reader in reversed(route):
            if reader.effect.namespace and "${" not in reader.effect.namespace:
                name, overrides = self._graph.name_of(reader), {"namespace": reader.effect.namespace}
                return source.deployed_by(Controller(name, None, source.file.parent, overrides=overrides))
        return source
