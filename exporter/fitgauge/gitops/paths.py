"""Where a path leads, and whether that is still inside the folder that it must not leave."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fitgauge.errors import CannotEditError


def real(path: Path) -> Path:
    """With its links followed. It need not exist."""
    try:
        return Path(os.path.realpath(path))
    except (OSError, ValueError, RecursionError):
        raise CannotEditError("a path in it is none that a file can have") from None


def is_inside(root: Path, path: Path) -> bool:
    """Of a real path. A .git is no part of its checkout: CI keeps its token there."""
    return path.is_relative_to(root) and ".git" not in (part.lower() for part in path.parts[len(root.parts) :])


def checkout_above(folder: Path) -> Path | None:
    return next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)


def followed(path: Path) -> Path:
    """The real path of one from the command line. A pull request may have made any part of it a link."""
    here = Path.cwd()
    for part in path.parts:
        step, root = here / part, checkout_above(here)
        here = real(step)
        if root and os.path.islink(step) and not is_inside(root, here):
            raise CannotEditError(f"{step} is a link that leads out of the checkout")
    return here


@contextmanager
def naming_os_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotEditError(f"a path in it can't be read: {error.strerror}") from None
