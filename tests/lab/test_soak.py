from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.lab.manifests import container, deployment, pod

pytestmark = pytest.mark.lab


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_after_100000_short_lived_pods_series_and_memory_are_back_at_the_baseline(sandbox, lab):
    sandbox.add_node()
    sandbox.create(deployment("steady", container(cpu=1)))
    sandbox.wait_running(1)
    exporter = sandbox.exporter(f"--state-dir={sandbox.folder / 'state'}", "--usage-source=none")
    # A node that no simulated kubelet serves, since those could not keep up.
    sandbox.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "unserved"}})
    lab.controller_manager.kill()
    sandbox.defer(lab.controller_manager.start)

    def wave(first):
        numbers = range(first, first + 1000)
        pods = (pod(f"run-{n}", container(cpu=f"{n}m"), node="unserved", labels={"run": str(n)}) for n in numbers)
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(sandbox.create, pods))
        exporter.until(lambda m: m.total("workload_replicas") == 1001)
        lab.api.request(
            "DELETE", lab.api.path("Pod", None, sandbox.namespace), {"gracePeriodSeconds": 0}, labelSelector="run"
        )
        return len(exporter.until(lambda m: m.total("workload_replicas") == 1).samples), exporter.memory_bytes()

    at_start = exporter.memory_bytes()
    series, memory = zip(*map(wave, range(0, 100_000, 1000)), strict=True)
    print(f"MiB at the start: {at_start >> 20}; after each 10,000 pods: {[each >> 20 for each in memory[9::10]]}")
    assert series[-1] == series[9]  # the first wave can end before the first save, which adds a series
    # Python keeps the room that a wave needed, so memory is held to what the first waves left.
    assert memory[-1] < memory[9] * 1.1
