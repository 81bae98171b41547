"""History and the ledger as they were before time leapt ahead, in case it comes back. Part of the state file."""

import zlib

import msgspec

from fitgauge.history.layout import Key
from fitgauge.history.ledger import Entry, Ledger
from fitgauge.history.usage import UsageHistory


class Checkpoint(msgspec.Struct, frozen=True):
    time: float  # before the leap
    kept_until: float  # by the clock after it
    rows: list[tuple[Key, bytes]]  # compressed
    ledger: bytes


def take_checkpoint(history: UsageHistory, ledger: Ledger, time: float, kept_until: float) -> Checkpoint:
    rows = [(key, zlib.compress(history.dump_row(key), 1)) for key in history.keys]
    return Checkpoint(time, kept_until, rows, msgspec.json.encode(list(ledger.entries.items())))


def return_to(checkpoint: Checkpoint, history: UsageHistory, ledger: Ledger) -> None:
    history.clear()
    for key, row in checkpoint.rows:
        history.load_row(key, zlib.decompress(row))
    history.put_back(history.keys, ())
    ledger.forget(list(ledger.entries))
    for key, entry in msgspec.json.decode(checkpoint.ledger, type=list[tuple[Key, Entry]]):
        ledger.load(key, entry)
        ledger.touch(key)
