"""`score`: rank everyone eligible, and publish the run to its list."""

import operator
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import pandas as pd

from admitrisk import progress
from admitrisk.cohorts.cohort import Cohort, to_score
from admitrisk.cohorts.period import Day, day_of
from admitrisk.cohorts.silent_payers import silent_payer_notices
from admitrisk.engine.spark_session import ComputeOptions
from admitrisk.errors import InputError
from admitrisk.lists import freshness, history, named_lists, queues
from admitrisk.lists.history import Run, RunProfile
from admitrisk.lists.listing import Listing
from admitrisk.lists.publishing import ListOutput, ScoredRun, publish
from admitrisk.lists.risks import Risks, SharedInputs, risks
from admitrisk.outreach import database
from admitrisk.outreach.roster import Roster
from admitrisk.store import DEFAULT_STORE, Store
from admitrisk.store.streams import Streams
from admitrisk.store.unmatched_ids import unmatched_warnings
from admitrisk.studies.model_folder import PLANNED_LISTS, SavedModel
from admitrisk.studies.profile import RAREST_SHARE
from admitrisk.studies.study import Study, open_store, sensitive_list

# People may be called from a list this recent, so it also leaves off those who died or entered hospice since.
STILL_IN_USE = timedelta(31)


def score(
    model: str | Path | SavedModel,
    *,
    store: str | Path | Mapping[str, Any] = DEFAULT_STORE,
    as_of: Day | None = None,
    out: str | Path | None = None,
    list_name: str | None = None,
    shadow: bool = False,
    promote: bool = False,
    top: int | None = None,
    by: str | None = None,
    unmask: bool = False,
    force: bool = False,
    retired: Collection[str] = (),
    memory: str | None = None,
    engine: Any = None,
    master: str | None = None,
    chance: Random | None = None,
) -> pd.DataFrame:
    """The ranked list as of a day, by default tomorrow. Its `attrs` describe the run.

    out        a .csv, .parquet or .xlsx file to write
    list_name  the list that the run goes to; by default, one named after the question
    shadow     keep the run for `monitor` to compare, and show it to nobody
    promote    give the list to this model, though it belongs to another
    top        keep only this many people who still need a call
    by         a display column of `people`, such as clinic, within each value of which `top` applies
    unmask     name sensitive conditions among the reasons
    force      go on although recent data is missing or far fewer people are eligible
    retired    feeds, or streams such as "ehr:measurements", that have ended for good
    engine     "duckdb", "spark" or a SparkSession
    chance     a seeded source of hold-out draws, so that a simulation can be repeated; only for simulated data
    """
    day = day_of("--as-of", as_of) if as_of else date.today() + timedelta(1)
    saved = model if isinstance(model, SavedModel) else SavedModel.open(model)
    opened = open_store(store, ComputeOptions.of(memory, engine, master))
    if shadow and promote:
        raise InputError("--shadow hides a run and --promote publishes it. Give one of them.")
    if chance and not opened.simulated:
        raise InputError("Draws for real patients cannot be seeded, since nobody may foresee them.")
    output = ListOutput(Path(out) if out else None, top, by, unmask).checked(opened)
    with Scorer(opened, day, memory=memory, retired=retired, force=force) as scorer:
        scored = scorer.score(saved, list_name, shadow=shadow, promote=promote)
    return publish(opened, scored, output, chance or queues.CHANCE)


@dataclass(frozen=True)
class _StoreOnTheDay:
    """What scoring reads whatever the question. It holds for all models with the same `reading_key`."""

    key: tuple
    study: Study
    day: date
    inputs: SharedInputs | None

    @cached_property
    def streams(self) -> Streams:
        return self.study.records.streams.known_before(self.day)

    @cached_property
    def roster(self) -> Roster:
        in_use, study = abs(self.day - date.today()) <= STILL_IN_USE, self.study
        return Roster.read(study.store, study.engine, study.records, None if in_use else self.day)

    @cached_property
    def notices(self) -> list[str]:
        return unmatched_warnings(self.study.engine, examples=False)


def reading_key(saved: SavedModel) -> tuple:
    """Equal for models that read the store alike, and so can share the work."""
    card = saved.card
    planned = [digest for name, digest in card.files.items() if name.startswith(PLANNED_LISTS)]
    return card.question.claims_lag, sorted(card.code_tables.items()), planned


