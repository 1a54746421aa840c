"""Keeping counts of 1 to 10 off shared pages, whether read directly or worked out by subtraction.

Blanking a small cell is not enough, because its neighbours and the total give it back. So small cells are merged with
others before anything is computed, and a page is drawn from the merged cells alone.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from admitrisk.evaluation.estimate import Counts, Flags, Floats
from admitrisk.evaluation.ranking import Ranking, running
from admitrisk.evaluation.small_counts import MOST_HIDDEN

FEWEST = MOST_HIDDEN + 1  # zero may be shown too
SMALL = f"<{FEWEST}"


def small(*counts: ArrayLike) -> bool:
    """Whether any of these counts is 1 to 10."""
    return any(_small(np.asarray(count)).any() for count in counts)


def _small(counts: NDArray) -> Flags:
    return (counts > 0) & (counts < FEWEST)


def enough(outcome: ArrayLike) -> bool:
    """Whether there are at least 11 rows of each outcome. With fewer, even a rate or an interval tells how many."""
    happened = np.asarray(outcome, dtype=bool)
    return bool(min(happened.sum(), (~happened).sum()) >= FEWEST)


def count_text(count: int) -> str:
    """A count that stands alone, outside any total."""
    return SMALL if small(count) else f"{count:,}"


def about(count: int) -> str:
    """A count that overlaps exact ones elsewhere, blurred enough that no difference can be pinned to 1 to 10."""
    return "under 50" if count < 50 else f"about {25 * round(count / 25):,}"


def pooled(counts: ArrayLike, start: Flags | None = None) -> Flags:
    """Which lines of a table with a known total must be merged into one line, or all blanked.

    Each line is a count, or several that do not overlap, such as events and non-events. The result is no line, or at
    least two whose sums are not small. If the total is itself small, it is every line.
    """
    cells = np.asarray(counts)
    cells = cells[:, None] if cells.ndim == 1 else cells
    pool = np.asarray(_small(cells).any(axis=1) | (False if start is None else start))
    while pool.any() and not pool.all() and small(total := cells[pool].sum(axis=0)):
        short = cells[:, _small(total).argmax()]
        helpful = np.flatnonzero(~pool & (short > 0))
        if len(helpful) == 0:
            return np.ones(len(cells), dtype=bool)
        pool[helpful[short[helpful].argmin()]] = True
    return pool


def merge_steps(steps: Sequence[tuple[str, int]]) -> list[tuple[list[str], int]]:
    """Join each small step of a sequence to the next that has rows, so that running totals stay safe too.

    A small step remains only if all the steps together are small.
    """
    merged: list[tuple[list[str], int]] = []
    for name, count in steps:
        if merged and small(merged[-1][1]):
            merged[-1] = ([*merged[-1][0], name] if count else merged[-1][0], merged[-1][1] + count)
        else:
            merged.append(([name], count))
    earlier = [i for i, (_, count) in enumerate(merged[:-1]) if count]
    if earlier and small(merged[-1][1]):
        (names, count), last = merged.pop(), earlier[-1]
        merged[last] = (merged[last][0] + names, merged[last][1] + count)
    return merged


@dataclass(frozen=True)
class Bands:
    """The only places where a page may cut the ranked rows. Entry i describes the list of risks >= `thresholds[i]`.

    Between any two cuts, events and non-events are each none or at least 11. Curves, deciles, yields and tiers all
    draw on the same cuts, so no difference within or between them is small. The first entry is the empty list and
    the last is everyone.
    """

    thresholds: Floats
    listed: Counts
    found: Counts
    expected: Floats  # the sum of the listed risks

    @classmethod
    def cut(cls, ranking: Ranking, wanted: Iterable[float]) -> Self:
        """Take each wanted threshold in turn, unless it comes too close to one already taken."""
        listed, found = running(ranking.rows), running(ranking.events)
        taken = {0: np.inf, len(ranking.risk): -np.inf}
        for threshold in wanted:
            reach = int(ranking.reach(threshold))
            if reach not in taken:
                trio = [max(i for i in taken if i < reach), reach, min(i for i in taken if i > reach)]
                if not small(np.diff(found[trio]), np.diff(listed[trio] - found[trio])):
                    taken[reach] = threshold
        cuts = sorted(taken)
        expected = np.concatenate([[0], np.cumsum(ranking.rows * ranking.risk)])
        return cls(np.array([taken[i] for i in cuts]), listed[cuts], found[cuts], expected[cuts])

    def near(self, sizes: ArrayLike, within: float = 0) -> list[int]:
        """The cuts closest to these list sizes, leaving out any that miss by more than the share `within`."""
        pairs = ((int(np.abs(self.listed - size).argmin()), size) for size in np.atleast_1d(sizes))
        return sorted({i for i, size in pairs if abs(self.listed[i] - size) <= within * size + 0.5})

    def of(self, risk: Floats) -> Counts:
        """Each row's band, from 0 for the highest."""
        return np.searchsorted(-self.thresholds[1:], -risk)


