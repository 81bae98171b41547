"""The keys that are worth a probe. Their names only put them on the list: a render says what they reach."""

import re
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from fitgauge.gitops.deployers.helm import named_keys
from fitgauge.gitops.deployers.helm.contents import Contents
from fitgauge.gitops.deployers.helm.values import ABSENT, can_hold, get, is_set, walk
from fitgauge.manifests.containers import FIELDS
from fitgauge.model.quantity import parse_quantity
from fitgauge.yamltext import INSIDE, KeyPath

_SIDES = ("requests", "limits")
_RESOURCES = re.compile(r"resources|resource(requirements|s?spec|config)?$", re.IGNORECASE)
_ONE_SIDE = re.compile(r"(requests?|limits?)$", re.IGNORECASE)
_CPU = re.compile(r"cpu|cores$", re.IGNORECASE)
_MEMORY = re.compile(r"memory|(?<![a-z])mem(?![a-z])|Mem(?![a-z])|Memory")
_NO_AMOUNT = re.compile(r"utili[sz]ation|percent|target|threshold|autoscal|allowed|enable|ratio$", re.IGNORECASE)
_PASSED_ON = re.compile(r"(merge|overrides?|container(spec|template)?)$", re.IGNORECASE)
_OF_A_COMPONENT = {"image", "name", "enabled", "replicas", "replicaCount", "command", "args", "securityContext"}


class Candidate(NamedTuple):
    """Keys that are probed together, such as the four of one `resources`."""

    leaves: dict[KeyPath, str]  # each with its resource
    in_use: bool  # one of them has a value
    likely: bool  # the chart or the user names it


def for_resources(contents: Contents, values: dict[str, Any]) -> list[Candidate]:
    found, taken = [], set[KeyPath]()
    for path, likely in _paths(contents, values, partial(_may_size, values)).items():
        leaves = {
            leaf: resource
            for leaf, resource in _leaves(values, path).items()
            if leaf not in taken
            and can_hold(values, leaf)
            and _is_amount(get(values, leaf))
            and not _is_under_an_amount(values, leaf)
        }
        if leaves:
            taken |= leaves.keys()
            found.append(Candidate(leaves, any(is_set(values, leaf) for leaf in leaves), likely))
    # A key can't be both an amount and a mapping of amounts.
    parents = {leaf[:length] for leaf in taken for length in range(len(leaf))}
    return [each for each in found if parents.isdisjoint(each.leaves)]


def for_annotations(contents: Contents, values: dict[str, Any]) -> list[KeyPath]:
    """Each leads to a mapping, or to where one could be."""
    paths = _paths(contents, values, lambda path: str(path[-1]).lower().endswith("annotations"))
    mappings = [(*path, INSIDE) if isinstance(get(values, (*path, INSIDE)), dict) else path for path in paths]
    return [path for path in mappings if can_hold(values, (*path, "key"))]


def _paths(contents: Contents, values: dict[str, Any], wanted: Callable[[KeyPath], bool]) -> dict[KeyPath, bool]:
    """Each with whether it is likely."""
    present = dict(walk(values))
    named, guessed = list(present), list[KeyPath]()
    own_templates = "\n".join(each for each in present.values() if isinstance(each, str) and "{{" in each)
    # A library's templates run with the values of the chart that includes them.
    for prefix, part in contents.parts():
        templates = "\n".join(
            [own_templates, *(each.templates for _, each in part.parts() if each is part or each.is_library)]
        )
        in_templates = list(named_keys.in_templates(templates))
        for path in (
            *in_templates,
            *named_keys.in_comments(part.values_text),
            *islice(named_keys.in_schema(part.schema, part.schema), named_keys.MOST_IN_SCHEMA),
        ):
            named.append(path if path[:1] == ("global",) else (*prefix, *path))
        endings = [path for path in named_keys.relative_in_templates(templates) if len(path) < 3 and wanted(path)]
        used = {(*prefix, *path) for path in in_templates}
        for path, value in present.items():
            is_own = path[: len(prefix)] == prefix and (path == prefix or path[len(prefix)] not in part.subcharts)
            if is_own and isinstance(value, dict) and (path == prefix or _is_component(path, value, used)):
                guessed += [(*path, *ending) for ending in endings if len(ending) == 1 or ending[0] in value]
    named += [path[:-1] for path in named if path[-1:] in (("requests",), ("limits",))]
    named += [path[:-2] for path in named if path[-2:-1] in (("requests",), ("limits",))]
    named += [(*path, "resources") for path, each in present.items() if _is_container(path, each)]
    guessed += [(*path, "resources") for path, each in present.items() if _is_passed_on(path, each)]
    paths = dict.fromkeys(sorted(named, key=len), True)
    paths |= {path: False for path in guessed if path not in paths}
    return {path: likely for path, likely in paths.items() if path and wanted(path) and _has_room(values, path)}


