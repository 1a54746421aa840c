"""`evaluate`: a saved model's figures and report on another store or period."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from admitrisk.errors import InputError
from admitrisk.evaluation import Tier
from admitrisk.features.inputs import Indices
from admitrisk.files import Output, write_csv
from admitrisk.models.calibration import Calibration
from admitrisk.questions.question import Period
from admitrisk.reports.validation import TABLES
from admitrisk.store import DEFAULT_STORE
from admitrisk.workflows import saved as folders
from admitrisk.workflows.asking import Asked, Asking, ask
from admitrisk.workflows.lineage import Population
from admitrisk.workflows.profile import Profile
from admitrisk.workflows.sampling import some_people
from admitrisk.workflows.saved import SavedModel, log_odds
from admitrisk.workflows.splits import FEWEST_TEST_EVENTS, shortage
from admitrisk.workflows.study import Study
from admitrisk.workflows.validating import Tested, Validated, report_on


def evaluate(
    model: str | Path | SavedModel,
    *,
    store: str | Path | Mapping[str, Any] = DEFAULT_STORE,
    out: str | Path | None = None,
    predictions: str | Path | None = None,
    recalibrate: str | Path | None = None,
    **asking: Unpack[Asking],
) -> Validated:
    """Test a model on people or dates that it never learnt from. The report goes to `out`, or MODEL/evaluation.

    `recalibrate` names a folder for a copy of the model whose risks are adjusted to these rows.
    """
    saved = model if isinstance(model, SavedModel) else SavedModel.open(model)
    card, asked = saved.card, ask_of(saved, asking)
    folder = Path(out) if out else saved.folder / "evaluation"
    for target in (folder, *([Path(recalibrate)] if recalibrate else [])):
        if target.resolve() == saved.folder.resolve():
            raise InputError(f"{target} holds the model and its own report. Name another folder.")
    output = Output(folder, "evaluate", folders.REPORT, tables=[f"tables/{name}" for name in TABLES])
    adjusted = folders.model_output(recalibrate) if recalibrate else None
    with saved.study(store, asked.question, asked.compute) as study:
        at_home = card.population.is_in(study)
        period = card.period if at_home and asked.period == Period() else asked.period
        cohort = study.cohort_for_models(period)
        unseen, method = unseen_rows(saved, study, cohort.rows, at_home)
        if len(unseen) > (most := study.budget.rows(saved.needs_sequences)):
            unseen = unseen[some_people(cohort.rows.iloc[unseen], most)]
            method += " To fit in memory, a random share of those people was taken."
        inputs = study.inputs(cohort, only=unseen, sequences=saved.needs_sequences)
        tested = Tested(cohort.rows.iloc[unseen], inputs, saved.predict(inputs), saved.baseline.predict(inputs), method)
        if adjusted:
            _recalibrate(saved, study, cohort.rows, tested, adjusted)
        notes = []
        if card.recalibrated_on and card.recalibrated_on.is_in(study):
            notes.append(
                "The model was recalibrated on these people, so over the same dates its calibration flatters it."
            )
        later = "It is in the model's own report, or evaluate the model on dates after its training outcomes."
        with output.drafting() as draft:
            shown = tested.figures()
            result = report_on(study, cohort, period, saved, tested, shown, draft, notes=notes, in_time=later)
    if predictions:
        write_csv(result.predictions, Path(predictions))
    return replace(result, report=folder / folders.REPORT)


def ask_of(saved: SavedModel, asking: Asking) -> Asked:
    own = saved.card.question
    asked = ask(own.name, asking, defaults=asdict(own))
    if (asked.question.horizon, asked.question.outcome) != (own.horizon, own.outcome) or asked.planned_lists:
        raise InputError(
            f"The model predicts {own.outcome} stays within {own.horizon_text}, by its own code lists. "
            "--horizon, --outcome and --planned-lists cannot change that: train another model."
        )
    return asked


def unseen_rows(saved: SavedModel, study: Study, rows: pd.DataFrame, at_home: bool) -> tuple[Indices, str]:
    """The rows that make a fair test, and a sentence on why they do."""
    card, chosen = saved.card, np.arange(len(rows))
    if not at_home:
        method = "The model was built from another store's people and is tested here on everyone."
    elif rows["index_date"].min().date() > card.outcomes_through:
        method = "Every index date lies after all of the model's training outcomes, so it is tested on everyone."
    elif card.folds:
        raise InputError(
            f"This model was fitted on everyone in this store (--folds {card.folds}), so it has no held-out people to "
            f"test on. Its cross-validated figures are in {saved.folder / 'report.html'}.\n"
            f"Evaluate it on another store, or on index dates after {card.outcomes_through}."
        )
    else:
        chosen = np.flatnonzero(card.population.held_out(study, rows))
        method = "The model is tested on the one person in five who was held out of its training."
    outcome = rows["outcome"].to_numpy()[chosen]
    if min(outcome.sum(), (1 - outcome).sum()) < FEWEST_TEST_EVENTS:
        raise InputError(
            f"Too few events to evaluate on: {outcome.sum()} in {len(outcome):,} rows, and at least "
            f"{FEWEST_TEST_EVENTS} events and non-events are needed. Choose more index dates or a longer period."
        )
    return chosen, method


def _recalibrate(saved: SavedModel, study: Study, rows: pd.DataFrame, tested: Tested, output: Output) -> None:
    if lack := shortage(tested.rows):
        raise InputError(f"Cannot recalibrate. {lack}")
    card = saved.card
    line = Calibration.fit(log_odds(tested.risk), tested.rows["outcome"].to_numpy())
    before = card.recalibration or Calibration()

    def moved(risk: float) -> float:
        return float(line.risk(log_odds(np.array([risk])))[0]) if risk else 0.0

    adjusted = replace(
        card,
        recalibration=Calibration(line.slope * before.slope, line.slope * before.intercept + line.intercept),
        recalibrated_on=Population.of(study),
        # Each person keeps their tier.
        tiers=[Tier(tier.name, moved(tier.threshold)) for tier in card.tiers],
        profile=Profile.of(rows, tested.inputs, line.risk(log_odds(tested.risk))),
        simulated=card.simulated or study.store.simulated,
    )
    with output.drafting() as draft:
        folders.save(draft, adjusted, partial(folders.copy_files, saved.folder / card.weights, list(card.files)))
