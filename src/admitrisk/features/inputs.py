"""What a model sees of each row. Nothing here names a person."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

Indices = NDArray[np.integer]
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Matrix:
    """A sparse matrix whose columns have stable names, such as `hcc:130`."""

    values: sparse.csr_array
    names: Sequence[str]

    def take(self, rows: Indices) -> "Matrix":
        return Matrix(self.values[rows], self.names)

    def select(self, names: Sequence[str]) -> "Matrix":
        """Exactly these columns in this order. One that is absent is zero, so unseen codes shift nothing."""
        place = {name: i for i, name in enumerate(names)}
        target = np.array([place.get(name, -1) for name in self.names], dtype=np.int32)
        present = np.flatnonzero(target >= 0)
        some = self.values[:, present]
        shape = (self.values.shape[0], len(names))
        values = sparse.csr_array((some.data, target[present][some.indices], some.indptr), shape=shape)
        values.sort_indices()
        return Matrix(values, list(names))

    def column(self, name: str) -> Floats:
        if name not in self.names:
            return np.zeros(self.values.shape[0])
        return self.values[:, [self.names.index(name)]].toarray().ravel().astype(np.float64)


@dataclass(frozen=True)
class Sequences:
    """Each row's visits in service order. Row i owns `visits[offsets[i]:offsets[i + 1]]`, which may be none."""

    visits: Matrix  # one binary row a visit, one column a token
    offsets: NDArray[np.int64]
    days_before: NDArray[np.int32]  # from each visit to its row's index date, at least 1

    def take(self, rows: Indices) -> "Sequences":
        lengths = np.diff(self.offsets)[rows]
        offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
        picked = np.repeat(self.offsets[rows] - offsets[:-1], lengths) + np.arange(offsets[-1])
        return Sequences(self.visits.take(picked), offsets, self.days_before[picked])


@dataclass(frozen=True)
class Inputs:
    features: Matrix
    person: NDArray[np.int64]  # equal for the rows of one person
    # Uniform on [0, 1), fixed per person and independent of the test split. Inner splits for tuning, early stopping
    # and calibration cut on it, so they too are by person and the same on every run.
    draw: Floats
    sequences: Sequences | None = None
    weight: Floats | None = None  # how many rows each stands for, where rows were sampled

    def __len__(self) -> int:
        return len(self.person)

    def take(self, rows: Indices) -> Self:
        sequences = self.sequences.take(rows) if self.sequences else None
        return replace(
            self,
            features=self.features.take(rows),
            person=self.person[rows],
            draw=self.draw[rows],
            sequences=sequences,
            weight=None if self.weight is None else self.weight[rows],
        )


def assemble(pieces: Iterable[pa.Table], count: int) -> Matrix:
    """From tables of row number, name and value. Columns are in name order, so the result ignores the rows' order."""
    columns: dict[str, int] = {}
    rows, places, values = [], [], []
    for piece in pieces:
        coded = piece.column(1).dictionary_encode().combine_chunks()
        names = coded.dictionary
        place = np.array([columns.setdefault(name, len(columns)) for name in names.to_pylist()], dtype=np.int32)
        rows.append(piece.column(0).to_numpy())
        places.append(place[coded.indices.to_numpy()])
        values.append(piece.column(2).to_numpy())
        del piece, coded
        pa.default_memory_pool().release_unused()
    ordered = sorted(columns)
    rank = np.argsort([columns[name] for name in ordered]).astype(np.int32)
    entries = (np.concatenate(values), (np.concatenate(rows), rank[np.concatenate(places)]))
    del rows, places, values
    pa.default_memory_pool().release_unused()
    return Matrix(sparse.csr_array(entries, shape=(count, len(ordered))), ordered)
