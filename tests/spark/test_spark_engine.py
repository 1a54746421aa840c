"""Where the two dialects differ, a step means what it means in DuckDB. A user's session is left as it was found."""

from contextlib import closing
from datetime import date

import pyarrow as pa
import pytest

from admitrisk.engine import DuckEngine, connect, literal
from admitrisk.engine.spark import SparkEngine

NEVER = date(9999, 12, 31)
TEXTS = ["98.6", "98.6F", "1d", "0x1p3", "1_000", " 7 ", "+.5", "5.", "1e3", "1e", "inf", "", "<5", "12/8", None]
ROWS = pa.table(
    {
        "id": range(len(TEXTS)),
        "text": TEXTS,
        "n": [None, 3, None, 0, -7, *range(25_560, 25_570)],
        "day": [date(2024, 1, 31), date(2024, 2, 29), date(2023, 2, 28), None, date(1500, 1, 1)] * 3,
    }
)
MEANINGS = [
    """SELECT TRY_CAST(text AS DOUBLE), n / 365.25, id / 2, round(id + CAST(0.0000005 AS DOUBLE), 6), greatest(n, id),
        add_months(day, 1), add_months(day, -$months - $lag), add_days(day, n), days_between(day, $never),
        add_days($never, 90) > day, add_days($nothing, 1), day < $nothing, coalesce($nothing, text), md5(text),
        split_part('a:b', ':', 2), $yes AND n > 0, round(n / 8, 2), hash(id, text) >= 0
    FROM t ORDER BY id""",
    "SELECT id, row_number() OVER (ORDER BY n DESC, id) FROM t ORDER BY n, id",
    "SELECT min_by(n, id), max_by(text, id), max_by(id, n), max_by(text, (id % 2, id)), count_if(n > 0) FROM t",
    "WITH t AS (SELECT * REPLACE (id + 1 AS id) FROM t) SELECT * FROM t ORDER BY id",
    "SELECT * FROM t QUALIFY row_number() OVER (PARTITION BY day ORDER BY id) = 1 ORDER BY id",
    "SELECT * FROM (SELECT n, id FROM t UNION ALL BY NAME SELECT id + 100 AS id, text FROM t) u ORDER BY id",
]
CONTRARY = {"spark.sql.ansi.enabled": "false", "spark.sql.parser.escapedStringLiterals": "true"}


@pytest.fixture
def engine(spark):
    with closing(SparkEngine(spark)) as engine:
        yield engine


@pytest.fixture(params=[{}, CONTRARY], ids=["usual settings", "contrary settings"])
def any_engine(request, spark):
    session = spark.newSession()
    for key, value in request.param.items():
        session.conf.set(key, value)
    with closing(SparkEngine(session)) as engine:
        yield engine


def values(engine, sql, **bound):
    return [column.to_pylist() for column in engine.fetch(sql, **bound).columns]


def test_a_step_means_the_same_on_both_engines(any_engine):
    bound = {"months": 12, "lag": -3, "never": NEVER, "nothing": None, "yes": True}
    with closing(DuckEngine(connect())) as duck:
        for each in (duck, any_engine):
            each.register("t", ROWS)
        for sql in MEANINGS:
            assert values(any_engine, sql, **bound) == values(duck, sql, **bound), sql


def test_bound_text_stays_text(any_engine):
    texts = ["O'Neil", "a\\", "\\' OR true --", "${env:HOME}", "$other", ":other", "{other}", "Cañon\n", ""]
    bound = {f"text_{chr(97 + at)}": text for at, text in enumerate(texts)}
    any_engine.view("v", "SELECT " + ", ".join(f"${name} AS {name}" for name in bound), other=1, **bound)
    assert any_engine.fetch("FROM v").to_pylist() == [bound]
    assert values(any_engine, f"SELECT {', '.join(map(literal, texts))}") == [[text] for text in texts]


def test_a_table_keeps_its_rows_and_a_view_follows_a_replaced_table(engine):
    engine.table("a", "SELECT 1 AS n")
    engine.table("kept", "FROM a")
    engine.view("following", "FROM a")
    engine.table("a", "SELECT n + 1 AS n FROM a")
    assert values(engine, "SELECT k.n, following.n AS m FROM kept k, following") == [[1], [2]]


def test_a_users_session_keeps_its_own_tables_and_none_of_ours(spark):
    def state():
        views = [row.viewName for row in spark.sql("SHOW VIEWS").collect()]
        return views, set(spark.sparkContext._jsc.getPersistentRDDs()), spark.conf.getAll

    theirs = spark.range(3).cache()
    theirs.createOrReplaceTempView("persons")
    assert theirs.count() == 3
    before = state()
    with closing(SparkEngine(spark)) as engine:
        engine.adopt("given", theirs.toDF("n"))
        for _ in range(2):
            engine.table("persons", "SELECT n + 10 AS id FROM given")
        assert values(engine, "SELECT min(id) FROM persons") == [[10]]
        assert spark.table("persons").first().id == 0
    assert state() == before
    spark.catalog.dropTempView("persons")
