"""Who else reads a file.

Each file has those that read it: kustomizations, and the Applications and Flux objects that point at it. Those lie in
files too, so a chain leads up from every file. An edit is safe only if that chain never forks, since each branch is
another place where the value is deployed, and if nothing that we could not read may reach a link of it.
"""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_NAMED = 5  # readers, in a message


class Reader(NamedTuple):
    file: Path  # the kustomization; or the manifest or overlay that holds the object
    name: str = ""  # that object's kind and name
    namespace: str = ""  # that it puts the workloads in
    renames: bool = False
    releases: tuple[str, ...] = ()  # the names of its Helm releases, where it says them


class Readers:
    def __init__(self, shown: Callable[[Path], str]) -> None:
        self._shown = shown
        self._readers: dict[Path, dict[Reader, None]] = defaultdict(dict)
        self._links: dict[Path, list[Path]] = defaultdict(list)
        self.standalone: set[Path] = set()  # that may be deployed as they are, besides through their readers
        self._unread: dict[Path, Reader] = {}
        self._unread_patterns: dict[re.Pattern[str], Reader] = {}

    def add(self, file: Path, reader: Reader) -> None:
        if file != reader.file:
            self._readers[file][reader] = None

    def add_link(self, file: Path, link: Path) -> None:
        self._links[file].append(link)

    def add_unread(self, reach: Iterable[Path | str], reader: Reader) -> None:
        """One that may read these files or folders, any number of times. Text is a glob, whose * crosses folders."""
        for each in reach:
            if isinstance(each, Path):
                self._unread.setdefault(each, reader)
            else:
                self._unread_patterns.setdefault(re.compile(fnmatch.translate(each)), reader)

    def of(self, file: Path) -> list[Reader]:
        return list(self._readers[file])

    def sharing(self, file: Path) -> str:
        """Why an edit would reach more than one place, to follow the file's name. Empty if it would not."""
        for each, readers in self._chain(file):
            if unread := self._unread_of(each):
                return f"may also be deployed by {self.name_of(unread)}, which can't be read"
            if len(readers) > 1 or each in self.standalone:
                names = sorted(set(map(self.name_of, readers)))
                names += [f"{self._shown(each)} as it is"] if each in self.standalone else []
                more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
                return f"is shared by {' and '.join(names[:_NAMED])}{more}"
        return ""

    def only_route(self, file: Path) -> list[Reader]:
        """From the nearest reader up to the first controller's object. Empty where there are several routes."""
        chain = [readers for _, readers in self._chain(file) if readers]
        route = []
        for [reader] in chain if all(len(readers) == 1 for readers in chain) else ():
            route.append(reader)
            if reader.name:
                break
        return route

    def above(self, file: Path) -> set[Reader]:
        """All that read it, directly or not. Unread ones aside."""
        found: set[Reader] = set()
        files = [file]
        while files:
            new = self._readers[files.pop()].keys() - found
            found |= new
            files += [each.file for each in new]
        return found

    def unread_above(self, file: Path) -> list[Reader]:
        files = [file, *(each.file for each in self.above(file))]
        return [reader for each in files if (reader := self._unread_of(each))]

    def name_of(self, reader: Reader) -> str:
        if reader.file.is_dir():  # it is written nowhere
            return reader.name
        file = self._shown(reader.file)
        return f"{reader.name} ({file})" if reader.name else file

    def _chain(self, file: Path) -> Iterator[tuple[Path, list[Reader]]]:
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
            readers = [each for each in readers if not self._repeats(each, file, readers)] or readers
        if not readers and self._links[file]:  # nothing says how it is deployed, so each of its names may be
            return [Reader(each) for each in (file, *self._links[file])]
        return readers

    def _repeats(self, reader: Reader, file: Path, readers: list[Reader]) -> bool:
        """An object that manages itself is no second route: it is deployed from this file, or by its own bootstrap."""
        above = self.above(reader.file)
        is_bootstrapped = any(each.name == reader.name and each != reader and each in above for each in readers)
        return bool(reader.name) and (is_bootstrapped or any(each.file == file for each in above))

    def _unread_of(self, file: Path) -> Reader | None:
        for path in (each for name in (file, *self._links[file]) for each in (name, *name.parents)):
            matching = (reader for pattern, reader in self._unread_patterns.items() if pattern.match(str(path)))
            if reader := self._unread.get(path) or next(matching, None):
                return reader
        return None
