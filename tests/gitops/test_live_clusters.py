"""Without cluster Secrets in Git, a set's live Applications tell its clusters, and nothing else."""

import asyncio
import json
import re

import pytest
import yaml

from fitgauge.cli import live_applications
from fitgauge.errors import CannotEditError
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployers.argocd.expansion import expand
from fitgauge.gitops.deployers.argocd.live_clusters import infer_clusters
from tests.builders import cli, manifest, saved
from tests.gitops.fleets import BUSY, QUIET, edited, flags, fleet_file
from tests.gitops.releases import LIVE_VALUES, WEB, git_fixture, requests_of  # noqa: F401
from tests.gitops.test_argo_cd import application
from tests.live.conftest import authority, server  # noqa: F401

ROOT = "--entry=root"
LOCAL = "https://kubernetes.default.svc"
LISTING = "/apis/argoproj.io/v1alpha1/applications"
CLUSTERS = {"clusters": {"selector": {"matchLabels": {"team": "a"}}}}
BOTH_MODES = pytest.mark.parametrize("is_go", [False, True], ids=["plain", "go"])


def app(name, path, address=LOCAL, namespace="shop", **source):
    found = application(name, namespace, path=path, **source)
    found["spec"]["destination"]["server"] = address
    return found


def live(*arguments, owner="all", home="argocd", **more):
    found = app(*arguments, **more)
    found["metadata"] |= {"namespace": home, "ownerReferences": [{"kind": "ApplicationSet", "name": owner}]}
    return found


def set_of(template=None, *generators, is_go=False, **spec):
    """In Go, `{{a}}` becomes `{{ .a }}`."""
    template = template or app("web-{{name}}", "envs/{{metadata.labels.env}}", "{{server}}")
    text = json.dumps({"generators": generators or [CLUSTERS], "template": template, "goTemplate": is_go} | spec)
    text = re.sub(r"\{\{([\w.]+)\}\}", r"{{ .\1 }}", text.replace("{{path}}", "{{path.path}}")) if is_go else text
    found = manifest("argoproj.io/v1alpha1", "ApplicationSet", "all", spec=json.loads(text))
    return found | {"metadata": {"name": "all", "namespace": "argocd"}}


def matrix(*generators):
    return {"matrix": {"generators": generators}}


def folders(pattern):
    return {"git": {"directories": [{"path": pattern}]}}


def expanded(git, found, *applications):
    checkout = Checkout(git.root)
    made = expand(checkout, found, None, list, infer_clusters(checkout, found, None, applications))
    by_name = {each["metadata"]["name"]: each["spec"]["source"] for each in made}
    assert len(by_name) == len(made)
    return by_name


def paths(*arguments):
    return {name: source["path"] for name, source in expanded(*arguments).items()}


def dump(tmp_path, *applications, name="applications"):
    return ["--from", str(saved(tmp_path / f"{name}.json", *applications))]


@pytest.fixture(name="envs")
def envs_fixture(git):
    git.write({"root/set.yaml": set_of(), "envs/prod/web.yaml": WEB, "envs/test/web.yaml": WEB})
    return git


@BOTH_MODES
@pytest.mark.parametrize("order", [1, -1])
def test_a_matrix_with_folders_has_the_one_that_is_new_in_git(git, is_go, order):
    git.write({"apps/my-web/a": "", "apps/new/a": ""})
    generator = matrix(*[CLUSTERS, folders("apps/*")][::order])
    found = set_of(app("{{path.basename}}-{{name}}", "{{path}}/{{name}}x", "{{server}}"), generator, is_go=is_go)
    assert paths(git, found, live("my-web-eu-1", "apps/my-web"), live("my-web-us", "apps/my-web", "https://us")) == {
        f"{each}-{name}": f"apps/{each}/{name}x" for each in ("my-web", "new") for name in ("eu-1", "us")
    }


