"""From a model's inputs to a network's numbers: the vocabulary, time bands and scaled side information."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from admitrisk.features.inputs import Floats, Indices, Inputs, Matrix, Sequences
from admitrisk.models.neural.batches import Records

MOST_HIDDEN = 10  # a name that so few people have could point to them, and model folders are shared
SIDE = ("sex:", "payer:", "count:", "since:", "value:", "measured:", "stay:")
BAND_STARTS = np.array([1, 2, 4, 8, 15, 31, 61, 92, 183, 366, 731])  # days
NO_BAND = len(BAND_STARTS) + 1  # for the gap before a first visit, and for the stand-in of a row without visits
MOST_DEVIATIONS = 5  # so that one mistyped value cannot decide a risk


@dataclass(frozen=True)
class Encoding:
    tokens: list[str]
    side: list[str]
    scales: dict[str, tuple[float, float]]  # centre and spread of each side feature that is a number, not a flag
    timed: bool

    @classmethod
    def fit(cls, inputs: Inputs, with_side: bool) -> Self:
        sequences = sequences_of(inputs)
        person = np.repeat(inputs.person, np.diff(sequences.offsets))
        tokens = _common(sequences.visits, person)
        common = _common(inputs.features, inputs.person) if with_side else []
        side = [name for name in common if (name == "age" or name.startswith(SIDE)) and name not in tokens]
        features = inputs.features.select(side)
        scales = {name: _scale(name, *_numbers(features, name)) for name in side if _is_number(name)}
        return cls(tokens, side, scales, with_side)

    def records(self, inputs: Inputs) -> Records:
        sequences = sequences_of(inputs)
        visits = sequences.visits.select(self.tokens).values
        visits.eliminate_zeros()
        # A visit of unknown tokens alone is left out, or it would still move the state and the gaps.
        known = np.diff(visits.indptr) > 0
        offsets = np.concatenate([[0], np.cumsum(known)])[sequences.offsets]
        ends = visits.indptr[1:][known]
        timing = _timing(sequences.days_before[known], offsets)[:, : 2 if self.timed else 0]

        # A row without visits gets one without tokens.
        bare = np.diff(offsets) == 0
        at = offsets[:-1][bare]
        starts = np.concatenate([[0], ends])
        starts = np.insert(starts, at, starts[at])
        timing = np.insert(timing, at, NO_BAND, axis=0)
        offsets = offsets + np.concatenate([[0], np.cumsum(bare)])
        ones = np.ones(len(visits.indices), dtype=np.float32)
        visits = sparse.csr_array((ones, visits.indices, starts), shape=(offsets[-1], len(self.tokens)))
        return Records(visits, offsets, timing, self._side(inputs.features.select(self.side)))

    def _side(self, features: Matrix) -> sparse.csr_array:
        flags = [name for name in self.side if name not in self.scales]
        scaled = np.zeros((features.values.shape[0], len(self.scales)), dtype=np.float32)
        for column, (name, (centre, spread)) in enumerate(self.scales.items()):
            numbers, present = _numbers(features, name)
            scaled[:, column] = present * np.clip((numbers - centre) / spread, -MOST_DEVIATIONS, MOST_DEVIATIONS)
        both = sparse.hstack([features.select(flags).values, sparse.csr_array(scaled)], format="csr", dtype=np.float32)
        return Matrix(both, [*flags, *self.scales]).select(self.side).values

    def named(self, contributions: sparse.csr_array, inputs: Inputs) -> Matrix:
        """A measured zero is not among a row's features, so what it adds goes under `measured:`, which is."""
        names = [*self.tokens, *self.side]
        entries = contributions.tocoo()
        row, column = entries.coords[0], entries.coords[1].copy()
        features = inputs.features.select(self.side)
        for name in self.scales:
            if flag := _flag_of(features, name):
                column[(column == names.index(name)) & (features.column(name) == 0)[row]] = names.index(flag)
        values = sparse.csr_array((entries.data.astype(np.float64), (row, column)), shape=contributions.shape)
        values.eliminate_zeros()
        return Matrix(values, names)


def sequences_of(inputs: Inputs) -> Sequences:
    if inputs.sequences is None:
        raise ValueError("A sequence model needs inputs that were built with their visit sequences.")
    return inputs.sequences


def _common(matrix: Matrix, person: Indices) -> list[str]:
    """The names that more than `MOST_HIDDEN` people have. `person` is that of each of the matrix's rows."""
    people, number = np.unique(person, return_inverse=True)
    rows = np.arange(len(person))
    owns = sparse.csr_array((np.ones(len(rows), dtype=bool), (number, rows)), shape=(len(people), len(rows)))
    counts = (owns @ (matrix.values != 0)).sum(axis=0)
    return sorted(name for name, count in zip(matrix.names, counts, strict=True) if count > MOST_HIDDEN)


def _timing(days_before: Indices, offsets: Indices) -> Indices:
    """The bands of each visit's distance from the index date and from the visit before."""
    gap = np.searchsorted(BAND_STARTS, np.roll(days_before, 1) - days_before, side="right")
    gap[offsets[:-1][np.diff(offsets) > 0]] = NO_BAND
    recency = np.searchsorted(BAND_STARTS, days_before, side="right")
    return np.stack([recency, NO_BAND + 1 + gap], axis=1).astype(np.int8)


def _is_number(name: str) -> bool:
    return name in ("age", "stay:days") or name.startswith(("count:", "since:", "value:"))


def _flag_of(features: Matrix, name: str) -> str | None:
    flag = name.replace("value:", "measured:", 1)
    return flag if name.startswith("value:") and flag in features.names else None


def _numbers(features: Matrix, name: str) -> tuple[Floats, np.ndarray]:
    """A feature on a scale without a long tail, and which rows have it."""
    raw = features.column(name)
    flag = _flag_of(features, name)
    present = (features.column(flag) if flag else raw) != 0
    if name == "age":
        return raw, present
    if name.startswith("since:"):  # as closeness, so that "never" is the far end of the scale
        return present * np.log1p(365 / np.maximum(raw, 1)), present
    return np.sign(raw) * np.log1p(np.abs(raw)), present


def _scale(name: str, numbers: Floats, present: np.ndarray) -> tuple[float, float]:
    if name == "age" or name.startswith("value:"):
        return float(numbers[present].mean()), max(float(numbers[present].std()), 0.01)
    # None is a true zero here. The floor keeps a rare count on the scale of a flag.
    return 0.0, max(float(numbers.std()), 0.5)
