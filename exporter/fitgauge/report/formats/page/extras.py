"""The charts and patches in a page. Unlike its rows they are capped, so that a large cluster's page stays small."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from fitgauge.analysis.records import ContainerRecord
from fitgauge.gitops.patch_file import live_patches
from fitgauge.model.workload import Workload
from fitgauge.report.detail_model import Detail
from fitgauge.report.formats.patch import document_text, skipped_text
from fitgauge.report.headline import RISKS
from fitgauge.report.model import Report

MOST_CHARTS = 500  # containers
MOST_PATCHES = 2500  # workloads
_NO_SAMPLE = 0xFFFF
Patched = dict[Workload, list[ContainerRecord]]


def choose(report: Report) -> tuple[list[ContainerRecord], Patched]:
    """Those with the largest waste. Up to half of the charts go first to containers at risk, which waste least."""
    table = next((each for each in report.tables if each.name == "workloads"), None)
    keys = [column.key for column in table.columns] if table else []
    if not table or "findings" not in keys:
        return [], {}
    at, risks = keys.index("findings"), set(RISKS)
    at_risk = dict.fromkeys(row[:4] for row in table.rows if risks.intersection(str(row[at]).split(", ")))
    ranked = dict.fromkeys([*islice(at_risk, MOST_CHARTS // 2), *(row[:4] for row in table.rows)])
    containers = set(islice(ranked, MOST_CHARTS))
    workloads = set(islice(dict.fromkeys(key[:3] for key in ranked), MOST_PATCHES))
    charted, patched = [], Patched()
    for record in report.containers():
        if record.key in containers:
            charted.append(record)
        if record.key[:3] in workloads:
            patched.setdefault(record.key.workload, []).append(record)
    return charted, patched


def patches_of(report: Report, patched: Patched) -> Iterator[tuple[object, ...]]:
    """For each workload: its name, its document if it has one, and its comments on what is not patched."""
    for workload, records in sorted(patched.items()):
        patches = live_patches(records, report.controllers, report.brakes)
        yield *workload, "".join(map(document_text, patches)), "".join(map(skipped_text, patches))


def packed(detail: Detail) -> dict[str, Any]:
    """Without the fields that the page has in the container's rows."""
    charts = [msgspec.structs.asdict(chart) | _packed_usage(chart.usage) for chart in detail.charts]
    read = ("key", "marks", "confidence", "cautions", "notes")
    return {name: getattr(detail, name) for name in read} | {"charts": charts}


def _packed_usage(usage: Sequence[float | None]) -> dict[str, Any]:
    """Two bytes for each hour, in steps of `scale`."""
    amounts = np.array(usage, dtype=np.float64)
    scale = float(np.nanmax(amounts, initial=0)) / (_NO_SAMPLE - 1) or 1.0
    return {"usage": np.nan_to_num(np.rint(amounts / scale), nan=_NO_SAMPLE).astype("<u2").tobytes(), "scale": scale}
