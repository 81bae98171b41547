"""Gathers objects, as files or the demo give them, into a snapshot."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple, TypeVar

import msgspec
import structlog

from fitgauge.model.pod import Pod
from fitgauge.model.policies import Event
from fitgauge.model.record import Record
from fitgauge.model.settings import Settings
from fitgauge.model.snapshot import SNAPSHOT_KIND, Snapshot, SourceStatus
from fitgauge.model.usage import NodeUsage, PodUsage, Usage
from fitgauge.sources.cluster.decode.usage import decode_node_usage, decode_pod_usage
from fitgauge.sources.cluster.decode.wire import Wire, seconds
from fitgauge.sources.cluster.kinds import KINDS, NAMESPACES, NODES, PODS, Kind, build_snapshot
from fitgauge.sources.files.objects import KUBELET_SUMMARY, Object, objects_in
from fitgauge.sources.files.redaction import without_redactions

log = structlog.get_logger()

_USAGE_SOURCES = {"PodMetrics": "pod_metrics", "NodeMetrics": "node_metrics", KUBELET_SUMMARY: "kubelet"}
_KINDS_BY_NAME = {kind.kind: [same for same in KINDS if same.kind == kind.kind] for kind in KINDS}
_ODD_OBJECTS_LOGGED = 10
_Key = TypeVar("_Key")
_Sample = TypeVar("_Sample", PodUsage, NodeUsage)


class _Metadata(Wire):
    name: str = ""
    namespace: str = "default"
    resource_version: str | int = ""
    creation_timestamp: datetime | None = None


class _Condition(Wire):
    last_heartbeat_time: datetime | None = None
    last_transition_time: datetime | None = None


class _NodeInfo(Wire):
    container_runtime_version: str = ""


class _Status(Wire):
    conditions: list[_Condition] | None = None
    node_info: _NodeInfo | None = None
    ready_replicas: int | None = None
    number_ready: int | None = None


class _Identity(Wire):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    status: _Status | None = None


class _Held(NamedTuple):
    age: tuple[float, int]  # creation time, then resourceVersion
    record: Record


_identity = msgspec.json.Decoder(_Identity).decode


class Collector:
    """What it is given counts as the whole cluster. Of an object that comes twice, the newer is kept."""

    def __init__(self, settings: Settings, namespaces: tuple[str, ...] = ()) -> None:
        self._settings = settings
        self._namespaces = namespaces
        self._held: defaultdict[Kind, dict[tuple[str, str], _Held]] = defaultdict(dict)
        self._pod_usage: dict[tuple[str, str], PodUsage] = {}
        self._node_usage: dict[str, NodeUsage] = {}
        self.skipped: Counter[str] = Counter()  # by source; it has a key for each source that was seen
        self.first_problem = ""
        self.saved_snapshots: list[tuple[msgspec.Raw, str]] = []  # our own format, and where each was found
        self.newest_time: float | None = None
        self.has_real_nodes = False  # with a container runtime, unlike simulated or hand-written ones
        self.busy_namespaces: set[str] = set()  # a controller there counts pods that are ready

    def add(self, document: bytes | msgspec.Raw, place: str = "") -> None:
        for found in objects_in(msgspec.Raw(document)):
            self.take(found, place)

    def take(self, found: Object, place: str) -> bool:
        """Whether it is of a kind that we read."""
        if found.kind == SNAPSHOT_KIND:
            self.saved_snapshots.append((found.json, place))
            return True
        name = found.kind.removesuffix("List")
        kinds = [kind for kind in _KINDS_BY_NAME.get(name, ()) if _same_group(kind, found.api_version)]
        sources = [_USAGE_SOURCES[name]] if name in _USAGE_SOURCES else [kind.source for kind in kinds]
        self.skipped.update(dict.fromkeys(sources, 0))
        if not sources or name != found.kind:
            return bool(sources)
        try:
            if kinds:
                self._add_object(found._replace(json=without_redactions(found.json)), kinds)
            else:
                self._add_usage(found)
        except (ValueError, OverflowError, RecursionError) as error:
            self._skip(sources[0], f"{place}: {found.kind} {_name_of(found)}: {error}")
        return True

    def snapshot(self, time: float, *, demo: bool = False) -> Snapshot:
        records = {
            kind: [held.record for held in self._held[kind].values()]
            for kind in KINDS
            # kubectl prints the same for "none" and "not asked for", but a cluster has all three of these.
            if kind.source in self.skipped or kind not in (PODS, NODES, NAMESPACES)
        }
        statuses = [SourceStatus(source, True, time, None, count) for source, count in sorted(self.skipped.items())]
        usage = Usage(self._pod_usage, self._node_usage)
        return build_snapshot(time, records, usage, statuses, all_pods_visible=not self._namespaces, demo=demo)

    def _add_object(self, found: Object, kinds: list[Kind]) -> None:
        identity = _identity(found.json)
        metadata = identity.metadata
        created, version = seconds(metadata.creation_timestamp), str(metadata.resource_version)
        self._saw(created)
        for condition in (identity.status and identity.status.conditions) or ():
            self._saw(seconds(condition.last_heartbeat_time), seconds(condition.last_transition_time))
        if identity.status and identity.status.node_info:
            self.has_real_nodes |= "://" in identity.status.node_info.container_runtime_version
        if identity.status and (identity.status.ready_replicas or identity.status.number_ready):
            self.busy_namespaces.add(metadata.namespace)
        age = (created or 0.0, int(version) if version.isdecimal() else 0)
        for kind in kinds:
            key = (metadata.namespace if kind.namespaced else "", metadata.name)
            held = self._held[kind].get(key)
            namespace = metadata.name if kind is NAMESPACES else key[0]
            outside = kind is not NODES and self._namespaces and namespace not in self._namespaces
            if outside or (held and held.age > age):
                continue
            if record := kind.decode(found.json, self._settings):
                self._held[kind][key] = _Held(age, record)
                self._saw(*_times_of(record))

    def _add_usage(self, found: Object) -> None:
        if found.kind == "PodMetrics":
            self._keep_newer(self._pod_usage, *decode_pod_usage(found.json))
        elif found.kind == "NodeMetrics":
            self._keep_newer(self._node_usage, *decode_node_usage(found.json))
        else:
            from fitgauge.sources.usage.kubelet_pages import decode_summary

            usage = decode_summary(found.json)
            for key, pod in usage.pods.items():
                self._keep_newer(self._pod_usage, key, pod)
            for name, node in usage.nodes.items():
                self._keep_newer(self._node_usage, name, node)

    def _keep_newer(self, samples: dict[_Key, _Sample], key: _Key, sample: _Sample) -> None:
        if key not in samples or samples[key].timestamp <= sample.timestamp:
            samples[key] = sample
        self._saw(sample.timestamp)

    def _saw(self, *times: float | None) -> None:
        for time in times:
            if time is not None and (self.newest_time is None or time > self.newest_time):
                self.newest_time = time

    def _skip(self, source: str, problem: str) -> None:
        self.skipped[source] += 1
        self.first_problem = self.first_problem or problem
        if self.skipped.total() <= _ODD_OBJECTS_LOGGED:
            log.warning("skipped an object that can't be read", cause=problem)


def _same_group(kind: Kind, api_version: str) -> bool:
    """Other groups reuse names such as Node and Job."""
    group = api_version.rpartition("/")[0]
    if group == "extensions":  # where workloads were before 1.16
        group = "apps"
    return not api_version or group in (kind.api_version.rpartition("/")[0], "events.k8s.io")


def _times_of(record: Record) -> list[float | None]:
    if isinstance(record, Pod):
        endings = [state.last_termination.finished_at for state in record.states if state.last_termination]
        return [record.started_at, *(state.started_at for state in record.states), *endings]
    return [record.last_seen_at] if isinstance(record, Event) else []


def _name_of(found: Object) -> str:
    try:
        metadata = msgspec.json.decode(found.json)["metadata"]
        return "/".join(str(metadata[key])[:253] for key in ("namespace", "name") if key in metadata)
    except (ValueError, KeyError, TypeError, RecursionError):
        return "without a name"
