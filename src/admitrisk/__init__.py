"""Predict hospital admissions and readmissions from EHR extracts and claims.

The verbs are those of the command line. Each is imported on first use, so that starting up stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from admitrisk.errors import InputError

if TYPE_CHECKING:
    from admitrisk.demonstration import demo as demo
    from admitrisk.exporting import export as export
    from admitrisk.simulation import simulate as simulate
    from admitrisk.workflows.check import check as check
    from admitrisk.workflows.cohort import cohort as cohort
    from admitrisk.workflows.compare import compare as compare
    from admitrisk.workflows.evaluate import evaluate as evaluate
    from admitrisk.workflows.load import load as load
    from admitrisk.workflows.phenotypes import phenotypes as phenotypes
    from admitrisk.workflows.sensitivity import sensitivity as sensitivity
    from admitrisk.workflows.train import train as train
    from admitrisk.worklist.erasing import forget as forget
    from admitrisk.worklist.monitoring import monitor as monitor
    from admitrisk.worklist.scoring import score as score
    from admitrisk.worklist.web.serving import serve as serve

_VERBS = {
    "demo": "demonstration",
    "simulate": "simulation",
    "load": "workflows.load",
    "check": "workflows.check",
    "cohort": "workflows.cohort",
    "train": "workflows.train",
    "evaluate": "workflows.evaluate",
    "score": "worklist.scoring",
    "serve": "worklist.web.serving",
    "monitor": "worklist.monitoring",
    "forget": "worklist.erasing",
    "compare": "workflows.compare",
    "sensitivity": "workflows.sensitivity",
    "phenotypes": "workflows.phenotypes",
    "export": "exporting",
}
__all__ = ["InputError", *_VERBS]


def __getattr__(name: str) -> Any:
    if name not in _VERBS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_VERBS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
