"""The shared clinical rules, applied to a site's own tables, whether plain or mapped."""

from admitrisk.codes import DEATH_STATUSES
from admitrisk.codes.words import says
from admitrisk.engine import sql_list
from admitrisk.ingest import clinical
from admitrisk.ingest.clinical import rule_sql, statuses
from admitrisk.ingest.parsing import vital_status
from admitrisk.ingest.parsing.context import Context
from admitrisk.ingest.parsing.fields import Field, Text
from admitrisk.ingest.parsing.inputs import Input
from admitrisk.ingest.parsing.overlaps import read_overlapping
from admitrisk.store.placeholders import real_date

# Columns that are not stored but change what a row means, with their other usual headers.
DESCRIPTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "coverage": {
        "plan": ("plan_name",),
        "plan_type": ("coverage_type", "payer_type", "benefit_type"),
        "dual_status": ("dual", "dual_status_code", "dual_eligible"),
        "status": ("coverage_status", "enrollment_status", "eligibility_status"),
    },
    "encounters": {
        "admission_type": ("admit_type",),
        "admission_source": ("admit_source",),
        "service": ("hospital_service",),
        "status": ("encounter_status", "visit_status", "appointment_status", "appt_status", "claim_status"),
        "died": ("expired", "expired_flag", "hospital_expire_flag", "died_in_hospital"),
    },
    "diagnoses": {"status": ("verification_status", "diagnosis_status", "dx_status")},
}
Parts = list[tuple[str, str]]  # a plain table's name, and a query of some of its rows


def read_rows(
    table: str, inputs: list[Input], fields: dict[str, Field], context: Context, where: str | None = None
) -> Parts:
    """Read a table's columns. What people and encounters say of hospice care goes among the procedures."""
    if table == "people":
        return _people(inputs, fields, context, where)
    if table == "encounters":
        fields = fields | {"_setting": Text(*fields["setting"].columns, sql=fields["setting"].sql)}
    if table == "costs":
        rows = read_overlapping(
            context, inputs, fields, stamps=["known_date"], versioned_by="encounter_id", where=where
        )
        return apply_descriptions(table, rows, context)
    return apply_descriptions(table, context.read(inputs, fields, where=where), context)


def apply_descriptions(table: str, rows: str, context: Context) -> Parts:
    """Apply the describing columns of a view of one table's rows, and drop them."""
    given, descriptions = context.db.table(rows).columns, DESCRIPTIONS.get(table, {})
    columns = {name: name for name in given if not name.startswith("_") and name not in descriptions}

    def column(name: str, otherwise: str = "NULL") -> str:
        return name if name in given else otherwise

    def words(name: str) -> str:
        """A site's own numbers and letters could mean anything: E is emergency or elective."""
        return rf"CASE WHEN regexp_matches({column(name)}::VARCHAR, '\pL\pL') THEN {column(name)} END"

    def status_is(pattern: str) -> str:
        def matches(status: str | None) -> bool:
            return says(status, pattern)

        return rule_sql(context, matches, rows, "status")

    hospice = None
    if table == "encounters" or descriptions.keys() & set(given):
        rows = context.spool(rows)
    if table == "encounters" and "status" in given:
        understood = status_is(f"{statuses.UNDONE}|{statuses.BOOKED}|{statuses.TOOK_PLACE}")
        unknown = f"FROM {rows} WHERE status IS NOT NULL AND NOT {understood}"
        context.count(unknown, "encounters have a status that is not understood, so they count as having taken place")
        undone = status_is(statuses.UNDONE)
        rows = context.keep(rows, f"{undone} OR NOT {status_is(statuses.BOOKED)}", "encounters are only booked")
        context.count(f"FROM {rows} WHERE {undone}", "encounters were cancelled or missed, by their status")
        columns["cancelled"] = f"({column('cancelled', 'false')} OR {undone}) IS TRUE"
    if table == "encounters" and "died" in given:
        died = f"lower(died) IN ({sql_list(vital_status.SAYS_DEAD)})"
        columns["discharge_status"] = f"if({died}, '{DEATH_STATUSES[0]}', {column('discharge_status')})"
    if table == "encounters":
        acute = rule_sql(context, clinical.is_acute, rows, "NULL", words("facility"), words("service"))
        not_acute = f"setting = 'inpatient' AND NOT {acute}"
        context.count(
            f"FROM {rows} WHERE {not_acute}",
            "stays name a facility or service that is not acute care, so they count as other",
        )
        planned = rule_sql(context, clinical.is_planned, rows, words("admission_type"))
        emergency = rule_sql(context, clinical.via_emergency, rows, words("admission_source"))
        emergency = f"setting IN ('inpatient', 'observation') AND {emergency}"
        columns |= {
            "setting": f"if({not_acute}, 'other', setting)",
            "planned": f"coalesce({column('planned')}, CASE WHEN setting = 'inpatient' THEN {planned} END)",
            "via_emergency": f"coalesce({column('via_emergency')}, {emergency})",
        }
        passed: list[str] = [name for name in ("person_id", "start_date", "source", "known_date") if name in given]
        # A mark that names its encounter goes when that is cancelled.
        passed += ["encounter_id"] * ({"encounter_id", "cancelled"} <= set(columns))
        hospice = (
            f"SELECT {', '.join(passed)}, {column('end_date', 'NULL::DATE')} AS end_date FROM {rows}"
            f" WHERE {rule_sql(context, clinical.is_hospice, rows, '_setting', words('service'))}"
            f" AND ({columns.get('cancelled', 'NULL')}) IS NOT TRUE"
        )
    elif table == "coverage" and descriptions.keys() & set(given):
        names = map(column, ("dual_status", "payer", "plan_type", "plan"))
        columns["payer"] = rule_sql(context, clinical.payer_name, rows, *names)
        if "status" in given:  # the store drops a span that ends before it starts
            end = column("end_date", "NULL::DATE")
            void = f"{status_is(statuses.VOID)} OR ({status_is(statuses.ENDED)} AND {real_date(end)} IS NULL)"
            context.count(f"FROM {rows} WHERE {void}", "coverage spans are void or ended with no date, so never held")
            columns["end_date"] = f"if({void}, start_date - 1, {end})"
    elif table == "diagnoses" and "status" in given:
        rows = context.keep(
            rows, rule_sql(context, statuses.is_established, rows, "status"), "diagnoses are only suspected"
        )
    query = f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in columns.items())} FROM {rows}"
    return [(table, query), *_hospice_marks(hospice, context)]


def _people(inputs: list[Input], given: dict[str, Field], context: Context, where: str | None) -> Parts:
    fields: dict[str, Field] = {}
    for name, field in given.items():
        fields |= {name: field} if name == "death_date" or name.startswith("_") else vital_status.fields(name, field)
    rows = context.read(inputs, fields, where=where)
    return [
        ("people", vital_status.people(rows, fields)),
        *_hospice_marks(vital_status.hospice_spans(rows, fields), context),
    ]


def _hospice_marks(spans: str | None, context: Context) -> Parts:
    """Nothing rather than an empty table, which would wipe the feed's procedures under --replace."""
    marks = spans and clinical.hospice_procedures(spans)
    return [("procedures", marks)] if marks and context.any(marks) else []
