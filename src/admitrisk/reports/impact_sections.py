"""The sections of the page on impact. One that has nothing to show is empty."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from admitrisk.evaluation import Estimate
from admitrisk.evaluation.effects import COST_CAP, standardised_difference
from admitrisk.evaluation.sequential import sequential_interval
from admitrisk.features.declaration import capitalised
from admitrisk.reports.charts import Axis, Panel, dot_chart
from admitrisk.reports.impact_evidence import ImpactEvidence, groups_of
from admitrisk.reports.page import Block, Bullets
from admitrisk.reports.suppression import FEWEST, about, count_text, shown_share, small
from admitrisk.reports.tables import BLANK, Column, Table, percent
from admitrisk.reports.wording import outcome_text

BALANCED = 0.1  # standard deviations


def effect(evidence: ImpactEvidence) -> list[Block]:
    if not evidence.can_show("outcome"):
        return []
    found, happened, names = evidence.effect, capitalised(outcome_text(evidence.question)), evidence.arm_names
    rates = [Column("Outcome"), *(Column(name, "percent") for name in names)]
    rates += [
        Column("Difference, in points", "signed", interval=True),
        Column("Risk ratio", "number", 2, interval=True),
    ]
    note = "A risk ratio of 1 means no change, and 0.8 a fall of a fifth. The rates are adjusted for risk at the start."
    line = (happened, found.treated, found.control, hundredfold(found.difference), found.ratio)
    blocks: list[Block] = [Table("effect", "The outcome", rates, [line], note)]
    if evidence.randomised:
        ranges = [found.ratio, sequential_interval(found.ratio)]
        reach = max(2, *(max(each.high or 1, 1 / (each.low or 1)) for each in ranges))
        panel = Panel(Axis("Risk ratio: under 1 favours outreach", (1 / reach, reach), log=True), ranges, guide=1)
        text = "The answer at the top rests on the wider range. It is yes only when all of that lies below 1."
        labels = ["95% interval, for one look", "Range that allows for every look"]
        blocks.append(dot_chart("How sure the result is", text, labels, [panel]))
    if can_show_costs(evidence) and evidence.cost.difference.value is not None:
        costs = [Column("Dollars a person"), *(Column(name, "number", 0) for name in names)]
        both = {"With the costliest capped": evidence.cost, "In full": evidence.whole_cost}
        note = (
            f"A few very costly people can swing an average by luck, so the first line caps each person at the amount "
            f"that {COST_CAP:.0%} stay under. The programme's own cost is not counted."
        )
        lines = [(name, each.treated, each.control, each.difference) for name, each in both.items()]
        blocks.append(Table("cost", "Cost of care", [*costs, Column("Difference", "signed", 0, True)], lines, note))
    return blocks


def before_and_after(evidence: ImpactEvidence) -> list[Block]:
    if not (evidence.has_before and evidence.can_show("outcome") and evidence.can_show("before")):
        return []
    question, day = evidence.question, "the draw" if evidence.randomised else "the day of matching"
    shares = [[_share(arm, column) for column in ("before", "outcome")] for arm in evidence.arms]
    own, others = (f"from {percent(before, 0)} to {percent(after, 0)}" for before, after in shares)
    why = (
        "People come to the top of a list just after a bad spell, and many then get better whatever is done. "
        if (shares[1][1].value or 0) < (shares[1][0].value or 0)
        else ""
    )
    text = (
        f"With outreach, the share who {question.words.happened} went {own}. Without it, the share went {others}. "
        f"{why}Only the gap between the two groups can be the effect."
    )
    columns = [Column("Group"), Column(f"In the {question.horizon_text} before {day}", "percent", 0)]
    lines = [(name, *pair) for name, pair in zip(evidence.arm_names, shares, strict=True)]
    title, note = f"Share who {question.words.happened}", "These shares are not adjusted for risk."
    return [text, Table("before-and-after", title, [*columns, Column("After it", "percent", 0)], lines, note)]


def funnel(evidence: ImpactEvidence) -> list[Block]:
    if evidence.funnel[0].count < FEWEST:
        return []
    counted = "Discharges" if evidence.question.at_discharge else "People"
    columns = [Column("Step"), Column(counted, "count"), Column("Share of those offered", "percent", 0)]
    columns += [Column("Days taken: median", "number", 0), Column("Days taken: nine in ten", "number", 0)]
    lines = [
        (step.name, count, share, *((step.median_days, step.most_days) if step.count >= FEWEST else (None, None)))
        for step, (count, share) in zip(evidence.funnel, _funnel_cells(evidence), strict=True)
    ]
    note = "This is everyone who has entered the queue, with calls that are still to be made. Days count from entering."
    return [Table("funnel", "How far people got", columns, lines, note)]


def reach_text(evidence: ImpactEvidence) -> str:
    if evidence.funnel[0].count < FEWEST or not evidence.funnel[1].count:
        return ""
    (offered, _), *later = _funnel_cells(evidence)
    tried, reached, enrolled = (share if isinstance(share, str) else percent(share, 0) for _, share in later)
    what = "discharges" if evidence.question.at_discharge else "people"
    size = Column("", "count").text(offered)
    return (
        f"Of {size} {what} ever offered outreach, {tried} were tried, {reached} were reached and {enrolled} enrolled."
    )


def forecast(evidence: ImpactEvidence) -> list[Block]:
    ahead, events = evidence.forecast, evidence.question.words.events
    columns = [Column("Held out", "percent", 0), Column(f"True fall in {events}", "percent", 0)]
    lines = [
        (plan.holdout, plan.fall, roughly(plan.people or 0) if plan.possible else "more than the list has", when)
        for plan in ahead.plans
        for when in [ahead.when(plan) or None]
    ]
    if ahead.weekly_draws:
        pace = f"The dates assume {roughly(ahead.weekly_draws * 4)} draws every four weeks, as lately."
    elif ahead.weekly_draws == 0:
        pace = "Nobody has been drawn lately, since a place in the queue opens only when a call is recorded."
    elif any(plan.when for plan in ahead.plans):
        pace = "The dates assume that the team clears its whole queue each week."
    else:
        pace = "Dates need the list to have a capacity." * any(plan.possible for plan in ahead.plans)
    assumed = f" With no run yet, a risk of {ahead.assumed_risk:.0%} is assumed." if ahead.assumed_risk else ""
    note = (
        "Each line gives four chances in five of a clear answer. The fall is among all who are offered outreach: if "
        f"half enrol, a fall of 20% needs one of 40% among them. {pace}{assumed}"
    )
    columns += [Column("People to draw", "number"), Column("Their outcomes are in", "number")]
    return [Table("forecast", "What it takes to show a fall", columns, lines, note)]


def balance(evidence: ImpactEvidence) -> list[Block]:
    if min(arm["person_id"].nunique() for arm in evidence.arms) < FEWEST:
        return []
    rows, question, groups = evidence.compared, evidence.question, groups_of(evidence.compared)
    before = f"in the {question.horizon_text} before"
    means: dict[str, tuple[str, Callable[[float], str]]]
    means = {"risk": ("Predicted risk", percent), "age": ("Age", "{:.1f}".format)}
    means |= {"cost_before": (f"Cost {before}", money)} if can_show_costs(evidence) else {}
    lines: list[tuple] = [
        (name, *map(text, groups.means(rows[column])), standardised_difference(rows[column], groups))
        for column, (name, text) in means.items()
    ]

    def shares(column: str) -> list[str]:
        return [percent(_share(arm, column), 0) for arm in evidence.arms]

    flags = {"female": "Female"} | (
        {"before": f"{capitalised(question.words.happened)} {before}"} if evidence.has_before else {}
    )
    for column, name in flags.items():
        gap = standardised_difference(rows[column], groups) if evidence.can_show(column) else None
        lines.append((name, *shares(column), gap))
    columns = [Column(name, "number") for name in evidence.arm_names]
    if evidence.randomised:
        note = "The groups were chosen at random, so any gap is luck, which the intervals allow for."
    else:
        uneven = [line[0].lower() for line in lines if abs(line[-1] or 0) > BALANCED]
        note = f"A gap under {BALANCED} is usually called balanced. "
        note += f"These still differ: {'; '.join(uneven)}." if uneven else "What no record shows may differ."
    later = [("Died", *shares("died")), ("Lost their cover", *shares("lost_cover"))]
    later.append(("Got outreach all the same", BLANK, shares("crossed")[1]))
    gap_column = Column("Gap, in standard deviations", "signed", 2)
    stay = (
        "All of these stay in their group, since outreach could have changed any of them. Care after cover ends is "
        "unseen. Outreach to the second group makes any effect look smaller."
    )
    return [
        Table("balance", "At the start", [Column("On average"), *columns, gap_column], lines, note),
        Table("afterwards", "Afterwards", [Column("Share who"), *columns], later, stay),
    ]


def method(evidence: ImpactEvidence) -> list[Block]:
    question, rows = evidence.question, evidence.rows
    end = f"until {question.horizon_text} after discharge" if question.at_discharge else f"for {question.horizon_text}"
    left_out = {}
    if not (matching := evidence.matching):
        items = [
            f"Each person counts in the group that they drew, whether or not anyone reached them, from that day {end}. "
            "This is called intention to treat. It measures the offer, so the effect on those who enrol may be larger.",
            "The answer uses a stricter test than the 95% interval. If outreach did nothing, the chance that this "
            "report ever says yes is about 1 in 20 at most, however often it is run. A saving must pass the same test.",
        ]
        if rows["holdout"].nunique() > 1:
            items.append("The hold-out share has changed. Weights give each period the same part in both groups.")
    else:
        items = [
            f"Each person who {matching.took_part} is matched with up to three others on the same list who had nearly "
            "the same risk, had not done so by that day, and were alike in having just been in hospital or not.",
            f"All of a matched set are followed from the next day {end}, so the wait for a call counts for nobody.",
            "The intervals allow for chance at one look. They do not allow for who chose to take part.",
        ]
        rows = rows[rows["treated"]]
        left_out[f"{matching.took_part} before the list's first run"] = matching.too_early
        left_out["had no close match, or were not on the list"] = matching.unmatched
    left_out |= {
        "have time that falls in a hole in the data": (rows["left_out"] == "hole").sum(),
        "are no longer in the store": (rows["left_out"] == "unknown").sum(),
    }
    items += [f"Left out: {_count(count)} who {why}." for why, count in left_out.items() if count]
    if evidence.cost.difference.value is not None and not evidence.compared["cost_seen"].all():
        items.append("The cost figures leave out people whose costs are not all in yet.")
    return [Bullets(items)]


def can_show_costs(evidence: ImpactEvidence) -> bool:
    return all(arm["person_id"][arm["cost_seen"] & (arm["cost"] != 0)].nunique() >= FEWEST for arm in evidence.arms)


def people_text(rows: pd.DataFrame) -> str:
    return _count(rows["person_id"].nunique())


def hundredfold(share: Estimate, less: float = 0) -> Estimate:
    return Estimate(*(100 * ((each or 0) - less) for each in (share.value, share.low, share.high)))


def money(amount: float) -> str:
    return f"${round(amount, -1):,.0f}"


def roughly(count: float) -> str:
    """To two digits, and never a small count."""
    return "a dozen or fewer" if count < FEWEST else f"{float(f'{count:.2g}'):,.0f}"


def _count(people: int) -> str:
    return f"fewer than {FEWEST} people" if small(people) else f"{count_text(people)} people"


def _share(arm: pd.DataFrame, column: str) -> Estimate:
    has = arm[column].to_numpy(bool)
    share = Estimate(float(np.average(has, weights=arm["weight"])))
    return shown_share(share, pd.factorize(arm["person_id"])[0], has, ~has)


def _funnel_cells(evidence: ImpactEvidence) -> list[tuple[int | str, float | str]]:
    """Each step's count and share. All are blurred if one, or the step from one to the next, is of a few people."""
    counts = [step.count for step in evidence.funnel]
    not_compared = abs(counts[0] - len(evidence.arms[0]))
    if not small(counts, not_compared, [more - fewer for more, fewer in pairwise(counts)]):
        return [(count, count / counts[0]) for count in counts]
    shares = [round(count / counts[0], 1) for count in counts]
    words = [{0.0: "under 5%", 1.0: "over 95%"}.get(share, f"about {share:.0%}") for share in shares]
    return [(about(count), said) for count, said in zip(counts, ["100%", *words[1:]], strict=True)]
