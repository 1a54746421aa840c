"""Putting reasons into the words of a person's own codes, and saying each thing once."""

import re
from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd

from admitrisk import codes
from admitrisk.codes import CodeBook, Sensitive
from admitrisk.features.catalogue import feature
from admitrisk.features.declaration import capitalised
from admitrisk.features.families.utilization import SETTINGS
from admitrisk.lists.reason_facts import NO_TERM, ReasonFacts
from admitrisk.lists.reasons import least
from admitrisk.lists.run_reasons import ReasonText, mid_sentence

_VIOLENCE = re.compile(r"(?i)assault|abuse|maltreat|neglect")  # not masked, yet unsafe to read out to a household
LATELY = 92  # days
THIS_STAY = "stay:days"
BACKGROUND = ("costs", "payer")  # topics that are given only where a line has room


def diagnosis_words(system: str, code: str, book: CodeBook, sensitive: Sensitive, hidden: bool) -> str | None:
    """A code's own words, unless they would say something sensitive of a code that is not `hidden`."""
    (target, *others) = book.targets("diagnoses", system, code)
    words = None if others else codes.diagnosis_words(*target)
    return words if words and (hidden or not (sensitive.has_word(words) or _VIOLENCE.search(words))) else None


def _of_each(rule: Callable[[int], int], terms: pd.Series, kind: type) -> np.ndarray:
    """Millions of reasons share a few thousand terms, so the rule runs once for each of those."""
    which, distinct = pd.factorize(terms)
    return np.array([rule(term) for term in distinct.tolist()], dtype=kind)[which]


