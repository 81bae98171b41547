"""Feeds the ledger: a value has changed once every replica has had the new one for two ticks running."""

import math
from collections.abc import Mapping

import numpy as np

from fitgauge.history.layout import DAY, Key
from fitgauge.history.ledger import Entry, Ledger, Load, Observations, followed_up
from fitgauge.model.arrays import Floats, ints, optional, take
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import FURTHER, RESOURCES
from fitgauge.model.workload import WorkloadContainer

_SMOOTHING_SECONDS = 900.0
_TIDY_SECONDS = 300.0


class ChangeTracker:
    def __init__(self, max_entries: int) -> None:
        self.ledger = Ledger()
        self.refused = 0  # times that a container was not followed, for lack of room
        self._max_entries = max_entries
        self._agreed: dict[Key, Amounts] = {}  # new values that all replicas had in the last tick
        self._load_positions: dict[Key, int] = {}
        self._loads: Floats = np.zeros((len(RESOURCES) + 1, 0))
        self._time = self._tidied_at = 0.0

    def track(self, seen: Observations, now: float) -> None:
        ledger = self.ledger
        for key in self._compare(seen.amounts, now):  # usage after a change starts afresh
            self._load_positions.pop(key, None)
        self._smooth_loads(seen, now)
        for key, incident in seen.incidents:
            ledger.note_incident(key, incident)
        if abs(now - self._tidied_at) > _TIDY_SECONDS:
            self._tidied_at = now
            ledger.forget_absent(now)
        for key, entry in ledger.entries.items():
            if entry.changes:
                load = self._load(key) if entry.moving_since is None else Load()
                changes = tuple(followed_up(change, entry, load, now) for change in entry.changes)
                if changes != entry.changes:
                    entry.changes = changes
                    ledger.touch(key)

    def _compare(self, amounts_by_key: Mapping[WorkloadContainer, Amounts | None], now: float) -> list[Key]:
        """Returns the keys whose change is now complete."""
        ledger = self.ledger
        agreed: dict[Key, Amounts] = {}
        changed: list[Key] = []
        for key, amounts in amounts_by_key.items():
            entry = ledger.entries.get(key)
            if entry is None:
                if len(ledger.entries) >= self._max_entries:
                    self.refused += 1
                elif amounts is not None:
                    ledger.entries[key] = Entry(amounts, amounts, now, now)
                    ledger.touch(key)
                continue
            if now // DAY != entry.seen_at // DAY:
                ledger.touch(key)
            entry.seen_at = now
            if amounts == entry.settled:
                if entry.moving_since is not None:  # a canary or a rollout was withdrawn
                    ledger.settle(key, amounts, now)
            elif entry.moving_since is None:
                entry.moving_since, entry.load_when_settled = now, self._load(key)
                ledger.touch(key)
            elif amounts is not None and self._agreed.get(key) == amounts:
                ledger.settle(key, amounts, now)
                changed.append(key)
            if amounts is not None and entry.moving_since is not None:
                agreed[key] = amounts
        self._agreed = agreed
        return changed

    def _smooth_loads(self, seen: Observations, now: float) -> None:
        earlier = take(self._loads, ints([self._load_positions.get(key, -1) for key in seen.keys]))
        weight = 1 - math.exp(-abs(now - self._time) / _SMOOTHING_SECONDS)
        self._loads = np.where(np.isnan(earlier), seen.loads, earlier + np.nan_to_num(seen.loads - earlier) * weight)
        self._load_positions = {key: position for position, key in enumerate(seen.keys)}
        self._time = now

    def _load(self, key: Key) -> Load:
        if key not in self._load_positions:
            return Load()
        *amounts, throttled = optional(self._loads[:, self._load_positions[key]])
        used = dict(zip(RESOURCES, amounts, strict=True))
        others = tuple((name, amount) for name in FURTHER if (amount := used[name]) is not None)
        return Load(used["cpu"], used["memory"], throttled, others)
