"""What could go wrong with each change, so that the reviewer reads the riskiest first."""

from collections.abc import Callable
from typing import NamedTuple

from fitgauge.analysis.records import ContainerRecord
from fitgauge.analysis.sizing.cautions import HIGH
from fitgauge.gitops.editing import Edited
from fitgauge.manifests.containers import Field
from fitgauge.model.resources import DECLARED, MI, Resource
from fitgauge.report.explain import what_was_seen
from fitgauge.report.units import in_words, show

# A cut of less than this on one replica is no outage, even if it is wrong.
_LARGE_CUT = {"cpu": 0.25, "memory": 256 * MI}
_VERY_LARGE = 32  # in `_weight`: some 10 cores or 10Gi, of not much more
_BURST = 2  # times the new request
_MAY_GROW = {"HeapOverRequest": "heap", "CacheOverRequest": "cache"}


class Move(NamedTuple):
    """Of one resource of a container that runs. An amount that is not set is 0."""

    edited: Edited
    record: ContainerRecord
    resource: Resource
    old: float
    new: float
    old_limit: float
    new_limit: float

    @property
    def cautions(self) -> tuple[str, ...]:
        return self.record.advice(self.resource.name).cautions

    @property
    def cut(self) -> float:
        """In large cuts."""
        return max(self.old - self.new, 0) / _LARGE_CUT.get(self.resource.name, self.old or 1)

    @property
    def basis(self) -> float:
        return self.record.resources[self.resource.name].basis or 0

    @property
    def basis_words(self) -> str:
        return f"its {'busy level' if self.resource.compressible else 'peak'} of {self.show(self.basis)}"

    def show(self, amount: float) -> str:
        return show(amount, self.resource.unit)


class Risk(NamedTuple):
    rank: int  # a position in RULES, or past them
    weight: float  # among those of one rank
    warnings: list[str]
    plain: str  # what there is to say of any change

    @property
    def title(self) -> str:
        return list(RULES)[self.rank] if self.warnings else ""

    @property
    def is_after_harm(self) -> bool:
        return self.rank == 0


def _after_harm(move: Move) -> str:
    is_raise = move.new > move.old or (move.new_limit or float("inf")) > (move.old_limit or float("inf"))
    if is_raise and "OomKilled" in move.cautions:
        return f"it was {what_was_seen(move.record)['OomKilled']}, and gets more memory"
    return "this undoes a cut that did harm" if is_raise and "Rollback" in move.cautions else ""


def _cut_to_the_evidence(move: Move) -> str:
    seen = what_was_seen(move.record).get(move.record.advice(move.resource.name).bound_by)
    return f"its {move.resource.word} is cut as far as what was seen allows ({seen})" if move.cut and seen else ""


def _higher_cpu_limit(move: Move) -> str:
    if move.new_limit > move.old_limit and "Throttled" in move.cautions and "Rollback" not in move.cautions:
        return f"it was {what_was_seen(move.record)['Throttled']}, and may take more of its node's CPU now"
    return ""


def _under_its_need(move: Move) -> str:
    is_under = move.cut and move.new < move.basis and "UserCap" in move.cautions
    return f"your cap puts its {move.resource.word} under {move.basis_words}" if is_under else ""


def _lower_limit(move: Move) -> str:
    if not 0 < move.new_limit < move.old_limit:
        return ""
    return (
        f"its limit falls to {move.new_limit / (move.basis or 1):.1f} times its peak, and a spike over that is killed"
    )


def _under_its_heap(move: Move) -> str:
    """By what is written, which a brake may have kept over the heap."""
    for caution in move.record.advice(move.resource.name).caution_records:
        if move.cut and (noun := _MAY_GROW.get(caution.name)):
            most = caution.figures.get(noun)
            if not most or most > move.new:
                how_far = f"to {move.show(most)}, past" if most else "past"
                return (
                    f"its {noun} may grow {how_far} the new request, and a node short of memory evicts such pods first"
                )
    return ""


def _never_under_load(move: Move) -> str:
    is_idle = not {"NeverUnderLoad", "PossibleStandby"}.isdisjoint(move.cautions)
    return "it was never seen under load, and may need more when that comes" if is_idle and move.cut >= 1 else ""


def _unsure(move: Move) -> str:
    is_unsure = move.record.advice(move.resource.name).confidence < HIGH and "PossibleStandby" not in move.cautions
    return f"it is cut on {show(move.record.history_seconds, 'seconds')} of history" if move.cut and is_unsure else ""


