"""Every coded name that a report can hold has words for people."""

import re

from fitgauge.analysis.findings import REASONS
from fitgauge.analysis.nodes.classification import CLASS_NAMES
from fitgauge.analysis.sizing.cautions import CAUTIONS, WITHHELD_REASONS
from fitgauge.report.remedies import BLOCKERS, PLAIN_WORDS, in_plain_words


def test_every_finding_caution_blocker_and_class_has_plain_words():
    assert {*REASONS, *CAUTIONS, *WITHHELD_REASONS, *BLOCKERS, *CLASS_NAMES} - PLAIN_WORDS.keys() == set()
    for words in PLAIN_WORDS.values():
        assert not re.search(r",|[a-z][A-Z]", re.sub("LimitRange|RabbitMQ", "", words)), words


def test_a_list_is_worded_name_by_name_and_an_unknown_name_stays():
    assert in_plain_words("RegressedAfterResize, Newer") == "worse since a cut, Newer"
