"""How an edit grows with the repository: `python -m benchmarks.repositories [SHAPE]... [--size N]`.

Each shape is generated with N workloads and with ten times as many, along with a cluster that runs them all. The
command runs in this process, after a run that is not counted, so no start-up is in the figures.
"""

import argparse
import gc
import os
import subprocess
import tempfile
import textwrap
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from tests.builders import MI, container, pod
from tests.gitops.cluster import runner
from tests.lab.programs import program

LIVE = "{requests: {cpu: 2000m, memory: 2Gi}}"
ADVISED = "cpu: 10m"  # the floor, since the containers are idle
DEPLOYMENT = f"""apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
  namespace: shop
spec:
  template:
    spec:
      containers:
      - name: app
        image: example/app
        resources: {LIVE}
"""
CHART = {
    "chart/Chart.yaml": "apiVersion: v2\nname: store\nversion: 1.0.0\n",
    "chart/values.yaml": "resources: {}\n",
    "chart/templates/app.yaml": DEPLOYMENT.replace("NAME", "{{ .Release.Name }}").replace(
        LIVE, "{{ toJson .Values.resources }}"
    ),
}
VALUES = f"resources: {LIVE}\n"
Files = dict[str, str]


def _spec(source: str) -> str:
    return f"""spec:
  destination: {{name: in-cluster, namespace: shop}}
  source:
    repoURL: https://git.example/platform.git
{textwrap.indent(source, "    ")}
"""


def _argo(kind: str, name: str, spec: str) -> str:
    return f"apiVersion: argoproj.io/v1alpha1\nkind: {kind}\nmetadata:\n  name: {name}\n  namespace: argocd\n{spec}"


def _application(name: str, values: str = VALUES) -> str:
    return _argo("Application", name, _spec(f"path: chart\nhelm:\n  values: |\n    {values.strip()}"))


def _application_set(generator: str, name: str, source: str) -> Files:
    template = textwrap.indent(f"metadata: {{name: '{name}'}}\n{_spec(source)}", "    ")
    spec = f"spec:\n  goTemplate: true\n  generators:\n  - {generator}\n  template:\n{template}"
    return {"root/set.yaml": _argo("ApplicationSet", "all", spec)}


def documents(names: list[str]) -> Files:
    return {"all.yaml": "---\n".join(DEPLOYMENT.replace("NAME", name) for name in names)}


def items(names: list[str]) -> Files:
    listed = ("- " + textwrap.indent(DEPLOYMENT.replace("NAME", name), "  ").lstrip() for name in names)
    return {"all.yaml": "apiVersion: v1\nkind: List\nitems:\n" + "".join(listed)}


def applications(names: list[str]) -> Files:
    return CHART | {f"apps/{name}.yaml": _application(name) for name in names}


def applications_in_one_file(names: list[str]) -> Files:
    return CHART | {"apps/all.yaml": "---\n".join(map(_application, names))}


def set_over_folders(names: list[str]) -> Files:
    generator = "git: {repoURL: 'https://git.example/platform.git', directories: [{path: apps/*}]}"
    folders = {f"apps/{name}/app.yaml": DEPLOYMENT.replace("NAME", name) for name in names}
    return folders | _application_set(generator, "{{.path.basename}}", "path: '{{.path.path}}'")


def set_over_a_list(names: list[str]) -> Files:
    generator = "list:\n      elements:" + "".join(f"\n      - app: {name}" for name in names)
    source = "path: chart\nhelm: {valueFiles: ['../values/{{.app}}.yaml']}"
    return CHART | {f"values/{name}.yaml": VALUES for name in names} | _application_set(generator, "{{.app}}", source)


def chart_of_applications(names: list[str]) -> Files:
    each = _application("{{ .name }}", "{{- toYaml .values | nindent 8 }}")
    listed = "".join(f"- name: {name}\n  values:\n    {VALUES}" for name in names)
    return CHART | {
        "apps/Chart.yaml": "apiVersion: v2\nname: apps\nversion: 1.0.0\n",
        "apps/values.yaml": "applications: []\n",
        "apps/values-prod.yaml": f"applications:\n{listed}",
        "apps/templates/applications.yaml": "{{- range .Values.applications }}\n---\n" + each + "{{- end }}\n",
        "root/root.yaml": _argo("Application", "root", _spec("path: apps\nhelm: {valueFiles: [values-prod.yaml]}")),
    }


Shape = Callable[[list[str]], Files]
SIZES: dict[Shape, int] = {
    documents: 200,
    items: 100,
    applications: 20,
    applications_in_one_file: 20,
    set_over_folders: 50,
    set_over_a_list: 20,
    chart_of_applications: 20,
}


class Result(NamedTuple):
    seconds: float
    cpu_seconds: float  # with those of the tools
    tool_runs: int


def measure(folder: Path, shape: Shape, size: int) -> Result:
    names = [f"app{number}" for number in range(size)]
    git, files = folder / "git", shape(names) | {".git/HEAD": "ref: refs/heads/main\n"}
    for name, text in files.items():
        (git / name).parent.mkdir(parents=True, exist_ok=True)
        (git / name).write_text(text)
    live = [container(cpu="2", memory="2Gi")]
    pods = [pod(f"{name}-1", containers=live, owner=("Deployment", name)) for name in names]
    run = runner(folder, pods, {"app": (0, 100 * MI)})
    entry = ["--entry", git / "root"] if (git / "root").exists() else []
    gc.collect()
    with mock.patch("subprocess.Popen", wraps=subprocess.Popen) as tools:
        start, cpu = time.perf_counter(), _cpu_seconds()
        done = run("edit", git, "--write", *entry)
        result = Result(time.perf_counter() - start, _cpu_seconds() - cpu, tools.call_count)
    edited = sum((git / name).read_text().count(ADVISED) for name in files)
    assert (done.exit_code, edited) == (0, size), f"{edited} of {size} containers were edited: {done.stderr[-1000:]}"
    return result


def _cpu_seconds() -> float:
    return sum(os.times()[:4])


def compare(shape: Shape, size: int) -> str:
    results = []
    for each in (2, size, 10 * size):
        with tempfile.TemporaryDirectory() as folder:
            results.append(measure(Path(folder), shape, each))
    _, small, large = results
    wall, cpu = (f"{small[n]:.2f} and {large[n]:.2f} s, {large[n] / small[n]:.1f} times" for n in (0, 1))
    runs = f"{small.tool_runs} and {large.tool_runs} tool runs"
    return f"{shape.__name__}, {size} and {10 * size}: {wall}; CPU {cpu}; {runs}"


def main() -> None:
    shapes = {shape.__name__: shape for shape in SIZES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=f"by default all: {', '.join(shapes)}")
    parser.add_argument("--size", type=int, help="N; by default each shape has its own")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.shapes if name not in shapes]:
        parser.error(f"there is no shape {unknown[0]}; choose from {', '.join(shapes)}")
    tools = [str(program(tool).parent) for tool in ("helm", "kustomize")]
    with tempfile.NamedTemporaryFile() as kubeconfig:
        os.environ.update(PATH=os.pathsep.join([*tools, os.environ["PATH"]]), KUBECONFIG=kubeconfig.name)
        for name in arguments.shapes or shapes:
            print(compare(shapes[name], arguments.size or SIZES[shapes[name]]), flush=True)


if __name__ == "__main__":
    main()