def _has_room(values: dict[str, Any], path: KeyPath) -> bool:
    """An empty list or string may stand for an empty mapping, but no key is put under one that is only on the way."""
    return get(values, path) is not ABSENT or all(
        get(values, path[:length]) not in ("", []) for length in range(len(path))
    )


def _is_under_an_amount(values: dict[str, Any], path: KeyPath) -> bool:
    """As `limits.cpu.memory`, from a comment that is badly indented."""
    return any(path[:end][-2:] in FIELDS and not is_set(values, path[:end]) for end in range(len(path)))


def _is_passed_on(path: KeyPath, value: Any) -> bool:
    """A mapping that a chart may merge into a container as it is."""
    return bool(path) and isinstance(value, dict) and bool(_PASSED_ON.search(str(path[-1])))


def _is_container(path: KeyPath, value: Any) -> bool:
    return (
        bool(path) and isinstance(value, dict) and "image" in value and (isinstance(path[-1], int) or "name" in value)
    )


def _is_component(path: KeyPath, value: dict[str, Any], used: set[KeyPath]) -> bool:
    """It looks like one, or is an entry of something that a template takes as a whole, as `range` does."""
    return bool(_OF_A_COMPONENT & value.keys()) or path[:-1] in used


def _may_size(values: dict[str, Any], path: KeyPath) -> bool:
    if any(isinstance(get(values, (*path, side)), dict) for side in _SIDES):
        return True
    names = [key for key in path if isinstance(key, str) and key != INSIDE]
    return any(pattern.search(name) for name in names[-2:] for pattern in (_RESOURCES, _ONE_SIDE, _CPU, _MEMORY))


def _leaves(values: dict[str, Any], path: KeyPath) -> dict[KeyPath, str]:
    value = get(values, path)
    *_, parent, name = ["", *(key for key in path if isinstance(key, str) and key != INSIDE)]
    keys = value.keys() if isinstance(value, dict) else set()
    if name in _SIDES or (_ONE_SIDE.search(name) and keys & {"cpu", "memory"}):
        return {(*path, resource): resource for resource in ("cpu", "memory")}
    if not keys and not _NO_AMOUNT.search(f"{parent}.{name}"):
        for word in (name, parent) if _ONE_SIDE.search(name) or name in ("min", "max") else (name,):
            if _CPU.search(word) or _MEMORY.search(word):
                return {path: "cpu" if _CPU.search(word) else "memory"}
    if (
        keys & set(_SIDES)
        or (not keys and _RESOURCES.search(name))
        or name == "resources"
        or (parent == "resources" and not keys)
    ):
        return {(*path, *field): field.resource for field in FIELDS}
    return {}


def _is_amount(value: Any) -> bool:
    """Or nothing yet, or a template that gives one."""
    if value in (ABSENT, None, "") or (isinstance(value, str) and "{{" in value):
        return True
    try:
        return not isinstance(value, bool | dict | list) and parse_quantity(value) >= 0
    except ValueError:
        return False
