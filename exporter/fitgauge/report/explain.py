"""One line on why each advised number is what it is."""

import math

from fitgauge.analysis.advice import Recommendation
from fitgauge.analysis.mesh import MeshDefault, mesh_defaults
from fitgauge.analysis.needs import OOM_MARGIN
from fitgauge.analysis.sizing import Size
from fitgauge.engine import Assessment
from fitgauge.model.injection import annotations_for
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import UNIT_OF
from fitgauge.model.settings.advice import PROFILES
from fitgauge.report.model import Cell
from fitgauge.report.units import show

_WITHHELD = {
    "LimitRangeForbids": "No advice: the namespace's LimitRange forbids a safe value.",
    "PodLevelResources": "No advice: the pod sets this resource for all its containers together.",
    "AutoscalerUnknown": "No advice: HorizontalPodAutoscalers can't be read, and one may target CPU.",
}
_BOUND_BY = {
    "HorizontalAutoscaler": "an HPA targets its utilization, so it moves only while the HPA can't scale",
    "Guaranteed": "the pod stays Guaranteed",
    "Throttled": "it is throttled, so usage is only a lower bound and nothing is cut",
    "LimitRange": "raised to what the LimitRange allows",
    "Limit": "held at the limit",
    "PageCache": "held at the limit: page cache fills any limit, and there was no OOM kill",
    "Peak": "never under that peak",
    "OomKilled": f"it was OOM-killed, so no cut, and at least {OOM_MARGIN:.0%} over the limit of that time",
}


class Explainer:
    def __init__(self, assessment: Assessment) -> None:
        self._assessment, self._advice = assessment, assessment.advice
        self._settings = assessment.settings.advice
        self._defaults = mesh_defaults(self._advice)

    def cells(self, index: int) -> dict[str, Cell]:
        """For the advice's key at that position."""
        each, evidence = self._advice.recommendations[index], self._advice.evidence
        profile, seconds = PROFILES[self._settings.profile], float(evidence.history_seconds[index])
        quantile, peak = float(evidence.cpu_busy[index]), float(evidence.memory_peak[index])
        capped = f", at most {profile.cpu_most_over_p90:g} x p90" * (profile.cpu_most_over_p90 < math.inf)
        cpu_basis = f"busy level (p{profile.cpu_quantile * 100:.0f}{capped})", quantile
        limit = f"{profile.memory_limit_margin:.0%} over the need, within what the request and policies allow."
        return {
            "cpu_explanation": self._explain(each.cpu, "cpu", *cpu_basis, seconds),
            "memory_explanation": self._explain(each.memory, "memory", "peak", peak, seconds),
            "memory_limit_explanation": limit if each.memory.limit else None,
            "notes": " ".join(self._notes(index, each)) or None,
        }

    def _explain(self, size: Size, resource: str, statistic: str, value: float, seconds: float) -> str:
        history = show(seconds, "seconds")
        if size.request is None:
            return _WITHHELD.get(size.withheld, f"No advice: {history} of history, of {self._settings.min_history}.")
        if size.bound_by == "Proxy":
            return "Istio gives it the proxy's resources."
        basis = "Never measured"
        if not math.isnan(value):
            basis = f"The hungriest replica's {statistic} in {history} is {show(value, UNIT_OF[resource])}"
        headroom = (
            f"{size.request / value - 1:.0%} headroom" if value * 2 > size.request else "this is the least advised"
        )
        return f"{basis}; {_BOUND_BY.get(size.bound_by, headroom)}.{' The limit must rise.' * size.limit_must_rise}"

    def _notes(self, index: int, each: Recommendation) -> list[str]:
        notes = []
        if mode := self._advice.vertical_autoscalers.get(self._advice.keys[index].workload):
            notes.append(f"A VPA in mode {mode} sets these requests.")
        if (growth := float(self._advice.evidence.memory_growth[index])) > 0:
            notes.append(f"Memory grows by {show(growth * 86400, 'bytes')} a day; no request will stay enough.")
        if each.container.injected and (default := self._defaults.get(each.container.sidecar)):
            notes.append(_sidecar_note(each, default))
        return notes


def is_exception(each: Recommendation, default: MeshDefault) -> bool:
    return (each.cpu.request or 0) > default.cpu or (each.memory.request or 0) > default.memory


def _sidecar_note(each: Recommendation, default: MeshDefault) -> str:
    suggested = f"the suggested mesh-wide default of {show(default.cpu, 'cores')} and {show(default.memory, 'bytes')}"
    if each.cpu.request is None or each.memory.request is None:
        return f"Injected; it is not known to fit {suggested}."
    if not is_exception(each, default):
        return f"Injected; {suggested} covers it."
    now = each.container.in_force
    amounts = Amounts(each.cpu.request, now.cpu_limit, each.memory.request, now.memory_limit and each.memory.limit)
    annotations = ", ".join(f"{key}={value}" for key, value in annotations_for(each.container.name, amounts).items())
    return f"Injected, and above {suggested}: set {annotations or 'it in its injector'}."
