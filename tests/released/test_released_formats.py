"""What users stored with each released format still opens whole, and means the same."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import admitrisk
from admitrisk.worklist import database, history, outreach

RELEASED = sorted(path.parent for path in Path(__file__).parent.glob("*/risks.csv"))


@pytest.fixture(params=RELEASED, ids=lambda path: path.name)
def released(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "copy")


def test_each_model_gives_the_risks_that_it_gave(released):
    pytest.importorskip("torch")
    for name, risks in pd.read_csv(released / "risks.csv", index_col="person_id").items():
        listed = admitrisk.score(released / name, store=released / "store", as_of="2025-06-01")
        assert listed.set_index("person_id")["risk"].to_dict() == pytest.approx(risks.to_dict(), abs=1e-5)


def test_runs_and_outreach_notes_are_still_there_after_a_load(released):
    store = released / "store"
    admitrisk.load({"people": pd.DataFrame({"person_id": ["new"], "birth_date": ["1950-01-01"]})}, store=store)
    assert [str(kept.run.as_of) for kept in history.runs(store)] == ["2025-06-01"] * 4
    with database.opened(store) as db:
        found = outreach.read(db, ["P000002"])
    assert (found.status, found.owner) == ("enrolled", "North team")
    assert "Home visit booked" in repr(found)
