import pytest
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.model.usage import ContainerUsage, PodUsage, Usage
from tests.builders import NOW, container, exposition_of, new_state, node, pod, snapshot, stamp, status

OLD, NEW = container(cpu=1, memory="1Gi"), container(cpu="250m", memory="1Gi")


def replicas(spec, count=2, name="p", **more):
    return [pod(f"{name}{number}", [spec], **more) for number in range(count)]


class Story:
    def __init__(self):
        self.state, self.now = new_state(), NOW

    def lasts(self, pods, ticks=3, cpu=0.1, throttled=None, stale=False):
        for _ in range(ticks):
            self.now += 30
            sample = PodUsage(self.now, {"app": ContainerUsage(cpu, 1e8, throttled_ratio=throttled)})
            usage = Usage({("shop", each["metadata"]["name"]): sample for each in pods})
            self.last = engine.step(
                self.state, replace(snapshot(node(), *pods, time=self.now), usage=usage, stale=stale)
            )
        return self

    @property
    def changes(self):
        return [each for made in self.last.changes.recorded.values() for each in made]

    @property
    def flags(self):
        return [reason for _, reason in self.last.changes.findings]


def test_a_rollout_is_recorded_once_with_its_usage_and_its_saving():
    story = Story().lasts(replicas(OLD))
    began = story.now + 30
    story.lasts(replicas(OLD, 1) + replicas(NEW, 1, "new"), cpu=0.9)
    assert not story.changes

    [change] = story.lasts(replicas(NEW, 3, "new"), ticks=10, cpu=0.2).changes
    assert (change.resource, change.before.cpu_request, change.after.cpu_request) == ("cpu", 1, 0.25)
    assert (change.load_before.cpu, change.load_after.cpu) == pytest.approx((0.1, 0.2))
    metrics = exposition_of(story.last)
    assert metrics.by("resource", "workload_request_change_timestamp_seconds") == {"cpu": began}
    assert metrics.value("node_pool_cpu_saved_cores", node_pool="main") == 3 * 0.75
    assert not story.flags


def test_an_in_place_resize_counts_once_it_is_in_force():
    story = Story().lasts(replicas(OLD))
    assert not story.lasts(replicas(NEW, statuses=[status(resources=OLD["resources"])])).changes
    assert len(story.lasts(replicas(NEW, statuses=[status(resources=NEW["resources"])])).changes) == 1


@pytest.mark.parametrize(
    "interlude",
    [
        {"pods": replicas(OLD) + replicas(NEW, 1, "canary")},
        {"pods": []},
        {"pods": replicas(NEW), "stale": True},
        {"pods": replicas(NEW, 1, "canary"), "ticks": 1},
        {"pods": replicas(NEW, 1, "canary") + replicas(OLD, node=None)},
    ],
    ids=["canary", "scale-to-zero", "outage", "canary-alone-for-a-moment", "the-rest-wait-for-a-node"],
)
def test_what_is_no_change(interlude):
    story = Story().lasts(replicas(OLD)).lasts(**interlude).lasts(replicas(OLD))
    assert (story.changes, story.flags) == ([], [])


def test_a_revert_is_flagged_until_the_change_is_made_again():
    story = Story().lasts(replicas(OLD)).lasts(replicas(NEW)).lasts(replicas(OLD))
    assert story.flags == ["RequestReverted"]
    assert exposition_of(story.last).value("node_pool_cpu_saved_cores") == 0
    assert story.lasts(replicas(NEW)).flags == []


def killed(story, spec):
    return replicas(spec, 1, f"at{story.now}", statuses=[status(oom_at=story.now + 1, restarts=1)])


def test_an_oom_kill_after_a_cut_is_a_regression_and_stays_one():
    story = Story().lasts(replicas(OLD)).lasts(replicas(NEW))
    assert story.lasts(killed(story, NEW)).flags == ["RegressedAfterResize"]
    assert story.lasts(replicas(NEW)).changes[0].regression == "OOM kills"


def test_kills_after_a_rise_or_at_the_old_rate_are_none():
    story = Story().lasts(replicas(NEW)).lasts(replicas(OLD))
    assert story.lasts(killed(story, OLD)).flags == []

    story = Story()
    for spec in [OLD] * 4 + [NEW] * 8:
        story.lasts(killed(story, spec))
    assert (len(story.changes), story.flags) == (1, [])


@pytest.mark.parametrize(
    "ended",
    [
        {"metadata": {"deletionTimestamp": stamp(NOW)}},
        {"phase": "Succeeded"},
        {"phase": "Failed", "status": {"reason": "Evicted", "message": "The node was low on resource: pids. "}},
    ],
    ids=["deleted", "completed", "evicted"],
)
def test_the_end_of_a_pod_that_once_restarted_is_no_restart(ended):
    """A kubelet reports how the containers ended before the pod goes, and their count of restarts stays."""
    story = Story().lasts(replicas(OLD)).lasts(replicas(NEW))
    last = status(restarts=1, state={"terminated": {"reason": "Error", "finishedAt": stamp(story.now)}})
    assert story.lasts(replicas(NEW) + replicas(NEW, 3, "gone", statuses=[last], **ended)).flags == []

    last["lastState"] = {"terminated": {"reason": "Error", "finishedAt": stamp(story.now)}}
    assert story.lasts(replicas(NEW) + replicas(NEW, 3, "crashed", statuses=[last], **ended)).flags


def test_evictions_restarts_and_throttling_count_too():
    def after_a_cut():
        return Story().lasts(replicas(OLD), throttled=0.02).lasts(replicas(NEW), throttled=0.02)

    story = after_a_cut()
    evicted = pod("gone", [NEW], phase="Failed", created=story.now, status={"reason": "Evicted"})
    assert story.lasts([*replicas(NEW), evicted]).changes[0].regression == "evictions"

    story = after_a_cut()
    for count, expected in ((1, ""), (2, "restarts")):
        crashed = status(restarts=count, lastState={"terminated": {"reason": "Error", "finishedAt": stamp(story.now)}})
        assert story.lasts(replicas(NEW, 1, statuses=[crashed])).changes[0].regression == expected

    assert after_a_cut().lasts(replicas(NEW), ticks=40, throttled=0.8).changes[0].regression == "throttling"
