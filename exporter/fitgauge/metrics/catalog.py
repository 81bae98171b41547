"""Every metric, in the order of the exposition and of the reference page."""

from fitgauge.metrics import (
    advice,
    changes,
    cost,
    findings,
    gpus,
    health,
    nodes,
    packing,
    pods,
    scale_down,
    sidecars,
    softtainter,
    teams,
    workloads,
)
from fitgauge.metrics.cap import FOLDED

SUBJECTS = (
    workloads.SUBJECT,
    pods.SUBJECT,
    sidecars.SUBJECT,
    nodes.SUBJECT,
    softtainter.SUBJECT,
    scale_down.SUBJECT,
    findings.SUBJECT,
    advice.SUBJECT,
    changes.SUBJECT,
    packing.SUBJECT,
    cost.SUBJECT,
    teams.SUBJECT,
    gpus.SUBJECT,
    health.SUBJECT._replace(metrics=[*health.SUBJECT.metrics, FOLDED]),
)
METRICS = tuple(metric for subject in SUBJECTS for metric in subject.metrics)
