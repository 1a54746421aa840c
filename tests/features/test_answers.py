"""Answers in words, attributes and social needs, from a load to the features."""

import shutil

import pytest
from stories import Site

import admitrisk
from admitrisk import codes
from admitrisk.features.catalogue import feature

DAYS = ("2023-01-01", "2024-01-01")
VISITS = "person_id,setting,start_date\n" + "".join(f"{each},outpatient,2022-03-01\n" for each in "abcdefg")


def said(site, *days):
    """By row, its features that come from answers, attributes and needs."""
    kinds = ("answer:", "level:", "value:", "need:", "smoking:current")
    found = site.features(*(days or DAYS))
    return {row: {name: value for name, value in each.items() if name.startswith(kinds)} for row, each in found.items()}


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("answers"))
    result = site.load(
        encounters=VISITS,
        measurements="""
            person_id,date,name,value,known_date
            a,2023-03-01,Self-Rated Health,Good,
            a,2023-10-01,self-rated health,5 - POOR,
            a,2023-11-01,self-rated health,Declined,
            a,2023-12-01,self-rated health,Fair,2024-01-01
            b,2022-12-31,housing flag,Y,
            b,2023-05-01,cannot afford,Food,
            b,2023-05-01,cannot afford,Rent,
            b,2023-05-01,falls,no,
            b,2023-05-01,falls,TRUE,
            c,2023-05-01,wellness,Lives with her sister Mary since her husband Tom died in May,
            c,2023-05-01,Nurse comment,tearful,
            c,2023-05-01,PatientRace,2,
            c,2023-05-01,q7,White,
            d,2023-05-01,q7,Not Hispanic or Latino,
            d,2023-05-01,eGFR African American,>60,
        """,
        attributes="""
            person_id,name,value,start_date,end_date
            e,ADI,87,2010-01-01,
            e,smoker,Y,,
            f,housing,own home,2010-01-01,
            f,housing,shelter,2022-06-01,2023-01-01
            f,lives alone,yes,2024-01-01,
        """,
        diagnoses="person_id,date,code\ng,2023-05-01,Z59.01\ng,2023-05-01,Z59.41\ng,2023-05-01,Z59.9",
    )
    return result, said(site)


def test_the_latest_answer_that_was_known_counts_and_has_its_place_on_the_scale(loaded):
    assert loaded[1]["a 2024-01-01"] == {"answer:self-rated health:poor": 1, "level:self-rated health": 5}


def test_an_answer_ages_out_and_a_question_may_take_several(loaded):
    assert loaded[1]["b 2023-01-01"] == {"answer:housing flag:yes": 1}
    assert set(loaded[1]["b 2024-01-01"]) == {
        "answer:cannot afford:food",
        "answer:cannot afford:rent",
        "answer:falls:yes",
    }


def test_notes_and_race_give_no_feature_and_are_counted(loaded):
    result, found = loaded
    assert found["c 2024-01-01"] == {}
    assert list(found["d 2024-01-01"].values()) == [60]
    counted = " ".join(f"{count} {text}" for text, count in result.oddities.items())
    assert "3 rows of measurements give race or ethnicity" in counted
    assert "3 rows of measurements hold free text or no answer" in counted


def test_an_attribute_never_ages_out(loaded):
    assert loaded[1]["e 2024-01-01"] == {"value:adi": 87, "smoking:current": 1}


def test_an_attribute_holds_through_its_last_day_and_what_it_replaced_does_not_return(loaded):
    assert loaded[1]["f 2023-01-01"] == {"answer:housing:shelter": 1}
    assert loaded[1]["f 2024-01-01"] == {}


def test_z_codes_state_social_needs(loaded):
    assert set(loaded[1]["g 2024-01-01"]) == {"need:homeless", "need:food"}
    assert feature("need:food").label == "Not enough food"


@pytest.mark.parametrize("row", ["Race,White", "ethnic_group,3", "56051-6,No", "background,Black or African American"])
def test_race_is_refused_as_an_attribute(site, row):
    with pytest.raises(admitrisk.InputError, match="Make it a column of people"):
        site.load(attributes=f"person_id,name,value\na,{row}")


def test_each_delivery_of_attributes_changes_only_what_came_after_it(site, tmp_path):
    def deliver(received, *rows):
        text = "\n".join(["person_id,name,value,start_date,end_date", *rows])
        site.load(attributes=text, received=received, replace=True, force=True)

    def of_a(site):
        return [sorted(each.items()) for row, each in sorted(said(site, *days).items()) if row.startswith("a ")]

    days = ("2023-01-01", "2023-07-01", "2024-01-01", "2024-07-01")
    site.load(encounters=VISITS, attributes="person_id,name,value,start_date\na,adi,40,\na,lives alone,Y,2020-01-01")
    deliver("2023-01-01", "a,adi,90,,", "a,lives alone,Y,2020-01-01,2021-01-01")
    deliver("2023-09-01", "a,adi,40,,")
    deliver("2024-02-01", "b,adi,10,,")
    told = [[("answer:lives alone:yes", 1), ("value:adi", 40)], [("value:adi", 90)], [("value:adi", 40)], []]
    assert of_a(site) == told

    for kind in ("tables", "meds"):
        admitrisk.export(kind, store=site.store, out=tmp_path / kind)
        admitrisk.load(tmp_path / kind, store=(again := Site(tmp_path / f"from-{kind}")).store)
        assert of_a(again) == told

    admitrisk.undo(store=site.store)
    assert of_a(site)[-1] == [("value:adi", 40)]


def test_attributes_that_come_with_a_feeds_history_are_history_too(site):
    site.load(
        attributes="person_id,name,value,start_date\na,adi,40,2020-01-01", encounters=VISITS, received="2024-06-01"
    )
    assert said(site, "2024-01-01")["a 2024-01-01"] == {"value:adi": 40}


def test_attributes_are_masked_in_an_export_and_go_when_a_person_is_forgotten(site, tmp_path):
    rows = "a,lives alone,yes\na,partner violence,yes\na,housing,methadone hostel\nb,lives alone,no"
    site.load(encounters=VISITS, attributes=f"person_id,name,value\n{rows}")
    admitrisk.forget("b", store=site.store)
    assert admitrisk.export("tables", store=site.store, out=tmp_path / "out").masked["attributes"] == 2
    (row,) = (tmp_path / "out" / "attributes.csv").read_text().splitlines()[1:]
    assert row.startswith("a,lives alone,yes")


@pytest.mark.parametrize(
    ("name", "masked"),
    [
        ("answer:self-rated health:poor", False),
        ("answer:71802-3:homeless", False),
        ("answer:self-rated mental health:poor", True),
        ("level:self-rated mental health", True),
        ("answer:cows:severe", True),
        ("answer:admission type:psychiatric", True),
        ("answer:housing:snomed 123456", True),
    ],
)
def test_an_answer_is_masked_unless_its_question_and_its_words_are_harmless(name, masked):
    assert feature(name).is_sensitive(codes.Sensitive.load()) is masked


def test_attributes_loaded_once_are_no_broken_feed(simulated, tmp_path):
    site = Site(tmp_path)
    shutil.copytree(simulated, site.store, ignore=shutil.ignore_patterns("worklist"))
    before = admitrisk.check(store=site.store).findings
    people = admitrisk.cohort("hospitalization", store=site.store).rows["person_id"].unique()
    rows = "".join(f"{person},adi,50,2023-0{n % 6 + 1}-15\n" for n, person in enumerate(people))
    site.load(attributes=f"person_id,name,value,start_date\n{rows}", feed="census")
    assert admitrisk.check(store=site.store).findings == before
