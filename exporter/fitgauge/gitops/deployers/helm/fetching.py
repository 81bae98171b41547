"""Brings a chart and its dependencies into one folder of ours. The user's folders are only read.

An archive is pulled from a repository's index, from a registry, or from a repository that the user added to helm.
"""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout, is_inside, real
from fitgauge.gitops.deployers.helm.contents import missing_dependencies
from fitgauge.gitops.deployers.helm.packages import (
    MAX_CHART_BYTES,
    MAX_DEPTH,
    Budget,
    Files,
    from_archive,
    from_folder,
    packed,
)
from fitgauge.gitops.pulling import download, is_allowed, permit
from fitgauge.gitops.tools import MAX_OUTPUT_BYTES, run_tool
from fitgauge.yamltext import at, load_leniently

_WHOLE_CHECKOUT = "run this in a whole checkout, with its .git"
# Go sends every plain HTTP request that is not to loopback to its proxy, and no server can have this address.
_NO_PLAIN_HTTP = {"HTTP_PROXY": "http://127.0.0.1:0"}


def local_chart(checkout: Checkout, path: Path, within: Path) -> Path:
    """From a folder or an archive. Its links and `file://` dependencies must not leave `within`."""
    return checkout.once((path, within), lambda: _written(checkout, _local(checkout, path, within, Budget(), 0)))


def remote_chart(checkout: Checkout, reference: str, repository: str, version: str) -> Path:
    """One folder for one archive, however it is named, so that its releases share renders."""
    archive = pull(checkout, reference, repository, version)
    return checkout.once(("chart", archive), lambda: _written(checkout, from_archive(archive, Budget())))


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
            archive = pull(checkout, str(entry.get("name")), repository, str(entry.get("version") or ""))
            files[f"{name}.tgz"] = packed(from_archive(archive, budget))
    return files


def pull(checkout: Checkout, reference: str, repository: str, version: str) -> bytes:
    if repository.startswith(("oci://", "@", "alias:")):
        reference, repository = f"{repository.removeprefix('@').removeprefix('alias:').rstrip('/')}/{reference}", ""
    if repository:
        reference, version = _in_index(checkout, repository, reference, version)
    return checkout.once(("archive", reference, version), partial(_archive, checkout, reference, version))


def _archive(checkout: Checkout, reference: str, version: str) -> bytes:
    if reference.startswith("oci://"):
        return _from_registry(checkout, reference, version)
    if "://" in reference:
        return download(checkout, reference, MAX_CHART_BYTES)
    permit(checkout, _added_repository(checkout, reference.partition("/")[0]))
    return _with_helm(checkout, reference, version, [], {})


def _from_registry(checkout: Checkout, reference: str, version: str) -> bytes:
    if not is_allowed(checkout, permit(checkout, reference)):
        # A registry names the servers for its tokens and its layers.
        return _with_helm(checkout, reference, version, [], _NO_PLAIN_HTTP if checkout.tls_only else {})
    try:
        return _with_helm(checkout, reference, version, [], {})
    except CannotEditError as error:
        if not re.search("HTTP response to HTTPS client|does not look like a TLS handshake", error.detail):
            raise
    return _with_helm(checkout, reference, version, ["--plain-http"], {})


def _added_repository(checkout: Checkout, name: str) -> str:
    for each in json.loads(run_tool(checkout, "helm", ["repo", "list", "--output=json"], pulling={})):
        if each["name"] == name:
            return str(each["url"])
    raise CannotEditError("its chart is no folder, and in no repository that `helm repo list` has", name)


def _with_helm(checkout: Checkout, reference: str, version: str, flags: list[str], variables: dict[str, str]) -> bytes:
    folder = checkout.new_folder()
    arguments = ["pull", f"--destination={folder}", f"--version={version}", *flags, "--", reference]
    try:
        run_tool(checkout, "helm", arguments, pulling=variables)
    except CannotEditError as error:
        raise error.after("its chart could not be pulled: ") from None
    for archive in folder.iterdir():
        return archive.read_bytes()
    raise CannotEditError("helm pulled nothing")


def _in_index(checkout: Checkout, repository: str, name: str, version: str) -> tuple[str, str]:
    """The chart's URL, which may be in a registry, and its exact version."""
    parts = permit(checkout, repository, ("https", "http"))
    index = parts._replace(path=f"{parts.path.rstrip('/')}/index.yaml").geturl()
    versions = checkout.once(index, lambda: _index(checkout, index)).get(name, {})
    newest = partial(_newest, checkout, list(versions), version)
    chosen = version if version in versions else checkout.once(("newest", index, name, version), newest)
    if chosen not in versions:
        raise CannotEditError(f"{parts.hostname} does not have its chart in that version", f"{name} {version}")
    try:
        url = urlsplit(urljoin(index, versions[chosen]))
    except ValueError:
        raise CannotEditError(f"the index of {parts.hostname} has no URL for its chart", versions[chosen]) from None
    if (url.scheme, url.netloc.rpartition("@")[2]) == (parts.scheme, parts.netloc.rpartition("@")[2]):
        url = url._replace(netloc=parts.netloc, query=url.query or parts.query)  # with the repository's login
    permit(checkout, url.geturl(), ("https", "http", "oci"))
    return url.geturl(), chosen


def _index(checkout: Checkout, url: str) -> dict[str, dict[str, str]]:
    """The URL of each version of each chart."""
    text = download(checkout, url, MAX_OUTPUT_BYTES).decode(errors="replace")
    try:
        entries: Any = at(load_leniently(text), (0, "entries"))
    except CannotEditError as error:
        raise error.after(f"the index of {urlsplit(url).hostname} can't be read: ") from None
    return {
        name: {str(at(each, ("version",))): str(at(each, ("urls", 0))) for each in listed}
        for name, listed in (entries if isinstance(entries, dict) else {}).items()
        if isinstance(listed, list)
    }


def _newest(checkout: Checkout, versions: list[str], constraint: str) -> str:
    """helm knows its own ranges, so it searches an index that has these versions and nothing else."""
    folder = checkout.new_folder()
    entries = [{"apiVersion": "v2", "name": "chart", "version": each} for each in versions]
    (folder / "own-index.yaml").write_text(json.dumps({"apiVersion": "v1", "entries": {"chart": entries}}))
    (folder / "repositories.yaml").write_text(json.dumps({"repositories": [{"name": "own"}]}))
    places = [f"--repository-cache={folder}", f"--repository-config={folder}/repositories.yaml"]
    found = run_tool(checkout, "helm", ["search", "repo", "--output=json", f"--version={constraint or '*'}", *places])
    return str(at(json.loads(found), (0, "version")))
