"""Delimited text: finding its header, and reading it.

DuckDB reads a regular file where it lies. A file that it cannot parse, and one in which a bad row has to be found, is
first copied row by row with each row's line number.
"""

import codecs
import csv
import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from charset_normalizer import from_bytes

from admitrisk.engine import literal
from admitrisk.errors import InputError
from admitrisk.ingest.parsing import limits, quoting
from admitrisk.ingest.parsing.inputs import UNPLACED, Input, Scan

HEAD_BYTES = 2**16
TITLE_ROWS = 30
DELIMITERS = ",;\t|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in order of preference. UTF-16 counts only with its byte order mark
# DuckDB's Latin-1 refuses the bytes in which Windows-1252 differs from it, and such a file is then copied.
NATIVE = {"utf-8": "utf-8", "utf-8-sig": "utf-8", "cp1252": "latin-1", "iso8859-1": "latin-1"}
# What SQL clients print under a header and after the last row.
DECORATION = re.compile(
    r"(?i)[-+=\s]*|```|\x1a|(Completion time|Elapsed|Time): .*"
    r"|\(?([\d,]+|no) (row|record)(s|\(s\))?( affected| selected| returned| fetched| in set.*)?\)?\.?\s*"
)
# What is left of a copy that was cut short. A few zero bytes at the end of a value are a database's padding.
LOST_BYTES = re.compile(r'\0{32}|\0([^\0,;|\t\n"]|\Z)')
NEITHER_QUOTE_NOR_NEWLINE = bytes(set(range(256)) - set(b'"\r\n'))
PERSON_ID = re.compile(r"(?i)\W*person[\W_]*id\W*")
WORD = re.compile(r"[^\W\d_]")


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str]
    lines: int  # up to and including the header
    regular: bool  # whether each of those lines is one row
    sample: list[list[str]]


def find_layout(text: str, delimiters: str = DELIMITERS) -> Layout:
    """The header is the first row that names `person_id`, else the first with the most words in separate cells.

    The delimiter is the one that splits most rows from its header on. The sniffers of DuckDB and `csv` will not do:
    both fail on title rows and on rows that leave out their last values.
    """
    found = []
    for delimiter in (each for each in delimiters if each in text or each == delimiters[0]):
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        rows: list[list[str]] = []
        ends = []
        with suppress(csv.Error):
            for row in islice(reader, 100):
                rows.append(row)
                ends.append(reader.line_num)
        scores = list(map(_as_header, rows[:TITLE_ROWS]))
        if (best := max(scores, default=(0, 0)))[1]:
            at = scores.index(best)
            split = sum(1 if len(row) > 1 else -1 for row in rows[at:] if row)
            layout = Layout(
                delimiter, [cell.strip() for cell in rows[at]], ends[at], ends[at] == at + 1, rows[at + 1 :]
            )
            found.append(((best[0], best[1] > 1, split, best[1]), layout))
    return max(found, key=lambda each: each[0])[1] if found else Layout(",", [], 0, True, [])


def _as_header(row: list[str]) -> tuple[int, int]:
    words = sum(map(bool, map(WORD.search, row)))
    return (1, min(words, 2)) if any(map(PERSON_ID.fullmatch, row)) else (0, words)


