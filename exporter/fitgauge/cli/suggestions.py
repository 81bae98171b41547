"""The command that was typed, once for each entry point that it could have meant."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from fitgauge.cli.git_files import GitFiles
from fitgauge.errors import without_credentials
from fitgauge.gitops.checkout import Checkout
from fitgauge.gitops.deployable import Problem, Rendered
from fitgauge.gitops.entries import EntryPoint
from fitgauge.gitops.folders import OUTSIDE_THE_PATH
from fitgauge.report.units import printable


def suggestions(
    git: GitFiles,
    checkout: Checkout,
    problems: Sequence[Problem],
    points: Sequence[EntryPoint] = (),
    rendered: Sequence[Rendered] = (),
) -> list[str]:
    deploys_outside = any(each.reason.endswith(OUTSIDE_THE_PATH) for each in problems)
    reads_outside = any(not file.is_relative_to(checkout.scope) for each in rendered for file in each.placing.files)
    # The path is the bound on writing, so it must hold all that an entry deploys.
    base = checkout.root if deploys_outside or reads_outside else checkout.folder
    path = (
        git.path
        if base == checkout.folder
        else Path(checkout.as_typed(base) if Path.cwd().is_relative_to(base) else base)
    )
    lines = []
    if points and git.fleet:
        lines.append("A cluster's entry deploys one workload more than once. In the fleet file, give it one of these:")
        for entry, destination in points:
            lines.append(f"  - entry: {checkout.from_path(entry)}")
            lines += [f"    destination: {destination}"] if destination else []
    elif points:
        lines.append("Several entry points deploy the same workloads. Choose the one that is this cluster's:")
        for entry, destination in points:
            flags = ["--entry", os.path.relpath(entry, base), *(["--destination", destination] if destination else [])]
            lines.append(_command(git.path, path, flags))
    elif deploys_outside:
        lines.append("Only files under the path are changed or checked. For all that it deploys, run:")
        lines.append(_command(git.path, path, ["--entry", os.path.relpath(checkout.scope, base)]))
    return list(map(printable, lines))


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
    before_path = ["--expect"] if "--expect" in takes_value else []
    words, arguments = ["fitgauge", name, *before_path, str(path), *flags], iter(rest)
    for word in arguments:
        flag, has_value, value = word.partition("=")
        own = [flag, value if has_value else next(arguments, "")] if flag in takes_value else [word]
        if flag.endswith(".header") and not re.match(r"[\w-]+\s*[:=]\s*@", own[-1]):
            own[-1] = "..."
        if flag not in ("--entry", "--destination", "--expect") and Path(word) != typed:
            words += map(without_credentials, own)
    return f"  {shlex.join(words)}"
