import pytest
import yaml

from fitgauge.yamltext import dump


@pytest.mark.parametrize(
    "text", ["web", "2", "1e3", "0x1", "no", "null", "", "a: b", "#", "- a", "é", "2026-01-01", "<<"]
)
def test_a_string_is_written_as_pyyaml_writes_it(text):
    document = {"name": text, "items": [{"name": text, "limits": {"cpu": None}}], "empty": {}}
    assert dump(document) == yaml.safe_dump(document, sort_keys=False, width=1000)
