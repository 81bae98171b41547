"""Flux's variables and ArtifactGenerators, in a repository of two clusters."""

import pytest
import yaml

from tests.builders import manifest
from tests.gitops.fleets import QUIET, applied, edited, flags, requests_in
from tests.gitops.releases import ADVISED, LIVE, WEB, chart, git_fixture, requests_of  # noqa: F401
from tests.gitops.test_entries import EAST, overlays, two_clusters
from tests.gitops.test_flux import release
from tests.gitops.test_shared import BASE, sync

WITH_VARIABLES = WEB.replace("'2'", "'${CPU}'").replace("2Gi", "'${MEMORY}'")
VARIABLES, SET = {"CPU": "2", "MEMORY": "2Gi"}, {"CPU": "10m", "MEMORY": "110Mi"}
FROM = [{"kind": "ConfigMap", "name": "settings"}]


def settings(**data):
    return manifest("v1", "ConfigMap", "settings", "flux", data=data)


def inline(git):
    return git.read("clusters/east/apps.yaml")["spec"]["postBuild"].get("substitute")


@pytest.mark.parametrize(
    "web", [WITH_VARIABLES, release(values={"resources": {"requests": {"cpu": "${CPU}", "memory": "${MEMORY}"}}})]
)
def test_a_variable_is_set_and_stays_a_variable(git, web):
    git.write({"base/web.yaml": web} | two_clusters(postBuild={"substitute": VARIABLES}))
    assert (git.edit(".", *EAST), inline(git), requests_in(git, "west")) == ({"clusters/east/apps.yaml"}, SET, LIVE)


def test_a_default_is_overridden_and_applies_only_where_there_are_variables(git):
    git.write({"base/web.yaml": WEB.replace("2Gi", "'${MEMORY:=2Gi}'").replace("'2'", "10m")} | two_clusters())
    assert git.check(*EAST) == 1
    git.write(
        {"base/web.yaml": WEB.replace("2Gi", "'${MEMORY:=2Gi}'")} | two_clusters(postBuild={"substitute": {"A": "b"}})
    )
    assert (git.edit(".", *EAST), inline(git)) == ({"clusters/east/apps.yaml"}, {"A": "b", "MEMORY": "110Mi"})


@pytest.mark.parametrize(
    ("places", "sources", "changed"),
    [
        (["clusters/east", "clusters/west"], FROM, "clusters/east/settings.yaml"),
        (["clusters/east", "clusters/west"], [*FROM, {"kind": "Secret", "name": "more"}], "clusters/east/apps.yaml"),
        (["common"], FROM, "clusters/east/z.yaml"),
    ],
    ids=["its-own", "under-a-secret", "shared"],
)
def test_a_config_maps_variable(git, places, sources, changed):
    git.write({"base/web.yaml": WITH_VARIABLES} | two_clusters(postBuild={"substituteFrom": sources}))
    git.write({f"{each}/settings.yaml": settings(**VARIABLES) for each in places})
    git.write({f"clusters/{each}/z.yaml": sync("common", "z") for each in ("east", "west") if places == ["common"]})
    assert git.edit(".", *EAST) == {changed}
    assert "110Mi" in (git.root / changed).read_text()


def test_another_clusters_config_map_is_not_taken(git):
    git.write({"base/web.yaml": WITH_VARIABLES, "clusters/west/settings.yaml": settings(**VARIABLES)})
    git.write(two_clusters(postBuild={"substituteFrom": FROM}))
    assert (git.edit(".", *EAST), "${CPU}, which has no value in Git" in git.said) == (set(), True)
    assert (git.check(*EAST), "${CPU}, which has no value in Git" in git.said) == (1, True)


@pytest.mark.parametrize(
    "other",
    [WITH_VARIABLES.replace("web", "other"), manifest("v1", "ConfigMap", "heap", data={"heap": "${MEMORY} ${CPU}"})],
    ids=["a-workload", "a-setting"],
)
def test_a_variable_that_something_unmeasured_has_too_stays(git, other):
    git.write({"base/web.yaml": WITH_VARIABLES, "base/other.yaml": other})
    git.write(two_clusters(postBuild={"substitute": VARIABLES}))
    assert (git.edit(".", *EAST), "the edit would also change" in git.said) == (set(), True)


def test_a_variable_of_two_measured_workloads(git, tmp_path):
    git.write({"base/web.yaml": WITH_VARIABLES, "base/other.yaml": WITH_VARIABLES.replace("web", "other")})
    git.write(two_clusters(postBuild={"substitute": VARIABLES}))
    assert edited(git, *EAST, *flags(tmp_path, workloads=["shop/web", "shop/other"])) == {"clusters/east/apps.yaml"}
    assert (inline(git), requests_in(git, "east", "other")) == (SET, QUIET)


def test_a_variable_in_a_path_leads_each_cluster_to_its_own_overlay(git):
    git.write(overlays() | {"common/web.yaml": sync("apps/${CLUSTER}", "web", targetNamespace="shop")})
    for name in ("east", "west"):
        git.write({f"clusters/{name}/apps.yaml": sync("common", postBuild={"substitute": {"CLUSTER": name}})})
    assert git.edit(".", *EAST) == {"apps/east/kustomization.yaml", "apps/east/fitgauge-resources.yaml"}
    git.write({"clusters/east/apps.yaml": sync("common")})
    assert (git.check(*EAST), "${CLUSTER} has no value in Git" in git.said) == (1, True)


