"""One cluster of several: `--entry` says which, and no other's deployments change."""

import shlex
import shutil
from pathlib import Path

import pytest
import yaml

from fitgauge.gitops.graph import Graph
from tests.builders import MI, cli, container, pod
from tests.gitops.cluster import runner
from tests.gitops.fleets import QUIET, applied, edited, flags, requests_in
from tests.gitops.releases import ADVISED, HARMFUL, LIVE, LIVE_VALUES, WEB, git_fixture, requests_of  # noqa: F401
from tests.gitops.test_argo_cd import application
from tests.gitops.test_flux import VALUES, flux, release
from tests.gitops.test_shared import BASE, sync

EAST = ("--entry", "clusters/east")
INJECTED = {"sidecar.istio.io/status": '{"containers": ["istio-proxy"]}'}
SHARED = {
    "an overlay": BASE,
    "manifests": {"base/web.yaml": WEB, "base/other.yaml": WEB.replace("web", "other")},
    "a release": {"base/web.yaml": release(values=VALUES), "base/kustomization.yaml": "resources: [web.yaml]"},
    "a release with no values": {"base/web.yaml": release()},
}


def two_clusters(path="base", **spec):
    return {
        f"clusters/{name}/apps.yaml": sync(path.format(name), targetNamespace="shop", **spec)
        for name in ("east", "west")
    }


def overlays():
    return BASE | {f"apps/{name}/kustomization.yaml": "resources: [../../base]" for name in ("east", "west")}


def commands(said):
    return [shlex.split(line) for line in said.splitlines() if line.startswith("  fitgauge ")]


def test_an_ambiguous_path_gives_a_command_for_each_entry_point_and_the_first_works(git):
    git.write(overlays() | two_clusters("apps/{}"))
    before = git.files()
    east, west = commands(git.run("edit", "--write").stderr)
    assert (git.files(), east[3:5], west[3:5]) == (before, [*EAST], ["--entry", "clusters/west"])
    assert cli(*east[1:]).exit_code == 0
    assert (requests_in(git, "east"), requests_in(git, "west")) == (ADVISED, LIVE)


@pytest.mark.parametrize("command", ["edit", "check"])
def test_a_clusters_folder_as_the_path_gives_the_command_that_works(git, command):
    git.write(overlays() | two_clusters("apps/{}"))
    result = git.run(command, path="clusters/east")
    [suggested] = commands(result.stderr)
    assert (result.exit_code, suggested[1:5]) == (1, [command, str(git.root), *EAST])
    assert cli(*suggested[1:]).exit_code == 0


def test_a_suggested_command_has_no_login(git):
    git.write(overlays() | two_clusters("apps/{}"))
    logins = ["--exporter=http://me:hunter2@127.0.0.1:1", "--exporter.header", "Authorization: hunter2"]
    result = cli("edit", git.root / "clusters/east", *logins)
    assert (len(commands(result.stderr)), "hunter2" in result.stderr) == (1, False)


@pytest.mark.parametrize("files", SHARED.values(), ids=SHARED)
def test_a_folder_that_both_deploy_is_patched_in_the_kustomization_and_next_week_that_patch_is_updated(
    git, tmp_path, files
):
    git.write(files | two_clusters())
    assert edited(git, *EAST, *flags(tmp_path)) == {"clusters/east/apps.yaml"}
    assert (requests_in(git, "east"), requests_in(git, "west")) == (QUIET, LIVE)
    assert edited(git, *EAST, *flags(tmp_path, used=1000, live=QUIET)) == {"clusters/east/apps.yaml"}
    assert requests_in(git, "east") == QUIET | {"memory": "1088Mi"}
    assert len(git.read("clusters/east/apps.yaml")["spec"]["patches"]) == 1


def test_a_patch_for_every_deployment_is_left_and_overridden(git):
    patch = {"target": {"kind": "Deployment"}, "patch": WEB}
    git.write(SHARED["manifests"] | two_clusters(patches=[patch]))
    assert git.edit(".", *EAST) == {"clusters/east/apps.yaml"}
    assert (requests_in(git, "east"), requests_in(git, "east", "other")) == (ADVISED, LIVE)


def test_a_patch_without_a_target_leaves_the_folders_other_files_readable(git):
    git.write(SHARED["manifests"] | two_clusters(patches=[{"patch": HARMFUL.replace("web", "other")}]))
    assert (git.check(*EAST), git.edit(".", *EAST)) == (0, {"clusters/east/apps.yaml"})


def test_where_the_kustomization_is_shared_too_the_one_above_it_is_patched(git):
    git.write(BASE | two_clusters("apps") | {"apps/web.yaml": sync("base", "web", targetNamespace="shop")})
    assert git.edit(".", *EAST) == {"clusters/east/apps.yaml"}
    git.write({f"{name}.yaml": applied(git, f"clusters/{name}/apps.yaml")["web"] for name in ("east", "west")})
    assert [requests_of(applied(git, f"{name}.yaml")["web"]) for name in ("east", "west")] == [ADVISED, LIVE]


