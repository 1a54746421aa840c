"""Merging incoming rows into one feed's stored table, so that a repeated row counts once."""

from admitrisk.engine import fetch_rows, has_rows, literal
from admitrisk.store.equal_rows import SQL as EQUAL_ROWS
from admitrisk.store.layout import identity
from admitrisk.store.schema import SITE
from admitrisk.store.writing import StoreTransaction

# Weekly loads append a file each. Past this many, a table is rewritten as one.
MOST_FILES = 32
# A site's new row for a code, an id or an exclusion's reason and start corrects the one before.
SITE_SUBJECT = {
    "crosswalk": ["other_id"],
    "code_map": ["system", "code"],
    "drug_classes": ["system", "code", "name"],
    "exclusions": ["person_id", "reason", "start_date"],
}
# Other formats may add to a site's own tables, as FHIR's links do to the crosswalk, but never hold the whole of one.
SITE_FORMATS = ("plain", "mapping", "exported", "meds")


def _same(columns: list[str]) -> str:
    return " AND ".join(f"n.{column} IS NOT DISTINCT FROM o.{column}" for column in columns)


def merge_facts(draft: StoreTransaction, table: str, feed: str, *, replace: bool, kept: str | None = None) -> int:
    """Add the rows that are new, and count them. A repeat keeps its place and its earliest known date.

    `kept` is a condition that stored rows must meet to stay.
    """
    engine, same, arrivals, fresh = draft.engine, _same(identity(table)), f"arrivals_{table}", f"fresh_{table}"
    rows = f"FROM versioned_{table} WHERE feed = {literal(feed)}"
    if not draft.files(table, feed):
        return draft.write(table, feed, rows)
    stored = f"(FROM {draft.hold(table, [feed], 'feed')} o WHERE {kept or 'true'})"
    if table == "encounters":  # two may have turned out to repeat one stored row
        engine.table(arrivals, EQUAL_ROWS("grouped", said=", ".join(identity(table)), rows=rows))
        repeatable = "related"
    else:
        engine.table(arrivals, rows)
        repeatable = f"(FROM {stored} WHERE {_might_come_again(draft, arrivals)})"
    earlier = f"""n.known_date < coalesce(o.known_date, DATE '9999-12-31')
        AND (o.known_date IS NOT NULL OR n.known_date < {_assumed_by(table)})"""
    engine.table(
        repeats := f"sent_again_{table}",
        f"SELECT n.rowid AS place, {earlier} AS earlier FROM {repeatable} o JOIN {arrivals} n ON {same}",
    )
    engine.view(fresh, f"FROM {arrivals} WHERE rowid NOT IN (SELECT place FROM {repeats})")
    if not (replace or kept or len(draft.files(table, feed)) >= MOST_FILES or has_rows(engine, repeats, "earlier")):
        return draft.write(table, feed, f"FROM {fresh}", append=True)
    draft.write(
        table,
        feed,
        f"""SELECT o.* REPLACE (least(o.known_date, n.known_date) AS known_date)
        FROM {stored} o {"" if replace else "LEFT"} JOIN {arrivals} n ON {same}
        UNION ALL BY NAME FROM {fresh}""",
    )
    return engine.fetch(f"SELECT count(*) FROM {fresh}")[0][0].as_py()


def _might_come_again(draft: StoreTransaction, arrivals: str) -> str:
    """A quick test that spares most stored rows the comparison of every column, and whole files their reading."""
    ((first, undated),) = fetch_rows(draft.engine, f"SELECT min(date), count(*) > count(date) FROM {arrivals}")
    since = f"date >= CAST({literal(first)} AS DATE)" + " OR date IS NULL" * undated
    return f"({since}) AND hash(person_id, date) IN (SELECT hash(person_id, date) FROM {arrivals})"


def _assumed_by(table: str) -> str:
    """A date by which an undated stored row is assumed known under any claims lag, so a later bound adds nothing."""
    happened = "coalesce(o.end_date, o.start_date)" if table == "encounters" else "o.date"
    return f"coalesce(add_months({happened}, if(o.source = 'claims', 24, 0)), DATE '9999-12-31')"


def merge_site_table(draft: StoreTransaction, table: str, *, replace: bool) -> int:
    """The latest delivered row on a subject wins, so a repeat moves up to this delivery. Counts the new rows.

    A site's whole table does not replace the merges and deaths that its feeds brought, which may never come again.
    """
    columns = list(SITE[table].columns)
    held = draft.hold(table)
    draft.engine.table(
        "arrivals",
        f"""SELECT {", ".join(columns)}, feed, max(delivery) AS delivery, max(position) AS position
        FROM incoming_{table} GROUP BY ALL""",
    )
    new = draft.engine.fetch(f"SELECT count(*) FROM arrivals n ANTI JOIN {held} o ON {_same(columns)}")
    older = f"UNION ALL BY NAME SELECT o.* FROM {held} o ANTI JOIN arrivals n ON {_same(SITE_SUBJECT[table])}"
    if replace:
        from_feeds = [each.number for each in draft.manifest.deliveries if each.format not in SITE_FORMATS]
        older += f" WHERE o.delivery IN (SELECT unnest({literal(from_feeds)}::INTEGER[]))"
    draft.write(table, "", f"FROM arrivals {older}")
    return new[0][0].as_py()
