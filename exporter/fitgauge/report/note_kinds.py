"""Which notes only explain a report. Any other is a warning, so that a new one is never played down.

It goes by their words, since an exporter hands its notes to a fleet's report as text. The page reads the same pattern.
"""

import re

_BEGINNINGS = (
    "Requests, usage and advice are for one replica",
    r"[\d,]+ of [\d,]+ containers have advice",
    r"advice\.lowerLimits would",
    "Only ",
    "Nodes, packing and idle capacity",
    "Nodes needed hold",
    r"In pool \S+, .* bills for pods",
    r"Pool \S+ would cost least",
    r"Before is [\d-]+ [\d:]+ UTC",
    "Money is saved when nodes go",
    "Money is in ",
    "Pods and savings are those in the pool",
    "Of the expected: ",
)
# In a fleet's report a note follows the names of its clusters.
EXPLANATION = re.compile(rf"^(?:[^\s:,]+(?:, [^\s:,]+)*(?: \(each\))?: )?(?:{'|'.join(_BEGINNINGS)})")


def is_warning(note: str) -> bool:
    return not EXPLANATION.match(note)
