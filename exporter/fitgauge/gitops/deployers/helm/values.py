"""Helm's values as data. A path may lead into lists, and INSIDE strings of YAML such as a chart gives to `tpl`."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.yamltext import INSIDE, NULL, KeyPath

ABSENT = object()
_ACTION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
_MASK = re.compile(r"(?:#)?fitgauge_action_(\d+)_")
_WORTH_READING = re.compile(r"\b(image|requests|limits|cpu|memory)\"?:")


def get(value: Any, path: KeyPath) -> Any:
    """ABSENT where the path leads nowhere."""
    for key in path:
        if key == INSIDE and isinstance(value, str):
            value = _parsed(value)
        elif isinstance(value, dict):
            value = value.get(key, ABSENT)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return ABSENT
    return value


def is_set(values: Any, path: KeyPath) -> bool:
    return get(values, path) not in (ABSENT, None, "", {}, [])


def walk(values: Any, start: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    for path, value in yamltext.walk(values, start):
        yield path, value
        if isinstance(value, str) and _WORTH_READING.search(value) and isinstance(_parsed(value), dict | list):
            yield from walk(_parsed(value), (*path, INSIDE))


def whole(path: KeyPath) -> KeyPath:
    """To the list or string that it is in, which a layer can only replace as a whole; else the path itself."""
    return next((path[:index] for index, key in enumerate(path) if key == INSIDE or isinstance(key, int)), path)


def can_hold(values: Any, path: KeyPath) -> bool:
    """Whether setting it would replace nothing on the way to it."""
    for key in path:
        if key != INSIDE and not isinstance(key, int) and not isinstance(values, dict):
            return values in (ABSENT, None, "", [])
        values = get(values, (key,))
    return True


def overlaid(given: dict[str, Any], in_effect: dict[str, Any], changes: Mapping[KeyPath, Any]) -> dict[str, Any]:
    """The user's values with these changes. Only what is on the way to one is copied."""
    for path, value in changes.items():
        if whole(path) != path and get(given, whole(path)) is ABSENT:
            given = put(given, whole(path), get(in_effect, whole(path)))
        given = put(given, path, value)
    return given


def put(into: Any, path: KeyPath, value: Any) -> Any:
    """A copy. As in `yamltext.set_values`, None removes a key and NULL is a null."""
    if not path:
        return None if value is NULL else value
    key, rest = path[0], path[1:]
    if key == INSIDE:
        actions = _ACTION.findall(into)
        return _MASK.sub(lambda mask: actions[int(mask[1])], yamltext.set_values(_masked(into), 0, {rest: value}))
    if isinstance(key, int):
        return [*into[:key], put(into[key], rest, value), *into[key + 1 :]]
    mapping = into if isinstance(into, dict) else {}
    if value is None and not rest:
        return {name: item for name, item in mapping.items() if name != key}
    return {**mapping, key: put(mapping.get(key), rest, value)}


def _masked(text: str) -> str:
    """Template actions are no YAML. Each becomes a word, or a comment where it starts a line."""
    numbers = iter(range(len(text)))

    def mask(action: re.Match[str]) -> str:
        starts_line = not text[text.rfind("\n", 0, action.start()) + 1 : action.start()].strip()
        return f"{'#' if starts_line else ''}fitgauge_action_{next(numbers)}_"

    return _ACTION.sub(mask, text)


@lru_cache(maxsize=256)
def _parsed(text: str) -> Any:
    try:
        documents = yamltext.load(_masked(text))
    except CannotEditError:
        return ABSENT
    return documents[0] if len(documents) == 1 else ABSENT