def artifacts(path, *copies, **spec):
    """The same for both clusters. Each copy is `from to`."""
    files = {}
    for name in ("east", "west"):
        pairs = (each.replace("NAME", name).split(" ") for each in copies)
        own = {
            "name": spec.get("name", "apps"),
            "copy": [{"from": f"@all/{a}", "to": f"@artifact/{b}"} for a, b in pairs],
        }
        made = {
            "sources": [{"alias": "all", "kind": "GitRepository"}],
            "artifacts": [own],
            "pathPattern": spec.get("pattern"),
        }
        files[f"clusters/{name}/artifacts.yaml"] = manifest(
            "source.extensions.fluxcd.io/v1beta1", "ArtifactGenerator", "a", spec=made
        )
        source = {"kind": "ExternalArtifact", "name": spec.get("name", "apps").format(env=name)}
        files[f"clusters/{name}/apps.yaml"] = sync(path.replace("NAME", name), sourceRef=source, targetNamespace="shop")
    return files


OWN = {"apps/east/kustomization.yaml", "apps/east/fitgauge-resources.yaml"}


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        (artifacts("apps/NAME", "base/** base/", "apps/NAME/** apps/NAME/"), OWN),
        (artifacts("x/apps/NAME", "base/ x/", "apps/NAME/ x/apps/"), OWN),
        (
            artifacts(
                "apps/NAME", "base/** base/", "apps/{env}/** apps/{env}/", name="of-{env}", pattern="@all/apps/{env}"
            ),
            OWN,
        ),
        (artifacts(".", "base/** "), {"clusters/east/apps.yaml"}),
        (artifacts("base", "base/w*.yaml "), {"clusters/east/apps.yaml"}),
    ],
    ids=["contents", "folders", "pattern", "shared", "glob"],
)
def test_an_external_artifact_is_followed_to_the_checkouts_files(git, files, changed):
    git.write((overlays() if changed == OWN else BASE) | files)
    assert (git.check(*EAST), git.edit(".", *EAST)) == (0, changed)
    assert (
        requests_of(applied(git, "clusters/east/apps.yaml", "apps/east" if changed == OWN else "base")["web"])
        == ADVISED
    )


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (artifacts("apps/NAME", "apps/NAME/** apps/NAME/"), "does not have base/kustomization.yaml"),
        (artifacts("env", "base/** base/", "apps/NAME/** env/"), "bases elsewhere than the checkout does"),
        (artifacts("absent", "base/** "), "has no manifest under its path"),
        (artifacts(".", "absent/** "), "copies absent, which is not in this repository"),
    ],
)
def test_an_artifact_that_is_not_as_the_checkout_is_unread(git, files, said):
    git.write(overlays() | files)
    assert (git.edit(".", *EAST), git.check(*EAST), said in git.said) == (set(), 1, True)


def test_no_patch_file_is_added_that_the_artifact_would_lack(git):
    git.write(overlays() | artifacts("apps/NAME", "base/** base/", "apps/NAME/kustomization.yaml apps/NAME/"))
    assert (git.edit(".", *EAST), "does not have apps/east/fitgauge-resources.yaml" in git.said) == (set(), True)


def test_the_root_of_another_repository_is_not_this_ones(git):
    ours, theirs = ({"kind": "GitRepository", "name": name} for name in ("flux-system", "theirs"))
    git.write(overlays() | two_clusters("apps/{}", sourceRef=ours))
    git.write({"clusters/east/more.yaml": sync("./", "more", sourceRef=theirs)})
    assert git.edit(".", *EAST) == OWN
    assert (git.check(*EAST), "another repository, GitRepository theirs" in git.said) == (1, True)


def test_a_variable_in_a_patch_is_kept_from_the_kustomization_above(git, tmp_path):
    git.write({"base/web.yaml": WEB.replace("name: web", "name: '${APP}'").replace("name: app", "name: '${MAIN}'")})
    for name in ("east", "west"):
        git.write(
            {f"apps/{name}/web.yaml": sync("base", "web", postBuild={"substitute": {"APP": "web", "MAIN": "app"}})}
        )
    git.write(two_clusters("apps/{}", postBuild={"substitute": {"CLUSTER": "a"}}))
    for used, live, memory in ((100, LIVE, "110Mi"), (500, QUIET, "540Mi")):
        assert edited(git, *EAST, *flags(tmp_path, used, live)) == {"apps/east/web.yaml"}
        text = (git.root / "apps/east/web.yaml").read_text()
        assert (text.count("$${"), text.count("${")) == (2, 2)
        git.write({"applied.txt": text.replace("$${", "${")})
        assert requests_of(applied(git, "applied.txt")["web"])["memory"] == memory


def test_a_charts_own_text_is_not_restated_where_flux_would_take_it_for_a_variable(git):
    containers = [{"args": ["${HOME}"], "image": "a", "resources": {"requests": LIVE}}]
    git.write(chart("(first .Values.containers).resources", yaml.safe_dump({"containers": containers})))
    git.write(
        {"base/web.yaml": release(), "clusters/east/apps.yaml": sync("base", postBuild={"substitute": {"A": "b"}})}
    )
    assert (git.edit(".", *EAST), "Flux would take it for a variable" in git.said) == (set(), True)
