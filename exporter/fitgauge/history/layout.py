"""What one workload container's history holds, and how amounts are packed into it."""

from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fitgauge.model.resources import DECLARED

Key: TypeAlias = tuple[str, str, str, str]  # namespace, workload_kind, workload, container
Floats: TypeAlias = NDArray[np.floating[Any]]
Indexes: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
Bits: TypeAlias = NDArray[np.uint16]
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
LOOK_BACK_SECONDS = 35 * DAY  # for peaks, so that they hold a month's end whatever the day
OLD_LAG_DAYS = 12  # old peaks are read before they leave the window
OLD_DAYS = LOOK_BACK_SECONDS // DAY + 1 - OLD_LAG_DAYS
# Of these, one time and amount is kept.
SIGHTINGS = (
    *("oom_killed", "last_oom_killed", "child_killed", "killed", "evicted"),
    *("cpu_waiting", "memory_waiting", "start"),
)

SLOT_BITS = (1 << SLOTS_AN_HOUR) - 1
READ_BIT = 1 << 12
THROTTLED_BIT = 1 << 13
PARTIAL_BIT = 1 << 14
RESTART_BIT = 1 << 15

# The share of CFS periods throttled above which usage says more about the limit than about demand.
THROTTLED_RATIO = 0.25

CPU_HALF_LIFE_HOURS = 7 * 24  # so that a weekend does not hide the working days
CPU_BUCKETS = 192
_CPU_BUCKET_GROWTH = np.log(1.05)
_CPU_BUCKET_SCALE = 0.02  # buckets are 1m wide near zero, 5% wide from about 100m, and end at 234 cores
_CPU_CODES_AN_OCTAVE, _CPU_CODE_SCALE = 3000, 0.001  # steps of 0.02%, up to 3,700 cores
_MEMORY_CODES_AN_OCTAVE = 1400  # steps of 0.05%, up to 112 TiB
STORED_PEAK_ERROR = 1.0005  # so a peak is rounded up by as much


class Series(NamedTuple):
    """One named part of a container's history. Zero means "nothing known" in all of them.

    They are saved by name, so one can be added freely. A change to the type or the meaning of one needs a new name.
    """

    name: str
    dtype: str
    length: int = 0  # 0 for a single number
    period_hours: int = 0  # of one column, where the columns are times
    # How an older and a newer record of the same container are joined.
    joined_by: Literal["highest", "lowest", "newer", "bits", "sum"] = "highest"


PEAK_SIZED = tuple(resource for resource in DECLARED.values() if not resource.compressible)

SERIES = (
    Series("hour", "<i8"),  # hours since the epoch of the last column
    Series("seen_at", "<f8"),  # when the workload last existed, with or without usage
    Series("first_sample_at", "<f8", joined_by="lowest"),
    Series("last_sample_at", "<f8"),
    # Tells the life of the replica that used the most memory.
    Series("largest_started_at", "<f8", joined_by="newer"),
    Series("oom_at", "<f8", 2, joined_by="newer"),  # the kill at the highest limit, then the latest kill
    Series("oom_limit_bytes", "<f8", 2, joined_by="newer"),
    *(Series(f"advised_{each.slug}_{each.unit}", "<f8", joined_by="newer") for each in DECLARED.values()),
    # Slots by the hungriest replica's mean, fading with age; and the part of them in which a replica was throttled.
    Series("cpu_weights", "<f4", CPU_BUCKETS, joined_by="sum"),
    Series("throttled_weight", "<f4", joined_by="sum"),
    Series("cpu_peaks", "<f4", DAYS, 24),
    Series("cpu_totals", "<f4", DAYS, 24),  # the highest slot, summed over the replicas
    # SLOT_BITS: the slots counted in cpu_weights. RESTART_BIT: the largest replica ended.
    # THROTTLED_BIT: a replica was throttled in one of those slots.
    # PARTIAL_BIT: all that is known of the hour is a backfill's answer that may lack some replicas.
    # READ_BIT: a backfill read the hour in full.
    Series("marks", "<u2", HOURS, 1, joined_by="bits"),
    Series("cpu_means", "<u2", HOURS, 1),  # of the hour's slots, as encode_cpu packs them
    Series("replicas", "<u2", HOURS, 1),  # the most that were measured at once, a brief surge aside
    *(Series(f"{each.slug}_peaks", "<u2", HOURS, 1) for each in PEAK_SIZED),  # as encode_memory packs them
    Series("memory_floors", "<u2", FLOOR_HOURS, 1, joined_by="lowest"),  # the lowest of the hour's slot peaks
    # What `signs` keeps. The last column of old peaks is the day of OLD_LAG_DAYS ago.
    *(Series(f"{kind}_{part}", dtype) for kind in SIGHTINGS for part, dtype in (("hour", "<u4"), ("amount", "<f4"))),
    Series("old_cpu", "<u2", OLD_DAYS, 24),
    Series("old_memory", "<u2", OLD_DAYS, 24),
    Series("cpu_waits", "u1", HOURS // 8 + 1, 8, joined_by="bits"),  # a bit for each hour
    Series("sampled", "u1"),
)
ROW = np.dtype([(each.name, each.dtype, (each.length,) if each.length else ()) for each in SERIES], align=True)


def encode_cpu(cores: Floats) -> NDArray[np.uint16]:
    """To the nearest code. NaN becomes 0, and an idle container has a code of its own."""
    codes = np.rint(np.log2(1 + cores / _CPU_CODE_SCALE) * _CPU_CODES_AN_OCTAVE) + 1
    packed: NDArray[np.uint16] = np.minimum(np.nan_to_num(codes), 65535).astype(np.uint16)
    return packed


def decode_cpu(codes: NDArray[np.uint16]) -> Floats:
    return np.where(codes > 0, (np.exp2((codes - 1.0) / _CPU_CODES_AN_OCTAVE) - 1) * _CPU_CODE_SCALE, np.nan)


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
