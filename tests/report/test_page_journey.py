"""A reader's way through the page, to a patch that kustomize builds and a command that writes the same."""

import os
import shutil
from pathlib import Path

import pytest
import yaml
from msgspec.structs import replace
from playwright.sync_api import expect

from fitgauge.analysis.steps import Brakes
from fitgauge.report.build import build_report
from fitgauge.report.model import Filters
from tests.builders import DEMO, MI, assess, container, hardly_used, manifest, new_state, node, pod, with_history
from tests.lab.processes import run
from tests.lab.programs import program
from tests.report.browsing import as_page, at, cli
from tests.report.test_page_change import EXAMPLE, words_of

CATALOG = ["shop", "Deployment", "catalog", "api"]
BEFORE = {"cpu": "1", "memory": "1Gi"}
# For no CPU and 100 MiB over 14 days: the least CPU, and 100 x (1.05 + 0.3 / 14), rounded up to two digits.
AFTER = {"cpu": "10m", "memory": "110Mi"}


@pytest.fixture(autouse=True)
def kustomize_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(program('kustomize')).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "shop")


def demo_page(folder, *flags):
    assert cli("report", *DEMO, *flags, "--output", folder / "demo.html").exit_code == 0
    return (folder / "demo.html").as_uri()


def put_where_the_page_says(page, overlay, entry=0):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the patch").click()
    download.value.save_as(overlay / download.value.suggested_filename)
    with (overlay / "kustomization.yaml").open("a") as file:
        file.write(page.locator("pre.entry").nth(entry).text_content())
    return overlay / download.value.suggested_filename


def run_the_pages(page, command, **folders):
    _, *words = words_of(page.locator(command).text_content())
    for name, folder in folders.items():
        words = [word.replace(name, str(folder)) for word in words]
    result = cli(*words, *DEMO[1:], *(["--write"] if words[0] == "edit" else []))
    assert result.exit_code == 0, result.stderr


def built(overlay):
    """The first container's requests, by namespace and name."""
    return {
        (each["metadata"].get("namespace"), each["metadata"]["name"]): {
            name: str(amount)
            for name, amount in each["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"].items()
        }
        for each in yaml.safe_load_all(run(program("kustomize"), "build", overlay))
    }


def requests_in_the_view(page):
    shown = {
        name: page.locator("#verdicts div", has_text=f"{noun} request").locator("dd").text_content()
        for name, noun in (("cpu", "CPU"), ("memory", "Memory"))
    }
    return {name: text.rpartition(" → ")[2].removesuffix(", stays") for name, text in shown.items()}


