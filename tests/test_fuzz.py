"""Our parsers, on valid input with random damage. Each gives a result or its own error, never another."""

import contextlib
import copy
import json
import random
import time

import pytest
import yaml

from fitgauge import engine
from fitgauge.cli.config import settings_from
from fitgauge.errors import FitgaugeError
from fitgauge.metrics.exposition import Exposition, ExpositionSettings
from fitgauge.model.duration import parse_duration
from fitgauge.model.quantity import parse_quantity
from fitgauge.model.refusals import refusing_quota
from fitgauge.model.selector import parse_selector
from fitgauge.model.settings import Settings
from fitgauge.model.sidecars import recognise
from fitgauge.report.build import build_report
from fitgauge.report.model import Filters
from fitgauge.sources.cluster.decode.containers import defaulted_fields
from fitgauge.sources.files import read_files
from fitgauge.sources.files.templates import read_templates
from fitgauge.sources.files.traces import read_traces
from fitgauge.sources.usage.kubelet_pages import read_cadvisor, read_resource
from fitgauge.store.snapshots import decode_snapshot
from tests.builders import NOW, limit_range, manifest, new_state, pod, scrape, status
from tests.store.test_snapshots import FORMAT_1, OBJECTS

PIECES = [*b'{}[]":,\\\n -.e0=#&*!|<', 0, 0xFF, 0xC3]
VALUES = [
    None,
    True,
    -1,
    0,
    1e308,
    10**30,
    "",
    "-1",
    "0",
    "1e140",
    "\ud800",
    "0001-01-01T00:00:00Z",
    "9999-12-31T23:59:59Z",
    [],
    {},
    [[]],
]
TEMPLATE = manifest("apps/v1", "Deployment", "web", spec={"template": OBJECTS[2]})
CLUSTER = [*OBJECTS, limit_range(max={"cpu": 2}, maxLimitRequestRatio={"memory": 2}), TEMPLATE]
LABELS = '{container="a",id="/x",namespace="b",pod="c\\"d"}'
KUBELET = "".join(
    f"# TYPE container_{name} counter\ncontainer_{name}{LABELS} 1.5e+06 1800000000000\n"
    for name in (
        "cpu_usage_seconds_total",
        "start_time_seconds",
        "cpu_cfs_periods_total",
        "cpu_cfs_throttled_periods_total",
    )
)


def damaged_bytes(seeded, text):
    content = bytearray(text.encode())
    for _ in range(seeded.randint(1, 4)):
        at, length = seeded.randrange(len(content) + 1), seeded.choice((0, 1, 1, 8))
        source = seeded.randrange(len(content) + 1)
        content[at : at + length] = seeded.choice([bytes([seeded.choice(PIECES)]), content[source : source + 12], b""])
    return bytes(content)


def damaged_tree(seeded, tree):
    tree = copy.deepcopy(tree)
    for _ in range(seeded.randint(1, 2)):
        holder, key = None, None
        value = tree
        while isinstance(value, dict | list) and value and (holder is None or seeded.random() < 0.93):
            holder, key = value, seeded.choice(list(value) if isinstance(value, dict) else range(len(value)))
            value = holder[key]
        holder[key] = copy.deepcopy(seeded.choice(VALUES))
    return tree


def short_texts(seeded, _):
    def text(valid):
        return damaged_bytes(seeded, valid).decode(errors="replace")

    for parse, valid in (
        (parse_quantity, "1.5e3"),
        (parse_quantity, "128Mi"),
        (parse_duration, "1h30m"),
        (parse_selector, "a in (b),!c"),
    ):
        with contextlib.suppress(ValueError):
            parse(text(valid))
    defaulted_fields(
        text("LimitRanger plugin set: cpu, memory request for container a; cpu limit for init container b")
    )
    recognise("a", {}, {"sidecar.istio.io/status": text('{"containers":["a"],"initContainers":null}')})
    refusing_quota(text("exceeded quota: q, requested: cpu=1,pods=1, used: cpu=2"))


def kubelet_text(seeded, _):
    read_resource(damaged_bytes(seeded, KUBELET), 0)
    read_cadvisor(damaged_bytes(seeded, KUBELET))


def use(path):
    with contextlib.suppress(FitgaugeError):
        read_templates([path])
    with contextlib.suppress(FitgaugeError):
        snapshot = read_files([path], Settings(), (), None, decode_snapshot)
        assessment = engine.with_packing(engine.step(new_state({"advice": {"maxContainers": 10}}), snapshot))
        text = b"".join(Exposition(ExpositionSettings(pod_detail=True)).text(assessment))
        assert b" null\n" not in text
        build_report(assessment, Filters())


def file_bytes(seeded, path):
    path.write_bytes(damaged_bytes(seeded, seeded.choice([json.dumps, yaml.safe_dump_all])(CLUSTER)))
    use(path)


def file_values(seeded, path):
    path.write_text(
        json.dumps(damaged_tree(seeded, seeded.choice([CLUSTER, CLUSTER, json.loads(FORMAT_1.read_text())])))
    )
    use(path)


def config_and_traces(seeded, path):
    config = {
        "scaleDown": {"version": "1.34"},
        "classification": {"thresholds": {"cpu": 1}, "targetThresholds": {"cpu": 2}},
    }
    with contextlib.suppress(FitgaugeError):
        settings_from(
            damaged_tree(seeded, config | {"advice": {"minHistory": "1h"}, "findings": {"minMemoryLimit": "1Mi"}}), ""
        )
    path.write_bytes(damaged_bytes(seeded, 'series,seconds,cpu_cores,memory_bytes\n"a",0,0.5,1e9\n'))
    with contextlib.suppress(FitgaugeError):
        read_traces(path)


TARGETS = [short_texts, kubelet_text, file_bytes, file_values, config_and_traces]


@pytest.mark.parametrize("target", TARGETS)
def test_briefly(tmp_path, target):
    for seed in range(100):
        target(random.Random(seed), tmp_path / "input")


def test_an_oom_kill_when_no_pod_runs():
    metrics = scrape(pod(phase="Failed", statuses=[status(oom_at=NOW - 5)]))
    assert metrics.value("workload_last_oom_timestamp_seconds") == NOW - 5


@pytest.mark.long
@pytest.mark.parametrize("target", TARGETS)
def test_for_a_minute(tmp_path, target):
    deadline, seed = time.monotonic() + 60, 0
    while time.monotonic() < deadline:
        seed += 1
        try:
            target(random.Random(seed), tmp_path / "input")
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
