"""One row of history on its own: as saved bytes, moved in time, and joined with another."""

from functools import cache

import msgspec
import numpy as np

from fitgauge.history.layout import HOURS, PARTIAL_BIT, READ_BIT, ROW, SERIES, SLOT_BITS, Records, fade

_AMOUNTS = [each.name for each in SERIES if each.dtype.startswith("<f") and not each.name.endswith("_at")]
_FADING = [each.name for each in SERIES if each.joined_by == "sum"]
_decode = msgspec.msgpack.Decoder(dict[str, bytes]).decode


def encode_row(record: Records) -> bytes:
    """Of an array of one row: a map from each series' name to its bytes, less the series that hold nothing."""
    whole = record.tobytes()
    parts = _parts(record.dtype)
    return msgspec.msgpack.encode({name: data for name, part, empty in parts if (data := whole[part]) != empty})


@cache
def _parts(layout: np.dtype[np.void]) -> list[tuple[str, slice, bytes]]:
    """Each field's place and its zeros. Slicing bytes is several times faster than taking a row's fields."""
    assert layout.fields is not None
    fields = [(name, field[0].itemsize, field[1]) for name, field in layout.fields.items()]
    return [(name, slice(start, start + size), bytes(size)) for name, size, start in fields]


def decode_row(data: bytes) -> Records:
    """Raises ValueError if it can't be a row. A series that this version does not know is passed over."""
    try:
        saved = _decode(data)
    except ValueError as error:
        raise ValueError(f"a history row can't be read: {error}") from None
    whole = bytearray(ROW.itemsize)
    for name, part, empty in _parts(ROW):
        whole[part] = saved.get(name, empty)
        if len(whole) != ROW.itemsize:
            raise ValueError(f"a history row can't be read: {name} has another size")
    record = np.frombuffer(whole, ROW)
    amounts = np.concatenate([record[name] for name in _AMOUNTS], axis=None)
    if not (np.isfinite(amounts).all() and (amounts >= 0).all() and 0 <= record["hour"][0] < 2**32):
        raise ValueError("a history row holds impossible numbers")
    return record


def age(records: Records, from_hour: int, to_hour: int) -> None:
    """Moves the columns so that the last one is `to_hour`'s."""
    for name, _, length, period, _ in SERIES:
        if period and (steps := to_hour // period - from_hour // period):
            columns = records[name] if steps > 0 else records[name][:, ::-1]
            kept = max(length - abs(steps), 0)
            columns[:, :kept] = columns[:, length - kept :]
            columns[:, kept:] = 0
    remaining = np.where(records["marks"].any(axis=1), fade(max(to_hour - from_hour, -HOURS)), 0).astype(np.float32)
    for name in _FADING:
        records[name].T[...] *= remaining


def joined(older: Records, newer: Records) -> Records:
    """Two records of one container, aged to the same hour, as one that has what either saw."""
    # Slots that both counted, as after a backfill, must not count twice.
    slots = older["marks"] & SLOT_BITS
    weights = fade(np.arange(HOURS)[::-1])
    own, whole = ((np.bitwise_count(bits) * weights).sum() for bits in (slots & ~newer["marks"], slots))
    record = newer.copy()
    for series in SERIES:
        old, new = older[series.name], newer[series.name]
        if series.joined_by == "sum":
            record[series.name] = new + old * (own / whole if whole else 0)
        elif series.joined_by == "bits":
            record[series.name] = old | new
        elif series.joined_by == "newer":
            record[series.name] = np.where(new == 0, old, new)
        elif series.joined_by == "lowest":
            record[series.name] = np.where((old == 0) | (new == 0), np.maximum(old, new), np.minimum(old, new))
        else:
            record[series.name] = np.maximum(old, new)
    for marks in (older["marks"], newer["marks"]):
        whole_hours = (marks & (SLOT_BITS | READ_BIT) > 0) & (marks & PARTIAL_BIT == 0)
        record["marks"][whole_hours] &= ~np.uint16(PARTIAL_BIT)
    # A kill's time and limit go together, and the first pair is the kill at the highest limit.
    for position, field in enumerate(("oom_limit_bytes", "oom_at")):
        winner = older if older[field][0, position] > newer[field][0, position] or not newer["oom_at"].any() else newer
        for name in ("oom_at", "oom_limit_bytes"):
            record[name][0, position] = winner[name][0, position]
    return record
