"""From the exact advice to what is written: only the moves outside the dead band, and those as round numbers.

    advised 1031Mi, now 4Gi     ->  1088Mi
    advised 1031Mi, now 1139Mi  ->  1139Mi

Rounding only ever goes up, so it can cross a ceiling and never a floor. Where it would, the exact value is written.
This runs when records are asked for, and not in each tick.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from fitgauge.analysis.sizing import dead_band, horizontal, limit_ranges, platforms, threads
from fitgauge.analysis.sizing.advice import Advice, Sized
from fitgauge.analysis.sizing.equal import reason_to_be_equal
from fitgauge.analysis.sizing.pod_size import PodSize
from fitgauge.analysis.sizing.proposal import Facts, PodFacts, Size
from fitgauge.analysis.sizing.recommendation import Recommendation, growth_of
from fitgauge.analysis.sizing.room import Raised, Room
from fitgauge.analysis.tables import Tables
from fitgauge.model.record import Record
from fitgauge.model.resources import AXIS, COMPUTE, CPU, DECLARED
from fitgauge.model.workload import ON_EVERY_NODE, Workload, WorkloadContainer


class Planned(Record, frozen=True, omit_defaults=True):
    """One resource of one container, before any brake. A value may be the one in force; None is not ours to set."""

    request: float | None = None
    limit: float | None = None
    max_ratio: float | None = None  # of the limit to the request, for whoever holds back one of the two
    pod_size: PodSize | None = None  # on Fargate or Autopilot, for whoever holds back a part of the pod


def plan(tables: Tables, advice: Advice, headroom: float) -> dict[WorkloadContainer, dict[str, Planned]]:
    """By resource, for each container as its workload's newest pod has it."""
    subjects, planned = advice.subjects, defaultdict[WorkloadContainer, dict[str, Planned]](dict)
    rows = {key: row for row, key in enumerate(advice.keys)}
    tight = _without_room_to_round(tables, advice, headroom)
    newest = set({key: at for at in subjects.oldest_first for key in subjects.shape_keys[at]}.values())
    for position in filter(newest.__contains__, subjects.oldest_first):
        keys, sized = subjects.shape_keys[position], advice.sized[position]
        for name, resource in DECLARED.items():
            sizes = [each.size(name) for each in advice.by_shape[position]]
            bases = [float(advice.evidence.basis[AXIS[name], rows[key]]) for key in keys]
            has_room = (subjects.workloads[position], name) not in tight
            own = _plan_pod(PodFacts(sized.shape, *sized.inputs, resource), sizes, bases, has_room)
            for key, each in zip(keys, own, strict=True):
                planned[key][name] = each
        if sized.inputs[2].platform:
            _keep_to_a_size(sized, advice.by_shape[position], [planned[key] for key in keys])
    return planned


def _keep_to_a_size(sized: Sized, advice: Sequence[Recommendation], planned: list[dict[str, Planned]]) -> None:
    """The dead band and rounding go by one value. Where they would leave the size, the whole advice is written."""
    by_resource = [[each.size(name) for each in advice] for name in DECLARED]
    exact = platforms.pod_size(by_resource, PodFacts(sized.shape, *sized.inputs, CPU))
    if exact is None:
        return
    pairs = {each.container.name: (each, own) for each, own in zip(advice, planned, strict=True)}
    pod_size = exact.wanting(
        {
            each.name: tuple(
                now if wanted == now else pairs[each.name][1][name].request or now
                for name, now, wanted in zip(COMPUTE, each.now, each.wanted, strict=True)
            )
            for each in exact.shares
        }
    )
    moves = any(each.wanted != each.now for each in pod_size.shares)
    is_whole = moves and not (pod_size.compute_class and pod_size.is_admitted)
    for each, own in (pairs[share.name] for share in exact.shares):
        for name in COMPUTE:
            if is_whole and (size := each.size(name)).sets_request:
                own[name] = replace(own[name], request=size.request, limit=size.limit)
            own[name] = replace(own[name], pod_size=exact if is_whole else pod_size)