def _very_large(move: Move) -> str:
    taken = in_words(move.old - move.new, move.resource.unit)
    return f"each replica gives up {taken}" if _weight(move) >= _VERY_LARGE else ""


def _commented(move: Move) -> str:
    has_comment = any(field.resource == move.resource.name for field in move.edited.comments)
    return "a comment may explain the old value" if has_comment else ""


def _autoscaled(move: Move) -> str:
    is_scaled = move.cut and "HorizontalAutoscaler" in move.cautions
    return f"its HPA scales by the {move.resource.word} request, so it will add replicas sooner" if is_scaled else ""


def _bursts(move: Move) -> str:
    own = move.record.resources[move.resource.name]
    peak, lasting = own.peak or 0, max(own.busiest_hour or 0, own.earlier_peak.amount if own.earlier_peak else 0)
    if move.cut and "PeakOverRequest" in move.cautions and lasting > move.new:
        return f"it used {move.show(lasting)} CPU for an hour or more, for which it will rely on its node's spare room"
    if move.cut < 1 or peak <= move.new * _BURST:
        return ""
    return f"its {move.resource.word} bursts to {move.show(peak)}, for which it will rely on its node's spare room"


def _only_pod(move: Move) -> str:
    is_alone = move.record.key.kind == "StatefulSet" and sum(each.replicas for each in move.record.pools) == 1
    return "its only pod is down while it restarts" if is_alone else ""


# Riskiest first.
RULES: dict[str, Callable[[Move], str]] = {
    "Raised after harm": _after_harm,
    "Capped under its need": _under_its_need,
    "A lower memory limit": _lower_limit,
    "Cut to what was seen": _cut_to_the_evidence,
    "Cut under its heap or cache": _under_its_heap,
    "Never seen under load": _never_under_load,
    "Cut on a short history": _unsure,
    "A very large cut": _very_large,
    "A comment on the old value": _commented,
    "Scaled by an HPA": _autoscaled,
    "Bursts over the new request": _bursts,
    "The only pod restarts": _only_pod,
    "A higher CPU limit": _higher_cpu_limit,
}


def risk_of(edited: Edited) -> Risk:
    moves = _moves(edited)
    if not moves:
        return Risk(len(RULES) + 1, 0, [], "it shares a value with a container that has advice")
    found = [(rank, said) for rank, rule in enumerate(RULES.values()) for move in moves if (said := rule(move))]
    deepest = max(moves, key=_weight)
    rank = found[0][0] if found else len(RULES) + (not deepest.cut)
    return Risk(rank, _weight(deepest), list(dict.fromkeys(said for _, said in found)), _plain(deepest))


def _moves(edited: Edited) -> list[Move]:
    if not edited.running:
        return []
    record, moves = edited.running.record, []
    for name, resource in DECLARED.items():
        fields = Field("requests", name), Field("limits", name)
        old, old_limit = (field.of(edited.before) or 0 for field in fields)
        new, new_limit = (edited.changes.get(field, field.of(edited.before)) or 0 for field in fields)
        if (old, old_limit) != (new, new_limit):
            moves.append(Move(edited, record, resource, old, new, old_limit, new_limit))
    return moves


def _weight(move: Move) -> float:
    """A cut counts by its size and its depth, and any cut before a raise."""
    if move.cut:
        return move.cut * (1 - move.new / move.old)
    return -move.old / move.new if move.new else 0


def _plain(move: Move) -> str:
    word = move.resource.word
    if move.cut:
        said = f"{word} is cut by {min(1 - move.new / move.old, 0.99):.0%}"
        if not 0 < move.basis < move.new:
            return said
        over = f"to {move.new / move.basis - 1:.0%} over" if move.new < move.basis * 2 else "and stays well over"
        return f"{said}, {over} {move.basis_words}"
    if move.new == move.old and 0 < move.new_limit < move.old_limit:
        return f"its {word} limit is cut by {1 - move.new_limit / move.old_limit:.0%}"
    if not move.old:
        return f"it had no {word} request"
    if move.old < move.basis and move.new > move.old:
        return f"{word} was under {move.basis_words}"
    if move.edited.shared:
        return "it shares a value with a container that needs more"
    size = move.record.advice(move.resource.name)
    return move.record.caution_texts().get(size.bound_by, f"it needs more {word}")
