"""What a format's reader works with: the one path from an input's text to checked, typed columns."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from itertools import count, groupby
from pathlib import Path
from typing import Any

import duckdb

from admitrisk.engine.duck import parquet_files
from admitrisk.engine.parquet_writer import write_parquet
from admitrisk.errors import InputError
from admitrisk.files import FORMULA
from admitrisk.ingest.parsing import dates, fields
from admitrisk.ingest.parsing.column_reader import ColumnReader
from admitrisk.ingest.parsing.date_order import settle_order
from admitrisk.ingest.parsing.fields import Field
from admitrisk.ingest.parsing.inputs import Input
from admitrisk.ingest.parsing.numbers import settle_decimals
from admitrisk.ingest.parsing.plain_fields import plain_field
from admitrisk.ingest.parsing.typed_inputs import Query

ALARM = "admitrisk: unreadable value in reading"
FIX = "Correct the value, or use --skip-bad-rows to set such rows aside."
READ_ERRORS = (UnicodeDecodeError, duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException)


class FastParseError(Exception):
    """The quick way of reading failed. Start the load again with a thorough Context."""


class Context:
    """Readers build views on `db` and may keep files in `scratch`. A typical reader:

        visits = context.read(files, {"person_id": Id("patient", required=True), "start": Date("admit"), ...})
        encounters = context.view(f"SELECT person_id, 'inpatient' AS setting, start AS start_date FROM {visits}")
        yield Delivery({"encounters": encounters}, format="mine")

    A view reads its files each time that it is queried, and checks them as it goes. Use `table` for one that feeds
    several plain tables. Let DuckDB's errors pass: `load` turns them into refusals, with `explain`. It may run a
    reader twice, and it fills in `Delivery.set_aside` and `Delivery.oddities`.
    """

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        scratch: Path,
        *,
        skip_bad_rows: bool = False,
        date_order: str | None = None,
        thorough: bool = False,
    ) -> None:
        self.db, self.scratch, self.skip_bad_rows, self.date_order = db, scratch, skip_bad_rows, date_order
        self.thorough = thorough or skip_bad_rows
        self.warnings: list[str] = []
        self.aside_file = scratch / "set-aside.csv"
        self.set_aside = 0
        self.oddities = Counter[str]()
        self.force = False
        self.person_id: str | None = None
        self.patient_class: Sequence[str] = ()
        # Given a format's own name for its feed: a view of the messages that the store has, and how they were read.
        self.kept_messages: Callable[[str], tuple[str, dict[str, Any]]]
        self._aside: set[tuple[str, int]] = set()
        self._readings: list[list[ColumnReader]] = []
        self._parses: dict[Input, bool] = {}
        self._numbers = count()
        db.execute(fields.MACROS + dates.macros(date.today()))

    def read(self, inputs: Input | Sequence[Input], fields: Mapping[str, Field], *, where: str | None = None) -> str:
        """The name of a view with one typed column for each field, over the rows of all the inputs.

        With no inputs the view is empty, which suits an optional table. `where` leaves rows out before they are
        checked. It sees each field's trimmed text, by name in braces: `where="{status} IS DISTINCT FROM 'draft'"`.
        """
        readings = [ColumnReader(each, fields, where) for each in ([inputs] if isinstance(inputs, Input) else inputs)]
        alarm = None if self.skip_bad_rows else f"{ALARM} {len(self._readings)}"
        self._readings.append(readings)
        for reading in readings:
            reading.placed = self.thorough and not self._can_parse(reading.input)
            settle_order(self.db, reading, self.date_order, self.thorough)
            settle_decimals(self.db, reading, self.thorough)
            if self.thorough and self.any(reading.bad_rows(reading.input.scan(reading.placed).sql())):
                reading.placed = True
                if self.skip_bad_rows:
                    self._set_bad_rows_aside(reading)
        # Neighbouring files of one shape share a scan. Their order stands, since a later row may correct an earlier.
        parts = []
        for _, alike in groupby(readings, ColumnReader.shape):
            group = list(alike)
            scans = [reading.input.scan(reading.placed) for reading in group]
            parts.append(group[0].good_rows(scans[0].sql(*(scan.path for scan in scans)), alarm))
        nothing = ", ".join(f'NULL::{field.type} AS "{name}"' for name, field in fields.items())
        return self.view(" UNION ALL ".join(parts) or f"SELECT {nothing} WHERE false")

    def plain(self, table: str, inputs: Input | Sequence[Input], /, **columns: str | Field) -> str:
        """A view that is ready for a Delivery: `plain("people", files, person_id="id", birth_date="birthdate")`.

        A column given by its header is read as the plain tables define it. Give a Field to read it another way.
        """
        chosen = {
            name: plain_field(table, name, source) if isinstance(source, str) else source
            for name, source in columns.items()
        }
        return self.read(inputs, chosen)

    def query(self, sql: str, label: str) -> Input:
        """Any SELECT as an input for `read` or `plain`, for formats that are not tables, such as JSON or fixed width.

        Messages name a row by its columns `_file` (else `label`) and `_line`, if the SELECT has them. A row whose
        `_fault` holds a sentence is a bad row for that reason.
        """
        return Query(self.db, sql, label)

    def view(self, sql: str) -> str:
        """Give a query a name. It is bound only when used, which for one that checks a file takes long."""
        name = f"source_{next(self._numbers)}"
        self.db.execute(f"CREATE OR REPLACE VIEW {name} WITH (DEFER_BINDING) AS {sql}")
        return name

    def table(self, sql: str) -> str:
        """Run a query, or read a view of that name, and keep the result. It spills to disk if it is large."""
        name = f"source_{next(self._numbers)}"
        self.db.execute(f"CREATE OR REPLACE TABLE {name} AS {f'FROM {sql}' if sql.isidentifier() else sql}")
        return name

    def spool(self, view: str) -> str:
        """Like `table`, for a view of plain types that may have millions of rows. A file takes a tenth of the room."""
        path = self.scratch / f"source-{next(self._numbers)}.parquet"
        write_parquet(self.db, f"FROM {view}", path)
        return self.view(f"FROM {parquet_files([path])}")

    def keep(self, rows: str, condition: str, fault: str) -> str:
        """A view of the rows that meet a condition. The rest are counted, in words like "costs state no payment"."""
        self.count(f"FROM {rows} WHERE ({condition}) IS NOT TRUE", f"{fault}, so they were left out")
        return self.view(f"FROM {rows} WHERE {condition}")

    def count(self, rows: str, oddity: str) -> None:
        """Count a query's rows as an oddity of the delivery that the reader yields next."""
        self.oddities[oddity] += self.db.sql(f"SELECT count(*) FROM ({rows})").fetchall()[0][0]

    def warn(self, text: str) -> None:
        """Tell the user something about this load, once it has succeeded. A lasting caveat is a Delivery's note."""
        if text not in self.warnings:
            self.warnings.append(text)

    def bad_row(self, file: str, line: int | None, column: str, problem: str, cells: Iterable[object] = ()) -> None:
        """For a reader that finds a bad row by itself: refuse it or, with --skip-bad-rows, set it aside."""
        if not self.skip_bad_rows:
            place = ", ".join(filter(None, [file, f"line {line}" if line else "", column]))
            raise InputError(f"{place}: {problem}.\n{FIX}")
        self._write_aside([(file, line, column, problem, *cells)])

    def explain(self, error: Exception) -> Exception:
        """What to raise for an error that DuckDB met while reading: a refusal, FastParseError, or the error itself."""
        alarm = re.search(rf"{ALARM} (\d+)", str(error))
        if not self.thorough:
            # The CSV and Parquet parsers raise the base class too.
            return FastParseError() if type(error) is duckdb.Error or isinstance(error, READ_ERRORS) else error
        for reading in self._readings[int(alarm[1])] if alarm else []:
            if reading.placed and (refusal := self._first_bad_row(reading)):
                return InputError(f"{refusal}\n{FIX}")
        return InputError(str(error)) if isinstance(error, duckdb.IOException) else error

    def _first_bad_row(self, reading: ColumnReader) -> str | None:
        rows = reading.bad_rows(reading.input.scan(placed=True).sql())
        first = f"SELECT _file, _line, _fault, field, value, count(*) OVER () FROM ({rows}) ORDER BY 1, 2 LIMIT 1"
        for file, line, fault, n, value, total in self.db.sql(first).fetchall():
            what = f": {fault}" if fault else f", {reading.column(n)}: {reading.problem(n, value)}"
            more = f" {total - 1:,} more of its rows cannot be read either." if total > 1 else ""
            return f"{reading.place(file, line)}{what}.{more}"
        return None

    def _can_parse(self, input: Input) -> bool:
        """Whether DuckDB can read the whole input where it lies."""
        if input not in self._parses and input.kind != "query":
            try:
                self.db.sql(f"SELECT max(strlen(COLUMNS('^c'))) FROM ({input.scan().sql()})").fetchall()
            except (duckdb.Error, UnicodeDecodeError) as error:
                if input.kind == "parquet":
                    raise InputError(f"{input.label} is damaged or cut short. Copy or export it again.") from error
                self._parses[input] = False
        return self._parses.setdefault(input, True)

    def any(self, rows: str) -> bool:
        """Whether a query has a row."""
        return bool(self.db.sql(f"SELECT 1 FROM ({rows}) LIMIT 1").fetchall())

    def _set_bad_rows_aside(self, reading: ColumnReader) -> None:
        rows = reading.bad_rows(reading.input.scan(placed=True).sql())
        found = self.db.execute(
            rf"SELECT _file, _line, _fault, field, value, COLUMNS('^c\d') FROM ({rows}) ORDER BY _file, _line"
        )
        while batch := found.fetchmany(10_000):
            self._write_aside(
                (
                    file or reading.input.label,
                    line,
                    "" if fault else reading.column(n),
                    fault or reading.problem(n, value),
                    *cells,
                )
                for file, line, fault, n, value, *cells in batch
            )

    def _write_aside(self, rows: Iterable[tuple]) -> None:
        with self.aside_file.open("a", encoding="utf-8", errors="replace", newline="") as file:
            write = csv.writer(file, lineterminator="\n").writerow
            if not self.set_aside:
                write(["file", "line", "column", "problem", "row"])
            for row in rows:
                # A file that feeds several tables is read once for each.
                if not row[1] or row[:2] not in self._aside:
                    self._aside.add(row[:2])
                    self.set_aside += 1
                    write([re.sub(FORMULA, "'", "" if cell is None else str(cell)) for cell in row])
