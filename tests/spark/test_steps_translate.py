"""Spark can plan every step that the commands run. DuckDB does the work, so this is the quick test after an edit."""

import re
import shutil
from contextlib import closing
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import admitrisk
from admitrisk.cohorts import silent_payers
from admitrisk.cohorts.cohort import to_score
from admitrisk.cohorts.period import Period
from admitrisk.cohorts.question_files import read_question
from admitrisk.engine import DuckEngine, Steps
from admitrisk.engine.spark import SparkEngine
from admitrisk.features.sequences import count_visits
from admitrisk.store import gate, stream_counts
from admitrisk.store.gaps import Gap
from admitrisk.studies.study import open_study

OWN_QUESTION = """
title = "Back in hospital, or dead"
at = "discharge"
horizon = "60d"
claims_lag = 0
[population]
min_age = 40
payer = ["medicare", "commercial"]
without_diagnosis = ["C00-C96"]
principal = ["A00-N99"]
[outcome]
event = ["stay", "emergency", "death"]
without_diagnosis = ["S72"]
"""


@pytest.fixture
def planned(spark, monkeypatch):
    """Have Spark plan each query that DuckDB runs, over empty tables of the same shape. Yields the steps used."""
    fetch, text_of = DuckEngine.fetch, Steps.__call__
    steps, queries, shapes = set(), set(), {}

    def shadowed(method):
        def call(duck, *given, **values):
            *name, sql = given
            if "_arrow" not in sql and "read_parquet" not in sql and sql not in queries:
                queries.add(sql)
                shadow.view("planned", sql, **values)
            result = method(duck, *given, **values)
            if name and (shape := fetch(duck, f"SELECT * FROM {name[0]} LIMIT 0")) != shapes.get(name[0]):
                signed = [f.with_type(pa.int64()) if f.type == pa.uint64() else f for f in shape.schema]  # digests
                shadow.register(name[0], pa.schema(signed).empty_table())
                shapes[name[0]] = shape
            return result

        return call

    for name in ("view", "table", "fetch"):
        monkeypatch.setattr(DuckEngine, name, shadowed(getattr(DuckEngine, name)))
    monkeypatch.setattr(Steps, "__call__", lambda s, step, /, **t: steps.add((s.path, step)) or text_of(s, step, **t))
    with closing(SparkEngine(spark)) as shadow:
        yield steps


def test_every_step_is_valid_on_spark(small, on_duckdb, planned, tmp_path):
    store = shutil.copytree(small, tmp_path / "store")
    question = read_question("readmission", population="heart-failure")
    with open_study(store, question) as study:
        cohort = study.cohort(Period())
        study.inputs(cohort, only=np.arange(2), sequences=True, source="claims")
        count_visits(study.records, cohort.table, own_stay=True)
        to_score(study.records, question, date(2025, 1, 15))
        hole = Gap("ehr", "ehr", "inpatient", date(2024, 3, 1), date(2024, 4, 30), 0)
        study.records.streams.gaps.append(hole)
        study.cohort(Period())
        for kind in ("inpatient", "diagnoses"):
            study.records.streams.counts.also_told(("ehr", "ehr"), kind, [("claims", "claims")], hole.start, hole.end)
        # Only a store with two feeds of costs asks for this step.
        study.engine.view("once", gate.SQL("paid_once", costs="SELECT * FROM stored_costs", unit="person_id"))
        # Only one whose codes lack dates of their own asks for this.
        study.engine.view("dated", stream_counts.SQL("dated_by_encounter", table="diagnoses"), never=gate.NEVER)
        # And only one with a payer that sends no outcomes asks for this.
        silent_payers.leave_out_silent_payers(study.records, read_question("emergency"), "screened", [])
        study.engine.table(
            "screened", "SELECT 0 AS row_id, '' AS person_id, $day AS index_date, '' AS left_out", day=hole.end
        )
        study.engine.view("unseen", silent_payers.SQL("outside_silent_payers", screened="screened"))
    (tmp_path / "own.toml").write_text(OWN_QUESTION)
    for question in (tmp_path / "own.toml", "high-cost"):
        admitrisk.cohort(question, store=store)
    admitrisk.train("hospitalization", store=store, out=tmp_path / "model", model="paper", folds=2)
    for day in ("2025-01-15", None):
        admitrisk.score(on_duckdb.model, store=store, as_of=day, force=True)

    source = Path(admitrisk.__file__).parent
    for file in (
        source / "store" / "gate.sql",
        source / "store" / "attributes.sql",
        source / "store" / "streams.sql",
        *source.glob("cohorts/*.sql"),
        *source.glob("features/**/*.sql"),
    ):
        assert {(file, step) for step in re.findall(r"-- step: (\w+)", file.read_text())} <= planned
