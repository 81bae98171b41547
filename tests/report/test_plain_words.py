"""Every coded name that a report can hold has words for people."""

import re

from fitgauge.analysis.findings import REASONS
from fitgauge.analysis.nodes.classification import CLASS_NAMES
from fitgauge.analysis.nodes.packing import SECOND_NODE
from fitgauge.analysis.sizing.cautions import CAUTIONS, WITHHELD_REASONS
from fitgauge.report.remedies import BLOCKERS, PLAIN_WORDS, in_plain_words
from tests.builders import DEMO, cli


def test_every_finding_caution_blocker_and_class_has_plain_words():
    assert {*REASONS, *CAUTIONS, *WITHHELD_REASONS, *BLOCKERS, *CLASS_NAMES, SECOND_NODE} - PLAIN_WORDS.keys() == set()
    for words in PLAIN_WORDS.values():
        assert not re.search(r",|[a-z][A-Z]", re.sub("LimitRange|RabbitMQ", "", words)), words


def test_a_list_is_worded_name_by_name_and_an_unknown_name_stays():
    assert in_plain_words("RegressedAfterResize, Newer") == "worse since a cut, Newer"


def test_the_terminals_tables_have_plain_words_and_whole_headers():
    tables = cli("report", *DEMO, "--rows=0").stdout.partition("\nWorkloads\n")[2]
    words = set(re.findall(r"\w+", tables))
    assert words & {name for name in PLAIN_WORDS if re.search("[a-z][A-Z]", name)} <= {"LimitRange"}
    assert not words & {"req", "Mem", "lacks", "Bound", "Class", "appropriate"}
    assert "worse since a cut" in tables
    assert "RegressedAfterResize" in cli("report", *DEMO, "--table=findings", "--format=csv").stdout
