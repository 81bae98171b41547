"""An Application's value files."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.releases.pointers import override_files, source_folder, source_paths
from fitgauge.gitops.releases.shapes import APPLICATION, HELM_CHART, HELM_RELEASE, in_repository
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, kind_of, list_at, mapping_at, text_at, texts_at
from fitgauge.yamltext import at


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
    # Not glob's own walk, which would follow links out of the checkout and round in circles.
    start = next(each for each in path.parents if each.is_dir())
    found = (Path(folder, each).relative_to(start) for folder, _, names in os.walk(start) for each in names)
    matching = sorted(str(each) for each in found if _matches(each.parts, path.relative_to(start).parts))
    return [file for each in matching if (file := in_repository(tree, each, start)).is_file()]


def values_read_by(tree: Tree, found: Object) -> Iterator[tuple[Path | None, list[Path]]]:
    """For each chart of an Application, a HelmRelease or a HelmChart: its folder if it is here, and its value files."""
    if kind_of(found) in (HELM_RELEASE, HELM_CHART):
        spec = mapping_at(found, "spec", *(("chart", "spec") if kind_of(found) == HELM_RELEASE else ()))
        if text_at(spec, "chart") and text_at(spec, "sourceRef", "kind") != "HelmRepository":
            names = [
                text_at(spec, "chart"),
                *filter(None, [text_at(spec, "valuesFile")]),
                *texts_at(spec, "valuesFiles"),
            ]
            chart, *files = (in_repository(tree, each) for each in names)
            yield chart, files
    for path in source_paths(found) if kind_of(found) == APPLICATION else ():
        source = mapping_at(found, *path)
        folder = source_folder(tree, source)
        files = override_files(tree, folder, found) if folder else []
        for settings in [source, *(yamltext.value_at(tree.read(each), 0, ()) for each in files)]:
            parameters = [text_at(each, "path") for each in list_at(settings, "helm", "fileParameters")]
            for name in texts_at(settings, "helm", "valueFiles") + parameters:
                files += find_value_files(tree, found, folder, name) or []
        yield folder, files


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """A `**` stands for any number of folders."""
    reached = {0}
    for step in pattern:
        if step == "**":
            reached = set(range(min(reached), len(parts) + 1)) if reached else reached
        else:
            reached = {done + 1 for done in reached if done < len(parts) and fnmatchcase(parts[done], step)}
    return len(parts) in reached
