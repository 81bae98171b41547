"""The user's files with our edits laid over them. Nothing reaches the disk before `write`."""

import contextlib
import difflib
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from fitgauge.gitops.protected import protection_of
from fitgauge.model.errors import CannotEditError, FitgaugeError

MAX_FILE_BYTES = 16 << 20


class Tree:
    """Immutable. Only what is under `scope`, a folder or one file, can be edited; anything can be read."""

    def __init__(self, scope: Path, edited: Mapping[Path, str] | None = None) -> None:
        self.scope = scope.resolve()
        self.edited = edited or {}  # by resolved path
        self._as_read: dict[Path, str] = {}

    @property
    def repository(self) -> Path:
        """The nearest folder with a .git, else the one that we were given."""
        folder = self.scope if self.scope.is_dir() else self.scope.parent
        return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)

    def may_edit(self, path: Path) -> bool:
        """A link counts as what it leads to."""
        return path.resolve().is_relative_to(self.scope)

    def protection(self, path: Path) -> str:
        """Why this file must stay as it is, wherever it lies. Empty for most."""
        reason = protection_of(self.read(path)) if path.is_file() else ""
        return reason and f"{self.shown(path)} {reason}"

    def read(self, path: Path) -> str:
        """With its line ends and its byte order mark as they are. Raises CannotEditError."""
        path = path.resolve()
        if path in self.edited:
            return self.edited[path]
        if path not in self._as_read:
            self._as_read[path] = _read(path)
        return self._as_read[path]

    def with_text(self, path: Path, text: str) -> "Tree":
        if not self.may_edit(path):
            raise CannotEditError(f"{self.shown(path)} is outside the path that was given")
        if reason := self.protection(path):
            raise CannotEditError(reason)
        changed = Tree(self.scope, {**self.edited, path.resolve(): text})
        changed._as_read = self._as_read
        return changed

    def shown(self, path: Path) -> str:
        """From the working folder if it is under that, else from the repository's root."""
        path = path.resolve()
        base = next((each for each in (Path.cwd(), self.repository) if path.is_relative_to(each)), None)
        return str(path.relative_to(base) if base else path)

    def changed(self) -> dict[Path, str]:
        return {path: text for path, text in sorted(self.edited.items()) if text != self._as_read.get(path)}

    def diff(self) -> Iterator[str]:
        for path, text in self.changed().items():
            name, old = self.shown(path), self._as_read.get(path)
            before = "/dev/null" if old is None else f"a/{name}"
            for line in difflib.unified_diff(_lines(old or ""), _lines(text), before, f"b/{name}"):
                yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"

    def write(self) -> None:
        """Every file is written beside its place first, so that a full disk changes none."""
        drafts = {path: path.with_name(f".{path.name[:200]}.{os.getpid()}.tmp") for path in self.changed()}
        try:
            for path, draft in drafts.items():
                if (_read(path) if path.exists() else None) != self._as_read.get(path):
                    raise FitgaugeError(f"{path} was changed by something else meanwhile; nothing was written")
                with draft.open("xb") as file:
                    file.write(self.edited[path].encode())
                    os.fsync(file.fileno())
                if path.exists():
                    shutil.copymode(path, draft)
            # A new file comes before the one that names it.
            for path in sorted(drafts, key=lambda each: each in self._as_read):
                drafts[path].replace(path)
        except OSError as error:
            raise FitgaugeError(f"cannot write {path}: {error.strerror}") from None
        finally:
            for draft in drafts.values():
                with contextlib.suppress(OSError):
                    draft.unlink()


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CannotEditError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        return path.read_bytes().decode()
    except OSError as error:
        raise CannotEditError(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise CannotEditError(f"{path}: not text in UTF-8") from None


def _lines(text: str) -> list[str]:
    """Only a line feed ends a line, as for git."""
    *whole, rest = text.split("\n")
    return [f"{line}\n" for line in whole] + ([rest] if rest else [])
