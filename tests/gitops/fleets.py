"""Clusters with different loads, and what Flux would apply to each."""

import json
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.builders import MI, cli, container, pod
from tests.gitops.cluster import source_flags
from tests.gitops.releases import LIVE, requests_of
from tests.lab.programs import program

# Memory advice is the peak, 5%, and 30% divided by the 14 days, rounded up.
QUIET, BUSY = ({"cpu": "10m", "memory": f"{memory}Mi"} for memory in (110, 540))


def flags(tmp_path, used=100, live=LIVE, workloads=("shop/web",), days=14, **more):
    """Of a cluster whose workloads are idle, and use that many MiB."""
    pods = [
        pod(f"{name}-1", [container(**live)], namespace=namespace, owner=("Deployment", name))
        for namespace, name in (each.split("/") for each in workloads)
    ]
    return source_flags(Path(tempfile.mkdtemp(dir=tmp_path)), pods, {"app": (0, used * MI)}, days, **more)


def fleet_file(tmp_path, entry="clusters/{}", **clusters):
    listed = [{"name": name, "entry": entry.format(name), "args": args} for name, args in clusters.items()]
    (file := tmp_path / "fleet.yaml").write_text(json.dumps({"clusters": listed}))
    return file


def edited(git, *arguments):
    """The names of the files that changed. A second run must change none."""
    before = git.files()
    result = cli("edit", git.root, "--write", *arguments)
    git.said, after = " ".join(result.stderr.split()), git.files()
    cli("edit", git.root, "--write", *arguments)
    assert git.files() == after
    return {name for name in after if after[name] != before.get(name)}


def applied(git, file, path=None):
    """The objects of the Flux Kustomization in that file, by name."""
    spec = git.read(file)["spec"]
    folder = git.root / (path or spec["path"])
    resources = [folder] if (folder / "kustomization.yaml").exists() else sorted(folder.glob("*.yaml"))
    with tempfile.TemporaryDirectory(dir=git.root.parent) as scratch:
        fields = {"resources": [f"../git/{each.relative_to(git.root)}" for each in resources]}
        Path(scratch, "kustomization.yaml").write_text(json.dumps(fields | {"patches": spec.get("patches", [])}))
        command = [program("kustomize"), "build", "--load-restrictor=LoadRestrictionsNone", scratch]
        text = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    for name, value in spec.get("postBuild", {}).get("substitute", {}).items():
        text = text.replace(f"${{{name}}}", value)
    return {each["metadata"]["name"]: each for each in yaml.safe_load_all(text)}


def requests_in(git, cluster, name="web"):
    found = applied(git, f"clusters/{cluster}/apps.yaml")[name]
    requests = git.requests(found["spec"].get("values", {})) if found["kind"] == "HelmRelease" else requests_of(found)
    return {key: str(value) for key, value in requests.items()}
