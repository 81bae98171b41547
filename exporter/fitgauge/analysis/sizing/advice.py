"""Recommended requests for every workload container, and what following them would free."""

from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fitgauge.analysis.changes import find_rollbacks
from fitgauge.analysis.sizing import platforms
from fitgauge.analysis.sizing.admission import Admission
from fitgauge.analysis.sizing.cautions import Caution
from fitgauge.analysis.sizing.needs import Evidence, Need, Needs, list_needs, weigh_evidence
from fitgauge.analysis.sizing.preferences import PreferenceFinder, Preferences
from fitgauge.analysis.sizing.proposal import PodFacts, Policies
from fitgauge.analysis.sizing.recommendation import Growth, Recommendation, growth_of, is_raise, recommend
from fitgauge.analysis.sizing.replicas import MinReplicas, fewest_replicas
from fitgauge.analysis.sizing.room import Raised, Room
from fitgauge.analysis.sizing.rules import size_pod
from fitgauge.analysis.sizing.subjects import Subjects, labels_by_workload
from fitgauge.analysis.sizing.surroundings import Surroundings
from fitgauge.analysis.tables import Tables
from fitgauge.history.layout import Key
from fitgauge.history.ledger import Entry
from fitgauge.history.summary import Past
from fitgauge.model.arrays import Bools, Floats, count_by, ints, sum_by
from fitgauge.model.platforms import FARGATE
from fitgauge.model.pod import PodShape
from fitgauge.model.resources import AXIS, CPU, DECLARED, RESOURCES
from fitgauge.model.settings import Settings
from fitgauge.model.workload import Workload, WorkloadContainer


class Sized(NamedTuple):
    shape: PodShape  # held so that its id is not reused
    inputs: tuple[list[Need], list[Preferences], Policies]
    recommendations: tuple[Recommendation, ...]
    growth: list[Growth]
    fewest_replicas: MinReplicas | None
    effects: bytes  # of the recommendations, packed so that all pods' become one array without a visit to each number


@dataclass(frozen=True, slots=True)
class Advice:
    keys: list[WorkloadContainer]  # those of Tables, then those of workloads that have no pod now
    recommendations: list[Recommendation]  # for each key, from its newest pod
    evidence: Evidence  # this and the next: for each key
    needs: Needs
    subjects: Subjects
    preferences: list[
        list[Preferences]
    ]  # this and the next two: for each of the subjects' shapes, which begin with the cohorts
    sized: list[Sized]
    by_shape: list[tuple[Recommendation, ...]]
    by_cohort: list[tuple[Recommendation, ...]]
    frees: Floats  # this and the next: with a row for each resource, for each of Roster.specs
    takes: Floats
    reclaimable: dict[str, Floats]  # by resource, for each of Tables.groups
    missing: dict[str, Floats]
    vertical_autoscalers: dict[Workload, str]  # the update mode, of those that act
    history_rows: int = 0
    history_dropped: int = 0
    fewest_replicas: dict[int, MinReplicas] = field(default_factory=dict)  # by cohort; budgets are yet to have a say

    def oversize_allowed(self) -> set[Workload]:
        """The workloads that say they are idle by design."""
        pairs = zip(self.keys, self.recommendations, strict=True)
        return {key.workload for key, each in pairs if each.preferences.oversize_allowed}


def advise(
    tables: Tables,
    subjects: Subjects,
    past: Past,
    ledger: Mapping[Key, Entry],
    settings: Settings,
    earlier: Advice | None,
) -> Advice:
    """A pod is sized again only when what the rules read has moved since `earlier`."""
    shapes, workloads, _, keys, _, spec_key, newest_spec = subjects
    newest = newest_spec.tolist()
    preferences = _preferences(tables, subjects, settings, earlier)
    profiles = [each.profile for own in preferences for each in own]
    evidence = weigh_evidence(tables, keys, past, settings.advice, [profiles[at] for at in newest])
    surroundings, admission = Surroundings(tables, find_rollbacks(ledger, tables.snapshot.time)), Admission(tables)
    policies = [admission.add_to(surroundings.of(w), w, shape) for shape, w in zip(shapes, workloads, strict=True)]
    sizes = ints(list(map(len, preferences)))

    def of_any_pod(by_shape: list[bool]) -> Bools:
        return count_by(spec_key, np.repeat(np.array(by_shape, dtype=bool), sizes), len(keys)) > 0

    needs = list_needs(
        tables,
        keys,
        past,
        evidence,
        ledger,
        scaled=of_any_pod([bool(each.targets) for each in policies]),
        on_fargate=of_any_pod([each.platform == FARGATE for each in policies]),
        earlier=earlier.needs if earlier else None,
    )
    by_spec, ends = [needs.records[at] for at in spec_key.tolist()], np.cumsum(sizes).tolist()
    # The shapes are held, so their ids are not reused.
    cache = {id(each.shape): each for each in earlier.sized} if earlier else {}
    sized = []
    for shape, preferred, around, end in zip(shapes, preferences, policies, ends, strict=True):
        inputs = by_spec[end - len(preferred) : end], preferred, around
        known = cache.get(id(shape))
        if known is None or known.inputs != inputs:
            known = cache[id(shape)] = _size(shape, inputs)
        sized.append(known)
    by_shape = _within_room(tables, workloads, sized, settings.packing.headroom)

    advised, by_cohort = [each for own in by_shape for each in own], by_shape[: len(tables.shapes)]
    pairs = zip(sized, by_cohort, strict=False)
    effects = b"".join([each.effects if own is each.recommendations else _effects(own) for each, own in pairs])
    frees, takes = np.frombuffer(effects).reshape(-1, 2, len(RESOURCES)).transpose(1, 2, 0)
    return Advice(
        keys,
        [advised[at] for at in newest],
        evidence,
        needs,
        subjects,
        preferences,
        sized,
        by_shape,
        by_cohort,
        frees,
        takes,
        reclaimable=_sum_by_group(tables, frees),
        missing=_sum_by_group(tables, takes),
        vertical_autoscalers=surroundings.update_modes(workloads),
        fewest_replicas={at: each.fewest_replicas for at, each in enumerate(sized) if each.fewest_replicas},
    )


