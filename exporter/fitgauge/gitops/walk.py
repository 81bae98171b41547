"""One walk over the whole checkout, from its roots to all that they deploy. It fills in the graph.

Which files are roots shows only once all have been followed. So each is first followed as it is written, and what
came of that is dropped if a controller turns out to point at the file: that may patch it to deploy something else.
"""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fitgauge.errors import CannotEditError, ConfigError, InputError
from fitgauge.gitops.checkout import KUSTOMIZATION_NAMES, real
from fitgauge.gitops.deployer import Deploys, Reads, Unread, Workloads
from fitgauge.gitops.deployers import DEPLOYERS
from fitgauge.gitops.deployers.helm.declaring import DeclaringCharts
from fitgauge.gitops.entries import IN_CLUSTER, Target
from fitgauge.gitops.following import Said, said_of
from fitgauge.gitops.graph import Effect, Reader
from fitgauge.gitops.listing import Listing
from fitgauge.gitops.presuming import is_folder_of_environments, presume_readers
from fitgauge.gitops.reach import reach_of_text
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.roots import Roots
from fitgauge.gitops.source import Route, Source
from fitgauge.gitops.tree import Tree

_SETS_PATH = re.compile(r"/path\b|^ +path:|valueFiles", re.MULTILINE)
_NEEDS_OTHERS = re.compile(r"\$\{|ExternalArtifact|\bclusters:")  # objects, which are looked up among those reached
_MOST_ROUTES, _LONGEST_ROUTE = 5000, 30  # to one file


