"""The plain tables, each in one or more files that are named after it."""

from collections.abc import Iterator
from pathlib import PurePath

from admitrisk.errors import InputError
from admitrisk.sources.context import Context
from admitrisk.sources.inputs import Input, snake, squash
from admitrisk.sources.words import plain_field
from admitrisk.sources.workbook import Sheet
from admitrisk.store import schema
from admitrisk.store.delivery import Delivery

# Other headers that can mean only one thing. Without these, an optional column would be passed over in silence.
HEADERS = {
    "birth_date": ("date_of_birth", "dob"),
    "death_date": ("date_of_death", "dod"),
    "sex": ("gender",),
    "payer": ("payor",),
    "cancelled": ("canceled",),
    "system": ("code_system",),
    "unit": ("units",),
}
NEED_CODE_OR_NAME = ("medications", "drug_classes")


def _table_in(name: str) -> str | None:
    """The one table that a name such as `2024_encounters_v2` mentions."""
    found = [
        table
        for table in schema.TABLES
        if f"_{table}_" in f"_{name}_" or squash(name).rstrip("0123456789") == squash(table)
    ]
    return found[0] if len(found) == 1 else None


def table_of(input: Input) -> str | None:
    """The table that an input is named after. A sheet may take its workbook's name, and a part its folder's."""
    if input.kind in ("json", "other"):
        return None
    names = [input.stem, input.book] if isinstance(input, Sheet) else [input.stem]
    if input.kind == "parquet" or input.stem.startswith(("part", "data")):
        folders = [part for part in PurePath(input.folder).parts if "=" not in part]
        names += [snake(PurePath(folder).stem) for folder in folders[-1:]]
    return next(filter(None, map(_table_in, names)), None)


def _from_simulator(input: Input) -> bool:
    return input.name == "simulation.json" or (input.stem == "truth" and input.kind != "other")


def recognise(inputs: list[Input]) -> list[Input]:
    tables = [each for each in inputs if table_of(each)]
    return tables + [each for each in inputs if tables and _from_simulator(each)]


def read(inputs: list[Input], context: Context) -> Iterator[Delivery]:
    files: dict[str, list[Input]] = {}
    for input in inputs:
        if table := table_of(input):
            files.setdefault(table, []).append(input)
    if not files:
        raise InputError(f"No file is named after a plain table: {', '.join(schema.TABLES)}.")
    tables = {table: _read_table(table, files[table], context) for table in schema.TABLES if table in files}
    simulated = any(each.name == "simulation.json" for each in inputs)
    yield Delivery(tables, format="plain", simulated=simulated)


def _read_table(table: str, inputs: list[Input], context: Context) -> str:
    shape = schema.TABLES[table]
    fields = {
        column: plain_field(table, column, column, *HEADERS.get(column, ()))
        for column in shape.columns
        if column in shape.required
        or any(each.position(column, *HEADERS.get(column, ())) is not None for each in inputs)
    }
    for input in inputs:
        used = {input.position(*field.columns) for field in fields.values()}
        others = [name for at, name in enumerate(input.columns) if name and at not in used]
        if table == "people":
            fields |= {name: plain_field(table, name, name) for name in others if name not in fields}
    return context.read(inputs, fields)
