"""Simulated kubelets: the only part of the lab's cluster that is not the real program.

What they report follows the real one of tests/node, but at once: its samples are up to 20 seconds old.
"""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatchcase

from kubernetes.utils import parse_quantity

from tests.lab.api import ApiError
from tests.lab.kubelets.node import Node
from tests.lab.kubelets.pods import Pod, Usage, rfc3339
from tests.lab.manifests import POOL_LABEL
from tests.lab.processes import free_port
from tests.lab.waiting import eventually

_LEASE_SECONDS = 10
_ACCESS_CACHE_SECONDS = 5


class Kubelets:
    """Runs whatever is bound to its nodes. `default_usage(pod_manifest, container_name)` may be replaced."""

    def __init__(self, api, ca):
        self.nodes = {}
        self.default_usage = lambda pod, container: Usage()
        self._api, self._ca, self._port = api, ca, free_port()
        self._pods = {}
        self._usage_rules = []
        self._unreported = set()
        self._access = {}
        self._serials = itertools.count()
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._reporters = ThreadPoolExecutor(8, thread_name_prefix="lab-kubelet")

    def __enter__(self):
        for job in (self._follow_pods, self._keep_alive):
            threading.Thread(target=job, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._reporters.shutdown(cancel_futures=True)
        for node in self.nodes.values():
            node.server.stop()

    def add_node(self, name, pool=None, cpu=4, memory="16Gi", pods=110, labels=None, annotations=None, **spec):
        """`extended` holds further resources; other keyword arguments go into the spec (taints, unschedulable)."""
        high, low = divmod(next(self._serials), 250)
        address = f"127.1.{high}.{low + 1}"
        amounts = {"cpu": cpu, "memory": memory, "pods": pods} | spec.pop("extended", {})
        allocatable = {resource: str(amount) for resource, amount in amounts.items()}
        tls = self._ca.server_context(address)
        node = Node(name, address, self._port, allocatable, tls, self._lock, self._authorize)
        node.server.start()
        self.nodes[name] = node
        self._api.create(node.manifest(({POOL_LABEL: pool} if pool else {}) | (labels or {}), annotations, spec))
        return node

    def remove_node(self, name):
        self._api.delete("Node", name)
        self.nodes.pop(name).server.stop()
        self._api.delete("Lease", name, "kube-node-lease")

    def set_ready(self, name, ready):
        node = self.nodes[name]
        node.ready = ready
        self._api.patch("Node", name, {"status": {"conditions": [node.ready_condition()]}}, subresource="status")

    def set_usage(self, namespace, pod="*", container="*", **usage):
        """For pods that match the patterns, now and later. Takes Usage's fields, as numbers or quantities."""
        usage = {
            key: (float if key in ("cpu", "throttled", "waiting") else int)(parse_quantity(usage[key])) for key in usage
        }
        with self._lock:
            for node in self.nodes.values():
                node.count()
            self._usage_rules.append((namespace, pod, container, usage))
            for each in self._pods.values():
                _apply_usage(each, self._usage_rules[-1:])

    def restart(self, namespace, pod, container=None, reason="Error", exit_code=1, waiting=None, **details):
        """Counters start again. With waiting="CrashLoopBackOff" the container stays down until the next restart."""
        with self._changing(namespace, pod) as found:
            chosen = found.containers[container or found.manifest["spec"]["containers"][0]["name"]]
            chosen.restart(chosen.termination(reason, exit_code, **details), waiting)

    def oom_kill(self, namespace, pod, container=None, waiting=None):
        self.restart(namespace, pod, container, "OOMKilled", 137, waiting)

    def finish(self, namespace, pod, succeeded=True):
        with self._changing(namespace, pod) as found:
            found.end(*(("Succeeded", "Completed", 0) if succeeded else ("Failed", "Error", 1)))

    def evict(self, namespace, pod, resource="memory"):
        message = f"The node was low on resource: {resource}. Threshold quantity: 100Mi, available: 81920Ki. "
        with self._changing(namespace, pod) as found:
            for each in found.running_containers() if resource == "memory" else ():
                request = each.resources.get("requests", {}).get("memory", "0")
                if each.usage.memory > parse_quantity(request):
                    message += f"Container {each.name} was using {each.usage.memory // 1024}Ki, request is {request}, "
                    message += "has larger consumption of memory. "
            found.end("Failed", "ContainerStatusUnknown", 137, reason="Evicted", message=message)
        self.warn(namespace, pod, "Evicted", message)

    def warn(self, namespace, pod, reason, message):
        """Records a Warning event, such as FailedCreatePodSandBox."""
        found, now = self._find(namespace, pod), rfc3339(time.time())
        subject = {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": pod, "uid": found.uid}
        event = {"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": f"{pod}."}, "type": "Warning"}
        event |= {"involvedObject": subject, "reason": reason, "message": message, "count": 1}
        event |= {"firstTimestamp": now, "lastTimestamp": now, "source": {"component": "kubelet", "host": found.node}}
        return self._api.create(event, namespace)

    def _find(self, namespace, name):
        uid = self._api.get("Pod", name, namespace)["metadata"]["uid"]
        return eventually(lambda: self._pods[uid], interval=0.02)

    @contextmanager
    def _changing(self, namespace, name):
        pod = self._find(namespace, name)
        with self._lock:
            self.nodes[pod.node].count()
            yield pod
        self._report(pod)

    def _follow_pods(self):
        while not self._stopped.is_set():
            with suppress(ApiError):
                listing = self._api.request("GET", "/api/v1/pods")
                for uid in self._pods.keys() - {each["metadata"]["uid"] for each in listing["items"]}:
                    self._forget(uid)
                for manifest in listing["items"]:
                    self._observe(manifest)
                for event in self._api.watch("Pod", listing["metadata"]["resourceVersion"]):
                    if event["type"] == "DELETED":
                        self._forget(event["object"]["metadata"]["uid"])
                    elif event["type"] in ("ADDED", "MODIFIED"):
                        self._observe(event["object"])
            self._stopped.wait(0.3)

    def _observe(self, manifest):
        node = self.nodes.get(manifest["spec"].get("nodeName"))
        if not node:
            return
        manifest["metadata"].pop("managedFields", None)
        with self._lock:
            pod = self._pods.get(manifest["metadata"]["uid"])
            if not pod:
                pod = Pod(manifest)
                self._pods[pod.uid] = node.pods[pod.uid] = pod
                for container in pod.containers.values():
                    container.usage = self.default_usage(manifest, container.name)
                _apply_usage(pod, self._usage_rules)
            pod.manifest = manifest
            pod.resize(node.allocatable)
        with suppress(RuntimeError):  # the lab is shutting down
            self._reporters.submit(self._report, pod)

    def _forget(self, uid):
        with self._lock:
            pod = self._pods.pop(uid, None)
            if pod and (node := self.nodes.get(pod.node)):
                node.count()
                node.pods.pop(uid, None)

    def _report(self, pod):
        node = self.nodes.get(pod.node)
        if not node or pod.held_in == "manual" or pod.uid not in self._pods:
            return
        with pod.reporting:
            try:
                leaving = "deletionTimestamp" in pod.manifest["metadata"]
                with self._lock:
                    if leaving and not pod.ending:  # the pod goes only once its containers' endings are told
                        node.count()
                        pod.end("Failed", "Error", 137)
                    status = pod.status(node.address)
                if status != pod.reported:
                    patch = {"metadata": {"uid": pod.uid}, "status": status}
                    self._api.patch("Pod", pod.name, patch, pod.namespace, "status")
                    pod.reported = status
                if leaving:
                    self._api.delete("Pod", pod.name, pod.namespace, preconditions={"uid": pod.uid})
            except ApiError:
                self._unreported.add(pod)

    def _keep_alive(self):
        while not self._stopped.wait(1):
            for _ in range(len(self._unreported)):
                self._report(self._unreported.pop())
            for node in list(self.nodes.values()):
                if time.monotonic() - node.lease_renewed > _LEASE_SECONDS:
                    with suppress(ApiError):
                        path = self._api.path("Lease", node.name, "kube-node-lease")
                        self._api.request(
                            "PATCH", path, node.lease(), "application/apply-patch+yaml", fieldManager="lab"
                        )
                        node.lease_renewed = time.monotonic()

    def _authorize(self, token, subresource):
        """Asks the API server, as a kubelet in webhook mode does. Returns an HTTP status."""
        status, expiry = self._access.get((token, subresource), (None, 0))
        if time.monotonic() > expiry:
            status = self._review(token, subresource) if token else 401
            self._access[token, subresource] = status, time.monotonic() + _ACCESS_CACHE_SECONDS
        return status

    def _review(self, token, subresource):
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
        identity = self._api.create(review)["status"]
        if not identity.get("authenticated"):
            return 401
        spec = {"user": identity["user"]["username"], "groups": identity["user"].get("groups", [])}
        spec["resourceAttributes"] = {"verb": "get", "resource": "nodes", "subresource": subresource}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}
        return 200 if self._api.create(review)["status"]["allowed"] else 403


def _apply_usage(pod, rules):
    for namespace, pod_pattern, container_pattern, usage in rules:
        if namespace == pod.namespace and fnmatchcase(pod.name, pod_pattern):
            for container in pod.containers.values():
                if fnmatchcase(container.name, container_pattern):
                    container.usage = replace(container.usage, **usage)
