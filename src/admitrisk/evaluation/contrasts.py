"""The tests of a Table 1, between rows with and without the outcome. Like Morawski's, they take rows as independent.

The tests check them against `scipy.stats`, which is slow to import and would delay every `train`.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, gammaln, stdtr

from admitrisk.evaluation.estimate import Estimate, arrays, both_outcomes
from admitrisk.evaluation.ranking import Ranking


def t_test(outcome: ArrayLike, values: ArrayLike) -> Estimate:
    """Welch's t and its p-value."""
    happened, numbers = arrays(outcome, values)
    a, b = numbers[happened], numbers[~happened]
    if min(len(a), len(b)) < 2:
        return Estimate()
    error_a, error_b = a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)
    if error_a + error_b == 0:
        return Estimate()
    t = float((a.mean() - b.mean()) / math.sqrt(error_a + error_b))
    freedom = (error_a + error_b) ** 2 / (error_a**2 / (len(a) - 1) + error_b**2 / (len(b) - 1))
    return Estimate(t, p=float(2 * stdtr(freedom, -abs(t))))


def wilcoxon_test(outcome: ArrayLike, values: ArrayLike) -> Estimate:
    """The rank-sum statistic U and its p-value, corrected for ties and continuity."""
    ranking = Ranking.of(outcome, values)
    if not both_outcomes(ranking.outcome) or len(ranking.risk) < 2:
        return Estimate()
    others = ranking.rows - ranking.events
    m, n = float(ranking.events.sum()), float(others.sum())
    u = float(ranking.events @ (n - np.cumsum(others) + others / 2))
    ties = np.sum(ranking.rows.astype(np.float64) ** 3 - ranking.rows) / ((m + n) * (m + n - 1))
    z = max(abs(u - m * n / 2) - 0.5, 0) / math.sqrt(m * n / 12 * (m + n + 1 - ties))
    return Estimate(u, p=math.erfc(z / math.sqrt(2)))


def fisher_test(outcome: ArrayLike, present: ArrayLike) -> Estimate:
    """The sample odds ratio and Fisher's exact two-sided p-value."""
    happened, has = np.asarray(outcome, dtype=bool), np.asarray(present, dtype=bool)
    rows, events, marked, both = len(has), int(happened.sum()), int(has.sum()), int((happened & has).sum())
    if not both_outcomes(happened) or not both_outcomes(has):
        return Estimate()
    k = np.arange(max(0, events + marked - rows), min(events, marked) + 1)
    log = -gammaln(np.stack([k, events - k, marked - k, rows - events - marked + k]) + 1).sum(axis=0)
    chance = np.exp(log - log.max())
    p = chance[log <= log[both - k[0]] + 1e-7].sum() / chance.sum()  # tables as likely but for rounding count too
    discordant = (events - both) * (marked - both)
    return Estimate(float(both * (rows - events - marked + both) / discordant) if discordant else None, p=float(p))


def standardised_difference(outcome: ArrayLike, values: ArrayLike) -> Estimate:
    """The difference in means over the root mean variance (Austin 2009). Give booleans for a proportion."""
    binary = np.asarray(values).dtype == bool
    happened, numbers = arrays(outcome, values)
    a, b = numbers[happened], numbers[~happened]
    if min(len(a), len(b)) < 2:
        return Estimate()
    spread = math.sqrt((a.var(ddof=0 if binary else 1) + b.var(ddof=0 if binary else 1)) / 2)
    return Estimate(float((a.mean() - b.mean()) / spread)) if spread else Estimate()


def equal_rates_test(events: ArrayLike, rows: ArrayLike) -> Estimate:
    """Pearson's chi-squared test that several groups share one outcome rate."""
    found, sizes = np.asarray(events, dtype=np.float64), np.asarray(rows, dtype=np.float64)
    if len(sizes) < 2 or not 0 < found.sum() < sizes.sum():
        return Estimate()
    rate = found.sum() / sizes.sum()
    statistic = float(np.sum((found - sizes * rate) ** 2 / (sizes * rate * (1 - rate))))
    return Estimate(statistic, p=float(chdtrc(len(sizes) - 1, statistic)))
