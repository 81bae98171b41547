"""A realistic cluster of any size: five pods to a Deployment, half with a sidecar, 30 pods to a node."""

import time
from pathlib import Path

import numpy as np

from fitgauge import engine
from fitgauge.history.past_usage import PastUsage
from fitgauge.model.settings import Settings
from fitgauge.store.state_folder import StateFolder
from tests.lab.manifests import POOL_LABEL

REPLICAS, PODS_A_NODE, POOLS, NAMESPACES = 5, 30, 3, 50
REVISION = "7c9d8b5f4"
# Each workload stays in one pool by POOL_LABEL, and is spread over three by this one.
SPREAD_LABEL = "example.com/zone-pool"
MI = 2**20
EVERY_FEATURE = {
    "advice": {"rules": [{"match": {"namespace": "team-1*"}, "profile": "conservative"}]},
    "teams": {"labels": ["team"]},
    "prices": {"instanceTypes": {"standard-16": 0.8}},
    "packing": {
        "candidates": [
            {"name": "standard-8", "cpu": 8, "memory": "32Gi", "hour": 0.4},
            {"name": "highmem-8", "cpu": 8, "memory": "64Gi", "hour": 0.52},
        ]
    },
}


def workload(number: int) -> tuple[str, str]:
    return f"team-{number % NAMESPACES}", f"service-{number}"


def container_names(number: int) -> list[str]:
    return ["app", "istio-proxy"] if number % 2 else ["app"]


def typical_usage(number: int, container: str) -> tuple[float, float]:
    return (0.01, 50 * MI) if container != "app" else (0.02 + number % 17 / 100, (120 + number % 300) * MI)


def node_labels(number: int) -> dict[str, str]:
    return {
        POOL_LABEL: f"pool-{number % POOLS}",
        SPREAD_LABEL: f"zone-{number // POOLS % POOLS}",
        "node.kubernetes.io/instance-type": "standard-16",
    }


def node_of(pod_number: int, pods: int) -> str:
    number, replica = divmod(pod_number, REPLICAS)
    in_pool = pods // PODS_A_NODE // POOLS
    return f"node-{(number // POOLS * REPLICAS + replica) % in_pool * POOLS + number % POOLS}"


def _container(name: str, number: int) -> dict:
    proxy = name != "app"
    requests = {"cpu": "100m", "memory": "128Mi"} if proxy else {"cpu": f"{200 + number % 7 * 50}m", "memory": "512Mi"}
    probe = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10, "timeoutSeconds": 1}
    return {
        "name": name,
        "image": f"registry.example/{name}:1.{number % 40}.0",
        "ports": [{"name": name[:5], "containerPort": 15090 if proxy else 8080, "protocol": "TCP"}],
        "env": [{"name": f"SETTING_{each}", "value": f"value-{each}-of-{number}"} for each in range(12)],
        "resources": {"requests": requests, "limits": {"cpu": "2", "memory": "1Gi"}},
        "livenessProbe": probe,
        "readinessProbe": probe,
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app", "readOnly": True}],
        "securityContext": {"allowPrivilegeEscalation": False, "runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}},
    }


def replica_set(number: int) -> dict:
    namespace, name = workload(number)
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": name, "controller": True}
    labels = {"app": name, "pod-template-hash": REVISION}
    spec = {"containers": [_container("app", number)], "volumes": [{"name": "config", "configMap": {"name": name}}]}
    template = {"metadata": {"labels": labels}, "spec": spec}
    return {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {
            "namespace": namespace,
            "name": f"{name}-{REVISION}",
            "labels": labels,
            "ownerReferences": [owner],
        },
        "spec": {"replicas": REPLICAS, "selector": {"matchLabels": labels}, "template": template},
    }


def deployment(number: int) -> dict:
    namespace, name = workload(number)
    metadata = {"namespace": namespace, "name": name}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": replica_set(number)["spec"]}


def budget(number: int) -> dict:
    namespace, name = workload(number)
    spec = {"maxUnavailable": 1, "selector": {"matchLabels": {"app": name}}}
    metadata = {"namespace": namespace, "name": name}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}


def pod_name(pod_number: int, generation: int = 0) -> str:
    return f"{workload(pod_number // REPLICAS)[1]}-{REVISION}-{generation:04}{pod_number % REPLICAS}"


def pod(pod_number: int, pods: int, generation: int = 0) -> dict:
    number = pod_number // REPLICAS
    namespace, name = workload(number)
    owner = {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": f"{name}-{REVISION}",
        "uid": name,
        "controller": True,
    }
    annotations = {"prometheus.io/scrape": "true", "checksum/config": f"{number:064x}"}
    volumes = [{"name": "config", "configMap": {"name": name}}]
    if number % 2:
        annotations["sidecar.istio.io/status"] = '{"initContainers":null,"containers":["istio-proxy"]}'
        volumes.append({"name": "istio-envoy", "emptyDir": {"medium": "Memory"}})
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "namespace": namespace,
            "name": pod_name(pod_number, generation),
            "labels": {"app": name, "pod-template-hash": REVISION, "team": namespace, "app.kubernetes.io/name": name},
            "annotations": annotations,
            "ownerReferences": [owner],
        },
        "spec": {
            "nodeName": node_of(pod_number, pods),
            "containers": [_container(each, number) for each in container_names(number)],
            "volumes": volumes,
        },
    }


def write_history(folder: Path, pods: int) -> None:
    """A state folder with 14 days for every container."""
    state, now = engine.State(Settings()), time.time()
    keeper = StateFolder(folder, state, 30, demo=False)
    series = [(number, name) for number in range(pods // REPLICAS) for name in container_names(number)]
    hours = 14 * 24
    for first in range(0, len(series), 2000):
        part = series[first : first + 2000]
        typical = np.array([typical_usage(*each) for each in part])
        swing = np.random.default_rng(first).uniform(0.8, 1.1, (2, len(part), hours))
        keys = [(workload(number)[0], "Deployment", workload(number)[1], name) for number, name in part]
        start = (int(now) // 3600 - hours) * 3600
        engine.learn(state, PastUsage(keys, start, 3600, typical[:, :1] * swing[0], typical[:, 1:] * swing[1]), now)
    keeper.close(None)
