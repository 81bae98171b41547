"""One namespace's usage and evidence in one span of time, from queries to a block of history."""

import asyncio
import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import structlog

from fitgauge.history.coverage import Coverage
from fitgauge.history.layout import HOUR, SLOT_SECONDS, Floats, Key
from fitgauge.history.past_usage import PastUsage
from fitgauge.model.arrays import numbered
from fitgauge.model.measuring import not_measured
from fitgauge.model.workload import Workload
from fitgauge.sources.prometheus.block import Block
from fitgauge.sources.prometheus.client import MEMORY, Prometheus
from fitgauge.sources.prometheus.concurrency import count_replicas
from fitgauge.sources.prometheus.evidence import read_evidence
from fitgauge.sources.prometheus.glance import glance_at
from fitgauge.sources.prometheus.lacking import Lacking
from fitgauge.sources.prometheus.lineage import Lineage, read_lineage
from fitgauge.sources.prometheus.naming import Match, Naming
from fitgauge.sources.prometheus.old_peaks import OVERLAP_SECONDS, daily_peaks
from fitgauge.sources.prometheus.pace import Pace
from fitgauge.sources.prometheus.past_ledger import PastLedger
from fitgauge.sources.prometheus.past_memory import read_memory
from fitgauge.sources.prometheus.past_starts import read_starts
from fitgauge.sources.prometheus.promql import equal
from fitgauge.sources.prometheus.rows import TAG, Life, Rows, by_pod
from fitgauge.sources.prometheus.short_lives import find_edges, while_alive
from fitgauge.sources.prometheus.span import Span

log = structlog.get_logger()

_MOST_WARNINGS_LOGGED = 20
_PROBE_SECONDS = 30.0


