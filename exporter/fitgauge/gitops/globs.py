"""Patterns of paths, as Argo CD and Flux have them, and the folders and files of the checkout that they match."""

import contextlib
import os
import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout

MAX_ALTERNATIVES = 100  # that the braces of one pattern stand for
_BRACES = re.compile(r"\{([^{}]*)\}")


def folders_matching(checkout: Checkout, pattern: str) -> list[str]:
    """As Go's path.Match, to which `**` is `*`."""

    def list_folders() -> list[str]:
        folders = {str(above) for file in _files(checkout) for above in Path(file).parents}
        return sorted(each for each in folders if "/." not in f"/{each}")

    folders = checkout.once("folders for generators", list_folders)
    return _matching(checkout, folders, pattern, _by_parts)


def files_matching(checkout: Checkout, pattern: str, *, new_globbing: bool) -> list[str]:
    """By default as `git ls-files`, whose `*` also matches a slash. The new globbing has `**` and braces."""
    files, pattern = _files(checkout), posixpath.normpath(pattern)
    if new_globbing:
        patterns = alternatives(pattern.lstrip("/"))
        return [file for each in patterns for file in _matching(checkout, files, each, _by_doublestar)]
    return _matching(checkout, files, "*" if pattern == "." else pattern, _by_pathspec)


def _files(checkout: Checkout) -> list[str]:
    def list_files() -> list[str]:
        found = []
        for folder, folders, names in os.walk(checkout.root):
            folders[:] = [each for each in folders if each.lower() != ".git"]
            for file in (Path(folder, name) for name in names if name.lower() != ".git"):
                name = str(file.relative_to(checkout.root))
                with contextlib.suppress(CannotEditError, OSError):  # a link out of the checkout
                    if not file.is_symlink() or checkout.resolve(name).is_file():
                        found.append(name)
        return sorted(found)

    return checkout.once("files for generators", list_files)


def _matching(checkout: Checkout, names: list[str], pattern: str, matches: Callable[[str, str], bool]) -> list[str]:
    """A matrix may have a pattern for each Application, so only the names with its literal start are tried."""

    def find() -> list[str]:
        start = re.split(r"[*?\[\\]", pattern, maxsplit=1)[0]
        near = names[bisect_left(names, start) : bisect_left(names, f"{start}\U0010ffff")]
        in_python = re.sub(r"\\(.)", lambda match: re.sub(r"[*?\[]", r"[\g<0>]", match[1]), pattern.replace("[^", "[!"))
        return [name for name in near if matches(name, in_python)]

    return checkout.once((matches, pattern), find)


def _by_pathspec(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or f"{name}/".startswith(f"{pattern}/")


def _by_parts(name: str, pattern: str) -> bool:
    return name.count("/") == pattern.count("/") and all(map(fnmatchcase, name.split("/"), pattern.split("/")))


def _by_doublestar(name: str, pattern: str) -> bool:
    return matches_parts(name.split("/"), pattern.split("/"))


def matches_parts(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """A `**` stands for any number of folders."""
    reached = {0}
    for step in pattern:
        if step == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {done + 1 for done in reached if done < len(parts) and fnmatchcase(parts[done], step)}
    return len(parts) in reached


def alternatives(pattern: str) -> Sequence[str]:
    if pattern.count("{") > MAX_ALTERNATIVES:
        raise _too_many()
    waiting, done = [pattern], []
    while waiting:
        each = waiting.pop()
        if braces := _BRACES.search(each):
            choices = braces[1].split(",")[: MAX_ALTERNATIVES + 1]
            waiting += [each[: braces.start()] + choice + each[braces.end() :] for choice in choices]
        else:
            done.append(each)
        if len(waiting) + len(done) > MAX_ALTERNATIVES:
            raise _too_many()
    return done


def _too_many() -> CannotEditError:
    return CannotEditError(f"one of its patterns has more than the limit of {MAX_ALTERNATIVES} alternatives")
