"""From a payer's name to one of Morawski's insurance classes."""

import re

from admitrisk.codes.tables import editable


def payer_class(text: str | None) -> str:
    """`medicare`, `medicaid`, `commercial`, `other` or `missing`."""
    plain = " ".join(re.findall(r"[^\W_]+", (text or "").lower()))
    lists = editable("payers")
    if plain in lists["missing"]:
        return "missing"
    for name, phrases in lists["classes"]:
        if any(f" {phrase} " in f" {plain} " for phrase in phrases):
            return name
    return "other"
