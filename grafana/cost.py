"""The bill, whose it is, and what would lower it."""

from typing import Any

from fitgauge.model.resources import NOUN_OF, RESOURCES, UNIT_OF
from fitgauge.model.settings.prices import HOURS_A_MONTH
from grafana.parts import NEEDED, PANEL_UNIT, bars, board, graph, number
from grafana.queries import CONTAINER, Scope, selector
from grafana.tables import listing

_POOL = "cluster, node_pool"
_MONEY = "short"  # prices have no currency
_UNKNOWN = "Unknown while a chosen pool has a node without a price."
_ADVISED = 'sizing="recommended"'
_TEAM_AMOUNTS = (("scheduled", "requested", "max"), ("usage", "used", "max"), ("reclaimable", "to free", "min"))


def _monthly(query: str) -> str:
    return f"{HOURS_A_MONTH} * ({query})"


class _Money:
    """The chosen pools' money for an hour. Each amount has a series for each pool in which it is known."""

    def __init__(self, scope: Scope) -> None:
        def of_pools(name: str, *matchers: str, pick: str = "max") -> str:
            return f"{pick} by ({_POOL}) ({selector(f'node_pool_{name}hourly_cost', scope.variables, *matchers)})"

        self.today, self.requested, self.used, self.raises = map(of_pools, ("", "requested_", "used_", "raises_"))
        self.cuts = of_pools("cuts_", pick="min")
        self.packing, self.advice = (of_pools("saving_", f'by="{by}"', pick="min") for by in ("packing", "advice"))
        self.after = f"({self.today} - {self.packing} - {self.advice})"
        self.left_idle = f"({self.cuts} - {self.raises} - {self.advice})"
        idle = of_pools("idle_")
        self.idle_gpus = f"({of_pools('idle_gpu_')} or 0 * {idle})"  # a pool without GPUs has no such series
        self.idle_capacity = f"({idle} - {self.idle_gpus})"
        # Fargate's nodes are virtual, and so not among a pool's.
        self._pools = f"({scope.series('node_pool_nodes')} or {self.today} or {scope.series('node_unpriced')})"

    def total(self, of_pools: str, known: str = "") -> str:
        """For a month. Nothing, rather than a sum that leaves out a pool."""
        return _monthly(f"sum({of_pools}) unless on () ({self._pools} unless on ({_POOL}) {known or of_pools})")


def _way_to_the_bill_after(money: _Money) -> Any:
    left_idle = money.total(money.left_idle)
    either_way = (
        f'label_replace({query}, "step", "{step}", "", "")'
        for step, query in (
            ("plus capacity left idle", f"{left_idle} >= 0"),
            ("less idle capacity that goes", f"-1 * {left_idle} > 0"),
        )
    )
    steps = {
        "Today's bill": money.total(money.today),
        "less packing alone": money.total(money.packing),
        "less cuts in requests": money.total(money.cuts),
        "plus raises": money.total(money.raises),
        "{{step}}": " or ".join(either_way),
        "Bill after": money.total(money.after),
    }
    description = (
        "For a month. Nodes go whole, so what the cuts and raises do not change of the bill changes idle capacity. "
        f"The steps after packing need advice. {_UNKNOWN}"
    )
    colors = {"less .*": "green", "plus .*": "orange"}
    return bars("From today's bill to the one after", description, steps, _MONEY, colors)


def _what_it_pays_for(money: _Money) -> Any:
    parts = {
        "Today's bill": money.total(money.today),
        "of which teams' requests": money.total(money.requested),
        "of which idle capacity": money.total(money.idle_capacity),
        "of which GPUs that no pod holds": money.total(money.idle_gpus),
    }
    description = f"For a month. Idle is what no pod requests, the system's reserve included. {_UNKNOWN}"
    return bars("What the bill pays for", description, parts, _MONEY, {".* (idle|GPUs) .*": "orange"})


def _teams(scope: Scope) -> Any:
    cost, used, raises, idle_gpus = (
        scope.series(f"team_{part}hourly_cost") for part in ("", "used_", "raises_", "idle_gpu_")
    )
    cuts = scope.series("team_cuts_hourly_cost", pick="min")
    # What is used counts an idle GPU as unused already.
    waste = f"({cuts} + {idle_gpus}) or {cuts} or clamp_min({cost} - {used}, 0)"
    amounts = {"Waste": waste, "Cost": cost, "Used": used, "Cuts": cuts, "Raises": raises, "GPUs held idle": idle_gpus}
    columns = {header: (_monthly(query), _MONEY) for header, query in amounts.items()}
    for resource in RESOURCES:
        for what, word, pick in _TEAM_AMOUNTS:
            query = scope.series(f"team_{resource}_{what}_{UNIT_OF[resource]}", pick=pick)
            columns[f"{NOUN_OF[resource]} {word}"] = (query, PANEL_UNIT[resource])
    description = (
        "The teams with pods in the chosen pools. A team can't be split by pool, so the costs add up to teams' "
        "requests above only when all pools are chosen. Waste is the cuts and the GPUs held idle for a day; until "
        "there is advice, the cost less what the measured pods use. Money is for a month, and is empty for a team on "
        "a node without a price. Needs teams.labels."
    )
    return listing("Teams, each with all its pools", description, columns)


