"""A file of manifests that is deployed as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fitgauge import yamltext
from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployer import Deployer, Deploys, Found, Unread
from fitgauge.gitops.deployers.kustomize.generated import GeneratedOverlay
from fitgauge.gitops.listing import File
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.reach import TEMPLATE_ACTION
from fitgauge.gitops.repository import Repository
from fitgauge.gitops.source import Controller, Source, TemplateError
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, objects_in
from fitgauge.yamltext import with_value

_MANIFEST = re.compile(rb"apiVersion|\0|\\[xuU]0*[46]|!!binary")  # in UTF-16, or with escapes, no word need show
_OPENS_LINE = re.compile(r"^( *)\0", re.MULTILINE)


@dataclass(eq=False)
class ManifestFile(Source):
    is_in_chart: bool = False

    def build(self, tree: Tree) -> list[Object]:
        try:
            objects = [each for each, _ in self._documents(tree)]
        except yamltext.InvalidYamlError as error:
            if not _is_template(tree.read(self.file), error):
                raise
            if self.is_in_chart:
                return []
            raise TemplateError(str(error), error.detail) from None
        if not any("apiVersion" in each for each in objects):
            return []
        if namespace := self.overrides(tree).get("namespace"):
            return [with_value(each, ("metadata", "namespace"), namespace) for each in objects]
        return objects

    def written_at(self, tree: Tree, position: int, *, of_containers: bool) -> InFile:
        return tree.checkout.once(("locations", self.file), lambda: self._documents(tree.unedited))[position][1]

    def deployed_by(self, controller: Controller) -> Source:
        if controller.patches:
            return GeneratedOverlay(self.file, controller, manifests=self, folder=controller.folder)
        return super().deployed_by(controller)

    def _documents(self, tree: Tree) -> list[tuple[Object, InFile]]:
        return [
            (found, InFile(self.file, number, path))
            for number, document in enumerate(yamltext.load(tree.read(self.file)))
            for found, path in objects_in(document)
        ]


def _recognise(repository: Repository, file: File) -> Iterator[Found]:
    tree, checkout = repository.tree, repository.tree.checkout
    # What lies beside a kustomization or in a chart, or what a component names, is deployed through that.
    is_loose = not file.is_charts_own and file.written.parent not in file.overlays
    is_named = any(each.file in repository.listing.given for each in checkout.graph.above(file.path))
    by_itself = (is_loose or file.written == checkout.scope) and not is_named
    if _may_be_manifest(checkout, file.path):
        yield Deploys(ManifestFile(file.path, is_in_chart=file.is_charts_own), by_itself)
    elif by_itself and file.is_given and "kind" in checkout.gist(file.path):
        try:
            yamltext.load(tree.read(file.path))
        except CannotEditError as error:
            yield Unread(str(error), detail=error.detail, is_deployed=False)


def _may_be_manifest(checkout: Checkout, file: Path) -> bool:
    try:
        data = checkout.read(file)
    except CannotEditError:  # its render says why
        return True
    return bool(_MANIFEST.search(data)) or (b"kind" in data and b"metadata" in data)


def _is_template(text: str, error: CannotEditError) -> bool:
    """Whether it is its template actions that keep it from parsing. A manifest may just have some in its strings."""
    if "\0" in text:
        return False
    # Each action becomes a word, or a comment where it starts a line, and the lines keep their numbers.
    masked = TEMPLATE_ACTION.sub(lambda action: "\0" + "\n#" * action[0].count("\n"), text)
    try:
        yamltext.load(_OPENS_LINE.sub(r"\1#", masked).replace("\0", "x"))
    except CannotEditError as without_actions:
        return str(without_actions) != str(error) or bool(re.search(r"(?m)^#@", text))  # the last is ytt
    return True


DEPLOYER = Deployer(suffixes=(".yaml", ".yml", ".json"), recognise=_recognise)
