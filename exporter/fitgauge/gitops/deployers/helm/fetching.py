"""Brings a chart and its dependencies into one folder of ours. The user's folders are only read."""

from functools import partial
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.helm.contents import missing_dependencies
from fitgauge.gitops.deployers.helm.packages import MAX_DEPTH, Budget, Files, from_archive, from_folder, packed
from fitgauge.gitops.deployers.helm.repositories import pull
from fitgauge.gitops.paths import is_inside, real

_WHOLE_CHECKOUT = "run this in a whole checkout, with its .git"


def local_chart(checkout: Checkout, path: Path, within: Path) -> Path:
    """From a folder or an archive. Its links and `file://` dependencies must not leave `within`."""
    return checkout.once((path, within), lambda: _written(checkout, _local(checkout, path, within, Budget(), 0)))


def remote_chart(checkout: Checkout, reference: str, repository: str, version: str) -> Path:
    key = reference, repository, version
    return checkout.once(key, lambda: _written(checkout, from_archive(pull(checkout, *key), Budget())))


def _written(checkout: Checkout, files: Files) -> Path:
    """All charts lie side by side, so that the scratch folder can be kustomize's chartHome."""
    if "Chart.yaml" not in files:
        raise CannotEditError("its chart has no Chart.yaml")
    folder = checkout.new_folder()
    try:
        for name, data in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)
    except (OSError, ValueError, RecursionError) as error:
        raise CannotEditError("its chart can't be copied", str(error)) from None
    return folder


def _local(checkout: Checkout, path: Path, within: Path, budget: Budget, depth: int) -> Files:
    """Git seldom holds a chart's dependencies. Argo CD and Flux fetch them, and so do we."""
    if depth > MAX_DEPTH:
        raise CannotEditError(f"the dependencies of its chart are nested more than {MAX_DEPTH} deep")
    try:
        if path.is_file():
            budget.spend(path.stat().st_size)
            return from_archive(path.read_bytes(), budget)
        if not (path / "Chart.yaml").exists():
            raise CannotEditError(f"there is no chart at {checkout.shown(path)}")
        files = from_folder(path, within, budget)
    except OSError as error:
        raise CannotEditError(f"cannot read the chart {checkout.shown(path)}: {error.strerror}") from None
    for number, entry in enumerate(missing_dependencies(files)):
        repository, name = str(entry["repository"]), f"charts/dependency-{number}"
        if repository.startswith("file://"):
            folder = real(path / repository.removeprefix("file://"))
            if not is_inside(within, folder):
                raise CannotEditError(f"{repository} leads out of the repository; {_WHOLE_CHECKOUT}")
            inner = _local(checkout, folder, within, budget, depth + 1)
            files |= {f"{name}/{each}": data for each, data in inner.items()}
        else:
            key = str(entry.get("name")), repository, str(entry.get("version") or "")
            archive = checkout.once(("archive", *key), partial(pull, checkout, *key))
            files[f"{name}.tgz"] = packed(from_archive(archive, budget))
    return files
