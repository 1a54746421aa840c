"""`phenotypes`."""

from pathlib import Path
from typing import Annotated

import typer

import admitrisk
from admitrisk.cli.common import (
    DEFAULT_STORE,
    JsonOption,
    MemoryOption,
    ModelArgument,
    StoreOption,
    finish,
)


def phenotypes(
    model: ModelArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the page and the tables.")],
    clusters: Annotated[int, typer.Option(metavar="K", help="How many clusters k-means looks for.")] = 20,
    seed: Annotated[int, typer.Option(metavar="S", help="Seeds the clustering and the map.")] = 0,
    store: StoreOption = DEFAULT_STORE,
    memory: MemoryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find patient subgroups and concept embeddings with a CONTENT model."""
    found = admitrisk.phenotypes(model, out=out, store=store, clusters=clusters, seed=seed, memory=memory)
    people, groups = len(found.clusters), found.clusters["cluster"].nunique()
    finish(
        {"people": people, "clusters": groups, "page": found.page, "simulated": found.simulated},
        as_json,
        lines=[f"{people:,} {'simulated ' * found.simulated}people fall into {groups} clusters."],
        wrote=[found.page, *found.files],
        then=f"open {found.page}",
    )