@BOTH_MODES
def test_folders_that_depend_on_the_cluster(git, is_go):
    git.write({"eu-1/web/a": "", "eu-1/db/a": "", "us/web/a": ""})
    template = app("{{nameNormalized}}-{{path.basename}}", "{{path}}")
    found = set_of(template, matrix(CLUSTERS, folders("{{nameNormalized}}/*")), is_go=is_go)
    assert paths(git, found, live("eu-1-web", "eu-1/web")) == {"eu-1-web": "eu-1/web", "eu-1-db": "eu-1/db"}


@BOTH_MODES
def test_a_matrix_with_a_list_and_values(git, is_go):
    clusters = {"clusters": {"values": {"env": "{{metadata.annotations.env}}", "size": "big"}}}
    listed = {"list": {"elements": [{"app": "my-web"}, {"app": "db"}]}}
    template = app("{{app}}-{{name}}", "{{values.size}}/{{values.env}}", namespace="{{values.env}}-{{app}}")
    found = set_of(template, matrix(clusters, listed), is_go=is_go)
    assert paths(git, found, live("my-web-eu", "small/prod", namespace="prod-my-web")) == {
        "my-web-eu": "big/prod",
        "db-eu": "big/prod",
    }


def test_each_of_two_generators_gets_its_own_clusters(git):
    generators = [{"clusters": {"values": {"size": each}}} for each in ("big", "small")]
    found = set_of(app("{{name}}", "{{values.size}}"), *generators)
    assert paths(git, found, live("eu", "small"), live("us", "big")) == {"eu": "small", "us": "big"}
    with pytest.raises(CannotEditError, match="eu fits more than one"):
        paths(git, found, live("eu", "medium"))


def test_a_known_label_chooses_between_selectors(git):
    generators = [
        {"clusters": {"selector": {"matchLabels": {"env": env}}, "values": {"cpu": cpu}}}
        for env, cpu in (("prod", "2"), ("test", "1"))
    ]
    found = set_of(app("{{name}}", "{{metadata.labels.env}}", helm={"values": "cpu: {{values.cpu}}"}), *generators)
    made = expanded(git, found, live("eu", "test"), live("us", "prod"))
    assert [made[each]["helm"]["values"] for each in ("eu", "us")] == ["cpu: 1", "cpu: 2"]


@pytest.mark.parametrize("names", [[], ["own"]])
def test_a_list_beside_the_clusters(git, names):
    found = set_of(app("{{name}}", "a"), {"list": {"elements": [{"name": each} for each in names]}}, CLUSTERS)
    assert list(paths(git, found, *(live(each, "a") for each in [*names, "eu"]))) == [*names, "eu"]


def test_a_label_that_is_known_serves_any_go_template(git):
    label = 'index .metadata.labels "a.io/env"'
    helm = {"values": f'a: {{{{ if eq ({label}) "prod" }}}}1{{{{ else }}}}2{{{{ end }}}}'}
    found = set_of(app("{{name}}", f"envs/{{{{ {label} }}}}", helm=helm), is_go=True)
    made = expanded(git, found, live("eu", "envs/prod"), live("us", "envs/test"))
    assert [made[each]["helm"]["values"] for each in ("eu", "us")] == ["a: 1", "a: 2"]


