"""Nested mappings and lists, as YAML and JSON give them."""

from collections.abc import Iterator
from typing import Any

KeyPath = tuple[str | int, ...]


def at(value: Any, path: KeyPath) -> Any:
    """None where the path leads nowhere."""
    for key in path:
        if isinstance(value, dict):
            value = value.get(key)
        elif isinstance(value, list) and isinstance(key, int) and key < len(value):
            value = value[key]
        else:
            return None
    return value


def with_value(found: Any, path: KeyPath, value: Any) -> Any:
    """A copy, with the mappings and list items on the way made as needed."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if isinstance(key, int):
        items = list(found) if isinstance(found, list) else []
        items += [None] * (key + 1 - len(items))
        items[key] = with_value(items[key], rest, value)
        return items
    mapping = found if isinstance(found, dict) else {}
    return {**mapping, key: with_value(mapping.get(key), rest, value)}


def walk(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """It and all that is in it, each with its path."""
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(item, (*path, key))


def merged(lower: Any, higher: Any) -> Any:
    """As Helm merges values: mappings key by key, and all else is replaced. A null stays, to delete a default later."""
    if isinstance(lower, dict) and isinstance(higher, dict):
        return {**lower, **{key: merged(lower.get(key), value) for key, value in higher.items()}}
    return higher


def unshared(value: Any) -> Any:
    """A copy in which an alias is a value of its own."""
    if isinstance(value, dict):
        return {key: unshared(item) for key, item in value.items()}
    return [unshared(item) for item in value] if isinstance(value, list) else value


def json_pointer(path: KeyPath) -> str:
    return "".join(f"/{str(key).replace('~', '~0').replace('/', '~1')}" for key in path)


def steps_of(pointer: str) -> list[str]:
    """Of a JSON pointer. The positions in lists are still text."""
    return [each.replace("~1", "/").replace("~0", "~") for each in pointer.split("/")[1:]]
