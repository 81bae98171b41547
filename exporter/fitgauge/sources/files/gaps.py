"""What saved files lack of the cluster, so that the rest is not taken for all of it."""

from collections.abc import Collection
from datetime import UTC, datetime

from msgspec.structs import replace

from fitgauge.analysis.usage import MAX_SAMPLE_AGE_SECONDS
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.wording import some
from fitgauge.sources.cluster.kinds import KINDS
from fitgauge.sources.files.dump import Dump
from fitgauge.sources.files.layouts import CLUSTER_INFO, MUST_GATHER, SUPPORT_BUNDLE
from fitgauge.sources.files.redaction import REDACTED

_NAMES_SHOWN = 3
_FEW_ODD_PODS = 10
_BUILT_IN = {"default", "kube-system", "kube-public", "kube-node-lease"}
# Kinds for which "none" and "unknown" lead to different results.
_WITHOUT = {
    "HorizontalPodAutoscaler": "there is no CPU advice for what one could scale",
    "PodDisruptionBudget": "blockers that depend on them are unknown",
    "LimitRange": "advice is not checked against them",
    "ResourceQuota": "raises are not checked against them",
    "VerticalPodAutoscaler": "",
    "Event": "",
}


def with_gaps(snapshot: Snapshot, dump: Dump) -> Snapshot:
    gaps = []
    with_pods = {pod.namespace for pod in snapshot.pods}
    if snapshot.all_pods_visible and (reason := _why_pods_are_missing(snapshot, dump, with_pods)):
        gaps.append(f"The files are not the whole cluster: {reason}.")
        snapshot = replace(snapshot, all_pods_visible=False)
    if snapshot.all_pods_visible and snapshot.nodes:
        gaps += _doubts(snapshot, dump, with_pods)
    is_from_a_tool = bool(dump.tools) or _has_cluster_info_lists(dump)
    for kind in (each for each in KINDS if each.kind in _WITHOUT):
        # A tool writes a list for each kind that it asks for, even an empty one.
        has_no_list = is_from_a_tool and kind.source not in dump.collector.skipped
        lacks_some = dump.lacks_some(kind.kind)
        if kind.kind == "HorizontalPodAutoscaler":  # one that is missed would turn a cut into more replicas
            covered = dump.autoscaler_namespaces
            lacks_some |= bool(covered and "" not in covered and with_pods - covered)
        if has_no_list or lacks_some:
            snapshot = replace(snapshot, **{kind.field: None})
            if loss := _WITHOUT[kind.kind]:
                remedy = f"kubectl get {kind.plural} -A -o json > {kind.plural}.json"
                lack = "lacks some" if lacks_some else "has no list of"
                gaps.append(f"The dump {lack} {kind.kind}s, so {loss} ({remedy}).")
    if dump.damaged_files:
        first = dump.damaged_files[0].encode(errors="replace").decode()
        gaps.append(f"Files that can't be read are left out ({len(dump.damaged_files):,}), such as {first}.")
    return replace(snapshot, gaps=(*gaps, *usage_gaps(snapshot)))


