"""After each fault, the exposition must come to equal that of an exporter that has just started."""

import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.exporter import fitgauge
from tests.lab.manifests import container, pod
from tests.lab.programs import program
from tests.lab.waiting import eventually
from tests.scrape import Scrape

pytestmark = pytest.mark.lab
POD_WATCH, POD_LIST, USAGE = r"v1/pods\?.*watch=", r"v1/pods\?(?!.*watch=)", "metrics.k8s.io"
# What history, the ledger or the daemon's own life gives.
OWN = "process_.*,fitgauge_(tick|last_tick|history|source_last)_.*,.*_(history|p95|peak|saved|request_change)_.*"
COMMON = ("--detail=pod", f"--metric-denylist={OWN}")
FROM_THE_LEDGER = ("RequestReverted", "RegressedAfterResize")


def comparable(scrape):
    samples = (each for each in scrape.samples if each.labels.get("reason") not in FROM_THE_LEDGER)
    return {(each.name, *sorted(each.labels.items())): each.value for each in samples}


class Scene:
    def __init__(self, sandbox):
        self.sandbox, self.node, self.proxy = sandbox, sandbox.add_node(cpu=64, pods=2000), sandbox.proxy()
        self.config = sandbox.folder / "config.yaml"
        self.config.write_text("classification: {smoothUsage: false}")
        self._serials, self.pods = itertools.count(), []
        self.add()

    def start(self, *flags, usage="none", **options):
        """Without usage unless asked: metrics-server takes 20 s to see a new pod."""
        self.flags = (*COMMON, f"--config={self.config}", f"--usage-source={usage}")
        options = {"server": self.proxy, "interval": "300ms"} | options
        self.exporter = self.sandbox.exporter(*self.flags, "--watch-timeout=4s", *flags, **options)
        return self.exporter

    def add(self, **more):
        self.pods.append(f"p{next(self._serials)}")
        self.sandbox.create(pod(self.pods[-1], container(cpu="100m", memory="64Mi"), node=self.node, **more))

    def change(self):
        self.add()
        self.sandbox.delete("Pod", self.pods.pop(0))

    def converges(self):
        def same():
            fresh = Scrape(fitgauge("metrics", f"--kubeconfig={self.sandbox.lab.kubeconfig}", *self.flags))
            assert set(fresh.by("source", "source_up").values()) == {1}
            assert sorted(fresh.by("pod", "pod_cpu_request_cores", namespace=self.sandbox.namespace)) == sorted(
                self.pods
            )
            ours, expected = comparable(self.exporter.scrape()), comparable(fresh)
            assert not sorted(ours.keys() ^ expected.keys())
            assert ours == pytest.approx(expected, rel=0.02)

        eventually(same, timeout=120)
        assert "Traceback" not in self.exporter.log()


@pytest.fixture
def scene(sandbox):
    return Scene(sandbox)


def test_the_api_server_is_killed_and_restarted(scene, sandbox, lab):
    server = sandbox.start(lab.another_api_server())
    exporter = scene.start(server=server)
    server.kill()
    exporter.until(lambda m: m.value("data_stale") == 1)
    scene.change()
    server.start()
    scene.converges()


def test_etcd_is_compacted_under_a_watch_and_under_a_paged_list(scene, sandbox, lab):
    # Without its cache, the API server answers from etcd, and so feels a compaction at once.
    scene.proxy = proxy = sandbox.proxy(sandbox.start(lab.another_api_server("--watch-cache=false")))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(sandbox.create, (pod(f"gated-{n}", schedulingGates=[{"name": "lab"}]) for n in range(520))))
    with proxy.delay("continue=") as held:
        exporter = scene.start(wait=False)
        eventually(lambda: held.hits)
        scene.change()
        lab.etcd.compact()
    exporter.start()
    assert held.hits[0].status == 410
    scene.converges()

    with proxy.delay(POD_WATCH) as held:
        proxy.drop_watches(POD_WATCH)
        eventually(lambda: held.hits)
        scene.change()
        lab.etcd.compact()
    scene.converges()
    assert held.hits[0].error_codes == [410]


