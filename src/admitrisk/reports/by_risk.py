"""The sections that cut rows by risk: curves, calibration, lists and tiers. All are drawn from one set of Bands."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from admitrisk import evaluation
from admitrisk.evaluation import Ranking, Tier, proportion
from admitrisk.reports.charts import Axis, Chart, Series, line_chart
from admitrisk.reports.page import Block
from admitrisk.reports.suppression import Bands
from admitrisk.reports.tables import Column, Table, percent
from admitrisk.reports.wording import Words

TOP_SHARES = np.array([0.1, 0.05, 0.01, 0.2, 0.02, 0.3, 0.5])
LIST_SIZES = (500, 100, 1000, 250, 50, 2500, 5000, 10000)
TENTHS = np.arange(1, 10) / 10
HIGH_RISK = 0.3  # above which Morawski's model overestimated
STAND_IN = 0.2  # the lowest cut that may take its place
HIGH_STEPS = (HIGH_RISK, 0.5, 0.4, 0.7, 0.6, 0.8, 0.9)
SHARE = (0.0, 1.0)


def cut(ranking: Ranking, tiers: Sequence[Tier] = ()) -> Bands:
    """Ask for the cuts that tables need first, and then for those that only smooth the curves."""
    rows = len(ranking.level)
    sizes = [size for size in LIST_SIZES if size <= rows / 4]
    wanted = [tier.threshold for tier in tiers] + ranking.thresholds(TOP_SHARES[:3] * rows)
    wanted += [*ranking.thresholds(TENTHS * rows), HIGH_RISK, *ranking.thresholds(sizes), *HIGH_STEPS]
    fine = np.concatenate([TOP_SHARES, np.arange(1, 20) / 20, np.geomspace(0.001, 0.5, 32)])
    return Bands.cut(ranking, wanted + ranking.thresholds(fine * rows))


def curves(scores: Sequence[tuple[str, Bands]], said: Words) -> list[Block]:
    """ROC and precision-recall curves."""
    rows, events = scores[0][1].listed[-1], scores[0][1].found[-1]
    roc, precision, lines = [], [], []
    for name, bands in scores:
        found, alarms = bands.found / events, (bands.listed - bands.found) / (rows - events)
        right = bands.found[1:] / bands.listed[1:]
        roc.append(Series(name, alarms.tolist(), found.tolist()))
        precision.append(Series(name, found[1:].tolist(), right.tolist()))
        lines += [(name, *point) for point in zip(found[1:], alarms[1:], right, strict=True)]
    recall = Axis(f"Share of {said.events} found (sensitivity)", SHARE, "~%")
    charts = [
        line_chart(
            "ROC curve",
            f"A longer list finds more {said.events} and raises more false alarms. Nearer the top left is better.",
            [*roc, Series("Chance", SHARE, SHARE, "guide")],
            Axis(f"Share listed of those not {said.had} (1 \N{MINUS SIGN} specificity)", SHARE, "~%"),
            recall,
        ),
        line_chart(
            "Precision-recall curve",
            f"How many on a list were {said.had}, as it grows to find more of the {said.events}. Higher is better.",
            [*precision, Series("Chance", SHARE, [events / rows] * 2, "guide")],
            recall,
            Axis(f"Share of the list {said.had} (precision)", format="~%"),
        ),
    ]
    columns = [Column("Score"), *(Column(name, "percent", 2) for name in ("Sensitivity", "False alarms", "Precision"))]
    note = "Curves join points at least 11 events apart, so they run a little below the exact ones."
    return [charts, note, Table("curves", "Points of the curves", columns, lines, on_page=False)]


def tenths(bands: Bands) -> list[tuple[str, int, int, float]]:
    """Each tenth of risk from the lowest, or run of merged tenths: its name, rows, events and mean risk."""
    rows = bands.listed[-1]
    near = [i for size in TENTHS * rows for i in bands.near(size, within=0.05 * rows / size)]
    groups = []
    for top, bottom in reversed(list(pairwise(sorted({0, *near, len(bands.listed) - 1})))):
        first, last = 11 - round(10 * bands.listed[bottom] / rows), 10 - round(10 * bands.listed[top] / rows)
        groups.append((f"{first} to {last}" if first < last else str(min(first, 10)), *_between(bands, top, bottom)))
    return groups


def calibration(bands: Bands, said: Words) -> list[Block]:
    groups = tenths(bands)
    steps = [0, *(i for i, threshold in enumerate(bands.thresholds) if threshold in HIGH_STEPS)]
    others = np.flatnonzero(bands.thresholds >= STAND_IN)
    nearest = int(others[np.abs(bands.thresholds[others] - HIGH_RISK).argmin()])
    steps = sorted({*steps, nearest})
    high = [(_risk_range(bands, *pair), *_between(bands, *pair)) for pair in reversed(list(pairwise(steps)))]
    charts = [
        _calibration_chart(
            "Predicted and observed, by tenth of risk",
            "Dots are tenths, with 95% intervals. On the diagonal the predicted risk came true; below it the model "
            "overestimated.",
            groups,
            bands,
            said,
        )
    ]
    if high:
        size, events, risk = _between(bands, 0, steps[-1])
        text = (
            f"Among the {size:,} {said.rows} at {percent(bands.thresholds[steps[-1]], 0)} or more, the model "
            f"predicted {percent(risk)} and {percent(events / size)} were {said.had}."
        )
        if (observed := proportion(events, size)).excludes(risk):
            text += f" It {'over' if risk > (observed.value or 0) else 'under'}estimates here."
        charts.append(
            _calibration_chart(
                f"A close look above {percent(bands.thresholds[steps[-1]], 0)} risk", text, high, bands, said
            )
        )
    columns = [
        Column(said.rows.capitalize(), "count"),
        Column(said.had.capitalize(), "count"),
        Column("Predicted", "percent"),
        Column("Observed", "percent", interval=True),
    ]
    note = "Tenths are merged where risks are tied or one would hold a count of 1 to 10."
    return [
        charts,
        None if high else f"Too few {said.rows} have a risk above 30% to look at them separately.",
        Table("calibration", "By tenth of risk", [Column("Tenth"), *columns], _observed(groups), note),
        Table("calibration_high", "At the highest risks", [Column("Risk"), *columns], _observed(high)),
    ]


def list_cuts(bands: Bands) -> list[int]:
    """The cuts that the yield table shows. Where ties or small counts leave few round sizes, it shows what there is."""
    rows, inner = bands.listed[-1], range(1, len(bands.listed) - 1)
    sizes = [size for size in LIST_SIZES if size <= rows / 4]
    cuts = {*bands.near(sizes), *bands.near(TOP_SHARES * rows, within=0.25)}
    return [i for i in inner if i in cuts or len(inner) <= 8]


def flag_cut(bands: Bands) -> int | None:
    """The cut nearest the top tenth, above which a row counts as flagged."""
    inner = bands.listed[1:-1]
    return 1 + int(np.abs(inner - bands.listed[-1] / 10).argmin()) if len(inner) else None


def yield_table(bands: Bands, said: Words) -> Table:
    rows, events = bands.listed[-1], bands.found[-1]
    lines = []
    for i in list_cuts(bands):
        size, found = bands.listed[i], bands.found[i]
        lift = found / size * rows / events
        lines.append((size, size / rows, bands.thresholds[i], found, proportion(found, size), found / events, lift))
    columns = [
        Column("List size", "count"),
        Column("Top", "percent"),
        Column("Risk from", "percent"),
        Column(said.had.capitalize(), "count"),
        Column(f"Share of list {said.had}", "percent", interval=True),
        Column(f"Share of all {said.events}", "percent"),
        Column("Times the average", "number"),
    ]
    note = "Sizes apply to the validated rows; for another population, go by the percentage."
    return Table("yield", "Yield by list size", columns, lines, note)


def tier_table(bands: Bands, ranking: Ranking, tiers: Sequence[Tier], said: Words) -> Table:
    lines, names, top = [], [], 0
    falling = sorted(tiers, key=lambda tier: -tier.threshold)
    for tier in falling:
        names.append(tier.name)
        size = bands.listed[-1] if tier is falling[-1] else ranking.listed([tier.threshold])[0][0]
        for end in bands.near(size):
            if end > top:
                rows, events, risk = _between(bands, top, end)
                shares = rows / bands.listed[-1], events, risk, proportion(events, rows), events / bands.found[-1]
                lines.append((" + ".join(names), tier.threshold, rows, *shares))
                names, top = [], end
    columns = [
        Column("Tier"),
        Column("Risk from", "percent"),
        Column(said.rows.capitalize(), "count"),
        Column("Share", "percent"),
        Column(said.had.capitalize(), "count"),
        Column("Predicted", "percent"),
        Column("Observed", "percent", interval=True),
        Column(f"Share of all {said.events}", "percent"),
    ]
    return Table("tiers", "Risk tiers", columns, lines, "The tiers are saved with the model and appear on its lists.")


def usefulness(scores: Sequence[tuple[str, Bands]], said: Words) -> list[Block]:
    """The gain curve and the decision curve."""
    rows, events = int(scores[0][1].listed[-1]), int(scores[0][1].found[-1])
    rate = events / rows
    limit = min(0.95, max(0.3, 3 * rate))
    gains, benefits = [], []
    lines: list[tuple] = []
    for name, bands in scores:
        gains.append(Series(name, (bands.listed / rows).tolist(), (bands.found / events).tolist()))
        usable = (bands.thresholds > 0) & (bands.thresholds < 1)
        at = np.append(bands.thresholds[usable], 0)[::-1]
        benefit = np.append(
            evaluation.net_benefit(bands.listed[usable], bands.found[usable], rows, bands.thresholds[usable]), rate
        )[::-1]
        benefits.append(Series(name, at.tolist(), (100 * benefit).tolist()))
        lines += zip(
            [name] * len(at), at, 100 * benefit, 100 * evaluation.net_benefit(rows, events, rows, at), strict=True
        )
    grid = np.linspace(0, limit, 40)
    everyone = (100 * evaluation.net_benefit(rows, events, rows, grid)).tolist()
    guides = [
        Series("Act on everyone", grid.tolist(), everyone, "guide"),
        Series("No one", (0, limit), (0, 0), "guide"),
    ]
    charts = [
        line_chart(
            f"{said.events.capitalize()} found as the list grows",
            "The steeper the start, the more a short list finds.",
            [*gains, Series("Chance", SHARE, SHARE, "guide")],
            Axis(f"Share of {said.rows} listed", SHARE, "~%"),
            Axis(f"Share of {said.events} found", SHARE, "~%"),
        ),
        line_chart(
            "Decision curve",
            f"Choose the risk at which you would act: 10% means that finding one {said.events[:-1]} is worth nine "
            "false alarms. The highest line there is the best policy.",
            [*benefits, *guides],
            Axis("Risk at which you would act", (0, limit), "~%"),
            Axis(f"Net benefit per 100 {said.rows}", (-15 * rate, 105 * rate)),
        ),
    ]
    columns = [Column("Score"), Column("Threshold", "percent", 2)]
    columns += [Column(name, "number", 2) for name in ("Net benefit per 100", "Acting on everyone")]
    return [charts, Table("decision_curve", "Decision curve", columns, lines, on_page=False)]


def _between(bands: Bands, top: int, bottom: int) -> tuple[int, int, float]:
    """Rows, events and mean risk between two cuts."""
    rows = int(bands.listed[bottom] - bands.listed[top])
    expected = float(bands.expected[bottom] - bands.expected[top])
    return rows, int(bands.found[bottom] - bands.found[top]), expected / rows


def _risk_range(bands: Bands, top: int, bottom: int) -> str:
    low = percent(bands.thresholds[bottom], 0)
    return f"{low} to {percent(bands.thresholds[top], 0)}" if top else f"{low} or more"


def _observed(groups: Sequence[tuple[str, int, int, float]]) -> list[tuple]:
    return [(name, rows, events, risk, proportion(events, rows)) for name, rows, events, risk in groups]


def _calibration_chart(
    title: str, text: str, groups: Sequence[tuple[str, int, int, float]], bands: Bands, said: Words
) -> Chart:
    risks, observed = [group[3] for group in groups], [proportion(group[2], group[1]) for group in groups]
    end = min(1.0, 1.15 * max(*risks, *(rate.high or 0 for rate in observed)))
    start = max(0.0, min(*risks, *(rate.low or 0 for rate in observed)) - 0.1) if min(risks) >= HIGH_RISK else 0.0
    series = [Series("Observed", risks, observed, "dots"), Series("Perfect", (start, end), (start, end), "guide")]
    sizes = np.diff(bands.listed)
    means = np.diff(bands.expected) / sizes
    at = np.linspace(means.min(), means.max(), 80)
    smooth = evaluation.smooth_calibration(np.diff(bands.found) / sizes, means, at, sizes)
    if smooth is not None:
        series.append(Series("Smoothed", at.tolist(), smooth.tolist()))
    axes = Axis("Predicted risk", (start, end), "~%"), Axis(f"Share {said.had}", (start, end), "~%")
    return line_chart(title, text, series, *axes)
