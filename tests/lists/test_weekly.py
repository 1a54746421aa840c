"""Half a year of weekly deliveries from the simulator."""

import json
import re
from datetime import date, timedelta

import pandas as pd
import pytest

import admitrisk
from admitrisk.cohorts.cohort import to_score
from admitrisk.lists.risks import risks
from admitrisk.outreach.importing import import_outreach
from admitrisk.simulation import deliver
from admitrisk.studies.model_folder import SavedModel

WEEKS = [date(2024, 12, 29) + timedelta(7 * n) for n in range(27)]
CLAIMS_MISSING, SHIFT = range(8, 12), 19
# Enough weeks in a row for the feeds to show a rhythm, and otherwise few, since each takes seconds.
LOADED, LISTED = (*range(3, 13), 18, 26), (3, 7, 12, 18, 26)


def test_half_a_year_of_weekly_loads_and_lists(tmp_path, run):
    data, files, store, model = (tmp_path / name for name in ("data", "files", "store", "model"))
    admitrisk.simulate(data, 2000, 3, end=WEEKS[-1], file_format="parquet", shift=WEEKS[SHIFT])
    admitrisk.load(deliver(data, files, through=WEEKS[0]).folder, store=store)
    saved = admitrisk.train("hospitalization", store=store, out=model).model
    first = admitrisk.score(saved, store=store, as_of=WEEKS[0] + timedelta(1))
    statuses = pd.DataFrame({"person_id": first["person_id"][:40], "status": ["enrolled", "declined"] * 20})
    import_outreach(statuses, store=store)

    lists, after = {}, WEEKS[0]
    for week, through in ((week, WEEKS[week]) for week in LOADED):
        day, missing = through + timedelta(1), week in CLAIMS_MISSING
        deliver(data, files, after=after, through=through, sources=["ehr"] if missing else ["ehr", "claims"])
        admitrisk.load(files, store=store)
        after = after if missing else through  # the payer catches up later
        if week == CLAIMS_MISSING[-1]:
            with pytest.raises(admitrisk.InputError, match='Feed "claims" has had nothing new since 2025-02-16'):
                admitrisk.score(saved, store=store, as_of=day)
        elif week == CLAIMS_MISSING[0]:
            assert "since 2025-02-16" in admitrisk.score(saved, store=store, as_of=day)["notice"][0]
        elif week in LISTED:
            lists[day] = admitrisk.score(saved, store=store, as_of=day).set_index("person_id")
            assert set(lists[day]["notice"]) == {"Simulated data: no real patients."}

    admitrisk.load(data, store=tmp_path / "finished")
    with SavedModel.open(model).study(tmp_path / "finished") as study:
        for day, listed in lists.items():
            eligible = to_score(study.records, study.question, day)
            finished = risks(study, saved, eligible).rows.set_index("person_id").loc[listed.index]
            assert len(listed) > 1400
            assert listed["risk"].to_numpy() == pytest.approx(finished["risk"].to_numpy(), abs=1e-9)
            kept = listed[listed["status"] != "new"]["status"]
            assert len(kept) > 25
            assert kept.to_dict() == statuses.set_index("person_id")["status"].reindex(listed.index).dropna().to_dict()

    status, stdout, _ = run("monitor", model, "--store", store, "--json", "--complete-through", WEEKS[-1])
    found = json.loads(stdout)
    drifted = [date.fromisoformat(each["as_of"]) for each in found["runs"] if each["drifted"]]
    assert status == 3
    assert drifted == [WEEKS[-1] + timedelta(1)]
    assert "Emergency visit" in found["alerts"][-1]["text"]
    assert run("monitor", model, "--store", store, "--until", WEEKS[SHIFT])[0] == 0
    page = (model / "monitoring" / "monitoring.html").read_text()
    assert "Outreach itself changes outcomes" in page
    assert not re.search(r"P0\d{5}", page)
