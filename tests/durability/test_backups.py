"""`backup` and `restore`."""

import shutil
import sqlite3
import stat
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from stories import table

import admitrisk
from admitrisk import InputError
from admitrisk.backups import archive
from admitrisk.errors import CannotWrite
from admitrisk.lists import history
from admitrisk.outreach import audit, database, statuses
from admitrisk.outreach.roster import Roster
from admitrisk.store import Store
from admitrisk.worklist.auth import accounts
from admitrisk.worklist.web.app import application

NOTED = "P000002"  # has a note in the clinic's store


@pytest.fixture
def store(copy):
    return copy / "store"


@pytest.fixture
def saved(store, tmp_path):
    return admitrisk.backup(tmp_path / "backups" / "monday.zip", store=store).out


def notes(store):
    with database.opened(store) as db:
        return {row[0] for row in db.read("SELECT note FROM outreach WHERE note IS NOT NULL")}


def add_note(store, text):
    with database.opened(store) as db:
        statuses.change(db, ["P000003"], "nurse", {"note": text}, version=None)


def add_person(store, name):
    admitrisk.load({"people": table(f"person_id,birth_date\n{name},1950-06-15")}, store=store)


def people(store):
    return set(Roster.now(Store(store)).people["person_id"].to_pylist())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_a_backup_taken_during_notes_and_loads_has_every_note_acknowledged_before_it(store, tmp_path, monkeypatch):
    with database.opened(store) as db:
        token = accounts.add_token(db, "ehr", may_write=True)
    acknowledged, loaded, expected, open_member = [], [], [], zipfile.ZipFile.open
    stop, has_loaded = threading.Event(), threading.Semaphore(0)

    def write_notes(person):
        while not stop.wait(0.005):
            text = f"Call {len(acknowledged)} to {person}"
            client.patch(f"/api/patients/{person}/outreach", json={"note": text}).raise_for_status()
            acknowledged.append(text)

    def load():
        while not stop.is_set():
            add_person(store, name := f"new{len(loaded)}")
            loaded.append(name)
            has_loaded.release()

    def slowly(*arguments, **options):
        """The first file of each backup is written only once another note has been saved."""
        while len(acknowledged) <= len(expected[-1][1]) and not any(each.done() for each in writers):
            time.sleep(0.01)
        return open_member(*arguments, **options)

    headers, called = {"Authorization": f"Bearer {token}"}, sorted(people(store))[:2]
    with TestClient(application(store), "http://localhost", headers=headers) as client, ThreadPoolExecutor() as pool:
        writers = [*(pool.submit(write_notes, person) for person in called), pool.submit(load)]
        try:
            with monkeypatch.context() as patch:
                patch.setattr(zipfile.ZipFile, "open", slowly)
                for number in range(3):
                    assert has_loaded.acquire(timeout=120)
                    expected.append((tmp_path / f"{number}.zip", set(acknowledged), set(loaded)))
                    admitrisk.backup(expected[-1][0], store=store)
                    assert len(acknowledged) > len(expected[-1][1])
        finally:
            stop.set()
        assert [each.result() for each in writers] == [None] * 3

    shutil.rmtree(store)
    for file, said, added in expected:
        admitrisk.restore(file, store=(restored := tmp_path / file.stem))
        assert said <= notes(restored)
        assert added <= people(restored) and len(history.runs(restored)) == 1


def test_a_restored_store_is_the_same_and_private_and_has_the_sites_own_files(store, tmp_path, run):
    (store / "sensitive.toml").write_text('[harmless]\ntests = ["LAB1"]\n')
    add_person(store, "late")
    status, said, _ = run("backup", "--out", tmp_path / "b.zip", "--store", store)
    assert status == 0 and "not encrypted" in said and "copy these folders too" in said
    restored = tmp_path / "new"
    assert run("restore", tmp_path / "b.zip", "--store", restored)[0] == 0
    modes = {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "b.zip", restored, *restored.rglob("*"))}
    assert modes == {0o600, 0o700}
    assert (restored / "sensitive.toml").read_text() == (store / "sensitive.toml").read_text()
    assert admitrisk.current_lists(store=restored) == admitrisk.current_lists(store=store)
    with database.opened(restored) as db:
        assert [entry["action"] for entry in audit.entries(db, last=2)] == ["backup", "restore"]
    admitrisk.undo(store=restored)
    assert people(store) - people(restored) == {"late"}


