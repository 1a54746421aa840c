"""Rows that are kept but not used, and codes that no table groups."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from admitrisk.codes import DEATH_STATUSES, CodeBook
from admitrisk.engine import Engine, sql_list
from admitrisk.store.gate import system_on
from admitrisk.store.reading import Store
from admitrisk.store.schema import CODED, DAY_OF, FACTS, PLAIN
from admitrisk.store.tagging import code_book, tags_of
from admitrisk.store.unusable_results import count_unusable_results, count_unusable_words


def count_unused(engine: Engine, delivery: int | None = None, tables: Iterable[str] = PLAIN) -> Counter[str]:
    """Count such rows among those that one delivery added, or in the whole store. A later load may put them to use."""
    engine.table(
        "last_days",
        f"""SELECT p.person_id, coalesce(max(p.death_date), min(e.end_date)) AS death_date
        FROM stored_people p LEFT JOIN (
            SELECT * FROM stored_encounters WHERE discharge_status IN ({sql_list(DEATH_STATUSES)})
        ) e ON e.person_id = p.person_id AND NOT e.cancelled
        GROUP BY p.person_id""",
    )
    mine = "true" if delivery is None else f"t.delivery = {delivery}"
    counted = [table for table in tables if table in PLAIN and table != "people"]
    return sum(engine.side_by_side(partial(_unused_of, engine, mine), counted), Counter())


def _unused_of(engine: Engine, mine: str, table: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    day = DAY_OF.get(table, "start_date")
    (found,) = engine.fetch(
        f"""SELECT count_if(p.person_id IS NULL) AS nobody, count_if(t.{day} > p.death_date) AS late
        FROM stored_{table} t LEFT JOIN last_days p ON p.person_id = t.person_id WHERE {mine}"""
    ).to_pylist()
    counts[f"rows of {table} belong to nobody in people, so they are not used"] = int(found["nobody"] or 0)
    if table in FACTS and table != "costs":
        counts[f"rows of {table} start after the person's death, so they are not used"] = int(found["late"] or 0)
    if table == "measurements":
        counts += count_unusable_results(engine, mine)
    if table in ("measurements", "attributes"):
        counts += count_unusable_words(engine, table, mine)
    if table in ("diagnoses", "procedures", "costs"):
        counts[f"rows of {table} have no date and no encounter, so they are not used"] = engine.fetch(
            f"""SELECT count(*) FROM stored_{table} t ANTI JOIN stored_encounters e
            ON e.feed = t.feed AND e.person_id = t.person_id AND e.encounter_id = t.encounter_id
            WHERE {mine} AND t.date IS NULL AND t.version IS NULL"""
        )[0][0].as_py()
    return counts


@dataclass(frozen=True)
class Unmapped:
    table: str
    rows: int
    unmapped: int
    commonest: list[tuple[str, int, int]]  # "system code" or a drug's name, its rows, and the least count of its people

    @property
    def share(self) -> float:
        return self.unmapped / self.rows


def unmapped(store: Store) -> list[Unmapped]:
    """For each table of codes, the rows that fall in no group or drug class."""
    with store.engine() as engine:
        return count_unmapped(engine, code_book(engine))


def count_unmapped(engine: Engine, book: CodeBook, *, people: bool = False) -> list[Unmapped]:
    """Counting the `people` of each code is slow, so it is done only when asked for."""

    def of_table(table: str) -> Unmapped:
        name = "name" if table == "medications" else "CAST(NULL AS VARCHAR)"
        found = engine.fetch(
            f"""SELECT {system_on("system", "date")} AS system, code, {name} AS name, count(*) AS n,
                {"count(DISTINCT person_id)" if people else 1} AS people
            FROM stored_{table} GROUP BY 1, 2, 3"""
        )
        missed, having = Counter[str](), Counter[str]()
        for system, code, drug, count, persons in zip(*found.to_pydict().values(), strict=True):
            if not _grouped(tags_of(book, table, system, code, drug)):
                missed[key := drug or f"{system} {code}"] += count
                having[key] = max(having[key], persons)
        commonest = [(key, count, having[key]) for key, count in missed.most_common(10)]
        return Unmapped(table, sum(found["n"].to_pylist()), missed.total(), commonest)

    return [each for each in engine.side_by_side(of_table, CODED) if each.rows]


def _grouped(tags: tuple[str, ...]) -> bool:
    """A code that is only its own group, as in `dx:snomed:123` or `px:snomed:123`, is not mapped."""
    return any(tag.startswith(("hcc:", "ccs:", "drug:")) or (tag[:3] == "px:" and tag.count(":") == 1) for tag in tags)
