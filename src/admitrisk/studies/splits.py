"""Splitting by person. It rests on the MD5 of each id, so it is the same on every run, engine and row order."""

import binascii
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from admitrisk.errors import InputError
from admitrisk.evaluation.small_counts import MOST_HIDDEN
from admitrisk.features.inputs import Floats, Indices

MOST_FOLDS = 20
FEWEST_TRAINING_EVENTS = 20
FEWEST_TRAINING_PEOPLE = MOST_HIDDEN + 1  # with an event; a model of fewer would describe them
FEWEST_TEST_EVENTS = 5


def words(rows: pd.DataFrame) -> NDArray[np.int64]:
    """Each row's digest as four numbers: one each for inner splits, sampling people, sampling rows and replays."""
    return digest_words(pa.array(rows["digest"]))


def digest_words(digests: pa.Array | pa.ChunkedArray) -> NDArray[np.int64]:
    joined = pa.chunked_array(digests if isinstance(digests, pa.ChunkedArray) else [digests]).cast(pa.binary(32))
    text = b"".join(chunk.buffers()[1][32 * chunk.offset :][: 32 * len(chunk)] for chunk in joined.chunks if len(chunk))
    return np.frombuffer(binascii.a2b_hex(text), ">u4").reshape(-1, 4).astype(np.int64)


def fold_of(rows: pd.DataFrame, folds: int) -> NDArray[np.int64]:
    """The digest, as one number, modulo `folds`."""
    fold = np.zeros(len(rows), dtype=np.int64)
    for word in words(rows).T:
        fold = ((fold << 32) + word) % folds
    return fold


def draws(rows: pd.DataFrame) -> Floats:
    return words(rows)[:, 0] / 2**32


def is_held_out(rows: pd.DataFrame) -> NDArray[np.bool_]:
    return fold_of(rows, 5) == 0


@dataclass(frozen=True)
class Split:
    folds: int | None
    parts: list[tuple[Indices, Indices]]  # training rows and test rows
    training: Indices  # the rows that the saved model learns from
    tested: Indices  # every row that gets a prediction from a model that never saw its person

    @property
    def method(self) -> str:
        if self.folds:
            return (
                f"People were split into {self.folds} groups, or folds. Each fold's risks came from a model built "
                "without it, and the folds were then brought to one level."
            )
        return "One person in five was held out for the test. Nothing was learnt from those people."


def check_folds(folds: int | None) -> None:
    if folds is not None and not 2 <= folds <= MOST_FOLDS:
        raise InputError(f"--folds must be from 2 to {MOST_FOLDS}, not {folds}.")


def split(rows: pd.DataFrame, folds: int | None) -> Split:
    """80/20, or `folds` folds. Too few events on either side is a refusal."""
    fold = fold_of(rows, folds or 5)
    parts = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(folds or 1)]
    everyone = np.arange(len(rows))
    training, tested = (everyone, everyone) if folds else parts[0]
    for learning, _ in parts:
        if lack := shortage(rows.iloc[learning]):
            raise InputError(f"{lack} Load more people or history, add index dates, or lengthen --horizon.")
    outcome = rows["outcome"].to_numpy()[tested]
    if min(outcome.sum(), (1 - outcome).sum()) < FEWEST_TEST_EVENTS:
        raise InputError(
            f"Too few events to validate on: the held-out people have {outcome.sum()} in {len(outcome):,} rows, and at "
            f"least {FEWEST_TEST_EVENTS} events and non-events are needed. Use --folds 5 to test on everyone."
        )
    return Split(folds, [part for part in parts if len(part[1])], training, tested)


def shortage(rows: pd.DataFrame) -> str | None:
    """Why these rows are too few to learn from, if they are."""
    happened = rows["outcome"] == 1
    events, people = int(happened.sum()), rows["person_id"][happened].nunique()
    if min(events, len(rows) - events) >= FEWEST_TRAINING_EVENTS and people >= FEWEST_TRAINING_PEOPLE:
        return None
    return (
        f"Too few events to fit a model: the {len(rows):,} training rows have {events:,} events in {people:,} people. "
        f"It takes {FEWEST_TRAINING_EVENTS} events, in {FEWEST_TRAINING_PEOPLE} people, and as many non-events."
    )
