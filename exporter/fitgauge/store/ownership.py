"""Keeps a state file to the cluster that it was made for."""

import sqlite3
import time
from pathlib import Path

from isal import isal_zlib

from fitgauge.model.snapshot import Snapshot
from fitgauge.store import database
from fitgauge.store.identity import ForeignStateError, cluster_uid, contradiction, share_an_object
from fitgauge.store.snapshots import decode_snapshot

_WAIT_FOR_THE_UID_SECONDS = 600.0


class Ownership:
    """The fact `cluster` is kube-system's uid, or empty if that was never read. A file without it adopts any."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._path = path
        saved = database.fact(connection, "cluster")
        self.uid = None if saved is None else saved.decode()
        self._proven = saved is None
        self._compared_at: float | None = None
        self._packed_view = None if self._proven else database.fact(connection, "snapshot")

    def check(self, snapshot: Snapshot) -> bool:
        """Whether the file may be written. Raises ForeignStateError. Only the first call can be slow."""
        uid = cluster_uid(snapshot)
        if uid and self.uid:
            if uid != self.uid:
                raise self._refusal(f"its kube-system has the uid {self.uid}, and this one's has {uid}")
            self._proven = True
        if snapshot.stale:
            return self._proven
        if not self._proven and self._compared_at is None:
            self._proven = self._compare(snapshot) or not self.uid
            self._compared_at = time.monotonic()
        # Nothing tells either way. Namespaces may only be slow to list, and would settle it.
        if self._compared_at is not None and time.monotonic() - self._compared_at > _WAIT_FOR_THE_UID_SECONDS:
            self._proven = True
        if self._proven:
            self.uid, self._packed_view = uid or self.uid or "", None
        return self._proven

    def _compare(self, snapshot: Snapshot) -> bool:
        saved = unpacked_view(self._packed_view, self._path)
        if saved is None:
            return False
        if share_an_object(saved, snapshot):
            return True
        if reason := contradiction(saved, snapshot):
            raise self._refusal(reason)
        return False

    def _refusal(self, reason: str) -> ForeignStateError:
        return ForeignStateError(
            f"{self._path} holds the history of another cluster: {reason}. It was left untouched. "
            "Give each cluster its own --state-dir, or move the file away to start afresh"
        )


def unpacked_view(packed: bytes | None, path: Path) -> Snapshot | None:
    return None if packed is None else decode_snapshot(isal_zlib.decompress(packed), str(path.parent))
