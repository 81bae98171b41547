"""The state file's format: one SQLite database, with a checksum on each row since SQLite has none."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from fitgauge import engine
from fitgauge.errors import InputError
from fitgauge.history.checkpoint import Checkpoint
from fitgauge.history.layout import Key
from fitgauge.history.ledger import Entry
from fitgauge.history.rows import decode_row
from fitgauge.store import format_1
from fitgauge.store.salvage import PAGE_BYTES, checksum, sound_rows

FILE_NAME = "state.db"
# Covers the tables here, the encoding of history's rows and the ledger's structs.
VERSION = 2
_APPLICATION_ID = 0x66697467
TABLES = ("history", "ledger", "facts")
_SCHEMA = [f"CREATE TABLE {name} (key TEXT PRIMARY KEY, crc INTEGER, value BLOB)" for name in TABLES]
_UNREADABLE = (ValueError, msgspec.DecodeError)
_decode_key = msgspec.json.Decoder(Key).decode
_decode_entry = msgspec.json.Decoder(Entry).decode
_decode_checkpoint = msgspec.msgpack.Decoder(Checkpoint).decode


class CorruptError(Exception):
    pass


def connect(path: Path, *, create: bool, wait_seconds: float = 30) -> sqlite3.Connection:
    """Raises CorruptError, InputError for a newer format, or sqlite3.Error where the disk is at fault."""
    version_of(path)
    mode = "rwc" if create else "rw"  # even a reader may have to roll back what a killed writer left
    connection = sqlite3.connect(
        f"{path.resolve().as_uri()}?mode={mode}", timeout=wait_seconds, uri=True, check_same_thread=False
    )
    try:
        connection.execute("PRAGMA cache_size = -512")
        connection.execute("PRAGMA secure_delete = ON")  # so that salvage finds no rows of earlier saves
        if create:
            connection.execute("PRAGMA journal_mode = DELETE")  # salvage and backups count on one file with all rows
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                _create_tables(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def _create_tables(connection: sqlite3.Connection) -> None:
    connection.executescript(
        f"PRAGMA page_size = {PAGE_BYTES}; BEGIN; {'; '.join(_SCHEMA)};"
        f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT;"
    )


def verify(connection: sqlite3.Connection) -> None:
    """Raises unless all of it is sound. With a bad index, a save would add a second row for a key."""
    schema = connection.execute("SELECT sql FROM sqlite_master WHERE type = 'table'")
    if not {sql for (sql,) in schema}.issuperset(_SCHEMA):
        raise CorruptError("its tables are not a state file's")
    if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise CorruptError(" ".join(verdict.split()))
    for table in TABLES:
        for _ in _rows(connection, table):
            pass


def salvaged(path: Path) -> sqlite3.Connection:
    """What can be read of a damaged file of any format, as a database of today's format in memory."""
    rows = sound_rows(path.read_bytes())
    if ("facts", "snapshot") in rows:  # without the uid the file would adopt any cluster; now its view is compared
        rows.setdefault(("facts", "cluster"), b"")
    connection = sqlite3.connect(":memory:")
    _create_tables(connection)
    with connection:
        for table, key in list(rows):
            with contextlib.suppress(*_UNREADABLE):
                write(connection, table, [(key, _usable(table, key, rows.pop((table, key))))])
    return connection


def _usable(table: str, key: str, value: bytes) -> bytes:
    if table != "facts":
        _decode_key(key)
    if table == "history":
        value = format_1.convert_row(value) if format_1.is_row(value) else value
        decode_row(value)
    elif table == "ledger":
        _decode_entry(value)
    elif key == "checkpoint":
        _decode_checkpoint(value)
    return value


def count(connection: sqlite3.Connection, table: str) -> int:
    return int(connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0])


