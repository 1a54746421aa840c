"""Everyone's risk and reasons as of one day."""

import json
import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from admitrisk import progress
from admitrisk.cohorts.cohort import Cohort
from admitrisk.features.families.family import FeatureScope
from admitrisk.features.inputs import Indices, Inputs, Matrix
from admitrisk.lists import run_reasons
from admitrisk.lists.reason_facts import ReasonFacts
from admitrisk.lists.reason_words import ReasonWriter
from admitrisk.lists.reasons import strongest
from admitrisk.store.gate import ALL_HISTORY, LOOK_BACK
from admitrisk.studies.model_folder import SavedModel
from admitrisk.studies.study import Study, sensitive_list

BATCH = 20_000  # rows predicted and explained at once
SCORED_PER_FITTED = 3  # scoring makes no working copies, so this many more rows fit in memory


@dataclass(frozen=True)
class Risks:
    cohort: Cohort
    rows: pd.DataFrame  # the cohort's rows, in its order, with `risk`
    reasons: pa.Table  # the columns that a run keeps of each row's reasons, with their wordings
    having: pd.DataFrame  # by feature, how many rows have it: `everyone`, and those `with_claims` coverage


class SharedInputs:
    """The features that one list needed, from which the next takes its rows if they are all there."""

    def __init__(self) -> None:
        self._kind: tuple = ()  # what a question has that changes its rows' features
        self._rows = pd.MultiIndex.from_arrays([[], []])
        self._inputs: Inputs | None = None

    def of(self, study: Study, scope: FeatureScope, cohort: Cohort, sequences: bool) -> Inputs:
        rows, kept = pd.MultiIndex.from_frame(cohort.rows[["person_id", "index_date"]]), self._inputs
        kind = study.question.at_discharge, study.question.features
        alike = kind == self._kind
        if kept and alike and (kept.sequences or not sequences):
            places = self._rows.get_indexer(rows)
            if len(places) and places.min() >= 0:
                return kept.take(places)
        inputs = study.inputs_in(scope, cohort, None, sequences=sequences, keep=True)
        if not alike or len(rows) >= len(self._rows):
            self._kind, self._rows, self._inputs = kind, rows, inputs
        return inputs


def risks(study: Study, saved: SavedModel, cohort: Cohort, shared: SharedInputs | None = None) -> Risks:
    """Score everyone in a cohort. The reasons include the sensitive ones, which `RunReasons` masks."""
    sensitive, count = sensitive_list(study.store), len(cohort.rows)
    facts = ReasonFacts(study.records, sensitive, ALL_HISTORY if saved.needs_sequences else LOOK_BACK)
    writer = ReasonWriter(facts, study.records.book, sensitive, study.question.at_discharge)

    def reasons_of(effects: Matrix, features: Matrix, rows: Indices) -> pd.DataFrame:
        found = strongest(effects, features)
        return found.assign(row=rows[found["row"]])

    risk, told, having = np.zeros(count), [], []
    chunks = _pieces(np.arange(count), SCORED_PER_FITTED * study.budget.rows(saved.needs_sequences))
    for chunk in chunks:
        only = chunk if len(chunks) > 1 else None
        scope = study.scope(cohort, only)
        if shared and only is None:
            inputs = shared.of(study, scope, cohort, saved.needs_sequences)
        else:
            inputs = study.inputs_in(scope, cohort, only, sequences=saved.needs_sequences, keep=True)
        having.append(_having(inputs.features, cohort.rows["no_claims"].to_numpy()[chunk]))
        # One core picks a batch's reasons while the other scores the next.
        with progress.step("Scoring"), ThreadPoolExecutor(1) as other_core:
            wording: deque[Future[pd.DataFrame]] = deque()
            found = []
            for batch in _pieces(np.arange(len(chunk)), BATCH):
                some = inputs.take(batch)
                if len(batch):
                    risk[chunk[batch]] = saved.predict(some)
                effects = saved.model.explain(some) if len(batch) else some.features
                wording.append(other_core.submit(reasons_of, effects, some.features, batch))
                if len(wording) > 2:
                    found.append(wording.popleft().result())
            found += [each.result() for each in wording]
        del inputs
        with progress.step("Wording the reasons"):
            names = pd.api.types.union_categoricals([each.pop("feature") for each in found], sort_categories=True)
            candidates = pd.concat(found, ignore_index=True).assign(feature=names.remove_unused_categories())
            worded = writer.write(facts.of(candidates, scope, cohort.rows.iloc[chunk]), run_reasons.REASONS_KEPT)
            told.append(worded.assign(row=chunk[worded["row"]]))
        scope.free()
    kept = run_reasons.columns(pd.concat(told, ignore_index=True), count)
    reasons = pa.table(kept, metadata={"wordings": json.dumps(list(writer.wordings))})
    return Risks(cohort, cohort.rows.assign(risk=risk), reasons, pd.concat(having).groupby(level=0).sum())


def _pieces(rows: Indices, most: int) -> list[Indices]:
    return np.array_split(rows, max(1, math.ceil(len(rows) / most)))


def _having(features: Matrix, no_claims: np.ndarray) -> pd.DataFrame:
    everyone, without = (
        np.bincount(some.values.indices, minlength=len(features.names))
        for some in (features, features.take(np.flatnonzero(no_claims)))
    )
    return pd.DataFrame({"everyone": everyone, "with_claims": everyone - without}, index=pd.Index(features.names))
