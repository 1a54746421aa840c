"""Working out which encounter version each incoming row is, or belongs to."""

from collections import Counter
from collections.abc import Collection
from functools import partial
from itertools import compress

from admitrisk.engine import Engine, Steps, has_rows
from admitrisk.store.equal_rows import settle_equal_rows
from admitrisk.store.gate import AMONG_EQUALS
from admitrisk.store.schema import FACTS, LINKED, PLAIN

SQL = Steps(__file__, "versions.sql")
HEADER = [c for c in PLAIN["encounters"].columns if c not in ("person_id", "encounter_id", "known_date")]
_DIGEST = "hash(feed, person_id, encounter_id, CASE WHEN encounter_id IS NULL THEN start_date END)"


def _codes(rows: dict[str, str], *extra: str) -> str:
    """The tables of codes and costs as one, each row reduced to a digest of what it says."""
    selects, shared = [], ("feed", "person_id", "encounter_id", "source", "basis", "known_date")
    for table, name in rows.items():
        content = ", ".join(c for c in PLAIN[table].columns if c not in shared)
        columns = ", ".join([*shared, *extra, f"{table == 'costs'} AS is_cost"])
        selects.append(f"SELECT {columns}, hash('{table}', {content}) AS content FROM {name}")
    return " UNION ALL ".join(selects)


def assign_versions(engine: Engine, delivered: Collection[str], replace: bool = False) -> list[str]:
    """From `incoming_<table>` and `held_<table>`, make `versioned_<table>` for each table of facts.

    Returns the code tables in which stored codes were waiting for a claim that has now arrived. Those codes are among
    the versioned ones, and their stored copies must go.
    """
    for table in ("encounters", *LINKED):
        if table not in delivered:
            columns = "*" if table == "encounters" else _unversioned(table)
            engine.view(f"incoming_{table}", f"SELECT {columns} FROM held_{table} LIMIT 0")
    header = ", ".join(HEADER)
    engine.repeated("shared_encounters", f"SELECT {_DIGEST} AS digest FROM incoming_encounters")
    engine.table("crowded", SQL("crowded", digest=_DIGEST))
    engine.table("crowded_versions", SQL("crowded_versions", header=header))
    engine.view("lone_versions", SQL("lone_versions", header=header))
    engine.view("distinct_versions", "SELECT * FROM lone_versions UNION ALL SELECT * FROM crowded_versions")
    waiting = list(compress(LINKED, engine.side_by_side(partial(_add_waiting_codes, engine), LINKED)))
    engine.view("claim_codes", SQL("claim_codes", codes=_codes({table: f"arrived_{table}" for table in LINKED})))
    engine.table("related", SQL("related", header=header))
    engine.view("touched", SQL("touched"))
    for step in ("contested", "contested_codes", "code_dates", "restated", "owners"):
        engine.table(step, SQL(step, header=header, among_equals=AMONG_EQUALS))
    held = {table: f"held_{table}" if table in delivered else f"(FROM held_{table} LIMIT 0)" for table in LINKED}
    engine.table("code_sets", SQL("code_sets", held_codes=_codes(held, "version")))
    same_header = " AND ".join(f"n.{column} IS NOT DISTINCT FROM o.{column}" for column in HEADER)
    engine.table("reversals", SQL("reversals"), replace=replace)
    engine.table("repeats", SQL("repeats", same_header=same_header), replace=replace)
    engine.view(
        "versioned_encounters",
        f"({SQL('versioned_encounters')}) UNION ALL ({SQL('restated_originals', header=header)})",
    )
    engine.view("sole_versions", SQL("sole_versions"))
    engine.side_by_side(partial(_give_versions, engine), [t for t in FACTS[1:] if t in LINKED or t in delivered])
    return waiting


def _add_waiting_codes(engine: Engine, table: str) -> bool:
    """Make `arrived_<table>`, and say whether it has any stored rows beside the incoming."""
    waiting = f"waiting_{table}"
    engine.table(waiting, SQL("waiting_codes", held=f"held_{table}", columns=_unversioned(table)))
    earlier = f"({SQL('costs_not_sent_again')})" if table == "costs" else waiting
    found = has_rows(engine, waiting)
    engine.view(f"arrived_{table}", f"FROM incoming_{table}" + f" UNION ALL BY NAME FROM {earlier} w" * found)
    return found


def _give_versions(engine: Engine, table: str) -> None:
    rows = f"{'arrived' if table in LINKED else 'incoming'}_{table}"
    # Where no row names a claim, the joins are spared.
    named = table in LINKED and has_rows(engine, rows, "source = 'claims' AND encounter_id IS NOT NULL")
    step = "versioned_codes" if named else "unversioned_codes"
    settle_equal_rows(engine, table, rows, lambda some: SQL(step, codes=some))


def _unversioned(table: str) -> str:
    return ", ".join([*PLAIN[table].columns, "feed", "delivery", "basis"])


def count_split_corrections(engine: Engine, delivered: Collection[str]) -> Counter[str]:
    """Claims in which a correction cannot be told from a repeat or, where its parts came apart, from an addition."""
    counts: Counter[str] = Counter()
    text = (
        "cancelled encounters came again with no date, and stay cancelled. If they were billed again, give --received"
    )
    counts[text] = engine.fetch(SQL("undated_rebills"))[0][0].as_py()
    for table in ("diagnoses", "costs"):
        if "encounters" in delivered and table not in delivered:
            text = f"corrected claims came without a {table} table, so they lose their {table} until those are loaded"
            counts[f"{text} again"] = engine.fetch(SQL("corrected_without_codes", held=f"held_{table}"))[0][0].as_py()
        if table in delivered and "encounters" not in delivered:
            text = f"stored claims gained {table} and kept their old ones. To replace those, load the claims too"
            what = "amount, copy" if table == "costs" else "code"
            sql = SQL("codes_without_claims", new=f"versioned_{table}", held=f"held_{table}", what=what)
            counts[text] = engine.fetch(sql)[0][0].as_py()
    return +counts
