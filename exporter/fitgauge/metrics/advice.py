"""Recommended requests, the history behind them, and leaks."""

from collections.abc import Iterator

from fitgauge.analysis.mesh import mesh_defaults
from fitgauge.analysis.sizing import WITHHELD_REASONS
from fitgauge.engine import Assessment
from fitgauge.metrics.metric import CONTAINER, GROUP, WORKLOAD, Metric, Samples, Subject, by_resource
from fitgauge.model.resources import RESOURCES

RECOMMENDED = by_resource("workload_{}_recommended", "{} request advised for one replica.", CONTAINER, additive=False)
LIMIT = Metric("workload_memory_limit_recommended_bytes", "Memory limit advised for one replica.", CONTAINER)
RECLAIMABLE = by_resource("workload_{}_reclaimable", "{} that the advised cuts would free, as scheduled.", GROUP)
MISSING = by_resource("workload_{}_missing", "{} that the advised rises would take, as scheduled.", GROUP)
WITHHELD = Metric(
    "workload_advice_withheld",
    f"1 while there is no advice, with the reason: {', '.join(WITHHELD_REASONS)}.",
    (*CONTAINER, "resource", "reason"),
)
MUST_RISE = Metric("workload_limit_must_rise", "1 if the limit is below what is needed.", (*CONTAINER, "resource"))
HISTORY = Metric("workload_history_seconds", "How much history the advice rests on.", CONTAINER)
CPU_P95 = Metric("workload_cpu_p95_cores", "The hungriest replica's 95th percentile, recent days first.", CONTAINER)
PEAK = by_resource("workload_{}_peak", "{} peak of any replica in 14 days.", CONTAINER, additive=False)
VPA = Metric("workload_vpa_info", "1 if a VerticalPodAutoscaler sets the requests.", (*WORKLOAD, "update_mode"))
MESH = by_resource("sidecar_{}_recommended", "{} request advised as the injector's default.", ("sidecar",))
GROWTH = Metric("workload_memory_growth_bytes_per_second", "Only while the largest replica's growth lasts.", CONTAINER)
EXHAUSTION = Metric(
    "workload_memory_exhaustion_seconds", "Time until a leak meets the limit, or else fills the node.", CONTAINER
)
ROWS = Metric("history_containers", "Workload containers that have history.")
DROPPED = Metric(
    "history_dropped_total",
    "Times that advice.maxContainers cost a container its history or its ledger.",
    type="counter",
)


def collect(assessment: Assessment) -> Iterator[Samples]:
    advice, groups = assessment.advice, assessment.tables.groups
    keys, evidence = advice.keys, advice.evidence
    defaults = mesh_defaults(advice)
    for index, resource in enumerate(RESOURCES):
        sizes = [each.size(resource) for each in advice.recommendations]
        yield RECOMMENDED[resource].samples(keys, [size.request for size in sizes])
        yield RECLAIMABLE[resource].samples(groups, advice.reclaimable[resource])
        yield MISSING[resource].samples(groups, advice.missing[resource])
        pairs = list(zip(keys, sizes, strict=True))
        yield WITHHELD.mapped({(*key, resource, size.withheld): 1 for key, size in pairs if size.withheld})
        yield MUST_RISE.mapped({(*key, resource): 1 for key, size in pairs if size.limit_must_rise})
        yield MESH[resource].mapped({(product,): default[index] for product, default in defaults.items()})
    yield LIMIT.samples(keys, [each.memory.limit for each in advice.recommendations])
    yield HISTORY.samples(keys, evidence.history_seconds.round())
    yield CPU_P95.samples(keys, evidence.cpu_p95.round(6))
    yield PEAK["cpu"].samples(keys, evidence.cpu_peak.round(6))
    yield PEAK["memory"].samples(keys, evidence.memory_peak.round())
    yield VPA.mapped({(*workload, mode): 1 for workload, mode in advice.vertical_autoscalers.items()})
    yield GROWTH.mapped({leak.key: round(leak.bytes_per_second, 3) for leak in assessment.leaks})
    yield EXHAUSTION.mapped({leak.key: round(leak.seconds_left, 0) for leak in assessment.leaks})
    yield ROWS.value(advice.history_rows)
    yield DROPPED.value(advice.history_dropped + assessment.changes.refused)


SUBJECT = Subject(
    "Advice",
    [
        *(pair[resource] for resource in RESOURCES for pair in (RECOMMENDED, RECLAIMABLE, MISSING, PEAK, MESH)),
        *(LIMIT, WITHHELD, MUST_RISE, HISTORY, CPU_P95, VPA, GROWTH, EXHAUSTION, ROWS, DROPPED),
    ],
    collect,
)
