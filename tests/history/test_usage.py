"""History's rows: their window, cap, clock and bytes."""

import msgspec
import numpy as np
import pytest

from fitgauge.history.backfill import merge
from fitgauge.history.layout import DAY, HOUR, ROW, decode_cpu
from fitgauge.history.live import Recorder, Replicas
from fitgauge.history.past_usage import PastUsage
from fitgauge.history.summary import summarise
from fitgauge.history.usage import NO_ROW, UsageHistory

START = 20_000 * DAY
MI = 2**20
API = ("shop", "Deployment", "api", "app")


def key(name, kind="Deployment"):
    return ("shop", kind, name, "app")


class Watcher:
    def __init__(self, history=None):
        self.history, self.recorder = UsageHistory() if history is None else history, Recorder()

    def tick(self, now, cpu, memory, keys=None, ids=None, started=None):
        cpu, memory = np.atleast_1d(cpu).astype(float), np.atleast_1d(memory).astype(float)
        self.history.advance(now)
        rows = self.history.claim(keys or [API] * len(cpu), now)
        ids = np.arange(len(cpu)) if ids is None else np.array(ids)
        started = np.ones(len(cpu)) if started is None else np.array(started, float)
        self.recorder.record(self.history, now, Replicas(rows, ids, started, cpu, memory, np.full(len(cpu), np.nan)))

    def run(self, start, seconds, cpu, memory, every=300):
        for now in range(start, start + seconds, every):
            self.tick(now, cpu, memory)


def summary(history, of=API):
    return summarise(history.records, history.find([of]), 0.95)[0]


def steady(start, hours, cpu=1.0, memory=100 * MI, keys=(API,)):
    shape = len(keys), hours
    return PastUsage(keys, start, HOUR, np.full(shape, cpu), np.full(shape, float(memory)))


def seeded(hours=48, **kwargs):
    history = UsageHistory()
    merge(history, steady(START, hours, **kwargs), START + hours * HOUR)
    return history


def test_a_row_takes_under_4_kib():
    assert ROW.itemsize <= 4096


def test_a_stored_peak_is_never_under_the_real_one():
    for peak in np.random.default_rng(1).uniform(1e6, 1e12, 50):
        assert peak <= summary(seeded(1, memory=peak))["memory_peak_bytes"] <= peak * 1.0005


def test_the_cpu_quantile_is_close_to_that_of_the_exact_samples():
    cores = np.random.default_rng(2).lognormal(-1, 0.5, 2 * 288)
    history = UsageHistory()
    merge(history, PastUsage([API], START, cpu_cores=cores[None]), START + 2 * DAY)
    weights = 0.5 ** (np.arange(len(cores))[::-1] * 300 / (7 * DAY))
    exact = np.quantile(cores, 0.95, weights=weights, method="inverted_cdf")
    assert summary(history)["cpu_p95_cores"] == pytest.approx(exact, rel=0.02)


def test_history_follows_the_hungriest_replica():
    watcher = Watcher()
    watcher.run(START, HOUR, [0.1, 2.0, 0.1], [10 * MI, 10 * MI, 900 * MI])
    assert summary(watcher.history)["cpu_p95_cores"] == pytest.approx(2.0, rel=0.01)
    assert summary(watcher.history)["memory_peak_bytes"] == pytest.approx(900 * MI, rel=0.001)


def test_new_pods_starting_all_the_time_leave_their_burst_in_the_peak_only():
    watcher = Watcher()
    for tick in range(121):
        watcher.tick(START + tick * 30, [0.2, 1.5], [MI, MI], ids=[0, tick + 1])
    assert summary(watcher.history)["cpu_p95_cores"] == pytest.approx(0.2, rel=0.06)
    assert summary(watcher.history)["cpu_peak_cores"] == 1.5


def test_repeated_samples_and_gaps_add_no_history():
    watcher = Watcher()
    for now in [START] * 5 + [START + 300] * 5 + [START + DAY, START + DAY + 300]:
        watcher.tick(now, 1, MI)
    assert summary(watcher.history)["cpu_seconds"] == 900


def test_unknown_usage_is_not_recorded_as_zero():
    watcher = Watcher()
    watcher.run(START, HOUR, np.nan, np.nan)
    found = summary(watcher.history)
    assert found["cpu_seconds"] == 0
    assert np.isnan(found["cpu_p95_cores"])
    assert np.isnan(found["memory_peak_bytes"])


