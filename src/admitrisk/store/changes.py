"""What a load adds, changes and removes, and whether that looks like an accident."""

from collections import Counter
from dataclasses import dataclass, field

from admitrisk.engine import fetch_rows
from admitrisk.store.dated_rosters import SUBJECT
from admitrisk.store.layout import identity
from admitrisk.store.manifest import Snapshot
from admitrisk.store.merging import SITE_SUBJECT
from admitrisk.store.schema import FACTS, LINKED, SITE, TABLES
from admitrisk.store.writing import StoreTransaction

MOST_REMOVED = 0.2  # of a feed's table
FEWEST_SITE_ROWS = 10  # a site's own tables may be short, and are replaced to take a few rows out
MOST_OTHER_BIRTHS, FEWEST_OTHER_BIRTHS = 0.05, 10  # of the known people in a delivery, and in number


@dataclass
class RowChanges:
    """By table. A row is changed if it is a new version of an encounter, of a person, of a span or of a site's row."""

    added: Counter[str] = field(default_factory=Counter)
    changed: Counter[str] = field(default_factory=Counter)
    removed: Counter[str] = field(default_factory=Counter)
    accidents: list[str] = field(default_factory=list)


def count_changes(draft: StoreTransaction, before: Snapshot, new: Counter[str], replaced: bool) -> RowChanges:
    """Compare the draft with the store before the load, which stored `new` rows and may have `replaced` a feed."""
    found = RowChanges()
    for table in TABLES:
        old_files, new_files = before.files.get(table, {}), draft.manifest.files.get(table, {})
        if old_files == new_files:
            continue
        old_rows = draft.hold_files(f"before_{table}", table, [name for names in old_files.values() for name in names])
        old, now = _subjects(table, old_rows), _subjects(table, draft.hold(table))
        # Unless a feed is replaced, codes and costs change only with their claim, and results never do.
        may_change = replaced or table not in FACTS[1:] or (table in LINKED and found.changed["encounters"])
        found.added[table] = new[table]
        if old_files and new[table] and may_change:
            fresh = f"SELECT subject FROM {now} WHERE delivery > {before.deliveries}"
            unseen = f"FROM ({fresh}) ANTI JOIN {old} USING (subject)"
            added = fetch_rows(draft.engine, f"SELECT count(*) {unseen}")[0][0]
            stored = fetch_rows(draft.engine, f"SELECT count(*) FROM ({fresh})")[0][0] if table in FACTS else new[table]
            found.added[table], found.changed[table] = min(added, stored), max(stored - added, 0)
        if old_files and replaced:
            gone = f"""SELECT feed, count(*), count_if(n.subject IS NULL)
                FROM (SELECT DISTINCT feed, subject FROM {old})
                LEFT JOIN (SELECT DISTINCT feed, subject FROM {now}) n USING (feed, subject) GROUP BY feed ORDER BY 1"""
            for feed, rows, removed in fetch_rows(draft.engine, gone):
                found.removed[table] += int(removed)
                if removed > max(MOST_REMOVED * rows, FEWEST_SITE_ROWS * (table in SITE)):
                    whose = f" in feed {feed}" * bool(feed)
                    found.accidents.append(f"removes {int(removed):,} of the {rows:,} rows of {table}{whose}")
    return found


def _subjects(table: str, rows: str) -> str:
    """Each row's feed and delivery, with a digest of what it is about. A merged chart is about the same person."""
    about = ", ".join(f"t.{column}" for column in identity(table) if column != "version")
    if table in SITE:
        return f"(SELECT feed, delivery, hash({', '.join(SITE_SUBJECT[table])}) AS subject FROM {rows})"
    digest = f"hash({about})"
    if table in SUBJECT:
        digest = f"hash({SUBJECT[table].format('t')}{', t.feed' * (table == 'coverage')})"
    elif table == "encounters":
        digest = f"CASE WHEN encounter_id IS NULL THEN {digest} ELSE hash(feed, t.person_id, encounter_id) END"
    return f"""(SELECT feed, delivery, {digest} AS subject FROM (
        SELECT r.* REPLACE (coalesce(a.person_id, r.person_id) AS person_id)
        FROM {rows} r LEFT JOIN aliases a ON a.other_id = r.person_id {"WHERE withdrawn IS NULL" * (table in SUBJECT)}
    ) t)"""


def other_birth_dates(draft: StoreTransaction) -> list[str]:
    """The accident of another site's people under this site's ids. A date that the feed has stated before is none."""
    order = "(coalesce(known_date, DATE '1900-01-01'), delivery, position)"
    ((known, other),) = fetch_rows(
        draft.engine,
        f"""WITH stored AS (
            SELECT person_id, arg_max(birth_date, {order}) AS birth_date, list((feed, birth_date)) AS stated
            FROM stored_people WHERE withdrawn IS NULL AND birth_date IS NOT NULL GROUP BY person_id
        ), incoming AS (
            SELECT coalesce(a.person_id, n.person_id) AS person_id, feed, arg_max(birth_date, {order}) AS birth_date
            FROM incoming_people n LEFT JOIN aliases a ON a.other_id = n.person_id GROUP BY 1, 2
        )
        SELECT count(*), count(*) FILTER (
            n.birth_date <> o.birth_date AND NOT list_contains(o.stated, (n.feed, n.birth_date))
        ) FROM incoming n JOIN stored o USING (person_id)""",
    )
    if other > max(MOST_OTHER_BIRTHS * known, FEWEST_OTHER_BIRTHS):
        return [f"gives {other:,} of the {known:,} known people in it another birth date"]
    return []
