"""An assessment as the text that Prometheus scrapes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fitgauge.engine import Assessment
from fitgauge.metrics import cap, pods, softtainter
from fitgauge.metrics.catalog import METRICS, SUBJECTS
from fitgauge.metrics.metric import Metric, Samples
from fitgauge.metrics.writer import Section, Writer


@dataclass(frozen=True)
class ExpositionSettings:
    pod_detail: bool = False
    softtainter: bool = False
    allowlist: tuple[re.Pattern[str], ...] = ()
    denylist: tuple[re.Pattern[str], ...] = ()

    def exports(self, name: str) -> bool:
        allowed = not self.allowlist or any(pattern.fullmatch(name) for pattern in self.allowlist)
        return allowed and not any(pattern.fullmatch(name) for pattern in self.denylist)


class Exposition:
    def __init__(self, settings: ExpositionSettings) -> None:
        self._writer = Writer()
        self._exported = [metric for metric in METRICS if settings.exports(metric.name)]
        self._subjects = [
            subject
            for subject in SUBJECTS
            if (settings.pod_detail or subject is not pods.SUBJECT)
            and (settings.softtainter or subject is not softtainter.SUBJECT)
        ]

    def text(self, assessment: Assessment) -> Iterator[bytes]:
        """A few thousand lines at a time: the whole can be hundreds of megabytes."""
        return (lines for _, text in self.sections(assessment) for lines in text)

    def sections(self, assessment: Assessment) -> Iterator[Section]:
        by_metric: dict[Metric, list[Samples]] = {metric: [] for metric in METRICS}
        beyond = cap.workloads_beyond(assessment.tables, assessment.settings.workloads.max_exported)
        by_metric[cap.FOLDED].append(cap.FOLDED.value(len(beyond)))
        for subject in self._subjects:
            for samples in subject.collect(assessment):
                by_metric[samples.metric].extend(cap.fold(samples, beyond))
        return self._writer.sections(samples for metric in self._exported for samples in by_metric[metric])
