import base64
import json

from tests.action.hosting import FILE, TOKEN, hosting_fixture  # noqa: F401
from tests.gitops.releases import HARMFUL, WEB

HALVED = WEB.replace("2Gi", "1Gi")


def opened(hosting, files):
    """The event. As from a fork, the commit is on no branch here."""
    head = hosting.commit(files, to="refs/pull/7/head")
    return {"pull_request": {"number": 7, "base": {"ref": "main"}, "head": {"sha": head}}}


def test_harm_fails_the_job_with_an_annotation_on_the_file(hosting):
    run = hosting.run("check", opened(hosting, {FILE: HARMFUL}), path="clusters", args="\n".join(hosting.source()))
    assert run.code == 3
    assert f"::error file={FILE},line=9," in run.log


def test_the_config_and_the_fleet_are_the_base_branchs(hosting):
    fleet = json.dumps({"clusters": [{"name": "ours", "entry": "clusters/prod", "args": hosting.source()}]})
    hosting.commit({"fleet.yaml": fleet, "fitgauge.yaml": "{}"})
    theirs = {FILE: HALVED, "fleet.yaml": fleet.replace('"ours"', '"theirs"'), "fitgauge.yaml": "unknown: key"}
    event, inputs = opened(hosting, theirs), {"config": "fitgauge.yaml", "fleet": "fleet.yaml"}
    run = hosting.run("check", event, **inputs)
    assert run.code == 0 and "ours: 1 container held against history" in run.log
    hosting.commit({"fitgauge.yaml": "unknown: key"})
    assert hosting.run("check", event, **inputs).code == 2


def test_a_path_that_the_pull_request_makes_a_link_is_not_followed_out(hosting):
    (hosting.workspace / "web.yaml").write_text(WEB)
    run = hosting.run("check", opened(hosting, {"apps": hosting.workspace}), path="apps", args="--demo")
    assert run.code == 1 and "leads out of the checkout" in run.log


def test_what_is_checked_is_the_events_commit_merged_into_the_base(hosting):
    event = opened(hosting, {FILE: HALVED})
    hosting.commit({"later.yaml": "since: then\n"})
    hosting.program("fitgauge", f'cat "$2/later.yaml" "$2/{FILE}"')
    assert hosting.run("check", event).log == f"since: then\n{HALVED}"


def test_a_conflict_fails(hosting):
    event = opened(hosting, {FILE: HALVED})
    hosting.commit({FILE: WEB.replace("2Gi", "3Gi")})
    run = hosting.run("check", event)
    assert run.code == 1 and "resolve its conflicts" in run.log


def test_fitgauge_finds_the_token_in_no_variable_and_no_file(hosting):
    hosting.env |= {"GH_TOKEN": TOKEN, "GITHUB_TOKEN": TOKEN}
    hosting.program("fitgauge", 'env; find "$RUNNER_TEMP" -type f -exec cat {} + | tr -cd "[:print:]"')
    run = hosting.run("check", opened(hosting, {FILE: HALVED}))
    assert "RUNNER_TEMP=" in run.log and "repositoryformatversion" in run.log
    for secret in (TOKEN, base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()):
        assert run.log.count(secret) == 0


def test_nothing_runs_from_the_pull_request_or_the_workspace(hosting):
    ran = hosting.folder / "ran"
    settings = f'[filter "lfs"]\nsmudge = touch {ran}\n[merge "own"]\ndriver = touch {ran}\n'
    event = opened(hosting, {".gitattributes": "* filter=lfs merge=own\n", FILE: f"# Theirs\n{WEB}"})
    hosting.commit({FILE: HALVED, ".gitattributes": "* filter=lfs merge=own\n"})  # a merge reads the base's
    (hosting.folder / "gitconfig").write_text(settings)
    for name in ("json.py", "action.py", "sitecustomize.py"):
        (hosting.workspace / name).write_text(f"open({str(ran)!r}, 'w')")
    hosting.env["PYTHONPATH"] = str(hosting.workspace)
    hosting.script()
    assert hosting.run("check", event).code == 0
    assert not ran.exists()
