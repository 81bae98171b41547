"""Runs kustomize on a temporary copy, which has our edits, and into which helm may pull charts."""

import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from fitgauge.gitops import yaml_text
from fitgauge.gitops.deployable import CannotEditError, Object
from fitgauge.gitops.kustomize.contents import Contents
from fitgauge.gitops.tools import run_tool


def build(contents: Contents, texts: Mapping[Path, str]) -> list[Object]:
    """`texts` stand in for files."""
    with tempfile.TemporaryDirectory(prefix="fitgauge-") as name:
        root = Path(name).resolve()
        try:
            _copy(contents, texts, root)
        except OSError as error:
            raise CannotEditError(f"cannot copy {error.filename} to build it: {error.strerror}") from None
        # Flux builds with no restriction, so its users' overlays name files beside their folders.
        flags = ["--load-restrictor=LoadRestrictionsNone"]
        if contents.helm_folders:
            flags.append("--enable-helm")
        return _run(root, _under(root, contents.kustomizations[0].parent), flags)


def apply_patches(objects: Sequence[Object], kustomization: Mapping[str, Any]) -> list[Object]:
    """The objects after a kustomization with these fields, in kustomize's order."""
    if not objects:
        return []
    with tempfile.TemporaryDirectory(prefix="fitgauge-") as name:
        root = Path(name).resolve()
        (root / "objects.yaml").write_bytes(as_yaml(objects).encode())
        (root / "kustomization.yaml").write_bytes(as_yaml([{**kustomization, "resources": ["objects.yaml"]}]).encode())
        return _run(root, root, [])


def as_yaml(documents: Sequence[Any]) -> str:
    """For kustomize alone to read. Every string is quoted, since it takes more of them for numbers than PyYAML does."""
    return yaml.dump_all(documents, Dumper=_Quoting, sort_keys=False, width=1 << 30)


class _Quoting(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Quoting.add_representer(str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"'))


def _copy(contents: Contents, texts: Mapping[Path, str], root: Path) -> None:
    for folder in contents.helm_folders:
        is_relative = any(folder.is_relative_to(each.parent) for each in contents.kustomizations)
        if not is_relative or not Path(os.path.normpath(_under(root, folder))).is_relative_to(root):
            raise CannotEditError(f"helm would write to {folder}; give helmGlobals a relative path")
    for file in contents.files:
        copy = _under(root, file)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file in texts:
            copy.write_bytes(texts[file].encode())
        else:
            shutil.copyfile(file, copy)
    for link, target in sorted(contents.links.items()):
        copy = _under(root, link)
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.symlink_to(_under(root, target))


def _under(root: Path, path: Path) -> Path:
    return root / path.relative_to(path.anchor)


def _run(root: Path, folder: Path, flags: list[str]) -> list[Object]:
    if shutil.which("kustomize"):
        program, command = "kustomize", "build"
    elif shutil.which("kubectl"):
        program, command = "kubectl", "kustomize"
    else:
        raise CannotEditError("neither kustomize nor kubectl is on the PATH")
    try:
        return yaml_text.load_rendered(run_tool(program, [command, *flags, folder]))
    except CannotEditError as error:
        raise CannotEditError(str(error).replace(str(root), "")) from None
