"""Staying within the memory budget."""

import hashlib
from datetime import date
from types import SimpleNamespace

import pandas as pd
import pytest

import admitrisk
from admitrisk import InputError
from admitrisk.codes import Sensitive
from admitrisk.cohorts.cohort import to_score
from admitrisk.engine.budget import MemoryBudget
from admitrisk.lists import risks
from admitrisk.lists.run_reasons import RunReasons
from admitrisk.studies.sampling import CohortSample


@pytest.mark.parametrize("model", ["logistic", "boosted", "gru"])
def test_a_model_of_sampled_non_events_is_still_calibrated(simulated, trained, tmp_path, monkeypatch, model):
    if model == "gru":
        pytest.importorskip("torch")
    with monkeypatch.context() as patch:
        patch.setattr(MemoryBudget, "rows", lambda *_: 2000)
        sampled = admitrisk.train("hospitalization", model=model, store=simulated, out=tmp_path)
    learnt = sampled.model.card.training
    assert learnt.events == trained.model.card.training.events
    assert learnt.rows + len(sampled.predictions) == pytest.approx(2000, rel=0.08)
    assert sampled.figures["rows"] == trained.figures["rows"]
    assert "each sampled non-event stood for" in sampled.report.read_text()
    # Unweighted, the risks would be about four times too high.
    everyone = admitrisk.evaluate(sampled.model, store=simulated).predictions
    assert everyone["risk"].mean() == pytest.approx(trained.predictions["risk"].mean(), rel=0.25)


def test_the_rows_that_set_tiers_and_drift_have_the_cohorts_share_of_events_with_folds_too():
    ids = pd.Series(range(40_000)).astype(str)
    digests = [hashlib.md5(person.encode()).hexdigest() for person in ids]
    rows = pd.DataFrame({"person_id": ids, "digest": digests, "index_date": pd.Timestamp("2024-01-01")})
    cohort = SimpleNamespace(rows=rows.assign(outcome=(ids.index % 20 == 0).astype("int8")))
    for folds in (None, 5):
        sample = CohortSample.of(cohort, folds, 10_000)
        typical = sample.split.training[sample.typical[sample.split.training]]
        assert sample.outcome[sample.split.training].mean() > 0.2
        assert sample.outcome[typical].mean() == pytest.approx(0.05, abs=0.008)


def test_scoring_in_chunks_changes_nothing(simulated, trained, monkeypatch):
    def scored():
        with trained.model.study(simulated) as study:
            return risks.risks(study, trained.model, to_score(study.records, study.question, date(2025, 7, 1)))

    whole = scored()
    monkeypatch.setattr(MemoryBudget, "rows", lambda *_: 300)
    monkeypatch.setattr(risks, "BATCH", 400)
    chunked = scored()
    pd.testing.assert_frame_equal(chunked.rows, whole.rows)
    said = [RunReasons(each.reasons, Sensitive.load()).lines(unmask=True)[0] for each in (chunked, whole)]
    assert said[0] == said[1]
    pd.testing.assert_frame_equal(chunked.having, whole.having)


def test_a_budget_that_is_no_size_is_refused(simulated):
    with pytest.raises(InputError, match='--memory cannot be "lots"'):
        admitrisk.cohort("hospitalization", store=simulated, memory="lots")
