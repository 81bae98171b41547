"""A real Prometheus as the source of history and of live usage."""

import numpy as np
import pytest

from fitgauge import engine
from fitgauge.model.usage import ContainerUsage
from fitgauge.sources.files.traces import trace_pod, trace_snapshot
from tests import builders
from tests.lab.exporter import Exporter, fitgauge
from tests.lab.manifests import container, pod
from tests.lab.monitoring import Prometheus
from tests.lab.past import NOW
from tests.lab.processes import run
from tests.lab.programs import program
from tests.scrape import Scrape

pytestmark = pytest.mark.lab
DAY, STEP, MI = 86400, 100, 2**20
TIMES = np.arange(NOW - 14 * DAY + 600, NOW + 1, STEP)
ADVICE = ("workload_cpu_recommended_cores", "workload_memory_recommended_bytes")


def trace(seed, cores, mib):
    noise = np.random.default_rng(seed).normal(0, 0.08, (2, len(TIMES)))
    memory = mib * MI * (1 + noise[1] / 4)
    memory[seed * 1000] *= 1.7  # one sample, long ago, in a pod that is gone
    return cores * (1 + 0.4 * np.sin(TIMES / DAY * 2 * np.pi) + noise[0]), memory


TRACES = {"api": trace(1, 0.5, 400), "api-worker": trace(2, 2, 3000)}
# The three pods that each has had. Only kube_pod_owner tells whose `renamed` was.
PODS = {
    "api": ["renamed", "api-7c9d8b5f4-x7k2p", "api-5d4b9c7f6-now"],
    "api-worker": ["api-worker-66d8b5f4-bbbbb", "api-worker-7c9d8b5f4-x7k2p", "api-worker-5d4b9c7f6-now"],
}


def open_metrics():
    def lines(name, labels, times, values):
        text = ",".join(
            f'{key}="{value}"' for key, value in ({"namespace": "shop", "cluster": "prod"} | labels).items()
        )
        return (f"{name}{{{text}}} {value} {at}\n" for at, value in zip(times, values, strict=True))

    lives = np.array_split(np.arange(len(TIMES)), 3)
    for workload, (cpu, memory) in TRACES.items():
        for name, life in zip(PODS[workload], lives, strict=True):
            labels = {"pod": name, "container": "app", "id": f"/{name}"}
            yield from lines("container_cpu_usage_seconds_total", labels, TIMES[life], (cpu[life] * STEP).cumsum())
            yield from lines("container_memory_working_set_bytes", labels, TIMES[life], memory[life])
    for decoy in ({"container": ""}, {"cluster": "staging"}, {"pod": "api-redis-x7k2p"}):
        labels = {"pod": PODS["api"][2], "container": "app"} | decoy
        yield from lines("container_memory_working_set_bytes", labels, TIMES[-50:], [9000 * MI] * 50)
    owner = {"pod": "renamed", "owner_kind": "ReplicaSet", "owner_name": "api-9c9d8b5f4"}
    yield from lines("kube_pod_owner", owner, TIMES[lives[0]], np.ones(len(lives[0])))
    yield "# EOF\n"


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backfill")
    (folder / "samples").write_text("".join(open_metrics()))
    run(
        program("promtool"),
        "tsdb",
        "create-blocks-from",
        "openmetrics",
        "--max-block-duration=200h",
        folder / "samples",
        folder / "data",
    )
    pods = [builders.pod(names[2], owner=("Deployment", name), created=NOW - DAY) for name, names in PODS.items()]
    with Prometheus(folder, data_folder=folder / "data") as server:
        saved = builders.saved(folder / "pods.json", *pods)
        yield (
            f"--from={saved}",
            f"--now={builders.stamp(NOW)}",
            f"--prometheus.url={server.url}",
            '--prometheus.selector=cluster="prod"',
        )


def test_backfill_gives_the_advice_of_having_watched(flags):
    state, pods = builders.new_state(), [trace_pod(name) for name in TRACES]
    for index, at in enumerate(TIMES.tolist()):
        samples = {name: ContainerUsage(cpu[index], memory[index]) for name, (cpu, memory) in TRACES.items()}
        assessment = engine.step(state, trace_snapshot(at, pods, samples))
    watched, filled = builders.exposition_of(assessment), Scrape(fitgauge("metrics", *flags))
    for name in ADVICE:
        assert filled.by("workload", name) == pytest.approx(watched.by("workload", name), rel=0.05)
    assert filled.by("workload", "workload_memory_peak_bytes") == pytest.approx(
        {n: m.max() for n, (_, m) in TRACES.items()}, rel=1e-3
    )


def test_the_daemon_fills_in_the_background_and_a_restart_counts_nothing_twice(flags, tmp_path):
    results = []
    for _ in range(2):
        with Exporter(tmp_path, *flags, f"--state-dir={tmp_path / 'state'}") as daemon:
            metrics = daemon.until(lambda m: m.value("backfill_progress_ratio") == 1)
            results.append(
                [
                    metrics.by("workload", name)
                    for name in ("workload_history_seconds", "workload_cpu_p95_cores", *ADVICE)
                ]
            )
            assert daemon.stop() == 0
    assert results[0] == results[1]
    assert results[0][0]["api"] == pytest.approx(14 * DAY, rel=0.01)


def test_prometheus_as_the_live_source_counts_a_restarted_container_once(sandbox, lab):
    node = sandbox.add_node()
    sandbox.set_usage("web", cpu="200m", memory="900Mi", throttled="0.5")
    sandbox.create(pod("web", container(cpu="100m", cpu_limit="200m"), node=node))
    kubelet = lab.kubelets.nodes[node].server
    job = {
        "job_name": "cadvisor",
        "scheme": "https",
        "metrics_path": "/metrics/cadvisor",
        "tls_config": {"ca_file": lab.ca.file},
        "authorization": {"credentials": sandbox.account().token},
        "static_configs": [{"targets": [f"{kubelet.host}:{kubelet.port}"], "labels": {"node": node}}],
    }
    prometheus = sandbox.prometheus(config={"scrape_configs": [job]})
    exporter = sandbox.exporter("--usage-source=prometheus", f"--prometheus.url={prometheus.url}")
    metrics = exporter.until(lambda m: m.value("workload_cpu_usage_cores") == pytest.approx(0.2, rel=0.02))
    assert metrics.value("workload_cpu_throttled_ratio") == pytest.approx(0.5, abs=0.15)
    assert metrics.value("node_memory_usage_bytes") == (900 + 512) * MI

    sandbox.restart("web")
    sandbox.set_usage("web", memory="100Mi")
    exporter.until(lambda m: m.value("workload_memory_usage_bytes") == 100 * MI, timeout=30)
    prometheus.kill()
    metrics = exporter.until(lambda m: m.value("source_up", source="prometheus") == 0)
    assert (metrics.value("workload_memory_usage_bytes"), metrics.value("workload_cpu_request_cores")) == (None, 0.1)
