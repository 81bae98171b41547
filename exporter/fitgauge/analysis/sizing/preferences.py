"""The user's say on a container: the config's rules in order, then the pod's annotations."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from fitgauge.model.pod import ALLOW_OVERSIZE, Labels, PodShape
from fitgauge.model.selector import Selector, parse_selector
from fitgauge.model.settings.advice import AdviceRule, AdviceSettings, parse_bound
from fitgauge.model.settings.profiles import PROFILES
from fitgauge.model.workload import WorkloadContainer

_PREFIX = "fitgauge.io/"
_PROFILE = _PREFIX + "profile"
_FLOORS = {_PREFIX + "min-cpu": "cpu", _PREFIX + "min-memory": "memory"}
_SMALL_CPU_FLOOR = 0.1


class Preferences(NamedTuple):
    profile: str = "balanced"
    lower_limits: bool = False
    least: dict[str, float] = {}  # noqa: RUF012  # these two are by resource, and are never changed
    most: dict[str, float] = {}  # noqa: RUF012
    ignore: bool = False
    oversize_allowed: bool = False
    bad_annotations: tuple[str, ...] = ()  # what is wrong with each
    standby: bool | None = None  # None until the user says
    has_own_floor: bool = False  # one that was chosen for it, unlike a small one for every container


class _Rule(NamedTuple):
    given: AdviceRule
    selector: Selector
    least: dict[str, float]
    most: dict[str, float]


class PreferenceFinder:
    def __init__(self, settings: AdviceSettings) -> None:
        self._default = Preferences(settings.profile, settings.lower_limits)
        self._rules = [
            _Rule(rule, parse_selector(rule.match.selector), rule.bounds("min"), rule.bounds("max"))
            for rule in settings.rules
        ]
        self._by_namespace: dict[str, list[_Rule]] = {}
        self.reads_labels = any(rule.match.selector for rule in settings.rules)

    def find(self, shape: PodShape, keys: Sequence[WorkloadContainer], labels: Sequence[Labels]) -> list[Preferences]:
        """For each of the shape's containers. `labels` are all that the workload and its pods have."""
        found = [self._default] * len(keys)
        if self._rules and keys:
            for rule in self._in_namespace(keys[0].namespace):
                if fnmatchcase(keys[0].name, rule.given.match.workload) and selects(rule.selector, labels):
                    found = [_with_rule(each, rule, key.container) for each, key in zip(found, keys, strict=True)]
        for name, value in shape.annotations:
            if name.startswith(_PREFIX):
                pairs = zip(found, shape.containers, strict=True)
                found = [_with_annotation(each, name, value, container.role) for each, container in pairs]
        return found

    def _in_namespace(self, namespace: str) -> list[_Rule]:
        if namespace not in self._by_namespace:
            self._by_namespace[namespace] = [r for r in self._rules if fnmatchcase(namespace, r.given.match.namespace)]
        return self._by_namespace[namespace]


def selects(selector: Selector, labels: Iterable[Labels]) -> bool:
    return not selector.requirements or any(selector.matches(dict(each.pairs)) for each in labels)


def _with_rule(earlier: Preferences, rule: _Rule, container: str) -> Preferences:
    given = rule.given
    if not fnmatchcase(container, given.match.container):
        return earlier
    return Preferences(
        profile=given.profile or earlier.profile,
        lower_limits=earlier.lower_limits if given.lower_limits is None else given.lower_limits,
        least=earlier.least | rule.least,
        most=earlier.most | rule.most,
        ignore=earlier.ignore if given.ignore is None else given.ignore,
        standby=earlier.standby if given.standby is None else given.standby,
        has_own_floor=earlier.has_own_floor or _is_own_floor(rule),
    )


def _is_own_floor(rule: _Rule) -> bool:
    names_it = rule.given.match.workload != "*" or bool(rule.given.match.selector)
    return any(rule.least.values()) if names_it else rule.least.get("cpu", 0) > _SMALL_CPU_FLOOR


def _with_annotation(earlier: Preferences, name: str, value: str, role: str) -> Preferences:
    word = value.strip().lower()
    if name == ALLOW_OVERSIZE and word in ("true", "false"):
        return earlier._replace(oversize_allowed=word == "true")
    if name == _PROFILE and word in PROFILES:
        return earlier._replace(profile=word)
    if name in _FLOORS:
        try:
            floor = {_FLOORS[name]: parse_bound(_FLOORS[name], value)}
        except ValueError as error:
            problem = str(error)
        else:  # a floor is meant for the application, not for each sidecar too
            return earlier._replace(least=earlier.least | floor, has_own_floor=True) if role == "app" else earlier
    elif name == _PROFILE:
        problem = f"{value[:40]!r} is not one of {', '.join(PROFILES)}"
    elif name == ALLOW_OVERSIZE:
        problem = f"{value[:40]!r} is not true or false"
    else:
        problem = f"it is not one of {', '.join([_PROFILE, *_FLOORS, ALLOW_OVERSIZE])}"
    return earlier._replace(bad_annotations=(*earlier.bad_annotations, f"{name}: {problem}"))
