"""What the manual shows is what the product says, and all that a user can name is in it."""

import re
from pathlib import Path

import pytest

from fitgauge.model.settings import Settings
from fitgauge.model.settings.packing import Candidate
from fitgauge.model.settings.prices import PriceSettings
from tests.builders import cli

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize(
    ("page", "command"),
    [
        ("advice", "explain shop/storefront --demo"),
        ("cost", "report --demo --table savings"),
        ("findings", "report --demo --table findings"),
        ("metrics", "metrics --demo --metric-allowlist fitgauge_node_pool_nodes"),
    ],
)
def test_a_page_opens_with_a_command_and_its_real_output(page, command):
    commands, shown = re.findall(r"(?ms)^```\w*\n(.*?)^```", (DOCS / f"{page}.md").read_text())[:2]
    assert f"fitgauge {command}" in commands
    printed = " ".join(cli(*command.split()).stdout.split())
    for line in shown.splitlines():
        assert " ".join(line.split()) in printed


@pytest.mark.parametrize("section", [Settings, PriceSettings, Candidate])
def test_keys_without_a_default_are_named_too(section):
    text = (DOCS / "configuration.md").read_text()
    assert [key for key in section.__struct_encode_fields__ if not re.search(rf"\b{key}\b", text)] == []
