"""The chart on the real control plane, with a real Prometheus and Alertmanager behind it."""

import json
import os
import ssl

import pytest
import yaml
from cryptography import x509

from tests.deploy.chart import CHART, OPERATOR, render, rule_file
from tests.lab.control_plane import fetch
from tests.lab.installed import InstalledPod
from tests.lab.manifests import container, deployment, manifest
from tests.lab.pki import Authority
from tests.lab.waiting import eventually
from tests.scrape import Scrape

pytestmark = pytest.mark.lab
RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}
QUICK = {"oomRisk": {"for": "2s"}, "workloadOversized": {"for": "3s", "window": "5s"}}


def install(sandbox, namespace, values):
    release = ("fitgauge", f"--namespace={namespace}")
    sandbox.lab.helm("install", *release, CHART, "--values=-", "--wait", stdin=json.dumps({"interval": "1s"} | values))
    [pod] = sandbox.pods(namespace=namespace)
    sandbox.defer(
        sandbox.lab.kubectl, "delete", "clusterrole,clusterrolebinding", "-lapp.kubernetes.io/instance=fitgauge"
    )
    return sandbox.start(InstalledPod(sandbox, pod))


def tls_secret(ca, name):
    certificate, key = ca.issue("serving", name, "localhost")
    return {
        "stringData": {"tls.crt": certificate.read_text(), "tls.key": key.read_text(), "ca.crt": ca.file.read_text()}
    }


