"""The models by name. Nothing heavy is imported until a model is asked for."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from admitrisk.errors import InputError

if TYPE_CHECKING:
    from admitrisk.models.protocol import Model

_TABULAR = {
    "paper": ("paper", "PaperModel"),
    "logistic": ("logistic", "LogisticModel"),
    "boosted": ("boosted", "BoostedModel"),
    "ensemble": ("ensemble", "EnsembleModel"),
    "lace": ("bedside", "LaceModel"),
    "hospital": ("bedside", "HospitalModel"),
}
_INTERNAL = {"baseline": ("logistic", "BaselineModel")}
_SEQUENCE = ("content", "gru", "gru-word2vec", "retain", "word2vec-lr", "med2vec-lr")

NAMES = (*_TABULAR, *_SEQUENCE)


def model_class(name: str) -> "type[Model]":
    if not needs_sequences(name):
        module, kind = (_TABULAR | _INTERNAL)[name]
        return getattr(import_module(f"admitrisk.models.{module}"), kind)
    if not (find_spec("torch") and find_spec("gensim")):
        raise InputError(
            f"The model {name} needs PyTorch and gensim, which are not installed. "
            'In admitrisk\'s folder, run: pip install ".[neural]"'
        )
    return import_module("admitrisk.models.neural").MODELS[name]


def needs_sequences(name: str) -> bool:
    return _known(name) in _SEQUENCE


def questions(name: str) -> tuple[str, ...]:
    """The questions that a model can answer."""
    return ("readmission",) if _known(name) in ("lace", "hospital") else ("hospitalization", "readmission")


def _known(name: str) -> str:
    if name not in NAMES and name not in _INTERNAL:
        raise InputError(f'There is no model called "{name}". Choose one of: {", ".join(NAMES)}.')
    return name
