"""A file that is replaced by a rename keeps who owns it, and who may read it."""

import contextlib
import os
import stat
from pathlib import Path


def take_over(draft: int, place: Path) -> None:
    """Gives an open file the owner and the mode of the one at `place`; if there is none, the owner of its folder."""
    is_new = not place.exists()
    status = (place.parent if is_new else place).stat()
    for owner in (-1, status.st_uid):  # only root may give a file away; others can still keep its group
        with contextlib.suppress(OSError):
            os.fchown(draft, owner, status.st_gid)
    if not is_new:
        os.fchmod(draft, stat.S_IMODE(status.st_mode))
