"""Replaying a few weekly runs of `score`, to count who would be new on each list. No outcome is used."""

from datetime import timedelta

import numpy as np
import pandas as pd

from admitrisk import progress
from admitrisk.cohorts.cohort import Cohort, eligible_on
from admitrisk.evaluation.capacity import WeeklyRuns
from admitrisk.reports.yields import MODEL, rule_scores
from admitrisk.studies.model_folder import SavedModel
from admitrisk.studies.sampling import some_people
from admitrisk.studies.study import Study

RUNS = 5  # four changes of list, so that a monthly feed arrives once
FEWEST_ROWS = 20_000  # before people are sampled. A larger site replays a fifth as many rows as its cohort has
FEWEST_SCREENED = 50_000  # people. At a larger site, so many give the number eligible to within 1%


def weekly_runs(study: Study, cohort: Cohort, saved: SavedModel) -> dict[str, WeeklyRuns]:
    """The runs of the model and of each simple rule, from the latest index date. At discharge there is no need."""
    if cohort.question.at_discharge or not cohort.complete_through:
        return {}
    last = min(cohort.rows["index_date"].max().date() + timedelta(weeks=RUNS - 1), cohort.complete_through)
    most = min(max(FEWEST_ROWS, len(cohort.rows) // 5), study.budget.rows(saved.needs_sequences))
    screened = min(1, max(FEWEST_SCREENED, most / RUNS) / cohort.rows["index_date"].value_counts().max())
    with progress.step(f"Replaying {RUNS} weekly lists"):
        days = [last - timedelta(weeks=back) for back in range(RUNS)]
        weeks = eligible_on(study.records, cohort.question, days, screened)
    everyone = weeks.rows
    if everyone["index_date"].nunique() < RUNS:
        return {}
    chosen = np.flatnonzero(some_people(everyone, most))
    inputs, rows = study.inputs(weeks, only=chosen, sequences=saved.needs_sequences), everyone.iloc[chosen]
    scores = pd.DataFrame({MODEL: saved.predict(inputs), **rule_scores(inputs.features)}, index=rows["person_id"])
    by_week = [week for _, week in scores.groupby(rows["index_date"].to_numpy())]
    share = screened * len(rows) / len(everyone)
    return {str(name): WeeklyRuns([week[name] for week in by_week], share) for name in scores}
