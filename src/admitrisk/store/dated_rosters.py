"""Merging incoming people, coverage and attributes into a feed's, keeping each change with the day it became known."""

from datetime import date

from admitrisk.engine import Steps, literal
from admitrisk.store.gate import ALWAYS
from admitrisk.store.layout import stored_columns
from admitrisk.store.writing import StoreTransaction

SQL = Steps(__file__, "dated_rosters.sql")
# What a row is about, and when a later row `x` about the same says otherwise than `n`. Two feeds that spell a name
# differently do not contradict each other, or every delivery would store everyone again.
SUBJECT = {
    "people": "{0}.person_id",
    "coverage": "{0}.person_id, lower({0}.payer), {0}.start_date",
    "attributes": "{0}.person_id, lower({0}.name), {0}.start_date",
}
_CONTRADICTS = {
    "people": """(x.birth_date <> n.birth_date OR x.sex <> n.sex OR x.death_date <> n.death_date OR (x.feed = n.feed
        AND len(list_filter(map_keys(n.details), lambda name: x.details[name] <> n.details[name])) > 0))""",
    "coverage": "(x.end_date IS DISTINCT FROM n.end_date OR x.feed = n.feed)",
    "attributes": "(x.value <> n.value OR x.end_date IS DISTINCT FROM n.end_date OR x.feed = n.feed)",
}


def merge_dated(draft: StoreTransaction, table: str, feed: str, received: date | None, *, replace: bool) -> int:
    """Add the rows that say something new, and count them. `received` is None for history and for an undated load."""
    engine = draft.engine
    said = [c for c in stored_columns(table) if c not in ("known_date", "withdrawn", "delivery", "position")]

    def subject(row: str) -> str:
        return f"row({SUBJECT[table].format(row)})"

    def same(row: str) -> str:
        return " AND ".join(f"n.{column} IS NOT DISTINCT FROM {row}.{column}" for column in said)

    engine.table(f"said_{table}", SQL("said", said=", ".join(said), rows=f"incoming_{table}"), feed=feed)
    arrivals, staying = f"arrivals_{table}", f"staying_{table}"
    if not draft.files(table, feed):
        stated = f"SELECT * REPLACE (coalesce(known_date, $received) AS known_date) FROM said_{table}"
        engine.view(arrivals, stated, received=received)
        return draft.write(table, feed, f"FROM {arrivals}")
    parts = {"table": table, "held": draft.hold(table), "contradicts": _CONTRADICTS[table], "same": same("o")}
    parts |= {row: subject(row) for row in "nox"}
    values = {"feed": feed, "received": received, "always": ALWAYS}
    engine.table(arrivals, SQL("arrivals", **parts), **values)
    engine.view(staying, SQL("staying", **parts), replace=replace, **values)
    arrived = f"""SELECT {", ".join(said)}, nullif(known, {literal(ALWAYS)}) AS known_date, max(delivery) AS delivery,
        max(position) AS position FROM {arrivals} GROUP BY {", ".join(said)}, known"""
    draft.write(table, feed, f"FROM {staying} UNION ALL BY NAME {arrived}")
    return engine.fetch(f"SELECT count(*) FROM {arrivals} WHERE is_new")[0][0].as_py()
