"""`fitgauge edit` on plain helmfiles. Each result is rendered with the flags that helmfile would give helm."""

import pytest
import yaml

from tests.gitops.releases import (  # noqa: F401
    ADVISED,
    LIVE,
    LIVE_VALUES,
    SMALL_VALUES,
    WEB,
    charts_url_fixture,
    git_fixture,
)
from tests.gitops.servers import in_registry, serving

VALUES = yaml.safe_load(LIVE_VALUES)
IN_EU = {"a": {"kubeContext": "eu"}}


def release(name="web", **fields):
    return {"name": name, "namespace": "shop", "chart": "./chart"} | fields


def helmfile(*releases, **fields):
    return {"helmfile.yaml": {"releases": list(releases or [release()])} | fields}


def requests(git):
    """Of the first release."""
    own = git.read("helmfile.yaml")["releases"][0]
    values = [git.read(each) if isinstance(each, str) else each for each in own.get("values", [])]
    kinds = {"set": "--set", "setString": "--set-string"}
    flags = [f"{flag}={each['name']}={each['value']}" for key, flag in kinds.items() for each in own.get(key, [])]
    return git.requests(*values, flags=flags)


@pytest.mark.parametrize(
    ("values", "changed"),
    [
        ([], "helmfile.yaml"),
        (["small.yaml", "live.yaml"], "live.yaml"),
        (["small.yaml", VALUES], "helmfile.yaml"),
        ([yaml.safe_load(SMALL_VALUES), "live.yaml"], "live.yaml"),
        (["chart/values.yaml"], "helmfile.yaml"),
    ],
)
def test_the_values_that_win_are_edited_and_no_hook_runs(git, tmp_path, values, changed):
    hooks = [{"events": ["prepare"], "command": "touch", "args": [str(tmp_path / "ran"), "{{ .Release.Name }}"]}]
    fields = {"values": values} if values else {}
    git.write(helmfile(release(**fields, hooks=hooks, wait=True), hooks=hooks, environments={"prod": {}}))
    git.write({"small.yaml": SMALL_VALUES, "live.yaml": LIVE_VALUES})
    assert (git.check(), git.edit(), requests(git)) == (0, {changed}, ADVISED)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("other", "changed"), [({}, "helmfile.yaml"), ({"installed": False}, "live.yaml")])
def test_a_file_that_two_releases_read_is_overridden(git, other, changed):
    git.write(helmfile(release(values=["live.yaml"]), release("other", values=["./live.yaml"], **other)))
    git.write({"live.yaml": LIVE_VALUES})
    assert (git.edit(), requests(git)) == ({changed}, ADVISED)


def test_set_string_beats_set_which_beats_values(git):
    name = "resources.requests.cpu"
    flags = {"setString": [{"name": name, "value": 2}], "set": [{"name": name, "value": 1}]}
    git.write(helmfile(release(values=[{"resources": {"requests": LIVE | {"cpu": "3"}}}], **flags)))
    assert (git.edit(), requests(git)) == ({"helmfile.yaml"}, ADVISED)
    assert git.read("helmfile.yaml")["releases"][0]["set"] == flags["set"]


def test_a_comma_or_a_brace_in_a_value_is_text_and_an_empty_one_is_dropped(git):
    entries = [{"name": "a", "value": "{x,y}"}, {"name": "b", "values": [1, "x,y"]}, {"name": "c", "value": ""}]
    test = """{{ if ne (toJson (omit .Values "resources")) `{"a":"{x,y}","b":[1,"x,y"]}` }}{{ fail "" }}{{ end }}"""
    git.write(helmfile(release(set=entries)) | {"chart/templates/NOTES.txt": test})
    assert git.check() == 0, git.said


def test_only_set_is_sure_to_beat_secrets(git):
    git.write(helmfile(release(values=["live.yaml"], secrets=["secrets.yaml"])))
    git.write({"live.yaml": LIVE_VALUES, "secrets.yaml": SMALL_VALUES})
    assert (git.check(), git.edit(), requests(git)) == (0, {"helmfile.yaml"}, ADVISED)
    assert git.read("helmfile.yaml")["releases"][0]["values"] == ["live.yaml"]


@pytest.mark.parametrize(("shared", "changed"), [("wait: true", {"helmfile.yaml"}), (f"values: [{VALUES}]", set())])
def test_an_anchor_is_followed_and_carries_no_edit_to_another_release(git, shared, changed):
    text = f"templates:\n  all: &all {{chart: chart, namespace: shop, {shared}}}\nreleases:\n"
    git.write({"helmfile.yaml": text + "".join(f"- <<: *all\n  name: {each}\n" for each in ("web", "other"))})
    assert (git.check(), git.edit()) == (0, changed)
    assert "10m" not in str(git.read("helmfile.yaml")["releases"][1])


def test_a_later_documents_releases_replace_an_earlier_ones(git):
    documents = [{"releases": [release(values=[f"{each}.yaml"], namespace="test")]} for each in "ab"]
    git.write({"helmfile.yaml": yaml.safe_dump_all([*documents, {"namespace": "shop"}])})
    git.write({"a.yaml": LIVE_VALUES, "b.yaml": LIVE_VALUES})
    assert git.edit() == {"b.yaml"}


