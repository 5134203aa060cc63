"""Mobility Lab: agents that predict where a person goes next."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from mobility.api import audit, evaluate, export, list_datasets, predict
    from mobility.core.errors import MobilityError
    from mobility.datasets.fetching import fetch_dataset
    from mobility.datasets.importing import import_dataset
    from mobility.evaluation.analysis.comparison import compare
    from mobility.evaluation.runs.imported import evaluate_predictions
    from mobility.evaluation.runs.run import open_run
    from mobility.history.settings import Settings
    from mobility.llm import Model

__all__ = [
    "MobilityError",
    "Model",
    "Settings",
    "audit",
    "compare",
    "evaluate",
    "evaluate_predictions",
    "export",
    "fetch_dataset",
    "import_dataset",
    "list_datasets",
    "open_run",
    "predict",
]

# Each name is imported on first use, so that the command line starts at once. The rest are in `api`.
_MODULES = {
    "MobilityError": "core.errors",
    "Model": "llm",
    "Settings": "history.settings",
    "compare": "evaluation.analysis.comparison",
    "evaluate_predictions": "evaluation.runs.imported",
    "fetch_dataset": "datasets.fetching",
    "import_dataset": "datasets.importing",
    "open_run": "evaluation.runs.run",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'mobility' has no attribute {name!r}")
    return getattr(import_module(f"mobility.{_MODULES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
