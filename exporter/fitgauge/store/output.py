"""Writes a file so that a failure leaves what was there."""

import contextlib
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from fitgauge.errors import FitgaugeError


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
            target = path.resolve()
            try:
                with drafting(target) as file:
                    yield file
                draft_of(target).replace(target)
            finally:
                draft_of(target).unlink(missing_ok=True)
    except OSError as error:
        raise FitgaugeError(f"cannot write {path}: {error.strerror or error}") from None


def draft_of(target: Path) -> Path:
    return target.with_name(f".{target.name[:200]}.{os.getpid()}.tmp")


@contextlib.contextmanager
def drafting(target: Path, *, as_its_folder: bool = False) -> Iterator[BinaryIO]:
    """The draft has the owner and the mode of the target. A new file may get the owner of its folder."""
    draft_of(target).unlink(missing_ok=True)  # what has this name may be a link
    with draft_of(target).open("xb") as file:
        if target.exists():
            _give(file, status := target.stat())
            os.fchmod(file.fileno(), stat.S_IMODE(status.st_mode))
        elif as_its_folder:
            _give(file, target.parent.stat())
        yield file
        file.flush()
        os.fsync(file.fileno())


def _give(file: BinaryIO, status: os.stat_result) -> None:
    for owner in (-1, status.st_uid):  # only root may give a file away; others can still keep its group
        with contextlib.suppress(OSError):
            os.fchown(file.fileno(), owner, status.st_gid)
