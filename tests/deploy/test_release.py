"""The project's own workflows. GitHub is not here, so they are linted, and the steps that need no Docker are run."""

import os
import sys
from pathlib import Path

import pytest
import yaml

from fitgauge import __version__
from tests.action.test_recipes import actionlint
from tests.lab.processes import run
from tests.lab.programs import program

ROOT = Path(__file__).parents[2]
WORKFLOWS = ROOT / ".github/workflows"
STEPS = {
    each.get("name"): each for each in yaml.safe_load((WORKFLOWS / "release.yml").read_text())["jobs"]["build"]["steps"]
}


@pytest.fixture
def step(tmp_path):
    for name in ("pyproject.toml", "README.md", "exporter", "deploy"):
        run("cp", "-R", ROOT / name, tmp_path)

    def run_step(name, tag, *programs):
        folders = [Path(sys.executable).parent, *(program(each).parent for each in programs), os.environ["PATH"]]
        env = {"PATH": os.pathsep.join(map(str, folders)), "GITHUB_REF_NAME": tag, "KUBECONFIG": tmp_path / "none"}
        return run("bash", "-ec", f'cd "$0"\n{STEPS[name]["run"]}', tmp_path, env=env, check=False)

    return run_step


@pytest.mark.parametrize("name", ["ci.yml", "release.yml"])
def test_actionlint_passes(tmp_path, name):
    assert actionlint(tmp_path, (WORKFLOWS / name).read_text()) == (0, "")


def test_a_tag_gives_the_wheel_and_the_chart_of_its_version(step, tmp_path):
    assert [step(name, f"v{__version__}", "helm").returncode for name in ("Wheel", "Chart")] == [0, 0]
    built = {each.name for each in (tmp_path / "dist").iterdir()}
    assert built == {f"fitgauge-{__version__}-py3-none-any.whl", f"fitgauge-{__version__}.tgz"}


def test_a_tag_of_another_version_builds_nothing(step, tmp_path):
    done = step("Wheel", "v99.0.0")
    assert (done.returncode, f"v{__version__}" in done.stdout) == (1, True)
    assert not (tmp_path / "dist").exists()


def test_a_chart_that_was_left_at_another_version_stops_the_release(step):
    done = step("Chart", "v99.0.0", "helm")
    assert (done.returncode, "scripts.generate" in done.stdout) == (1, True)
