"""Each person's outcome and costs in a window, and in the time before it, as the list's question defines them."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa

from admitrisk.cohorts.eligibility import SQL as ELIGIBILITY
from admitrisk.cohorts.missing_data import MissingData
from admitrisk.cohorts.outcomes import Outcomes, cost_totals
from admitrisk.cohorts.question import Outcome, Question
from admitrisk.cohorts.stays import final_stays
from admitrisk.engine import Steps, has_rows
from admitrisk.store import Records
from admitrisk.store.gaps import Gap, describe

SQL = Steps(__file__, "follow_up.sql")


class FollowUp:
    def __init__(self, records: Records, question: Question, stated: date | None = None) -> None:
        self._records, self._question, self._stated = records, question, stated
        self.stays = final_stays(records)
        self._outcomes = Outcomes(records, question, self.stays)
        self._missing = MissingData(records.streams, question, stated)
        self.complete_through = self._missing.complete_through
        has_costs = has_rows(records.engine, records.gate.final("costs"))
        about_cost = question.model_copy(update={"outcome": Outcome(event=("cost",))})
        self._missing_costs = MissingData(records.streams, about_cost, stated) if has_costs else None

    def of(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` have `person_id`, `start` and `last_day`. Those whose window cannot be read get a `left_out`.

        That rests on dates alone. Whoever dies or loses cover stays in, with what was seen of them.
        """
        engine, question, start = self._records.engine, self._question, rows["start"]
        earlier = start - pd.DateOffset(months=question.months, days=question.days)
        after = self._table("followed", rows["person_id"], start, rows["last_day"])
        before = self._table("looked_back", rows["person_id"], earlier, start - timedelta(1))
        covers = {"any_cover": self.cover(), "claims_cover": self.cover("source = 'claims'")}
        found = engine.fetch(SQL("standing", rows=after, **covers)).to_pandas().set_index(rows.index)
        found = found.assign(left_out=self._left_out(self._missing, after), thinned=False, before_seen=True)
        for gap in self._gaps(self._missing):
            found["before_seen"] &= ~_overlaps(rows.assign(start=earlier, last_day=start), gap)
            if gap not in self._missing.holes and not self._stated:
                found["thinned"] |= _overlaps(rows, gap)
        found["cost_seen"] = pd.isna(self._left_out(self._missing_costs, after)) if self._missing_costs else False
        for outcome, cost, table in (("outcome", "cost", after), ("before", "cost_before", before)):
            found[cost] = cost_totals(self._records, table) if self._missing_costs else 0.0
            amount = question.outcome.at_least
            found[outcome] = found[cost] >= amount if amount else self._outcomes.happened(table).astype(bool)
        engine.drop(after, before)
        return rows.join(found)

    def cover(self, which: str = "true") -> str:
        """A query of each person's unbroken periods of cover."""
        return ELIGIBILITY("unbroken", unit="person_id", spans="spans", which=which)

    def warnings(self, rows: pd.DataFrame) -> list[str]:
        """What is missing from the windows of `rows`, which `of` gave."""
        events, said, told = self._question.words.events, [], list[Gap]()
        for missing, what in ((self._missing, events), (self._missing_costs, "costs")):
            if not missing:
                continue
            gaps = [gap for gap in self._gaps(missing) if gap not in told and _overlaps(rows, gap).any()]
            holes, told = missing.holes, gaps
            said += [
                f"{text} People whose time falls there are left out of the figures on {what}."
                for text in describe(gap for gap in gaps if gap in holes)
            ]
            said += [
                f"{text} Some {what} are missed in both groups, so the rates and their difference are too small."
                for text in describe(gap for gap in gaps if gap not in holes)
            ]
        own = self._records.streams.complete_through(self._missing.kinds)
        if own and self._stated and (rows["last_day"][rows["left_out"].isna()] > pd.Timestamp(own)).any():
            said.append(
                f"The data looks complete only through {own}, and --complete-through says {self._stated}. "
                f"Any {events} that have not arrived are missed in both groups."
            )
        return said + self._outcomes.warnings

    def _gaps(self, missing: MissingData) -> list[Gap]:
        return [gap for gap in self._records.streams.gaps if gap.kind in missing.kinds and not gap.held_by]

    def _left_out(self, missing: MissingData, rows: str) -> np.ndarray:
        engine = self._records.engine
        engine.table("judged", SQL("judged", rows=rows), complete=missing.complete_through or date.min)
        judged = missing.leave_out(engine, "judged")
        reasons = engine.fetch(f"SELECT left_out FROM {judged} ORDER BY row_id")["left_out"].to_numpy()
        engine.drop(judged)
        return reasons

    def _table(self, name: str, person_id: pd.Series, first: pd.Series, last: pd.Series) -> str:
        days = {key: pa.array(day).cast(pa.date32()) for key, day in (("index_date", first), ("last_day", last))}
        people = {"row_id": np.arange(len(person_id), dtype=np.int32), "person_id": pa.array(person_id, pa.string())}
        self._records.engine.register("windows", pa.table(people | days))
        self._records.engine.table(name, "SELECT * FROM windows")
        return name


def last_days(question: Question, index_dates: pd.Series) -> pd.Series:
    return index_dates + pd.DateOffset(months=question.months) + timedelta(question.days - 1)


def _overlaps(rows: pd.DataFrame, gap: Gap) -> pd.Series:
    return (rows["last_day"] >= pd.Timestamp(gap.start)) & (gap.ongoing | (rows["start"] <= pd.Timestamp(gap.end)))
