"""Rewrites a state file in today's format. Until the last step, a rename, the old file is the state file."""

import contextlib
import os
import shutil
from pathlib import Path

from fitgauge.store import database


def migrate(path: Path) -> Path:
    """Returns where the old file is kept, for a rollback. Raises as `database.connect` does."""
    kept = path.with_name(f"{path.name}.format-{database.version_of(path)}")
    draft = path.with_name(f"{path.name}.migrating")
    try:
        _remove_drafts(path)  # what a killed migration left
        with (
            contextlib.closing(database.connect(path, create=False)) as old,
            contextlib.closing(database.connect(draft, create=True)) as new,
            new,
        ):
            for table in database.TABLES:
                database.write(new, table, database.current_rows(old, table))
        _keep(path, kept)
        draft.replace(path)
    finally:
        _remove_drafts(path)
    return kept


def _keep(path: Path, kept: Path) -> None:
    draft = path.with_name(f"{path.name}.migrating-old")
    shutil.copy2(path, draft)
    _sync(draft)
    draft.replace(kept)
    _sync(path.parent)  # so that no crash can leave the new file without the old one


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _remove_drafts(path: Path) -> None:
    for draft in path.parent.glob(f"{path.name}.migrating*"):
        draft.unlink()
