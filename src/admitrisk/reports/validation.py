"""report.html: the evidence that a committee needs to approve one model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from admitrisk import evaluation
from admitrisk.evaluation import Estimate, Performance, Ranking
from admitrisk.evaluation.estimate import Counts, Flags, Floats
from admitrisk.reports import by_group, by_risk
from admitrisk.reports.evidence import Flow, InTime, Training, Validation
from admitrisk.reports.model_card import model_card, predictors
from admitrisk.reports.page import Block, Page, Section, Tile, write_page
from admitrisk.reports.suppression import FEWEST, SMALL, Bands, Ledger, about, merge_steps, small
from admitrisk.reports.table_one import table_one
from admitrisk.reports.tables import Column, Table, percent, with_interval
from admitrisk.reports.trust import trust_warnings
from admitrisk.reports.wording import Words, listing, too_few, words

__all__ = ["Flow", "InTime", "Training", "Validation", "trust_warnings", "write_report"]

BASELINE = "Age and prior admissions"
TABLES = (
    *("cohort_flow", "table_1", "figures", "curves", "calibration", "calibration_high", "yield", "tiers"),
    *("decision_curve", "index_dates", "in_time", "subgroups", "predictors"),
)


def write_report(validation: Validation, folder: Path) -> Path:
    """Write `report.html` in the folder, and its tables in `tables/`."""
    page = report(validation)
    path = write_page(page, folder / "report.html", folder / "tables")
    for name in set(TABLES) - {table.name for table in page.tables()}:  # an earlier run's would pass for this one's
        (folder / "tables" / f"{name}.csv").unlink(missing_ok=True)
    return path


def report(validation: Validation) -> Page:
    said, rows = words(validation), validation.rows
    outcome, risk = rows["outcome"].to_numpy(dtype=bool), rows["risk"].to_numpy(dtype=float)
    person = pd.factorize(rows["person"])[0]
    page = Page(
        f"Risk of {said.topic}",
        f"Validation of the {validation.model} model. {validation.method}",
        notes=list(dict.fromkeys([*validation.notes, *validation.details.get("notes", ())])),
        simulated=validation.simulated,
    )
    if min(outcome.sum(), (~outcome).sum()) < FEWEST:
        return replace(page, lead=too_few(validation), sections=[predictors(validation), model_card(validation)])

    ranking = Ranking.of(outcome, risk)
    bands = by_risk.cut(ranking, validation.tiers)
    ledger = Ledger(outcome)
    ledger.admit(bands.of(risk))
    scores = [("This model", bands)]
    baseline = rows["baseline_risk"].to_numpy(dtype=float) if "baseline_risk" in rows else None
    if baseline is not None and not np.isfinite(baseline).all():
        baseline = None
    overall = evaluation.performance(outcome, risk, person)
    gain = None if baseline is None else evaluation.auc_difference(outcome, risk, baseline, person)

    tenth = [i for i in bands.near(len(risk) / 10, within=np.inf) if 0 < i < len(bands.listed) - 1]
    flagged = risk >= bands.thresholds[tenth[0]] if tenth else None
    breakdowns = by_group.Breakdowns(outcome, risk, person, ledger, flagged)
    dates = breakdowns.by("Index date", by_group.periods(rows["index_date"], overall.events))
    groups, left_out = breakdowns.by_columns(validation.groups if validation.groups is not None else pd.DataFrame())
    first = (
        None if validation.features is None else table_one(validation.features, validation.label, outcome, ledger, said)
    )
    if baseline is not None:
        scores.append((BASELINE, by_risk.admitted_cut(outcome, baseline, ledger)))

    flag_note = "" if flagged is None else f"Flagged means among the top {percent(flagged.mean(), 0)} of all risks. "
    flag_note += "Groups are merged, and a dash shown, where a count of 1 to 10 would be given away."
    in_time, later = _in_time(validation.in_time, said)
    calibrated = _calibration_sentence(overall, said)
    weak = by_group.weak_spots(groups, overall.auc)
    if groups and not weak:
        weak = ["No subgroup is clearly served worse, though small groups leave room for doubt."]
    ranked = [_ranking_sentence(overall.auc, said), *([_baseline_sentence(gain)] if gain else [])]
    sections = [
        Section("Who was counted?", [_counted(overall, person, said), _flow(validation.flow, overall.rows), first]),
        Section(
            "How well does it rank?",
            [" ".join(ranked), *by_risk.curves(scores, said), _figures(outcome, risk, baseline, person)],
        ),
        Section("Does 20% mean 20%?", [calibrated, *by_risk.calibration(bands, said)]),
        Section(
            "How long should the list be?",
            [
                by_risk.yield_table(bands, said),
                by_risk.tier_table(bands, ranking, validation.tiers, said),
                *by_risk.usefulness(scores, said),
            ],
        ),
        Section(
            "Does it hold over time?",
            [
                later,
                in_time,
                by_group.group_table("index_dates", "Results by index date", dates, said, flag_note, grouped=False),
                by_group.group_chart("Ranking and calibration by index date", dates, overall.auc, headed=False),
                None if dates else "There is one index date, or too few events to split by date.",
            ],
        ),
        Section(
            "For whom does it work worse?",
            [
                " ".join(weak),
                "An AUC is usually lower within an age band, because age no longer helps to rank."
                if groups
                else "No subgroups can be shown.",
                by_group.group_chart("Ranking and calibration by subgroup", groups, overall.auc),
                by_group.group_table("subgroups", "Results by subgroup", groups, said, flag_note),
                left_out
                and f"Left out, as they could identify someone or form fewer than two large groups: {listing(left_out)}."
                or None,
            ],
        ),
        predictors(validation),
        model_card(validation),
    ]
    return replace(
        page,
        lead=_lead(bands, validation),
        tiles=_tiles(overall, bands, tenth, said),
        findings=[*ranked, calibrated, later, *weak],
        warnings=trust_warnings(validation),
        sections=sections,
    )


def _lead(bands: Bands, validation: Validation) -> str:
    said, rows, events = words(validation), bands.listed[-1], bands.found[-1]
    cuts = by_risk.list_cuts(bands)
    if not cuts:
        return f"Of {rows:,} {said.rows}, {events:,} were {said.had}. No list of the highest risks can be shown."
    aim = min(500, rows / 10)
    best = min(cuts, key=lambda i: abs(np.log(bands.listed[i] / aim)) + 0.5 * (bands.listed[i] % 50 > 0))
    size, found = bands.listed[best], bands.found[best]
    return (
        f"Of the {size:,} highest-risk {said.rows}, {found:,} were {said.had} within {validation.horizon}. That is "
        f"{percent(found / size, 0)}, against {percent(events / rows)} of all {rows:,}."
    )


def _tiles(overall: Performance, bands: Bands, tenth: list[int], said: Words) -> list[Tile]:
    def tile(estimate: Estimate, label: str, digits: int) -> Tile:
        column = Column(label, "number", digits, interval=True)
        return Tile(column.text(estimate), label, column.range(estimate).replace("(", "95% interval ").rstrip(")"))

    tiles = [
        tile(overall.auc, "AUC (0.5 is chance)", 3),
        tile(overall.calibration_slope, "Calibration slope (1 is ideal)", 2),
    ]
    for i in tenth:
        top = f"are in the top {percent(bands.listed[i] / overall.rows, 0)} by risk"
        tiles.append(Tile(percent(bands.found[i] / overall.events, 0), f"of {said.events}", top))
    return [*tiles, Tile(f"{overall.rows:,}", f"{said.rows} validated", f"{overall.events:,} {said.had}")]


def _counted(overall: Performance, person: Counts, said: Words) -> str:
    people = int(person.max()) + 1
    shown = about(people) if small(people, overall.rows - people) else f"{people:,}"
    return (
        f"The model was validated on {overall.rows:,} rows from {shown} people, with {overall.events:,} "
        f"{said.events} ({percent(overall.events / overall.rows)}). {said.counting}"
    )


def _flow(flow: Flow | None, validated: int) -> Table | None:
    if flow is None:
        return None
    steps, unused = list(flow.steps), flow.start - sum(count for _, count in flow.steps) - validated
    if unused > 0:
        steps.append(("Used for training, or otherwise not validated", unused))
    merged, left = merge_steps(steps), flow.start
    if small(flow.start - validated):
        lines: list[tuple] = [("Left out for any reason", SMALL, None)]
    else:
        lines = [("Candidate rows", None, left)]
        for names, count in merged:
            left -= count
            lines.append(
                (
                    "; or ".join(
                        [names[0][:1].upper() + names[0][1:], *(name[:1].lower() + name[1:] for name in names[1:])]
                    ),
                    count,
                    left,
                )
            )
    columns = [Column("Step"), Column("Left out", "count"), Column("Remaining", "count")]
    return Table("cohort_flow", "Cohort flow", columns, [*lines, ("Validated", None, validated)])


def _figures(outcome: Flags, risk: Floats, baseline: Floats | None, person: Counts) -> Table:
    def measure(score: Floats) -> list[Estimate | str]:
        line, test = evaluation.calibration_line(outcome, score, person), evaluation.hosmer_lemeshow(outcome, score)
        plain = (evaluation.auc, evaluation.average_precision, evaluation.brier, evaluation.observed_to_expected)
        large = evaluation.calibration_intercept(outcome, score, person)
        p = "" if test.p is None else Column("", "p").text(test.p)
        return [*(metric(outcome, score, person) for metric in plain), line.slope, large, line.intercept, p]

    names = [
        *("AUC", "Average precision (PR-AUC)", "Brier score (lower is better)", "Observed / predicted"),
        *(
            "Calibration slope",
            "Calibration intercept, slope fixed at 1",
            "Calibration intercept, fitted with the slope",
        ),
        "Hosmer-Lemeshow p",
    ]
    cells: dict[str, list] = {"This model": measure(risk)}
    if baseline is not None:
        paired = (evaluation.auc_difference, evaluation.average_precision_difference)
        cells[BASELINE] = measure(baseline)
        cells["Difference"] = [test(outcome, risk, baseline, person) for test in paired] + [""] * 6
    columns = [Column("Figure"), *(Column(name, "number", 3, interval=True) for name in cells)]
    note = (
        "Intervals allow for people with several rows. The Hosmer-Lemeshow test does not, and with many rows it "
        "rejects errors too small to matter."
    )
    return Table("figures", "All figures", columns, list(zip(names, *cells.values(), strict=True)), note)


def _ranking_sentence(area: Estimate, said: Words) -> str:
    return (
        f"Given one {said.row} who was {said.had} and one who was not, the model ranks the first higher "
        f"{100 * (area.value or 0):.0f} times in 100."
    ).replace("one discharge who was", "one patient who was")


def _baseline_sentence(gain: Estimate) -> str:
    verdict = (
        "not clearly better than" if not gain.excludes(0) else "better than" if (gain.value or 0) > 0 else "worse than"
    )
    return f"That is {verdict} age and prior admissions alone: the AUC differs by {with_interval(gain, kind='signed')}."


def _calibration_sentence(overall: Performance, said: Words) -> str:
    ratio, slope = overall.observed_to_expected, overall.calibration_slope
    text = f"It predicted {percent(overall.mean_risk)} on average, and {percent(overall.events / overall.rows)} were {said.had}"
    off = ratio.value is not None and ratio.excludes(1) and not 1 / 1.1 <= ratio.value <= 1.1
    text += f", so it {'under' if (ratio.value or 0) > 1 else 'over'}estimates risk." if off else "."
    if slope.value is not None and slope.excludes(1) and not 0.9 <= slope.value <= 1.1:
        return f"{text} Its risks are {'too extreme' if slope.value < 1 else 'too close together'} (slope {slope.value:.2f})."
    if not off and slope.low is not None and slope.high is not None and slope.low > 0.8 and slope.high < 1.25:
        return f"{text} Its calibration slope is close to the ideal of 1."
    return text


def _in_time(in_time: InTime | str, said: Words) -> tuple[Block, str]:
    """The table and its sentence. These rows overlap the validated ones, so their counts are blurred."""
    if isinstance(in_time, str):
        return None, f"No validation in time. {in_time[:1].upper()}{in_time[1:].rstrip('.')}."
    result = evaluation.performance(in_time.outcome, in_time.risk, in_time.person)
    if min(result.events, result.rows - result.events) < FEWEST:
        return None, f"No validation in time. The latest rows have too few {said.events}."
    columns = [
        *(Column("Trained on"), Column("Tested on"), Column("Rows", "count"), Column(said.had.capitalize(), "count")),
        Column("AUC", "number", 3, interval=True),
        *(Column(name, "number", 2, interval=True) for name in ("Calibration slope", "Observed / predicted")),
    ]
    figures = result.auc, result.calibration_slope, result.observed_to_expected
    line = in_time.trained_on, in_time.tested_on, about(result.rows), about(result.events), *figures
    sentence = f"Trained on earlier dates and tested on {in_time.tested_on}, its AUC is {with_interval(result.auc)}."
    return Table("in_time", "Validation in time", columns, [line]), sentence
