"""Format 1 of the state file. It differs in history's rows, which were these bytes. Never change this layout."""

import numpy as np

from fitgauge.history.rows import encode_row

_ROW = np.dtype(
    [
        ("hour", "<i8"),
        ("seen_at", "<f8"),
        ("sampled", "u1"),
        ("first_sample_at", "<f8"),
        ("last_sample_at", "<f8"),
        ("cpu_weights", "<f4", 192),
        ("throttled_weight", "<f4"),
        ("cpu_peaks", "<f4", 15),
        ("marks", "<u2", 337),
        ("memory_peaks", "<u2", 337),
        ("memory_floors", "<u2", 97),
        ("largest_started_at", "<f8"),
        ("oom_at", "<f8", 2),
        ("oom_limit_bytes", "<f8", 2),
        ("advised_cpu_cores", "<f8"),
        ("advised_memory_bytes", "<f8"),
    ],
    align=True,
)


def is_row(data: bytes) -> bool:
    """It begins with the hour, whose upper half is zero. Later rows have a series' name there."""
    return data[4:8] == bytes(4)


def convert_row(data: bytes) -> bytes:
    """Each field becomes the series of its name. Hourly CPU and replicas were not kept, so they start unknown."""
    if len(data) != _ROW.itemsize:
        raise ValueError(f"a history row is {_ROW.itemsize} bytes long, not {len(data)}")
    return encode_row(np.frombuffer(data, _ROW))