def test_an_application_is_patched_and_a_plain_folder_of_its_is_listed(git):
    apps = {f"clusters/{name}/app.yaml": application(path="base") for name in ("east", "west")}
    git.write(apps | {"base/web.yaml": WEB})
    assert (git.edit(".", *EAST), "clusters/west/app.yaml" in git.said) == (set(), True)
    git.write(BASE)
    assert git.edit(".", *EAST) == {"clusters/east/app.yaml"}
    [patch] = git.read("clusters/east/app.yaml")["spec"]["source"]["kustomize"]["patches"]
    assert requests_of(yaml.safe_load(patch["patch"])) == ADVISED


def test_the_path_stays_the_bound_on_writing(git):
    git.write(overlays() | two_clusters("apps/{}"))
    assert git.edit("clusters/east", "--entry=.") == {"clusters/east/apps.yaml"}


def test_what_another_cluster_takes_from_inside_the_entry_is_not_changed(git):
    git.write({"clusters/east/more/web.yaml": WEB, "clusters/west/apps.yaml": sync("clusters/east/more")})
    assert (git.edit(".", *EAST), "clusters/west/apps.yaml" in git.said) == (set(), True)


def test_a_clusters_link_to_a_common_file_is_that_cluster(git):
    git.write(BASE | {"common/apps.yaml": sync("base")})
    git.link("clusters/east/apps.yaml", "../../common/apps.yaml")
    git.link("clusters/west/apps.yaml", "../../common/apps.yaml")
    assert (git.check(*EAST), git.edit(".", *EAST)) == (0, set())


@pytest.mark.parametrize("base", ["overlays/blue", "apps/production", "vendor/web"])
def test_an_entry_that_builds_on_an_environment_or_on_a_copy_keeps_its_advice_to_itself(git, base):
    own = f"{base.split('/')[0].replace('vendor', 'apps')}/mine"
    git.write({name.replace("base", base): text for name, text in BASE.items()})
    git.write({f"{own}/kustomization.yaml": f"resources: [../../{base}]"})
    assert git.edit(".", "--entry", own) == {f"{own}/kustomization.yaml", f"{own}/fitgauge-resources.yaml"}


def test_a_base_that_only_the_entry_reads_is_edited_in_place(git):
    git.write(BASE | {"prod/kustomization.yaml": "resources: [../base]"})
    assert git.edit(".", "--entry=prod") == {"base/web.yaml"}


def test_the_other_clusters_render_stops_an_edit_that_the_graph_let_through(git, monkeypatch):
    monkeypatch.setattr(Graph, "sharing", lambda *_: "")
    git.write(overlays() | two_clusters("apps/{}"))
    assert git.edit(".", *EAST) == set()
    assert "would also change Deployment web, which" in git.said and "clusters/west/apps.yaml deploys" in git.said


def test_check_holds_only_what_the_entry_reaches(git):
    git.write(
        overlays() | two_clusters("apps/{}") | {"clusters/west/main.jsonnet": "{}", "apps/west/web.yaml": HARMFUL}
    )
    git.write({"apps/west/kustomization.yaml": "resources: [../../base]\npatches: [{path: web.yaml}]"})
    assert (git.check(*EAST), git.check("--entry=clusters/west"), "main.jsonnet" in git.said) == (0, 3, True)


def test_check_fails_on_what_is_unread_in_a_folder_that_the_entry_deploys(git):
    git.write({"clusters/east/app.yaml": application(path="web"), "web/web.yaml": WEB, "web/more.jsonnet": "{}"})
    assert (git.check(*EAST), "web/more.jsonnet" in git.said) == (1, True)


def test_one_entry_for_two_destinations(git):
    for name in ("east", "west"):
        found = application(name, helm={"releaseName": "web", "valueFiles": [f"/{name}.yaml"]})
        found["spec"]["destination"]["server"] = f"https://{name}"
        git.write({f"root/{name}.yaml": found, f"{name}.yaml": LIVE_VALUES})
    git.write({"root/all.yaml": yaml.safe_dump_all(git.read(f"root/{name}.yaml") for name in ("east", "west"))})
    for name in ("east", "west"):
        (git.root / f"root/{name}.yaml").unlink()
    assert (git.edit(".", "--entry=root"), "--destination https://west" in git.said) == (set(), True)
    assert git.run("edit", "--entry=root", "--destination=east").exit_code == 2 and "https://east, " in git.said
    assert git.edit(".", "--entry=root", "--destination=https://east") == {"east.yaml"}


@pytest.mark.parametrize(
    ("entry", "said"), [("absent", "no such file"), ("..", "not in the checkout"), ("empty", "nothing")]
)
def test_a_wrong_entry(git, entry, said):
    git.write({"web.yaml": WEB, "empty/notes.txt": ""})
    assert (git.run("edit", "--entry", entry).exit_code, said in git.said) == (2, True)


