"""Random clusters under random filters: tables, totals, formats and the page's own filtering give the same numbers."""

import json
import random
from dataclasses import replace as changed

import pytest
from msgspec.structs import replace

from fitgauge.report.build import build_report
from fitgauge.report.compare import build_comparison
from fitgauge.report.headline import headline
from fitgauge.report.model import ALL_TABLES, Filters
from fitgauge.report.sums import totals
from fitgauge.report.units import show
from fitgauge.sources.files.templates import decode_manifest
from tests import builders as make
from tests.builders import DEMO
from tests.lab.exporter import Exporter
from tests.report.browsing import as_page, at, csv_rows, tables_on, written

SEEDS = range(3)
CONFIG = {"teams": {"labels": ["team"]}, "prices": {"instanceTypes": {"small": 0.1, "large": 0.37}}}
POOLS, NAMESPACES, KINDS = ["a", "b", "c"], ["shop", "lab"], ["Deployment", "StatefulSet"]
CHOICES = {
    "pools": [*POOLS, "gone"],
    "namespaces": NAMESPACES,
    "kinds": [*KINDS, "deployment"],
    "workloads": ["web*", "shop/*", "*-[12]", "db-[!1]", "?pi-?", "lab/web-[0-2]", "*b*1", "["],
    "teams": ["red", "blue", "none"],
}
SELECTORS = ["tier=front", "tier!=front", "!team", "team", "tier in (front, back),team notin (red)", "copy=1"]
IN_ADDRESS = {"pools": "node_pool", "namespaces": "namespace", "kinds": "kind", "workloads": "workload"}
IN_ADDRESS |= {"teams": "team", "selector": "selector"}


def cluster(seed, resized=False):
    """The objects, and the containers' keys. With `resized`, the same workloads have other sizes and places."""
    same, own = random.Random(seed), random.Random(f"{seed}{resized}")
    waits = random.Random(f"{seed}{resized} pending")
    types = ["small", "large", "large", "large" if seed % 2 else "unpriced"]
    objects = [
        make.node(f"{pool}{n}", cpu="16", pool=pool, labels={"node.kubernetes.io/instance-type": same.choice(types)})
        for pool in POOLS
        for n in range(2)
    ]
    keys = []
    for number in range(14):
        namespace, kind = same.choice(NAMESPACES), same.choice(KINDS)
        name = f"{['web', 'db', 'api'][number % 3]}-{number // 3}"
        labels = {"tier": same.choice(["front", "back"])} | same.choice([{}, {"team": "red"}, {"team": "blue"}])
        boxes = [make.container(cpu=own.choice([None, "250m", "1", "1500m"]), memory=own.choice(["64Mi", "2Gi"]))]
        inits = same.choice([[], [], [make.container("setup", cpu="2")]])
        replicas = own.choice([0, 1, 2, 3, 4])
        template = {"metadata": {"labels": labels}, "spec": {"containers": boxes, "initContainers": inits}}
        objects.append(
            make.manifest("apps/v1", kind, name, namespace, spec={"replicas": replicas, "template": template})
        )
        boxes = boxes + same.choice([[], [make.container("istio-proxy", "100m", "128Mi")]])
        keys += [(namespace, kind, name, each["name"]) for each in boxes]
        for copy in range(replicas):
            where = {"namespace": namespace, "node": own.choice(POOLS) + own.choice("01"), "owner": (kind, name)}
            stays = own.choice([{}, {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}])
            marks = {"labels": labels | {"copy": str(copy)}, "annotations": stays}
            objects.append(make.pod(f"{name}-{copy}", boxes, init=inits, **where, **marks))
            if own.random() < 0.8:
                usage = {each["name"]: (f"{own.randrange(5, 400)}m", f"{own.randrange(20, 300)}Mi") for each in boxes}
                objects.append(make.pod_usage(f"{name}-{copy}", namespace, **usage))
        if waits.random() < 0.5:
            spec = {"nodeSelector": {"cloud.google.com/gke-nodepool": waits.choice([*POOLS, "gone"])}}
            where = {"namespace": namespace, "node": None, "owner": (kind, name), "spec": waits.choice([spec, {}])}
            objects.append(make.pod(f"{name}-new", boxes, init=inits, phase="Pending", labels=labels, **where))
    return objects, keys


