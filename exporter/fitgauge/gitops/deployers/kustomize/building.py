"""Runs kustomize, on a copy in which it can find nothing but what we put there.

Each kustomization is written anew from the fields that `fields.py` accepts. Whatever those name (a file, a base, a
URL, a chart) is fetched and checked here, copied under a name of ours, and referred to by that name. So kustomize
follows no path or link of the checkout's, pulls nothing, and cannot read a field differently from how we read it.

    prod/kustomization.yaml   resources: [../base]    ->   0-prod/kustomization.yaml   resources: [../1-base]
    base/kustomization.yaml   resources: [web.yaml]   ->   1-base/kustomization.yaml   resources: [../2-web.yaml]
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import KUSTOMIZATION_NAMES, MAX_FILE_BYTES, is_inside, real
from fitgauge.gitops.deployers.helm.fetching import local_chart, remote_chart
from fitgauge.gitops.deployers.kustomize.contents import fields_of, listed
from fitgauge.gitops.deployers.kustomize.fields import KUSTOMIZATION, PLUGIN, PLUGIN_KINDS, Reference, accepted
from fitgauge.gitops.deployers.kustomize.remote import is_remote, remote_base
from fitgauge.gitops.pulling import clone, download
from fitgauge.gitops.tools import find_tool, run_tool
from fitgauge.gitops.tree import Tree
from fitgauge.manifests.objects import Object, load_rendered
from fitgauge.yamltext import check_aliases, dump_quoted

_MAX_DEPTH = 50  # of bases
_OURS = ("name", "repo", "version", "devel", "debug")  # of a chart's fields
_INLINE = re.compile(r"\n|: |^\s*\{")


def build(tree: Tree, kustomization: Path, *, offline: bool = False) -> list[Object]:
    """`offline` refuses one that needs a pull, or helm."""
    with _copy(tree, offline) as copy:
        root = tree.checkout.root if tree.checkout.has_git else None
        return copy.built(copy.overlay(_Place(kustomization.parent, root, may_climb=root is not None)))


def apply_patches(tree: Tree, objects: Sequence[Object], patches: list[Any]) -> list[Object]:
    """In kustomize's order."""

    def refuse(*_: object) -> str:
        raise CannotEditError("it can name a file only where there is a kustomization")

    if not objects:
        return []
    fields = accepted({"patches": patches}, KUSTOMIZATION, refuse)
    with _copy(tree, offline=True) as copy:
        fields["resources"] = [copy.add("objects.yaml", dump_quoted(objects).encode())]
        return copy.built(copy.write(copy.new_name("patches"), fields))


class _InBaseError(CannotEditError):
    """It names the base that is at fault, so the way there is left out."""

    def after(self, words: str) -> CannotEditError:
        return self


class _Place(NamedTuple):
    """A kustomization's folder, and how far what it names may lie from there."""

    folder: Path
    root: Path | None  # that bases stay in: the checkout, or a remote base's clone
    may_climb: bool  # for files too, as Flux allows. Otherwise kustomize's own restriction holds
    depth: int = 0

    def path(self, name: str) -> Path:
        path = real(Path(os.path.normpath(self.folder / name)))
        if os.path.isabs(name) or (self.root and not is_inside(self.root, path)):
            raise CannotEditError("a path leads out of the checkout", name)
        return path

    def file(self, name: str) -> Path:
        if not is_inside(self.bound, path := self.path(name)):
            raise CannotEditError("a file lies outside the kustomization's folder, which takes a checkout's .git", name)
        return path

    @property
    def bound(self) -> Path:
        return self.root if self.root and self.may_climb else self.folder


@contextmanager
def _copy(tree: Tree, offline: bool) -> Iterator["_Copy"]:
    root = tree.checkout.new_folder()
    try:
        yield _Copy(tree, root, offline)
    except OSError as error:
        raise CannotEditError(f"it can't be copied to be built: {error.strerror}") from None
    finally:
        shutil.rmtree(root, ignore_errors=True)


