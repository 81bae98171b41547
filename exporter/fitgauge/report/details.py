"""For each container: its 14 days against its request, limit and advice, and the reasons in plain words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from fitgauge.analysis.records import ContainerRecord
from fitgauge.engine import Assessment
from fitgauge.engine.timelines import Timeline
from fitgauge.history.layout import HOUR, WINDOW_SECONDS
from fitgauge.history.ledger import Change
from fitgauge.model.pod import Amounts
from fitgauge.model.resources import COMPUTE, DECLARED
from fitgauge.model.settings.advice import AdviceSettings
from fitgauge.report import explain, margins, remedies
from fitgauge.report.causes import outcome
from fitgauge.report.detail_model import Chart, Detail, Mark, Steps
from fitgauge.report.units import show

_AT_ONCE = 50  # each one's hours take 20 KB
_TITLES = {"cpu": "CPU, the busiest replica's hourly mean", "memory": "Memory, the largest replica's hourly peak"}
_CONFIDENCE = {
    "high": "High: {history} of history has seen every day of the week.",
    "medium": "Medium: {history} of history may have missed a weekly peak. It is high from 8 days of hourly history.",
    "low": "Low: {history} of history, which is short or incomplete. It is medium from 3 days of whole history.",
    None: "There is no advice.",
}
_STANDBY = "Medium: it may be a standby. Give it a floor, or standby: true or false in a rule of the config."


def details(assessment: Assessment, records: Iterable[ContainerRecord]) -> Iterator[Detail]:
    remaining = iter(records)
    while part := list(islice(remaining, _AT_ONCE)):
        for record, timeline in zip(part, assessment.timelines([each.key for each in part]), strict=True):
            yield _detail(assessment, record, timeline)


def _detail(assessment: Assessment, record: ContainerRecord, timeline: Timeline | None) -> Detail:
    now, changes = assessment.snapshot.time, assessment.changes.recorded.get(record.key, ())
    start = timeline.start if timeline else now - WINDOW_SECONDS
    marks = [
        Mark(each.at, "oom", "memory", margins.kill_in_words(each)) for each in (timeline.kills if timeline else ())
    ]
    marks += [_mark(each, changes, now) for each in changes if each.at >= start]
    charts = []
    for name in COMPUTE:
        own = [each for each in changes if each.resource == name]
        requests, limits = _steps(name, own, record.container.in_force, start)
        usage = timeline.usage[name] if timeline else []
        why = _why(record, name, assessment.settings.advice, usage)
        unit, levels = DECLARED[name].unit, margins.levels(record, name)
        facts = margins.facts(record, name, timeline, sees_kills=not assessment.snapshot.lacks("OOM kills"))
        charts.append(Chart(name, _TITLES[name], unit, start, HOUR, usage, requests, limits, levels, facts, why))
    return Detail(
        record.key,
        record.pools[0].role,
        sum(each.replicas for each in record.pools),
        charts,
        sorted(marks, key=lambda mark: mark.time),
        _confidence(record),
        [(name, explain.sentence(text)) for name, text in record.caution_texts().items()],
        [(name, remedies.FINDINGS[name]) for name in record.findings],
        list(explain.other_notes(record)),
        record,
    )


def _confidence(record: ContainerRecord) -> str:
    is_standby = record.confidence == "medium" and "PossibleStandby" in record.cautions
    return (_STANDBY if is_standby else _CONFIDENCE[record.confidence]).format(
        history=show(record.history_seconds, "seconds")
    )


def _why(record: ContainerRecord, resource: str, settings: AdviceSettings, usage: list[float | None]) -> str:
    of_limit = explain.fate_of_memory_limit(record) if resource == "memory" else None
    why = explain.why(record, DECLARED[resource], settings, with_limit=not of_limit)
    if of_limit:
        why += f" The limit {of_limit}."
    advised = record.advice(resource).request
    above = [each for each in usage if each and advised and each > advised]
    if above and DECLARED[resource].compressible:
        hours, most = show(len(above) * HOUR, "seconds"), show(max(above), DECLARED[resource].unit)
        why += f" For {hours} it used more than the advice, up to {most}, and then it relies on its node's spare CPU."
    return why


def _steps(resource: str, changes: Sequence[Change], in_force: Amounts, start: float) -> tuple[Steps, Steps]:
    """Before the first change that was seen, the amounts are taken to have stood."""
    recent = [each for each in changes if each.at > start]
    amounts = [(start, recent[0].before if recent else in_force), *((each.at, each.after) for each in recent)]
    return [(at, each.request(resource)) for at, each in amounts], [(at, each.limit(resource)) for at, each in amounts]


def _mark(change: Change, changes: tuple[Change, ...], now: float) -> Mark:
    resource, parts = DECLARED[change.resource], []
    for name, read in (("request", Amounts.request), ("limit", Amounts.limit)):
        was, became = (
            show(read(each, resource.name), resource.unit) or "none" for each in (change.before, change.after)
        )
        if was != became:
            parts.append(f"{name} {was} to {became}")
    return Mark(
        change.at, "change", resource.name, f"{resource.noun} {', '.join(parts)} ({outcome(change, changes, now)})"
    )
