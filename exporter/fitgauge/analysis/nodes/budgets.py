"""Which PodDisruptionBudgets cover a pod, without trying every budget on every pod in every tick."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from fitgauge.model.pod import Labels, Pod
from fitgauge.model.policies import DisruptionBudget
from fitgauge.model.selector import Selector

_Key = tuple[str, ...]  # a namespace, then perhaps a label's name, then perhaps its value


class BudgetIndex:
    """For one tick. It takes over the last one's matches while the selectors stay: a status changes far more often."""

    def __init__(self, budgets: Sequence[DisruptionBudget] | None = None, earlier: "BudgetIndex | None" = None) -> None:
        self._budgets = budgets
        self._selectors = [(budget.namespace, budget.selector) for budget in budgets or ()]
        self._by_label: dict[_Key, list[tuple[int, Selector]]] = defaultdict(list)
        # The labels are held so that their id is not reused. What a whole tick did not ask for is dropped.
        self._matches: dict[tuple[str, int], tuple[Labels, list[int]]] = {}
        self._earlier_matches = self._matches
        if earlier and earlier._selectors == self._selectors:
            self._by_label, self._earlier_matches = earlier._by_label, earlier._matches
            return
        choices = [_ways_to_file(namespace, selector) for namespace, selector in self._selectors]
        uses = Counter(key for ways in choices for keys in ways for key in keys)
        for position, ((_, selector), ways) in enumerate(zip(self._selectors, choices, strict=True)):
            if selector is None:
                continue
            # By its rarest label: one chart gives all its budgets the same first one.
            for key in min(ways, key=lambda keys: sum(uses[key] for key in keys)):
                self._by_label[key].append((position, selector))

    def covering(self, pod: Pod) -> list[DisruptionBudget] | None:
        """None when budgets can't be read."""
        if not self._budgets:
            return None if self._budgets is None else []
        key = (pod.namespace, id(pod.labels))
        found = self._matches[key] = self._matches.get(key) or self._earlier_matches.get(key) or self._match(pod)
        return [self._budgets[position] for position in found[1]]

    def _match(self, pod: Pod) -> tuple[Labels, list[int]]:
        labels = dict(pod.labels.pairs)
        keys: list[_Key] = [(pod.namespace,)]
        for name, value in pod.labels.pairs:
            keys += (pod.namespace, name), (pod.namespace, name, value)
        possible = (each for key in keys for each in self._by_label.get(key, ()))
        return pod.labels, [position for position, selector in possible if selector.matches(labels)]


def _ways_to_file(namespace: str, selector: Selector | None) -> list[set[_Key]]:
    """A pod that the selector matches has exactly one key of each set."""
    ways: list[set[_Key]] = []
    for requirement in selector.requirements if selector else ():
        if requirement.operator == "In":
            ways.append({(namespace, requirement.key, value) for value in requirement.values})
        elif requirement.operator == "Exists":
            ways.append({(namespace, requirement.key)})
    return ways or [{(namespace,)}]