class ReasonWriter:
    def __init__(self, facts: ReasonFacts, book: CodeBook, sensitive: Sensitive, at_discharge: bool) -> None:
        self._facts, self._book, self._sensitive, self._at_discharge = facts, book, sensitive, at_discharge
        self._topic = cache(self._topic_of)
        self._topics: dict[tuple[str, bool], int] = {}
        self.wordings: dict[ReasonText, int] = {}  # each with its number

    def write(self, found: pd.DataFrame, most: int) -> pd.DataFrame:
        """From `ReasonFacts.of`, up to `most` a row: row, wording, day and contribution.

        What happened last comes first, if that was lately. The rest follow by strength.
        """
        if self._at_discharge:  # with no earlier care, these only restate the stay that put everyone on the list
            found = found[~found["care"] | (found["times"] > 0)]
        found = self._said_once(found)
        strongest = np.maximum(found["strongest"], found.groupby("row")["contribution"].transform("max"))
        lately = found["care"] & (found["days_ago"] <= LATELY)
        found = found[found["contribution"] >= least(strongest, lately)]
        names, which = found["feature"].cat.categories, found["feature"].cat.codes
        background = np.array([feature(name).topic in BACKGROUND for name in names], dtype=int)[which]
        ago = found["days_ago"].where(found["care"]).mask(found["this_stay"] | (found["feature"] == THIS_STAY), 0)
        leads = (ago <= LATELY) & (ago == ago.groupby(found["row"]).transform("min"))
        found = found.take(np.lexsort([-found["contribution"], background - leads, found["row"]]))
        found = found[found.groupby("row").cumcount() < most]
        alike = found.groupby(["feature", "value", "term", "times", "this_stay"], sort=False, observed=True)
        numbers = [self.wordings.setdefault(self._text(*each), len(self.wordings)) for each in alike.size().index]
        found["wording"] = np.array(numbers, dtype=np.int32)[alike.ngroup()]
        return found[["row", "wording", "day", "contribution"]]

    def _said_once(self, found: pd.DataFrame) -> pd.DataFrame:
        """Reasons that come down to one condition, or to one trip to hospital, are added together.

        A masked reason never joins one that is shown.
        """
        care, names = found["care"].to_numpy(), found["feature"].cat
        found = found.assign(term=found["term"].mask(found["admitted"], NO_TERM))  # the admission gives the cause
        about, cause = (_of_each(self._topic, found[name], np.int64) for name in ("term", "cause"))
        hidden = np.array([feature(name).is_sensitive(self._sensitive) for name in names.categories], dtype=bool)
        own = np.array([self._number(feature(name).topic, False, "feature") for name in names.categories], np.int64)
        coded = ~care & (about != NO_TERM) & (hidden[names.codes] <= self._masked(found["term"]))
        key = np.where(coded, about, own[names.codes])
        key[found["admitted"] & (found["times"] == 1)] = self._number("inpatient", False, "feature")
        this_stay = coded & (about == cause)
        found["term"], found["day"] = found["term"].mask(this_stay, found["cause"]), found["day"].mask(this_stay)
        # A condition joins the admission or visit that was for it.
        row, told = found["row"].to_numpy(), care & ~self._masked(found["term"])
        trips = pd.Series(key[told], pd.MultiIndex.from_arrays([row[told], about[told]]))
        joins = coded & ~this_stay
        trip = trips[~trips.index.duplicated()].reindex(pd.MultiIndex.from_arrays([row[joins], about[joins]]))
        key[joins] = np.where(trip.isna(), key[joins], trip)
        # The length of a row's own stay says what the stay was for, and takes that condition in.
        long, open_cause = (found["feature"] == THIS_STAY).to_numpy(), ~self._masked(found["cause"])
        found["term"] = found["term"].mask(long, found["cause"])
        key[this_stay & open_cause & np.isin(row, row[long])] = self._number(THIS_STAY, False, "feature")
        speaks, thing = care * (2 - found["admitted"].to_numpy()) + long, row * (key.max(initial=0) + 1) + key
        order = np.lexsort([-found["contribution"], -speaks, row])
        found, thing = found.assign(this_stay=this_stay).take(order), thing[order]
        found["contribution"] = found["contribution"].groupby(thing, sort=False).transform("sum")
        return found[~pd.Index(thing).duplicated()]

    def _text(self, name: str, value: float, term: int, times: int, this_stay: bool) -> ReasonText:
        declared, masked = feature(name), self._is_masked(term)
        words, code = (None, None) if term == NO_TERM else (self._words(term), self._code(term))
        if times or name == THIS_STAY:
            plain = self._care(declared.topic, times) if times else declared.describe(value)
            full = f"{plain}{', the latest' * (times > 1)} for {mid_sentence(words)}" if words else ""
            if full and not masked:
                return ReasonText(name, full, code=code)
            return ReasonText(name, plain, unmasked=full, when="latest " * (times > 1))
        if words and this_stay:
            words = f"This stay was for {mid_sentence(words)}"
        elif words and declared.source == "medications":
            words = f"Prescribed {words}"
        elif declared.source == "utilization" or not words:  # a procedure, or a code with no words of its own
            words = codes.label(declared.subject) if term != NO_TERM and declared.subject else declared.describe(value)
        # A stroke that is "noted" today may have happened years ago.
        return ReasonText(name, words, masked, code, when="noted " * (code is not None and code[0] == "diagnoses"))

    def _care(self, setting: str, times: int) -> str:
        (one, several), earlier = SETTINGS[setting], "earlier " * self._at_discharge
        return f"{times} {earlier}{several}" if times > 1 else capitalised(f"{earlier}{one}")

    def _words(self, term: int) -> str | None:
        table, system, code, name = self._facts.terms[term]
        if table == "medications":
            return " and ".join(self._book.drugs.ingredients(system or None, code, name or None)) or None
        own = table == "diagnoses" and diagnosis_words(system, code, self._book, self._sensitive, self._is_masked(term))
        return own or (codes.label(group) if (group := self._group(term)) else None)

    def _group(self, term: int) -> str | None:
        table, system, code, _ = self._facts.terms[term]
        tags = self._book.diagnosis(system, code) if table == "diagnoses" else ()
        return next((tag for tag in tags if tag.startswith("ccs:")), None)

    def _code(self, term: int) -> tuple[str, str, str] | None:
        """As the packaged tables know it, so that a later list of sensitive codes can be applied without the store."""
        table, system, code, _ = self._facts.terms[term]
        return None if table == "medications" else (table, *self._book.targets(table, system, code)[0])

    def _is_masked(self, term: int) -> bool:
        return term != NO_TERM and self._facts.is_sensitive(term)

    def _masked(self, terms: pd.Series) -> np.ndarray:
        return _of_each(self._is_masked, terms, bool)

    def _topic_of(self, term: int) -> int:
        """The same number for codes that a listener would take for one thing."""
        if term == NO_TERM:
            return NO_TERM
        topic = feature(group).topic if (group := self._group(term)) else self._words(term)
        return self._number(topic, self._is_masked(term), "code") if topic else NO_TERM

    def _number(self, topic: str, masked: bool, kind: str) -> int:
        return self._topics.setdefault((f"{kind} {topic}", masked), len(self._topics))
