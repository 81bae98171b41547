import random

from msgspec.structs import replace

from benchmarks.budgets import cluster
from fitgauge.analysis.nodes.budgets import BudgetIndex
from fitgauge.model.pod import Labels
from fitgauge.model.policies import DisruptionBudget
from fitgauge.model.selector import OPERATORS, Requirement, Selector


def test_budgets_that_share_a_label_are_not_all_tried(monkeypatch):
    budgets, pods = cluster(200)
    tried, matches = [], Selector.matches
    monkeypatch.setattr(Selector, "matches", lambda self, labels: tried.append(self) or matches(self, labels))

    index = BudgetIndex(budgets)

    assert [index.covering(each) for each in pods[::5]] == [[each] for each in budgets]
    assert len(tried) == 200


def test_the_index_finds_what_trying_every_budget_finds():
    draw = random.Random(1)
    model = cluster(1)[1][0]

    def requirement():
        return Requirement(draw.choice("abc"), draw.choice(OPERATORS), tuple(draw.choices("xyz", k=draw.randint(1, 2))))

    selectors = [None, *(Selector(tuple(requirement() for _ in range(draw.randint(0, 3)))) for _ in range(200))]
    budgets = [DisruptionBudget(model.namespace, str(number), each, 0) for number, each in enumerate(selectors)]
    index = BudgetIndex(budgets)
    for _ in range(100):
        labels = {key: draw.choice("xyz") for key in "abc" if draw.random() < 0.7}
        found = index.covering(replace(model, labels=Labels(tuple(labels.items()))))
        expected = [each.name for each in budgets if each.selector and each.selector.matches(labels)]
        assert sorted(each.name for each in found) == sorted(expected)
