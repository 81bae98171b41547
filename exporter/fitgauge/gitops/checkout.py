"""The files that a run works on, which a stranger may have written, and what they are allowed to lead to."""

import os
import tempfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from fitgauge.errors import CannotEditError
from fitgauge.gitops.graph import Graph
from fitgauge.gitops.live import Live

MAX_FILE_BYTES = 16 << 20
KUSTOMIZATION_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_LONGEST_NAME, _LONGEST_PATH = 255, 1000
_Result = TypeVar("_Result")


def real(path: Path) -> Path:
    """With its links followed. It need not exist."""
    try:
        return Path(os.path.realpath(path))
    except (OSError, ValueError, RecursionError):
        raise CannotEditError("a path in it is none that a file can have") from None


def is_inside(root: Path, path: Path) -> bool:
    """Of a real path. A .git is no part of its checkout: CI keeps its token there."""
    return path.is_relative_to(root) and ".git" not in (part.lower() for part in path.parts[len(root.parts) :])


def checkout_above(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def followed(path: Path) -> Path:
    """The real path of one from the command line. A pull request may have made any part of it a link."""
    here = Path.cwd()
    for part in path.parts:
        step, root = here / part, checkout_above(here)
        here = real(step)
        if root and os.path.islink(step) and not is_inside(root, here):
            raise CannotEditError(f"{step} is a link that leads out of the checkout")
    return here


@contextmanager
def naming_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotEditError(f"a path in it can't be read: {error.strerror}") from None


class Checkout:
    """`path`, a folder or one file, is the scope: what is checked, and all that may be edited."""

    def __init__(
        self,
        path: Path,
        *,
        excluded: Sequence[str] = (),
        named: Sequence[Path] = (),
        tls_only: bool = False,
        allowed_hosts: Sequence[str] = (),
    ) -> None:
        """`named` are files that the user gave on the command line, which may lie anywhere."""
        self.scope = followed(path)
        self.folder = self.scope if self.scope.is_dir() else self.scope.parent
        root = checkout_above(self.folder)
        self.root, self.has_git = root or self.folder, root is not None
        self.tls_only, self.allowed_hosts = tls_only, {host.lower() for host in allowed_hosts}
        self.graph = Graph(self.shown)  # empty until a `Walk` has filled it
        self.live = Live()
        self._excluded = [os.path.normpath(pattern) for pattern in excluded]
        self._named = set(map(followed, named))
        self._done: dict[Hashable, Any] = {}

    def is_given(self, path: Path) -> bool:
        """It is in the scope, and neither it nor a folder above it is excluded."""
        if not is_inside(self.scope, path):
            return False
        relative = path.relative_to(self.folder)
        names = [str(each) for each in (relative, *relative.parents[:-1])] if self._excluded else []
        patterns = {form for pattern in self._excluded for form in (pattern, pattern.replace("**/", ""))}
        return not any(name == pattern or fnmatchcase(name, pattern) for name in names for pattern in patterns)

    def is_excluded(self, path: Path) -> bool:
        return path.is_relative_to(self.scope) and not self.is_given(path)

    def as_typed(self, folder: Path) -> str:
        """For a hint at another PATH, which may lie above the working folder."""
        return os.path.relpath(folder) if Path.cwd().is_relative_to(self.root) else self.shown(folder)

    def from_path(self, path: Path) -> str:
        """As --entry takes it."""
        return os.path.relpath(path, self.folder)

    def resolve(self, name: str, folder: Path | None = None) -> Path:
        """For a name in an object: from `folder`, or with a slash before it from the root. It need not exist."""
        path = real((self.root if folder is None or name.startswith("/") else folder) / name.lstrip("/"))
        longest = max(len(part.encode(errors="replace")) for part in path.parts)
        if longest > _LONGEST_NAME or len(str(path)) > _LONGEST_PATH:
            raise CannotEditError("a path in it is too long for a file")
        if not is_inside(self.root, path):
            raise CannotEditError(f"{name} leads out of the repository; run this in a whole checkout, with its .git")
        return path

    def read(self, path: Path) -> bytes:
        """Without a .git there is no one boundary, and only the rules of each way of deploying hold."""
        file = real(path)
        is_ours = is_inside(self.root, file) or file in self._named or file.is_relative_to(self.scratch)
        if self.has_git and not is_ours:
            raise CannotEditError(f"{self.shown(path)}: it leads out of the checkout")
        try:
            if file.stat().st_size > MAX_FILE_BYTES:
                raise CannotEditError(f"{self.shown(path)}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
            if not file.is_file():
                raise CannotEditError(f"{self.shown(path)}: not a file")
            return file.read_bytes()
        except OSError as error:
            raise CannotEditError(f"{self.shown(path)}: {error.strerror}") from None

    def gist(self, path: Path) -> str:
        """To search for words in, even where it is no UTF-8. Empty if it can't be read."""
        try:
            return self.read(path).replace(b"\0", b"").decode(errors="replace")
        except CannotEditError:
            return ""

    def shown(self, path: Path) -> str:
        """From the working folder if it is under that, else from the root. A link goes by its own name."""
        path = Path(os.path.abspath(path))
        base = next((each for each in (Path.cwd(), self.root) if path.is_relative_to(each)), None)
        return str(path.relative_to(base) if base else path)

    @cached_property
    def scratch(self) -> Path:
        """Holds all that tools get to see, and is removed with this object."""
        self._temporary = tempfile.TemporaryDirectory(prefix="fitgauge-", ignore_cleanup_errors=True)
        return real(Path(self._temporary.name))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def once(self, key: Hashable, work: Callable[[], _Result]) -> _Result:
        """For a pull or a copy that many renders need. A failure is remembered too."""
        if key not in self._done:
            try:
                self._done[key] = work()
            except CannotEditError as error:
                error.__context__ = None  # this and the next: without the frames and their data
                self._done[key] = error.with_traceback(None)
        result: _Result = self._done[key]
        if isinstance(result, CannotEditError):
            raise result
        return result
