"""Reasons are terms that raise a person's risk, said once, in the words of their own codes and with dates."""

import re
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from stories import table

import admitrisk
from admitrisk.codes import CodeBook, Sensitive, diagnosis_words
from admitrisk.codes.tables import compiled, editable
from admitrisk.cohorts.cohort import to_score
from admitrisk.cohorts.question_files import read_question
from admitrisk.features.inputs import Matrix
from admitrisk.lists import history, reason_words
from admitrisk.lists.risks import risks
from admitrisk.lists.run_reasons import RunReasons
from admitrisk.studies.study import open_study

DAY = date(2025, 7, 1)
# What each feature adds to the log-odds of anyone who has it.
WEIGHTS = {
    **{"age": 0.9, "sex:female": 0.3, "payer:medicare": 0.3, "count:outpatient": 0.5, "ccs:256": 0.5},
    **{"count:inpatient": 0.8, "since:emergency": 0.4, "inpatient:6-12m": -1, "stay:days": 0.3, "count:hcc": 0.2},
    **{"ccs:108": 0.5, "ccs:127": 0.3, "charlson:lung": 0.3, "ccs:122": 0.29, "ccs:653": 0.4, "ccs:84": 0.3},
    **{"ccs:5": 3, "ccs:660": 0.7, "ccs:53": 0.2, "ccs:97": 0.3, "drug:Loop Diuretic": 0.25},
    "answer:self-rated health:poor": 0.4,
    **{"value:sodium": 0.3, "value:creatinine": 0.35, "value:heart-rate": 0.3, "value:ferritin": 0.5},
}
STORIES = {
    "encounters": """person_id,encounter_id,setting,start_date,end_date
        heart,h1,inpatient,2025-03-01,2025-03-03
        heart,h2,emergency,2025-06-09,2025-06-09
        heart,h3,inpatient,2025-06-10,2025-06-16
        lungs,l1,emergency,2025-04-02,2025-04-02
        lungs,l2,emergency,2025-05-20,2025-05-20
        lungs,l3,outpatient,2025-06-01,2025-06-01
        hiv,v1,emergency,2024-08-01,2024-08-01
        hiv-lately,v2,emergency,2025-06-01,2025-06-01
        drinks,d1,inpatient,2025-06-20,2025-06-22
        long-ago,a1,inpatient,2024-09-01,2024-09-02""",
    "diagnoses": """person_id,encounter_id,code,system,date,rank
        heart,h1,J18.9,icd10,2025-03-01,1
        heart,h3,I50.23,icd10,2025-06-10,1
        heart,,I50.22,icd10,2025-06-25,
        lungs,l2,R07.9,icd10,2025-05-20,1
        lungs,l3,J44.9,icd10,2025-06-01,1
        lungs,l3,Z00.00,icd10,2025-06-01,2
        lungs,,J44.1,icd10,2025-07-01,
        drinks,d1,F10.239,icd10,2025-06-20,1
        drinks,d1,E86.0,icd10,2025-06-20,2
        mixed,,I42.0,icd10,2025-02-03,
        mixed,,I42.6,icd10,2025-06-03,
        only,,I42.6,icd10,2025-06-03,
        hiv,,B20,icd10,2025-05-05,
        hiv,,E78.5,icd10,2025-05-05,
        sober,,F10.21,icd10,2025-05-05,
        sober,,E78.5,icd10,2025-05-05,
        hiv-lately,,B20,icd10,2025-05-05,
        lipids,,E78.5,icd10,2025-05-05,
        forgets,,F03.92,icd10,2025-01-15,
        forgets,,G43.829,icd10,2025-01-16,""",
    "medications": "person_id,date,name\nresults,2025-06-04,Lasix 40 mg",
    "measurements": """person_id,date,name,value,unit
        results,2025-03-01,sodium,125,mmol/L
        results,2025-06-02,sodium,139,mmol/L
        results,2025-05-07,creatinine,186,umol/L
        results,2025-06-02,creatinine,hemolysed,
        results,2025-06-02,ferritin,80,ng/mL
        asked,2025-02-02,self-rated health,good,
        asked,2025-04-15,self-rated health,Poor,
        child,2025-06-02,heart rate,120,/min""",
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    tables = {name: table(text) for name, text in STORIES.items()}
    ids = sorted({person.strip() for each in tables.values() for person in each["person_id"]})
    people = "".join(f"\n{each},{2022 if each == 'child' else 1940}-01-01,female" for each in ids)
    cover = "".join(f"\n{each},2022-01-01,Medicare" for each in ids)
    tables |= {
        "people": table("person_id,birth_date,sex" + people),
        "coverage": table("person_id,start_date,payer" + cover),
    }
    tables["encounters"] = table(STORIES["encounters"] + "\nchild,c,outpatient,2023-01-01,2023-01-01")
    admitrisk.load(tables, store=(folder := tmp_path_factory.mktemp("reasons") / "store"))
    return folder


def explain(inputs):
    values = inputs.features.values.copy()
    values.data = np.array([WEIGHTS.get(name, 0.0) for name in inputs.features.names])[values.indices]
    return Matrix(values, inputs.features.names)


def scored(store, question):
    model = SimpleNamespace(needs_sequences=False, predict=lambda _: 0.1, model=SimpleNamespace(explain=explain))
    with open_study(store, read_question(question)) as study:
        found = risks(study, model, to_score(study.records, study.question, DAY))

    def said(unmask=False, sensitive=None):
        lines, _ = RunReasons(found.reasons, sensitive or Sensitive.load()).lines(unmask)
        return dict(zip(found.rows["person_id"], lines.to_pylist(), strict=True))

    return said


@pytest.fixture(scope="module")
def said(store):
    return scored(store, "hospitalization")


def test_an_admission_takes_in_the_condition_that_it_was_for_and_the_visit_that_led_to_it(said):
    assert said()["heart"] == (
        "2 admissions, the latest for flare-up of systolic heart failure (10 Jun 2025); pneumonia (noted 1 Mar 2025)"
    )


def test_a_condition_is_said_once_by_its_latest_known_code_and_routine_care_not_at_all(said):
    assert said()["lungs"] == "2 emergency visits, the latest for chest pain (20 May 2025); COPD (noted 1 Jun 2025)"


def test_age_sex_payer_and_a_topic_that_lowers_the_risk_on_balance_are_no_reasons(said):
    assert said()["long-ago"] == ""


def test_a_result_is_given_only_if_it_is_known_to_be_abnormal(said):
    assert said()["results"] == "Creatinine high at 2.1 mg/dL (7 May 2025); prescribed furosemide (4 Jun 2025)"
    assert said().get("child", "") == ""


def test_an_answer_has_its_date(said):
    assert said()["asked"] == "Self-rated health: poor (15 Apr 2025)"


def test_a_sensitive_cause_of_admission_is_left_unsaid_and_no_other_code_stands_in(said):
    assert said()["drinks"] == "Admission (20 Jun 2025)"
    assert "dmission for alcohol withdrawal (20 Jun 2025)" in said(unmask=True)["drinks"]


def test_neither_words_nor_date_come_from_a_sensitive_code(said):
    assert said()["mixed"] == "Dilated cardiomyopathy (noted 3 Feb 2025)"
    assert said()["only"] == ""
    assert said(unmask=True)["only"] == "Alcoholic cardiomyopathy (noted 3 Jun 2025)"
    # Neither code is sensitive, but their titles say "psychotic" and "menstrual".
    assert said()["forgets"] == "Dementia (noted 15 Jan 2025); headache or migraine (noted 16 Jan 2025)"


def test_masking_does_not_promote_a_trifle(said):
    assert (said()["lipids"], said()["hiv"]) == ("High blood lipids (noted 5 May 2025)", "")
    assert said()["hiv-lately"] == "Emergency visit (1 Jun 2025)"
    assert said()["sober"] == "" and "high blood lipids" in said(unmask=True)["sober"]
    assert said(unmask=True)["hiv"] == "HIV (noted 5 May 2025)"


def test_a_code_or_word_that_is_listed_after_the_run_is_masked_in_it(said, tmp_path):
    (tmp_path / "own.toml").write_text('[own]\nicd10 = ["I50.23"]\nwords = ["furosemide"]')
    found = said(sensitive=Sensitive.load(tmp_path / "own.toml"))
    assert (found["heart"], found["results"]) == (
        "",
        "Creatinine high at 2.1 mg/dL (7 May 2025)",
    )


def test_a_discharge_tells_its_own_stay_from_earlier_ones(store):
    said = scored(store, "readmission")()
    assert said["heart"] == (
        "Stay of 6 nights for flare-up of systolic heart failure; earlier admission for pneumonia (1 Mar 2025)"
    )
    assert said["drinks"] == ""


def test_runs_of_format_1_show_the_reasons_that_they_kept():
    for path in (Path(__file__).parents[1] / "released/format-1/store/worklist/runs").iterdir():
        reasons = RunReasons(history.SavedRun.open(path).table(), Sensitive.load())
        lines = reasons.lines(unmask=True)[0].to_pylist()
        assert any(lines)
        assert all(line.startswith(reasons.of_row(row, unmask=True)[0][1]) for row, line in enumerate(lines) if line)


def test_no_code_that_is_shown_has_words_that_should_not_be():
    sensitive, book = Sensitive.load(), CodeBook()
    telling = re.compile(
        r"(?i)\balcohol|pregnan|sexual|suicid|self-harm|\bhiv|psych|\bopi[oa]|chlamyd|\brape|assault|abuse"
    )
    for system in ("icd10", "icd9"):
        codes = [code for code, title in compiled(f"{system}_descriptions").items() if telling.search(title)]
        shown = [code for code in codes if not sensitive.code("diagnoses", system, code)]
        said = [reason_words.diagnosis_words(system, code, book, sensitive, hidden=False) for code in shown]
        assert shown and [words for words in said if words and telling.search(words)] == []


def test_codes_have_short_words_and_ranges_are_of_known_tests():
    assert diagnosis_words("icd10", "C73") == "Cancer of the thyroid gland"
    assert diagnosis_words("icd10", "R5383") == "Fatigue"
    assert diagnosis_words("icd10", "S72001A") == diagnosis_words("icd9", "8208") == "Hip fracture"
    assert diagnosis_words("icd9", "4271") == "Paroxysmal ventricular tachycardia"
    assert diagnosis_words("snomed", "42343007") is None
    assert editable("reference_ranges").keys() <= editable("measurements").keys()
