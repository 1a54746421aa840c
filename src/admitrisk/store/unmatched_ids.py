"""Ids in a site's exclusions and crosswalk that name nobody, or name someone only nearly."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from admitrisk.engine import Engine, fetch_rows, has_rows
from admitrisk.store.schema import REPORTED_DEAD

_PEOPLE = "SELECT person_id FROM stored_people WHERE withdrawn IS NULL"
_EVERY_ID = f"""SELECT person_id AS id, person_id FROM ({_PEOPLE}) p
    UNION SELECT other_id, person_id FROM aliases WHERE person_id IN ({_PEOPLE})"""
_ALMOST = "only when letter case and leading zeros are ignored"


def loose_ids(ids: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """What is left of ids when they are retyped or pass through a spreadsheet: P002725, p002725 and P2725 are one."""
    return pc.replace_substring_regex(pc.utf8_lower(ids), r"(^|\D)0+(\d)", r"\1\2")


@dataclass(frozen=True)
class UnmatchedIds:
    near: dict[str, list[str]] = field(default_factory=dict)  # each with the people whom it nearly names
    nobody: list[str] = field(default_factory=list)

    @classmethod
    def among(cls, engine: Engine, unmatched: str, people: str = _EVERY_ID) -> Self:
        """`unmatched` is a query of ids. `people` is one of the ids to try, each with its person."""
        ids = engine.fetch(f"SELECT DISTINCT id FROM ({unmatched}) u ORDER BY id")["id"]
        if not len(ids):
            return cls()
        known, wanted, alike = engine.fetch(people), loose_ids(ids), defaultdict(set)
        known = known.append_column("key", loose_ids(known["id"]))
        for row in known.filter(pc.is_in(known["key"], wanted)).to_pylist():
            alike[row["key"]].add(row["person_id"])
        pairs = list(zip(ids.to_pylist(), wanted.to_pylist(), strict=True))
        return cls({i: sorted(alike[key]) for i, key in pairs if key in alike}, [i for i, k in pairs if k not in alike])

    @classmethod
    def of_exclusions(cls, engine: Engine) -> Self:
        typed = f"SELECT person_id AS id FROM stored_exclusions WHERE coalesce(reason, '') <> '{REPORTED_DEAD}'"
        return cls.among(engine, f"{typed} EXCEPT {_PEOPLE}")


def unmatched_warnings(engine: Engine, *, examples: bool, unused_ids: bool = False) -> list[str]:
    """A list goes to people who may not see everyone, so its notices give no `examples`.

    A health system's index lists ids that never come, so `unused_ids` are worth a word only when it is loaded.
    """

    def counted(ids: list[str] | dict[str, list[str]], table: str, verb: str, rest: str) -> list[str]:
        some = [f'"{each}" for "{ids[each][0]}"' if isinstance(ids, dict) else f'"{each}"' for each in list(ids)[:3]]
        shown = f" ({', '.join(some)}{', ...' * (len(ids) > 3)})" * examples
        noun, verb = ("id", f"{verb}s") if len(ids) == 1 else ("ids", verb)
        return [f"{len(ids):,} {noun} in {table} {verb} {rest.replace('{}', shown)}"] * bool(ids)

    excluded = UnmatchedIds.of_exclusions(engine)
    found = counted(excluded.nobody, "exclusions", "name", "nobody in people{}. Someone may still be listed in error.")
    found += counted(excluded.near, "exclusions", "name", f"someone {_ALMOST}{{}}. Those people are kept off lists.")
    if not has_rows(engine, "aliases"):
        return found
    filed = "SELECT person_id AS id, person_id FROM filed_people WHERE withdrawn IS NULL"
    unknown = f"SELECT person_id AS id FROM aliases EXCEPT {_PEOPLE}"
    unused = "SELECT other_id AS id FROM aliases EXCEPT SELECT person_id FROM filed_crosswalk" + "".join(
        f" EXCEPT SELECT person_id FROM filed_{table}" for table in ("people", "coverage", "encounters")
    )
    targets = UnmatchedIds.among(
        engine, f"SELECT person_id AS id FROM aliases EXCEPT SELECT id FROM ({filed}) f", filed
    )
    others = UnmatchedIds.among(engine, unused, filed)
    # A crosswalk is the way to say that 7 is 007, and then the two are one person already.
    merged = dict(fetch_rows(engine, "SELECT other_id, person_id FROM aliases")) if targets.near or others.near else {}
    near = {
        each: people
        for each, people in (targets.near | others.near).items()
        if merged.get(each, each) not in {merged.get(person, person) for person in people}
    }
    nobody = sorted({each for (each,) in fetch_rows(engine, unknown)} - near.keys())
    found += counted(near, "the crosswalk", "name", f"someone {_ALMOST}{{}}. Those records are not merged.")
    found += counted(nobody, "the crosswalk", "name", "nobody in people{}. Records mapped there are not used.")
    if unused_ids:
        found += counted(others.nobody, "the crosswalk's other_id", "name", "no person, span or encounter so far{}.")
    return found
