"""A repository with one chart, and a cluster that runs it. Idle CPU gets 10m, and 100 MiB gets 110Mi."""

import json
import os
import subprocess
from unittest import mock

import pytest
import yaml

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.helm import fetching
from fitgauge.gitops.discovery import find_deployed
from fitgauge.gitops.tree import Tree
from tests.builders import MI, container, pod
from tests.gitops.cluster import runner
from tests.gitops.servers import serving
from tests.lab.programs import cache_dir, program

LIVE = {"cpu": "2", "memory": "2Gi"}
ADVISED = {"cpu": "10m", "memory": "110Mi"}
LIVE_VALUES = "resources: {requests: {cpu: '2', memory: 2Gi}}"
SMALL_VALUES = "resources: {requests: {cpu: '1', memory: 1Gi}}"
DEPLOYMENT = """apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  template:
    spec:
      containers:
      - name: app
        resources: RESOURCES
"""
WEB = DEPLOYMENT.replace("NAME", "web").replace("RESOURCES", "{requests: {cpu: '2', memory: 2Gi}}")
HARMFUL = WEB.replace("2Gi}", "8Mi}, limits: {memory: 16Mi}")


def chart(resources=".Values.resources", values=LIVE_VALUES, folder="chart"):
    template = DEPLOYMENT.replace("NAME", "{{ .Release.Name }}").replace("RESOURCES", f"{{{{ toJson {resources} }}}}")
    return {
        f"{folder}/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
        f"{folder}/values.yaml": values,
        f"{folder}/templates/web.yaml": template,
    }


class Repository:
    def __init__(self, tmp_path):
        self.root, self._scratch = tmp_path / "git", tmp_path
        self.write({".git/HEAD": "ref: refs/heads/main\n"} | chart())
        self.workload, self._run = "web", None

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            text = text if isinstance(text, str | bytes) else yaml.safe_dump(text)
            (self.root / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def link(self, name, target):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).symlink_to(target)

    def files(self):
        return {str(each.relative_to(self.root)): each.read_bytes() for each in self.root.rglob("*") if each.is_file()}

    def read(self, name):
        return yaml.safe_load((self.root / name).read_text())

    def run(self, command, *flags, path="."):
        """Against a cluster where the workload runs. What was printed is in `said`."""
        pods = [pod(containers=[container(**LIVE)], owner=("Deployment", self.workload))]
        self._run = self._run or runner(self._scratch, pods, {"app": (0, 100 * MI)})
        result = self._run(command, self.root / path, *flags)
        self.said = " ".join((result.stdout + result.stderr).split())
        return result

    def check(self, *flags, path="."):
        """3 for harm, and 1 if something is unread or nothing runs. `charts_url` needs --allow-host=127.0.0.1."""
        return self.run("check", *flags, path=path).exit_code

    def edit(self, path=".", *flags):
        """The names of the files that changed."""
        before = self.files()
        self.run("edit", "--write", *flags, path=path)
        said, after = self.said, self.files()
        if after != before:
            self.run("edit", "--write", *flags, path=path)
            assert self.files() == after
        self.said = said
        return {name for name in after if after[name] != before.get(name)}

    def requests(self, *values, flags=(), chart="chart"):
        """As helm renders them, from these values in rising precedence."""
        for number, each in enumerate(values):
            (file := self._scratch / f"{number}.yaml").write_text(each if isinstance(each, str) else json.dumps(each))
            flags = [*flags, "-f", file]
        [deployment] = _objects("helm", "template", "web", self.root / chart, *flags)
        return requests_of(deployment)

    def chart_to_pull(self):
        """Of the one release. Nothing is pulled."""
        with mock.patch.object(fetching, "pull", side_effect=CannotEditError("not pulled")) as pull:
            find_deployed(Tree(Checkout(self.root)), ())
        _, reference, _, version = pull.call_args.args
        return reference, version

    def built(self, folder, kind):
        return [each for each in _objects("kustomize", "build", self.root / folder) if each["kind"] == kind]

    def publish(self, url):
        """Packages the chart into the folder that is served at that URL."""
        _objects("helm", "package", self.root / "chart", "-d", self._scratch / "served")
        _objects("helm", "repo", "index", self._scratch / "served", "--url", url)


def requests_of(deployment):
    return deployment["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]


def _objects(tool, *arguments):
    return yaml.safe_load_all(subprocess.run([program(tool), *arguments], capture_output=True, check=True).stdout)


@pytest.fixture(name="git")
def git_fixture(tmp_path, monkeypatch):
    folders = [str(program(tool).parent) for tool in ("helm", "kustomize")]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, os.environ["PATH"]]))
    monkeypatch.setenv("FITGAUGE_LAB_CACHE", str(cache_dir()))  # which a test's own HOME would move
    (tmp_path / "kubeconfig").touch(0o600)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    for home in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"HELM_{home}_HOME", str(tmp_path / home))
    return Repository(tmp_path)


@pytest.fixture(name="charts_url")
def charts_url_fixture(tmp_path):
    with serving(tmp_path / "served") as server:
        yield server.url
