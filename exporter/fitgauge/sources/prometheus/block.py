"""All that one namespace's queries gave for one span of time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fitgauge.history.layout import Key
from fitgauge.history.ledger import Incident
from fitgauge.history.past_usage import PastUsage
from fitgauge.history.replay import Since


@dataclass(frozen=True, slots=True)
class Block:
    """A later command may take it from the cache, so whatever a reading learns belongs in here."""

    usage: PastUsage
    series: int = 0  # of containers, with or without a workload
    seen: range = range(0)  # from the first of their samples to the last, in seconds
    named: frozenset[Key] = frozenset()  # the workload containers that they were found to be
    strays: frozenset[str] = frozenset()  # the pods whose workload is not known
    tags: frozenset[str] = frozenset()  # the kinds of evidence that Prometheus turned out to have
    amounts: Mapping[Key, list[Since]] = field(default_factory=dict)
    incidents: Sequence[tuple[Key, Incident]] = ()
