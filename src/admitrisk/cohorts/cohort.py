"""The rows of a question: with outcomes for training and evaluation, or as of one day for scoring."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import count, takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
from dateutil.relativedelta import relativedelta
from numpy.typing import NDArray

from admitrisk.cohorts.eligibility import mark_exclusions
from admitrisk.cohorts.missing_data import MissingData
from admitrisk.cohorts.outcomes import Outcomes, cost_totals, top_amount
from admitrisk.cohorts.period import Period
from admitrisk.cohorts.population import members
from admitrisk.cohorts.question import Question
from admitrisk.cohorts.question_files import change_question
from admitrisk.cohorts.silent_payers import leave_out_silent_payers
from admitrisk.cohorts.stays import final_stays, visible_stays
from admitrisk.engine import Engine, Steps, fetch_rows
from admitrisk.errors import InputError
from admitrisk.store import Records
from admitrisk.store.feeds import SMALL_FEED, Feed
from admitrisk.store.gate import LOOK_BACK

SQL = Steps(__file__, "cohort.sql")
INDEX_DATES = 4
FEWEST_LEFT = 0.25  # of discharges. With a shorter history, those that lack a full look-back are kept, with a warning


@dataclass(frozen=True)
class Cohort:
    """`rows` matches the engine's `table` line for line."""

    question: Question  # with a cost outcome's amount settled
    records: Records
    table: str
    # person_id, index_date, last_day of the window, no_claims, stay_start, stay_end, digest and, if known, outcome
    rows: pd.DataFrame
    candidates: int
    left_out: list[tuple[str, int]]  # each step, in order, with the rows that it removed
    feeds: list[Feed] = field(default_factory=list)
    complete_through: date | None = None
    warnings: list[str] = field(default_factory=list)
    data_warnings: list[str] = field(default_factory=list)  # gaps in the feeds that still bear on these rows

    def counts(self) -> dict[str, int]:
        return {"rows": len(self.rows), "events": int(self.rows["outcome"].sum())}

    def table_of(self, places: NDArray[np.integer] | None) -> str:
        """Name a table of these rows, numbered again from 0, or of all rows. It lasts until the next such call."""
        if places is None:
            return self.table
        engine, name = self.records.engine, f"{self.table}_chosen"
        engine.register("places", pa.table({"place": places, "row_id": np.arange(len(places), dtype=np.int32)}))
        engine.table(name, SQL("some_rows", rows=self.table))
        return name

    def close(self) -> None:
        self.records.engine.drop(self.table)

    def flow_text(self) -> str:
        steps = [(f"less: {text}", count) for text, count in self.left_out]
        lines = [("Candidate rows", self.candidates), *steps, ("Rows", len(self.rows))]
        return "\n".join(f"{count:>12,}  {text}" for text, count in lines)


def with_outcomes(
    records: Records, question: Question, period: Period, in_training: Callable[[pd.DataFrame], NDArray[np.bool_]]
) -> Cohort:
    """Only rows `in_training` help to settle the amount of a cost outcome that states none."""
    missing = MissingData(records.streams, question, period.complete_through)
    engine, found = records.engine, records.streams.feeds
    complete, warnings = missing.complete_through, missing.describe_holes()
    if complete is None:
        raise InputError("The store has no encounters, so there are no outcomes. Load an encounters table first.")
    stays = final_stays(records)
    outcomes = Outcomes(records, question, stays)
    if question.at_discharge:
        earliest = (
            None if period.start else _first_full_look_back(question, [f for f in found if f.encounters >= SMALL_FEED])
        )
        if earliest and _share_from(engine, stays, earliest, period.until or complete) < FEWEST_LEFT:
            warnings.append(
                f"Most discharges come before {earliest}, and so have under {LOOK_BACK} months of history. "
                "They look healthier than they were. Load more history."
            )
            earliest = None
        sql = SQL("discharges", stays=stays)
        engine.table("candidates", sql, start=period.start, until=period.until, earliest=earliest)
    else:
        _people_on(engine, "candidates", period.index_dates or default_index_dates(missing, complete))
    mark_exclusions(records, question, "candidates", complete_through=complete, everyone=period.everyone)
    screened = leave_out_silent_payers(records, question, missing.leave_out(engine, "screened"), warnings)
    cohort = _cohort(records, question, complete, screened)
    if "cost" in question.outcome.events:
        totals = cost_totals(records, cohort.table)
        if not question.outcome.at_least and len(totals):
            question = change_question(question, at_least=top_amount(totals[in_training(cohort.rows)]))
        cohort.rows["outcome"] = (totals >= (question.outcome.at_least or 0)).astype(np.int8)
    else:
        cohort.rows["outcome"] = outcomes.happened(cohort.table)
    warnings += outcomes.warnings
    return replace(
        cohort, question=question, feeds=found, warnings=warnings, data_warnings=missing.warnings(cohort.rows)
    )


def to_score(records: Records, question: Question, as_of: date) -> Cohort:
    """Everyone eligible on `as_of`; at discharge, those visibly discharged, still in their window and not back."""
    engine = records.engine
    if question.at_discharge:
        _people_on(engine, "today", (as_of,))
        sql = SQL("recent_discharges", stays=visible_stays(records, "today"))
        engine.table("candidates", sql, as_of=as_of, months=question.months, days=question.days)
    else:
        _people_on(engine, "candidates", (as_of,))
    mark_exclusions(records, question, "candidates", as_of=as_of)
    return _cohort(records, question, None)


