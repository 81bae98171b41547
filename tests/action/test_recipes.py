"""action.yml and the recipes in docs/ci.md."""

import re
import shlex
import subprocess

import pytest
import yaml

from action.install import PACKAGES
from tests.action.hosting import ACTION, BASH, BRANCH, FILE, RECIPES, ROOT, hosting_fixture  # noqa: F401
from tests.gitops.releases import HARMFUL
from tests.lab.programs import SOURCES, program

WEEKLY, CHECK, GITLAB = RECIPES
PAGE = (ROOT / "docs/ci.md").read_text()


def actionlint(folder, workflow):
    """It holds `with:` against a local action only, and finds that from the nearest .git."""
    for each in (".git", ".github/workflows"):
        (folder / each).mkdir(parents=True)
    (folder / "action.yml").write_text((ROOT / "action.yml").read_text())
    (folder / ".github/workflows/it.yml").write_text(workflow.replace("YOUR-ORG/fitgauge@TAG", "./"))
    command = [program("actionlint"), f"-shellcheck={program('shellcheck')}", "-oneline"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def steps_as_a_workflow():
    """actionlint does not read a composite action's steps. A reusable workflow has the same contexts."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: each["value"] for name, each in ACTION["outputs"].items()}
    job = {"runs-on": "self-hosted", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    return yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"it": job}})


@pytest.mark.parametrize("workflow", [WEEKLY, CHECK, steps_as_a_workflow()], ids=["weekly", "check", "steps"])
def test_actionlint_passes(tmp_path, workflow):
    assert actionlint(tmp_path, workflow) == (0, "")


@pytest.mark.parametrize(
    ("workflow", "complaint"),
    [
        (WEEKLY.replace("entry:", "entries:"), 'input "entries" is not defined'),
        (CHECK.replace("mode: check", "path: ."), 'missing input "mode"'),
        (steps_as_a_workflow().replace("inputs.fleet", "inputs.feet"), 'property "feet" is not defined'),
        (steps_as_a_workflow().replace("action.install", "action.install $INPUT_MODE"), "SC2086"),
    ],
    ids=["unknown input", "missing input", "unknown expression", "unquoted"],
)
def test_actionlint_can_fail(tmp_path, workflow, complaint):
    code, said = actionlint(tmp_path, workflow)
    assert code == 1 and complaint in said


def test_no_step_has_an_expression_in_its_script():
    assert [step["run"] for step in ACTION["runs"]["steps"] if "${{" in step["run"]] == []


def test_the_page_lists_the_inputs_and_the_versions():
    assert re.findall(r"`(\w+)`", re.search(r"describes each: ([^.]*)", PAGE)[1]) == list(ACTION["inputs"])
    for name, spec in PACKAGES.items():
        assert f"{name} {spec.partition('==')[2]}" in PAGE


@pytest.mark.parametrize("name", ["helm", "kustomize"])
def test_the_action_installs_what_the_tests_run(name):
    assert PACKAGES[name] == f"{SOURCES[name].package} =={SOURCES[name].version}"


def gitlab_script(job):
    return "\n".join(yaml.safe_load(GITLAB)[job]["script"])


@pytest.mark.parametrize("job", ["resize", "check"])
def test_shellcheck_passes_the_gitlab_scripts(job):
    command = [program("shellcheck"), "--shell=sh", "-"]
    done = subprocess.run(command, input=gitlab_script(job), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.fixture(name="gitlab")
def gitlab_fixture(hosting):
    """Runs a job on main, with a saved cluster in the exporter's place, and returns its exit code."""
    hosting.git("config", "receive.advertisePushOptions", "true")
    (hook := hosting.bare / "hooks/post-receive").write_text("#!/bin/sh\nenv | grep ^GIT_PUSH_OPTION_ >options\n")
    hook.chmod(0o755)
    hosting.git("config", "--global", f"url.{hosting.bare}.insteadOf", "https://fitgauge:t@gitlab.invalid/deploy.git")
    hosting.env |= {"PUSH_TOKEN": "t", "CI_SERVER_FQDN": "gitlab.invalid", "CI_PROJECT_PATH": "deploy"}
    hosting.env |= {"CI_JOB_URL": "JOB", "GIT_ALLOW_PROTOCOL": "file"}
    source = shlex.join(hosting.source())

    def run(job):
        for command in (["fetch"], ["checkout", "--force", "--detach", "origin/main"], ["clean", "-ffdx"]):
            hosting.git(*command, cwd=hosting.clone)
        script = gitlab_script(job).replace('--exporter "$EXPORTER"', source)
        return subprocess.run([*BASH, script], cwd=hosting.clone, env=hosting.env).returncode

    return run


def test_the_gitlab_job_proposes_spares_a_persons_commit_and_withdraws(hosting, gitlab):
    assert gitlab("resize") == 0
    assert hosting.git("diff", "--name-only", "main", BRANCH) == FILE
    options = (hosting.bare / "options").read_text()
    assert "=merge_request.create\n" in options and "description=See JOB/artifacts/file/summary.md\n" in options

    hosting.script()
    ours, theirs = hosting.branches()[BRANCH], hosting.commit({"notes.md": "Mine"}, onto=BRANCH)
    assert (gitlab("resize"), hosting.branches()[BRANCH]) == (0, theirs)
    hosting.git("branch", "--force", BRANCH, ours)
    assert (gitlab("resize"), list(hosting.branches())) == (0, ["main"])
    assert (gitlab("resize"), list(hosting.branches())) == (0, ["main"])


def test_the_gitlab_check_fails_on_harm(hosting, gitlab):
    hosting.commit({FILE: HARMFUL})
    assert gitlab("check") == 3
