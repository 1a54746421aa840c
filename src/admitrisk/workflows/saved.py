"""The model folder: `model.json` and plain weight files. It holds no person, so it can be shared."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter
from scipy.special import logit

from admitrisk import progress
from admitrisk.engine.spark_session import Compute
from admitrisk.errors import InputError
from admitrisk.evaluation import Tier
from admitrisk.features.inputs import Floats, Inputs
from admitrisk.models import registry
from admitrisk.models.calibration import Calibration
from admitrisk.models.protocol import Fitting, Model
from admitrisk.questions.question import Period, Question
from admitrisk.reports.evidence import Training
from admitrisk.store import Store
from admitrisk.workflows.lineage import Population
from admitrisk.workflows.profile import Profile
from admitrisk.workflows.study import Study, open_study

FORMAT = 1
CARD = "model.json"
PLANNED_LISTS = "planned-lists"
BASELINE = "baseline"


@dataclass(frozen=True)
class Card:
    """Everything about a model but its weights."""

    model: str
    question: Question
    period: Period
    fitting: Fitting
    folds: int | None  # with folds, the saved model learnt from everyone
    without_sensitive: bool
    trained: date
    outcomes_through: date  # no training outcome lies later
    population: Population
    simulated: bool
    code_tables: dict[str, str]
    tiers: list[Tier]
    training: Training
    profile: Profile
    figures: dict[str, Any]  # of the validation
    version: str  # of admitrisk
    recalibration: Calibration | None = None
    recalibrated_on: Population | None = None
    files: dict[str, str] = field(default_factory=dict)  # each weight file's SHA-256
    format: int = FORMAT


@dataclass(frozen=True)
class SavedModel:
    folder: Path
    card: Card
    model: Model

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        card = _read_card(folder)
        for name, digest in card.files.items():
            if not (folder / name).is_file() or _digest(folder / name) != digest:
                raise InputError(f"{folder / name} is missing or has changed. Copy the whole folder again, or retrain.")
        return cls(folder, card, registry.model_class(card.model).load(folder))

    @property
    def id(self) -> str:
        """Equal for two folders exactly when they give the same risks, so a list can name the model that made it."""
        card = self.card
        what = [card.files, asdict(card.question), card.recalibration and asdict(card.recalibration)]
        return hashlib.sha256(json.dumps(what, sort_keys=True).encode()).hexdigest()[:10]

    @property
    def needs_sequences(self) -> bool:
        return registry.needs_sequences(self.card.model)

    def predict(self, inputs: Inputs) -> Floats:
        risk = self.model.predict(inputs)
        return self.card.recalibration.risk(log_odds(risk)) if self.card.recalibration else risk

    def baseline(self) -> Model:
        """Age and prior admissions alone, fitted on the same people."""
        return registry.model_class(BASELINE).load(self.folder / BASELINE)

    @contextmanager
    def study(
        self, store: str | Path | Store, question: Question | None = None, compute: Compute | None = None
    ) -> Iterator[Study]:
        """Open a store with this model's own settings and code lists."""
        lists = self.folder / PLANNED_LISTS if any(name.startswith(PLANNED_LISTS) for name in self.card.files) else None
        with open_study(store, question or self.card.question, lists, compute) as study:
            then, now = self.card.code_tables, study.records.book.versions()
            if changed := sorted(name for name in then.keys() | now.keys() if then.get(name) != now.get(name)):
                progress.warn(
                    f"These code tables differ from those that the model was trained with: {', '.join(changed)}. "
                    "Some codes may fall in other groups. Evaluate the model here, or retrain it."
                )
            yield study


def log_odds(risk: Floats) -> Floats:
    return logit(np.clip(risk, 1e-9, 1 - 1e-9))


def check_folder(folder: Path) -> None:
    """Fail before the long work, not after it, if a result cannot be written here."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write into {folder}: {error.strerror}. Name another folder.") from error


@contextmanager
def weights_draft(folder: Path) -> Iterator[Path]:
    """A place for weight files beside their destination. `publish` moves them in."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".draft") as draft:
        yield Path(draft)


def copy_files(source: Path, names: list[str], target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def publish(draft: Path, card: Card, folder: Path) -> SavedModel:
    """Put the drafted files in place of an earlier model's, and leave anything else in the folder alone."""
    files = {path.relative_to(draft).as_posix(): _digest(path) for path in sorted(draft.rglob("*")) if path.is_file()}
    saved = TypeAdapter(Card).dump_python(card, mode="json") | {"files": files}
    (draft / CARD).write_text(json.dumps(saved, indent=1), encoding="utf-8")
    try:
        stale = _read_card(folder).files.keys() - files.keys()
    except InputError:
        stale = set()
    for name in [*files, CARD]:
        (folder / name).parent.mkdir(exist_ok=True)
        (draft / name).replace(folder / name)
    for name in stale:
        (folder / name).unlink(missing_ok=True)
    return SavedModel.open(folder)


def _read_card(folder: Path) -> Card:
    try:
        saved = json.loads((folder / CARD).read_text(encoding="utf-8"))
        if saved["format"] > FORMAT:
            raise InputError(
                f"{folder} has model format {saved['format']}, and this admitrisk reads up to {FORMAT}. "
                "Upgrade admitrisk."
            )
        card = TypeAdapter(Card).validate_python(saved)
        if any(not (folder / name).resolve().is_relative_to(folder.resolve()) for name in card.files):
            raise ValueError("a weight file lies outside the folder")
    except OSError as error:
        raise InputError(
            f"{folder} is not a model folder: cannot read its {CARD}. Give the --out of `admitrisk train`."
        ) from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / CARD} is damaged. Copy the whole folder again, or retrain.") from error
    return card


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
