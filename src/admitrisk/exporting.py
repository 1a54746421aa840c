"""`export`: the store's data for other tools, in a folder that is written whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib import import_module
from pathlib import Path
from typing import Unpack

import duckdb

from admitrisk.errors import InputError
from admitrisk.sources.exported import MARKER, WRITER
from admitrisk.store import DEFAULT_STORE, Store
from admitrisk.workflows.asking import Asking
from admitrisk.workflows.export import Request, Written
from admitrisk.worklist import audit, database

# Each format's module has `write(folder: Path, request: Request) -> Written`, which fills an empty folder.
FORMATS = {
    "tables": "workflows.export_tables",
    "meds": "workflows.export_meds",
    "fhir": "worklist.fhir",
}


@dataclass(frozen=True)
class ExportResult:
    format: str
    out: Path
    rows: dict[str, int]  # written, per table
    masked: dict[str, int] | None  # left out as sensitive, per table; None for a whole copy
    notes: list[str]
    simulated: bool


def export(
    format: str,
    *,
    out: str | Path,
    store: str | Path = DEFAULT_STORE,
    unmask: bool = False,
    model: str | Path | None = None,
    **asking: Unpack[Asking],
) -> ExportResult:
    """Write the store as `tables` or `meds`. Sensitive conditions are left out unless `unmask`.

    `model` adds that model's labels and predictions to `meds`, for the rows that `evaluate` would choose.
    """
    name = format.strip().lower()
    if name not in FORMATS:
        raise InputError(f'There is no export format "{format}". Choose from {", ".join(FORMATS)}.')
    request, out = Request(Store(store), unmask, Path(model) if model else None, asking), Path(out)
    with _whole_folder(out) as draft:
        written: Written = import_module(f"admitrisk.{FORMATS[name]}").write(draft, request)
        with database.opened(request.store.path) as db:
            audit.record(db, audit.operator(), f"export {name}", f"{sum(written.rows.values())} rows", unmasked=unmask)
        notes = list(dict.fromkeys([*request.store.notes, *written.notes]))
        result = ExportResult(name, out, written.rows, written.masked, notes, request.store.simulated)
        about = {key: value for key, value in asdict(result).items() if key not in ("out", "masked")}
        marker = {"written_by": WRITER, **about, "masked": written.masked is not None, "files": _files(draft)}
        (draft / MARKER).write_text(json.dumps(marker, indent=1), encoding="utf-8")
    return result


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())


def _require_replaceable(out: Path) -> None:
    """Only an empty folder may be replaced, or an earlier export to which nothing has been added."""
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a new or empty folder.")
    try:
        marker = json.loads((out / MARKER).read_bytes())
        ours = {MARKER, *marker["files"]} if marker["written_by"] == WRITER else set()
    except (OSError, ValueError, KeyError, TypeError):
        ours = set()
    others = (path for path in out.rglob("*") if not path.is_dir() and path.relative_to(out).as_posix() not in ours)
    if other := next(others, None):
        raise InputError(f"{out} holds other files, such as {other.name}. Give --out a new or empty folder.")


@contextmanager
def _whole_folder(out: Path) -> Iterator[Path]:
    """Yield a private folder beside `out`, which takes its place once the block has finished."""
    target = out.resolve()
    try:
        _require_replaceable(out)
        if Path.cwd().is_relative_to(target):
            raise InputError(f"{out} is the folder that you are in, which an export would replace. Name a new one.")
        target.parent.mkdir(parents=True, exist_ok=True)
        work = Path(tempfile.mkdtemp(dir=target.parent, prefix=f".{target.name[:40]}-"))
        draft, earlier = work / "new", work / "old"
        try:
            draft.mkdir()
            yield draft
            for path in [draft, *draft.rglob("*")]:
                path.chmod(0o700 if path.is_dir() else 0o600)
            _require_replaceable(out)
            if target.exists():
                target.rename(earlier)
            draft.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
            shutil.rmtree(work, ignore_errors=True)
    except (OSError, duckdb.IOException) as error:
        raise InputError(f"Cannot write {out}: {getattr(error, 'strerror', None) or error}.") from error
