import numpy as np
import pandas as pd
from pytest import approx
from scipy.special import expit

from admitrisk import evaluation
from admitrisk.evaluation import Ranking, Tier


def cohort(rows):
    random = np.random.default_rng(0)
    risk = expit(random.normal(-3.5, 1.3, rows))
    return random.random(rows) < risk, risk


def test_net_benefit_matches_dcurves(shared):
    data = pd.read_csv(shared / "data" / "reference-stats" / "aSAH.csv")
    outcome, risk = data["outcome"] == "Poor", data["s100b"] / (data["s100b"] + 0.25)
    thresholds = [0.05, 0.2, 0.35, 0.5, 0.7]
    # From dcurves 1.1.7, which needs an older pandas: dca(data, "outcome", ["risk"], thresholds).net_benefit
    model = [0.32929669306008386, 0.21681415929203537, 0.10483321987746769, 0.09734513274336283, 0.07964601769911504]
    everyone = [0.32929669306008386, 0.20353982300884957, 0.0197413206262764, -0.2743362831858407, -1.1238938053097343]
    assert evaluation.decision_curve(outcome, risk, thresholds) == approx(model)
    assert evaluation.net_benefit(113, 41, 113, thresholds) == approx(everyone)


def test_rows_tied_at_the_edge_of_a_list_count_in_proportion():
    # The top 3 are the first row and half of the four tied ones, which hold 2 of the 4 events.
    outcome, risk = [1, 1, 1, 0, 0, 1, 0, 0, 0, 0], [0.9, 0.5, 0.5, 0.5, 0.5, 0.1, 0.1, 0.1, 0.1, 0.1]
    assert evaluation.found_in_top(outcome, risk, [0.1, 0.3, 1]) == approx([1 / 4, 2 / 4, 1])


def test_a_threshold_is_round_and_gives_the_list_asked_for():
    ranking = Ranking.of([1, 0, 1, 0], [0.4312, 0.3871, 0.3822, 0.1234])
    assert ranking.thresholds([1, 2]) == [0.4, 0.385]
    assert [list(counts) for counts in ranking.listed([0.4, 0.385])] == [[1, 2], [1, 1]]


def test_tiers_end_at_the_top_1_5_and_20_percent():
    outcome, risk = cohort(20_000)
    names = evaluation.tier_names(risk, evaluation.choose_tiers(outcome, risk))
    assert pd.Series(names).value_counts().to_dict() == {"Very high": 200, "High": 800, "Raised": 3000, "Usual": 16000}


def test_a_tier_with_too_few_events_is_left_to_the_next():
    assert [tier.name for tier in evaluation.choose_tiers(*cohort(1200))] == ["High", "Raised", "Usual"]


def test_a_score_that_does_not_rank_has_one_tier():
    outcome, risk = cohort(5000)
    assert evaluation.choose_tiers(outcome, np.full(5000, 0.05)) == [Tier("Usual", 0)]
    assert evaluation.choose_tiers(outcome, 1 - risk) == [Tier("Usual", 0)]


def test_a_risk_on_a_threshold_is_in_the_higher_tier():
    assert list(evaluation.tier_names([0.3, 0.29, 0], [Tier("High", 0.3), Tier("Usual", 0)])) == [
        "High",
        "Usual",
        "Usual",
    ]
