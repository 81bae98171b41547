"""Whether two views are of one cluster."""

from collections.abc import Iterator

from fitgauge.errors import ConfigError
from fitgauge.model.pod_samples import sample_times
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.workload import Workload

# An object that is this much older than a view was in it, however late the watch or far off the clocks.
_SETTLED_SECONDS = 3600.0


class ForeignStateError(ConfigError):
    """The state folder is another cluster's."""


def cluster_uid(snapshot: Snapshot) -> str:
    """The uid of kube-system, which lasts as long as the cluster. Empty if it could not be read."""
    return next((each.uid for each in snapshot.namespaces or () if each.name == "kube-system"), "")


def share_an_object(one: Snapshot, other: Snapshot) -> bool:
    return not (set(_uids(one)) - {""}).isdisjoint(_uids(other))


def contradiction(one: Snapshot, other: Snapshot) -> str | None:
    """For views that share no object: why replacing nodes and pods can't have turned one into the other."""
    earlier, later = sorted((one, other), key=lambda view: view.time)
    existed_by = _last_sign_of_life(earlier) - _SETTLED_SECONDS
    if any(node.uid for node in earlier.nodes or ()):
        for node in later.nodes or ():
            if node.uid and node.created_at and node.created_at < existed_by:
                return f"the node {node.name} is older than both views, and is in only one"
    namespaces = {pod.namespace for pod in earlier.pods if pod.uid}
    for pod in later.pods:
        if pod.uid and pod.namespace in namespaces and pod.created_at and pod.created_at < existed_by:
            return f"the pod {pod.namespace}/{pod.name} is older than both views, and is in only one"
    name = min(_named_objects(earlier) & _named_objects(later), default=None)
    if name and earlier.nodes and later.nodes:  # without nodes, this may be one namespace that was installed again
        return f"they share no node, and the {name.kind} {name.namespace}/{name.name} has another uid"
    return None


def _uids(snapshot: Snapshot) -> Iterator[str]:
    for records in (
        snapshot.nodes,
        snapshot.namespaces,
        snapshot.owners.values(),
        snapshot.controllers.values(),
        snapshot.pods,
    ):
        yield from (each.uid for each in records or ())


def _named_objects(snapshot: Snapshot) -> set[Workload]:
    return {name for kind in (snapshot.owners, snapshot.controllers) for name, each in kind.items() if each.uid}


def _last_sign_of_life(snapshot: Snapshot) -> float:
    """By the cluster's clocks, since the view's own time may be a wrong clock's or `--now`."""
    sampled = sample_times(snapshot.usage.pods)
    created = (pod.created_at or 0.0 for pod in snapshot.pods)
    return min(snapshot.time, max((*sampled, *created), default=0.0))
