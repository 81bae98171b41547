"""Overview, Workload and Sidecars."""

from typing import Any

from fitgauge.model.resources import NOUN_OF, RESOURCES, UNIT_OF
from grafana.parts import PANEL_UNIT, board, graph, listing, number, variable
from grafana.queries import CONTAINER, WORKLOAD, amount, highest, in_pool, series, total

_ADVICE = "Needs a day of history, or a backfill."


def _amounts(by: str, *names: str) -> dict[str, tuple[str, str]]:
    return {f"{NOUN_OF[r]} {name}": (amount(r, name, by=by), PANEL_UNIT[r]) for r in RESOURCES for name in names}


def _findings(*matchers: str, span: int) -> Any:
    query = in_pool(series("workload_finding", *matchers))
    return listing("Findings", "What is wrong. docs/findings.md has the remedies.", {"Open": (query, "none")}, span)


def overview() -> Any:
    needed = {
        "Nodes": (total("node_pool_nodes", by="cluster, node_pool"), "none"),
        "Needed now": (total("node_pool_nodes_needed", 'sizing="current"', by="cluster, node_pool"), "none"),
        "Needed as advised": (total("node_pool_nodes_needed", 'sizing="recommended"', by="cluster, node_pool"), "none"),
    }
    panels = [
        *(
            number(f"{NOUN_OF[r]} {title}", description, query, PANEL_UNIT[r])
            for r in RESOURCES
            for title, description, query in (
                ("unused now", "Requested and not used at this moment.", amount(r, "unused")),
                ("reclaimable", f"What following the advice would free. {_ADVICE}", amount(r, "reclaimable")),
                (
                    "saved so far",
                    "By changes seen, in whole pools.",
                    total(f"node_pool_{r}_saved_{UNIT_OF[r]}", pick="min"),
                ),
            )
        ),
        listing(
            "What to resize",
            f"Select a workload for its detail. Reclaimable is the safe part of unused. {_ADVICE}",
            _amounts(WORKLOAD, "unused", "reclaimable", "missing"),
        ),
        listing(
            "By pool",
            "Waste, and the nodes that the pool's pods would fit on.",
            _amounts("cluster, node_pool", "unused", "reclaimable") | needed,
            span=14,
        ),
        listing("By namespace", "Whom to talk to.", _amounts("cluster, namespace", "unused", "reclaimable"), span=10),
        *(
            graph(
                f"{NOUN_OF[r]}: requested and used",
                "The gap is the waste. Marks are changed requests.",
                {"requested": amount(r, "scheduled"), "used": amount(r, "usage")},
                PANEL_UNIT[r],
            )
            for r in RESOURCES
        ),
        _findings(span=14),
        listing(
            "Quotas",
            "How full each quota is, and how much of it unused requests take.",
            {
                "Full": (series("quota_used_ratio"), "percentunit"),
                "Unused": (series("quota_unused_requests_ratio"), "percentunit"),
            },
            span=10,
        ),
    ]
    return board("overview", "Overview", "Where the waste is.", panels, changes=())


