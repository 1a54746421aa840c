"""`score` and `monitor`."""

from pathlib import Path
from typing import Annotated

import typer

import admitrisk
from admitrisk.cli.common import (
    DEFAULT_STORE,
    JsonOption,
    MemoryOption,
    ModelArgument,
    StoreOption,
    command_line,
    finish,
)

ALERT = 3  # monitor's exit status. 1 is a crash and 2 is bad input


def score(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The list: a .csv, .parquet or .xlsx file.")],
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="The day to score. Default: tomorrow.")] = None,
    top: Annotated[int | None, typer.Option(metavar="N", help="List only N people who still need a call.")] = None,
    by: Annotated[str | None, typer.Option(metavar="COLUMN", help="Apply --top within each clinic, say.")] = None,
    unmask: Annotated[bool, typer.Option("--unmask", help="Name sensitive conditions. This is audited.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Go on although a feed has stopped or far fewer people are eligible.")
    ] = False,
    retired: Annotated[
        list[str] | None, typer.Option(metavar="FEED", help="A feed that has ended for good; repeat for more.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    memory: MemoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank everyone eligible, with reasons, and keep the run in the store's history."""
    listed = admitrisk.score(
        model,
        store=store,
        as_of=as_of,
        out=out,
        top=top,
        by=by,
        unmask=unmask,
        force=force,
        retired=retired or (),
        memory=memory,
    )
    run = {str(key): value for key, value in listed.attrs.items()}
    lines = [
        f"{run['question'].capitalize()} as of {run['as_of']}{' (simulated data)' * run['simulated']}: "
        f"{len(listed):,} listed of {run['eligible']:,} eligible, {listed['in_hospital'].sum():,} in hospital now"
        + (f", {listed['new'].sum():,} new since {run['previous_as_of']}" if run["previous_as_of"] else "")
    ]
    if left_off := [f"{count:,} {reason}" for reason, count in run["left_off"].items() if count]:
        lines.append(f"Left off: {', '.join(left_off)}")
    then = command_line("serve", store=store)
    finish({"rows": len(listed), **run, "out": out}, as_json, lines=lines, wrote=[out], then=then)
