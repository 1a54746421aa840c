"""The columns of the stored Parquet files, and the views that present those files as tables."""

from pathlib import Path

import pyarrow as pa

from admitrisk.engine import Engine
from admitrisk.store.manifest import Manifest, is_format_1
from admitrisk.store.placeholders import real_birth, real_death
from admitrisk.store.schema import DATE, FACTS, FLAG, INTEGER, LINKED, NUMBER, PLAIN, SITE, TABLES, TEXT

DETAILS = "MAP(VARCHAR, VARCHAR)"
BIGINT = "BIGINT"
ARRIVAL = ("known_date", "basis", "delivery")  # the columns in which a repeat of a fact may differ
ARROW_TYPES = {
    TEXT: pa.string(),
    DATE: pa.date32(),
    FLAG: pa.bool_(),
    INTEGER: pa.int32(),
    BIGINT: pa.int64(),
    NUMBER: pa.float64(),
    DETAILS: pa.map_(pa.string(), pa.string()),
}
# The crosswalk with its chains followed, which is rewritten whenever the crosswalk changes.
ALIASES = "aliases"
# What each message of an ADT feed said. Its `other_id` is a person whom it merges, or from whom it moves a visit.
MESSAGES = "messages"
# What a file of format 1 has in place of each column that format 2 added or changed. Its rosters count as history.
_UNDATED = dict.fromkeys(["known_date", "withdrawn"], "CAST(NULL AS DATE)")
_FROM_FORMAT_1 = {
    "people": {"birth_date": real_birth(), "death_date": real_death(), "deceased": "CAST(NULL AS BOOLEAN)", **_UNDATED},
    "coverage": _UNDATED,
    "encounters": {"via_emergency": "CAST(NULL AS BOOLEAN)"},
}


def stored_columns(table: str) -> dict[str, str]:
    """A plain table's columns, and those that record how each row arrived.

    `basis` says where `known_date` came from: `stated` in the row, `delivered` on that day, or `assumed`, when it is
    at most an upper bound and the gate works the date out. `version` identifies one version of an encounter; a
    claim's codes carry that of their claim. `copy` numbers equal costs. `position` orders the rows of one delivery.
    A row of people or coverage with no `known_date` is history, and is `withdrawn` on the day that a full extract
    came without it.
    """
    if table == ALIASES:
        return SITE["crosswalk"].columns
    if table == MESSAGES:
        return SITE["crosswalk"].columns | {"digest": BIGINT, "content": TEXT, "feed": TEXT, "delivery": INTEGER}
    columns = TABLES[table].columns | {"feed": TEXT, "delivery": INTEGER}
    if table in SITE:
        return columns | {"position": BIGINT}
    if table not in FACTS:
        return columns | {"position": BIGINT, "withdrawn": DATE} | ({"details": DETAILS} if table == "people" else {})
    columns |= {"basis": TEXT} | ({"version": BIGINT} if table in ("encounters", *LINKED) else {})
    return columns | ({"copy": INTEGER} if table == "costs" else {})


def identity(table: str) -> list[str]:
    """The columns in which two facts are equal."""
    return [column for column in stored_columns(table) if column not in ARRIVAL]


def attach_files(engine: Engine, name: str, table: str, paths: list[Path]) -> None:
    """Files of format 1 are migrated as they are read, so a store that cannot be written to opens too."""
    columns = stored_columns(table)
    if old := [path for path in paths if table in _FROM_FORMAT_1 and is_format_1(path.name)]:
        engine.parquet(f"{name}_format_1", old)
        attach_files(engine, f"{name}_format_2", table, [path for path in paths if path not in old])
        migrated = ", ".join(f"{_FROM_FORMAT_1[table].get(column, column)} AS {column}" for column in columns)
        newer = f"SELECT {', '.join(columns)} FROM {name}_format_2"
        engine.view(name, f"SELECT {migrated} FROM {name}_format_1 UNION ALL {newer}")
    elif paths:
        engine.parquet(name, paths)
    else:
        nothing = ", ".join(f"CAST(NULL AS {kind}) AS {column}" for column, kind in columns.items())
        engine.view(name, f"SELECT {nothing} WHERE false")


def attach(engine: Engine, store: Path, manifest: Manifest) -> None:
    """Present each table as `stored_<table>`, with every id passed through the crosswalk, and as `filed_<table>`."""
    attach_files(engine, ALIASES, ALIASES, [store / "data" / name for name in manifest.names(ALIASES)])
    for table in TABLES:
        attach_files(engine, f"filed_{table}", table, [store / "data" / name for name in manifest.names(table)])
        if manifest.names(ALIASES) and (table in PLAIN or table == "exclusions"):
            others = ", ".join(f"t.{column}" for column in stored_columns(table) if column != "person_id")
            engine.view(
                f"stored_{table}",
                f"""SELECT coalesce(a.person_id, t.person_id) AS person_id, {others}
                FROM filed_{table} t LEFT JOIN aliases a ON a.other_id = t.person_id""",
            )
        else:
            engine.view(f"stored_{table}", f"SELECT * FROM filed_{table}")
