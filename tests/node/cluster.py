"""A cluster as a user has it: the real node, monitoring that scrapes it, and the chart with its default values."""

import json
from urllib.parse import urlsplit

from tests.deploy.chart import CHART
from tests.lab.control_plane import fetch
from tests.lab.exporter import fitgauge
from tests.lab.manifests import manifest
from tests.lab.processes import Process, ProcessDied, free_port
from tests.lab.programs import program
from tests.lab.provisioner import storage_class
from tests.lab.sandbox import Sandbox
from tests.lab.waiting import eventually
from tests.node.machine import ADDRESS, HOST, NODE, NODE_PORT
from tests.scrape import Scrape

HOME, POD = "fitgauge", "fitgauge-0"
SCRAPE_SECONDS = 15
# For commands, and daemons on the host. A run is too short for the day of history that advice waits for.
NO_WAIT_FOR_HISTORY = {"advice": {"minHistory": "0s"}}
_URL = f"http://{ADDRESS}:{NODE_PORT}"


class Cluster(Sandbox):
    def __init__(self, lab, machine):
        super().__init__(lab, lab.folder)
        self.machine = machine

    def __exit__(self, *_):
        self._processes.close()  # the objects go with the lab

    def monitor(self):
        """The servers run on the host. The jobs are kube-prometheus-stack's, and the rules those that we ship."""
        port = free_port()
        command = [program("kube-state-metrics"), f"--kubeconfig={self.lab.kubeconfig}", "--host=127.0.0.1"]
        command += [f"--port={port}", "--telemetry-host=127.0.0.1", f"--telemetry-port={free_port()}"]
        self.start(Process(command, self.folder / "kube-state-metrics.log"))
        kubelet = {
            "scheme": "https",
            "tls_config": {"ca_file": self.lab.ca.file},
            "authorization": {"credentials": self.lab.credentials.admin_token},
            "static_configs": [{"targets": [f"{ADDRESS}:10250"], "labels": {"node": NODE}}],
        }
        jobs = {
            "cadvisor": kubelet | {"metrics_path": "/metrics/cadvisor"},
            "kube-state-metrics": {"static_configs": [{"targets": [f"127.0.0.1:{port}"]}]},
            "fitgauge": {"static_configs": [{"targets": [f"{ADDRESS}:{NODE_PORT}"]}]},
        }
        config = {
            "global": dict.fromkeys(("scrape_interval", "scrape_timeout", "evaluation_interval"), f"{SCRAPE_SECONDS}s"),
            "scrape_configs": [job | {"job_name": name, "honor_labels": True} for name, job in jobs.items()],
        }
        self.alerts = self.alertmanager()
        rules = CHART.parents[1] / "prometheus/rules.yaml"
        self.store = self.prometheus(config=config, rule_files=[rules], alertmanager=self.alerts)
        self.lab.create_namespace("monitoring")
        self.create(manifest("v1", "Service", "prometheus", spec={"ports": [{"port": 9090}]}), "monitoring")
        self._lead_to_host("monitoring", "prometheus", "", self.store.url)

    def install(self):
        """With no values. The volume is made by hand, since no driver runs here."""
        self._lead_to_host("default", "kubernetes", "https", self.lab.api_server.url)
        self.create(storage_class())
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}
        volume = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "storageClassName": "standard"}
        volume |= {"local": {"path": "/volume"}}
        volume |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}}
        self.create(manifest("v1", "PersistentVolume", "state", spec=volume))
        self.lab.create_namespace(HOME, {"pod-security.kubernetes.io/enforce": "restricted"})
        self.lab.helm("install", "fitgauge", CHART, f"--namespace={HOME}")
        # For Prometheus, which is outside the pods' network.
        spec = self.get("Service", "fitgauge", HOME)["spec"]
        spec = {"type": "NodePort", "selector": spec["selector"], "ports": [spec["ports"][0] | {"nodePort": NODE_PORT}]}
        self.create(manifest("v1", "Service", "scraped", spec=spec), HOME)
        self.wait_ready()

    def wait_ready(self):
        def is_ready():
            [status] = self.get("Pod", POD, HOME)["status"]["containerStatuses"]
            if status["restartCount"]:
                raise ProcessDied(self.lab.kubectl("logs", f"--namespace={HOME}", POD, "--previous"))
            return status["ready"]

        eventually(is_ready, timeout=600, interval=2)
        eventually(self.scrape)

    def scrape(self):
        return Scrape(fetch(f"{_URL}/metrics").data.decode())

    def log(self):
        return self.lab.kubectl("logs", f"--namespace={HOME}", POD)

    def changes(self, workload):
        """In the ledger of the chart's pod."""
        rows = json.loads(fitgauge("report", f"--exporter={_URL}", "--format=json"))["changes"]
        return {each["change"] for each in rows if each["workload"] == workload}

    def command(self, *arguments, **options):
        (config := self.folder / "config.yaml").write_text(json.dumps(NO_WAIT_FOR_HISTORY))
        more = (f"--prometheus.url={self.store.url}", f"--config={config}")
        return fitgauge(*arguments, f"--kubeconfig={self.lab.kubeconfig}", *more, **options)

    def advice(self, workload, *flags, container="app", **options):
        rows = json.loads(self.command("report", "--format=json", *flags, **options))["workloads"]
        return {(each["workload"], each["container"]): each for each in rows}[workload, container]

    def restarts(self, app):
        return sum(each["restartCount"] for pod in self.pods(app) for each in pod["status"]["containerStatuses"])

    def _lead_to_host(self, namespace, service, port_name, url):
        ports = [{"name": port_name, "port": urlsplit(url).port}]
        fields = {"addressType": "IPv4", "endpoints": [{"addresses": [HOST]}], "ports": ports}
        endpoints = manifest("discovery.k8s.io/v1", "EndpointSlice", service, **fields)
        endpoints["metadata"]["labels"] = {"kubernetes.io/service-name": service}
        self.create(endpoints, namespace)
