"""What one patch or edit sets for a container: what is planned for it, with the brakes on cuts applied."""

from typing import NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.sizing.cautions import CONFIDENCE, HIGH, MEDIUM, NO_ROOM
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import COMPUTE, DECLARED, Resource

_MAX_CUT_WHEN_UNSURE = 0.5
# Under these, an earlier round may have set what is in force. A patch file that left it out would undo that.
_WITHHELD_FOR_NOW = (*NO_ROOM, "AutoscalerUnknown")


class Brakes(NamedTuple):
    min_confidence: str = "low"
    max_cut: float | None = None  # a share of the request in force


class Step(NamedTuple):
    """By resource. It has every value that is ours to set, whether or not that is a change."""

    requests: dict[str, float]
    limits: dict[str, float | None]  # None removes one
    held_back: list[str]  # what the brakes did, in words
    brakes: dict[str, str]  # the one that held each request back

    def applied_to(self, amounts: Amounts) -> Amounts:
        return Amounts.of({**amounts.requests(), **self.requests}, {**amounts.limits(), **self.limits})


def next_step(record: ContainerRecord, brakes: Brakes) -> Step:
    step, now = Step({}, {}, [], {}), record.container.in_force
    if record.preferences.oversize_allowed:
        return step
    on_platform = _within_a_size(record, brakes)
    for name, resource in DECLARED.items():
        size, request, limit = record.advice(name), now.request(name), now.limit(name)
        if size.withheld in _WITHHELD_FOR_NOW or (size.withheld == "TooLittleHistory" and record.resized):
            if request:
                step.requests[name] = request
            if limit and not resource.compressible:
                step.limits[name] = limit
            continue
        planned = record.resources[name].planned
        if size.request and planned.request:
            least, brake = _least_request(resource, request or 0, size.confidence, brakes)
            if "PossibleStandby" in size.cautions and size.confidence == MEDIUM and brakes.max_cut is None:
                brake = "it may be a standby"
            if on_platform.get(name, 0) > max(planned.request, least):
                least, brake = on_platform[name], f"{brake}, and its pod must be a size that its platform has"
            step.requests[name] = max(planned.request, least)
            if least > planned.request:
                step.brakes[name] = brake
                step.held_back.append(f"{resource.word} is advised at {resource.format(size.request)}, but {brake}")
        if planned.limit or 0 < (limit or 0) < on_platform.get(name, 0):
            step.limits[name] = max(planned.limit or 0, step.requests.get(name, 0))
        elif size.removes_limit:
            step.limits[name] = None
    return step


def _within_a_size(record: ContainerRecord, brakes: Brakes) -> dict[str, float]:
    """Its requests, once each container of its pod has had the brakes and the pod is a size that exists again."""
    planned = record.resources["cpu"].planned.pod_size
    if planned is None:
        return {}
    braked = {
        each.name: tuple(
            max(wanted, _least_request(DECLARED[name], now, confidence, brakes)[0])
            for name, now, wanted, confidence in zip(COMPUTE, each.now, each.wanted, each.confidence, strict=True)
        )
        for each in planned.shares
    }
    return dict(zip(COMPUTE, (planned.wanting(braked).fitted() or braked)[record.key.container], strict=True))


def _least_request(resource: Resource, request: float, confidence: int, brakes: Brakes) -> tuple[float, str]:
    if confidence < CONFIDENCE.index(brakes.min_confidence):
        return request, f"--min-confidence is {brakes.min_confidence}"
    max_cut = brakes.max_cut
    if max_cut is None:
        max_cut = 1 if confidence == HIGH else _MAX_CUT_WHEN_UNSURE
    exact = min(resource.round_up(request * (1 - max_cut)), request)
    rounded = resource.round_number(exact)
    return rounded if rounded < request else exact, f"--max-cut is {max_cut:.0%}"


def parse_share(text: str) -> float:
    """`30%`, `30` and `0.3` are the same."""
    try:
        number = float(text.strip().removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise ValueError(f"{text!r} is not a share from 0% to 100%")
    return number / 100 if "%" in text or number > 1 else number
