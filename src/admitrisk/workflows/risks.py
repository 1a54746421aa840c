"""Everyone's risk and reasons as of one day."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from admitrisk import progress
from admitrisk.features.inputs import Inputs
from admitrisk.features.kinds import is_sensitive
from admitrisk.questions.cohorts import Cohort, to_score
from admitrisk.workflows.reasons import ON_THE_LIST, sentences, strongest
from admitrisk.workflows.saved import SavedModel
from admitrisk.workflows.study import Study, sensitive_list


@dataclass(frozen=True)
class Risks:
    cohort: Cohort
    inputs: Inputs
    rows: pd.DataFrame  # the cohort's rows, in its order, with `risk` and `reasons`
    reasons: pd.DataFrame  # as `reasons.strongest` gives them


def risks(study: Study, saved: SavedModel, as_of: date, *, unmask: bool = False, most: int = ON_THE_LIST) -> Risks:
    """Score everyone eligible. Sensitive conditions count toward a risk, but are not named unless `unmask`."""
    with progress.step(f"Finding who is eligible on {as_of}"):
        cohort = to_score(study.records, study.question, as_of)
    inputs = study.inputs(cohort, sequences=saved.needs_sequences)
    sensitive = sensitive_list(study.store)
    with progress.step("Scoring"):
        risk = saved.predict(inputs) if len(inputs) else np.zeros(0)
        contributions = saved.model.explain(inputs) if len(inputs) else inputs.features
        reasons = strongest(
            contributions, inputs.features, lambda name: not unmask and is_sensitive(name, sensitive), most
        )
    return Risks(cohort, inputs, cohort.rows.assign(risk=risk, reasons=sentences(reasons, len(risk))), reasons)
