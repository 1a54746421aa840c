"""How well a score ranks. The score need not be a probability."""

import math

import numpy as np
from numpy.typing import ArrayLike

from admitrisk.evaluation.estimate import (
    Counts,
    Estimate,
    Flags,
    Floats,
    both_outcomes,
    clusters,
    per_person,
    total_variance,
    wald,
)
from admitrisk.evaluation.ranking import Ranking


def auc(outcome: ArrayLike, risk: ArrayLike, person: ArrayLike | None = None) -> Estimate:
    """The area under the ROC curve, with DeLong's interval, clustered where people have several rows."""
    ranking = Ranking.of(outcome, risk)
    if not both_outcomes(ranking.outcome):
        return Estimate()
    area, influence = _placements(ranking)
    return wald(area, _delong_variance(influence, ranking.outcome, clusters(person)), within=(0, 1))


def auc_difference(outcome: ArrayLike, a: ArrayLike, b: ArrayLike, person: ArrayLike | None = None) -> Estimate:
    """The AUC of `a` less that of `b` on the same rows, with DeLong's paired test."""
    first, second = Ranking.of(outcome, a), Ranking.of(outcome, b)
    if not both_outcomes(first.outcome):
        return Estimate()
    (area_a, influence_a), (area_b, influence_b) = _placements(first), _placements(second)
    variance = _delong_variance(influence_a - influence_b, first.outcome, clusters(person))
    return wald(area_a - area_b, variance, within=(-1, 1), null=0)


def average_precision(outcome: ArrayLike, risk: ArrayLike, person: ArrayLike | None = None) -> Estimate:
    """The area under the precision-recall curve as a step sum, with the infinitesimal jackknife's interval."""
    ranking = Ranking.of(outcome, risk)
    if not both_outcomes(ranking.outcome):
        return Estimate()
    area, influence = _precisions(ranking)
    return wald(area, total_variance(influence, clusters(person)), within=(0, 1))


def average_precision_difference(
    outcome: ArrayLike, a: ArrayLike, b: ArrayLike, person: ArrayLike | None = None
) -> Estimate:
    """The average precision of `a` less that of `b` on the same rows, with a paired test."""
    first, second = Ranking.of(outcome, a), Ranking.of(outcome, b)
    if not both_outcomes(first.outcome):
        return Estimate()
    (area_a, influence_a), (area_b, influence_b) = _precisions(first), _precisions(second)
    return wald(area_a - area_b, total_variance(influence_a - influence_b, clusters(person)), within=(-1, 1), null=0)


def _placements(ranking: Ranking) -> tuple[float, Floats]:
    """The AUC, and each row's centred placement value over the size of its class (DeLong 1988)."""
    events, others = ranking.events, ranking.rows - ranking.events
    all_events, all_others = events.sum(), others.sum()
    outranks = 1 - (np.cumsum(others) - others / 2) / all_others
    outranked = (np.cumsum(events) - events / 2) / all_events
    area = float(events @ outranks / all_events)
    influence = ((outranked - area) / all_others)[ranking.level]
    influence[ranking.outcome] = (outranks[ranking.level[ranking.outcome]] - area) / all_events
    return area, influence


def _delong_variance(influence: Floats, outcome: Flags, people: Counts | None) -> float:
    """Obuchowski's (1997) variance for clustered rows, which is DeLong's when everyone has one row."""
    with_event = np.count_nonzero(per_person(outcome, people))
    without = np.count_nonzero(per_person(~outcome, people))
    if min(with_event, without) < 2:
        return math.nan
    events, others = per_person(influence * outcome, people), per_person(influence * ~outcome, people)
    everyone = len(events)
    return float(
        events @ events * with_event / (with_event - 1)
        + others @ others * without / (without - 1)
        + 2 * (events @ others) * everyone / (everyone - 1)
    )


def _precisions(ranking: Ranking) -> tuple[float, Floats]:
    """Average precision, and its derivative with respect to each row's weight."""
    listed, all_events = np.cumsum(ranking.rows), ranking.events.sum()
    precision = np.cumsum(ranking.events) / listed
    area = float(ranking.events @ precision / all_events)
    # A row is on every list that ends at or below it, and moves that list's precision by (outcome - precision) / size.
    pull = ranking.events / listed
    of_any_row = -np.cumsum((pull * precision)[::-1])[::-1]
    of_an_event = np.cumsum(pull[::-1])[::-1] + precision - area
    influence = of_any_row[ranking.level]
    influence[ranking.outcome] += of_an_event[ranking.level[ranking.outcome]]
    return area, influence / all_events
