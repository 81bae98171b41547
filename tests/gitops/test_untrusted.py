"""A checkout that a stranger wrote: nothing in it runs, nothing outside it is read, and no content leaves."""

import gzip
import io
import json
import os
import resource
import shutil
import subprocess
import tarfile

import pytest

from fitgauge.errors import without_credentials
from tests.gitops.releases import ADVISED, HARMFUL, LIVE_VALUES, WEB, chart, git_fixture, requests_of  # noqa: F401
from tests.gitops.test_argo_cd import application
from tests.gitops.test_flux import flux, release
from tests.lab.exporter import FITGAUGE

SECRET = "tok-4f9a1c77"
FROM_CHART = {"namespace": "shop", "helmGlobals": {"chartHome": ".."}}
INTO_CPU = [
    {
        "source": {"kind": "ConfigMap", "name": "c", "fieldPath": "data.value"},
        "targets": [
            {"select": {"name": "web"}, "fieldPaths": ["spec.template.spec.containers.0.resources.requests.cpu"]}
        ],
    }
]


def with_chart(**fields):
    return FROM_CHART | {"helmCharts": [{"name": "chart", "releaseName": "web"} | fields]}


def builtin(kind, **fields):
    return {"apiVersion": "builtin", "kind": kind, "metadata": {"name": "c"}} | fields


@pytest.fixture
def script(git, tmp_path):
    git.write({"hook.sh": f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n"})
    (git.root / "hook.sh").chmod(0o755)
    yield git.root / "hook.sh"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        (with_chart(releaseName="--post-renderer=SCRIPT"), "helmCharts.releaseName is not a plain name"),
        (FROM_CHART | {"HELMCHARTS": [{"name": "chart", "releaſeName": "--post-renderer=SCRIPT"}]}, "not a plain name"),  # noqa: RUF001
        (with_chart(releasename="--post-renderer=SCRIPT"), "a field twice"),
        (with_chart(namespace="--post-renderer=SCRIPT"), "helmCharts.namespace is not a plain name"),
        (with_chart(apiVersions=["--post-renderer=SCRIPT"]), "helmCharts.apiVersions is not a plain name"),
        (with_chart(nameTemplate='{{ env "HOME" }}'), "helmCharts.nameTemplate is not known to be harmless"),
        (with_chart() | {"helmGlobals": {"configHome": "."}}, "helmGlobals.configHome is not known to be harmless"),
        ({"helmChartInflationGenerator": [{"chartName": "chart"}]}, "is not known to be harmless"),
        ({"aFieldOfTomorrow": "SCRIPT"}, "aFieldOfTomorrow is not known to be harmless"),
        ({"generators": [json.dumps(builtin("HelmChartInflationGenerator", name="chart"))]}, "would run a program"),
        ({"transformers": [json.dumps(builtin("Hook") | {"apiVersion": "example/v1"})]}, "would run a program"),
        ({"resources": ["https://127.0.0.1:1/a/b.git?ref=--upload-pack=SCRIPT"]}, "no branch, tag or commit"),
        ({"resources": ["git@-oProxyCommand=SCRIPT:a/b"]}, "it names a URL that is not"),
    ],
)
def test_a_field_becomes_no_flag_or_program(git, script, fields, reason):
    git.write({"o/kustomization.yaml": json.dumps(fields).replace("SCRIPT", str(script)), "web.yaml": WEB})
    assert git.check() == 1
    assert "o/kustomization.yaml" in git.said and reason in git.said
    assert git.edit() == {"web.yaml"}


def test_what_points_at_an_overlay_cannot_add_a_path_either(git, tmp_path):
    (tmp_path / "patch.yaml").write_text(HARMFUL)
    patches = [{"path": str(tmp_path / "patch.yaml")}]
    git.write({"web/web.yaml": WEB, "o/kustomization.yaml": "resources: [../web/web.yaml]"})
    for found in (
        flux("kustomize", "Kustomization", "web", "flux", path="web", patches=patches),
        application(path="o", kustomize={"patches": patches}),
        release(postRenderers=[{"kustomize": {"patches": patches}}]),
    ):
        git.write({"apps/web.yaml": found})
        assert (git.check(), "patches.path: " in git.said, "16Mi" in git.said) == (1, True, False)


