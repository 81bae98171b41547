"""From a chart that Helm installed, through an edit of its values, to the proof that the change is live."""

import os

import pytest
import yaml

from tests.lab.exporter import FITGAUGE, fitgauge
from tests.lab.manifests import container, deployment
from tests.lab.processes import run
from tests.lab.programs import program

pytestmark = pytest.mark.lab

VALUES = """# Production.
api:
  resources:
    requests: {cpu: "1", memory: 1Gi}  # a guess
    limits: {memory: 2Gi}
"""


def write_chart(folder):
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("apiVersion: v2\nname: store\nversion: 1.0.0\n")
    (folder / "values.yaml").write_text(
        "api: {resources: {}}\nworker: {resources: {requests: {cpu: 2, memory: 2Gi}}}\n"
    )
    for name in ("api", "worker"):
        text = yaml.safe_dump(deployment(name, container() | {"resources": "RESOURCES"}))
        (folder / f"templates/{name}.yaml").write_text(
            text.replace("RESOURCES", f"{{{{ toJson .Values.{name}.resources }}}}")
        )


def test_install_edit_upgrade_and_compare(sandbox, lab, tmp_path, monkeypatch):
    sandbox.add_node(cpu=16, memory="32Gi")
    sandbox.set_usage(cpu="100m", memory="200Mi")
    write_chart(chart := tmp_path / "chart")
    (values := tmp_path / "production.yaml").write_text(VALUES)
    monkeypatch.setenv("PATH", f"{program('helm').parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("KUBECONFIG", str(lab.kubeconfig))  # for the helm that fitgauge runs

    def helm(command):
        return lab.helm(command, "store", chart, f"--values={values}", f"--namespace={sandbox.namespace}")

    helm("install")
    sandbox.wait_measured(2)
    daemon = sandbox.exporter(config={"advice": {"minHistory": "2s"}})
    daemon.until(lambda metrics: len(metrics.select("workload_cpu_recommended_cores")) == 2)
    access, before = f"--kubeconfig={sandbox.account().kubeconfig()}", tmp_path / "before.json"
    fitgauge("snapshot", access, "--output", before)

    release = f"--chart={chart}", "--release=store", f"--release-namespace={sandbox.namespace}"
    fitgauge("edit", values, *release, "--exporter", daemon.url, "--min-confidence=low", "--write")
    # Seconds of history are low confidence, so one step cuts by half.
    assert yaml.safe_load(values.read_text()) == {
        "api": {"resources": {"requests": {"cpu": "500m", "memory": "512Mi"}, "limits": {"memory": "2Gi"}}},
        "worker": {"resources": {"requests": {"cpu": "1", "memory": "1Gi"}}},
    }
    (expected := tmp_path / "expected.yaml").write_text(helm("template"))
    compare = "compare", before, access, "--expect", expected, "--strict", "-n", sandbox.namespace
    assert run(*FITGAUGE, *compare, check=False).returncode == 3

    helm("upgrade")
    for name in ("api", "worker"):
        sandbox.kubectl("rollout", "status", f"deployment/{name}")
        sandbox.wait_running(1, name)
    assert run(*FITGAUGE, *compare, check=False).returncode == 0