def test_a_peak_lasts_14_days_and_no_longer():
    watcher = Watcher()
    watcher.tick(START + 1800, 1, 900 * MI)
    watcher.tick(START + 7 * DAY, 1, 100 * MI)
    watcher.tick(START + 14 * DAY + 1800, 1, 100 * MI)
    assert summary(watcher.history)["memory_peak_bytes"] >= 900 * MI
    watcher.tick(START + 14 * DAY + HOUR, 1, 100 * MI)
    assert summary(watcher.history)["memory_peak_bytes"] < 101 * MI


def test_a_workload_is_dropped_when_gone_for_14_days():
    history = seeded(1)
    history.take_changes()
    history.advance(START + 14 * DAY)
    assert API in history
    history.advance(START + 14 * DAY + HOUR)
    assert API not in history
    assert history.take_changes() == ([], [API])


def test_brief_pods_can_be_forgotten_and_the_rest_keep_their_own_numbers():
    watcher = Watcher()
    keys = [*(key(f"run-{n}", "Pod") for n in range(500)), API]
    watcher.tick(START, np.ones(501), np.full(501, MI), keys=keys)
    watcher.history.forget_brief(keys[:-1])
    for now in range(START + 30, START + 2 * HOUR, 30):
        watcher.tick(now, 1, 7 * MI, ids=[500])
    assert list(watcher.history.keys) == [API]
    assert summary(watcher.history)["cpu_seconds"] == 2 * HOUR - 300
    assert summary(watcher.history)["memory_peak_bytes"] == pytest.approx(7 * MI, rel=0.001)


def test_at_the_cap_absent_workloads_give_way_and_the_rest_are_refused_and_counted():
    history = UsageHistory(max_rows=3)
    history.advance(START)
    history.claim([key("a"), key("b"), key("c")], START)
    rows = history.claim([key("b"), key("c"), key("d"), key("e")], START + DAY)
    assert [history.keys[row][2] for row in rows[:3]] == ["b", "c", "d"]
    assert rows[3] == NO_ROW
    assert (history.evicted_total, history.refused_total) == (1, 1)


@pytest.mark.parametrize("step_back", [5, 40 * 60, 3 * HOUR, 400 * DAY])
def test_a_clock_set_back_keeps_history_and_recording_goes_on(step_back):
    watcher = Watcher(seeded(48, memory=500 * MI))
    watcher.run(START + 2 * DAY - step_back, 3 * HOUR, 1, 100 * MI)
    found = summary(watcher.history)
    assert found["memory_peak_bytes"] >= 500 * MI
    assert 50 * HOUR <= found["cpu_seconds"] <= 51 * HOUR


def test_a_clock_far_ahead_and_back_again_starts_afresh():
    watcher = Watcher(seeded())
    watcher.tick(START + 400 * DAY, 1, MI)
    watcher.run(START + 2 * DAY, HOUR + 1, 1, MI)
    assert summary(watcher.history)["cpu_seconds"] == HOUR


def test_a_row_saved_earlier_is_aged_like_one_that_stayed_in_memory():
    history = seeded()
    saved = history.dump_row(API)
    history.advance(START + 5 * DAY)
    restored = UsageHistory()
    restored.advance(START + 5 * DAY)
    restored.load_row(API, saved)
    assert restored.dump_row(API) == history.dump_row(API) != saved


@pytest.mark.parametrize("data", [b"", b"\0" * 100, b"\xff" * ROW.itemsize], ids=["empty", "short", "noise"])
def test_bytes_that_are_no_row_are_refused(data):
    history = UsageHistory()
    with pytest.raises(ValueError, match="history row"):
        history.load_row(API, data)
    assert len(history) == 0


def test_only_changed_rows_need_saving_and_a_failed_save_is_offered_again():
    watcher = Watcher(seeded(keys=(API, key("idle"))))
    assert watcher.history.take_changes() == ([API, key("idle")], [])
    watcher.tick(START + 2 * DAY, 1, MI)
    changes = watcher.history.take_changes()
    assert changes == ([API], [])
    assert watcher.history.take_changes() == ([], [])
    watcher.history.put_back(*changes)
    assert watcher.history.take_changes() == changes


