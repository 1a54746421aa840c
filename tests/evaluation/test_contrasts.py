import numpy as np
import pytest
from pytest import approx
from scipy import stats

from admitrisk import evaluation


def test_t_and_wilcoxon_match_scipy():
    random = np.random.default_rng(0)
    outcome = random.random(400) < 0.2
    visits = random.poisson(2 + 0.4 * outcome)
    for ours, theirs in (
        (evaluation.t_test, stats.ttest_ind(visits[outcome], visits[~outcome], equal_var=False)),
        (evaluation.wilcoxon_test, stats.mannwhitneyu(visits[outcome], visits[~outcome], method="asymptotic")),
    ):
        test = ours(outcome, visits)
        assert [test.value, test.p] == approx([theirs.statistic, theirs.pvalue])


@pytest.mark.parametrize("cells", [(3, 1, 1, 3), (10, 10, 10, 10), (2, 7, 8, 2), (900, 9100, 30_000, 330_000)])
def test_fisher_matches_scipy(cells):
    test = evaluation.fisher_test(np.repeat([1, 1, 0, 0], cells), np.repeat([1, 0, 1, 0], cells))
    assert [test.value, test.p] == approx(list(stats.fisher_exact(np.reshape(cells, (2, 2)))))


def test_standardised_differences_match_austins_formulas():
    outcome = [1] * 4 + [0] * 4
    assert evaluation.standardised_difference(outcome, [2, 4, 4, 6, 1, 2, 2, 3]).value == approx(2 / np.sqrt(5 / 3))
    present = np.array([1, 1, 1, 0, 1, 1, 0, 0], dtype=bool)
    expected = (0.75 - 0.5) / np.sqrt((0.75 * 0.25 + 0.5 * 0.5) / 2)
    assert evaluation.standardised_difference(outcome, present).value == approx(expected)


def test_equal_rates_matches_scipy():
    test = evaluation.equal_rates_test([30, 45, 20], [500, 520, 480])
    assert test.p == approx(stats.chi2_contingency([[30, 45, 20], [470, 475, 460]]).pvalue)


def test_a_constant_has_no_test():
    tests = evaluation.t_test, evaluation.wilcoxon_test, evaluation.fisher_test, evaluation.standardised_difference
    assert {test([0, 0, 1, 1], [1, 1, 1, 1]) for test in tests} == {evaluation.Estimate()}
