"""Whether a store's series are of several clusters, and which matchers select this one's."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from fitgauge.sources.prometheus.promql import equal, one_of
from fitgauge.sources.prometheus.sample import Sample
from fitgauge.sources.prometheus.writers import Proof, Sighting, Writer, clash, proof_in

OF_A_CONTAINER = ("namespace", "pod", "container", "id", "name", "image", "uid")
_NOT_OF_A_CLUSTER = frozenset({*OF_A_CONTAINER, "__name__", "node", "instance"})
# Not a copy of an object's label, such as cnpg_io_cluster.
_NAMES_A_CLUSTER = re.compile(r"(?!\w*_(io|com|dev|org|sh)_)\w*cluster_?(name|id|uid)?", re.IGNORECASE)


@dataclass(frozen=True)
class Verdict:
    several_clusters: bool = False
    selector: str = ""  # of several, for this one; empty if nothing proves which that is
    label: str = ""  # that tells them apart
    pins: str = ""  # matchers that keep out a cluster which was not seen, or joins later

    @property
    def is_mixture(self) -> bool:
        return self.several_clusters and not self.selector

    @property
    def matchers(self) -> str:
        return ",".join(filter(None, (self.selector, self.pins)))


def names_a_cluster(label: str) -> bool:
    return bool(_NAMES_A_CLUSTER.fullmatch(label))


def judge(sightings: Sequence[Sighting], sample: Sample, *, only_by_name: bool = False) -> Verdict:
    """With `only_by_name`, labels whose names say nothing of clusters are passed over."""
    matchers: dict[str, str] = {}
    for label in _likeliest_first(sightings, sample):
        if only_by_name and not names_a_cluster(label):
            continue
        writers = _by_value(label, sightings, sample)
        if len(kept := _own_values(label, writers, sample)) < len(writers):
            if not kept:
                return Verdict(several_clusters=True, label=label)
            sightings = [each for value in kept for each in writers[value].sightings]
            matchers[label] = _matcher(label, _spellings(label, sightings))
    rest = Writer(sightings, sample) if sightings and not only_by_name else None
    if rest and ((rest.has_own_nodes and rest.has_many_strangers) or clash(sightings, sightings, by_path=False)):
        return Verdict(several_clusters=True)
    current = [each.labels.keys() for each in sightings if int(sample.time) in each.times]
    pins = [
        one_of(label, sorted({"", *_spellings(label, sightings)}))
        for label in sorted(current[0] if current else ())
        if names_a_cluster(label) and label not in matchers and all(label in each for each in current)
    ]
    return Verdict(bool(matchers), ",".join(matchers.values()), next(iter(matchers), ""), ",".join(pins))


def _likeliest_first(sightings: Sequence[Sighting], sample: Sample) -> list[str]:
    """The labels that have several values, but are the same for all the pods that are known to be ours."""
    labels = {label for each in sightings for label in each.labels if "replica" not in label} - _NOT_OF_A_CLUSTER
    proofs = [(each, proof_in(each, sample)) for each in sightings if int(sample.time) in each.times]
    best = max((proof for _, proof in proofs), default=Proof.NONE)
    own = [each for each, proof in proofs if proof == best >= Proof.PODS]
    ranked = []
    for label in labels:
        of_containers = defaultdict(set)
        for each in own:
            of_containers[each.container].add(_value(each, label))
        values = {_value(each, label) for each in sightings}
        may_be_namesakes = names_a_cluster(label) and best < Proof.UID
        if len(values) > 1 and (not own or may_be_namesakes or set.intersection(*of_containers.values())):
            # `job` would not fit the series of kube-state-metrics.
            ranked.append(
                (not names_a_cluster(label), _may_be_a_nodes(values, sample), label == "job", len(values), label)
            )
    return [each[-1] for each in sorted(ranked)]


def _own_values(label: str, writers: dict[str, Writer], sample: Sample) -> list[str]:
    """All, unless some are another cluster's. None, if nothing proves which are this one's."""
    if len(writers) < 2:
        return list(writers)
    anchor = max(writers, key=lambda value: (writers[value].proof, writers[value].is_current, value))
    ours = writers[anchor]
    is_a_nodes = not names_a_cluster(label) and _may_be_a_nodes([anchor], sample)

    def is_foreign(value: str) -> bool:
        other, both_set = writers[value], bool(anchor and value)
        together, linked = ours.times & other.times, ours.is_linked_to(other)
        if other.proof == Proof.UID:
            return False
        if names_a_cluster(label) and both_set:
            return bool(together) or not (linked or other.proof >= Proof.PODS)  # or else it was renamed
        if not ours.cgroups & other.cgroups and clash(ours.sightings, other.sightings, by_path=True):
            return True
        if linked or other.proof or not ours.proof:
            return False
        if other.has_many_strangers and ours.has_own_nodes:
            return True
        # What is left looks like a node pool that is gone, unless the label is none of a node's.
        is_clusterwide = both_set and not is_a_nodes and bool(sample.nodes or not other.nodes)
        return len(together) > 1 and (names_a_cluster(label) or is_clusterwide)

    foreign = [writers[value] for value in writers if value != anchor and is_foreign(value)]
    if not foreign:
        return list(writers)
    # A zone's label would also cut off this cluster's past in other zones.
    if is_a_nodes or any(each.proof >= ours.proof for each in foreign):
        return []
    kept = [value for value, each in writers.items() if each not in foreign]
    if anchor and "" in kept and not all(len(writers[""].times & each.times) > 1 for each in foreign):
        kept.remove("")  # the others may have written without the label too
    return kept


def _by_value(label: str, sightings: Sequence[Sighting], sample: Sample) -> dict[str, Writer]:
    groups = defaultdict(list)
    for each in sightings:
        groups[_value(each, label)].append(each)
    return {value: Writer(own, sample) for value, own in groups.items()}


def _may_be_a_nodes(values: Collection[str], sample: Sample) -> bool:
    return any(value in sample.node_label_values for value in values if value)


def _value(sighting: Sighting, label: str) -> str:
    return sighting.labels.get(label, "").lower()


def _spellings(label: str, sightings: Sequence[Sighting]) -> list[str]:
    return sorted({each.labels.get(label, "") for each in sightings})


def _matcher(label: str, values: Sequence[str]) -> str:
    return equal(label, values[0]) if len(values) == 1 else one_of(label, values)
