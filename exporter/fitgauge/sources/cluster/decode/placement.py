"""What ties a pod to a node, or keeps it off one."""

from collections.abc import Mapping
from typing import NamedTuple

from fitgauge.model.node import Taint
from fitgauge.model.node_filter import NodeFilter
from fitgauge.model.node_labels import HOSTNAME, ZONE_LABELS
from fitgauge.model.selector import NODE_OPERATORS, Requirement, Selector
from fitgauge.sources.cluster.decode.pod_wire import Affinity, AffinityTerm, NodeTerm, PodSpec, Spread
from fitgauge.sources.cluster.decode.wire import held_once, text_of

_KARPENTER_DISRUPTION = Taint("karpenter.sh/disrupted", effect="NoSchedule")
_NO_AFFINITY = Affinity()
_ANY_NODE = Selector()
_NO_NODE = Selector((Requirement("", "In"),))


def node_filter(spec: PodSpec) -> NodeFilter:
    selector = _ANY_NODE
    if spec.node_selector:
        pairs = sorted(spec.node_selector.items())
        selector = Selector(tuple([Requirement(key, "In", (text_of(value),)) for key, value in pairs]))
    required = spec.affinity and spec.affinity.node_affinity and spec.affinity.node_affinity.required
    terms = tuple(map(_node_term, required.node_selector_terms or ())) if required else ()
    return held_once(NodeFilter(selector, terms, tuple(spec.tolerations or ())))


def _node_term(term: NodeTerm) -> Selector:
    """To the scheduler, a term that is empty or invalid matches nothing. Node names are left out: replicas differ."""
    expressions = term.match_expressions or []
    if not (expressions or term.match_fields) or any(each.operator not in NODE_OPERATORS for each in expressions):
        return _NO_NODE
    return Selector(
        tuple([Requirement(each.key, each.operator, tuple(map(text_of, each.values or ()))) for each in expressions])
    )


def disk_volumes(spec: PodSpec) -> tuple[str, ...]:
    return tuple(
        [
            volume.name
            for volume in spec.volumes or ()
            if volume.host_path or (volume.empty_dir and volume.empty_dir.medium != "Memory")
        ]
    )


def tolerates_karpenter_disruption(spec: PodSpec) -> bool:
    return any(toleration.tolerates(_KARPENTER_DISRUPTION) for toleration in spec.tolerations or ())


def host_ports(spec: PodSpec) -> tuple[str, ...]:
    native_sidecars = [container for container in spec.init_containers or () if container.restart_policy == "Always"]
    return tuple(
        [
            f"{port.protocol}/{port.host_port or port.container_port}"
            for container in spec.containers + native_sidecars
            for port in container.ports or ()
            if port.host_port or spec.host_network
        ]
    )


class Constraints(NamedTuple):
    one_per_node: bool
    zone_spread: bool
    others: tuple[str, ...]  # the names of the hard constraints that packing leaves out


def constraints(spec: PodSpec, labels: Mapping[str, str]) -> Constraints:
    affinity = spec.affinity or _NO_AFFINITY
    repelled = (affinity.pod_anti_affinity and affinity.pod_anti_affinity.required) or []
    spreads = [each for each in spec.topology_spread_constraints or () if each.when_unsatisfiable == "DoNotSchedule"]
    repelled_over = [_topology_of_own_replicas(term, labels) for term in repelled]
    spread_over = [_topology_of_own_replicas(spread, labels) for spread in spreads]
    others = []
    if any(key not in (HOSTNAME, *ZONE_LABELS) for key in repelled_over):
        others.append("podAntiAffinity")
    if affinity.pod_affinity and affinity.pod_affinity.required:
        others.append("podAffinity")
    required = affinity.node_affinity and affinity.node_affinity.required
    if required and any(term.match_fields for term in required.node_selector_terms or ()):
        others.append("nodeAffinity")
    if any(key not in ZONE_LABELS for key in spread_over):
        others.append("topologySpreadConstraints")
    if any(volume.persistent_volume_claim for volume in spec.volumes or ()):
        others.append("persistentVolumes")
    if spec.resource_claims:
        others.append("resourceClaims")
    zone_spread = any(key in ZONE_LABELS for key in (*repelled_over, *spread_over))
    return Constraints(HOSTNAME in repelled_over, zone_spread, tuple(others))


def _topology_of_own_replicas(term: AffinityTerm | Spread, labels: Mapping[str, str]) -> str:
    """Empty if the term is about other pods."""
    is_own = term.label_selector is not None and term.label_selector.selector().matches(labels)
    return term.topology_key if is_own else ""
