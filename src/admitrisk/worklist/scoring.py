"""`score`: the ranked list."""

from datetime import date, timedelta
from pathlib import Path

import pandas as pd

from admitrisk import progress
from admitrisk.evaluation import tier_names
from admitrisk.files import write_csv
from admitrisk.questions.question import READMISSION, Day, day_of
from admitrisk.store import DEFAULT_STORE
from admitrisk.workflows.risks import risks
from admitrisk.workflows.saved import SavedModel


def score(
    model: str | Path,
    *,
    store: str | Path = DEFAULT_STORE,
    as_of: Day | None = None,
    out: str | Path | None = None,
    unmask: bool = False,
    force: bool = False,
    memory: str | None = None,
) -> pd.DataFrame:
    """Rank everyone eligible on `as_of`, by default tomorrow."""
    day = day_of("--as-of", as_of) if as_of else date.today() + timedelta(1)
    saved = SavedModel.open(model)
    with saved.study(store, memory=memory) as study:
        rows = risks(study, saved, day, unmask=unmask).rows
        simulated = study.store.simulated
    rows = rows.sort_values(["risk", "person_id"], ascending=[False, True], ignore_index=True)
    listed = rows[["person_id", "risk", "reasons"]].assign(
        tier=tier_names(rows["risk"], saved.card.tiers), no_claims=rows["no_claims"], as_of=day, model=saved.id
    )
    listed.insert(0, "rank", listed.index + 1)
    listed["notice"] = "Simulated data." if simulated else ""
    if listed.empty and saved.card.question.name == READMISSION:
        progress.warn("The list is empty: no recent discharge is known yet. Claims arrive months after discharge.")
    if out:
        write_csv(listed, Path(out))
    return listed
