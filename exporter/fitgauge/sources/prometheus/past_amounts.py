"""The requests and limits that one namespace's containers had in one span, day by day and newest first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from fitgauge.history.layout import SLOT_SECONDS, Floats, Key
from fitgauge.history.ledger import WATCH_SECONDS, Incident
from fitgauge.history.replay import Since
from fitgauge.model.pod import Amounts
from fitgauge.sources.prometheus import evidence_series as series
from fitgauge.sources.prometheus.day import Day
from fitgauge.sources.prometheus.glance import Subject
from fitgauge.sources.prometheus.past_ledger import PastLedger, Values, agreed, amounts_in


class PastAmounts:
    """`ledger` has what came after the span. It is left as it is, since a later query may fail."""

    def __init__(self, ledger: PastLedger) -> None:
        self.found: dict[Key, list[Since]] = {}  # oldest first
        self._ledger = ledger

    async def add(self, day: Day, incidents: Sequence[tuple[Key, Incident]]) -> None:
        """A container that began the day with what it had next is taken to have had that all along.

        So a change that is undone within a day shows only if harm followed, as does one to a job between its runs.
        `incidents` are the span's, from this day on.
        """
        later = [*self._ledger.first_incident_at.items(), *((key, each.at) for key, each in incidents)]
        troubled = {key for key, at in later if at < day.span.end + WATCH_SECONDS}
        before: dict[Key, list[Values]] = defaultdict(list)
        for subject, values in day.glance.amounts_before.items():
            if key := day.key(subject):
                before[key].append(values)
        replicas: dict[Key, list[Subject]] = defaultdict(list)
        for pod, container in day.in_use:
            if (key := day.key(subject := Subject(pod, container, ""))) and self._ledger.follows(key):
                replicas[key].append(subject)
        unsure = {}
        for key, own in replicas.items():
            if key not in troubled and (amounts := self._as_expected(key, before[key])):
                self._prepend(key, [Since(day.span.start + SLOT_SECONDS, amounts)])
            elif before[key] or key in troubled or key in self.found or self._ledger.has(key):
                unsure[key] = own
        subjects = [each for own in unsure.values() for each in own]
        by_pod: dict[tuple[str, str], list[Mapping[str, Floats]]] = defaultdict(list)
        for subject, rows in (await day.by_slot(subjects, series.AMOUNTS, look_ahead=False)).items():
            by_pod[subject[:2]].append(rows)
        for key, own in unsure.items():
            if since := agreed([(by_pod[each[:2]], day.in_use[each[:2]]) for each in own], day.span.start):
                self._prepend(key, since)

    def _as_expected(self, key: Key, replicas: Sequence[Values]) -> Amounts | None:
        if key not in self.found:
            return self._ledger.as_expected(key, replicas)
        if not replicas or any(each != replicas[0] for each in replicas):
            return None
        amounts = amounts_in({field: np.array([value]) for field, value in replicas[0].items()}, 0)
        return amounts if amounts == self.found[key][0].amounts else None

    def _prepend(self, key: Key, earlier: list[Since]) -> None:
        later = self.found.get(key, [])
        self.found[key] = earlier + (later[1:] if later and later[0].amounts == earlier[-1].amounts else later)
