"""A straight line on the log-odds that makes 20% mean 20%."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from admitrisk.features.inputs import Floats

# A positive slope keeps the ranking, and the sign of every reason.
LEAST_SLOPE = 0.01


@dataclass(frozen=True)
class Calibration:
    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def fit(cls, logit: Floats, outcome: np.ndarray) -> Self:
        """Fit on predictions for people whom the model did not learn from.

        A weak normal prior (sd 1) holds the slope near 1 when those people have few events.
        """
        logit = np.asarray(logit, dtype=np.float64)
        centre = float(logit.mean())
        x = logit - centre
        # Half an event and half a non-event keep the intercept finite when the outcome does not vary.
        y = (np.asarray(outcome, dtype=np.float64) * len(x) + 0.5) / (len(x) + 1)

        def loss(line: Floats) -> tuple[float, Floats]:
            z = line[0] * x + line[1]
            error = expit(z) - y
            value = -(y @ z + log_expit(-z).sum()) + (line[0] - 1) ** 2 / 2
            return value, np.array([error @ x + line[0] - 1, error.sum()])

        start = np.array([1.0, np.log(y.mean() / (1 - y.mean()))])
        slope, level = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(LEAST_SLOPE, None), (None, None)]).x
        return cls(float(slope), float(level - slope * centre))

    def logit(self, logit: Floats) -> Floats:
        return self.slope * np.asarray(logit, dtype=np.float64) + self.intercept

    def risk(self, logit: Floats) -> Floats:
        return expit(self.logit(logit))
