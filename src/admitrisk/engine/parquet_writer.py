"""Writing a query's rows to Parquet. Arrow's writer takes two thirds of the time of DuckDB's own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROW_GROUP = 122_880  # DuckDB's own size, and the unit in which it shares a file among cores
_SELDOM_REPEATED = ("encounter_id", "version", "position", "amount", "digest", "content")  # so have no dictionary
_ERRORS = {"Out of Memory Error": duckdb.OutOfMemoryException, "IO Error": duckdb.IOException}


def write_parquet(db: duckdb.DuckDBPyConnection, sql: str, path: Path, by_year_of: str | None = None) -> int:
    """Write the rows in their order, and count them.

    With `by_year_of` a date column, each row group holds one year, so a query of recent rows can skip the others.
    """
    rows, count = db.sql(sql).to_arrow_reader(ROW_GROUP), 0
    repeated = [name for name in rows.schema.names if name not in _SELDOM_REPEATED]
    # Arrow would take a path's text for an address, or expand a ~ in it.
    with path.open("wb") as file, pq.ParquetWriter(file, rows.schema, use_dictionary=repeated) as writer:
        for group in _by_year(_batches(rows), by_year_of) if by_year_of else _batches(rows):
            writer.write(group)
            count += group.num_rows
    return count


def _by_year(batches: Iterable[pa.RecordBatch], day: str) -> Iterator[pa.Table]:
    waiting: dict[int, list[pa.RecordBatch]] = defaultdict(list)
    for batch in batches:
        years = pc.year(batch[day]).fill_null(0).to_numpy()
        order = np.argsort(years.astype(np.int16), kind="stable")
        found, counts = np.unique(years, return_counts=True)
        for year, rows in zip(found.tolist(), np.split(order, counts.cumsum()[:-1]), strict=True):
            waiting[year].append(batch.take(rows))
            if sum(map(len, waiting[year])) >= ROW_GROUP:
                yield pa.Table.from_batches(waiting.pop(year))
    yield from map(pa.Table.from_batches, waiting.values())


def _batches(rows: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Arrow passes a query's error on as an OSError, which would be taken for the disk's."""
    try:
        yield from rows
    except OSError as error:
        raise _ERRORS.get(str(error).partition(":")[0], duckdb.Error)(str(error)) from None
