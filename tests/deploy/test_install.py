"""fitgauge as users install it, run outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.lab.processes import run
from tests.lab.programs import may_fetch

pytestmark = pytest.mark.skipif(not may_fetch(), reason="installs from a package index; FITGAUGE_LAB_FETCH=1 allows it")
ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def works(*fitgauge, **options):
    done = subprocess.run(
        [*fitgauge, "report", "--demo", "--format=html"], capture_output=True, text=True, cwd="/", **options
    )
    assert done.returncode == 0, done.stderr
    return "storefront" in done.stdout


def test_the_images_install_steps_and_entry_point(tmp_path):
    """With no container engine: /opt becomes a folder here, and the base image's Python is ours."""
    dockerfile = (ROOT / "Dockerfile").read_text().replace("/opt/", f"{tmp_path}/opt/")
    (work := tmp_path / "src").mkdir()
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for instruction, rest in re.findall(r"(?m)^(COPY|RUN) (?!--from)(.*)$", dockerfile):
        if instruction == "RUN":
            subprocess.run(rest, shell=True, check=True, cwd=work, env=environment, capture_output=True)
            continue
        *sources, target = rest.split()
        (work / target).mkdir(exist_ok=True)
        for source in sources:
            if (ROOT / source).is_dir():
                shutil.copytree(ROOT / source, work / target, dirs_exist_ok=True)
            else:
                shutil.copy(ROOT / source, work / target)
    for leftover in (work, tmp_path / "opt/build"):  # the second stage has neither
        shutil.rmtree(leftover)

    entry_point = json.loads(re.search(r"ENTRYPOINT (.*)", dockerfile)[1])
    before = set(tmp_path.rglob("*"))
    bare = dict(pair.split("=") for pair in re.search(r"ENV (.*)", dockerfile)[1].split()) | {"HOME": "/nonexistent"}
    assert works(*entry_point, env=bare)
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.long
@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_runs(tmp_path, version, source):
    candidates = [shutil.which(f"python{version}"), *Path.home().glob(f".pyenv/versions/{version}.*/bin/python")]
    python = next((each for each in candidates if each and not run(each, "-V", check=False).returncode), None)
    if not python:
        pytest.skip(f"Python {version} is not installed")
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(UV, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT)
        [requirement] = tmp_path.glob("*.whl")
    run(UV, "venv", "--python", python, tmp_path / "venv")
    run(UV, "pip", "install", "--python", tmp_path / "venv", requirement)
    assert works(tmp_path / "venv/bin/fitgauge")
