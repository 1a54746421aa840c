"""Keep what a user of this release would have stored, from simulated data: `python tests/released/make.py NAME`.

Run it once for each new format version, and never again for an old one.
"""

import shutil
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import pandas as pd

import admitrisk

MODELS = ("paper", "logistic", "ensemble", "content")

folder = Path(__file__).parent / sys.argv[1]
store = folder / "store"
folder.mkdir()
with tempfile.TemporaryDirectory() as scratch:
    admitrisk.simulate(scratch, 400, 3, end=date(2025, 6, 30))
    admitrisk.load(scratch, store=store)
    Path(scratch, "statuses.csv").write_text(
        "person_id,status,owner,note\nP000002,enrolled,North team,Home visit booked\n"
    )
    for name in MODELS:
        options = (
            {"most_trees": 10} if name == "ensemble" else {"inference": 8, "hidden": 8} if name == "content" else {}
        )
        admitrisk.train("hospitalization", model=name, options=options, folds=2, store=store, out=folder / name)
        (folder / name / "report.html").unlink()
        shutil.rmtree(folder / name / "tables")
    lists = {name: admitrisk.score(folder / name, store=store, as_of="2025-06-01") for name in MODELS}
    subprocess.run(
        [sys.executable, "-m", "admitrisk", "outreach", "import", Path(scratch, "statuses.csv"), "--store", store],
        check=True,
    )
pd.DataFrame({name: listed.set_index("person_id")["risk"] for name, listed in lists.items()}).to_csv(
    folder / "risks.csv"
)
for lock in store.rglob("*.lock"):
    lock.unlink()
