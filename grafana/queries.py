"""PromQL that obeys a dashboard's variables, and gives the same numbers with one replica or two, in any fleet."""

from collections.abc import Sequence

from fitgauge.metrics.catalog import METRICS
from fitgauge.model.resources import UNIT_OF

WORKLOAD = "cluster, namespace, workload_kind, workload"
CONTAINER = f"{WORKLOAD}, container"
RUNNING = 'role!="init"'
_LABELS = {metric.name: metric.labels for metric in METRICS}


class Scope:
    """A dashboard's variables beside `cluster`. Each query that is made here obeys all of them."""

    def __init__(self, *variables: str) -> None:
        self.variables = ("cluster", *variables)

    def series(self, name: str, *matchers: str, pick: str = "max") -> str:
        """One value for each series of a metric."""
        labels = ("cluster", *_LABELS[f"fitgauge_{name}"])
        own = [each for each in self.variables if each in labels]
        query = f"{pick} by ({', '.join(labels)}) ({selector(name, own, *matchers)})"
        lacking = [each for each in self.variables if each not in labels]
        if not lacking:
            return query
        tied = f"{query} and {self._with_pods(labels)}"
        # What has no running pod shows only under All, which alone matches a series that lacks the label.
        return f"({tied} or {query} and on (cluster) {selector('build_info', ('cluster', *lacking))})"

    def _with_pods(self, labels: Sequence[str]) -> str:
        """Running pods tie a series to what it has no label for: a workload to its pools, a pool to its namespaces."""
        link = "sidecar_containers" if "sidecar" in labels else "workload_replicas"
        pods = selector(link, self.variables)
        if "team" in labels:
            return f"on (cluster, team) ({selector('workload_team_info', ['cluster'])} and on ({WORKLOAD}) {pods})"
        shared = [each for each in labels if each in ("cluster", *_LABELS[f"fitgauge_{link}"]) and each != "container"]
        return f"on ({', '.join(shared)}) {pods}"

    def total(self, name: str, *matchers: str, by: str = "", pick: str = "max") -> str:
        return f"sum by ({by}) ({self.series(name, *matchers, pick=pick)})"

    def highest(self, name: str, *matchers: str, by: str) -> str:
        return f"max by ({by}) ({self.series(name, *matchers)})"

    def amount(self, resource: str, what: str, by: str = "") -> str:
        """A workload amount. Of two replicas' advice the larger counts, and so the smaller saving."""
        pick = "min" if what == "reclaimable" else "max"
        running = [RUNNING] * (what not in ("scheduled", "reclaimable", "missing"))
        return self.total(f"workload_{resource}_{what}_{UNIT_OF[resource]}", *running, by=by, pick=pick)

    def waste(self, resource: str, by: str) -> str:
        """What the advice would free, and until there is advice, what is unused."""
        name = f"workload_{resource}_{{}}_{UNIT_OF[resource]}".format
        return (
            f"sum by ({by}) ({self.series(name('reclaimable'), pick='min')} or {self.series(name('unused'), RUNNING)})"
        )


def selector(name: str, variables: Sequence[str], *matchers: str) -> str:
    chosen = (f'{each}=~"${each}"' for each in variables)
    return f"fitgauge_{name}{{{', '.join((*chosen, *matchers))}}}"
