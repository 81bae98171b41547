"""What a store holds: this cluster's pods or not, other clusters or not, and how many days."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from fitgauge.history.layout import DAY, HOUR, WINDOW_SECONDS
from fitgauge.model.pod import Pod
from fitgauge.model.snapshot import Snapshot
from fitgauge.net.errors import KubeError
from fitgauge.sources.prometheus.client import CONTAINERS, MEMORY, Prometheus, Series
from fitgauge.sources.prometheus.promql import equal, one_of

_CLUSTER_LABELS = (
    *("cluster", "cluster_name", "cluster_id", "clusterName"),
    *("k8s_cluster", "k8s_cluster_name", "kubernetes_cluster", "kube_cluster"),
)
_BY_CLUSTER = ", ".join(_CLUSTER_LABELS)
_SAMPLED_PODS = 20
_PODS_FOR_DAYS = 5
_NAMED_ALIKE_EVERYWHERE = ("StatefulSet", "Node")  # another cluster has a prometheus-0 too


@dataclass(frozen=True)
class Sample:
    """What a store is compared with."""

    time: float
    pods: list[Pod]
    nodes: frozenset[str]


@dataclass(frozen=True)
class Holdings:
    pod_share: float  # of the sample
    several_clusters: bool
    selector: str  # for this cluster, if its pods tell
    days: float | None

    @property
    def days_text(self) -> str:
        if self.days is None:
            return "an unknown number of days"
        return f"{self.days:.0f} days or more" if self.days >= WINDOW_SECONDS / DAY else f"{self.days:.1f} days"


def sample_of(snapshot: Snapshot) -> Sample:
    """The oldest running pods, from as many namespaces as there are."""
    running = [pod for pod in snapshot.pods if pod.phase == "Running"]
    telling = [pod for pod in running if pod.shape.owner and pod.shape.owner.kind not in _NAMED_ALIKE_EVERYWHERE]
    by_age = sorted(telling or running, key=lambda pod: pod.created_at or 0)
    oldest: dict[str, Pod] = {}
    for pod in by_age:
        oldest.setdefault(pod.namespace, pod)
    pods = {(pod.namespace, pod.name): pod for pod in (*oldest.values(), *by_age[:_SAMPLED_PODS])}
    nodes = frozenset(node.name.lower() for node in snapshot.nodes or ())
    return Sample(snapshot.time, list(pods.values())[:_SAMPLED_PODS], nodes)


async def examine(prometheus: Prometheus, sample: Sample, seconds: float, *, has_selector: bool) -> Holdings:
    """Each of the three queries has `seconds`. With a selector, the user has said which cluster this is."""
    namespaces = one_of("namespace", {pod.namespace for pod in sample.pods})
    selected = prometheus.select(MEMORY, CONTAINERS, namespaces, one_of("pod", (pod.name for pod in sample.pods)))
    query = f"count by (namespace, pod, {_BY_CLUSTER}) (max_over_time({selected}[1d]))"
    series = await prometheus.instant(query, sample.time, seconds)
    names = {(each.name("namespace"), each.name("pod")) for each in series}
    held = [pod for pod in sample.pods if (pod.namespace, pod.name) in names]
    selectors = {_cluster(each).lower(): _cluster(each) for each in series}  # a selector keeps its case
    clusters = set(selectors)

    several = False
    if not has_selector:
        query = f"count by (node, instance, {_BY_CLUSTER}) ({prometheus.select(MEMORY, CONTAINERS)})"
        current = await prometheus.instant(query, sample.time, seconds)
        several = len({_cluster(each).lower() for each in current}) > 1 or _has_foreign_nodes(current, sample.nodes)
    past = await _past(prometheus, held[:_PODS_FOR_DAYS], int(sample.time), seconds)
    if not has_selector:
        # A label that was added on the way is no second cluster, but one that is gone by now is.
        several = several or len((clusters | {_cluster(each).lower() for each in past}) - {""}) > 1
    first = min((each.values[0][0] for each in past if each.values), default=None)
    return Holdings(
        pod_share=len(held) / max(len(sample.pods), 1),
        several_clusters=several,
        selector=next(iter(selectors.values())) if len(clusters) == 1 else "",
        days=None if first is None else max(sample.time - first, 0) / DAY,
    )


async def _past(prometheus: Prometheus, pods: Sequence[Pod], now: int, seconds: float) -> list[Series]:
    """By the hour, the containers of these names in any pod. Empty from a store that is too slow to say."""
    if not pods:
        return []
    namespaces = one_of("namespace", {pod.namespace for pod in pods})
    containers = one_of("container", {each.name for pod in pods for each in pod.shape.containers})
    query = f"count by ({_BY_CLUSTER}) ({prometheus.select(MEMORY, namespaces, containers)})"
    with contextlib.suppress(KubeError):
        return list(await prometheus.over(query, now - WINDOW_SECONDS, now, HOUR, seconds))
    return []


def _has_foreign_nodes(series: Sequence[Series], own: frozenset[str]) -> bool:
    """Tells clusters apart under a label that we don't know. A few strangers are nodes that have just gone."""
    nodes = {each.name("node") or each.name("instance") for each in series}
    return bool(nodes & own) and len(nodes - own) >= max(2, len(own) / 2)


def _cluster(series: Series) -> str:
    """As a selector."""
    return ",".join(equal(key, series.metric[key]) for key in _CLUSTER_LABELS if series.metric.get(key))
