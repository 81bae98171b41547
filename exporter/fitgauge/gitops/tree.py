"""The user's files with our edits laid over them. Nothing reaches the disk before `write`."""

import copy
import re
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path

from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout, real
from fitgauge.gitops.diff import hunks
from fitgauge.gitops.pins import has_pins
from fitgauge.gitops.writing import replace_all

_OUTSIDE = "is outside the path that was given"
_NEEDS_ITS_OWN = "so this deployment needs a place of its own, such as an overlay or a values file"
_SOPS = re.compile(r"""\bmac["']?: *["']?ENC\[""")
_OPENING_COMMENTS = re.compile(r"\ufeff?(?:(?:#|---).*\n|\r?\n)*")


class Tree:
    """Immutable. Every edit passes through `with_text`, which alone decides what may be changed."""

    def __init__(self, checkout: Checkout) -> None:
        self.checkout, self.unedited = checkout, self
        self.edited: Mapping[Path, str] = {}  # by resolved path
        self.measured: frozenset[Hashable] = frozenset()  # the deployments that an edit is for, if it is a joint one
        self._as_read: dict[Path, str] = {}
        self.with_pins: set[Path] = set()  # of the files read so far. Mostly none, which spares the search for them

    def for_all(self, measured: frozenset[Hashable]) -> "Tree":
        """One in which a file may be changed that these deployments share, and no other."""
        if measured == self.measured:
            return self
        opened = copy.copy(self)
        opened.measured = measured
        return opened

    def may_edit(self, path: Path) -> bool:
        """A link counts as what it leads to."""
        return self.checkout.is_given(real(path))

    def protection(self, path: Path) -> str:
        """Why this file must stay as it is. Empty for one that may be changed."""
        graph = self.checkout.graph
        if not self.may_edit(path):
            reason = "is excluded" if self.checkout.is_excluded(real(path)) else _OUTSIDE
        elif (
            path.name == "values.yaml"
            and path.with_name("Chart.yaml").exists()
            and path.parent not in graph.editable_charts
        ):
            reason = "is the chart's own, and so reaches every release of it"
        else:
            own = path.is_file() and self.checkout.once(
                ("own", real(path)), lambda: _own_protection(self.unedited.read(path))
            )
            shared = graph.sharing(real(path), self.measured)
            reason = own or (shared and f"{shared}, {_NEEDS_ITS_OWN}")
        return reason and f"{self.shown(path)} {reason}"

    def read(self, path: Path) -> str:
        """With its line ends and its byte order mark as they are. Raises CannotEditError."""
        file = real(path)
        if file in self.edited:
            return self.edited[file]
        if file not in self._as_read:
            try:
                self._as_read[file] = self.checkout.read(path).decode()
            except UnicodeError:
                raise CannotEditError(f"{self.shown(path)}: not text in UTF-8") from None
            if has_pins(self._as_read[file]):
                self.with_pins.add(file)
        return self._as_read[file]

    def as_read(self, file: Path) -> str:
        """An edited file before any edit. Empty for a new one."""
        return self._as_read.get(file, "")

    def with_text(self, path: Path, text: str) -> "Tree":
        if reason := self.protection(path):
            raise CannotEditError(reason)
        return self.as_if({real(path): text})

    def as_if(self, texts: Mapping[Path, str]) -> "Tree":
        """With stand-ins for any files: for a render, and never to be written."""
        changed = copy.copy(self)
        changed.edited = {**self.edited, **texts}
        return changed

    def shown(self, path: Path) -> str:
        return self.checkout.shown(path)

    def changed(self) -> dict[Path, str]:
        return {path: text for path, text in sorted(self.edited.items()) if text != self._as_read.get(path)}

    def diff(self) -> Iterator[str]:
        for path, text in self.changed().items():
            name, old = self.shown(path), self._as_read.get(path)
            before = "/dev/null" if old is None else f"a/{name}"
            yield f"--- {before}\n+++ b/{name}\n"
            yield from hunks(old or "", text)

    def write(self) -> None:
        replace_all(self.changed(), self._as_read)


def _own_protection(text: str) -> str:
    """Why an edit would be lost, or do damage that no render shows. To follow the file's name."""
    if "sops" in text and _SOPS.search(text):
        return "is encrypted with SOPS, whose checksum an edit would break"
    opening = _OPENING_COMMENTS.match(text[:4096])
    comments = opening[0].lower() if opening else ""
    if "generated" in comments and re.search(r"(do not|don't) (edit|modify|change)", comments):
        return "says that it is generated, so an edit would be overwritten"
    return ""
