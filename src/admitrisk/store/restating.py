"""Feeds of messages. The store keeps the messages, and each delivery states some people's whole history again."""

from admitrisk.engine import has_rows, literal
from admitrisk.store.delivery import Restatement
from admitrisk.store.layout import MESSAGES, stored_columns
from admitrisk.store.merging import MOST_FILES
from admitrisk.store.schema import LINKED
from admitrisk.store.writing import StoreTransaction

RESTATED = ("people", "encounters", "diagnoses", "procedures")
_VERSION = "person_id, encounter_id, known_date"
# A person's row says all that the messages had said by then, so it stands only until the next. What they have not said
# is left out, and another feed's value shows.
_PEOPLE = """SELECT * REPLACE (lead(known_date) OVER (PARTITION BY person_id ORDER BY known_date) AS withdrawn,
    map_from_entries(list_filter(map_entries(details), lambda entry: entry.value <> '')) AS details)
    FROM incoming_people"""


def _keep_messages(draft: StoreTransaction, feed: str, number: int, messages: str, *, replace: bool) -> None:
    rows = f"SELECT *, {literal(feed)} AS feed, {number} AS delivery FROM {messages}"
    crowded = len(draft.files(MESSAGES, feed)) >= MOST_FILES
    if crowded and not replace:
        rows = f"FROM {draft.hold(MESSAGES, [feed])} UNION ALL BY NAME {rows}"
    draft.write(MESSAGES, feed, rows, append=not (crowded or replace))


def restate(
    draft: StoreTransaction, feed: str, number: int, restatement: Restatement, delivered: list[str], *, replace: bool
) -> dict[str, int]:
    """Make the rows that messages gave some people equal to the incoming ones, and count those that are new.

    An encounter has one version a day, and a code belongs to the version with its known date. So a past date sees the
    codes that were believed then. Rows that other formats brought to the feed stay, unless it is replaced.
    """
    engine, people, new = draft.engine, restatement.people, {}
    _keep_messages(draft, feed, number, restatement.messages, replace=replace)
    numbers = f"CAST({literal(draft.manifest.message_deliveries(feed))} AS INTEGER[])"
    theirs = "true" if replace else f"list_contains({numbers}, o.delivery) AND o.person_id IN (FROM {people})"
    for table in RESTATED:
        held = draft.hold(table, [feed])
        engine.table("stated_before", f"FROM {held} o WHERE {theirs}")
        engine.table(f"wanted_{table}", _wanted(table) if table in delivered else f"FROM {held} LIMIT 0")
        said = [column for column in stored_columns(table) if column not in ("delivery", "position")]
        same = " AND ".join(f"n.{column} IS NOT DISTINCT FROM o.{column}" for column in said)
        engine.table("fresh", f"FROM wanted_{table} n ANTI JOIN stated_before o ON {same}")
        engine.table("stale", f"FROM stated_before o ANTI JOIN wanted_{table} n ON {same}")
        added = "FROM fresh"
        if table == "people":  # a row that has only been superseded is not new
            added += " ANTI JOIN stale USING (person_id, known_date, details)"
        new[table] = engine.fetch(f"SELECT count(*) {added}")[0][0].as_py()
        if has_rows(engine, "stale") or len(draft.files(table, feed)) >= MOST_FILES:
            staying = f"FROM {held} o ANTI JOIN stale n ON {same} AND n.delivery = o.delivery"
            draft.write(table, feed, f"{staying} UNION ALL BY NAME FROM fresh")
        else:
            draft.write(table, feed, "FROM fresh", append=True)
    return {table: count for table, count in new.items() if table in delivered}


def _wanted(table: str) -> str:
    """The incoming rows as they are to be stored. A version that is stored already keeps its number."""
    if table in LINKED:
        return f"SELECT DISTINCT c.*, e.version FROM incoming_{table} c JOIN wanted_encounters e USING ({_VERSION})"
    if table == "people":
        return _PEOPLE
    return f"""SELECT n.* REPLACE (coalesce(o.version, n.version) AS version)
        FROM incoming_encounters n LEFT JOIN stated_before o USING ({_VERSION})"""
