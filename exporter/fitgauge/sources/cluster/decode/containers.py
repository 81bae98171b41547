"""A pod's containers: their roles, their amounts and their states."""

import re
from functools import lru_cache
from sys import intern
from typing import NamedTuple

import msgspec

from fitgauge.model.gpus import only_gpus
from fitgauge.model.pod import KILLED, Amounts, Container, ContainerState, Role, Termination
from fitgauge.model.requests import Demand, ResourceList
from fitgauge.model.resources import RESOURCES
from fitgauge.model.sidecars import OTHER, is_istio_gateway, recognise
from fitgauge.sources.cluster.decode.pod_wire import ContainerSpec, ContainerStatus, PodSpec, Process, Resources, Traits
from fitgauge.sources.cluster.decode.wire import Quantities, amounts, held_once, seconds

_LIMIT_RANGER = "kubernetes.io/limit-ranger"
_LIMIT_RANGER_CLAUSE = re.compile(r"(.+) (request|limit) for (?:init )?container (\S+)")
_NO_STATE = ContainerState()
_NO_RESOURCES = Resources()
_encode = msgspec.msgpack.Encoder().encode


class Sized(NamedTuple):
    demand: Demand
    spec: Amounts
    in_force: Amounts


def size(
    spec: Resources | None,
    in_force: Resources | None,
    allocated: Quantities | None,
    *,
    init: bool = False,
    restartable: bool = False,
) -> Sized:
    """Read the resources of a container, or those at pod level."""
    requests, limits, specified = _specified(_encode(spec or _NO_RESOURCES))
    if (not in_force or in_force == spec) and (not allocated or (spec and allocated == spec.requests)):
        reported = requests if in_force or allocated else None
        return Sized(Demand(requests, reported, reported, init, restartable), specified, specified)
    applied_requests = amounts(in_force.requests) if in_force and in_force.requests else None
    applied_limits = amounts(in_force.limits) if in_force else {}
    demand = Demand(requests, amounts(allocated) or None, applied_requests, init, restartable)
    return Sized(
        demand, specified, _amounts_record({**requests, **(applied_requests or {})}, {**limits, **applied_limits})
    )


def read_containers(
    pod: Traits, own_sidecars: tuple[tuple[str, str], ...]
) -> tuple[tuple[Container, ...], list[Demand]]:
    labels, annotations = pod.labels, pod.annotations
    defaulted = defaulted_fields(annotations[_LIMIT_RANGER]) if _LIMIT_RANGER in annotations else {}
    specs = container_specs(pod.spec)
    init_count = len(specs) - len(pod.spec.containers)
    if len({spec.name for spec in specs}) < len(specs):
        raise ValueError("two containers have the same name")
    known = [
        None if _is_gateway(spec.name, process, pod) else recognise(spec.name, labels, annotations, own_sidecars)
        for spec, process in zip(specs, pod.processes, strict=True)
    ]
    if pod.spec.containers and all(known[init_count:]):
        # Something must be the application: a standalone collector or ztunnel has a sidecar's name.
        main = min(range(init_count, len(specs)), key=lambda index: specs[index].name == "istio-proxy")
        known[main] = None

    containers, demands = [], []
    for index, (spec, product) in enumerate(zip(specs, known, strict=True)):
        init = index < init_count
        restartable = init and spec.restart_policy == "Always"
        role: Role = "init" if init and not restartable else "sidecar" if restartable or product else "app"
        in_force, allocated = pod.reported.get(spec.name, (None, None))
        sized = size(spec.resources, in_force, allocated, init=init, restartable=restartable)
        demands.append(sized.demand)
        containers.append(
            Container(
                intern(spec.name),
                role,
                sized.spec,
                sized.in_force,
                sidecar=(product.product if product else OTHER) if role == "sidecar" else "",
                in_init_list=init,
                injected=bool(product and product.injected),
                defaulted=defaulted.get(spec.name, ()),
                runtime=pod.processes[index].runtime,
                gpus=only_gpus(sized.demand.spec.items()),
                start_seconds=_start_seconds(spec),
            )
        )
    return held_once(tuple(map(held_once, containers))), demands


def container_specs(spec: PodSpec) -> list[ContainerSpec]:
    return (spec.init_containers or []) + spec.containers


def _start_seconds(spec: ContainerSpec) -> float | None:
    """Until the last try, if the first comes straight after the delay. A startup probe holds the liveness probe off."""
    if not (probe := spec.startup_probe or spec.liveness_probe):
        return None
    period, tries = probe.period_seconds or 10, probe.failure_threshold or 3  # the API server reads 0 as unset
    return max((probe.initial_delay_seconds or 0) + period * (tries - 1), period, 1)


def read_state(status: ContainerStatus | None, *, was_stopped: bool) -> ContainerState:
    """A container that the kubelet stops, and that outlasts the grace period, gets exit code 137 too."""
    if status is None:
        return _NO_STATE
    state = status.state
    endings = [
        Termination(intern(each.terminated.reason), seconds(each.terminated.finished_at), each.terminated.exit_code)
        for each in (state, status.last_state)
        if each and each.terminated
    ]
    if not endings and state and state.running:
        return ContainerState(seconds(state.running.started_at), status.restart_count)
    previous = status.last_state and status.last_state.terminated
    by_itself = endings[1:] if was_stopped and state and state.terminated else endings
    return ContainerState(
        started_at=seconds(state.running.started_at) if state and state.running else None,
        restarts=status.restart_count,
        waiting_reason=intern(state.waiting.reason) if state and state.waiting else "",
        last_termination=endings[0] if endings else None,
        last_oom_at=next((ending.finished_at for ending in endings if ending.reason == "OOMKilled"), None),
        last_killed_at=next((each.finished_at for each in by_itself if _is_bare_kill(each)), None),
        restarted_at=seconds(previous.finished_at) if previous and status.restart_count else None,
    )


def _is_bare_kill(ending: Termination) -> bool:
    return ending.exit_code == KILLED and ending.reason in ("Error", "")


@lru_cache(maxsize=256)
def defaulted_fields(annotation: str) -> dict[str, tuple[str, ...]]:
    """From LimitRanger's note: for each container, the fields of Amounts that it filled."""
    fields: dict[str, tuple[str, ...]] = {}
    for clause in annotation.removeprefix("LimitRanger plugin set: ").split("; "):
        if len(clause) < 1000 and (match := _LIMIT_RANGER_CLAUSE.fullmatch(clause.strip())):
            resources, side, container = match.groups()
            filled = (f"{name}_{side}" for name in resources.split(", ") if name in RESOURCES)
            fields[container] = (*fields.get(container, ()), *filled)
    return fields


def _is_gateway(name: str, process: Process, pod: Traits) -> bool:
    return name == "istio-proxy" and is_istio_gateway(pod.labels, pod.annotations, ["proxy", process.istio_mode])


@lru_cache(maxsize=1024)  # a cluster has few sizes, and parsing each anew took a sixth of the time for a new shape
def _specified(encoded: bytes) -> tuple[ResourceList, ResourceList, Amounts]:
    spec = msgspec.msgpack.decode(encoded, type=Resources)
    requests, limits = amounts(spec.requests), amounts(spec.limits)
    return requests, limits, _amounts_record(requests, limits)


def _amounts_record(requests: ResourceList, limits: ResourceList) -> Amounts:
    return held_once(Amounts.of(requests, limits))