class Walk:
    def __init__(self, tree: Tree, targets: Sequence[Target] = ()) -> None:
        self._tree, self._checkout, self._graph = tree, tree.checkout, tree.checkout.graph
        self._kinds = {kind: follow for each in reversed(DEPLOYERS) for kind, follow in each.kinds.items()}
        self._said: dict[Source, list[Said]] = {}
        self._waiting: deque[Source] = deque()
        self._waiting_for_others: deque[Source] = deque()
        self._counts: Counter[Path] = Counter()
        self._way_back: dict[Source, Said] = {}  # of each root that deploys its own file
        self.entries = [(entry, each.name) for each in targets for entry in each.entries]

        suffixes = tuple(suffix for each in DEPLOYERS for suffix in each.suffixes)
        self.repository = Repository(tree, Listing(tree.checkout, suffixes), list(self._kinds))
        self.roots = Roots(self.repository, DEPLOYERS, suffixes)
        self.in_files = self.roots.in_files  # what the deployers said of each file
        self._charts = DeclaringCharts(self.repository)
        roots = self.roots.sources([(entry, name) for entry, name in self.entries if not self._charts.has(entry)])
        self._follow_all(roots)
        roots += self._chart_roots(self._reached_from(roots))
        self.reached = self._reached_from(roots)
        self._check_entries()
        for source in self.reached:
            self._add_edges(source)
        self.repository.settle_on(list(filter(self.stands_for_itself, self.reached)))
        self._add_roots_as_readers()
        presume_readers(self._checkout, self.repository.listing.files if self.entries else ())

    def said_of(self, source: Source) -> list[Said]:
        if source not in self._said:  # a part of an overlay
            self._said[source] = []
            with suppress(CannotEditError):  # its render says why
                self._said[source] = list(said_of(self.repository, self._kinds, source))
        back = self._way_back.get(source)
        return [each for each in self._said[source] if not back or each.by == back.by]

    def root_of(self, source: Source) -> Path:
        """Its file; or the folder that it deploys, if it lies in that, as Flux's flux-system does."""
        root = source.lineage[-1]
        back = self._way_back.get(root)
        controller = back.child.controller if back and back.child and not root.is_templated else None
        return controller.folder if controller and root.file.is_relative_to(controller.folder) else source.route.root

    def stands_for_itself(self, source: Source) -> bool:
        """False for a root that deploys its own file: what it deploys then stands for it."""
        return source not in self._way_back

    def _chart_roots(self, reached: list[Source]) -> list[Source]:
        """For the charts of Applications that something outside Git installs."""
        releases = [
            each.reads for source in reached for each in self.said_of(source) if isinstance(each.found, Workloads)
        ]
        found, unread = self._charts.roots(releases, self.entries)
        for file, each in self.in_files:  # a helmfile's release of one is not followed further
            if isinstance(each, Reads):
                self._graph.add_unread(self._charts.reach_through(each.file), Reader(file.path))
        for file, each in unread:
            self._graph.add_unread(each.reach, Reader(file.path))
            self.in_files.append((file, each))
        self._follow_all([source for source, _ in found])
        for source, own in found:
            self._said[source][:0] = [Said(None, "", each) for each in own]
        return [source for source, _ in found]

    def _follow_all(self, roots: list[Source]) -> None:
        """Level by level, so that the objects beside a source are known when it is followed."""
        for root in roots:
            self._add(root)
        unless_claimed: list[tuple[Source, Said]] = []
        while self._waiting or self._waiting_for_others:
            source = (self._waiting or self._waiting_for_others).popleft()
            self._said[source] = []
            for said in self._follow(source):
                if isinstance(said.found, Deploys) and said.found.unless_claimed:
                    unless_claimed.append((source, said))
                else:
                    self._note(source, said)
            if unless_claimed and not (self._waiting or self._waiting_for_others):
                claimed = {each.file for each in self.repository.reached if each.controller}
                for parent, said in unless_claimed:
                    if said.child and said.child.file not in claimed and not self._graph.readers(said.child.file):
                        self._note(parent, said)
                unless_claimed = []

    def _add(self, source: Source) -> None:
        self._counts[source.file] += 1
        if self._counts[source.file] > _MOST_ROUTES or len(source.lineage) > _LONGEST_ROUTE:
            limits = f"{_MOST_ROUTES:,} ways, or through more than {_LONGEST_ROUTE} controllers"
            raise InputError(f"{self._checkout.shown(source.file)} is deployed in more than {limits}")
        self.repository.reached.append(source)
        may_wait = not source.is_templated and _NEEDS_OTHERS.search(self.repository.text_of(source))
        (self._waiting_for_others if may_wait else self._waiting).append(source)

    def _follow(self, source: Source) -> list[Said]:
        is_asked_for = source.route.clusters if self.entries else source.file in self.repository.listing.given
        has_deployers = source.is_templated or self.repository.mentions_deployers(self.repository.text_of(source))
        if not is_asked_for and not has_deployers:
            return []
        try:
            return list(said_of(self.repository, self._kinds, source, self._charts))
        except CannotEditError:  # reported if it is deployed
            return list(self._as_written(source, has_deployers))

    def _as_written(self, source: Source, has_deployers: bool) -> Iterator[Said]:
        """Without a render, an overlay's objects count as in their files, and a patch may give them any path."""
        parts = source.parts(self._tree)
        if source.is_templated:
            yield Said(None, "", Unread("", self._charts.reach_of(parts.files)))
            return
        for written in filter(None, map(self.repository.sources.get, parts.manifests)):
            yield Said(None, "", Deploys(replace(written)))
        patches = [each for each in parts.patches if _SETS_PATH.search(self._checkout.gist(each))]
        for file in (patches if parts.manifests else [source.file]) if has_deployers else ():
            self._graph.add_unread(reach_of_text(self._checkout, file), Reader(file))

    def _note(self, parent: Source, said: Said) -> None:
        self._said[parent].append(said)
        if not (child := said.child):
            return
        route, controller = parent.route, child.controller
        places = {controller.folder, *said.reads} if controller else set()
        destination = (controller and controller.destination) or route.destination
        entered = [(entry, name) for entry, name in self.entries if real(entry) in places]
        if destination in ("", IN_CLUSTER):
            clusters = route.clusters | {name for entry, name in entered if not self._is_anothers(parent, entry)}
        else:  # a hub deploys the entry of another cluster
            clusters = frozenset(name for _, name in entered) or route.clusters
        child.route = Route(route.root, parent, clusters, destination)
        *below, root = child.lineage
        if controller and root.file in (said.reads if child.is_templated else [child.file]):
            self._way_back.setdefault(root, next(each for each in self._said[root] if each.child is below[-1]))
        self._add(child)

    def _is_anothers(self, pointer: Source, entry: Path) -> bool:
        """What points at an entry is its bootstrap, unless it starts in another cluster's folder."""
        start = pointer.route.root
        is_flux_system = pointer.lineage[-1] in self._way_back and not pointer.route.destination
        is_neighbour = is_folder_of_environments(entry.parent) and entry.parent in start.parent.parents
        return not start.is_relative_to(entry) and (is_flux_system or is_neighbour)

    def _reached_from(self, roots: list[Source]) -> list[Source]:
        """A root counts as it is written only if no controller that counts, in the same clusters, points at it."""
        by_file = defaultdict(list)
        for each in self.repository.reached:
            if each.controller and not each.is_templated:
                by_file[each.file].append(each)

        def pointers(root: Source) -> list[Source]:
            found = [] if root.is_templated else by_file[root.file]
            return [
                each for each in found if each.lineage[-1] is not root and each.route.clusters >= root.route.clusters
            ]

        reached = self._below([each for each in roots if not pointers(each)])
        for root in sorted(roots, key=lambda each: each not in self._way_back):
            if root not in reached and not any(each in reached for each in pointers(root)):
                reached |= self._below([root])
        return list(reached)

    def _below(self, sources: list[Source]) -> dict[Source, None]:
        for source in sources:
            sources += [each.child for each in self.said_of(source) if each.child]
        return dict.fromkeys(sources)

    def _check_entries(self) -> None:
        reachable = {name for each in self.reached for name in each.route.clusters}
        for entry, name in self.entries:
            if name not in reachable and not any(file.written.is_relative_to(entry) for file, _ in self.in_files):
                raise ConfigError(f"nothing is deployed from the entry {self._checkout.shown(entry)}")

    def _add_edges(self, source: Source) -> None:
        charts = [file for each in source.lineage if each.is_templated for file in self._charts.inputs_of(each)]
        via = (*charts, *(each.file for each in source.lineage[:-1]), source.route.root)
        edges = []
        for said in self.said_of(source):
            reader = Reader(source.file, said.name, end=said.by or source, via=via)
            if isinstance(said.found, Unread):
                self._graph.add_unread(said.found.reach, reader)
            elif isinstance(said.found, Reads):
                edges.append((said.found.file, reader._replace(effect=said.found.effect)))
            elif (child := said.child) and child.controller and not child.is_templated:
                overrides = child.overrides(self._tree)
                renames = "namePrefix" in overrides or "nameSuffix" in overrides
                edges.append(
                    (child.file, reader._replace(effect=Effect(overrides.get("namespace", ""), renames), end=child))
                )
        for (file, reader), times in Counter(edges).items():
            self._graph.add(file, reader, times)

    def _add_roots_as_readers(self) -> None:
        """Where a root's file is deployed in another way too: under another name, or by something that reads it."""
        roots = [each for each in self.repository.reached if not each.route.parent and not each.is_templated]
        names = Counter(each.file for each in roots)
        for root in roots:
            is_doubled = names[root.file] > 1 or (root.route.clusters and self._graph.readers(root.file))
            if is_doubled and self._may_deploy(root):
                self._graph.add(root.file, Reader(root.route.root, end=root))

    def _may_deploy(self, source: Source) -> bool:
        """A values file can look like a manifest."""
        with suppress(CannotEditError):
            return source.file.name in KUSTOMIZATION_NAMES or bool(source.objects(self._tree))
        return True
