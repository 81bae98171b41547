"""The verdicts are those of Cluster Autoscaler 1.36's simulator/drain_test.go and rules, and of Karpenter's pdb.go."""

import pytest
from msgspec.structs import replace

from fitgauge import engine
from fitgauge.model.selector import Selector
from fitgauge.report.build import build_report
from fitgauge.report.model import Filters
from fitgauge.report.remedies import BLOCKERS
from tests.builders import (
    GI,
    NOW,
    assess,
    budget,
    container,
    exposition_of,
    new_state,
    node,
    pod,
    scrape,
    snapshot,
    stamp,
)

CA = "cluster-autoscaler.kubernetes.io/"
SYSTEM = {"namespace": "kube-system"}
LABELLED = {"labels": {"app": "a"}}
SELECTS_A = {"selector": {"matchLabels": {"app": "a"}}}
KARPENTER = node(labels={"karpenter.sh/nodepool": "spot"})


def evict(value, **more):
    return {"annotations": {f"{CA}safe-to-evict": value}, **more}


def volumes(*names, kind="emptyDir", **details):
    return {"spec": {"volumes": [{"name": name, kind: details} for name in names]}}


def deleted(seconds_ago):
    return {"metadata": {"deletionTimestamp": stamp(NOW - seconds_ago)}}


def reasons(metrics):
    found = list(metrics.by("reason", "scale_down_blocker"))
    assert set(found) <= BLOCKERS.keys()
    return found


def safe_volumes(names):
    return {"annotations": {f"{CA}safe-to-evict-local-volumes": names}}


