"""Building the sparse feature matrix."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from admitrisk.cohorts.question import OwnFeature
from admitrisk.features import own_features
from admitrisk.features.catalogue import feature
from admitrisk.features.families import FAMILIES
from admitrisk.features.families.family import FeatureScope
from admitrisk.features.inputs import Matrix, assemble


def build_matrix(scope: FeatureScope, count: int, own: Mapping[str, OwnFeature], *, keep: bool = False) -> Matrix:
    """The features of a scope's rows, whose row_id runs from 0 to `count`. `keep` leaves its working tables."""
    with scope.records.engine.joins_as_written():
        matrix = assemble(_pieces(scope, own, keep), count)
    if undeclared := [name for name in matrix.names if feature(name).source == "unknown"]:
        raise ValueError(f"No family's FEATURES declares {undeclared[0]}")
    return matrix


def _pieces(scope: FeatureScope, own: Mapping[str, OwnFeature], keep: bool) -> Iterator[pa.Table]:
    engine = scope.records.engine
    yield from own_features.pieces(scope, own)
    for family in FAMILIES:
        if sql := family.features(scope):
            yield engine.fetch(f"SELECT CAST(row_id AS INTEGER), feature, CAST(value AS FLOAT) FROM ({sql}) f")
    if not keep:
        scope.free()
