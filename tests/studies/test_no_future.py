"""Facts known on or after the index date change no feature and no score."""

import random
import shutil
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pytest

import admitrisk
from admitrisk.codes import Sensitive
from admitrisk.cohorts.cohort import to_score
from admitrisk.cohorts.period import Period
from admitrisk.cohorts.question_files import read_question
from admitrisk.lists.risks import risks
from admitrisk.lists.run_reasons import RunReasons
from admitrisk.store import Store
from admitrisk.store.schema import PLAIN
from admitrisk.studies.study import open_study

DAY = date(2025, 1, 15)
QUESTIONS = {
    "readmission": read_question("readmission"),
    "heart failure": read_question("hospitalization", population="heart-failure"),
}


def the_future(store, seed):
    """Care from DAY on, old care that is told from DAY on, and corrections and cancellations of what is stored."""
    dice = random.Random(seed)
    with Store(store).engine() as engine:
        people = engine.db.sql("SELECT DISTINCT person_id FROM stored_people ORDER BY 1").df()["person_id"].tolist()
        old = engine.db.sql(
            """SELECT person_id, encounter_id, source, setting, start_date, end_date FROM stored_encounters
            WHERE encounter_id IS NOT NULL AND start_date < $day AND end_date IS NOT NULL ORDER BY ALL""",
            params={"day": DAY},
        ).df()
        details = engine.db.sql("SELECT person_id, birth_date FROM stored_people ORDER BY ALL").df()
        spans = engine.db.sql("SELECT person_id, source, payer, start_date FROM stored_coverage ORDER BY ALL").df()

    def told_late(rows):
        return rows.sample(600, replace=len(rows) < 600, random_state=dice.randrange(999)).assign(
            known_date=[late() for _ in range(600)]
        )

    def late():
        return DAY + timedelta(dice.choice([0, 0, 1, 40]))

    def fact():
        source, past = dice.choice(["ehr", "claims"]), DAY - timedelta(dice.randrange(1, 400))
        # Told late; or happening late, whatever is said of it; or a claim that the lag holds back.
        day, known = dice.choice([(past, late()), (late(), None), (late(), past)])
        if source == "claims" and dice.random() < 0.3:
            day, known = dice.choice([date(2024, 10, 15), DAY - timedelta(1)]), None
        return {"person_id": dice.choice(people), "source": source, "known_date": known, "date": day}

    def many(**choices):
        return pd.DataFrame(
            [fact() | {key: dice.choice(values) for key, values in choices.items()} for _ in range(1500)]
        )

    revised = old.sample(3000, random_state=seed)
    revised = revised.assign(known_date=[late() for _ in revised.index], cancelled=np.arange(3000) % 2 == 0, drg="807")
    fresh = many(setting=["inpatient", "emergency", "outpatient"], obstetric=[True, False]).rename(
        columns={"date": "start_date"}
    )
    recoded = revised[["person_id", "encounter_id", "source", "known_date"]].assign(code="C78.00", rank=1)
    corrected = {"birth_date": ["1931-02-03", "2015-01-01"] * 300, "sex": "other", "clinic": "Moved"}
    corrected |= {"death_date": [None, None, "2024-11-01"] * 200, "deceased": [True, None, None, None, None] * 120}
    tables = {
        "encounters": [fresh.assign(end_date=fresh["start_date"]), revised.assign(setting="inpatient")],
        "diagnoses": [many(code=["I50.9", "D57.1", "Z68.41", "F17.210", "A00.1"]), recoded],
        "procedures": [many(code=["0SRC0J9", "5A1D70Z"])],
        "medications": [many(name=["furosemide", "insulin glargine"])],
        "measurements": [many(name=["bmi", "2951-2", "brand new"], value=[15, 55, "poor", "yes"])],
        "attributes": [
            many(name=["lives alone", "smoking", "bmi", "adi"], value=["yes", 41, "high"], end_date=[None, DAY])
            .rename(columns={"date": "start_date"})
            .query("source == 'ehr'"),  # no lag holds an attribute back
            told_late(details).drop(columns="birth_date").assign(name="homeless", value="yes"),
        ],
        "costs": [many(amount=[-50, 90000]), recoded.drop(columns=["code", "rank"]).assign(amount=70000)],
        "people": [
            told_late(details).assign(**corrected),
            told_late(details).assign(person_id=lambda f: "new" + f.person_id),
        ],
        "coverage": [
            told_late(spans).assign(end_date="2023-01-31"),
            told_late(spans).assign(payer="Medicaid, backdated"),
        ],
    }
    assert tables.keys() == PLAIN.keys()
    return {name: pd.concat(frames, ignore_index=True) for name, frames in tables.items()}


@pytest.fixture(scope="module", params=[1, 2])
def told_more(request, simulated, tmp_path_factory):
    store = shutil.copytree(simulated, tmp_path_factory.mktemp("future") / "store")
    admitrisk.load(the_future(simulated, request.param), store=store, force=True)  # many birth dates change
    return store


def entries(matrix):
    values = matrix.values.tocoo()
    return sorted(zip(values.row, np.array(matrix.names)[values.col], values.data, strict=True))


def seen(store, question, as_of=DAY):
    with open_study(store, QUESTIONS[question]) as study:
        cohort = to_score(study.records, study.question, as_of)
        inputs = study.inputs(cohort, sequences=True)
        groups = study.store.details(study.engine, cohort.rows).to_csv()
    visits = inputs.sequences
    return (
        list(cohort.rows["person_id"]),
        groups,
        entries(inputs.features),
        entries(visits.visits),
        list(visits.offsets),
    )


@pytest.fixture(scope="module")
def untold(simulated):
    """What a function finds in the store that was told nothing more, worked out once for every future."""
    return cache(lambda look, *arguments: look(simulated, *arguments))


@pytest.mark.parametrize("question", QUESTIONS)
def test_no_row_feature_or_visit_changes(untold, told_more, question):
    before = untold(seen, question)
    assert len(before[0]) > 5
    assert seen(told_more, question) == before


@pytest.fixture(scope="module")
def scored(trained):
    def score(store, as_of):
        with trained.model.study(store) as study:
            found = risks(study, trained.model, to_score(study.records, study.question, as_of))
            features = study.inputs(found.cohort).features
        said = RunReasons(found.reasons, Sensitive.load()).lines(unmask=True)[0].to_pylist()
        return found.rows.assign(reasons=said).set_index("person_id")[["risk", "reasons"]], entries(features)

    return score


def test_no_score_or_reason_changes_until_the_next_day(untold, told_more, scored):
    (before, features), (after, features_after) = untold(scored, DAY), scored(told_more, DAY)
    assert features_after == features
    pd.testing.assert_frame_equal(after, before, check_exact=True)
    assert scored(told_more, DAY + timedelta(1))[1] != untold(scored, DAY + timedelta(1))[1]


def test_a_row_has_the_same_features_in_training_as_in_scoring(simulated):
    question = read_question("hospitalization")
    with open_study(simulated, question) as study:
        cohort = study.cohort(Period.of(question, ["2024-03-01", "2024-06-01"]))
        learning = study.inputs(cohort).features
        scoring = study.inputs(listed := to_score(study.records, question, date(2024, 6, 1))).features
    ours = np.flatnonzero(cohort.rows["index_date"] == "2024-06-01")
    theirs = pd.Index(listed.rows["person_id"]).get_indexer(cohort.rows["person_id"].iloc[ours])
    assert entries(learning.take(ours)) == entries(scoring.take(theirs))
