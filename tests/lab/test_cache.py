"""One command after another, on a real Prometheus. What a command gives with `--no-cache` is what it must give."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web

from fitgauge import engine
from fitgauge.sources.prometheus.client import MEMORY
from tests.builders import GI, MI, cli, container, manifest, pod, saved, stamp
from tests.lab.background import WebServer
from tests.lab.exporter import FITGAUGE
from tests.lab.past import NOW
from tests.lab.processes import free_port
from tests.lab.test_evidence import the_world

pytestmark = pytest.mark.lab
HOUR, DAY = 3600, 86400
QUOTA = {"hard": {"requests.memory": "6Gi"}, "used": {"requests.memory": "2Gi"}}


def running(name, namespace, memory="4Gi"):
    own = [container(cpu=4, memory=memory)]
    return pod(f"{name}-5d4b9c7f6-bcdfg", own, namespace=namespace, owner=("Deployment", name), created=NOW - 40 * DAY)


@pytest.fixture(scope="module")
def world():
    """Beside all kinds of evidence in `shop`: what differs by the day on which it is read, in other namespaces."""
    world, noise = the_world(), random.Random(0)

    def add(name, namespace, days, cores, memory, request="4Gi"):
        world.objects.append(running(name, namespace, request))
        world.life(f"{name}-5d4b9c7f6-bcdfg", days * DAY, 0, cores, memory, namespace=namespace)

    # It was busy until just before the last command's window, and long before its look back.
    add("calmed", "mall", 16, lambda ago: 2 if ago > 14 * DAY else noise.uniform(0.1, 0.3), 500 * MI)
    add("month", "mall", 38, 0.1, lambda ago: 3 * GI if ago > 36 * DAY else 2 * GI if ago > 20 * DAY else GI)
    add("new-peak", "mall", 15, 0.2, lambda ago: 3 * GI if 900 < ago < 1800 else 300 * MI)
    add("falling", "mall", 16, 0.2, lambda ago: GI + ago * 1000)
    add("leaking", "mall", 5, 0.2, lambda ago: 3 * GI - ago * 5000)
    for number in range(6):
        add(f"web{number}", "plaza", 14, lambda ago: noise.uniform(0.1, 1), lambda ago: noise.randrange(GI, 2 * GI))
    for name in ("first", "second"):  # the quota has room for one's raise
        add(name, "tight", 8, 0.2, 3 * GI, request="1Gi")
    world.objects.append(manifest("v1", "ResourceQuota", "all", "tight", spec={"hard": QUOTA["hard"]}, status=QUOTA))
    return world


@pytest.fixture(scope="module")
def prometheus(world, tmp_path_factory):
    with world.past.prometheus(tmp_path_factory.mktemp("cache")) as server:
        yield server


class Commands:
    """Runs them through a proxy, which counts what Prometheus sends, and can `alter` it."""

    def __init__(self, world, prometheus, folder):
        self.objects, self._folder, self._store = world.objects, folder, prometheus.url
        self.answers, self.alter = [], lambda query, answer: answer
        self.proxy = WebServer(self._forward, "127.0.0.1", free_port()).start()

    async def _forward(self, request):
        async with aiohttp.request("GET", self._store + request.path, params=request.query) as response:
            answer = self.alter(request.query["query"], await response.json())
        self.answers.append(json.dumps(answer))
        return web.json_response(answer, status=response.status)

    def flags(self, ago=0, objects=None):
        path = saved(self._folder / "objects.json", *(objects or self.objects))
        return f"--from={path}", f"--now={stamp(NOW - ago)}", f"--prometheus.url=http://127.0.0.1:{self.proxy.port}"

    def run(self, *arguments, **options):
        self.answers.clear()
        result = cli(*arguments, *self.flags(**options))
        assert result.exit_code == 0, result.output
        return result.stdout

    def report(self, *arguments, **options):
        """To five digits: the CPU histogram is summed in 32 bits, in the order of the blocks."""
        text = self.run("report", "--format=json", *arguments, **options)
        return json.loads(text, parse_float=lambda number: pytest.approx(float(number), rel=1e-5))

    def share_read(self, *arguments, **options):
        """Of what a first command reads, whose result this one must have."""
        first, whole = json.loads(self.run("report", "--format=json", "--no-cache", *arguments, **options)), self.bytes
        assert self.report(*arguments, **options) == first
        return self.bytes / whole

    @property
    def bytes(self):
        return sum(map(len, self.answers))


@pytest.fixture
def commands(world, prometheus, tmp_path):
    commands = Commands(world, prometheus, tmp_path)
    yield commands
    commands.proxy.stop()


def folder():
    return Path(os.environ["XDG_CACHE_HOME"]) / "fitgauge"


def cache_file():
    [path] = folder().glob("*.db")
    return path


def by_workload(report, column):
    return {row["workload"]: row[column] for row in report["workloads"]}


def test_an_hour_later_only_the_new_hours_are_read_and_their_peak_counts(commands):
    before = commands.run("report", "--format=json", "-n", "mall", ago=HOUR)
    assert commands.share_read("-n", "mall") < 0.05
    after = commands.run("report", "--format=json", "-n", "mall")
    amounts = [by_workload(json.loads(each), "memory_recommended_bytes")["new-peak"] for each in (before, after)]
    assert amounts[0] < 400 * MI < 3 * GI < amounts[1]


def test_a_week_later_what_left_the_window_is_forgotten(commands):
    commands.run("report", "-n", "mall", ago=7 * DAY)
    assert 0.3 < commands.share_read("-n", "mall") < 0.7


def test_the_same_command_again_keeps_all_evidence(commands):
    commands.run("report", "-n", "shop")
    assert commands.share_read("-n", "shop") < 0.15


@pytest.mark.parametrize("ago", [HOUR, 8 * HOUR, 9 * HOUR, DAY + 600])
def test_history_is_a_firsts_where_the_window_begins_within_an_hour(commands, monkeypatch, ago):
    """A report hides most differences. Over a day, old memory is read by the hour."""
    states, step = [], engine.step
    monkeypatch.setattr(engine, "step", lambda state, *more: states.append(state) or step(state, *more))
    commands.run("report", "-n", "mall", ago=ago + 1200)
    commands.share_read("-n", "mall", ago=1200)
    keys = [("mall", "Deployment", name, "app") for name in ("calmed", "month", "new-peak", "falling")]
    first, second = (each.history.records[each.history.find(keys)] for each in states[-2:])
    for name in ("memory_peaks", "memory_floors", "cpu_means", "cpu_peaks", "replicas", "marks", "old_memory"):
        assert second[name].tolist() == first[name].tolist(), name


@pytest.mark.parametrize("seed", [1, *(pytest.param(each, marks=pytest.mark.long) for each in range(2, 8))])
def test_commands_at_any_times_give_what_a_first_gives(commands, seed):
    for ago in sorted(random.Random(seed).sample(range(HOUR, 3 * DAY), 3), reverse=True):
        commands.run("report", "-n", "shop", "-n", "mall", ago=ago)
    assert commands.share_read("-n", "shop", "-n", "mall", ago=seed * 500) < 0.9


def test_no_advice_is_kept(commands, tmp_path):
    commands.run("report", "-n", "plaza")
    (tmp_path / "config.yaml").write_text("advice: {profile: conservative}")
    assert commands.share_read("-n", "plaza", f"--config={tmp_path / 'config.yaml'}") < 0.05


def test_only_the_namespaces_that_are_missing_are_read(commands):
    commands.run("report", "-n", "plaza")
    commands.run("report", "-n", "tight", "--no-cache")
    alone = commands.bytes
    commands.share_read("-n", "plaza", "-n", "tight")
    assert 0.9 < commands.bytes / alone < 1.3


def test_a_workload_that_turns_up_gets_its_past_and_one_that_goes_leaves_none(commands):
    mall = [each for each in commands.objects if each["metadata"].get("namespace", "mall") == "mall"]
    fewer = [each for each in mall if not each["metadata"]["name"].startswith("month")]
    commands.run("report", objects=fewer)
    assert commands.share_read(objects=mall) > 0.9
    assert commands.share_read(objects=[*fewer, running("brand-new", "mall")]) < 0.1
    assert "fitgauge_history_containers 4.0" in commands.run("metrics", objects=fewer)


def test_a_probe_that_is_added_has_the_past_starts_measured(commands):
    shop = [each for each in commands.objects if each["metadata"].get("namespace", "shop") == "shop"]
    commands.run("report", objects=json.loads(json.dumps(shop).replace("livenessProbe", "unknownField")))
    assert commands.share_read(objects=shop) > 0.9


def test_another_cluster_at_the_same_url_shares_nothing(commands):
    commands.run("report", "-n", "plaza")
    another = json.loads(json.dumps(commands.objects).replace('"uid-', '"other-'))
    assert commands.share_read("-n", "plaza", objects=another) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("flag", ['--prometheus.selector=id!=""', "--prometheus.header=X-Scope-OrgID: secret-tenant"])
def test_another_selector_or_tenant_shares_nothing(commands, flag):
    commands.run("report", "-n", "plaza")
    assert commands.share_read("-n", "plaza", flag) == pytest.approx(1, abs=0.01)
    assert not any(b"secret" in each.read_bytes() for each in folder().iterdir())


def test_an_earlier_time_goes_around_it(commands):
    commands.run("report", "-n", "mall")
    assert commands.share_read("-n", "mall", ago=3 * DAY) == pytest.approx(1, abs=0.01)
    assert commands.share_read("-n", "mall") < 0.05


def test_hours_that_have_no_samples_yet_are_not_kept_as_read(commands):
    """As with a clock that is ahead, or a remote write that lags."""

    def two_days_late(query, answer):
        for each in answer["data"]["result"]:
            if "values" in each:
                each["values"] = [point for point in each["values"] if point[0] < NOW - 2 * DAY]
        return answer

    commands.alter, as_it_is = two_days_late, commands.alter
    commands.run("report", "-n", "mall")
    commands.alter = as_it_is
    assert commands.share_read("-n", "mall") < 0.3


def test_a_partial_answer_is_not_kept(commands):
    commands.alter, as_it_is = lambda query, answer: answer | {"warnings": ["a store is down"]}, commands.alter
    commands.run("report", "-n", "plaza")
    commands.alter = as_it_is
    assert commands.share_read("-n", "plaza") > 0.95


def test_no_cache_writes_nothing_and_the_cache_is_its_owners_alone(commands):
    commands.run("report", "-n", "tight", "--no-cache")
    assert not folder().exists()
    commands.run("report", "-n", "tight")
    assert [each.stat().st_mode & 0o077 for each in (folder(), *folder().iterdir())] == [0, 0, 0]


def flip_bytes(path):
    data = bytearray(path.read_bytes())
    data[10_000::997] = bytes(each ^ 1 for each in data[10_000::997])
    path.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [
        flip_bytes,
        lambda path: path.write_bytes(b"nonsense"),
        lambda path: os.truncate(path, path.stat().st_size // 2),
        lambda path: path.chmod(0o644),  # as if it came with a checkout
    ],
)
def test_a_damaged_cache_is_read_anew_and_then_works_again(commands, damage):
    commands.run("report", "-n", "tight")
    damage(cache_file())
    assert commands.share_read("-n", "tight") > 0.5
    commands.run("report", "-n", "tight")
    assert commands.share_read("-n", "tight") < 0.15


@pytest.mark.parametrize("lock", ["EXCLUSIVE", "IMMEDIATE"])
def test_a_locked_cache_is_no_error_and_stays(commands, lock):
    commands.run("report", "-n", "tight", ago=DAY)
    holder = f"import sqlite3; c = sqlite3.connect({str(cache_file())!r}); c.execute('BEGIN {lock}'); print(); input()"
    with subprocess.Popen([FITGAUGE[0], "-uc", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        commands.share_read("-n", "tight")
        other.communicate(b"\n")
    assert commands.share_read("-n", "tight") < 0.3


def test_a_cache_that_cannot_be_written_is_no_error(commands):
    folder().write_text("a file")
    assert commands.share_read("-n", "tight") == pytest.approx(1, abs=0.01)


def test_a_cache_that_nobody_used_for_the_whole_look_back_is_deleted(commands):
    commands.run("report", "-n", "tight")
    os.utime(old := cache_file(), (time.time() - 36 * DAY,) * 2)
    commands.run("report", "-n", "tight", '--prometheus.selector=id!=""')
    assert cache_file() != old


def test_ctrl_c_keeps_what_was_read_and_a_long_wait_shows_progress(commands):
    def interrupt_in_the_second_namespace(query, answer):
        if MEMORY in query and 'namespace="plaza"' in query:
            time.sleep(max(began + 5 - time.monotonic(), 0.3))
        elif 'namespace="mall"' in query:
            child.send_signal(signal.SIGINT)
        return answer

    commands.alter, as_it_is, began = interrupt_in_the_second_namespace, commands.alter, time.monotonic()
    command = [*FITGAUGE, "report", "-n", "plaza", "-n", "mall", *commands.flags()]
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it, as would its child
    child = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    said = child.communicate()[1]
    assert (child.returncode != 0, "Traceback" in said, "percent=" in said) == (True, False, True), said
    commands.alter = as_it_is
    assert commands.share_read("-n", "plaza") < 0.05
    assert sqlite3.connect(cache_file()).execute("PRAGMA user_version").fetchone() == (2,)


def explained(text):
    return text.partition("As of")[0]


def test_explain_reads_only_its_workload(commands):
    commands.run("report", "-n", "plaza", "--no-cache")
    of_six = commands.bytes
    commands.run("explain", "plaza/web3")
    ranges = [each for each in commands.answers if '"matrix"' in each]
    assert {name for name in (f"web{number}" for number in range(6)) if any(name in each for each in ranges)} == {
        "web3"
    }
    assert commands.bytes < of_six * 0.4
    once = commands.bytes
    commands.run("explain", "plaza/web3")
    assert commands.bytes < once * 0.2
    assert commands.share_read("-n", "plaza") > 0.9


@pytest.mark.long
def test_explain_says_of_each_workload_what_all_of_the_history_says(commands, monkeypatch):
    pods = [each["metadata"] for each in commands.objects if each["kind"] == "Pod"]
    names = [f"{each['namespace']}/{each['ownerReferences'][0]['name'].removesuffix('-5d4b9c7f6')}" for each in pods]
    names = [name for name in names if not name.startswith("plaza")]
    narrow = {name: explained(commands.run("explain", name, "--no-cache")) for name in names}
    monkeypatch.setattr("fitgauge.sources.prometheus.naming.Naming.prefix_of", lambda *_: "")
    assert narrow == {name: explained(commands.run("explain", name)) for name in names}


def test_explain_reads_those_whose_raises_come_before_its_own(commands):
    said = [commands.run("explain", f"tight/{name}", "--no-cache") for name in ("first", "second")]
    assert ["QuotaForbids" in each for each in said] == [False, True]
