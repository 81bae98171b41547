"""The reference tables of the docs, from the code that they describe."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence

from fitgauge.analysis.sizing.cautions import CAUTIONS, WITHHELD
from fitgauge.manifests.kinds import KNOWN_OPERATORS
from fitgauge.metrics.catalog import SUBJECTS
from fitgauge.metrics.metric import CONTAINER
from fitgauge.metrics.process import ProcessMetrics
from fitgauge.report import remedies
from fitgauge.web.runbooks import RUNBOOKS

_WIDTH = 120
_RAISED_WHEN = {
    "NoCpuRequest": "The container has none; 0 or a pod-level request counts as one",
    "NoMemoryRequest": "Likewise",
    "LimitRangeDefault": "LimitRanger's annotation says that it set a request",
    "LimitTooLow": "The memory limit is under 16Mi",
    "SandboxFailure": "A pod's sandbox or a container fails to start",
    "QuotaRejectsPods": "A quota or LimitRange refused a pod in the last 30 minutes, and still would",
    "UnderRequested": "A replica uses over 1.5 times its memory request, and 32Mi more",
    "OomKilled": "In the last 24 hours, in a pod that still exists",
    "Evicted": "Likewise",
    "Unschedulable": "The scheduler found too little of a resource",
    "ResizeInfeasible": "The kubelet refused an in-place resize",
    "CpuThrottled": "Over 25% of a replica's periods are throttled; needs the kubelet or Prometheus as usage source",
    "GpuIdle": "None of a replica's [GPUs](cost.md#gpus) was over 1% busy in 24 hours",
    "RequestReverted": "A recent [change](reports.md#changes) was undone",
    "RegressedAfterResize": "Kills, evictions, restarts or throttling rose after a cut",
    "MemoryLeak": "Memory has been [growing steadily](advice.md#leaks)",
    "BadAnnotation": "A `fitgauge.io/` annotation is unknown or unreadable",
}


def metrics() -> str:
    parts = []
    for subject in SUBJECTS:
        by_labels: dict[str, dict[str, str]] = {}
        for each in subject.metrics:
            labels = ", ".join(each.labels).replace(", ".join(CONTAINER), "W")
            by_labels.setdefault(labels, {})[each.name] = each.help
        parts.append(f"## {subject.title}")
        for labels, helps in by_labels.items():
            parts += [f"By {labels}:" if labels else "Without labels:", _list(helps)]
    own = {
        f"{family.name}{'_total' if family.type == 'counter' else ''}": family.documentation
        for family in ProcessMetrics(lambda name: name.startswith("fitgauge_")).collect()
    }
    return "\n\n".join([*parts, "## The daemon", "Beside the usual `process_*` metrics:", _list(own)])


def findings() -> str:
    return _table(("Reason", "Raised when"), ((f"`{reason}`", _RAISED_WHEN[reason]) for reason in remedies.FINDINGS))


def cautions() -> str:
    others = {name: text for name, text in CAUTIONS.items() if name not in WITHHELD}
    return f"With these, a resource gets no advice:\n\n{_list(WITHHELD)}\n\nThe others:\n\n{_list(others)}"


def runbooks() -> str:
    return "\n\n".join(
        f"## {alert}\n\n{textwrap.fill(text, _WIDTH, break_on_hyphens=False)}" for alert, text in RUNBOOKS.items()
    )


def operators() -> str:
    fields: dict[str, list[str]] = {}
    for each in KNOWN_OPERATORS:
        fields.setdefault(f"{each.kind} (`{each.group}`)", []).append(f"`{each.field}`")
    return _table(("Kind", "Field"), ((kind, ", ".join(own)) for kind, own in fields.items()))


def blockers() -> str:
    return _list(remedies.BLOCKERS)


def _list(texts: Mapping[str, str]) -> str:
    return "\n".join(f"- `{name}`: {text}" for name, text in texts.items())


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headers, ["---"] * len(headers), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
