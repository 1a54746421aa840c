"""How far each feed reaches, and whether its facts were known in time."""

import calendar
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from statistics import median

from admitrisk.engine import Steps
from admitrisk.errors import InputError
from admitrisk.store.gate import LOOK_BACK, NEVER, Gate
from admitrisk.store.schema import FACTS

SQL = Steps(__file__, "feeds.sql")
SMALL_FEED = 1000  # encounters; with fewer, monthly volume is too noisy to show where the data thins out


@dataclass(frozen=True)
class Feed:
    name: str
    source: str
    encounters: int
    has_stays: bool
    first_day: date  # of its usual volume
    last_day: date
    complete_through: date


def add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def feeds(gate: Gate) -> list[Feed]:
    """Each feed that has encounters. One that mixes EHR and claims is listed once for each."""
    volume = gate.engine.fetch(SQL("monthly_volume"), never=NEVER).to_pylist()
    found = []
    for (name, source), rows in groupby(volume, lambda row: (row["feed"], row["source"])):
        months = {row["month"]: row for row in rows}
        counts = {month: row["encounters"] for month, row in months.items()}
        total = sum(counts.values())
        first, last = _ends(counts)
        found.append(
            Feed(
                name,
                source,
                total,
                any(row["has_stays"] for row in months.values()),
                months[first]["first_day"],
                months[max(months)]["last_day"],
                add_months(months[last]["last_day"], -gate.claims_lag if source == "claims" else 0),
            )
        )
    return found


def _ends(counts: dict[int, int]) -> tuple[int, int]:
    """The first and last months with at least half the median volume of the twelve on their inner side."""

    def full(inward: int) -> list[int]:
        usual = {m: median(counts.get(m + inward * n, 0) for n in range(1, 13)) for m in counts}
        chosen = [m for m in counts if 0 < usual[m] <= 2 * counts[m]]
        return chosen if chosen and sum(counts.values()) >= SMALL_FEED else list(counts)

    return min(full(1)), max(full(-1))


def complete_through(found: list[Feed]) -> date | None:
    """The earliest feed with stays decides, since an admission that it has yet to deliver would count as none."""
    return min((feed.complete_through for feed in [f for f in found if f.has_stays] or found), default=None)


def require_known_in_time(gate: Gate, rows: str, at_least: int = 1) -> None:
    """Refuse rows that would see nothing of a feed only because its known dates record a bulk reload."""
    facts = " UNION ALL ".join(
        f"SELECT feed, source, basis, known_date, {'start_date' if table == 'encounters' else 'date'} AS day "
        f"FROM stored_{table}"
        for table in FACTS
    )
    sql = SQL("starved", facts=facts, rows=rows)
    if starved := gate.engine.fetch(sql, lag=gate.claims_lag, months=LOOK_BACK, at_least=at_least).to_pylist():
        feed, index_date, first_known = starved[0].values()
        raise InputError(
            f'Feed "{feed}" has facts in the look-back of index date {index_date}, but none was known until '
            f"{first_known}, so the model would see none of them. Its known dates probably record a bulk reload.\n"
            "Load its history into a new store without the known_date column, or as the feed's first load, or choose "
            "later index dates."
        )
