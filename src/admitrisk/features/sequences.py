"""Building each row's sequence of visits."""

import numpy as np
import pyarrow as pa

from admitrisk.engine import Steps
from admitrisk.features.declaration import Declarations, Feature, capitalised
from admitrisk.features.families.measurements import measures, of_test
from admitrisk.features.families.utilization import SETTINGS
from admitrisk.features.inputs import Sequences, assemble
from admitrisk.store import Records
from admitrisk.store.gate import ACUTE, ALL_HISTORY
from admitrisk.store.schema import CODED

SQL = Steps(__file__, "sequences.sql")
MOST_VISITS = 300
# Diagnosis categories, procedure groups and drug classes. A CCS category given as such is already `ccs:`.
TOKENS = "(tag LIKE 'ccs:%' OR tag LIKE 'dx:%' OR tag LIKE 'px:%' OR tag LIKE 'drug:%') AND tag NOT LIKE 'dx:ccs:%'"
_SETTINGS = {setting: capitalised(one) for setting, (one, _) in SETTINGS.items()}
_SETTINGS |= {"inpatient": "Hospital stay", "discharge": "Discharged from hospital", "other": "Other care"}
# The tokens that are not also features.
FEATURES: Declarations = {
    "lab:": of_test,
    **{
        f"setting:{key}": Feature(label, "utilization", sensitive=False, topic=key, is_reason=key in ACUTE)
        for key, label in _SETTINGS.items()
    },
}


def _tokens(records: Records, rows: str, own_stay: bool, source: str | None) -> str:
    def visible(table: str) -> str:
        return records.gate.visible(table, rows, months=ALL_HISTORY, source=source)

    measures(records.engine)
    facts = [
        f"SELECT row_id, index_date, start_date AS day, 'setting:' || setting AS token FROM {visible('encounters')}",
        *(f"SELECT row_id, index_date, date, tag FROM {records.tagged(t, visible(t), TOKENS)} t" for t in CODED),
        f"""SELECT m.row_id, m.index_date, m.date, 'lab:' || k.measure FROM {visible("measurements")} m
        JOIN measures k ON k.name = m.name AND k.unit = coalesce(m.unit, '')""",
    ]
    if own_stay:
        facts.append(f"SELECT row_id, index_date, stay_start, 'setting:inpatient' FROM {rows}")
        facts.append(f"SELECT row_id, index_date, stay_end, 'setting:discharge' FROM {rows}")
    return SQL("tokens", facts=" UNION ALL ".join(facts))


def count_visits(records: Records, rows: str, *, own_stay: bool) -> dict[str, int]:
    """The `visits` in these rows' sequences, the `events` in those, and the distinct `codes`."""
    sql = SQL("counts", tokens=_tokens(records, rows, own_stay, None))
    return records.engine.fetch(sql, most_visits=MOST_VISITS).to_pylist()[0]


def build_sequences(records: Records, rows: str, count: int, *, own_stay: bool, source: str | None = None) -> Sequences:
    with records.engine.joins_as_written():
        tokens = records.engine.fetch(_tokens(records, rows, own_stay, source), most_visits=MOST_VISITS)

    # One sortable number per visit: the row, then the day, earliest first.
    days = np.int64(1 << 20)
    keys = tokens["row_id"].to_numpy().astype(np.int64) * days + (days - 1 - tokens["days_before"].to_numpy())
    visits, visit = np.unique(keys, return_inverse=True)
    entries = pa.table({"visit": visit, "token": tokens["token"], "value": np.ones(len(visit), dtype=np.float32)})
    offsets = np.searchsorted(visits // days, np.arange(count + 1)).astype(np.int64)
    return Sequences(assemble([entries], len(visits)), offsets, (days - 1 - visits % days).astype(np.int32))
