"""What loads do to a store."""

import json
import os
import stat
import subprocess
import sys

import pytest
from stories import table

import admitrisk
from admitrisk import InputError
from admitrisk.store import Delivery, Store, forget, loading

STAYS = """
person_id,encounter_id,setting,start_date,end_date
a,1,inpatient,2024-02-01,2024-02-05
b,2,inpatient,2024-03-01,2024-03-05
"""


def stored(site, sql):
    with Store(site.store).engine() as engine:
        return engine.db.sql(sql).fetchall()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_the_same_rows_count_once(site):
    twice = (
        STAYS + "a,1,inpatient,2024-02-01,2024-02-05\na,,outpatient,2024-01-01,\na,,outpatient,2024-01-01,2024-01-01"
    )
    codes = "person_id,encounter_id,code\na,1,I50.9\na,1,i509"
    assert site.load(encounters=twice, diagnoses=codes).new == {
        "people": 2,
        "coverage": 2,
        "encounters": 3,
        "diagnoses": 1,
    }
    assert site.load(encounters=twice, diagnoses=codes).new == {"encounters": 0, "diagnoses": 0}


def test_ids_are_text(site):
    site.load(
        encounters="person_id,setting,start_date\n007,inpatient,2024-02-01\n7,outpatient,2024-02-01\n9007199254740993,other,2024-02-01"
    )
    assert site.outcomes("2024-01-01") == {"007 2024-01-01": 1, "7 2024-01-01": 0, "9007199254740993 2024-01-01": 0}


def test_a_failed_load_changes_nothing(site):
    site.load(encounters=STAYS)
    before = contents(site.store)
    with pytest.raises(KeyboardInterrupt), loading(site.store) as load:
        load.db.execute("CREATE VIEW more AS SELECT 'c' AS person_id, DATE '1950-01-01' AS birth_date")
        load.add(Delivery({"people": "more"}, "plain"))
        raise KeyboardInterrupt
    assert contents(site.store) == before


def test_a_failed_first_load_leaves_no_store(site):
    with pytest.raises(InputError, match='start_date: "2024-02-31" is not a date'):
        site.load(encounters="person_id,setting,start_date\na,inpatient,2024-02-31")
    assert not site.store.exists()


def test_a_folder_of_other_files_does_not_become_a_store(site):
    site.store.mkdir()
    (site.store / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="is not an admitrisk store"):
        site.load(encounters=STAYS)
    assert [path.name for path in site.store.iterdir()] == ["thesis.txt"]


def test_a_store_is_for_its_owner_only(site):
    site.load(encounters=STAYS)
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in [site.store, *site.store.rglob("*")])


def test_a_store_from_a_later_release_is_refused(site):
    site.load(encounters=STAYS)
    manifest = site.store / "store.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 3}))
    with pytest.raises(InputError, match=r"store format 3.*Upgrade"):
        Store(site.store)


def test_an_open_store_survives_the_next_load(site):
    site.load(encounters=STAYS)
    opened = Store(site.store)
    site.load(replace=True, force=True, encounters="person_id,setting,start_date\na,outpatient,2024-01-01")
    with opened.engine() as engine:
        assert engine.fetch("FROM stored_encounters").num_rows == 2


def test_replace_makes_one_feed_equal_to_the_extract_and_keeps_known_dates(site):
    site.load(encounters=STAYS)
    site.load(source="claims", encounters=STAYS)
    site.load(received="2024-04-01", encounters="person_id,setting,start_date\na,emergency,2024-03-20")
    site.load(
        replace=True,
        force=True,
        received="2024-09-01",
        encounters="person_id,setting,start_date\na,emergency,2024-03-20\nb,emergency,2024-03-20",
    )
    assert stored(site, "SELECT feed, setting, count(*) FROM stored_encounters GROUP BY ALL ORDER BY ALL") == [
        ("claims", "inpatient", 2),
        ("ehr", "emergency", 2),
    ]
    assert site.seen("count:emergency", "2024-04-01", "2024-04-02") == ["a 2024-04-02"]


