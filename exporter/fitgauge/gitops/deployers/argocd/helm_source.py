"""A source of an Application that is a chart. Its layers are value files, then inline values, then parameters."""

import os
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployable import Place
from fitgauge.gitops.deployers.helm import Assignment, Chart, Layer, Release, SetFlags, options_in
from fitgauge.gitops.deployers.helm.set_flags import name_of, parse_name, parse_value
from fitgauge.gitops.globs import matches_parts
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.source import SourceObject
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, identity_of, list_at, mapping_at, text_at, texts_at
from fitgauge.yamltext import INSIDE, KeyPath, at


class HelmSource:
    def __init__(
        self, tree: Tree, application: SourceObject, path: KeyPath, folder: Path | None, override_files: Sequence[Path]
    ) -> None:
        """`path` leads to the source, and `folder` is its chart's, if that is in the checkout."""
        self._tree, self._application, self._path = tree, application, (*path, "helm")
        self._folder, self._override_files, self._found = folder, override_files, application.read(tree)
        self._helm = mapping_at(self._found, *self._path)
        for file in override_files:
            self._helm = self._helm | mapping_at(InFile(file).read(tree), "helm")
        self._destination = text_at(self._found, "spec", "destination", "namespace")
        self._is_optional = bool(self._helm.get("ignoreMissingValueFiles"))
        self.name = text_at(self._helm, "releaseName") or identity_of(self._found).name
        self.namespace = text_at(self._helm, "namespace") or self._destination

    def files_in_checkout(self) -> list[Path]:
        """With those that it would read if an edit created them."""
        parameters = [text_at(each, "path") for each in list_at(self._helm, "fileParameters")]
        names = texts_at(self._helm, "valueFiles") + parameters
        return [file for name in names for file in self._files(name) or () if file.is_file() or self._is_optional]

    def release(self, chart: Chart, rollout_blockers: tuple[str, ...]) -> Release:
        tree, source = self._tree, self._application.source
        # The source's `helm`, and then that of each file that overrides it.
        settings = [Layer(self._application, self._path)]
        for file in self._override_files:
            shared = f"{tree.shown(file)} overrides it for every Application of that chart; set it there"
            settings.append(Layer(InFile(file), ("helm",), shared if file.name == ".argocd-source.yaml" else ""))
        layers = self._file_layers(chart) + self._inline(settings)
        if list_at(self._helm, "parameters") or list_at(self._helm, "fileParameters"):
            owner = self._last_with(settings, "parameters")
            flags = SetFlags(partial(self._parameters, owner), tuple(layers), partial(_add_parameter, owner))
            layers.append(Layer(flags, takes_new_keys=False))
        if self._folder and self._has_only_defaults(self._folder, layers):
            tree.checkout.graph.editable_charts.add(self._folder)
            layers.insert(0, Layer(InFile(self._folder / "values.yaml")))
        options = options_in(self._helm)
        return Release(source.file, chart, self.name, self.namespace, layers, None, rollout_blockers, options)

    def _has_only_defaults(self, folder: Path, layers: list[Layer]) -> bool:
        """As in an ApplicationSet over folders of charts. A further values file there tells of another release."""
        controller, own = self._application.source.controller, {folder / "values.yaml"}
        is_generated = bool(controller and controller.is_set)
        return (
            is_generated
            and set(folder.glob("*values*.y*ml")) == own
            and all(each.obstacle(self._tree) for each in layers)
        )

    def _files(self, name: str) -> list[Path] | None:
        return _value_files(self._tree.checkout, self._found, self._folder, self._with_variables(name))

    def _with_variables(self, text: str) -> str:
        """Those of Argo CD's build environment that Git decides."""
        known = {"NAME": identity_of(self._found).name, "NAMESPACE": self._destination}
        return re.sub(r"\$(\{)?ARGOCD_APP_(NAMESPACE|NAME)\b(?(1)\})", lambda match: known[match[2]], text)

    def _file_layers(self, chart: Chart) -> list[Layer]:
        """A file counts once: where it is first named, or else where a glob first finds it."""
        names = texts_at(self._helm, "valueFiles")
        named = {file for name in names if not _is_glob(name) for file in self._files(name) or ()}
        layers: dict[Path, Layer] = {}
        for number, name in enumerate(names, 1):
            files = self._files(name)
            if files is None and (file := chart.file(name)).is_file():
                layers.setdefault(file, Layer(InFile(file), forbidden=f"{name} is the chart's own"))
            elif present := [each for each in files or () if each.is_file()]:
                layers |= {each: Layer(InFile(each)) for each in present if not (_is_glob(name) and each in named)}
            elif not self._is_optional:
                raise CannotEditError(f"its value file {name} is not in this repository; run this where that file is")
            elif files and number == len(names) and files[0].parent.is_dir() and not files[0].exists():
                layers[files[0]] = Layer(_NewFile(InFile(files[0])), is_last_resort=True)
        return list(layers.values())

    def _inline(self, settings: list[Layer]) -> list[Layer]:
        """`valuesObject` makes Argo CD drop `values`, so there is only ever one of them."""
        if self._helm.get("valuesObject") is None and text_at(self._helm, "values").strip():
            return [self._last_with(settings, "values").below("values", INSIDE)]
        having = [each for each in settings[1:] if each.read(self._tree).get("valuesObject") is not None]
        is_empty = not self._helm.get("valuesObject")
        return [replace(each.below("valuesObject"), is_last_resort=is_empty) for each in (settings[0], *having)]

    def _last_with(self, settings: list[Layer], key: str) -> Layer:
        return next((each for each in reversed(settings) if key in each.read(self._tree)), settings[0])

    def _parameters(self, owner: Layer, tree: Tree) -> list[Assignment]:
        """Helm applies --set, then --set-string, then --set-file."""
        listed = enumerate(list_at(owner.read(tree), "parameters"))
        assignments = []
        for index, each in sorted(listed, key=lambda pair: bool(at(pair[1], ("forceString",)))):
            value = parse_value(self._with_variables(text_at(each, "value")), bool(at(each, ("forceString",))))
            written = owner.below("parameters", index, "value")
            assignments.append(Assignment(parse_name(text_at(each, "name")), value, written))
        for each in list_at(self._helm, "fileParameters"):
            name = text_at(each, "path")
            if not (files := self._files(name)) or not files[0].is_file():
                raise CannotEditError(f"its file parameter {name} is not in this repository")
            written = replace(owner.below("fileParameters"), forbidden=f"it comes from {name}; set it there")
            assignments.append(Assignment(parse_name(text_at(each, "name")), tree.read(files[0]), written))
        return assignments


