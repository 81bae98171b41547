import errno
import random
import resource
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from fitgauge.errors import FitgaugeError
from fitgauge.store import database
from fitgauge.store.state_folder import StateFolder
from tests.builders import GI, NOW, assess, cli, container, new_state, node, pod, scrape, snapshot, with_history
from tests.lab.exporter import Exporter
from tests.scrape import Scrape

FORMAT_1 = Path(__file__).with_name("state-v1.db")
LEARNED = "--metric-allowlist=.*_(recommended|peak|history|request_change|saved)_.*"


def web(cpu):
    return [node(), pod(containers=[container(cpu=cpu)])]


def fill(folder):
    """Two days at 0.2 cores and 1 GiB, then a cut from 1 core to 500m at NOW + 30."""
    state = new_state()
    keeper = StateFolder(folder, state, 30, demo=False)
    with_history(0.2, GI, state=state)
    for tick, cpu in enumerate((1, "500m", "500m")):
        last = scrape(*web(cpu), time=NOW + 30 * tick, state=state)
    keeper.close(snapshot(*web("500m"), time=NOW + 60))
    return last


def reopened(folder, time=NOW + 60):
    state = new_state()
    keeper = StateFolder(folder, state, 30, demo=False)
    metrics = scrape(*web("500m"), time=time, state=state)
    keeper.close(None)
    return metrics


def test_a_restart_changes_nothing(tmp_path):
    assert fill(tmp_path).text == reopened(tmp_path).text


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_of_each_format_opens_whole_and_a_command_leaves_it_as_it_is(tmp_path, version):
    """Each was written by `fill`."""
    stored = Path(__file__).with_name(f"state-v{version}.db")
    shutil.copy(stored, tmp_path / "state.db")
    check_filled(Scrape(cli("metrics", "--state-dir", tmp_path).stdout))  # with no cluster, from the snapshot in it
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [stored.read_bytes()]


def check_filled(metrics):
    assert metrics.value("workload_history_seconds") == 2 * 86400
    assert metrics.value("workload_memory_peak_bytes") == pytest.approx(GI, rel=1e-3)
    assert metrics.value("workload_cpu_p95_cores") == pytest.approx(0.2, rel=0.02)
    assert metrics.value("workload_cpu_recommended_cores") == pytest.approx(0.22, rel=0.03)
    assert metrics.value("workload_request_change_timestamp_seconds") == NOW + 30
    assert metrics.value("node_pool_cpu_saved_cores") == 0.5


def test_the_daemon_migrates_format_1_and_keeps_the_old_file(tmp_path):
    shutil.copy(FORMAT_1, tmp_path / "state.db")
    check_filled(reopened(tmp_path))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["state.db", "state.db.format-1"]
    assert (tmp_path / "state.db.format-1").read_bytes() == FORMAT_1.read_bytes()
    assert database.version_of(tmp_path / "state.db") == 2
    check_filled(Scrape(cli("metrics", "--state-dir", tmp_path).stdout))


KILLED_MIGRATION = """
import os, pathlib, shutil, signal, sys
from fitgauge.store import database, migration
owner, name, calls = eval(sys.argv[2]), sys.argv[3], iter(range(int(sys.argv[4]), -1, -1))
real = getattr(owner, name)
setattr(owner, name, lambda *given: real(*given) if next(calls) else os.kill(os.getpid(), signal.SIGKILL))
migration.migrate(pathlib.Path(sys.argv[1]))
"""


@pytest.mark.parametrize(
    "moment",
    ["database write 1", "shutil copy2 0", "os fsync 0", "pathlib.Path replace 0", "pathlib.Path replace 1"],
)
def test_a_migration_that_is_killed_loses_nothing(tmp_path, moment):
    shutil.copy(FORMAT_1, path := tmp_path / "state.db")
    assert subprocess.run([sys.executable, "-c", KILLED_MIGRATION, path, *moment.split()]).returncode == -9
    assert path.read_bytes() == FORMAT_1.read_bytes()
    check_filled(reopened(tmp_path))
    assert sorted(each.name for each in tmp_path.iterdir()) == ["state.db", "state.db.format-1"]


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_with_no_room_to_migrate_the_old_file_still_gives_advice(tmp_path, monkeypatch):
    shutil.copy(FORMAT_1, tmp_path / "state.db")
    monkeypatch.setattr(shutil, "copy2", no_space)
    check_filled(reopened(tmp_path))
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [FORMAT_1.read_bytes()]