def is_corruption(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    return not isinstance(error, OSError) and code in (
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_NOTADB,
        sqlite3.SQLITE_ERROR,
    )


def load(connection: sqlite3.Connection, state: engine.State) -> None:
    """From a file of any format. What was read before an error stays in `state`: each row was checked."""
    history = ((_decode_key(key), value) for key, value in current_rows(connection, "history"))
    ledger = ((_decode_key(key), _decode_entry(value)) for key, value in current_rows(connection, "ledger"))
    try:
        checkpoint = fact(connection, "checkpoint")
        engine.restore(state, history, ledger, _decode_checkpoint(checkpoint) if checkpoint else None)
    except _UNREADABLE as error:
        raise CorruptError(str(error)) from None


def current_rows(connection: sqlite3.Connection, table: str) -> Iterator[tuple[str, bytes]]:
    """The table's rows as today's format has them."""
    if table == "history" and connection.execute("PRAGMA user_version").fetchone()[0] == 1:
        return ((key, format_1.convert_row(value)) for key, value in _rows(connection, table))
    return _rows(connection, table)


def fact(connection: sqlite3.Connection, name: str) -> bytes | None:
    return next((value for _, value in _rows(connection, "facts", name)), None)


def write(connection: sqlite3.Connection, table: str, rows: Iterable[tuple[Key | str, bytes | None]]) -> None:
    """A value of None deletes the row."""
    for key, value in rows:
        text = key if isinstance(key, str) else msgspec.json.encode(key).decode()
        if value is None:
            connection.execute(f"DELETE FROM {table} WHERE key = ?", (text,))
        else:
            connection.execute(
                f"INSERT INTO {table} VALUES (?1, ?2, ?3) ON CONFLICT (key) DO UPDATE SET crc = ?2, value = ?3",
                (text, checksum(text, value), value),
            )


def _rows(connection: sqlite3.Connection, table: str, only: str | None = None) -> Iterator[tuple[str, bytes]]:
    query = f"SELECT key, crc, value FROM {table}"
    for key, crc, value in connection.execute(f"{query} WHERE key = ?", (only,)) if only else connection.execute(query):
        if not (isinstance(key, str) and isinstance(value, bytes) and crc == checksum(key, value)):
            raise CorruptError(f"a row of {table} does not match its checksum")
        yield key, value


def mark_of(path: Path) -> bytes:
    """For the fact `commit`, in the transaction that comes next: SQLite's count of commits after it, and the format."""
    return ((int.from_bytes(_header(path)[24:28]) + 1) % 2**32).to_bytes(4) + VERSION.to_bytes(4)


def version_of(path: Path) -> int:
    """Read without SQLite, which might write to the file on opening it. A file yet to be made has today's."""
    if not (header := _header(path)):
        return VERSION
    version, application = int.from_bytes(header[60:64]), int.from_bytes(header[68:72])
    if not header.startswith(b"SQLite format 3\0") or application != _APPLICATION_ID:
        raise CorruptError("it is not a fitgauge state file")
    # With another value in bytes 18 and 19, SQLite would read the file and refuse every save.
    if header[18:20] not in (b"\1\1", b"\2\2") or not version or (version > VERSION and _is_flipped(path, header)):
        raise CorruptError("its header is damaged")
    if version > VERSION:
        raise InputError(
            f"{path} has format {version}, and this fitgauge reads up to {VERSION}. "
            "It was left untouched: upgrade fitgauge, or use another --state-dir"
        )
    return version


def _is_flipped(path: Path, header: bytes) -> bool:
    """Whether a higher format number is damage. A newer fitgauge would have made a commit after our last one."""
    if mark := sound_rows(path.read_bytes()).get(("facts", "commit")):
        return mark[:4] == header[24:28] and int.from_bytes(mark[4:]) <= VERSION
    return 0 < header[63] <= VERSION  # only the upper bytes are off


def _header(path: Path) -> bytes:
    """Not during a transaction: closing a file gives up all of the process's locks on it."""
    try:
        with path.open("rb") as file:
            return file.read(100)
    except FileNotFoundError:
        return b""
