import math

import pytest
import yaml

from fitgauge.yamltext import dump, dump_quoted, load


@pytest.mark.parametrize(
    "text",
    [
        "web",
        "2",
        "1e3",
        "0x1",
        "no",
        "null",
        "",
        "a: b",
        "#",
        "- a",
        "é",
        "2026-01-01",
        "<<",
        "250m",
        "/a~1b",
        "1_0",
        "y",
    ],
)
def test_a_string_is_written_as_pyyaml_writes_it(text):
    document = {"name": text, "items": [{"name": text, "limits": {"cpu": None}}], "empty": {}}
    assert dump(document) == yaml.safe_dump(document, sort_keys=False, width=1000)


def test_for_a_tool_every_string_is_quoted():
    text = dump_quoted([{"a": ["0o7", "two\nlines\n", 1]}, None])
    assert text == '"a":\n- "0o7"\n- "two\\nlines\\n"\n- 1\n---\nnull\n'


def test_what_is_written_for_a_tool_reads_back():
    documents = [{"k" * 2000: {"<<": [[], {}, [[-math.inf, 1e22]]]}, "": "\x85\ufeff😀\0"}, "text"]
    assert load(dump_quoted(documents)) == documents
