"""The real Kubernetes servers, each on loopback."""

import base64
import json
import secrets

import urllib3
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.lab.api import Api
from tests.lab.manifests import manifest
from tests.lab.pki import Authority
from tests.lab.processes import Process, free_port
from tests.lab.programs import program

ISSUER = "https://kubernetes.default.svc"
PACKING_SCHEDULER = "pack"
METRICS_API = "/apis/metrics.k8s.io/v1beta1"


def fetch(url, method="GET", ca_file=None, **options):
    """One HTTP request, whose failure to connect is an OSError."""
    tls = {name: options.pop(name) for name in ("server_hostname", "cert_file", "key_file") if name in options}
    with urllib3.PoolManager(ca_certs=ca_file and str(ca_file), retries=False, timeout=60, **tls) as pool:
        try:
            return pool.request(method, url, **options)
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(f"{url}: {error}") from error


class Credentials:
    """What the servers of one cluster share."""

    def __init__(self, folder):
        self.ca = Authority(folder, "cluster-ca")
        self.front_proxy_ca = Authority(folder, "front-proxy-ca")
        self.serving = self.ca.issue("server", "127.0.0.1", "localhost", "10.96.0.1")  # the last is its Service
        self.kubelet_client = self.ca.issue("kubelet-client", group="system:masters")
        self.front_proxy_client = self.front_proxy_ca.issue("front-proxy-client")
        self.admin_token = secrets.token_hex(16)
        self.token_file = folder / "tokens.csv"
        self.token_file.write_text(f"{self.admin_token},admin,admin,system:masters\n")
        self.signing_key = rsa.generate_private_key(65537, 2048)
        self.signing_key_file = folder / "service-accounts.key"
        self.signing_key_file.write_bytes(
            self.signing_key.private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
            )
        )


class Etcd(Process):
    def __init__(self, folder, data_folder):
        self.url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        command = [
            program("etcd"),
            f"--data-dir={data_folder}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            f"--quota-backend-bytes={8 * 2**30}",
        ]
        super().__init__(command, folder / "etcd.log", lambda: fetch(f"{self.url}/health").status == 200)

    def compact(self):
        """Forgets every revision but the newest, so that older watches and continue tokens expire."""
        revision = self._call("put", key=base64.b64encode(b"/lab/compacted").decode())["header"]["revision"]
        self._call("compaction", revision=revision, physical=True)

    def _call(self, verb, **body):
        response = fetch(f"{self.url}/v3/kv/{verb}", "POST", json=body)
        assert response.status == 200, response.data
        return response.json()


class ApiServer(Process):
    def __init__(self, folder, credentials, etcd, *flags):
        port = free_port()
        self.url = f"https://127.0.0.1:{port}"
        self.api = Api(self.url, credentials.ca.file, credentials.admin_token)
        command = [
            program("kube-apiserver"),
            f"--etcd-servers={etcd.url}",
            *_serving_flags(credentials, port),
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--authorization-mode=RBAC",
            f"--token-auth-file={credentials.token_file}",
            f"--client-ca-file={credentials.ca.file}",
            f"--service-account-key-file={credentials.signing_key_file}",
            f"--service-account-signing-key-file={credentials.signing_key_file}",
            f"--service-account-issuer={ISSUER}",
            f"--requestheader-client-ca-file={credentials.front_proxy_ca.file}",
            "--requestheader-allowed-names=front-proxy-client",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            f"--proxy-client-cert-file={credentials.front_proxy_client[0]}",
            f"--proxy-client-key-file={credentials.front_proxy_client[1]}",
            f"--kubelet-client-certificate={credentials.kubelet_client[0]}",
            f"--kubelet-client-key={credentials.kubelet_client[1]}",
            "--kubelet-preferred-address-types=InternalIP",
            "--allow-privileged",
            # Simulated nodes are Ready from the start, so there is no taint to wait out.
            "--disable-admission-plugins=TaintNodesByCondition",
            *flags,
        ]
        super().__init__(command, folder / f"kube-apiserver-{port}.log", lambda: self.api.request("GET", "/readyz"))