class Scorer(ExitStack):
    """Scores models on one store and day. With `share`, one model's features are kept for the next."""

    def __init__(
        self,
        store: Store,
        day: date,
        *,
        memory: str | None = None,
        retired: Collection[str] = (),
        force: bool = False,
        share: bool = False,
    ) -> None:
        super().__init__()
        self._store, self._day, self._memory, self._force, self._share = store, day, memory, force, share
        self._retired = [retired] if isinstance(retired, str) else retired
        self._read: _StoreOnTheDay | None = None

    def score(self, saved: SavedModel, name: str | None, *, shadow: bool = False, promote: bool = False) -> ScoredRun:
        store, day, question = self._store, self._day, saved.card.question
        sensitive, past = sensitive_list(store), history.runs(store.path)
        with database.opened(store.path) as db:
            name = named_lists.list_for(saved, store.path, db, past, name, any_model=shadow or promote).name
        past, read = history.standing(past, store.manifest.was_undone), self._read_for(saved)
        notices, cohort = self._check_and_choose(read, saved)
        scored = risks(replace(read.study, question=question), saved, cohort, read.inputs)
        notices += silent_payer_notices(read.study.records, question, scored.cohort.table)
        scored.cohort.close()
        notices += freshness.check_eligible_count(len(scored.rows), question, day, past, self._force) + read.notices
        if scored.rows.empty:
            notices.append(_why_empty(scored, saved, day, set(read.streams.counts.facts["source"])))
        if saved.card.simulated and not store.simulated:
            notices.append("The model was trained on simulated data, so these risks must not guide care.")
        run = Run(
            question=question,
            as_of=day,
            model=saved.id,
            model_name=f"{saved.folder.resolve().name} ({saved.card.model})",
            made=datetime.now(UTC),
            eligible=len(scored.rows),
            tiers=saved.card.tiers,
            notices=notices,
            profile=_profile(scored, saved),
            list_name=name,
            shadow=shadow,
            deliveries=len(store.manifest.deliveries),
        )
        table = history.run_table(scored.rows, scored.reasons)
        return ScoredRun(saved, Listing(run, table, past, read.roster, sensitive), table, promote)

    def _check_and_choose(self, read: _StoreOnTheDay, saved: SavedModel) -> list[Any]:
        """The notices about the feeds, and the people to score. Each is part SQL and part Python, so they overlap."""

        def check() -> list[str]:
            return freshness.check_feeds(read.streams, self._retired, self._force, freshness.first_learnt(saved.card))

        def choose() -> Cohort:
            _ = read.roster  # which loads the code tables
            return to_score(read.study.records, saved.card.question, self._day)

        with progress.step(f"Checking the feeds, and finding who is eligible on {self._day}"):
            return read.study.engine.side_by_side(operator.call, [check, choose])

    def _read_for(self, saved: SavedModel) -> _StoreOnTheDay:
        """One engine is open at a time, since each may use the whole memory budget."""
        if not self._read or self._read.key != reading_key(saved):
            self.close()
            self.callback(setattr, self, "_read", None)
            study = self.enter_context(saved.study(self._store, compute=ComputeOptions(self._memory)))
            self._read = _StoreOnTheDay(reading_key(saved), study, self._day, SharedInputs() if self._share else None)
        return self._read


def _profile(scored: Risks, saved: SavedModel) -> RunProfile:
    rows, having = scored.rows, scored.having["everyone"]
    if not saved.card.period.everyone and rows["no_claims"].any() and not rows["no_claims"].all():
        rows, having = rows[~rows["no_claims"]], scored.having["with_claims"]
    known = saved.card.profile.feature_shares
    counts = {str(n): int(c) for n, c in having.items() if c and (n in known or c >= RAREST_SHARE * len(rows))}
    risk = rows["risk"].to_numpy() if len(rows) else np.zeros(1)
    return RunProfile(len(rows), float(risk.mean()), float(risk.std()), counts)


def _why_empty(scored: Risks, saved: SavedModel, day: date, sources: set[str]) -> str:
    question = saved.card.question
    if not question.at_discharge or scored.cohort.candidates:
        progress.say(scored.cohort.flow_text())
        return f"The list is empty: nobody is eligible on {day}. Check that coverage reaches that date."
    why = f"The list is empty: no discharge in the {question.horizon_text} before {day} was known by then."
    if "claims" in sources:
        why += (
            f" Claims arrive late: one with no known date counts as known {question.claims_lag} months after its end."
            " To list people in time, load discharges from an EHR or an admission and discharge (ADT) feed."
        )
    return why
