"""What the rules need of an engine, and the SQL files that hold the rules.

A file holds one or more steps, each opened by a line `-- step: name`. A step is one SELECT in portable SQL. `$name` is
a bound value and `{name}` the name of another table. Dates move only by `add_days`, `add_months` and `days_between`,
which each engine supplies.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Result = TypeVar("Result")


class Engine(Protocol):
    def register(self, name: str, table: pa.Table) -> None:
        """Make a small table from memory available under `name`."""

    def parquet(self, name: str, paths: Sequence[Path]) -> None:
        """Make Parquet files of one shape available under `name`."""

    def view(self, name: str, sql: str, **values: Any) -> None:
        """Name a query without running it."""

    def table(self, name: str, sql: str, **values: Any) -> None:
        """Run a query and keep its result under `name`."""

    def repeated(self, name: str, digests: str) -> None:
        """Keep under `name` each `digest` that a query of `hash(...) AS digest` gives more than once."""

    def side_by_side(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Do pieces of work that make no table of the same name. Results, and the first error, keep their order."""

    def joins_as_written(self) -> AbstractContextManager[None]:
        """Within this block, the right side of each join is the one to hold in memory."""

    def fetch(self, sql: str, **values: Any) -> pa.Table:
        """Run a query and bring its result into memory."""

    def columns(self, name: str) -> list[str]: ...

    def drop(self, *names: str) -> None:
        """Free tables that have served."""

    def close(self) -> None: ...


class Steps:
    """The steps of a SQL file that sits beside a module: `Steps(__file__, "stays.sql")`."""

    def __init__(self, module: str, name: str) -> None:
        self.path = Path(module).with_name(name)

    @cached_property
    def _text(self) -> dict[str, str]:
        _, *pieces = re.split(r"^-- step: (\w+)\n", self.path.read_text(encoding="utf-8"), flags=re.MULTILINE)
        return dict(zip(pieces[::2], pieces[1::2], strict=True))

    def __call__(self, step: str, /, **tables: str) -> str:
        return self._text[step].format(**tables)


def sql_list(words: Iterable[str]) -> str:
    """The product's own codes as the inside of `IN (...)`. Users' text is bound instead."""
    return ", ".join(f"'{word}'" for word in words)


def fetch_rows(engine: Engine, sql: str) -> list[tuple]:
    """A small result, such as distinct codes, as Python values."""
    return list(zip(*(column.to_pylist() for column in engine.fetch(sql).columns), strict=True))


def has_rows(engine: Engine, rows: str, where: str = "true", **values: Any) -> bool:
    """Whether any row of a table or a bracketed query meets a condition."""
    return bool(engine.fetch(f"SELECT 1 AS found FROM {rows} r WHERE {where} LIMIT 1", **values).num_rows)
