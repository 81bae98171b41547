"""Which of the walk's sources and files a run is about: what the entries deploy, or else all under the path."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from fitgauge.gitops.deployable import Problem
from fitgauge.gitops.deployer import Reads
from fitgauge.gitops.graph import Reader
from fitgauge.gitops.listing import File
from fitgauge.gitops.source import Controller, Route, Source
from fitgauge.gitops.walk import Walk

_SIZES = re.compile(r"\b(requests|limits)\b")


class Selection:
    def __init__(self, walk: Walk) -> None:
        self._walk, self._checkout = walk, walk.repository.tree.checkout
        self._parts: list[Source] = []  # of an overlay that is not under the path as a whole
        # Once for each route.
        self.sources = self._of_entries() if walk.entries else self._under_path()

    def files(self) -> dict[File, frozenset[str]]:
        """For what deploys from a file that is no manifest. Each with the clusters whose entries lead to it."""
        walk = self._walk
        files = dict.fromkeys(file for file, _ in walk.in_files)
        if not walk.entries:
            return {each: frozenset() for each in files if each.is_given}
        clusters: dict[Path, set[str]] = defaultdict(set)
        reads = defaultdict(list)
        for file, found in walk.in_files:
            clusters[file.path] |= {name for entry, name in walk.entries if file.written.is_relative_to(entry)}
            if isinstance(found, Reads) and not file.is_kustomization:  # as a helmfile includes another
                reads[file.path].append(found.file)
        for source in self.sources:
            for said in walk.said_of(source):
                if isinstance(said.found, Reads):
                    clusters[said.found.file] |= source.route.clusters
        waiting = list(reads)
        for path in waiting:
            for read in reads.get(path, ()):
                if not clusters[path] <= clusters[read]:
                    clusters[read] |= clusters[path]
                    waiting.append(read)
        return {
            each: frozenset(clusters[each.path])
            for each in files
            if clusters[each.path] and not self._checkout.is_excluded(each.path)
        }

    def is_stood_for(self, source: Source) -> bool:
        """The path is a part of it, which is rendered and proven in its place."""
        parts = {each.file for each in self._parts}
        return bool(parts) and not parts.isdisjoint(source.parts(self._walk.repository.tree).files)

    def read_from_outside(self, read: Collection[Path]) -> Iterator[Problem]:
        """Values, components and patches under the path, of which only something elsewhere makes a workload."""
        checkout = self._checkout
        for file in () if self._walk.entries else self._walk.repository.listing.given:
            above = [] if file in read else checkout.graph.above(file)
            if file in read or any(each.file in read for each in above) or not _SIZES.search(checkout.gist(file)):
                continue
            readers = [*above, *checkout.graph.unread_above(file)]
            outside = [each for each in readers if not each.file.is_relative_to(checkout.scope)]
            if reader := min(outside, key=lambda each: (each.file, each.name), default=None):
                both = checkout.as_typed(Path(os.path.commonpath([reader.file, checkout.scope])))
                yield Problem(file, f"{checkout.graph.name_of(reader)} reads it from outside the path; give {both}")

    def other_routes_to_entries(self) -> Iterator[Problem]:
        """As when an overlay is given, and not the folder of the Flux Kustomization that deploys it."""
        entered = {each.file for each in self.sources if each.route.clusters and not each.route.parent}
        for each in self._walk.reached:
            if each.file in entered and each.controller and not each.route.clusters:
                root = self._walk.root_of(each)
                start = self._checkout.from_path(root if root.is_dir() else root.parent)
                reason = (
                    f"{each.controller.name} deploys it too, from {start}; if that is this cluster, it is the entry"
                )
                yield Problem(each.file, reason, is_deployed=False)

    def _of_entries(self) -> list[Source]:
        return [each for each in self._walk.reached if each.route.clusters and not self._is_excluded(each)]

    def _under_path(self) -> list[Source]:
        reached, repository, outermost = self._walk.reached, self._walk.repository, self._walk.roots.of_path
        found = [
            each for each in reached if each.file in repository.listing.given and (each.controller or each.is_templated)
        ]
        # Excluding a cluster's folder passes over its routes, but not over a file that has no other.
        wanted = {each.file for each in found if not self._is_excluded(each)}
        found = [each for each in found if each.file not in wanted or not self._is_excluded(each)]
        roots = [each for each in reached if not each.route.parent and not each.is_templated]
        found += [each for each in roots if each.file in outermost and self._checkout.is_given(each.route.root)]
        parts = outermost - {each.file for each in reached if each.controller or not each.route.parent}
        self._parts = [self._as_part_of_an_overlay(repository.sources[file]) for file in sorted(parts)]
        repository.reached += self._parts
        return found + self._parts

    def _is_excluded(self, source: Source) -> bool:
        return any(self._checkout.is_excluded(each.file) for each in source.lineage)

    def _as_part_of_an_overlay(self, source: Source) -> Source:
        """Where the path is a part of one overlay, that overlay says which workloads it becomes."""
        route = self._checkout.graph.only_route(source.file)
        if any(each.effect.renames for each in route):
            self._checkout.graph.add(source.file, Reader(source.file.parent, "what has these names"))
        source = replace(source, route=Route(source.file))
        if moving := [each for each in route if each.effect.namespace and "${" not in each.effect.namespace]:
            name, overrides = self._checkout.graph.name_of(moving[-1]), {"namespace": moving[-1].effect.namespace}
            source = source.deployed_by(Controller(name, None, source.file.parent, overrides=lambda _: overrides))
        return source