def advice_on(seed):
    (objects, keys), chance, state = cluster(seed), random.Random(seed), make.new_state(CONFIG)
    for key in chance.sample(keys, len(keys) - 3):
        make.with_history(chance.uniform(0.01, 0.6), chance.randrange(30, 400) * make.MI, state=state, key=key)
    assessment = make.assess(*objects, config=CONFIG, state=state)
    return lambda filters: build_report(assessment, filters)


def comparison_of(seed):
    before, after = (cluster(seed, resized)[0] for resized in (False, True))
    sides = [make.snapshot(*objects, config=CONFIG) for objects in (before, after)]
    git = [each for each in before[::2] + after[1::2] if each["kind"] in KINDS]
    templates = [decode_manifest(json.dumps(each).encode(), each["kind"], "apps/v1") for each in git]
    prices = make.new_state(CONFIG).settings.prices
    return lambda filters: build_comparison(*sides, templates, filters, prices, ["team"])


def some_filters(seed, count=20):
    chance = random.Random(seed)
    yield Filters()
    for _ in range(count):
        chosen = chance.sample([*CHOICES, "selector"], chance.choice([1, 1, 2, 3]))
        values = {key: tuple(chance.sample(CHOICES[key], chance.choice([1, 2]))) for key in chosen if key in CHOICES}
        yield Filters(**values, selector=chance.choice(SELECTORS) if "selector" in chosen else "")