def test_only_the_first_list_comes_from_the_cache_and_it_gives_way_when_too_old(scene, sandbox):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(sandbox.create, (pod(f"gated-{n}", schedulingGates=[{"name": "lab"}]) for n in range(520))))
    scene.start()
    assert [each.query["limit"] for each in scene.proxy.requests(POD_LIST)][:2] == ["500", "500"]
    scene.converges()
    scene.exporter.kill()

    since = time.monotonic()
    scene.proxy.refuse(r"v1/pods\?.*continue=", 410, times=1)
    scene.start()
    scene.converges()
    cached = ["resourceVersion" in each.query for each in scene.proxy.requests(POD_LIST, since)]
    assert cached == [True, False, False, False]


def test_a_watch_goes_silent_and_a_stream_is_cut_mid_event(scene):
    scene.start()
    eventually(lambda: scene.proxy.silence_watches(POD_WATCH))
    scene.change()
    scene.converges()

    def cut():
        watches = scene.proxy.cut_next_event(POD_WATCH)
        scene.change()
        time.sleep(0.3)
        return any(each.was_cut for each in watches)

    eventually(cut)
    scene.converges()


def test_retry_after_is_honoured(scene):
    scene.start()
    refusals = scene.proxy.refuse(POD_WATCH, 429, retry_after=2, times=2)
    scene.proxy.drop_watches(POD_WATCH)
    eventually(lambda: len(refusals.hits) == 2)
    scene.change()
    scene.converges()
    assert refusals.hits[1].time - refusals.hits[0].time >= 2


def test_a_token_expires(scene, sandbox, lab, tmp_path):
    account = sandbox.account()
    (token := tmp_path / "token").write_text(account.expiring_token(8))
    exporter = scene.start(kubeconfig=lab.write_kubeconfig(scene.proxy.url, tokenFile=token))
    exporter.until(lambda m: m.value("source_up", source="pods") == 0)
    assert "no working credentials" in exporter.log()
    scene.change()
    token.write_text(account.token)
    scene.converges()


def test_a_permission_is_revoked_and_granted_again(scene, sandbox):
    account = sandbox.account()
    exporter = scene.start(kubeconfig=account.kubeconfig(scene.proxy))
    account.allow_all(without=["pods", "nodes"])
    exporter.until(lambda m: set(m.by("permission", "source_missing_permission")) == {"list pods", "list nodes"})
    scene.change()
    account.allow_all()
    scene.converges()


def test_metrics_server_is_empty_missing_down_slow_or_stale(scene, sandbox):
    sandbox.wait_measured(1)
    exporter, proxy = scene.start(usage="metrics-api"), scene.proxy

    def aged(answer):
        return answer | {"items": [item | {"timestamp": "2020-01-01T00:00:00Z"} for item in answer["items"]]}

    for fault, advice in (
        (lambda: proxy.rewrite(USAGE, lambda answer: answer | {"items": []}), "has no samples"),
        (lambda: proxy.refuse(USAGE, 404), "Install metrics-server"),
        (lambda: proxy.refuse(USAGE, 503), "does not answer"),
        (lambda: proxy.delay(USAGE), "does not answer"),
        (lambda: proxy.rewrite(USAGE, aged), "only old samples"),
    ):
        exporter.until(lambda m: m.select("workload_cpu_usage_cores"))
        logged = len(exporter.log())
        with fault():
            metrics = exporter.until(lambda m: not m.select("workload_cpu_usage_cores"))
            assert metrics.value("workload_cpu_request_cores") == 0.1
            assert not metrics.select("node_classification", basis="usage")
            assert sum(advice in line and "level=warning" in line for line in exporter.log()[logged:].splitlines()) == 1
    scene.converges()


