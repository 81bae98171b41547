"""Keeps history and the ledger across restarts. Trouble with the disk is reported, and never stops a tick."""

import contextlib
import errno
import fcntl
import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import structlog
from isal import isal_zlib

from fitgauge import engine
from fitgauge.errors import ConfigError, FitgaugeError, InputError
from fitgauge.history.checkpoint import Checkpoint
from fitgauge.model.snapshot import Snapshot, SourceStatus
from fitgauge.store import database
from fitgauge.store.database import CorruptError
from fitgauge.store.identity import ForeignStateError
from fitgauge.store.migration import migrate, move_journal, rewrite
from fitgauge.store.ownership import Ownership, unpacked_view
from fitgauge.store.snapshots import encode_snapshot

log = structlog.get_logger()

_LONGEST_PAUSE_SECONDS = 180.0
_TICKS_A_SAVE = 6
_SAVES_A_SNAPSHOT = 10
# SQLite's messages quote the schema, so a damaged one can fail to decode.
_DISK_ERRORS = (sqlite3.Error, CorruptError, OSError, UnicodeDecodeError)

_Read = TypeVar("_Read")


class _Stamp(NamedTuple):
    file: tuple[int, int]
    size: int
    written_at: int


class StateFolder:
    """The daemon's hold on a folder. Use it from the thread that steps the engine."""

    def __init__(self, folder: Path, state: engine.State, interval: float, *, demo: bool) -> None:
        self.status = SourceStatus("state_file", up=True)
        self._path = folder / database.FILE_NAME
        self._state, self._demo = state, demo
        self._pause = min(_LONGEST_PAUSE_SECONDS, _TICKS_A_SAVE * interval)
        self._connection: sqlite3.Connection | None = None
        self._lock: int | None = None
        self._saved_at, self._saves = time.monotonic(), 0
        self._ownership: Ownership | None = None  # once the file is loaded
        self._left_as: _Stamp | None = None  # to notice that something else has changed the file
        self._is_open_due = True
        self._may_write = True
        self._saved_checkpoint: Checkpoint | None = None
        engine.mark_all_unsaved(state)
        try:
            self._open()
        except _DISK_ERRORS as error:
            if not _is_full(error):
                raise FitgaugeError(f"cannot use {self._path}: {_cause(error)}") from None
            self._failed(error)

    def admit(self, snapshot: Snapshot) -> None:
        """Call before each step. Raises ForeignStateError if the file is another cluster's."""
        self._may_write = False
        if self._ownership:
            self._may_write = self._demo or self._ownership.check(snapshot)

    def save_if_due(self, snapshot: Snapshot) -> None:
        if time.monotonic() - self._saved_at >= self._pause:
            self._save(snapshot, last=False)

    def close(self, snapshot: Snapshot | None) -> None:
        with contextlib.suppress(ForeignStateError):  # nothing is saved then
            self._save(snapshot, last=True)
        self._let_go()

    def _open(self) -> None:
        """Loads the file, and repairs or migrates it. On a full disk only the loading is done, and this runs again."""
        self._let_go()
        self._lock = _lock(self._path.parent)
        if _is_blank(self._path):
            database.connect(self._path, create=True).close()
        _, damage = _read(self._path, self._load)
        self._left_as = _stamp(self._path)
        if damage:
            kept = self._aside("corrupt")
            with contextlib.closing(database.salvaged(self._path)) as rows:
                rewrite(self._path, rows, kept)
            log.info("the state file was repaired; the damaged one is kept", kept=str(kept))
        elif database.version_of(self._path) < database.VERSION:
            log.info("the state file was migrated; the old one is kept", kept=str(migrate(self._path)))
        self._connect()

    def _load(self, connection: sqlite3.Connection) -> None:
        if not self._ownership:
            _check_origin(connection, self._path, self._demo)
            ownership = Ownership(connection, self._path)
            database.load(connection, self._state)
            self._ownership, self._saved_checkpoint = ownership, self._state.checkpoint

    def _take_back(self, snapshot: Snapshot | None) -> None:
        """The file was deleted, replaced or damaged. Memory holds all that it did, so the next save writes it all."""
        self._let_go()
        self._lock = _lock(self._path.parent)  # the folder may be another too
        if _is_blank(self._path) or not self._join(snapshot):
            aside = self._aside("replaced")
            move_journal(self._path, aside)
            if not _is_blank(self._path):
                log.warning("the file in the state file's place was set aside", kept=str(self._path.rename(aside)))
        log.warning("the state file was changed, and is written again from memory", file=str(self._path))
        engine.mark_all_unsaved(self._state)
        self._saves, self._saved_checkpoint = 0, None
        self._connect()

    def _join(self, snapshot: Snapshot | None) -> bool:
        """Takes in a file of this cluster's, such as a backup that was put back. Returns whether it can be saved to."""

        def join(connection: sqlite3.Connection) -> bool:
            _check_origin(connection, self._path, self._demo)
            theirs = Ownership(connection, self._path)
            same_uid = theirs.uid and self._ownership and theirs.uid == self._ownership.uid
            if not (self._demo or same_uid or (snapshot and theirs.check(snapshot))):
                return False
            database.load(connection, self._state)
            return True

        try:
            joined, damage = _read(self._path, join)
            is_current = not damage and database.version_of(self._path) == database.VERSION
        except (*_DISK_ERRORS, FitgaugeError):
            return False
        return joined and is_current and os.access(self._path, os.W_OK)

    def _aside(self, reason: str) -> Path:
        return self._path.with_name(f"{self._path.name}.{reason}-{time.time_ns()}")

    def _connect(self) -> None:
        self._connection = database.connect(self._path, create=True)
        self._left_as, self._is_open_due = _stamp(self._path), False

    def _let_go(self) -> None:
        if self._connection:
            self._connection.close()
        if self._lock is not None:
            os.close(self._lock)
        self._connection = self._lock = None

    def _save(self, snapshot: Snapshot | None, *, last: bool) -> None:
        self._saved_at = time.monotonic()
        try:
            if self._is_open_due and (not self._ownership or _stamp(self._path) == self._left_as):
                self._open()
            if snapshot:
                self.admit(snapshot)
            if not self._may_write:
                return
            if not self._connection or _stamp(self._path) != self._left_as:
                self._take_back(snapshot)
            try:
                self._write(snapshot, last)
            except _DISK_ERRORS as error:
                if not database.is_corruption(error):
                    raise
                self._take_back(snapshot)
                self._write(snapshot, last)
        except ForeignStateError:
            raise
        except (*_DISK_ERRORS, FitgaugeError) as error:
            self._failed(error)

    def _write(self, snapshot: Snapshot | None, last: bool) -> None:
        connection, before = self._connection, self._left_as
        assert connection
        view = snapshot if last or self._saves % _SAVES_A_SNAPSHOT == 0 else None
        mark = database.mark_of(self._path)
        try:
            with engine.saving(self._state) as unsaved, connection:
                database.write(connection, "history", unsaved.history)
                entries = ((key, msgspec.json.encode(entry) if entry else None) for key, entry in unsaved.ledger)
                database.write(connection, "ledger", entries)
                database.write(connection, "facts", [*self._facts(connection, view), ("commit", mark)])
        finally:
            after = _stamp(self._path)
            if before and after and before.file == after.file:  # else it was replaced meanwhile
                self._left_as = after
        self._saves += 1
        self._saved_checkpoint = self._state.checkpoint
        if not self.status.up:
            log.info("the state file is saved again")
        self.status = SourceStatus(self.status.source, True, time.time())

    def _facts(self, connection: sqlite3.Connection, view: Snapshot | None) -> Iterator[tuple[str, bytes | None]]:
        """Those that have changed."""
        if database.fact(connection, "origin") is None:
            yield "origin", _origin(self._demo)
        uid = self._ownership.uid if self._ownership else None
        if uid is not None and database.fact(connection, "cluster") != uid.encode():
            yield "cluster", uid.encode()
        if (checkpoint := self._state.checkpoint) is not self._saved_checkpoint:
            yield "checkpoint", msgspec.msgpack.encode(checkpoint) if checkpoint else None
        if view and not view.stale and not self._state.clock.held:
            yield "snapshot", _packed(view)

    def _failed(self, error: Exception) -> None:
        if self.status.up:
            log.error("cannot save the state file; metrics go on", file=str(self._path), cause=_cause(error))
        self.status = msgspec.structs.replace(self.status, up=False)


