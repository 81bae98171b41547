"""Usage straight from the kubelets, a bounded number at a time. A dead node costs only its own pods."""

import asyncio
import contextlib
import ssl
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import structlog

from fitgauge.errors import ConfigError
from fitgauge.kube.credentials import Credentials, Identity
from fitgauge.model.node import Node
from fitgauge.model.pod import Pod
from fitgauge.model.snapshot import SourceStatus
from fitgauge.model.usage import NodeUsage, PodUsage, Usage
from fitgauge.net.errors import CredentialsError, KubeError, UntrustedError
from fitgauge.net.small_file import read_small_file
from fitgauge.net.tls import TlsMaterial, client_context
from fitgauge.sources.cluster.problems import Problems
from fitgauge.sources.cluster.settings import ClusterSettings
from fitgauge.sources.usage.kubelet_node import PERMISSIONS, SUMMARY, Caller, Kubelet

log = structlog.get_logger()

SOURCE = "kubelet"
_NO_NODES = "the kubelets cannot be found without the list of nodes; usage and ratios are absent"
_UNTRUSTED = (
    "kubelet certificates are not trusted; usage is absent for those nodes. Pass their CA with --kubelet.ca-file, "
    "or --kubelet.insecure-skip-tls-verify if they are self-signed"
)
_FORBIDDEN = "missing permission to get nodes/metrics and nodes/stats; usage is absent until one of them is granted"
_UNAUTHORIZED = (
    "kubelets do not accept the credentials; usage is absent for those nodes. They need webhook authentication"
)
_UNREACHABLE = "some kubelets gave no usage; it is absent for their pods"
_LATE = "not every kubelet could be read within the tick; raise --kubelet.concurrency or --interval"


