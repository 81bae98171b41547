"""Several clusters in one run: a value that they share gets the hungriest's advice, if all of them were measured."""

import random
import re

import pytest
import yaml

from tests.builders import cli, manifest
from tests.gitops.fleets import BUSY, QUIET, edited, flags, fleet_file, requests_in
from tests.gitops.releases import HARMFUL, LIVE, LIVE_VALUES, WEB, git_fixture  # noqa: F401
from tests.gitops.test_argo_cd import application
from tests.gitops.test_entries import SHARED, overlays, two_clusters
from tests.gitops.test_shared import BASE, sync
from tests.gitops.test_walk import Literal

DOWN = ["--exporter", "http://127.0.0.1:1"]


def both(git):
    return requests_in(git, "east"), requests_in(git, "west")


@pytest.mark.parametrize("files", SHARED.values(), ids=SHARED)
def test_the_shared_file_gets_the_hungriests_advice_and_then_stays(git, tmp_path, files):
    git.write(files | two_clusters())
    fleet = fleet_file(tmp_path, east=flags(tmp_path), west=flags(tmp_path, 500))
    assert (edited(git, "--fleet", fleet), both(git)) == ({"base/web.yaml"}, (BUSY, BUSY))
    assert edited(git, "--fleet", fleet) == set()
    assert "not in the pods yet: shop/web in east, shop/web in west" in git.said and "by hand" not in git.said
    fleet = fleet_file(tmp_path, east=flags(tmp_path, live=BUSY), west=flags(tmp_path, 500, live=BUSY))
    assert edited(git, "--fleet", fleet) == set()
    assert "shop/web in east, app: east and west get it from one place" in git.said


@pytest.mark.parametrize(
    "west",
    [None, DOWN, {"workloads": ["shop/other"]}, {"live": {"cpu": "1", "memory": "2Gi"}}],
    ids=["not-listed", "down", "does-not-run-it", "not-synced"],
)
def test_what_an_unmeasured_cluster_deploys_stays(git, tmp_path, west):
    git.write(BASE | two_clusters())
    others = {"west": flags(tmp_path, **west) if isinstance(west, dict) else west} if west else {}
    assert edited(git, "--fleet", fleet_file(tmp_path, east=flags(tmp_path), **others)) == {"clusters/east/apps.yaml"}
    assert both(git) == (QUIET, LIVE)


def test_a_cluster_with_little_history_keeps_the_value_from_being_cut(git, tmp_path):
    git.write(BASE | two_clusters())
    assert edited(git, "--fleet", fleet_file(tmp_path, east=flags(tmp_path), west=flags(tmp_path, days=2))) == set()


def test_a_cluster_that_overrides_the_value_has_no_say_in_it(git, tmp_path):
    git.write(overlays() | two_clusters("apps/{}") | {"apps/west/web.yaml": WEB})
    git.write({"apps/west/kustomization.yaml": "resources: [../../base]\npatches: [{path: web.yaml}]"})
    fleet = fleet_file(tmp_path, east=flags(tmp_path), west=flags(tmp_path, 500))
    assert (edited(git, "--fleet", fleet), both(git)) == ({"base/web.yaml", "apps/west/web.yaml"}, (QUIET, BUSY))


def test_no_cluster_is_given_more_than_its_quota_has_room_for(git, tmp_path):
    amounts = {"hard": {"requests.memory": "3Gi"}, "used": {"requests.memory": "2Gi"}}
    quota = manifest("v1", "ResourceQuota", "all", "shop", spec={"hard": amounts["hard"]}, status=amounts)
    git.write(BASE | two_clusters())
    fleet = fleet_file(tmp_path, east=flags(tmp_path, around=[quota]), west=flags(tmp_path, 4000))
    assert edited(git, "--fleet", fleet) == {"clusters/east/apps.yaml", "clusters/west/apps.yaml"}
    assert both(git) == (QUIET, QUIET | {"memory": "4288Mi"})


def test_two_clusters_with_one_entry(git, tmp_path):
    git.write(BASE | {"clusters/east/apps.yaml": sync("base")})
    assert edited(git, "--fleet", fleet_file(tmp_path, "clusters/east", east=flags(tmp_path), west=DOWN)) == set()
    assert "west deploys it from the same entry, and it was not measured there" in git.said
    edited(git, "--fleet", fleet_file(tmp_path, "clusters/east", east=flags(tmp_path), west=flags(tmp_path, 500)))
    assert requests_in(git, "east") == BUSY


def test_a_hubs_clusters_are_told_apart_by_their_destinations_names(git, tmp_path):
    for name in ("east", "west"):
        found = application(name, helm={"releaseName": "web", "valueFiles": ["/all.yaml"]})
        found["spec"]["destination"]["name"] = name
        git.write({f"root/{name}.yaml": found, "all.yaml": LIVE_VALUES})
    fleet = fleet_file(tmp_path, "root", east=flags(tmp_path), west=flags(tmp_path, 500))
    assert (edited(git, "--fleet", fleet), git.requests(git.read("all.yaml"))) == ({"all.yaml"}, BUSY)


