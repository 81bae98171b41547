"""Outages, back-off and missing permissions."""

import pytest

from fitgauge.errors import FitgaugeError
from fitgauge.sources import live
from fitgauge.sources.cluster.watch_cache import WatchCache
from tests.builders import budget, node, pod
from tests.live.server import GARBAGE
from tests.live.waiting import pod_names, seen, status_of, until

BUDGETS = "poddisruptionbudgets"


@pytest.mark.parametrize(
    ("answer", "cause"), [(503, "HTTP 503"), (401, "no working credentials"), (GARBAGE, "no answer")]
)
async def test_in_an_outage_all_is_kept_as_stale_and_afterwards_the_watch_catches_up(
    server, synced, logged, move_clock, answer, cause
):
    server.put(pod("a"), node(), budget())
    source = await synced(["nodes", BUDGETS])
    server.fail(answer)
    server.end_watches()
    await seen(source, lambda now: not any(each.up for each in now.sources))
    move_clock(live, 3600)

    during = await source.snapshot()
    assert (during.stale, pod_names(during), len(during.nodes), len(during.budgets)) == (True, ["a"], 1, 1)
    assert not during.whole_kinds
    server.put(pod("b"))
    server.recover()
    after = await seen(source, lambda now: all(each.up for each in now.sources) and len(now.pods) == 2)
    assert not after.stale
    assert status_of(after, "pods").last_success_at > status_of(during, "pods").last_success_at
    assert len(server.asked("list", "pods")) == 1
    assert logged(cause) >= 1


async def test_retries_follow_client_gos_curve_and_the_problem_is_logged_once(server, synced, waits, logged):
    server.fail(500, "pods", times=7)
    await synced(kinds=())

    for seconds, least in zip(waits.backoffs, (0.8, 1.6, 3.2, 6.4, 12.8, 15, 15), strict=True):
        assert least <= seconds <= 2 * least
    assert (logged("HTTP 500"), logged("recovered")) == (1, 1)


@pytest.mark.parametrize("verb", ["list", "watch"])
async def test_retry_after_is_obeyed(server, synced, waits, verb):
    server.fail(429, "pods", verb, times=1, headers={"Retry-After": "17"})
    await synced()
    await until(lambda: server.watching("pods"))
    assert 17 in waits.sleeps


async def test_other_kinds_stop_backing_off_once_pods_are_back(server, synced, waits):
    source = await synced()
    await until(lambda: server.watching("pods") and server.watching("nodes"))
    short, waits.backoff_seconds = waits.backoff_seconds, 3600
    server.send("nodes", "ERROR", {"code": 500})
    await until(lambda: waits.backoffs)
    assert not status_of(await source.snapshot(), "nodes").up

    waits.backoff_seconds = short
    server.send("pods", "ERROR", {"code": 500})
    await seen(source, lambda now: status_of(now, "nodes").up)


async def test_a_kind_that_alone_is_down_for_long_becomes_unknown_unless_it_gives_names(server, synced, move_clock):
    server.put(pod(), node(), budget())
    source = await synced(["nodes", BUDGETS])
    for plural in ("nodes", BUDGETS):
        server.fail(500, plural)
        server.end_watches(plural)
    soon = await seen(source, lambda now: [each.source for each in now.sources if each.up] == ["pods"])
    assert (len(soon.budgets), soon.stale) == (1, False)

    move_clock(live, 301)
    later = await source.snapshot()
    assert (later.budgets, len(later.nodes)) == (None, 1)


async def test_a_kind_that_keeps_failing_does_not_hold_up_the_start(server, synced):
    server.put(pod("a"))
    server.fail(500, "nodes")
    snapshot = await (await synced()).snapshot()
    assert (pod_names(snapshot), snapshot.nodes, snapshot.stale) == (["a"], None, False)


async def test_a_missing_permission_is_named_and_the_kind_is_unknown_until_it_is_granted(server, synced, logged):
    server.put(budget())
    server.fail(403, BUDGETS)
    source = await synced([BUDGETS])
    refused = await source.snapshot()
    assert refused.budgets is None
    assert status_of(refused, BUDGETS).missing_permission == "list poddisruptionbudgets.policy"

    await until(lambda: len(server.asked("list", BUDGETS)) > 3)
    server.recover()
    granted = await seen(source, lambda now: now.budgets)
    assert status_of(granted, BUDGETS).missing_permission is None
    assert logged("missing permission") == 1


async def test_what_may_no_longer_be_read_is_forgotten(server, synced):
    server.put(node())
    source = await synced()
    server.fail(403, "nodes")
    server.end_watches("nodes")
    assert status_of(await seen(source, lambda now: now.nodes is None), "nodes").missing_permission == "list nodes"


async def test_with_list_but_not_watch_it_polls(server, synced, waits):
    server.fail(403, "pods", "watch")
    source = await synced()
    await seen(source, lambda now: status_of(now, "pods").missing_permission == "watch pods")
    server.put(pod("a"))
    assert not (await seen(source, lambda now: now.pods)).stale
    assert 60 in waits.sleeps

    server.recover()
    await seen(source, lambda now: status_of(now, "pods").missing_permission is None)


async def test_budgets_are_unknown_if_one_namespace_refuses_them_but_pods_are_not(server, synced):
    server.put(pod("a", namespace="a"), budget(namespace="a"))
    server.fail(403, when=lambda call: call.namespace == "b")
    snapshot = await (await synced([BUDGETS], namespaces=("a", "b"))).snapshot()
    assert (pod_names(snapshot), snapshot.budgets, snapshot.stale) == (["a"], None, False)


@pytest.mark.parametrize(("answer", "cause"), [(403, "HTTP 403.*Use --namespace"), (503, "HTTP 503")])
async def test_a_one_shot_command_gives_up_with_the_cause(server, synced, answer, cause):
    server.fail(answer, "pods")
    with pytest.raises(FitgaugeError, match=f"cannot list pods: .*{cause}"):
        await synced(options={"retry_forever": False})


async def test_a_watch_that_crashes_does_not_leave_a_cache_that_looks_current(server, synced, monkeypatch):
    source = await synced()
    monkeypatch.setattr(WatchCache, "apply", lambda *_: 1 / 0)
    server.put(pod())
    with pytest.raises(ZeroDivisionError):
        await seen(source, lambda now: False)
