"""The ICD hierarchy, in which a code's ancestors are its prefixes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cache

from admitrisk.codes.tables import nearest

Groups = frozenset[str]

UNSPECIFIED = re.compile(r"unspecified|without|uncomplicated|not otherwise specified", re.IGNORECASE)
COMPLICATED = re.compile(r"with unspecified complication", re.IGNORECASE)
# Categories whose unspecified code is not numbered 9, or that have none: 995.9 is sepsis and 996.9 a reattached limb.
EXCEPTIONS = {"199": "1991", "203": "20300", "948": "94800", "995": "", "996": "", "C80": "C801", "I13": "I1310"}


class Tree:
    def __init__(self, descriptions: dict[str, str], shortest: Callable[[str], int]) -> None:
        """Take the billable codes, and the length of the shortest code that can stand above one."""
        self.descriptions = descriptions
        self.shortest = shortest
        self.below: dict[str, list[str]] = defaultdict(list)
        for code in sorted(descriptions):
            for end in range(shortest(code), len(code)):
                self.below[code[:end]].append(code)
        self.unspecified = cache(self._unspecified)

    def _unspecified(self, code: str) -> str | None:
        """The billable code that says no more than `code` does: E11.9 for E11, and 250.00 (not 250.90) for 250."""
        if code in self.descriptions:
            return code
        if EXCEPTIONS.get(code) in (*self.below[code], ""):
            return EXCEPTIONS[code] or None
        endings = sorted({leaf[len(code)] for leaf in self.below[code]})
        if len(endings) == 1:
            return self.unspecified(code + endings[0])
        if len(code) == 6 and "A" in endings:  # an injury's first encounter
            return self.unspecified(code + "A")
        nine, zero = (self.unspecified(code + ending) if ending in endings else None for ending in "90")
        if len(code) == self.shortest(code):
            # Subcategory 0 is only the first of a category, unless 9 means "with an unspecified complication".
            return zero if nine and self._complicated(nine) and zero and self._plain(zero) else nine
        return zero if zero and self._plain(zero) and not (nine and self._plain(nine)) else nine

    def _complicated(self, code: str) -> bool:
        return COMPLICATED.search(self.descriptions[code]) is not None

    def _plain(self, code: str) -> bool:
        return UNSPECIFIED.search(self.descriptions[code]) is not None

    def with_headers(self, groups: dict[str, Groups], *, exhaustive: bool = False) -> dict[str, Groups]:
        """Add the truncated codes: each takes its unspecified child's groups, which are everyone's if all agree.

        With no such child it takes what all share or, in a scheme that gives every code a group, the commonest.
        """
        complete = {code: groups.get(code, frozenset()) for code in self.descriptions}
        for header, leaves in self.below.items():
            found = [complete[leaf] for leaf in leaves]
            if child := self.unspecified(header):
                complete[header] = complete[child]
            else:
                complete[header] = commonest(found) if exhaustive else frozenset.intersection(*found)
        return complete | groups


def commonest(found: list[Groups]) -> Groups:
    """Having no group counts as a result too, and a tie goes to the smaller set."""
    counts = Counter(found)
    return min(counts, key=lambda groups: (-counts[groups], len(groups), sorted(groups)))


def merged(*schemes: dict[str, Groups]) -> dict[str, str]:
    """One row for each code whose groups differ from its nearest listed ancestor's, which a lookup falls back on."""
    rows: dict[str, str] = {}
    for code in sorted(set().union(*schemes)):
        groups = " ".join(tag for scheme in schemes for tag in sorted(nearest(scheme, code) or ()))
        if groups != (nearest(rows, code) or ""):
            rows[code] = groups
    return rows