def test_different_workloads_of_one_cluster_keep_their_own_advice(git, tmp_path):
    git.write({f"root/{name}.yaml": application(name, helm={"valueFiles": ["/all.yaml"]}) for name in ("web", "api")})
    git.write({"all.yaml": LIVE_VALUES})
    changed = edited(git, "--entry=root", *flags(tmp_path, workloads=["shop/web", "shop/api"]))
    assert changed == {"root/web.yaml", "root/api.yaml"}


def test_a_cluster_that_is_down_is_named_and_fails_check_and_a_strict_edit(git, tmp_path):
    git.write(BASE | two_clusters())
    fleet, summary = fleet_file(tmp_path, east=flags(tmp_path), west=DOWN), tmp_path / "pr.md"
    assert cli("edit", git.root, "--fleet", fleet, "--summary", summary).exit_code == 0
    assert "nothing that it deploys is changed: west" in summary.read_text() and "127.0.0.1" not in summary.read_text()
    assert [cli(*each, git.root, "--fleet", fleet).exit_code for each in (["check"], ["edit", "--strict"])] == [1, 3]


def test_check_holds_a_shared_file_against_each_cluster(git, tmp_path):
    git.write(BASE | two_clusters() | {"base/web.yaml": WEB.replace("2Gi", "200Mi")})
    result = cli("check", git.root, "--fleet", fleet_file(tmp_path, east=flags(tmp_path), west=flags(tmp_path, 500)))
    [line] = result.stdout.splitlines()
    assert (result.exit_code, "base/web.yaml:9: error: west: Deployment shop/web" in line) == (3, True)


def test_check_refuses_a_fleet_file_that_the_checkout_has_or_leads_to(git, tmp_path):
    git.write(BASE | two_clusters())
    own = fleet_file(tmp_path, east=flags(tmp_path))
    git.write({"ci/fleet.yaml": own.read_text()})
    git.link("ci/link.yaml", own)
    (tmp_path / "into.yaml").symlink_to(git.root / "ci/fleet.yaml")
    for file in (git.root / "ci/fleet.yaml", git.root / "ci/link.yaml", tmp_path / "into.yaml"):
        result = cli("check", git.root / "base", "--fleet", file)
        assert (result.exit_code, "lies in the checkout" in result.stderr) == (2, True)


def test_an_exporter_that_is_no_url_is_no_outage(git, tmp_path):
    git.write(BASE | two_clusters())
    assert edited(git, "--fleet", fleet_file(tmp_path, east=flags(tmp_path), west=["--exporter", "${URL}"])) == set()
    assert "cluster west: --exporter: the URL must begin" in git.said


def test_the_summary_names_each_file_that_a_change_is_in(git, tmp_path):
    git.write(
        BASE | {"base/web.yaml": WEB.replace("'2'", "'${CPU}'")} | two_clusters(postBuild={"substitute": {"CPU": "2"}})
    )
    cli(
        "edit",
        git.root,
        "--fleet",
        fleet_file(tmp_path, east=flags(tmp_path), west=flags(tmp_path)),
        "--summary",
        tmp_path / "pr.md",
    )
    lines = re.findall(r"Deployment, in (.*?`)\. ", (tmp_path / "pr.md").read_text())
    assert lines == [f"`base/web.yaml` and `clusters/{name}/apps.yaml`" for name in ("east", "west")]


def test_a_fleet_with_a_wrong_entry_changes_nothing(git, tmp_path):
    git.write(BASE | two_clusters())
    assert edited(git, "--fleet", fleet_file(tmp_path, east=flags(tmp_path), north=flags(tmp_path))) == set()
    assert "cluster north: entry clusters/north: there is no such file" in git.said


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(each, marks=pytest.mark.long) for each in range(6, 60))])
def test_each_measured_cluster_gets_what_it_needs_and_the_others_stay(git, tmp_path, seed):
    chance, files, used = random.Random(seed), dict(BASE), {}
    for name in "abc":
        path = chance.choice(["base", "middle", f"own/{name}"])
        patches = chance.choice([[], [], [{"patch": WEB}]])
        files[f"clusters/{name}/apps.yaml"] = sync(path, patches=patches)
        if path != "base":
            below = "../base" if path == "middle" else "../../base"
            files[f"{path}/kustomization.yaml"] = {
                "resources": [below],
                "patches": chance.choice([[], [{"patch": WEB}]]),
            }
        used[name] = chance.choice([100, 500, None]) or (100 if name == "a" else None)
    git.write(
        {name: each if isinstance(each, str) else yaml.dump(each, Dumper=Literal) for name, each in files.items()}
    )
    edited(git, "--fleet", fleet_file(tmp_path, **{name: flags(tmp_path, each) for name, each in used.items() if each}))
    for name, each in used.items():
        assert requests_in(git, name) in {None: [LIVE], 500: [BUSY], 100: [QUIET, BUSY]}[each]
