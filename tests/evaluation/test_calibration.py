import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from patsy import build_design_matrices, dmatrix
from pytest import approx
from scipy.special import expit, logit
from sklearn.metrics import accuracy_score, brier_score_loss
from statsmodels.stats.diagnostic_gen import test_chisquare_binning as chisquare_binning
from statsmodels.stats.proportion import proportion_confint

from admitrisk import evaluation


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(500), 4)
    odds = random.normal(-2, 1, 500)[person] + random.normal(0, 0.3, 2000)
    return (random.random(2000) < expit(0.8 * odds - 0.2)).astype(int), expit(odds), person


def by_person(model, person):
    """statsmodels' sandwich, with the correction for the number of people alone."""
    fitted = model.fit(cov_type="cluster", cov_kwds={"groups": person, "use_correction": False}, tol=1e-12)
    people = len(set(person))
    return fitted.params, fitted.bse * np.sqrt(people / (people - 1))


def test_the_hand_case_gives_slope_2_and_both_intercepts():
    risk = [0.2] * 50 + [0.5] * 50
    outcome = [1] * 10 + [0] * 40 + [1] * 40 + [0] * 10
    line = evaluation.calibration_line(outcome, risk)
    assert line.slope.value == approx(2)
    assert line.intercept.value == approx(1.386, abs=5e-4)
    assert evaluation.calibration_intercept(outcome, risk).value == approx(0.693, abs=5e-4)


def test_the_line_and_its_errors_match_statsmodels(rows):
    outcome, risk, person = rows
    model = sm.GLM(outcome, sm.add_constant(logit(risk)), sm.families.Binomial())
    plain = model.fit(tol=1e-12)
    for ids, (values, errors) in ((None, (plain.params, plain.bse)), (person, by_person(model, person))):
        line = evaluation.calibration_line(outcome, risk, ids)
        assert [line.intercept.value, line.slope.value] == approx(values)
        assert [line.intercept.standard_error, line.slope.standard_error] == approx(errors, rel=1e-5)


def test_calibration_in_the_large_matches_statsmodels(rows):
    outcome, risk, person = rows
    values, errors = by_person(sm.GLM(outcome, np.ones(2000), sm.families.Binomial(), offset=logit(risk)), person)
    intercept = evaluation.calibration_intercept(*rows)
    assert [intercept.value, intercept.standard_error] == approx([values[0], errors[0]], rel=1e-5)


def test_observed_to_expected_matches_a_poisson_model(rows):
    outcome, risk, person = rows
    values, errors = by_person(sm.GLM(outcome, np.ones(2000), sm.families.Poisson(), exposure=risk), person)
    expected = np.exp(values[0] + np.array([-1.959964, 1.959964]) * errors[0])
    assert evaluation.observed_to_expected(*rows).interval == approx(expected, rel=1e-5)


def test_a_wildly_miscalibrated_score_still_converges(rows):
    outcome, risk, _ = rows
    slope = evaluation.calibration_slope(outcome, risk).value
    for scale, shift in ((3, 6), (1e-4, 0), (-1, -12)):
        warped = expit(scale * logit(risk) + shift)
        assert evaluation.calibration_slope(outcome, warped).value == approx(slope / scale, rel=1e-5)
        intercept = evaluation.calibration_intercept(outcome, warped).value
        assert expit(logit(warped) + intercept).sum() == approx(outcome.sum())


def test_brier_accuracy_and_wilson_match_other_software(rows):
    outcome, risk, _ = rows
    assert evaluation.brier(outcome, risk).value == approx(brier_score_loss(outcome, risk))
    assert evaluation.accuracy(outcome, risk).value == approx(accuracy_score(outcome, risk >= 0.5))
    assert evaluation.rate(np.arange(80) < 12).interval == approx(proportion_confint(12, 80, method="wilson"))


def test_copies_of_a_person_do_not_narrow_a_rates_interval():
    outcome = np.arange(80) < 12
    copied = evaluation.rate(np.tile(outcome, 4), np.tile(np.arange(80), 4))
    assert copied.interval == approx(evaluation.rate(outcome).interval, abs=0.001)


def test_deciles_match_pandas_and_hosmer_lemeshow_matches_statsmodels(rows):
    outcome, risk, _ = rows
    assert list(evaluation.deciles(outcome, risk).events) == list(pd.Series(outcome).groupby(pd.qcut(risk, 10)).sum())
    both = np.column_stack([outcome, 1 - outcome]), np.column_stack([risk, 1 - risk])
    expected = chisquare_binning(*both, sort_var=risk, bins=10, df=10)
    test = evaluation.hosmer_lemeshow(outcome, risk)
    assert [test.value, test.p] == approx([expected.statistic, expected.pvalue])


def test_the_smooth_curve_matches_a_natural_spline_in_statsmodels(rows):
    outcome, risk, _ = rows
    low, *inner, high = np.quantile(logit(risk), [0.05, 0.35, 0.65, 0.95])
    formula = f"cr(x, knots={[float(k) for k in inner]}, lower_bound={low}, upper_bound={high}) - 1"
    design, at = dmatrix(formula, {"x": logit(risk)}), np.array([0.02, 0.1, 0.3, 0.6])
    fitted = sm.GLM(outcome, design, sm.families.Binomial()).fit()
    expected = fitted.predict(build_design_matrices([design.design_info], {"x": logit(at)})[0])
    assert evaluation.smooth_calibration(outcome, risk, at) == approx(expected, rel=1e-5)


def test_no_figure_depends_on_the_order_of_tied_rows(rows):
    outcome, risk, person = rows
    order = np.random.default_rng(1).permutation(2000)
    first = evaluation.figures(outcome, risk.round(1), person)
    second = evaluation.figures(outcome[order], risk.round(1)[order], person[order])
    assert all(second[name] == approx(value) for name, value in first.items())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("outcome", "risk", "area"),
    [
        ([], [], None),
        ([1], [0.5], None),
        ([0, 0, 0], [0.1, 0.2, 0.3], None),
        ([0, 1, 0, 1], [0.2] * 4, 0.5),
        ([0, 0, 1, 1], [0.0, 0.1, 0.9, 1.0], 1),
    ],
)
def test_undefined_figures_are_null_in_json(outcome, risk, area):
    found = json.loads(json.dumps(evaluation.figures(outcome, risk, np.arange(len(risk))), allow_nan=False))
    assert (found["auc"], found["calibration_slope"]) == (area, None)
