"""Every finding of one tick."""

from typing import NamedTuple

import numpy as np

from fitgauge.analysis import changes, finding_rules
from fitgauge.analysis.sizing.advice import Advice
from fitgauge.analysis.tables import Tables
from fitgauge.model.settings.findings import FindingSettings

REASONS = (*finding_rules.RULES, changes.REVERTED, changes.REGRESSED, "MemoryLeak", "BadAnnotation")


class Finding(NamedTuple):
    namespace: str
    kind: str
    name: str
    container: str
    reason: str


def find(tables: Tables, tracked: changes.Changes, settings: FindingSettings, advice: Advice) -> list[Finding]:
    found = [(key, reason) for reason, rule in finding_rules.RULES.items() for key in rule(tables, settings)]
    found += tracked.findings
    found += [(advice.keys[at], "MemoryLeak") for at in np.flatnonzero(advice.evidence.memory_growth > 0).tolist()]
    pairs = zip(advice.keys, advice.recommendations, strict=True)
    found += [(key._replace(container=""), "BadAnnotation") for key, each in pairs if each.preferences.bad_annotations]
    return [Finding(*key, reason) for key, reason in dict.fromkeys(found)]
