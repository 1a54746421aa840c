"""Building the sparse feature matrix."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from scipy import sparse

from admitrisk.codes import BMI_CLASSES
from admitrisk.engine import Steps
from admitrisk.features import lookups
from admitrisk.features.inputs import Matrix
from admitrisk.questions.stays import visible_stays
from admitrisk.store import Records
from admitrisk.store.gate import LOOK_BACK
from admitrisk.store.schema import CODED

SQL = Steps(__file__, "features.sql")
INDEX_STAY = Steps(__file__, "index_stay.sql")


def build_matrix(records: Records, rows: str, count: int, *, own_stay: bool, source: str | None = None) -> Matrix:
    """The features of the table `rows`, whose row_id runs from 0 to `count`, from one source or from both."""
    engine = records.engine
    pieces = (
        engine.fetch(f"SELECT CAST(row_id AS INTEGER), feature, CAST(value AS FLOAT) FROM ({sql}) f", **values)
        for sql, values in feature_queries(records, rows, own_stay=own_stay, source=source)
    )
    return assemble(pieces, count)


def feature_queries(
    records: Records, rows: str, *, own_stay: bool, source: str | None = None
) -> Iterable[tuple[str, dict[str, object]]]:
    """Prepare each family of features in turn, and yield its query with the values to bind."""
    engine, gate = records.engine, records.gate
    lag = gate.claims_lag

    lookups.payer_classes(engine)
    yield SQL("person_features", rows=rows), {}

    stays = visible_stays(records, rows, source=source, own_stay=own_stay)
    encounters = gate.visible("encounters", rows, source=source, where="setting <> 'inpatient'")
    engine.table("care", SQL("care", rows=rows, stays=stays, encounters=encounters), lag=lag)
    yield SQL("use_features", rows=rows), {"claims_band": f"{LOOK_BACK}-{LOOK_BACK + lag}m"}

    tagged = " UNION ALL ".join(
        "SELECT row_id, index_date, source, date, tag FROM "
        + records.tagged(table, gate.visible(table, rows, source=source), "tag NOT LIKE 'flag:%'")
        + " t"
        for table in CODED
    )
    engine.table("code_groups", SQL("groups", rows=rows, tagged=tagged), lag=lag)
    yield SQL("group_features"), {}

    lookups.measures(engine)
    lookups.smoking_statuses(engine)
    engine.table("readings", SQL("readings", measurements=gate.visible("measurements", rows, source=source)))
    engine.table("latest", SQL("latest"))
    classes = " ".join(f"WHEN b.number >= {least} THEN 'bmi:{name}'" for name, least in reversed(BMI_CLASSES))
    yield SQL("measurement_features", rows=rows, bmi_class=f"CASE {classes} END"), {}
    engine.drop("code_groups", "readings", "latest")

    if own_stay:
        engine.table("own_parts", INDEX_STAY("own_parts", rows=rows))
        lookups.status_groups(engine)
        diagnoses = records.tagged("diagnoses", "visible_part_diagnoses", "tag LIKE 'ccs:%' OR tag = 'flag:cancer'")
        procedures = records.tagged(
            "procedures", "visible_part_procedures", "tag LIKE 'px:%' OR tag = 'flag:icd-procedure'"
        )
        yield INDEX_STAY("stay_features", rows=rows, diagnoses=diagnoses, procedures=procedures), {}
    engine.drop("care", "visible_parts", "visible_part_diagnoses", "visible_part_procedures")


def assemble(pieces: Iterable[pa.Table], count: int) -> Matrix:
    """From tables of row number, name and value. Columns are in name order, so the result ignores the rows' order."""
    columns: dict[str, int] = {}
    rows, places, values = [], [], []
    for piece in pieces:
        coded = piece.column(1).dictionary_encode().combine_chunks()
        names = coded.dictionary
        place = np.array([columns.setdefault(name, len(columns)) for name in names.to_pylist()], dtype=np.int32)
        rows.append(piece.column(0).to_numpy())
        places.append(place[coded.indices.to_numpy()])
        values.append(piece.column(2).to_numpy())
        del piece, coded
        pa.default_memory_pool().release_unused()
    ordered = sorted(columns)
    rank = np.argsort([columns[name] for name in ordered]).astype(np.int32)
    entries = (np.concatenate(values), (np.concatenate(rows), rank[np.concatenate(places)]))
    del rows, places, values
    pa.default_memory_pool().release_unused()
    return Matrix(sparse.csr_array(entries, shape=(count, len(ordered))), ordered)
