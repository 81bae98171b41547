"""What one workload container's history holds, and how amounts are packed into it."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Key: TypeAlias = tuple[str, str, str, str]  # namespace, workload_kind, workload, container
Floats: TypeAlias = NDArray[np.floating[Any]]
Indexes: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Records: TypeAlias = NDArray[np.void]

HOUR = 3600
DAY = 24 * HOUR
WINDOW_SECONDS = 14 * DAY
# Usage is averaged over slots, so that advice depends neither on the tick interval nor on where the samples came from.
SLOT_SECONDS = 300
SLOTS_AN_HOUR = HOUR // SLOT_SECONDS

# Time runs left to right, and the last column is the hour (or day) in progress.
HOURS = WINDOW_SECONDS // HOUR + 1
DAYS = WINDOW_SECONDS // DAY + 1
FLOOR_HOURS = 4 * 24 + 1

SLOT_BITS = (1 << SLOTS_AN_HOUR) - 1
RESTART_BIT = 1 << 15

CPU_HALF_LIFE_HOURS = 24
CPU_BUCKETS = 192
_CPU_BUCKET_GROWTH = np.log(1.05)
_CPU_BUCKET_SCALE = 0.02  # buckets are 1m wide near zero, 5% wide from about 100m, and end at 234 cores
_MEMORY_CODES_AN_OCTAVE = 1400  # steps of 0.05%, up to 112 TiB

# Saved rows are these bytes: a change to ROW, or to the meaning of a field, needs a new store.database.VERSION.
# Zero means "nothing known" in every field.
ROW = np.dtype(
    [
        ("hour", "<i8"),  # hours since the epoch of the last column
        ("seen_at", "<f8"),  # when the workload last existed, with or without usage
        ("sampled", "u1"),
        ("first_sample_at", "<f8"),
        ("last_sample_at", "<f8"),
        ("cpu_weights", "<f4", CPU_BUCKETS),  # slots by the hungriest replica's mean, fading with age
        ("throttled_weight", "<f4"),  # the part of those slots in which a replica was throttled
        ("cpu_peaks", "<f4", DAYS),
        ("marks", "<u2", HOURS),  # SLOT_BITS: the slots counted in cpu_weights. RESTART_BIT: the largest replica ended
        ("memory_peaks", "<u2", HOURS),
        ("memory_floors", "<u2", FLOOR_HOURS),  # the lowest of the hour's slot peaks
        ("largest_started_at", "<f8"),  # tells the life of the replica that used the most memory
        ("oom_at", "<f8", 2),  # the kill at the highest limit, then the latest kill
        ("oom_limit_bytes", "<f8", 2),
        ("advised_cpu_cores", "<f8"),
        ("advised_memory_bytes", "<f8"),
    ],
    align=True,
)


def encode_memory(memory_bytes: Floats) -> NDArray[np.uint16]:
    """Rounds up, so that a stored peak is never under the real one. NaN and zero become 0."""
    known = np.fmax(memory_bytes, 1, dtype=np.float64)
    codes: NDArray[np.uint16] = np.minimum(np.ceil(np.log2(known) * _MEMORY_CODES_AN_OCTAVE), 65535).astype(np.uint16)
    return codes


def decode_memory(codes: NDArray[np.uint16]) -> Floats:
    return np.where(codes > 0, np.exp2(codes / _MEMORY_CODES_AN_OCTAVE), np.nan)


def cpu_bucket(cores: Floats) -> Indexes:
    position = np.log1p(cores / _CPU_BUCKET_SCALE) / _CPU_BUCKET_GROWTH
    buckets: Indexes = np.minimum(position, CPU_BUCKETS - 1).astype(np.intp)
    return buckets


def cpu_at(position: Floats) -> Floats:
    """The cores at a fractional bucket number."""
    cores: Floats = np.expm1(position * _CPU_BUCKET_GROWTH) * _CPU_BUCKET_SCALE
    return cores


def fade(age_hours: Any) -> Any:
    return np.exp2(-age_hours / CPU_HALF_LIFE_HOURS)
