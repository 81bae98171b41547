"""Small charts, one for each trap. What they deploy afterwards is read from helm itself."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path
from unittest import mock

import pytest
import yaml

from benchmarks import renders
from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.helm import Chart, Layer, Release
from fitgauge.gitops.deployers.helm.contents import missing_dependencies
from fitgauge.gitops.discovery import render_release
from fitgauge.gitops.locations import InFile
from fitgauge.gitops.proof import Proof
from fitgauge.gitops.tree import Tree
from fitgauge.gitops.wishes import Wish
from fitgauge.manifests.containers import Field
from tests.lab.programs import program

CPU, MEMORY, CPU_LIMIT = Field("requests", "cpu"), Field("requests", "memory"), Field("limits", "cpu")
LARGE = "{requests: {cpu: 900m, memory: 1Gi}}"
ABOUT = "apiVersion: v2\nname: store\nversion: 1.0.0\n"


def cpu(amount, memory="1Gi"):
    return {"requests": {"cpu": amount, "memory": memory}}


def pod(*containers, name="web", annotations="{}", more=""):
    return (
        f"---\napiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\nspec:\n  template:\n"
        f"    metadata:\n      annotations: {annotations}\n    spec:\n      containers:\n"
        + "".join(containers)
        + f"{more}\n"
    )


def box(name, source):
    return f"      - name: {name}\n        resources: {{{{ {source} | toJson }}}}\n"


class Case:
    def __init__(self, folder):
        self.folder, self.file, self.lower = folder, folder / "prod.yaml", folder / "base.yaml"

    def chart(self, template, defaults="", own="", lower="", files=None):
        chart = {"Chart.yaml": ABOUT, "values.yaml": defaults, "templates/all.yaml": template} | (files or {})
        for name, text in chart.items():
            (self.folder / "chart" / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / "chart" / name).write_text(text)
        self.file.write_text(own)
        self.lower.write_text(lower)

    def release(self, name="store", layers=None, **more):
        layers = layers or [Layer(InFile(self.lower), forbidden="others use it"), Layer(InFile(self.file))]
        return Release(self.file, Chart(Checkout(self.file), self.folder / "chart"), name, "shop", layers, **more)

    def edit(self, wishes, release=None):
        """By container, a CPU request, all values or a Wish. Returns the reasons for those that were refused."""
        tree = Tree(Checkout(self.file))
        sources, problems, *_ = render_release(tree, release or self.release(), ())
        assert not problems
        wished = {}
        for each in sources[0].declared:
            if wish := wishes.get((each.owner.name, each.container), wishes.get(each.container)):
                wished[each] = wish if isinstance(wish, Wish) else Wish(wish if isinstance(wish, dict) else {CPU: wish})
        proof = Proof(sources[0], tree, wished)
        proof.tree.write()
        return {each.container: reason for each, reason in proof.refused.items()}

    def templates(self):
        command = ["helm", "template", "store", self.folder / "chart", "-f", self.lower, "-f", self.file]
        objects = yaml.safe_load_all(subprocess.run(command, capture_output=True, check=True).stdout)
        return {each["metadata"]["name"]: each["spec"]["template"] for each in objects if each and "spec" in each}

    def deployed(self):
        specs = [each["spec"] for each in self.templates().values()]
        containers = [each for spec in specs for each in spec["containers"] + spec.get("initContainers", [])]
        return {each["name"]: each.get("resources") for each in containers}


@pytest.fixture
def case(request, tmp_path, monkeypatch):
    helm = program(getattr(request, "param", "helm"))
    monkeypatch.setenv("PATH", f"{Path(helm).parent}{os.pathsep}{os.environ['PATH']}")
    for home in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"HELM_{home}_HOME", str(tmp_path / "helm"))
    return Case(tmp_path)


both_helms = pytest.mark.parametrize("case", ["helm", "helm4"], indirect=True)


def test_a_value_is_changed_on_its_line(case):
    own = "app:\n  resources:\n    requests:\n      cpu: 900m  # guessed\n"
    case.chart(pod(box("app", ".Values.app.resources")), own=own)
    assert case.edit({"app": 0.1}) == {}
    assert case.file.read_text() == own.replace("900m", "100m")
    source = render_release(Tree(Checkout(case.file)), case.release(), ())[0][0]
    assert source.locate(Tree(Checkout(case.file)), source.declared[0], CPU) == (case.file, 4, "guessed", False)


@both_helms
def test_what_a_preset_gave_is_restated(case):
    preset = "{requests: {cpu: 1, memory: 1Gi}, limits: {memory: 2Gi, ephemeral-storage: 3Gi}}"
    case.chart(pod(box("app", f'.Values.resources | default (fromYaml "{preset}")')), "resources: {}")
    assert case.edit({"app": 0.1}) == {}
    assert case.deployed() == {"app": cpu("100m") | {"limits": {"memory": "2Gi", "ephemeral-storage": "3Gi"}}}


@pytest.mark.parametrize("order", ["{own} | default {common}", "{common} | default {own}"])
def test_containers_are_sized_apart_whichever_key_comes_first(case, order):
    boxes = [box(each, order.format(own=f".Values.{each}.resources", common=".Values.resources")) for each in "ab"]
    case.chart(pod(*boxes), "a: {}\nb: {}")
    assert case.edit({"a": 0.1, "b": 0.2}) == {}
    assert case.deployed() == {"a": {"requests": {"cpu": "100m"}}, "b": {"requests": {"cpu": "200m"}}}


def test_a_container_without_advice_is_not_cut_through_its_fallback(case):
    boxes = box("a", ".Values.resources"), box("b", ".Values.b.resources | default .Values.resources")
    case.chart(pod(*boxes), "b: {}", own=f"resources: {LARGE}\n")
    assert case.edit({"a": 0.1}) == {}
    assert case.deployed() == {"a": cpu("100m"), "b": cpu("900m")}


def test_one_key_gets_the_largest_advice_and_an_init_container_follows(case):
    init = "      initContainers:\n" + box("init", ".Values.resources")
    case.chart(pod(box("a", ".Values.resources"), box("b", ".Values.resources"), more=init), f"resources: {LARGE}")
    assert case.edit({"a": 0.1, "b": 0.2}) == {}
    assert case.deployed() == dict.fromkeys(["a", "b", "init"], cpu("200m"))


def test_an_init_container_with_no_values_follows_its_fallbacks_requests_but_no_limit(case):
    init = "      initContainers:\n" + box("init", ".Values.init.resources | default .Values.resources")
    case.chart(pod(box("app", ".Values.resources"), more=init), "resources: {}\ninit: {resources: {}}")
    assert "would give init limits.cpu: 200m" in case.edit({"app": {CPU: 0.1, CPU_LIMIT: 0.2}})["app"]
    assert case.file.read_text() == ""
    assert case.edit({"app": {CPU: 0.1, MEMORY: 2.0**30}}) == {}
    assert case.deployed() == {"app": cpu("100m"), "init": cpu("100m")}


def test_an_anchor_ties_two_keys(case):
    own = f"a: {{resources: &same {LARGE}}}\nb: {{resources: *same}}\n"
    case.chart(pod(box("a", ".Values.a.resources"), box("b", ".Values.b.resources")), own=own)
    assert case.edit({"a": 0.1, "b": 0.2}) == {}
    assert case.file.read_text() == own.replace("900m", "200m")


@pytest.mark.parametrize(
    ("source", "defaults", "files"),
    [
        (".Values.resources.operator", "resources: {operator: {}}", {}),
        ('get .Values.container.merge (print "res" "ources")', "container: {merge: {}}", {}),
        (".Values.resources", "resources: {}\n  # limits:\n  #   cpu: 1\n  #    memory: 1Gi\n", {}),
        (".Values.sizing", "sizing: {limits: {}}", {}),
        ('get .Values.app (print "init" "Resources")', "app:\n  port: 1\n  # initResources: {}\n", {}),
        ('index .Values "my-app" "resources"', "my-app: {}", {}),
        ('get .Values (print "res" "ources")', "", {"values.schema.json": '{"properties": {"resources": {}}}'}),
        ('(first (pluck "mail" .Values.workers)).resources', "workers: {mail: {queue: a}}", {}),
    ],
)
def test_a_key_is_found_wherever_it_is_named(case, source, defaults, files):
    case.chart(pod(box("app", source)), defaults, files=files)
    assert case.edit({"app": 0.1}) == {}
    assert case.deployed()["app"]["requests"] == {"cpu": "100m"}


def test_separate_scalars_keep_their_units(case):
    resources = "{requests: {cpu: {{ .Values.cpuRequest }}, memory: {{ .Values.memoryMi }}Mi}}"
    case.chart(pod(f"      - {{name: app, resources: {resources}}}\n"), "cpuRequest: 2\nmemoryMi: 512")
    assert case.edit({"app": {CPU: 0.1, MEMORY: 96 * 2**20}}) == {}
    assert case.deployed() == {"app": cpu("100m", "96Mi")}


def test_subcharts_with_aliases_and_in_an_archive(case):
    template = pod(box("{{ .Chart.Name }}", ".Values.resources"), name="{{ .Chart.Name }}")
    aliases = [{"name": "db", "version": "1.0.0", "alias": alias} for alias in ("orders", "users")]
    files = {
        "Chart.yaml": ABOUT.replace("store", "db"),
        "values.yaml": f"resources: {LARGE}",
        "templates/a.yaml": template,
    }
    files = {f"charts/db/{name}": text for name, text in files.items()}
    case.chart("", files=files | {"Chart.yaml": f"{ABOUT}dependencies: {json.dumps(aliases)}"})
    with tarfile.open(case.folder / "chart/charts/db-1.0.0.tgz", "w:gz") as archive:
        archive.add(case.folder / "chart/charts/db", "db")
    shutil.rmtree(case.folder / "chart/charts/db")
    assert case.edit({"orders": 0.1, "users": 0.2}) == {}
    assert case.deployed() == {"orders": cpu("100m"), "users": cpu("200m")}


def test_dependencies_that_git_lacks_are_gathered_in_a_copy(case):
    case.chart(pod(box("app", ".Values.resources")), f"resources: {LARGE}")
    (case.folder / "chart").rename(case.folder / "store")
    needs = "dependencies: [{name: store, version: 1.0.0, repository: 'file://../store'}]"
    case.chart("", files={"Chart.yaml": ABOUT.replace("store", "umbrella") + needs})
    assert case.edit({"app": 0.1}) == {}
    assert case.file.read_text() == "store:\n  resources:\n    requests:\n      cpu: 100m\n"
    assert not (case.folder / "chart/charts").exists()


def test_a_lock_gives_versions_but_does_not_say_what_is_needed():
    def listing(*entries):
        return json.dumps({"dependencies": [{"name": a, "version": b, "repository": "@own"} for a, b in entries]})

    files = {
        "Chart.yaml": listing(("cache", "1.x"), ("cache", "1.x"), ("new", "2.x")).encode(),
        "Chart.lock": listing(("cache", "1.4.0"), ("dropped", "3.0.0")).encode(),
    }
    missing = [(each["name"], each["version"]) for each in missing_dependencies(files)]
    assert missing == [("cache", "1.4.0"), ("new", "2.x")]


@pytest.mark.parametrize("layer", ["defaults", "lower", "own"])
def test_a_list_keeps_its_other_entries(case, layer):
    sidecars = f"sidecars:\n- {{name: a, image: x}}\n- {{name: b, image: x, resources: {LARGE}}}\n"
    case.chart(pod("{{ toYaml .Values.sidecars | indent 6 }}"), **{layer: sidecars})
    assert case.edit({"a": 0.1}) == {}
    assert case.deployed() == {"a": {"requests": {"cpu": "100m"}}, "b": cpu("900m")}


@pytest.mark.parametrize("image", ["x", "{{ .Release.Name }}/x"])
def test_a_string_that_goes_through_tpl(case, image):
    own = f"extra: |\n  - name: a  # a proxy\n    image: {image}\n    resources: {LARGE}\n"
    case.chart(pod("{{ tpl .Values.extra . | indent 6 }}"), own=own)
    assert case.edit({"a": 0.1}) == {}
    assert case.file.read_text() == own.replace("900m", "100m")


@both_helms
@pytest.mark.parametrize(("allowed", "written"), [({"type": "number", "maximum": 8}, 2), ({"type": "string"}, "2")])
def test_a_schema_says_how_a_value_is_written(case, allowed, written):
    resources = {"properties": {"requests": {"properties": {"cpu": allowed}, "additionalProperties": False}}}
    schema = {"properties": {"resources": {"$ref": "#/definitions/r"}}, "definitions": {"r": resources}}
    case.chart(pod(box("app", ".Values.resources")), files={"values.schema.json": json.dumps(schema)})
    assert case.edit({"app": 2.0}) == {}
    assert case.deployed() == {"app": {"requests": {"cpu": written}}}


@pytest.mark.parametrize(
    "trap",
    [
        '{{ if .Values.oldResources }}{{ fail "renamed" }}{{ end }}BODY',
        "{{ if not .Values.oldResources }}BODY{{ end }}",
        "{{ if .Values.oldResources }}" + pod(box("old", ".Values.oldResources"), name="old") + "{{ end }}\nBODY",
        "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {key: 'k{{ randAlphaNum 12 }}'}\nBODY",
    ],
)
def test_probes_that_fail_or_switch_objects_and_random_output(case, trap):
    case.chart(trap.replace("BODY", pod(box("app", ".Values.resources"))))
    assert case.edit({"app": 0.1}) == {}
    assert case.deployed() == {"app": {"requests": {"cpu": "100m"}}}


@both_helms
@pytest.mark.parametrize("layer", ["defaults", "own"])
def test_a_limit_is_removed(case, layer):
    case.chart(pod(box("app", ".Values.resources")), **{layer: "resources: {requests: {cpu: 900m}, limits: {cpu: 1}}"})
    assert case.edit({"app": {CPU_LIMIT: None}}) == {}
    assert case.deployed() == {"app": {"requests": {"cpu": "900m"}, "limits": {}}}
    assert ("null" in case.file.read_text()) == (layer == "defaults")


def test_what_no_key_reaches_is_refused_and_the_rest_is_edited(case):
    case.chart(pod(box("a", ".Values.resources"), f"      - {{name: b, resources: {LARGE}}}\n"), f"resources: {LARGE}")
    assert case.edit({"a": 0.1, "b": 0.2}) == {"b": "none of the chart's values reaches its resources"}
    assert case.deployed() == {"a": cpu("100m"), "b": cpu("900m")}


def test_a_value_that_wins_where_it_may_not_be_edited_is_refused(case):
    case.chart(pod(box("app", ".Values.resources")), lower=f"resources: {LARGE}")
    release = case.release(layers=[Layer(InFile(case.file)), Layer(InFile(case.lower), forbidden="others use it")])
    reason = case.edit({"app": 0.1}, release)["app"]
    assert reason == "resources.requests.cpu can't be set: others use it"
    assert case.file.read_text() == ""


def test_a_sidecar_is_sized_through_its_own_pods_annotations(case):
    def annotated(name, source):
        return pod(box(name, "dict"), name=name, annotations=f"{{{{ {source} | toJson }}}}")

    template = annotated("a", ".Values.a.podAnnotations | default .Values.podAnnotations")
    template += annotated("b", ".Values.podAnnotations") + annotated("c", ".Values.podAnnotations")
    case.chart(template, "a: {}\npodAnnotations: {team: shop}")
    wish = Wish({CPU: 0.02}, annotations={"sidecar.istio.io/proxyCPU": "20m"})
    refused = case.edit({("a", "istio-proxy"): wish, ("b", "istio-proxy"): wish})
    assert refused == {"istio-proxy": "annotations size it, and podAnnotations reaches more than its pod"}
    found = {name: each["metadata"]["annotations"] for name, each in case.templates().items()}
    assert found == {"a": {"team": "shop", **wish.annotations}, "b": {"team": "shop"}, "c": {"team": "shop"}}


@both_helms
def test_a_chart_gets_the_cluster_that_it_asks_for_and_tests_are_not_deployed(case):
    check = '{{ if not (.Capabilities.APIVersions.Has "example.com/v1") }}{{ fail "no CRD" }}{{ end }}\n'
    test = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: try, annotations: {helm.sh/hook: test}}\n"
    case.chart(check + pod(box("app", "dict")) + test, files={"Chart.yaml": f"{ABOUT}kubeVersion: '>=1.22 <1.28'"})
    assert [each["metadata"] for each in case.release().render(Tree(Checkout(case.file)))] == [
        {"name": "web", "namespace": "shop"}
    ]


def test_releases_share_renders_and_probes_and_only_a_second_render_is_fresh(case):
    template = pod(box("app", ".Values.resources"), annotations="{a: x{{ randAlpha 20 }} }")
    case.chart(template, files={"Chart.yaml": f"{ABOUT}kubeVersion: <1.30.0"})
    tree = Tree(Checkout(case.file))

    def rendered(name):
        chart = Chart(tree.checkout, case.folder / "chart")
        chart.replace_defaults({"resources": cpu("900m")})
        release = Release(case.file, chart, name, "shop", [Layer(InFile(case.file))])
        [source] = render_release(tree, release, ()).rendered
        assert Proof(source, tree, {source.declared[0]: Wish({CPU: 0.1})}).proven
        return release.render(tree), release.render_again(tree)

    first, second = rendered("store")
    assert first != second
    with mock.patch("subprocess.Popen", wraps=subprocess.Popen) as started:
        assert (rendered("store"), started.call_count) == ((first, second), 0)
        assert rendered("other")[0] != first
        assert len({each.args[0][5] for each in started.call_args_list}) == 1  # the --kube-version that worked


def test_a_name_is_never_an_option(case):
    case.chart(pod(box("app", "dict")))
    with pytest.raises(CannotEditError, match="helm failed") as refusal:
        case.release(f"--output-dir={case.folder}/out").render(Tree(Checkout(case.file)))
    assert "release name" in refusal.value.detail
    assert not (case.folder / "out").exists()


@pytest.mark.parametrize("containers", [20, 60])
def test_the_number_of_renders_does_not_grow_with_the_chart(case, containers):
    # As it is, two probes, a trial, the proof, and one that shows the password to be random.
    assert renders.measure(case.folder, containers)[:2] == (containers, 6)
