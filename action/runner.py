"""What a step exchanges with the runner: inputs, outputs, messages and programs. No program is run through a shell."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

_TOKENS = ("INPUT_TOKEN", "GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper()}", "").strip()


def listed(name: str) -> list[str]:
    return [line.strip() for line in given(name).split("\n") if line.strip()]


def chosen(name: str, *choices: str) -> str:
    if given(name) not in choices:
        fail(f"the input `{name}` must be {' or '.join(choices)}, not {given(name)!r}")
    return given(name)


def annotate(level: str, message: str) -> None:
    """A line break would begin another workflow command."""
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::{level} title=fitgauge::{escaped}", flush=True)


def fail(message: str) -> NoReturn:
    annotate("error", message)
    sys.exit(1)


def append(variable: str, text: str) -> None:
    """To a file that the runner names, such as GITHUB_OUTPUT."""
    with open(os.environ[variable], "a", encoding="utf-8") as file:
        file.write(f"{text}\n")


def output_of(*command: str, cwd: Path, env: Mapping[str, str] | None = None, or_else: str = "") -> str:
    """A failure ends the step, with `or_else` or with what the program said."""
    done = subprocess.run(
        [_found(command[0]), *command[1:]],
        cwd=cwd,
        env={**_without_tokens(), **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if done.returncode:
        fail(or_else or f"{' '.join(command[:3])} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace").strip()


def fitgauge(command: str, checkout: Path, *flags: str, cwd: Path) -> int:
    """Its exit code. Files that the inputs name, and those that a fleet file names, are found from `cwd`."""
    path = Path(given("path"))
    if path.is_absolute() or ".." in path.parts:
        fail(f"the input `path` must lie in the repository, and {given('path')!r} does not")
    arguments = [command, os.path.join(".", os.path.relpath(checkout / path, cwd)), *flags]
    arguments += [f"--{name}={given(name)}" for name in ("exporter", "config", "fleet") if given(name)]
    arguments += [f"--entry={entry}" for entry in listed("entry")]
    # Last, so that a flag which lacks its value is an error, and does not swallow one of ours.
    arguments += listed("args")
    return subprocess.run([_found("fitgauge"), *arguments], cwd=cwd, env=_without_tokens()).returncode


def _found(program: str) -> str:
    return shutil.which(program) or fail(f"{program} is not on the runner's PATH")


def _without_tokens() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _TOKENS}
