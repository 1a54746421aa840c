"""Seeds, shifts, and care of the folder."""

import json
from datetime import date

import pytest

from admitrisk.errors import InputError
from admitrisk.simulation import deliver, run, simulate

END = date(2026, 6, 30)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_seed_gives_the_same_bytes_whatever_the_chunk_size(tmp_path, monkeypatch):
    whole = contents(simulate(tmp_path / "whole", 150, end=END).folder)
    assert contents(simulate(tmp_path / "other", 150, seed=1, end=END).folder)["people.csv"] != whole["people.csv"]
    monkeypatch.setattr(run, "CHUNK", 64)
    assert contents(simulate(tmp_path / "chunked", 150, end=END).folder) == whole


def test_a_shift_changes_nothing_before_it_and_floods_the_hospital_after(tmp_path, query):
    steady = simulate(tmp_path / "steady", 1500, end=END, months=12).folder
    shifted = simulate(tmp_path / "shifted", 1500, end=END, months=12, shift=date(2026, 1, 1)).folder
    before = [
        contents(deliver(folder, tmp_path / f"{folder.name} before", through=date(2025, 12, 31)).folder)
        for folder in (steady, shifted)
    ]
    assert [name for name in before[0] if before[0][name] != before[1][name]] == ["simulation.json"]

    since = """SELECT count_if(setting = 'emergency'), count_if(setting = 'inpatient') FROM encounters
        WHERE start_date >= DATE '2026-01-01'"""
    [(visits, stays)], [(more_visits, more_stays)] = query(steady, since), query(shifted, since)
    assert more_visits > 2 * visits
    assert more_stays > 1.4 * stays


def test_the_result_counts_the_rows_and_the_records_end_today_by_default(tmp_path):
    today = date.today()
    made = simulate(tmp_path, 40)
    assert today <= made.end <= date.today()
    assert made.rows == {table: (tmp_path / f"{table}.csv").read_text().count("\n") - 1 for table in made.rows}
    assert made.rows["people"] == 40
    assert json.loads((tmp_path / "simulation.json").read_text())["simulated"] is True


@pytest.mark.parametrize(("months", "end"), [(1, date(2024, 2, 29)), (240, date(2026, 8, 31))])
@pytest.mark.parametrize("seed", range(3))
def test_one_person_can_be_simulated_for_any_length_of_time(seed, months, end, tmp_path):
    assert simulate(tmp_path, 1, seed, end=end, months=months).rows["people"] == 1


def test_an_earlier_simulation_is_replaced_whole(tmp_path):
    simulate(tmp_path, 5, end=END)
    simulate(tmp_path, 5, end=END, file_format="parquet")
    assert [path.name for path in tmp_path.glob("*.csv")] == ["truth.csv"]


def test_an_interrupted_simulation_leaves_the_earlier_one(tmp_path, monkeypatch):
    before = contents(simulate(tmp_path, 5, end=END).folder)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(run, "simulate_chunk", interrupt)
    with pytest.raises(KeyboardInterrupt):
        simulate(tmp_path, 9, end=END)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("name", "simulated"), [("people.csv", False), ("simulation.json", False), ("notes", True)])
def test_a_folder_with_other_files_is_left_alone(name, simulated, tmp_path):
    if simulated:
        simulate(tmp_path, 5, end=END)
    (tmp_path / name).write_text("{}")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=f"holds {name}, which is not part of a simulation"):
        simulate(tmp_path, 9, end=END)
    assert contents(tmp_path) == before


def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Give a new or empty folder"):
        simulate(tmp_path / "file", 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"people": 0}, "Ask for at least 1"),
        ({"months": 0}, "Ask for 1 to 240"),
        ({"file_format": "xlsx"}, "Choose csv or parquet"),
        ({"end": date(26, 6, 30)}, "years 1900 to 2199"),
        ({"end": END, "shift": date(2026, 7, 1)}, "Choose a date from 2023-07-01 to 2026-06-30"),
    ],
)
def test_impossible_options_are_refused_before_anything_is_written(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        simulate(tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()
