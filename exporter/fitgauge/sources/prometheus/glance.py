"""One look at each day of a span, which finds the few pods that are worth reading slot by slot."""

from collections import defaultdict
from typing import NamedTuple

from fitgauge.history.layout import DAY
from fitgauge.sources.prometheus import evidence_series as series
from fitgauge.sources.prometheus.client import Series
from fitgauge.sources.prometheus.naming import Naming
from fitgauge.sources.prometheus.past_ledger import FIELDS
from fitgauge.sources.prometheus.rows import TAG
from fitgauge.sources.prometheus.span import Span


class Subject(NamedTuple):
    pod: str
    container: str  # empty for what is said of the whole pod
    uid: str  # tells a StatefulSet's pods of one name apart; empty in cAdvisor's series, and where it is dropped


class Glance:
    def __init__(self, day: Span) -> None:
        self.day = day
        self.tags: set[str] = set()
        self.amounts_before: dict[Subject, dict[str, float]] = defaultdict(dict)
        self.with_endings: set[Subject] = set()

    def add(self, tag: str, name: str, subject: Subject, value: float) -> None:
        self.tags.add(tag)
        if name in FIELDS:
            self.amounts_before[subject][name] = value
        elif subject.pod:
            self.with_endings.add(subject)


async def glance_at(span: Span, naming: Naming) -> list[Glance]:
    """Newest first. The whole days share a query; one whose times are no multiples of its step would be shifted."""
    glances = [Glance(day) for day in span.days()]
    whole = {each.day.end: each for each in glances if len(glances) > 1 and _is_whole(each.day)}
    twins = [each.of_init_containers for each in series.GLANCE if each != each.of_init_containers]
    for terms in (series.GLANCE, twins) if naming.has_init_containers else (series.GLANCE,):
        for glance in glances:
            for each in await glance.day.overall(terms) if glance.day.end not in whole else ():
                glance.add(each.name(TAG), name_of(each), subject_of(each), each.value[1])
        for each in await span.between(whole[min(whole)].day.start, max(whole)).by_day(terms) if whole else ():
            told = each.name(TAG), name_of(each), subject_of(each)
            for at, value in each.values:
                if at in whole:
                    whole[int(at)].add(*told, value)
    return glances


def _is_whole(day: Span) -> bool:
    return day.end - day.start > DAY


def subject_of(each: Series) -> Subject:
    """A scrape can add the name of the exporter's own container to a series that has none."""
    container = "" if each.name(TAG) == series.EVICTED.tag else each.name("container")
    return Subject(each.name("pod"), container, each.name("uid"))


def name_of(each: Series) -> str:
    tag = each.name(TAG)
    return f"{each.name('resource')}_{tag}" if tag in (series.REQUESTS.tag, series.LIMITS.tag) else tag