class TextTable(Input):
    """A text file. One that is not delimited, such as a fixed-width file, has a single column or none."""

    delimiters = DELIMITERS

    def __init__(
        self, label: str, name: str, folder: str, path: Path | None, scratch: Path, encoding: str | None = None
    ) -> None:
        super().__init__(label, name, folder, "text", path)
        self.scratch, self._stated = scratch, encoding

    @cached_property
    def encoding(self) -> str:
        """Python's name for the encoding of its first rows."""
        return self._encoding_of(self._start)

    @cached_property
    def _start(self) -> bytes:
        """Its first bytes, less any character that the cut would split."""
        data = self.head(HEAD_BYTES)
        return data if len(data) < HEAD_BYTES else data.rstrip(bytes(range(128, 256)))

    def _encoding_of(self, data: bytes) -> str:
        if self._stated:
            return codecs.lookup(self._stated).name
        readings = from_bytes(data, cp_isolation=ENCODINGS, threshold=1.0, preemptive_behaviour=False)
        fits = [name for reading in readings for name in reading.could_be_from_charset]
        return codecs.lookup(min(fits, key=ENCODINGS.index, default="utf_8")).name

    @cached_property
    def layout(self) -> Layout:
        data = self.head(HEAD_BYTES)
        if b"\n" not in data and b"\r" not in data:
            data = self.head(limits.LINE_BYTES)
        text = data.decode(self.encoding, errors="replace").removeprefix("\ufeff")
        return find_layout("" if re.match(r"[^\n\r]*\0", text) else text, self.delimiters)

    @property
    def header(self) -> list[str]:
        return self.layout.header

    @property
    def sample(self) -> list[list[str]]:
        return self.layout.sample

    def scan(self, placed: bool = False) -> Scan:
        if not self.header:
            raise InputError(
                f"{self.label} is empty, or is not text. It needs a row of column names."
                "\nSave it as UTF-8, or name its encoding with --encoding."
            )
        if len(self.header) > limits.COLUMNS:
            raise InputError(f"{self.label} has {len(self.header):,} columns. The limit is {limits.COLUMNS:,}.")
        columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(len(self.header)))
        common = "auto_detect = false, header = false, hive_partitioning = false, quote = '\"', escape = '\"'"
        if placed or self.encoding not in NATIVE or len(self.header) == 1 or not self._is_regular:
            return Scan(
                "SELECT *, NULL::VARCHAR AS _file FROM read_csv(",
                self._copy,
                f", {common}, delim = ',', new_line = '\\r\\n', max_line_size = {4 * limits.LINE_BYTES},"
                f" columns = {{_line: 'BIGINT', _fault: 'VARCHAR', {columns}}})",
            )
        return Scan(
            f"SELECT *, {UNPLACED} FROM read_csv(",
            self.path,
            f", {common}, delim = {literal(self.layout.delimiter)}, skip = {self.layout.lines},"
            f" encoding = '{NATIVE[self.encoding]}', compression = '{'gzip' if self.gzipped else 'none'}',"
            f" max_line_size = {limits.LINE_BYTES}, columns = {{{columns}}})",
        )

    @cached_property
    def _is_regular(self) -> bool:
        """Whether each line is one row of a sane length. DuckDB passes over a huge last line, and over zero bytes."""
        with self.open() as file:
            while block := file.read(2**16):  # a block that stays in the processor's cache
                rest = file.readline(limits.LINE_BYTES)
                block += rest
                marks = block.translate(None, NEITHER_QUOTE_NOR_NEWLINE) if b'"' in block else b""
                if len(rest) == limits.LINE_BYTES or b"\0" in block or b'"' in marks.replace(b'""', b""):
                    return False
        return self.layout.regular

    @cached_property
    def _copy(self) -> Path:
        width = len(self.header)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", newline="", dir=self.scratch, delete=False) as copy:
            write = csv.writer(copy).writerow
            for line, row, whole in self._rows():
                fault = ""
                if len(row) > width and any(cell.strip() for cell in row[width:]):
                    fault = (
                        f"the row has {len(row)} values but the header has {width}."
                        f" A value that holds {self.layout.delimiter!r} needs double quotes around it"
                    )
                elif len(row) < width and not whole:
                    fault = f"the file ends after {len(row)} of this row's {width} values, so it may be cut short"
                write([line, fault, *row[:width], *[""] * (width - len(row))])
        return Path(copy.name)

    def _rows(self) -> Iterator[tuple[int, list[str], bool]]:
        """Each row under the header: the line on which it starts, its cells, and whether its line is finished."""
        csv.field_size_limit(limits.LINE_BYTES)
        source = islice(self.lines(), self.layout.lines, None)
        line = self.layout.lines + 1
        try:
            for row, lines in quoting.rows(source, self.layout.delimiter, len(self.header)):
                if row and not (DECORATION.fullmatch(row[0]) and DECORATION.fullmatch("".join(row))):
                    yield line, row, lines[-1].endswith("\n")
                line += len(lines)
        except csv.Error as error:
            raise InputError(
                f"{self.label}, line {line}: a double quote opens a value and does not close it ({error})."
                "\nClose it, and write a quote inside a quoted value twice."
            ) from error

    def lines(self) -> Iterator[str]:
        """Its lines as text, each ending in a newline if it ended in any. The limit on their length is enforced."""
        with self.open() as file:
            blocks = iter(lambda: file.read(HEAD_BYTES) + file.readline(HEAD_BYTES), b"")
            encoding = self._encoding_of(
                next((each for each in chain([self._start], blocks) if not each.isascii()), b"")
            )
        with self.open() as file:
            text = io.TextIOWrapper(file, encoding=encoding, errors="surrogateescape")
            number = 0
            try:
                for number, line in enumerate(iter(lambda: text.readline(limits.LINE_BYTES), ""), 1):
                    if "\0" in line and LOST_BYTES.search(line):
                        raise InputError(
                            f"{self.label}, line {number}: there are zero bytes in place of text, so the file is"
                            " damaged or cut short. Copy or export it again."
                        )
                    if len(line) >= limits.LINE_BYTES:
                        raise InputError(
                            f"{self.label}, line {number}: the line is longer than the limit of"
                            f" {limits.LINE_BYTES:,} characters. Check that this is the right file."
                        )
                    if not line.isascii():
                        line.encode()
                        line = line.removeprefix("\ufeff")
                    yield line
            except UnicodeError as error:
                raise InputError(
                    f"{self.label}, line {max(number, 1)}: this is not {encoding} text."
                    " Save the file as UTF-8, or name its encoding with --encoding."
                ) from error
