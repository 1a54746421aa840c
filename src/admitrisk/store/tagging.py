"""The groups and flags of the store's codes, as small tables that SQL steps join."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pyarrow as pa

from admitrisk.codes import CodeBook
from admitrisk.engine import Engine, rows_of

TEXT = pa.string()


def same_term(table: str) -> str:
    """SQL that joins facts `f` to `t`, which has one of the store's codes as `tag_codes` spells it."""
    name = " AND t.name = coalesce(f.name, '')" * (table == "medications")
    return f"t.system = coalesce(f.system, '') AND t.code = coalesce(f.code, ''){name}"


def code_book(engine: Engine, planned_lists: Path | None = None) -> CodeBook:
    """The government's code tables, with the site's own added."""
    return CodeBook(
        code_map=rows_of(engine, "SELECT system, code, to_system, to_code FROM stored_code_map ORDER BY 1, 2, 3, 4"),
        drug_classes=rows_of(
            engine, "SELECT system, code, name, drug_class FROM stored_drug_classes ORDER BY 1, 2, 3, 4"
        ),
        planned_lists=planned_lists,
    )


def tags_of(book: CodeBook, table: str, system: str | None, code: str | None, name: str | None) -> tuple[str, ...]:
    if table == "medications":
        return book.medication(system, code, name)
    return (book.diagnosis if table == "diagnoses" else book.procedure)(system or "", code or "")


def look_up(
    engine: Engine, name: str, distinct: str, columns: dict[str, pa.DataType], rule: Callable[..., Iterable[tuple]]
) -> str:
    """Make the table `name` from the rows that a Python rule gives for each row of a query of distinct values."""
    rows = [row for values in rows_of(engine, distinct) for row in rule(*values)]
    arrays = [pa.array([row[i] for row in rows], kind) for i, kind in enumerate(columns.values())]
    engine.register(name, pa.table(arrays, names=list(columns)))
    return name


def tag_codes(engine: Engine, book: CodeBook, table: str) -> str:
    """Name a table with one row per stored code and tag: system, code, name and tag, with '' for a missing one."""

    def rule(system: str | None, code: str | None, name: str | None) -> Iterable[tuple]:
        for settled in ("icd9", "icd10") if system == "icd" else (system,):
            if (settled, code, name) not in seen:
                seen.add((settled, code, name))
                yield from (
                    (settled or "", code or "", name or "", t) for t in tags_of(book, table, settled, code, name)
                )

    seen: set[tuple] = set()
    name = "name" if table == "medications" else "CAST(NULL AS VARCHAR) AS name"
    columns = dict.fromkeys(["system", "code", "name", "tag"], pa.string())
    return look_up(engine, f"tags_{table}", f"SELECT DISTINCT system, code, {name} FROM stored_{table}", columns, rule)
