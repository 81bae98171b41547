"""`fitgauge edit` on Flux's HelmReleases. Each result is rendered as Flux documents it."""

import hashlib

import pytest
import yaml

from tests.gitops.releases import (  # noqa: F401
    ADVISED,
    HARMFUL,
    LIVE,
    LIVE_VALUES,
    SMALL_VALUES,
    WEB,
    chart,
    charts_url_fixture,
    git_fixture,
)

IN_GIT = {"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "own"}}
FROM_MAP = {"kind": "ConfigMap", "name": "values"}
FROM_SECRET = {"kind": "Secret", "name": "values"}
VALUES = yaml.safe_load(LIVE_VALUES)


def flux(group, kind, name, namespace, **spec):
    metadata = {"name": name, "namespace": namespace} if namespace else {"name": name}
    return {"apiVersion": f"{group}.toolkit.fluxcd.io/v2", "kind": kind, "metadata": metadata, "spec": spec}


def release(name="web", namespace="shop", **spec):
    return flux("helm", "HelmRelease", name, namespace, **{"chart": {"spec": IN_GIT}} | spec)


def config_map(data, kind="ConfigMap"):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "values", "namespace": "shop"}, "data": data}


def inline(git):
    return git.read("apps/web.yaml")["spec"]["values"]


def with_overlays(git, base, prod=None):
    git.write({"base/web.yaml": base, "base/kustomization.yaml": "resources: [web.yaml]\n"})
    git.write({"test/kustomization.yaml": {"resources": ["../base"], "namespace": "test"}})
    git.write({"prod/kustomization.yaml": {"resources": ["../base"], "namespace": "shop"} | (prod or {})})


def built_values(git):
    return next(it for it in git.built("prod", "HelmRelease") if "web" in it["metadata"]["name"])["spec"]["values"]


LONG = "x" * 60


@pytest.mark.parametrize(
    ("found", "workload"),
    [
        (release(), "web"),
        (release(namespace="flux", targetNamespace="shop"), "shop-web"),
        (release(releaseName="store"), "store"),
        (release(releaseName="${NAME:=store}", values={"host": "${HOST}"}), "store"),
        (release(LONG), f"{LONG[:40]}-{hashlib.sha256(LONG.encode()).hexdigest()[:12]}"),
    ],
)
def test_the_releases_name_and_namespace(git, found, workload):
    git.workload = workload
    git.write({"apps/web.yaml": found})
    assert git.edit() == {"apps/web.yaml"}
    assert git.requests(inline(git)) == ADVISED


def test_a_repository_that_is_declared_outside_the_path(git, charts_url):
    git.write(chart(values=SMALL_VALUES) | {"chart/large.yaml": LIVE_VALUES})
    git.publish(charts_url)
    reference = {"kind": "HelmRepository", "name": "charts", "namespace": "flux"}
    spec = {"chart": "shop", "version": ">=1.0.0", "sourceRef": reference, "valuesFiles": ["values.yaml", "large.yaml"]}
    git.write({"sources/charts.yaml": flux("source", "HelmRepository", "charts", "flux", url=charts_url)})
    git.write({"apps/web.yaml": release(chart={"spec": spec})})
    assert git.edit("apps") == {"apps/web.yaml"}
    assert git.requests(LIVE_VALUES, inline(git)) == ADVISED


@pytest.mark.parametrize(
    ("ref", "ending", "version"),
    [({"tag": "1.0.0"}, "", "1.0.0"), ({"tag": "1", "semver": "2.x"}, "", "2.x"), ({"digest": "a:1"}, "@a:1", "")],
)
def test_the_address_of_a_chart_in_a_registry(git, ref, ending, version):
    git.write({"source.yaml": flux("source", "OCIRepository", "a", "shop", url="oci://registry.example/a", ref=ref)})
    git.write({"apps/web.yaml": release(chart=None, chartRef={"kind": "OCIRepository", "name": "a"})})
    assert git.chart_to_pull() == (f"oci://registry.example/a{ending}", version)


