"""One day of one namespace: who ran when, and what kube-state-metrics says of some of them, slot by slot."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from fitgauge.history.layout import SLOT_SECONDS, Floats, Key, Mask
from fitgauge.model.workload import Workload
from fitgauge.sources.prometheus import evidence_series as series
from fitgauge.sources.prometheus.evidence_series import Term
from fitgauge.sources.prometheus.glance import Glance, Subject, name_of, subject_of
from fitgauge.sources.prometheus.naming import Naming
from fitgauge.sources.prometheus.past_ledger import FIELDS
from fitgauge.sources.prometheus.rows import Rows, points_of

Workloads = Mapping[str, Workload | None]  # by pod
Told = dict[Subject, dict[str, Floats]]  # by tag, or by the field of Amounts

_LIMIT_OVER_A_NODE = 4


def key_of(subject: Subject, naming: Naming, workloads: Workloads) -> Key | None:
    workload = workloads.get(subject.pod)
    return key if workload and (key := (*workload, subject.container)) in naming.keys else None


class Day:
    """Its rows have a column for the slot before it, and one for the slot after it."""

    def __init__(self, glance: Glance, naming: Naming, workloads: Workloads, lives: Rows, start: int) -> None:
        """`lives` have the memory from `start` on."""
        self.glance, self.span, self.naming, self.workloads = glance, glance.day, naming, workloads
        self.never = np.zeros(len(self.span.slots) + 1, np.bool_)
        self.was_watched = bool(glance.amounts_before)
        self._told: Told = defaultdict(dict)
        self._asked: set[tuple[str, bool]] = set()  # pods, and whether for their init containers
        self.in_use: dict[tuple[str, str], Mask] = {}
        columns = slice((self.span.start - start) // SLOT_SECONDS, (self.span.end - start) // SLOT_SECONDS)
        for life, memory in lives.items():
            if (in_use := memory[columns] > 0).any():
                self.in_use[life[:2]] = self.in_use.get(life[:2], self.never) | np.append(in_use, False)

    def key(self, subject: Subject) -> Key | None:
        return key_of(subject, self.naming, self.workloads)

    async def by_slot(self, subjects: Sequence[Subject], terms: Sequence[Term], *, look_ahead: bool) -> Told:
        """Also what was read before, whose pods are not asked about again: so ask for the most terms first.

        An amount that can't be true is infinite, so that it is not taken for one that is not set.
        """
        rows, span, result = self._told, self.span, []
        new = {(each.pod, self._in_init_list(each)) for each in subjects} - self._asked
        self._asked |= new
        for init, own in ((False, terms), (True, [each.of_init_containers for each in terms])):
            pods = {pod for pod, is_init in new if is_init == init}
            result += await span.by_slot(own, pods, self.workloads, look_ahead=look_ahead)
        for each in result:
            name, (times, values) = name_of(each), points_of(each)
            if name in FIELDS:
                resource, _, side = name.partition("_")
                most = self.naming.most[resource] * (_LIMIT_OVER_A_NODE if side == series.LIMITS.tag else 1)
                values = np.where((values >= 0) & (values <= most), values, np.inf)
            columns = ((times - span.start) // SLOT_SECONDS).astype(np.intp) - 1
            # The last that was said before the day stands for the slot before it, which a gap can leave empty.
            is_last_before = (columns <= 0) & np.append(columns[1:] > 0, True)
            inside = is_last_before | ((columns > 0) & (columns < len(self.never)))
            columns = np.maximum(columns, 0)
            row = rows[subject_of(each)].setdefault(name, np.full(len(self.never), np.nan))
            row[columns[inside]] = np.fmax(row[columns[inside]], values[inside])  # replicas of an exporter give copies
        return rows

    def _in_init_list(self, subject: Subject) -> bool:
        return bool((key := self.key(subject)) and self.naming.today[key].container.in_init_list)