class Ledger:
    """Every breakdown of one set of rows that a page has shown, each cell split in two by `split`.

    Breakdowns that are safe alone can give each other away: a region less its one large clinic is the small clinic.
    So each new one is checked against every earlier one, and merged until no such remainder is small.
    """

    def __init__(self, split: Flags) -> None:
        self._sides = np.flatnonzero(split), np.flatnonzero(~split)
        self._seam = -(-len(self._sides[0]) // 64)
        self._shown: list[tuple[NDArray[np.uint64], Counts]] = []  # each cell's rows as bits, and its two counts

    def admit(self, codes: NDArray, unnamed: Flags | None = None) -> Flags:
        """Record a breakdown, given each row's level from 0, and return the levels to be shown as one.

        Levels marked `unnamed` are always among them. If all levels come back, the breakdown cannot be shown.
        """
        levels = int(codes.max(initial=0)) + 1 if unnamed is None else len(unnamed)
        bits = self._bits(codes, levels)
        counts = self._count(bits)
        crossings = [self._cross(bits, *earlier) for earlier in self._shown]
        pool = pooled(counts, unnamed)
        while not pool.all():
            leak = _first_leak(_merge(cross, pool) for cross in crossings)
            if leak is None:
                union = np.bitwise_or.reduce(bits[pool], keepdims=True)
                self._shown.append((np.concatenate([bits[~pool], union]), _merge(counts, pool)))
                break
            alone, blamed = np.flatnonzero(~pool), leak.blamed[:-1]
            choices = alone[blamed] if blamed.any() else alone
            pool[choices[counts[choices].sum(axis=1).argmin()]] = True
        return pool

    def admit_bands(self, bands: Bands, risk: Floats) -> Bands:
        """Record a score's bands, less any cuts that must go. Only neighbours merge, so a curve keeps its shape."""
        starts = np.arange(len(bands.listed) - 1)
        bits = self._bits(bands.of(risk), len(starts))
        crossings = [self._cross(bits, *earlier) for earlier in self._shown]
        while len(starts) > 1 and (leak := _first_leak(np.add.reduceat(cross, starts) for cross in crossings)):
            edges = np.flatnonzero(leak.nested[1:] != leak.nested[:-1]) + 1
            ends = bands.listed[[*starts, -1]]
            starts = np.delete(starts, edges[(ends[edges + 1] - ends[edges - 1]).argmin()] if len(edges) else 1)
        merged = np.bitwise_or.reduceat(bits, starts)
        self._shown.append((merged, self._count(merged)))
        kept = [*starts, -1]
        return Bands(bands.thresholds[kept], bands.listed[kept], bands.found[kept], bands.expected[kept])

    def _bits(self, codes: NDArray, levels: int) -> NDArray[np.uint64]:
        sides = [np.pad(codes[side].astype(np.int16), (0, -len(side) % 64), constant_values=-1) for side in self._sides]
        padded = np.concatenate(sides)
        return np.stack([np.packbits(padded == level).view(np.uint64) for level in range(levels)])

    def _count(self, bits: NDArray[np.uint64]) -> Counts:
        ones = np.bitwise_count(bits)
        return np.stack(
            [part.sum(axis=1, dtype=np.int64) for part in (ones[:, : self._seam], ones[:, self._seam :])], 1
        )

    def _cross(self, bits: NDArray[np.uint64], earlier: NDArray[np.uint64], totals: Counts) -> Counts:
        """Counts by new level, earlier cell and side."""
        others = [self._count(earlier & level) for level in bits[1:]]
        return np.stack([totals - sum(others), *others])


def _merge(counts: Counts, pool: Flags) -> Counts:
    """The levels that stand alone, then the pool, which may be empty."""
    return np.concatenate([counts[~pool], counts[pool].sum(axis=0, keepdims=True)])


class _Leak(NamedTuple):
    """Both fields mark cells of the new breakdown."""

    nested: Flags  # those whose sum lies inside, or around, a sum of earlier cells
    blamed: Flags  # those that share rows with the smaller of the two ways to see it


def _first_leak(crossings: Iterable[Counts]) -> _Leak | None:
    """Look for cells of one breakdown that lie inside cells of another and leave a small remainder."""
    for cross in crossings:
        flipped = cross.shape[0] > cross.shape[1]
        table = cross.transpose(1, 0, 2) if flipped else cross
        unions = _unions(len(table))
        inside = (unions @ table.reshape(len(table), -1)).reshape(len(unions), -1, 2)
        touched = inside.sum(axis=2) > 0
        remainders = ((table.sum(axis=0) - inside) * touched[:, :, None]).sum(axis=1)
        for i in np.flatnonzero(_small(remainders).any(axis=1)):
            sizes, inner, outer = table.sum(axis=2), unions[i] > 0, touched[i]
            # The remainder is also what the outer set's complement leaves of the inner's.
            region = sizes * outer if sizes[:, outer].sum() <= sizes[~inner].sum() else sizes * ~inner[:, None]
            return _Leak(outer if flipped else inner, region.sum(axis=0 if flipped else 1) > 0)
    return None


@cache
def _unions(cells: int) -> Floats:
    """Every set of up to 12 cells; for more, the sets of one or two, the runs from the first, and their complements."""
    if cells <= 12:
        return np.array(list(product((0.0, 1.0), repeat=cells)))
    each = np.eye(cells)
    few = np.vstack([each, np.tri(cells), [each[i] + each[j] for i, j in combinations(range(cells), 2)]])
    return np.vstack([few, 1 - few])