def _preferences(
    tables: Tables, subjects: Subjects, settings: Settings, earlier: Advice | None
) -> list[list[Preferences]]:
    """For each shape. Unless a rule reads labels, they follow from the shape and its keys."""
    finder = PreferenceFinder(settings.advice)
    labels = labels_by_workload(tables) if finder.reads_labels else {}
    known: dict[int, tuple[object, list[Preferences]]] = {}
    if earlier and not finder.reads_labels:
        before = earlier.subjects
        known = dict(zip(map(id, before.shapes), zip(before.shape_keys, earlier.preferences, strict=True), strict=True))
    found = []
    for shape, keys, workload in zip(subjects.shapes, subjects.shape_keys, subjects.workloads, strict=True):
        own = known.get(id(shape))
        found.append(own[1] if own and own[0] == keys else finder.find(shape, keys, labels.get(workload, ())))
    return found


def _size(shape: PodShape, inputs: tuple[list[Need], list[Preferences], Policies]) -> Sized:
    sizes = [size_pod(PodFacts(shape, *inputs, resource)) for resource in DECLARED.values()]
    advice = recommend(shape, platforms.fit(sizes, PodFacts(shape, *inputs, CPU)), inputs[1])
    return Sized(shape, inputs, advice, growth_of(shape, advice), fewest_replicas(shape, *inputs), _effects(advice))


def _effects(advice: tuple[Recommendation, ...]) -> bytes:
    return array("d", [amount for each in advice for amount in (*each.frees, *each.takes)]).tobytes()


def _within_room(
    tables: Tables, workloads: list[Workload], sized: list[Sized], headroom: float
) -> list[tuple[Recommendation, ...]]:
    """Where a CPU limit has no room to rise, the pod in `sized` is sized again without that."""
    raised: dict[tuple[Workload, str], list[int]] = defaultdict(list)
    for position, each in enumerate(sized):
        for growth in each.growth:
            raised[workloads[position], growth.resource].append(position)

    def claim(workload: Workload, resource: str) -> Caution | None:
        asked = [
            Raised(sized[at].shape, at if at < len(tables.shapes) else None, growth, sized[at].inputs[2].max_replicas)
            for at in raised[workload, resource]
            for growth in sized[at].growth
            if growth.resource == resource
        ]
        return room.claim(workload, asked) if asked else None

    def is_urgent(own: tuple[Workload, str]) -> bool:
        cautions = {name for at in raised[own] for each in sized[at].recommendations for name in each.cautions}
        return not cautions.isdisjoint(("OomKilled", "Rollback"))

    by_shape, room = [each.recommendations for each in sized], Room(tables, headroom)
    for workload, resource in sorted(raised, key=lambda own: (not is_urgent(own), own)):
        positions, refusal = raised[workload, resource], claim(workload, resource)
        if refusal and resource == "cpu" and any(need.throttling for at in positions for need in sized[at].inputs[0]):
            for at in positions:
                needs, preferences, policies = sized[at].inputs
                needs = [replace(each, throttling=None) for each in needs]
                sized[at] = _size(sized[at].shape, (needs, preferences, policies))
                by_shape[at] = sized[at].recommendations
            refusal = claim(workload, resource)
        if refusal:
            for at in positions:
                by_shape[at] = _without_raise(sized[at], by_shape[at], refusal)
    return by_shape


def _without_raise(sized: Sized, advice: tuple[Recommendation, ...], refusal: Caution) -> tuple[Recommendation, ...]:
    resource = refusal.resource
    _, preferences, policies = sized.inputs
    in_one_sum = any(target.resource == resource for target in policies.targets or ())  # a cut may rest on the raise
    by_resource = [[each.size(name) for each in advice] for name in RESOURCES]
    by_resource[AXIS[resource]] = [
        size.withhold(refusal.name, **refusal.figures)
        if is_raise(each, resource) or (in_one_sum and not size.withheld)
        else size
        for each, size in zip(advice, by_resource[AXIS[resource]], strict=True)
    ]
    return recommend(sized.shape, platforms.fit(by_resource, PodFacts(sized.shape, *sized.inputs, CPU)), preferences)


def _sum_by_group(tables: Tables, by_spec: Floats) -> dict[str, Floats]:
    amounts = by_spec[:, tables.containers.spec]
    return {name: sum_by(tables.containers.group, amounts[AXIS[name]], len(tables.groups)) for name in RESOURCES}
