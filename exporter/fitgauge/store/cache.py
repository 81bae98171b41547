"""The file in which one-shot commands keep what they read. Nothing that goes wrong with it is an error."""

import contextlib
import hashlib
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

import structlog

from fitgauge.errors import InputError
from fitgauge.history.layout import LOOK_BACK_SECONDS
from fitgauge.store import database

log = structlog.get_logger()

_LOCK_SECONDS = 1.0  # another command holds it only while it writes one row
# A RuntimeError is Python's word for a user who has no home.
_TROUBLE = (sqlite3.Error, database.CorruptError, InputError, OSError, UnicodeDecodeError, RuntimeError)


class CacheFile:
    """A state file that holds only facts. After a failure it is empty, and takes nothing."""

    def __init__(self, identity: str) -> None:
        """`identity` says all that the contents depend on. It may hold secrets, so only its digest is written."""
        self._connection: sqlite3.Connection | None = None
        self._path: Path | None = None
        self._may_write = True
        for _ in range(2):  # a damaged one is deleted by the first try
            if not self._connection and not (self._path and self._path.exists()):
                with self._guarded():
                    self._open(identity)

    def names(self) -> list[str]:
        with self._guarded():
            if self._connection:
                return [str(name) for (name,) in self._connection.execute("SELECT key FROM facts")]
        return []

    def get(self, name: str) -> bytes | None:
        with self._guarded():
            if self._connection:
                return database.fact(self._connection, name)
        return None

    def put(self, name: str, value: bytes | None) -> None:
        """None deletes. Each is a commit of its own, so that an interrupted command leaves what it had read."""
        with self._guarded(writing=True):
            if self._connection and self._may_write:
                with self._connection:
                    database.write(self._connection, "facts", [(name, value)])

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _open(self, identity: str) -> None:
        self._path = path = _folder() / f"{hashlib.sha256(identity.encode(errors='replace')).hexdigest()[:32]}.db"
        if path.exists() and (path.stat().st_mode & 0o077 or path.stat().st_uid != os.geteuid()):
            raise database.CorruptError("fitgauge did not write it")  # as where CI makes a checkout its home
        path.touch(0o600)
        self._connection = database.connect(path, create=True, wait_seconds=_LOCK_SECONDS)
        self._connection.execute("PRAGMA synchronous = OFF")  # each row has a checksum, and can be read again
        for other in path.parent.glob("*.db*"):
            with contextlib.suppress(OSError):
                if time.time() - other.stat().st_mtime > LOOK_BACK_SECONDS:
                    other.unlink()

    @contextlib.contextmanager
    def _guarded(self, *, writing: bool = False) -> Iterator[None]:
        try:
            yield
        except _TROUBLE as error:
            is_damaged = database.is_corruption(error) and not isinstance(error, RuntimeError)
            if writing and not is_damaged:
                self._may_write = False
            else:
                self.close()
            log.info("the cache is of no use, so Prometheus is asked again", file=str(self._path), cause=str(error))
            if is_damaged and self._path:
                with contextlib.suppress(OSError):
                    self._path.unlink()


def _folder() -> Path:
    named = Path(os.environ.get("XDG_CACHE_HOME", ""))
    folder = (named if named.is_absolute() else Path.home() / ".cache") / "fitgauge"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)  # fails in another user's
    if not (ignore := folder / ".gitignore").exists():  # CI may keep it in the checkout that `edit` is committed from
        ignore.touch(0o600)
        ignore.write_text("*\n")
    return folder
