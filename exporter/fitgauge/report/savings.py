"""What the scheduler charges a workload less than before, and each container's share of that."""

import math
from collections.abc import Iterator

from fitgauge.analysis.workload_pods import Replicas, WorkloadPods
from fitgauge.model.resources import RESOURCES
from fitgauge.report.model import Part, amount_key
from fitgauge.report.money import SAVING
from fitgauge.report.sums import UNKNOWN

_CAUSES = ("saved", "scaled_away", "removed")


def pool_savings(old: WorkloadPods, new: WorkloadPods, pool: str) -> Part:
    was, now = old.pools.get(pool, Replicas()), new.pools.get(pool, Replicas())
    in_both = old.whole.replicas and new.whole.replicas
    earlier = was if was.replicas else old.whole
    sums: dict[str, float] = {}
    for resource in RESOURCES:
        # Today's replicas, had they kept the old size.
        unresized = earlier.each(resource) * now.replicas if in_both else 0
        resized = unresized - now.charge[resource] if in_both else 0
        rest = was.charge[resource] - now.charge[resource] - resized
        amounts = {"saved": resized, "scaled_away": rest if in_both else 0, "removed": 0 if in_both else rest}
        amounts |= {"scheduled_before": was.charge[resource], "scheduled_after": now.charge[resource]}
        sums |= {amount_key(resource, name): float(value) for name, value in amounts.items()}
    price = now.price or was.price
    if not price:
        return {**sums, SAVING.key: UNKNOWN if pool else 0.0}
    freed = earlier.billed / earlier.replicas * now.replicas - now.billed if in_both else (0, 0)
    worth = float(price.monthly(*freed))
    return {**sums, SAVING.key: UNKNOWN if math.isnan(worth) else worth}


def container_savings(
    old: WorkloadPods, new: WorkloadPods, pool: str, savings: Part, names: list[str]
) -> Iterator[Part]:
    running = [name for name in names if role_of(name, old, new) != "init"]
    shares: dict[str, dict[str, float]] = {}
    for resource in RESOURCES:
        cuts = {name: old.mean_request(name, resource) - new.mean_request(name, resource) for name in names}
        sizes = {name: (old if old.whole.replicas else new).mean_request(name, resource) for name in names}
        for cause in _CAUSES:
            shares[amount_key(resource, cause)] = _shares(cuts if cause == "saved" else sizes, running)
    shares[SAVING.key] = shares["cpu_saved_cores" if savings["cpu_saved_cores"] else "memory_saved_bytes"]
    was, now = (side.pools.get(pool, Replicas()).containers for side in (old, new))
    for name in names:
        part: Part = {"container": name, "replicas_before": was[name], "replicas_after": now[name]}
        for key, share in shares.items():
            whole = savings[key]
            part[key] = whole * share.get(name, 0.0) if isinstance(whole, float) else whole
        yield part


def role_of(name: str, old: WorkloadPods, new: WorkloadPods) -> str | None:
    forms = new.containers.get(name) or old.containers.get(name)
    return forms[0][0].role if forms else None


def _shares(weights: dict[str, float], running: list[str]) -> dict[str, float]:
    """A pod's charge is no sum of its containers', so it is shared out: among the running ones if any moved."""
    for names in (running, list(weights)):
        if whole := round(sum(weights[name] for name in names), 9):
            return {name: weights[name] / whole for name in names}
    return dict.fromkeys((running or list(weights))[:1], 1.0)
