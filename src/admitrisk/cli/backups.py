"""`backup` and `restore`."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

import admitrisk
from admitrisk.cli.common import DEFAULT_STORE, JsonOption, StoreOption, command_line, finish


def backup(
    out: Annotated[Path, typer.Option(metavar="FILE.zip", help="The file to write.")],
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Copy the whole store into one file. The server and other commands can go on running."""
    done = admitrisk.backup(out, store=store)
    lines = [
        f"Backed up the store as of {_local(done.made)}: {done.size / 1e6:,.1f} MB.",
        f"Notes and contacts: {done.outreach:,}. The file holds patient data and is not encrypted.",
    ]
    if done.models:
        lines.append(f"Models are not in the store, so copy these folders too: {', '.join(done.models)}")
    finish(
        asdict(done), as_json, lines=lines, wrote=[out], then=command_line("restore", out, store=Path("trial-store"))
    )


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE.zip", help="A file that `backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Take the place of a store, which is kept under another name.")
    ] = False,
    keep_worklist: Annotated[
        bool, typer.Option("--keep-worklist", help="Like --replace, but go on with today's notes, lists and accounts.")
    ] = False,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonOption = False,
) -> None:
    """Make a store from a backup, after checking every file in it."""
    done = admitrisk.restore(file, store=store, replace=replace, keep_worklist=keep_worklist)
    made = _local(done.made)
    lines = [f"Restored the backup of {made}. Notes and contacts in the store: {done.outreach:,}."]
    if done.last_load:
        lines.append(f"Its last load was on {done.last_load}. Load any later deliveries again, and then score.")
    if done.erased:
        lines.append(f"Ids that were forgotten after the backup, and are erased again: {done.erased:,}.")
    if not done.knew_erasures:
        lines.append(f"The store that the backup came from cannot be read. Repeat any `forget` since {made}.")
    if not done.kept_accounts:
        lines.append("Users, passwords and tokens are as they were then. Remove any that you have removed since.")
        lines.append("If a list has a hold-out, anyone who was drawn since then will be drawn afresh.")
    if done.outreach_left:
        lines.append(
            f"Notes and contacts saved after the backup, and now only in the old store: {done.outreach_left:,}."
        )
    if done.replaced:
        lines.append(f"The old store is at {done.replaced}. It holds patient data, so delete it once you are sure.")
    finish(asdict(done), as_json, lines=lines, wrote=[store], then=command_line("deliveries", "list", store=store))


def _local(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%Y-%m-%d %H:%M}"