class Kubelets:
    def __init__(self, credentials: Credentials, cluster: ClusterSettings, problems: Problems) -> None:
        self._credentials = credentials
        self._cluster = cluster
        self._settings = cluster.kubelet
        self._problems = problems
        self._kubelets: dict[str, Kubelet] = {}
        self._tls: tuple[TlsMaterial, ssl.SSLContext] | None = None
        self._status = SourceStatus(SOURCE, up=False)
        self._check_settings()

    def prefetch(self) -> None:
        """Nothing can be read before the nodes are known."""

    def statuses(self) -> list[SourceStatus]:
        return [self._status]

    async def close(self) -> None:
        """No connection outlives a read."""

    async def read(self, pods: Sequence[Pod], nodes: Sequence[Node] | None) -> Usage:
        if nodes is None:
            return self._down(_NO_NODES)
        try:
            async with asyncio.timeout(self._cluster.usage_deadline_seconds):
                identity = await self._credentials.current()
            caller = self._caller(identity)
        except (CredentialsError, TimeoutError) as error:
            return self._down("no working credentials for the kubelets; usage is absent", error=str(error))
        self._kubelets = {node.name: self._kubelets.get(node.name) or Kubelet() for node in nodes}
        usage, outcomes = await self._read_nodes(nodes, await asyncio.to_thread(_by_node, pods), caller)
        errors = {name: error for name, error in outcomes.items() if error}
        answered = len(outcomes) - len(errors)
        if not answered and any(error.status == 401 for error in errors.values()):
            self._credentials.refused(identity)
        self._report(errors, unread=len(nodes) - len(outcomes))
        up = answered > 0 or not nodes
        last_success_at = time.time() if up else self._status.last_success_at
        self._status = SourceStatus(SOURCE, up, last_success_at, self._missing_permission(), len(nodes) - answered)
        return usage

    async def _read_nodes(
        self, nodes: Sequence[Node], pods_by_node: Mapping[str | None, list[Pod]], caller: Caller
    ) -> tuple[Usage, dict[str, KubeError | None]]:
        pod_usage: dict[tuple[str, str], PodUsage] = {}
        node_usage: dict[str, NodeUsage] = {}
        outcomes: dict[str, KubeError | None] = {}

        async def work(queue: Iterator[Node]) -> None:
            for node in queue:
                pods = pods_by_node.get(node.name, [])
                try:
                    usage = await self._kubelets[node.name].read(node, caller, throttling=any(map(_limits_cpu, pods)))
                except KubeError as error:
                    outcomes[node.name] = error
                    continue
                outcomes[node.name] = None
                node_usage.update(usage.nodes)
                # Only the node that a pod is bound to speaks for it: another may still list a namesake.
                keys = ((pod.namespace, pod.name) for pod in pods)
                pod_usage.update((key, usage.pods[key]) for key in keys if key in usage.pods)

        def priority(node: Node) -> tuple[bool, float]:
            """Dead nodes go last, so that waiting for them cannot use up the tick; then whoever waited longest."""
            kubelet = self._kubelets[node.name]
            return kubelet.failed or not node.ready, kubelet.tried_at

        queue = iter(sorted(nodes, key=priority))
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._deadline_seconds), asyncio.TaskGroup() as workers:
                for _ in range(min(self._settings.concurrency, len(nodes))):
                    workers.create_task(work(queue))
        return Usage(pod_usage, node_usage), outcomes

    @property
    def _deadline_seconds(self) -> float:
        return max(self._cluster.usage_deadline_seconds, self._settings.timeout_seconds + 1)

    def _caller(self, identity: Identity) -> Caller:
        own = identity.material
        material = TlsMaterial(
            self._ca() or own.ca, own.certificate, own.key, not self._settings.insecure_skip_tls_verify
        )
        if not self._tls or self._tls[0] != material:
            self._tls = material, client_context(material)
        # Kubelets take a token or a client certificate; they know neither passwords nor impersonation.
        headers = {
            name: value for name, value in identity.headers if name == "Authorization" and value.startswith("Bearer ")
        }
        proxy_url = self._credentials.access.cluster.proxy_url
        return Caller(self._settings, self._tls[1], headers, proxy_url, self._cluster.interval_seconds)

    def _ca(self) -> bytes:
        path = self._settings.ca_file
        content = read_small_file(path) if path else b""
        if path and not content:
            raise CredentialsError(f"{path} is empty")
        return content

    def _check_settings(self) -> None:
        if self._settings.concurrency < 1 or self._settings.timeout_seconds <= 0:
            raise ConfigError("--kubelet.concurrency and --kubelet.timeout must be above zero")
        if self._settings.ca_file and self._settings.insecure_skip_tls_verify:
            raise ConfigError("--kubelet.ca-file and --kubelet.insecure-skip-tls-verify exclude each other")
        if self._settings.ca_file:
            try:
                client_context(TlsMaterial(self._ca()))
            except CredentialsError as error:
                raise ConfigError(f"--kubelet.ca-file {self._settings.ca_file}: {error}") from None
        if self._settings.insecure_skip_tls_verify:
            log.warning("kubelet certificates are not verified: whoever answers at a node's address gets our token")

    def _missing_permission(self) -> str | None:
        """One that is refused while the other page answers costs only what that page adds."""
        refused = {
            page for kubelet in self._kubelets.values() for page, error in kubelet.errors.items() if error.status == 403
        }
        missing = sorted({PERMISSIONS[page] for page in refused})
        if len(missing) == 1:
            loss = "memory without page cache" if SUMMARY in refused else "CPU throttling"
            self._problems.report((self, "page"), f"missing permission to {missing[0]}; {loss} is absent")
        else:
            self._problems.clear((self, "page"))
        return missing[0] if missing else None

    def _report(self, errors: Mapping[str, KubeError], unread: int) -> None:
        by_problem: dict[str, list[str]] = defaultdict(list)
        for name, error in errors.items():
            by_problem[_problem_of(error)].append(name)
        for problem in (_UNTRUSTED, _FORBIDDEN, _UNAUTHORIZED, _UNREACHABLE):
            if names := by_problem.get(problem):
                self._problems.report(
                    (self, problem), problem, nodes=len(names), node=names[0], error=str(errors[names[0]])
                )
            else:
                self._problems.clear((self, problem))
        if unread:
            self._problems.report(self, _LATE, unread=unread)
        else:
            self._problems.clear(self)

    def _down(self, problem: str, **details: object) -> Usage:
        self._problems.report(self, problem, **details)
        self._status = SourceStatus(SOURCE, False, self._status.last_success_at)
        return Usage()


def _by_node(pods: Sequence[Pod]) -> dict[str | None, list[Pod]]:
    by_node = defaultdict(list)
    for pod in pods:
        if not pod.finished:
            by_node[pod.node].append(pod)
    return by_node


def _limits_cpu(pod: Pod) -> bool:
    """Only a container with a CPU quota can be throttled."""
    return bool(pod.shape.pod_level.cpu_limit) or any(each.in_force.cpu_limit for each in pod.shape.containers)


def _problem_of(error: KubeError) -> str:
    if isinstance(error, UntrustedError):
        return _UNTRUSTED
    return _FORBIDDEN if error.status == 403 else _UNAUTHORIZED if error.status == 401 else _UNREACHABLE
