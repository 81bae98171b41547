"""The rules that come from a pod's spec: threads, equal memory, caches and Strimzi's heap."""

import pytest

from fitgauge.analysis.sizing.cautions import CAUTIONS, describe
from fitgauge.analysis.sizing.needs import Throttling
from fitgauge.analysis.sizing.preferences import Preferences
from fitgauge.analysis.steps import Brakes, next_step
from fitgauge.gitops.wishes import wish_for
from fitgauge.manifests.containers import Field
from fitgauge.model.resources import CPU, MEMORY
from fitgauge.model.runtime import Runtime
from fitgauge.model.workload import Workload
from tests.analysis.test_planning import LOWER, records, written
from tests.analysis.test_sizing_rules import sized
from tests.builders import GI, MI, NOW, container, pod, status
from tests.gitops.test_wishes import in_git

WHOLE_CORES, RAY = Runtime(cpu_divisor=1), Workload("shop", "RayCluster", "ml")
THROTTLED = {"throttled": True, "throttling": Throttling(NOW, 64, 64)}


@pytest.mark.parametrize(
    ("now", "given", "request_", "cautions"),
    [
        (4, {"runtime": WHOLE_CORES}, 4, "Threads"),
        (4, {"runtime": WHOLE_CORES, "cpu": 4.4}, 4, "Threads"),
        (2.5, {"runtime": WHOLE_CORES, "cpu": 2.8}, 2.8, ""),  # three threads, before and after
        (1, {"runtime": WHOLE_CORES}, 0.2, ""),
        (1, {"runtime": Runtime(cpu_divisor=0.001)}, 1, "Threads"),
        (1, {"runtime": WHOLE_CORES, "preferences": Preferences(least={"cpu": 2})}, 2, "UserFloor"),
        (None, {"runtime": WHOLE_CORES}, None, "FirstRequest"),  # GOMAXPROCS=0 is all of the node's
        (4, {"workload": RAY}, 4, "RayTasks"),
        (3.5, {"workload": RAY, "runtime": Runtime(ray_cpus=4)}, 3.5, "RayTasks"),  # as KubeRay fills it in
        (4, {"workload": RAY, "runtime": Runtime(ray_cpus=0)}, 0.2, ""),
        (None, {"workload": RAY}, None, "FirstRequest"),
    ],
)
def test_a_count_of_threads_stays(now, given, request_, cautions):
    size = sized(CPU, container(cpu=now), **given)
    assert (size.request, " ".join(size.cautions)) == (request_, cautions)


def test_a_pull_request_is_held_to_the_count():
    size = sized(CPU, container(cpu=4), runtime=WHOLE_CORES)
    assert [(each.kind, each.side, each.amount) for each in size.bounds] == [("floor", "requests", 4)]
    assert describe(size.caution_records)["Threads"] == f"{CAUTIONS['Threads']} (a count of 4)"


@pytest.mark.parametrize(("limit", "stated", "raised"), [(2, None, None), (1.5, 2, 2), (0.4, 1, 0.8), (2, 8, 4)])
def test_rays_limit_rises_only_within_its_count(limit, stated, raised):
    own = container(cpu=0.3, cpu_limit=limit)
    assert sized(CPU, own, workload=RAY, runtime=Runtime(ray_cpus=stated), **THROTTLED).limit == raised


def equal(name, namespace="shop", limit="4Gi", **more):
    box = container(cpu="250m", memory="4Gi", memory_limit=limit)
    return pod(f"{name}-1", [box], **({"owner": ("Deployment", name), "namespace": namespace} | more))


def web_among(*others, web=None, **given):
    return next(each for each in records(web or equal("web"), *others, **given) if each.key.name == "web")


PEERS = equal("api"), equal("worker")


@pytest.mark.parametrize(
    ("others", "is_policy"),
    [
        ((*PEERS, equal("a", "other", None)), True),
        ((*PEERS, equal("job", limit=None, owner=("Job", "job"), spec={"restartPolicy": "Never"})), True),
        ((equal("a", "other"), equal("b", "other"), equal("dns", "kube-system", None)), True),
        ((*PEERS, equal("a", limit="8Gi")), False),
        ((equal("api"), equal("a", "other"), equal("b", "other", None)), False),
        ((equal("api"), equal("api-2", owner=("Deployment", "api"))), False),
    ],
)
def test_equal_memory_all_around_is_a_policy(others, is_policy):
    assert written(web_among(*others))[1:] == (4096 if is_policy else 1088, 4096)  # 1000Mi x 1.0714, rounded


@pytest.mark.parametrize(
    ("given", "brakes", "both"),
    [
        ({"rule": LOWER, "memory": 1010}, Brakes(), 2048),  # twice the peak, rounded
        ({"rule": LOWER, "memory": 1800}, Brakes(), 4096),  # 3600 is in the dead band
        ({"rule": LOWER}, Brakes(max_cut=0.25), 3072),
        ({"web": equal("web", statuses=[status(oom_at=NOW - 60)])}, Brakes(), 6200),  # 4096 x 1.2 x 1.25, rounded
    ],
)
def test_under_a_policy_both_move_or_neither(given, brakes, both):
    web = given.pop("web", equal("web", statuses=[status(started=NOW - 3600)]))
    assert written(web_among(*PEERS, web=web, **given), brakes)[1:] == (both, both)


@pytest.mark.parametrize("side", ["requests", "limits"])
def test_under_a_policy_a_pin_on_one_holds_both(side):
    record = web_among(*PEERS, web=equal("web", statuses=[status()]), rule=LOWER, memory=1010)
    assert next_step(record, Brakes()).limits == {"memory": 2048 * MI}
    declared = in_git(container(cpu="250m", memory="4Gi", memory_limit="4Gi"))
    assert not wish_for(declared, None, [record], Brakes(), lambda field: field == Field(side, "memory")).values


@pytest.mark.parametrize(("name", "request_"), [("mq-server", 2 * GI), ("mq", 550 * MI)])
def test_rabbitmqs_operator_wants_equal_memory(name, request_):
    own = container("rabbitmq", memory="2Gi", memory_limit="2Gi")
    assert sized(MEMORY, own, workload=Workload("shop", "StatefulSet", name)).request == request_


def test_a_lower_limit_leaves_room_for_a_cache():
    size = sized(MEMORY, runtime=Runtime(cache=2 * GI), preferences=Preferences(lower_limits=True))
    assert (size.request, size.limit) == (550 * MI, 2.5 * GI)
    assert describe(size.caution_records) == {
        name: f"{CAUTIONS[name]} (a cache of 2Gi)" for name in ("DeclaredCache", "CacheOverRequest")
    }


def test_a_pull_requests_limit_is_held_over_a_cache():
    [record] = records(pod(containers=[container(memory_limit="8Gi", args=["--innodb-buffer-pool-size=6G"])]))
    assert [each.amount for each in record.bounds("memory") if each.caution.name == "DeclaredCache"] == [6 * GI + 1]


@pytest.mark.parametrize(
    ("now", "advised", "caution"), [("2Gi", 2 * GI, "HeapFollowsNode"), (None, None, "FirstRequest")]
)
def test_a_heap_from_the_nodes_memory(now, advised, caution):
    size = sized(MEMORY, container(memory=now), runtime=Runtime("jvm", follows_node=True))
    assert (size.request, size.cautions) == (advised, (caution,))