@pytest.mark.parametrize(
    ("template", "spec", "reason"),
    [
        (app("web-{{name}}", "new/{{metadata.labels.env}}"), {}, "parameter metadata.labels.env"),
        (app("web-{{name}}", "{{metadata.labels.env}}"), {}, "parameter metadata.labels.env"),
        (app("web-{{name}}", "envs/{{ .metadata.labels.env | lower }}"), {}, "parameter metadata.labels.env"),
        (app("web-{{name}}", '{{ dig "metadata" "labels" "env" "a" . }}'), {}, "parameter metadata$"),
        (app("web-{{name}}", "a", helm={"values": "cpu: {{metadata.labels.c}}"}), {}, "metadata.labels.c"),
        (app("web-{{name}}", "a", helm={"values": "{{ if .metadata.labels.c }}a: 1{{ end }}"}), {}, "labels.c"),
        (app("web-{{name}}", "a", helm={"valueFiles": ["{{project}}.yaml", "a.yaml"]}), {}, "parameter project"),
        (app("web-{{name}}", "a"), {"templatePatch": "{{ if .metadata.labels.c }}{{ end }}"}, "labels.c"),
        (app("web-{{name}}", "envs/{{project}}"), {"templatePatch": "spec: {source: {path: a}}"}, "project"),
        (app("{{name}}-{{project}}", "{{name}}"), {}, "does not give the live Application web-eu-1"),
        (app("web{{name}}-{{project}}", "a/{{name}}"), {}, "fits more than one"),
        (app("api-{{name}}", "a"), {}, "does not give the live Application web-eu-1"),
        (app("web-{{name}}", "a"), {"generators": [{"merge": {"generators": [CLUSTERS] * 2}}]}, "of a merge"),
        (app("".join(f"{{{{metadata.labels.a{n}}}}}" for n in range(20)), "a"), {}, "too many ways"),
    ],
)
def test_nothing_is_guessed(git, template, spec, reason):
    with pytest.raises(CannotEditError, match=reason):
        paths(git, set_of(template, is_go=True, **spec), live("web-eu-1", "envs/prod", helm={"valueFiles": ["a.yaml"]}))


def test_applications_that_disagree(git):
    listed = {"list": {"elements": [{"app": "web"}, {"app": "db"}]}}
    found = set_of(app("{{app}}-{{name}}", "{{metadata.labels.env}}"), matrix(CLUSTERS, listed))
    with pytest.raises(CannotEditError, match="disagree"):
        paths(git, found, live("web-eu", "prod"), live("db-eu", "test"))


def test_only_the_sets_own_applications_count(envs, tmp_path):
    others = [live("web-a", "envs/test", owner="other"), live("web-b", "envs/test", home="other")]
    given = dump(tmp_path, live("web-in-cluster", "envs/prod"), *others)
    assert envs.edit(".", ROOT, *given) == {"envs/prod/web.yaml"}


@pytest.mark.parametrize("entry", [[], [ROOT]])
def test_check_sees_a_change_to_the_template(envs, tmp_path, entry):
    given = dump(tmp_path, live("web-eu", "envs/prod"))
    envs.write({"top/root.yaml": application("root", "argocd", path="root")})
    assert envs.check(*entry, *given) == 0
    values = {"resources": {"limits": {"memory": "16Mi"}}, "role": "{{metadata.annotations.role}}"}
    envs.write(
        {"root/set.yaml": set_of(app("web-{{name}}", "chart", helm={"releaseName": "web", "valuesObject": values}))}
    )
    assert (envs.check(*entry, *given), "root/set.yaml" in envs.said) == (3, True)


def test_a_template_cannot_draw_out_live_values(envs, tmp_path):
    lookup = "{{metadata.annotations.a}}"
    envs.write({"root/set.yaml": set_of(app("web-{{name}}", f"to/{lookup}", helm={"values": lookup}))})
    assert envs.check(ROOT, *dump(tmp_path, live("web-eu", "envs/prod", helm={"values": "hunter2"}))) == 1
    assert "metadata.annotations.a" in envs.said and "hunter2" not in envs.said


def test_an_edit_to_the_template_is_proven_with_the_same_clusters(envs, tmp_path):
    helm = {"releaseName": "web", "valuesObject": yaml.safe_load(LIVE_VALUES)}
    envs.write({"root/set.yaml": set_of(app("web-{{name}}", "chart", helm=helm))})
    given = flags(tmp_path, around=[live("web-eu", "chart")])  # in one file with the pods
    assert edited(envs, ROOT, *given) == {"root/set.yaml"}
    assert (
        envs.requests(envs.read("root/set.yaml")["spec"]["template"]["spec"]["source"]["helm"]["valuesObject"]) == QUIET
    )