def test_replace_keeps_a_table_that_the_extract_lacks_less_the_codes_of_removed_encounters(site, caplog):
    site.load(
        encounters=STAYS,
        diagnoses="person_id,encounter_id,date,code\na,1,,I50.9\nb,2,2024-03-05,E11.9\nb,,2024-01-01,N18.6",
    )
    site.load(replace=True, force=True, encounters="\n".join(STAYS.splitlines()[:3]))
    assert stored(site, "SELECT code FROM stored_diagnoses ORDER BY 1") == [("I509",), ("N186",)]
    assert "The extract has no diagnoses" in caplog.text


def test_oddities_are_counted_and_load_order_does_not_matter(site):
    result = site.load(
        people="person_id,birth_date,death_date\na,1950-01-01,2024-01-31",
        encounters=STAYS + "a,3,outpatient,2024-01-09,2024-01-02",
    )
    assert sorted(result.oddities.values()) == [1, 1, 1]
    assert site.outcomes() == {}
    site.load(people="person_id,birth_date\nb,1950-01-01")
    assert site.outcomes() == {"b 2024-03-06": 0}


def test_the_latest_details_win_and_a_death_from_any_feed_stands(site):
    site.load(
        people="person_id,birth_date,sex,clinic,death_date\na,1950-01-01,F,North,\nb,1950-01-01,M,North,2023-05-01",
        encounters=STAYS,
    )
    site.load(people="person_id,birth_date,clinic\na,1950-01-01,South")
    site.load(source="claims", people="person_id,birth_date,plan\na,1940-01-01,Gold\nb,1950-01-01,")
    assert {"age:76+", "sex:female"} <= site.features()["a 2024-02-06"].keys()
    assert list(site.outcomes()) == ["a 2024-02-06"]
    store = Store(site.store)
    with store.engine() as engine:
        assert store.details(engine).loc["a"].to_dict() == {"clinic": "South", "plan": "Gold"}


def test_a_span_delivered_again_with_an_end_replaces_the_open_one(site):
    site.load(coverage="person_id,start_date,payer\na,2020-01-01,Medicare\nb,2020-01-01,Medicare", encounters=STAYS)
    site.load(coverage="person_id,start_date,end_date,payer\na,2020-01-01,2023-12-31,Medicare")
    assert site.seen("payer:medicare", "2024-01-01") == ["b 2024-01-01"]


def test_a_crosswalk_applies_to_what_is_already_stored_and_follows_chains_and_cycles(site):
    site.load(encounters=STAYS + "x,3,inpatient,2024-05-01,2024-05-02\ny,4,inpatient,2024-05-20,2024-05-22")
    site.load(crosswalk="other_id,person_id\nb,c\nc,a\nx,y\ny,x")
    assert site.outcomes() == {"a 2024-02-06": 1, "a 2024-03-06": 0, "x 2024-05-03": 1, "x 2024-05-23": 0}


def test_a_sites_code_map_applies_to_what_is_already_stored(site):
    site.load(encounters=STAYS, diagnoses="person_id,date,system,code\na,2023-12-01,snomed,84114007")
    assert site.seen("dx:snomed:84114007", "2024-01-01") == ["a 2024-01-01"]
    site.load(code_map="system,code,to_system,to_code\nSNOMED,84114007,icd10,I50.9")
    assert site.seen("hcc:130", "2024-01-01") == ["a 2024-01-01"]


def test_a_forgotten_person_is_gone_under_every_id_and_stays_out(site):
    stays = "person_id,setting,start_date\nsecret-one,inpatient,2024-02-01\nb,inpatient,2024-03-01\n"
    site.load(encounters=stays + "secret-two,emergency,2024-01-01\nsecret-three,emergency,2024-01-01")
    site.load(crosswalk="other_id,person_id\nsecret-two,secret-one")
    assert forget(site.store, "secret-two")[0] == ["secret-one", "secret-two"]
    site.load(
        people="person_id,birth_date\nsecret-one,1950-01-01",
        encounters=stays,
        crosswalk="other_id,person_id\nsecret-three,secret-one",
    )
    assert list(site.outcomes("2024-01-01")) == ["b 2024-01-01"]
    assert stored(
        site, f"SELECT DISTINCT person_id FROM read_parquet('{site.store}/data/*', union_by_name = true)"
    ) == [("b",)]
    assert "secret" not in (site.store / "store.json").read_text()


