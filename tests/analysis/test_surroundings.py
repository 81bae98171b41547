"""Advice that depends on more than the container: nodes, quotas, autoscalers, its pod, and its past."""

import msgspec
import pytest

from fitgauge.analysis.records import ContainerRecord
from tests.builders import (
    GI,
    MI,
    NOW,
    assess,
    container,
    manifest,
    new_state,
    node,
    pod,
    scrape,
    stamp,
    status,
    with_history,
)

DAY = 86400


def advice(*objects, state=None, name="app", workload="web", **more):
    found = assess(*objects, state=state, **more).containers()
    return next(each for each in found if (each.key.name, each.key.container) == (workload, name))


def killed(name="web-1", memory="1000Mi", limit="2000Mi", **more):
    """It is advised 2400Mi, with a limit of 3000Mi."""
    return pod(name, [container(memory=memory, memory_limit=limit)], statuses=[status(oom_at=NOW - 60)], **more)


def owned(kind, name, owner):
    references = [{"kind": owner[0], "name": owner[1], "controller": True}] if owner else []
    return manifest("apps/v1", kind, name, metadata={"ownerReferences": references}, spec={"replicas": 1})


AGENT = pod("agent-1", [container(memory="1Gi")], owner=("DaemonSet", "agent"))
SPARE = {"priorityClassName": "spare", "containers": [container(image="pause")]}
LARGE = {"memory": "16Gi", "labels": {"size": "large"}}
TAINTED = {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}


@pytest.mark.parametrize(
    ("around", "spec", "withheld"),
    [
        ([node(memory="2600Mi")], {}, ""),
        ([node(memory="2500Mi")], {}, "NoNodeFits"),  # 5% of it is headroom
        ([node(memory="3500Mi"), AGENT], {}, "NoNodeFits"),
        ([node(memory="2Gi"), node("n2", **LARGE)], {}, ""),
        (
            [node(memory="2Gi", labels={"size": "s"}), node("n2", **LARGE)],
            {"nodeSelector": {"size": "s"}},
            "NoNodeFits",
        ),
        ([node(memory="2Gi"), node("n2", **LARGE, spec=TAINTED)], {}, "NoNodeFits"),
        ([node(memory="2Gi"), node("n2", **LARGE, spec=TAINTED)], {"tolerations": [{"operator": "Exists"}]}, ""),
        ([], {}, ""),
    ],
)
def test_a_raise_must_fit_a_node_that_the_pod_may_run_on(around, spec, withheld):
    size = advice(killed(spec=spec), *around).advice("memory")
    assert (size.withheld, size.request) == (withheld, None if withheld else 2400 * MI)


@pytest.mark.parametrize(
    ("small", "neighbour", "withheld"),
    [("16Gi", "1Gi", ""), ("8Gi", "1Gi", "CrowdsSmallestNode"), ("16Gi", "14Gi", "CrowdsSmallestNode")],
)
def test_a_daemonsets_raise_must_not_crowd_its_smallest_node(small, neighbour, withheld):
    agents = [killed(f"web-{on}", owner=("DaemonSet", "web"), node=on) for on in ("n1", "n2")]
    other = pod("other", [container(memory=neighbour)], owner=("StatefulSet", "other"))
    record = advice(node(memory=small), node("n2", memory="256Gi", pool="large"), other, *agents)
    assert record.advice("memory").withheld == withheld


def quota(key, hard_mi, used_mi):
    return manifest("v1", "ResourceQuota", "q", status={"hard": {key: hard_mi * MI}, "used": {key: used_mi * MI}})


@pytest.mark.parametrize(
    ("key", "used", "enough"),
    # Two replicas at the new size, and the last old one while the rollout surges.
    [("limits.memory", 4000, 2 * 3000 + 2000), ("requests.memory", 2000, 2 * 2400 + 1000), ("memory", 2000, 5800)],
)
def test_a_raise_must_fit_the_quota_during_its_rollout(key, used, enough):
    pods = killed("a"), killed("b")
    assert advice(*pods, quota(key, enough, used)).advice("memory").request == 2400 * MI
    assert advice(*pods, quota(key, enough - 1, used)).cautions == ("QuotaForbids",)


@pytest.mark.parametrize(
    ("objects", "name", "figures"),
    [
        ([killed(), node(memory="2000Mi")], "NoNodeFits", "(2400Mi needed, room for at most 1900Mi on a node)"),
        (
            [killed(owner=("DaemonSet", "web")), node(memory="8Gi")],
            "CrowdsSmallestNode",
            "(2400Mi needed, a node of 8Gi)",
        ),
        # 1400Mi for the raise, and 1000Mi for the old pod during the rollout.
        ([killed(), quota("memory", 1500, 1000)], "QuotaForbids", "(2400Mi more needed, 500Mi left in the quota)"),
    ],
)
def test_a_refused_raise_has_its_figures_from_an_exporter_too(objects, name, figures):
    record = msgspec.json.decode(msgspec.json.encode(advice(*objects)), type=ContainerRecord)
    assert record.withheld_texts()[name].endswith(figures)


