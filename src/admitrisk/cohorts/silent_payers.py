"""Payers that send care but never the outcome's stream, whose members would all seem to stay well."""

from admitrisk.cohorts.question import Question
from admitrisk.engine import Steps, fetch_rows, has_rows
from admitrisk.store import Records

SQL = Steps(__file__, "silent_payers.sql")
# By event: the facts' name, the fewest members with care that can be judged, and the share of them who must have one.
_EXPECTED = {"cost": ("costs", 20, 0.1), "stay": ("stays", 300, 0.002), "emergency": ("emergency visits", 300, 0.002)}


def leave_out_silent_payers(records: Records, question: Question, screened: str, warnings: list[str]) -> str:
    """Name a table like `screened`, in which those payers' rows are left out, and add a warning if there are any."""
    if not (lacking := _find_silent_payers(records, question)):
        return screened
    engine = records.engine
    engine.table("screened_by_payer", SQL("outside_silent_payers", screened=screened))
    engine.drop(screened)
    if has_rows(engine, "screened_by_payer", "left_out = 'silent_payer'"):
        warnings.append(
            f"The store has care but no {lacking} for some payers, so their members are left out. A list would rank "
            f"them too low. Load those payers' {lacking}."
        )
    return "screened_by_payer"


def silent_payer_notices(records: Records, question: Question, rows: str) -> list[str]:
    """For a list, which keeps those payers' members. `rows` have a `row_id`, a `person_id` and an `index_date`."""
    if not (lacking := _find_silent_payers(records, question)):
        return []
    kept = f"(SELECT row_id, person_id, index_date, CAST(NULL AS VARCHAR) AS left_out FROM {rows})"
    screened = f"({SQL('outside_silent_payers', screened=kept)})"
    notice = f"The store has care but no {lacking} for some payers, so their members are ranked too low."
    return [notice] if has_rows(records.engine, screened, "left_out IS NOT NULL") else []


def _find_silent_payers(records: Records, question: Question) -> str | None:
    """What some payers do not send, if any. Leaves the table `payer_streams`."""
    event = next((each for each in _EXPECTED if each in question.outcome.events), None)
    if not event or (question.at_discharge and event == "stay"):
        return None
    engine, (name, fewest, share) = records.engine, _EXPECTED[event]
    if event == "cost":
        facts = f"SELECT person_id, date AS day FROM {records.gate.final('costs')}"
    else:
        kind = "setting = 'inpatient'" if event == "stay" else "setting = 'emergency' OR via_emergency"
        facts = f"SELECT person_id, start_date AS day FROM stored_encounters WHERE {kind}"
    engine.table("payer_streams", SQL("payers", facts=facts), fewest=fewest, share=share)
    # Where every payer is silent, the store as a whole lacks the outcome, and the refusal should say that.
    return name if len(fetch_rows(engine, "SELECT DISTINCT silent FROM payer_streams")) > 1 else None
