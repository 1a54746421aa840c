"""Whether each row had its question's outcome. Outcomes use everything in the store."""

import math

import numpy as np
from numpy.typing import NDArray

from admitrisk.cohorts.code_lists import TABLE_OF_KEY, CodeList
from admitrisk.cohorts.question import TOP_SHARE, EventRule, Outcome, Question
from admitrisk.cohorts.visits import merged_visits
from admitrisk.engine import Steps, fetch_rows, has_rows
from admitrisk.errors import InputError
from admitrisk.store import Records

SQL = Steps(__file__, "outcomes.sql")
FEW_CODED = 0.9  # of events; below this, those without the codes or dates that the outcome needs are worth a warning


class Outcomes:
    """Finds a question's events once, and refuses if the store could not hold any."""

    def __init__(self, records: Records, question: Question, stays: str) -> None:
        self._records, self._question = records, question
        self.warnings: list[str] = []
        outcome, gate = question.outcome, records.gate
        self._events = []
        for kind in outcome.events:
            if kind == "cost":
                self._require(gate.final("costs"), "costs", "Load a costs table, or claims with paid amounts.")
            elif kind == "death":
                self._events.append(f"({SQL('deaths')})")
                self._require(self._events[-1], "deaths", "Load people with a death_date.")
                self._check_death_dates()
            elif kind == "stay":
                found = SQL(
                    "stays", stays=stays, kind={None: "true", True: "planned", False: "NOT planned"}[outcome.planned]
                )
                self._events.append(self._tested(kind, f"({found})", "final_parts", outcome))
            else:
                parts, visits = merged_visits(gate.final("encounters"), "person_id", kind)
                self._require(parts, f"{kind} encounters", "Check the setting column of its encounters.")
                found = f"(SELECT *, false AS next_only, true AS counts FROM {visits} v)"
                self._events.append(self._tested(kind, found, parts, outcome))

    def happened(self, rows: str) -> NDArray[np.int8]:
        """For events. `rows` are numbered from 0."""
        hits = " UNION ".join(f"SELECT row_id FROM ({SQL('hits', rows=rows, events=each)}) h" for each in self._events)
        sql = f"SELECT h.row_id IS NOT NULL AS hit FROM {rows} r LEFT JOIN ({hits}) h ON h.row_id = r.row_id"
        found = self._records.engine.fetch(f"{sql} ORDER BY r.row_id", next_only=self._question.outcome.next_stay_only)
        return found["hit"].to_numpy().astype(np.int8)

    def _require(self, rows: str, what: str, advice: str) -> None:
        if not has_rows(self._records.engine, rows):
            raise InputError(f'The store has no {what}, so it cannot answer "{self._question.title}".\n{advice}')

    def _check_death_dates(self) -> None:
        (share,) = fetch_rows(self._records.engine, SQL("share_of_deaths_dated"))[0]
        if share < FEW_CODED:
            self.warnings.append(
                f"About {round(100 - 100 * share, -1):.0f}% of those who died have no date of death, so they are left "
                "out, and every risk is too low. Load people with a death_date."
            )

    def _tested(self, kind: str, events: str, parts: str, outcome: Outcome) -> str:
        """The events, of which only those that meet the outcome's rules still count."""
        if not any(rule.code_lists or rule.min_age or rule.max_age for rule in outcome.rules):
            return events
        records, joins = self._records, list[str]()
        engine, listed = records.engine, records.new_name("events")
        engine.table(listed, f"SELECT * FROM {events} e")
        coded: dict[str, str] = {}

        def having(key: str, entries: tuple[str, ...]) -> str:
            table, position = TABLE_OF_KEY[key], "is_principal" if key == "principal" else "true"
            if table not in coded:
                coded[table] = records.new_name(f"event_{table}")
                codes = records.gate.final(table, where="encounter_id IS NOT NULL", of_stays=kind == "stay")
                engine.table(coded[table], SQL("event_codes", events=listed, parts=parts, codes=codes))
            name = f"c{len(joins)}"
            found = CodeList(records, table, entries).among(coded[table])
            joins.append(
                f"LEFT JOIN (SELECT DISTINCT unit, start_date FROM {found} f WHERE {position}) {name} "
                f"ON {name}.unit = e.unit AND {name}.start_date = e.start_date"
            )
            return f"{name}.unit IS {'' if key.startswith('without') else 'NOT '}NULL"

        def condition(rule: EventRule) -> str:
            tests = [having(key, entries) for key, entries in rule.code_lists.items()]
            if rule.min_age:
                tests.append(f"add_months(p.birth_date, {12 * rule.min_age}) <= e.start_date")
            if rule.max_age:
                tests.append(f"add_months(p.birth_date, {12 * (rule.max_age + 1)}) > e.start_date")
            return f"({' AND '.join(tests) or 'true'})"

        met = f"{condition(outcome)} AND ({' OR '.join(map(condition, outcome.any_of)) or 'true'})"
        keys = {key for rule in outcome.rules for key in rule.code_lists}
        if "procedures" in coded:
            self._check_procedures(coded["procedures"], outcome)
        if keys & {"principal", "diagnosis"}:
            self._check_diagnoses(kind, listed, coded["diagnoses"], "principal" in keys)
        return f"({SQL('tested_events', events=listed, joins=' '.join(joins), met=met)})"

    def _check_procedures(self, procedures: str, outcome: Outcome) -> None:
        what, advice = "procedures that name their encounter", "Give each its encounter_id."
        if outcome.procedure or (outcome.any_of and all(rule.procedure for rule in outcome.any_of)):
            self._require(procedures, what, advice)
        elif not has_rows(self._records.engine, procedures):
            self.warnings.append(
                f"The store has no {what}, so the question's rules about procedures never apply, and some "
                f"{self._question.words.events} are counted wrongly. {advice}"
            )

    def _check_diagnoses(self, kind: str, events: str, diagnoses: str, principal: bool) -> None:
        usable = f"(SELECT DISTINCT unit, start_date FROM {diagnoses} WHERE {'is_principal' if principal else 'true'})"
        care = "stays" if kind == "stay" else f"{kind} encounters"
        what = f"{'principal ' * principal}diagnoses"
        advice = "Give each diagnosis its encounter_id" + ", and the principal one rank 1" * principal + "."
        self._require(usable, f"{what} of {care}", advice)
        total, coded = (fetch_rows(self._records.engine, f"SELECT count(*) FROM {t} t")[0][0] for t in (events, usable))
        if coded < FEW_CODED * total:
            self.warnings.append(
                f"About {round(100 - 100 * coded / total, -1):.0f}% of {care} have no {what}, so they cannot count as "
                f"{self._question.words.events}, and every risk is too low. {advice}"
            )


def cost_totals(records: Records, rows: str) -> NDArray[np.float64]:
    return records.engine.fetch(SQL("cost_totals", rows=rows, costs=records.gate.final("costs")))["total"].to_numpy()


def top_amount(totals: NDArray[np.float64]) -> float:
    """The amount that the top 5% reach, rounded down to three digits so that it is no one person's own."""
    reached = np.sort(totals)[-math.ceil(TOP_SHARE * len(totals))] if len(totals) else 0
    if reached < 1:
        raise InputError(f"Under {TOP_SHARE:.0%} of the training rows have any costs. Check the costs table's dates.")
    step = 10 ** max(math.floor(math.log10(reached)) - 2, 0)
    return float(reached // step * step)
