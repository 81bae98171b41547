"""On a node of 16Gi, with no headroom: DaemonSets' raises can take half, so a pod of up to 8Gi always has room."""

import pytest

from fitgauge.analysis.sizing.rivals import rivals_of
from fitgauge.sources.prometheus.naming import namings
from tests.builders import GI, assess, container, manifest, node, pod, snapshot, with_history

QUOTA = manifest("v1", "ResourceQuota", "all", spec={"hard": {"memory": "64Gi"}}, status={"hard": {"memory": "64Gi"}})


@pytest.mark.parametrize(
    ("kind", "used", "more", "rivals"),
    [
        ("Deployment", 1, [QUOTA], "none"),
        ("Deployment", 5, [], "none"),
        ("Deployment", 5, [QUOTA], "namespace"),
        ("Deployment", 9, [], "cluster"),
        ("DaemonSet", 1, [], "none"),
        ("DaemonSet", 3, [], "cluster"),
    ],
)
def test_only_a_raise_that_shares_room_has_rivals(kind, used, more, rivals):
    state = with_history(0.1, used * GI, key=("shop", kind, "web", "app"))
    own = pod(containers=[container(cpu=1, memory="2Gi")], owner=(kind, "web"))
    assessment = assess(node(), own, *more, state=state)
    assert rivals_of(lambda _: True, assessment.advice, assessment.snapshot, 0) == rivals
    assert rivals_of(lambda _: False, assessment.advice, assessment.snapshot, 0) == "none"


@pytest.mark.parametrize(
    ("name", "owner", "labels", "prefix"),
    [
        ("web-5d4b9c7f6-bcdfg", ("Deployment", "web"), {}, "web-"),
        ("x" * 58 + "bcdfg", ("DaemonSet", "x" * 70), {}, "x" * 48),
        ("debug", None, {}, "debug"),
        ("broker-0", ("Kafka", "events"), {}, ""),
        ("etl-17-bcdfg", ("Job", "etl-17"), {"pipeline": "etl"}, ""),
    ],
)
def test_pods_are_known_by_their_names_only_where_those_come_from_the_workloads(name, owner, labels, prefix):
    config = {"workloads": {"groupByLabels": ["pipeline"]}}
    [naming] = namings(snapshot(pod(name, owner=owner, labels=labels), config=config), ["pipeline"])
    assert naming.prefix_of(naming.pods[name]) == prefix