class _NewFile(NamedTuple):
    """A Location, which is empty until an edit creates it."""

    place: InFile

    def read(self, tree: Tree, path: KeyPath) -> Any:
        return self.place.read(self._with_it(tree), path)

    def write(self, tree: Tree, values: Mapping[KeyPath, Any]) -> Tree:
        return self.place.write(self._with_it(tree), values)

    def locate(self, tree: Tree, path: KeyPath) -> Place:
        return self.place.locate(self._with_it(tree), path)

    def origin(self, tree: Tree, path: KeyPath) -> Hashable:
        return self.place.origin(self._with_it(tree), path)

    def obstacle(self, tree: Tree, path: KeyPath) -> str:
        if any(matches_parts(self.place.file.parts, each.parts) for each in _globs(tree.checkout)):
            return f"{tree.shown(self.place.file)} would also match a glob in an Application's valueFiles"
        return self.place.obstacle(tree, path)

    def _with_it(self, tree: Tree) -> Tree:
        return tree if self.place.file in tree.edited else tree.as_if({self.place.file: ""})


def _globs(checkout: Checkout) -> set[Path]:
    """Those of all Applications. The graph has only the files that they match now."""
    return checkout.once("globs of value files", set)


def _is_glob(name: str) -> bool:
    return any(mark in name for mark in "*?[")


def _add_parameter(owner: Layer, tree: Tree, path: KeyPath, text: str) -> Tree:
    count = len(list_at(owner.read(tree), "parameters"))
    return owner.write(tree, {("parameters", count): {"name": name_of(path), "value": text}})


def _value_files(checkout: Checkout, application: Object, chart_folder: Path | None, name: str) -> list[Path] | None:
    """The one that is named, which need not exist, or a glob's. None for one inside a remote chart."""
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
    if path.is_file() or not _is_glob(name):
        return [path]
    _globs(checkout).add(path)
    # Not glob's own walk, which would follow links out of the checkout and round in circles.
    start = next(each for each in path.parents if each.is_dir())
    found = (Path(folder, each).relative_to(start) for folder, _, names in os.walk(start) for each in names)
    pattern = path.relative_to(start).parts
    matching = [each.parts for each in found if matches_parts(each.parts, pattern)]
    # What a `**` stands for is compared first, so a folder's own files precede those of its subfolders.
    rest = pattern[::-1].index("**") if "**" in pattern else 0
    matching.sort(key=lambda parts: (parts[: len(parts) - rest], parts))
    return [file for each in matching if (file := checkout.resolve("/".join(each), start)).is_file()]
