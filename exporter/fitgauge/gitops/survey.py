"""Goes over the whole checkout: who reads each file, and what under the path is there to be rendered."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops import unread
from fitgauge.gitops.deployers.kustomize import Kustomizations
from fitgauge.gitops.listing import OTHER_SUFFIXES, Entry, Listing
from fitgauge.gitops.paths import real
from fitgauge.gitops.readers import Reader
from fitgauge.gitops.releases import Following, Source, as_deployed
from fitgauge.gitops.rendering import Problem
from fitgauge.gitops.tree import Tree

_SIZES = re.compile(r"\b(requests|limits)\b")


class Survey:
    """Of the whole checkout. It fills in the checkout's `readers`, so it comes before any edit."""

    def __init__(self, tree: Tree) -> None:
        self.tree, self._checkout, self._readers = tree, tree.checkout, tree.checkout.readers
        self.listing = Listing(tree.checkout)
        self.problems = list(self.listing.problems)
        files = dict.fromkeys(each.file for each in self.listing.entries if each.is_kustomization)
        self._kustomizations = Kustomizations(tree, list(files))
        self.following = Following(tree, self.listing, self._kustomizations)
        self._other_tools: set[Path] = set()
        self._charts: set[Path] = set()
        for file in self._kustomizations.unreadable:
            self._add_unread(file, [file], any_word=True)
        self._note_standalone()
        for entry in self.listing.entries:
            if entry.written.name == "Chart.yaml":
                self._note_chart(entry.written.parent, is_given=entry.is_given and not entry.is_charts_own)
            elif tool := unread.other_tool(entry.written, self._checkout.gist(entry.file)):
                self._other_tools.add(entry.file)
                self._add_unread(entry.file, [entry.file])
                if entry.is_given and not entry.is_charts_own:
                    self.problems.append(Problem(entry.file, f"it is for {tool}, and {unread.NOT_FOLLOWED}"))

    def sources(self) -> list[Source]:
        """The overlays and manifests under the path, once for each way in which they are deployed."""
        pointers = self.following.pointers
        entries = [each for each in self.listing.entries if each.is_given and each.file not in self._other_tools]
        overlays = dict.fromkeys(each.file for each in entries if each.is_kustomization and each.is_loose)
        outermost, in_overlays = set(self._kustomizations.outermost(overlays)), self._kustomizations.files_of(overlays)
        files = [
            each.file for each in entries if each.file in outermost or (each.is_kustomization and each.file in pointers)
        ]
        for entry in entries:
            is_own = entry.file not in in_overlays and (entry.is_loose or entry.written == self._checkout.scope)
            if not entry.is_kustomization and (is_own or entry.file in pointers) and self._is_manifest(entry):
                files.append(entry.file)
        sources = map(self.following.source, dict.fromkeys(files))
        return [way for each in sources for way in as_deployed(self.tree, each, pointers.get(each.file, ()))]

    def standalone(self) -> list[Source]:
        """Those under the path that may be deployed as they are, although an overlay builds on them."""
        return [self.following.source(file) for file in self.listing.given if file in self._readers.standalone]

    def _note_standalone(self) -> None:
        for entry in self.listing.entries:
            contents = self._kustomizations.contents.get(entry.file)
            matters = any(file in self.listing.given for file in (contents.files if contents else [entry.file]))
            is_part = not entry.is_loose or entry.file in self._kustomizations.components
            if matters and not is_part and self._kustomizations.stands_alone(entry.file):
                self._readers.standalone.add(entry.file)

    def _is_manifest(self, entry: Entry) -> bool:
        """True also for one that can't be read and may be deployed, so that its render fails."""
        if entry.written.suffix in OTHER_SUFFIXES:
            return False
        try:
            objects = self.following.source(entry.file).objects(self.tree)
        except CannotEditError as error:
            if self._may_be_deployed(entry, error):
                return True
            if "kind" in self._checkout.gist(entry.file) and not entry.is_charts_own:
                self.problems.append(Problem.of(self.tree, entry.file, error)._replace(is_deployed=False))
            return False
        if not any("apiVersion" in each for each in objects):
            return False
        for chart in self._charts.intersection(entry.written.parents):  # whose templates can read any file of it
            self._readers.add_unread([entry.file], Reader(chart / "Chart.yaml"))
        return True

    def _may_be_deployed(self, entry: Entry, error: CannotEditError) -> bool:
        """Foreign YAML is not, nor is a template, unless a controller is pointed at it."""
        if entry.file in self.following.pointers and not entry.is_charts_own:
            return True
        with suppress(CannotEditError):
            is_manifest = unread.may_be_manifest(self._checkout.read(entry.file))
            return is_manifest and not unread.is_template(self.tree.read(entry.file), error)
        return True

    def read_from_outside(self, rendered: set[Path]) -> Iterator[Problem]:
        """Values, components and patches under the path, of which only something elsewhere makes a workload."""
        for file in self.listing.given:
            above = self._readers.above(file)
            is_read = file in rendered or any(each.file in rendered for each in above)
            if not is_read and _SIZES.search(self._checkout.gist(file)):
                readers = sorted([*above, *self._readers.unread_above(file)])
                for reader in [each for each in readers if not each.file.is_relative_to(self._checkout.scope)][:1]:
                    both = self.tree.shown(Path(os.path.commonpath([reader.file, self._checkout.scope])))
                    yield Problem(file, f"{self._readers.name_of(reader)} reads it from outside the path; give {both}")

    def _note_chart(self, folder: Path, *, is_given: bool) -> None:
        """A chart that declares Applications may deploy whatever its templates and its values mention."""
        self._charts.add(folder)
        entries = self.listing.under[folder]
        templates = [each.file for each in entries if "templates" in each.written.relative_to(folder).parts]
        if any(unread.declares_deployers(self._checkout.gist(each)) for each in templates):
            about = folder / "Chart.yaml"
            values = [each.file for each in entries if each.file not in templates and each.written != about]
            self._add_unread(about, templates)
            self._add_unread(about, values + self.following.values_for(real(folder)), any_word=True)
            if is_given:
                self.problems.append(Problem(about, f"the chart declares Applications, and {unread.NOT_FOLLOWED}"))

    def _add_unread(self, deployer: Path, files: Sequence[Path], *, any_word: bool = False) -> None:
        for file in files:
            reach = unread.reach_of_text(self._checkout.root, file, self._checkout.gist(file), any_word=any_word)
            self._readers.add_unread(reach, Reader(deployer))
