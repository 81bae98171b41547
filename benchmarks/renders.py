"""How many renders an edit of a Helm chart takes: `python -m benchmarks.renders [CONTAINERS]`.

The chart is generated. Its containers take their resources in four ways: from a key with a default, from a preset,
from a chain of fallbacks, and from a key that only the template names. It also makes a random password.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple
from unittest import mock

from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.helm import Chart, Layer, Release
from fitgauge.gitops.discovery import render_release
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.proof import Proof
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish
from fitgauge.manifests.containers import Field

LARGE = "{requests: {cpu: 1, memory: 1Gi}, limits: {memory: 2Gi}}"
WAYS = (
    (f"{{resources: {LARGE}}}", ".Values.NAME.resources"),
    ("{resources: {}}", f'.Values.NAME.resources | default (fromYaml "{LARGE}")'),
    ("{resources: {}}", ".Values.NAME.resources | default .Values.global.resources"),
    ("{}", ".Values.NAME.resources"),
)
DEPLOYMENT = """apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  template:
    spec:
      containers:
      - {name: NAME, image: example/app, resources: {{ SOURCE | toJson }}}
"""
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {key: '{{ randAlphaNum 12 }}'}\n"


class Result(NamedTuple):
    edited: int
    renders: int
    ratio: float  # of the whole edit's time to one render's


def write_chart(folder: Path, containers: int) -> None:
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("apiVersion: v2\nname: store\nversion: 1.0.0\n")
    (folder / "templates/secret.yaml").write_text(SECRET)
    values = [f"global: {{resources: {LARGE}}}\n"]
    for number in range(containers):
        name, (default, source) = f"part{number}", WAYS[number % len(WAYS)]
        values.append(f"{name}: {default}\n")
        (folder / f"templates/{name}.yaml").write_text(DEPLOYMENT.replace("SOURCE", source).replace("NAME", name))
    (folder / "values.yaml").write_text("".join(values))


def measure(folder: Path, containers: int) -> Result:
    write_chart(folder / "chart", containers)
    file = folder / "values.yaml"
    file.write_text("")
    release, tree = _release(folder, file)
    with mock.patch("subprocess.Popen", wraps=subprocess.Popen) as helm:
        start = time.perf_counter()
        [source] = render_release(tree, release, ()).rendered
        own = [each for each in source.declared if not each.annotated]
        wishes = {each: Wish({Field("requests", "cpu"): (10 + number) / 1000}) for number, each in enumerate(own)}
        proof = Proof(source, tree, wishes)
        edited = proof.tree
        for declared, values in proof.proven.items():
            source.locate(edited, declared, next(iter(values)))
        seconds = time.perf_counter() - start
    as_wished = sum(proof.proven.get(each) == wish.values for each, wish in wishes.items())
    return Result(as_wished, helm.call_count, seconds / median(_one_render(folder, file) for _ in range(5)))


def _release(folder: Path, file: Path) -> tuple[Release, Tree]:
    """With a checkout of its own, since that remembers renders."""
    tree = Tree(Checkout(file))
    return Release(file, Chart(tree.checkout, folder / "chart"), "store", "shop", [Layer(InFile(file))]), tree


def _one_render(folder: Path, file: Path) -> float:
    release, tree = _release(folder, file)
    start = time.perf_counter()
    release.render(tree)
    return time.perf_counter() - start


def main(containers: str = "20") -> None:
    with tempfile.TemporaryDirectory() as folder:
        edited, renders, ratio = measure(Path(folder), int(containers))
    print(f"{edited} of {containers} containers edited in {renders} renders, and {ratio:.1f} times one render's time")


if __name__ == "__main__":
    main(*sys.argv[1:])
