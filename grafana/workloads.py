"""Overview, Workload and Sidecars."""

from typing import Any

from fitgauge.analysis.sizing.cautions import CAUTIONS
from fitgauge.model.resources import NOUN_OF, RESOURCES, UNIT_OF
from fitgauge.report.remedies import FINDINGS
from grafana.parts import NEEDED, PANEL_UNIT, board, graph, number
from grafana.queries import CONTAINER, WORKLOAD, Scope
from grafana.tables import advice_listing, listing, with_plain_reasons, with_words

_WORKLOAD_NAME = "{{cluster}} {{workload_kind}} {{namespace}}/{{workload}}"
_CONTAINER_NAME = _WORKLOAD_NAME + " {{container}}"
_ADVICE = "Needs a day of history, or a backfill."
_WASTE = "Waste is what the advice would free; until there is advice, what is unused."


def _amounts(scope: Scope, by: str, *names: str) -> dict[str, tuple[str, str]]:
    """Waste comes first and so sorts the table, which keeps what we would not cut off its top."""
    columns: dict[str, tuple[str, str]] = {}
    for resource in RESOURCES:
        queries = {"waste": scope.waste(resource, by)} | {name: scope.amount(resource, name, by=by) for name in names}
        columns |= {f"{NOUN_OF[resource]} {name}": (query, PANEL_UNIT[resource]) for name, query in queries.items()}
    return columns


def _findings(scope: Scope, span: int) -> Any:
    query = scope.series("workload_finding")
    panel = listing("Findings", "What is wrong. docs/findings.md has the remedies.", {"Open": (query, "none")}, span)
    return with_plain_reasons(panel, FINDINGS)


def _cautions(scope: Scope) -> Any:
    by = f"{CONTAINER}, reason"
    reasons = " or ".join(scope.highest(f"workload_advice_{name}", by=by) for name in ("caution", "withheld"))
    meanings = CAUTIONS | {"TooLittleHistory": "there is too little history for advice"}
    panel = listing("Cautions", "What held the advice back, or why there is none.", {"Holds": (reasons, "none")})
    return with_words(panel, "reason", {name: f"{name}: {text}" for name, text in meanings.items()}).height(6)


def overview() -> Any:
    scope = Scope("node_pool", "namespace")
    needed = {
        "Nodes of the whole pool": (scope.total("node_pool_nodes", by="cluster, node_pool"), "none"),
        "Needed by packing alone": (
            scope.total("node_pool_nodes_needed", 'sizing="current"', by="cluster, node_pool"),
            "none",
        ),
        "Needed as advised": (
            scope.total("node_pool_nodes_needed", 'sizing="recommended"', by="cluster, node_pool"),
            "none",
        ),
    }
    panels = [
        *(
            number(f"{NOUN_OF[r]} {title}", description, query, PANEL_UNIT[r])
            for r in RESOURCES
            for title, description, query in (
                ("unused now", "Requested and not used at this moment.", scope.amount(r, "unused")),
                ("reclaimable", f"What following the advice would free. {_ADVICE}", scope.amount(r, "reclaimable")),
                (
                    "saved, in whole pools",
                    "By changes seen, in the whole of the pools where the chosen namespaces run.",
                    scope.total(f"node_pool_{r}_saved_{UNIT_OF[r]}", pick="min"),
                ),
            )
        ),
        advice_listing(
            "What to resize",
            f"Select a workload for its detail. {_WASTE}",
            _amounts(scope, WORKLOAD, "unused", "reclaimable", "missing"),
            scope,
            WORKLOAD,
        ),
        listing(
            "By pool",
            f"Nodes are for the whole pool, whichever namespaces are chosen. {NEEDED} {_WASTE}",
            _amounts(scope, "cluster, node_pool", "unused") | needed,
            span=14,
        ),
        listing("By namespace", f"Whom to talk to. {_WASTE}", _amounts(scope, "cluster, namespace", "unused"), span=10),
        *(
            graph(
                f"{NOUN_OF[r]}: requested and used",
                "The gap is what is unused. Marks are changed requests.",
                {"requested": scope.amount(r, "scheduled"), "used": scope.amount(r, "usage")},
                PANEL_UNIT[r],
            )
            for r in RESOURCES
        ),
        _findings(scope, span=14),
        listing(
            "Quotas",
            "How full each quota is, and how much of it unused requests take.",
            {
                "Full": (scope.series("quota_used_ratio"), "percentunit"),
                "Unused": (scope.series("quota_unused_requests_ratio"), "percentunit"),
            },
            span=10,
        ),
    ]
    return board("overview", "Overview", "Where the waste is.", panels, scope, changes=True)