def workload() -> Any:
    chosen = ('workload_kind=~"$workload_kind"', 'workload=~"$workload"')

    def each(name: str, count: str = "workload_replicas") -> str:
        """For one replica."""
        return f"{total(name, *chosen, by='container')} / ({total(count, *chosen, by='container')} > 0)"

    def top(name: str, *matchers: str) -> str:
        return highest(name, *chosen, *matchers, by="container")

    def over_time(resource: str) -> Any:
        name = f"workload_{resource}_{{}}_{UNIT_OF[resource]}".format
        lines = {
            "{{container}} usage": each(name("usage"), "workload_measured_replicas"),
            "{{container}} request": each(name("request")),
            "{{container}} limit": each(name("limit")),
            "{{container}} advice": top(name("recommended")),
        }
        if resource == "memory":
            lines["{{container}} largest replica"] = top("workload_memory_usage_max_bytes")
        return graph(f"{NOUN_OF[resource]} of a replica", "Means over the replicas.", lines, PANEL_UNIT[resource])

    advice = {
        "CPU request": (each("workload_cpu_request_cores"), PANEL_UNIT["cpu"]),
        "CPU p95": (top("workload_cpu_p95_cores"), PANEL_UNIT["cpu"]),
        "CPU peak": (top("workload_cpu_peak_cores"), PANEL_UNIT["cpu"]),
        "CPU advice": (top("workload_cpu_recommended_cores"), PANEL_UNIT["cpu"]),
        "Memory request": (each("workload_memory_request_bytes"), "bytes"),
        "Memory peak": (top("workload_memory_peak_bytes"), "bytes"),
        "Memory advice": (top("workload_memory_recommended_bytes"), "bytes"),
        "Limit advice": (top("workload_memory_limit_recommended_bytes"), "bytes"),
        "History": (top("workload_history_seconds"), "s"),
    }
    limit_use = {
        "{{container}} {{resource}}": highest("workload_usage_to_limit_ratio", *chosen, by="container, resource")
    }
    limit_use["{{container}} throttled"] = top("workload_cpu_throttled_ratio")
    leaks = {
        "Growth a day": (
            f"{highest('workload_memory_growth_bytes_per_second', *chosen, by=CONTAINER)} * 86400",
            "bytes",
        ),
        "Time left": (series("workload_memory_exhaustion_seconds", *chosen, pick="min"), "s"),
    }
    panels = [
        listing("Advice", f"For one replica. {_ADVICE}", advice).height(5),
        *map(over_time, RESOURCES),
        graph("Against the limit", "The worst replica. At 100% of memory it is killed.", limit_use, "percentunit"),
        graph(
            "Replicas",
            "Where fewer are measured than run, usage covers only those.",
            {
                "running": f"max({total('workload_replicas', *chosen, by='container')})",
                "measured": f"max({total('workload_measured_replicas', *chosen, by='container')})",
            },
            "none",
        ),
        _findings(*chosen, span=12),
        listing("Leaks", "Empty unless memory has grown steadily for a day.", leaks, span=12),
    ]
    scope = ('cluster=~"$cluster"', 'namespace=~"$namespace"')
    variables = (
        variable("workload_kind", "workload_replicas", *scope),
        variable("workload", "workload_replicas", *scope, chosen[0], several=False),
    )
    return board("workload", "Workload", "Request, limit and usage over time.", panels, *variables, changes=chosen)


def sidecars() -> Any:
    def product(resource: str, what: str, by: str = "") -> str:
        return total(f"sidecar_{resource}_{what}_{UNIT_OF[resource]}", by=by)

    def columns(by: str) -> dict[str, tuple[str, str]]:
        return {
            f"{NOUN_OF[r]} {w}": (product(r, w, by), PANEL_UNIT[r]) for r in RESOURCES for w in ("request", "usage")
        }

    defaults = {
        f"{NOUN_OF[r]} default to suggest": (series(f"sidecar_{r}_recommended_{UNIT_OF[r]}"), PANEL_UNIT[r])
        for r in RESOURCES
    }
    shares = {
        f"{NOUN_OF[r]} {basis}": (
            in_pool(highest("sidecar_overhead_ratio", f'resource="{r}"', f'basis="{basis}"', by=WORKLOAD)),
            "percentunit",
        )
        for r in RESOURCES
        for basis in ("requests", "usage")
    }
    panels = [
        number("Sidecars", "Running sidecar containers.", total("sidecar_containers"), span=8),
        *(
            number(f"{NOUN_OF[r]} {w}", "Of all sidecars.", product(r, w), PANEL_UNIT[r])
            for r in RESOURCES
            for w in ("request", "usage")
        ),
        listing(
            "By product", "A default covers four workloads in five.", columns("cluster, sidecar") | defaults
        ).height(5),
        listing("Share of each workload", "The sidecars' part of all running containers.", shares, span=12),
        listing("By namespace", "Where they run.", columns("cluster, namespace, node_pool, sidecar"), span=12),
        *(
            graph(
                f"{NOUN_OF[r]} of sidecars",
                "Requested against used.",
                {f"{{{{sidecar}}}} {w}": product(r, w, "sidecar") for w in ("request", "usage")},
                PANEL_UNIT[r],
            )
            for r in RESOURCES
        ),
    ]
    return board("sidecars", "Sidecars", "What sidecars cost.", panels)
