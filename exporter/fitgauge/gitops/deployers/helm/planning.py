"""From wishes and keys to the values to write, with whatever must be restated so that nothing else changes."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.helm.contents import Contents
from fitgauge.gitops.deployers.helm.layers import Stack, dotted
from fitgauge.gitops.deployers.helm.named_keys import wants_number
from fitgauge.gitops.deployers.helm.probing import Key, Keys, Render, found_again, render_most
from fitgauge.gitops.deployers.helm.values import get
from fitgauge.gitops.sharing import settle
from fitgauge.gitops.wishes import Wish
from fitgauge.manifests.containers import FIELDS, Declared, Field, Values, amounts_in, with_values
from fitgauge.manifests.objects import Object
from fitgauge.model.quantity import is_same_amount
from fitgauge.yamltext import KeyPath, at

_PROBE = re.compile(r"fitgauge-probe-\d+")


class Plan(NamedTuple):
    expected: dict[Declared, Values]
    values: dict[KeyPath, Any]


class Planner:
    def __init__(self, contents: Contents, stack: Stack, keys: Keys, objects: Sequence[Object]) -> None:
        self._contents, self._stack, self._keys, self._objects = contents, stack, keys, objects

    def refusals(self, wishes: Mapping[Declared, Wish]) -> dict[Declared, str]:
        refused = {}
        for declared, keys in self._keys.items():
            values = wishes[declared].values if declared in wishes else {}
            if missing := [".".join(field) for field in values if field not in keys]:
                refused[declared] = (
                    f"none of the chart's values reaches its {' or '.join(missing) if keys else 'resources'}"
                )
                continue
            after = with_values(declared.amounts, values)
            for field in values:
                if any(key == keys[field] and other.of(after) != values[field] for other, key in keys.items()):
                    refused[declared] = f"the chart sets both its request and its limit from {dotted(keys[field].path)}"
        return refused

    def plans(self, wishes: Mapping[Declared, Wish], render: Render) -> list[Plan]:
        places: dict[Declared, dict[Field, Hashable]] = {}
        tied: dict[Hashable, set[Key]] = defaultdict(set)
        for declared, keys in self._keys.items():
            places[declared] = {field: self._stack.origin(key.path) for field, key in keys.items()}
            for field, place in places[declared].items():
                tied[place].add(keys[field])
        plans = []
        for shared in settle(places, wishes):
            values = {
                key.path: self._spelled(key, field, amount)
                for place, (field, amount) in shared.values.items()
                for key in sorted(tied[place], key=str)
            }
            plans.append(Plan(dict(shared.expected), values))
        if plans:
            self._restate(plans, wishes, render)
        return plans

    def _restate(self, plans: list[Plan], wishes: Mapping[Declared, Wish], render: Render) -> None:
        """A preset or a fallback is dropped once a key is set, and others may fall back on a key that changes."""
        planned = {path: value for plan in plans for path, value in plan.values.items()}
        try:
            trial = found_again(render(planned), list(self._keys))
        except CannotEditError:
            return  # the proof finds the plan that is to blame, and gives helm's words
        for declared, resources in trial.items():
            own = [plan for plan in plans if declared in plan.expected]
            values = own[0].expected[declared] if own else {}
            is_unmeasured = declared.runs_once and not (declared in wishes and wishes[declared].measured)
            if is_unmeasured and not own and not any(field.of(declared.amounts) for field in FIELDS):
                _follow(plans, declared, resources)
            elif restated := self._restated(declared, values, resources):
                for plan in own or _followed(plans, resources):
                    plan.values.update({path: value for path, value in restated.items() if path not in planned})

    def _restated(self, declared: Declared, values: Values, resources: Any) -> dict[KeyPath, Any]:
        """All that the container is to keep, at its own keys; nothing if the trial left it as it is to be."""
        keys, before = self._keys[declared], at(self._objects[declared.position], declared.path)
        wanted, found = with_values(declared.amounts, values), amounts_in(resources)
        wrong = [field for field in FIELDS if not is_same_amount(field.of(wanted), field.of(found))]
        if not wrong and _others(before) == _others(resources):
            return {}
        restated = {}
        for field, key in keys.items():
            if field not in values:
                is_number = key.unit or wants_number(self._contents, key.path)
                amount = field.of(wanted)
                restated[key.path] = self._spelled(key, field, amount) if is_number else at(before, field)
        for block in {key.path[:-2] for field, key in keys.items() if key.path[-2:] == field}:
            restated |= {(*block, *path): value for path, value in _others(before).items()}
        return {path: value for path, value in restated.items() if get(self._stack.in_effect, path) != value}

    def _spelled(self, key: Key, field: Field, amount: float | None) -> str | float | None:
        if amount is None or not (key.unit or wants_number(self._contents, key.path)):
            return field.text(amount)
        number = round(amount / (key.unit or 1), 12)
        return int(number) if number == int(number) else number


def _follow(plans: list[Plan], init: Declared, resources: Any) -> None:
    """An init container with no values has none to restate, so it takes the requests that it falls back on."""
    amounts = amounts_in(resources)
    taken = {field: field.of(amounts) for field in FIELDS if field.side == "requests" and field.of(amounts)}
    for plan in plans if taken else ():
        if any(each.position == init.position and taken.items() <= own.items() for each, own in plan.expected.items()):
            plan.expected[init] = taken
            return


def _followed(plans: list[Plan], resources: Any) -> list[Plan]:
    """Those whose values a container took although it was not meant to; all, if that can't be told."""
    amounts = amounts_in(resources)
    return [
        plan
        for plan in plans
        if any(field.of(amounts) == amount for values in plan.expected.values() for field, amount in values.items())
    ] or plans


