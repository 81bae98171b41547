"""A real cluster's dump, against what kube-state-metrics and cAdvisor said of it."""

import gzip
import json

import pytest

from fitgauge.sources.usage.kubelet_pages import read_cadvisor
from tests.builders import cli
from tests.scrape import Scrape
from tests.shared_data import shared_path


@pytest.fixture
def folder():
    return shared_path("data/minikube-1.34")


@pytest.fixture
def ours(folder):
    return Scrape(cli("metrics", "--detail=pod", "--from", folder).stdout)


def by_container(samples):
    return {tuple(each.labels[key] for key in ("namespace", "pod", "container")): each.value for each in samples}


@pytest.mark.parametrize("side", ["request", "limit"])
@pytest.mark.parametrize(("resource", "unit"), [("cpu", "cores"), ("memory", "bytes")])
def test_requests_and_limits_are_those_of_kube_state_metrics(folder, ours, side, resource, unit):
    peer = Scrape((folder / "kube-state-metrics.prom").read_text())
    running = {each.labels["pod"] for each in peer.select("kube_pod_status_phase", phase="Running") if each.value}
    both = running & {each.labels["pod"] for each in ours.samples if "pod" in each.labels}  # taken moments apart
    expected = by_container(peer.select(f"kube_pod_container_resource_{side}s", resource=resource))
    found = by_container(
        each for each in ours.select(f"container_{resource}_{side}_{unit}") if each.labels["role"] != "init"
    )
    assert len(both) >= 8
    assert {k: v for k, v in found.items() if k[1] in both} == {k: v for k, v in expected.items() if k[1] in both}
    assert ours.value(f"node_{resource}_allocatable_{unit}") == peer.value(
        "kube_node_status_allocatable", resource=resource
    )


def test_usage_is_the_summarys_and_static_pods_get_theirs(folder, ours):
    pods = json.loads((folder / "kubelet-summary.json").read_text())["pods"]
    [etcd] = next(each for each in pods if each["podRef"]["name"].startswith("etcd-"))["containers"]
    labels = {"workload_kind": "StaticPod", "workload": "etcd"}
    assert ours.value("workload_memory_usage_bytes", **labels) == etcd["memory"]["workingSetBytes"]
    assert ours.value("workload_cpu_usage_cores", **labels) == pytest.approx(etcd["cpu"]["usageNanoCores"] / 1e9)


def test_real_cadvisor_text_reads_as_prometheus_client_reads_it(folder):
    text = gzip.decompress((folder / "kubelet-cadvisor.prom.gz").read_bytes())
    expected = by_container(Scrape(text.decode()).select("container_cpu_cfs_periods_total"))
    found = {subject: each.total for (subject, _), each in read_cadvisor(text).items()}
    assert found
    assert found == {key: value for key, value in expected.items() if key[2] not in ("", "POD")}
