"""Nodes, Scale-down and the exporter's health."""

from typing import Any

from fitgauge.model.resources import NOUN_OF, RESOURCES, UNIT_OF
from fitgauge.report.remedies import BLOCKERS
from grafana.parts import CLASSES, NEEDED, PANEL_UNIT, board, graph, number, timeline
from grafana.queries import Scope
from grafana.tables import listing, with_plain_reasons

_NODE = "cluster, node_pool, node"
_NODE_NAME = "{{cluster}} {{node}}"
_BASES = ("requests", "usage")


def nodes() -> Any:
    scope = Scope("node_pool", "node")

    def utilization(resource: str, basis: str) -> str:
        return scope.highest("node_utilization_ratio", f'resource="{resource}"', f'basis="{basis}"', by=_NODE)

    def classes(basis: str) -> str:
        return scope.highest("node_classification", f'basis="{basis}"', by=_NODE)

    def against_thresholds(resource: str, basis: str) -> Any:
        matchers = (f'resource="{resource}"', f'basis="{basis}"')
        lines = {
            _NODE_NAME: f"topk(20, {utilization(resource, basis)})",
            "{{cluster}} {{threshold_type}} threshold": scope.highest(
                "node_utilization_threshold_ratio", *matchers, by="cluster, threshold_type"
            ),
        }
        return graph(
            f"{NOUN_OF[resource]} by {basis}", "The 20 fullest nodes, and the thresholds.", lines, "percentunit"
        )

    panels = [
        *(
            number(f"{name.capitalize()}, by {basis}", "Nodes in this class.", f"sum({classes(basis)} == bool {value})")
            for basis in _BASES
            for value, (name, _) in CLASSES.items()
        ),
        *(
            timeline(f"Class by {basis}", "As the descheduler sees each node.", classes(basis), _NODE_NAME, CLASSES)
            for basis in _BASES
        ),
        *(against_thresholds(resource, basis) for resource in RESOURCES for basis in _BASES),
        listing(
            "Nodes",
            "Shares of allocatable. High requests with low usage mean oversized pods.",
            {f"{NOUN_OF[r]} {basis}": (utilization(r, basis), "percentunit") for r in RESOURCES for basis in _BASES},
        ),
    ]
    return board("nodes", "Nodes", "Utilization against thresholds, and class over time.", panels, scope)


def scale_down() -> Any:
    scope = Scope("node_pool")
    blocked = scope.series("node_scale_down_blocked")
    held = {r: f"node_pool_{r}_blocked_{UNIT_OF[r]}" for r in RESOURCES}
    needed, advised = (
        scope.highest("node_pool_nodes_needed", f'sizing="{sizing}"', by="cluster, node_pool")
        for sizing in ("current", "recommended")
    )
    panels = [
        number("Idle nodes", "Under the autoscaler's threshold.", scope.total("node_scale_down_candidate"), span=5),
        number("Blocked", "Idle nodes that something pins.", f"sum({blocked})", span=5),
        number(
            "Blockers unknown",
            "Idle nodes whose blockers depend on budgets that can't be read.",
            f"{scope.total('node_scale_down_candidate')} - (count({blocked}) or vector(0))",
        ),
        *(
            number(f"{NOUN_OF[r]} held", "On blocked idle nodes.", scope.total(held[r]), PANEL_UNIT[r], span=5)
            for r in RESOURCES
        ),
        with_plain_reasons(
            listing(
                "What pins them",
                "docs/findings.md has each reason's remedy.",
                {"Blocks": (scope.series("scale_down_blocker"), "none")},
            ),
            BLOCKERS,
        ),
        timeline(
            "Idle nodes over time",
            "One that stays unblocked may be held by its pool's minimum size, or have pods that fit nowhere else.",
            blocked,
            _NODE_NAME,
            {"0": ("no blocker seen", "green"), "1": ("blocked", "orange")},
        ),
        graph(
            "Nodes, and nodes needed in the busiest hour",
            f"{NEEDED} It is in none of the lines.",
            {
                "nodes": f"sum({scope.series('node_pool_nodes')} and {needed})",
                "needed by packing alone": f"sum({needed})",
                # A pool without advice stays as it is.
                "needed as advised": f"sum({advised} or {needed}) and on () {advised}",
            },
            "none",
        ).height(10),
        listing(
            "As the autoscaler sees them",
            "The larger of CPU and memory requests over allocatable.",
            {
                "Utilization": (scope.series("node_scale_down_utilization_ratio"), "percentunit"),
                "Blocked": (blocked, "none"),
            },
        ),
    ]
    return board("scale-down", "Scale-down", "Why idle nodes stay.", panels, scope)


def health() -> Any:
    scope = Scope()
    own = 'and on (cluster, job, instance) fitgauge_build_info{cluster=~"$cluster"}'
    ticks = 'rate(fitgauge_tick_duration_seconds_{}{{cluster=~"$cluster"}}[$__rate_interval])'.format
    measured, running = (
        scope.total(name, 'role!="init"') for name in ("workload_measured_replicas", "workload_replicas")
    )
    panels = [
        number("Replicas", "Exporters that are scraped.", 'count(fitgauge_build_info{cluster=~"$cluster"})', span=6),
        number("Sources down", "In any replica.", f"sum(1 - {scope.series('source_up', pick='min')})", span=6),
        number("Measured", "Running containers that have usage.", f"{measured} / {running}", "percentunit", span=6),
        number("With history", "Workload containers that have history.", scope.total("history_containers"), span=6),
        timeline(
            "Sources",
            "The log says why one is down.",
            scope.series("source_up", pick="min"),
            "{{cluster}} {{source}}",
            {"0": ("down", "red"), "1": ("up", "green")},
        ),
        listing(
            "Age of each source",
            "Time since it was last known to be current, and objects that could not be read.",
            {
                "Age": (f"time() - {scope.series('source_last_success_timestamp_seconds', pick='min')}", "s"),
                "Skipped objects": (scope.series("source_skipped_objects"), "none"),
            },
            span=12,
        ).height(10),
        graph(
            "Memory",
            "Of each replica.",
            {"{{cluster}} {{instance}}": f"process_resident_memory_bytes {own}"},
            "bytes",
            span=8,
        ),
        graph(
            "CPU",
            "Of each replica.",
            {"{{cluster}} {{instance}}": f"rate(process_cpu_seconds_total[$__rate_interval]) {own}"},
            PANEL_UNIT["cpu"],
            span=8,
        ),
        graph(
            "Tick",
            "Time to read, assess and render.",
            {"{{cluster}} {{instance}}": f"{ticks('sum')} / {ticks('count')}"},
            "s",
            span=8,
        ),
    ]
    return board("health", "Health", "Whether the numbers can be trusted.", panels, scope)