def read_state(folder: Path, state: engine.State, *, demo: bool, cluster: Snapshot | None = None) -> None:
    """For a one-shot command, which saves nothing and can run beside the daemon."""
    path = folder / database.FILE_NAME

    def load(connection: sqlite3.Connection) -> None:
        _check_origin(connection, path, demo)
        if cluster and not demo:
            Ownership(connection, path).check(cluster)
        database.load(connection, state)

    _read_once(path, load)


def read_last_snapshot(folder: Path) -> Snapshot:
    path = folder / database.FILE_NAME
    snapshot = unpacked_view(_read_once(path, lambda connection: database.fact(connection, "snapshot")), path)
    if snapshot is None:
        raise InputError(f"{folder}: it holds no readable view of the cluster; name one with --kubeconfig or --from")
    return snapshot


def _read_once(path: Path, read: Callable[[sqlite3.Connection], _Read]) -> _Read:
    if not path.is_file():
        raise InputError(f"{path} does not exist; `fitgauge serve --state-dir {path.parent}` makes it")
    try:
        return _read(path, read, needs_rows=True)[0]
    except _DISK_ERRORS as error:
        raise InputError(f"cannot read {path}: {_cause(error)}") from None


def _read(
    path: Path, read: Callable[[sqlite3.Connection], _Read], *, needs_rows: bool = False
) -> tuple[_Read, str | None]:
    """Reads the file, or else what is left of it. Returns the damage too, if there is any."""
    try:
        with contextlib.closing(database.connect(path, create=False)) as connection:
            connection.execute("BEGIN")
            database.verify(connection)
            return read(connection), None
    except _DISK_ERRORS as error:
        if not database.is_corruption(error):
            raise
        damage = _cause(error)
    with contextlib.closing(database.salvaged(path)) as connection:
        containers, entries = (database.count(connection, table) for table in ("history", "ledger"))
        if needs_rows and not containers and not entries:
            raise CorruptError(damage)
        log.warning(
            "the state file is corrupt; the rows that match their checksums are used",
            file=str(path),
            cause=damage,
            containers=containers,
            ledger_entries=entries,
        )
        return read(connection), damage


def _is_blank(path: Path) -> bool:
    return not path.exists() or not path.stat().st_size


def _stamp(path: Path) -> _Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return _Stamp((status.st_dev, status.st_ino), status.st_size, status.st_mtime_ns)


def _lock(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise FitgaugeError(f"another fitgauge is using {folder}; give each its own --state-dir") from None
    except OSError:
        pass  # some network file systems can't lock a folder, and SQLite still locks each write
    return descriptor


def _packed(snapshot: Snapshot) -> bytes:
    compressor = isal_zlib.compressobj()
    return b"".join([*map(compressor.compress, encode_snapshot(snapshot)), compressor.flush()])


def _origin(demo: bool) -> bytes:
    return b"demo" if demo else b"cluster"


def _check_origin(connection: sqlite3.Connection, path: Path, demo: bool) -> None:
    if database.fact(connection, "origin") not in (None, _origin(demo)):
        raise ConfigError(f"{path} holds the history of {'a real cluster' if demo else 'the demo'}; use another folder")


def _is_full(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or " ".join(str(error).split())[:200] or type(error).__name__
