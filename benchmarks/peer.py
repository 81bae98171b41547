"""fitgauge beside kube-state-metrics: `python -m benchmarks.peer PATH-OF-KUBE-STATE-METRICS [PODS]`.

Both read a real API server, and fitgauge a real metrics-server too. Starts are timed one program at a time, in
rounds. Then all run together. 1% of the pods are replaced before each round of starts, and every 30 s after that.
"""

import compileall
import random
import shutil
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

import fitgauge
from benchmarks import population
from benchmarks.measure import count_series, cpu_seconds, peak_mib, timed_get
from tests.lab.cluster import Lab
from tests.lab.control_plane import METRICS_API
from tests.lab.exporter import Exporter
from tests.lab.processes import Process, free_port
from tests.lab.waiting import eventually

STARTS, ROUNDS, ROUND_SECONDS, SETTLE_SECONDS = 15, 12, 30, 3
SIZING_FAMILIES = (
    "kube_pod_container_resource_requests,kube_pod_container_resource_limits,kube_pod_owner,kube_pod_info,"
    "kube_pod_status_phase,kube_node_status_allocatable"
)
PEER, OURS = "kube-state-metrics", "fitgauge"
TARGETS = {"Peak memory (MiB)": 0.25, "Scrape (ms)": 0.005, "Series": 0.25, "CPU in 30 s (ms)": 0.45, "Start (s)": 0.9}


class MovingUsage:
    """Each reading differs, as in a real cluster. fitgauge would not write the text of a constant one again."""

    page_cache = throttled = 0

    def __init__(self, manifest: dict, container: str) -> None:
        number = int(manifest["metadata"]["labels"]["app"].split("-")[1])
        self._cores, self._bytes = population.typical_usage(number, container)

    @property
    def cpu(self) -> float:
        return self._cores * random.uniform(0.9, 1.05)

    @property
    def memory(self) -> int:
        return int(self._bytes * random.uniform(0.98, 1))


