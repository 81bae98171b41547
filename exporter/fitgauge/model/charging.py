"""What the scheduler would charge for a pod if some of its containers had other requests."""

from collections.abc import Mapping

from fitgauge.model.pod import PodShape
from fitgauge.model.requests import Demand, spec_total


def charge_with(shape: PodShape, resource: str, requests: Mapping[str, float | None]) -> float:
    """`requests` is by container name. The other containers keep the request in force."""
    pod_level, overhead = shape.pod_level.request(resource), shape.overhead.of(resource)
    amounts = [requests.get(each.name, each.in_force.request(resource)) or 0.0 for each in shape.containers]
    if pod_level is None and all(each.role != "init" for each in shape.containers):  # a plain sum, and far quicker
        return round(sum(amounts) + overhead, 9)
    demands = [
        Demand(
            {resource: amount},
            init=container.in_init_list,
            restartable=container.role == "sidecar",
        )
        for container, amount in zip(shape.containers, amounts, strict=True)
    ]
    return spec_total(demands, {} if pod_level is None else {resource: pod_level}, {resource: overhead})[resource]


def split_among_containers(shape: PodShape, amount: float, moves: Mapping[str, float]) -> dict[str, float]:
    """Share a change in the pod's charge among the containers whose requests moved, in proportion."""
    running = {each.name: moves[each.name] for each in shape.containers if each.role != "init" and each.name in moves}
    weights = running if any(running.values()) else moves
    total = sum(weights.values())
    return {name: round(amount * weights.get(name, 0.0) / total, 9) if total else 0.0 for name in moves}
