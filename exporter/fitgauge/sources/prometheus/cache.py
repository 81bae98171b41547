"""Keeps blocks from one command to the next, so that Prometheus is asked only for the time that is missing.

History's own rows won't do for that. Their CPU histogram fades but never forgets, so a week later it would still hold
a week that a first command does not see. Blocks are cut to the window, and go through the same merge as new ones.

A block is kept for a namespace and a span. It is read again if today's objects would have it read otherwise, as when a
workload turns up that may own some of its pods. With a cache of 09:00, a command at 10:00 reads from 08:00 on: the
newest hour is never kept, since its samples may be late and its starts not over.
"""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple, Protocol

import msgspec

from fitgauge.history.layout import DAY, HOUR, Key
from fitgauge.history.ledger import WATCH_SECONDS
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import STABLE_KINDS, Workload
from fitgauge.sources.prometheus.block import Block
from fitgauge.sources.prometheus.census import Checked
from fitgauge.sources.prometheus.naming import Naming, Traits
from fitgauge.sources.prometheus.packed_block import PackedBlock, packed
from fitgauge.sources.prometheus.past_memory import FIRST_SECONDS_BY_SLOT

FORMAT = 2  # raise it with any change to what is read, or to how it is packed

SETTLING_SECONDS = HOUR  # what is younger is read again: a start takes that long to measure
_SHORTEST_SECONDS = 4 * HOUR  # so that a command in every hour does not leave hundreds of blocks
_UIDS_KEPT = 20


class Rows(Protocol):
    def names(self) -> list[str]: ...

    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, value: bytes | None) -> None: ...