def workload() -> Any:
    scope = Scope("node_pool", "namespace", "workload_kind", "workload")

    def each(name: str, count: str = "workload_replicas") -> str:
        """For one replica."""
        return f"{scope.total(name, by=CONTAINER)} / ({scope.total(count, by=CONTAINER)} > 0)"

    def top(name: str) -> str:
        return scope.highest(name, by=CONTAINER)

    def over_time(resource: str) -> Any:
        name = f"workload_{resource}_{{}}_{UNIT_OF[resource]}".format
        lines = {
            f"{_CONTAINER_NAME} usage": each(name("usage"), "workload_measured_replicas"),
            f"{_CONTAINER_NAME} request": each(name("request")),
            f"{_CONTAINER_NAME} limit": each(name("limit")),
            f"{_CONTAINER_NAME} peak of 14 days": top(name("peak")),
            f"{_CONTAINER_NAME} advice": top(name("recommended")),
        }
        if resource == "memory":
            lines[f"{_CONTAINER_NAME} limit as advised"] = top("workload_memory_limit_recommended_bytes")
            lines[f"{_CONTAINER_NAME} largest replica"] = top("workload_memory_usage_max_bytes")
        means = "Means over the replicas, but the peak is that of any."
        return graph(f"{NOUN_OF[resource]} of a replica", means, lines, PANEL_UNIT[resource])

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
        _CONTAINER_NAME + " {{resource}}": scope.highest("workload_usage_to_limit_ratio", by=f"{CONTAINER}, resource")
    }
    limit_use[f"{_CONTAINER_NAME} throttled"] = top("workload_cpu_throttled_ratio")
    leaks = {
        "Growth a day": (
            f"{scope.highest('workload_memory_growth_bytes_per_second', by=CONTAINER)} * 86400",
            "bytes",
        ),
        "Time left": (scope.series("workload_memory_exhaustion_seconds", pick="min"), "s"),
    }
    panels = [
        advice_listing(
            "Advice", f"For one replica. No limit is advised where there is none. {_ADVICE}", advice, scope, CONTAINER
        ).height(6),
        _cautions(scope),
        *map(over_time, RESOURCES),
        graph("Against the limit", "The worst replica. At 100% of memory it is killed.", limit_use, "percentunit"),
        graph(
            "Replicas",
            "Where fewer are measured than run, usage covers only those.",
            {
                f"{_WORKLOAD_NAME} {legend}": f"max by ({WORKLOAD}) ({scope.total(name, by=CONTAINER)})"
                for legend, name in (("running", "workload_replicas"), ("measured", "workload_measured_replicas"))
            },
            "none",
        ),
        _findings(scope, span=12),
        listing("Leaks", "Empty unless memory has grown steadily for a day.", leaks, span=12),
    ]
    return board("workload", "Workload", "Request, limit and usage over time.", panels, scope, changes=True)


def sidecars() -> Any:
    scope = Scope("node_pool", "namespace")

    def product(resource: str, what: str, by: str = "") -> str:
        return scope.total(f"sidecar_{resource}_{what}_{UNIT_OF[resource]}", by=by)

    def columns(by: str) -> dict[str, tuple[str, str]]:
        return {
            f"{NOUN_OF[r]} {w}": (product(r, w, by), PANEL_UNIT[r]) for r in RESOURCES for w in ("request", "usage")
        }

    defaults = {
        f"{NOUN_OF[r]} default to suggest": (scope.series(f"sidecar_{r}_recommended_{UNIT_OF[r]}"), PANEL_UNIT[r])
        for r in RESOURCES
    }
    shares = {
        f"{NOUN_OF[r]} {basis}": (
            scope.highest("sidecar_overhead_ratio", f'resource="{r}"', f'basis="{basis}"', by=WORKLOAD),
            "percentunit",
        )
        for r in RESOURCES
        for basis in ("requests", "usage")
    }
    panels = [
        number("Sidecars", "Running sidecar containers.", scope.total("sidecar_containers"), span=8),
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
    return board("sidecars", "Sidecars", "What sidecars cost.", panels, scope)