def about(value):
    if isinstance(value, dict):
        return {key: about(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(about, value))
    return pytest.approx(value, rel=1e-7, abs=1e-4) if isinstance(value, int | float) else value


def in_order(records):
    return sorted(records, key=lambda row: [cell for cell in row.values() if isinstance(cell, str)])


def number_or_text(cell):
    try:
        return float(cell)
    except ValueError:
        return cell or None


def typed(text):
    return [{key: number_or_text(cell) for key, cell in row.items()} for row in csv_rows(text)]


def blanked(records):
    return [{key: None if cell == "" else cell for key, cell in row.items()} for row in records]


@pytest.mark.parametrize("seed", SEEDS)
def test_tables_totals_and_formats_agree(seed):
    build = advice_on(seed)
    for filters in some_filters(seed, 8):
        report = build(filters)
        workloads, pools, teams = (totals(report.table(name)) for name in ("workloads", "pools", "teams"))
        table = report.table("workloads")
        in_pools = [row for row, record in zip(table.rows, table.records(), strict=True) if record["node_pool"]]
        for key in ("cpu_reclaimable_cores", "memory_reclaimable_bytes", "cpu_missing_cores"):
            # The blanks of workloads that have no pod can make a total of 0 unknown.
            assert pools[key] == about(totals(replace(table, rows=in_pools))[key]), filters
            assert (pools[key] or 0) == about(workloads[key] or 0), filters
        for key in ("cpu_scheduled_cores", "memory_usage_bytes", "cpu_reclaimable_cores"):
            assert teams[key] == about(pools[key]), filters
        rows = list(report.table("workloads").records())
        proxies = sum(row["replicas"] for row in rows if row["container"] == "istio-proxy")
        assert sum(row["containers"] for row in report.table("sidecars").records()) == proxies, filters
        containers = {(row["namespace"], row["workload"], row["container"]): row["confidence"] for row in rows}
        advised = sum(map(bool, containers.values()))
        assert f"{advised} of {len(containers)} containers have advice, by the balanced profile." in report.notes

        document = json.loads(written(report, "json"))
        for table in report.tables:
            assert typed(written(replace(report, tables=[table]), "csv")) == blanked(document[table.name])
        if freed := workloads["memory_reclaimable_bytes"]:
            assert f"{show(freed, 'bytes')} of memory" in " ".join(written(report, "table").split())


@pytest.mark.parametrize("builder", [advice_on, comparison_of])
@pytest.mark.parametrize("seed", SEEDS[:2])
def test_the_pools_add_up_to_the_whole(seed, builder):
    build = builder(seed)
    key = "cpu_reclaimable_cores" if builder is advice_on else "cpu_saved_cores"
    for filters in some_filters(seed, 4):
        whole, *each = (build(changed(filters, pools=pools)) for pools in [(), *zip(POOLS)])
        for report in each:
            assert totals(report.table("pools"))[key] == about(totals(report.table("workloads"))[key])
        parts = [totals(report.table("workloads"))[key] or 0 for report in each]
        assert sum(parts) == about(totals(whole.table("workloads"))[key] or 0)


@pytest.mark.parametrize("builder", [advice_on, comparison_of])
@pytest.mark.parametrize("seed", SEEDS)
def test_the_page_filters_as_the_commands_do(tmp_path, page, seed, builder):
    build, narrowed = builder(seed), 0
    whole = build(Filters())
    address = as_page(whole, tmp_path)
    for filters in some_filters(seed):
        report = build(filters)
        page.goto(at(address, **{name: getattr(filters, key) for key, name in IN_ADDRESS.items()}))
        shown = page.evaluate("""() => {
            const { main, data, change, downloads: { json, csv } } = modules;
            const { tables, table, notes, answer } = main.onScreen();
            const patch = data.isAdvice ? change.patchOf(change.workloadsOf(table), notes, "a.yaml") : null;
            return JSON.stringify({ json: json(tables, notes), csv: csv(table), answer, patch });
        }""")
        shown = json.loads(shown)
        document = json.loads(shown["json"])
        for table in report.tables:
            assert in_order(document[table.name]) == about(in_order(table.records())), filters
        assert typed(shown["csv"]) == blanked(document["workloads"])
        narrowed += 0 < len(document["workloads"]) < len(whole.table("workloads").rows)
        assert recounted(document["notes"]) == recounted(report.notes), filters
        if builder is advice_on:
            answer = headline(report)._asdict()
            at_risk = [(tuple(each["row"][:3]), each["reasons"]) for each in shown["answer"].pop("atRisk")]
            assert at_risk == list(answer.pop("at_risk").items())
            way = {key: None if each != each else each for key, each in answer.pop("bill")._asdict().items()}
            assert shown["answer"].pop("bill")["way"] == way
            assert shown["answer"] == about(answer)
            patch = shown["patch"]["text"].removeprefix(shown["patch"]["header"])
            assert patch.splitlines() == below_notes(written(report, "patch"), report.notes)
    assert narrowed > 8


def test_the_demos_page_filters_as_its_daemon_does(tmp_path, page):
    """It has what the random clusters lack: GPUs, past changes, and workloads of other kinds."""
    with Exporter(tmp_path, *DEMO, interval="1h") as daemon:
        rows = json.loads(daemon.get("/report?format=json").data)["workloads"]
        columns = {"node_pool": "node_pool", "namespace": "namespace", "kind": "workload_kind", "team": "team"}
        for name, value in sorted({(name, row[key]) for name, key in columns.items() for row in rows if row[key]}):
            page.goto(at(f"{daemon.url}/report", **{name: value}))
            shown = tables_on(page)
            served = json.loads(daemon.get(f"/report?format=json&{name}={value}").data)
            for table in ALL_TABLES:
                assert in_order(shown[table]) == about(in_order(served[table])), (name, value)


def recounted(notes):
    """But for the two that the page has no figures for."""
    return [note for note in notes if not note.startswith(("Memory limits are not", "No price for"))]


def below_notes(patch, notes):
    return patch.splitlines()[1 + len(notes) :]
