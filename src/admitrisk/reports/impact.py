"""The board's page on whether outreach changed the outcome: the answer first, then how it was reached."""

from admitrisk.evaluation.sequential import WORTHWHILE, finding
from admitrisk.features.declaration import capitalised
from admitrisk.reports import impact_sections as sections
from admitrisk.reports.impact_evidence import ImpactEvidence
from admitrisk.reports.impact_sections import money, people_text
from admitrisk.reports.page import Block, Decision, NamedValues, Page, Section
from admitrisk.reports.suppression import FEWEST, about
from admitrisk.reports.tables import percent
from admitrisk.reports.wording import outcome_text

WEAKER = (
    "Nobody was held out, so people who {took_part} are compared with others of the same risk on the same day. Those "
    "who take part differ in ways that no record shows. If they are healthier, outreach looks better than it is; if "
    "they are sicker, it looks worse. Only a hold-out can settle it."
)


def impact_page(evidence: ImpactEvidence) -> Page:
    ahead = "When there will be an answer" if evidence.randomised else "What a hold-out would take"
    parts = {
        "The effect" if evidence.randomised else "The comparison": sections.effect(evidence),
        "Why before and after misleads": sections.before_and_after(evidence),
        "From offer to enrolment": sections.funnel(evidence),
        ahead: sections.forecast(evidence) if evidence.finding in (None, "unproven") else [],
        "Were the groups alike?": sections.balance(evidence),
        "How this was worked out": sections.method(evidence),
    }
    through = f" Outcomes through {evidence.complete_through}." * bool(evidence.complete_through)
    return Page(
        title=f"Did outreach prevent {evidence.question.words.events}?",
        subtitle=f'List "{evidence.name}": {evidence.question.title}.{through}',
        data_warnings=evidence.data_warnings,
        decision=_decision(evidence),
        summary=_summary(evidence),
        sections=[Section(title, blocks) for title, blocks in parts.items() if blocks],
        simulated=evidence.simulated,
    )


def _decision(evidence: ImpactEvidence) -> Decision:
    events, ratio = evidence.question.words.events, evidence.effect.ratio
    if evidence.matching and evidence.rows.empty:
        why = (
            "Nobody is held out, and nobody who took part can be matched yet. Matching gives a weaker result, which "
            "cannot show cause. Only a hold-out can."
        )
        return Decision("There is nothing to compare yet.", why, "unproven")
    if evidence.matching:
        why = WEAKER.format(took_part=evidence.matching.took_part)
        return Decision("With no hold-out, this result is weaker: it cannot show cause.", why, "unproven")
    looks = "That allows for looking at this report every month."
    if evidence.finding == "helped":
        return Decision(
            f"Yes: outreach reduced {events}.", f"A fall this large is very unlikely to be luck. {looks}", "use"
        )
    if evidence.finding == "harmed":
        why = f"A rise this large is very unlikely to be luck. {looks} Outreach may also find people who need care."
        return Decision(f"No: there were more {events} with outreach.", why, "do-not-use")
    if evidence.finding == "little-effect":
        why = f"A fall of {1 - WORTHWHILE:.0%} or more is ruled out, though a smaller change is possible. {looks}"
        steps = {step.name: step.count for step in evidence.funnel}
        why += " But most of those offered it were never reached." * (steps["Reached"] < steps["Offered"] / 2)
        return Decision(f"No: outreach made no large difference to {events}.", why, "do-not-use")
    if _blocked_by_data(evidence):
        return Decision(
            "The data cannot answer this yet.", "Too many outcomes are missing: see the warning.", "unproven"
        )
    if evidence.compared.empty:
        why = f"Nobody has yet been drawn and then followed for the full {evidence.question.horizon_text}."
    elif not evidence.can_show("outcome"):
        why = "Too few outcomes have been seen so far."
    elif ratio.excludes(1):
        why = (
            f"The figures lean {'toward' if (ratio.value or 1) < 1 else 'against'} outreach, but someone who looks "
            "every month will sooner or later see a gap this large by luck."
        )
    else:
        why = "The difference so far could be luck. That does not show that outreach has no effect."
    return Decision("It is too early to say.", why, "unproven")


