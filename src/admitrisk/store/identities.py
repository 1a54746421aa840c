"""Who is who: following the crosswalk, and erasing people."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from admitrisk import progress
from admitrisk.engine import has_rows, literal
from admitrisk.errors import InputError
from admitrisk.store.layout import ALIASES, MESSAGES
from admitrisk.store.manifest import Manifest
from admitrisk.store.schema import FACTS, PLAIN
from admitrisk.store.unmatched_ids import loose_ids
from admitrisk.store.writing import StoreTransaction, transaction

_LINKING = ("crosswalk", ALIASES, MESSAGES)  # these have an `other_id` too
PERSONAL = (*PLAIN, "exclusions", *_LINKING)


def resolve_crosswalk(draft: StoreTransaction) -> None:
    """Map each id to the end of its chain. In a cycle, which has no end, the latest row names the person."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = draft.engine.fetch(
        f"""SELECT other_id, person_id FROM {draft.hold("crosswalk")} WHERE other_id <> person_id
        ORDER BY delivery, position"""
    )
    count = links.num_rows
    coded = pa.concat_arrays([column.combine_chunks() for column in links.columns]).dictionary_encode()
    old, new = np.split(coded.indices.to_numpy(), [count])
    size = len(coded.dictionary)
    groups, group = connected_components(coo_array((np.ones(count), (old, new)), shape=(size, size)), directed=False)
    # An id that is never mapped onward ranks above every other; then the later row wins.
    order = np.lexsort([np.arange(count), ~np.isin(new, old)])
    best = np.zeros(groups, dtype=np.int64)
    np.maximum.at(best, group[new[order]], np.arange(count))
    person = coded.dictionary.take(new[order][best][group])
    draft.engine.register("followed", pa.table({"other_id": coded.dictionary, "person_id": person}))
    draft.write(ALIASES, "", "FROM followed WHERE other_id <> person_id")


def follow_merged_charts(draft: StoreTransaction, tables: list[str], feeds: list[str]) -> None:
    """Refile facts whose old id has left a full extract for the one it was merged into, so they count as unchanged."""
    if not draft.manifest.names(ALIASES):
        return
    ids = " UNION ".join(f"SELECT DISTINCT person_id FROM read_{table}" for table in tables)
    draft.engine.table(
        "merged",
        f"""WITH extract AS ({ids}) SELECT other_id, person_id FROM {draft.hold(ALIASES)}
        WHERE person_id IN (FROM extract) AND other_id NOT IN (FROM extract)""",
    )
    for table, feed in product(FACTS, feeds):
        held = draft.hold(table, [feed])
        if has_rows(draft.engine, held, "person_id IN (SELECT other_id FROM merged)"):
            refiled = f"""SELECT t.* REPLACE (coalesce(m.person_id, t.person_id) AS person_id)
                FROM {held} t LEFT JOIN merged m ON m.other_id = t.person_id"""
            draft.write(table, feed, refiled)


def erase(draft: StoreTransaction, ids: str, *, linked: bool = True) -> tuple[list[str], int]:
    """Remove the ids that a query gives, and those `linked` to them. Returns the ids and the rows removed."""
    aliases = draft.hold(ALIASES, None if linked else [])
    draft.engine.table(
        "erased",
        f"""WITH named AS (
            SELECT coalesce(a.person_id, i.person_id) AS person_id
            FROM ({ids}) i(person_id) LEFT JOIN {aliases} a ON a.other_id = i.person_id
        ) SELECT person_id FROM named UNION SELECT other_id FROM {aliases} SEMI JOIN named USING (person_id)""",
    )
    manifest = draft.manifest
    manifest.salt = manifest.salt or secrets.token_hex(16)
    erased = draft.engine.fetch(f"SELECT person_id, {digest(manifest, 'person_id')} AS digest FROM erased")
    ids_erased, digests = sorted(erased["person_id"].to_pylist()), set(erased["digest"].to_pylist())
    # What undo keeps holds nobody who was erased before.
    snapshots = manifest.snapshots if digests - set(manifest.forgotten) and _can_undo(draft) else []
    manifest.forgotten = sorted({*manifest.forgotten, *digests})
    rewritten: dict[str, list[str]] = {}
    mistyped = _mistyped_exclusions(draft, erased["person_id"])
    removed = _erase_from(draft, manifest.files, rewritten, mistyped)
    for snapshot in snapshots:
        _erase_from(draft, snapshot.files, rewritten, mistyped)
    # A file may be named after its patient.
    naming = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, ids_erased))})(?![^\W_])")
    for load in manifest.loads:
        load.files = [naming.sub("...", file) for file in load.files]
    draft.keeps_replaced, draft.erases = False, True
    return ids_erased, removed


