"""Whether a store holds the people that a model learnt from, told without keeping any of them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from admitrisk.workflows.splits import digest_words
from admitrisk.workflows.study import Study

PEOPLE_PER_BUCKET = 20  # so many that one person's presence cannot be read from the sum
FEWEST_BUCKETS, MOST_BUCKETS = 32, 4096


@dataclass(frozen=True)
class Population:
    """A store's id, and a count sketch of its people that recognises a rebuilt, grown or partial copy of it."""

    store_id: str
    sketch: str  # one character a bucket: the sign of its people's sum of hashed +1 and -1

    @classmethod
    def of(cls, study: Study) -> Self:
        digests = _digests(study)
        buckets = int(np.clip(len(digests) // PEOPLE_PER_BUCKET, FEWEST_BUCKETS, MOST_BUCKETS))
        return cls(study.store.manifest.id, "".join(np.where(_sums(digests, buckets) > 0, "+", "-")))

    def is_in(self, study: Study) -> bool:
        if study.store.manifest.id == self.store_id:
            return True
        sums = _sums(_digests(study), len(self.sketch))
        signs = np.where(np.array(list(self.sketch)) == "+", 1, -1)
        # Among unrelated people this is a standard normal score.
        return bool(sums @ signs > 3.5 * np.linalg.norm(sums))


def _digests(study: Study) -> np.ndarray:
    # With the birth date, two sites that both number their patients from 1 do not look alike.
    found = study.engine.fetch("SELECT md5(person_id || '/' || CAST(birth_date AS VARCHAR)) FROM persons")
    return digest_words(found[0])


def _sums(digests: np.ndarray, buckets: int) -> np.ndarray:
    return np.bincount(digests[:, 0] % buckets, weights=digests[:, 1] % 2 * 2 - 1, minlength=buckets)
