"""One test's share of the lab: its own namespace, nodes and processes, all removed afterwards."""

from contextlib import ExitStack
from functools import partial

from tests.lab.accounts import Account
from tests.lab.control_plane import METRICS_API
from tests.lab.exporter import Exporter
from tests.lab.monitoring import Alertmanager, Prometheus
from tests.lab.proxy import FaultProxy
from tests.lab.waiting import eventually

# Owners before what they own, so that nothing is made again.
_EMPTIED_KINDS = ("CronJob", "Job", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController")
_EMPTIED_KINDS += ("Pod", "PodDisruptionBudget", "HorizontalPodAutoscaler", "LimitRange", "ResourceQuota", "Event")


class Sandbox:
    """Methods act in `namespace`, unless given another from `add_namespace`."""

    def __init__(self, lab, folder):
        self.lab, self.api, self.folder = lab, lab.api, folder
        self._objects, self._processes = ExitStack(), ExitStack()
        self._namespaces = []
        self.nodes = []
        self.exporters = []
        self.namespace = self.add_namespace()
        for action in ("set_usage", "restart", "oom_kill", "finish", "evict", "warn"):
            setattr(self, action, partial(getattr(lab.kubelets, action), self.namespace))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._objects:
            self._processes.close()
            for namespace in self._namespaces:
                eventually(partial(self._empty, namespace))
                self.api.delete("Namespace", namespace)
            for name in self.nodes:
                if name in self.lab.kubelets.nodes:
                    self.lab.kubelets.remove_node(name)

    def _empty(self, namespace):
        for kind in _EMPTIED_KINDS:
            self.api.delete(kind, None, namespace)
        self.api.delete("Namespace", namespace)  # from here on a late controller can create nothing
        return not self.api.list("Pod", namespace)

    def add_namespace(self, stem="test", labels=None):
        name = self.lab.unique(stem)
        self.lab.create_namespace(name, labels)
        self.adopt_namespace(name)
        return name

    def adopt_namespace(self, name):
        """So that it is removed afterwards, whoever makes it."""
        self._namespaces.append(name)

    def add_node(self, pool="general", **options):
        """Returns the node's name. For the options, see Kubelets.add_node."""
        name = options.pop("name", None) or self.lab.unique(pool or "node")
        self.nodes.append(name)
        self.lab.kubelets.add_node(name, pool, **options)
        return name

    def create(self, manifest, namespace=None):
        created = self.api.create(manifest, namespace or self.namespace)
        if "namespace" not in created["metadata"]:
            self.defer(self.api.delete, manifest["kind"], created["metadata"]["name"])
        return created

    def get(self, kind, name, namespace=None):
        return self.api.get(kind, name, namespace or self.namespace)

    def patch(self, kind, name, patch, namespace=None, **options):
        return self.api.patch(kind, name, patch, namespace or self.namespace, **options)

    def delete(self, kind, name, namespace=None, **options):
        self.api.delete(kind, name, namespace or self.namespace, **options)

    def resize(self, pod, container, namespace=None):
        """In place; `container` comes from manifests.container."""
        change = {key: container[key] for key in ("name", "resources")}
        self.patch("Pod", pod, {"spec": {"containers": [change]}}, namespace, subresource="resize")

    def kubectl(self, *arguments, **options):
        return self.lab.kubectl(f"--namespace={self.namespace}", *arguments, **options)

    def pods(self, app=None, namespace=None):
        return self.api.list("Pod", namespace or self.namespace, labelSelector=f"app={app}" if app else "")

    def wait_running(self, count, app=None, namespace=None):
        """Until there are exactly `count` unfinished pods, all Running. Returns their names."""

        def running():
            pods = [
                each for each in self.pods(app, namespace) if each["status"]["phase"] not in ("Succeeded", "Failed")
            ]
            phases = {each["metadata"]["name"]: each["status"]["phase"] for each in pods}
            assert list(phases.values()) == ["Running"] * count, phases
            return [sorted(phases)]

        return eventually(running)[0]

    def wait_measured(self, count, namespace=None):
        """Until metrics-server has usage for `count` pods."""
        path = f"{METRICS_API}/namespaces/{namespace or self.namespace}/pods"
        eventually(lambda: len(self.api.request("GET", path)["items"]) == count, interval=0.5)

    def defer(self, function, *arguments):
        """Runs at the very end of clean-up."""
        self._objects.callback(function, *arguments)

    def start(self, server):
        """Starts a Process, or any context manager, and stops it at the start of clean-up."""
        return self._processes.enter_context(server)

    def account(self, without=(), namespace=None):
        return Account(self, without, namespace)

    def exporter(self, *arguments, kubeconfig=None, server=None, wait=True, **options):
        """`fitgauge serve` with read-only access, unless given a kubeconfig. `server` is a proxy or an API server."""
        kubeconfig = kubeconfig or self.account().kubeconfig(server)
        exporter = Exporter(self.folder, f"--kubeconfig={kubeconfig}", *arguments, **options)
        self.exporters.append(exporter)
        self._processes.callback(exporter.kill)
        return exporter.start(wait)

    def prometheus(self, *targets, **options):
        return self.start(Prometheus(self.folder, *targets, **options))

    def alertmanager(self, config=None):
        return self.start(Alertmanager(self.folder, config))

    def proxy(self, server=None):
        return self.start(FaultProxy((server or self.lab.api_server).url, self.lab.ca))
