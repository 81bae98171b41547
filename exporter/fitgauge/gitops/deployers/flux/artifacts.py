"""ArtifactGenerators: which files of the checkout an ExternalArtifact has, and where."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployer import Found, Unread
from fitgauge.gitops.globs import matches_parts
from fitgauge.gitops.listing import File
from fitgauge.gitops.reach import reach_of_object
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import SourceObject
from fitgauge.manifests.objects import Object, list_at, text_at, texts_at

GENERATOR = ("source.extensions.fluxcd.io", "ArtifactGenerator")
_CAPTURE = re.compile(r"\{(\w+)\}")


class _Copy(NamedTuple):
    start: PurePosixPath  # in the checkout: the folder or the file before the first wildcard
    pattern: tuple[str, ...]  # below that; empty for all of it
    dropped: PurePosixPath  # what of a file's path is left behind
    to: PurePosixPath
    excluded: list[str]
    merges: bool

    def place_of(self, file: PurePosixPath) -> PurePosixPath | None:
        if not file.is_relative_to(self.start):
            return None
        below = file.relative_to(self.start)
        # A folder that matches is copied whole.
        folders = [each.parts for each in (below, *below.parents)]
        if self.pattern and not any(matches_parts(parts, self.pattern) for parts in folders):
            return None
        for pattern in self.excluded:
            parts = tuple(pattern.split("/"))
            names = [*folders, *(each.parts for each in (file, *file.parents))]
            if any(
                matches_parts(each, parts) or (len(parts) == 1 and matches_parts(each[-1:], parts))
                for each in names
                if each
            ):
                return None
        return self.to / file.relative_to(self.dropped)


class Artifact:
    def __init__(self, repository: Repository, generator: Object, spec: dict[str, Any]) -> None:
        self._root = repository.tree.checkout.root
        self.name = text_at(spec, "name")
        self._copies = [self._copy(repository, generator, each) for each in list_at(spec, "copy")]
        self.files: dict[PurePosixPath, list[File]] = {}  # several where they are merged, in rising precedence
        for copy in self._copies:
            start = self._root / copy.start
            for file in repository.listing.under[start if start.is_dir() else start.parent]:
                if place := copy.place_of(self._relative(file.written)):
                    self.files[place] = [*(self.files.get(place, ()) if copy.merges else ()), file]

    def synced_from(self, path: str) -> tuple[Path, list[File]]:
        """The files that a Kustomization with this path takes, and the folder that the first of them lies in."""
        folder = PurePosixPath(os.path.normpath(path.lstrip("/")))
        under = {place: files for place, files in self.files.items() if place.is_relative_to(folder)}
        overlays = {place.parent for place, files in under.items() if files[-1].is_kustomization}
        taken = {}
        for place, files in under.items():
            above = [each for each in place.parents if each in overlays]
            if not above or (above == [place.parent] and files[-1].is_kustomization):
                if len(files) > 1:
                    raise CannotEditError(f"its ExternalArtifact {self.name} merges several files into one manifest")
                taken[place] = files[0]
        if not taken:
            raise CannotEditError(f"its ExternalArtifact {self.name} has no manifest under its path")
        place, first = next(iter(taken.items()))
        depth = min(len(place.relative_to(folder).parts), len(self._relative(first.written).parts))
        return first.written.parents[depth - 1], list(taken.values())

    def check_parts(self, overlay: Path, files: Sequence[Path]) -> None:
        """An overlay is built where it lies in the checkout, so the artifact must have its files in the same layout."""
        folders = [each.parent for each in self._places(overlay)]
        for file in files:
            expected = {
                PurePosixPath(os.path.normpath(each / os.path.relpath(file, overlay.parent))) for each in folders
            }
            places = expected.intersection(self._places(file))
            if not any(all(each.path == file for each in self.files.get(place, ())) for place in places):
                raise CannotEditError(
                    f"its ExternalArtifact {self.name} does not have {self._relative(file)} in the same place beside it"
                )

    def is_rearranged(self) -> bool:
        """Its files lie otherwise to each other than in the checkout."""
        moves = {
            os.path.normpath(each.written.parent / os.path.relpath(".", place.parent))
            for place, files in self.files.items()
            for each in files
        }
        return len(moves) > 1

    def _places(self, file: Path) -> list[PurePosixPath]:
        return [place for copy in self._copies if (place := copy.place_of(self._relative(file)))]

    def _relative(self, file: Path) -> PurePosixPath:
        return PurePosixPath(os.path.relpath(file, self._root))

    def _copy(self, repository: Repository, generator: Object, spec: Any) -> _Copy:
        """As `internal/builder` of source-watcher."""
        alias, _, pattern = text_at(spec, "from").removeprefix("@").partition("/")
        kinds = [
            text_at(each, "kind") for each in list_at(generator, "spec", "sources") if text_at(each, "alias") == alias
        ]
        if kinds != ["GitRepository"] or text_at(spec, "strategy") == "Extract":
            raise CannotEditError(f"its ExternalArtifact {self.name} has files that are packed, or not from Git")
        to, parts = text_at(spec, "to"), PurePosixPath(pattern).parts
        fixed = next((at for at, part in enumerate(parts) if re.search(r"[*?\[]", part)), len(parts))
        start, place = PurePosixPath(*parts[:fixed]), PurePosixPath(to.removeprefix("@artifact").lstrip("/"))
        path = repository.tree.checkout.resolve(str(start))
        if not path.exists():
            raise CannotEditError(f"its ExternalArtifact {self.name} copies {start}, which is not in this repository")
        if fixed < len(parts):
            dropped = start if parts[fixed:] == ("**",) else PurePosixPath()
        else:
            dropped = start.parent if path.is_dir() or to.endswith("/") else start
        return _Copy(
            start, parts[fixed:], dropped, place, texts_at(spec, "exclude"), text_at(spec, "strategy") == "Merge"
        )


def artifact_named(repository: Repository, by: SourceObject, name: str) -> Artifact | Unread:
    """Where it can't be told, all that its generator copies may be deployed."""
    tree = repository.tree
    generators = [each.read(tree) for each in repository.in_cluster(GENERATOR, by.source)]
    found = {
        repr(spec): (each, spec)
        for each in generators
        for spec in _artifacts(repository, each)
        if text_at(spec, "name") == name
    }
    try:
        if len(found) != 1:
            count = "more than one" if found else "no"
            raise CannotEditError(f"{count} ArtifactGenerator of its cluster makes its ExternalArtifact {name}")
        [(generator, spec)] = found.values()
        return Artifact(repository, generator, spec)
    except CannotEditError as error:
        objects = [by.read(tree), *(each for each, _ in found.values())]
        return Unread(str(error), [path for each in objects for path in reach_of_object(tree.checkout.root, each)])


