"""PromQL that gives the same numbers with one replica or two, and with any number of clusters."""

from fitgauge.metrics.catalog import METRICS
from fitgauge.model.resources import UNIT_OF

WORKLOAD = "cluster, namespace, workload_kind, workload"
CONTAINER = f"{WORKLOAD}, container"
RUNNING = 'role!="init"'
_LABELS = {metric.short_name: metric.labels for metric in METRICS}
_VARIABLES = ("node_pool", "namespace")


def series(name: str, *matchers: str, pick: str = "max") -> str:
    """One value for each series of a metric, within what the dashboard's variables select."""
    labels = _LABELS[name]
    selected = [f'{label}=~"${label}"' for label in ("cluster", *(each for each in _VARIABLES if each in labels))]
    return f"{pick} by ({', '.join(('cluster', *labels))}) (fitgauge_{name}{{{', '.join((*selected, *matchers))}}})"


def total(name: str, *matchers: str, by: str = "", pick: str = "max") -> str:
    return f"sum by ({by}) ({series(name, *matchers, pick=pick)})"


def amount(resource: str, what: str, *matchers: str, by: str = "") -> str:
    """A workload amount. Of two replicas' advice the larger counts, and so the smaller saving."""
    pick = "min" if what == "reclaimable" else "max"
    running = [RUNNING] * (what not in ("scheduled", "reclaimable", "missing"))
    return total(f"workload_{resource}_{what}_{UNIT_OF[resource]}", *running, *matchers, by=by, pick=pick)


def highest(name: str, *matchers: str, by: str) -> str:
    return f"max by ({by}) ({series(name, *matchers)})"


def in_pool(query: str) -> str:
    """For a metric without `node_pool`: only workloads in the chosen pools, unless all are chosen."""
    chosen = 'fitgauge_workload_replicas{cluster=~"$cluster", node_pool=~"$node_pool"}'
    elsewhere = f'fitgauge_workload_replicas{{cluster=~"$cluster"}} unless on ({WORKLOAD}) {chosen}'
    return f"{query} unless on ({WORKLOAD}) ({elsewhere})"