def populate(lab: Lab, pods: int) -> None:
    def deploy(number: int) -> None:
        """No controller runs to give it a status."""
        namespace, name = population.workload(number)
        lab.api.create(population.deployment(number))
        status = {"status": {"observedGeneration": 1, "replicas": population.REPLICAS}}
        lab.api.patch("Deployment", name, status, namespace, subresource="status")

    lab.kubelets.default_usage = MovingUsage
    for number in range(pods // population.PODS_A_NODE):
        lab.kubelets.add_node(f"node-{number}", cpu=16, memory="64Gi", labels=population.node_labels(number))
    for number in range(population.NAMESPACES):
        lab.create_namespace(population.workload(number)[0])
    workloads = range(pods // population.REPLICAS)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(deploy, workloads))
        list(pool.map(lambda n: lab.api.create(population.replica_set(n)) and None, workloads))
        list(pool.map(lambda n: lab.api.create(population.budget(n)) and None, workloads[::10]))
        list(pool.map(lambda n: lab.api.create(population.pod(n, pods)) and None, range(pods)))
    eventually(lambda: len(lab.api.request("GET", f"{METRICS_API}/pods")["items"]) == pods, timeout=900, interval=10)


def programs(lab: Lab, peer: str, pods: int) -> dict[str, Process]:
    def theirs(*flags: str) -> Process:
        port = free_port()
        listening = [
            "--host=127.0.0.1",
            f"--port={port}",
            "--telemetry-host=127.0.0.1",
            f"--telemetry-port={free_port()}",
        ]
        process = Process(
            [peer, f"--kubeconfig={lab.kubeconfig}", "--resources=pods,nodes", *listening, *flags],
            lab.folder / f"{port}.log",
        )
        process.address, process.complete = f"127.0.0.1:{port}", lambda text: text.count(b"\nkube_pod_owner{") >= pods
        return process

    def ours(*flags: str, config: dict | None = None) -> Process:
        config = population.EVERY_FEATURE | (config or {})
        state = shutil.copytree(lab.folder / "history", lab.folder / lab.unique("state"))
        process = Exporter(
            lab.folder, f"--kubeconfig={lab.kubeconfig}", f"--state-dir={state}", *flags, interval="30s", config=config
        )
        needed = (b"workload_cpu_usage_cores", b"workload_cpu_recommended_cores")
        process.complete = lambda text: all(text.count(b"\nfitgauge_" + name) >= pods * 0.3 for name in needed)
        return process

    population.write_history(lab.folder / "history", pods)
    return {
        PEER: theirs(),
        "with an allow-list": theirs(f"--metric-allowlist={SIZING_FAMILIES}"),
        OURS: ours(),
        "--detail pod": ours("--detail=pod"),
        "over three pools": ours(config={"nodePools": {"labels": [population.SPREAD_LABEL]}}),
    }


def seconds_to_start(process: Process) -> float:
    """Until the end of the first scrape that has every pod. Both are asked for plain text, five times a second."""
    started = time.perf_counter()
    process.start(wait=False)
    process.wait_until(lambda: process.complete(timed_get(process.address, "/metrics", "identity")[2]), interval=0.2)
    return time.perf_counter() - started


def replace_one_percent(lab: Lab, pods: int, round_number: int) -> None:
    for number in range(round_number, pods, 100):
        manifest = population.pod(number, pods, generation=1)
        lab.api.delete("Pod", population.pod_name(number), manifest["metadata"]["namespace"])
        lab.api.create(manifest)


def time_starts(lab: Lab, running: dict[str, Process], pods: int) -> dict[str, list[float]]:
    """In shuffled order: the API server collects garbage every few lists, which slows whoever is starting."""
    starts, seeded = defaultdict(list), random.Random(1)
    for round_number in range(STARTS):
        replace_one_percent(lab, pods, ROUNDS + round_number)
        time.sleep(SETTLE_SECONDS)
        for name in seeded.sample(list(running), len(running)):
            starts[name].append(seconds_to_start(running[name]))
            running[name].kill()
    return starts


def measure(lab: Lab, running: dict[str, Process], pods: int) -> dict[str, dict[str, float]]:
    starts, scrapes = time_starts(lab, running, pods), defaultdict(list)
    for name in (PEER, OURS):
        print(f"Starts of {name} (s): {' '.join(f'{seconds:.1f}' for seconds in sorted(starts[name]))}")
    for process in running.values():
        seconds_to_start(process)
    time.sleep(ROUND_SECONDS)
    began, cpu = time.monotonic(), {name: cpu_seconds(process.pid) for name, process in running.items()}
    for round_number in range(ROUNDS):
        replace_one_percent(lab, pods, round_number)
        for name, process in running.items():
            time.sleep(2)
            scrapes[name].append(timed_get(process.address, "/metrics")[0])
        time.sleep(max(began + (round_number + 1) * ROUND_SECONDS - time.monotonic(), 0))
    figures = {}
    for name, process in running.items():
        used, peak = (cpu_seconds(process.pid) - cpu[name]) / ROUNDS, peak_mib(process.pid)
        series = count_series(timed_get(process.address, "/metrics", "identity")[2])
        figures[name] = dict(
            zip(TARGETS, (peak, median(scrapes[name]) * 1000, series, used * 1000, median(starts[name])), strict=True)
        )
    return figures


def main(peer: str, pods: int) -> None:
    compileall.compile_dir(fitgauge.__path__[0], quiet=1)  # as pip does, even where Python keeps no bytecode itself
    with Lab(controllers=False, metric_resolution=60) as lab, ExitStack() as stack:
        populate(lab, pods)
        running = programs(lab, peer, pods)
        for process in running.values():
            stack.callback(process.kill)
        figures = measure(lab, running, pods)
    print(f"| | {' | '.join(figures)} | fitgauge's share | Target |\n|{'---|' * (len(figures) + 3)}")
    for title, target in TARGETS.items():
        share = figures[OURS][title] / figures[PEER][title]
        cells = (f"{each[title]:,.{int(each[title] < 20)}f}" for each in figures.values())
        print(f"| {title} | {' | '.join(cells)} | {share:.3f} | {target}{' (missed)' * (share > target)} |")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 10_000)