def test_values_files_take_the_place_of_the_charts_own(git):
    git.write(chart(values="resources: {limits: {cpu: 8}}") | {"large.yaml": LIVE_VALUES})
    git.write({"source.yaml": flux("source", "HelmChart", "own", "shop", **IN_GIT, valuesFiles=["large.yaml"])})
    git.write({"apps/web.yaml": release(chart=None, chartRef={"kind": "HelmChart", "name": "own"})})
    assert git.edit() == {"apps/web.yaml"}
    assert inline(git) == {"resources": {"requests": ADVISED}}


def test_the_last_config_map_wins(git):
    git.write({"apps/web.yaml": release(valuesFrom=[FROM_MAP, FROM_MAP | {"valuesKey": "prod"}])})
    git.write({"apps/values.yaml": config_map({"values.yaml": SMALL_VALUES, "prod": LIVE_VALUES})})
    assert git.edit() == {"apps/values.yaml"}
    data = git.read("apps/values.yaml")["data"]
    assert data["values.yaml"] == SMALL_VALUES
    assert git.requests(data["values.yaml"], data["prod"]) == ADVISED


@pytest.mark.parametrize(
    ("entries", "other"),
    [
        ([FROM_MAP], release("other", valuesFrom=[FROM_MAP])),
        ([FROM_MAP, FROM_SECRET], config_map({"values.yaml": "aHVudGVyMg=="}, "Secret")),
        ([FROM_MAP, {"kind": "ConfigMap", "name": "absent", "optional": True}], {}),
    ],
)
def test_a_config_map_that_is_shared_or_may_be_overridden_is_left(git, entries, other):
    git.write({"apps/web.yaml": release(valuesFrom=entries), "apps/other.yaml": other})
    git.write({"apps/values.yaml": config_map({"values.yaml": LIVE_VALUES})})
    assert git.edit() == {"apps/web.yaml"}
    assert git.requests(LIVE_VALUES, inline(git)) == ADVISED
    assert "aHVudGVy" not in git.said


def test_a_target_path_beats_inline_values(git):
    entry = FROM_MAP | {"valuesKey": "cpu", "targetPath": "resources.requests.cpu"}
    password = FROM_SECRET | {"targetPath": "password"}
    git.write({"chart/templates/NOTES.txt": '{{ required "a password" .Values.password }}'})
    git.write({"apps/web.yaml": release(valuesFrom=[entry, password], values=VALUES)})
    git.write({"apps/values.yaml": config_map({"cpu": "2"})})
    git.edit()
    flag = f"--set=password=x,resources.requests.cpu={git.read('apps/values.yaml')['data']['cpu']}"
    assert git.requests(inline(git), flags=[flag]) == ADVISED


TARGET = FROM_MAP | {"valuesKey": "cpu", "targetPath": "resources.requests.cpu"}


@pytest.mark.parametrize(
    ("entries", "values", "winner"),
    [
        ([FROM_MAP, TARGET], None, "cpu"),
        ([TARGET, FROM_MAP], None, "values.yaml"),
        ([TARGET, FROM_MAP], {"resources": {"requests": {"memory": "2Gi"}}}, "cpu"),
        ([FROM_MAP, TARGET], VALUES, "inline"),
        ([FROM_SECRET | {"targetPath": "password"}, TARGET], VALUES, "inline"),
        ([FROM_SECRET, TARGET], VALUES, None),
    ],
)
def test_a_target_path_counts_in_its_place_unless_it_lands_in_the_inline_values(git, entries, values, winner):
    """As ChartValuesFromReferences in fluxcd/pkg has it."""
    git.write({"apps/web.yaml": release(valuesFrom=entries, values=values)})
    git.write({"apps/values.yaml": config_map({"cpu": "2", "values.yaml": LIVE_VALUES})})
    git.edit()
    places = git.read("apps/values.yaml")["data"] | {"inline": str(inline(git))}
    assert [name for name, text in places.items() if "10m" in text] == ([winner] if winner else [])


