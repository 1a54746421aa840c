"""Bringing a delivery's tables into the stored shape, as `incoming_<table>`."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

import pyarrow as pa

from admitrisk import codes
from admitrisk.codes.payers import is_medical_cover
from admitrisk.engine import Engine, fetch_rows, identifier, literal
from admitrisk.errors import InputError
from admitrisk.store.delivery import Delivery
from admitrisk.store.layout import DETAILS
from admitrisk.store.placeholders import real_birth, real_date, real_death, real_end, real_start
from admitrisk.store.schema import CODED, FACTS, LINKED, SITE, TABLES


@dataclass
class IncomingDelivery:
    engine: Engine
    delivery: Delivery
    number: int
    feed: str | None
    received: date | None
    established: list[str]  # feeds that already hold facts, for which this delivery is not history
    keep: Callable[[str, str, str], None]  # holds a query for a plain table under a name, with `rowid` for its order
    rows: dict[str, int] = field(default_factory=dict)
    oddities: Counter[str] = field(default_factory=Counter)
    people_columns: list[str] = field(default_factory=list)
    _given: dict[str, list[str]] = field(default_factory=dict)

    def read(self) -> None:
        """Scan each of the reader's tables once. Encounters come before the codes that refer to them."""
        self.oddities.update(self.delivery.oddities)
        tables = [table for table in TABLES if table in self.delivery.tables]
        self.rows = dict(zip(tables, self.engine.side_by_side(self._read, tables), strict=True))
        for table in tables:
            self._shape(table)

    def _columns(self, table: str) -> list[str]:
        if table not in self._given:
            self._given[table] = self.engine.columns(self.delivery.tables[table])
        return self._given[table]

    def _read(self, table: str) -> int:
        given = self._columns(table)
        schema = TABLES[table].columns
        select = [f"CAST({c if c in given else 'NULL'} AS {kind}) AS {c}" for c, kind in schema.items()]
        if table == "people":
            self.people_columns = [column for column in given if column not in schema]
            pairs = (f"{literal(c)}: coalesce(CAST({identifier(c)} AS VARCHAR), '')" for c in self.people_columns)
            select.append(f"CAST(MAP {{{', '.join(pairs)}}} AS {DETAILS}) AS details")
        self.keep(f"read_{table}", table, f"SELECT {', '.join(select)} FROM {self.delivery.tables[table]}")
        return self._count(f"read_{table}")

    def _shape(self, table: str) -> None:
        read, schema = f"read_{table}", TABLES[table].columns
        order = [] if table in FACTS else ["rowid AS position", "CAST(NULL AS DATE) AS withdrawn"]
        if table == "encounters":
            order = [f"CAST({self.number << 40} AS BIGINT) + rowid AS version"]
        columns = [*schema, *["details"] * (table == "people"), *order]
        rows = f"(SELECT {', '.join(columns)} FROM {read})"
        unsourced = "source IS NULL AND encounter_id IS NOT NULL"
        if table in LINKED and self._encounters_state_sources() and self._count(read, unsourced):
            rows = f"""(SELECT t.* REPLACE (coalesce(t.source, e.source) AS source) FROM {rows} t LEFT JOIN (
                SELECT person_id, encounter_id, min(source) AS source FROM read_encounters GROUP BY ALL
            ) e USING (person_id, encounter_id))"""
        rows = self._with_feed(table, self._mend(table, read, rows))
        self.engine.view(f"incoming_{table}", f"SELECT * FROM {rows}")

    def _encounters_state_sources(self) -> bool:
        """If so, a code takes its encounter's source (`claims` sorts first), or it would slip past the claims lag."""
        return "encounters" in self.delivery.tables and "source" in self._columns("encounters")

    def _count(self, rows: str, where: str = "true") -> int:
        return self.engine.fetch(f"SELECT count(*) FROM {rows} WHERE {where}")[0][0].as_py()

    def _mend(self, table: str, read: str, rows: str) -> str:
        known = f"{real_date('known_date')} AS known_date"
        if table == "people":
            self.oddities["dates of birth are blank or placeholders, such as 1900-01-01, so they are not used"] = (
                self._count(read, f"{real_birth()} IS NULL")
            )
            self.oddities["dates of death are placeholders or come before the birth, so they are not used"] = (
                self._count(read, f"death_date IS NOT NULL AND {real_death()} IS NULL")
            )
            return f"""(SELECT * REPLACE ({real_birth()} AS birth_date, {real_death()} AS death_date, {known},
                nullif(deceased, false) AS deceased) FROM {rows})"""
        if table == "coverage":
            self.oddities["coverage spans end before they start, so they are not used"] = self._count(
                read, f"{real_date('end_date')} < start_date"
            )
            payers = fetch_rows(
                self.engine, f"SELECT payer, count(*) FROM {read} WHERE payer IS NOT NULL GROUP BY payer"
            )
            if other := {payer: count for payer, count in payers if not is_medical_cover(payer)}:
                text = "coverage spans are for dental, vision, drug-only or other plans that see no admissions"
                self.oddities[f"{text}, so they are not used"] = sum(other.values())
                rows = f"(SELECT * FROM {rows} WHERE payer IS NULL OR payer NOT IN ({', '.join(map(literal, other))}))"
            return f"(SELECT * REPLACE ({real_date('end_date')} AS end_date, {known}) FROM {rows})"
        if table == "attributes":
            self._refuse_race(read)
            undated = f"coalesce({real_date('start_date')}, {real_date('known_date')}) IS NULL"
            text = "attributes have no start date. Those of a first load count as having always held, so date any"
            self.oddities[f"{text} that illness can change"] = self._count(read, undated)
            self.oddities["attributes end before they start, so they are not used"] = self._count(
                read, f"{real_date('end_date')} < start_date"
            )
            dates = ", ".join(f"{real_date(column)} AS {column}" for column in ("start_date", "end_date"))
            return f"(SELECT * REPLACE ({dates}, {known}) FROM {rows})"
        if table == "encounters":
            self.oddities["encounters end before they start, so they count as same-day"] = self._count(
                read, f"{real_date('end_date')} < start_date"
            )
            start, end = real_start(), real_end()
            self.oddities[
                "encounters start on a placeholder or would last over five years, so that date is not used"
            ] = self._count(read, f"{start} <> start_date OR ({end} IS NULL AND {real_date('end_date')} IS NOT NULL)")
            rows = self._translate(read, rows, ["discharge_status"], lambda text: [codes.normalise_status(text)])
            rows = self._translate(read, rows, ["drg"], lambda text: [codes.normalise_drg(text)])
            return f"""(SELECT * REPLACE ({start} AS start_date,
                CASE WHEN {end} IS NOT NULL THEN greatest(start_date, end_date)
                    WHEN setting NOT IN ('inpatient', 'observation') THEN start_date END AS end_date,
                coalesce(cancelled, false) AS cancelled, nullif(via_emergency, false) AS via_emergency) FROM {rows})"""
        if table in ("diagnoses", "procedures", "costs"):  # or a code dated 1900 would always have been known
            rows = f"(SELECT * REPLACE ({real_date('date')} AS date) FROM {rows})"
        if table in CODED:
            return self._translate(read, rows, ["system", "code"], lambda *pair: codes.normalise_code(table, *pair))
        return rows

    def _refuse_race(self, attributes: str) -> None:
        for name, value in fetch_rows(
            self.engine, f"SELECT DISTINCT name, value FROM {attributes} ORDER BY name, value"
        ):
            if codes.asks_race(name, value):
                raise InputError(
                    f'attributes, name: "{name}" gives race or ethnicity, which are refused as features.\n'
                    "Make it a column of people instead. Reports then check the model in each group."
                )

    def _translate(self, read: str, rows: str, columns: list[str], rule: Callable) -> str:
        """Apply a Python rule to each distinct value of some columns. Rows without the last one are left alone."""
        found = fetch_rows(
            self.engine, f"SELECT DISTINCT {', '.join(columns)} FROM {read} WHERE {columns[-1]} IS NOT NULL"
        )
        changed = [(*old, *new) for old in found if tuple(new := rule(*old)) != old]
        if not changed:
            return rows
        names = [*(f"old_{column}" for column in columns), *columns]
        pairs = pa.table([pa.array(values, pa.string()) for values in zip(*changed, strict=True)], names=names)
        lookup = f"{read}_{columns[-1]}"
        self.engine.register(lookup, pairs)
        matched = f"m.old_{columns[-1]} IS NOT NULL"
        return f"""(SELECT t.* REPLACE ({", ".join(f"if({matched}, m.{c}, t.{c}) AS {c}" for c in columns)})
            FROM {rows} t LEFT JOIN {lookup} m
            ON {" AND ".join(f"t.{c} IS NOT DISTINCT FROM m.old_{c}" for c in columns)})"""

    def _with_feed(self, table: str, rows: str) -> str:
        source = literal(self.delivery.source)
        if "source" in TABLES[table].columns:
            rows = f"(SELECT * REPLACE (coalesce(source, {source}) AS source) FROM {rows})"
            source = "source"
        feed = "''" if table in SITE else literal(self.feed) if self.feed else source
        rows = f"(SELECT *, {feed} AS feed, {self.number} AS delivery FROM {rows})"
        if table not in FACTS:
            return rows
        delivered = f"list_contains(CAST({literal(self.established)} AS VARCHAR[]), feed)" if self.received else "false"
        return f"""(SELECT * EXCLUDE (known_date),
            CASE WHEN {real_date("known_date")} IS NOT NULL THEN 'stated' WHEN {delivered} THEN 'delivered'
                ELSE 'assumed' END AS basis,
            coalesce({real_date("known_date")}, CAST({literal(self.received)} AS DATE)) AS known_date FROM {rows})"""
