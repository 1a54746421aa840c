"""Changing a store, all or nothing: new files are written beside the old, then the manifest is replaced."""

import copy
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from admitrisk import progress
from admitrisk.engine import DuckEngine, connect, literal
from admitrisk.errors import InputError
from admitrisk.files import private_folder
from admitrisk.store import manifest as manifests
from admitrisk.store.layout import attach_files, stored_columns
from admitrisk.store.manifest import Manifest

LOCK = "store.lock"


class Draft:
    """The store as it will be if this change commits."""

    def __init__(self, path: Path, manifest: Manifest, engine: DuckEngine, scratch: Path) -> None:
        self.path, self.manifest, self.engine, self.scratch = path, manifest, engine, scratch
        self.db = engine.db
        # A reader that opened the store before this change may still need its files, so they normally go one change
        # later. Erasing a person cannot wait.
        self.purge = False

    def files(self, table: str, feed: str) -> list[str]:
        return self.manifest.files.get(table, {}).get(feed, [])

    def hold(self, table: str, feeds: list[str] | None = None, prefix: str = "held") -> str:
        """Present the rows that these feeds have now, ids as filed, as `held_<table>`."""
        names = self.manifest.names(table) if feeds is None else [n for f in feeds for n in self.files(table, f)]
        attach_files(self.engine, f"{prefix}_{table}", table, [self.path / "data" / name for name in names])
        return f"{prefix}_{table}"

    def write(self, table: str, feed: str, rows: str, *, append: bool = False) -> int:
        """Make a query's rows this feed's table, or add them to it, and count them."""
        name = f"{table}-{uuid.uuid4().hex}.parquet"
        target = self.path / "data" / name
        columns = ", ".join(f"CAST({column} AS {kind}) AS {column}" for column, kind in stored_columns(table).items())
        ((count,),) = self.db.execute(f"COPY (SELECT {columns} FROM ({rows})) TO {literal(target)}").fetchall()
        target.chmod(0o600)
        with target.open("rb+") as file:
            os.fsync(file.fileno())
        names = (self.files(table, feed) if append else []) + ([name] if count else [])
        feeds = self.manifest.files.setdefault(table, {})
        feeds[feed] = names
        if not names:
            del feeds[feed]
        return count


@contextmanager
def drafting(path: Path, memory: str | None = None) -> Iterator[Draft]:
    """Lock the store, creating it if need be, and commit the draft if the block finishes."""
    created = not path.exists()
    ours = {LOCK, "data", "tmp"}
    if not created and not (path / manifests.NAME).exists():
        if not path.is_dir() or any(entry.name not in ours for entry in path.iterdir()):
            raise InputError(
                f"{path} is not an admitrisk store, and is not an empty folder. Name another with --store."
            )
        path.chmod(0o700)
    with ExitStack() as stack:
        stack.enter_context(_locked(private_folder(path)))
        exists = (path / manifests.NAME).exists()
        before = Manifest.read(path) if exists else Manifest()
        present = {file.name for file in private_folder(path / "data").iterdir()}
        try:
            with (
                tempfile.TemporaryDirectory(dir=private_folder(path / "tmp")) as scratch,
                closing(DuckEngine(connect(Path(scratch, "spill"), memory))) as engine,
            ):
                draft = Draft(path, copy.deepcopy(before), engine, Path(scratch))
                yield draft
            draft.manifest.write(path)
        except BaseException:
            # An interrupt may come just after the commit, so the manifest on disk says what must stay.
            if (path / manifests.NAME).exists():
                _sweep(path, present | set(Manifest.read(path).names()))
            else:
                stack.close()
                _remove_unborn(path, created)
            raise
        _sweep(path, {*draft.manifest.names(), *([] if draft.purge else before.names())})


@contextmanager
def _locked(path: Path) -> Iterator[None]:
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


def _sweep(path: Path, kept: set[str]) -> None:
    for file in (path / "data").glob("*-*.parquet"):
        if file.name not in kept:
            file.unlink()


def _remove_unborn(path: Path, created: bool) -> None:
    _sweep(path, set())
    for folder in ("data", "tmp"):
        if not any((path / folder).iterdir()):
            (path / folder).rmdir()
    (path / LOCK).unlink(missing_ok=True)
    if created:
        shutil.rmtree(path, ignore_errors=True)
