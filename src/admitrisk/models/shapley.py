"""The contributions that LightGBM's `pred_contrib` gives (Lundberg 2020), at a small part of its cost.

A small tree can treat a row in only a few ways, one for each pattern of answers to its questions. So its contributions
are worked out once per pattern, and looked up for each row.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from admitrisk.features.inputs import Floats, Indices

MOST_LEAVES = 16  # so that a pattern fits in sixteen bits


@dataclass(frozen=True)
class Tree:
    questions: list[tuple[int, int]]  # a feature, and the highest code that goes left
    features: list[int]  # each once
    values: Floats  # of the leaves
    # By leaf and feature: the questions on the way there as bits, the answers that lead there, and the share of
    # training rows that gave them.
    asked: Indices
    answers: Indices
    shares: Floats

    @classmethod
    def of(cls, root: dict[str, Any]) -> Self:
        """From a `tree_structure` of LightGBM's `dump_model`."""
        questions: list[tuple[int, int]] = []
        leaves: list[tuple[float, list[tuple[int, int, float]]]] = []

        def walk(node: dict[str, Any], path: list[tuple[int, int, float]]) -> None:
            if "leaf_value" in node:
                leaves.append((node["leaf_value"], path))
                return
            number = len(questions)
            questions.append((node["split_feature"], int(node["threshold"])))
            for answer, child in enumerate((node["left_child"], node["right_child"])):
                rows = child.get("internal_count", child.get("leaf_count"))
                walk(child, [*path, (number, answer, rows / node["internal_count"])])

        walk(root, [])
        features = sorted({feature for feature, _ in questions})
        shape = (len(leaves), len(features))
        asked, answers, shares = np.zeros(shape, dtype=np.intp), np.zeros(shape, dtype=np.intp), np.ones(shape)
        for leaf, (_, path) in enumerate(leaves):
            for number, answer, share in path:
                cell = leaf, features.index(questions[number][0])
                asked[cell] |= 1 << number
                answers[cell] |= answer << number
                shares[cell] *= share
        return cls(questions, features, np.array([value for value, _ in leaves]), asked, answers, shares)

    def add_contributions(self, codes: NDArray[np.uint8], totals: NDArray[np.float32]) -> None:
        """Both arrays have a line for each feature and a column for each row."""
        if not self.questions:
            return
        bits = np.zeros(codes.shape[1], dtype=np.uint16)
        for feature, most in reversed(self.questions):
            bits += bits
            bits += codes[feature] > most
        pattern = bits.astype(np.intp)
        table = np.zeros((len(self.features), 1 << len(self.questions)), dtype=np.float32)
        seen = np.flatnonzero(np.bincount(pattern))
        table[:, seen] = self._table(seen)
        for feature, line in zip(self.features, table, strict=True):
            totals[feature] += line.take(pattern, mode="clip")

    def _table(self, patterns: Indices) -> Floats:
        """Shapley values by feature and pattern.

        A leaf's weight is a product over features: 1 or 0 for one that is known, its share for one that is not. The
        Shapley value of such a product is the integral of a polynomial (Owen 1972), which quadrature gives exactly.
        """
        gap = ((patterns & self.asked[..., None]) == self.answers[..., None]) - self.shares[..., None]
        table = np.zeros(gap.shape[1:])
        for point, weight in _quadrature(int((self.asked > 0).sum(axis=1).max())):
            factors = self.shares[..., None] + point * gap
            table += np.einsum("lp,lfp->fp", weight * self.values[:, None] * factors.prod(axis=1), gap / factors)
        return table


@cache
def _quadrature(factors: int) -> list[tuple[float, float]]:
    """Points and weights on [0, 1]."""
    points, weights = np.polynomial.legendre.leggauss((factors + 1) // 2)
    return list(zip((points + 1) / 2, weights / 2, strict=True))
