"""A bare repository in place of GitHub, a person's clone of it, and a runner for the steps of action.yml."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.action import gh
from tests.builders import MI, container, pod
from tests.gitops.cluster import source_flags
from tests.gitops.releases import LIVE, WEB

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
RECIPES = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text())
TOKEN, BRANCH, FILE = "ghs_of-the-test", "fitgauge/resize", "clusters/prod/web.yaml"
BASH = ("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c")

# A start of the real one takes a second or two, which tests of what follows an edit can do without.
SCRIPTED = """
import json, os, pathlib, sys
folder = pathlib.Path(os.environ["STAND_IN_GITHUB"])
(folder / "fitgauge.json").write_text(json.dumps({"arguments": sys.argv[1:], "environment": dict(os.environ)}))
script = json.loads((folder / "script.json").read_text())
for name, text in script["files"].items():
    pathlib.Path(name).write_text(text)
for each in sys.argv:
    if each.startswith("--summary=") and script["code"] in (0, 3):
        pathlib.Path(each.partition("=")[2]).write_text(script["summary"])
sys.exit(script["code"])
"""


class Hosting:
    def __init__(self, folder):
        self.folder, self.bare, self.clone = folder, folder / "team/deploy", folder / "person"
        self.workspace, self.temp = folder / "work space", folder / "runner temp"
        for each in (self.workspace, self.temp, folder / "bin"):
            each.mkdir()
        self.env = os.environ | {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "GIT_CONFIG_GLOBAL": str(folder / "gitconfig"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "STAND_IN_GITHUB": str(folder),
            "GITHUB_SERVER_URL": f"file://{folder}",
            "GITHUB_REPOSITORY": "team/deploy",
            "GITHUB_REF": "refs/heads/main",
            "GITHUB_WORKSPACE": str(self.workspace),
            "RUNNER_TEMP": str(self.temp),
        }
        (folder / "state.json").write_text(json.dumps({"token": TOKEN, "refused": [], "calls": [], "pulls": []}))
        self.program("python3", python())
        self.program("gh", python("-IS", gh.__file__))
        self.program("fitgauge", python("-P", "-m", "fitgauge"))
        self.git("init", "--bare", "--initial-branch=main", self.bare, cwd=folder)
        self.git("clone", self.bare, self.clone, cwd=folder)
        self.commit({FILE: WEB})

    def program(self, name, script):
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def git(self, *arguments, cwd=None):
        command = ["git", "-c", "user.name=Ada", "-c", "user.email=ada@example.com", *arguments]
        done = subprocess.run(command, cwd=cwd or self.bare, env=self.env, capture_output=True, text=True, check=True)
        return done.stdout.strip()

    def commit(self, files, *flags, onto="main", to=None):
        """By a person. A Path stands for a link."""
        if self.branches():
            self.git("fetch", "origin", onto, cwd=self.clone)
            self.git("checkout", "--force", "--detach", "FETCH_HEAD", cwd=self.clone)
        for name, text in files.items():
            (file := self.clone / name).parent.mkdir(parents=True, exist_ok=True)
            file.symlink_to(text) if isinstance(text, Path) else file.write_text(text)
        self.git("add", "--", *files, cwd=self.clone)
        self.git("commit", "-m", "By hand", *flags, cwd=self.clone)
        self.git("push", "--force", "origin", f"HEAD:{to or f'refs/heads/{onto}'}", cwd=self.clone)
        return self.git("rev-parse", "HEAD", cwd=self.clone)

    def branches(self):
        return dict(map(str.split, self.git("branch", "--format=%(refname:short) %(objectname)").splitlines()))

    @contextmanager
    def state(self):
        state = json.loads((self.folder / "state.json").read_text())
        yield state
        (self.folder / "state.json").write_text(json.dumps(state))

    @property
    def pulls(self):
        with self.state() as state:
            return state["pulls"]

    def end(self, outcome):
        """A person closes or merges the last pull request."""
        with self.state() as state:
            gh.follow(self.folder, state["pulls"][-1])
            state["pulls"][-1]["state"] = outcome

    def source(self):
        """Flags for a cluster where `web` asks for 2 cores and 2Gi, and uses 100 MiB."""
        pods = [pod(containers=[container(**LIVE)], owner=("Deployment", "web"))]
        return source_flags(self.folder, pods, {"app": (0, 100 * MI)})

    def script(self, files=(), code=0, summary="The summary."):
        """What a stand-in for fitgauge does from now on."""
        (self.folder / "script.json").write_text(json.dumps({"files": dict(files), "code": code, "summary": summary}))
        self.program("fitgauge", python("-IS", "-c", SCRIPTED))

    def given_to_fitgauge(self):
        return json.loads((self.folder / "fitgauge.json").read_text())

    def run(self, mode, event=(), **inputs):
        """As a runner does: an expression is replaced by its text, wherever it stands."""
        inputs = {"mode": mode, "install": "false"} | inputs
        assert inputs.keys() <= ACTION["inputs"].keys()
        context = {"github.token": TOKEN, "github.action_path": str(ROOT)}

        def filled(text):
            return re.sub(r"\$\{\{ (.*?) }}", lambda found: context.get(found[1], ""), text)

        for name, declared in ACTION["inputs"].items():
            context[f"inputs.{name}"] = inputs.get(name, filled(declared.get("default", "")))
        files = {name: self.folder / name for name in ("GITHUB_EVENT_PATH", "GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT")}
        files["GITHUB_EVENT_PATH"].write_text(json.dumps(dict(event)))
        files["GITHUB_STEP_SUMMARY"].write_text("")
        with self.state() as state:
            state["calls"] = []
        log = ""
        for step in ACTION["runs"]["steps"]:
            files["GITHUB_OUTPUT"].write_text("")
            env = self.env | files | {name: filled(value) for name, value in step["env"].items()}
            cwd = filled(step.get("working-directory", "")) or self.workspace
            done = subprocess.run([*BASH, filled(step["run"])], cwd=cwd, env=env, capture_output=True, text=True)
            log += done.stdout + done.stderr
            for line in files["GITHUB_OUTPUT"].read_text().splitlines():
                name, _, value = line.partition("=")
                context[f"steps.{step['id']}.outputs.{name}"] = value
            if done.returncode:
                break
        assert "Traceback" not in log, log
        with self.state() as state:
            writes = [call[1] for call in state["calls"] if call[1] not in ("list", "view")]
        summary, url = files["GITHUB_STEP_SUMMARY"].read_text(), filled(ACTION["outputs"]["url"]["value"])
        return SimpleNamespace(code=done.returncode, log=log, writes=writes, summary=summary, url=url)


def python(*arguments):
    return f'exec {shlex.join([sys.executable, *arguments])} "$@"'


@pytest.fixture(name="hosting")
def hosting_fixture(tmp_path):
    return Hosting(tmp_path)