def _shapes(scope: Scope, advised: str) -> Any:
    price = scope.series("node_pool_best_shape_hourly_cost")
    columns = {
        "Cost": (_monthly(price), _MONEY),
        "Nodes": (scope.series("node_pool_best_shape_nodes"), "none"),
        "Cost on today's types": (_monthly(f"0 * {price} + on ({_POOL}) group_left () {advised}"), _MONEY),
    }
    description = "The cheapest of packing.candidates that holds the advised requests, for a month. It may cost more."
    return listing("Cheapest node types", description, columns, span=12)


def _gpus(scope: Scope) -> list[Any]:
    by = f"{CONTAINER}, node_pool"
    busy, request = (scope.highest(f"workload_gpu_{name}", by=by) for name in ("usage_ratio", "request"))
    idle = scope.highest("workload_finding", 'reason="GpuIdle"', by=CONTAINER)
    columns = {
        "Idle for a day": (f"group by ({by}) ({request} and on ({CONTAINER}) {idle})", "none"),
        "GPUs of a replica": (request, "none"),
        "Busy now": (busy, "percentunit"),
    }
    legend = "{{cluster}} {{workload_kind}} {{namespace}}/{{workload}} {{container}} {{node_pool}}"
    unknown = "Usage that can't be tied to one container is unknown."
    return [
        listing("GPUs", f"Idle for a day is the finding GpuIdle. {unknown}", columns, span=12),
        graph(
            "GPU usage", f"The share of the time that they are busy. {unknown}", {legend: busy}, "percentunit"
        ).height(9),
    ]


def cost() -> Any:
    scope = Scope("node_pool")
    money = _Money(scope)
    # By title: the pools' amounts, and what they are.
    headline = {
        "Today's bill": (money.today, "What the nodes cost, or on Fargate and Autopilot the pods"),
        "Saved by packing alone": (money.packing, "The nodes that the busiest hour does not need, with blockers fixed"),
        "Saved by the advice": (money.advice, "What the advice adds to that, net of raises. Below 0 it is a cost"),
        "Bill after": (money.after, "What is left after both"),
    }
    # fitgauge_node_unpriced is not enough: a cluster with no prices at all does not export it.
    price, each_node = scope.series("node_hourly_cost"), scope.series("node_cpu_allocatable_cores")
    unpriced = f"(0 * {price} or {scope.series('node_unpriced')} or group by ({_POOL}, node) ({each_node}))"

    amounts = {title: of_pools for title, (of_pools, _) in headline.items()} | {
        "Requested": money.requested,
        "Used": money.used,
        "Idle capacity": money.idle_capacity,
        "GPUs that no pod holds": money.idle_gpus,
    }
    by_pool = {title: (_monthly(of_pools), _MONEY) for title, of_pools in amounts.items()}
    by_pool["Nodes"] = (scope.series("node_pool_nodes"), "none")
    by_pool["Needed as advised"] = (scope.highest("node_pool_nodes_needed", _ADVISED, by=_POOL), "none")
    by_pool["Unpriced nodes"] = (f"sum by ({_POOL}) {unpriced}", "none")
    panels = [
        *(
            number(title, f"{text}. For a month at this hour's rate. {_UNKNOWN}", money.total(of_pools), _MONEY, span=5)
            for title, (of_pools, text) in headline.items()
        ),
        number("Unpriced nodes", "The table Nodes names them. docs/cost.md says how to price one.", f"sum{unpriced}"),
        _way_to_the_bill_after(money),
        _what_it_pays_for(money),
        _teams(scope),
        listing("By pool", f"For a month of {HOURS_A_MONTH} hours. An empty cell is unknown. {NEEDED}", by_pool),
        graph(
            "The bill over time",
            f"For a month, at each moment's rate. {_UNKNOWN}",
            {
                "bill": money.total(money.today),
                "requested": money.total(money.requested),
                # A pool without a measured pod has no such series, though it has a price.
                "used": money.total(money.used, known=money.requested),
                "after packing and advice": money.total(money.after),
            },
            _MONEY,
        ),
        graph(
            "Pools over time",
            "For a month, at each moment's rate. A pool has no line while a node of it has no price.",
            {
                "{{cluster}} {{node_pool}}": _monthly(money.today),
                "{{cluster}} {{node_pool}} after packing and advice": _monthly(money.after),
            },
            _MONEY,
        ),
        _shapes(scope, scope.highest("node_pool_needed_hourly_cost", _ADVISED, by=_POOL)),
        listing(
            "HPA minimums",
            "A lower minimum at today's requests. Do either this or the cut in requests, never both.",
            {"Minimum, instead of the cut": (scope.series("workload_min_replicas_recommended"), "none")},
            span=12,
        ),
        *_gpus(scope),
        listing(
            "Nodes",
            "Those without a price come first. Cost is for a month.",
            {"Unpriced": (unpriced, "none"), "Cost": (_monthly(price), _MONEY)},
        ),
    ]
    return board("cost", "Cost", "The bill, whose it is, and what would lower it.", panels, scope)
