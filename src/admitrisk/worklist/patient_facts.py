"""The dated facts of everyone in a run, read through the gate once and indexed by person.

The store's files are not in order of person, so reading one person from them means scanning them all. A patient page
takes a slice of these arrays instead. They are held only in memory, at about 30 bytes a fact.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from admitrisk import codes
from admitrisk.codes import CodeBook, Sensitive
from admitrisk.engine import Steps
from admitrisk.features.declaration import capitalised
from admitrisk.lists.history import SavedRun
from admitrisk.lists.reason_words import diagnosis_words
from admitrisk.store import Records, Store
from admitrisk.store.schema import PLAIN
from admitrisk.store.tagging import tags_of

SQL = Steps(__file__, "patient_facts.sql")
_EPOCH = date(1970, 1, 1)
_NONE = "CAST(NULL AS VARCHAR)"
# What is kept of each table, as the three texts of a Term.
_TEXTS = {
    "encounters": ("setting", "facility", _NONE),
    "diagnoses": ("system", "code", _NONE),
    "procedures": ("system", "code", _NONE),
    "medications": ("system", "code", "name"),
    "measurements": ("name", "value", "unit"),
}
SETTINGS = {
    "inpatient": "Hospital stay",
    "observation": "Observation stay",
    "emergency": "Emergency visit",
    "outpatient": "Outpatient visit",
    "other": "Other care",
}

Term = tuple[str, str, str, str]  # a table and its three texts


class Meaning(NamedTuple):
    table: str
    text: str
    tags: tuple[str, ...]  # its groups, as features name them; for an encounter, its setting
    place: str  # an encounter's facility
    hidden: bool  # sensitive. Of an encounter, only the place can be


class Fact(NamedTuple):
    day: date
    end: date | None  # of an encounter that has finished
    source: str
    meaning: Meaning


@dataclass(frozen=True)
class PatientFacts:
    as_of: date
    places: dict[str, int]  # by person_id. Row 2 x place is as of the run, and the next as of an earlier index date
    earlier: np.ndarray  # by place: whether there is such an index date
    tables: dict[str, tuple[np.ndarray, ...]]  # row, day, end, claims and term, in order of row
    terms: dict[int, Term]
    book: CodeBook

    @classmethod
    def read(cls, store: Store, kept: SavedRun, only: pa.Table | None = None) -> Self:
        """`only` has the run's rows of a few people, whose facts are then read in far less time."""
        tables, terms = {}, dict[int, Term]()
        with store.engine() as engine:
            engine.db.execute("SET threads = 1")  # the other processors are for the pages
            engine.register("run", only or kept.table("person_id", "index_date", "risk"))
            engine.table("placed", SQL("placed"))
            for table in PLAIN if only else ():
                wanted = "person_id IN (SELECT person_id FROM placed)" if table in (*_TEXTS, "people") else "false"
                engine.table(f"their_{table}", f"SELECT * FROM stored_{table} WHERE {wanted}")
                engine.view(f"stored_{table}", f"SELECT * FROM their_{table}")
            records = Records(engine, kept.run.question.claims_lag)
            engine.table("asked", SQL("asked"), as_of=kept.run.as_of)
            for table, (a, b, c) in _TEXTS.items():
                day, end = ("start_date", "end_date") if table == "encounters" else ("date", "NULL")
                facts = records.gate.visible(table, "asked")
                with engine.joins_as_written():
                    engine.table("found", SQL("found", facts=facts, table=table, day=day, end=end, a=a, b=b, c=c))
                rows = engine.fetch("SELECT row_id, day, last_day, claims, term FROM found ORDER BY row_id")
                tables[table] = tuple(column.to_numpy() for column in rows.columns)
                named = _tuples(engine.fetch("SELECT DISTINCT term, a, b, c FROM found"))
                terms |= {term: (table, a, b, c) for term, a, b, c in named}
            placed = engine.fetch("FROM placed ORDER BY place")
        places = dict(zip(placed["person_id"].to_pylist(), range(placed.num_rows), strict=True))
        earlier = placed["index_date"].to_numpy() < np.datetime64(kept.run.as_of)
        return cls(kept.run.as_of, places, earlier, tables, terms, records.book)

    def of(self, person_id: str, glossary: "Glossary", *, at_index_date: bool = False) -> list[Fact]:
        """What was known on the day of the run, or what the model saw. Latest first, with nothing masked yet."""
        place = self.places[person_id]
        row = np.int32(2 * place + (at_index_date and self.earlier[place]))
        found = set()
        for rows, *columns in self.tables.values():
            theirs = slice(rows.searchsorted(row), rows.searchsorted(row, side="right"))
            for day, end, claims, term in zip(*(column[theirs].tolist() for column in columns), strict=True):
                last = _EPOCH + timedelta(end) if end >= day else None
                meaning = glossary.meaning(self.terms[term], self.book)
                found.add(Fact(_EPOCH + timedelta(day), last, "claims" if claims else "EHR", meaning))
        return sorted(found, key=lambda fact: (-fact.day.toordinal(), fact.meaning, fact.source, fact.end or date.min))


class Glossary:
    """What terms mean under one list of sensitive conditions, worked out once each."""

    def __init__(self, sensitive: Sensitive) -> None:
        self._sensitive = sensitive
        self._known: dict[Term, Meaning] = {}

    def meaning(self, term: Term, book: CodeBook) -> Meaning:
        if term not in self._known:
            self._known[term] = self._work_out(*term, book)
        return self._known[term]

    def names_a_condition(self, text: str) -> bool:
        return self._sensitive.text(text)

    def _work_out(self, table: str, a: str, b: str, c: str, book: CodeBook) -> Meaning:
        if table == "encounters":
            # No list of words knows which hospitals are psychiatric, so every name is masked as an unknown code is.
            return Meaning(table, SETTINGS[a], (a,), b, self._sensitive.tag("dx:unknown"))
        if table == "measurements":
            tag = f"lab:{codes.measurement(a, c).name}"
            hidden = self._sensitive.code(table, None, None, a, book) or self.names_a_condition(b)
            value = (codes.smoking_status(b) or b) if tag == "lab:smoking" else b
            return Meaning(table, f"{codes.label(tag)} {value} {codes.unit_text(c)}".strip(), (tag,), "", hidden)
        tags = tags_of(book, table, a or None, b or None, c or None)
        hidden = self._sensitive.code(table, a or None, b or None, c or None, book)
        if table == "medications":
            text = c or ", ".join(book.drugs.ingredients(a, b, None)) or f"Drug {b}"
            return Meaning(table, capitalised(text), tags, "", hidden)
        group = next((tag for kind in ("ccs:", "hcc:", "px:") for tag in tags if tag.startswith(kind)), None)
        name = codes.label(group) if group else "Diagnosis" if table == "diagnoses" else "Procedure"
        name = (table == "diagnoses" and diagnosis_words(a, b, book, self._sensitive, hidden)) or name
        stem = 4 if a == "icd9" and b.startswith("E") else 3
        code = f"{b[:stem]}.{b[stem:]}" if table == "diagnoses" and a in ("icd9", "icd10") and b[stem:] else b
        return Meaning(table, name if a == "ccs" or b in name else f"{name} ({code})", tags, "", hidden)


def _tuples(table: pa.Table) -> zip:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)
