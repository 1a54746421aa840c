"""The terms of the model that raise each row's risk the most."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from admitrisk.features.catalogue import feature
from admitrisk.features.inputs import Matrix
from admitrisk.store.gate import ACUTE

# Less than this in log-odds is not worth a reader's time. Nor is less than a share of the row's strongest topic, even
# if that one is masked or is only context, as age is: what is left over must not look like the cause.
LEAST_CONTRIBUTION, LEAST_SHARE = 0.05, 0.15
PARTS = 3  # topics that may later prove to be one condition, and so reach those limits only together
ADULT = 18  # years. Reference ranges and classes of BMI do not hold for children
COUNTED = ("hcc", "ccs", "dx", "charlson", "recent", "repeated", "treated", "drug", "px")


def strongest(contributions: Matrix, features: Matrix) -> pd.DataFrame:
    """Each row's topics that may be reasons: row, feature, value, contribution, `care`, and the row's `strongest`.

    Features on one topic, such as three measures of admissions, make one reason. It counts only if together they raise
    the risk. The strongest of them that is worth saying, and raises the risk itself, speaks for it.
    """
    contributions = _shared_out(contributions, features)
    names, values, count = contributions.names, contributions.values, contributions.values.shape[0]
    declared = [feature(name) for name in names]
    topics, kinds = pd.factorize(pd.Index([each.topic for each in declared], dtype="str"))
    by_topic = values @ sparse.csr_array(
        (np.ones(len(names)), (np.arange(len(names)), topics)), (len(names), len(kinds))
    )
    by_topic.sort_indices()
    most = np.zeros(count)
    np.maximum.at(most, np.repeat(np.arange(count), np.diff(by_topic.indptr)), by_topic.data)
    speaks = np.array([bool(each.is_reason) for each in declared], dtype=bool)
    raising = np.flatnonzero((values.data > 0) & speaks[values.indices])
    row, column = np.repeat(np.arange(count), np.diff(values.indptr))[raising], values.indices[raising]
    found = pd.DataFrame({"row": row, "column": column, "topic": topics[column], "own": values.data[raising]})
    found = found.assign(contribution=_at(by_topic, row, topics[column]), strongest=most[row])
    found["care"] = np.array([each.topic in ACUTE for each in declared], dtype=bool)[column]
    found = found[found["contribution"] * PARTS >= least(found["strongest"], found["care"])]
    row, column = found["row"].to_numpy(), found["column"].to_numpy()
    found["value"] = _at(features.select(names).values, row, column)
    alike = found.groupby(["column", "value"], sort=False)
    notable = np.array([declared[c].is_reason_at(value) for c, value in alike.size().index], dtype=bool)
    ranged = np.array([each.topic == "bmi" or (each.subject or "").startswith("lab:") for each in declared], dtype=bool)
    child = features.column("age") < (ADULT if "age" in features.names else 0)
    found = found[notable[alike.ngroup()] & ~(ranged[column] & child[row])]
    found = found.take(np.lexsort([-found["own"], found["row"]]))
    found = found[~(found["row"] * len(kinds) + found["topic"]).duplicated()]
    found["feature"] = pd.Categorical.from_codes(found["column"], pd.Index(list(names), dtype="str"))
    return found.drop(columns=["column", "topic", "own"])


def least(strongest: pd.Series | np.ndarray, care: pd.Series) -> pd.Series:
    """The contribution that a reason needs. Recent `care` in hospital is worth knowing of beside anything."""
    return (~care * strongest * LEAST_SHARE).clip(lower=LEAST_CONTRIBUTION)


def _shared_out(contributions: Matrix, features: Matrix) -> Matrix:
    """Give what a count of conditions, drugs or procedures adds to those counted, in equal parts.

    "Heart failure" tells a nurse more than "5 serious conditions".
    """
    counts = [f"count:{kind}" for kind in COUNTED]
    counted = [name for name in features.names if name.partition(":")[0] in COUNTED]
    names = sorted({*contributions.names, *counted} - {*counts})
    members = features.select(counted).values
    kind = np.array([COUNTED.index(name.partition(":")[0]) for name in counted], dtype=np.intp)
    whole = contributions.select(counts).values.toarray().ravel()
    place = np.repeat(np.arange(members.shape[0]), np.diff(members.indptr)) * len(COUNTED) + kind[members.indices]
    members.data = whole[place] / np.bincount(place)[place]
    return Matrix(contributions.select(names).values + Matrix(members, counted).select(names).values, names)


def _at(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> NDArray[np.float64]:
    return np.asarray(matrix[rows, columns], dtype=np.float64) if len(rows) else np.zeros(0)
