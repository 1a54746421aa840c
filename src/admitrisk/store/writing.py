"""Changing a store, all or nothing: new files are written beside the old, then the manifest is replaced."""

import copy
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from admitrisk import progress
from admitrisk.engine import DuckEngine, connect
from admitrisk.engine.parquet_writer import write_parquet
from admitrisk.errors import InputError, needing_room
from admitrisk.files import clear_abandoned, private_folder, require_writable, scratch_in
from admitrisk.files.checksums import checksum
from admitrisk.files.private import replace, sync_file, sync_folder
from admitrisk.store.layout import attach_files, stored_columns
from admitrisk.store.manifest import NAME, SET_ASIDE, UNBORN, Manifest, data_files, new_file_name, refuse_if_lost
from admitrisk.store.schema import DAY_OF

LOCK = "store.lock"
_PARTS = {NAME, UNBORN, LOCK, "data", "tmp", SET_ASIDE, "worklist", "check", "job"}


class StoreTransaction:
    """The store as it will be if this change commits."""

    def __init__(self, path: Path, manifest: Manifest, engine: DuckEngine, scratch: Path) -> None:
        self.path, self.manifest, self.engine, self.scratch = path, manifest, engine, scratch
        # A reader that opened the store before this change may still need its files, so they normally go one change
        # later. Erasing a person cannot wait.
        self.keeps_replaced, self.erases = True, False
        self.commits = True  # or else it is a dry run

    def files(self, table: str, feed: str) -> list[str]:
        return self.manifest.files.get(table, {}).get(feed, [])

    def hold(self, table: str, feeds: list[str] | None = None, prefix: str = "held") -> str:
        """Present the rows that these feeds have now, ids as filed, as `held_<table>`."""
        names = self.manifest.names(table) if feeds is None else [n for f in feeds for n in self.files(table, f)]
        return self.hold_files(f"{prefix}_{table}", table, names)

    def hold_files(self, view: str, table: str, names: list[str]) -> str:
        attach_files(self.engine, view, table, [self.path / "data" / name for name in names])
        return view

    def write_file(self, table: str, rows: str) -> tuple[list[str], int]:
        """Write a query's rows. Returns the file's name, unless it is empty, and their count."""
        name = new_file_name(table)
        target = self.path / "data" / name
        columns = ", ".join(f"CAST({column} AS {kind}) AS {column}" for column, kind in stored_columns(table).items())
        count = write_parquet(self.engine.db, f"SELECT {columns} FROM ({rows})", target, DAY_OF.get(table))
        target.chmod(0o600)
        return [name] if count else [], count

    def write(self, table: str, feed: str, rows: str, *, append: bool = False) -> int:
        """Make a query's rows this feed's table, or add them to it, and count them."""
        written, count = self.write_file(table, rows)
        names = (self.files(table, feed) if append else []) + written
        feeds = self.manifest.files.setdefault(table, {})
        feeds[feed] = names
        if not names:
            del feeds[feed]
        return count


@contextmanager
def transaction(path: Path, memory: str | None = None) -> Iterator[StoreTransaction]:
    """Lock the store, creating it if need be, and commit the draft if the block finishes."""
    created = not path.exists()
    if not created:
        require_writable(path, [".", LOCK, "data", "tmp"])
        _require_store_or_empty(path)
    try:
        with needing_room(path), locked(private_folder(path)):
            before = _whole(path)
            try:
                if not (path / NAME).exists():
                    _mark_unborn(path)
                _sweep(path)
                private_folder(path / "data")
                with (
                    scratch_in(private_folder(path / "tmp")) as scratch,
                    closing(DuckEngine(connect(scratch / "spill", memory))) as engine,
                ):
                    draft = StoreTransaction(path, copy.deepcopy(before), engine, scratch)
                    yield draft
                if draft.commits:
                    _commit(draft, before)
                else:
                    _abandon(path)
            except BaseException:
                _abandon(path)
                raise
            if (held := _sweep(path)) and draft.erases and draft.commits:
                raise InputError(f"{held[0]} holds erased rows and is open in another program. Close it, and rerun.")
    finally:
        if created:
            with suppress(OSError):  # it is not empty
                path.rmdir()


def remove_store(path: Path) -> None:
    """Remove a whole store in one step, unless it holds a file of somebody's own."""
    clear_abandoned(path)
    others = [entry for entry in path.iterdir() if entry.name not in _PARTS]
    if others := others or sorted(set((path / "data").glob("*")) - set(data_files(path))):
        raise InputError(f"{others[0]} would be lost with the store. Move it, or name another folder.")
    with scratch_in(path.parent) as scratch:
        path.rename(scratch / path.name)


def _require_store_or_empty(path: Path) -> None:
    refuse_if_lost(path)
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else {path.name}
    if not path.is_dir() or (names - {LOCK} and not names & {NAME, UNBORN} and not (path / NAME).exists()):
        raise InputError(f"{path} is not an admitrisk store, and is not an empty folder. Name another with --store.")


def _whole(path: Path) -> Manifest:
    """A damaged store is refused before anything in it is touched, or its damage would pass into new files."""
    if (path / NAME).exists():
        manifest = Manifest.read(path)
        manifest.verify(path)
        return manifest
    _require_store_or_empty(path)
    return Manifest()


def _mark_unborn(path: Path) -> None:
    path.chmod(0o700)
    (path / UNBORN).touch(mode=0o600)
    sync_folder(path)
    sync_folder(path.parent)


def _commit(draft: StoreTransaction, before: Manifest) -> None:
    path, manifest = draft.path, draft.manifest
    names = sorted(manifest.kept_names())
    for name in set(names) - before.checksums.keys():
        sync_file(path / "data" / name)
    sync_folder(path / "data")
    manifest.checksums = {name: before.checksums.get(name) or checksum(path / "data" / name) for name in names}
    manifest.replaced = sorted(set(before.names()) - set(names)) if draft.keeps_replaced else []
    if (path / NAME).exists():
        manifest.write(path)
    else:
        manifest.write(path, UNBORN)
        replace(path / UNBORN, path / NAME)
        sync_folder(path)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Held by whatever changes the tables."""
    lock = FileLock(path / LOCK, mode=0o600)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        progress.say(f"Waiting for another change to {path} to finish ...")
        lock.acquire()
    except OSError as error:
        raise InputError(f"Cannot write to the store at {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def _sweep(path: Path) -> list[Path]:
    """Remove the data files that the manifest on disk has no use for. Returns any that Windows holds open."""
    refuse_if_lost(path)
    manifest = Manifest.read(path) if (path / NAME).exists() else Manifest()
    kept, held = {*manifest.kept_names(), *manifest.replaced}, []
    for file in data_files(path):
        if file.name not in kept:
            try:
                file.unlink()
            except PermissionError:
                held.append(file)
    return held


def _abandon(path: Path) -> None:
    """An interrupt may come just after the commit, so what is on disk says what must stay."""
    if not _sweep(path) and not (path / NAME).exists():
        shutil.rmtree(path / "tmp", ignore_errors=True)
        clear_abandoned(path)
        with suppress(OSError):
            (path / "data").rmdir()
        with suppress(OSError):
            (path / UNBORN).unlink(missing_ok=True)
            (path / LOCK).unlink()
