"""The DuckDB engine."""

import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from admitrisk.engine.budget import MemoryBudget, thread_cap
from admitrisk.engine.parquet_writer import write_parquet
from admitrisk.engine.steps import Item, Result
from admitrisk.progress import log

MACROS = """
CREATE MACRO add_days(day, n) AS CAST(day AS DATE) + CAST(n AS INTEGER);
CREATE MACRO add_months(day, n) AS CAST(CAST(day AS DATE) + to_months(CAST(n AS INTEGER)) AS DATE);
CREATE MACRO days_between(first_day, last_day) AS CAST(last_day AS DATE) - CAST(first_day AS DATE);
"""
# Each connection has these for itself. With room for a row group, a query goes on while the last one is written.
SESSION = "SET enable_progress_bar = false; SET streaming_buffer_size = '32MB';"
MOST_AT_ONCE, BYTES_FOR_EACH = 4, 10**9  # queries that run side by side, and the memory that each may need


def literal(value: object) -> str:
    """A value as SQL text, for the places where DuckDB binds no parameters, such as views and COPY."""
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(literal, value)) + "]"
    return str(duckdb.ConstantExpression(str(value) if isinstance(value, Path) else value))


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def connect(spill: Path | None = None, memory: str | None = None) -> duckdb.DuckDBPyConnection:
    """A connection that never downloads an extension, and spills patient data only into `spill`."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": str(spill or ""),
        # Freed memory goes back to the system, since a model is fitted next.
        "allocator_background_threads": True,
        "memory_limit": f"{MemoryBudget.of(memory).for_tables}B",
    }
    db = duckdb.connect(config=config | ({"threads": cap} if (cap := thread_cap()) else {}))
    db.execute(SESSION + MACROS)
    return db


class DuckEngine:
    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db, self._thread = db, threading.local()
        self._kinds: dict[str, str] = {}

    @property
    def db(self) -> duckdb.DuckDBPyConnection:
        """A connection runs one query at a time, so each thread of `side_by_side` has its own."""
        return getattr(self._thread, "db", self._db)

    def side_by_side(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """A query of a week's rows keeps only one core busy, and spends much of its time being planned."""
        settings = "current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
        ((threads, memory),) = self.db.sql(f"SELECT {settings}").fetchall()
        at_once = min(len(items), threads, memory // BYTES_FOR_EACH, MOST_AT_ONCE)
        if at_once < 2 or self.db is not self._db:
            return list(map(work, items))
        connections: list[duckdb.DuckDBPyConnection] = []

        def join() -> None:
            self._thread.db = self._db.cursor().execute(SESSION)
            connections.append(self._thread.db)

        pool = ThreadPoolExecutor(at_once, initializer=join)
        pieces = [pool.submit(work, item) for item in items]
        try:
            return [piece.result() for piece in pieces]
        finally:
            # Some are unfinished after an error or Ctrl+C. An interrupt stops only one query, so it is repeated.
            begun = [piece for piece in pieces if not piece.cancel()]
            while wait(begun, timeout=0.05).not_done:
                for each in connections:
                    each.interrupt()
            pool.shutdown()
            for each in connections:
                each.close()

    def register(self, name: str, table: pa.Table) -> None:
        self.db.register("_arrow", table)
        self.table(name, "SELECT * FROM _arrow")
        self.db.unregister("_arrow")

    def parquet(self, name: str, paths: Sequence[Path]) -> None:
        self.view(name, f"SELECT * FROM {parquet_files(paths)}")

    def spool(self, name: str, sql: str, path: Path) -> None:
        """Keep a large result in a file, with its `rowid`. That takes a tenth of a table's room, and scans faster."""
        write_parquet(self.db, sql, path)
        self.view(name, f"SELECT *, file_row_number AS rowid FROM {parquet_files([path])}")

    def view(self, name: str, sql: str, **values: Any) -> None:
        self._create("VIEW", name, sql, values)

    def table(self, name: str, sql: str, **values: Any) -> None:
        self._create("TABLE", name, sql, values)

    def repeated(self, name: str, digests: str) -> None:
        """Sorting them takes a third of the time of a GROUP BY."""
        found = np.concatenate([np.empty(0, np.uint64), *self.fetch(digests)[0].chunks])
        found.sort()
        again = pa.array(found[1:][found[1:] == found[:-1]])
        self.register(name, pa.table({"digest": again.unique()}))

    @contextmanager
    def joins_as_written(self) -> Iterator[None]:
        """DuckDB underrates how many facts pass the gate a hundredfold, and would hold them all in memory."""
        self.db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        try:
            yield
        finally:
            self.db.execute("RESET disabled_optimizers")

    def fetch(self, sql: str, **values: Any) -> pa.Table:
        return self.db.sql(_bind(sql, values)).to_arrow_table()

    def columns(self, name: str) -> list[str]:
        return self.db.sql(f"SELECT * FROM {name}").columns

    def drop(self, *names: str) -> None:
        for name in names:
            self.db.execute(f"DROP {self._kinds.pop(name)} {name}")

    def close(self) -> None:
        self.db.close()

    def _create(self, kind: str, name: str, sql: str, values: dict[str, Any]) -> None:
        start = time.perf_counter()
        if (before := self._kinds.get(name, kind)) != kind:
            self.db.execute(f"DROP {before} IF EXISTS {name}")
        # Binding a view takes as long as a small query, and is done again whenever it is used.
        later = "WITH (DEFER_BINDING)" * (kind == "VIEW")
        self.db.execute(f"CREATE OR REPLACE {kind} {name} {later} AS {_bind(sql, values)}")
        self._kinds[name] = kind
        log.debug("step %s took %.2f s", name, time.perf_counter() - start)


def parquet_files(paths: Sequence[Path]) -> str:
    # DuckDB expands *, ? and [ in a path, so each is written as a class of one character.
    exact = [re.sub(r"[*?\[]", r"[\g<0>]", str(path)) for path in paths]
    return f"read_parquet({literal(exact)}, hive_partitioning = false)"


def _bind(sql: str, values: dict[str, Any]) -> str:
    """Comments and quoted text are passed over, since a user's text may hold a dollar sign."""
    pieces = r"""--.*|'[^']*'|"[^"]*"|\$([a-z_]+)"""
    return re.sub(pieces, lambda m: f"({literal(values[m[1]])})" if m[1] in values else m[0], sql)