def controller_manager(folder, credentials, kubeconfig, endpoints):
    port = free_port()
    # Autoscaling would change replicas under a test's feet.
    controllers = "-endpoint,-endpointslicemirroring,-horizontalpodautoscaling,*"
    if not endpoints:
        controllers += ",-endpointslice"
    command = [
        program("kube-controller-manager"),
        f"--kubeconfig={kubeconfig}",
        *_serving_flags(credentials, port),
        "--leader-elect=false",
        f"--controllers={controllers}",
        f"--service-account-private-key-file={credentials.signing_key_file}",
        f"--root-ca-file={credentials.ca.file}",
        f"--flex-volume-plugin-dir={folder / 'volume-plugins'}",
        "--kube-api-qps=500",
        "--kube-api-burst=1000",
    ]
    return Process(command, folder / "kube-controller-manager.log", _answers(credentials, port, "/healthz"))


def scheduler(folder, credentials, kubeconfig):
    packing = {
        "schedulerName": PACKING_SCHEDULER,
        "plugins": {"score": {"disabled": [{"name": "*"}], "enabled": [{"name": "NodeResourcesFit"}]}},
        "pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}],
    }
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 500, "burst": 1000},
        "leaderElection": {"leaderElect": False},
        "percentageOfNodesToScore": 100,
        "podMaxBackoffSeconds": 2,
        "profiles": [{"schedulerName": "default-scheduler"}, packing],
    }
    config_file = folder / "kube-scheduler.json"
    config_file.write_text(json.dumps(config))
    port = free_port()
    command = [program("kube-scheduler"), f"--config={config_file}", *_serving_flags(credentials, port)]
    return Process(command, folder / "kube-scheduler.log", _answers(credentials, port, "/readyz"))


class MetricsServer(Process):
    """Stopped, its API answers 503; unregistered, 404, as in a cluster that never had it."""

    def __init__(self, folder, credentials, kubeconfig, api, resolution):
        self._api, self._port = api, free_port()
        command = [
            program("metrics-server"),
            *(f"--{use}kubeconfig={kubeconfig}" for use in ("", "authentication-", "authorization-")),
            *_serving_flags(credentials, self._port),
            f"--kubelet-certificate-authority={credentials.ca.file}",
            "--kubelet-use-node-status-port",
            "--kubelet-preferred-address-types=InternalIP",
            f"--metric-resolution={resolution}s",
            f"--kubelet-request-timeout={resolution * 0.8}s",
        ]
        super().__init__(command, folder / "metrics-server.log", _answers(credentials, self._port, "/livez"))

    def start(self, wait=True):
        super().start(wait)
        if wait:
            self.register()
        return self

    def register(self):
        spec = {"type": "ExternalName", "externalName": "localhost"}
        self._apply(manifest("v1", "Service", "metrics-server", spec=spec))
        spec = {
            "group": "metrics.k8s.io",
            "version": "v1beta1",
            "service": {"namespace": "kube-system", "name": "metrics-server", "port": self._port},
            "insecureSkipTLSVerify": True,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        self._apply(manifest("apiregistration.k8s.io/v1", "APIService", "v1beta1.metrics.k8s.io", spec=spec))

        def served():
            # A change makes the aggregator look again now, not after its back-off.
            nudge = {"metadata": {"annotations": {"lab/nudge": secrets.token_hex(4)}}}
            self._api.patch("APIService", "v1beta1.metrics.k8s.io", nudge)
            return self._api.request("GET", f"{METRICS_API}/nodes")

        self.wait_until(served, interval=0.3)

    def unregister(self):
        self._api.delete("APIService", "v1beta1.metrics.k8s.io")

    def _apply(self, body):
        path = self._api.path(body["kind"], body["metadata"]["name"], "kube-system")
        self._api.request("PATCH", path, body, "application/apply-patch+yaml", fieldManager="lab")


def _serving_flags(credentials, port):
    certificate, key = credentials.serving
    return [
        "--bind-address=127.0.0.1",
        f"--secure-port={port}",
        f"--tls-cert-file={certificate}",
        f"--tls-private-key-file={key}",
    ]


def _answers(credentials, port, path):
    return lambda: fetch(f"https://127.0.0.1:{port}{path}", ca_file=credentials.ca.file).status == 200