CASES = {
    "bare": ([pod(owner=None)], {}, "NotReplicated"),
    "replicaset": ([pod()], {}, None),
    "job": ([pod(owner=("Job", "j"))], {}, None),
    "statefulset": ([pod(owner=("StatefulSet", "s"))], {}, None),
    "mirror": ([pod(owner=None, annotations={"kubernetes.io/config.mirror": ""}, **SYSTEM)], {}, None),
    "daemonset": ([pod(owner=("DaemonSet", "d"), **evict("false"), **SYSTEM)], {}, None),
    "custom-controller": ([pod(owner=("Widget", "w"))], {}, "NotReplicated"),
    "custom-controller-flag-off": ([pod(owner=("Widget", "w"))], {"skipNodesWithCustomControllerPods": False}, None),
    "owner-that-is-no-controller": (
        [pod(metadata={"ownerReferences": [{"kind": "Job", "name": "j"}]})],
        {},
        "NotReplicated",
    ),
    "young-system-pod": ([pod(created=NOW - 3540, **SYSTEM)], {}, "UnmovableKubeSystemPod"),
    "system-61-minutes-old": ([pod(created=NOW - 3660, **SYSTEM)], {}, None),
    "old-system-pod-before-1.33": ([pod(**SYSTEM)], {"version": 1.3}, "UnmovableKubeSystemPod"),
    "system-flag-off": ([pod(created=NOW, **SYSTEM)], {"skipNodesWithSystemPods": False}, None),
    "system-with-pdb": ([pod(created=NOW, **SYSTEM, **LABELLED), budget(allowed=1, **SYSTEM, **SELECTS_A)], {}, None),
    "old-system-pod-skips-later-rules": ([pod(**SYSTEM, **evict("false"), **volumes("a"))], {}, None),
    "emptydir": ([pod(**volumes("a"))], {}, "LocalStorageRequested"),
    "hostpath": ([pod(**volumes("a", kind="hostPath", path="/"))], {}, "LocalStorageRequested"),
    "memory-emptydir": ([pod(**volumes("a", medium="Memory"))], {}, None),
    "emptydirs-all-listed": ([pod(**volumes("a", "b", "c"), **safe_volumes("a,b,c"))], {}, None),
    "listed-with-a-space": ([pod(**volumes("a", "b"), **safe_volumes("a, b"))], {}, "LocalStorageRequested"),
    "aks": ([pod(**volumes("a"))], {"preset": "aks"}, None),
    "gke": ([pod(**volumes("a"))], {"preset": "gke"}, None),
    "over-a-preset": (
        [pod(**volumes("a"))],
        {"preset": "aks", "skipNodesWithLocalStorage": True},
        "LocalStorageRequested",
    ),
    "pdb-exhausted": ([pod(**LABELLED), budget(**SELECTS_A)], {}, "NotEnoughPdb"),
    "pdb-elsewhere": ([pod(**LABELLED), budget(namespace="other", **SELECTS_A)], {}, None),
    "pdb-null-selector": ([pod(), budget()], {}, None),
    "pdb-empty-selector": ([pod(), budget(selector={})], {}, "NotEnoughPdb"),
    "pdb-expression": (
        [pod(), budget(selector={"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["a"]}]})],
        {},
        "NotEnoughPdb",
    ),
    "two-pdbs": ([pod(), budget("a", 1, selector={}), budget("b", 1, selector={})], {}, None),
    "long-terminating": ([pod(owner=None, **deleted(90))], {}, None),
    "within-its-grace": (
        [pod(owner=None, **deleted(180), spec={"terminationGracePeriodSeconds": 360})],
        {},
        "NotReplicated",
    ),
    "replicated-within-its-grace": ([pod(**deleted(180), spec={"terminationGracePeriodSeconds": 360})], {}, None),
    "bare-failed": ([pod(owner=None, phase="Failed")], {}, None),
    "bare-succeeded": ([pod(owner=None, phase="Succeeded", spec={"restartPolicy": "OnFailure"})], {}, None),
    "on-completion": ([pod(owner=None, **evict("on-completion"))], {}, "BlockedByOnCompletionPod"),
    "on-completion-before-1.36": ([pod(**evict("on-completion"))], {"version": "1.35"}, None),
    "not-safe": ([pod(**evict("false"))], {}, "NotSafeToEvictAnnotation"),
    "values-are-compared-by-case": ([pod(**evict("False"))], {}, None),
    "safe-hides-exhausted-pdb": ([pod(**evict("true"), **LABELLED), budget(**SELECTS_A)], {}, None),
    "expendable": ([pod(owner=None, spec={"priority": -11})], {}, None),
    "at-the-cutoff": ([pod(owner=None, spec={"priority": -10})], {}, "NotReplicated"),
}


@pytest.mark.parametrize(("objects", "flags", "reason"), CASES.values(), ids=CASES)
def test_cluster_autoscaler(objects, flags, reason):
    metrics = scrape(node(), *objects, config={"scaleDown": flags})
    assert reasons(metrics) == [reason] * bool(reason)
    assert metrics.value("node_scale_down_blocked") == bool(reason)
    assert metrics.value("node_pool_memory_blocked_bytes") == 16 * GI * bool(reason)


def test_a_missing_controller_beats_safe_to_evict_but_only_where_owners_are_all_known():
    given = snapshot(node(), pod(**evict("true")))
    live = replace(given, whole_kinds=frozenset({"ReplicaSet"}))
    assert reasons(exposition_of(engine.step(new_state(), live))) == ["ControllerNotFound"]
    assert reasons(exposition_of(engine.step(new_state(), given))) == []


def protected(value, **more):
    return pod(annotations={"karpenter.sh/do-not-disrupt": value}, status={"startTime": stamp(NOW - 3600)}, **more)


@pytest.mark.parametrize(
    ("objects", "reason"),
    [
        ([pod(owner=None, **evict("false"), **volumes("a"))], None),
        ([protected("true", owner=("DaemonSet", "d"))], "DoNotDisruptAnnotation"),
        ([protected("true", **deleted(1))], None),
        ([protected("1h30m")], "DoNotDisruptAnnotation"),
        ([protected("30m")], None),
        ([protected("1d")], None),
        ([pod(), budget("a", 1, selector={}), budget("b", 1, selector={})], "MultiplePdbs"),
        ([pod(), budget(selector={})], "NotEnoughPdb"),
        ([pod(spec={"tolerations": [{"operator": "Exists"}]}), budget(selector={})], None),
        (
            [
                pod(status={"conditions": [{"type": "Ready", "status": "False"}]}),
                budget(selector={}, unhealthyPodEvictionPolicy="AlwaysAllow"),
            ],
            None,
        ),
    ],
)
def test_karpenter(objects, reason):
    metrics = scrape(KARPENTER, *objects)
    assert reasons(metrics) == [reason] * bool(reason)
    assert metrics.total("scale_down_blocker", autoscaler="karpenter") == bool(reason)


def test_the_node_itself_can_block():
    disabled = node(metadata={"annotations": {f"{CA}scale-down-disabled": "true"}})
    assert scrape(disabled, pod()).value("scale_down_blocker", reason="ScaleDownDisabledAnnotation", pod="") == 1


@pytest.mark.parametrize(
    ("objects", "flags", "utilization", "candidate"),
    [
        ([node(), pod(containers=[container(cpu=2, memory="4Gi")])], {}, 0.5, 1),
        ([node(), pod(containers=[container(cpu=2)])], {"version": "1.34"}, 0.5, 0),
        ([node(), pod(containers=[container(cpu=1, memory="12Gi")], owner=None)], {}, 0.75, 0),
        ([node(), pod(containers=[container(cpu=3)], spec={"priority": -100})], {}, 0, 1),
        ([node(), pod(containers=[container(cpu=3)], **deleted(90))], {}, 0, 1),
        ([node(), pod(containers=[container(cpu=3)], node=None, status={"nominatedNodeName": "n1"})], {}, 0.75, 0),
        (
            [node(), pod("a", [container(cpu=1)]), pod("d", [container(cpu=2)], owner=("DaemonSet", "d"))],
            {"ignoreDaemonsetsUtilization": True},
            0.5,
            1,
        ),
        (
            [
                node(status={"allocatable": {"nvidia.com/gpu": 4}}),
                pod(containers=[container(cpu=4, resources={"requests": {"nvidia.com/gpu": 1}})]),
            ],
            {},
            0.25,
            1,
        ),
        ([node(cpu="0"), pod()], {}, None, None),
    ],
)
def test_utilization(objects, flags, utilization, candidate):
    metrics = scrape(*objects, config={"scaleDown": flags})
    assert metrics.value("node_scale_down_utilization_ratio") == utilization
    assert metrics.value("node_scale_down_candidate") == candidate
    assert not reasons(metrics)


def test_without_budgets_the_answer_is_unknown_unless_something_else_pins_the_node():
    given = snapshot(node(), pod(), node("n2", pool="b"), pod("a", node="n2"), pod("bare", node="n2", owner=None))
    metrics = exposition_of(engine.step(new_state(), replace(given, budgets=None)))
    assert metrics.by("node", "node_scale_down_blockers_unknown") == {"n1": 1}
    assert metrics.by("node", "node_scale_down_blocked") == {"n2": 1}
    assert metrics.by("node_pool", "node_pool_cpu_blocked_cores") == {"b": 4}


def test_matching_costs_one_try_a_pod_at_first_and_none_while_selectors_stay(monkeypatch):
    tries, matches = [], Selector.matches
    monkeypatch.setattr(
        Selector, "matches", lambda self, labels: ("app" in labels and tries.append(1)) or matches(self, labels)
    )
    pods = [pod(f"p{n}", labels={"app": f"a{n}"}) for n in range(100)]
    state = new_state()
    for allowed in (1, 0):
        budgets = [budget(f"b{n}", allowed, selector={"matchLabels": {"app": f"a{n}"}}) for n in range(100)]
        metrics = scrape(node(), *pods, *budgets, state=state)
        assert metrics.total("scale_down_blocker") == 100 * (not allowed)
        assert len(tries) == 100


def test_the_report_has_every_blocker_of_a_pod_and_the_metrics_the_first():
    volumes = [{"name": name, "emptyDir": {}} for name in ("cache", "scratch", "logs")]
    safe = {"cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "logs"}
    bare = pod(owner=None, annotations=safe, spec={"volumes": volumes})
    assessment = assess(node(), bare, budget("strict", selector={}))
    rows = build_report(assessment, Filters()).table("blockers").records()
    assert [(row["reason"], row["detail"]) for row in rows] == [
        ("NotReplicated", None),
        ("LocalStorageRequested", "volumes: cache,scratch"),
        ("NotEnoughPdb", "budgets: strict"),
    ]
    assert exposition_of(assessment).by("reason", "scale_down_blocker") == {"NotReplicated": 1}
