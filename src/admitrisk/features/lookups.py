"""Small tables that translate the store's distinct payers, measurements and statuses."""

import re

import pyarrow as pa

from admitrisk import codes
from admitrisk.engine import Engine
from admitrisk.store.tagging import look_up

TEXT = pa.string()
PAYERS = ("medicare", "medicaid", "commercial", "other", "missing")
# Two things that a payer's name may say and its class does not. The words are model-labelled.
DUAL = r"(?<!non )(?<!not )\b(?:duals?|d ?snp|medi medi|medicare (?:and )?medicaid)\b"
UNINSURED = r"\b(?:uninsured|no insurance|self ?pay|charity)\b"


def payer_classes(engine: Engine) -> None:
    def rule(payer: str) -> list[tuple]:
        kind, words = codes.payer_class(payer), " ".join(re.findall(r"[^\W_]+", payer.lower()))
        dual, uninsured = bool(re.search(DUAL, words)), kind == "other" and bool(re.search(UNINSURED, words))
        return [(payer, kind, PAYERS.index(kind), dual, uninsured)]

    look_up(
        engine,
        "payer_classes",
        "SELECT DISTINCT payer FROM spans WHERE payer IS NOT NULL",
        {"payer": TEXT, "class": TEXT, "priority": pa.int32(), "dual": pa.bool_(), "uninsured": pa.bool_()},
        rule,
    )


def measures(engine: Engine) -> None:
    """Each measure also gets a number, which is faster than its name to group by."""
    numbers: dict[str, int] = {}

    def rule(name: str, unit: str | None) -> list[tuple]:
        measure, factor = codes.measurement(name, unit)
        return [(name, unit or "", measure, numbers.setdefault(measure, len(numbers)), factor)]

    look_up(
        engine,
        "measures",
        "SELECT DISTINCT name, unit FROM stored_measurements",
        {"name": TEXT, "unit": TEXT, "measure": TEXT, "measure_id": pa.int32(), "factor": pa.float64()},
        rule,
    )


def smoking_statuses(engine: Engine) -> None:
    look_up(
        engine,
        "smoking_statuses",
        """SELECT DISTINCT name, value FROM stored_measurements
        WHERE value IS NOT NULL AND name IN (SELECT name FROM measures WHERE measure = 'smoking')""",
        {"name": TEXT, "value": TEXT, "status": TEXT},
        lambda name, value: [(name, value, codes.smoking_status(value))],
    )


def status_groups(engine: Engine) -> None:
    look_up(
        engine,
        "status_groups",
        "SELECT DISTINCT discharge_status FROM own_parts WHERE discharge_status IS NOT NULL",
        {"discharge_status": TEXT, "status_group": TEXT},
        lambda status: [(status, codes.status_group(status))],
    )
