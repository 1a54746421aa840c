"""Statuses and notes outlast everything but `forget`, and nothing is overwritten unseen."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from stories import table

import admitrisk
from admitrisk.lists import history
from admitrisk.outreach import database
from admitrisk.outreach.importing import import_outreach
from admitrisk.worklist.auth import accounts
from admitrisk.worklist.auth.rights import Limit
from admitrisk.worklist.web.user_view import WITHHELD


def state(api, person):
    return api.get(f"/api/patients/{person}").json()["outreach"]


def notes(api, person):
    return [change["note"] for change in state(api, person)["changes"] if change["note"]]


def record(served, client, person, **fields):
    """Open a patient's page and send its form."""
    return client.post(f"/patients/{person}", data=served.form(client.get(f"/patients/{person}")) | fields)


def test_the_second_of_two_editors_is_told_and_keeps_their_note(served):
    ann, bob, api = served.browser("ann"), served.browser("bob"), served.api()
    bobs = served.form(bob.get("/patients/pt010")) | {"do": "declined", "note": "Hung up"}
    assert "<b>Saved</b>" in record(served, ann, "pt010", do="enrolled", note="Keen").text
    refused = bob.post("/patients/pt010", data=bobs)
    assert refused.status_code == 409
    assert all(words in refused.text for words in ("a colleague changed", "Hung up</textarea>", "Keen"))
    assert (state(api, "pt010")["status"], notes(api, "pt010")) == ("enrolled", ["Keen"])
    bob.post("/patients/pt010", data=bobs | served.form(refused))
    assert (state(api, "pt010")["status"], notes(api, "pt010")) == ("declined", ["Keen", "Hung up"])
    assert state(api, "pt010")["owner"] == "ann"


def test_a_call_back_stays_due_until_the_person_is_reached(served):
    ann, snooze = served.browser(), str(served.ago(1))
    import_outreach(
        table(f"person_id,status,snooze,date\npt010,contacted,{snooze},{served.ago(9)}"), store=served.store
    )
    for button, due in (("save", True), ("unreachable", True), ("contacted", False)):
        record(served, ann, "pt010", do=button, note="Words")
        assert ann.get("/api/patients/pt010").json()["risks"][0]["needs_call"] == due


def test_a_call_back_is_still_due_to_someone_who_is_no_longer_eligible_but_not_to_the_dead(served):
    ann = served.browser()
    for person in ("pt010", "pt012"):
        record(served, ann, person, call_back=str(served.today), owner="1")
    served.load(
        coverage=f"person_id,start_date,end_date\npt010,2000-01-01,{served.ago(200)}",
        people=f"person_id,birth_date,death_date\npt012,1950-01-01,{served.today}",
    )
    assert "pt010" not in served.score()["person_id"].tolist()
    listed = ann.get("/").text
    assert re.findall(r'<th scope="row">\s*<a href="/patients/(\w+)', listed) == ["pt010"]
    assert re.search(r"Do not make the call back to\s+<a href=\"/patients/pt012", listed)
    assert "no longer on a list" in ann.get("/patients/pt010").text
    assert "This person has died" in ann.get("/patients/pt012").text


def test_an_owner_is_an_account_and_a_call_is_not_lost_with_one(served):
    def calls(client, group):
        return {
            row["person_id"] for row in client.get(f"/api/lists/hospitalization?show={group}&size=999").json()["rows"]
        }

    ann, north = served.browser("ann"), served.browser("nora", limit=Limit.of([("clinic", "North")]))
    owners = {"pt010": "Ann", "pt011": "ANN", "pt012": "Nora", "pt013": "nora", "pt014": "North team"}
    rows = pd.DataFrame({"person_id": [*owners], "owner": [*owners.values()], "snooze_until": served.today})
    import_outreach(rows, store=served.store)
    assert [state(ann, person)["owner"] for person in owners] == ["ann", "ann", "nora", "nora", "North team"]
    assert (calls(ann, "mine"), calls(north, "mine")) == ({"pt010", "pt011"}, {"pt012"})
    assert calls(ann, "unassigned") & owners.keys() == {"pt013", "pt014"}
    assert ann.get("/api/lists/hospitalization?owner=north+TEAM").json()["total"] == 1
    with database.opened(served.store) as db:
        accounts.remove(db, accounts.USER, "ann")
    namesake = served.browser("ann")
    assert (calls(namesake, "mine"), {"pt010", "pt011"} - calls(namesake, "unassigned")) == (set(), set())


