"""An Application's value files, and whether it has them to itself."""

import contextlib
import glob
import re
from collections import Counter
from pathlib import Path

from fitgauge.gitops.containers import at, identity_of
from fitgauge.gitops.deployable import CannotEditError, Object
from fitgauge.gitops.releases.catalog import Catalog
from fitgauge.gitops.releases.pointers import source_paths
from fitgauge.gitops.releases.shapes import (
    APPLICATION,
    APPLICATION_SET,
    HELM_RELEASE,
    in_repository,
    list_at,
    mapping_at,
    text_at,
    texts_at,
)
from fitgauge.gitops.tree import Tree


def with_build_variables(text: str, application: Object) -> str:
    """Those of Argo CD's that Git decides."""
    known = {
        "NAME": identity_of(application).name,
        "NAMESPACE": text_at(application, "spec", "destination", "namespace"),
    }
    return re.sub(r"\$(\{)?ARGOCD_APP_(NAMESPACE|NAME)\b(?(1)\})", lambda match: known[match[2]], text)


def find_value_files(tree: Tree, application: Object, chart_folder: Path | None, name: str) -> list[Path] | None:
    """Those that exist, in lexical order. None for one inside a remote chart."""
    name = with_build_variables(name, application)
    if "://" in name:
        raise CannotEditError("one of its value files is a URL; keep that file in the repository")
    if name.startswith("$"):
        reference, _, name = name[1:].partition("/")
        if not any(at(each, ("ref",)) == reference for each in list_at(application, "spec", "sources")):
            raise CannotEditError(f"none of its sources has `ref: {reference}`")
        path = in_repository(tree, name)
    elif chart_folder is None:
        return None
    else:
        path = in_repository(tree, name, chart_folder)
    if path.is_file() or not any(mark in name for mark in "*?["):
        return [path] if path.is_file() else []
    names = glob.glob(str(path.relative_to(tree.repository)), root_dir=tree.repository, recursive=True)
    return [file for each in sorted(names) if (file := in_repository(tree, each)).is_file()]


def count_uses(catalog: Catalog) -> Counter[Path]:
    """Over the whole repository. An ApplicationSet counts for every file that its template could name."""
    tree, uses = catalog.tree, Counter[Path]()
    applications = [found for _, found in catalog.everywhere(APPLICATION)]
    applications += [at(found, ("spec", "template")) for _, found in catalog.everywhere(APPLICATION_SET)]
    for application in applications:
        with contextlib.suppress(CannotEditError):
            for path in source_paths(application):
                source = mapping_at(application, *path)
                folder = None if source.get("chart") else in_repository(tree, _as_glob(text_at(source, "path")))
                for name in map(_as_glob, texts_at(source, "helm", "valueFiles")):
                    if folder and "*" in str(folder) and not name.startswith(("$", "/")):
                        name = f"/{folder.relative_to(tree.repository)}/{name}"
                    with contextlib.suppress(CannotEditError):
                        uses.update(find_value_files(tree, application, folder, name) or [])
    for _, release in catalog.everywhere(HELM_RELEASE):
        with contextlib.suppress(CannotEditError):
            uses.update(in_repository(tree, each) for each in texts_at(release, "spec", "chart", "spec", "valuesFiles"))
    return uses


def obstacle_to_editing(tree: Tree, file: Path, uses: Counter[Path]) -> str:
    if file.name == "values.yaml" and file.with_name("Chart.yaml").exists():
        return f"{tree.shown(file)} is the chart's own"
    if not tree.may_edit(file):
        return f"{tree.shown(file)} is outside the path that was given"
    return f"others use {tree.shown(file)} too" if uses[file] > 1 else tree.protection(file)


def _as_glob(template: str) -> str:
    """A variable that is a whole part of the path may stand for several folders."""
    parts = re.sub(r"\{\{.*?\}\}", "*", template).split("/")
    return "/".join("**" if part == "*" and "{{" in template else part for part in parts)