def _can_undo(draft: StoreTransaction) -> bool:
    """Nobody can be erased from a damaged file. If only an undo needs that file, the undo is given up."""
    manifest = draft.manifest
    try:
        manifest.verify(draft.path, sorted((manifest.kept_names() - set(manifest.names())) & manifest.checksums.keys()))
    except InputError as error:
        progress.warn(f"{str(error).splitlines()[0]} Only `deliveries undo` needed it, so earlier loads now stand.")
        manifest.snapshots.clear()
    return bool(manifest.snapshots)


def _mistyped_exclusions(draft: StoreTransaction, erased: pa.ChunkedArray) -> list[str]:
    """The ids under which the erased were kept off lists although they name nobody, such as p17 for P0017."""
    names = sorted(name for name in draft.manifest.kept_names() if name.startswith("exclusions-"))
    exclusions = draft.hold_files("any_exclusions", "exclusions", names)
    ids = draft.engine.fetch(f"SELECT person_id FROM {exclusions} EXCEPT SELECT person_id FROM {draft.hold('people')}")
    return ids["person_id"].filter(pc.is_in(loose_ids(ids["person_id"]), loose_ids(erased))).to_pylist()


def _erase_from(
    draft: StoreTransaction, files: dict[str, dict[str, list[str]]], done: dict[str, list[str]], mistyped: list[str]
) -> int:
    """Put a copy without the erased in place of each file that has them. `done` holds each file's copy, if any."""
    removed = 0
    for table in PERSONAL:
        theirs = "person_id IN (FROM erased)" + " OR other_id IN (FROM erased)" * (table in _LINKING)
        if table == "exclusions" and mistyped:
            theirs += f" OR person_id IN (SELECT unnest({literal(mistyped)}))"
        for feed, names in list(files.get(table, {}).items()):
            for name in (name for name in names if name not in done):
                rows = draft.hold_files("erasing", table, [name])
                count = draft.engine.fetch(f"SELECT count(*) FROM {rows} WHERE {theirs}")[0][0].as_py()
                others = f"FROM {rows} WHERE ({theirs}) IS NOT TRUE"
                done[name] = draft.write_file(table, others)[0] if count else [name]
                removed += count
            files[table][feed] = [copy for name in names for copy in done[name]]
            if not files[table][feed]:
                del files[table][feed]
    return removed


def digest(manifest: Manifest, column: str) -> str:
    """SQL for the digest under which an erased id is remembered."""
    return f"sha256({literal(manifest.salt)} || {column})"


def is_forgotten(manifest: Manifest, column: str) -> str:
    """SQL that is true of an erased id."""
    return f"{digest(manifest, column)} IN (SELECT unnest(CAST({literal(manifest.forgotten)} AS VARCHAR[])))"


def was_forgotten(manifest: Manifest, ids: Iterable[str]) -> set[str]:
    """Those of some ids that were erased."""
    digests = set(manifest.forgotten)
    return {each for each in ids if hashlib.sha256((manifest.salt + each).encode()).hexdigest() in digests}


def forget(store: Path, *ids: str, linked: bool = True) -> tuple[list[str], int]:
    """Erase a person from the plain tables and keep them out of later loads. Returns their ids and the rows removed."""
    Manifest.read(store)
    with transaction(store) as draft:
        return erase(draft, f"SELECT unnest({literal(ids)})", linked=linked)


def forget_as_in(store: Path, copies: list[Manifest]) -> list[str]:
    """Erase everyone whom these other copies of the store have forgotten. Returns the ids that it held of them."""
    with transaction(store) as draft:
        manifest, held = draft.manifest, []
        for table in PERSONAL:
            names = [name for name in manifest.kept_names() if name.startswith(f"{table}-")]
            rows = draft.hold_files(f"any_{table}", table, [n for n in names if (store / "data" / n).exists()])
            columns = ["person_id", "other_id"] if table == "crosswalk" else ["person_id"]
            held += [f"SELECT DISTINCT {column} AS id FROM {rows}" for column in columns]
        gone = " OR ".join(is_forgotten(copy, "id") for copy in copies)
        ids = draft.engine.fetch(f"SELECT id FROM ({' UNION '.join(held)}) WHERE {gone}")["id"].to_pylist()
        manifest.salt = manifest.salt or copies[0].salt
        erased = erase(draft, f"SELECT unnest({literal(ids)})")[0] if ids else []
        # Also those who were loaded and forgotten after this copy was made, so that loading them again does nothing.
        others = [each for copy in copies if copy.salt == manifest.salt for each in copy.forgotten]
        manifest.forgotten = sorted({*manifest.forgotten, *others})
        return erased
