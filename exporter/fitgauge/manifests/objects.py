"""Kubernetes objects as plain data, which nothing has validated."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.yamltext import KeyPath, at, load_leniently, with_value

Object = dict[str, Any]


class Identity(NamedTuple):
    """Of a rendered object. The namespace is empty where it names none."""

    kind: str
    namespace: str
    name: str


def identity_of(found: Object) -> Identity:
    return Identity(
        *(str(at(found, path) or "") for path in (("kind",), ("metadata", "namespace"), ("metadata", "name")))
    )


def kind_and_name(found: Object) -> str:
    return f"{found['kind']} {identity_of(found).name}"


def in_namespace(found: Object, namespace: str) -> Object:
    """Unless it names its own."""
    return found if identity_of(found).namespace else with_value(found, ("metadata", "namespace"), namespace)


def group_of(found: Object) -> str:
    return str(found.get("apiVersion") or "").rpartition("/")[0]


def load_rendered(text: str) -> list[Object]:
    """The objects in the output of helm or kustomize."""
    return [found for document in load_leniently(text) for found, _ in objects_in(document)]


def objects_in(document: Any, path: KeyPath = ()) -> Iterator[tuple[Object, KeyPath]]:
    """The Kubernetes objects in a document. Like kubectl, it takes whatever has `items` for a list, at any depth."""
    if not isinstance(document, dict) or not isinstance(document.get("kind"), str):
        return
    items = document.get("items")
    if document["kind"] != "List" and not (document["kind"].endswith("List") and isinstance(items, list)):
        yield document, path
    for index, item in enumerate(items if isinstance(items, list) else ()):
        yield from objects_in(item, (*path, "items", index))


def kind_of(found: Object) -> tuple[str, str]:
    return group_of(found), str(found.get("kind"))


def text_at(found: Any, *path: str | int) -> str:
    """Empty where there is none. A number counts, since people leave a version unquoted."""
    value = at(found, path)
    if isinstance(value, dict | list) or "\0" in str(value):
        raise CannotEditError(f"{dotted(path)} must be text")
    return "" if value is None else str(value)


def list_at(found: Any, *path: str | int) -> list[Any]:
    value = at(found, path)
    if not isinstance(value, list | None):
        raise CannotEditError(f"{dotted(path)} must be a list")
    return value or []


def texts_at(found: Any, *path: str | int) -> list[str]:
    return [text_at(found, *path, index) for index in range(len(list_at(found, *path)))]


def items_at(found: Object, path: KeyPath) -> list[tuple[KeyPath, Object]]:
    """The mappings in the list at `path`, each with its own path. Anything else there is passed over."""
    listed = at(found, path)
    if not isinstance(listed, list):
        return []
    return [((*path, index), item) for index, item in enumerate(listed) if isinstance(item, dict)]


def mapping_at(found: Any, *path: str | int) -> dict[str, Any]:
    value = at(found, path)
    if not isinstance(value, dict | None):
        raise CannotEditError(f"{dotted(path)} must be a mapping")
    return value or {}


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))
