"""When a fact becomes visible."""

import pytest

import admitrisk
from admitrisk import InputError
from admitrisk.engine import literal
from admitrisk.store import Store
from admitrisk.store.gate import Gate
from admitrisk.store.schema import CODED

VISIT = "person_id,setting,start_date\na,outpatient,2020-01-01"
CLAIM = "person_id,encounter_id,setting,start_date,end_date\na,c1,emergency,2024-01-10,2024-01-10"


def days(site, feature, *index_dates, **options):
    return [row.split()[1] for row in site.seen(feature, *index_dates, **options)]


def test_an_ehr_fact_is_visible_from_the_next_day_for_twelve_months(site):
    site.load(encounters=VISIT, diagnoses="person_id,date,code\na,2023-06-30,I50.9")
    assert days(site, "hcc:130", "2023-06-30", "2023-07-01", "2024-06-30", "2024-07-01") == ["2023-07-01", "2024-06-30"]


def test_a_claim_is_visible_after_three_months_until_fifteen(site):
    site.load(source="claims", encounters=VISIT, diagnoses="person_id,date,code\na,2023-04-01,I50.9")
    dates = ("2023-07-01", "2023-07-02", "2024-07-01", "2024-07-02")
    assert days(site, "hcc:130", *dates) == ["2023-07-02", "2024-07-01"]
    assert days(site, "hcc:130", *dates, claims_lag=0) == ["2023-07-01", "2023-07-02"]


def test_the_codes_of_a_stay_wait_for_discharge_whatever_their_known_date(site):
    site.load(
        encounters="person_id,encounter_id,setting,start_date,end_date,known_date\na,1,inpatient,2023-12-28,2024-01-06,2023-12-28",
        diagnoses="person_id,encounter_id,date,code,known_date\na,1,2023-12-28,I50.9,2023-12-28",
    )
    before, after = site.features("2024-01-06", "2024-01-07").values()
    assert "inpatient:0-1m" in before
    assert not {"hcc:130", "count:inpatient-days"} & before.keys()
    assert (after["hcc:130"], after["count:inpatient-days"]) == (1, 9)


def test_nothing_is_known_before_it_happens(site):
    site.load(encounters=VISIT, diagnoses="person_id,date,code,known_date\na,2024-03-01,I50.9,2024-01-01")
    assert days(site, "hcc:130", "2024-03-01", "2024-03-02") == ["2024-03-02"]


def test_a_code_with_no_source_takes_that_of_its_encounter(site):
    site.load(
        encounters="person_id,encounter_id,source,setting,start_date\na,c1,claims,emergency,2024-01-10",
        diagnoses="person_id,encounter_id,date,code,source\na,c1,2024-01-10,I50.9,\na,,2024-01-10,I10,ehr",
    )
    assert days(site, "hcc:130", "2024-02-01", "2024-04-11") == ["2024-04-11"]


def test_a_later_delivery_dates_its_new_facts_and_not_its_repeats(site):
    site.load(encounters=VISIT)
    site.load(received="2024-03-01", diagnoses="person_id,date,code\na,2024-01-10,I50.9")
    site.load(received="2024-05-01", diagnoses="person_id,date,code\na,2024-01-10,I50.9\na,2024-01-10,E11.9")
    site.load(diagnoses="person_id,date,code\na,2024-01-10,E11.9")
    dates = ("2024-03-01", "2024-03-02", "2024-05-02")
    assert days(site, "hcc:130", *dates) == ["2024-03-02", "2024-05-02"]
    assert days(site, "hcc:21", *dates) == ["2024-05-02"]


def test_a_repeat_that_was_known_earlier_moves_the_date_back(site):
    site.load(encounters=VISIT, diagnoses="person_id,date,code,known_date\na,2024-01-10,I50.9,2024-05-01")
    site.load(received="2024-03-01", diagnoses="person_id,date,code\na,2024-01-10,I50.9")
    assert days(site, "hcc:130", "2024-03-01", "2024-03-02") == ["2024-03-02"]


def test_a_feeds_first_load_can_only_make_facts_known_earlier(site):
    site.load(
        source="claims",
        received="2024-06-01",
        encounters=VISIT,
        diagnoses="person_id,date,code\na,2023-10-10,I50.9\na,2024-05-20,E11.9",
    )
    assert days(site, "hcc:130", "2024-01-10", "2024-01-11") == ["2024-01-11"]
    assert days(site, "hcc:21", "2024-06-01", "2024-06-02") == ["2024-06-02"]