def test_from_helm_install_to_a_delivered_alert(sandbox, lab, tmp_path):
    sandbox.add_node(cpu=16)
    home, scraper = sandbox.add_namespace("monitoring", RESTRICTED), sandbox.account()
    server_name = f"fitgauge.{home}.svc"
    sandbox.create(manifest("v1", "Secret", "serving") | tls_secret(lab.ca, server_name), home)
    reader = {"kind": "ServiceAccount", "namespace": sandbox.namespace, "name": scraper.name}
    values = {
        "tls": {"source": "existingSecret", "existingSecret": "serving"},
        "auth": {"kubernetes": {"enabled": True, "readers": [reader]}},
        "networkPolicy": {"enabled": True},
        "alerts": QUICK,
    }
    sandbox.set_usage("cache-*", cpu="90m", memory="100Mi")
    sandbox.create(deployment("cache", container(cpu="100m", memory="200Mi", memory_limit="200Mi")))
    sandbox.create(deployment("idle", container(cpu=1, memory="1Gi"), replicas=3))
    exporter = install(sandbox, home, values)

    def get(path="/metrics", token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return fetch(
            f"https://{exporter.address}{path}", ca_file=lab.ca.file, server_hostname=server_name, headers=headers
        )

    for path in ("/metrics", "/report", "/runbooks", "/"):
        assert [get(path, token).status for token in (None, "wrong", exporter.token, scraper.token)] == [
            401,
            401,
            403,
            200,
        ]
    metrics = Scrape(get(token=scraper.token).data.decode())
    assert set(metrics.by("source", "source_up").values()) == {1}
    assert "permission" not in exporter.log()
    as_exporter = {"kubeconfig": lab.write_kubeconfig(token=exporter.token), "check": False}
    for attempt in (
        ("delete", "deployment", "idle"),
        ("run", "x", "--image=x"),
        ("cordon", sandbox.nodes[0]),
        ("get", "secrets"),
    ):
        done = sandbox.kubectl(*attempt, **as_exporter)
        assert "forbidden" in (done.stdout + done.stderr).lower()

    # The job that the Prometheus operator would make of the ServiceMonitor.
    [endpoint] = render(values, OPERATOR, f"--namespace={home}")["ServiceMonitor"][0]["spec"]["endpoints"]
    job = {
        "job_name": "fitgauge",
        "static_configs": [
            {"targets": [exporter.address], "labels": {"namespace": home, "pod": "p", "container": "c"}}
        ],
        "scheme": endpoint["scheme"],
        "honor_labels": endpoint["honorLabels"],
        "relabel_configs": endpoint["relabelings"],
        "tls_config": {"ca_file": lab.ca.file, "server_name": endpoint["tlsConfig"]["serverName"]},
        "authorization": {"credentials": scraper.token},
    }
    alertmanager = sandbox.alertmanager()
    prometheus = sandbox.prometheus(
        rule_files=[rule_file(tmp_path, values)], alertmanager=alertmanager, config={"scrape_configs": [job]}
    )
    eventually(
        lambda: alertmanager.delivered("FitgaugeWorkloadOversized", namespace=sandbox.namespace, workload="idle")
    )
    assert not alertmanager.delivered("FitgaugeOomRisk")
    assert not prometheus.query('fitgauge_node_pool_nodes{namespace!=""} or {exported_namespace!=""}')

    sandbox.set_usage("cache-*", memory="195Mi")
    alerts = eventually(lambda: alertmanager.delivered("FitgaugeOomRisk", workload="cache"))
    assert sandbox.wait_running(1, "cache")[0] in alerts[0]["annotations"]["description"]
    assert not alertmanager.delivered("FitgaugeWorkloadOversized", workload="cache")

    sandbox.patch("Secret", "serving", rotated := tls_secret(lab.ca, server_name), home)
    exporter.mount()
    host, port = exporter.address.split(":")
    expected = x509.load_pem_x509_certificate(rotated["stringData"]["tls.crt"].encode())
    eventually(
        lambda: x509.load_pem_x509_certificate(ssl.get_server_certificate((host, int(port))).encode()) == expected
    )


def test_listed_namespaces_the_kubelet_source_and_client_certificates(sandbox, lab, tmp_path):
    sandbox.add_node()
    home, clients = sandbox.add_namespace("monitoring", RESTRICTED), Authority(tmp_path, "clients")
    sandbox.create(manifest("v1", "Secret", "serving") | tls_secret(lab.ca, "fitgauge"), home)
    sandbox.create(manifest("v1", "Secret", "clients", stringData={"ca.crt": clients.file.read_text()}), home)
    sandbox.create(deployment("web", container(cpu=1)))
    tls = {"source": "existingSecret", "existingSecret": "serving", "clientCaSecret": "clients"}
    exporter = install(sandbox, home, {"namespaces": [sandbox.namespace], "usageSource": "kubelet", "tls": tls})

    def scrape(ca):
        certificate, key = map(str, ca.issue("prometheus"))
        pool = {"ca_file": lab.ca.file, "server_hostname": "localhost", "cert_file": certificate, "key_file": key}
        return Scrape(fetch(f"https://{exporter.address}/metrics", **pool).data.decode())

    eventually(lambda: scrape(clients).by("workload", "workload_measured_replicas") == {"web": 1})
    assert "permission" not in exporter.log()
    with pytest.raises(ConnectionError):
        scrape(lab.ca)


def test_the_plain_manifests_and_scrape_config(sandbox, lab):
    sandbox.add_node()
    manifests = CHART.parents[1] / "manifests"
    sandbox.defer(lab.kubectl, "delete", "--kustomize", manifests, "--wait=false", "--ignore-not-found")
    lab.kubectl("apply", "--kustomize", manifests)
    sandbox.wait_running(1, namespace="fitgauge")
    [pod] = sandbox.pods(namespace="fitgauge")
    exporter = sandbox.start(InstalledPod(sandbox, pod))
    metrics = Scrape(fetch(f"http://{exporter.address}/metrics").data.decode())
    assert (metrics.value("workload_replicas", workload="fitgauge"), metrics.value("node_scale_down_blocked")) == (1, 0)

    if os.environ.get("FITGAUGE_LAB_PROMETHEUS") == "3":  # Debian's Prometheus is built without Kubernetes discovery
        config = yaml.safe_load((CHART.parents[1] / "prometheus/scrape.yaml").read_text())
        config["scrape_configs"][0]["kubernetes_sd_configs"][0]["kubeconfig_file"] = lab.kubeconfig
        prometheus = sandbox.prometheus(config=config, rule_files=[CHART.parents[1] / "prometheus/rules.yaml"])
        eventually(lambda: prometheus.value('workload:fitgauge_cpu_scheduled_cores:sum{namespace="fitgauge"}') == 0.02)
        assert len(prometheus.query("up")) == 1
    lab.kubectl("--namespace=fitgauge", "delete", "deployment", "fitgauge", "--cascade=foreground")