def test_replacing_with_a_claims_extract_leaves_the_ehr_alone(site):
    site.load(encounters=STAYS, diagnoses="person_id,date,code\na,2023-12-01,I50.9")
    site.load(
        replace=True,
        force=True,
        people="person_id,birth_date\na,1950-06-15",
        encounters="person_id,encounter_id,source,setting,start_date\na,c1,claims,emergency,2023-05-01",
        diagnoses="person_id,encounter_id,date,code\na,c1,,E11.9\na,,2023-05-01,N18.6",
    )
    assert site.outcomes("2024-01-01") == {"a 2024-01-01": 1, "b 2024-01-01": 1}
    assert {"hcc:130", "hcc:21", "hcc:184"} <= site.features("2024-01-01")["a 2024-01-01"].keys()


@pytest.mark.parametrize("source", ["ehr", "claims"])
def test_a_full_extract_that_restamps_its_rows_keeps_their_known_dates(site, source):
    for known in ("2023-06-01", "2024-06-01"):
        site.load(
            source=source,
            replace=True,
            encounters=f"person_id,encounter_id,setting,start_date,known_date\na,1,emergency,2023-05-01,{known}",
            diagnoses=f"person_id,encounter_id,code,known_date\na,1,I50.9,{known}",
        )
    assert {"hcc:130", "emergency:6-12m"} <= site.features("2024-01-01")["a 2024-01-01"].keys()


def test_a_full_extract_after_charts_were_merged_keeps_their_known_dates(site):
    site.load(encounters="person_id,setting,start_date\nold,emergency,2023-05-01\nnew,outpatient,2023-05-01")
    site.load(crosswalk="other_id,person_id\nold,new")
    site.load(
        replace=True,
        received="2024-09-01",
        encounters="person_id,setting,start_date\nnew,emergency,2023-05-01\nnew,outpatient,2023-05-01",
    )
    assert site.seen("emergency:6-12m", "2024-01-01") == ["new 2024-01-01"]


def test_a_correction_split_over_two_loads_is_named(site):
    claim = "person_id,encounter_id,setting,start_date,drg\na,c1,emergency,2023-05-01,"
    assert not site.load(source="claims", encounters=claim + "291").oddities
    assert not site.load(source="claims", diagnoses="person_id,encounter_id,code\na,c1,I50.9").oddities
    (added,) = site.load(source="claims", diagnoses="person_id,encounter_id,code\na,c1,E11.9").oddities
    (lost,) = site.load(source="claims", encounters=claim + "292").oddities
    assert ("kept their old ones" in added, "lose their diagnoses" in lost) == (True, True)


def test_a_store_that_lost_a_file_says_so(site):
    site.load(encounters=STAYS)
    next((site.store / "data").glob("encounters-*")).unlink()
    with pytest.raises(InputError, match="Restore the store from a backup"):
        site.outcomes()


def test_a_forgotten_person_is_not_set_aside_either(site):
    site.load(encounters=STAYS)
    forget(site.store, "b")
    bad = table("person_id,setting,start_date\na,other,2024-01-01\na,other,never\nb,other,sometime")
    kept = admitrisk.load({"encounters": bad}, store=site.store, skip_bad_rows=True).set_aside_file.read_text()
    assert ("never" in kept, "sometime" in kept) == (True, False)


@pytest.mark.skipif(not hasattr(os, "nice"), reason="needs Unix priorities")
def test_a_load_gives_way_to_the_server(tmp_path):
    (tmp_path / "people.csv").write_text("person_id,birth_date\na,1950-06-15\n")
    script = "import atexit, os, admitrisk.cli; atexit.register(lambda: print(os.nice(0))); admitrisk.cli.main()"
    done = subprocess.run([sys.executable, "-c", script, "load", "people.csv"], cwd=tmp_path, capture_output=True)
    assert (done.returncode, int(done.stdout.split()[-1])) == (0, max(os.nice(0), 5))
