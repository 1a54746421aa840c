"""What a restore must not take back: erasures, changes to accounts, random draws, and the audit log."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from admitrisk.backups import archive
from admitrisk.errors import CannotWrite, InputError
from admitrisk.files import private_folder
from admitrisk.files.scratch import PREFIX
from admitrisk.lists import forget
from admitrisk.outreach import database
from admitrisk.outreach.database import Database
from admitrisk.store import Store, identities
from admitrisk.store.manifest import NAME, Manifest


def is_same_store(one: Path, other: Path) -> bool | None:
    """None if either's manifest cannot be read."""
    ids = [each.id for each in _manifests([one, other])]
    return ids[0] == ids[1] if len(ids) == 2 else None


def erase_again(restored: Path, stores: Iterable[Path], backups: Iterable[Path], scratch: Path) -> int:
    """Erase whoever has been forgotten in any of these that is a copy of this store, and count their ids."""
    own = Manifest.read(restored)
    copies = [each for each in _manifests(chain(stores, _unpacked(backups, scratch))) if each.id == own.id]
    copies = [each for each in copies if set(each.forgotten) - set(own.forgotten)]
    erased = identities.forget_as_in(restored, copies) if copies else []
    if copies:
        (restored / database.FOLDER / forget.SWEPT).unlink(missing_ok=True)
    with database.opened(restored) as db:
        forget.sweep_linked_ids(Store(restored), db, erased)
    return len(erased)


def _manifests(stores: Iterable[Path]) -> Iterator[Manifest]:
    for store in stores:
        with suppress(InputError, OSError):
            yield Manifest.read(store)


def _unpacked(backups: Iterable[Path], scratch: Path) -> Iterator[Path]:
    """For each backup in turn, a folder with its manifest."""
    for backup in backups:
        with suppress(InputError, OSError), archive.opened(backup) as (zipped, _):
            (scratch / NAME).write_bytes(zipped.read(archive.INSIDE + NAME))
            yield scratch


def copy_worklist(old: Path, new: Path, *, runs: bool = True) -> None:
    """Nothing has it open, so its files can be copied as they are, with any journal that a crash left."""
    worklist = new / database.FOLDER
    skipped = shutil.ignore_patterns("*.lock", "*-shm", f"{PREFIX}*", *["runs"] * (not runs))
    shutil.copytree(old / database.FOLDER, worklist, ignore=skipped, copy_function=shutil.copyfile)
    for path in (worklist, *worklist.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)


def keep_accounts_draws_and_log(old: Path, restored: Path, scratch: Path) -> int | None:
    """If the old store's worklist went on from the backup's, take its accounts, its draws and the rest of its log.

    A revoked token then stays revoked, and nobody is drawn twice. Returns the later changes to outreach, or None if
    nothing could be taken.
    """
    if not (old / archive.WORKLIST).is_file():
        return None
    # A copy is read, since the old store may have lost its manifest, and must be left as it is.
    shutil.copyfile(restored / NAME, private_folder(later := scratch / "later") / NAME)
    copy_worklist(old, later, runs=False)
    try:
        theirs = Database(later)
    except CannotWrite:
        raise
    except InputError:
        return None
    with closing(theirs), database.opened(restored) as db:
        last = "SELECT id, at, who, action FROM audit WHERE id <= ? ORDER BY id DESC LIMIT 1"
        entries = db.read("SELECT max(id) FROM audit")[0][0]
        if not entries or db.read(last, [entries]) != theirs.read(last, [entries]):
            return None
        with db.writing() as writer:
            parts = {
                "sqlite_sequence": "name = 'accounts'",
                "accounts": "true",
                "draws": "true",
                "audit": f"id > {entries}",
            }
            for table, where in parts.items():
                writer.execute(f"DELETE FROM {table} WHERE {where}")
                for row in theirs.read(f"SELECT * FROM {table} WHERE {where}"):
                    writer.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        changes = "SELECT id, at FROM outreach"
        return len(set(theirs.read(changes)) - set(db.read(changes)))