def test_the_clock_steps(scene, sandbox, tmp_path):
    sandbox.wait_measured(1)
    (offset := tmp_path / "offset").write_text("+0")
    faked = {"LD_PRELOAD": program("libfaketime"), "FAKETIME_TIMESTAMP_FILE": offset, "FAKETIME_NO_CACHE": 1}
    exporter = scene.start(
        usage="metrics-api", env=faked | {"FAKETIME_DONT_FAKE_MONOTONIC": 1, "FAKETIME_FORCE_MONOTONIC_FIX": 0}
    )
    for step in ("+3h", "-3h"):
        exporter.until(lambda m: m.select("workload_cpu_usage_cores"))
        offset.write_text(step)
        exporter.until(lambda m: not m.select("workload_cpu_usage_cores"))
        assert exporter.get("/healthz").status == 200
        offset.write_text("+0")
    scene.converges()


def test_in_an_outage_data_is_stale_nothing_is_learned_and_the_server_sees_back_off(scene, sandbox):
    sandbox.wait_measured(1)
    exporter = sandbox.exporter(server=scene.proxy, interval="300ms")
    exporter.until(lambda m: m.value("workload_history_seconds") > 0)
    with scene.proxy.refuse("", 503) as outage:
        scene.proxy.drop_watches()
        first = exporter.until(lambda m: m.value("data_stale") == 1)
        sandbox.resize(scene.pods[0], container(cpu="200m", memory="64Mi"))
        attempts = eventually(
            lambda: len(hits := [h.time for h in outage.hits if h.path == "/api/v1/pods"]) >= 4 and hits
        )
        last = exporter.scrape()
    assert exporter.get("/healthz").status == 200
    assert attempts[3] - attempts[2] > attempts[1] - attempts[0] >= 0.8
    for name in ("workload_history_seconds", "workload_cpu_request_cores"):
        assert last.value(name) == first.value(name) is not None
    assert not last.select("workload_cpu_usage_cores") + last.select("workload_request_change_timestamp_seconds")
    exporter.until(lambda m: m.select("workload_request_change_timestamp_seconds", resource="cpu"))


@pytest.mark.parametrize(
    ("seed", "steps"), [(1, 60), *(pytest.param(seed, 400, marks=pytest.mark.long) for seed in (2, 3, 4))]
)
def test_a_random_walk_with_faults(scene, sandbox, lab, seed, steps):
    seeded, proxy = random.Random(seed), scene.proxy
    scene.start()

    def outage():
        proxy.down()
        scene.change()
        proxy.up()

    def annotate():
        marks = {"cluster-autoscaler.kubernetes.io/safe-to-evict": seeded.choice(["true", "false"])}
        sandbox.patch("Pod", seeded.choice(scene.pods), {"metadata": {"annotations": marks}})

    def reuse_a_name():
        sandbox.delete("Pod", name := seeded.choice(scene.pods))
        sandbox.create(pod(name, container(cpu="300m", memory="64Mi"), node=scene.node))

    def resize():
        sandbox.resize(seeded.choice(scene.pods), container(cpu=f"{seeded.randint(1, 9)}00m", memory="64Mi"))

    faults = [
        outage,
        lab.etcd.compact,
        proxy.drop_watches,
        lambda: proxy.silence_watches(POD_WATCH),
        lambda: proxy.cut_next_event(POD_WATCH, seeded.random()),
        lambda: proxy.refuse(POD_WATCH, seeded.choice([410, 429, 500]), times=1),
        lambda: proxy.refuse(POD_LIST, 503, times=1),
    ]
    for step in range(1, steps + 1):
        seeded.choice(faults if seeded.random() < 0.15 else [scene.add, scene.change, annotate, reuse_a_name, resize])()
        scene.exporter.scrape()  # which refuses a doubled series
        if step % 100 == 0 or step == steps:
            proxy.lift_all()  # refusals that no request has met yet would go on for minutes, one to a back-off
            scene.converges()
