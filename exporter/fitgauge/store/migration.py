"""Rewrites an old or damaged state file in today's format. Until the last step, a rename, the old one is in place."""

import contextlib
import os
import shutil
import sqlite3
from pathlib import Path

from fitgauge.store import database


def migrate(path: Path) -> Path:
    """Returns where the old file is kept, for a rollback. Raises as `database.connect` does."""
    kept = path.with_name(f"{path.name}.format-{database.version_of(path)}")
    with contextlib.closing(database.connect(path, create=False)) as old:
        rewrite(path, old, kept)
    return kept


def rewrite(path: Path, rows: sqlite3.Connection, kept: Path) -> None:
    draft = path.with_name(f"{path.name}.migrating")
    try:
        _remove_drafts(path)  # what a killed migration left
        with contextlib.closing(database.connect(draft, create=True)) as new, new:
            mark = database.mark_of(draft)
            for table in database.TABLES:
                database.write(new, table, database.current_rows(rows, table))
            database.write(new, "facts", [("commit", mark)])
        _keep(path, kept)
        move_journal(path, kept)
        draft.replace(path)
    finally:
        _remove_drafts(path)


def move_journal(path: Path, to: Path) -> None:
    """SQLite would play it back into whichever file has the name next."""
    with contextlib.suppress(FileNotFoundError):
        Path(f"{path}-journal").rename(f"{to}-journal")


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
