from datetime import date

import pandas as pd
import pyarrow.parquet as pq
import pytest

import admitrisk

pytest.importorskip("pyspark")
pytest.importorskip("sqlglot")

# With a few thousand rows the time goes on planning and compiling, so each step is one job that is never compiled.
TINY_DATA = {
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.maxSinglePartitionBytes": str(2**62),
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "0",
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.shuffle.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.buffer.pageSize": "1m",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms1g -XX:ReservedCodeCacheSize=256m",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
}


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    folder = tmp_path_factory.mktemp("spark")
    places = {"spark.local.dir": str(folder), "spark.sql.warehouse.dir": str(folder / "warehouse")}
    session = SparkSession.builder.master("local[1]").config(map=TINY_DATA | places).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """The 120 most often admitted of 1,000 simulated people, with their files in `../data`. Do not change it."""
    folder = tmp_path_factory.mktemp("small")
    admitrisk.simulate(folder / "data", 1000, 7, end=date(2025, 6, 30), file_format="parquet")
    stays = pd.read_parquet(folder / "data" / "encounters.parquet", filters=[("setting", "=", "inpatient")])
    kept = list(stays["person_id"].value_counts().sort_index().nlargest(120).index)
    for file in (folder / "data").glob("*.parquet"):
        pq.write_table(pq.read_table(file, filters=[("person_id", "in", kept)]), file)
    admitrisk.load(folder / "data", store=folder / "store")
    return folder / "store"


@pytest.fixture(scope="session")
def on_duckdb(small):
    """What `train` returned for the small store."""
    return admitrisk.train("hospitalization", store=small, out=small.parent / "model", folds=2)
