"""Samples of a past, and the real stores that hold them."""

import json
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager

import pytest

from tests.lab.control_plane import fetch
from tests.lab.monitoring import Prometheus
from tests.lab.processes import Process, free_port, run
from tests.lab.programs import program

_HOUR, _WEEK = 3600, 7 * 86400
# A Thursday's noon in UTC, so that no result depends on when the tests run. It is recent, for the stores' retention,
# but at least 4 hours ago: Prometheus would take later blocks for its own.
NOW = (int(time.time()) - 16 * _HOUR) // _WEEK * _WEEK + 12 * _HOUR


class Past:
    def __init__(self):
        self._lines = defaultdict(list)

    def put(self, name, labels, points):
        """Each point is a time and a value."""
        series = ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items())
        self._lines[name].append("".join(f"{name}{{{series}}} {value} {at}\n" for at, value in points))

    def life(self, pod, times, cores, memory, namespace="shop", owner=None):
        """One container at a steady level."""
        labels = {"namespace": namespace, "pod": pod, "container": "app", "id": f"/kubepods/{pod}"}
        self.put("container_cpu_usage_seconds_total", labels, ((at, (at - times[0]) * cores) for at in times))
        self.put("container_memory_working_set_bytes", labels, ((at, memory) for at in times))
        if owner:
            labels = {"namespace": namespace, "pod": pod, "owner_kind": owner[0], "owner_name": owner[1]}
            self.put("kube_pod_owner", labels, ((at, 1) for at in times))

    @property
    def text(self):
        return "".join(each for lines in self._lines.values() for each in lines) + "# EOF\n"

    def prometheus(self, folder, **options):
        (folder / "samples").write_text(self.text)
        create = ("tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=200h")
        run(program("promtool"), *create, folder / "samples", folder / "data", timeout=900)
        return Prometheus(folder, data_folder=folder / "data", **options)


class _Server(Process):
    def __init__(self, folder, command, address_flag, ready_path):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [*command, f"{address_flag}=127.0.0.1:{port}"]
        super().__init__(command, folder / f"store-{port}.log", lambda: fetch(self.url + ready_path).status == 200)


@contextmanager
def victoria_metrics(past, folder):
    command = [program("victoria-metrics"), f"-storageDataPath={folder / 'data'}", "-retentionPeriod=60d"]
    with _Server(folder, command, "-httpListenAddr", "/health") as server:
        assert fetch(f"{server.url}/api/v1/import/prometheus", method="POST", body=past.text).status == 204

        def all_stored():
            fetch(f"{server.url}/internal/force_flush")
            return fetch(f"{server.url}/api/v1/export?match[]={{__name__!=''}}").data.count(b"\n") >= series

        series = len({line.rpartition("}")[0] for line in past.text.splitlines()[:-1] if " NaN " not in line})
        server.wait_until(all_stored, timeout=30, interval=1)  # but NaN, which it drops
        yield server


@contextmanager
def thanos(past, folder):
    """A querier, with a sidecar for the Prometheus that it has as `store`."""
    binary, grpc = program("thanos"), f"127.0.0.1:{free_port()}"
    with ExitStack() as stack:
        store = stack.enter_context(past.prometheus(folder, config={"global": {"external_labels": {"replica": "a"}}}))
        command = [binary, "sidecar", f"--prometheus.url={store.url}", f"--grpc-address={grpc}"]
        stack.enter_context(_Server(folder, command, "--http-address", "/-/ready"))
        command = [binary, "query", f"--grpc-address=127.0.0.1:{free_port()}", f"--endpoint-strict={grpc}"]
        querier = stack.enter_context(_Server(folder, command, "--http-address", "/-/ready"))
        querier.wait_until(lambda: "sidecar" in fetch(f"{querier.url}/api/v1/stores").json()["data"])
        querier.store = store
        yield querier


STORES = [Past.prometheus, *(pytest.param(each, marks=pytest.mark.long) for each in (victoria_metrics, thanos))]
