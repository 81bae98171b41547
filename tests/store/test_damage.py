"""A state file that is damaged, or replaced under the daemon."""

import os
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from fitgauge.errors import FitgaugeError
from fitgauge.store import database
from fitgauge.store.identity import ForeignStateError
from fitgauge.store.salvage import PAGE_BYTES, sound_rows
from fitgauge.store.state_folder import StateFolder, read_last_snapshot, read_state
from tests.builders import GI, NOW, assess, cli, container, new_state, node, pod, saved, snapshot, with_history
from tests.scrape import Scrape
from tests.store.test_identity import cluster, keep
from tests.store.test_state import FORMAT_1, check_filled, fill, no_space, reopened, web

CONTAINERS = 40
SMALL = {"advice": {"maxContainers": 1000}}


def write_fleet(folder, count):
    """Two saves, between which every row grows, so that pages split and rows move."""
    state = new_state(SMALL)
    keeper = StateFolder(folder, state, 0, demo=False)
    for step, cpu in enumerate((1, "500m")):
        now, noise = NOW + 3600.0 * step, random.Random(step)
        for number in range(count):
            key, more = ("shop", "Deployment", f"w{number}", "app"), {"throttled_ratio": 0.5} if step else {}
            with_history(
                0.1 + number / 100, GI + step * GI + number, days=0.125, until=now, state=state, key=key, **more
            )
        pods = [
            # Names that don't compress make the saved view overflow its page.
            pod(noise.randbytes(80_000 // count).hex(), owner=("Deployment", f"w{n}"), containers=[container(cpu=cpu)])
            for n in range(count)
        ]
        assess(node(), *pods, time=now, state=state)
        keeper.save_if_due(view := snapshot(node(), *pods, time=now))
    keeper.close(view)
    return (folder / "state.db").read_bytes(), rows_of(state)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return write_fleet(tmp_path_factory.mktemp("fleet"), CONTAINERS)


def rows_of(state):
    history = {("history", key, state.history.dump_row(key)) for key in state.history.keys}
    return history | {("ledger", key, msgspec.json.encode(entry)) for key, entry in state.ledger.entries.items()}


def read(folder):
    read_state(folder, state := new_state(SMALL), demo=False)
    return rows_of(state)


def survivors(folder, content):
    """What a command reads. It must be what the daemon reads, and what the daemon leaves in a sound file."""
    shutil.rmtree(folder)
    folder.mkdir()
    (path := folder / "state.db").write_bytes(content)
    by_a_command = read(folder)
    assert [each.read_bytes() for each in folder.iterdir()] == [content]

    keeper = StateFolder(folder, state := new_state(SMALL), 30, demo=False)
    assert rows_of(state) == by_a_command
    keeper.close(None)
    assert keeper.status.up
    with closing(database.connect(path, create=False)) as connection:
        database.verify(connection)
    assert read(folder) == by_a_command
    assert [each.read_bytes() for each in folder.glob("*corrupt*")] in ([], [content])
    return by_a_command


def flipped(content, at, mask=1):
    return content[:at] + bytes([content[at] ^ mask]) + content[at + 1 :]


def places(content, seeded):
    """By part of the file. Most of it is values and unused space, so an even sweep would miss the structure."""
    pages = range(PAGE_BYTES, len(content), PAGE_BYTES)
    ends = [at for page in pages for at in range(page + PAGE_BYTES - 64, page + PAGE_BYTES) if content[page] in (5, 10)]
    keys = [at for at in range(len(content)) if content.startswith(b'["shop"', at)]
    assert {0, 5, 10, 13} <= {content[page] for page in pages}  # overflow, interior, index and leaf pages
    return {
        "header": range(116),
        "schema": range(content.index(b"CREATE TABLE") - 40, PAGE_BYTES),
        "page headers": [page + at for page in pages for at in range(16)],
        "interior and index cells": ends,
        "cell headers": [key - seeded.randrange(12) for key in keys],
        "anywhere": range(len(content)),
    }


def sweep(folder, content, whole, flips):
    """The most rows that one flip cost, for each part."""
    seeded, worst = random.Random(flips), {}
    for part, among in places(content, seeded).items():
        for at in seeded.sample(among, min(flips, len(among))):
            mask = seeded.choice([0xFF, 1 << seeded.randrange(8), seeded.randrange(1, 256)])
            left = survivors(folder, flipped(content, at, mask))
            assert left <= whole, f"byte {at} ^ {mask} gave a wrong number"
            worst[part] = max(worst.get(part, 0), len(whole - left))
    return worst


AT_MOST = {"header": 0, "schema": 0, "page headers": 0, "interior and index cells": 0, "cell headers": 1, "anywhere": 1}


def test_a_flipped_byte_costs_at_most_the_row_that_it_is_in(tmp_path, fleet):
    assert len(fleet[1]) == 2 * CONTAINERS
    worst = sweep(tmp_path, *fleet, flips=15)
    assert {part: lost for part, lost in worst.items() if lost > AT_MOST[part]} == {}


@pytest.mark.long
def test_many_flips_in_a_file_of_270_containers(tmp_path):
    assert sweep(tmp_path, *write_fleet(tmp_path, 270), flips=200) == AT_MOST


@pytest.mark.parametrize(("at", "mask"), [(16, 0xC0), (18, 2), (19, 3), (60, 1), (63, 1), (63, 2), (63, 3), (68, 1)])
def test_a_header_that_still_makes_sense_loses_nothing(tmp_path, fleet, at, mask):
    """Another page size, read-only, a write-ahead log, the formats 3, 0 and 1, another program's."""
    assert survivors(tmp_path, flipped(fleet[0], at, mask)) == fleet[1]
    assert len(read_last_snapshot(tmp_path).pods) == CONTAINERS  # from a chain of overflow pages


def test_rows_that_earlier_saves_left_in_freed_space_lose_to_the_current_ones(tmp_path):
    """Some builds of SQLite don't wipe that space unless asked, and the first releases did not ask."""
    seeded, current = random.Random(1), {}
    with closing(database.connect(path := tmp_path / "state.db", create=True)) as connection:
        connection.execute("PRAGMA secure_delete = OFF")
        for longest in (3000, 6000, 9000, 500):
            rows = {f'["{number}"]': seeded.randbytes(seeded.randrange(9, longest)) for number in range(200)}
            with connection:
                database.write(connection, "history", seeded.sample(sorted(rows.items()), 200))
            current = {("history", key): value for key, value in rows.items()}
    assert path.read_bytes().count(b'["') > 3 * 200  # the rows, their index, and leftovers
    assert sound_rows(path.read_bytes()) == current


@pytest.mark.parametrize("lost", ["the end", "the first page", "a sector"])
def test_a_stretch_that_is_lost_costs_only_the_rows_in_it(tmp_path, fleet, lost):
    content, whole = fleet
    leaf = max(content.rindex(value) for table, _, value in whole if table == "history") // PAGE_BYTES * PAGE_BYTES
    stretches = {"the end": (leaf + 20_000, len(content)), "the first page": (0, PAGE_BYTES)}
    start, end = stretches.get(lost, (leaf, leaf + 4096))
    damaged = content[:start] + (b"" if lost == "the end" else bytes(end - start) + content[end:])
    untouched = {row for row in whole if not start - len(row[2]) < content.rindex(row[2]) < end + 64}
    assert len(untouched) > CONTAINERS
    assert untouched <= survivors(tmp_path, damaged) <= whole


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("at", [0, 16, 61, 4000, 4096, 3 * 4096 + 4, 5 * 4096])
def test_a_released_file_with_damaged_structure_opens_whole(tmp_path, version, at):
    content = Path(__file__).with_name(f"state-v{version}.db").read_bytes()
    (tmp_path / "state.db").write_bytes(flipped(content, at))
    result = cli("metrics", "--state-dir", tmp_path)
    check_filled(Scrape(result.stdout))
    assert "the state file is corrupt" in result.stderr
    check_filled(reopened(tmp_path))


@pytest.mark.parametrize("damage", [lambda content: b"junk" * 100, lambda content: content[:5000]], ids=["junk", "cut"])
def test_with_nothing_to_read_a_command_fails_and_the_daemon_starts_afresh(tmp_path, damage):
    fill(tmp_path)
    path = tmp_path / "state.db"
    path.write_bytes(damaged := damage(path.read_bytes()))
    result = cli("report", "--state-dir", tmp_path, "--from", saved(tmp_path / "a.json", *web(1)))
    assert (result.exit_code, path.read_bytes()) == (1, damaged)
    assert f"cannot read {path}: " in result.stderr.splitlines()[-1]

    assert reopened(tmp_path).value("workload_replicas") == 1
    assert [each.read_bytes() for each in tmp_path.glob("state.db.corrupt-*")] == [damaged]
    assert fill(tmp_path).value("workload_history_seconds") == 2 * 86400


def test_a_repair_waits_for_room_and_needs_no_save(tmp_path, fleet, monkeypatch):
    (tmp_path / "state.db").write_bytes(damaged := flipped(fleet[0], 0))
    with monkeypatch.context() as full_disk:
        full_disk.setattr(shutil, "copy2", no_space)
        keeper = StateFolder(tmp_path, state := new_state(SMALL), 30, demo=False)
    assert (rows_of(state), keeper.status.up) == (fleet[1], False)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [damaged]
    keeper.close(None)
    assert (read(tmp_path), keeper.status.up) == (fleet[1], True)


def test_a_file_whose_uid_is_damaged_is_still_not_another_clusters(tmp_path):
    content = keep(tmp_path, cluster("a", "the-uid"))
    (tmp_path / "state.db").write_bytes(flipped(content, content.index(b"the-uid")))
    with pytest.raises(ForeignStateError):
        StateFolder(tmp_path, new_state(), 30, demo=False).admit(snapshot(*cluster("b", "two")))


def renamed_over(path, content):
    path.with_name("next").write_bytes(content)
    path.with_name("next").replace(path)


def folder_swapped(path):
    shutil.copytree(path.parent.rename(path.parent.with_name("old")), path.parent)


def of_a_newer_format(path):
    renamed_over(path, path.read_bytes())
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 3")


def rotten(path):
    """As a disk does it, which leaves the file's times."""
    before = path.stat()
    path.write_bytes(flipped(path.read_bytes(), 0))
    with path.open("r+b") as file:
        file.seek(24)
        file.write(b"\xff")  # SQLite reads the file again when this counter has changed
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


# What happens to the file, and whether what is then in its place must be kept aside.
CHANGES = {
    "a copy": (lambda path: renamed_over(path, path.read_bytes()), False),
    "junk": (lambda path: renamed_over(path, b"junk"), True),
    "format 1": (lambda path: renamed_over(path, FORMAT_1.read_bytes()), True),
    "a newer format": (of_a_newer_format, True),
    "moved away": (lambda path: path.rename(path.with_name("elsewhere")), False),
    "another folder": (folder_swapped, False),
    "emptied": (lambda path: os.truncate(path, 0), False),
    "cut": (lambda path: os.truncate(path, PAGE_BYTES + 100), True),
    "rotten": (rotten, True),
}


@pytest.mark.parametrize(("change", "kept_aside"), CHANGES.values(), ids=CHANGES)
def test_saving_goes_on_whatever_takes_the_files_place(tmp_path, change, kept_aside):
    fill(folder := tmp_path / "state")
    keeper = StateFolder(folder, state := new_state(), 0, demo=False)
    keeper.save_if_due(view := snapshot(*web("500m"), time=NOW + 60))
    entries = msgspec.json.encode(list(state.ledger.entries.values()))

    change(path := folder / "state.db")
    in_its_place = [path.read_bytes()] if kept_aside else []
    for peak in (2 * GI, 3 * GI):
        with_history(0.2, peak, days=0.125, state=state)
        keeper.save_if_due(view)
        metrics = Scrape(cli("metrics", "--state-dir", folder).stdout)
        assert metrics.value("workload_memory_peak_bytes") == pytest.approx(peak, rel=1e-3)
        assert (metrics.value("workload_history_seconds"), keeper.status.up) == (2 * 86400, True)

    assert msgspec.json.encode(list(state.ledger.entries.values())) == entries  # no change is counted twice
    assert [each.read_bytes() for each in folder.glob("state.db.*")] == in_its_place
    with pytest.raises(FitgaugeError, match="another fitgauge"):
        StateFolder(folder, new_state(), 30, demo=False)
    keeper.close(None)


@pytest.mark.parametrize(("system", "days"), [("one", 2), ("two", 0.5)])
def test_a_backup_that_is_put_back_is_joined_unless_it_is_another_clusters(tmp_path, system, days):
    backup = keep(tmp_path / "backup", cluster("a", system))  # of two days
    keeper = StateFolder(folder := tmp_path / "state", state := new_state(), 0, demo=False)
    with_history(0.1, GI, days=0.5, state=state)
    keeper.save_if_due(view := snapshot(*cluster("a", "one")))

    renamed_over(folder / "state.db", backup)
    keeper.close(view)

    assert Scrape(cli("metrics", "--state-dir", folder).stdout).value("workload_history_seconds") == days * 86400
    assert [each.read_bytes() for each in folder.glob("state.db.*")] == ([backup] if system == "two" else [])