@pytest.mark.parametrize("width", [1440, 390])
def test_from_the_headline_by_a_team_to_a_patch_that_builds_in_the_examples_overlay(tmp_path, page, example, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(demo_page(tmp_path))
    expect(page.locator("#tile-cost")).to_be_in_viewport(ratio=1)
    bill = page.locator("#tile-cost .before").text_content()
    expect(page.locator("#step-today > b")).to_have_text(bill)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    team = page.locator("#parts tbody tr").first
    of_team = team.locator('[data-title="Today"]').text_content()
    team.get_by_role("link", name="shop").click()
    expect(page.locator("#tile-cost .before")).to_have_text(of_team)
    expect(page.locator("#tile-cost")).to_contain_text(f"Of a bill of {bill}")
    page.locator("tr.row a", has_text="catalog / api").click()
    expect(page.locator("#heading")).to_have_text("catalog / api")
    expect(page.locator("#verdicts")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("heading", name="Cautions")).to_be_in_viewport()
    expect(page.locator("svg.chart")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    production, staging = example / "catalog/production", example / "catalog/staging"
    assert put_where_the_page_says(page, production).name == "fitgauge-shop-deployment-catalog.yaml"
    assert built(production) == {("shop", "catalog"): requests_in_the_view(page)}
    assert built(staging) == {("staging", "catalog"): {"cpu": "1500m", "memory": "6Gi"}}
    assert requests_in_the_view(page) != {"cpu": "1500m", "memory": "6Gi"}


@pytest.mark.parametrize(
    ("flags", "view", "known"),
    [
        ([], {}, {}),
        (["--max-cut=30%"], {"node_pool": "general"}, {"cpu": "1100m", "memory": "4352Mi"}),  # 1050m and 4301Mi
        (["--min-confidence=high", "--max-cut=50%"], {}, {"cpu": "750m", "memory": "3Gi"}),
    ],
)
def test_the_view_the_patch_the_commands_and_explain_agree(tmp_path, page, flags, view, known):
    page.goto(at(demo_page(tmp_path, *flags), open=CATALOG, **view))
    shown = requests_in_the_view(page)
    assert shown == shown | known
    patched, edited, written = (shutil.copytree(EXAMPLE, tmp_path / name) / "catalog/production" for name in "abc")
    put_where_the_page_says(page, patched)
    run_the_pages(page, "#command", PATH=tmp_path / "b")
    run_the_pages(page, "#patch-command", OVERLAY=written)
    with (written / "kustomization.yaml").open("a") as file:
        file.write("patches: [{path: fitgauge-shop-deployment-catalog.yaml}]\n")
    assert built(patched) == built(edited) == built(written) == {("shop", "catalog"): shown}

    text = " ".join(cli("explain", *DEMO, *flags, "shop/catalog/api").stdout.split())
    for name, amount in shown.items():
        expect(page.locator(f"#resource-{name} text.new-request")).to_have_text(f"new request {amount}")
        assert f"new request {amount} " in text
        why = page.locator(f"#resource-{name} dd", has_text="The exact advice is").text_content()
        assert why in text


def test_a_move_in_the_dead_band_stays_in_the_view_as_it_does_in_git(tmp_path, page, example):
    page.goto(at(demo_page(tmp_path), open=["shop", "Deployment", "orders", "jvm"]))
    expect(page.locator("#resource-memory")).to_contain_text("exact advice is 3380Mi, too near 4Gi")  # 3Gi x 1.1
    run_the_pages(page, "#command", PATH=example)
    (example / "kustomization.yaml").write_text("resources: [apps/orders.yaml]\n")
    assert built(example) == {("shop", "orders"): requests_in_the_view(page)}
    assert requests_in_the_view(page)["memory"] == "4Gi"


def deployment(name, namespace=None, box=None):
    spec = {"template": {"spec": {"containers": [box or container(**BEFORE)]}}}
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return manifest("apps/v1", "Deployment", name, spec=spec) | {"metadata": metadata}


def report_on(*workloads, days=14, box=None, nodes=("n1",), config=None):
    """Each is a namespace and a name."""
    objects, state = [node(name, pool=f"pool-{name}", cpu=16) for name in nodes], new_state(config)
    for namespace, name in workloads:
        own = {"containers": [box or container(**BEFORE)], "namespace": namespace, "owner": ("Deployment", name)}
        objects += [pod(f"{namespace}-{name}-{each}", node=each, **own) for each in nodes]
        objects.append(deployment(name, namespace, box))
        with_history(hardly_used, 100 * MI, days=days, state=state, key=(namespace, "Deployment", name, "app"))
    return build_report(assess(*objects, state=state), Filters())


def kustomization(folder, *manifests, bases=(), **fields):
    folder.mkdir()
    (folder / "all.yaml").write_text(yaml.safe_dump_all(manifests))
    resources = [f"../{each}" for each in bases] + ["all.yaml"] * bool(manifests)
    (folder / "kustomization.yaml").write_text(yaml.safe_dump({"resources": resources} | fields))
    return folder


def open_web(page, folder, report, name="web", **view):
    page.goto(at(as_page(report, folder), open=["shop", "Deployment", name, "app"], **view))


@pytest.mark.parametrize("in_overlay", [None, "shop"])
@pytest.mark.parametrize(("in_manifest", "in_base"), [(None, None), ("shop", None), (None, "shop"), ("other", None)])
def test_the_patch_builds_wherever_the_namespace_is_set(tmp_path, page, in_manifest, in_base, in_overlay):
    open_web(page, tmp_path, report_on(("shop", "web")))
    manifests = deployment("web", in_manifest), deployment("web-admin", in_manifest)
    kustomization(tmp_path / "base", *manifests, **({"namespace": in_base} if in_base else {}))
    overlay = kustomization(tmp_path / "prod", bases=["base"], **({"namespace": in_overlay} if in_overlay else {}))
    put_where_the_page_says(page, overlay)
    namespace = in_overlay or in_base or in_manifest
    assert built(overlay) == {(namespace, "web"): AFTER, (namespace, "web-admin"): BEFORE}


@pytest.mark.parametrize(("name", "beside"), [("a.b", "a-b"), ("123", "1234"), ("no", "not")])
def test_a_name_is_neither_a_pattern_nor_a_number(tmp_path, page, name, beside):
    open_web(page, tmp_path, report_on(("shop", name)), name)
    overlay = kustomization(tmp_path / "prod", deployment(name), deployment(beside), namespace="shop")
    put_where_the_page_says(page, overlay)
    assert built(overlay) == {("shop", name): AFTER, ("shop", beside): BEFORE}


@pytest.mark.parametrize(("where", "entry"), [("shop", 0), ("both", 1), ("plain", 1)])
def test_a_namesake_in_another_namespace_is_left_alone(tmp_path, page, where, entry):
    open_web(page, tmp_path, report_on(("shop", "web"), ("test", "web")))
    expect(page.locator(".ways")).to_contain_text("Another namespace has a Deployment of this name")
    kustomization(tmp_path / "base", deployment("web"))
    for namespace in ("shop", "test"):
        kustomization(tmp_path / namespace, bases=["base"], namespace=namespace)
    kustomization(tmp_path / "both", bases=["shop", "test"])
    kustomization(tmp_path / "plain", deployment("web", "shop"), deployment("web", "test"))
    put_where_the_page_says(page, tmp_path / where, entry)
    assert built(tmp_path / ("plain" if where == "plain" else "both")) == {
        ("shop", "web"): AFTER,
        ("test", "web"): BEFORE,
    }


def test_the_file_of_several_workloads_builds_where_the_page_says(tmp_path, page):
    workloads = ("shop", "web"), ("test", "web"), ("test", "db")
    page.goto(at(as_page(report_on(*workloads), tmp_path), tab="change", workload="web"))
    folder = kustomization(tmp_path / "all", *(deployment(name, namespace) for namespace, name in workloads))
    assert put_where_the_page_says(page, folder).name == "fitgauge-web.yaml"
    assert built(folder) == dict(zip(workloads, (AFTER, AFTER, BEFORE), strict=True))


@pytest.mark.parametrize("view", [{"open": ["shop", "Deployment", "storefront", "web"]}, {"tab": "change"}])
def test_the_pages_command_writes_the_patch_for_an_overlay_that_renames(tmp_path, page, view):
    page.goto(at(demo_page(tmp_path, "--max-cut=50%"), **view))
    expect(page.locator(".ways")).to_contain_text("with namePrefix or nameSuffix, this file finds none")
    kustomization(tmp_path / "base", deployment("front", box=container("web", 2, "4Gi")))
    overlay = kustomization(tmp_path / "prod", bases=["base"], namespace="shop", namePrefix="store")
    run_the_pages(page, "#patch-command", OVERLAY=overlay)
    [patch] = overlay.glob("fitgauge-*.yaml")
    with (overlay / "kustomization.yaml").open("a") as file:
        file.write(f"patches: [{{path: {patch.name}}}]\n")
    assert built(overlay) == {("shop", "storefront"): {"cpu": "1", "memory": "2Gi"}}


@pytest.mark.parametrize(
    ("options", "said"), [({"box": container(**AFTER)}, "would change nothing"), ({"days": 0.5}, "There is no patch")]
)
def test_no_patch_is_offered_that_changes_nothing(tmp_path, page, options, said):
    open_web(page, tmp_path, report_on(("shop", "web"), **options))
    expect(page.locator(".ways")).to_contain_text(said)
    expect(page.get_by_role("button", name="Download the patch")).to_have_count(0)


@pytest.mark.parametrize(
    ("days", "least", "cpu", "flag"),
    [(14, "low", "10m", ""), (4, "low", "500m", " --min-confidence low"), (4, "high", "1", "")],
)
def test_the_command_is_less_strict_only_where_it_must_be_and_says_so(tmp_path, page, days, least, cpu, flag):
    open_web(page, tmp_path, replace(report_on(("shop", "web"), days=days), brakes=Brakes(least)))
    assert requests_in_the_view(page)["cpu"] == cpu
    expect(page.locator("#resource-cpu")).to_contain_text("The exact advice is 10m")
    expect(page.locator("#command")).to_have_text(f"fitgauge edit PATH --workload shop/web{flag}")
    expect(page.locator("#unsure")).to_have_count(bool(flag) + 0)


def test_under_a_pool_the_view_has_its_replicas_and_names_the_others_that_change(tmp_path, page):
    open_web(page, tmp_path, report_on(("shop", "web"), nodes=("a", "b")), node_pool="pool-a")
    expect(page.locator(".heading")).to_contain_text("1 replica in pool-a")
    expect(page.locator("#resource-cpu")).to_contain_text("in pool-aWould free 990m")
    expect(page.locator("#elsewhere")).to_contain_text("It also runs in pool-b.")
    expect(page.locator("#command")).to_contain_text("--node-pool pool-a")


def test_a_patch_says_what_it_frees_after_the_brakes(tmp_path, page):
    """Two replicas go from 1 core and 1Gi to half of that, though the exact advice is far lower."""
    report = report_on(
        ("shop", "web"), days=4, nodes=("a", "b"), config={"prices": {"cpuCoreHour": 0.1, "memoryGibHour": 0}}
    )
    open_web(page, tmp_path, report)
    expect(page.locator("#effect b")).to_have_text(
        "For all replicas it frees 1 core and 1Gi of memory, worth 73 USD a month."
    )
