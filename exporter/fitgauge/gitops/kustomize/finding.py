"""The kustomizations of a checkout: what each reads, and which of them are overlays."""

from collections.abc import Collection, Sequence
from pathlib import Path

from fitgauge.gitops.deployable import CannotEditError
from fitgauge.gitops.kustomize.contents import contents_of, fields_of
from fitgauge.gitops.readers import Reader
from fitgauge.gitops.tree import Tree


class Kustomizations:
    def __init__(self, tree: Tree, files: Sequence[Path]) -> None:
        """Tells the checkout's `readers` what each of them reads."""
        self.contents = {each: contents_of(tree, each) for each in files}
        self._readers = tree.checkout.readers
        self.components: set[Path] = set()
        self.unreadable: list[Path] = []
        for file, contents in self.contents.items():
            try:
                fields = fields_of(tree, file)
            except CannotEditError:
                self.unreadable.append(file)
                continue
            if fields.get("kind") == "Component":
                self.components.add(file)
            renames = bool(fields.get("namePrefix") or fields.get("nameSuffix"))
            reader = Reader(file, namespace=str(fields.get("namespace") or ""), renames=renames)
            for read in (read for by, read in contents.reads if by == file):
                self._readers.add(read, reader)

    def outermost(self, among: Collection[Path]) -> list[Path]:
        """Those that include each other in a circle stay, so that the build reports it."""
        included = {
            inner
            for outer in among
            if outer not in self.components or self._readers.has_reader(outer)  # which else deploys nothing
            for inner in self.contents[outer].kustomizations
            if inner in self.contents and outer not in self.contents[inner].kustomizations
        }
        return [each for each in among if each not in included and each not in self.components]

    def files_of(self, kustomizations: Collection[Path]) -> set[Path]:
        return {file for each in kustomizations for file in self.contents[each].files}