@pytest.mark.parametrize(
    ("name", "includes", "changed"),
    [
        ("helmfile.d/10-web.yaml", {}, {"live.yaml"}),
        ("apps/web.yaml", {"helmfile.yaml": "apps/*.yaml"}, {"live.yaml"}),
        ("apps/web.yaml", {"helmfile.yaml": {"path": "apps"}}, {"live.yaml"}),
        ("apps/web.yaml", {"helmfile-eu.yaml": "apps/web.yaml", "helmfile-us.yaml": "apps/web.yaml"}, set()),
        ("apps/helmfile.yaml", {"helmfile.yaml.gotmpl": "apps"}, set()),
        ("apps/web.yaml", {}, set()),
    ],
)
def test_a_helmfile_that_is_part_of_another(git, name, includes, changed):
    git.write({name: {"releases": [release(chart="../chart", values=["../live.yaml"])]}, "live.yaml": LIVE_VALUES})
    git.write({file: {"helmfiles": [entry]} for file, entry in includes.items()})
    assert git.edit() == changed


def test_an_included_helmfile_outside_the_path_is_named(git):
    git.write(helmfile() | {"prod/helmfile.yaml": {"helmfiles": ["../helmfile.yaml"]}, "prod/web.yaml": WEB})
    assert (git.check(path="prod"), "which is outside the path" in git.said) == (1, True)


def test_a_chart_from_a_repository_at_its_locked_version(git, charts_url):
    git.publish(charts_url)
    git.write({"chart/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.1.0", "chart/values.yaml": SMALL_VALUES})
    git.publish(charts_url)
    own = release(chart="own/shop", version="^1", values=["absent.yaml"], missingFileHandler="Warn")
    git.write(helmfile(own, repositories=[{"name": "own", "url": charts_url}]))
    assert (git.edit(), "Git has a cpu request of 1" in git.said) == (set(), True)
    git.write({"helmfile.lock": {"dependencies": [{"name": "shop", "version": "1.0.0"}]}})
    assert git.edit() == {"helmfile.yaml"}


@pytest.mark.parametrize("name", ["own/shop", "oci://{}/team/shop"])
def test_a_chart_from_a_registry(git, tmp_path, name):
    with serving(tmp_path / "served") as server:
        git.publish(server.url)
        server.registry = in_registry("team/shop", "1.0.0", (tmp_path / "served/shop-1.0.0.tgz").read_bytes())
        listed = {"name": "own", "url": f"{server.address}/team", "oci": True}
        git.write(helmfile(release(chart=name.format(server.address), version="1.0.0"), repositories=[listed]))
        assert git.check("--allow-host=127.0.0.1") == 0, git.said


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (helmfile(release(kubeContext="eu"), release("other")), "several kubeContexts"),
        (helmfile(release(), release("b", inherit=[{"template": "a"}]), templates=IN_EU), "several kubeContexts"),
        (helmfile(release(condition=False)), "condition is not followed"),
        (helmfile(environments={"eu": None, "us": None}), "several environments"),
        (helmfile(bases=["a.yaml"]), "bases is not followed"),
        (helmfile(helmDefaults={"args": ["--set=a=1"]}), "args is not followed"),
        (helmfile(helmfiles=[{"path": "a.yaml", "selectors": ["a=b"]}]), "selectors is not followed"),
        (helmfile(helmfiles=["absent.yaml"]), "is not in this repository"),
        (helmfile(release(condition="web.enabled")), "release web: helmfile's condition is not followed"),
        (helmfile(release(set=[{"name": "a", "file": "a.yaml"}])), "file is not followed"),
        (helmfile(release(values=["{{ .Release.Name }}.yaml"])), "a template or a ref+ lookup in values"),
        (helmfile(release(values=[{"a": "ref+echo://a"}])), "a template or a ref+ lookup in values"),
        (helmfile(release(values=["a.yaml"])) | {"a.yaml": "a: ref+echo://a"}, "a.yaml is a template, or has"),
        (helmfile(release(values=["a.gotmpl"])) | {"a.gotmpl": "a: 1"}, "a.gotmpl is a template"),
        (helmfile(release(values=["absent.yaml"])), "absent.yaml is not in this repository"),
        (helmfile(release(values=["*.yaml"])), "is a glob"),
        (helmfile(release(values=["/chart/values.yaml"])), "no path in this repository"),
        (helmfile(release(values=["../a.yaml"])), "leads out of the repository"),
        (helmfile(release(values={"a": 1})), "values must be a list"),
        (helmfile(release(chart="./chart/templates")), "no Helm chart"),
        (helmfile(release(version=1.1)), "put it in quotes"),
        (helmfile("web"), "release 1: releases.0 must be a mapping"),
        ({"helmfile.yaml": "releases:\n{{ range .Values.a }}\n- name: web\n{{ end }}"}, "a templated helmfile"),
        ({"helmfile.yaml": "releases: []\n--- # more\nreleases: []"}, "has more on its line"),
        ({"helmfile.yaml": "[a]"}, "must be a mapping"),
    ],
)
def test_what_cannot_be_followed_is_unread(git, files, reason):
    git.write(files)
    assert (git.edit(), git.check(), reason in git.said) == (set(), 1, True), git.said


def test_what_an_unread_release_may_reach_is_left(git):
    git.write(helmfile(release(values=["live.yaml"]), release("other", values=["live.yaml"], postRenderer="a")))
    git.write({"live.yaml": LIVE_VALUES})
    assert (git.edit(), requests(git), git.check()) == ({"helmfile.yaml"}, ADVISED, 1)
