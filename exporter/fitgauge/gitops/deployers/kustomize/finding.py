"""The kustomizations of a checkout: what each reads, and which of them are overlays."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.deployers.kustomize.contents import contents_of, fields_of, listed
from fitgauge.gitops.plain import Manifests
from fitgauge.gitops.readers import Reader
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.containers import declared_in
from fitgauge.yamltext import at


class Kustomizations:
    def __init__(self, tree: Tree, files: Sequence[Path]) -> None:
        """Tells the checkout's `readers` what each of them reads."""
        self.contents = {each: contents_of(tree, each) for each in files}
        self._tree, self._readers = tree, tree.checkout.readers
        self._namespaces: dict[Path, str] = {}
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
            releases = tuple(str(name) for each in listed(fields, "helmCharts") if (name := at(each, ("releaseName",))))
            self._namespaces[file] = str(fields.get("namespace") or "")
            reader = Reader(file, namespace=self._namespaces[file], renames=renames, releases=releases)
            for read in (read for by, read in contents.reads if by == file):
                self._readers.add(read, reader)

    def outermost(self, among: Collection[Path]) -> list[Path]:
        """Those that include each other in a circle stay, so that the build reports it."""
        included = {
            inner
            for outer in among
            if outer not in self.components or self._readers.of(outer)  # which else deploys nothing
            for inner in self.contents[outer].kustomizations
            if inner in self.contents and outer not in self.contents[inner].kustomizations
        }
        return [each for each in among if each not in included and each not in self.components]

    def stands_alone(self, file: Path) -> bool:
        """It names its namespace, and all that build on it make other workloads of it, as staging may of production."""
        readers = self._readers.of(file)
        if not readers or any(each.name or not (each.namespace or each.renames) for each in readers):
            return False
        own = self._namespaces_in(file)
        return bool(own) and all(each.renames or each.namespace not in own for each in readers)

    def _namespaces_in(self, file: Path) -> set[str]:
        """Without a build, which may need a pull. The outermost kustomization that sets one wins."""
        contents = self.contents.get(file)
        if namespace := next(filter(None, map(self._namespaces.get, contents.kustomizations if contents else ())), ""):
            return {namespace}
        namespaces = set()
        for manifests in [each.file for each in contents.parts if not each.is_patch] if contents else [file]:
            with suppress(CannotEditError):  # the build reports it
                namespaces |= {each.owner.namespace for each in declared_in(Manifests(manifests).render(self._tree))}
        return namespaces - {""}

    def files_of(self, kustomizations: Collection[Path]) -> set[Path]:
        return {file for each in kustomizations for file in self.contents[each].files}