def usage_gaps(snapshot: Snapshot) -> list[str]:
    times = [usage.timestamp for usage in snapshot.usage.pods.values()]
    dropped = sorted(time for time in times if abs(snapshot.time - time) > MAX_SAMPLE_AGE_SECONDS)
    if not dropped:
        return []
    middle = dropped[len(dropped) // 2]
    minutes, side = abs(snapshot.time - middle) / 60, "older" if middle < snapshot.time else "newer"
    remedy = "Save usage and pods within 5 minutes of each other"
    if len(dropped) * 2 > len(times) and 0 < middle < datetime(9999, 1, 1, tzinfo=UTC).timestamp():
        remedy += f", or pass --now {datetime.fromtimestamp(middle, UTC):%Y-%m-%dT%H:%M:%SZ}"
    share = f"{len(dropped):,} of {len(times):,} pods"
    return [f"The usage of {share} is left out: it is {minutes:,.0f} minutes {side} than the rest. {remedy}."]


def _doubts(snapshot: Snapshot, dump: Dump, with_pods: set[str]) -> list[str]:
    """Where the files may well be all that there is."""
    doubts = []
    if len(with_pods) == 1 and not (snapshot.namespaces or "kube-public" in dump.saved_namespaces):
        doubts.append(
            f"The files hold only pods of the namespace {_some(with_pods)}. If the cluster has others, the dump is "
            "partial, and node loads and nodes needed are too low: save pods with -A, or pass --namespace."
        )
    running_on = {pod.node for pod in snapshot.pods if pod.node and pod.phase == "Running"}
    if absent := running_on - {node.name for node in snapshot.nodes or ()}:
        doubts.append(f"Pods run on nodes that are not in the files ({_some(absent)}), which no pool counts.")
    return doubts


def _why_pods_are_missing(snapshot: Snapshot, dump: Dump, with_pods: set[str]) -> str:
    """Only on evidence: a small cluster can have all its pods in one namespace."""
    saved = with_pods | dump.saved_namespaces
    listed = {each.name for each in snapshot.namespaces or ()}
    if "Pod" in dump.failed_kinds:
        return "the tool that saved them could not list some pods"
    if dump.lacks_some("Pod") or dump.lacks_some("Node"):
        return "the last page of a list is missing"
    if (unreadable := dump.collector.skipped["pods"]) > max(_FEW_ODD_PODS, len(snapshot.pods) / 100):
        return f"{unreadable:,} pods can't be read"
    if _has_cluster_info_lists(dump) and dump.lists["EventList"] > dump.lists["PodList"]:
        return "the dump ends before the pods of its last namespace"  # each begins with events, and ends with pods
    if any(REDACTED in (pod.node or "") for pod in snapshot.pods):
        return "the names of nodes are hidden"
    if measured := {namespace for namespace, _ in snapshot.usage.pods} - saved:
        return f"they hold usage but no pods of {_some(measured)}"
    if busy := dump.collector.busy_namespaces - with_pods:
        return f"they hold running workloads but no pods of {_some(busy)}"
    if dump.tools & {SUPPORT_BUNDLE, MUST_GATHER} and listed - saved:
        return f"the pods of {_some(listed - saved)} were not saved"
    if _is_of_chosen_namespaces(dump, with_pods, listed, len(snapshot.nodes or ())):
        return f"they hold only the pods of {_some(with_pods)}" if with_pods else "they hold no pods"
    return ""


def _is_of_chosen_namespaces(dump: Dump, with_pods: set[str], listed: set[str], nodes: int) -> bool:
    if MUST_GATHER in dump.tools:
        return not dump.lists["NamespaceList"]  # only such a list can show that none was left out
    # Every cluster has kube-public, as a rule without pods, and nobody asks for it by name.
    if "kube-public" in dump.saved_namespaces:
        return False
    if SUPPORT_BUNDLE in dump.tools:
        return dump.collector.has_real_nodes
    if _has_cluster_info_lists(dump) or (CLUSTER_INFO in dump.tools and "kube-system" in with_pods):
        # In a stream, an empty list does not name its namespace. Without -A there are two lists.
        return bool(dump.saved_namespaces) or dump.lists["PodList"] < 3 or not dump.has_empty_pod_list
    if with_pods == {"kube-system"} and dump.collector.has_real_nodes:  # so it is in a new cluster, too
        return bool(listed - _BUILT_IN) if listed else nodes > 1
    has_system_pods = any(name == "kube-system" or name.startswith("openshift-") for name in with_pods)
    # Some managed clusters run no pod in kube-system.
    seems_of_all = "kube-system" in listed and len(with_pods) > 1
    return dump.collector.has_real_nodes and not has_system_pods and not seems_of_all


def _has_cluster_info_lists(dump: Dump) -> bool:
    return all(dump.lists[f"{kind}List"] for kind in ("ReplicationController", "Service", "Pod"))


def _some(namespaces: Collection[str]) -> str:
    return some((name[:63] for name in sorted(namespaces)), most=_NAMES_SHOWN)
