"""What a patch or an edit would write for a container, and why that is not the exact advice."""

from collections.abc import Iterator
from typing import NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.sizing.cautions import CONFIDENCE
from fitgauge.analysis.steps import Step
from fitgauge.model.resources import DECLARED, Resource


class Value(NamedTuple):
    """A request or a limit. The texts are as a manifest has them."""

    before: str
    after: str
    amount: float | None  # of `after`


class Written(NamedTuple):
    resource: str
    request: Value
    limit: Value
    reason: str  # the way from the exact advice to these


def what_is_written(record: ContainerRecord, step: Step) -> list[Written]:
    now = record.container.in_force
    after = step.applied_to(now)
    return [
        Written(
            name,
            _value(now.request(name), after.request(name), resource),
            _value(now.limit(name), after.limit(name), resource),
            " ".join(_reasons(record, step, resource)),
        )
        for name, resource in DECLARED.items()
    ]


def as_written(amount: float | None, resource: Resource) -> str:
    return "none" if amount is None else resource.format(amount)


def _value(before: float | None, after: float | None, resource: Resource) -> Value:
    return Value(as_written(before, resource), as_written(after, resource), after)


def _reasons(record: ContainerRecord, step: Step, resource: Resource) -> Iterator[str]:
    name, now = resource.name, record.container.in_force
    advice = record.advice(name)
    if name in step.brakes:
        exact, confidence = as_written(advice.request, resource), CONFIDENCE[advice.confidence]
        yield f"The exact advice is {exact}, with {confidence} confidence. The cut is held back: {step.brakes[name]}."
    elif advice.request:
        how = _how(advice.request, step.requests.get(name), now.request(name), resource)
        yield f"The exact advice is {resource.format(advice.request)}{how}."
    if advice.limit and advice.limit != step.limits.get(name, now.limit(name)):
        how = _how(advice.limit, step.limits.get(name), now.limit(name), resource)
        if name in step.brakes and step.limits.get(name) == step.requests[name]:
            how = ", and it is held back with the request"
        yield f"For the limit it is {resource.format(advice.limit)}{how}."


def _how(exact: float, written: float | None, now: float | None, resource: Resource) -> str:
    if written is None:
        return "" if exact == now else ", and is not written"
    if written == exact:
        return ""
    return f", too near {resource.format(written)} to be worth a rollout" if written == now else ", rounded up"
