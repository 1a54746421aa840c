"""Options and closing lines that commands share. Command modules import the rest of the product only when run."""

import json
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from subprocess import list2cmdline
from typing import Annotated, Any

import typer

DEFAULT_STORE = Path("admitrisk-store")

StoreOption = Annotated[Path, typer.Option("--store", metavar="DIR", help="The store's folder.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.")]
MemoryOption = Annotated[
    str | None, typer.Option(metavar="SIZE", help="The memory budget, 6GB by default. Work beyond it spills to disk.")
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder, as written by train.")]


def command_line(*words: object, store: Path = DEFAULT_STORE) -> str:
    """A command that can be pasted into a shell, naming the store unless it is the default."""
    named = [] if store == DEFAULT_STORE else ["--store", store]
    return (list2cmdline if sys.platform == "win32" else shlex.join)(["admitrisk", *map(str, [*words, *named])])


def finish(
    result: dict[str, Any], as_json: bool, *, lines: Iterable[str] = (), wrote: Iterable[object], then: str
) -> None:
    """End a command: its findings, what it wrote and what to run next. With --json those go to stderr."""
    written = [f"Wrote {path}" for path in wrote]
    typer.echo("\n".join([*lines, *written, f"Next: {then}"]), err=as_json)
    if as_json:
        typer.echo(json.dumps(result, default=str, allow_nan=False))
