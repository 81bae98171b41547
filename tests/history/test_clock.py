import pytest
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.store.state_folder import StateFolder
from tests.builders import GI, NOW, container, new_state, node, pod, pod_usage, snapshot, with_history

DAY = 86400
LEAPS = [6 * DAY, 365 * DAY, -6 * DAY, -365 * DAY]
KEY = ("shop", "Deployment", "web", "app")


def tick(state, time, sampled_at, cpu="500m", live=False):
    usage = [pod_usage(time=sampled_at, app=("200m", "100Mi"))] if sampled_at else []
    view = snapshot(node(), pod(containers=[container(cpu=cpu)]), *usage, time=time)
    [record] = engine.step(state, replace(view, whole_kinds=frozenset({"Pod"} if live else ()))).containers()
    return record


def seasoned(state=None):
    """A peak of 1 GiB twelve days ago, and a cut in the ledger."""
    state = with_history(0.2, lambda seconds: GI / 10 + (seconds < -12 * DAY) * 0.9 * GI, days=13, state=state)
    for number, cpu in enumerate((1, "500m", "500m")):
        tick(state, NOW + 30 * number, NOW + 30 * number, cpu)
    return state


def check_whole(state, time=NOW + 600):
    record = tick(state, time, time)
    assert record.resources["memory"].peak == pytest.approx(GI, rel=1e-3)
    assert record.history_seconds == pytest.approx(13 * DAY, abs=900)
    assert [change.at for change in state.ledger.entries[KEY].changes] == [NOW + 30]
    assert state.history.records["last_sample_at"][0] == time


@pytest.mark.parametrize("leap", LEAPS)
@pytest.mark.parametrize("witnessed", [True, False])
def test_a_wrong_clock_changes_nothing(leap, witnessed):
    state = seasoned()
    for true_time in range(NOW + 90, NOW + 600, 90):
        record = tick(state, true_time + leap, true_time if witnessed else None, live=True)
        assert record.resources["memory"].peak == pytest.approx(GI, rel=1e-3)
    assert state.history.records["last_sample_at"][0] == NOW + (540 if witnessed else 60)
    check_whole(state)


@pytest.mark.parametrize("leap", LEAPS)
@pytest.mark.parametrize("samples", ["true", "leapt", "none"])
def test_a_start_at_a_wrong_time_loses_nothing_from_the_file(tmp_path, leap, samples):
    def run(action):
        state = new_state()
        folder = StateFolder(tmp_path, state, 30, demo=False)
        action(state)
        folder.close(None)

    run(seasoned)
    run(lambda state: tick(state, NOW + leap, {"true": NOW + 90, "leapt": NOW + leap, "none": None}[samples]))
    run(check_whole)
    run(lambda state: check_whole(state, NOW + 630))


def test_a_real_pause_ages_history():
    record = tick(seasoned(), NOW + 6 * DAY, NOW + 6 * DAY, live=True)
    assert record.resources["memory"].peak == pytest.approx(GI / 10, rel=1e-3)


def test_a_time_that_was_set_back_for_good_is_followed_after_a_day():
    state, start = seasoned(), NOW - 365 * DAY
    for time in range(start, start + DAY + 3600, 3600):
        record = tick(state, time, time)
    assert (state.clock.held, state.history.hour) == (None, (start + DAY) // 3600)
    assert record.resources["memory"].peak == pytest.approx(GI, rel=1e-3)