def test_a_backup_starts_again_if_an_undo_removes_a_file_under_it(store, tmp_path, monkeypatch):
    add_person(store, "mistake")
    add_data, undone = archive._add_data, []

    def after_an_undo(*arguments):
        undone[:] = undone or [admitrisk.undo(store=store)]
        add_data(*arguments)

    monkeypatch.setattr(archive, "_add_data", after_an_undo)
    admitrisk.restore(admitrisk.backup(tmp_path / "b.zip", store=store).out, store=tmp_path / "new")
    assert Store(tmp_path / "new").manifest == Store(store).manifest


def test_a_backup_overwrites_only_a_backup_and_never_with_a_damaged_store(store, saved, tmp_path):
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as photos:
        photos.writestr("a.png", "")
    for out, why in [(tmp_path / "photos.zip", "not a backup"), (store / "b.zip", "inside"), ("b.tar", "ends in .zip")]:
        with pytest.raises(InputError, match=why):
            admitrisk.backup(out, store=store)
    good = admitrisk.backup(saved, store=store).out.read_bytes()
    (store / "data" / Store(store).manifest.names("people")[0]).write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"people-.* is damaged"):
        admitrisk.backup(saved, store=store)
    assert contents(saved.parent) == {saved: good}


def test_a_backup_of_format_1_leaves_it_format_1_and_restores(tmp_path):
    store = shutil.copytree(Path(__file__).parents[1] / "released/format-1/store", tmp_path / "store")
    admitrisk.restore(admitrisk.backup(tmp_path / "b.zip", store=store).out, store=tmp_path / "new")
    with closing(sqlite3.connect(store / archive.WORKLIST)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    assert notes(tmp_path / "new") == notes(store) != set()


def test_a_restore_overwrites_nothing_unasked_or_in_use(copy, store, saved):
    with pytest.raises(InputError, match="already a store"):
        admitrisk.restore(saved, store=store)
    with pytest.raises(InputError, match="not an admitrisk store"):
        admitrisk.restore(saved, store=copy / "model", replace=True)
    with database.opened(store), pytest.raises(InputError, match="Stop it first"):
        admitrisk.restore(saved, store=store, replace=True)
    assert sorted(path.name for path in copy.iterdir()) == ["list.csv", "model", "store"]


def test_a_server_whose_store_was_moved_away_saves_no_note_into_it(copy, store, saved):
    with database.opened(store) as db:
        store.rename(copy / "old")
        admitrisk.restore(saved, store=store)
        with pytest.raises(CannotWrite, match="moved or replaced"):
            statuses.change(db, [NOTED], "nurse", {"note": "Would be lost"}, version=None)


@pytest.mark.parametrize("fault", ["cut short", "a changed byte", "a file left out", "repacked", "another zip"])
def test_a_bad_backup_is_refused_and_the_store_is_as_it_was(copy, store, saved, fault):
    data = saved.read_bytes()
    with zipfile.ZipFile(saved) as zipped:
        entries = {name: zipped.read(name) for name in zipped.namelist()}
    victim = next(name for name in entries if "/data/" in name)
    if fault == "cut short":
        saved.write_bytes(data[:-100])
    elif fault == "a changed byte":
        at = data.index(entries[victim]) + 50
        saved.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
    else:
        changes = {"a file left out": {victim: None}, "repacked": {victim: b"x"}, "another zip": {archive.INDEX: None}}
        with zipfile.ZipFile(saved, "w") as zipped:
            for name, content in (entries | changes[fault]).items():
                if content is not None:
                    zipped.writestr(name, content)
    before = contents(copy)
    with pytest.raises(InputError, match=r"damaged|not written by"):
        admitrisk.restore(saved, store=store, replace=True)
    assert contents(copy) == before


def test_if_the_last_step_of_a_restore_fails_the_old_store_is_put_back(copy, store, saved, monkeypatch):
    before, rename = contents(copy), Path.rename

    def failing(path, target):
        if ".admitrisk-" in str(path) and target == store:
            raise OSError(5, "Input/output error")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(InputError, match="Input/output error"):
        admitrisk.restore(saved, store=store, replace=True)
    assert contents(copy) == before


def test_replacing_keeps_the_old_store_and_takes_back_no_revocation_or_audit_entry(store, tmp_path):
    with database.opened(store) as db:
        token = accounts.add_token(db, "leaked")
        admitrisk.backup(tmp_path / "b.zip", store=store)
        accounts.remove(db, accounts.TOKEN, "leaked")
        gone = accounts.add_user(db, "temp", None)
        accounts.remove(db, accounts.USER, "temp")
    add_note(store, "After the backup")
    done = admitrisk.restore(tmp_path / "b.zip", store=store, replace=True)
    assert (done.outreach_left, notes(done.replaced) - notes(store)) == (1, {"After the backup"})
    with database.opened(store) as db:
        assert accounts.by_token(db, token) is None and accounts.add_user(db, "next", None).id > gone.id
        assert "remove token" in [entry["action"] for entry in audit.entries(db)]


def test_replacing_takes_back_no_draw(store, saved):
    def draws():
        with database.opened(store) as db:
            return db.read("SELECT list, person_id, date, arm FROM draws ORDER BY id")

    run = history.runs(store)[-1].run
    admitrisk.set_list(run.list_name, capacity=200, holdout=0.5, store=store)
    admitrisk.score(store.parent / "model", store=store, as_of=run.as_of, promote=True)
    drawn = draws()
    admitrisk.restore(saved, store=store, replace=True)
    assert len(drawn) > 100 and draws() == drawn
    listed = admitrisk.score(store.parent / "model", store=store, as_of=run.as_of, promote=True).set_index("person_id")
    assert not listed.loc[[row["person_id"] for row in drawn if row["arm"] == "control"], "needs_call"].any()


def test_forgetting_reaches_the_store_that_a_restore_replaced(store, saved):
    old = admitrisk.restore(saved, store=store, replace=True).replaced
    assert admitrisk.forget(NOTED, store=store).rows["replaced_stores"] > 0
    assert NOTED not in people(old) and not any(b"Home visit" in content for content in contents(old).values())


def test_a_wrong_crosswalk_that_a_restore_undid_erases_nobody_else(store, saved):
    admitrisk.load({"crosswalk": table(f"other_id,person_id\nP000001,{NOTED}")}, store=store)
    old = admitrisk.restore(saved, store=store, replace=True).replaced
    admitrisk.forget("P000001", store=store)
    admitrisk.restore(saved, store=store, replace=True)
    assert people(store) & {"P000001", NOTED} == people(old) & {"P000001", NOTED} == {NOTED}
    assert notes(store) == notes(old) == {"Home visit booked"}


def test_forgetting_names_a_replaced_store_that_is_too_damaged_to_change(store, saved, run):
    (store / "store.json").write_text("{")
    old = admitrisk.restore(saved, store=store, keep_worklist=True).replaced
    status, _, warned = run("forget", NOTED, "--store", store)
    assert status == 0 and f"may still be in {old}" in warned and NOTED not in people(store)


def test_damaged_tables_are_restored_under_todays_notes(store, saved):
    add_note(store, "After the backup")
    (store / "store.json").write_text("{")
    done = admitrisk.restore(saved, store=store, keep_worklist=True)
    assert "After the backup" in notes(store) and len(people(store)) > 400 and not done.knew_erasures


def test_a_damaged_worklist_is_restored(store, saved):
    (store / archive.WORKLIST).write_bytes(b"junk" * 1024)
    assert not admitrisk.restore(saved, store=store, replace=True).kept_accounts
    assert notes(store) == {"Home visit booked"}


@pytest.mark.parametrize("known_from", ["the replaced store", "the original store", "a later backup"])
def test_whoever_was_forgotten_after_the_backup_stays_forgotten(store, saved, tmp_path, known_from):
    add_person(store, "newcomer")
    for person in (NOTED, "newcomer"):
        admitrisk.forget(person, store=store)
    if known_from == "a later backup":
        admitrisk.backup(saved.with_name("tuesday.zip"), store=store)
        shutil.rmtree(store)
    target = store if known_from == "the replaced store" else tmp_path / "new"
    done = admitrisk.restore(saved, store=target, replace=True)
    assert (done.erased, done.knew_erasures) == (1, known_from != "a later backup")
    assert [path for path, content in contents(target).items() if b"Home visit" in content] == []
    assert NOTED not in history.runs(target)[0].table("person_id")["person_id"].to_pylist()
    add_person(target, "newcomer")
    assert not people(target) & {NOTED, "newcomer"}


def test_with_nothing_later_to_go_by_a_restore_says_to_repeat_erasures(store, saved, run):
    shutil.rmtree(store)
    status, said, _ = run("restore", saved, "--store", store)
    assert status == 0 and "Repeat any `forget` since" in said and "Remove any that you have removed since" in said