@pytest.mark.parametrize("flags", [(), ("--entry=a",)])
def test_a_loop_of_applications(git, flags):
    git.write(
        {"a/app.yaml": application("one", path="b"), "b/app.yaml": application("two", path="a"), "b/web.yaml": WEB}
    )
    assert git.edit(".", *flags) == set()
    assert "loop: Application one deploys Application two deploys Application one" in git.said
    assert (git.check(*flags), git.edit(".", *flags, "--exclude=b/app.yaml")) == (1, {"b/web.yaml"})


def test_a_bootstrapped_cluster_goes_by_its_folder(git):
    git.write(BASE | two_clusters())
    for name in ("east", "west"):
        git.write({f"clusters/{name}/flux-system/sync.yaml": sync(f"clusters/{name}", "flux-system")})
    assert [each[4] for each in commands(git.run("edit").stderr)] == ["clusters/east", "clusters/west"]
    assert git.edit(".", *EAST) == {"clusters/east/apps.yaml"}


@pytest.mark.parametrize(
    ("ref", "said"), [({"tag": "v1"}, "a tag"), ({"commit": "abc"}, "a commit"), ({"branch": "main"}, "")]
)
def test_a_git_repository_that_sees_no_merge(git, ref, said):
    git.write(BASE | {"east/apps.yaml": sync("base", sourceRef={"kind": "GitRepository", "name": "all"})})
    git.write({"east/git.yaml": flux("source", "GitRepository", "all", "flux", ref=ref)})
    assert (git.edit(), f"GitRepository all follows {said}" in git.said) == ({"base/web.yaml"}, bool(said))


@pytest.mark.usefixtures("git")
@pytest.mark.parametrize(
    ("arguments", "changed"),
    [
        (["--demo"], ["apps/orders/orders.yaml"]),
        (["--demo", "--entry=clusters/staging"], ["clusters/staging/shop.yaml"]),
        (
            ["--fleet=examples/fleet/fleet.yaml"],
            [
                *("apps/orders/orders.yaml", "apps/shop/catalog.yaml", "apps/shop/storefront.yaml"),
                *("clusters/production/shop.yaml", "clusters/staging/shop.yaml"),
            ],
        ),
    ],
)
def test_the_example(tmp_path, monkeypatch, arguments, changed):
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path / "clone/examples")
    (tmp_path / "clone/.git").mkdir()
    monkeypatch.chdir(tmp_path / "clone")
    diff = cli("edit", "examples/fleet", *arguments).stdout
    assert [
        line.removeprefix("+++ b/examples/fleet/") for line in diff.splitlines() if line.startswith("+++")
    ] == changed
    assert ("patches" in diff) == ("--entry=clusters/staging" in arguments)


def test_patches_of_a_kustomization_in_a_base_are_one_operation(git, tmp_path):
    git.write({"base/web.yaml": WEB, "base/api.yaml": WEB.replace("web", "api")} | two_clusters("apps/{}"))
    git.write({"common/web.yaml": sync("base", "web"), "common/kustomization.yaml": "resources: [web.yaml]"})
    git.write({f"apps/{name}/kustomization.yaml": "resources: [../../common]" for name in ("east", "west")})
    edited(git, *EAST, *flags(tmp_path, workloads=["shop/web", "shop/api"]))
    [operation] = git.read("apps/east/web-resources.yaml")
    assert [requests_of(yaml.safe_load(each["patch"])) for each in operation["value"]] == [QUIET, QUIET]


def test_a_helmfile_that_the_entrys_helmfile_includes_is_checked(git):
    releases = [{"name": "web", "namespace": "shop", "chart": "../chart", "values": ["web.yaml"]}]
    git.write(
        {"prod/helmfile.yaml": {"helmfiles": ["../apps/helmfile.yaml"]}, "apps/helmfile.yaml": {"releases": releases}}
    )
    git.write({"apps/web.yaml": "resources: {limits: {memory: 16Mi}}"})
    assert git.check("--entry=prod/helmfile.yaml") == 3


def test_a_strict_edit_fails_where_the_entry_point_is_in_doubt(git):
    git.write(BASE | two_clusters())
    assert (git.run("edit").exit_code, git.run("edit", "--strict").exit_code) == (0, 3)


def test_an_overlay_as_the_entry_leads_to_its_clusters_folder(git):
    git.write(overlays() | two_clusters("apps/{}") | {"clusters/east/flux-system/a.yaml": sync("clusters/east", "all")})
    assert (git.edit(".", "--entry=apps/east"), "from clusters/east; if that is this cluster" in git.said) == (
        set(),
        True,
    )


def test_a_sidecar_is_left_where_its_pod_is_not_as_git_has_it(git, tmp_path):
    git.write({"web.yaml": WEB.replace("2Gi", "3Gi")})
    pods = [pod(containers=[container(**LIVE), container("istio-proxy", "1", "1Gi")], annotations=INJECTED)]
    run = runner(tmp_path, pods, {"app": (0, 100 * MI), "istio-proxy": (0, 100 * MI)})
    assert run("edit", git.root).stdout == ""
    git.write({"web.yaml": WEB})
    assert "proxyMemory: 110Mi" in run("edit", git.root).stdout
