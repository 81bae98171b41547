"""What the deployers say of each file, and from that the files where a walk starts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import Deployer, Deploys, Found, Reads, Unread
from fitgauge.gitops.graph import Reader
from fitgauge.gitops.listing import File
from fitgauge.gitops.reach import reach_of_text
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import Route, Source


class Roots:
    def __init__(self, repository: Repository, deployers: Sequence[Deployer], suffixes: tuple[str, ...]) -> None:
        self._repository, self._checkout = repository, repository.tree.checkout
        self._graph = self._checkout.graph
        self.in_files: list[tuple[File, Found]] = []
        self._by_itself: list[File] = []  # those that may be deployed by themselves
        taken: set[File] = set()
        for deployer in deployers:
            for file in repository.listing.files:
                name = file.written.name.lower()
                # One with any other ending is listed only if it is the path itself.
                is_for_it = name.endswith(deployer.suffixes) or not name.endswith(suffixes)
                if is_for_it and file not in taken and self._recognise(deployer, file):
                    taken.add(file)
        given = {each.path for each in self._by_itself if each.is_given}
        self.of_path = set(self._outermost(given, among=given))

    def sources(self, entries: Sequence[tuple[Path, str]]) -> list[Source]:
        """A file beside a kustomization may be an Application that is applied by hand, so it is followed too."""
        listing, sources = self._repository.listing, self._repository.sources
        files = [each for each in listing.files if each.path in sources and not each.is_charts_own]
        clusters: dict[File, set[str]] = defaultdict(set)
        for entry, name in entries:
            for file in listing.synced_from(entry) or [each for each in files if each.written == entry]:
                clusters[file].add(name)
        by_itself = {each.path for each in self._by_itself}
        outermost = set(self._outermost(dict.fromkeys(each.path for each in files), among=by_itself))
        return [
            replace(sources[each.path], route=Route(each.written, clusters=frozenset(clusters[each])))
            for each in files
            if each.path in outermost or clusters[each]
        ]

    def _recognise(self, deployer: Deployer, file: File) -> bool:
        try:
            said = list(deployer.recognise(self._repository, file))
        except CannotEditError as error:
            said = [Unread(str(error), reach_of_text(self._checkout, file.path, any_word=True), error.detail)]
        for (read, effect), times in Counter(each for each in said if isinstance(each, Reads)).items():
            self._graph.add(read, Reader(file.path, effect=effect), times)
        for found in said:
            if not file.is_charts_own:
                self.in_files.append((file, found))
            match found:
                case Unread(reason, reach):
                    self._graph.add_unread(reach, Reader(file.path))
                    self._repository.unread.update([file.path] if reason else [])
                case Deploys(source, by_itself):
                    self._repository.sources.setdefault(file.path, source)
                    self._by_itself += [file] if by_itself else []
        return bool(said)

    def _outermost(self, files: Iterable[Path], among: Collection[Path]) -> Iterator[Path]:
        """Those that include each other in a circle stay, so that their build reports it."""
        for file in files:
            outer = {each.file for each in self._graph.above(file) if each.file in among}
            if all(self._graph.leads_to(file, each) for each in outer):
                yield file