def test_a_claim_is_replaced_and_then_cancelled(site):
    site.load(
        source="claims",
        encounters="""
        person_id,encounter_id,setting,start_date,known_date,cancelled
        a,c1,emergency,2024-01-10,2024-06-05,true
        a,c1,emergency,2024-01-10,2024-02-05,false
        a,c1,emergency,2024-01-10,2024-04-05,false
        """,
        diagnoses="person_id,encounter_id,code,known_date\na,c1,I50.9,2024-02-05\na,c1,E11.9,2024-04-05",
    )
    found = site.features("2024-04-05", "2024-04-06", "2024-06-06")
    assert [sorted({"hcc:130", "hcc:21", "count:emergency"} & names.keys()) for names in found.values()] == [
        ["count:emergency", "hcc:130"],
        ["count:emergency", "hcc:21"],
        [],
    ]


def test_a_claim_sent_again_with_fewer_codes_is_a_new_version(site):
    site.load(source="claims", encounters=CLAIM, diagnoses="person_id,encounter_id,code\na,c1,I50.9\na,c1,E11.9")
    site.load(
        source="claims", received="2024-06-05", encounters=CLAIM, diagnoses="person_id,encounter_id,code\na,c1,E11.9"
    )
    assert days(site, "hcc:130", "2024-06-05", "2024-06-06") == ["2024-06-05"]
    assert days(site, "hcc:21", "2024-06-05", "2024-06-06") == ["2024-06-05", "2024-06-06"]


def test_a_claim_only_restated_at_a_later_date_keeps_its_codes(site):
    header = "person_id,encounter_id,setting,start_date,known_date\n"
    site.load(
        source="claims",
        encounters=header + "a,c1,emergency,2024-01-10,2024-02-05\na,c1,emergency,2024-01-10,2024-03-05",
        diagnoses="person_id,encounter_id,code,known_date\na,c1,I50.9,2024-02-05",
    )
    site.load(source="claims", encounters=header + "a,c1,emergency,2024-01-10,2024-04-05")
    assert days(site, "hcc:130", "2024-02-06", "2024-05-01") == ["2024-02-06", "2024-05-01"]


def test_undated_codes_of_a_claim_with_several_versions_belong_to_the_last(site):
    site.load(
        source="claims",
        encounters="""
        person_id,encounter_id,setting,start_date,drg,known_date
        a,c1,emergency,2024-01-10,291,2024-02-05
        a,c1,emergency,2024-01-10,292,2024-08-05
        """,
        diagnoses="person_id,encounter_id,code\na,c1,I50.9",
    )
    assert days(site, "hcc:130", "2024-08-05", "2024-08-06") == ["2024-08-06"]


def test_reloading_an_old_file_does_not_undo_a_correction(site):
    old = {"source": "claims", "encounters": CLAIM, "diagnoses": "person_id,encounter_id,code\na,c1,I50.9"}
    site.load(**old)
    site.load(source="claims", encounters=CLAIM, diagnoses="person_id,encounter_id,code\na,c1,E11.9")
    assert not any(site.load(**old).new.values())
    (names,) = site.features("2024-06-01").values()
    assert {"hcc:21", "hcc:130"} & names.keys() == {"hcc:21"}


def test_an_undated_cancellation_beats_the_dated_claim_that_it_follows(site):
    site.load(
        source="claims",
        encounters="person_id,encounter_id,setting,start_date,end_date,known_date\na,c1,inpatient,2024-02-01,2024-02-09,2024-09-01",
    )
    site.load(
        source="claims",
        encounters="person_id,encounter_id,setting,start_date,cancelled\na,c1,inpatient,2024-02-01,true",
    )
    assert site.outcomes("2024-01-01") == {"a 2024-01-01": 0}


def test_a_dated_correction_beats_the_undated_claim_before_it_even_within_the_lag(site):
    site.load(source="claims", encounters=CLAIM, diagnoses="person_id,encounter_id,code\na,c1,I50.9")
    site.load(
        source="claims", received="2024-03-01", encounters=CLAIM, diagnoses="person_id,encounter_id,code\na,c1,E11.9"
    )
    assert days(site, "hcc:21", "2024-03-01", "2024-03-02", "2024-06-01") == ["2024-03-02", "2024-06-01"]
    assert days(site, "hcc:130", "2024-03-01", "2024-06-01") == []


