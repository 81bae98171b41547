"""How matching pods to disruption budgets grows: `python -m benchmarks.budgets`.

One namespace has a budget for each workload of five pods. All budgets share their first label, as one chart's do.
"""

import gc
import time

from msgspec.structs import replace

from fitgauge.analysis.nodes.budgets import BudgetIndex
from fitgauge.model.pod import Labels, Pod
from fitgauge.model.policies import DisruptionBudget
from fitgauge.model.selector import Requirement, Selector
from tests.builders import pod, snapshot

_SIZES = (1_000, 10_000)
_ROUNDS = 9


def cluster(workloads: int) -> tuple[list[DisruptionBudget], list[Pod]]:
    model = snapshot(pod()).pods[0]
    budgets, pods = [], []
    for number in range(workloads):
        labels = Labels((("app", "service"), ("instance", f"service-{number}")))
        selector = Selector(tuple(Requirement(key, "In", (value,)) for key, value in labels.pairs))
        budgets.append(DisruptionBudget(model.namespace, f"service-{number}", selector, 1))
        pods += [replace(model, labels=labels)] * 5
    return budgets, pods


def seconds(budgets: list[DisruptionBudget], pods: list[Pod]) -> float:
    started = time.process_time()
    index = BudgetIndex(budgets)
    covered = sum(len(index.covering(each) or ()) for each in pods)
    assert covered == len(pods)
    return time.process_time() - started


def main() -> None:
    gc.set_threshold(50_000)  # as the command sets it
    clusters = [cluster(size) for size in _SIZES]
    small, large = (min(seconds(*each) for _ in range(_ROUNDS)) for each in clusters)
    print(f"{_SIZES[0]:,} budgets: {small:.3f} s; {_SIZES[1]:,}: {large:.3f} s; {large / small:.1f} times as long")


if __name__ == "__main__":
    main()