@pytest.mark.parametrize(("action", "changed"), [("upgrade", {"apps/web.yaml"}), ("install", set())])
def test_the_schema_is_skipped_if_an_upgrade_skips_it(git, action, changed):
    git.write({"apps/web.yaml": release(**{action: {"disableSchemaValidation": True}})})
    git.write({"chart/values.schema.json": '{"required": ["absent"]}'})
    assert git.edit() == changed


def test_the_file_of_a_generated_config_map(git):
    fields = [{"path": "spec/valuesFrom/name", "kind": "HelmRelease"}]
    git.write({"prod/names.yaml": {"nameReference": [{"kind": "ConfigMap", "version": "v1", "fieldSpecs": fields}]}})
    generator = {"name": "values", "files": ["values.yaml=web.yaml"]}
    with_overlays(
        git, release(valuesFrom=[FROM_MAP]), {"configMapGenerator": [generator], "configurations": ["names.yaml"]}
    )
    git.write({"prod/web.yaml": LIVE_VALUES})
    assert git.edit("prod") == {"prod/web.yaml"}
    assert git.requests(git.built("prod", "ConfigMap")[0]["data"]["values.yaml"]) == ADVISED


@pytest.mark.parametrize("path", [".", "prod"])
@pytest.mark.parametrize("prefix", ["", "prod-"])
def test_a_release_from_a_shared_base_is_patched(git, path, prefix):
    git.workload = f"{prefix}web"
    with_overlays(git, release(values=VALUES), {"namePrefix": prefix})
    assert git.edit(path) == {"prod/kustomization.yaml", "prod/web-resources.yaml"}
    assert git.requests(built_values(git)) == ADVISED


GENERATOR = {"name": "values", "files": ["values.yaml"], "options": {"disableNameSuffixHash": True}}


@pytest.mark.parametrize(
    ("fields", "changed"),
    [
        ({"resources": ["web.yaml", "map.yaml"], "secretGenerator": [GENERATOR]}, {"prod/map.yaml"}),
        ({"configMapGenerator": [GENERATOR], "secretGenerator": [GENERATOR]}, {"prod/web.yaml"}),
        ({"configMapGenerator": [GENERATOR, GENERATOR | {"name": "other"}]}, {"prod/web.yaml"}),
        ({"configMapGenerator": [GENERATOR], "patches": [{"path": "map.yaml"}]}, set()),
        ({"configMapGenerator": [GENERATOR], "resources": ["web.yaml", "other.yaml"]}, {"prod/values.yaml"}),
    ],
    ids=["a-twin", "a-secret-too", "two-maps", "patched-over", "other-data"],
)
def test_only_a_file_that_feeds_this_config_map_and_nothing_else_is_edited(git, fields, changed):
    git.write({"prod/kustomization.yaml": {"namespace": "shop", "resources": ["web.yaml"]} | fields})
    git.write({"prod/web.yaml": release(valuesFrom=[FROM_MAP]), "prod/values.yaml": LIVE_VALUES})
    git.write({"prod/map.yaml": config_map({"values.yaml": LIVE_VALUES}) | {"metadata": {"name": "values"}}})
    git.write({"prod/other.yaml": config_map([1], "Other")})
    assert (git.check(), git.edit()) == (0, changed)


SPLIT = {"kind": "HelmRelease", "fieldPath": "spec.values.image", "options": {"delimiter": ":", "index": 1}}
TO_TAG = [{"select": {"kind": "HelmRelease"}, "fieldPaths": ["spec.values.tag"], "options": {"create": True}}]
CPU = "/spec/values/resources/requests/cpu"


@pytest.mark.parametrize(
    ("steps", "fields"),
    [
        (
            [{"op": "add", "path": "/spec/values/image", "value": "web:1"}],
            {"replacements": [{"source": SPLIT, "targets": TO_TAG}]},
        ),
        ([{"op": "replace", "path": CPU, "value": "2"}, {"op": "test", "path": CPU, "value": "2"}], {}),
    ],
    ids=["a-replacement-splits-a-value", "a-patch-tests-the-old-value"],
)
def test_an_overlay_that_depends_on_its_values_is_patched(git, steps, fields):
    patches = [{"target": {"name": "web"}, "path": "patch.yaml"}]
    with_overlays(git, release(values=VALUES), {"patches": patches} | fields)
    git.write({"prod/patch.yaml": steps})
    assert git.edit("prod")
    assert git.requests(built_values(git)) == ADVISED