def test_the_api_records_each_outcome_as_an_attempt_and_refuses_a_day_that_has_passed(served):
    api, address = served.api(may_write=True), "/api/patients/pt010/outreach"
    for _ in range(2):
        version = api.patch(address, json={"outcome": "unreachable"}).json()["version"]
    (row,) = api.get("/api/lists/hospitalization?q=pt010").json()["rows"]
    assert (row["attempts"], row["last_outcome"], row["status"]) == (2, "unreachable", "unreachable")
    refused = api.patch(address, json={"snooze_until": "0027-01-07", "version": version})
    assert (refused.status_code, "7 Jan 0027, has already passed" in refused.text) == (422, True)


def test_the_api_needs_the_version_for_all_but_a_note(served):
    api, address = served.api(may_write=True), "/api/patients/pt010/outreach"
    assert served.api("reader").patch(address, json={"note": "x"}).status_code == 403
    assert api.patch(address, json={"status": "enrolled"}).status_code == 409
    assert api.patch(address, json={"status": "sold", "version": 0}).status_code == 422
    version = api.patch(address, json={"note": "First"}).json()["version"]
    assert api.patch(address, json={"owner": "Ann", "version": 0}).status_code == 409
    api.patch(address, json={"owner": "Ann", "snooze_until": str(served.ago(-5)), "version": version})
    (row,) = api.get("/api/lists/hospitalization?owner=Ann").json()["rows"]
    assert (row["person_id"], row["needs_call"]) == ("pt010", False)


def test_a_typed_note_comes_back_whatever_goes_wrong(served):
    ann = served.browser()
    form = served.form(ann.get("/patients/pt010")) | {"note": "Long story"}
    wrongs = [{"call_back": "01/07/27"}, {"owner": "99"}, {"version": "x"}, {"csrf": "old", "key": "ended"}]
    answers = [ann.post("/patients/pt010", data=form | wrong) for wrong in wrongs]
    answers.append(ann.post("/patients/moved-to-another-clinic", data=form))
    served.load(exclusions="person_id\npt010")
    assert "do not call them again" in ann.post("/patients/pt010", data=form).text
    ann.post("/sign-out", data=form)
    answers.append(ann.post("/patients/pt010", data=form))
    assert [each.status_code for each in answers] == [422, 422, 422, 403, 404, 401]
    assert all("Long story</textarea>" in each.text for each in answers)


def test_a_draft_is_its_authors_alone_and_outlasts_a_restart(served):
    ann = served.browser("ann")
    form = served.form(ann.get("/patients/pt010")) | {"note": "Half a thought", "do": "contacted"}
    served.serve()
    bob = served.browser("bob")
    refused = bob.post("/patients/pt010", data=form)
    assert refused.status_code == 403
    assert "Half a thought" not in refused.text + bob.get("/patients/pt010").text
    with database.opened(served.store) as db:
        bob.get(accounts.new_link(db, "ann"))
    assert "You have an unsaved note" in bob.get("/").text
    assert "Half a thought</textarea>" in bob.get("/patients/pt010").text
    assert state(bob, "pt010")["changes"] == []


@pytest.mark.parametrize("first", ["old tab", "new tab"])
def test_two_tabs_on_one_draft_both_keep_their_words(served, first):
    ann = served.browser("ann")
    tabs = {"old tab": served.form(ann.get("/patients/pt010"))}
    ann.post("/draft", data=tabs["old tab"] | {"note": "Rang"})
    tabs["new tab"] = served.form(ann.get("/patients/pt010"))
    for name in sorted(tabs, key=lambda name: name != first):
        ann.post("/draft", data=tabs[name] | {"note": f"Rang from the {name}"})
    for _ in tabs:
        page = ann.get("/patients/pt010")
        ann.post("/patients/pt010", data=served.form(page) | {"note": re.search(r"(Rang.*)</textarea>", page.text)[1]})
    assert sorted(notes(ann, "pt010")) == ["Rang from the new tab", "Rang from the old tab"]
    assert "You have an unsaved note" not in ann.get("/").text


