"""The demo's cluster at one moment, as kubectl and the kubelets would print it."""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from fitgauge.sources.demo import scenario
from fitgauge.sources.demo.scenario import APPS, HOUR, MI, NODES, PROXY, App, Box
from fitgauge.sources.demo.usage import running_boxes, usage_at

Json = dict[str, Any]
_AGE_SECONDS = 20 * 24 * HOUR
_GPU = "nvidia.com/gpu"
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_ISTIO_ANNOTATIONS = {
    "sidecar.istio.io/status": '{"initContainers":["istio-proxy"],"containers":null}',
    "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes": "istio-data",
}


def objects_at(start: float, now: float) -> Iterator[Json]:
    yield from map(_node, NODES)
    yield from scenario.POLICIES
    for namespace, team in scenario.TEAMS.items():
        metadata = {"name": namespace, "uid": namespace, "labels": {"team": team} if team else {}}
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    measured: dict[str, list[Json]] = defaultdict(list)
    full_hour = start // HOUR * HOUR  # where the past ends
    for app in APPS:
        box, since = _revision(app, full_hour, now)
        if app.kind in ("Deployment", "StatefulSet", "DaemonSet"):
            yield _workload(app, box)
        for replica, node in enumerate(app.nodes):
            pod = _pod(app, box, replica, since, start, now)
            yield pod
            if app.trouble == "sandbox":
                yield _event(app, "FailedCreatePodSandBox", "Pod", pod["metadata"]["name"], "", now)
            elif node:
                stats = [_stats(app, each, replica, start, now) for each in running_boxes(app)]
                measured[node].append({"podRef": pod["metadata"], "containers": stats})
    refused = scenario.REFUSED_APP
    yield _event(
        refused, "FailedCreate", "ReplicaSet", f"{refused.name}-{_template_hash(refused.main)}", scenario.REFUSAL, now
    )
    for node, pods in measured.items():
        containers = [each for pod in pods for each in pod["containers"]]
        cores = 0.12 + sum(each["cpu"]["usageNanoCores"] for each in containers) / 1e9
        memory = 700 * MI + sum(each["memory"]["workingSetBytes"] for each in containers)
        yield {"node": {"nodeName": node, **_sample(cores, memory, now)}, "pods": pods}


def manifests() -> Iterator[Json]:
    """The workloads themselves, after their last resize."""
    return (_workload(app, _revision(app, 0, 0)[0]) for app in APPS if app.kind != "StaticPod")


def _workload(app: App, box: Box) -> Json:
    """As in a real cluster, its template has no injected proxy."""
    labels = {"app": app.name}
    template = {"metadata": {"labels": labels, "annotations": app.annotations}, "spec": _spec(app, box)}
    spec: Json = {"selector": {"matchLabels": labels}, "template": template}
    if app.kind in ("Deployment", "StatefulSet"):
        spec["replicas"] = len(app.nodes)
    return {
        "apiVersion": "batch/v1" if app.kind == "Job" else "apps/v1",
        "kind": app.kind,
        "metadata": {"namespace": app.namespace, "name": app.name, "labels": labels},
        "spec": spec,
    }


def _revision(app: App, start: float, now: float) -> tuple[Box, float]:
    box, since = app.main, start - _AGE_SECONDS
    for resize in app.resizes:
        if (at := start - resize.hours_ago * HOUR) <= now:
            box, since = box._replace(cpu=resize.cpu, memory=resize.memory, memory_limit=resize.memory_limit), at
    return box, since


def _node(name: str) -> Json:
    pool, cores, gib = NODES[name]
    labels = {"node.kubernetes.io/instance-type": f"standard-{cores}"}
    if pool == "batch":
        labels |= {"karpenter.sh/nodepool": pool, "karpenter.sh/capacity-type": "spot"}
    else:
        labels["cloud.google.com/gke-nodepool"] = pool
    amounts = {"cpu": str(cores), "memory": f"{gib}Gi", "pods": "110"}
    if pool == "gpu":
        labels["node.kubernetes.io/instance-type"] = f"gpu-{cores}"
        amounts[_GPU] = str(scenario.GPUS_A_NODE)
    status = {"capacity": amounts, "allocatable": amounts, "conditions": [{"type": "Ready", "status": "True"}]}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}


def _spec(app: App, box: Box) -> Json:
    return {"containers": [_container(box)], "initContainers": list(map(_container, app.inits)), **app.spec}


