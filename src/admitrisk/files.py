"""Writing files that hold patients: whole or not at all, for their owner only, and with text that stays text."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from admitrisk.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# What a spreadsheet would run as a formula. A plain signed number, such as a MIMIC person id, is safe and stays.
FORMULA = r"^(?![+-]\d+(?:\.\d+)?$)(?=[=+\-@\t\r])"


def private_folder(path: Path) -> Path:
    """Create a folder that only its owner can enter. One that exists keeps its mode."""
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create the folder {path}: {error.strerror}.") from error
    return path


@contextmanager
def private_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which takes its place once the block has finished."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=f"-{path.name}")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    os.close(handle)
    draft = Path(name)
    try:
        yield draft
        draft.chmod(0o600)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def spreadsheet_safe(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Put an apostrophe before each header and text cell that a spreadsheet would run."""
    import pandas as pd

    safe = frame.copy()
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) in ("string", "categorical"):
            text = column.astype("string")
            risky = text.str.match(r"[=+\-@\t\r]", na=False)
            safe[name] = text.mask(risky, text[risky].str.replace(FORMULA, "'", regex=True))
    safe.columns = pd.Index([str(name) for name in frame.columns], dtype=object).str.replace(FORMULA, "'", regex=True)
    return safe


def write_csv(frame: "pd.DataFrame", path: Path) -> None:
    with private_file(path) as draft:
        spreadsheet_safe(frame).to_csv(draft, index=False, lineterminator="\n")
