"""How few people are too few to describe in a model or a report, which may both be shared."""

import numpy as np
from numpy.typing import ArrayLike

MOST_HIDDEN = 10  # CMS's cell size policy: no count of 1 to 10, and nothing learnt from so few people


def safe_rows(person: ArrayLike) -> int:
    """Any set of this many rows belongs to more than `MOST_HIDDEN` people. `person` numbers each row's from 0."""
    return int(np.sort(np.bincount(np.asarray(person)))[-MOST_HIDDEN:].sum()) + 1
