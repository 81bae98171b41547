"""Which files are helmfiles: by their names, or since one of those includes them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import naming_os_errors
from fitgauge.gitops.deployer import Found, Reads, Unread
from fitgauge.gitops.deployers.helmfile.releases import follow
from fitgauge.gitops.deployers.helmfile.state import State, check_plain, local_path, read_state, skips_missing
from fitgauge.gitops.listing import File
from fitgauge.gitops.reach import reach_of_text
from fitgauge.gitops.repository import Repository
from fitgauge.manifests.objects import list_at, text_at
from fitgauge.yamltext import at

_NAME = re.compile(r"/helmfile[^/]*\.(ya?ml|gotmpl)$|/helmfile\.d/[^/]+\.(ya?ml|gotmpl)$")
_RELEASES = re.compile(r"^releases:.*?^[ -]+chart:", re.MULTILINE | re.DOTALL)


def recognise(repository: Repository, file: File) -> Iterator[Found]:
    checkout = repository.tree.checkout
    is_known = file.path in checkout.once("helmfiles", partial(_helmfiles, repository))
    if file.is_kustomization or not (is_known or _has_releases(checkout.gist(file.path))):
        return
    unread: list[tuple[str, CannotEditError]] = []
    try:
        # Other tools' files look the same, and so do the values of a chart of Applications.
        if not is_known and file.written != checkout.scope:
            raise CannotEditError("it may be for helmfile; if so, give it as the path, or name it helmfile-*.yaml")
        state = read_state(repository.tree, file.written.parent, file.path)
        included = _included(repository, state)
        for index, release in enumerate(list_at(state.fields, "releases")):
            try:
                with naming_os_errors():
                    yield from list(follow(repository, state, index))  # all of a release, or nothing
            except CannotEditError as error:
                name = str(at(release, ("name",)))
                unread.append((f"release {name if re.fullmatch(r'[a-z0-9.-]+', name) else index + 1}: ", error))
        yield from map(Reads, included)
        if file.is_given and (outside := [each for each in included if not each.is_relative_to(checkout.scope)]):
            yield Unread(f"it includes {checkout.shown(outside[0])}, which is outside the path")
    except CannotEditError as error:
        unread.append(("", error))
    includes = "helmfiles:" in checkout.gist(file.path)  # a mere word may then be a folder of them
    reach = reach_of_text(checkout, file.path, any_word=includes) if unread else ()
    yield from (Unread(f"{name}{error}", reach, error.detail) for name, error in unread)


def _has_releases(text: str) -> bool:
    start = f"\n{text}".find("\nreleases:")
    return start >= 0 and bool(_RELEASES.match(text, start))


def _helmfiles(repository: Repository) -> set[Path]:
    waiting = [each.path for each in repository.listing.files if _NAME.search(each.written.as_posix())]
    found = set(waiting)
    while waiting:
        file = waiting.pop()
        with suppress(CannotEditError):  # `recognise` reports it
            new = set(_included(repository, read_state(repository.tree, file.parent, file))) - found
            found |= new
            waiting += new
    return found


def _included(repository: Repository, state: State) -> list[Path]:
    """Each inherits nothing, and so is read by itself. An entry's `values` reach only templates."""
    files = []
    for entry in list_at(state.fields, "helmfiles"):
        fields = entry if isinstance(entry, dict) else {"path": entry}
        check_plain(fields, {"path", "values"})
        with naming_os_errors():
            path = local_path(repository.tree.checkout, state.folder, text_at(fields, "path"))
            path = path / "*.y*ml*" if path.is_dir() else path
            start = next(each for each in path.parents if each.is_dir())
        pattern = path.relative_to(start)
        names = ((each.written.relative_to(start), each.path) for each in repository.listing.under[start])
        found = [file for name, file in names if len(name.parts) == len(pattern.parts) and name.match(str(pattern))]
        if not found and not skips_missing(state.fields):
            raise CannotEditError("one of its helmfiles is not in this repository", text_at(fields, "path"))
        files += found
    return files