class _Name(NamedTuple):
    namespace: str
    pod_prefix: str
    is_old: bool  # it has only the peaks from before the window
    start: int
    end: int
    by_slot_until: int  # later memory may have been read by the hour, and can't be cut within one

    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    def part_of(self, wanted: range) -> range:
        start = max(self.start, wanted.start)
        if start > max(self.start, self.by_slot_until):
            start = -(-start // HOUR) * HOUR
        return range(start, min(self.end, wanted.stop))


class _Kept(msgspec.Struct):
    """A block, and all that its reading depended on."""

    block: PackedBlock
    checked: Checked
    traits: dict[Key, Traits]
    most: dict[str, float]
    troubled: set[Key]  # with an incident so soon after that their requests and limits were read by the slot

    def holds_until(self, incidents: Mapping[Key, float]) -> int:
        """The days before a new incident are read again, since a change that was passed over may be its cause."""
        new = (at for key, at in incidents.items() if at > self.block.end and key not in self.troubled)
        return min([self.block.end, *(int(at - WATCH_SECONDS) // DAY * DAY for at in new)])


class _Namespace(msgspec.Struct):
    uids: list[str]  # two clusters can answer at one URL in turn, as through a port-forward
    checked: Checked


class BlockCache:
    def __init__(self, rows: Rows, snapshot: Snapshot, *, has_groups: bool) -> None:
        self._rows, self._has_groups = rows, has_groups
        self._uids = _uids_by_namespace(snapshot)
        self._names: dict[str, set[_Name]] = defaultdict(set)
        for text in rows.names():
            with contextlib.suppress(msgspec.DecodeError):  # it is a namespace's
                name = msgspec.json.decode(text, type=_Name)
                self._names[name.namespace].add(name)
        self._settled: dict[str, int] = defaultdict(int)  # until when each namespace may be kept
        self._window_start = 0
        self.checked = Checked("", "", False, 0)  # by this command

    def is_later_than(self, now: float) -> bool:
        return any(name.end + SETTLING_SECONDS > now for own in self._names.values() for name in own)

    def last_check(self, namespaces: Collection[str]) -> Checked | None:
        """What earlier commands found of the clusters in the store, if that covers all of these."""
        known = [self._namespace(each) for each in namespaces]
        checks = [each.checked for each in known if each]
        if len(checks) < len(known) or len({each.result for each in checks}) != 1:
            return None
        return min(checks, key=lambda each: each.until)

    def begin(self, namespaces: Collection[str], window_start: int, old_start: int) -> None:
        """Forgets what is too old, and what is another cluster's."""
        self._window_start = window_start
        names = (name for own in self._names.values() for name in own)
        self._forget([name for name in names if name.end <= (old_start if name.is_old else window_start)])
        for namespace in namespaces:
            if not self._namespace(namespace):
                self._forget(list(self._names[namespace]))
            known = _Namespace(self._uids[namespace][:_UIDS_KEPT], self.checked)
            self._rows.put(namespace, msgspec.msgpack.encode(known))

    def newest(
        self, naming: Naming, wanted: range, incidents: Mapping[Key, float], *, is_old: bool
    ) -> tuple[range, Block | None]:
        """The newest part of `wanted` that is held, which may be empty; and its block, if `wanted` ends with it.

        `incidents` has the time of each container's first after `wanted`.
        """
        spans = {
            name: span
            for name in self._names[naming.namespace]
            if name.is_old == is_old and name.pod_prefix in ("", naming.pod_prefix) and (span := name.part_of(wanted))
        }
        for name, span in sorted(spans.items(), key=lambda each: (-each[1].stop, each[1].start)):
            kept = self._kept(name)
            if not kept or not self._holds(kept, naming):
                self._forget([name])
                continue
            self._settled[name.namespace] = max(self._settled[name.namespace], span.stop)
            if (end := kept.holds_until(incidents)) < span.stop:
                self._shorten(name, end)
                return self.newest(naming, wanted, incidents, is_old=is_old)
            if span.stop < wanted.stop:
                return span, None
            return span, kept.block.unpacked(span, naming.keys, lambda key: self._is_named(naming, key))
        return range(wanted.start, wanted.start), None

    def keep(self, naming: Naming, span: range, block: Block, incidents: Mapping[Key, float], *, is_old: bool) -> None:
        """Blocks come newest first. The samples tell what has settled: `--now` and the clock may be ahead of them."""
        if not block.series or block.usage.partial or block.usage.doubted:
            return
        settled = max(self._settled[naming.namespace], (block.seen.stop - SETTLING_SECONDS) // HOUR * HOUR)
        self._settled[naming.namespace] = settled
        if span.stop <= settled or settled - span.start >= _SHORTEST_SECONDS:
            end, by_slot_until = min(span.stop, settled), self._window_start + FIRST_SECONDS_BY_SLOT
            name = _Name(naming.namespace, naming.pod_prefix, is_old, span.start, end, by_slot_until)
            troubled = {key for key, at in incidents.items() if at < span.stop + WATCH_SECONDS}
            troubled |= {key for key, each in block.incidents if each.at >= (end - 1) // DAY * DAY}
            kept = _Kept(packed(block, span, end), self.checked, naming.traits, naming.most, troubled)
            self._rows.put(name.text, msgspec.msgpack.encode(kept, enc_hook=lambda number: number.item()))

    def _holds(self, kept: _Kept, naming: Naming) -> bool:
        """Whether reading it today would give the same."""
        if kept.checked.result != self.checked.result or any(naming.most[each] > kept.most[each] for each in kept.most):
            return False
        changed = {key for key, traits in naming.traits.items() if kept.traits.get(key) != traits}
        prefixes = tuple({naming.prefix_of(Workload(*key[:3])) for key in changed})
        return changed.isdisjoint(kept.block.named) and not any(pod.startswith(prefixes) for pod in kept.block.strays)

    def _is_named(self, naming: Naming, key: Key) -> bool:
        """The pods of a workload that has gone since would have no name today, unless they are a group's."""
        return key[:3] in naming.workloads or (self._has_groups and key[1] not in STABLE_KINDS)

    def _kept(self, name: _Name) -> _Kept | None:
        with contextlib.suppress(msgspec.DecodeError):
            return msgspec.msgpack.decode(self._rows.get(name.text) or b"", type=_Kept)
        return None

    def _namespace(self, namespace: str) -> _Namespace | None:
        with contextlib.suppress(msgspec.DecodeError):
            known = msgspec.msgpack.decode(self._rows.get(namespace) or b"", type=_Namespace)
            return None if set(known.uids).isdisjoint(self._uids[namespace]) else known
        return None

    def _shorten(self, name: _Name, end: int) -> None:
        if end > name.start:
            shorter = name._replace(end=end)
            self._rows.put(shorter.text, self._rows.get(name.text))
            self._names[name.namespace].add(shorter)
        self._forget([name])

    def _forget(self, names: Collection[_Name]) -> None:
        for name in names:
            self._names[name.namespace].discard(name)
            self._rows.put(name.text, None)


def _uids_by_namespace(snapshot: Snapshot) -> dict[str, list[str]]:
    """Those that are likely to last come first."""
    pairs = [(each.name, each.uid) for each in snapshot.namespaces or ()]
    pairs += [(name.namespace, each.uid) for name, each in snapshot.controllers.items()]
    pairs += [(name.namespace, each.uid) for name, each in snapshot.owners.items()]
    pairs += [(pod.namespace, pod.uid) for pod in sorted(snapshot.pods, key=lambda pod: pod.created_at or 0)]
    uids = defaultdict(list)
    for namespace, uid in pairs:
        if uid:
            uids[namespace].append(uid)
    return uids
