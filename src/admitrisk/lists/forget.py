"""`forget`: erase one person from everything in the store."""

import csv
import glob
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from admitrisk import progress
from admitrisk import store as stores
from admitrisk.errors import InputError
from admitrisk.files import clear_abandoned, private_file
from admitrisk.lists import history
from admitrisk.outreach import audit, database
from admitrisk.outreach.database import Database
from admitrisk.store import DEFAULT_STORE, Store
from admitrisk.store.identities import was_forgotten
from admitrisk.store.manifest import REPLACED, SET_ASIDE, Manifest

SWEPT = "erased"  # a file that holds how many erased ids the worklist has been cleared of


@dataclass(frozen=True)
class ForgetResult:
    ids: list[str]  # all that the person was known by
    rows: dict[str, int]  # removed or, in the audit log, cleared of the ids


def forget(person_id: str, *, store: str | Path = DEFAULT_STORE) -> ForgetResult:
    """Erase a person from the tables, past runs, outreach, set-aside rows and audit log, and keep them out of loads."""
    path, person_id = Path(store), str(person_id).strip()
    if not person_id:
        raise InputError("Give the person_id of the person to erase.")
    result, whole = _forget_in(path, [person_id], linked=True), path.resolve()
    for old in sorted(filter(Path.is_dir, whole.parent.glob(f"{glob.escape(whole.name)}{REPLACED}*"))):
        try:
            if Manifest.read(old).id == Manifest.read(path).id:  # in another store, the id is someone else's
                # Its crosswalk may be the mistake that the restore undid, and the next restore repeats its erasures.
                removed = sum(_forget_in(old, result.ids, linked=False).rows.values())
                result.rows["replaced_stores"] = result.rows.get("replaced_stores", 0) + removed
        except InputError as error:
            fault = str(error).splitlines()[0]
            progress.warn(f"The person may still be in {old}, which `restore` kept. {fault} Delete that folder.")
    return result


def _forget_in(store: Path, given: list[str], *, linked: bool) -> ForgetResult:
    with database.opened(store) as db, history.lock(store):
        ids, facts = stores.forget(store, *given, linked=linked)
        return ForgetResult(ids, _sweep(Store(store), db, ids, facts))


def sweep_linked_ids(store: Store, db: Database, ids: Sequence[str] = ()) -> None:
    """Erase the runs and outreach of any id that a load has since linked to someone erased. Hold the history's lock."""
    marker, count = store.path / database.FOLDER / SWEPT, len(store.manifest.forgotten)
    if count and not (marker.exists() and marker.read_text(encoding="utf-8") == str(count)):
        _sweep(store, db, list(ids), 0)


def _sweep(store: Store, db: Database, ids: list[str], facts: int) -> dict[str, int]:
    """Going by the store's digests also finishes an earlier erasure that was interrupted."""
    path, rows = store.path, {"tables": facts}
    for folder in (path / "tmp", path / SET_ASIDE, history.folder(path)):
        clear_abandoned(folder)
    if gone := sorted({*ids, *was_forgotten(store.manifest, _ids_held(path, db))}):
        rows |= {"history": _from_history(path, gone), "set_aside": _from_set_aside(path, gone)}
        rows |= _from_database(db, gone)
        audit.record(db, audit.operator(), "forget", f"{sum(rows.values())} rows")
    db.scrub()
    with private_file(path / database.FOLDER / SWEPT) as draft:
        draft.write_text(str(len(store.manifest.forgotten)), encoding="utf-8")
    return rows


def _personal_tables(db: Database) -> list[str]:
    """Found from the schema, so that no table added later is missed."""
    sql = """SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c
        WHERE t.type = 'table' AND c.name = 'person_id' ORDER BY t.name"""
    return [row[0] for row in db.read(sql)]


def _ids_held(store: Path, db: Database) -> set[str]:
    sources = [f"SELECT person_id FROM {table}" for table in _personal_tables(db)]
    named = db.read(" UNION ".join([*sources, "SELECT value FROM audit, json_each(people)"]))
    held = {row[0] for row in named}
    for saved in history.runs(store):
        held.update(saved.table("person_id")["person_id"].to_pylist())
    return held


def _from_history(store: Path, ids: list[str]) -> int:
    removed = 0
    for saved in history.runs(store):
        theirs = pc.is_in(saved.table("person_id")["person_id"], pa.array(ids))
        if count := pc.sum(theirs).as_py():
            history.write(history.without(saved.table(), theirs), saved.path)
            removed += count
    return removed


def _naming(ids: list[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, ids))})(?![^\W_])")


def _from_set_aside(store: Path, ids: list[str]) -> int:
    """Such a row could not be read, so it goes if the id stands anywhere in it."""
    naming, removed = _naming(ids), 0
    csv.field_size_limit(2**31 - 1)  # an unclosed quote can make one cell of a whole file
    for path in sorted((store / SET_ASIDE).glob("*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        others = [row for row in rows if not any(map(naming.search, [row[0], *row[3:]]))]
        if len(others) < len(rows):
            with private_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows([header, *others])
            removed += len(rows) - len(others)
    return removed


def _from_database(db: Database, ids: list[str]) -> dict[str, int]:
    theirs, values = "(SELECT value FROM json_each(?1))", [json.dumps(ids)]
    with db.writing() as writer:
        deleted = {
            table: writer.execute(f"DELETE FROM {table} WHERE person_id IN {theirs}", values).rowcount
            for table in _personal_tables(db)
        }
        log = writer.execute(
            f"""UPDATE audit SET people = (
                SELECT json_group_array(value) FROM json_each(people) WHERE value NOT IN {theirs}
            ) WHERE EXISTS (SELECT 1 FROM json_each(people) WHERE value IN {theirs})""",
            values,
        )
        return deleted | {"audit": log.rowcount}
