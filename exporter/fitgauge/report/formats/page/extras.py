"""The charts and patches in a page. Unlike its rows they are capped, so that a large cluster's page stays small."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from fitgauge.analysis.nodes.what_if import Charged, effect_of, with_followers
from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.steps import next_step
from fitgauge.gitops.patch_file import Patch, Steps, live_patches
from fitgauge.model.controller import Controller
from fitgauge.model.workload import Workload
from fitgauge.report.detail_model import Detail
from fitgauge.report.formats.patch import document_text, skipped_text
from fitgauge.report.headline import RISKS
from fitgauge.report.model import Report
from fitgauge.report.written import what_is_written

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
    """For each workload: its name, and what a patch or an edit would write for it."""
    names = Counter(each[1:] for each in {*report.controllers, *patched})
    by_workload = {name: live_patches(records, report.controllers, report.brakes) for name, records in patched.items()}
    effects = _effects(report, [patch for patches in by_workload.values() for patch in patches])
    for workload, records in sorted(patched.items()):
        patches = by_workload[workload]
        steps = [pair for patch in patches for pair in patch.steps]
        own = {
            "text": "".join(map(document_text, patches)),
            "skipped": "".join(map(skipped_text, patches)),
            "changes": _changes_anything(steps, report.controllers.get(workload)),
            "effect": effects[workload],
            "namesakes": names[workload[1:]] > 1,
            "pools": sorted({each.pool for record in records for each in record.pools if each.pool}),
            "written": [
                (record.key.container, what_is_written(record, step))
                for record, step in steps or [(each, next_step(each, report.brakes)) for each in records]
            ],
        }
        yield *workload, own


def _effects(report: Report, patches: list[Patch]) -> dict[Workload, Charged]:
    """What each workload's patch adds to its requests. That is not the exact advice's, which the tables have."""
    steps = [pair for patch in patches for pair in patch.in_document]
    requests = {key: step.requests for record, step in steps for key in with_followers(record)}
    effects: dict[Workload, Charged] = defaultdict(Charged)
    for key, more in effect_of(report.layout(), requests).more.items() if requests else ():
        effects[key.workload] = effects[key.workload].plus(more)
    return effects


def _changes_anything(steps: Steps, controller: Controller | None) -> bool:
    """In the pods, or in a template that they were resized away from."""
    template = {each.name: each.spec for each in (controller.template if controller else None) or ()}
    return any(
        step.applied_to(amounts) != amounts
        for record, step in steps
        for amounts in (record.container.in_force, template.get(record.key.container, record.container.in_force))
    )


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
