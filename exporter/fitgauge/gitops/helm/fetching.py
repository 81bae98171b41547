"""Brings a chart and its dependencies to one place, with the user's own helm. The user's folders are only read."""

import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any

from fitgauge.gitops.deployable import CannotEditError
from fitgauge.gitops.helm.contents import missing_dependencies
from fitgauge.gitops.tools import run_tool

_DEEPEST = 8


def fetch(reference: str, repository: str, version: str, scratch: Path, within: Path | None) -> Path:
    """A folder or an archive that helm can render. Anything new is put under `scratch`."""
    if not repository and Path(reference).exists():
        try:
            return _completed(Path(reference).resolve(), scratch, within, 0)
        except (OSError, RuntimeError, ValueError) as error:  # links in a circle, or a name that no file can have
            raise CannotEditError(f"cannot gather the dependencies of {reference}: {error}") from None
    if not repository and (reference.startswith((".", "/")) or "/" not in reference):
        raise CannotEditError(f"there is no chart at {reference}")
    return _pulled(reference, repository, version, scratch)


def unpacked(chart: Path, scratch: Path) -> Path:
    """A copy that is a folder, and ours to change."""
    folder = Path(tempfile.mkdtemp(dir=scratch)).resolve()
    try:
        if chart.is_dir():
            _copy(chart, folder / "chart")
        else:
            with tarfile.open(chart) as archive:
                archive.extractall(folder, filter="data")
        [about] = folder.glob("*/Chart.yaml")
    except (OSError, EOFError, ValueError, tarfile.TarError) as error:
        raise CannotEditError(f"cannot copy the chart {chart.name}: {error}") from None
    return about.parent


def _pulled(reference: str, repository: str, version: str, scratch: Path) -> Path:
    flags = [f"--version={version}"] if version else []
    if repository.startswith(("oci://", "@", "alias:")):
        reference = f"{repository.removeprefix('@').removeprefix('alias:').rstrip('/')}/{reference}"
    elif repository:
        flags.append(f"--repo={repository}")
    folder = Path(tempfile.mkdtemp(dir=scratch))
    run_tool("helm", ["pull", f"--destination={folder}", *flags, "--", reference])
    for archive in folder.iterdir():
        return archive
    raise CannotEditError(f"helm pulled nothing for {reference}")


def _completed(chart: Path, scratch: Path, within: Path | None, depth: int) -> Path:
    """Git seldom holds a chart's dependencies. Argo CD and Flux fetch them, and so we do, into a copy."""
    missing = missing_dependencies(chart) if chart.is_dir() else []
    if not missing:
        return chart
    if depth > _DEEPEST:
        raise CannotEditError(f"the dependencies of {chart.name} are nested more than {_DEEPEST} deep")
    copy = Path(tempfile.mkdtemp(dir=scratch)) / "chart"
    _copy(chart, copy)
    (copy / "charts").mkdir(exist_ok=True)
    for number, dependency in enumerate(missing):
        found = _dependency(chart, dependency, scratch, within, depth)
        if found.is_dir():
            _copy(found, copy / f"charts/dependency-{number}")
        else:
            shutil.copyfile(found, copy / f"charts/dependency-{number}.tgz")
    return copy


def _dependency(chart: Path, dependency: dict[str, Any], scratch: Path, within: Path | None, depth: int) -> Path:
    repository = str(dependency["repository"])
    if repository.startswith("file://"):
        folder = (chart / repository.removeprefix("file://")).resolve()
        if within and not folder.is_relative_to(within):
            raise CannotEditError(
                f"{repository} leads out of the repository; run this in a whole checkout, with its .git"
            )
        return _completed(folder, scratch, within, depth + 1)
    return _pulled(str(dependency.get("name")), repository, str(dependency.get("version") or ""), scratch)


def _copy(chart: Path, to: Path) -> None:
    if not (chart / "Chart.yaml").is_file():
        raise CannotEditError(f"there is no chart at {chart}")
    shutil.copytree(chart, to, ignore=shutil.ignore_patterns(".git"))
