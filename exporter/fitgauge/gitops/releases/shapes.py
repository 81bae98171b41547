"""Reads the fields of objects that nothing has validated."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.paths import is_inside, real
from fitgauge.gitops.tree import Tree
from fitgauge.yamltext import KeyPath, at

APPLICATION = ("argoproj.io", "Application")
HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
HELM_CHART = ("source.toolkit.fluxcd.io", "HelmChart")
FLUX_KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
CONFIG_MAP = ("", "ConfigMap")
_LONGEST_NAME, _LONGEST_PATH = 255, 1000


def within(found: Any, path: KeyPath) -> Any:
    """As `at`, for a path that may go INSIDE a string."""
    for key in path:
        if key == yamltext.INSIDE:
            found = at(yamltext.load(found), (0,)) if isinstance(found, str) else None
        else:
            found = at(found, (key,))
    return found


def with_value(found: Any, path: KeyPath, value: Any) -> Any:
    """A copy, with the mappings and list items on the way made as needed."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if key == yamltext.INSIDE:
        return yamltext.set_values(found if isinstance(found, str) else "", 0, {rest: value})
    if isinstance(key, int):
        items = copy.copy(found) if isinstance(found, list) else []
        items += [None] * (key + 1 - len(items))
        items[key] = with_value(items[key], rest, value)
        return items
    mapping = found if isinstance(found, dict) else {}
    return {**mapping, key: with_value(mapping.get(key), rest, value)}


def as_read(value: Any) -> Any:
    """What a value that was given to `set_values` reads as afterwards."""
    if isinstance(value, dict):
        return {key: as_read(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_read(item) for item in value]
    return None if value is yamltext.NULL else value


def leaves(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    if value and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def in_repository(tree: Tree, name: str, folder: Path | None = None) -> Path:
    """A name that starts with a slash is from the repository's root. It need not exist."""
    root = tree.checkout.root
    path = real((root if folder is None or name.startswith("/") else folder) / name.lstrip("/"))
    if any(len(part.encode(errors="replace")) > _LONGEST_NAME for part in path.parts) or len(str(path)) > _LONGEST_PATH:
        raise CannotEditError("a path in it is too long for a file")
    if not is_inside(root, path):
        raise CannotEditError(f"{name} leads out of the repository; run this in a whole checkout, with its .git")
    return path
