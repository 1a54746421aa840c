"""Features in plain words: in general, and as they are true of one patient."""

import re

from admitrisk import codes
from admitrisk.features.families import FAMILIES

# Singular and plural of what each `count:` and `since:` feature counts.
_THINGS = {
    "inpatient": ("admission", "admissions"),
    "emergency": ("emergency visit", "emergency visits"),
    "observation": ("observation stay", "observation stays"),
    "outpatient": ("outpatient visit", "outpatient visits"),
    "other": ("day of other care", "days of other care"),
    "inpatient-days": ("night in hospital", "nights in hospital"),
    "hcc": ("serious condition", "serious conditions"),
    "ccs": ("kind of diagnosis", "kinds of diagnosis"),
    "dx": ("other diagnosis", "other diagnoses"),
    "recent": ("kind of diagnosis recorded recently", "kinds of diagnosis recorded recently"),
    "repeated": ("kind of diagnosis recorded repeatedly", "kinds of diagnosis recorded repeatedly"),
    "treated": ("kind of diagnosis recorded at a visit or stay", "kinds of diagnosis recorded at a visit or stay"),
    "charlson": ("Charlson condition", "Charlson conditions"),
    "drug": ("class of medicine", "classes of medicine"),
    "px": ("kind of procedure", "kinds of procedure"),
    "emergency-before-stay": (
        "emergency visit in the 6 months before this stay",
        "emergency visits in the 6 months before this stay",
    ),
    "inpatient-before-stay": ("admission in the year before this stay", "admissions in the year before this stay"),
    "stay-diagnoses": ("diagnosis on this stay", "diagnoses on this stay"),
}
_CARE = {
    "inpatient": "Admitted",
    "emergency": "Emergency visit",
    "observation": "Observation stay",
    "outpatient": "Outpatient visit",
}
_FIXED = {name: text for family in FAMILIES for name, text in family.LABELS.items()} | {
    "setting:inpatient": "Hospital stay",
    "setting:discharge": "Discharged from hospital",
    "setting:other": "Other care",
}
# Features that say something about a group of codes, and how each reads.
_ABOUT = {
    "recent:": "{}, recorded recently",
    "repeated:": "{}, recorded repeatedly",
    "treated:": "{}, recorded at a visit or stay",
    "stay:principal:": "{} as the main reason for this stay",
    "stay:dx:": "{} on this stay",
}
_GROUPS = ("hcc:", "ccs:", "dx:", "px:", "drug:", "charlson:", "lab:")


def is_numeric(name: str) -> bool:
    """Any other feature is 1 or absent."""
    return name in ("age", "stay:days") or name.startswith(("count:", "since:", "value:", "change:"))


def subject(name: str) -> str | None:
    """The group of codes, or the laboratory test, that a feature is about."""
    for prefix in _ABOUT:
        if name.startswith(prefix):
            return name.removeprefix(prefix)
    kind, _, rest = name.partition(":")
    if kind in ("value", "measured", "change"):
        return f"lab:{rest}"
    if name.startswith("stay:px:"):
        return rest
    return name if name.startswith(_GROUPS) else None


def label(name: str) -> str:
    """What a feature or token means, whatever its value."""
    kind, _, rest = name.partition(":")
    if name in _FIXED:
        return _FIXED[name]
    if about := subject(name):
        forms = _ABOUT | {"stay:px:": "{} during this stay", "measured:": "{} measured", "lab:": "{} measured"}
        forms["change:"] = "{}, change from earliest to latest"
        return next((form for prefix, form in forms.items() if name.startswith(prefix)), "{}").format(
            codes.label(about)
        )
    if kind in _CARE:
        return f"{_CARE[kind]} {'in the last month' if rest == '0-1m' else f'{rest[:-1]} months ago'}"
    if kind == "setting":
        return _CARE[rest]
    if kind == "count":
        return _capital(_things(rest)[1])
    if kind == "since":
        return f"Days since the last {_THINGS[rest][0]}"
    if name.startswith("stay:drg:"):
        return f"DRG {name.removeprefix('stay:drg:')} for this stay"
    return {"age": f"Age {rest}", "bmi": f"BMI {rest}"}.get(kind, _capital(rest or name))


def describe(name: str, value: float) -> str:
    """A feature as it is true of one patient, such as "3 emergency visits"."""
    kind, _, rest = name.partition(":")
    if name == "age":
        return f"Age {int(value)}"
    if name == "stay:days":
        return f"Stay of {_many(value, 'night', 'nights')}"
    if name in _FIXED:
        return f"{_FIXED[name]}: {value:,.4g}" if is_numeric(name) else _FIXED[name]
    if kind == "count":
        return _many(value, *_things(rest))
    if kind == "treated":
        return label(rest)
    if kind == "since":
        return f"Last {_THINGS[rest][0]} {_many(value, 'day', 'days')} ago"
    if kind == "value":
        return f"{label(name)} {_amount(value, rest)}"
    if kind == "change":
        return f"{label(f'value:{rest}')} {'up' if value > 0 else 'down'} by {_amount(abs(value), rest)}"
    return label(name)


def topic(name: str) -> str:
    """Features with one topic tell a reader the same thing, so a list of reasons gives only one of them."""
    kind, _, rest = name.partition(":")
    if name in ("count:dx", "count:recent", "count:repeated", "count:treated"):
        return "ccs"
    if kind in ("count", "since", "setting"):
        return rest.removesuffix("-days").removesuffix("-before-stay").removesuffix("-3m")
    if kind in ("cover", "payer"):
        return "payer"
    if kind in (*_CARE, "age", "bmi"):
        return kind
    about = subject(name)
    if about and about.startswith(("hcc:", "ccs:", "charlson:", "dx:ccs:")):
        # The schemes name one condition with different tails: "Diabetes", "Diabetes with complications".
        return re.split(r",| or | with ", codes.label(about).lower())[0]
    return codes.label(about).lower() if about else name


def _things(counted: str) -> tuple[str, str]:
    one, several = _THINGS[counted.removesuffix("-3m")]
    when = " in the last 3 months" if counted.endswith("-3m") else ""
    return one + when, several + when


def _amount(value: float, measure: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{3 if abs(value) < 100 else 4}g}"
    return f"{number} {codes.unit_of(measure)}".strip()


def _many(value: float, one: str, several: str) -> str:
    return f"{value:,.0f} {one if round(value) == 1 else several}"


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]
