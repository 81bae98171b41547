"""Lines for a terminal. Text is only ever broken at a space, so that a name can be read, searched for and copied."""

import io
import textwrap
from typing import BinaryIO

from rich.console import Console

from fitgauge.report.units import printable

_WIDTH = 100


class Lines:
    def __init__(self, file: BinaryIO) -> None:
        self.width = max(Console().width, 80) if file.isatty() else _WIDTH
        self._file, self._text = file, io.StringIO()
        self._console = Console(file=self._text, force_terminal=file.isatty(), soft_wrap=True)

    def add(self, line: str = "", style: str | None = None) -> None:
        self._console.out(printable(line).rstrip(), style=style, highlight=False)

    def add_prose(self, text: str, style: str | None = None, indent: str = "") -> None:
        wrapper = textwrap.TextWrapper(
            self.width, indent, indent + "  ", break_long_words=False, break_on_hyphens=False
        )
        for line in wrapper.wrap(printable(text)):
            self.add(line, style)

    def write(self) -> None:
        self._file.write(self._text.getvalue().encode())
