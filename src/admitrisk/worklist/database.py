"""The worklist's SQLite file, which holds outreach, accounts and the audit log."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from admitrisk.errors import InputError
from admitrisk.files import private_folder
from admitrisk.store.manifest import Manifest

FOLDER = "worklist"
PATIENCE = 60  # seconds to wait for another process's write

# The file's format is the number of migrations applied. Add to the end, and never edit one that has been released.
MIGRATIONS = (
    (
        # One row per change. NULL leaves a field as it was and '' clears it, so two merged ids fold into one story.
        """CREATE TABLE outreach (
            id INTEGER PRIMARY KEY AUTOINCREMENT, person_id TEXT NOT NULL, at TEXT NOT NULL, day TEXT NOT NULL,
            author TEXT NOT NULL, status TEXT, snooze_until TEXT, owner TEXT, note TEXT, imported TEXT)""",
        "CREATE INDEX outreach_by_person ON outreach (person_id)",
        """CREATE TABLE accounts (
            name TEXT PRIMARY KEY COLLATE NOCASE, kind TEXT NOT NULL, secret TEXT, limit_column TEXT, limit_value TEXT,
            may_unmask INTEGER NOT NULL, may_write INTEGER NOT NULL, link TEXT, link_expires TEXT,
            created TEXT NOT NULL)""",
        """CREATE TABLE audit (
            id INTEGER PRIMARY KEY AUTOINCREMENT, at TEXT NOT NULL, who TEXT NOT NULL, action TEXT NOT NULL,
            detail TEXT NOT NULL, unmasked INTEGER NOT NULL, people TEXT NOT NULL)""",
    ),
)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Database:
    """One connection, which threads take in turn."""

    def __init__(self, store: Path) -> None:
        Manifest.read(store)
        self.path = private_folder(store / FOLDER) / "worklist.sqlite"
        self._turn = threading.RLock()
        try:
            self.path.touch(mode=0o600)  # SQLite gives its journal files the same mode
            self._db = sqlite3.connect(self.path, timeout=PATIENCE, isolation_level=None, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
            self._migrate()
        except (OSError, sqlite3.DatabaseError) as error:
            raise InputError(
                f"Cannot open {self.path}: {error}. If it is damaged, restore it from a backup."
            ) from error

    def read(self, sql: str, values: Sequence[Any] = ()) -> list[sqlite3.Row]:
        with self._turn:
            return self._db.execute(sql, values).fetchall()

    @contextmanager
    def writing(self, *, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """One transaction, or part of one already open. Unless `durable`, a power cut may undo it; a crash cannot."""
        with self._turn:
            if self._db.in_transaction:
                yield self._db
                return
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield self._db

    def scrub(self) -> None:
        """Rewrite the file and empty its journal, so that no deleted byte remains in either."""
        with self._turn:
            self._db.execute("VACUUM")
            if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise InputError(f"Another program is reading {self.path}. Close it, and run this command again.")

    def close(self) -> None:
        self._db.close()

    def _format(self) -> int:
        return self._db.execute("PRAGMA user_version").fetchone()[0]

    def _migrate(self) -> None:
        if self._format() > len(MIGRATIONS):
            raise InputError(
                f"{self.path} has format {self._format()}, and this admitrisk reads up to {len(MIGRATIONS)}. "
                "Upgrade admitrisk."
            )
        if self._format() < len(MIGRATIONS):
            with self.writing() as db:
                for migration in MIGRATIONS[self._format() :]:
                    for statement in migration:
                        db.execute(statement)
                db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def opened(store: str | Path) -> closing[Database]:
    return closing(Database(Path(store)))
