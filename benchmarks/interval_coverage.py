"""How often the 95% intervals cover the truth when each person has several rows. The data are simulated.

A person has a lasting tendency to be admitted and a lasting error in their score. Within a row, the score is normal
around 0 without the outcome and around SHIFT with it, so the true AUC is known exactly.
"""

import argparse
import json
import math

import numpy as np
from scipy.special import expit, logit, ndtr

from admitrisk import evaluation

SHIFT = 1.2
RATE = 0.1
LASTING = 0.8  # the share of a score's variance that stays with the person


def sample(random, people, most_rows):
    """Outcome, true risk and person, for 1 to `most_rows` rows each."""
    person = np.repeat(np.arange(people), random.integers(1, most_rows + 1, people))
    outcome = random.random(len(person)) < random.beta(0.3, 0.3 * (1 - RATE) / RATE, people)[person]
    error = math.sqrt(LASTING) * random.normal(size=people)[person]
    score = SHIFT * outcome + error + math.sqrt(1 - LASTING) * random.normal(size=len(person))
    return outcome, expit(logit(RATE) + SHIFT * score - SHIFT**2 / 2), person


def true_average_precision():
    cut = np.linspace(12, -12, 200_001)
    found, alarms = RATE * ndtr(SHIFT - cut), (1 - RATE) * ndtr(-cut)
    return float(np.trapezoid(found / (found + alarms), found / RATE))


def coverage(people, most_rows, runs, seed=0):
    """For each figure, the share of runs covered with and without clustering."""
    truths = {
        "auc": float(ndtr(SHIFT / math.sqrt(2))),
        "average_precision": true_average_precision(),
        "calibration_slope": 1.0,
        "calibration_intercept": 0.0,
        "observed_to_expected": 1.0,
    }
    random = np.random.default_rng(seed)
    covered = {name: {"clustered": 0, "unclustered": 0} for name in truths}
    for _ in range(runs):
        outcome, risk, person = sample(random, people, most_rows)
        for name, truth in truths.items():
            for way, ids in (("clustered", person), ("unclustered", None)):
                low, high = getattr(evaluation, name)(outcome, risk, ids).interval
                covered[name][way] += low <= truth <= high
    return {name: {way: count / runs for way, count in ways.items()} for name, ways in covered.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=2000)
    parser.add_argument("--most-rows", type=int, default=7)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    print(json.dumps(coverage(**vars(parser.parse_args())), indent=2))