def test_raises_share_a_quota():
    pods = [killed(name, owner=("StatefulSet", name)) for name in ("a", "b")]
    metrics = scrape(*pods, quota("limits.memory", 5500, 4000))
    assert metrics.by("workload", "workload_advice_caution", reason="QuotaForbids") == {"b": 1}


def hpa(kind="Deployment", name="web", percent=50, most=10, **fields):
    metrics = [{"resource": {"name": "cpu", "target": {"averageUtilization": percent}}}]
    spec = {"scaleTargetRef": {"kind": kind, "name": name}, "maxReplicas": most, "metrics": metrics}
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", "h", spec=spec, **fields)


def test_an_hpa_on_the_owner_counts_and_an_unseen_owner_withholds():
    web, collector = pod(containers=[container(cpu=1)]), ("Collector", "gateway")

    def cpu(*objects):
        return advice(web, hpa(*collector), *objects, state=with_history(0.5, GI)).advice("cpu")

    assert cpu(owned("Deployment", "web", collector)).request == 1
    assert cpu(owned("Deployment", "web", None)).request < 0.6
    assert cpu().withheld == "AutoscalerUnknown"


def test_a_vpa_on_the_owner_counts():
    spec = {"targetRef": {"kind": "Collector", "name": "gateway"}}
    vpa = manifest("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "v", spec=spec)
    objects = pod(containers=[container(cpu=1)]), owned("Deployment", "web", ("Collector", "gateway")), vpa
    record = advice(*objects, state=with_history(0.1, GI))
    assert (record.vpa_mode, record.pools[0].amounts["cpu"].reclaimable) == ("Auto", 0)


@pytest.mark.parametrize("fields", [{}, {"status": {"currentReplicas": 2}}], ids=["no-status", "status"])
def test_surge_pods_are_not_the_hpas_maximum(fields):
    pods = [pod(f"p{n}", [container(cpu=1)], labels={"pod-template-hash": h}) for n, h in enumerate(("b5", "b5", "c7"))]
    assert advice(*pods, hpa(most=3, **fields), state=with_history(0.5, GI)).advice("cpu").request == 1


def with_helper(app_cores, name, cores):
    return with_history(cores, MI, state=with_history(app_cores, GI), key=("shop", "Deployment", "web", name))


def test_an_explicit_request_of_0_leaves_the_hpa_in_control():
    web = pod(containers=[container(cpu=1), container("helper", 0)])
    assert advice(web, hpa(), state=with_helper(0.3, "helper", 0.2)).advice("cpu").request == 1


def test_the_application_makes_up_for_a_sidecar_that_no_patch_reaches():
    web = pod(
        containers=[container(cpu=2), container("queue-proxy", "25m")], labels={"serving.knative.dev/revision": "r"}
    )
    request = advice(web, hpa(), state=with_helper(0.1, "queue-proxy", 0.2)).advice("cpu").request
    assert (0.1 + 0.2) / 0.5 <= request + 0.025 < 0.7


def test_pods_from_unlike_templates_are_not_sized():
    pods = [pod(size, [container(memory=size.title())], owner=("Cluster", "web")) for size in ("2gi", "48gi")]
    record = advice(*pods, state=with_history(1, 36 * GI, key=("shop", "Cluster", "web", "app")))
    assert (record.cautions, record.pools[0].amounts["memory"].missing) == (("UnlikePods",), None)


def test_an_unmeasured_init_container_gives_up_cpu_and_is_named_for_its_memory():
    web = pod(containers=[container(cpu=1, memory="1Gi")], init=[container("migrate", 2, "2Gi")])
    migrate, app = assess(web, state=with_history(0.1, 100 * MI)).containers()
    assert migrate.advice("cpu").request == app.advice("cpu").request < 0.12
    assert migrate.advice("memory").request is None
    assert "InitContainerMemory" in set(app.cautions) & set(migrate.cautions)
    freed = {
        name: sum(each.pools[0].amounts[name].reclaimable for each in (app, migrate)) for name in ("cpu", "memory")
    }
    assert freed == {"cpu": pytest.approx(2 - app.advice("cpu").request), "memory": 0}


def test_a_workload_scaled_to_zero_keeps_its_row_and_its_history():
    spec = {"replicas": 0, "template": {"spec": {"containers": [container(cpu=2)]}}}
    record = advice(manifest("apps/v1", "Deployment", "web", spec=spec), state=with_history(0.1, GI, until=NOW - DAY))
    assert (record.pools[0].replicas, record.advice("cpu").request) == (0, pytest.approx(0.11, abs=0.005))


class Rollout:
    def __init__(self):
        self.state, self.now = with_history(0.1, 300 * MI), NOW

    def run(self, *sizes, oom=False):
        """Three ticks with a pod of each (request, limit); the last is the newest, and is the one killed."""
        oom_at = self.now + 100
        for _ in range(3):
            self.now += 60
            pods = [
                pod(
                    f"web-{request}",
                    [container(memory=request * MI, memory_limit=limit * MI)],
                    statuses=[status(oom_at=oom_at if oom and self.now > oom_at and at == len(sizes) - 1 else None)],
                    created=NOW - 100 + at,
                )
                for at, (request, limit) in enumerate(sizes)
            ]
            self.assessment = assess(*pods, time=self.now, state=self.state)
        size = next(self.assessment.containers()).advice("memory")
        return size.request / MI, size.limit / MI


def test_after_a_harmful_cut_the_advice_is_the_rollback_for_14_days():
    rollout = Rollout()
    assert rollout.run((2000, 4000))[0] < 500
    assert rollout.run((400, 500), oom=True) == (2000, 4000)
    assert rollout.run((2000, 4000)) == (2000, 4000)
    assert "RequestReverted" not in {each.reason for each in rollout.assessment.findings}
    rollout.now += 14 * DAY + 300
    with_history(0.1, 300 * MI, until=rollout.now // 300 * 300, state=rollout.state)
    assert rollout.run((2000, 4000))[0] < 500


def test_a_cut_that_stalls_in_its_rollout_is_rolled_back_too():
    rollout = Rollout()
    rollout.run((2000, 4000))
    assert rollout.run((2000, 4000), (400, 500), oom=True) == (2000, 4000)


def test_a_new_state_has_no_advice_to_be_sure_of():
    assert advice(pod(), state=new_state()).confidence is None


@pytest.mark.parametrize(
    ("given", "caution"),
    [
        (pod(containers=[container(image="pause:3")], spec={"priority": -1}), "Placeholder"),
        (pod(containers=[container(image="pause:3")], spec={"priority": 0}), None),
        (pod(containers=[container(image="batch:3")], spec={"priority": -1}), None),
        (pod(labels={"kubevirt.io": "virt-launcher"}), "VirtualMachine"),
        (
            manifest("apps/v1", "Deployment", "web", spec={"replicas": 0, "template": {"spec": SPARE}}),
            "Placeholder",
        ),
    ],
)
def test_room_that_is_reserved_on_purpose_is_no_waste(given, caution):
    assert advice(given, state=with_history(0.1, GI)).cautions == ((caution,) if caution else ())


def test_rays_groups_are_unlike_even_with_equal_requests():
    pods = [pod(group, owner=("RayCluster", "web"), labels={"ray.io/group": group}) for group in ("small", "large")]
    assert advice(*pods).cautions == ("UnlikePods",)


def test_a_container_that_the_template_lacks_is_one_that_no_patch_reaches():
    app = container(cpu=2)
    web = manifest("apps/v1", "Deployment", "web", spec={"replicas": 1, "template": {"spec": {"containers": [app]}}})
    objects = web, pod(containers=[app, container("agent", "50m")]), hpa()
    assert advice(*objects, state=with_helper(0.1, "agent", 0.4)).advice("cpu").request + 0.05 >= (0.1 + 0.4) / 0.5


@pytest.mark.parametrize(("hard", "withheld"), [(9 * 2400, ""), (9 * 1000, "QuotaForbids"), (9 * 1000 - 1, "")])
def test_a_raise_keeps_an_hpas_maximum_within_the_quota_if_it_was(hard, withheld):
    objects = killed("a"), killed("b"), quota("memory", hard, 2000), hpa(most=9)
    assert advice(*objects).advice("memory").withheld == withheld


def test_daemonsets_raises_together_take_at_most_half_of_a_node():
    agents = [killed(name, owner=("DaemonSet", name)) for name in "abc"]  # 3 x 1000Mi, and 1400Mi more for each raise
    metrics = scrape(node(memory="12000Mi"), *agents)
    assert metrics.by("workload", "workload_advice_caution", reason="CrowdsSmallestNode") == {"c": 1}


def test_a_pod_in_a_crash_loop_is_not_cut():
    looping = status(restarts=900, state={"waiting": {"reason": "CrashLoopBackOff"}})
    record = advice(pod(containers=[container(cpu=1)], statuses=[looping]), state=with_history(0.1, MI))
    assert (record.advice("cpu").request, record.cautions) == (1, ("CrashLooping",))


def test_a_kill_at_a_lowered_limit_is_rolled_back_a_week_later_too():
    rollout = Rollout()
    rollout.run((2000, 4000))
    rollout.run((400, 500))
    rollout.now += 7 * DAY
    assert rollout.run((400, 500), oom=True) == (2000, 4000)


def test_a_cut_whose_first_pod_keeps_restarting_is_rolled_back():
    state, old = with_history(0.1, GI), pod("old", [container(cpu=2)], created=NOW - 9000)
    assess(old, state=state)
    for count in (1, 2):
        ended = {"terminated": {"reason": "Error", "exitCode": 137, "finishedAt": stamp(NOW + 600 * count - 5)}}
        new = pod("new", [container(cpu="120m")], statuses=[status(restarts=count, lastState=ended)])
        record = advice(old, new, state=state, time=NOW + 600 * count)
    assert record.advice("cpu").request == 2
