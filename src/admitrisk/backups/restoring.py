"""`restore`: unpack a backup beside the store, check it, and only then give it the store's name."""

import os
import shutil
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from admitrisk import progress
from admitrisk.backups import archive, later_changes
from admitrisk.errors import CannotWrite, InputError, writing_to
from admitrisk.files import can_write, private_folder, scratch_in
from admitrisk.files.private import sync_file, sync_folder
from admitrisk.lists import history
from admitrisk.outreach import audit, database
from admitrisk.store import DEFAULT_STORE, Store
from admitrisk.store.manifest import NAME, REPLACED, UNBORN, data_files
from admitrisk.store.writing import locked


@dataclass(frozen=True)
class RestoreResult:
    made: str  # when the backup was, in UTC
    last_load: str | None  # its day
    outreach: int  # notes, contacts and other changes in the restored store
    outreach_left: int | None  # later ones, which only `replaced` has. None if that cannot be told
    erased: int  # ids that were forgotten after the backup, and are erased again
    knew_erasures: bool  # whether the store that went on from the backup could be read
    kept_accounts: bool  # whether accounts, draws and the audit log are that store's, and not the backup's
    replaced: Path | None  # where the store that was there is kept


def restore(
    backup: str | Path,
    *,
    store: str | Path = DEFAULT_STORE,
    replace: bool = False,
    keep_worklist: bool = False,
) -> RestoreResult:
    """Make a store from a backup. Whoever is known to have been forgotten since is erased again.

    replace        take the place of a store, which is kept beside it under another name
    keep_worklist  the same, but go on with that store's notes, lists and accounts, and restore only the rest
    """
    source, target = Path(backup), Path(store).resolve()
    index = archive.index_of(source)
    occupied = _check_target(target, replace or keep_worklist, keep_worklist)
    with writing_to(target), scratch_in(private_folder(target.parent)) as scratch, ExitStack() as locks:
        with progress.step("Unpacking and checking the backup"):
            new = _unpack(source, scratch, without=f"{database.FOLDER}/" * keep_worklist)
        if occupied:
            _wait_for_commands(target, locks)
        if keep_worklist:
            if later_changes.is_same_store(target, new) is False:
                raise InputError(f"{source} is a backup of another store, so it cannot take the worklist of {target}.")
            later_changes.copy_worklist(target, new)
        _check_whole(new, source)
        loads = Store(new, verify=False).manifest.loads
        stores = [target, Path(index["store"])]
        knew = any(later_changes.is_same_store(each, new) for each in stores)
        stores += target.parent.glob(f"*{REPLACED}*")
        left = 0 if keep_worklist or not occupied else later_changes.keep_accounts_draws_and_log(target, new, scratch)
        erased = later_changes.erase_again(new, stores, sorted(source.parent.glob("*.zip")), scratch)
        with database.opened(new) as db:
            audit.record(db, audit.operator(), "restore", f"{source.resolve()}, made {index['made']}")
            outreach = db.read("SELECT count(*) FROM outreach")[0][0]
        if occupied:
            _refuse_if_in_use(target)
        if sys.platform == "win32":  # it cannot rename a folder with a lock in it
            locks.close()
        replaced = _put_in_place(new, target, occupied)
    last_load, kept = loads[-1].day if loads else None, occupied and left is not None
    return RestoreResult(index["made"], last_load, outreach, left, erased, knew, kept, replaced)


def _check_target(target: Path, replace: bool, keep_worklist: bool) -> bool:
    """Whether there is a store to replace."""
    occupied = target.exists() and (not target.is_dir() or any(target.iterdir()))
    parts = (NAME, UNBORN, archive.WORKLIST)
    if occupied and not (any((target / part).exists() for part in parts) or data_files(target)):
        raise InputError(f"{target} is not an admitrisk store, and is not an empty folder. Name another with --store.")
    if occupied and not replace:
        raise InputError(
            f"There is already a store at {target}.\nNothing was restored. Name a new folder with --store, or stop the "
            "server and add --keep-worklist to restore all but its notes, lists and accounts, or --replace to restore "
            "everything."
        )
    if keep_worklist and not (target / archive.WORKLIST).exists():
        raise InputError(f"{target} has no worklist to keep. Leave out --keep-worklist.")
    if os.path.ismount(target) or not can_write(target.parent):
        raise InputError(
            f"A store is unpacked beside {target} and then renamed, which this account cannot do there.\n"
            "Nothing was restored. Name a new folder inside one that it can write, with --store."
        )
    if occupied:
        _refuse_if_in_use(target)
    return occupied


def _unpack(source: Path, into: Path, without: str) -> Path:
    """Reading an entry to its end checks its CRC."""
    store = private_folder(into / "store")
    with archive.opened(source) as (zipped, index):
        for name in index["files"]:
            path = (into / name).resolve()
            if not path.is_relative_to(store):
                raise ValueError("a file outside the store")
            if without and name.startswith(archive.INSIDE + without):
                continue
            for folder in reversed(path.relative_to(store).parents):
                private_folder(store / folder)
            path.touch(mode=0o600)
            with zipped.open(name) as packed, path.open("wb") as file:
                shutil.copyfileobj(packed, file)
    return store


def _wait_for_commands(store: Path, locks: ExitStack) -> None:
    """In the order in which `forget` takes them. Nothing can be changing a store that cannot be written."""
    if can_write(store) and can_write(history.folder(store)):
        locks.enter_context(history.lock(store))
        locks.enter_context(locked(store))


def _refuse_if_in_use(store: Path) -> None:
    if database.is_in_use(store):
        raise InputError(f"The server or another command is using {store}.\nNothing was restored. Stop it first.")


def _check_whole(store: Path, source: Path) -> None:
    try:
        Store(store)
        database.Database(store).close()
        for run in history.runs(store):
            run.table("person_id")
    except InputError as error:
        if isinstance(error, CannotWrite):
            raise
        fault = str(error).splitlines()[0].replace(f"{store}{os.sep}", "").partition(" Delete it")[0]
        raise InputError(f"The store from {source} would not be whole: {fault}\nNothing was restored.") from error


def _put_in_place(new: Path, target: Path, occupied: bool) -> Path | None:
    for path in (*new.rglob("*"), new):
        (sync_folder if path.is_dir() else sync_file)(path)
    kept = None
    if occupied:
        kept = target.rename(target.with_name(f"{target.name}{REPLACED}{datetime.now():%Y%m%d-%H%M%S-%f}"))
    else:
        with suppress(FileNotFoundError):
            target.rmdir()
    try:
        new.rename(target)
    except BaseException:
        if kept and not target.exists():
            kept.rename(target)
        raise
    sync_folder(target.parent)
    return kept
