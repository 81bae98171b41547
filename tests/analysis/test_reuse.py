"""What a tick takes over from the one before must never show in a scrape."""

import gzip
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from fitgauge import engine
from fitgauge.analysis.nodes.budgets import BudgetIndex
from fitgauge.analysis.sizing import advice
from fitgauge.metrics import writer
from fitgauge.metrics.exposition import Exposition, ExpositionSettings
from fitgauge.web.sending import OpenGzip
from tests import builders as b
from tests.builders import MI, NOW

NAMES = ("web", "api", "db", "report")
CONFIG = {
    "advice": {"rules": [{"match": {"workload": "db"}, "profile": "conservative"}]},
    "teams": {"labels": ["team"]},
    "prices": {"cpuCoreHour": 0.03, "memoryGibHour": 0.004},
}
EVICTED = {"phase": "Failed", "reason": "Evicted", "message": "The node was low on resource: memory."}
BY_LABEL = CONFIG | {"advice": {"rules": [{"match": {"selector": "team=b"}, "profile": "aggressive"}]}}


@dataclass
class Replica:
    workload: str
    name: str
    node: str | None
    created: float = NOW - 7200
    cpu: str = "1"
    memory: str = "1Gi"
    team: str = "a"
    phase: str = "Running"
    annotations: dict = field(default_factory=dict)
    oom_at: float | None = None
    evicted: bool = False
    deleted_at: float | None = None
    used: tuple[float, int] = (0.2, 300)

    def objects(self, now):
        probe = {"livenessProbe": {"tcpSocket": {"port": 80}}}
        containers = [b.container("app", self.cpu, self.memory, None, self.memory, **probe)]
        usage = {"app": (str(self.used[0]), f"{self.used[1]}Mi")}
        if self.workload == "api":
            containers.append(b.container("istio-proxy", "100m", "128Mi"))
            usage["istio_proxy"] = ("10m", "50Mi")
        yield b.pod(
            self.name,
            containers,
            statuses=[b.status(started=self.oom_at or self.created, oom_at=self.oom_at)],
            node=self.node,
            owner=("Deployment", self.workload),
            phase=self.phase,
            labels={"team": self.team},
            annotations=self.annotations,
            created=self.created,
            status=EVICTED if self.evicted else {},
            metadata={"deletionTimestamp": b.stamp(self.deleted_at)} if self.deleted_at else {},
        )
        yield b.pod_usage(self.name, time=now, **usage)


class Cluster:
    """Each method whose name is in EVENTS changes one thing."""

    def __init__(self, seed):
        self.random, self.now = random.Random(seed), NOW
        self.nodes = {f"n{n}": {"pool": "ab"[n % 2]} for n in range(4)}
        self.pods = [Replica(name, f"{name}-{n}", f"n{(n + len(name)) % 4}") for name in NAMES for n in range(4)]
        self.others = {}

    def snapshot(self, config):
        self.now += 30
        nodes = [b.node(name, **own) for name, own in self.nodes.items()]
        pods = [each for pod in self.pods for each in pod.objects(self.now)]
        return b.snapshot(*nodes, *pods, *self.others.values(), time=self.now, config=config)

    def toggle(self, manifest):
        key = manifest["kind"], manifest["metadata"]["name"]
        if self.others.pop(key, None) is None:
            self.others[key] = manifest

    def replicas(self, pod):
        return [each for each in self.pods if each.workload == pod.workload]

    def replace_pod(self, pod):
        self.pods.remove(pod)
        self.pods.append(Replica(**vars(pod) | {"name": f"{pod.name}x", "created": self.now, "oom_at": None}))

    def scale_up(self, pod):
        node = self.random.choice([*self.nodes, None])
        self.pods.append(Replica(pod.workload, f"{pod.workload}-{self.random.random()}", node, self.now))

    def scale_to_zero(self, pod):
        if len({each.workload for each in self.pods}) > 2:
            self.pods = [each for each in self.pods if each.workload != pod.workload]
            template = {"spec": {"containers": [b.container("app", "2", "2Gi")]}}
            self.toggle(b.manifest("apps/v1", "Deployment", pod.workload, spec={"replicas": 0, "template": template}))

    def end(self, pod):
        pod.deleted_at = self.now

    def finish(self, pod):
        pod.phase = "Succeeded"

    def peak(self, pod):
        pod.used = (self.random.randint(1, 20) / 10, self.random.randint(300, 900))

    def kill(self, pod):
        pod.oom_at = self.now

    def evict(self, pod):
        pod.evicted = True

    def resize_one(self, pod):
        pod.memory = self.random.choice(["400Mi", "2Gi"])

    def resize_all(self, pod):
        cpu = self.random.choice(["100m", "500m", "2"])
        for each in self.replicas(pod):
            each.cpu = cpu

    def annotate(self, pod):
        floor = self.random.choice(["700m", "900m", "bad"])
        for each in self.replicas(pod):
            each.annotations = {"fitgauge.io/min-cpu": floor}

    def relabel(self, pod):
        for each in self.replicas(pod):
            each.team = "b" if each.team == "a" else "a"

    def autoscale(self, pod):
        resource = self.random.choice(["cpu", "memory"])
        metrics = [{"resource": {"name": resource, "target": {"averageUtilization": 50}}}]
        spec = {"scaleTargetRef": {"kind": "Deployment", "name": pod.workload}, "maxReplicas": 4, "metrics": metrics}
        self.toggle(b.manifest("autoscaling/v2", "HorizontalPodAutoscaler", pod.workload, spec=spec))

    def adopt(self, pod):
        owners = {"ownerReferences": [{"kind": "Rollout", "name": pod.workload, "controller": True}]}
        self.toggle(b.manifest("apps/v1", "ReplicaSet", f"{pod.workload}-5d4b9c7f6", metadata=owners))

    def limit(self, _):
        self.toggle(b.limit_range(min={"cpu": "400m"}))

    def ration(self, _):
        amounts = {"requests.memory": "16Gi"}
        self.toggle(b.manifest("v1", "ResourceQuota", "all", status={"hard": amounts, "used": amounts}))

    def protect(self, _):
        self.toggle(b.budget(selector={"matchLabels": {"team": "a"}}))

    def move_node(self, _):
        self.random.choice(list(self.nodes.values()))["pool"] = self.random.choice("abc")

    def shrink_node(self, _):
        self.random.choice(list(self.nodes.values()))["memory"] = self.random.choice(["1Gi", "16Gi"])

    def lose_node(self, _):
        if self.nodes.pop("n3", None) is None:
            self.nodes["n3"] = {"pool": "b"}

    def wait(self, _):
        self.now += 240


