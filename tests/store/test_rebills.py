"""A claim that is billed again, unchanged, after its cancellation."""

import pytest

HEADER = "person_id,encounter_id,setting,start_date,cancelled\n"
BILL = {
    "encounters": HEADER + "a,c1,emergency,2024-01-10,false",
    "diagnoses": "person_id,encounter_id,code\na,c1,I50.9",
    "source": "claims",
}
CANCELLATION = {"encounters": HEADER + "a,c1,emergency,2024-01-10,true", "source": "claims"}


def test_a_later_delivery_brings_the_claim_back_and_old_files_loaded_again_change_nothing(site):
    deliveries = [(f"2024-0{month}-05", tables) for month, tables in enumerate([BILL, CANCELLATION] * 2, 2)]
    for day, tables in deliveries + deliveries[:2]:
        site.load(received=day, **tables)
    months = [f"2024-0{month}-01" for month in range(3, 7)]
    assert site.seen("hcc:130", *months) == ["a 2024-03-01", "a 2024-05-01"]


def test_a_claim_stays_cancelled_if_it_comes_with_its_cancellation_or_with_no_date(site):
    site.load(received="2024-02-05", **BILL)
    site.load(received="2024-03-05", **CANCELLATION)
    site.load(received="2024-04-05", **BILL | {"encounters": BILL["encounters"] + "\na,c1,emergency,2024-01-10,true"})
    assert "give --received" in " ".join(site.load(**BILL).oddities)
    assert site.seen("hcc:130", "2024-06-01") == []


@pytest.mark.parametrize("hospitals", ["AB", "BA", "AC", "BC", "AD", "BD", "CD"])
def test_two_versions_of_one_day_leave_the_codes_with_the_one_that_stands(site, hospitals):
    rows = "".join(f"\na,c1,inpatient,2024-01-10,2024-01-12,{name},2024-02-05" for name in hospitals)
    claim = f"person_id,encounter_id,setting,start_date,end_date,facility,known_date{rows}"
    site.load(**BILL | {"encounters": claim})
    assert site.seen("hcc:130", "2024-06-01") == ["a 2024-06-01"]


@pytest.mark.parametrize("order", [1, -1])
def test_what_counts_as_restated_does_not_depend_on_the_order_of_the_rows(site, order):
    rows = [f"\na,c1,emergency,2024-01-10,{told}" for told in ("A,2024-02-05", "B,2024-02-05", "B,2024-03-05")]
    claim = "person_id,encounter_id,setting,start_date,facility,known_date" + "".join(rows[::order])
    assert site.load(encounters=claim, source="claims").new["encounters"] == 2
