"""Recommended requests for every workload container, and what following them would free."""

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
from fitgauge.analysis.sizing.needs import Evidence, Need, list_needs, weigh_evidence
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
from fitgauge.model.arrays import Floats, sum_by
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


@dataclass(frozen=True, slots=True)
class Advice:
    keys: list[WorkloadContainer]  # those of Tables, then those of workloads that have no pod now
    recommendations: list[Recommendation]  # for each key, from its newest pod
    evidence: Evidence  # this and the next: for each key
    needs: list[Need]
    subjects: Subjects
    sized: list[Sized]  # this and the next: for each of the subjects' shapes, which begin with the cohorts
    by_shape: list[tuple[Recommendation, ...]]
    by_cohort: list[tuple[Recommendation, ...]]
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


# By the id of a shape. A pod is sized again only when what the rules read has moved.
SizingCache = dict[int, Sized]


def advise(
    tables: Tables,
    subjects: Subjects,
    past: Past,
    ledger: Mapping[Key, Entry],
    settings: Settings,
    earlier: SizingCache,
) -> tuple[Advice, SizingCache]:
    shapes, workloads, shape_keys, keys, oldest_first = subjects
    finder = PreferenceFinder(settings.advice)
    labels = labels_by_workload(tables) if finder.reads_labels else {}
    preferences = [
        finder.find(shape, own, labels.get(w, ())) for shape, own, w in zip(shapes, shape_keys, workloads, strict=True)
    ]
    profile_of = {k: p.profile for at in oldest_first for k, p in zip(shape_keys[at], preferences[at], strict=True)}
    evidence = weigh_evidence(tables, keys, past, settings.advice, [profile_of[key] for key in keys])
    need_of = dict(zip(keys, list_needs(tables, keys, past, evidence, ledger), strict=True))

    surroundings, admission = Surroundings(tables, find_rollbacks(ledger, tables.snapshot.time)), Admission(tables)
    cache: SizingCache = {}
    sized = []
    for shape, own, preferred, workload in zip(shapes, shape_keys, preferences, workloads, strict=True):
        inputs = [need_of[key] for key in own], preferred, admission.add_to(surroundings.of(workload), workload, shape)
        known = cache.get(id(shape)) or earlier.get(id(shape))
        cache[id(shape)] = known if known and known.inputs == inputs else _size(shape, inputs)
        sized.append(cache[id(shape)])
    by_shape = _within_room(tables, workloads, sized, settings.packing.headroom)

    newest: dict[WorkloadContainer, Recommendation] = {}
    for position in oldest_first:
        newest.update(zip(shape_keys[position], by_shape[position], strict=True))
    by_cohort = by_shape[: len(tables.shapes)]
    advice = Advice(
        keys,
        [newest[key] for key in keys],
        evidence,
        list(need_of.values()),
        subjects,
        sized,
        by_shape,
        by_cohort,
        reclaimable=_sum_by_group(tables, [each.frees for own in by_cohort for each in own]),
        missing=_sum_by_group(tables, [each.takes for own in by_cohort for each in own]),
        vertical_autoscalers=surroundings.update_modes(workloads),
        fewest_replicas={at: each.fewest_replicas for at, each in enumerate(sized) if each.fewest_replicas},
    )
    return advice, cache


def _size(shape: PodShape, inputs: tuple[list[Need], list[Preferences], Policies]) -> Sized:
    sizes = [size_pod(PodFacts(shape, *inputs, resource)) for resource in DECLARED.values()]
    recommendations = recommend(shape, platforms.fit(sizes, PodFacts(shape, *inputs, CPU)), inputs[1])
    return Sized(shape, inputs, recommendations, growth_of(shape, recommendations), fewest_replicas(shape, *inputs))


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


def _sum_by_group(tables: Tables, by_spec: list[tuple[float, ...]]) -> dict[str, Floats]:
    amounts = np.array(by_spec).reshape(-1, len(RESOURCES))[tables.containers.spec]
    return {name: sum_by(tables.containers.group, amounts[:, AXIS[name]], len(tables.groups)) for name in RESOURCES}
