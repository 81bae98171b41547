"""The view of one container, as the page and `explain` are given it. Amounts are cores and bytes; None is unknown."""

import msgspec

from fitgauge.analysis.records import ContainerRecord
from fitgauge.model.workload import WorkloadContainer

Steps = list[tuple[float, float | None]]  # from each time on, this amount


class Level(msgspec.Struct, frozen=True):
    """A line across a chart."""

    kind: str  # heap, heap-after, heap-start or peak
    label: str
    amount: float


class Chart(msgspec.Struct, frozen=True):
    resource: str
    title: str
    unit: str
    start: float
    step_seconds: float
    usage: list[float | None]  # empty without history
    request: Steps
    limit: Steps
    levels: list[Level]
    facts: list[tuple[str, str]]  # what tells whether a cut is safe: a title, and a sentence
    why: str


class Mark(msgspec.Struct, frozen=True):
    time: float
    kind: str  # oom, for any kill or eviction, or change
    resource: str
    text: str


class Detail(msgspec.Struct, frozen=True):
    key: WorkloadContainer
    role: str
    replicas: int
    charts: list[Chart]
    marks: list[Mark]  # oldest first
    confidence: str  # how sure the advice is, as a sentence
    cautions: list[tuple[str, str]]  # each one's name, and what it means
    findings: list[tuple[str, str]]  # each one's name, and its remedy
    notes: list[str]
    record: ContainerRecord  # what is written for it depends on the reader's brakes
