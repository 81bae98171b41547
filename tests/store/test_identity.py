import asyncio
import shutil
from pathlib import Path

import pytest

from fitgauge.daemon import Daemon
from fitgauge.metrics.exposition import ExpositionSettings
from fitgauge.sources.files import FixedSource
from fitgauge.store.identity import ForeignStateError
from fitgauge.store.state_folder import StateFolder
from tests.builders import GI, NOW, cli, manifest, new_state, node, pod, pod_usage, saved, snapshot, stamp, with_history

DAY = 86400


def cluster(uids, system=None, owner=None, born=NOW - 30 * DAY, time=NOW):
    objects = [
        node(metadata={"uid": f"node-{uids}", "creationTimestamp": stamp(born)}),
        pod(created=born, metadata={"uid": f"pod-{uids}"}),
        pod_usage(time=time, app=("100m", "100Mi")),
    ]
    if system:
        objects.append(manifest("v1", "Namespace", "kube-system", namespace="", metadata={"uid": system}))
    if owner:
        objects.append(manifest("apps/v1", "ReplicaSet", "old-5d4b9c7f6", metadata={"uid": owner}))
    return objects


def keep(folder, objects):
    state = new_state()
    keeper = StateFolder(folder, state, 30, demo=False)
    with_history(0.1, GI, state=state)
    keeper.close(snapshot(*objects))
    return (folder / "state.db").read_bytes()


REPLACED = {"born": NOW + 3600, "time": NOW + DAY}


@pytest.mark.parametrize(
    ("first", "second", "refused"),
    [
        (cluster("a", "one"), cluster("a", "two"), True),
        (cluster("a", "one"), cluster("b", "one"), False),
        (cluster("a"), cluster("b"), True),
        (cluster("a", "one"), cluster("b"), True),
        (cluster("a"), cluster("b", "two"), True),
        (cluster("a"), cluster("a", "one"), False),
        (cluster("a"), cluster("b", **REPLACED), False),
        (cluster("a", "one"), cluster("b", **REPLACED), False),
        (cluster("a", owner="x"), cluster("b", owner="x", **REPLACED), False),
        (cluster("a", owner="x"), cluster("b", owner="y", **REPLACED), True),
    ],
)
def test_only_another_clusters_folder_is_refused(tmp_path, first, second, refused):
    before = keep(tmp_path, first)
    result = cli("metrics", "--state-dir", tmp_path, "--from", saved(tmp_path / "a.json", *second))
    assert (result.exit_code, "history of another cluster" in result.stderr) == (2 * refused, refused)
    assert (tmp_path / "state.db").read_bytes() == before


def test_a_daemon_that_learns_the_identity_late_stops_and_has_written_nothing(tmp_path):
    before = keep(tmp_path, cluster("a", "one"))
    views = [snapshot(*cluster("b", system, **REPLACED), time=NOW + DAY) for system in ("two", *[None] * 10)]

    class Late(FixedSource):
        async def snapshot(self):
            return views.pop()

    state = new_state()
    folder = StateFolder(tmp_path, state, 0.001, demo=False)
    with pytest.raises(ForeignStateError, match="its own --state-dir"):
        asyncio.run(Daemon(Late(None), state, ExpositionSettings(), 0.001, folder=folder).run())
    assert (views, (tmp_path / "state.db").read_bytes()) == ([], before)


def test_format_1_adopts_the_first_cluster_that_it_meets(tmp_path):
    shutil.copy(Path(__file__).with_name("state-v1.db"), tmp_path / "state.db")
    keep(tmp_path, cluster("a", "one"))
    with pytest.raises(ForeignStateError, match="uid one"):
        StateFolder(tmp_path, new_state(), 30, demo=False).admit(snapshot(*cluster("a", "two")))