def test_a_tab_that_only_showed_a_draft_leaves_no_copy_of_it(served):
    ann = served.browser("ann")
    form = served.form(ann.get("/patients/pt010"))
    ann.post("/draft", data=form | {"note": "Rang"})
    assert "Rang</textarea>" in ann.get("/patients/pt010").text
    ann.post("/patients/pt010", data=form | {"note": "Rang twice"})
    assert "You have an unsaved note" not in ann.get("/").text


def test_a_correction_is_its_authors_alone_and_restricts_new_sensitive_words(served):
    ann, bob = served.browser("ann"), served.browser("bob")
    number = record(served, ann, "pt010", note="Has a new doctor").url.params["saved"]
    assert record(served, bob, "pt010", do="correct", correcting=number, correction="No").status_code == 422
    record(served, ann, "pt010", do="correct", correcting=number, correction="Has a new HIV doctor")
    assert notes(ann, "pt010") == ["Has a new HIV doctor"]
    assert "new doctor" in ann.get("/patients/pt010").text
    assert not re.search("new (HIV )?doctor", bob.get("/patients/pt010").text)


def test_outreach_of_format_1_shows_whole_and_what_it_withheld_stays_so(practice, tmp_path):
    practice.store = shutil.copytree(Path(__file__).parents[1] / "released/format-1/store", tmp_path / "released")
    with closing(sqlite3.connect(practice.store / "worklist/worklist.sqlite")) as old, old:
        old.execute(
            """INSERT INTO outreach (person_id, at, day, author, snooze_until, owner, note)
            VALUES ('P000002', '2025-06-09T09:00:00+00:00', '2025-06-09', 'bo', '0027-01-07', 'ANN', 'On donepezil')"""
        )
    practice.serve()
    ann = practice.browser("ann")
    assert "/patients/P000002" in ann.get("/?show=mine").text
    page = ann.get("/patients/P000002").text
    assert all(words in page for words in ("Enrolled, owner North team", "Home visit booked", "Owner: ann", WITHHELD))
    assert "donepezil" not in page


def test_outreach_survives_a_replacing_load_and_a_merge_of_ids(served):
    api = served.api(may_write=True)
    api.patch("/api/patients/pt010/outreach", json={"status": "declined", "note": "No thanks", "version": 0})
    api.patch("/api/patients/pt018/outreach", json={"note": "Same person?"})
    people = pd.DataFrame({"person_id": [f"pt{n:03}" for n in range(900)], "birth_date": "1950-01-01"})
    admitrisk.load({"people": people}, store=served.store, replace=True, force=True)
    served.load(crosswalk="other_id,person_id\npt010,pt018")
    merged = api.get("/api/patients/pt010").json()
    assert (merged["person_id"], merged["outreach"]["status"]) == ("pt018", "declined")
    assert notes(api, "pt018") == ["No thanks", "Same person?"]
    assert api.get("/api/lists/hospitalization").json()["total"] == 899
    listed = served.score().set_index("person_id")
    assert (listed["status"]["pt018"], listed["change"].isna().sum()) == ("declined", 0)


def test_an_import_repeated_or_overtaken_undoes_nothing(served, run, tmp_path):
    api, file = served.api(may_write=True), tmp_path / "statuses.csv"
    file.write_text("Person ID;Status;Notes\npt010;Not_Appropriate;Moved\n\nnobody;enrolled;\n")
    command = ("outreach", "import", file, "--store", served.store, "--json")
    assert json.loads(run(*command)[1]) == {"applied": 1, "repeated": 0, "superseded": 0, "unknown": 1}
    before = state(api, "pt010")
    assert before["status"] == "not appropriate"
    api.patch("/api/patients/pt010/outreach", json={"status": "enrolled", "version": before["version"]})
    assert json.loads(run(*command)[1])["repeated"] == 1
    older = table(f"person_id,status,note,date\npt010,unreachable,No answer,{served.ago(3)}")
    assert import_outreach(older, store=served.store)["superseded"] == 1
    assert (state(api, "pt010")["status"], notes(api, "pt010")) == ("enrolled", ["Moved", "No answer"])


