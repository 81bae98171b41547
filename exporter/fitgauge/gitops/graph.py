"""The deployment graph: who reads which file.

A file is read by kustomizations, and by the Applications and Flux objects that point at it. Such an object is a reader
once for each cluster that deploys it. So the routes up from a file end there, or at a file that nothing reads:

    base/web.yaml <- base/kustomization.yaml <- prod/kustomization.yaml <- Application prod (apps/prod.yaml)
                                             <- test/kustomization.yaml

Each end is another place where a value is deployed. So a file is shared if it has several, as `web.yaml` does, or if
something that we could not read may reach a file on the way.
"""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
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
    end: Hashable = None  # stands for the one deployment, where a route ends with this reader
    via: tuple[Path, ...] = ()  # the files that deploy that, from the nearest to the root


class Graph:
    def __init__(self, shown: Callable[[Path], str] = str) -> None:
        self._shown = shown
        self._readers: dict[Path, dict[Reader, int]] = defaultdict(dict)
        self._links: dict[Path, list[Path]] = defaultdict(list)
        self._unread: dict[Path, Reader] = {}
        self._unread_patterns: dict[re.Pattern[str], Reader] = {}
        self._sharing: dict[tuple[Path, frozenset[Hashable]], str] = {}
        # Whose values.yaml is the only place for a release, and no mere default.
        self.editable_charts: set[Path] = set()

    def add(self, file: Path, reader: Reader, times: int = 1) -> None:
        """It reads the file several times if it stands for the sources of one object, or the releases of one file."""
        if file != reader.file or reader.end:
            self._readers[file][reader] = max(times, self._readers[file].get(reader, 0))
            self._sharing.clear()

    def add_link(self, file: Path, link: Path) -> None:
        self._links[file].append(link)

    def add_unread(self, reach: Reach, reader: Reader) -> None:
        """One that may read these, any number of times."""
        self._sharing.clear()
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
            files += dict.fromkeys(reader.file for reader in new)
        return list(found)

    def leads_to(self, entry: Path, file: Path) -> bool:
        return any(each.file == entry for each in self.above(file))

    def unread_above(self, file: Path) -> list[Reader]:
        files = dict.fromkeys([file, *(each.file for each in self.above(file))])
        return [reader for each in files if (reader := self._unread_of(each))]

    def stands_alone(self, file: Path) -> bool:
        """It may be deployed as it is, besides through its readers, as production is when staging builds on it."""
        return bool(self._readers[file]) and all(each.effect.copies for each in self._readers[file])

    def sharing(self, file: Path, measured: frozenset[Hashable] = frozenset()) -> str:
        """Why an edit would reach more than one place, to follow the file's name. Empty if it would not.

        Empty too if every route from it ends in `measured`.
        """
        if (file, measured) not in self._sharing:
            is_joint = measured and self._ends_in(file, measured, set())
            self._sharing[file, measured] = "" if is_joint else self._shared_with(file)
        return self._sharing[file, measured]

    def only_route(self, file: Path) -> list[Reader]:
        """From the nearest reader up to the first controller's object. Empty where there are several routes."""
        steps = [readers for _, readers in self._route(file) if readers]
        return [] if any(len(readers) > 1 for readers in steps) else [reader for [reader] in steps]

    def name_of(self, reader: Reader) -> str:
        if reader.file.is_dir():  # it is written nowhere
            return reader.name
        file = self._shown(reader.file)
        return f"{reader.name} ({file})" if reader.name else file

    def _shared_with(self, file: Path) -> str:
        for each, readers in self._route(file):
            if unread := self._unread_on(each, readers if len(readers) == 1 else ()):
                return f"may also be deployed by {self.name_of(unread)}, which can't be read"
            names = self._names_of(readers)
            if self.stands_alone(each):
                names.append(f"{self._shown(each)} as it is")
            elif len(readers) <= 1:
                continue
            elif len(names) == 1:
                return f"is read more than once by {names[0]}"
            return f"is shared by {some(names, ' and ', _NAMED)}"
        return ""

    def _names_of(self, readers: list[Reader]) -> list[str]:
        """An object that several clusters deploy goes by where each of them starts."""
        roots = {(self.name_of(each), each.via[-1] if each.via else each.file) for each in readers}
        counts = Counter(name for name, _ in roots)
        return sorted(f"{name} from {self._shown(root)}" if counts[name] > 1 else name for name, root in roots)

    def _ends_in(self, file: Path, measured: frozenset[Hashable], seen: set[Path]) -> bool:
        if file in seen:
            return True
        seen.add(file)
        readers = self._distinct(file)
        if self._unread_on(file, readers) or self.stands_alone(file):
            return False
        ends = (each.end in measured if each.end else self._ends_in(each.file, measured, seen) for each in readers)
        return all(ends) if readers else file in measured

    def _route(self, file: Path) -> Iterator[tuple[Path, list[Reader]]]:
        """Each file with its readers, up to an end or the first fork."""
        seen = set()
        while file not in seen:
            seen.add(file)
            readers = self._distinct(file)
            yield file, readers
            if len(readers) != 1 or readers[0].end:
                return
            file = readers[0].file

    def _distinct(self, file: Path) -> list[Reader]:
        if not self._readers[file] and self._links[file]:  # nothing says how it is deployed, so each name may be
            return [Reader(each, end=(each,)) for each in (file, *self._links[file])]
        return [each for each, times in self._readers[file].items() for _ in range(times)]

    def _unread_on(self, file: Path, readers: Sequence[Reader]) -> Reader | None:
        files = dict.fromkeys((file, *(each for reader in readers for each in reader.via)))
        return next(filter(None, map(self._unread_of, files)), None)

    def _unread_of(self, file: Path) -> Reader | None:
        for path in (each for name in (file, *self._links[file]) for each in (name, *name.parents)):
            matching = (reader for pattern, reader in self._unread_patterns.items() if pattern.match(str(path)))
            if reader := self._unread.get(path) or next(matching, None):
                return reader
        return None
