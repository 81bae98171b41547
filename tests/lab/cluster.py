"""The lab: one real control plane with simulated kubelets."""

import fcntl
import itertools
import json
import os
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.lab import control_plane
from tests.lab.api import ApiError
from tests.lab.kubelets.fleet import Kubelets
from tests.lab.manifests import manifest
from tests.lab.processes import run
from tests.lab.programs import program

_LOCK_FILE = Path("/tmp/fitgauge-lab.lock")  # not under TMPDIR, which differs between users of one machine


@contextmanager
def machine_lock():
    """Two labs, or a lab and a benchmark, would starve each other. Not re-entrant: a Lab takes it itself."""
    with _LOCK_FILE.open("a+") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"waiting for the lab held by {_LOCK_FILE.read_text()}", file=sys.stderr, flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        _LOCK_FILE.write_text(f"process {os.getpid()}: {' '.join(sys.argv)}")
        yield


class Lab:
    """`with Lab() as lab:` starts everything and removes it afterwards. Logs are in `lab.folder`.

    metrics-server refuses a resolution under 10 s and needs two samples, so a new pod's usage takes 10 to 20 s.
    `endpoints` is for a real node: a Service's may not be on loopback, where the simulated pods are.
    """

    def __init__(self, controllers=True, metrics_server=True, metric_resolution=10, folder=None, endpoints=False):
        self._with_controllers, self._with_metrics_server = controllers, metrics_server
        self._metric_resolution, self._endpoints = metric_resolution, endpoints
        self._serials = itertools.count(1)
        self.folder = folder
        self.controller_manager = self.scheduler = self.metrics_server = None

    def __enter__(self):
        # A first fetch takes minutes, which need not be spent holding the lock.
        program("etcd")
        program("kube-apiserver")
        if self._with_metrics_server:
            program("metrics-server")
        with ExitStack() as stack:
            stack.enter_context(machine_lock())
            self._start(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _start(self, stack):
        def temporary_folder(parent=None):
            return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fitgauge-lab-", dir=parent)))

        self.folder = self.folder or temporary_folder()
        self.credentials = control_plane.Credentials(self.folder)
        self.ca = self.credentials.ca
        self.etcd = stack.enter_context(control_plane.Etcd(self.folder, temporary_folder(_memory_backed_folder())))
        self.api_server = stack.enter_context(self.another_api_server())
        self.api = self.api_server.api
        self.kubeconfig = self.write_kubeconfig(token=self.credentials.admin_token)
        self.kubelets = stack.enter_context(Kubelets(self.api, self.ca))

        shared = (self.folder, self.credentials, self.kubeconfig)
        if self._with_controllers:
            self.controller_manager = control_plane.controller_manager(*shared, self._endpoints)
            self.scheduler = control_plane.scheduler(*shared)
        if self._with_metrics_server:
            self.metrics_server = control_plane.MetricsServer(*shared, self.api, self._metric_resolution)
        servers = [server for server in (self.metrics_server, self.controller_manager, self.scheduler) if server]
        for server in servers:
            stack.callback(server.kill)
            server.start(wait=False)
        for server in servers:
            server.start()

    def another_api_server(self, *flags):
        """Not yet started. It shares etcd, so it can be killed while the cluster goes on changing."""
        return control_plane.ApiServer(self.folder, self.credentials, self.etcd, *flags)

    def unique(self, stem):
        return f"{stem}-{next(self._serials)}"

    def create_namespace(self, name, labels=None):
        self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels or {}}})
        with suppress(ApiError):  # pods need it, and the controller manager may be late or absent
            self.api.create(manifest("v1", "ServiceAccount", "default"), name)

    def token(self, namespace, service_account):
        path = self.api.path("ServiceAccount", service_account, namespace) + "/token"
        return self.api.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def write_kubeconfig(self, server=None, **user):
        """`user` holds kubeconfig's own keys: token, tokenFile, exec, ..."""
        cluster = {"server": server or self.api_server.url, "certificate-authority": str(self.ca.file)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
        }
        path = self.folder / self.unique("kubeconfig")
        path.touch(0o600)
        path.write_text(json.dumps(config, default=str))
        return path

    def kubectl(self, *arguments, kubeconfig=None, **options):
        """Returns stdout; with check=False, the CompletedProcess. Takes `stdin`."""
        access = (f"--kubeconfig={kubeconfig or self.kubeconfig}", f"--cache-dir={self.folder / 'kubectl'}")
        return run(program("kubectl"), *access, *arguments, **options)

    def helm(self, *arguments, version="helm", kubeconfig=None, **options):
        homes = {f"HELM_{home}_HOME": self.folder / "helm" for home in ("CACHE", "CONFIG", "DATA")}
        env = homes | {"KUBECACHEDIR": self.folder / "kubectl"}
        return run(program(version), f"--kubeconfig={kubeconfig or self.kubeconfig}", *arguments, env=env, **options)


def _memory_backed_folder():
    """etcd syncs every write. A container's /dev/shm is often too small to hold it."""
    with suppress(OSError):
        space = os.statvfs("/dev/shm")
        if space.f_bavail * space.f_frsize > 4 * 2**30:
            return "/dev/shm"
    return None