def test_a_tool_comes_from_outside_the_checkout_and_gets_no_secret(git, script, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for tool in ("helm", "kustomize"):
        git.link(f"bin/{tool}", script)
        (tmp_path / "bin" / tool).write_text(
            f'#!/bin/sh\n(pwd; env) >> {tmp_path}/seen\nexec {shutil.which(tool)} "$@"\n'
        )
        (tmp_path / "bin" / tool).chmod(0o755)
    monkeypatch.chdir(git.root)
    monkeypatch.setenv("PATH", f"bin:{git.root}/bin:{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(git.root))
    for name in ("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "HELM_KUBETOKEN", "HTTPS_PROXY"):
        monkeypatch.setenv(name, SECRET)
    git.write({"o/kustomization.yaml": with_chart()})
    assert git.check() == 0
    seen = (tmp_path / "seen").read_text()
    assert seen.count("KUBECONFIG=") == 3  # kustomize, helm's version and helm's render
    assert not any(each in seen for each in (SECRET, str(git.root), os.environ["KUBECONFIG"]))


@pytest.mark.parametrize("name", ["OUTSIDE", "../../token", "link", "folder/token", "../.git/config", "file://OUTSIDE"])
@pytest.mark.parametrize("way", ["generator", "plugin", "patched plugin"])
def test_no_generator_reads_outside_the_checkout(git, tmp_path, name, way):
    (outside := tmp_path / "token").write_text("3GB")  # like an amount, and so it would be printed
    git.write({".git/config": "3GB", "o/web.yaml": WEB})
    git.link("o/link", outside)
    git.link("o/folder", tmp_path)
    files = [f"value={name.replace('OUTSIDE', str(outside))}"]
    patch = {"target": {"name": "c"}, "patch": json.dumps([{"op": "add", "path": "/files", "value": files}])}
    git.write({"o/p/c.yaml": builtin("ConfigMapGenerator", **({"files": files} if way == "plugin" else {}))})
    git.write({"o/p/kustomization.yaml": {"resources": ["c.yaml"], "patches": [patch]}})
    fields = {
        "generator": {"configMapGenerator": [{"name": "c", "files": files}]},
        "plugin": {"generators": ["p/c.yaml"]},
        "patched plugin": {"generators": ["p"]},
    }[way]
    git.write({"o/kustomization.yaml": {"resources": ["web.yaml"], "replacements": INTO_CPU} | fields})
    assert (git.check(), "3GB" in git.said) == (1, False)
    assert "files: a path leads out of the checkout" in git.said or "it names a URL that is not" in git.said


@pytest.mark.parametrize(
    "fields",
    [
        {"resources": ["../../out/web.yaml"]},
        {"resources": ["../../out"]},
        {"components": ["../../out"]},
        {"resources": ["file:///OUT"]},
        {"crds": ["OUT/web.yaml"]},
        {"configurations": ["OUT/web.yaml"]},
        {"openapi": {"path": "OUT/web.yaml"}},
        {"replacements": [{"path": "OUT/web.yaml"}]},
        {"secretGenerator": [{"name": "a", "env": "OUT/web.yaml"}]},
        {"resources": ["../web.yaml"], "patchesStrategicMerge": ["OUT/web.yaml"]},
        {"resources": ["../web.yaml"], "patchesStrategicMerge": ["a: [\n" + "/.." * 20 + "OUT/web.yaml"]},
        {"resources": ["../web.yaml"], "transformers": [json.dumps(builtin("PatchTransformer", Path="OUT/web.yaml"))]},
        with_chart(valuesFile="OUT/values.yaml"),
        with_chart(additionalValuesFiles=["../../out/values.yaml"]),
        with_chart(name="../out/chart"),
    ],
)
def test_no_other_field_does(git, tmp_path, fields):
    values = "resources: {limits: {memory: 16Mi}}"
    git.write({"../out/web.yaml": HARMFUL, "../out/values.yaml": values, "web.yaml": WEB})
    git.write({"../out/kustomization.yaml": "resources: [web.yaml]"} | chart(values=values, folder="../out/chart"))
    git.write({"o/kustomization.yaml": json.dumps(fields).replace("OUT", str(tmp_path / "out"))})
    assert (git.check(), "16Mi" in git.said, "o/kustomization.yaml" in git.said) == (1, False, True)


def test_a_comma_in_a_files_name_is_not_a_second_file(git, tmp_path):
    (tmp_path / "values.yaml").write_text("resources: {limits: {memory: 16Mi}}")
    name = f"a,{tmp_path}/values.yaml"
    git.write({"o/a": "{}", f"o/{name}": "{}", "o/kustomization.yaml": with_chart(additionalValuesFiles=[name, "a"])})
    assert git.check() == 0


@pytest.mark.parametrize("name", ["chart/files/a", "chart/charts/sub", "chart/.helmignore"])
@pytest.mark.parametrize("deployer", [{"web.yaml": application()}, {"o/kustomization.yaml": with_chart()}])
def test_a_link_in_a_chart_does_not_leave_the_checkout(git, tmp_path, name, deployer):
    git.write(deployer | chart(folder="../sub"))
    git.link(name, tmp_path / ("sub" if "sub" in name else "sub/values.yaml"))
    assert git.check() == 1
    assert f"{name.removeprefix('chart/')}, in the chart chart, is a link out of the checkout" in git.said


@pytest.mark.parametrize("flag", ["PATH", "--values", "--chart", "--summary"])
def test_a_path_on_the_command_line_is_no_way_out(git, tmp_path, flag):
    git.write(chart(folder="../out") | {"../out/.git": "", "prod.yaml": "{}"})
    git.link("link", tmp_path / "out")
    link, one = git.root / "link", ["--release=web", "--release-namespace=shop", "--chart", git.root / "chart"]
    flags = [] if flag == "PATH" else [*one, flag, link if flag == "--chart" else link / "values.yaml"]
    result = git.run("edit", "--write", *flags, path="link" if flag == "PATH" else "prod.yaml")
    assert (result.exit_code, result.stderr) == (1, f"fitgauge: {link} is a link that leads out of the checkout\n")
    assert (git.read("prod.yaml"), (tmp_path / "out/values.yaml").read_text()) == ({}, LIVE_VALUES)


def packed(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


ABOUT = b"apiVersion: v2\nname: sub\nversion: 1.0.0\n"


@pytest.mark.parametrize("key", ["$ref", "$schema"])
@pytest.mark.parametrize("place", ["own", "folder", "archive", "backslash"])
def test_a_schema_reads_no_file(git, tmp_path, key, place):
    (tmp_path / "s.json").write_text(json.dumps({"required": [SECRET]}))
    schema = json.dumps({key: f"file://{tmp_path}/s.json"}).encode()
    files = {
        "own": {"chart/values.schema.json": schema},
        "folder": {"chart/charts/sub/Chart.yaml": ABOUT, "chart/charts/sub/values.schema.json": schema},
        "archive": {"chart/charts/sub.tgz": packed({"sub/Chart.yaml": ABOUT, "sub/./values.schema.json": schema})},
        "backslash": {"chart/charts/sub.tgz": packed({"sub/Chart.yaml": ABOUT, "sub/a\\values.schema.json": schema})},
    }[place]
    git.write(files | {"web.yaml": application()})
    assert (git.check(), SECRET in git.said) == (1, False)
    assert "refers to a file outside it" in git.said or "whose name leads out" in git.said


def test_a_schema_on_the_web_is_not_fetched_and_stops_nothing(git):
    schema = {"properties": {"resources": {"$ref": "https://127.0.0.1:1/resources.json"}}}
    git.write({"web.yaml": application(), "chart/values.schema.json": json.dumps(schema)})
    assert (git.check(), git.edit()) == (0, {"web.yaml"})


def test_without_a_git_kustomizes_own_restrictions_hold(git):
    shutil.rmtree(git.root / ".git")
    git.write({"base/web.yaml": WEB, "base/kustomization.yaml": "resources: [web.yaml]"})
    git.write({"a/kustomization.yaml": "resources: [../base]", "b/kustomization.yaml": "resources: [../base/web.yaml]"})
    assert (git.check(path="a"), git.check(path="b")) == (0, 1)
    assert "a file lies outside the kustomization's folder" in git.said


def test_an_ordinary_overlay_goes_on_working(git):
    labels = builtin("LabelTransformer", labels={"a": "b"}, fieldSpecs=[{"path": "metadata/labels", "create": True}])
    fields = with_chart(
        additionalValuesFiles=["values.yaml"], includeCRDs=True, kubeVersion="1.30", valuesInline={"a": 1}
    )
    fields |= {"configmapGenerator": [{"name": "c", "files": ["linked/a.txt"]}], "transformers": ["labels.yaml"]}
    git.write(
        {"o/kustomization.yaml": fields, "o/labels.yaml": labels, "env/a.txt": b"\xff", "env/values.yaml": "b: 1"}
    )
    git.link("o/linked", "../env")
    git.link("o/values.yaml", "../env/values.yaml")
    git.link("chart/files", "../env")
    assert (git.check(), git.edit()) == (0, {"o/kustomization.yaml", "o/fitgauge-resources.yaml"})
    assert requests_of(git.read("o/fitgauge-resources.yaml")) == ADVISED


@pytest.mark.parametrize(
    "files",
    [
        {"db/kustomization.yaml": {"secretGenerator": [{"name": "db", "literals": [SECRET]}]}},
        {"db/kustomization.yaml": {"secretGenerator": [{"name": "db", "files": [f"password={SECRET}"]}]}},
        {
            "db/kustomization.yaml": {"secretGenerator": [{"name": "db", "env": "e"}]},
            "db/e": f"{SECRET} é".encode("latin-1"),
        },
        {"db/kustomization.yaml": {"resources": [f"https://user:{SECRET}@127.0.0.1:1/a/b.git"]}},
        {"db/kustomization.yaml": {"resources": [f"https://127.0.0.1:1/a.yaml?token={SECRET}"]}},
        {"db/a.yaml": application("db", chart="db", repoURL=f"https://user:{SECRET}@127.0.0.1:1")},
        {"db/a.yaml": application("db", helm={"values": f"password: *{SECRET}"})},
        {"db/a.yaml": application("db"), "chart/templates/NOTES.txt": f'{{{{ fail "{SECRET}" }}}}'},
        {
            "db/a.yaml": application("db", helm={"valuesObject": {"password": SECRET}}),
            "chart/values.schema.json": json.dumps({"properties": {"password": {"pattern": "^a$"}}}),
        },
        {"db/a.yaml": f"apiVersion: v1\nkind: Secret\nstringData: {{{SECRET}: a, {SECRET}: b}}"},
    ],
)
def test_no_content_reaches_a_pull_request(git, tmp_path, files):
    git.write(files | {"web.yaml": WEB})
    edited = git.run("edit", "--summary", tmp_path / "pr.md")
    checked = git.run("check", "--format=github")
    for text in ((tmp_path / "pr.md").read_text(), checked.stdout):
        assert SECRET not in text and "db/" in text
    assert checked.exit_code == 1
    assert "127.0.0.1" not in str(files) or SECRET not in edited.stderr + checked.stderr


def test_what_a_tool_said_of_an_edit_goes_to_standard_error_alone(git, tmp_path):
    refusal = f'{{{{ if eq .Values.resources.requests.memory "110Mi" }}}}{{{{ fail "{SECRET}" }}}}{{{{ end }}}}'
    git.write({"web.yaml": application(), "chart/templates/NOTES.txt": refusal})
    result = git.run("edit", "--summary", tmp_path / "pr.md")
    summary = (tmp_path / "pr.md").read_text()
    assert (SECRET in result.stderr, SECRET in summary, "helm failed" in summary) == (True, False, True)


def test_text_in_the_place_of_an_amount_is_not_quoted(git):
    generator = [{"name": "c", "literals": [f"value={SECRET}"]}]
    fields = {"resources": ["web.yaml"], "configMapGenerator": generator, "replacements": INTO_CPU}
    git.write({"o/web.yaml": WEB, "o/kustomization.yaml": fields})
    assert (git.check(), SECRET in git.said, "the CPU request is no quantity" in git.said) == (3, False, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Get "https://u:p@host/a": no', 'Get "https://host/a": no'),
        ("https://token@host/a", "https://host/a"),
        ("https://u:p/q@r@host/a", "https://host/a"),
        ("https://host/a?token=b c", "https://host/a c"),
        ("oci://host:5000/a@sha256:12", "oci://host:5000/a@sha256:12"),
    ],
)
def test_credentials_in_urls(text, expected):
    assert without_credentials(text) == expected


ALIASES = f"a: &a {'x' * 10**6}\nb: [{'*a, ' * 5000}]\n"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"


def unpacks_to_3_gib():
    member = tarfile.TarInfo("sub/large")
    member.size = 3 << 30
    return gzip.compress(member.tobuf()) + gzip.compress(bytes(16 << 20)) * 192


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        (lambda: {"a.yaml": CONFIG_MAP + ALIASES}, "1,000,000 values or 16 MB"),
        (lambda: {"a.yaml": application(helm={"values": ALIASES})}, "1,000,000 values or 16 MB"),
        (
            lambda: {"o/kustomization.yaml": "resources: [a.yaml]", "o/a.yaml": CONFIG_MAP + ALIASES},
            "1,000,000 values or 16 MB",
        ),
        (lambda: {"a.yaml": application(), "chart/values.yaml": ALIASES}, "1,000,000 values or 16 MB"),
        (lambda: {"a.yaml": application(), "chart/charts/sub.tgz": unpacks_to_3_gib()}, "the limit of 100 MiB"),
        (lambda: {"a.yaml": application(), "chart/templates/a.yaml": '{{ repeat 3000000000 "a" }}'}, "limit of 1 GiB"),
    ],
    ids=["manifest", "values", "overlay", "chart", "subchart", "template"],
)
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="memory is limited on Linux alone")
def test_input_that_would_exhaust_memory_is_refused_by_its_limit(git, files, limit):
    git.write(files())
    done = subprocess.run(
        [*FITGAUGE, "edit", git.root, "--demo"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (3 << 29, 3 << 29)),
    )
    [line] = done.stderr.splitlines()
    assert (done.returncode, limit in line, ".yaml" in line) == (1, True, True), line
