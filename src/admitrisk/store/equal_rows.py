"""Equal rows within one delivery: codes and results count once, and costs are numbered so that they all count."""

from collections.abc import Callable

from admitrisk.engine import Engine, Steps, has_rows
from admitrisk.store.layout import ARRIVAL, identity
from admitrisk.store.schema import PLAIN

SQL = Steps(__file__, "equal_rows.sql")


def settle_equal_rows(engine: Engine, table: str, rows: str, versioned: Callable[[str], str]) -> None:
    """Make the view `versioned_<table>` of some rows. `versioned` gives the query that adds their versions to any.

    Only rows that share a hash are compared. The rest keep their order, in which a person's rows usually lie together,
    and that makes the file smaller and every later join faster.
    """
    digest = f"hash(feed, {', '.join(column for column in PLAIN[table].columns if column not in ARRIVAL)})"
    shared, alike = f"shared_{table}", f"alike_{table}"
    engine.repeated(shared, f"SELECT {digest} AS digest FROM {rows}")
    said = ", ".join(column for column in identity(table) if column != "copy")
    lone, others = rows, ""
    if has_rows(engine, shared):
        engine.table(alike, f"SELECT * FROM {rows} WHERE {digest} IN (SELECT digest FROM {shared})")
        lone = f"(SELECT * FROM {rows} WHERE {digest} NOT IN (SELECT digest FROM {shared}))"
        others = " UNION ALL " + SQL("numbered" if table == "costs" else "grouped", said=said, rows=versioned(alike))
    columns = f"{said}, basis, delivery, known_date" + ", 1 AS copy" * (table == "costs")
    engine.view(f"versioned_{table}", f"SELECT {columns} FROM ({versioned(lone)}) r{others}")
