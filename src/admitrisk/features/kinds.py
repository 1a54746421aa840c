"""Sorting features by name: into Morawski's four sets of variables, and by whether the law protects them."""

from admitrisk.codes import Sensitive
from admitrisk.features.labels import subject

VARIABLES = ("demographics", "diagnoses", "medications", "utilization", "all")
_LIFESTYLE = ("bmi", "smoking")
_OF_DIAGNOSES = (
    "stay:cancer",
    *(f"count:{kind}" for kind in ("hcc", "ccs", "dx", "charlson", "recent", "repeated", "treated", "stay-diagnoses")),
)


def variable_set(name: str) -> str | None:
    """None for what the paper has no set for, such as laboratory values. Those are in `all` alone."""
    kind = name.partition(":")[0]
    about = (subject(name) or "").partition(":")[0]
    if kind in ("age", "sex", "payer", "cover") or is_lifestyle(name):
        return "demographics"
    if about in ("hcc", "ccs", "dx", "charlson") or name in _OF_DIAGNOSES:
        return "diagnoses"
    if about == "drug" or name == "count:drug":
        return "medications"
    return None if about == "lab" else "utilization"


def is_lifestyle(name: str) -> bool:
    return name.partition(":")[0] in _LIFESTYLE or subject(name) in ("lab:bmi", "lab:weight", "lab:height")


def is_sensitive(name: str, sensitive: Sensitive) -> bool:
    """Every DRG counts, since many of them name such a condition and no table here says which."""
    if name.startswith("stay:drg:") or name == "had:obstetric-stay":
        return True
    return (about := subject(name)) is not None and sensitive.tag(about)
