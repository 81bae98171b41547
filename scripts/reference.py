"""The reference tables and the example of the docs, from the code that they describe."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import click

from fitgauge.analysis.sizing.cautions import CAUTIONS, WITHHELD
from fitgauge.cli.main import COMMANDS, fitgauge
from fitgauge.manifests.kinds import KNOWN_OPERATORS
from fitgauge.metrics.catalog import SUBJECTS
from fitgauge.metrics.metric import CONTAINER
from fitgauge.metrics.process import ProcessMetrics
from fitgauge.report import remedies
from tests.lab.programs import program

_EXAMPLE = Path(__file__).parents[1] / "examples/shop"
_ROWS_SHOWN = 3
_RAISED_WHEN = {
    "MemoryLeak": "Its memory has been [growing steadily](advice.md#leaks)",
    "BadAnnotation": "A `fitgauge.io/` annotation is unknown, or its value can't be read",
    "NoCpuRequest": "The container has none. An explicit 0 or a pod-level request counts as one",
    "NoMemoryRequest": "The container has none. An explicit 0 or a pod-level request counts as one",
    "LimitRangeDefault": "LimitRanger's annotation says that it set a request. With several LimitRanges or "
    "injectors that annotation can miss some",
    "LimitTooLow": "The memory limit is under 16Mi",
    "SandboxFailure": "A pod that has not started has a recent FailedCreatePodSandBox event, or a container "
    "has a start error",
    "QuotaRejectsPods": "A quota or a LimitRange refused a pod in the last 30 minutes, still would, and no pod"
    " got through since",
    "UnderRequested": "A replica uses over 1.5 times its memory request, and at least 32Mi more",
    "OomKilled": "It happened in the last 24 hours, to a pod that still exists",
    "Evicted": "It happened in the last 24 hours, to a pod that still exists",
    "Unschedulable": "The scheduler found too little of a resource. Taints and affinity don't count",
    "ResizeInfeasible": "The kubelet refused an in-place resize",
    "CpuThrottled": "Over 25% of a replica's CPU periods are throttled. Needs the kubelet or Prometheus as"
    " usage source",
    "GpuIdle": "None of a replica's [GPUs](cost.md#gpus) was over 1% busy in the last 24 hours",
    "RequestReverted": "The request went back to what it was before a recent [change](reports.md#changes)",
    "RegressedAfterResize": "Kills, evictions, restarts or throttling rose after a [cut](reports.md#changes)",
}


def metrics() -> str:
    sections = []
    for subject in SUBJECTS:
        rows = [
            (f"`{each.name}`", ", ".join(each.labels).replace(", ".join(CONTAINER), "W"), each.help)
            for each in subject.metrics
        ]
        sections.append(f"## {subject.title}\n\n{_table(('Metric', 'Labels', 'Meaning'), rows)}")
    own = [
        (f"`{family.name}{'_total' if family.type == 'counter' else ''}`", family.type, family.documentation)
        for family in ProcessMetrics(lambda name: name.startswith("fitgauge_")).collect()
    ]
    sections.append(
        f"## The daemon\n\nBeside the usual `process_*` metrics:\n\n{_table(('Metric', 'Type', 'Meaning'), own)}"
    )
    return "\n\n".join(sections)


def flags() -> str:
    context = click.Context(fitgauge)
    by_command = {}
    for name in COMMANDS:
        command = fitgauge.get_command(context, name)
        assert command is not None
        records = (each.get_help_record(context) for each in command.params if isinstance(each, click.Option))
        by_command[name] = [(f"`{flag}`", text) for flag, text in filter(None, records)]
    shared = by_command.pop("metrics")
    sections = [f"## Flags of every command but `backtest`\n\n{_table(('Flag', 'Meaning'), shared)}"]
    exporter = [row for row in by_command["report"] if row[0].startswith("`--exporter")]
    *takers, last = (f"`{name}`" for name, rows in by_command.items() if exporter[0] in rows)
    sections.append(f"## Flags of {', '.join(takers)} and {last}\n\n{_table(('Flag', 'Meaning'), exporter)}")
    for name, rows in by_command.items():
        own = [row for row in rows if name == "backtest" or row not in shared + exporter]
        sections.append(f"## Flags of `{name}`\n\n{_table(('Flag', 'Meaning'), own)}")
    return "\n\n".join(sections)


def findings() -> str:
    rows = ((f"`{reason}`", _RAISED_WHEN[reason], remedy) for reason, remedy in remedies.FINDINGS.items())
    return _table(("Reason", "Raised when", "Remedy"), rows)


def cautions() -> str:
    rows = (
        (f"`{name}`", "yes" if name in WITHHELD else "", text[0].upper() + text[1:]) for name, text in CAUTIONS.items()
    )
    return _table(("Caution", "Withholds", "Means"), rows)


def operators() -> str:
    fields: dict[str, list[str]] = {}
    for each in KNOWN_OPERATORS:
        fields.setdefault(f"{each.kind} (`{each.group}`)", []).append(f"`{each.field}`")
    return _table(("Kind", "Field"), ((kind, ", ".join(own)) for kind, own in fields.items()))


def blockers() -> str:
    return _table(("Reason", "Remedy"), ((f"`{reason}`", text) for reason, text in remedies.BLOCKERS.items()))


def summary() -> str:
    """The demo's, down to its first rows."""
    with tempfile.TemporaryDirectory() as folder:
        file, path = Path(folder, "pr.md"), f"{program('kustomize').parent}{os.pathsep}{os.environ['PATH']}"
        edit = [sys.executable, "-m", "fitgauge", "edit", str(_EXAMPLE), "--demo", "--now=2026-01-15T12:00:00Z"]
        subprocess.run([*edit, f"--summary={file}"], env=os.environ | {"PATH": path}, capture_output=True, check=True)
        lines = file.read_text().splitlines()
    last = lines.index("### Changes, riskiest first") + 3 + _ROWS_SHOWN
    return "\n".join(re.sub("^> #+", "> ####", f"> {line}".rstrip()) for line in lines[: last + 1])


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headers, ["---"] * len(headers), *rows)
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
