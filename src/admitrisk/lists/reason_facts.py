"""The dated fact behind each reason: the person's own code, their latest admission or visit, or the day of a result.

Everything is read through the gate, so a reason says nothing that the model could not have seen.
"""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from admitrisk.codes import Sensitive
from admitrisk.engine import Steps, sql_list
from admitrisk.features.catalogue import feature
from admitrisk.features.families import answers, groups, measurements, utilization
from admitrisk.features.families.family import FeatureScope
from admitrisk.features.inputs import Indices
from admitrisk.store.gate import ACUTE
from admitrisk.store.records import TERM, Records
from admitrisk.store.tagging import same_term

SQL = Steps(__file__, "reason_facts.sql")
NO_TERM = -1
_DAYS, _TERMS, _FIRST_DAY = 1 << 22, 1 << 30, np.datetime64("1900-01-01")


class ReasonFacts:
    def __init__(self, records: Records, sensitive: Sensitive, months: int) -> None:
        """`months` is how far back the model sees codes."""
        self._records, self._months = records, months
        terms = records.numbered_tags.drop_duplicates("term").sort_values("term")[["table", *TERM]]
        self.terms: list[tuple[str, str, str, str]] = list(terms.itertuples(index=False, name=None))

        @cache
        def is_sensitive(term: int) -> bool:
            table, system, code, name = self.terms[term]
            return sensitive.code(table, system or None, code or None, name or None, records.book)

        self.is_sensitive = is_sensitive

    def of(self, reasons: pd.DataFrame, scope: FeatureScope, rows: pd.DataFrame) -> pd.DataFrame:
        """Adds `day`, `days_ago` and `term`; for care, `times` and `admitted`; and the row's own stay's `cause`.

        `rows` are the scope's. If it has kept the tables from which their features were made, those are used again.
        """
        names = reasons["feature"].cat
        declared, which = [feature(name) for name in names.categories], names.codes.to_numpy()
        subjects = [f"answer:{each.asked}" if each.asked else each.subject or "" for each in declared]
        subject, topic = (pd.Categorical(words)[which] for words in (subjects, [each.topic for each in declared]))
        tested = np.array([each.startswith(("lab:", "answer:")) for each in subjects], dtype=bool)[which]
        coded = np.array([each.subject is not None for each in declared], dtype=bool)[which] & ~tested
        acute = np.array([each.topic in ACUTE for each in declared], dtype=bool)[which]
        row, count = reasons["row"].to_numpy(), len(reasons)
        day, term, cause = np.full(count, "NaT", "datetime64[D]"), np.full(count, NO_TERM), np.full(count, NO_TERM)
        times, admitted = np.zeros(count, np.int64), np.zeros(count, bool)
        if coded.any():
            day[coded], term[coded] = self._latest_codes(scope, row[coded], subject[coded])
        if tested.any():
            day[tested] = self._result_days(scope, row[tested], subject[tested])
        if (acute | scope.own_stay).any():
            care = self._latest_care(scope, rows)
            found = care.reindex(pd.MultiIndex.from_arrays([row[acute], topic[acute]]))
            day[acute], term[acute] = found["start_date"], found["term"].fillna(NO_TERM)
            times[acute], admitted[acute] = found["times"].fillna(0), found["admitted"].eq(True)
            cause[:] = care["term"].reindex(pd.MultiIndex.from_product([row, ["own"]])).fillna(NO_TERM)
        ago = (rows["index_date"].to_numpy()[row] - day) / np.timedelta64(1, "D")
        return reasons.assign(day=day, days_ago=ago, term=term, times=times, admitted=admitted, cause=cause)

    def _latest_codes(
        self, scope: FeatureScope, row: Indices, subject: "pd.Categorical[str]"
    ) -> tuple[np.ndarray, Indices]:
        engine, tags, subject = scope.records.engine, scope.records.numbered_tags, subject.remove_unused_categories()
        tag, wanted = subject.codes.astype(np.int64), subject.categories
        tags = tags[tags["tag"].isin(wanted)]
        shown = np.array([not self.is_sensitive(term) for term in tags["term"]], dtype=np.int64)
        shown *= 1 + (tags["system"] != "ccs").to_numpy()  # a whole group's number has no words of its own
        numbered = {"term": tags["term"].to_numpy(), "tag": wanted.get_indexer(pd.Index(tags["tag"])), "shown": shown}
        engine.register("reason_tags", pa.table(numbered))
        engine.register("reason_groups", pa.table({"reason": np.arange(len(row)), "row_id": row, "tag": tag}))
        codes = groups.seen_codes(scope, self._months)
        found = engine.fetch(SQL("latest_code", codes=codes, days=str(_DAYS), terms=str(_TERMS)))
        reason, packed = found["reason"].to_numpy(), found["packed"].to_numpy()
        day, term = np.full(len(row), "NaT", "datetime64[D]"), np.full(len(row), NO_TERM)
        day[reason], term[reason] = _FIRST_DAY + packed // _TERMS % _DAYS, packed % _TERMS
        return day, term

    def _result_days(self, scope: FeatureScope, row: Indices, subject: "pd.Categorical[str]") -> np.ndarray:
        measurements.readings(scope)
        steps = ["latest_result", *["latest_answer"] * bool(answers.features(scope))]
        asked = pa.table({"reason": np.arange(len(row)), "row_id": row, "subject": pa.array(subject).cast(pa.string())})
        scope.records.engine.register("reason_results", asked)
        found = self._frame(SQL("result_days", latest=" UNION ALL ".join(map(SQL, steps))))
        return found.set_index("reason")["last_day"].reindex(np.arange(len(row))).to_numpy("datetime64[D]")

    def _latest_care(self, scope: FeatureScope, rows: pd.DataFrame) -> pd.DataFrame:
        """By row and setting. The setting `own` is the stay that a row is the discharge from."""
        utilization.care(scope)
        care = self._frame(SQL("latest_care", rows=scope.rows, acute=sql_list(ACUTE)))
        if scope.own_stay:
            starts = rows["stay_start"].to_numpy()
            own = {"row_id": np.arange(len(rows)), "setting": "inpatient", "start_date": starts, "own": True}
            care = pd.concat([care, pd.DataFrame(own)])
        encounters = scope.visible("encounters", acute=True)
        diagnoses = scope.visible("diagnoses", where="rank = 1", acute=True)
        terms = f"{scope.records.numbered_terms('diagnoses')} t ON {same_term('diagnoses')}"
        causes = self._frame(SQL("principal", encounters=encounters, diagnoses=diagnoses, terms=terms))
        # Where two feeds disagree and one names a sensitive cause, the other must not stand in for it.
        causes = causes.assign(hidden=causes["term"].map(self.is_sensitive)).sort_values(["hidden", "term"])
        same_care = ["row_id", "setting", "start_date"]
        care = care.merge(causes.drop_duplicates(same_care, keep="last"), "left", same_care)
        setting = care["setting"].mask(care["own"].notna(), "own") if scope.own_stay else care["setting"]
        return care.set_index([care["row_id"], setting])

    def _frame(self, sql: str) -> pd.DataFrame:
        return self._records.engine.fetch(sql).to_pandas(date_as_object=False)
