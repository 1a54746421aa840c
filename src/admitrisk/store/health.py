"""Measuring whether a store is fit to train on, and saying what would spoil a model."""

from dataclasses import dataclass
from datetime import date
from typing import Self

import pandas as pd

from admitrisk.engine import Engine, Steps, has_rows
from admitrisk.errors import InputError
from admitrisk.store.feeds import Feed
from admitrisk.store.gate import NEVER, Gate
from admitrisk.store.manifest import Manifest
from admitrisk.store.schema import FACTS, SOURCES
from admitrisk.store.unused_rows import Unmapped

SQL = Steps(__file__, "health.sql")
FEWEST_TO_LINK = 20  # people in each source, below which sharing no id says nothing
MOST_UNMAPPED = {"diagnoses": 0.25, "procedures": 1.0, "medications": 0.6}  # many drugs and services have no group


@dataclass(frozen=True)
class Overlap:
    """How many people have facts from each source, and from both."""

    ehr: int
    claims: int
    shared: int

    @classmethod
    def of(cls, engine: Engine) -> Self:
        """Encounters speak for a source, unless it has none, like a pharmacy feed."""
        facts = []
        for source in SOURCES:
            selects = [f"SELECT person_id, source FROM stored_{table} WHERE source = '{source}'" for table in FACTS]
            facts += selects[:1] if has_rows(engine, f"({selects[0]})") else selects[1:]
        (counts,) = engine.fetch(SQL("overlap", facts=" UNION ALL ".join(facts))).to_pylist()
        return cls(**{name: int(count or 0) for name, count in counts.items()})

    @property
    def share(self) -> float | None:
        """Of the smaller source's people."""
        smaller = min(self.ehr, self.claims)
        return self.shared / smaller if smaller >= FEWEST_TO_LINK else None

    @property
    def unlinked(self) -> bool:
        return self.share is not None and self.share < 0.05

    def require_linked(self) -> None:
        if self.unlinked:
            raise InputError(
                f"The EHR has {self.ehr:,} people and the claims have {self.claims:,}, but they share only "
                f"{self.shared:,} ids, so one patient would count as two.\nLoad a crosswalk.csv with the columns "
                "other_id and person_id, or keep unrelated populations in separate stores."
            )


@dataclass(frozen=True)
class Delay:
    """How late a claims feed's first versions were, in days, where their known dates say."""

    feed: str
    dated: int
    undated: int
    median: int | None
    ninetieth: int | None


@dataclass(frozen=True)
class Health:
    feeds: list[Feed]
    claims_lag: int
    volume: pd.DataFrame  # feed, month, people, encounters, inpatient, emergency
    delays: list[Delay]
    overlap: Overlap
    unmapped: list[Unmapped]
    encounters: int
    of_nobody: int
    stays: int
    left_open: int
    rows_read: int
    set_aside: int

    @classmethod
    def of(cls, gate: Gate, manifest: Manifest, feeds: list[Feed], unmapped: list[Unmapped], overlap: Overlap) -> Self:
        engine = gate.engine
        volume = engine.fetch(SQL("volume"), never=NEVER).to_pandas()
        volume = volume.astype(dict.fromkeys(volume.columns[1:], int))
        latest = max((feed.complete_through for feed in feeds), default=date.today())
        (faults,) = engine.fetch(SQL("encounter_faults"), never=NEVER, latest=latest).to_pylist()
        return cls(
            feeds,
            gate.claims_lag,
            volume,
            [_delay(str(feed), rows) for feed, rows in engine.fetch(SQL("delays")).to_pandas().groupby("feed")],
            overlap,
            unmapped,
            **{name: int(count or 0) for name, count in faults.items()},
            rows_read=sum(sum(receipt.rows.values()) for receipt in manifest.deliveries),
            set_aside=sum(receipt.set_aside for receipt in manifest.deliveries),
        )

    def findings(self) -> list[str]:
        """What would spoil a model, each with its remedy. They give shares, not counts, so a page can show them."""
        found = []
        if not self.stays:
            found.append("There is no inpatient stay, so there is no outcome to learn. Check the setting column.")
        if (share := self.overlap.share) is not None and share < 0.5:
            found.append(
                f"The EHR and the claims share {'almost no' if self.overlap.unlinked else 'under half of their'} ids. "
                "A patient with two ids counts as two people. Load a crosswalk."
            )
        for delay in self.delays:
            if delay.undated > delay.dated / 10 and (delay.median or 0) > 30.5 * self.claims_lag + 15:
                found.append(
                    f'The dated claims of feed "{delay.feed}" typically arrive after {delay.median} days, but its '
                    f"undated ones are assumed known after {self.claims_lag} months. Raise --claims-lag."
                )
        for table in self.unmapped:
            if table.share > MOST_UNMAPPED[table.table]:
                remedy = "drug_classes" if table.table == "medications" else "code_map"
                found.append(
                    f"{_roughly(table.share)} of {table.table} fall in no group. A {remedy} table would add them."
                )
        faults = [
            (
                self.of_nobody,
                self.encounters,
                0.05,
                "of encounters belong to nobody in people. Load the missing people.",
            ),
            (
                self.left_open,
                self.stays,
                0.02,
                "of stays were left open. Their codes stay unseen until a discharge is loaded.",
            ),
            (
                self.set_aside,
                self.rows_read + self.set_aside,
                0.01,
                "of the rows read were set aside. Correct and load them.",
            ),
        ]
        return found + [
            f"{_roughly(count / total)} {text}" for count, total, most, text in faults if count > most * total
        ]


def month_text(month: int) -> str:
    return f"{month // 12}-{month % 12 + 1:02}"


def _delay(feed: str, rows: pd.DataFrame) -> Delay:
    dated = rows.dropna()
    total = int(dated["claims"].sum())
    reached = dated["claims"].cumsum()
    median, ninetieth = (int(dated["days"][reached >= q * total].iloc[0]) if total else None for q in (0.5, 0.9))
    return Delay(feed, total, int(rows["claims"].sum()) - total, median, ninetieth)


def _roughly(share: float) -> str:
    return "Under 10%" if share < 0.1 else f"About {round(share * 10) * 10}%"
