"""The `fitgauge` command."""

import contextlib
import errno
import gc
import importlib
import os
import signal
import sys
from collections.abc import Iterator

import click

from fitgauge import __version__
from fitgauge.errors import FitgaugeError
from fitgauge.model.imports import import_without

# Each is a module of this package with a `command`. It is imported when it is run, so that the daemon stays small.
COMMANDS = ("serve", "metrics", "report", "explain", "snapshot", "compare", "edit", "check", "backtest")
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGHUP)
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_ALLOCATIONS_A_COLLECTION = 50_000  # imports, lists and ticks make many objects and few cycles (default 700)


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """What imports make is here to stay, so no collection need visit it, not even those at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)  # for messages that suggest another command
        return super().parse_args(ctx, args)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with _without_collections():
            command: click.Command = importlib.import_module(f"fitgauge.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except FitgaugeError as error:
            # The message can quote a file or the cluster, which must not drive the terminal.
            message = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(error))
            click.echo(f"fitgauge: {message}", err=True)
            sys.exit(error.exit_code)
        except MemoryError:
            pass  # its traceback holds the memory until this block ends
        click.echo("fitgauge: out of memory; raise the process's memory limit, or give it less input", err=True)
        sys.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="fitgauge %(version)s")
def fitgauge() -> None:
    """Say what to resize in a Kubernetes cluster, which nodes that frees, and whether the change held."""


def _stop(number: int, _: object) -> None:
    """By default the process would end on the spot, and leave its drafts, copies and tools behind."""
    for each in _STOP_SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    sys.exit(128 + number)


def main() -> None:
    for each in _STOP_SIGNALS:
        if signal.getsignal(each) == signal.SIG_DFL:  # nohup has SIGHUP ignored
            signal.signal(each, _stop)
    # numpy's BLAS would start a thread for each core of the node, and nothing here uses it.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")  # or each array of history would grow 2 MiB at a time
    gc.set_threshold(_ALLOCATIONS_A_COLLECTION)
    import_without("structlog", "rich")  # for coloured tracebacks, which are never printed: 3 MiB and 0.04 s
    try:
        fitgauge(prog_name="fitgauge")
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        click.echo(f"fitgauge: cannot write {error.filename or 'the output'}: {error.strerror}", err=True)
        sys.stdout = None  # or Python tries once more at exit, and prints its own complaint
        sys.exit(FitgaugeError.exit_code)
