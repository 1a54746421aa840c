"""The columns of the stored Parquet files, and the views that present those files as tables."""

from pathlib import Path

import pyarrow as pa

from admitrisk.engine import Engine
from admitrisk.store.manifest import Manifest
from admitrisk.store.schema import CODED, DATE, FACTS, FLAG, INTEGER, PLAIN, SITE, TABLES, TEXT

DETAILS = "MAP(VARCHAR, VARCHAR)"
BIGINT = "BIGINT"
_ARROW = {
    TEXT: pa.string(),
    DATE: pa.date32(),
    FLAG: pa.bool_(),
    INTEGER: pa.int32(),
    BIGINT: pa.int64(),
    DETAILS: pa.map_(pa.string(), pa.string()),
}
# The crosswalk with its chains followed, which is rewritten whenever the crosswalk changes.
ALIASES = "aliases"


def stored_columns(table: str) -> dict[str, str]:
    """A plain table's columns, and those that record how each row arrived.

    `basis` says where `known_date` came from: `stated` in the row, `delivered` on that day, or `assumed`, when it is
    at most an upper bound and the gate works the date out. `version` identifies one version of an encounter; a
    claim's codes carry that of their claim. `position` orders the rows of one delivery.
    """
    if table == ALIASES:
        return SITE["crosswalk"].columns
    columns = TABLES[table].columns | {"feed": TEXT, "delivery": INTEGER}
    if table not in FACTS:
        return columns | {"position": BIGINT} | ({"details": DETAILS} if table == "people" else {})
    return columns | {"basis": TEXT} | ({"version": BIGINT} if table in ("encounters", *CODED) else {})


def attach_files(engine: Engine, name: str, table: str, paths: list[Path]) -> None:
    if paths:
        engine.parquet(name, paths)
    else:
        engine.register(name, pa.schema({c: _ARROW[kind] for c, kind in stored_columns(table).items()}).empty_table())


def attach(engine: Engine, store: Path, manifest: Manifest) -> None:
    """Present each table as `stored_<table>`, with every id passed through the crosswalk."""
    attach_files(engine, ALIASES, ALIASES, [store / "data" / name for name in manifest.names(ALIASES)])
    for table in TABLES:
        paths = [store / "data" / name for name in manifest.names(table)]
        if manifest.names(ALIASES) and (table in PLAIN or table == "exclusions"):
            attach_files(engine, f"filed_{table}", table, paths)
            others = ", ".join(f"t.{column}" for column in stored_columns(table) if column != "person_id")
            engine.view(
                f"stored_{table}",
                f"""SELECT coalesce(a.person_id, t.person_id) AS person_id, {others}
                FROM filed_{table} t LEFT JOIN aliases a ON a.other_id = t.person_id""",
            )
        else:
            attach_files(engine, f"stored_{table}", table, paths)
