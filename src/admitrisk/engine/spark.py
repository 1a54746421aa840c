"""The Spark engine. It runs the same steps as DuckDB, and changes no setting of the session that it is given."""

import re
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from admitrisk.engine.spark_sql import translate
from admitrisk.engine.steps import Item, Result
from admitrisk.progress import log


class SparkEngine:
    """Its tables are temporary views under a prefix of its own, so they hide none of the session's."""

    def __init__(self, session: SparkSession) -> None:
        self.session = session
        self._prefix = f"admitrisk_{uuid.uuid4().hex[:8]}_"
        self._checkpoints: dict[str, DataFrame | None] = {}  # every name, with its stored result if it has one

    def adopt(self, name: str, frame: DataFrame) -> None:
        """Make a data frame of this session available under `name`."""
        # Dropping a view uncaches whatever has the same plan, which must not be the user's own data frame.
        frame.where("true").createOrReplaceTempView(self._prefix + name)
        self._track(name, None)

    def register(self, name: str, table: pa.Table) -> None:
        # PySpark fails on some columns that have no chunk at all.
        self.adopt(name, self.session.createDataFrame(table if table.num_rows else table.schema.empty_table()))

    def parquet(self, name: str, paths: Sequence[Path]) -> None:
        # Without a scheme a cluster would look in HDFS. Hadoop expands the other characters as patterns.
        whole = [path.resolve().as_posix().removeprefix("/") for path in paths]  # on Windows, C:/...
        exact = ["file:///" + re.sub(r"[*?\[\]{}\\]", r"\\\g<0>", path) for path in whole]
        reader = self.session.read.schema(from_arrow_schema(pq.read_schema(paths[0])))
        # A site's defaults must not drop a file that cannot be read, or shift a date.
        strict = reader.options(ignoreMissingFiles=False, ignoreCorruptFiles=False, datetimeRebaseMode="CORRECTED")
        self.adopt(name, strict.parquet(*exact))

    def view(self, name: str, sql: str, **values: Any) -> None:
        # A view made from text, unlike one made from a data frame, follows its tables when they are replaced.
        self.session.sql(f"CREATE OR REPLACE TEMPORARY VIEW {self._prefix}{name} AS {self._translated(sql, values)}")
        self._track(name, None)

    def table(self, name: str, sql: str, **values: Any) -> None:
        start = time.perf_counter()
        # A checkpoint, unlike a cache, forgets its query, so later plans stay small and outlive its inputs.
        # The spare column keeps a projection above it. Without one, Spark can fail to plan a UNION of all its columns.
        checkpoint = self.session.sql(self._translated(sql, values)).selectExpr("*", "0 AS _spare").localCheckpoint()
        checkpoint.drop("_spare").createOrReplaceTempView(self._prefix + name)
        self._track(name, checkpoint)
        log.debug("step %s took %.2f s", name, time.perf_counter() - start)

    def repeated(self, name: str, digests: str) -> None:
        self.table(name, f"SELECT digest FROM ({digests}) d GROUP BY digest HAVING count(*) > 1")

    def side_by_side(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """One at a time, since each job is already shared across the cluster."""
        return list(map(work, items))

    def joins_as_written(self) -> AbstractContextManager[None]:
        """Spark measures each side as it goes."""
        return nullcontext()

    def fetch(self, sql: str, **values: Any) -> pa.Table:
        return self.session.sql(self._translated(sql, values)).toArrow()

    def columns(self, name: str) -> list[str]:
        return self.session.table(self._prefix + name).columns

    def drop(self, *names: str) -> None:
        for name in names:
            self.session.catalog.dropTempView(self._prefix + name)
            _release(self._checkpoints.pop(name))

    def close(self) -> None:
        self.drop(*reversed(self._checkpoints))

    def _translated(self, sql: str, values: dict[str, Any]) -> str:
        return translate(sql, values, self._prefix, self.columns)

    def _track(self, name: str, checkpoint: DataFrame | None) -> None:
        _release(self._checkpoints.get(name))
        self._checkpoints[name] = checkpoint


def _release(checkpoint: DataFrame | None) -> None:
    """Free a checkpoint now, since it holds patients. `DataFrame.unpersist` does not reach one."""
    if checkpoint is not None:
        checkpoint._jdf.queryExecution().analyzed().rdd().unpersist(False)
