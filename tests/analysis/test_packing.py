import pytest

from fitgauge.cli.config import settings_from
from fitgauge.errors import ConfigError
from tests.builders import GI, assess, container, node, pod, pod_usage, scrape, with_history

NO_HEADROOM = {"packing": {"headroom": 0}}
NODES = [node(f"n{number}", pods="10", status={"allocatable": {"nvidia.com/gpu": 2}}) for number in range(1, 9)]
ALONE = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "web"}}}
REPELS = {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [ALONE]}}}
ZONE, TYPE, GPU = "topology.kubernetes.io/zone", "node.kubernetes.io/instance-type", "nvidia.com/gpu"
SPREAD = {"topologySpreadConstraints": [ALONE | {"topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}]}


def many(count, spec=None, name="web", kind="Deployment", **resources):
    options = {"owner": (kind, name), "labels": {"app": name}, "spec": spec or {}}
    return [pod(f"{name}-{number}", [container(**resources)], **options) for number in range(count)]


@pytest.mark.parametrize(
    ("pods", "needed", "binding"),
    [
        (many(8, cpu=1), 2, "cpu"),
        (many(5, cpu="2500m"), 5, "cpu"),
        (many(3, cpu=3) + many(3, name="small", cpu=1), 3, "cpu"),
        (many(8, cpu=1) + many(1, name="agent", kind="DaemonSet", cpu="100m"), 3, "cpu"),
        (many(8, cpu="100m", memory="8Gi"), 4, "memory"),
        (many(25, cpu="10m"), 3, "pods"),
        (many(7, resources={"requests": {"nvidia.com/gpu": 1}}), 4, "nvidia.com/gpu"),
        (many(3, ports=[{"hostPort": 80}]) + many(2, name="b", ports=[{"hostPort": 80}]), 5, "hostPorts"),
        (many(4, REPELS) + many(2, name="b", cpu=1), 4, "antiAffinity"),
        (many(12, cpu=4), 12, "cpu"),
    ],
)
def test_nodes_needed_and_what_binds(pods, needed, binding):
    metrics = scrape(*NODES, *pods, config=NO_HEADROOM)
    assert metrics.by("sizing", "node_pool_nodes_needed") == {"current": needed}
    assert metrics.by("resource", "node_pool_binding_info") == {binding: 1}


def test_headroom():
    assert scrape(*NODES, *many(8, cpu=1), config={"packing": {"headroom": 0.5}}).value("node_pool_nodes_needed") == 4


def test_with_the_advice():
    metrics = scrape(*NODES, *many(8, cpu=2), state=with_history(0.4, GI, config=NO_HEADROOM))
    assert metrics.by("sizing", "node_pool_nodes_needed") == {"current": 4, "recommended": 1}


def test_a_large_cordoned_node_is_no_room():
    cordoned = node("big", cpu="64", spec={"unschedulable": True})
    assert scrape(cordoned, *NODES, *many(8, cpu=1), config=NO_HEADROOM).value("node_pool_nodes_needed") == 2


def test_constraints_that_are_not_modelled_are_named():
    spread = {"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}
    metrics = scrape(*NODES, *many(1, spread))
    assert metrics.by("constraint", "node_pool_unmodelled_constraint_info") == {"topologySpreadConstraints": 1}


def zonal(*zones, **options):
    return [node(f"n{n}", labels={ZONE: zone, TYPE: "own"}, **options) for n, zone in enumerate(zones, start=1)]


def needed(*objects):
    return scrape(*objects, config=NO_HEADROOM).value("node_pool_nodes_needed")


def best(*objects, candidates, state=None, **config):
    config |= {"packing": {"headroom": 0, "candidates": candidates}}
    shape = assess(*objects, config=config, state=state and state(config)).packing["main"].best_shape
    return shape and (shape.name, shape.nodes)


def in_zone(zone):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    return {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    }


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        (many(1, {"nodeSelector": {ZONE: "b"}}, cpu=1) + many(1, in_zone("c"), "other", cpu=1), 2),
        (many(1, in_zone("c"), cpu=1) + many(3, name="anywhere", cpu=1), 1),
        (many(12, in_zone("c"), cpu=1), 3),
        (many(3, SPREAD, cpu="100m"), 3),
        (many(2, SPREAD, cpu="100m"), 2),
        (many(1, SPREAD, cpu="100m") + many(1, name="other", cpu="100m"), 1),
        (many(13, SPREAD, cpu=1), 4),
        (many(15, SPREAD, cpu=1), 6),
        (many(3, SPREAD | in_zone("a"), cpu="100m"), 1),
        (many(2, {"nodeSelector": {"since": "removed"}}, cpu=1), 1),
    ],
)
def test_selectors_affinity_and_zone_spread(pods, expected):
    assert needed(*zonal(*"aabbcc"), *pods) == expected


def test_only_what_tolerates_a_taint_goes_on_its_nodes():
    large = node("large", cpu="64", spec={"taints": [{"key": "reserved", "effect": "NoSchedule"}]})
    tolerant = {"tolerations": [{"key": "reserved", "operator": "Exists"}]}
    assert needed(large, *NODES, *many(8, cpu=1)) == 2
    assert needed(large, *NODES, *many(8, tolerant, cpu=1)) == 1


def test_a_daemonset_counts_only_on_nodes_like_those_that_run_it():
    nodes = [node("large", cpu="16", labels={"size": "l"}), node("small", labels={"size": "s"})]
    agents = [
        pod(name, [container(cpu=cpu)], node=name, owner=("DaemonSet", name))
        for name, cpu in (("large", 4), ("small", 3))
    ]
    web = [each | {"spec": each["spec"] | {"nodeName": "large"}} for each in many(13, cpu=1)]
    assert needed(*nodes, *agents, *web) == 2
    assert needed(*nodes, *agents, *web[:12]) == 1


SMALL = {"name": "small", "cpu": 2, "memory": "8Gi", "hour": 0.1}
LARGE = {"name": "large", "cpu": 8, "memory": "32Gi", "hour": 0.42}


@pytest.mark.parametrize(
    ("pods", "candidates", "expected"),
    [
        (many(8, cpu=1), [SMALL, LARGE], ("small", 4)),
        (many(7, cpu=1) + many(1, name="agent", kind="DaemonSet", cpu=1), [SMALL, LARGE], ("large", 1)),
        (many(1, cpu=3), [SMALL, LARGE], ("large", 1)),
        (many(1, cpu=3), [SMALL], None),
        (many(9, cpu="10m"), [SMALL | {"pods": 2}, LARGE], ("large", 1)),
        (many(3, SPREAD, cpu="10m"), [LARGE], ("large", 3)),
        (many(1, {"nodeSelector": {TYPE: "own"}}, cpu=1), [SMALL], None),
        (many(2, resources={"requests": {GPU: 1}}), [SMALL, LARGE | {"gpus": 1}], ("large", 2)),
        (many(1, in_zone("a"), cpu=1), [SMALL | {"labels": {ZONE: "elsewhere"}}, LARGE], ("large", 1)),
    ],
)
def test_the_cheapest_candidate_that_holds_the_pods(pods, candidates, expected):
    assert best(*zonal(*"abc", status={"allocatable": {GPU: 2}}), *pods, candidates=candidates) == expected


def test_the_best_shape_is_for_the_advised_requests():
    found = best(*NODES, *many(4, cpu=4), candidates=[SMALL, LARGE], state=lambda c: with_history(0.4, GI, config=c))
    assert found == ("small", 1)


def test_a_spot_pool_takes_the_candidates_spot_prices():
    spot = node(labels={"karpenter.sh/capacity-type": "spot"})
    prices = {"spotInstanceTypes": {"large": 0.05}}
    assert best(spot, *many(1, cpu=1), candidates=[SMALL, LARGE], prices=prices) == ("large", 1)
    assert best(node(), *many(1, cpu=1), candidates=[SMALL, LARGE], prices=prices) == ("small", 1)


def using(count, cpu, memory):
    return [pod_usage(f"web-{number}", app=(cpu, memory)) for number in range(count)]


@pytest.mark.parametrize(
    ("requests", "usage", "expected"),
    [
        ({}, ("100m", "7Gi"), ("small", 4)),
        ({"cpu": "10m", "memory": "16Mi"}, ("1", "10Mi"), ("small", 2)),
        ({"cpu": "10m", "memory": "16Mi"}, ("100m", "15Gi"), ("large", 2)),
        ({"cpu": 2, "memory": "1Gi"}, ("100m", "2Gi"), ("small", 4)),
    ],
)
def test_without_advice_the_best_shape_holds_what_pods_use_above_their_requests(requests, usage, expected):
    other = pod("a-0", [container("one"), container("two")], owner=("Deployment", "a"))
    assert best(*NODES, other, *many(4, **requests), *using(4, *usage), candidates=[SMALL, LARGE]) == expected


def test_with_advice_a_burst_buys_no_larger_shape():
    objects = *NODES, *many(4, cpu=1, memory="2Gi"), *using(4, "1500m", "1Gi")
    assert best(*objects, candidates=[SMALL], state=lambda c: with_history(0.3, GI, config=c)) == ("small", 1)


@pytest.mark.parametrize(("cpu", "memory", "named"), [("1", "4Gi", 0), ("1100m", "1Gi", 1), ("100m", "5Gi", 1)])
def test_nodes_needed_says_when_the_pods_use_more_than_those_nodes_have(cpu, memory, named):
    metrics = scrape(*NODES, *many(4, cpu="10m"), *using(4, cpu, memory))
    assert metrics.value("node_pool_nodes_needed") == 1
    assert ("usageAboveRequests" in metrics.by("constraint", "node_pool_unmodelled_constraint_info")) == named


@pytest.mark.parametrize(
    ("candidates", "message"),
    [
        ([SMALL | {"cpu": 1930}], "1930.* cores to 8Gi of memory; check the units"),
        ([SMALL | {"cpu": "2Gi"}], "check the units"),
        ([SMALL | {"memory": "8Mi"}], "check the units"),
        ([SMALL, LARGE, SMALL | {"hour": 0.03}], "two candidates are named small"),
    ],
)
def test_a_candidate_with_a_slip_is_refused(candidates, message):
    with pytest.raises(ConfigError, match=message):
        settings_from({"packing": {"candidates": candidates}}, "config")
