"""The command line, which only parses and prints."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

import typer

from admitrisk import progress
from admitrisk.cli import (
    accounts,
    backups,
    check,
    comparing,
    deliveries,
    export,
    impact,
    job,
    lists,
    load,
    modelling,
    phenotypes,
    questions,
    scoring,
    simulating,
    worklist,
)
from admitrisk.errors import explained

# By task, in the order that help lists them.
COMMANDS: dict[str, tuple[Callable[..., None] | typer.Typer, ...]] = {
    "Try it on made-up people": (simulating.demo, simulating.simulate),
    "Load and export data": (load.load, check.check, export.export, deliveries.deliveries),
    "Build and test a model": (
        modelling.train,
        modelling.evaluate,
        comparing.compare,
        modelling.cohort,
        comparing.sensitivity,
        phenotypes.phenotypes,
        questions.questions,
    ),
    "Give the team its calls": (scoring.score, worklist.serve, lists.lists, worklist.outreach),
    "See whether it works": (scoring.monitor, impact.impact),
    "Run it as a service": (
        job.run,
        backups.backup,
        backups.restore,
        worklist.audit,
        worklist.forget,
        accounts.users,
        accounts.tokens,
    ),
}


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        typer.echo(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), err=True)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(version("admitrisk"))
        raise typer.Exit


def _give_way_to_the_server() -> None:
    """Lower this process's priority. On Linux only threads that start later inherit it, so this comes first."""
    import psutil

    process = psutil.Process()
    with suppress(psutil.Error):
        process.nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", max(process.nice(), 5)))


def _start(
    context: typer.Context,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show how long each step takes.")] = False,
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Find who is at risk from EHR extracts and claims, and learn whether calling them helps. Try `admitrisk demo`."""
    progress.log.handlers = [_Stderr()]
    progress.log.setLevel(logging.DEBUG if verbose else logging.INFO)
    if context.invoked_subcommand in ("load", "score", "run"):
        _give_way_to_the_server()


def application() -> typer.Typer:
    # Typer's own tracebacks print local variables, which could be patients.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, callback=_start)
    for task, commands in COMMANDS.items():
        for command in commands:
            if isinstance(command, typer.Typer):
                app.add_typer(command, rich_help_panel=task)
            else:
                app.command(rich_help_panel=task)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # or Python spends a third of a second on collecting what the system frees anyway
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # redirected on Windows, it cannot encode every name
    try:
        application()(arguments, prog_name="admitrisk")
    except Exception as error:
        if not (message := explained(error)):
            raise
        typer.echo(message, err=True)
        sys.exit(2)