def _plan_pod(pod: PodFacts, sizes: Sequence[Size], bases: Sequence[float], has_room: bool) -> list[Planned]:
    def planned(*, round_raises: bool) -> list[Planned]:
        return [
            _plan(size, Facts(pod, at), 0 if math.isnan(basis) else basis, round_raises)
            for at, (size, basis) in enumerate(zip(sizes, bases, strict=True))
        ]

    rounded = planned(round_raises=has_room)
    if limit_ranges.pod_admits(pod, [(each.request, each.limit) for each in rounded]):
        return rounded
    return planned(round_raises=False)


def _plan(size: Size, facts: Facts, basis: float, round_raises: bool) -> Planned:
    if size.withheld:
        return Planned()
    advised = size.request if size.sets_request else None
    request = advised and (advised if dead_band.request_moves(size, facts, basis) else facts.request)
    limit_moves = size.limit and dead_band.limit_moves(size, facts, request or facts.request)
    limit = size.limit and (size.limit if limit_moves else facts.limit)
    allowed = limit_ranges.strictest(facts.pod)

    def rounded(amount: float | None, now: float, most: float) -> float | None:
        if not amount or amount == now or (amount > now and not round_raises) or _is_someones_own(size, facts, amount):
            return amount
        return number if (number := facts.resource.round_number(amount)) <= most else amount

    # A CPU limit is advised at the most that it may rise to.
    round_limit = limit if facts.resource.compressible else rounded(limit, facts.limit, allowed.most)
    ceiling = math.inf if size.removes_limit else round_limit or facts.limit or math.inf
    is_equal = facts.guaranteed or (bool(reason_to_be_equal(facts)) and advised == (size.limit or facts.limit))
    if not is_equal and facts.container.in_force.limits().keys() >= set(COMPUTE):
        ceiling -= facts.resource.step  # a request at its limit could make the pod Guaranteed
    round_request = rounded(request, facts.request, min(ceiling, allowed.most, _most(size, facts)))
    ratio = 1.0 if is_equal else allowed.ratio
    for each in ((round_request, round_limit), (round_request, limit), (request, limit), (advised, size.limit)):
        if is_admissible(each[0] or facts.request, 0 if size.removes_limit else each[1] or facts.limit, ratio):
            return Planned(*each, ratio if ratio < math.inf else None)
    return Planned(round_request, round_limit)  # not even the advice mends what it has


def is_admissible(request: float, limit: float, max_ratio: float) -> bool:
    return not limit or request <= limit <= round(request * max_ratio, 9)


def _is_someones_own(size: Size, facts: Facts, amount: float) -> bool:
    """What it had before a harmful cut, or what its template has, is put back as it was."""
    template, name = facts.in_template, facts.resource.name
    in_template = (template.spec.request(name), template.spec.limit(name)) if template else ()
    return "Rollback" in size.cautions or ("TemplateAhead" in size.cautions and amount in in_template)


def _most(size: Size, facts: Facts) -> float:
    if size.bound_by == "InitContainer":  # more would raise the pod's charge
        return size.request or 0
    cap = facts.preferences.most.get(facts.resource.name) or math.inf
    return min(cap, horizontal.highest_request(facts), threads.highest_request(facts))


def _without_room_to_round(tables: Tables, advice: Advice, headroom: float) -> set[tuple[Workload, str]]:
    """The exact raises fit the nodes and the quotas together. If a round one does not, its rivals stay exact too."""
    raised: dict[tuple[Workload, str], list[Raised]] = defaultdict(list)
    for position, (sized, own) in enumerate(zip(advice.sized, advice.by_shape, strict=True)):
        cohort = position if position < len(tables.shapes) else None
        for growth in growth_of(sized.shape, own, rounded=True) if sized.growth else ():
            claim = advice.subjects.workloads[position], growth.resource
            raised[claim].append(Raised(sized.shape, cohort, growth, sized.inputs[2].max_replicas))
    room = Room(tables, headroom)
    refused = {claim for claim, own in raised.items() if room.claim(claim[0], own)}
    # A refused claim took nothing from the room, though its exact raise will.
    quotas = {quota.namespace for quota in tables.snapshot.quotas or ()}
    namespaces = {(each.namespace, name) for each, name in refused if each.namespace in quotas}
    on_every_node = {name for each, name in refused if each.kind in ON_EVERY_NODE}
    return {
        (each, name)
        for each, name in raised
        if (each, name) in refused
        or (each.namespace, name) in namespaces
        or (each.kind in ON_EVERY_NODE and name in on_every_node)
    }
