from datetime import date

import duckdb
import pytest

from admitrisk.simulation import simulate


@pytest.fixture(scope="session")
def query():
    """Run SQL on a simulation's files, each of which is a table of its own name."""

    def run(folder, sql):
        with duckdb.connect(config={"threads": 1}) as connection:
            for path in folder.iterdir():
                if path.suffix != ".json" and path.stem in sql:
                    connection.execute(f"CREATE VIEW {path.stem} AS FROM '{path}'")
            return connection.execute(sql).fetchall()

    return run


@pytest.fixture(scope="session")
def town(tmp_path_factory):
    """Enough people to measure rates on, with records from 2023-07-01 through 2026-06-30."""
    folder = tmp_path_factory.mktemp("town")
    return simulate(folder, 12_000, seed=1, end=date(2026, 6, 30), file_format="parquet").folder
