"""The state file's format: one SQLite database, with a checksum on each row since SQLite has none."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from fitgauge import engine
from fitgauge.history.checkpoint import Checkpoint
from fitgauge.history.layout import Key
from fitgauge.history.ledger import Entry
from fitgauge.model.errors import InputError
from fitgauge.store import format_1

FILE_NAME = "state.db"
# Covers the tables here, the encoding of history's rows and the ledger's structs.
VERSION = 2
_APPLICATION_ID = 0x66697467
TABLES = ("history", "ledger", "facts")
_decode_key = msgspec.json.Decoder(Key).decode
_decode_entry = msgspec.json.Decoder(Entry).decode
_decode_checkpoint = msgspec.msgpack.Decoder(Checkpoint).decode


class CorruptError(Exception):
    pass


def connect(path: Path, *, create: bool) -> sqlite3.Connection:
    """Raises CorruptError, InputError for a newer format, or sqlite3.Error where the disk is at fault."""
    version_of(path)
    mode = "rwc" if create else "rw"  # even a reader may have to roll back what a killed writer left
    connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", 30, uri=True, check_same_thread=False)
    try:
        connection.execute("PRAGMA cache_size = -512")
        if create and not connection.execute("PRAGMA user_version").fetchone()[0]:
            # A row of history overflows the default page, and a save then takes nearly twice the CPU.
            connection.execute("PRAGMA page_size = 32768")
            tables = (f"CREATE TABLE {name} (key TEXT PRIMARY KEY, crc INTEGER, value BLOB);" for name in TABLES)
            connection.executescript(
                f"BEGIN; {' '.join(tables)}"
                f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {VERSION}; COMMIT;"
            )
    except BaseException:
        connection.close()
        raise
    return connection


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
    except ValueError as error:
        raise CorruptError(str(error)) from None
    if (verdict := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        raise CorruptError(verdict)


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
                (text, _checksum(text, value), value),
            )


def _rows(connection: sqlite3.Connection, table: str, only: str | None = None) -> Iterator[tuple[str, bytes]]:
    query = f"SELECT key, crc, value FROM {table} WHERE ?1 IS NULL OR key = ?1"
    for key, crc, value in connection.execute(query, (only,)):
        if not (isinstance(key, str) and isinstance(value, bytes) and crc == _checksum(key, value)):
            raise CorruptError(f"a row of {table} does not match its checksum")
        yield key, value


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))


def version_of(path: Path) -> int:
    """Read without SQLite, which might write to the file on opening it. A file yet to be made has today's."""
    try:
        with path.open("rb") as file:
            header = file.read(100)
    except FileNotFoundError:
        return VERSION
    if not header:
        return VERSION
    version, application = int.from_bytes(header[60:64]), int.from_bytes(header[68:72])
    if not header.startswith(b"SQLite format 3\0") or application != _APPLICATION_ID:
        raise CorruptError("it is not a fitgauge state file")
    if version > VERSION:
        raise InputError(
            f"{path} has format {version}, and this fitgauge reads up to {VERSION}. "
            "It was left untouched: upgrade fitgauge, or use another --state-dir"
        )
    return version
