"""CSV in which a user's text stays text."""

from pathlib import Path
from typing import TYPE_CHECKING

from admitrisk.files.private import private_file

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run as a formula. A plain signed number, such as a MIMIC person id, is safe and stays.
FORMULA = r"^(?![+-]\d+(?:\.\d+)?$)(?=[=+\-@\t\r])"


def spreadsheet_safe(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Put an apostrophe before each header and text cell that a spreadsheet would run."""
    import pandas as pd

    safe = frame.copy()
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) in ("string", "categorical"):
            text = column.astype("string")
            risky = text.str.match(r"[=+\-@\t\r]", na=False)
            safe[name] = text.mask(risky, text[risky].str.replace(FORMULA, "'", regex=True)) if risky.any() else text
    safe.columns = pd.Index([str(name) for name in frame.columns], dtype=object).str.replace(FORMULA, "'", regex=True)
    return safe


def write_csv(frame: "pd.DataFrame", path: Path) -> None:
    with private_file(path) as draft:
        spreadsheet_safe(frame).to_csv(draft, index=False, lineterminator="\n")
