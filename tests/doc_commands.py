"""Runs a page's shell blocks as a reader would: in order, in one shell, in the root of a clone.

A command must succeed, unless its comment says `exits N`. A block without a language that follows is its output: those
lines must be printed in that order. Others may lie between them, and `...` stands for any text.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from tests.lab.control_plane import fetch
from tests.lab.processes import Process, free_port, run
from tests.lab.programs import program

ROOT = Path(__file__).parents[1]
PAGES = [
    str(each.relative_to(ROOT))
    for pattern in ("README.md", "docs/*.md", "examples/*/README.md")
    for each in sorted(ROOT.glob(pattern))
]
ON_A_CLUSTER = ("docs/install.md", "docs/prometheus.md", "docs/sources.md")  # tests/lab runs these
# By how they begin. Their programs are still asked whether they take those flags.
NOT_RUN = {
    "scripts/test": "it would run this test again",
    "docker build": "it needs a container engine and a registry; tests/node builds the image with buildah",
    "kubectl -n fitgauge port-forward": "simulated kubelets forward no ports; tests/node runs it",
}
_FENCED = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")
_SHELLS = ("sh", "bash", "shell", "console")
_LIKE_A_COMMAND = re.compile(r"(?m)^(\$|fitgauge|scripts/\w+|kubectl|helm|docker|git|pip|python3?) ")


class Block(NamedTuple):
    commands: list[str]
    output: str


def blocks(text):
    found, follows_commands = [], False
    for language, body in _FENCED.findall(text):
        if language in _SHELLS:
            lines = body.replace("\\\n", " ").splitlines()
            found.append(Block([line.strip() for line in lines if line.strip()[:1] not in ("", "#")], ""))
        elif language in ("", "text"):
            assert not _LIKE_A_COMMAND.search(body), f"mark this block as sh, so that it is run:\n{body}"
            if follows_commands:
                found[-1] = found[-1]._replace(output=body)
        follows_commands = language in _SHELLS
    return found


def commands(page):
    return [command for block in blocks((ROOT / page).read_text()) for command in block.commands]


def not_printed(shown, printed):
    """The first of the lines that is missing or out of order. Spaces depend on the terminal, and don't count."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for line in shown.splitlines():
        pattern = ".*".join(re.escape(part) for part in " ".join(line.split()).split("..."))
        if pattern not in ("", ".*") and not any(re.fullmatch(pattern, each) for each in lines):
            return line
    return None


class Reader:
    """`filled_in` replaces text in commands. `stand_ins` are called in place of those of `NOT_RUN`."""

    def __init__(self, folder, kubeconfig=None):
        self.clone, self._folder, self._state = folder / "clone", folder, folder / "shell"
        self._has_cluster = kubeconfig is not None
        self.filled_in, self.stand_ins = {}, {}
        tools = ("kustomize", "helm", "kubectl") if kubeconfig else ("kustomize",)
        programs = [Path(sys.executable).parent, *(program(each).parent for each in tools)]
        (home := folder / "home").mkdir()
        (home / ".gitconfig").write_text("[user]\nname = Reader\nemail = reader@example.invalid\n")
        self._env = {
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
            "KUBECONFIG": kubeconfig or folder / "no-kubeconfig",
            "DOCKER_HOST": f"unix://{folder}/no-engine",
            "HOME": home,
            "COLUMNS": 100,
        } | {f"XDG_{each}_HOME": home / each.lower() for each in ("CACHE", "CONFIG", "DATA")}
        self._make_clone()

    def _make_clone(self):
        """As `scripts/setup` leaves it, with the programs of the environment that runs the tests."""
        shutil.copytree(ROOT, self.clone, ignore=shutil.ignore_patterns(".*", "__pycache__"))
        self._state.write_text(f"cd {shlex.quote(str(self.clone))}")
        self.run("git init --quiet && git add . && git commit --quiet -m Clone")
        (venv := self.clone / ".venv").mkdir()
        (venv / "bin").symlink_to(Path(sys.executable).parent)
        (venv / "installed-runtime").touch()

    def follow(self, text):
        for block in blocks(text):
            printed = "".join(self._take(command) for command in block.commands)
            missing = not_printed(block.output, printed)
            assert missing is None, f"the page shows\n{missing}\nand {block.commands} printed\n{printed}"

    def _take(self, command):
        listed = next((each for each in NOT_RUN if command.startswith(each)), None)
        for placeholder, value in self.filled_in.items():
            command = command.replace(placeholder, value)
        if not self._has_cluster:  # without one, they would try a default address
            assert not re.search(r"\b(kubectl|helm) ", command), "add this page to ON_A_CLUSTER"
        if listed:
            self._check_flags(command)
            self.stand_ins.get(listed, lambda: None)()
            return ""
        return self._serve(command) if "fitgauge serve" in command else self.run(command)

    def run(self, command):
        """Gives all that it printed. Its variables and its folder are kept for the next."""
        state = shlex.quote(str(self._state))
        keep = f'{{ export -p; printf "cd %q" "$PWD"; }} >{state}'
        script = f"exec 2>&1; set -a -o pipefail; . {state}\n{command}\nset -- $?; {keep}; exit $1"
        done = run("bash", "-c", script, env=self._env, stdin="", check=False)
        expected = re.search(r"#.*\bexits (\d)", command)
        assert done.returncode == (int(expected[1]) if expected else 0), f"{command}\n{done.stdout}"
        return done.stdout

    def _check_flags(self, command):
        """Each of these refuses a flag that it does not know, before it prints its help."""
        for each in command.partition(" #")[0].split("&&"):
            name, *arguments = each.split()
            if name == "scripts/test":  # which hands its arguments to pytest, after a setup that installs
                assert os.access(self.clone / name, os.X_OK)
                self.run(f"pytest {' '.join(arguments)} --help")
            elif name != "docker" or shutil.which(name):
                self.run(f"{each} --help")

    def _serve(self, command):
        """On a free port, until the page that its comment names has opened."""
        serve, _, comment = command.partition(" #")
        address = f"127.0.0.1:{free_port()}"
        path = re.search(r"localhost:10093(/\S*)|$", comment)[1] or "/metrics"
        script = f". {shlex.quote(str(self._state))}; exec {serve} --web.listen-address={address}"

        def opens():
            return fetch(f"http://{address}{path}").status == 200

        with Process(["bash", "-c", script], self._folder / "serve.log", opens, self._env) as server:
            return server.log()
