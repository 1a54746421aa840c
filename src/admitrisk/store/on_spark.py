"""A store's tables on Spark: read from its folder, or made from a delivery of tables that are already there."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from admitrisk.engine.spark import SparkEngine
from admitrisk.engine.spark_session import ComputeOptions, spark_session
from admitrisk.store.delivery import Delivery
from admitrisk.store.incoming import IncomingDelivery
from admitrisk.store.layout import ALIASES, attach, attach_files, stored_columns
from admitrisk.store.reading import Store
from admitrisk.store.schema import FACTS, LINKED, TABLES
from admitrisk.store.versions import assign_versions


class SparkStore(Store):
    """A store whose questions are answered on Spark."""

    def __init__(self, path: str | Path, compute: ComputeOptions) -> None:
        super().__init__(path)
        self.compute = compute

    @contextmanager
    def engine(self, memory: str | None = None) -> Iterator[SparkEngine]:  # type: ignore[override]
        with (
            self.scratch() as spill,
            spark_session(self.compute, spill) as session,
            closing(SparkEngine(session)) as engine,
        ):
            self.attach(engine)
            yield engine

    def attach(self, engine: SparkEngine) -> None:
        attach(engine, self.path, self.manifest)


def attach_delivery(engine: SparkEngine, delivery: Delivery) -> Counter[str]:
    """Make each `stored_<table>` what a first load of this delivery would store, and count the oddities.

    The mending and the versions are the load's own code. Only distinct codes and statuses come to the driver.
    """
    incoming = IncomingDelivery(
        engine, delivery, 1, feed=None, received=None, established=[], keep=partial(_keep, engine)
    )
    incoming.read()
    for table in ("encounters", *LINKED):
        attach_files(engine, f"held_{table}", table, [])
        if table in delivery.tables:
            engine.table(f"incoming_{table}", f"FROM incoming_{table}")
    assign_versions(engine, delivery.tables)
    attach_files(engine, ALIASES, ALIASES, [])
    for table in TABLES:
        if table in delivery.tables:
            engine.table(f"stored_{table}", _stored(table))
        else:
            attach_files(engine, f"stored_{table}", table, [])
    for table in ("encounters", *LINKED):
        attach_files(engine, f"incoming_{table}", table, [])  # frees the working copy
    return +incoming.oddities


def _stored(table: str) -> str:
    """The gate settles repeats in the tables that are not facts."""
    return f"SELECT {', '.join(stored_columns(table))} FROM {'versioned' if table in FACTS else 'incoming'}_{table}"


def _keep(engine: SparkEngine, name: str, table: str, sql: str) -> None:
    """The site's table is already stored, so a view will do."""
    # A Spark table has no row order. Where two rows disagree, the greater values, or an open end, come last.
    order = f"PARTITION BY {TABLES[table].required[0]} ORDER BY {', '.join(TABLES[table].columns)}"
    place = f"row_number() OVER ({'' if table in FACTS else order})"
    engine.view(name, f"SELECT *, CAST({place} AS BIGINT) AS rowid FROM ({sql}) t")
