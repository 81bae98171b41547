"""Keeps released names importable under their old paths. Our own code uses the new ones."""

import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

# From the old place to the new, both under `fitgauge`. A key is a module or a package, or `module:name`.
# Where a name was changed in a module that also moved, the key has the module's new path.
MOVED = {
    "analysis.advice": "analysis.sizing.advice",
    "analysis.bin_packing": "analysis.nodes.bin_packing",
    "analysis.budgets": "analysis.nodes.budgets",
    "analysis.classification": "analysis.nodes.classification",
    "analysis.drain_rules": "analysis.nodes.drain_rules",
    "analysis.karpenter": "analysis.nodes.karpenter",
    "analysis.mesh": "analysis.sizing.mesh",
    "analysis.needs": "analysis.sizing.needs",
    "analysis.node_load": "analysis.nodes.node_load",
    "analysis.packing": "analysis.nodes.packing",
    "analysis.scale_down": "analysis.nodes.scale_down",
    "kube.backoff": "net.backoff",
    "kube.endpoint": "net.endpoint",
    "kube.errors": "net.errors",
    "kube.http": "net.http",
    "kube.proxy": "net.proxy",
    "kube.tls": "net.tls",
    "sources.cluster_problems": "sources.cluster.problems",
    "sources.cluster_settings": "sources.cluster.settings",
    "sources.collector": "sources.files.collector",
    "sources.decode": "sources.cluster.decode",
    "sources.documents": "sources.files.documents",
    "sources.kinds": "sources.cluster.kinds",
    "sources.kubelet": "sources.usage.kubelet",
    "sources.kubelet_node": "sources.usage.kubelet_node",
    "sources.kubelet_pages": "sources.usage.kubelet_pages",
    "sources.kubelet_rates": "sources.usage.kubelet_rates",
    "sources.metrics_api": "sources.usage.metrics_api",
    "sources.objects": "sources.files.objects",
    "sources.templates": "sources.files.templates",
    "sources.text": "sources.files.text",
    "sources.traces": "sources.files.traces",
    "sources.watch": "sources.cluster.watch",
    "sources.watch_cache": "sources.cluster.watch_cache",
    "sources.yaml_documents": "sources.files.yaml_documents",
    "report.sides": "analysis.workload_pods",
    "analysis.changes:ChangeTracker": "history.tracking:ChangeTracker",
    "analysis.sizing:LEAST_MEMORY_LIMIT": "analysis.sizing.memory_limit:LEAST_MEMORY_LIMIT",
    "analysis.sizing:Policies": "analysis.sizing.proposal:Policies",
    "analysis.sizing:Size": "analysis.sizing.proposal:Size",
    "analysis.sizing:WITHHELD_REASONS": "analysis.sizing.cautions:WITHHELD_REASONS",
    "analysis.sizing:size_pod": "analysis.sizing.rules:size_pod",
    "analysis.sizing.needs:MI": "model.resources:MI",
    "analysis.sizing.needs:OOM_MARGIN": "analysis.sizing.memory:OOM_MARGIN",
    "analysis.workload_pods:Presence": "analysis.workload_pods:Replicas",
    "analysis.workload_pods:Standing": "analysis.workload_pods:WorkloadPods",
    "analysis.workload_pods:standings": "analysis.workload_pods:pods_by_workload",
    "history.ledger:Trouble": "history.ledger:IncidentKind",
    "history.slots:THROTTLED_RATIO": "history.layout:THROTTLED_RATIO",
    "model.settings.advice:PROFILES": "model.settings.profiles:PROFILES",
    "model.settings.advice:Profile": "model.settings.profiles:Profile",
    "net.http:MAX_RETRY_AFTER_SECONDS": "kube.status:MAX_RETRY_AFTER_SECONDS",
    "net.http:event_error": "kube.status:event_error",
    "net.http:response_error": "kube.status:response_error",
    "sources.cluster:ClusterSource": "sources.live:ClusterSource",
    "sources.cluster:OTHER_KINDS_WAIT_SECONDS": "sources.live:OTHER_KINDS_WAIT_SECONDS",
    "sources.cluster:UNKNOWN_AFTER_SECONDS": "sources.live:UNKNOWN_AFTER_SECONDS",
    "sources.cluster:UsageSource": "sources.live:UsageSource",
}

_PREFIX = "fitgauge."
_MODULES_WITH_OLD_NAMES = {key.partition(":")[0] for key in MOVED if ":" in key}


class _Finder(MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not fullname.startswith(_PREFIX):
            return None
        module = fullname.removeprefix(_PREFIX)
        package, _, last = module.rpartition(".")
        if module in MOVED:
            return ModuleSpec(fullname, _Alias(MOVED[module]))
        if package in MOVED:
            return ModuleSpec(fullname, _Alias(f"{MOVED[package]}.{last}"))
        if module in _MODULES_WITH_OLD_NAMES:
            # A module whose names went to several places has no file left.
            spec = PathFinder.find_spec(fullname, path) or ModuleSpec(fullname, None)
            spec.loader = _WithOldNames(spec.loader)
            return spec
        return None


class _Alias(Loader):
    """Both paths give the same module object, so its classes are the same classes."""

    def __init__(self, new_path: str) -> None:
        self._new_path = new_path

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_PREFIX + self._new_path)


class _WithOldNames(Loader):
    def __init__(self, loader: Loader | None) -> None:
        self._loader = loader

    def exec_module(self, module: ModuleType) -> None:
        if self._loader:
            module.__loader__ = self._loader
            self._loader.exec_module(module)
        vars(module)["__getattr__"] = lambda name: _look_up(module.__name__, name)


def _look_up(module: str, name: str) -> object:
    new_place = MOVED.get(f"{module.removeprefix(_PREFIX)}:{name}")
    if new_place is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    new_module, _, new_name = new_place.partition(":")
    return getattr(importlib.import_module(_PREFIX + new_module), new_name)


def install() -> None:
    sys.meta_path.insert(0, _Finder())
