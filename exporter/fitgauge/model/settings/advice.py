"""How advice is worked out, and the user's say on single workloads."""

from typing import Annotated, Literal

from msgspec import Meta

from fitgauge.model.duration import parse_duration
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.resources import MI
from fitgauge.model.selector import parse_selector
from fitgauge.model.settings.section import Section

ProfileName = Literal["conservative", "balanced", "aggressive"]
# Outside these, an amount has the wrong unit or has lost it.
_PLAUSIBLE = {"cpu": (0.001, 256, "250m or 2"), "memory": (MI, 2**44, "512Mi or 2Gi")}


def parse_bound(resource: str, text: str | float) -> float:
    """A floor or a cap on a request. 0 is none."""
    amount = parse_quantity(text)
    least, most, examples = _PLAUSIBLE[resource]
    if amount and not least <= amount <= most:
        raise ValueError(f"{text!r} is no plausible {resource} request (such as {examples})")
    return amount


class Match(Section, frozen=True):
    """The names are glob patterns. The selector is on the labels of the pods, or of their workload."""

    namespace: str = "*"
    workload: str = "*"
    container: str = "*"
    selector: str = ""

    def __post_init__(self) -> None:
        parse_selector(self.selector)
        for key in ("namespace", "workload", "container"):
            pattern = getattr(self, key)
            if not pattern or any(mark in pattern for mark in "/|^$+(){}\\, "):
                raise ValueError(f"{key} {pattern!r} can match no name; it is one glob pattern, such as led*")


class AdviceRule(Section, frozen=True):
    """What it leaves unset stays as earlier rules have it."""

    match: Match = Match()
    profile: ProfileName | None = None
    min_cpu: str | float | None = None
    min_memory: str | float | None = None
    max_cpu: str | float | None = None
    max_memory: str | float | None = None
    lower_limits: bool | None = None
    ignore: bool | None = None
    standby: bool | None = None

    def __post_init__(self) -> None:
        least, most = self.bounds("min"), self.bounds("max")
        for resource, amount in most.items():
            if 0 < amount < least.get(resource, 0):
                raise ValueError(f"min{resource.title()} is above max{resource.title()}")

    def bounds(self, side: Literal["min", "max"]) -> dict[str, float]:
        found = {}
        for resource in _PLAUSIBLE:
            if (text := getattr(self, f"{side}_{resource}")) is not None:
                try:
                    found[resource] = parse_bound(resource, text)
                except ValueError as error:
                    raise ValueError(f"{side}{resource.title()}: {error}") from None
        return found


class AdviceSettings(Section, frozen=True):
    profile: ProfileName = "balanced"
    min_history: str = "24h"
    max_containers: Annotated[int, Meta(ge=1, le=2_000_000)] = 100_000
    lower_limits: bool = False
    rules: Annotated[tuple[AdviceRule, ...], Meta(max_length=1000)] = ()

    def __post_init__(self) -> None:
        if not 0 <= parse_duration(self.min_history) <= 14 * 86400:
            raise ValueError("minHistory must be from 0 to 14d, which is all that is kept")
