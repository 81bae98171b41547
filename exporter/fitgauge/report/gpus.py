"""The columns on GPUs. A cluster without GPUs has none of them."""

from msgspec.structs import replace

from fitgauge.analysis.gpu_records import OfGroup, OfNode, OfPlacement
from fitgauge.engine import Assessment
from fitgauge.report.model import Cell, Column

# As multiples of one card: a count would round a slice to none.
ALLOCATABLE = Column("gpu_allocatable", "GPUs allocatable", "ratio", summed=True)
SCHEDULED = Column("gpu_scheduled", "GPUs requested", "ratio", summed=True)
_USAGE = Column("gpu_usage", "GPU usage now", "ratio", summed=True)
_IDLE = Column("gpu_idle", "GPUs idle for a day", "ratio", summed=True)
_COLUMNS = {
    "workloads": [Column("gpu_request", "GPU request", "ratio"), Column("gpu_usage_ratio", "GPU busy", "share"), _IDLE],
    "pools": [ALLOCATABLE, SCHEDULED, _USAGE, _IDLE],
    "nodes": [replace(each, summed=False) for each in (ALLOCATABLE, SCHEDULED, _USAGE)],
    "teams": [SCHEDULED, _USAGE, _IDLE],
}


def columns(assessment: Assessment, table: str) -> list[Column]:
    return _COLUMNS[table] if assessment.has_gpus else []


def cells(record: OfGroup | OfPlacement | OfNode | None) -> dict[str, Cell]:
    return {f"gpu_{name}": amount for name, amount in record._asdict().items()} if record else {}
