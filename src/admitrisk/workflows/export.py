"""The store as plain tables that can be loaded again, which is what each export is made from.

The store knows when a fact was known from the delivery that brought it. An export has no deliveries, so it states the
known dates that the gate works out, except where the gate would assume them anyway.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from admitrisk import progress
from admitrisk.engine import Steps, identifier, literal
from admitrisk.errors import InputError
from admitrisk.questions.question import READMISSION
from admitrisk.questions.stays import final_stays
from admitrisk.store import Store, schema
from admitrisk.store.gate import NEVER
from admitrisk.store.tagging import look_up
from admitrisk.workflows.asking import Asking, ask
from admitrisk.workflows.study import Study, open_study, sensitive_list

SQL = Steps(__file__, "export.sql")

WITHOUT_A_MODEL = ("claims_lag", "planned_lists", "memory")
MASKED = (
    "Sensitive diagnoses, procedures, drugs and tests, those of unknown meaning, and all DRGs were left out when this "
    "data was exported. Its stays and outcomes are whole, but its features are not."
)


@dataclass(frozen=True)
class Request:
    store: Store
    unmask: bool
    model: Path | None
    asking: Asking


@dataclass(frozen=True)
class Written:
    rows: dict[str, int]
    masked: dict[str, int] | None
    notes: list[str] = field(default_factory=list)  # lasting caveats, which a load of the export repeats


@contextmanager
def study_of(request: Request) -> Iterator[Study]:
    """Open the store for an export that involves no model, and so no question."""
    if any(value not in (None, False, []) for key, value in request.asking.items() if key not in WITHOUT_A_MODEL):
        raise InputError("An export holds the whole store. Options that choose rows belong with `meds --model MODEL`.")
    asked = ask(READMISSION, request.asking)
    with open_study(request.store, asked.question, asked.planned_lists, asked.compute) as study:
        yield study


def plain_tables(study: Study, unmask: bool) -> Written:
    """Make `out_<table>` for every table. Facts also get `feed`, and `known`, the day on which the gate shows them."""
    engine, values = study.engine, {"lag": study.question.claims_lag, "never": NEVER}
    masked: dict[str, int] = {}
    with progress.step("Working out known dates" if unmask else "Working out known dates and what is sensitive"):
        engine.table("current", SQL("current"), **values)
        if not unmask:
            final_stays(study.records)
            engine.table("flagged", SQL("flagged"), **values)
            masked["drgs"] = _count(study, "current WHERE drg IS NOT NULL")
        engine.view("kept_versions", "FROM current" if unmask else SQL("masked_versions"), **values)
        engine.table("out_encounters", SQL("encounters"), **values)
        for table in schema.FACTS[1:]:
            rows = f"stored_{table}"
            if not unmask:
                rows = _without_sensitive(study, table)
                masked[table] = _count(study, f"stored_{table}") - _count(study, rows)
            detail = "name" if table == "medications" else "rank"
            step = "measurements" if table == "measurements" else "codes"
            engine.table(f"out_{table}", SQL(step, rows=rows, detail=detail), **values)
        columns = study.store.manifest.people_columns
        details = (f", max(l.value) FILTER (l.name = {literal(name)}) AS {identifier(name)}" for name in columns)
        # Users' column names are in this query, so it must not be searched for values to bind.
        engine.db.execute("CREATE VIEW out_people AS " + SQL("people", details="".join(details)))
        engine.view("out_coverage", SQL("coverage"), **values)
        engine.view("out_crosswalk", "SELECT other_id, person_id FROM aliases")
        for table in ("code_map", "drug_classes", "exclusions"):
            engine.view(f"out_{table}", f"SELECT DISTINCT {', '.join(schema.SITE[table].columns)} FROM stored_{table}")
        if not unmask:
            _withhold_reasons(study)
    rows_of = {table: _count(study, f"out_{table}") for table in schema.TABLES}
    written = {table: count for table, count in rows_of.items() if count or table == "people"}
    return Written(written, None) if unmask else Written(written, masked, [MASKED])


def _count(study: Study, rows: str) -> int:
    return study.engine.fetch(f"SELECT count(*) FROM {rows}")[0][0].as_py()


def _without_sensitive(study: Study, table: str) -> str:
    sensitive, book = sensitive_list(study.store), study.records.book
    keys = {"medications": ["system", "code", "name"], "measurements": ["name"]}.get(table, ["system", "code"])

    def rule(*values: str | None) -> list[tuple]:
        fact = dict(zip(keys, values, strict=True))
        return [values] * sensitive.code(table, fact.get("system"), fact.get("code"), fact.get("name"), book)

    distinct = f"SELECT DISTINCT {', '.join(keys)} FROM stored_{table}"
    hidden = look_up(study.engine, f"hidden_{table}", distinct, dict.fromkeys(keys, pa.string()), rule)
    same = " AND ".join(f"t.{key} IS NOT DISTINCT FROM h.{key}" for key in keys)
    return f"(SELECT t.* FROM stored_{table} t ANTI JOIN {hidden} h ON {same})"


def _withhold_reasons(study: Study) -> None:
    """A reason for not listing someone is free text, and may name a condition."""
    sensitive = sensitive_list(study.store)
    look_up(
        study.engine,
        "hidden_reasons",
        "SELECT DISTINCT reason FROM stored_exclusions WHERE reason IS NOT NULL",
        {"reason": pa.string()},
        lambda reason: [(reason,)] * sensitive.tag(f"drug:{reason}"),
    )
    study.engine.view("out_exclusions", SQL("masked_exclusions"))
