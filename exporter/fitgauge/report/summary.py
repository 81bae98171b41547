"""What an edit did and left out: as the text of a pull request, and for the terminal."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from fitgauge.gitops.asking import Running
from fitgauge.gitops.deployable import Problem
from fitgauge.gitops.editing import Edited, Outcome
from fitgauge.manifests.containers import FIELDS, Values
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import DECLARED, Resource
from fitgauge.model.settings.advice import AdviceSettings
from fitgauge.model.wording import counted, some
from fitgauge.report.explain import why
from fitgauge.report.model import Report
from fitgauge.report.units import printable, show

_MOST_CHARACTERS = 60_000  # GitHub refuses a body of over 65,536
_MARKUP = re.compile(r"[\\`*_\[\]<>|#~&@!]")


@dataclass(frozen=True)
class Summary:
    cluster: str
    reports: Mapping[str, Report]  # this and the next: by each cluster's name in a fleet, or else under ""
    settings: Mapping[str, AdviceSettings]
    outcome: Outcome
    problems: Sequence[Problem]
    unreached: Sequence[str] = ()  # clusters of a fleet

    def markdown(self) -> str:
        lines = [f"# Resource requests for {_text(self.cluster)}", "", self._totals(), ""]
        lines += [part for line in self._after_the_merge() for part in (_text(line), "")]
        time = max(each.time for each in self.reports.values())
        lines += [f"From fitgauge, {show(time, 'time')} UTC. {_text(' '.join(self._notes()))}"]
        changes = [line for each in self.outcome.edited for line in self._change(each)]
        unread = [f"{self.outcome.tree.shown(each.file)}: {each.reason}." for each in self.problems]
        left_out = [f"- {_text(line)}" for line in (*unread, *self._left_out())]
        if changes:
            lines += ["", "## Changes", *_shortened(changes, _MOST_CHARACTERS * 3 // 4)]
        if left_out:
            lines += ["", "## Left out", "", *_shortened(left_out, _MOST_CHARACTERS // 4)]
        return "\n".join(lines) + "\n"

    def for_terminal(self, *, written: bool) -> Iterator[str]:
        yield from (f"Left out: {each.in_full(self.outcome.tree)}." for each in self.problems)
        yield from (f"Left out: {line}" for line in self._left_out())
        yield from (f"Refused: {each}" for each in dict.fromkeys(self.outcome.details))
        if not self.outcome.edited:
            yield from self._notes()
        yield self._totals()
        yield from self._after_the_merge()
        if self.outcome.edited and not written:
            yield "No file was changed; --write applies this."

    def _notes(self) -> Iterator[str]:
        for note in dict.fromkeys(each for report in self.reports.values() for each in report.notes):
            clusters = [name for name, report in self.reports.items() if note in report.notes]
            yield note if len(clusters) == len(self.reports) else f"{some(clusters)}: {note}"

    def _totals(self) -> str:
        unread = {each.file for each in self.problems if each.is_deployed}
        if not unread:
            return self._resized("There is nothing to change.")
        resized = self._resized("There is nothing to change in what was read.")
        return f"{resized} {counted(len(unread), 'file')} could not be read."

    def _resized(self, if_nothing: str) -> str:
        edited = self.outcome.edited
        if not edited:
            is_stuck = any(each.values for each in self.outcome.left_out)
            return "Nothing could be edited." if is_stuck else if_nothing
        moves = []
        for name, resource in DECLARED.items():
            more = sum(_growth(each, name) for each in edited)
            if more:
                moves.append(
                    f"{resource.word} requests {'rise' if more > 0 else 'fall'} by {_with_unit(abs(more), resource)}"
                )
        files = len(self.outcome.tree.changed())
        counts = f"Resizes {counted(len(edited), 'container')} in {counted(files, 'file')}."
        return f"{counts} Over all replicas, {' and '.join(moves)}." if moves else counts

    def _after_the_merge(self) -> Iterator[str]:
        if self.unreached:
            yield f"Could not be reached, so nothing that it deploys is changed: {some(self.unreached)}."
        if blockers := [reason for each in self.outcome.edited for reason in each.rollout_blockers]:
            yield f"A merge alone may not reach the pods: {some(blockers, '; ')}."
        if waiting := self.outcome.waiting:
            yield f"In Git already, and not in the pods yet: {some(map(_workload, waiting))}."

    def _change(self, edited: Edited) -> Iterator[str]:
        running, declared = edited.running, edited.declared
        record = running.record if running else None
        name = _name(running) if running else f"{declared.owner.kind} {declared.owner.name}, {declared.container}"
        yield from ("", f"### {_text(name)}", "")
        before = record.container.in_force if record else declared.amounts
        yield f"In {_text(some(map(self.outcome.tree.shown, edited.files), ' and '))}: {_moves(before, edited.values)}."
        yield ""
        if record is None or edited.shared:
            yield "- It shares a value with other containers, and gets the largest of their advice."
        if running and record and record.confidence:
            for resource in DECLARED.values():
                if any(field.resource == resource.name for field in edited.values):
                    yield f"- {resource.noun}: {_text(why(record, resource, self.settings[running.cluster]))}"
            yield f"- Confidence: {record.confidence}."
            yield from (f"- Caution `{caution}`: {text}." for caution, text in record.caution_texts().items())
            yield from (f"- Held back: {each}." for each in edited.held_back)

    def _left_out(self) -> Iterator[str]:
        for running, values, reason in self.outcome.left_out:
            by_hand = ", ".join(
                f"{'.'.join(field)}: {field.text(amount) or 'none'}" for field, amount in values.items()
            )
            yield f"{_name(running)}: {reason}." + (f" To set by hand: {by_hand}." if values else "")
        if elsewhere := self.outcome.elsewhere:
            yield f"Advised, but in none of the files that were read: {some(map(_workload, elsewhere))}."


def _workload(running: Running) -> str:
    key = running.record.key
    return f"{key.namespace}/{key.name}" + (f" in {running.cluster}" if running.cluster else "")


def _growth(edited: Edited, resource: str) -> float:
    """An init container's request seldom counts toward the pod's."""
    record = edited.running.record if edited.running else None
    if record is None or record.container.role == "init":
        return 0.0
    now = record.container.in_force.request(resource) or 0
    new = next((amount or 0 for field, amount in edited.values.items() if field == ("requests", resource)), now)
    return (new - now) * sum(each.replicas for each in record.pools)


def _moves(before: Amounts, values: Values) -> str:
    return ", ".join(
        f"{DECLARED[field.resource].word} {field.side.removesuffix('s')} "
        f"{field.text(field.of(before)) or 'none'} to **{field.text(values[field]) or 'none'}**"
        for field in FIELDS
        if field in values
    )


def _with_unit(amount: float, resource: Resource) -> str:
    text = show(amount, resource.unit)
    return f"{text} {resource.unit}" if text[-1].isdigit() else text


def _name(running: Running) -> str:
    return f"{running.record.key.kind} {_workload(running)}, {running.record.key.container}"


def _text(text: str) -> str:
    """So that a name is no markup, link or mention."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", printable(text))


def _shortened(lines: list[str], most: int) -> list[str]:
    size = 0
    for count, line in enumerate(lines):
        size += len(line) + 1
        if size > most:
            return [
                *lines[:count],
                "",
                f"{len(lines) - count:,} more lines would make this too long for a pull request.",
            ]
    return lines
