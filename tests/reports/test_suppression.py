"""A reader with the page, its CSV files and its charts' coordinates tries to work out a count of 1 to 10."""

import re
from itertools import chain, combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reports import made_up

from admitrisk.evaluation import Ranking, Tier
from admitrisk.reports.suppression import Bands, Ledger, about, merge_steps, pooled
from admitrisk.reports.validation import Flow, report

counts = st.one_of(st.integers(0, 14), st.integers(0, 60))
seeded = settings(derandomize=True, deadline=None, database=None)


def revealing(*values):
    return any(0 < abs(round(value)) <= 10 for value in values)


def unions(cells):
    for chosen in chain.from_iterable(combinations(cells, size) for size in range(1, len(cells) + 1)):
        yield np.any(chosen, axis=0)


def assert_no_small_remainder(breakdowns, split):
    """Try every sum of cells in one breakdown less every sum inside it from another."""
    sums = [np.array([np.zeros(len(split), bool), *unions(cells)], dtype=np.float32) for cells in breakdowns]
    for outer, inner in permutations(sums, 2):
        nested = (1 - outer) @ inner.T == 0
        for side in (split, ~split):
            remainder = (outer @ side)[:, None] - inner @ side
            assert not ((remainder > 0) & (remainder <= 10) & nested).any()


@seeded
@given(st.lists(st.tuples(counts, counts), min_size=1, max_size=8))
def test_what_is_left_of_a_total_is_never_small(lines):
    cells = np.array(lines)
    pool = pooled(cells)
    assert not revealing(*cells[~pool].ravel())
    assert pool.all() or (pool.sum() != 1 and not revealing(*cells[pool].sum(axis=0)))


def test_a_table_without_small_counts_is_left_alone():
    assert not pooled([0, 11, 500]).any()
    assert list(pooled([3, 500, 0, 20])) == [True, False, False, True]


@seeded
@given(st.lists(counts, max_size=7))
def test_merged_steps_keep_their_total_and_none_is_small(sizes):
    merged = merge_steps([(str(i), size) for i, size in enumerate(sizes)])
    assert sum(size for _, size in merged) == sum(sizes)
    assert all(size == sum(sizes[int(name)] for name in names) for names, size in merged)
    assert revealing(sum(sizes)) or not revealing(*(size for _, size in merged))


def test_a_blurred_count_could_be_any_of_25():
    assert pd.Series([about(count) for count in range(1013)]).value_counts().drop("about 50").min() >= 25