def test_a_file_that_opens_late_is_joined_with_what_was_learned_meanwhile(tmp_path, monkeypatch):
    fill(tmp_path)
    state, later = new_state(), NOW + 86400
    with monkeypatch.context() as full_disk:
        full_disk.setattr(database, "connect", no_space)
        keeper = StateFolder(tmp_path, state, 30, demo=False)
    with_history(0.2, 2 * GI, days=1.5, until=later, state=state)  # half a day of it is in the file too
    for tick, cpu in enumerate(("500m", "400m", "400m")):
        scrape(*web(cpu), time=later + 30 * tick, state=state)
    keeper.close(None)

    state = new_state()
    StateFolder(tmp_path, state, 30, demo=False).close(None)
    assessment = assess(*web("400m"), time=later + 60, state=state)
    [record], [changes] = assessment.containers(), assessment.changes.recorded.values()
    assert record.history_seconds == 3 * 86400
    assert record.resources["memory"].peak == pytest.approx(2 * GI, rel=1e-3)
    assert [(each.before.cpu_request, each.after.cpu_request) for each in changes] == [(1, 0.5), (0.5, 0.4)]


def test_a_workload_gone_for_14_days_leaves_the_file(tmp_path):
    fill(tmp_path)
    state = new_state()
    keeper = StateFolder(tmp_path, state, 30, demo=False)
    scrape(node(), time=NOW + 15 * 86400, state=state)
    keeper.close(None)
    with closing(sqlite3.connect(tmp_path / "state.db")) as database:
        assert database.execute("SELECT * FROM history UNION SELECT * FROM ledger").fetchall() == []


@pytest.mark.parametrize("delete", [shutil.rmtree, lambda folder: (folder / "state.db").unlink()])
def test_a_deleted_file_is_made_again_with_all_that_it_held(tmp_path, delete):
    folder = tmp_path / "state"
    before = fill(folder)
    state = new_state()
    keeper = StateFolder(folder, state, 0, demo=False)
    last = snapshot(*web("500m"), time=NOW + 60)
    keeper.save_if_due(last)

    delete(folder)
    keeper.save_if_due(last)

    assert keeper.status.up
    check_filled(Scrape(cli("metrics", "--state-dir", folder).stdout))
    with pytest.raises(FitgaugeError, match="another fitgauge"):
        StateFolder(folder, new_state(), 30, demo=False)
    keeper.close(None)
    assert reopened(folder).text == before.text


def test_a_newer_format_is_refused_untouched(tmp_path):
    fill(tmp_path)
    with closing(sqlite3.connect(path := tmp_path / "state.db")) as database:
        database.execute("PRAGMA user_version = 3")
    before = path.read_bytes()
    with pytest.raises(FitgaugeError, match="has format 3"):
        reopened(tmp_path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [before]


def test_a_folder_serves_one_daemon_and_never_mixes_the_demo_with_a_cluster(tmp_path):
    keeper = StateFolder(tmp_path, new_state(), 30, demo=False)
    with pytest.raises(FitgaugeError, match="another fitgauge"):
        StateFolder(tmp_path, new_state(), 30, demo=False)
    keeper.close(None)
    assert "the history of a real cluster" in cli("metrics", "--demo", "--state-dir", tmp_path).stderr


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit a running process's file size")
def test_a_full_disk_does_not_stop_the_metrics_and_nothing_is_lost_once_there_is_room(tmp_path):
    with Exporter(
        tmp_path, "--demo", f"--state-dir={tmp_path / 'state'}", "--log.level=error", interval="100ms"
    ) as daemon:
        daemon.until(
            lambda metrics: metrics.value("source_last_success_timestamp_seconds", source="state_file") is not None
        )
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (4096, -1))
        failed_at = daemon.until(lambda metrics: metrics.value("source_up", source="state_file") == 0).value(
            "last_tick_timestamp_seconds"
        )
        daemon.until(lambda metrics: metrics.value("last_tick_timestamp_seconds") > failed_at + 1)
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (-1, -1))
        daemon.until(lambda metrics: metrics.value("source_up", source="state_file") == 1)
        assert daemon.log().count("cannot save the state file") == 1
    assert Scrape(cli("metrics", "--state-dir", tmp_path / "state").stdout).select("workload_cpu_recommended_cores")


@pytest.mark.parametrize("kills", [4, pytest.param(40, marks=pytest.mark.long)])
def test_the_state_survives_kill_9_at_random_moments(tmp_path, kills):
    """Every other kill waits for a save to be under way."""
    seeded, folder = random.Random(kills), tmp_path / "state"
    daemon = Exporter(tmp_path, "--demo", f"--state-dir={folder}", interval="1ms")
    with daemon:
        first = daemon.until(
            lambda m: m.value("source_last_success_timestamp_seconds", source="state_file") is not None
        )
    for kill in range(kills):
        with daemon:
            time.sleep(seeded.uniform(0, 0.5))
            if kill % 2:
                daemon.wait_until((folder / "state.db-journal").exists, interval=0)
        kept = Scrape(cli("metrics", "--state-dir", folder, LEARNED).stdout)
        changes = "workload_request_change_timestamp_seconds"
        assert sorted(map(str, kept.select(changes))) == sorted(map(str, first.select(changes)))
        assert kept.value("workload_history_seconds", workload="etcd") > 13.9 * 86400
    assert not list(folder.glob("*corrupt*"))