def eligible_on(records: Records, question: Question, days: list[date], share: float) -> Cohort:
    """Whom `to_score` would give on each of these days, in a random share of people. The question is of a date."""
    # The last word of a person's digest, which no split or other sample uses.
    drawn = f"substring(md5(person_id), 25, 8) < '{int(share * 2**32):08x}'" if share < 1 else "true"
    _people_on(records.engine, "candidates", tuple(days), drawn)
    mark_exclusions(records, question, "candidates", as_of=max(days))
    return _cohort(records, question, None)


def default_index_dates(missing: MissingData, complete: date) -> tuple[date, ...]:
    """The latest four month starts, three months apart, that have a full look-back and complete outcomes.

    One whose outcomes fall in a hole stays, for the people whom the hole spares, and an earlier one is added.
    """
    question, holes = missing.question, missing.holes
    latest = (complete + timedelta(1)).replace(day=1)
    while question.last_day(latest) > complete:
        latest -= relativedelta(months=1)
    earliest = _first_full_look_back(question, missing.streams.feeds) or date.max
    if latest < earliest:
        raise InputError(
            f"No index date has both a full look-back and {question.horizon_text} of outcomes: the data is complete "
            f"only through {complete}. Load more history, or choose dates with --index-date or a shorter --horizon."
            + "".join(f"\n{gap}" for gap in missing.describe_holes())
        )
    days = list(takewhile(lambda day: day >= earliest, (latest - relativedelta(months=3 * n) for n in count())))
    clear = [day for day in days if not any(hole.overlaps(day, question.last_day(day)) for hole in holes)]
    return tuple(sorted({*days[:INDEX_DATES], *clear[:INDEX_DATES]}))


def _first_full_look_back(question: Question, found: list[Feed]) -> date | None:
    def of(feed: Feed) -> date:
        return feed.first_day + relativedelta(day=1, months=LOOK_BACK + question.claims_lag * (feed.source == "claims"))

    return min(map(of, found), default=None)


def _share_from(engine: Engine, stays: str, earliest: date, last: date) -> float:
    sql = f"SELECT count_if(end_date >= $earliest) AS later, count(*) AS n FROM {stays} WHERE end_date <= $last"
    (counts,) = engine.fetch(sql, earliest=earliest, last=last).to_pylist()
    return int(counts["later"] or 0) / max(counts["n"], 1)


def _people_on(engine: Engine, name: str, days: tuple[date, ...], who: str = "true") -> None:
    engine.register("index_dates", pa.table({"index_date": pa.array(days, pa.date32())}))
    engine.table(name, SQL("people_on_dates", who=who))


def _cohort(records: Records, question: Question, complete: date | None, screened: str = "screened") -> Cohort:
    """From the candidates that `mark_exclusions` left in, those in the population."""
    engine, table = records.engine, records.new_name("cohort")
    engine.view("eligible", f"SELECT * FROM {screened} WHERE left_out IS NULL")
    wanted = members(records, question.population, "eligible")
    engine.table(table, SQL("rows", members=f"row_id IN ({wanted})" if wanted else "true"))
    columns = "person_id, index_date, last_day, no_claims, stay_start, stay_end, md5(person_id) AS digest"
    rows = engine.fetch(f"SELECT {columns} FROM {table} ORDER BY row_id").to_pandas(date_as_object=False)
    counts = dict(fetch_rows(engine, f"SELECT left_out, count(*) AS n FROM {screened} GROUP BY left_out"))
    engine.drop("eligible", screened, "candidates")
    candidates, stays, training = sum(counts.values()), question.at_discharge, complete is not None
    counts["outside_population"] = counts.get(None, 0) - len(rows)
    steps = [
        ("obstetric", "Obstetric stay", stays and training),
        ("unfinished", "Not yet discharged", stays and training),
        ("outside_period", "Outside the chosen period", False),
        ("no_look_back", f"Under {LOOK_BACK} months after the data starts", False),
        ("returned", "Already back in hospital", stays and not training),
        ("no_birth_date", "No birth date", False),
        ("child", "Under 18", True),
        ("dead", "Died before the index date" if training else "Died", True),
        ("undated_death", "Died on an unknown day", False),
        ("uncovered", "Not covered, or with no coverage record and no recent visit", True),
        ("short_history", f"Under {question.min_history} months of unbroken coverage", question.min_history > 0),
        ("incomplete", f"Outcome window ends after {complete}, when the data stops being complete", training),
        ("coverage_ends", "Coverage ends before the outcome window does", training),
        ("no_claims", "No claims coverage, so care elsewhere would go unseen", False),
        ("hole", "Outcome window falls in a hole in the data", False),
        ("silent_payer", "Covered only by a payer that sends no such outcomes", False),
        ("outside_population", f"Not among {question.population_text}", bool(wanted)),
    ]
    left_out = [(text, counts.get(key, 0)) for key, text, always in steps if always or counts.get(key)]
    return Cohort(question, records, table, rows, candidates, left_out, complete_through=complete)
