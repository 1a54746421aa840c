"""The plain tables: what every reader yields and what a site can export."""

from dataclasses import dataclass

SETTINGS = ("inpatient", "observation", "emergency", "outpatient", "other")
PHARMACY = "pharmacy"  # the `facility` of a claim for a fill, which is stored only so that it can be reversed
SOURCES = ("ehr", "claims")
SEXES = ("female", "male", "other")

TEXT, DATE, FLAG, INTEGER, NUMBER = "VARCHAR", "DATE", "BOOLEAN", "INTEGER", "DOUBLE"


@dataclass(frozen=True)
class TableSchema:
    columns: dict[str, str]
    required: tuple[str, ...]


_FACT = {"source": TEXT, "known_date": DATE}
_CODED = TableSchema(
    {"person_id": TEXT, "code": TEXT, "system": TEXT, "date": DATE, "encounter_id": TEXT, "rank": INTEGER, **_FACT},
    ("person_id", "code"),
)

# `people` may have any other columns, which are kept as text for display and subgroups.
PLAIN = {
    # `deceased` says that someone is dead, whether or not the date is known.
    "people": TableSchema(
        {"person_id": TEXT, "birth_date": DATE, "sex": TEXT, "death_date": DATE, "deceased": FLAG, "known_date": DATE},
        ("person_id", "birth_date"),
    ),
    "coverage": TableSchema(
        {"person_id": TEXT, "start_date": DATE, "end_date": DATE, "payer": TEXT, **_FACT},
        ("person_id", "start_date"),
    ),
    "encounters": TableSchema(
        {
            "person_id": TEXT,
            "setting": TEXT,
            "start_date": DATE,
            "end_date": DATE,
            "encounter_id": TEXT,
            "facility": TEXT,
            "discharge_status": TEXT,
            "drg": TEXT,
            "obstetric": FLAG,
            "planned": FLAG,
            "via_emergency": FLAG,  # this stay or observation stay began in the emergency room
            "cancelled": FLAG,
            **_FACT,
        },
        ("person_id", "setting", "start_date"),
    ),
    "diagnoses": _CODED,
    "procedures": _CODED,
    # A row needs a code or a name. `encounter_id` ties a fill to a claim, so that its reversal removes it.
    "medications": TableSchema(
        {"person_id": TEXT, "date": DATE, "code": TEXT, "name": TEXT, "system": TEXT, "encounter_id": TEXT, **_FACT},
        ("person_id", "date"),
    ),
    "measurements": TableSchema(
        {"person_id": TEXT, "date": DATE, "name": TEXT, "value": TEXT, "unit": TEXT, **_FACT},
        ("person_id", "date", "name"),
    ),
    # With no date, a cost falls at the end of its encounter. Equal rows are separate costs.
    "costs": TableSchema(
        {"person_id": TEXT, "amount": NUMBER, "date": DATE, "encounter_id": TEXT, "category": TEXT, **_FACT},
        ("person_id", "amount"),
    ),
    # A standing fact, which holds from its start until it ends or a later one of its name replaces it.
    "attributes": TableSchema(
        {"person_id": TEXT, "name": TEXT, "value": TEXT, "start_date": DATE, "end_date": DATE, **_FACT},
        ("person_id", "name", "value"),
    ),
}

# A site's own tables. They belong to no feed and apply to everything in the store, whenever it was loaded.
SITE = {
    # Whatever is filed under `other_id` belongs to `person_id`. Chains are followed.
    "crosswalk": TableSchema({"other_id": TEXT, "person_id": TEXT}, ("other_id", "person_id")),
    # A diagnosis or procedure code of any system, such as SNOMED, and a code in a system that has groups.
    "code_map": TableSchema(
        {"system": TEXT, "code": TEXT, "to_system": TEXT, "to_code": TEXT}, ("system", "code", "to_system", "to_code")
    ),
    # A row needs a code or a name.
    "drug_classes": TableSchema({"system": TEXT, "code": TEXT, "name": TEXT, "drug_class": TEXT}, ("drug_class",)),
    # People who must not be listed. An empty date is unbounded.
    "exclusions": TableSchema(
        {"person_id": TEXT, "reason": TEXT, "start_date": DATE, "end_date": DATE}, ("person_id",)
    ),
}

# A reader's reason for keeping someone off lists who has died, and whom `people` may or may not have.
REPORTED_DEAD = "reported dead by a feed"

TABLES = PLAIN | SITE
FACTS = ("encounters", "diagnoses", "procedures", "medications", "measurements", "costs")
DAY_OF = dict.fromkeys(FACTS, "date") | {"encounters": "start_date"}  # the column that dates each kind of fact
CODED = ("diagnoses", "procedures", "medications")
LINKED = (*CODED, "costs")  # a row may name an encounter, and then follows that encounter's versions
