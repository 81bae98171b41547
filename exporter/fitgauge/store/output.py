"""Writes a file so that a failure leaves what was there."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from fitgauge.errors import FitgaugeError
from fitgauge.model.permissions import take_over


@contextlib.contextmanager
def replacing(path: Path | None) -> Iterator[BinaryIO]:
    """With no path, or `-`, standard output."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        if path.exists() and not path.is_file():  # a pipe or a device can't be replaced
            with path.open("wb") as file:
                yield file
        else:
            with _beside(path.resolve()) as file:
                yield file
    except OSError as error:
        raise FitgaugeError(f"cannot write {path}: {error.strerror or error}") from None


@contextlib.contextmanager
def _beside(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{target.name[:200]}.{os.getpid()}.tmp")
    try:
        draft.unlink(missing_ok=True)  # what has this name may be a link
        with draft.open("xb") as file:
            if target.exists():
                take_over(file.fileno(), target)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
