"""Who lives in the demo's cluster."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

MI, HOUR = 2**20, 3600


class Box(NamedTuple):
    """A container: requests and limits in cores and MiB, and what it typically uses."""

    name: str
    cpu: float | None
    memory: float | None
    uses_cpu: float
    uses_memory: float
    cpu_limit: float | None = None
    memory_limit: float | None = None
    leak_a_day: float = 0.0
    throttled: float = 0.0
    weekly_cpu: float = 0.0  # what it uses for some hours of one day a week
    java_options: str = ""
    image: str = ""
    gpus: int = 0
    gpu_busy: float = 0.0


class Resize(NamedTuple):
    hours_ago: float
    cpu: float
    memory: float
    memory_limit: float | None


@dataclass(frozen=True)
class App:
    namespace: str
    name: str
    main: Box
    nodes: tuple[str, ...]  # one for each replica; an empty name is a pod that waits for a node
    kind: str = "Deployment"
    proxy_load: float = 0.0  # above 0: an injected istio-proxy uses this many times its idle amount
    inits: tuple[Box, ...] = ()
    resizes: tuple[Resize, ...] = ()  # of `main`, oldest first
    annotations: dict[str, str] = field(default_factory=dict)
    spec: dict[str, Any] = field(default_factory=dict)
    trouble: str = ""


def _spread(pool: str, *numbers: int) -> tuple[str, ...]:
    return tuple(f"{pool}-{number}" for number in numbers)


# Name: pool, cores, GiB. Karpenter owns the batch pool, which is of spot nodes.
NODES = {
    **dict.fromkeys(_spread("system", 1, 2), ("system", 2, 8)),
    **dict.fromkeys(_spread("general", 1, 2, 3, 4, 5, 6, 7, 8), ("general", 8, 32)),
    **dict.fromkeys(_spread("batch", 1, 2, 3), ("batch", 16, 64)),
    "gpu-1": ("gpu", 8, 32),
}
GPUS_A_NODE = 2  # in the pool of that name
TEAMS = {"shop": "shop", "payments": "payments", "analytics": "data", "notebooks": "data", "monitoring": "platform",
         "istio-system": "platform", "kube-system": ""}  # fmt: skip
PROXY = Box("istio-proxy", 0.1, 128, 0.006, 42, 2, 1024)
_EVERYWHERE = tuple(NODES)
_EVICTION = "cluster-autoscaler.kubernetes.io/safe-to-evict"
_DEFAULTED = {
    "kubernetes.io/limit-ranger": "LimitRanger plugin set: cpu, memory request for container pause; "
    "cpu, memory request for init container pull-notebook"
}
_PULL = Box("pause", 0.1, 64, 0.0001, 1)

APPS = (
    # A pool to downsize: one cut held, one was reverted, one did harm, and the largest are still to do.
    App("shop", "storefront", Box("web", 2, 4096, 0.32, 900, None, 6144), _spread("general", 1, 2, 3, 4, 5, 6),
        proxy_load=9),
    App("shop", "catalog", Box("api", 1.5, 6144, 0.2, 1500, None, 6144), _spread("general", 1, 2, 3, 4), proxy_load=2),
    App("shop", "cart", Box("api", 1, 2048, 0.11, 380, None, 2048), _spread("general", 2, 4, 5, 6), proxy_load=1.5,
        resizes=(Resize(50, 0.25, 640, 1024),)),
    App("shop", "search", Box("engine", 2, 8192, 0.45, 2900, None, 8192), _spread("general", 3, 5, 6), proxy_load=1.2,
        resizes=(Resize(30, 0.75, 4096, 5120), Resize(5, 2, 8192, 8192))),
    App("shop", "checkout", Box("api", 0.5, 1024, 0.14, 470, None, 1024), _spread("general", 1, 2, 4), proxy_load=1,
        resizes=(Resize(8, 0.25, 512, 512),), trouble="oom"),
    App("shop", "recommender", Box("model", 1, 3072, 0.62, 1900, None, 4096),
        _spread("general", 1, 3, 5), proxy_load=1),
    App("shop", "thumbnails", Box("worker", 0.2, 256, 0.19, 150, 0.25, 512, throttled=0.55),
        _spread("general", 2, 6)),
    App("payments", "ledger", Box("postgres", 2, 8192, 0.5, 5200, 2, 8192), _spread("general", 2, 4), "StatefulSet"),
    App("payments", "gateway", Box("api", 0.05, 96, 0.012, 55, None, 256), _spread("general", 1, 3, 6), proxy_load=1),
    App("payments", "fraud-check", Box("scorer", 0.5, 1024, 0.05, 310, None, 2048), _spread("general", 8)),
    # More replicas than its HPA would ever ask for.
    App("shop", "notifications", Box("sender", 0.25, 256, 0.03, 90, None, 512), _spread("general", 1, 2, 3, 4, 5, 6)),
    # Idle to look at, and not to be cut to what they use: a fixed heap, a weekly run, and room held on purpose.
    App("shop", "orders", Box("jvm", 0.5, 4096, 0.2, 1100, None, 4096, java_options="-Xms3g -Xmx3g"),
        _spread("general", 1, 6)),
    App("shop", "invoicing", Box("worker", 1.25, 1024, 0.06, 600, None, 2048, weekly_cpu=1.2), _spread("general", 5)),
    App("kube-system", "overprovisioning", Box("reserve", 1, 4096, 0.0001, 1, image="registry.k8s.io/pause:3.10"),
        _spread("general", 1, 6), spec={"priorityClassName": "overprovisioning", "priority": -10}),
    # An idle node that one pod pins, and a leak with no limit to stop it.
    App("monitoring", "dashboards", Box("grafana", 0.25, 512, 0.02, 170), _spread("general", 7),
        spec={"volumes": [{"name": "cache", "emptyDir": {}}]}),
    App("istio-system", "istiod", Box("discovery", 0.5, 2048, 0.04, 900, leak_a_day=520), _spread("system", 2)),
    App("analytics", "etl", Box("spark", 6, 24576, 4.6, 17500, None, 28672), _spread("batch", 1, 1, 2, 2)),
    App("analytics", "backfill", Box("loader", 1, 4096, 0.3, 1100), _spread("batch", 3), "Job",
        annotations={"karpenter.sh/do-not-disrupt": "true"}),
    App("analytics", "trainer", Box("torch", 24, 65536, 0, 0), ("",), "Job"),
    # One GPU at work, and one that was forgotten.
    App("analytics", "embeddings", Box("model", 2, 8192, 1.3, 6200, None, 8192, gpus=1, gpu_busy=0.82), ("gpu-1",)),
    App("analytics", "experiment", Box("torch", 2, 8192, 0.02, 2100, None, 8192, gpus=1), ("gpu-1",), "StatefulSet"),
    # Requests that nobody chose, and a limit too low to start under.
    App("notebooks", "image-puller", _PULL, _EVERYWHERE, "DaemonSet", inits=(_PULL._replace(name="pull-notebook"),),
        annotations=_DEFAULTED),
    App("notebooks", "lab", Box("notebook", 2, 4096, 0.01, 420), _spread("general", 7), "StatefulSet",
        annotations={"fitgauge.io/allow-oversize": "true", _EVICTION: "false"}),
    App("notebooks", "placeholder", Box("pause", 0.01, 1, 0, 0, None, 1), _spread("general", 5), trouble="sandbox"),
    # The under-requested.
    App("kube-system", "etcd", Box("etcd", 0.1, 100, 0.08, 640), _spread("system", 1), "StaticPod"),
    App("kube-system", "kube-apiserver", Box("kube-apiserver", 0.25, None, 0.21, 1300), _spread("system", 1),
        "StaticPod"),
    App("kube-system", "coredns", Box("coredns", 0.4, 70, 0.015, 34, None, 170), _spread("system", 1, 1, 2)),
    App("kube-system", "kube-proxy", Box("kube-proxy", None, None, 0.004, 24), _EVERYWHERE, "DaemonSet"),
    App("monitoring", "node-exporter", Box("exporter", 0.02, 32, 0.009, 21, None, 64), _EVERYWHERE, "DaemonSet"),
)  # fmt: skip


def _object(api_version: str, kind: str, namespace: str, name: str, **fields: Any) -> dict[str, Any]:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}, **fields}


POLICIES = (
    _object("policy/v1", "PodDisruptionBudget", "payments", "fraud-check",
            spec={"selector": {"matchLabels": {"app": "fraud-check"}}}, status={"disruptionsAllowed": 0}),
    _object("v1", "LimitRange", "notebooks", "defaults",
            spec={"limits": [{"type": "Container", "defaultRequest": {"cpu": "100m", "memory": "64Mi"}}]}),
    _object("v1", "ResourceQuota", "payments", "compute",
            status={"hard": {"requests.cpu": "5", "requests.memory": "24Gi"},
                    "used": {"requests.cpu": "4950m", "requests.memory": "18080Mi"}}),
    _object("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "recommender",
            spec={"scaleTargetRef": {"kind": "Deployment", "name": "recommender"}, "maxReplicas": 10}),
    _object("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "notifications",
            spec={"scaleTargetRef": {"kind": "Deployment", "name": "notifications"}, "minReplicas": 6,
                  "maxReplicas": 12}),
)  # fmt: skip
REFUSED_APP = next(app for app in APPS if app.name == "fraud-check")
REFUSAL = "exceeded quota: compute, requested: requests.cpu=500m, used: requests.cpu=4950m, limited: requests.cpu=5"
