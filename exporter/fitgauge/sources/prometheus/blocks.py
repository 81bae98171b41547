"""One namespace's usage and evidence in one span of time, from queries to a block of history."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import structlog

from fitgauge.history.backfill import PastUsage
from fitgauge.history.coverage import Coverage
from fitgauge.history.layout import HOUR, SLOT_SECONDS, Floats, Key
from fitgauge.model.arrays import numbered
from fitgauge.model.measuring import not_measured
from fitgauge.model.workload import Workload
from fitgauge.sources.prometheus.client import MEMORY, Prometheus
from fitgauge.sources.prometheus.concurrency import count_replicas
from fitgauge.sources.prometheus.evidence import Evidence, EvidenceReader, glance_at
from fitgauge.sources.prometheus.lacking import Lacking
from fitgauge.sources.prometheus.lineage import Lineage, read_lineage
from fitgauge.sources.prometheus.naming import Match, Naming
from fitgauge.sources.prometheus.old_peaks import OVERLAP_SECONDS, daily_peaks
from fitgauge.sources.prometheus.pace import Pace
from fitgauge.sources.prometheus.past_ledger import PastLedger
from fitgauge.sources.prometheus.past_starts import read_starts
from fitgauge.sources.prometheus.promql import equal
from fitgauge.sources.prometheus.short_lives import find_edges, while_alive
from fitgauge.sources.prometheus.span import TAG, Life, Rows, Span

log = structlog.get_logger()

_MOST_WARNINGS_LOGGED = 20
_PROBE_SECONDS = 30.0


class BlockReader:
    def __init__(self, prometheus: Prometheus, group_labels: Sequence[str]) -> None:
        self.series = self.unnamed = 0
        self.newest = 0  # the end of the last whole slot
        self.lacking = Lacking()
        self.ledgers: dict[str, PastLedger] = {}  # by namespace, until all of its window has been read
        self._prometheus, self._group_labels = prometheus, group_labels
        self._logged: set[str] = set()
        self._doubted: set[Key] = set()
        self.probed: set[str] = set()  # namespaces that were asked for the series not found so far

    async def probe(self, end: int) -> None:
        """Costs nothing, since no namespace has this name. If it fails, the fault is not a query's size."""
        selector = self._prometheus.select(MEMORY, equal("namespace", "-"))
        await self._prometheus.over(selector, end - SLOT_SECONDS, end, SLOT_SECONDS, _PROBE_SECONDS)

    async def read(self, naming: Naming, start: int, end: int, pace: Pace) -> PastUsage | None:
        """None if the span holds too many series; `pace` then gives a shorter one.

        The slot before it and the one after it show who starts and ends on the borders.
        """
        self._prometheus.take_warnings()  # those of a try that failed
        span = Span(self._prometheus, naming, pace, start - SLOT_SECONDS, end)
        if not pace.fits(await span.count(), end - start):
            return None
        ledger = self.ledgers.get(naming.namespace) or PastLedger({})
        block, evidence = await self._read(naming, span, ledger, look_ahead=end < self.newest)
        if not (block := self._with_warnings(block)).partial:
            ledger.add(evidence.amounts, evidence.incidents, range(start, end))
        return block

    async def read_old(self, naming: Naming, start: int, end: int, pace: Pace) -> PastUsage | None:
        """Only signs, from before the window. As `read`, but of whole hours."""
        self._prometheus.take_warnings()
        span = Span(self._prometheus, naming, pace, start - OVERLAP_SECONDS, end, HOUR)
        if not pace.fits(await span.count(), end - start):
            return None
        lives = await span.memory(look_ahead=False)
        matches = await self._matches(naming, span, {pod for pod, _, _ in lives})
        if signs := daily_peaks("old_memory", lives, matches, naming, span.start):
            self.lacking.found_usage(span.start + HOUR * _first_column(lives))
            cpu = await span.cpu()
            signs += daily_peaks("old_cpu", cpu, matches, naming, span.start)
            signs += await read_starts(span, naming, lives, cpu, _keys(lives, matches), self.newest)
        return self._with_warnings(PastUsage([], start, signs=signs))

    def _with_warnings(self, block: PastUsage) -> PastUsage:
        if not (warnings := self._prometheus.take_warnings()):
            return block
        if warnings not in self._logged and len(self._logged) < _MOST_WARNINGS_LOGGED:
            self._logged.add(warnings)
            log.warning(
                "Prometheus gives partial history; it raises peaks, and is no basis for a cut", warnings=warnings
            )
        return replace(block, partial=True)

    async def _matches(self, naming: Naming, span: Span, pods: set[str]) -> dict[str, Match]:
        lineage, known = Lineage(), naming.last_matches
        if gone := pods - naming.pods.keys() - known.keys():
            owners = await span.owners(gone, self._group_labels)
            lineage = read_lineage(naming.namespace, owners, self._group_labels, naming.spell_kind, naming.spell_group)
            del owners  # as large as the block
        matches = await asyncio.to_thread(lambda: {pod: known.get(pod) or naming.match(pod, lineage) for pod in pods})
        told = {subject.name for subject in lineage.owners if subject.kind == "Pod"} | known.keys()
        naming.last_matches = {pod: matches[pod] for pod in pods & told if matches[pod].workload}
        return matches

    async def _read(
        self, naming: Naming, span: Span, ledger: PastLedger, *, look_ahead: bool
    ) -> tuple[PastUsage, Evidence]:
        start, slots = span.start, (span.end - span.start) // SLOT_SECONDS
        lives = await span.memory(look_ahead=look_ahead)
        ending = {life for life, row in lives.items() if look_ahead and np.isnan(row[-1])}
        later = {life for life, row in lives.items() if np.isnan(row[:slots]).all() and not np.isnan(row[-1])}
        lives = {life: row[:slots] for life, row in lives.items() if life not in later}
        glance = await glance_at(span, naming)
        matches = await self._matches(naming, span, {each[0] for each in (*lives, *glance.with_endings)})
        keys, doubted = _keys(lives, matches), self._doubts(naming, lives, matches, start)
        self.series += len(keys)
        self.unnamed += len(lives) - len(keys)
        workloads = {pod: match.workload for pod, match in matches.items()}
        if not any(workloads.values()):
            return PastUsage([], start, doubted=doubted), Evidence([], {}, [])

        evidence = await EvidenceReader(span, naming, ledger, lives, workloads).read(glance, look_ahead=look_ahead)
        self.lacking.found([*glance.tags, *(each.kind for each in evidence.signs)])
        if naming.namespace not in self.probed:
            self.lacking.found(each.name(TAG) for each in await span.at_its_end(self.lacking.probes))
            self.probed.add(naming.namespace)
        del glance
        if not keys:
            return PastUsage([], start, doubted=doubted, signs=evidence.signs), evidence
        cpu = await span.cpu()
        signs = evidence.signs + await read_starts(span, naming, lives, cpu, keys, self.newest)
        self.lacking.found_usage(start + SLOT_SECONDS * _first_column(lives))
        usage = await self._usage(naming, span, lives, cpu, keys, ending)
        return replace(usage, doubted=doubted, signs=signs), evidence

    async def _usage(
        self, naming: Naming, span: Span, lives: Rows, rates: Rows, keys: Mapping[Life, Key], ending: set[Life]
    ) -> PastUsage:
        slots = (span.end - span.start) // SLOT_SECONDS
        unknown = np.full(slots, np.nan, dtype=np.float32)

        def matrix(by_life: Rows) -> Floats:
            return np.array([by_life.get(life, unknown) for life in keys])

        memory, cpu = matrix(lives), matrix(rates)
        sandboxed = np.array([[Workload(*key[:3]) in naming.sandboxed] for key in keys.values()])
        never_moved = sandboxed & (cpu == 0).any(axis=1, keepdims=True) & ~(cpu > 0).any(axis=1, keepdims=True)
        unseen = not_measured(cpu, memory, sandboxed) | never_moved
        cpu[unseen] = memory[unseen] = np.nan
        cpu[:, 0] = np.nan  # the older block counts this slot, and knows what came before it

        _, key_of_life = numbered(keys.values())
        gone_after = np.array([life in ending for life in keys])
        edges, in_total = find_edges(cpu, memory, key_of_life, gone_after), None
        if edges.unsure.any():
            unsure = {life[0] for life, row in zip(keys, edges.unsure, strict=True) if row.any()}
            among = len({pod for pod, _, _ in lives})
            cpu, in_total = while_alive(cpu, matrix(await span.cpu_slopes(unsure, among)), edges, key_of_life)

        share = matrix(await span.throttled())
        usage = PastUsage(list(keys.values()), span.start, SLOT_SECONDS, cpu, memory, share, cpu_in_total=in_total)
        return replace(usage, replicas=await count_replicas(span, keys, (memory > 0) | (cpu >= 0), gone_after))

    def _doubts(self, naming: Naming, lives: Rows, matches: Mapping[str, Match], start: int) -> list[Coverage]:
        """The hours of the pods that may be any of several workloads'."""
        by_hours: dict[range, set[Key]] = {}
        for (pod, container, _), memory in lives.items():
            keys = {(*workload, container) for workload in matches[pod].candidates} & naming.keys
            if not keys or not len(slots := np.flatnonzero(memory > 0)):
                continue
            hours = hours_of(start + int(slots[0]) * SLOT_SECONDS, start + int(slots[-1] + 1) * SLOT_SECONDS)
            by_hours.setdefault(hours, set()).update(keys)
            if not keys <= self._doubted:
                self._doubted |= keys
                log.warning(
                    "a pod that is gone may belong to these workloads, so their history is partial",
                    pod=f"{naming.namespace}/{pod}",
                    workloads=sorted(key[2] for key in keys),
                    remedy="keep kube_pod_owner, and kube_pod_labels with the labels of workloads.groupByLabels",
                )
        return [Coverage(sorted(keys), hours) for hours, keys in by_hours.items()]


def _keys(lives: Rows, matches: Mapping[str, Match]) -> dict[Life, Key]:
    return {life: (*workload, life[1]) for life in lives if (workload := matches[life[0]].workload)}


def _first_column(lives: Rows) -> int:
    return min(int(np.isnan(row).argmin()) for row in lives.values())


def hours_of(start: int, end: int) -> range:
    return range(start // HOUR, (end - 1) // HOUR + 1)
