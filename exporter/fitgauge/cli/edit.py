"""`fitgauge edit`."""

import sys
from contextlib import nullcontext
from pathlib import Path

import click

from fitgauge.cli.choosing import BrakeFlags, Choice, brake_options, choice_options
from fitgauge.cli.fetching import exporter_options, source_name
from fitgauge.cli.git_files import GitFiles, git_options, reports_for
from fitgauge.cli.options import Options, shared_options
from fitgauge.cli.parameters import PATH
from fitgauge.cli.suggestions import suggestions
from fitgauge.errors import CHECK_FAILED, InputError
from fitgauge.gitops.checkout import followed
from fitgauge.gitops.editing import edit
from fitgauge.model.wording import some
from fitgauge.net.endpoint import EndpointSettings
from fitgauge.report.model import Filters
from fitgauge.report.pull_request.summary import Summary
from fitgauge.report.units import printable
from fitgauge.store.output import replacing


@click.command("edit")
@git_options
@click.option("--write", is_flag=True, help="Change the files. Without it, only the diff is printed.")
@click.option(
    "--strict",
    is_flag=True,
    help="Exit 3 if a file or a cluster could not be read, nothing has history, or the entry point is in doubt.",
)
@click.option("--summary", type=PATH, help="Write the text of a pull request to this file, as Markdown.")
@click.option("--cluster-name", help="For the summary; by default the context, or the exporter's address.")
@click.option("--node-pool", "pools", multiple=True, help="Only workloads with pods in this node pool; repeatable.")
@click.option("--kind", "kinds", multiple=True, help="Only this kind of workload; repeatable.")
@click.option("--team", "teams", multiple=True, help="Only this team's workloads; repeatable.")
@choice_options
@brake_options(min_confidence="high")
@exporter_options
@shared_options
def command(
    options: Options,
    git: GitFiles,
    write: bool,
    strict: bool,
    summary: Path | None,
    cluster_name: str | None,
    pools: tuple[str, ...],
    kinds: tuple[str, ...],
    teams: tuple[str, ...],
    choice: Choice,
    braking: BrakeFlags,
    exporter: EndpointSettings | None,
) -> None:
    """Put the advice into the files under PATH, and print the diff.

    PATH is a checkout, or a part of one, with manifests, overlays, helmfiles, or Argo CD's or Flux's objects. If it
    feeds several clusters, add --entry or --fleet. With --chart it is one Helm values file.

    Exits 1 if a file could not be read and nothing in the others runs in the cluster.
    """
    tree, deployed, clusters = git.open(options, exporter, to_edit=True)
    problems = deployed.problems
    unread = [each for each in problems if each.is_deployed]
    lines = [printable(each.in_full(tree)) for each in unread]
    nothing_rendered = InputError("\n".join(lines + suggestions(git, tree.checkout, problems)))
    if not any(each.declared for each in deployed.rendered):
        raise nothing_rendered
    filters = Filters(pools, options.namespaces, kinds, choice.workloads, choice.selector, teams=teams)
    reports, unreached = reports_for(clusters, filters)
    outcome = edit(tree, deployed, {name: list(each.containers()) for name, each in reports.items()}, braking.brakes)
    if unread and not outcome.runs_here:
        raise nothing_rendered
    name = cluster_name or some(reports) or source_name(options, exporter)
    settings = {each.name: each.options.settings.advice for each in clusters}
    text = Summary(name, reports, settings, outcome, problems, unreached)
    if summary:
        followed(summary)  # the checkout may have a link by that name
    # Opened first, so that a bad path changes no file. Written last, so that it claims no change that failed.
    with replacing(summary) if summary else nullcontext() as file:
        if write:
            outcome.tree.write()
        if file:
            file.write(text.markdown().encode())
    sys.stdout.buffer.write("".join(outcome.tree.diff()).encode(errors="surrogateescape"))
    sys.stdout.buffer.flush()
    for line in text.for_terminal(written=write):
        click.echo(printable(line), err=True)
    for line in suggestions(git, tree.checkout, problems, outcome.entry_points, deployed.rendered):
        click.echo(line, err=True)
    if strict and (unread or unreached or outcome.entry_points or outcome.has_variables or outcome.lacks_history):
        sys.exit(CHECK_FAILED)
