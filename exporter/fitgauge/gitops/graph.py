"""The deployment graph: who reads which file.

A file is read by kustomizations, and by the Applications and Flux objects that point at it. Those lie in files too, so
routes lead up from every file, and end at the entries, which nothing reads:

    base/web.yaml <- base/kustomization.yaml <- prod/kustomization.yaml <- Application prod (apps/prod.yaml)
                                             <- test/kustomization.yaml

Each branch is another place where a value is deployed. So a file is shared if its route forks, as that of `web.yaml`
does, or if something that we could not read may reach a file on it.
"""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fitgauge.model.wording import some

Reach = Sequence[Path | str]  # files and folders. Text is a glob, whose * crosses folders
_NAMED = 5  # readers, in a message


class Effect(NamedTuple):
    """What a reader does to the workloads that come from a file."""

    namespace: str = ""
    renames: bool = False
    copies: bool = False  # the file names its own namespace, and this makes other workloads of it
    releases: tuple[str, ...] = ()  # the names of its Helm releases, where it says them


class Reader(NamedTuple):
    file: Path  # a kustomization; or the manifest or overlay that holds the object
    name: str = ""  # that object's kind and name
    effect: Effect = Effect()


class Graph:
    def __init__(self, shown: Callable[[Path], str] = str) -> None:
        self._shown = shown
        self._readers: dict[Path, dict[Reader, int]] = defaultdict(dict)
        self._links: dict[Path, list[Path]] = defaultdict(list)
        self._unread: dict[Path, Reader] = {}
        self._unread_patterns: dict[re.Pattern[str], Reader] = {}

    def add(self, file: Path, reader: Reader, times: int = 1) -> None:
        """It reads the file several times if it stands for objects of one name, or for the sources of one object."""
        if file != reader.file:
            self._readers[file][reader] = max(times, self._readers[file].get(reader, 0))

    def add_link(self, file: Path, link: Path) -> None:
        self._links[file].append(link)

    def add_unread(self, reach: Reach, reader: Reader) -> None:
        """One that may read these, any number of times."""
        for each in reach:
            if isinstance(each, Path):
                self._unread.setdefault(each, reader)
            else:
                self._unread_patterns.setdefault(re.compile(fnmatch.translate(each)), reader)

    def readers(self, file: Path) -> list[Reader]:
        return list(self._readers[file])

    def above(self, file: Path) -> list[Reader]:
        """All that read it, directly or not, the nearest first. Unread ones aside."""
        found: dict[Reader, None] = {}
        files = [file]
        for each in files:
            new = [reader for reader in self._readers[each] if reader not in found]
            found |= dict.fromkeys(new)
            files += [reader.file for reader in new]
        return list(found)

    def leads_to(self, entry: Path, file: Path) -> bool:
        return any(each.file == entry for each in self.above(file))

    def unread_above(self, file: Path) -> list[Reader]:
        files = [file, *(each.file for each in self.above(file))]
        return [reader for each in files if (reader := self._unread_of(each))]

    def stands_alone(self, file: Path) -> bool:
        """It may be deployed as it is, besides through its readers, as production is when staging builds on it."""
        return bool(self._readers[file]) and all(each.effect.copies for each in self._readers[file])

    def sharing(self, file: Path) -> str:
        """Why an edit would reach more than one place, to follow the file's name. Empty if it would not."""
        for each, readers in self._route(file):
            if unread := self._unread_of(each):
                return f"may also be deployed by {self.name_of(unread)}, which can't be read"
            names = sorted(set(map(self.name_of, readers)))
            if self.stands_alone(each):
                names.append(f"{self._shown(each)} as it is")
            elif len(readers) <= 1:
                continue
            elif len(names) == 1:
                return f"is read more than once by {names[0]}"
            return f"is shared by {some(names, ' and ', _NAMED)}"
        return ""

    def nearest_own(self, file: Path, entry: Path) -> Path | None:
        """The first file on the way from this one up to `entry` that nothing else deploys."""
        for each in (file, *(reader.file for reader in self.above(file))):
            if (each == entry or self.leads_to(entry, each)) and not self.sharing(each):
                return each
        return None

    def only_route(self, file: Path) -> list[Reader]:
        """From the nearest reader up to the first controller's object. Empty where there are several routes."""
        steps = [readers for _, readers in self._route(file) if readers]
        if any(len(readers) > 1 for readers in steps):
            return []
        route = []
        for [reader] in steps:
            route.append(reader)
            if reader.name:
                break
        return route

    def name_of(self, reader: Reader) -> str:
        if reader.file.is_dir():  # it is written nowhere
            return reader.name
        file = self._shown(reader.file)
        return f"{reader.name} ({file})" if reader.name else file

    def _route(self, file: Path) -> Iterator[tuple[Path, list[Reader]]]:
        """Each file with its readers, up to an entry or the first fork."""
        seen = set()
        while file not in seen:
            seen.add(file)
            readers = self._distinct(file)
            yield file, readers
            if len(readers) != 1:
                return
            file = readers[0].file

    def _distinct(self, file: Path) -> list[Reader]:
        readers = list(self._readers[file])
        if len(readers) > 1:
            readers = [each for each in readers if not self._manages_itself(each, file, readers)] or readers
        if not readers and self._links[file]:  # nothing says how it is deployed, so each of its names may be
            return [Reader(each) for each in (file, *self._links[file])]
        return [each for each in readers for _ in range(self._readers[file][each])]

    def _manages_itself(self, reader: Reader, file: Path, readers: list[Reader]) -> bool:
        """Such an object is no second route: it is deployed from this file, or by its own bootstrap."""
        above = self.above(reader.file)
        is_bootstrapped = any(each.name == reader.name and each != reader and each in above for each in readers)
        return bool(reader.name) and (is_bootstrapped or any(each.file == file for each in above))

    def _unread_of(self, file: Path) -> Reader | None:
        for path in (each for name in (file, *self._links[file]) for each in (name, *name.parents)):
            matching = (reader for pattern, reader in self._unread_patterns.items() if pattern.match(str(path)))
            if reader := self._unread.get(path) or next(matching, None):
                return reader
        return None