def test_a_status_that_nobody_chose_overrules_none(served):
    def imported(status, day=""):
        import_outreach(table(f"person_id,status,date\npt010,{status},{day}"), store=served.store)

    ann = served.browser()
    imported("unreachable", served.ago(5))
    record(served, ann, "pt010", owner="1")
    imported("declined", served.ago(2))
    imported("new")
    assert (state(ann, "pt010")["status"], state(ann, "pt010")["owner"]) == ("declined", "ann")


def test_ids_that_lost_their_zeros_stop_an_import(site):
    site.load(people="person_id,birth_date\n007,1950-01-01\n123,1950-01-01")
    with pytest.raises(admitrisk.InputError, match='"7" is in the store only with leading zeros'):
        import_outreach(table("person_id,status\n123,enrolled\n7,declined"), store=site.store)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("person_id,status\npt010,enrolled\npt011,maybe", 'line 3, status: "maybe" is not one of new, unreachable'),
        ("person_id,result\npt010,enrolled", "needs person_id and at least one of status"),
        ("person_id,status,date\npt010,enrolled,2999-01-01", "in the future"),
    ],
)
def test_a_bad_import_is_refused(practice, tmp_path, text, words):
    (tmp_path / "statuses.csv").write_text(text)
    with pytest.raises(admitrisk.InputError, match=words):
        import_outreach(tmp_path / "statuses.csv", store=practice.store)


def test_forget_leaves_no_byte_of_a_person_and_keeps_them_out(served, run, tmp_path):
    api = served.api(may_write=True)
    served.load(crosswalk="other_id,person_id\nold-mrn-77,pt010")
    (tmp_path / "encounters.csv").write_text(
        "person_id,setting,start_date\nold-mrn-77,outpatient,never\npt011,outpatient,never\npt011,other,2020-01-01\n"
    )
    admitrisk.load(tmp_path / "encounters.csv", store=served.store, skip_bad_rows=True)
    for person, note in (("pt010", "Private words"), ("pt011", "Other words")):
        api.patch(f"/api/patients/{person}/outreach", json={"note": note})
    ann = served.browser()
    number = record(served, ann, "pt010", note="Private words, misspelt").url.params["saved"]
    record(served, ann, "pt010", do="correct", correcting=number, correction="Private words", note="Private words too")
    api.get("/api/lists/hospitalization?size=1000")
    (served.store / "tmp" / ".admitrisk-0123456789ab").mkdir()
    (served.store / "tmp" / ".admitrisk-0123456789ab" / "people.csv").write_text("pt010")
    reasons = {row["person_id"]: row["reasons"] for row in api.get("/api/lists/hospitalization").json()["rows"]}

    assert run("forget", "old-mrn-77", "--store", served.store)[0] == 0
    rows = api.get("/api/lists/hospitalization?size=49").json()["rows"]
    assert all(row["reasons"] == reasons[row["person_id"]] for row in rows)
    # The payer's id for the same person comes to light only later.
    api.patch("/api/patients/pt020/outreach", json={"note": "Private words"})
    served.load(
        people="person_id,birth_date\npt010,1950-01-01",
        coverage="person_id,start_date\npt010,2000-01-01",
        crosswalk="other_id,person_id\npt020,pt010",
    )
    assert len(served.score()) == 898
    held = b"".join(
        pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
        for path in served.store.rglob("*")
        if path.is_file()
    )
    assert [
        gone for gone in (b"pt010", b"pt020", b"old-mrn-77", b"Private words", b"Northerner 10'") if gone in held
    ] == []
    assert all(kept in held for kept in (b"Other words", b"pt011,outpatient,never", b"Northerner 12'"))
    assert api.get("/api/patients/pt010").status_code == 404


def test_an_erased_row_takes_its_own_wordings_with_it():
    texts = [["value:egfr", "eGFR 11.3", False], ["age", "Age 80", False]]
    run = pa.table({"reasons": [[0, 1], [1]]}, metadata={"wordings": json.dumps(texts)})
    left = history.without(run, pa.chunked_array([[True, False]]))
    assert (left["reasons"].to_pylist(), [each.text for each in history.wordings(left)]) == ([[0]], ["Age 80"])