def _pod(app: App, box: Box, replica: int, since: float, start: float, now: float) -> Json:
    node, revision = app.nodes[replica], _template_hash(box)
    owner_kind, owner = ("ReplicaSet", f"{app.name}-{revision}") if app.kind == "Deployment" else (app.kind, app.name)
    rollout = since - start // HOUR * HOUR
    suffix = {"StatefulSet": replica, "StaticPod": node}.get(app.kind, _hash((app.name, replica, rollout), 5))
    name = f"{owner}-{suffix}"
    if app.kind == "StaticPod":
        owner_kind, owner = "Node", node
    metadata = {
        "namespace": app.namespace,
        "name": name,
        "uid": name,
        "creationTimestamp": _stamp(since),
        "labels": {"app": app.name, "pod-template-hash": revision},
        "annotations": app.annotations | ({"kubernetes.io/config.mirror": revision} if owner_kind == "Node" else {}),
        "ownerReferences": [{"kind": owner_kind, "name": owner, "controller": True}],
    }
    spec: Json = _spec(app, box) | {"nodeName": node}
    if app.proxy_load:
        metadata["annotations"] = app.annotations | _ISTIO_ANNOTATIONS
        spec["initContainers"].append(_container(PROXY) | {"restartPolicy": "Always"})
        spec["volumes"] = [{"name": "istio-data", "emptyDir": {}}]
    status = _status(app, replica, since, start, now) if node else _UNSCHEDULABLE
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


_UNSCHEDULABLE = {
    "phase": "Pending",
    "conditions": [
        {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient cpu"}
    ],
}


def _status(app: App, replica: int, since: float, start: float, now: float) -> Json:
    if app.trouble == "sandbox":
        waiting = {"name": app.main.name, "state": {"waiting": {"reason": "ContainerCreating"}}}
        return {"phase": "Pending", "containerStatuses": [waiting]}
    statuses: list[Json] = [{"name": box.name, "state": _running(since)} for box in running_boxes(app)]
    first_kill = start - 6.2 * HOUR
    if app.trouble == "oom" and replica == 0 and now > first_kill:
        earlier, age = divmod(now - first_kill, 3 * HOUR)
        ending = {"reason": "OOMKilled", "exitCode": 137, "finishedAt": _stamp(round(now - age))}
        statuses[0] |= {
            "state": _running(now - age),
            "lastState": {"terminated": ending},
            "restartCount": int(earlier) + 1,
        }
    return {
        "phase": "Running",
        "startTime": _stamp(since),
        "containerStatuses": statuses[:1],
        "initContainerStatuses": statuses[1:],
    }


def _running(since: float) -> Json:
    return {"running": {"startedAt": _stamp(since)}}


def _container(box: Box) -> Json:
    def amounts(cores: float | None, mib: float | None) -> Json:
        return ({"cpu": str(cores)} if cores else {}) | ({"memory": f"{mib}Mi"} if mib else {})

    resources = {"requests": amounts(box.cpu, box.memory), "limits": amounts(box.cpu_limit, box.memory_limit)}
    if box.gpus:
        resources = {side: own | {_GPU: str(box.gpus)} for side, own in resources.items()}
    container: Json = {"name": box.name, "image": box.image or f"{box.name}:1", "resources": resources}
    if box.java_options:
        container["env"] = [{"name": "JAVA_TOOL_OPTIONS", "value": box.java_options}]
    return container


def _stats(app: App, box: Box, replica: int, start: float, now: float) -> Json:
    cores, memory = usage_at(app, box, replica, np.array(now - start))
    return {"name": box.name, **_sample(float(cores), float(memory), now)}


def _sample(cores: float, memory: float, now: float) -> Json:
    return {
        "cpu": {"time": _stamp(now), "usageNanoCores": round(cores * 1e6) * 1000},
        "memory": {"time": _stamp(now), "workingSetBytes": round(memory / 4096) * 4096},
    }


def _event(app: App, reason: str, kind: str, name: str, message: str, now: float) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"namespace": app.namespace, "name": f"{name}.1"},
        "involvedObject": {"kind": kind, "name": name},
        "reason": reason,
        "message": message,
        "lastTimestamp": _stamp(now - 40),
    }


def _template_hash(box: Box) -> str:
    return _hash(_container(box), 9)


def _hash(value: object, length: int) -> str:
    number = zlib.crc32(repr(value).encode()) * 2654435761
    return "".join(_ALPHABET[number // len(_ALPHABET) ** place % len(_ALPHABET)] for place in range(length))


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
