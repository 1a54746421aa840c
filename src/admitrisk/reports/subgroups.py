"""How one list serves each group of people, and each index date."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from admitrisk import evaluation
from admitrisk.cohorts.question import EventWords
from admitrisk.evaluation import Estimate
from admitrisk.evaluation.estimate import Counts, Flags, Floats
from admitrisk.features.declaration import capitalised
from admitrisk.reports import subgroup_columns
from admitrisk.reports.charts import Axis, Chart, Panel, dot_chart
from admitrisk.reports.page import Block
from admitrisk.reports.subgroup_columns import Levels
from admitrisk.reports.suppression import RoughShare, about, count_people, enough, shown_share
from admitrisk.reports.tables import Column, Table
from admitrisk.reports.wording import listing

MOST_PERIODS = 12
EVENTS_PER_PERIOD = 40
RARER = "Rarer values"
TOO_FEW, HIDDEN = "too few to judge", Estimate()


class Subgroup(NamedTuple):
    column: str
    name: str
    rows: Counts


@dataclass(frozen=True)
class SubgroupResult:
    """Figures as a shared page may give them. With under 11 people who had the outcome, there is only `listed`."""

    group: Subgroup
    people: int
    events: int
    listed: Estimate
    sensitivity: Estimate = HIDDEN
    ppv: Estimate = HIDDEN
    observed_to_expected: Estimate = HIDDEN
    auc: Estimate = HIDDEN

    @classmethod
    def of(cls, group: Subgroup, outcome: Flags, risk: Floats, person: Counts, on_list: Floats) -> Self:
        outcome, risk, person, on_list = outcome[group.rows], risk[group.rows], person[group.rows], on_list[group.rows]
        on = on_list > 0
        listed = shown_share(evaluation.rate(on_list, person), person, on, on_list < 1)
        known = group, count_people(person, np.arange(len(person))), int(outcome.sum()), listed
        if not enough(outcome, person):
            return cls(*known)
        return cls(
            *known,
            sensitivity_of(outcome, person, on_list),
            shown_share(evaluation.rate(outcome, person, on_list), person, on & outcome, on & ~outcome),
            evaluation.observed_to_expected(outcome, risk, person),
            evaluation.auc(outcome, risk, person),
        )

    @property
    def unlisted(self) -> bool:
        return self.listed.value == 0 and not isinstance(self.listed, RoughShare)

    @property
    def judged(self) -> bool:
        return self.sensitivity.value is not None


def sensitivity_of(outcome: Flags, person: Counts, on_list: Floats) -> Estimate:
    share = evaluation.rate(on_list, person, outcome)
    return shown_share(share, person, outcome & (on_list > 0), outcome & (on_list < 1))


def by_columns(
    frame: pd.DataFrame, site: pd.DataFrame, outcome: Flags, person: Counts
) -> tuple[list[Subgroup], list[str]]:
    """The groups of every column that can be shown, and the headers of the others. `site` has everyone's values."""
    groups, left_out = [], []
    for header, values in frame.items():
        levels = subgroup_columns.levels(str(header), values, person, site.get(header))
        title = str(header).replace("_", " ")
        found = list(of_levels(capitalised(title), levels)) if levels else []
        found = _wider_bands(found, outcome, person) if header == "age" else found
        groups += found * (len(found) > 1)
        left_out += [str(header)] * (len(found) < 2)
    return groups, left_out


def _wider_bands(bands: list[Subgroup], outcome: Flags, person: Counts) -> list[Subgroup]:
    """Join neighbouring age bands that are each too small to judge, as the youngest often are."""
    joined: list[Subgroup] = []
    for thin, run in groupby(
        bands, lambda band: band.name[0].isdigit() and not enough(outcome[band.rows], person[band.rows])
    ):
        first, *rest = run
        if thin and rest:
            name = re.sub(r"-\d+(?=[-+])", "", f"{first.name.partition('-')[0]}-{rest[-1].name}")
            first, rest = Subgroup(first.column, name, np.concatenate([band.rows for band in (first, *rest)])), []
        joined += [first, *rest]
    return joined


def of_levels(column: str, levels: Levels) -> Iterator[Subgroup]:
    for code, name in enumerate([*levels.names, RARER]):
        if len(rows := np.flatnonzero(levels.codes == code)):
            yield Subgroup(column, name, rows)


def periods(index_date: pd.Series, events: int, at_discharge: bool) -> Levels:
    """Months, quarters or years, or the index dates themselves if they are few and nobody's day of discharge."""
    day, days = pd.factorize(index_date)
    dates = pd.DatetimeIndex(pd.to_datetime(days))
    labels = dates.strftime("%Y-%m-%d")
    if at_discharge or len(dates) > MOST_PERIODS:
        most = min(MOST_PERIODS, max(2, events // EVENTS_PER_PERIOD))
        choices = [dates.strftime("%Y-%m"), dates.to_period("Q").strftime("%Y Q%q"), dates.strftime("%Y")]
        labels = next((choice for choice in choices if choice.nunique() <= most), choices[-1])
    codes, names = pd.factorize(labels, sort=True)
    return Levels(codes[day], list(names))


def result_blocks(
    name: str, by: str, results: list[SubgroupResult], overall: Estimate, words: EventWords
) -> list[Block]:
    """A chart and the table `name`. `overall` is everyone's sensitivity."""
    columns = [
        *(Column("Grouped by"), Column("Group"), Column("People tested", "count"), Column("Listed", "percent", 0)),
        *(Column(header, "percent", 0, interval=True) for header in ("Sensitivity", "PPV")),
        Column("Observed / predicted", "number", 2, interval=True),
        Column("AUC", "number", 3, interval=True),
    ]
    lines = [
        (
            *r.group[:2],
            about(r.people),
            r.listed,
            r.sensitivity if r.judged else TOO_FEW,
            r.ppv,
            r.observed_to_expected,
            r.auc,
        )
        for r in results
    ]
    note = (
        f"Sensitivity is the share of the group's people who {words.happened} that were on the list. PPV is the share "
        f"of its listed people who {words.happened}. A share needs 11 people behind it."
    )
    table = Table(name, f"The list by {by}", columns, lines, note, grouped=True)
    judged = [result for result in results if result.judged]
    return [_chart(f"Reach and calibration by {by}", judged, overall) if judged else None, table]


def _chart(title: str, results: list[SubgroupResult], overall: Estimate) -> Chart:
    labels: list[str] = []
    lines: list[SubgroupResult | None] = []
    for i, result in enumerate(results):
        if i == 0 or result.group.column != results[i - 1].group.column:
            labels.append(result.group.column)
            lines.append(None)
        labels.append(result.group.name)
        lines.append(result)
    ratios = [result.observed_to_expected.value or 1 for result in results]
    span = min(0.45, min(ratios) / 1.3), max(2.2, max(ratios) * 1.3)
    panels = [
        Panel(Axis("Sensitivity", (0, 1), "~%"), [r.sensitivity if r else None for r in lines], overall.value),
        Panel(Axis("Observed / predicted", span, log=True), [r.observed_to_expected if r else None for r in lines], 1),
    ]
    text = (
        "Lines are 95% intervals, and an arrow marks one that runs off the axis. On the left, the dashes mark "
        "everyone's sensitivity. On the right, a dot beyond 1 means that the model underestimates the group's risk."
    )
    return dot_chart(title, text, labels, panels, [i for i, line in enumerate(lines) if line is None])


def left_out_text(headers: list[str]) -> str | None:
    why = "They could identify someone, or have only one value."
    return f"These columns of people are left out: {listing(headers)}. {why}" if headers else None