def test_without_applications_the_reason_says_what_would_tell(envs):
    assert (envs.check(ROOT), "kubectl get applications -A -o json" in envs.said) == (1, True)
    assert "the demo gives no live Applications" in cli("check", envs.root, ROOT, "--demo").stdout


def test_another_argo_cds_instance_keeps_what_it_may_reach(envs, tmp_path):
    given = dump(tmp_path, live("web-eu", "envs/prod"))
    envs.write({f"{each}/root.yaml": application("root", "argocd", path="root") for each in ("east", "west")})
    assert (envs.check("--entry=east", *given), envs.edit(".", "--entry=east", *given)) == (0, set())
    assert "ApplicationSet all" in envs.said
    assert (envs.check(*given), "deployed in several ways" in envs.said) == (1, True)
    assert envs.edit(".", *given) == set()


@pytest.mark.parametrize(
    ("entry", "west", "is_edited"),
    [("{}", "envs/test", True), ("{}", None, False), ("root", "envs/test", False), ("root", None, False)],
)
def test_in_a_fleet_each_argo_cd_has_its_own(envs, tmp_path, entry, west, is_edited):
    if entry != "root":
        envs.write({f"{each}/root.yaml": application("root", "argocd", path="root") for each in ("east", "west")})
    east = flags(tmp_path) + dump(tmp_path, live("web-in-cluster", "envs/prod"))
    west = flags(tmp_path, 500) + (dump(tmp_path, live("web-in-cluster", west), name="west") if west else [])
    assert bool(edited(envs, "--fleet", fleet_file(tmp_path, entry, east=east, west=west))) == is_edited
    if is_edited:
        assert [requests_of(envs.read(f"envs/{each}/web.yaml")) for each in ("prod", "test")] == [QUIET, BUSY]


def test_a_hubs_applications_serve_its_spokes(envs, tmp_path):
    text = yaml.safe_dump([set_of(), live("web-hub", "envs/prod", "hub"), live("web-west", "envs/test", "west")])
    found, *applications = yaml.safe_load(text.replace("server:", "name:"))
    envs.write({"root/set.yaml": found})
    fleet = fleet_file(tmp_path, "root", hub=flags(tmp_path) + dump(tmp_path, *applications), west=flags(tmp_path, 500))
    edited(envs, "--fleet", fleet)
    assert [requests_of(envs.read(f"envs/{each}/web.yaml")) for each in ("prod", "test")] == [QUIET, BUSY]


def test_with_secrets_in_git_nothing_is_asked(envs, monkeypatch):
    labels = {"argocd.argoproj.io/secret-type": "cluster", "team": "a", "env": "test"}
    secret = manifest("v1", "Secret", "a", stringData={"name": "a", "server": LOCAL})
    envs.write({"root/secret.yaml": secret | {"metadata": {"name": "a", "labels": labels}}})
    monkeypatch.delattr(live_applications, "read_applications")
    assert envs.edit(".", ROOT) == {"envs/test/web.yaml"}


@pytest.mark.parametrize(
    ("status", "said"), [(200, "envs/prod/web.yaml"), (403, "does not let us list"), (404, "has no Argo CD")]
)
async def test_the_cluster_is_asked_once(envs, server, status, said):  # noqa: F811
    envs.write(
        {"root/more.yaml": set_of() | {"metadata": {"name": "more"}}, "envs/prod/web.yaml": "kind: [\napiVersion"}
    )
    server.pages[LISTING] = {"metadata": {}, "items": [live("web-eu", "envs/prod")]}
    if status != 200:
        server.fail(status, LISTING)
    server.fail(403, "pods")
    result = await asyncio.to_thread(cli, "check", envs.root, ROOT, "--kubeconfig", server.kubeconfig)
    assert (said in result.stdout, len(server.asked("get", LISTING))) == (True, 1)
