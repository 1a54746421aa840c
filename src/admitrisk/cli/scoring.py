"""`score`."""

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


def score(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the list.")],
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="The day to score. Default: tomorrow.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Score although the data looks incomplete.")] = False,
    store: StoreOption = DEFAULT_STORE,
    memory: MemoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Rank everyone eligible, with reasons."""
    listed = admitrisk.score(model, store=store, as_of=as_of, out=out, force=force, memory=memory)
    lines = [f"{len(listed):,} people"]
    finish({"rows": len(listed)}, as_json, lines=lines, wrote=[out], then=command_line("serve", store=store))
