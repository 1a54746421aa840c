"""A straight line on the log-odds that makes 20% mean 20%."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, log_expit

from admitrisk.features.inputs import Floats

# A positive slope keeps the ranking, and the sign of every reason.
LEAST_SLOPE = 0.01


@dataclass(frozen=True)
class Calibration:
    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def fit(cls, logit: Floats, outcome: np.ndarray, weight: Floats | None = None) -> Self:
        """Fit on predictions for people whom the model did not learn from.

        A weak normal prior (sd 1) holds the slope near 1 when those people have few events.
        """
        logit = np.asarray(logit, dtype=np.float64)
        weight = np.ones(len(logit)) if weight is None else weight
        centre = float(np.average(logit, weights=weight))
        # Half an event and half a non-event keep the intercept finite when the outcome does not vary.
        y = (np.asarray(outcome, dtype=np.float64) * weight.sum() + 0.5) / (weight.sum() + 1)
        rate = np.average(y, weights=weight)
        x, start = np.column_stack([np.ones(len(y)), logit - centre]), np.log(rate / (1 - rate))
        level, slope = fit_few(x, y, weight, np.array([start, 1.0]), np.diag([0.0, 1.0]))
        if slope < LEAST_SLOPE:
            level, slope = fit_few(x, y, weight, np.array([start, LEAST_SLOPE]), np.diag([0.0, 1e12]))[0], LEAST_SLOPE
        return cls(float(slope), float(level - slope * centre))

    def logit(self, logit: Floats) -> Floats:
        return self.slope * np.asarray(logit, dtype=np.float64) + self.intercept

    def risk(self, logit: Floats) -> Floats:
        return expit(self.logit(logit))


def fit_few(x: Floats, y: Floats, weight: Floats, prior: Floats, precision: Floats) -> Floats:
    """Logistic regression on a few dense columns, with a normal prior of this mean and precision."""

    def loss(beta: Floats) -> float:
        z = x @ beta
        return float((beta - prior) @ precision @ (beta - prior) / 2 - weight @ (y * z + log_expit(-z)))

    beta, before = prior, loss(prior)
    for _ in range(100):
        risk = expit(x @ beta)
        information = (x.T * (weight * risk * (1 - risk))) @ x + precision + 1e-9 * np.eye(len(beta))
        step = np.linalg.solve(information, (weight * (y - risk)) @ x - precision @ (beta - prior))
        while (after := loss(beta + step)) > before and abs(step).max() > 1e-9:
            step /= 2
        beta, before = beta + step, after
        if abs(step).max() < 1e-6:
            break
    return beta
