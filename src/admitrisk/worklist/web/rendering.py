"""The templates' environment, and how they spell dates and risks."""

import json
import re
from datetime import date, datetime
from functools import cache

from jinja2 import Environment, PackageLoader

from admitrisk.features.declaration import capitalised
from admitrisk.lists.listing import ASSOCIATIONS, SIMULATED, Listing
from admitrisk.outreach.statuses import LONGEST_NOTE, STATUSES
from admitrisk.worklist import calls, team
from admitrisk.worklist.web.addresses import patient_address
from admitrisk.worklist.web.charts import care_chart, risk_chart

STALE = 10  # days
NO_REASON = "No single reason stands out"  # the same whether or not one is masked
# As a caller says them. The keys are what files and the API hold.
OUTCOMES = {
    "unreachable": "No answer",
    "contacted": "Reached",
    "enrolled": "Enrolled",
    "declined": "Declined",
    "not appropriate": "Not appropriate",
    "graduated": "Graduated",
}


@cache
def environment() -> Environment:
    loader = PackageLoader("admitrisk.worklist.web")
    made = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True, auto_reload=False)
    made.filters |= {each.__name__: each for each in (day, dates, moment, percent, heading, tab, notices)}
    made.filters |= {"from_json": json.loads, "number": "{:,}".format}
    made.globals |= {each.__name__: each for each in (age, days_ago, risk_chart, care_chart, patient_address)}
    made.globals |= {"STATUSES": STATUSES, "OUTCOMES": OUTCOMES, "LONGEST_NOTE": LONGEST_NOTE, "NO_REASON": NO_REASON}
    made.globals |= {"ASSOCIATIONS": ASSOCIATIONS, "SIMULATED": SIMULATED, "calls": calls, "team": team}
    for name in made.list_templates():  # compiled now, or each of the first requests would do it
        made.get_template(name)
    return made


def day(value: date | str) -> str:
    value = date.fromisoformat(value) if isinstance(value, str) else value
    return f"{value.day}\u00a0{value:%b}\u00a0{value.year}"


def dates(text: str) -> str:
    """Sentences that are also written to files have ISO dates."""

    def spelt(found: re.Match[str]) -> str:
        try:
            return day(found[0])
        except ValueError:
            return found[0]

    return re.sub(r"(?<![\w-])(?:19|20)\d\d-\d\d-\d\d(?![\w-])", spelt, text)


def moment(text: str) -> str:
    local = datetime.fromisoformat(text).astimezone()
    return f"{day(local)}, {local:%H:%M}"


def days_ago(when: date, today: date) -> str:
    days = (today - when).days
    return {0: "today", 1: "yesterday"}.get(days, f"{days} days ago")


def percent(risk: float) -> str:
    """No model is good to a tenth of a point, except among the smallest risks."""
    return f"{risk:.1%}" if risk < 0.0995 else f"{min(risk, 0.99):.0%}"


def age(born: date, today: date) -> int:
    return today.year - born.year - ((today.month, today.day) < (born.month, born.day))


def heading(name: str) -> str:
    name = name.replace("_", " ")
    return capitalised(name)


def tab(listing: Listing) -> str:
    """Only a list's name is sure to set it apart. Its question's words stand at the top of its page."""
    return heading(listing.name.replace("-", " "))


def notices(listings: list[Listing], today: date) -> list[str]:
    """Each once. One that is not true of every list names its own."""
    found: dict[str, list[Listing]] = {}
    for each in listings:
        old = (today - each.run.as_of).days
        stale = [f"This list is as of {each.run.as_of}, {old} days ago. Risks may have changed since."] * (old > STALE)
        for text in each.notices + stale:
            found.setdefault(text, []).append(each)
    found.pop(SIMULATED, None)
    return [f"{', '.join(map(tab, its))}: " * (len(its) < len(listings)) + dates(text) for text, its in found.items()]
