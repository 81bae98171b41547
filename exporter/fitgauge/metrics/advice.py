"""Recommended requests, the history behind them, and leaks."""

from collections.abc import Iterator

from fitgauge.analysis.sizing.cautions import WITHHELD_REASONS
from fitgauge.engine import Assessment
from fitgauge.metrics.metric import CONTAINER, GROUP, WORKLOAD, Metric, Samples, Subject, by_resource
from fitgauge.model.arrays import row_of
from fitgauge.model.resources import AXIS, RESOURCES, UNIT_OF

RECOMMENDED = by_resource("workload_{}_recommended", "{} request advised for one replica.", CONTAINER, additive=False)
LIMIT = Metric(
    "workload_memory_limit_recommended_bytes", "Memory limit advised for one replica that has one.", CONTAINER
)
RECLAIMABLE = by_resource("workload_{}_reclaimable", "{} that the advised cuts would free, as scheduled.", GROUP)
MISSING = by_resource("workload_{}_missing", "{} that the advised rises would take, as scheduled.", GROUP)
WITHHELD = Metric(
    "workload_advice_withheld",
    f"1 while there is no advice, with the reason: {', '.join(WITHHELD_REASONS)}.",
    (*CONTAINER, "resource", "reason"),
)
CONFIDENCE = Metric("workload_advice_confidence", "How sure the advice is: 0 low, 1 medium, 2 high.", CONTAINER)
CAUTION = Metric("workload_advice_caution", "1 for each rule that held the advice back.", (*CONTAINER, "reason"))
MUST_RISE = Metric("workload_limit_must_rise", "1 if the limit is below what is needed.", (*CONTAINER, "resource"))
HISTORY = Metric("workload_history_seconds", "How much history the advice rests on.", CONTAINER)
CPU_P95 = Metric("workload_cpu_p95_cores", "The hungriest replica's 95th percentile, recent days first.", CONTAINER)
PEAK = by_resource("workload_{}_peak", "{} peak of any replica in 14 days.", CONTAINER, additive=False)
VPA = Metric("workload_vpa_info", "1 if a VerticalPodAutoscaler sets the requests.", (*WORKLOAD, "update_mode"))
MIN_REPLICAS = Metric(
    "workload_min_replicas_recommended", "A lower minimum for its HPA, instead of the cut in requests.", WORKLOAD
)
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
    keys, evidence, advised = advice.keys, advice.evidence, advice.recommendations
    for resource, axis in AXIS.items():
        sizes = [each.sizes[axis] for each in advised]
        yield RECOMMENDED[resource].samples(keys, [size.request for size in sizes])
        yield RECLAIMABLE[resource].samples(groups, advice.reclaimable[resource])
        yield MISSING[resource].samples(groups, advice.missing[resource])
        if resource == "memory":
            yield LIMIT.samples(keys, [size.limit for size in sizes])
        yield WITHHELD.mapped(
            {(*keys[at], resource, size.withheld): 1 for at, size in enumerate(sizes) if size.withheld}
        )
        yield MUST_RISE.mapped({(*keys[at], resource): 1 for at, size in enumerate(sizes) if size.limit_must_rise})
        yield MESH[resource].mapped(
            {(product,): each.get(resource) for product, each in assessment.mesh_defaults.items()}
        )
        digits = 0 if UNIT_OF[resource] == "bytes" else 6
        yield PEAK[resource].samples(keys, row_of(evidence.peak, resource).round(digits))
    yield CONFIDENCE.samples(keys, [each.confidence if each.has_advice else None for each in advised])
    yield CAUTION.mapped({(*keys[at], reason): 1 for at, each in enumerate(advised) for reason in each.cautions})
    yield HISTORY.samples(keys, evidence.history_seconds.round())
    yield CPU_P95.samples(keys, row_of(evidence.p95, "cpu").round(6))
    yield VPA.mapped({(*workload, mode): 1 for workload, mode in advice.vertical_autoscalers.items()})
    yield MIN_REPLICAS.mapped({workload: each.advised for workload, each in assessment.min_replicas.items()})
    yield GROWTH.mapped({leak.key: round(leak.bytes_per_second, 3) for leak in assessment.leaks})
    yield EXHAUSTION.mapped({leak.key: round(leak.seconds_left, 0) for leak in assessment.leaks})
    yield ROWS.value(advice.history_rows)
    yield DROPPED.value(advice.history_dropped + assessment.changes.refused)


SUBJECT = Subject(
    "Advice",
    [
        *(pair[resource] for resource in RESOURCES for pair in (RECOMMENDED, RECLAIMABLE, MISSING, PEAK, MESH)),
        *(LIMIT, WITHHELD, CONFIDENCE, CAUTION, MUST_RISE, HISTORY, CPU_P95, VPA, GROWTH, EXHAUSTION, ROWS, DROPPED),
        MIN_REPLICAS,
    ],
    collect,
)
