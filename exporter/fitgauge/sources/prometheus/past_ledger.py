"""Gathers one namespace's past requests, limits and incidents, span by span and newest first, for the ledger."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from fitgauge.history.layout import SLOT_SECONDS, Floats, Key, Mask
from fitgauge.history.ledger import INCIDENTS_KEPT, Incident
from fitgauge.history.replay import PastEntry, Since
from fitgauge.model.pod import Amounts
from fitgauge.sources.prometheus.naming import Today

FIELDS = ("cpu_request", "cpu_limit", "memory_request", "memory_limit")
# By the fields of Amounts. One that has no series is absent.
Values = Mapping[str, float]

_LAG_SECONDS = 3 * SLOT_SECONDS
_INCIDENTS_GATHERED = 10 * INCIDENTS_KEPT


class PastLedger:
    def __init__(self, today: Mapping[Key, Today]) -> None:
        self._today = today
        self._amounts: dict[Key, list[Since]] = defaultdict(list)
        self._incidents: dict[Key, list[Incident]] = defaultdict(list)
        self._read_from: int | None = None
        self.first_incident_at: dict[Key, float] = {}  # in the spans so far

    def follows(self, key: Key) -> bool:
        return key in self._today and self._today[key].has_revisions

    def has(self, key: Key) -> bool:
        return key in self._amounts

    def as_expected(self, key: Key, replicas: Sequence[Values]) -> Amounts | None:
        """What all of them have, if that is what the container had next."""
        if not replicas or any(each != replicas[0] for each in replicas):
            return None
        amounts = _amounts(replicas[0])
        if known := self._amounts.get(key):  # its last is how the span that was read last began
            return amounts if amounts == known[-1].amounts else None
        spec = self._today[key].container.spec
        return amounts if all(getattr(amounts, field) == getattr(spec, field) for field in replicas[0]) else None

    def add(self, amounts: Mapping[Key, list[Since]], incidents: Sequence[tuple[Key, Incident]], span: range) -> None:
        for key, own in amounts.items():
            known = self._amounts[key]
            if self._read_from == span.stop and known and known[-1].amounts == own[-1].amounts:
                known.pop()  # it began earlier
            known += reversed(own)
        self._read_from = span.start
        for key, incident in incidents:
            self.first_incident_at[key] = min(incident.at, self.first_incident_at.get(key, math.inf))
            if len(self._incidents[key]) < _INCIDENTS_GATHERED:
                self._incidents[key].append(incident)

    def entries(self, now: float) -> Iterator[PastEntry]:
        for key, found in self._amounts.items():
            today = self._today[key]
            amounts, later = [], today.container.spec
            for at, own in sorted(found, key=lambda each: -each.at):
                later = _completed(own, later) if own else later
                amounts.append(Since(at, own and later))
            if amounts[0].amounts not in (today.container.spec, None) and now - today.created_at > _LAG_SECONDS:
                continue  # these series are not of the pods that run
            incidents = []
            for each in self._incidents[key]:
                then = next((own for at, own in amounts if own and at <= each.at), later)
                incidents.append(replace(each, amounts=_completed(each.amounts, then)))
            yield PastEntry(key, amounts[::-1], incidents)


def _completed(amounts: Amounts, others: Amounts) -> Amounts:
    """A value that was not set looks like one whose series was not kept, so neither is taken for a change."""
    return replace(others, **{field: value for field in FIELDS if (value := getattr(amounts, field))})


def amounts_in(rows: Mapping[str, Floats], column: int) -> Amounts | None:
    """None if nothing is known of that slot, or something impossible."""
    values = {field: float(rows[field][column]) for field in FIELDS if field in rows}
    values = {field: value for field, value in values.items() if not math.isnan(value)}
    if not values or math.inf in values.values():
        return None
    return _amounts(values)


def _amounts(values: Values) -> Amounts:
    return replace(Amounts(), **{field: round(value, 6) for field, value in values.items()})


def agreed(pods: Sequence[tuple[Sequence[Mapping[str, Floats]], Mask]], start: int) -> list[Since]:
    """What one container's replicas had in a span. For each name: its pods' rows, and the slots in which one ran."""
    replicas = [(rows, ran) for own, ran in pods for rows in own]
    if not replicas:
        return []
    unset = np.full(len(pods[0][1]), np.nan)
    values = np.array([[rows.get(field, unset) for field in FIELDS] for rows, _ in replicas])
    counts = np.array([ran for _, ran in replicas]) & ~np.isnan(values).all(axis=1) & ~np.isinf(values).any(axis=1)
    told = np.split(counts, np.cumsum([len(own) for own, _ in pods])[:-1])
    # Where one that ran is untold, a canary could pass for them all.
    counts &= ~np.any([ran & ~own.any(axis=0) for (_, ran), own in zip(pods, told, strict=True)], axis=0)
    counts[:, 0] = False  # the slot before the span
    columns, values = np.flatnonzero(counts.any(axis=0)), np.nan_to_num(values, nan=-1)
    highest = np.max(values, axis=0, where=counts[:, None], initial=-1)[:, columns]
    lowest = np.min(values, axis=0, where=counts[:, None], initial=np.inf)[:, columns]
    state = np.where((highest == lowest).all(axis=0), highest, -2)
    found = []
    for at in np.flatnonzero(np.diff(state, axis=1, prepend=-3).any(axis=0)).tolist():
        column = int(columns[at])
        amounts = amounts_in(replicas[int(counts[:, column].argmax())][0], column) if state[0, at] != -2 else None
        found.append(Since(start + column * SLOT_SECONDS, amounts))
    return found
