"""The bill, whose it is, and what would lower it."""

from typing import Any

from fitgauge.model.resources import NOUN_OF, RESOURCES, UNIT_OF
from fitgauge.model.settings.prices import HOURS_A_MONTH
from grafana.parts import PANEL_UNIT, board, graph, number
from grafana.queries import CONTAINER, Scope
from grafana.tables import listing

_POOL = "cluster, node_pool"
_MONEY = "short"  # prices have no currency
_UNKNOWN = "Unknown while a chosen pool has a node without a price."
_ADVISED = 'sizing="recommended"'


def _monthly(query: str) -> str:
    return f"{HOURS_A_MONTH} * ({query})"


def _teams(scope: Scope) -> Any:
    columns = {
        "Cost": (_monthly(scope.series("team_hourly_cost")), _MONEY),
        "Used": (_monthly(scope.series("team_used_hourly_cost")), _MONEY),
    }
    for resource in RESOURCES:
        for what, pick in (("scheduled", "max"), ("usage", "max"), ("reclaimable", "min")):
            query = scope.series(f"team_{resource}_{what}_{UNIT_OF[resource]}", pick=pick)
            columns[f"{NOUN_OF[resource]} {what}"] = (query, PANEL_UNIT[resource])
    description = (
        "The teams with pods in the chosen pools, each with what it has in all pools. Cost is for a month, and is "
        "empty for a team on a node without a price. Needs teams.labels."
    )
    return listing("Teams", description, columns)


def _shapes(scope: Scope, advised: str) -> Any:
    price = scope.series("node_pool_best_shape_hourly_cost")
    columns = {
        "Cost": (_monthly(price), _MONEY),
        "Nodes": (scope.series("node_pool_best_shape_nodes"), "none"),
        "Cost on today's shapes": (_monthly(f"0 * {price} + on ({_POOL}) group_left () {advised}"), _MONEY),
    }
    description = "The cheapest of packing.candidates that holds the advised requests, for a month. It may cost more."
    return listing("Best shapes", description, columns, span=12)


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
    nodes = scope.series("node_pool_nodes")
    now, requested, used, idle = (
        scope.series(f"node_pool_{part}hourly_cost") for part in ("", "requested_", "used_", "idle_")
    )
    advised = scope.highest("node_pool_needed_hourly_cost", _ADVISED, by=_POOL)

    def whole(of_pools: str, known: str = "") -> str:
        """Nothing, rather than a sum that leaves out a pool."""
        return _monthly(f"sum({of_pools}) unless on () ({nodes} unless on ({_POOL}) {known or of_pools})")

    # By title: the pools' amounts, their sum, and what they are.
    parts = {
        "Bill": (now, whole(now), "What the nodes cost"),
        "Requested": (requested, whole(requested), "What pods request"),
        # A pool without a measured pod has no such series, though it has a price.
        "Used": (used, whole(used, known=requested), "What the measured pods use"),
        "Idle": (idle, whole(idle), "What no pod requests"),
        "Bill as advised": (advised, whole(advised), "The nodes needed after the advice, with blockers fixed"),
    }
    # Not fitgauge_node_unpriced, which a cluster with no prices at all does not export.
    price, each_node = scope.series("node_hourly_cost"), scope.series("node_cpu_allocatable_cores")
    unpriced = f"(0 * {price} or group by ({_POOL}, node) ({each_node}))"

    by_pool = {title: (_monthly(of_pools), _MONEY) for title, (of_pools, _, _) in parts.items()}
    by_pool["Nodes"] = (nodes, "none")
    by_pool["Nodes as advised"] = (scope.highest("node_pool_nodes_needed", _ADVISED, by=_POOL), "none")
    by_pool["Unpriced nodes"] = (f"sum by ({_POOL}) {unpriced}", "none")
    panels = [
        *(
            number(title, f"{text}, for a month at this hour's rate. {_UNKNOWN}", total, _MONEY)
            for title, (_, total, text) in parts.items()
        ),
        number("Unpriced nodes", "The table Nodes names them. docs/cost.md says how to price one.", f"sum{unpriced}"),
        listing("By pool", f"For a month of {HOURS_A_MONTH} hours. An empty cell is unknown.", by_pool),
        graph(
            "The bill over time",
            f"For a month, at each moment's rate. {_UNKNOWN}",
            {title.lower(): total for title, (_, total, _) in parts.items()},
            _MONEY,
        ),
        graph(
            "Pools over time",
            "For a month, at each moment's rate. A pool has no line while a node of it has no price.",
            {"{{cluster}} {{node_pool}}": _monthly(now), "{{cluster}} {{node_pool}} as advised": _monthly(advised)},
            _MONEY,
        ),
        _teams(scope),
        _shapes(scope, advised),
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
