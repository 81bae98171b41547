"""Keeps history and the ledger across restarts. Trouble with the disk is reported, and never stops a tick."""

import contextlib
import errno
import fcntl
import os
import sqlite3
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
import structlog
from isal import isal_zlib

from fitgauge import engine
from fitgauge.history.checkpoint import Checkpoint
from fitgauge.model.errors import ConfigError, FitgaugeError, InputError
from fitgauge.model.snapshot import Snapshot, SourceStatus
from fitgauge.store import database
from fitgauge.store.database import CorruptError
from fitgauge.store.identity import ForeignStateError
from fitgauge.store.migration import migrate
from fitgauge.store.ownership import Ownership, saved_snapshot
from fitgauge.store.snapshots import encode_snapshot

log = structlog.get_logger()

_LONGEST_PAUSE_SECONDS = 180.0
_TICKS_A_SAVE = 6
_SAVES_A_SNAPSHOT = 10
_DISK_ERRORS = (sqlite3.Error, CorruptError, OSError)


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
        self._loaded = False
        self._ownership: Ownership | None = None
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
        if self._connection and self._ownership:
            try:
                self._may_write = self._demo or self._ownership.check(self._connection, snapshot)
            except _DISK_ERRORS as error:
                self._failed(error)
                if database.is_corruption(error):
                    self._start_afresh(error)

    def save_if_due(self, snapshot: Snapshot) -> None:
        if time.monotonic() - self._saved_at >= self._pause:
            self._save(snapshot, last=False)

    def close(self, snapshot: Snapshot | None) -> None:
        with contextlib.suppress(ForeignStateError):  # nothing is saved then
            self._save(snapshot, last=True)
        if self._connection:
            self._connection.close()
        if self._lock is not None:
            os.close(self._lock)

    def _open(self) -> sqlite3.Connection:
        if self._lock is None:
            self._lock = _lock(self._path.parent)
        try:
            self._connection = database.connect(self._path, create=True)
            _check_origin(self._connection, self._path, self._demo)
            if not self._loaded:
                self._ownership = Ownership(self._connection, self._path)
                database.load(self._connection, self._state)
                self._loaded, self._saved_checkpoint = True, self._state.checkpoint
            if database.version_of(self._path) < database.VERSION:
                self._disconnect()
                log.info("the state file was migrated; the old one is kept", kept=str(migrate(self._path)))
                self._connection = database.connect(self._path, create=True)
        except _DISK_ERRORS as error:
            if not database.is_corruption(error):
                self._disconnect()
                raise
            return self._start_afresh(error)
        return self._connection

    def _start_afresh(self, error: Exception) -> sqlite3.Connection:
        self._disconnect()
        aside = self._path.with_name(f"{self._path.name}.corrupt-{time.time_ns()}")
        for suffix in ("-journal", ""):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self._path}{suffix}").rename(f"{aside}{suffix}")
        log.error("the state file is corrupt and was set aside", file=str(aside), cause=_cause(error))
        return self._create()

    def _replace_deleted(self) -> None:
        self._disconnect()
        if self._lock is not None:  # its folder may be gone too
            os.close(self._lock)
            self._lock = None
        self._lock = _lock(self._path.parent)
        self._create()
        log.warning("the state file was deleted, and is made again from memory", file=str(self._path))

    def _create(self) -> sqlite3.Connection:
        engine.mark_all_unsaved(self._state)
        self._loaded, self._saves, self._saved_checkpoint = True, 0, None
        self._connection = database.connect(self._path, create=True)
        self._ownership = Ownership(self._connection, self._path)
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _save(self, snapshot: Snapshot | None, *, last: bool) -> None:
        self._saved_at = time.monotonic()
        try:
            if self._loaded and not self._path.exists():
                self._replace_deleted()
            connection = self._connection or self._open()
        except (*_DISK_ERRORS, FitgaugeError) as error:
            self._failed(error)
            return
        if snapshot:
            self.admit(snapshot)
        if not self._may_write:
            return
        with_view = last or self._saves % _SAVES_A_SNAPSHOT == 0
        try:
            with engine.saving(self._state) as unsaved, connection:
                database.write(connection, "history", unsaved.history)
                entries = ((key, msgspec.json.encode(entry) if entry else None) for key, entry in unsaved.ledger)
                database.write(connection, "ledger", entries)
                database.write(connection, "facts", self._facts(connection, snapshot if with_view else None))
        except sqlite3.Error as error:
            self._failed(error)
            if database.is_corruption(error):
                with contextlib.suppress(*_DISK_ERRORS):  # the next save tries again
                    self._start_afresh(error)
            return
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
    with _reading(folder) as connection:
        _check_origin(connection, folder / database.FILE_NAME, demo)
        if cluster and not demo:
            Ownership(connection, folder / database.FILE_NAME).check(connection, cluster)
        database.load(connection, state)


def read_last_snapshot(folder: Path) -> Snapshot:
    with _reading(folder) as connection:
        snapshot = saved_snapshot(connection, folder / database.FILE_NAME)
    if snapshot is None:
        raise InputError(f"{folder}: the exporter has saved no view of the cluster there yet")
    return snapshot


@contextlib.contextmanager
def _reading(folder: Path) -> Iterator[sqlite3.Connection]:
    path = folder / database.FILE_NAME
    if not path.is_file():
        raise InputError(f"{path} does not exist; `fitgauge serve --state-dir {folder}` makes it")
    try:
        with contextlib.closing(database.connect(path, create=False)) as connection:
            connection.execute("BEGIN")
            yield connection
    except _DISK_ERRORS as error:
        raise InputError(f"cannot read {path}: {_cause(error)}") from None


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
    return getattr(error, "strerror", None) or str(error)