def test_a_recent_code_goes_with_its_old_encounter_when_that_is_cancelled(site):
    old = "person_id,encounter_id,setting,start_date,cancelled\na,1,outpatient,2020-01-10,"
    site.load(encounters=old + "false", diagnoses="person_id,encounter_id,date,code\na,1,2023-12-01,I50.9")
    site.load(received="2024-02-01", encounters=old + "true")
    assert days(site, "hcc:130", "2024-02-01", "2024-02-02") == ["2024-02-01"]


def test_codes_that_came_before_their_claim_are_replaced_with_it(site):
    site.load(source="claims", diagnoses="person_id,encounter_id,code\na,c1,I50.9")
    site.load(source="claims", encounters=CLAIM)
    site.load(
        source="claims", received="2024-06-05", encounters=CLAIM, diagnoses="person_id,encounter_id,code\na,c1,E11.9"
    )
    assert days(site, "hcc:130", "2024-06-05", "2024-06-06") == ["2024-06-05"]


def test_an_ehr_stay_keeps_its_codes_when_its_discharge_arrives(site):
    header = "person_id,encounter_id,setting,start_date,end_date\n"
    site.load(encounters=header + "a,1,inpatient,2024-02-01,", diagnoses="person_id,encounter_id,code\na,1,I50.9")
    site.load(received="2024-02-12", encounters=header + "a,1,inpatient,2024-02-01,2024-02-09")
    assert days(site, "hcc:130", "2024-02-12", "2024-02-13") == ["2024-02-13"]
    assert site.outcomes() == {"a 2024-02-10": 0}


def test_an_unlabelled_code_of_both_icd_versions_goes_by_its_date(site):
    site.load(encounters=VISIT, diagnoses="person_id,date,code\nold,2015-09-30,E8809\nnew,2015-10-01,E8809")
    found = site.features("2016-01-01")
    assert ("ccs:2603" in found["old 2016-01-01"], "ccs:2603" in found["new 2016-01-01"]) == (True, False)


def test_train_refuses_known_dates_that_record_a_bulk_reload(site, tmp_path):
    site.load(encounters="person_id,setting,start_date,known_date\na,outpatient,2023-05-01,2025-01-15")
    with pytest.raises(InputError, match=r'Feed "ehr" has facts .* 2024-01-01, but none was known until 2025-01-15'):
        admitrisk.train(
            "hospitalization",
            store=site.store,
            out=tmp_path / "m",
            index_dates="2024-01-01",
            complete_through="2024-12-31",
        )


def test_codes_wait_for_a_stay_that_another_feed_brings(site):
    site.load(diagnoses="person_id,encounter_id,date,code\na,1,2023-12-20,I50.9")
    site.load(
        feed="adt", encounters="person_id,encounter_id,setting,start_date,end_date\na,1,inpatient,2023-12-20,2024-01-05"
    )
    assert days(site, "hcc:130", "2024-01-05", "2024-01-06") == ["2024-01-06"]


def test_a_feed_of_claims_stays_one_when_its_source_is_not_repeated(site):
    site.load(feed="acme", source="claims", encounters=VISIT)
    site.load(feed="acme", diagnoses="person_id,date,code\na,2023-12-28,I50.9")
    assert days(site, "hcc:130", "2024-01-01", "2024-04-01") == ["2024-04-01"]


def test_history_may_be_loaded_one_table_at_a_time(site):
    site.load(received="2025-01-10", encounters=CLAIM)
    site.load(received="2025-01-10", diagnoses="person_id,encounter_id,code\na,c1,I50.9")
    assert days(site, "hcc:130", "2024-02-01") == ["2024-02-01"]


@pytest.mark.parametrize("days", [["2025-03-01"], ["2024-05-17", "2025-06-30"]])
def test_codes_joined_to_the_unsettled_encounters_alone_are_as_visible_as_when_joined_to_all(simulated, days):
    with Store(simulated).engine() as engine:
        gate = Gate(engine)
        asked = "SELECT person_id AS row_id, person_id, CAST(unnest($days) AS DATE) AS index_date FROM persons"
        engine.table("asked", asked, days=days)
        for table in CODED:
            few, every = (
                engine.fetch(f"SELECT row_id, index_date, code, date FROM {view} ORDER BY ALL")
                for view in (gate.visible(table, "asked"), gate.visible(table, "asked", linked=True))
            )
            assert few.num_rows and few == every


def test_a_dollar_sign_in_quoted_text_is_not_a_bound_value(simulated):
    with Store(simulated).engine() as engine:
        sql = "-- the row's $lag\nSELECT " + literal("it's $lag") + " AS text, $lag AS lag"
        assert engine.fetch(sql, lag=3).to_pylist() == [{"text": "it's $lag", "lag": 3}]
