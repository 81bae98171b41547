"""Finds the files that a name under an Application's `valueFiles` stands for."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.manifests.objects import Object, list_at
from fitgauge.yamltext import at


def value_files(checkout: Checkout, application: Object, chart_folder: Path | None, name: str) -> list[Path] | None:
    """Those that exist, in lexical order. None for one inside a remote chart."""
    if "://" in name:
        raise CannotEditError("one of its value files is a URL; keep that file in the repository")
    if name.startswith("$"):
        reference, _, name = name[1:].partition("/")
        if not any(at(each, ("ref",)) == reference for each in list_at(application, "spec", "sources")):
            raise CannotEditError(f"none of its sources has `ref: {reference}`")
        path = checkout.resolve(name)
    elif chart_folder is None:
        return None
    else:
        path = checkout.resolve(name, chart_folder)
    if path.is_file() or not any(mark in name for mark in "*?["):
        return [path] if path.is_file() else []
    # Not glob's own walk, which would follow links out of the checkout and round in circles.
    start = next(each for each in path.parents if each.is_dir())
    found = (Path(folder, each).relative_to(start) for folder, _, names in os.walk(start) for each in names)
    matching = sorted(str(each) for each in found if _matches(each.parts, path.relative_to(start).parts))
    return [file for each in matching if (file := checkout.resolve(each, start)).is_file()]


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """A `**` stands for any number of folders."""
    reached = {0}
    for step in pattern:
        if step == "**":
            reached = set(range(min(reached), len(parts) + 1)) if reached else reached
        else:
            reached = {done + 1 for done in reached if done < len(parts) and fnmatchcase(parts[done], step)}
    return len(parts) in reached
