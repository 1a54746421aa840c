"""`sensitivity`: Morawski's 15 models, three sources by five sets of variables, on the same rows and outcomes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd

from admitrisk import progress
from admitrisk.engine import has_rows
from admitrisk.errors import InputError
from admitrisk.evaluation import auc
from admitrisk.features.catalogue import feature
from admitrisk.features.inputs import Inputs
from admitrisk.files import OutputFolder
from admitrisk.models import registry
from admitrisk.models.protocol import Outcomes
from admitrisk.notebook import ShownInNotebook
from admitrisk.reports.evidence import Cell, Sensitivity
from admitrisk.reports.sensitivity import TABLES, answer, write_sensitivity
from admitrisk.store import DEFAULT_STORE
from admitrisk.store.schema import FACTS, SOURCES
from admitrisk.studies.fitting import ModelSpec, held_out_risks, model_spec
from admitrisk.studies.options import CohortOptions, parse_options
from admitrisk.studies.sampling import CohortSample
from admitrisk.studies.splits import Split, check_folds
from admitrisk.studies.study import Study, open_study, select_features

# Laboratory values and costs, for which the paper has no set, are in `all` alone.
VARIABLES = ("demographics", "diagnoses", "medications", "utilization", "all")
_WORDS = {"ehr": "EHR data", "claims": "claims"}


@dataclass(frozen=True)
class SensitivityResult(ShownInNotebook):
    cells: pd.DataFrame  # source, variables, auc, auc_ci and training_auc, for those that could be fitted
    missing: pd.DataFrame  # source, variables and reason, for the rest
    answer: str  # whether claims add anything to the EHR
    page: Path
    simulated: bool

    def shown(self) -> list[Any]:
        return ["Simulated data: no real patients." * self.simulated, self.answer, self.cells, {"Report": self.page}]


def sensitivity(
    question: str | Path,
    *,
    out: str | Path,
    model: str = "paper",
    store: str | Path | Mapping[str, Any] = DEFAULT_STORE,
    folds: int | None = None,
    **cohort_options: Unpack[CohortOptions],
) -> SensitivityResult:
    """Each source's features are built once, and its five models take their columns from them."""
    request = parse_options(question, cohort_options)
    if str(model).strip().lower() not in (models := registry.names_reading("features")):
        raise InputError(f'sensitivity cannot divide the variables of "{model}". Choose from: {", ".join(models)}.')
    chosen = model_spec(model, request.question)
    check_folds(folds)
    output = OutputFolder(out, "sensitivity", "sensitivity.html", tables=TABLES)
    cells: list[Cell] = []
    with open_study(store, request.question, request.planned_lists, request.compute) as study:
        cohort = study.cohort_for_models(request.period)
        sample = CohortSample.of(cohort, folds, study.budget.rows())
        outcome, parts = sample.outcome, sample.split
        absent = [source for source in SOURCES if not _has_facts(study, source)]
        for source in (*SOURCES, "both"):
            if absent and source in (*absent, "both"):
                cells += [Cell(source, v, missing=f"The store has no {_WORDS[absent[0]]}.") for v in VARIABLES]
                continue
            inputs = sample.inputs(study, source=None if source == "both" else source)
            cells += [_cell(chosen, source, variables, inputs, outcome, parts) for variables in VARIABLES]
        heading = study.heading(cohort, inputs.features, sample.method)

    happened, person = outcome[parts.tested], inputs.person[parts.tested]
    evidence = Sensitivity(**heading, model=chosen.name, outcome=happened, person=person, cells=cells)
    fitted = [
        (cell.source, cell.variables, area.value, area.interval, cell.training_auc.value)
        for cell in cells
        if cell.risk is not None and (area := auc(happened, cell.risk, person))
    ]
    missing = [(cell.source, cell.variables, cell.missing) for cell in cells if cell.risk is None]
    return SensitivityResult(
        pd.DataFrame(fitted, columns=["source", "variables", "auc", "auc_ci", "training_auc"]),
        pd.DataFrame(missing, columns=["source", "variables", "reason"]),
        answer(evidence),
        output.write(lambda draft: write_sensitivity(evidence, draft)),
        evidence.simulated,
    )


def _has_facts(study: Study, source: str) -> bool:
    return any(has_rows(study.engine, f"stored_{table}", "source = $source", source=source) for table in FACTS)


def _cell(chosen: ModelSpec, source: str, variables: str, inputs: Inputs, outcome: Outcomes, parts: Split) -> Cell:
    def wanted(name: str) -> bool:
        own = feature(name).source
        if own == "lifestyle":  # as in the paper, claims know a person's age, sex and payer, but not BMI or smoking
            return source != "claims" and variables in ("all", "demographics")
        return variables in ("all", own)

    some = select_features(inputs, wanted)
    if not np.any(some.features.values.data):
        return Cell(source, variables, missing=f"No row has any {variables} from this source.")
    with progress.step(f"Fitting {source}, {variables}"):
        risk, model = held_out_risks(chosen, some, outcome, parts, quiet=True)
        learning = some.take(parts.parts[-1][0])
        own = auc(outcome[parts.parts[-1][0]], model.predict(learning), learning.person)
    return Cell(source, variables, risk, own)