def test_merging_twice_or_in_overlapping_pieces_changes_nothing():
    rng = np.random.default_rng(3)
    cpu, memory = rng.uniform(0, 2, (3, 600)), rng.uniform(MI, 90 * MI, (3, 600))
    now, keys = START + 3 * DAY, [API, key("other"), API]
    whole, pieces = UsageHistory(), UsageHistory()
    merge(whole, PastUsage(keys, START, 300, cpu, memory), now)
    once = whole.dump_row(API)
    merge(whole, PastUsage(keys, START, 300, cpu, memory), now)
    assert whole.dump_row(API) == once
    for first, last in ((400, 600), (131, 450), (0, 200)):
        merge(pieces, PastUsage(keys, START + first * 300, 300, cpu[:, first:last], memory[:, first:last]), now)
    assert summary(pieces).tolist() == pytest.approx(summary(whole).tolist(), rel=1e-5)


def test_backfill_equals_watching_live_and_never_counts_a_watched_slot_again():
    rng = np.random.default_rng(4)
    cpu, memory = rng.gamma(4, 0.1, (3, 72, 10)), rng.uniform(MI, 90 * MI, (3, 72, 10))
    watcher, now = Watcher(), START + 6 * HOUR
    for tick in range(720):
        watcher.tick(START + tick * 30, cpu.reshape(3, -1)[:, tick], memory.reshape(3, -1)[:, tick])
    watcher.tick(now, [np.nan], [np.nan])
    live = watcher.history.records["cpu_weights"].copy()
    past = PastUsage([API] * 3, START, 300, cpu.mean(axis=2), memory.max(axis=2))
    filled = UsageHistory()
    merge(filled, past, now)
    assert filled.records["cpu_weights"] == pytest.approx(live, rel=1e-4)
    for field in ("marks", "memory_peaks", "memory_floors", "replicas"):
        assert np.array_equal(filled.records[field], watcher.history.records[field])
    hourly = cpu.mean(axis=2).max(axis=0).reshape(6, 12).mean(axis=1)
    for history in (filled, watcher.history):
        assert decode_cpu(history.records["cpu_means"][0, -7:-1]) == pytest.approx(hourly, rel=1e-3)
    assert filled.records["replicas"][0, -8:].tolist() == [0, 3, 3, 3, 3, 3, 3, 0]
    merge(watcher.history, past, now)
    assert np.array_equal(watcher.history.records["cpu_weights"], live)


def test_backfill_ignores_the_future_the_distant_past_and_impossible_values():
    history = UsageHistory()
    merge(history, steady(START - 20 * DAY, 30 * 24), START)
    assert summary(history)["cpu_seconds"] == 14 * DAY
    bad = np.array([[np.inf, -1.0, np.nan]])
    merge(history, PastUsage([key("bad")], START - 900, 300, bad, bad), START)
    assert summary(history, key("bad"))["hours_with_samples"] == 0


@pytest.mark.parametrize(("start", "step"), [(START + 1, 300), (START, 60), (START, 2100), (START, 0)])
def test_periods_must_line_up_with_slots(start, step):
    with pytest.raises(ValueError, match="line up"):
        PastUsage([API], start, step, np.ones((1, 1)))


def test_hours_that_have_no_mean_yet_get_one_from_a_backfill_and_are_not_counted_twice():
    history = seeded(3, cpu=0.0)
    weights = history.records["cpu_weights"].copy()
    history.records["cpu_means"] = 0  # as in a row of format 1
    merge(history, steady(START, 3, cpu=0.0), START + 3 * HOUR)
    assert decode_cpu(history.records["cpu_means"][0, -4:-1]).tolist() == [0, 0, 0]
    assert np.array_equal(history.records["cpu_weights"], weights)


def test_loading_what_is_already_known_changes_nothing():
    history = seeded()
    saved = history.dump_row(API)
    history.load_row(API, saved)
    assert history.dump_row(API) == saved


def test_a_series_of_a_later_version_is_passed_over():
    saved, history = seeded().dump_row(API), UsageHistory()
    history.load_row(API, msgspec.msgpack.encode(msgspec.msgpack.decode(saved) | {"later": b"123"}))
    assert history.dump_row(API) == saved
