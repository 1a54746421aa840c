"""The DuckDB engine's ways of going faster give what the plain way gives."""

import threading
from contextlib import closing

import duckdb
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from admitrisk.engine import DuckEngine, connect, fetch_rows
from admitrisk.engine.parquet_writer import ROW_GROUP, write_parquet

ENDLESS = "SELECT count(*) FROM range(1000000000000000) r(n) WHERE n % 7 = 1"


@pytest.fixture
def engine():
    with closing(DuckEngine(connect(memory="6GB"))) as engine:
        yield engine


def test_pieces_of_work_run_at_once_and_share_their_tables(engine):
    both = threading.Barrier(2)

    def make(name):
        both.wait(60)
        engine.table(name, "SELECT $word AS word", word=name)
        return name.upper()

    assert engine.side_by_side(make, ["a", "b"]) == ["A", "B"]
    assert fetch_rows(engine, "FROM a UNION ALL FROM b") == [("a",), ("b",)]


def test_a_small_budget_runs_one_query_at_a_time():
    with closing(DuckEngine(connect(memory="2GB"))) as engine:
        assert set(engine.side_by_side(lambda _: threading.current_thread(), [1, 2])) == {threading.current_thread()}


def test_the_first_piece_in_order_gives_the_error_even_if_it_fails_last(engine):
    failed = threading.Event()

    def fail(name):
        failed.set() if name == "second" else failed.wait(60)
        raise ValueError(name)

    with pytest.raises(ValueError, match="first"):
        engine.side_by_side(fail, ["first", "second"])


def test_an_error_stops_the_other_work_even_between_its_queries(engine):
    started, failed = threading.Event(), threading.Event()

    def work(name):
        if name == "bad":
            started.wait(60)
            failed.set()
            raise ValueError(name)
        started.set()
        failed.wait(60)
        sum(range(10**7))
        engine.fetch(ENDLESS)

    with pytest.raises(ValueError, match="bad"):
        engine.side_by_side(work, ["bad", "endless"])
    assert fetch_rows(engine, "SELECT 1") == [(1,)]


@pytest.mark.parametrize(("values", "again"), [([], []), ([1], []), ([3, 1, 3, 2, 3, 1], [1, 3])])
def test_each_repeated_digest_is_kept_once(engine, values, again):
    engine.table("given", "SELECT unnest(CAST($values AS INTEGER[])) AS n", values=values)
    engine.repeated("again", "SELECT hash(n) AS digest FROM given")
    found = "SELECT n FROM (SELECT DISTINCT n FROM given) JOIN again ON digest = hash(n) ORDER BY n"
    assert fetch_rows(engine, found) == [(n,) for n in again]


def test_rows_are_written_in_their_order_whatever_the_file_is_called(engine, tmp_path):
    path, rows = tmp_path / "~[é] %3A.parquet", 3 * ROW_GROUP + 1
    assert write_parquet(engine.db, f"FROM range({rows}) r(n)", path) == rows
    with path.open("rb") as file:
        assert pq.read_table(file)["n"].to_pylist() == list(range(rows))


def test_rows_by_year_are_all_there_and_no_row_group_mixes_years(engine, tmp_path):
    path, rows = tmp_path / "rows.parquet", 5 * ROW_GROUP
    day = "([DATE '2024-12-31', DATE '2025-01-01', DATE '2025-01-02', DATE '9999-12-31', NULL])[n % 5 + 1]"
    assert write_parquet(engine.db, f"SELECT n, {day} AS day FROM range({rows}) r(n)", path, "day") == rows
    file = pq.ParquetFile(path)
    groups = [file.read_row_group(n) for n in range(file.num_row_groups)]
    assert sorted(n for group in groups for n in group["n"].to_pylist()) == list(range(rows))
    assert all(len(pc.year(group["day"]).unique()) == 1 for group in groups)
    assert all(group["n"].to_pylist() == sorted(group["n"].to_pylist()) for group in groups)


def test_an_error_late_in_the_rows_is_still_the_querys(engine, tmp_path):
    sql = f"SELECT CASE WHEN n = {20 * ROW_GROUP} THEN error('bad row') END FROM range({21 * ROW_GROUP}) r(n)"
    with pytest.raises(duckdb.Error, match="bad row"):
        write_parquet(engine.db, sql, tmp_path / "rows.parquet")
