"""Runs the user's own helm, kustomize or kubectl."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from fitgauge.gitops.deployable import CannotEditError

_SECONDS = 300


def run_tool(program: str, arguments: Sequence[str | Path], *, stdin: str = "") -> str:
    """With no shell. Pass a name as `--flag=name` or after `--`, so that it is never taken for an option."""
    found = shutil.which(program)
    if found is None:
        raise CannotEditError(f"{program} is not on the PATH")
    try:
        done = subprocess.run([found, *arguments], input=stdin.encode(), capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise CannotEditError(f"{program} gave no answer in {_SECONDS} s") from None
    except (OSError, ValueError) as error:
        raise CannotEditError(f"cannot run {program}: {error}") from None
    if done.returncode:
        raise CannotEditError(f"{program} failed: {' '.join(done.stderr.decode(errors='replace').split())[-400:]}")
    return done.stdout.decode(errors="replace")