EVENTS = """scale_up scale_to_zero end finish peak kill evict resize_one resize_all annotate relabel autoscale adopt
limit ration protect move_node shrink_node lose_node wait""".split()  # noqa: SIM905


def state_with_history(config):
    state = b.new_state(config)
    for name in NAMES:
        b.with_history(0.2, 300 * MI, state=state, key=("shop", "Deployment", name, "app"))
    return b.with_history(0.01, 50 * MI, state=state, key=("shop", "Deployment", "api", "istio-proxy"))


def play(seed, config):
    """Every event twice, with replicas replaced in between."""
    cluster = Cluster(seed)
    for event in cluster.random.sample(EVENTS * 2, 2 * len(EVENTS)):
        for name in ("replace_pod", event):
            getattr(cluster, name)(cluster.random.choice(cluster.pods))
            yield name, cluster.snapshot(config)


class Daemon:
    def __init__(self, config):
        self.state, self.exposition, self.gzip = state_with_history(config), Exposition(ExpositionSettings()), None

    def tick(self, snapshot):
        assessment = engine.with_packing(engine.step(self.state, snapshot))
        self.gzip = OpenGzip(self.exposition.sections(assessment), self.gzip)
        return gzip.decompress(b"".join(self.gzip.ending_with(b"")))


@pytest.mark.parametrize(("seed", "config"), [(10, CONFIG), (2, CONFIG), (3, BY_LABEL)])
def test_each_scrape_is_that_of_an_engine_that_reuses_nothing(seed, config):
    daemon, forgetful, rosters = Daemon(config), state_with_history(config), []
    for event, snapshot in play(seed, config):
        forgetful.tables, forgetful.advice, forgetful.budgets = None, None, BudgetIndex()
        assessment = engine.with_packing(engine.step(forgetful, snapshot))
        expected = b"".join(Exposition(ExpositionSettings()).text(assessment))
        assert sorted(daemon.tick(snapshot).splitlines()) == sorted(expected.splitlines()), event
        rosters.append(daemon.state.tables.roster)
    assert 5 < len(set(rosters)) < len(rosters) / 2  # both ways were taken


def test_a_replaced_pod_has_nothing_sized_again_and_no_advice_written_again(monkeypatch):
    cluster, daemon, calls = Cluster(0), Daemon(CONFIG), Counter()
    for _ in range(3):
        daemon.tick(cluster.snapshot(CONFIG))
    size, lines = advice._size, writer._lines
    monkeypatch.setattr(advice, "_size", lambda *args: calls.update(["sized"]) or size(*args))
    monkeypatch.setattr(writer, "_lines", lambda *args: calls.update([args[0].metric.short_name]) or lines(*args))
    cluster.replace_pod(cluster.pods[0])
    cluster.pods[0].used = (0.1, 200)
    daemon.tick(cluster.snapshot(CONFIG))
    assert calls["workload_cpu_usage_cores"] == 1
    assert not {"sized", "workload_cpu_recommended_cores", "workload_cpu_request_cores"} & set(calls)