@pytest.mark.parametrize(("has_kustomization", "code"), [(True, 0), (False, 1)])
def test_a_kustomizations_component_is_not_edited(git, has_kustomization, code):
    git.write({"cluster/a.yaml": flux("kustomize", "Kustomization", "a", "b", path="apps", components=["../size"])})
    patches = [{"target": {"kind": "Deployment"}, "path": "size.yaml"}]
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "patches": patches}
    git.write({"size/kustomization.yaml": component, "size/size.yaml": WEB, "apps/web.yaml": WEB})
    git.write({"apps/kustomization.yaml": "resources: [web.yaml]"} if has_kustomization else {})
    assert (git.check(), git.edit()) == (code, set())


@pytest.mark.parametrize("in_folder", [HARMFUL, ""], ids=["a-manifest", "nothing"])
def test_components_without_a_kustomization_are_unread_and_nothing_is_judged_as_written(git, in_folder):
    git.write({"cluster/a.yaml": flux("kustomize", "Kustomization", "a", "b", path="apps", components=["../more"])})
    component = {"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "resources": ["web.yaml"]}
    git.write({"more/kustomization.yaml": component, "more/web.yaml": HARMFUL})
    git.write({"apps/web.yaml": in_folder, "other/web.yaml": WEB})
    assert (git.check(), "its components are followed only" in git.said) == (1, True)


def test_a_config_map_from_a_base_is_not_copied(git):
    with_overlays(git, yaml.safe_dump_all([release(valuesFrom=[FROM_MAP]), config_map({"values.yaml": LIVE_VALUES})]))
    git.edit("prod")
    assert git.built("prod", "ConfigMap")[0]["data"] == {"values.yaml": LIVE_VALUES}
    assert git.requests(LIVE_VALUES, built_values(git)) == ADVISED


def test_the_root_of_another_repository_is_not_taken_for_ours(git):
    other = flux("kustomize", "Kustomization", "other", "flux", path="./", targetNamespace="other")
    git.write({"apps/web.yaml": release(), "cluster/other.yaml": other})
    assert git.edit() == {"apps/web.yaml"}


def test_a_list_from_a_base_is_restated(git):
    git.write(chart("(first .Values.pods).resources", "pods: []"))
    with_overlays(git, release(values={"pods": [VALUES, {"name": "kept"}]}))
    git.edit("prod")
    assert built_values(git) == {"pods": [{"resources": {"requests": ADVISED}}, {"name": "kept"}]}


@pytest.mark.parametrize(
    "patch",
    [
        release(values=VALUES),
        release(interval="5m"),
        [{"op": "add", "path": "/spec/values", "value": VALUES}],
        [{"op": "add", "path": f"/spec/values/resources/requests/{key}", "value": it} for key, it in LIVE.items()],
    ],
)
@pytest.mark.parametrize("file", ["kustomization.yaml", "patch.yaml"])
def test_the_overlays_own_patch_is_edited(git, patch, file):
    base = VALUES if "interval" in str(patch) else yaml.safe_load(SMALL_VALUES)
    with_overlays(git, release(values=base))
    block = "".join(f"    {line}\n" for line in yaml.safe_dump(patch).splitlines())
    entry = f"patch: |\n{block}" if file == "kustomization.yaml" else "path: patch.yaml\n"
    kustomization = f"resources: [../base]\npatches:\n- target: {{kind: HelmRelease, name: web}}\n  {entry}"
    git.write({"prod/kustomization.yaml": kustomization, "prod/patch.yaml": patch})
    assert git.edit("prod") == {f"prod/{file}"}
    assert git.requests(built_values(git)) == ADVISED


def test_a_patch_to_all_releases_is_overridden(git):
    both = yaml.safe_dump_all([release(), release("other")])
    with_overlays(git, both, {"patches": [{"path": "all.yaml", "target": {"kind": "HelmRelease"}}]})
    git.write({"prod/all.yaml": release(values=VALUES)})
    assert git.edit("prod") == {"prod/kustomization.yaml", "prod/web-resources.yaml"}
    assert git.requests(built_values(git)) == ADVISED


def test_keys_that_an_anchor_ties_are_settled_together(git):
    git.write(
        {"chart/templates/other.yaml": chart(".Values.other")["chart/templates/web.yaml"].replace("}}}", "}}-b}")}
    )
    values = "{resources: &r {requests: {cpu: '2', memory: 2Gi}}, other: *r}"
    git.write({"apps/web.yaml": yaml.safe_dump(release(values="HERE")).replace("HERE", values)})
    assert not git.edit()
    assert "shares its values" in git.said


@pytest.mark.parametrize(("namespace", "changed"), [("shop", {"apps/web.yaml"}), ("test", set())])
def test_a_kustomization_gives_the_namespace_and_variables(git, namespace, changed):
    spec = {"path": "./apps", "targetNamespace": namespace, "postBuild": {"substitute": {"APP": "web"}}}
    git.write({"cluster/apps.yaml": flux("kustomize", "Kustomization", "apps", "flux", **spec)})
    git.write({"apps/web.yaml": release("${APP}", None)})
    assert git.edit("apps") == changed


def test_values_that_a_kustomizations_patch_sets_are_set_there(git):
    patches = [{"patch": yaml.safe_dump(release(values=VALUES)), "target": {"kind": "HelmRelease"}}]
    git.write({"cluster/apps.yaml": flux("kustomize", "Kustomization", "apps", "flux", path="prod", patches=patches)})
    with_overlays(git, release())
    assert git.edit() == {"cluster/apps.yaml"}
    last = git.read("cluster/apps.yaml")["spec"]["patches"][-1]
    assert git.requests(yaml.safe_load(last["patch"])["spec"]["values"]) == ADVISED


@pytest.mark.parametrize(("patch", "changed"), [(WEB, set()), (WEB.replace("resources", "x"), {"apps/web.yaml"})])
def test_post_renderers_act_last(git, patch, changed):
    git.write({"apps/web.yaml": release(postRenderers=[{"kustomize": {"patches": [{"patch": patch}]}}])})
    assert git.edit() == changed
    assert changed or "post-renderer" in git.said


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"chart": None}, "neither chart.spec.chart nor chartRef"),
        ({"chart": "x"}, "neither chart.spec.chart nor chartRef"),
        ({"chart": {"spec": IN_GIT | {"chart": "../.."}}}, "leads out of the repository"),
        ({"chart": {"spec": IN_GIT | {"chart": "absent"}}}, "absent is not in this repository"),
        ({"chart": {"spec": IN_GIT | {"valuesFiles": ["absent"]}}}, "of its valuesFiles"),
        ({"chartRef": {"kind": "OCIRepository", "name": "a"}}, "OCIRepository a is not in this repository"),
        ({"chartRef": {"kind": "ExternalArtifact"}}, "only the cluster has the chart"),
        ({"releaseName": "${APP}"}, "${APP} has no value in Git"),
        ({"values": [1]}, "must be a mapping"),
        ({"values": {"resources": {"requests": {"cpu": "${CPU}"}}}}, "${CPU}, which has no value in Git"),
        ({"valuesFrom": {"a": 1}}, "valuesFrom must be a list"),
        ({"valuesFrom": [FROM_SECRET | {"targetPath": "resources.requests.cpu"}]}, "comes from Secret values"),
        ({"postRenderers": [{"kustomize": 1}]}, "kustomize must be a mapping"),
    ],
)
def test_what_cannot_be_followed_is_listed(git, spec, reason):
    git.write({"apps/web.yaml": release(**spec)})
    assert not git.edit()
    assert reason in git.said
