"""Small tables that translate the store's distinct payers, measurements and statuses."""

import pyarrow as pa

from admitrisk import codes
from admitrisk.engine import Engine
from admitrisk.store.tagging import look_up

TEXT = pa.string()
PAYERS = ("medicare", "medicaid", "commercial", "other", "missing")


def payer_classes(engine: Engine) -> None:
    look_up(
        engine,
        "payer_classes",
        "SELECT DISTINCT payer FROM spans WHERE payer IS NOT NULL",
        {"payer": TEXT, "class": TEXT, "priority": pa.int32()},
        lambda payer: [(payer, kind := codes.payer_class(payer), PAYERS.index(kind))],
    )


def measures(engine: Engine) -> None:
    look_up(
        engine,
        "measures",
        "SELECT DISTINCT name, unit FROM stored_measurements",
        {"name": TEXT, "unit": TEXT, "measure": TEXT, "factor": pa.float64()},
        lambda name, unit: [(name, unit or "", *codes.measurement(name, unit))],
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
