"""Replaces several files as one: after a failure or a signal, the tree is as it was."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from fitgauge.errors import FitgaugeError
from fitgauge.store.output import draft_of, drafting


def replace_all(texts: Mapping[Path, str], as_read: Mapping[Path, str]) -> None:
    """A file that is not in `as_read` is new."""
    for path in texts:
        if _content(path) != (as_read[path].encode() if path in as_read else None):
            raise FitgaugeError(f"{path} was changed by something else meanwhile; nothing was written")
    begun = []
    try:
        # All are written beside their places first, so that a full disk changes none.
        for path, text in texts.items():
            _write_draft(path, text)
        for path in sorted(texts, key=lambda each: each in as_read):  # a new file before the one that names it
            begun.append(path)
            draft_of(path).replace(path)
        begun.clear()
    except OSError as error:
        raise FitgaugeError(f"cannot write {path}: {error.strerror}") from None
    finally:
        for each in reversed(begun):
            _restore(each, as_read.get(each))
        for each in texts:
            with contextlib.suppress(OSError):
                draft_of(each).unlink()


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def _write_draft(path: Path, text: str) -> None:
    with drafting(path, as_its_folder=True) as file:
        file.write(text.encode())


def _restore(path: Path, text: str | None) -> None:
    if draft_of(path).exists():  # it was not replaced
        return
    with contextlib.suppress(OSError):
        if text is None:
            path.unlink()
        else:
            _write_draft(path, text)
            draft_of(path).replace(path)