class BlockReader:
    def __init__(self, prometheus: Prometheus, group_labels: Sequence[str]) -> None:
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

    async def read(self, naming: Naming, start: int, end: int, pace: Pace) -> Block | None:
        """None if the span holds too many series; `pace` then gives a shorter one.

        The slot before it and the one after it show who starts and ends on the borders.
        """
        self._prometheus.take_warnings()  # those of a try that failed
        span = Span(self._prometheus, naming, pace, start - SLOT_SECONDS, end)
        if not pace.fits(await span.count(), end - start):
            return None
        ledger = self.ledgers.get(naming.namespace) or PastLedger({})
        return self._with_warnings(await self._read(naming, span, ledger, look_ahead=end < self.newest))

    async def read_old(self, naming: Naming, start: int, end: int, pace: Pace) -> Block | None:
        """Only signs, from before the window. As `read`, but of whole hours."""
        self._prometheus.take_warnings()
        span = Span(self._prometheus, naming, pace, start - OVERLAP_SECONDS, end, HOUR)
        if not pace.fits(await span.count(), end - start):
            return None
        lives = await span.memory()
        matches = await self._matches(naming, span, {pod for pod, _, _ in lives})
        if signs := daily_peaks("old_memory", lives, matches, naming, span.start):
            cpu = await span.cpu()
            signs += daily_peaks("old_cpu", cpu, matches, naming, span.start)
            signs += await read_starts(span, naming, lives, cpu, _keys(lives, matches), self.newest)
        return self._with_warnings(_block(PastUsage([], start, signs=signs), span, lives, matches))

    def _with_warnings(self, block: Block) -> Block:
        if not (warnings := self._prometheus.take_warnings()):
            return block
        if warnings not in self._logged and len(self._logged) < _MOST_WARNINGS_LOGGED:
            self._logged.add(warnings)
            log.warning(
                "Prometheus gives partial history; it raises peaks, and is no basis for a cut", warnings=warnings
            )
        return replace(block, usage=replace(block.usage, partial=True))

    async def _matches(self, naming: Naming, span: Span, pods: set[str]) -> dict[str, Match]:
        lineage, known = Lineage(), naming.last_matches
        if gone := pods - naming.pods.keys() - known.keys():
            owners = await span.owners(gone, pods, self._group_labels)
            lineage = read_lineage(naming.namespace, owners, self._group_labels, naming.spell_kind, naming.spell_group)
            del owners  # as large as the block
        matches = await asyncio.to_thread(lambda: {pod: known.get(pod) or naming.match(pod, lineage) for pod in pods})
        told = {subject.name for subject in lineage.owners if subject.kind == "Pod"} | known.keys()
        naming.last_matches = {pod: matches[pod] for pod in pods & told if matches[pod].workload}
        return matches

    async def _read(self, naming: Naming, span: Span, ledger: PastLedger, *, look_ahead: bool) -> Block:
        start = span.start
        memory = await read_memory(span, self.newest, look_ahead=look_ahead)
        glances = await glance_at(span, naming)
        troubled = {each.pod for glance in glances for each in glance.with_endings}
        matches = await self._matches(naming, span, memory.pods | troubled)
        workloads = {pod: match.workload for pod, match in matches.items()}
        cpu = await span.cpu() if memory.pods and any(workloads.values()) else {}
        lives, ending = await memory.by_slot(cpu, workloads)
        del memory
        keys, doubted = _keys(lives, matches), self._doubts(naming, lives, matches, start)
        if not any(workloads.values()):
            return _block(PastUsage([], start, doubted=doubted), span, lives, matches)

        evidence = await read_evidence(span, glances, naming, ledger, lives, workloads, look_ahead=look_ahead)
        tags = {*(tag for each in glances for tag in each.tags), *(each.kind for each in evidence.signs)}
        if naming.namespace not in self.probed:
            self.lacking.found(tags)
            tags.update(each.name(TAG) for each in await span.at_its_end(self.lacking.probes))
            self.probed.add(naming.namespace)
        del glances
        usage, signs = PastUsage([], start), evidence.signs
        block = _block(usage, span, lives, matches)
        if keys:
            signs = signs + await read_starts(span, naming, lives, cpu, keys, self.newest)
            usage = await self._usage(naming, span, lives, cpu, keys, ending)
        usage = replace(usage, doubted=doubted, signs=signs)
        return replace(block, usage=usage, tags=frozenset(tags), amounts=evidence.amounts, incidents=evidence.incidents)

    async def _usage(
        self, naming: Naming, span: Span, lives: Rows, rates: Rows, keys: Mapping[Life, Key], ending: set[Life]
    ) -> PastUsage:
        slots = (span.end - span.start) // SLOT_SECONDS
        unknown = np.full(slots, np.nan, dtype=np.float32)

        def matrix(by_life: Rows) -> Floats:
            """Empties `by_life`, so that no row is held twice."""
            rows = np.array([by_life.get(life, unknown) for life in keys])
            by_life.clear()
            return rows

        there = by_pod((life, ~np.isnan(row)) for life, row in lives.items())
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
            unsure = by_pod((life, row) for life, row in zip(keys, edges.unsure, strict=True) if row.any())
            slopes = await span.cpu_slopes(unsure, there)
            cpu, in_total = while_alive(cpu, matrix(slopes), edges, key_of_life)

        share = matrix(await span.throttled())
        usage = PastUsage(list(keys.values()), span.start, SLOT_SECONDS, cpu, memory, share, cpu_in_total=in_total)
        replicas = await count_replicas(span, keys, (memory > 0) | (cpu >= 0), gone_after)
        return replace(usage, replicas=replicas, later_seconds=self.newest - span.end)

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


def _block(usage: PastUsage, span: Span, lives: Rows, matches: Mapping[str, Match]) -> Block:
    columns = np.flatnonzero(functools.reduce(np.fmax, lives.values(), np.array([np.nan])) >= 0)
    first, last = (span.start + span.step * columns[[0, -1]]).tolist() if len(columns) else (0, -span.step)
    strays = frozenset(pod for pod, match in matches.items() if not match.workload)
    return Block(usage, len(lives), range(first, last + span.step), frozenset(_keys(lives, matches).values()), strays)


def hours_of(start: int, end: int) -> range:
    return range(start // HOUR, (end - 1) // HOUR + 1)
