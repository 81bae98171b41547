"""Which nodes a pod may run on, by its node selector, its required node affinity and its tolerations."""

from fitgauge.model.node import Node, Taint
from fitgauge.model.record import Record
from fitgauge.model.selector import Selector


class Toleration(Record, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        same_value = self.operator == "Exists" or self.value == taint.value
        return self.key in ("", taint.key) and self.effect in ("", taint.effect) and same_value


class NodeFilter(Record, frozen=True, omit_defaults=True):
    selector: Selector = Selector()
    terms: tuple[Selector, ...] = ()  # of its affinity, of which one must match
    tolerations: tuple[Toleration, ...] = ()

    def admits(self, node: Node) -> bool:
        barring = (taint for taint in node.taints if taint.effect != "PreferNoSchedule")
        return (
            self.selector.matches(node.labels)
            and (not self.terms or any(term.matches(node.labels) for term in self.terms))
            and all(any(each.tolerates(taint) for each in self.tolerations) for taint in barring)
        )
