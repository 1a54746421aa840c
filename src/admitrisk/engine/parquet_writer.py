"""Writing a query's rows to Parquet. Arrow's writer takes two thirds of the time of DuckDB's own."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

ROW_GROUP = 122_880  # DuckDB's own size, and the unit in which it shares a file among cores
_SELDOM_REPEATED = ("encounter_id", "version", "position", "amount", "digest", "content")  # so have no dictionary
_ERRORS = {"Out of Memory Error": duckdb.OutOfMemoryException, "IO Error": duckdb.IOException}


def write_parquet(db: duckdb.DuckDBPyConnection, sql: str, path: Path) -> int:
    """Write the rows in their order, and count them."""
    rows, count = db.sql(sql).to_arrow_reader(ROW_GROUP), 0
    repeated = [name for name in rows.schema.names if name not in _SELDOM_REPEATED]
    # Arrow would take a path's text for an address, or expand a ~ in it.
    with path.open("wb") as file, pq.ParquetWriter(file, rows.schema, use_dictionary=repeated) as writer:
        for batch in _batches(rows):
            writer.write_batch(batch)
            count += batch.num_rows
    return count


def _batches(rows: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """Arrow passes a query's error on as an OSError, which would be taken for the disk's."""
    try:
        yield from rows
    except OSError as error:
        raise _ERRORS.get(str(error).partition(":")[0], duckdb.Error)(str(error)) from None
