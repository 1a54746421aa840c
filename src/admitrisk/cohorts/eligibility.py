"""Deciding which candidate rows count, and why the others do not."""

from datetime import date

from admitrisk.cohorts.question import Question
from admitrisk.engine import Steps
from admitrisk.store import Records
from admitrisk.store.gate import ALWAYS, NEVER

SQL = Steps(__file__, "eligibility.sql")


def mark_exclusions(
    records: Records,
    question: Question,
    candidates: str,
    *,
    as_of: date | None = None,
    complete_through: date | None = None,
    everyone: bool = False,
) -> str:
    """Name a table of the candidates, each with `left_out`, which is NULL for those that count.

    Candidates have row_id, person_id, index_date, stay_start, stay_end and left_out_first. With `as_of` they are being
    scored on that day and need no outcome.
    """
    engine, gate = records.engine, records.gate
    known = gate.coverage(candidates, question.min_history)
    engine.table("known_spans", f"SELECT * FROM {known}")
    engine.table("last_care", SQL("last_care", encounters=gate.final("encounters")))
    died = "false"  # since the index date, for a list of discharges
    if as_of and question.at_discharge:
        engine.view("listed_on", f"SELECT row_id, person_id, $as_of AS index_date FROM {candidates}", as_of=as_of)
        died = f"c.row_id IN (SELECT row_id FROM {gate.people('listed_on')} WHERE dead)"
    sql = SQL(
        "standing",
        candidates=candidates,
        people=gate.people(candidates),
        died_since=died,
        ever_covered=gate.ever_covered(candidates),
        unbroken=SQL(
            "unbroken" if question.min_history else "in_force", unit="row_id", spans="known_spans", which="true"
        ),
    )
    engine.table("standing", sql, months=question.months, days=question.days, always=ALWAYS)
    engine.view("unenrolled", "SELECT * FROM standing WHERE NOT ever_covered AND stay_start IS NULL")
    engine.table("recently_seen", SQL("recently_seen", encounters=gate.visible("encounters", "unenrolled", months=24)))
    for name, which in (("covered", "true"), ("claims_covered", "source = 'claims'")):
        engine.table(name, SQL("unbroken", unit="person_id", spans="spans", which="false" if as_of else which))
    roster = "SELECT 1 AS found FROM span_versions WHERE source = 'claims' AND known < $day AND $day <= superseded"
    engine.table(
        "screened",
        SQL("screened"),
        as_of=as_of,
        min_history=question.min_history,
        complete_through=complete_through,
        everyone=everyone,
        needs_death_date="death" in question.outcome.events,
        claims_roster=bool(engine.fetch(f"{roster} LIMIT 1", day=as_of or NEVER).num_rows),
    )
    engine.drop("unenrolled", "standing", "recently_seen", "covered", "claims_covered", "known_spans", "last_care")
    return "screened"
