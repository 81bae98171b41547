"""The command that was typed, once for each entry point that it could have meant."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from fitgauge.cli.git_files import GitFiles
from fitgauge.errors import without_credentials
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployable import Problem
from fitgauge.gitops.entries import EntryPoint
from fitgauge.gitops.folders import OUTSIDE_THE_PATH
from fitgauge.report.units import printable


def suggestions(
    git: GitFiles, checkout: Checkout, problems: Sequence[Problem], points: Sequence[EntryPoint] = ()
) -> list[str]:
    return [printable(line) for line in _lines(git, checkout, problems, points)]


def _lines(
    git: GitFiles, checkout: Checkout, problems: Sequence[Problem], points: Sequence[EntryPoint]
) -> Iterator[str]:
    if points and git.fleet:
        yield "A cluster's entry deploys one workload more than once. Give it one of these in the fleet file:"
        for path, destination in points:
            yield f"  entry: {checkout.from_path(path)}" + (f", destination: {destination}" if destination else "")
    elif points:
        yield "Several entry points deploy the same workloads. Choose the one that is this cluster's:"
        for path, destination in points:
            flags = ["--entry", checkout.from_path(path), *(["--destination", destination] if destination else [])]
            yield _command(git.path, git.path, flags)
    elif any(each.reason.endswith(OUTSIDE_THE_PATH) for each in problems):
        yield "Only files under the path are changed or checked. For all that it deploys, run:"
        root = Path(os.path.relpath(checkout.root)) if Path.cwd().is_relative_to(checkout.root) else checkout.root
        yield _command(git.path, root, ["--entry", os.path.relpath(checkout.scope, checkout.root)])


def _command(typed: Path, path: Path, flags: list[str]) -> str:
    """Without the logins that were typed, since CI keeps what is printed."""
    context = click.get_current_context()
    takes_value = {
        name
        for each in context.command.params
        if isinstance(each, click.Option) and not each.is_flag
        for name in each.opts
    }
    name, *rest = context.meta["arguments"]
    words, arguments = ["fitgauge", name, str(path), *flags], iter(rest)
    for word in arguments:
        flag, has_value, value = word.partition("=")
        own = [flag, value if has_value else next(arguments, "")] if flag in takes_value else [word]
        if flag.endswith(".header") and not re.match(r"[\w-]+\s*[:=]\s*@", own[-1]):
            own[-1] = "..."
        if flag not in ("--entry", "--destination") and Path(word) != typed:
            words += map(without_credentials, own)
    return f"  {shlex.join(words)}"