def test_a_region_less_its_large_clinic_does_not_give_away_the_small_one():
    clinic = np.repeat([0, 1, 2, 3], [300, 5, 200, 40])
    ledger = Ledger(np.zeros(len(clinic), bool))
    assert list(ledger.admit(clinic)) == [False, True, False, True]
    assert ledger.admit(clinic // 2).all()
    assert not ledger.admit(np.arange(len(clinic)) % 2).any()


@settings(seeded, max_examples=150)
@given(st.data())
def test_no_two_admitted_breakdowns_leave_a_small_remainder(data):
    kinds = np.array(data.draw(st.lists(st.tuples(counts, counts), min_size=2, max_size=9)))
    kinds[0] += 11
    kind, split = np.divmod(np.repeat(np.arange(kinds.size), kinds.ravel()), 2)
    ledger, shown = Ledger(split == 1), [[np.ones(len(kind), bool)]] * 2
    for _ in range(4):
        codes = np.array(data.draw(st.lists(st.integers(0, 4), min_size=len(kinds), max_size=len(kinds))))[kind]
        pool = ledger.admit(codes)
        shown.append([pool[codes], *(codes == level for level in np.flatnonzero(~pool))])
    assert_no_small_remainder(shown, split == 1)


def cuts_read_from(page, rows, events):
    """Every (list size, events on it) of the model that any table or chart gives away."""
    tables = {table.name: table.frame() for table in page.tables()}
    said = {name: frame.apply(pd.to_numeric, errors="coerce") for name, frame in tables.items()}
    cuts = {(0, 0), (rows, events), *zip(said["yield"]["List size"], said["yield"]["Admitted"], strict=True)}
    for name, order in (("tiers", 1), ("calibration", -1), ("calibration_high", -1)):
        cuts |= set(zip(*(said[name][column][::order].cumsum() for column in ("Patients", "Admitted")), strict=True))
    cuts |= {tuple(int(n.replace(",", "")) for n in m) for m in re.findall(r"Of the (\S+) h.*?, (\S+) w", page.lead)}
    blocks = [block for section in page.sections for block in section.blocks]
    charts = {chart.title: chart for block in blocks if isinstance(block, list) for chart in block}

    def points(title):
        return [(p["x"], p["value"]) for p in charts[title].spec["layer"][0]["data"]["values"] if p["series"] == 0]

    cuts |= {(x * (rows - events) + y * events, y * events) for x, y in points("ROC curve")}
    cuts |= {(x * events / y, x * events) for x, y in points("Precision-recall curve") if y}
    cuts |= {(x * rows, y * events) for x, y in points("Admissions found as the list grows")}
    cuts = {(round(size), round(found)) for size, found in cuts}
    for t, benefit in points("Decision curve"):  # each point must come from a cut that is already known
        known = [100 * (found - (size - found) * t / (1 - t)) / rows for size, found in cuts]
        assert np.isclose(known, benefit).any()
    return cuts


def members(name, values):
    """The rows behind a published group's name; None for the one that takes the rest."""
    return None if name == "All others" else values.isin(re.split(", | and ", name)).to_numpy()


@settings(seeded, max_examples=40)
@given(
    people=st.integers(30, 900),
    seed=st.integers(0, 10_000),
    intercept=st.sampled_from([-4.5, -3.2, -1.5, 1.5]),
    decimals=st.sampled_from([0, 1, 2, 12]),
    foreign_tiers=st.booleans(),
)
def test_a_report_gives_away_no_count_of_1_to_10(people, seed, intercept, decimals, foreign_tiers):
    tiers = {"tiers": [Tier("Very high", 0.6), Tier("High", 0.21), Tier("Raised", 0.2), Tier("Usual", 0)]}
    validation = made_up.validation(people, seed, intercept, decimals, **(tiers if foreign_tiers else {}))
    page, outcome = report(validation), validation.rows["outcome"].to_numpy(dtype=bool)
    rows, events = len(outcome), int(outcome.sum())
    tables = {table.name: table.frame() for table in page.tables()}
    if min(events, rows - events) <= 10:
        assert (list(tables), page.tiles, page.findings) == (["predictors"], (), ())
        return

    for (size_a, found_a), (size_b, found_b) in combinations(cuts_read_from(page, rows, events), 2):
        assert not revealing(found_a - found_b, (size_a - found_a) - (size_b - found_b))
    remaining = pd.to_numeric(tables["cohort_flow"]["Remaining"])
    assert not revealing(*(a - b for a, b in combinations(remaining, 2)))

    columns = validation.groups.assign(date=validation.rows["index_date"].dt.strftime("%Y-%m-%d"))
    published = [
        (by.lower(), part["Group"], part)
        for by, part in tables.get("subgroups", pd.DataFrame({"Grouped by": []})).groupby("Grouped by")
    ]
    published += [("date", part["Index date"], part) for part in [tables.get("index_dates")] if part is not None]
    breakdowns = [[np.ones(rows, bool)]] * 2
    for column, names, part in published:
        counted = part["Admitted"] != ""
        assert (part.loc[~counted, ["Patients", "Observed (%)", "Predicted (%)", "Flagged (%)"]] == "").all(axis=None)
        if not counted.any():
            continue
        part = part[counted]
        cells = [members(name, columns[column]) for name in names[counted]]
        cells = [~np.any([c for c in cells if c is not None], axis=0) if cell is None else cell for cell in cells]
        assert [str(outcome[cell].sum()) for cell in cells] == list(part["Admitted"])
        breakdowns.append(cells)
        assert (part["Flagged (%)"] == "").sum() != 1
    for table in (table for table in page.tables() if table.name in ("subgroups", "index_dates")):
        for size, share in ((line[-8], line[-1]) for line in table.rows if line[-1] is not None):  # before rounding
            assert not revealing(size * share, size * (1 - share))
    for _, part in tables["table_1"].query("Test == 'Fisher'").groupby("Kind"):
        cells = [validation.features.column(name) != 0 for name in part["Characteristic"] if name != "All others"]
        breakdowns.append([*cells, ~np.any(cells, axis=0)])
    assert_no_small_remainder(breakdowns, outcome)


@pytest.mark.parametrize(("steps", "hidden"), [([("Dead", 3)], "3003"), ([("Dead", 3), ("Under 18", 4)], "3007")])
def test_a_few_exclusions_hide_the_starting_count(steps, hidden):
    page = report(made_up.validation(1000, flow=Flow(int(hidden), steps)))
    assert page.tables()[0].frame().to_numpy().tolist() == [
        ["Left out for any reason", "<11", ""],
        ["Validated", "", "3000"],
    ]


def test_a_score_that_follows_a_shown_grouping_loses_only_the_cut_that_nearly_matches_it():
    age = np.repeat(np.arange(20, 90), 40)
    outcome, risk = np.arange(len(age)) % 2 == 0, age / 100
    risk[np.flatnonzero(age == 59)[:4]] = 0.9
    ledger = Ledger(outcome)
    ledger.admit(age >= 60)
    bands = ledger.admit_bands(Bands.cut(Ranking.of(outcome, risk), [0.8, 0.7, 0.6, 0.5, 0.4, 0.3]), risk)
    assert list(bands.thresholds[1:-1]) == [0.8, 0.7, 0.5, 0.4, 0.3]
