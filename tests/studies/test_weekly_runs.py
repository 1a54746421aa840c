"""The weekly lists that a report replays."""

import pytest

from admitrisk.studies import weekly_runs as replay
from admitrisk.studies.weekly_runs import MODEL


def test_a_large_site_replays_a_share_of_people_who_keep_their_risks_and_stand_for_all(simulated, trained, monkeypatch):
    with trained.model.study(simulated) as study:
        cohort = study.cohort(trained.model.card.period)
        everyone = replay.weekly_runs(study, cohort, trained.model)[MODEL]
        monkeypatch.setattr(replay, "FEWEST_SCREENED", 900)
        monkeypatch.setattr(replay, "FEWEST_ROWS", 3000)
        some = replay.weekly_runs(study, cohort, trained.model)[MODEL]
    assert everyone.share == 1 and 0.2 < some.share < 0.45
    assert some.eligible == pytest.approx(everyone.eligible, rel=0.07)
    assert some.risks[0].to_dict() == pytest.approx(everyone.risks[0][some.risks[0].index].to_dict())