def _others(resources: Any) -> dict[KeyPath, Any]:
    """What `resources` has beside CPU and memory, such as ephemeral storage and claims."""
    found: dict[KeyPath, Any] = {}
    for side, amounts in resources.items() if isinstance(resources, dict) else ():
        if isinstance(amounts, dict):
            found |= {(side, name): amount for name, amount in amounts.items() if (side, name) not in FIELDS}
        elif amounts:
            found[(side,)] = amounts
    return found


def plan_sidecars(
    render: Render, candidates: Sequence[KeyPath], objects: Sequence[Object], wishes: Mapping[Declared, Wish]
) -> tuple[list[Plan], dict[Declared, str]]:
    """Each is sized by the key that reaches its pod's annotations and nothing else. With reasons where none does."""
    probes = {f"fitgauge-probe-{number}": path for number, path in enumerate(candidates)}

    def attempt(names: Sequence[str]) -> list[Object] | None:
        try:
            probed = render({(*probes[name], name): "probe" for name in names})
        except CannotEditError:
            return None
        return probed if len(found_again(probed, list(wishes))) == len(wishes) else None

    probed = render_most(list(probes), attempt) or []
    reach = Counter(_PROBE.findall(json.dumps(probed, default=str)))
    found = found_again(probed, list(wishes))
    plans, refused = [], {}
    for declared, wish in wishes.items():
        annotations = found[declared] if isinstance(found.get(declared), dict) else {}
        reaching = [name for name in probes if name in annotations]
        if own := [probes[name] for name in reaching if reach[name] == 1]:
            # What is gone came from a fallback, which no longer applies once the pod's own key is set.
            before = at(objects[declared.position], declared.path) or {}
            lost = {name: value for name, value in before.items() if name not in annotations}
            values = {(*own[0], name): value for name, value in {**lost, **wish.annotations}.items()}
            plans.append(Plan({declared: wish.values}, values))
        elif reaching:
            refused[declared] = f"annotations size it, and {dotted(probes[reaching[0]])} reaches more than its pod"
        else:
            refused[declared] = "annotations size it, and none of the chart's values reaches those of its pod"
    return plans, refused
