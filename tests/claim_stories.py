"""What the tests of the FHIR, CCLF and Tuva readers share."""

from functools import cache

import pytest

import admitrisk
from admitrisk.store import Store


def query(store, sql):
    with Store(store).engine() as engine:
        return engine.db.sql(sql).fetchall()


def settings(store):
    return dict(query(store, "SELECT setting, count(*) FROM stored_encounters GROUP BY ALL"))


def seen(store, *days):
    """The features of each person on each index date, as `seen(...)["p", "2024-01-01"]`."""
    found = admitrisk.cohort(
        "hospitalization", store=store, features=True, index_dates=days, complete_through="2100-01-01", everyone=True
    )
    features = {(row.person_id, str(row.index_date)[:10]): set() for row in found.rows.itertuples()}
    for row in found.features.itertuples():
        features[row.person_id, str(row.index_date)[:10]].add(row.feature)
    return features


def refusal(*paths, store):
    with pytest.raises(admitrisk.InputError) as caught:
        admitrisk.load(*paths, store=store)
    return str(caught.value)


def loads_or_refuses(path, store):
    """Whether it loaded. A refusal must leave the store as it was, and anything else fails the test."""
    before = {file: file.read_bytes() for file in store.rglob("*") if file.is_file()}
    try:
        admitrisk.load(path, store=store)
    except admitrisk.InputError as error:
        assert "Nothing was loaded" in str(error)
        assert {file: file.read_bytes() for file in store.rglob("*") if file.is_file()} == before
        return False
    return True


def damaged(data, random):
    """The bytes with one accident: cut short, overwritten, or with a piece lost or doubled."""
    at, size = random.randrange(len(data)), random.randint(1, 12)
    junk = random.choice([b"\0", b"\xff\xfe", b"\n", b'"', b"'", b",", b"9" * size, b" " * size, "é".encode(), b"-1"])
    return random.choice(
        [
            data[:at],
            data[:at] + junk + data[at + len(junk) :],
            data[:at] + data[at + size :],
            data[: at + size] + data[at:],
        ]
    )


@cache
def _layout(shared):
    rows = [line.split(",") for line in (shared / "data/cclf/layout.csv").read_text().splitlines()[1:]]
    return {(file[-1], field): (int(start), int(length)) for file, field, start, length, _ in rows}


def cclf_line(shared, number, **fields):
    """A line built from the published layout, which ends after its last field as older files do."""
    line = ""
    for (start, length), value in sorted((_layout(shared)[number, name], value) for name, value in fields.items()):
        line = line.ljust(start - 1) + str(value).ljust(length)
    return line + "\r\n"