def _blocked_by_data(evidence: ImpactEvidence) -> bool:
    """Missing data took a finding away, or hides more people than are left."""
    lost = (evidence.rows["left_out"] == "hole").sum()
    return finding(evidence.effect.ratio) != "unproven" or lost > len(evidence.compared)


def _summary(evidence: ImpactEvidence) -> list[Block]:
    facts = [("Who was compared", _who(evidence))]
    if evidence.can_show("outcome"):
        facts.append(("What happened", _what_happened(evidence)))
    elif len(evidence.compared):
        needs = f"{FEWEST} people in each group who {evidence.question.words.happened}, and {FEWEST} others"
        facts.append(("What happened", f"No figure is shown until there are {needs}."))
    if cost := _cost(evidence):
        facts.append(("Cost of care", cost))
    if reach := sections.reach_text(evidence):
        facts.append(("Whom the team reached", reach))
    if evidence.matching or (evidence.finding == "unproven" and not _blocked_by_data(evidence)):
        facts.append(("Enough data" if evidence.randomised else "With a hold-out", _enough(evidence)))
    return [NamedValues(facts)]


def _who(evidence: ImpactEvidence) -> str:
    treated, control = (people_text(arm) for arm in evidence.arms)
    waiting = evidence.rows[evidence.rows["left_out"] == "waiting"]
    if evidence.matching:
        text = f"{treated} who {evidence.matching.took_part}, and {control} like them who had not."
        waiting = waiting[waiting["treated"]]
    else:
        text = f"{treated} chosen at random for outreach, whether reached or not, and {control} for usual care."
    later = f" The outcomes of {about(len(waiting))} people are still to come." * bool(len(waiting))
    return (capitalised(text) if len(evidence.compared) else "Nobody yet.") + later


def _what_happened(evidence: ImpactEvidence) -> str:
    effect, happened = evidence.effect, outcome_text(evidence.question)
    rates = f"{percent(effect.treated)} {happened}, against {percent(effect.control)}"
    if evidence.matching:
        start = f"Of those who {evidence.matching.took_part}, {rates} of the others."
    else:
        start = f"With outreach, {rates} with usual care."
    change = sections.hundredfold(effect.ratio, less=1)
    per_thousand = abs(1000 * (effect.difference.value or 0))
    return (
        f"{start} That is {_more(change.value)} (95% interval: {_more(change.low)} to {_more(change.high)}), "
        f"a gap of {per_thousand:,.0f} people in every 1,000."
    )


def _more(change: float | None) -> str:
    return f"{abs(change or 0):,.0f}% {'fewer' if (change or 0) < 0 else 'more'}"


def _cost(evidence: ImpactEvidence) -> str:
    difference = evidence.cost.difference
    if difference.value is None or not sections.can_show_costs(evidence):
        return ""
    value, low, high = (
        f"{money(abs(each or 0))} {'less' if (each or 0) < 0 else 'more'}"
        for each in (difference.value, difference.low, difference.high)
    )
    if evidence.matching:
        return f"{value} a person for those who {evidence.matching.took_part} (95% interval: {low} to {high})."
    luck = "" if finding(evidence.cost.ratio) in ("helped", "harmed") else " That could be luck."
    return f"{value} a person with outreach (95% interval: {low} to {high}), before the programme's own cost.{luck}"


def _enough(evidence: ImpactEvidence) -> str:
    main, other, events = evidence.forecast.main, evidence.forecast.feasible, evidence.question.words.events
    followed = len(evidence.compared) * evidence.randomised
    if main.possible and followed >= (main.people or 0):
        return f"There are enough people to show a fall of {main.fall:.0%}, so any effect is probably smaller."
    if not (main.holdout or main.possible):
        return "No, and nobody more is being drawn, since the hold-out is off."
    text = "Not yet. " * evidence.randomised + f"To show a fall of {main.fall:.0%} in {events} takes "
    if not main.people:
        return f"{text}far more people than this list has."
    text += f"about {sections.roughly(main.people)} people"
    when = f" {evidence.forecast.when(other)}".rstrip() if other else ""
    if main.possible:
        text += f", with {main.holdout:.0%} held out." if main.holdout else "."
        return f"{text} Their outcomes should be in{when}." if when else text
    text += " at high risk, and this list has fewer today."
    if other and (other.people or 0) > followed:
        text += f" A fall of {other.fall:.0%} could be shown{when}, with {other.holdout:.0%} held out."
    return text
