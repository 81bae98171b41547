"""Kubernetes objects as kubectl prints them, and a way to run them through the real pipeline."""

import json
from datetime import UTC, datetime

import numpy as np
from click.testing import CliRunner

from fitgauge import engine
from fitgauge.cli.config import settings_from
from fitgauge.cli.main import fitgauge
from fitgauge.history.past_usage import PastUsage
from fitgauge.metrics.exposition import Exposition, ExpositionSettings
from fitgauge.sources.files.collector import Collector
from tests.scrape import Scrape

NOW = 1_800_000_000
MI, GI = 2**20, 2**30


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def merged(base, extra):
    """`base` with `extra` laid over it, dictionary by dictionary."""
    if not (isinstance(base, dict) and isinstance(extra, dict)):
        return extra
    return base | {key: merged(base.get(key), value) for key, value in extra.items()}


def _present(**values):
    return {key: value for key, value in values.items() if value is not None}


def container(name="app", cpu=None, memory=None, cpu_limit=None, memory_limit=None, native=False, **extra):
    resources = {"requests": _present(cpu=cpu, memory=memory), "limits": _present(cpu=cpu_limit, memory=memory_limit)}
    return merged({"name": name, "resources": resources} | ({"restartPolicy": "Always"} if native else {}), extra)


def status(name="app", started=NOW - 3600, oom_at=None, restarts=0, **extra):
    base = {"name": name, "restartCount": restarts, "state": {"running": {"startedAt": stamp(started)}}}
    if oom_at is not None:
        base["lastState"] = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": stamp(oom_at)}}
    return base | extra


def pod(
    name="web-1",
    containers=None,
    *,
    init=(),
    statuses=(),
    namespace="shop",
    node="n1",
    owner=("Deployment", "web"),
    phase="Running",
    labels=None,
    annotations=None,
    created=NOW - 7200,
    **extra,
):
    """`extra` (metadata=, spec=, status=) is merged in. A Deployment owns its pods through a ReplicaSet."""
    labels = dict(labels or {})
    metadata = {"name": name, "namespace": namespace, "uid": f"uid-{name}", "creationTimestamp": stamp(created)}
    if owner:
        kind, owner_name = owner
        if kind == "Deployment":
            kind, owner_name = "ReplicaSet", f"{owner_name}-{labels.setdefault('pod-template-hash', '5d4b9c7f6')}"
        metadata["ownerReferences"] = [{"kind": kind, "name": owner_name, "controller": True}]
    init_names = {each["name"] for each in init}
    base = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata | {"labels": labels, "annotations": annotations or {}},
        "spec": _present(
            nodeName=node, containers=[container()] if containers is None else containers, initContainers=list(init)
        ),
        "status": {
            "phase": phase,
            "containerStatuses": [each for each in statuses if each["name"] not in init_names],
            "initContainerStatuses": [each for each in statuses if each["name"] in init_names],
        },
    }
    return merged(base, extra)


def node(name="n1", cpu="4", memory="16Gi", pods="110", pool="main", ready=True, labels=None, **extra):
    resources = _present(cpu=cpu, memory=memory, pods=pods)
    base = {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": _present(**{"cloud.google.com/gke-nodepool": pool}) | (labels or {})},
        "status": {
            "allocatable": resources,
            "capacity": resources,
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    }
    return merged(base, extra)


def pod_usage(name="web-1", namespace="shop", time=NOW, **containers):
    """pod_usage("web-1", app=("50m", "100Mi")); an underscore in a container's name is a hyphen."""
    return {
        "apiVersion": "metrics.k8s.io/v1beta1",
        "kind": "PodMetrics",
        "metadata": {"name": name, "namespace": namespace},
        "timestamp": stamp(time),
        "window": "15s",
        "containers": [
            {"name": each.replace("_", "-"), "usage": {"cpu": cpu, "memory": memory}}
            for each, (cpu, memory) in containers.items()
        ],
    }


def node_usage(name="n1", cpu="1", memory="4Gi", time=NOW):
    return {
        "apiVersion": "metrics.k8s.io/v1beta1",
        "kind": "NodeMetrics",
        "metadata": {"name": name},
        "timestamp": stamp(time),
        "usage": {"cpu": cpu, "memory": memory},
    }


def manifest(api_version, kind, name, namespace="shop", **fields):
    return merged({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}, fields)


def budget(name="pdb", allowed=0, namespace="shop", **spec):
    """With no `selector` it has none, and so matches nothing."""
    return manifest(
        "policy/v1", "PodDisruptionBudget", name, namespace, spec=spec, status={"disruptionsAllowed": allowed}
    )


def limit_range(kind="Container", **limits):
    return manifest("v1", "LimitRange", "limits", spec={"limits": [{"type": kind} | limits]})


def with_history(
    cpu, memory, days=2, config=None, until=NOW, state=None, key=("shop", "Deployment", "web", "app"), **more
):
    """A state that has seen this usage: a number, or a function of the seconds before `until` (which are negative)."""
    state = state or new_state(config)
    seconds = np.arange(-days * 86400, 0, 300)
    amounts = {"cpu_cores": cpu, "memory_bytes": memory} | more
    matrices = {k: np.ones((1, len(seconds))) * (v(seconds) if callable(v) else v) for k, v in amounts.items()}
    engine.learn(state, PastUsage([key], int(until + seconds[0]), **matrices), until)
    return state


def hardly_used(seconds):
    """Cores that get the least advice. With none at all, a large request would be taken for a standby's."""
    return np.where(seconds % 86400 < 600, 0.05, 0)


# With a time, so that the dates in its output are fixed too.
DEMO = ("--demo", f"--now={stamp(NOW)}")


def cli(*arguments):
    """Runs a command in this process. The result has exit_code, stdout and stderr."""
    return CliRunner().invoke(fitgauge, [str(each) for each in arguments], catch_exceptions=False)


def saved(path, *objects):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return path


def snapshot(*objects, time=NOW, config=None):
    collector = Collector(settings_from(config or {}, "the test's config"))
    for each in objects:
        collector.add(json.dumps(each).encode())
    return collector.snapshot(time)


def new_state(config=None):
    return engine.State(settings_from(config or {}, "the test's config"))


def assess(*objects, time=NOW, config=None, state=None):
    return engine.with_packing(engine.step(state or new_state(config), snapshot(*objects, time=time, config=config)))


def exposition_of(assessment, **options):
    return Scrape(b"".join(Exposition(ExpositionSettings(**options)).text(assessment)).decode())


def scrape(*objects, time=NOW, config=None, state=None, **options):
    return exposition_of(assess(*objects, time=time, config=config, state=state), **options)
