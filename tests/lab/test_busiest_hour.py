"""Nodes needed from a real store's past. Each case has a pool of its own, and each of its pods fills a node."""

import pytest

from tests.builders import MI, cli, container, manifest, node, pod, saved, stamp
from tests.lab.past import NOW, Past, victoria_metrics
from tests.scrape import Scrape

pytestmark = pytest.mark.lab
HOUR, DAY = 3600, 86400
NIGHT = NOW - 12 * HOUR
OLD, NEW = "7c9d8b5f4", "5d4b9c7f6"
# By pool: the kind, the replicas that run now, the first and last second of each pod that is gone, and the nodes.
CASES = {
    "in-a-row": ("CronJob", 0, [(NIGHT + 60 * n, NIGHT + 60 * n + 60) for n in range(120)], 1),
    "two-lanes": ("CronJob", 0, [(NIGHT + 60 * n, NIGHT + 60 * n + 120) for n in range(30)], 2),
    "side-by-side": ("CronJob", 0, [(NIGHT + 630, NIGHT + 720)] * 6, 6),
    "at-midnight": ("CronJob", 0, [(NIGHT - 60, NIGHT + 120)] * 5, 5),
    "long-in-a-row": ("CronJob", 0, [(NIGHT + 1800 * n, NIGHT + 1800 * n + 1800) for n in range(4)] * 3, 3),
    "replaced": ("Deployment", 4, [(NOW - DAY, NOW - 2 * HOUR + 60)] * 4, 4),
    "churning": (
        "Deployment",
        2,
        [(NOW - 2 * HOUR - 600 * (n + 1), NOW - 2 * HOUR - 600 * n) for n in range(9)] * 2,
        2,
    ),
    "scaled-in": ("Deployment", 1, [(NIGHT, NIGHT + HOUR)] * 7, 7),
    "asleep": ("Deployment", 0, [(NIGHT, NIGHT + HOUR)] * 3, 3),
}


def world():
    past, objects = Past(), []
    for name, (kind, running, gone, _) in CASES.items():
        box, selector = container(cpu=3), {"nodeSelector": {"case": name}}
        template = {"template": {"spec": {"containers": [box]} | selector}}
        objects.append(node(name, pool=name, labels={"case": name}))
        if kind == "CronJob":
            objects.append(manifest("batch/v1", kind, name, spec={"jobTemplate": {"spec": template}}))
        else:
            objects.append(manifest("apps/v1", kind, name, spec=template | {"replicas": running}))
        for number in range(running):
            own = f"{name}-{NEW}-bcdf{number}"
            objects.append(pod(own, [box], node=name, owner=(kind, name), created=NOW - 2 * HOUR, spec=selector))
            past.life(own, range(NOW - 2 * HOUR, NOW + 1, 30), 1, 100 * MI)
        for number, (first, last) in enumerate(gone):
            owner = ("Job", f"{name}-{first // 60}") if kind == "CronJob" else ("ReplicaSet", f"{name}-{OLD}")
            past.life(f"{owner[1]}-z{number:04}", range(first, last + 1, 30), 1, 100 * MI, owner=owner)
    return past, objects


@pytest.mark.parametrize("store", [Past.prometheus, pytest.param(victoria_metrics, marks=pytest.mark.long)])
def test_nodes_are_needed_for_the_pods_that_ran_at_once(store, tmp_path):
    past, objects = world()
    flags = "--from", saved(tmp_path / "cluster.json", *objects), "--now", stamp(NOW)
    with store(past, tmp_path) as server:
        metrics = Scrape(cli("metrics", *flags, "--prometheus.url", server.url).stdout)
    needed = metrics.by("node_pool", "node_pool_nodes_needed", sizing="current")
    assert needed == {name: case[-1] for name, case in CASES.items()}
