"""Tells a pause, which ages history, from a wrong clock, which must not.

A leap that the cluster's samples contradict is not followed: history goes by their time, or stands still. A leap ahead
that they confirm is followed, but from a checkpoint, since the whole cluster's time can be wrong too.
"""

from itertools import islice
from statistics import median_low

from msgspec.structs import replace

from fitgauge.engine.state import State
from fitgauge.history.checkpoint import return_to, take_checkpoint
from fitgauge.history.clock import Leap, leap_from
from fitgauge.history.layout import DAY, HOUR
from fitgauge.model.pod_samples import sample_times
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.usage import Usage

_WITNESSES = 1000
_LEAP_WORTH_A_CHECKPOINT_SECONDS = 6 * HOUR


def keep_time(state: State, snapshot: Snapshot) -> Snapshot:
    """The snapshot to work on. Where its time is ahead and not believed, it gets history's time and no usage."""
    times = list(islice(sample_times(snapshot.usage.pods), _WITNESSES))
    times += [sample.timestamp for sample in islice(snapshot.usage.nodes.values(), _WITNESSES)]
    witness = median_low(times) if times else None
    state.clock.observe(snapshot.time, witness)
    state.clock.held = _follow_or_hold(state, snapshot, witnessed=witness is not None)
    if state.clock.held and (true_time := state.clock.witnessed_time) is not None:
        before = _history_time(state)
        if before is not None and not leap_from(before, true_time):
            state.clock.held = None
            return replace(snapshot, time=true_time)
    if state.clock.held == "ahead":
        return replace(snapshot, time=_history_time(state) or 0.0, usage=Usage())
    if state.checkpoint and snapshot.time > state.checkpoint.kept_until:
        state.checkpoint = None
    return snapshot


def _follow_or_hold(state: State, snapshot: Snapshot, *, witnessed: bool) -> Leap | None:
    now, before, clock = snapshot.time, _history_time(state), state.clock
    if before is None or not (leap := leap_from(before, now)):
        return None
    if clock.contradicted:
        return leap
    # A live cluster will give a witness in time. Files and traces never will.
    is_live = snapshot.stale or bool(snapshot.whole_kinds)
    if is_live and not witnessed and len(state.history) and not clock.has_run_steadily:
        return leap
    checkpoint = state.checkpoint
    if leap == "ahead":
        if now - before > _LEAP_WORTH_A_CHECKPOINT_SECONDS and not (checkpoint and now <= checkpoint.kept_until):
            state.checkpoint = take_checkpoint(state.history, state.ledger, before, now + DAY)
        return None
    if checkpoint and checkpoint.time - HOUR <= now < (checkpoint.time + before) / 2:
        return_to(checkpoint, state.history, state.ledger)
        state.checkpoint = None
        return None
    return leap if state.history.has_samples_after(now + HOUR) and not clock.has_run_steadily else None


def _history_time(state: State) -> float | None:
    history = state.history
    if history.hour is None:
        return max((entry.seen_at for entry in state.ledger.entries.values()), default=None)
    last_seen = float(history.records["seen_at"].max(initial=0))
    return min(max(last_seen, history.hour * HOUR), (history.hour + 1) * HOUR - 1)
