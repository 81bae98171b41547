"""One HTML file with no outside assets. The rows are data that its script puts on the page as text."""

import base64
import hashlib
import re
from collections.abc import Callable
from importlib import resources
from string import Template
from typing import BinaryIO

from fitgauge.report.formats.page.data import write_data, write_extras
from fitgauge.report.formats.page.modules import joined
from fitgauge.report.model import Report

_STYLES = ("base", "answer", "money", "tables", "views")


def write(
    report: Report, file: BinaryIO, *, downloads: bool = False, on_start: Callable[[], None] | None = None
) -> None:
    """With `downloads` it is served, and may point to the daemon for what it does not hold itself.

    Charts and patches take half of the time, so they come last. At `on_start` a browser has enough to draw the rest.
    """
    style = "".join(_read(f"style/{name}.css") for name in _STYLES)
    script = joined("main", lambda name: _read(f"script/{name}.js"))
    policy = (
        f"default-src 'none'; img-src data:; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "base-uri 'none'; form-action 'none'"
    )
    before, between, after = re.split(r"\$data|\$extras", _read("page.html"))
    file.write(Template(before).substitute(policy=policy, style=style).encode())
    write_data(report, file, served=downloads)
    file.write(Template(between).substitute(script=script).encode())
    if on_start:
        on_start()
    write_extras(report, file)
    file.write(after.encode())


def _read(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
