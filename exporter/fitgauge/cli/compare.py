"""`fitgauge compare`."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from fitgauge.cli.assessing import snapshot_once, supplemented
from fitgauge.cli.choosing import Choice, choice_options
from fitgauge.cli.expecting import read_expected
from fitgauge.cli.git_files import GitFiles, GitFlags, git_flags
from fitgauge.cli.options import Options, shared_options
from fitgauge.cli.parameters import PATH
from fitgauge.cli.presenting import Presentation, presentation_options
from fitgauge.cli.reading import read_saved
from fitgauge.cli.suggestions import suggestions
from fitgauge.errors import CHECK_FAILED, ConfigError, InputError
from fitgauge.model.snapshot import Snapshot
from fitgauge.model.wording import some
from fitgauge.report.compare import TABLES, build_comparison, on_order
from fitgauge.report.expectations import unmet
from fitgauge.report.in_git import InGit
from fitgauge.report.model import Report
from fitgauge.report.units import printable


@click.command("compare")
@click.argument("before", type=PATH)
@click.argument("after", type=PATH, required=False)
@click.option(
    "--expect",
    type=PATH,
    multiple=True,
    help="What should be live: a PATH as `edit` takes it, or rendered manifests or patches (repeatable).",
)
@click.option(
    "--strict",
    is_flag=True,
    help="Exit 3 unless everything that --expect gives is applied, and 1 if a part of it could not be checked.",
)
@git_flags
@presentation_options(TABLES)
@choice_options
@shared_options
def command(
    options: Options,
    presentation: Presentation,
    choice: Choice,
    flags: GitFlags,
    before: Path,
    after: Path | None,
    expect: tuple[Path, ...],
    strict: bool,
) -> None:
    """Show requests and usage before and after.

    Each side is a snapshot, or saved kubectl output. AFTER defaults to the live cluster.
    """
    if after and (options.files or options.demo):
        raise ConfigError("give either AFTER, or --from or --demo, not both")
    if strict and not expect:
        raise ConfigError("--strict needs --expect")
    expected = read_expected(expect, flags, [before, *([after] if after else options.files)])
    # --now is the time of AFTER. At that time, all of BEFORE's usage would be stale.
    earlier = read_saved([before], options, now=None)
    later = read_saved([after], options, options.now) if after else snapshot_once(options)
    earlier, later = supplemented(options, earlier, later)
    filters = replace(presentation.filters(options.namespaces), workloads=choice.workloads, selector=choice.selector)
    compare = partial(
        build_comparison,
        earlier,
        later,
        filters=filters,
        prices=options.settings.prices,
        team_labels=options.settings.teams.labels,
    )
    if isinstance(expected, GitFiles):
        # An ApplicationSet may need the live Applications. Those are AFTER's, and no other cluster's.
        source = replace(options, files=(after,), kubeconfig=None, context=None) if after else options
        report, unchecked = _against_git(compare, expected, source, later)
    else:
        report, unchecked = compare(expected), []
    presentation.write(report)
    if presentation.output or presentation.format != "table":  # or it heads the table already
        for warning in on_order(earlier, later):
            click.echo(warning, err=True)
    if not strict:
        return
    if missing := unmet(report):
        for line in missing:
            click.echo(printable(line), err=True)
        sys.exit(CHECK_FAILED)
    if unchecked:
        raise InputError(f"--strict: {some(unchecked)} could not be checked; --exclude passes over a file on purpose")
    if not any(row["expected"] for row in report.table("workloads").records()):
        raise InputError("--strict: the manifests set no request or limit of the workloads that are compared")


def _against_git(
    compare: Callable[..., Report], git: GitFiles, options: Options, after: Snapshot
) -> tuple[Report, list[str]]:
    """With the files that could not be checked."""
    tree, deployed, _ = git.open(options, None, to_edit=True)  # it has been merged, so it pulls as `edit` does
    in_git = InGit(tree, deployed, after, has_entry=bool(git.entries), has_destination=bool(git.destinations))
    try:
        report = compare(in_git.expectations)
    finally:  # a refusal comes with the commands to choose from
        for each in in_git.problems:
            click.echo(printable(f"Not checked: {each.in_full(tree)}"), err=True)
        for line in suggestions(git, tree.checkout, in_git.problems, in_git.entry_points, deployed.rendered):
            click.echo(line, err=True)
    return report, [tree.shown(each.file) for each in in_git.problems if each.is_deployed]
