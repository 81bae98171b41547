"""What keeps Karpenter from disrupting a node. It has no names for its reasons, so these follow its messages."""

from collections.abc import Iterator

from fitgauge.analysis.nodes.drain_rules import FREE, UNKNOWN, Context
from fitgauge.model.duration import parse_duration
from fitgauge.model.node import Node
from fitgauge.model.pod import Pod

_DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"


def owns(node: Node) -> bool:
    return "karpenter.sh/nodepool" in node.labels


def node_reason(node: Node, context: Context) -> str | None:
    return next(node_reasons(node, context), None)


def node_reasons(node: Node, _: Context) -> Iterator[str]:
    if node.annotations.get(_DO_NOT_DISRUPT) == "true":
        yield "DoNotDisruptAnnotation"
    if "karpenter.sh/registered" in node.labels and node.labels.get("karpenter.sh/initialized") != "true":
        yield "NotInitialized"


def pod_verdict(pod: Pod, context: Context) -> str:
    return next(pod_verdicts(pod, context), FREE)


def pod_verdicts(pod: Pod, context: Context) -> Iterator[str]:
    """The one that decides, then each that would if those before it were put right."""
    if pod.deleted_at is not None:
        return
    if _is_protected(pod, context.snapshot.time):
        yield "DoNotDisruptAnnotation"
    if pod.shape.tolerates_karpenter_disruption or (pod.shape.owner and pod.shape.owner.kind == "Node"):
        return
    budgets = context.budgets.covering(pod)
    if budgets is None:
        yield UNKNOWN
        return
    if len(budgets) > 1:
        yield "MultiplePdbs"
    if any(
        each.disruptions_allowed < 1 and not (each.always_allows_unhealthy and pod.ready is False) for each in budgets
    ):
        yield "NotEnoughPdb"


def _is_protected(pod: Pod, now: float) -> bool:
    value = pod.shape.annotation(_DO_NOT_DISRUPT)
    if value is None or value == "true":
        return value == "true"
    try:
        seconds = parse_duration(value, days=False)
    except ValueError:
        return False
    return seconds > 0 and (pod.started_at is None or now - pod.started_at < seconds)