def follow(repository: Repository, generator: SourceObject) -> Iterator[Found]:
    """An artifact that nothing here names may be deployed from another repository."""
    checkout, found = repository.tree.checkout, generator.read(repository.tree)

    def users() -> str:
        texts = (checkout.gist(each.path) for each in repository.listing.files)
        return "\n".join(each for each in texts if "ExternalArtifact" in each)

    text = checkout.once("artifacts' users", users)
    for spec in _artifacts(repository, found):
        if not re.search(rf"\b{re.escape(text_at(spec, 'name'))}\b", text) and "${" not in text:
            yield Unread("", reach_of_object(checkout.root, {"spec": spec}))


def _artifacts(repository: Repository, generator: Object) -> list[dict[str, Any]]:
    """A `pathPattern` makes each of them once for every folder that it matches."""
    specs, pattern = (
        list_at(generator, "spec", "artifacts"),
        text_at(generator, "spec", "pathPattern").partition("/")[2],
    )
    if not pattern:
        return specs
    root, parts = repository.tree.checkout.root, _CAPTURE.split(pattern.rstrip("/"))
    regex = re.compile("([^/]+)".join(map(re.escape, parts[::2])))
    folders = (each for each in list(repository.listing.under) if each.is_relative_to(root))
    matches = filter(None, (regex.fullmatch(str(each.relative_to(root))) for each in folders))
    captures = [dict(zip(parts[1::2], each.groups(), strict=True)) for each in matches]
    return [
        _filled(spec, own) | {"name": _filled(text_at(spec, "name"), own).lower()} for own in captures for spec in specs
    ]


def _filled(value: Any, captures: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, captures) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, captures) for item in value]
    return _CAPTURE.sub(lambda each: captures.get(each[1], each[0]), value) if isinstance(value, str) else value