class _Copy:
    """All of it lies in one folder, so a name is the same from every kustomization."""

    def __init__(self, tree: Tree, root: Path, offline: bool) -> None:
        self._tree, self._checkout, self._root, self._offline = tree, tree.checkout, root, offline
        self._names: dict[Path, str] = {}
        self._numbers = count()
        self._has_charts = False

    def built(self, name: str) -> list[Object]:
        if find_tool(self._checkout, "kustomize"):
            program, command = "kustomize", "build"
        elif find_tool(self._checkout, "kubectl"):
            program, command = "kubectl", "kustomize"
        else:
            raise CannotEditError("neither kustomize nor kubectl is on the PATH")
        flags = ["--load-restrictor=LoadRestrictionsNone", *["--enable-helm"] * self._has_charts]
        return load_rendered(run_tool(self._checkout, program, [command, *flags, self._path(name)]))

    def new_name(self, name: str) -> str:
        """Like the original's, for kustomize's messages. helm would split it at a comma."""
        return f"../{next(self._numbers)}-{re.sub(r'[^A-Za-z0-9_.-]+|[.]{2,}', '_', name[-100:])}"

    def add(self, name: str, content: bytes) -> str:
        self._path(name := self.new_name(name)).write_bytes(content)
        return name

    def write(self, name: str, fields: Mapping[str, Any]) -> str:
        self._path(name).mkdir()
        (self._path(name) / KUSTOMIZATION_NAMES[0]).write_bytes(dump_quoted([fields]).encode())
        return name

    def overlay(self, place: _Place) -> str:
        if place.folder in self._names:
            return self._names[place.folder]
        name = self._names[place.folder] = self.new_name(place.folder.name)
        files = [place.folder / each for each in KUSTOMIZATION_NAMES]
        files = [each for each in files if os.path.lexists(each) or each in self._tree.edited]
        if len(files) != 1:
            raise CannotEditError(f"{self._shown(place.folder)} has {len(files) or 'no'} kustomization files")
        if place.depth > _MAX_DEPTH:
            raise CannotEditError(f"its bases are nested more than {_MAX_DEPTH} deep")
        try:
            place.file(files[0].name)
            fields = accepted(fields_of(self._tree, files[0]), KUSTOMIZATION, partial(self._follow, place))
            home = (fields.pop("helmGlobals", None) or {}).get("chartHome") or "charts"
            if charts := listed(fields, "helmCharts"):
                fields["helmCharts"] = [self._chart(place, str(home), each or {}) for each in charts]
                fields["helmGlobals"] = {"chartHome": str(self._checkout.scratch)}
        except CannotEditError as error:
            if not place.depth or isinstance(error, _InBaseError):
                raise
            raise _InBaseError(f"{self._shown(files[0])}: {error}", error.detail) from None
        return self.write(name, fields)

    def _follow(self, place: _Place, reference: Reference, name: str) -> str:
        if reference is Reference.KEYED_FILE:
            key, has_key, file = name.partition("=")
            return f"{key if has_key else os.path.basename(name)}={self._file(place, file if has_key else name)}"
        if reference is Reference.RESOURCE:
            return self._resource(place, name)
        if reference is Reference.FILE or not _INLINE.search(name):
            copied = self._resource(place, name) if reference is Reference.PLUGINS else self._file(place, name)
        else:  # kustomize would take it for a path if it did not parse
            copied = self.add("inline.yaml", name.encode())
        return self._plugins(place, copied) if reference is Reference.PLUGINS else copied

    def _resource(self, place: _Place, name: str) -> str:
        if is_remote(name) and ("://" in name or not os.path.lexists(place.folder / name)):
            return self._remote(place, name)
        path = place.path(name)
        if os.path.isdir(path):
            return self.overlay(place._replace(folder=path, depth=place.depth + 1))
        return self._file(place, name)

    def _file(self, place: _Place, name: str) -> str:
        if "://" in name:
            return self.add("remote.yaml", self._downloaded(name))
        path = place.file(name)
        if path not in self._tree.edited and not os.path.isfile(path):
            raise CannotEditError("a file does not exist", name)  # by which people also mean a literal
        if path not in self._names:
            edited = self._tree.edited.get(path)
            content = self._checkout.read(path) if edited is None else edited.encode()
            try:
                self._checkout.once(("aliases", path), partial(check_aliases, content))
            except CannotEditError as error:
                raise error.after(f"{path.name}: ") from None
            self._names[path] = self.add(path.name, content)
        return self._names[path]

    def _remote(self, place: _Place, name: str) -> str:
        """kustomize tries a URL as a file first."""
        if re.search(r"\.(ya?ml|json)$", name.partition("?")[0]):
            return self._file(place, name)
        if name.lower().startswith(("http://", "https://")):
            with suppress(CannotEditError):
                if load_rendered(self._downloaded(name).decode(errors="replace")):
                    return self._file(place, name)
        url, folder, ref, submodules = remote_base(name)
        self._go_online()
        root = self._checkout.once(
            (url, ref, submodules), lambda: clone(self._checkout, url, ref, submodules=submodules)
        )
        inner = _Place(root, root, may_climb=False, depth=place.depth + 1)
        return self.overlay(inner._replace(folder=inner.path(folder)))

    def _downloaded(self, url: str) -> bytes:
        self._go_online()
        return self._checkout.once(("file", url), lambda: download(self._checkout, url, MAX_FILE_BYTES))

    def _plugins(self, place: _Place, name: str) -> str:
        """A kustomization can patch its plugins' settings, so those are checked as they are built."""
        path = self._path(name)
        found = self.built(name) if path.is_dir() else load_rendered(path.read_text("utf-8", "replace"))
        for each in found:
            if each.get("apiVersion") != "builtin" or not PLUGIN_KINDS.fullmatch(each["kind"]):
                raise CannotEditError("a plugin would run a program", each["kind"])
        settings = [accepted(each, PLUGIN, partial(self._follow, place)) for each in found]
        return self.add("plugins.yaml", dump_quoted(settings).encode())

    def _chart(self, place: _Place, home: str, chart: dict[str, Any]) -> dict[str, Any]:
        self._go_online()
        self._has_charts = True
        name, repository, version = (str(chart.get(key) or "") for key in _OURS[:3])
        try:
            path = os.path.join(home, f"{name}-{version}" if repository and version else "", name)
            if repository and not os.path.isdir(place.path(path)):
                version = version or (">0.0.0-0" if chart.get("devel") else "")
                folder = remote_chart(self._checkout, name, repository, version)
            else:
                folder = local_chart(self._checkout, place.file(path), place.bound)
        except CannotEditError as error:
            raise error.after("helmCharts: ") from None
        return {key: value for key, value in chart.items() if key not in _OURS} | {"name": folder.name}

    def _go_online(self) -> None:
        if self._offline:
            raise CannotEditError("it needs a pull")

    def _path(self, name: str) -> Path:
        return self._root / name.removeprefix("../")

    def _shown(self, path: Path) -> str:
        return "a remote base" if path.is_relative_to(self._checkout.scratch) else self._tree.shown(path)
