"""Which groups of different schemes name much the same condition."""

from collections import Counter, defaultdict
from functools import cache

from admitrisk.codes.tables import compiled

LEAST_SHARE = 0.4


def kindred(tag: str) -> str:
    """The CCS category that holds most of an HCC or Charlson group's codes, or else the tag itself."""
    return _categories().get(tag, tag) if tag.startswith(("hcc:", "charlson:")) else tag


@cache
def _categories() -> dict[str, str]:
    shared: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for groups, codes in Counter(compiled("icd10_diagnoses").values()).items():
        tags = groups.split()
        for category in (tag for tag in tags if tag.startswith("ccs:")):
            for tag in tags:
                shared[tag][category] += codes
    tops = {tag: (*counts.most_common(1)[0], counts.total()) for tag, counts in shared.items()}
    return {tag: category for tag, (category, codes, total) in tops.items() if codes >= LEAST_SHARE * total}
