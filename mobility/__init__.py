"""Mobility Lab: agents that predict where a person goes next."""

import ast
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from mobility.api import audit as audit
    from mobility.api import check_method as check_method
    from mobility.api import compare as compare
    from mobility.api import estimate_cost as estimate_cost
    from mobility.api import evaluate as evaluate
    from mobility.api import evaluate_predictions as evaluate_predictions
    from mobility.api import experiment as experiment
    from mobility.api import export as export
    from mobility.api import export_path as export_path
    from mobility.api import list_cases as list_cases
    from mobility.api import list_datasets as list_datasets
    from mobility.api import open_dataset as open_dataset
    from mobility.api import open_run as open_run
    from mobility.api import predict as predict
    from mobility.api import recorded_runs as recorded_runs
    from mobility.api import try_change as try_change
    from mobility.core.errors import CaseError as CaseError
    from mobility.core.errors import MobilityError as MobilityError
    from mobility.datasets.fetching import fetch_dataset as fetch_dataset
    from mobility.datasets.importing import import_dataset as import_dataset
    from mobility.datasets.questions import Question as Question
    from mobility.evaluation.analysis.failures import failures as failures
    from mobility.evaluation.runs.catalogue import model_contribution as model_contribution
    from mobility.evaluation.sharing import export_runs as export_runs
    from mobility.evaluation.sharing import import_runs as import_runs
    from mobility.history import History as History
    from mobility.history.case import Case as Case
    from mobility.history.case import past_cases as past_cases
    from mobility.history.settings import Settings as Settings
    from mobility.history.timed_table import TimedTable as TimedTable
    from mobility.llm import Model as Model
    from mobility.methods.agents.agentmob.loop import AgentMob as AgentMob
    from mobility.methods.agents.asker import Asker as Asker
    from mobility.methods.agents.asker import ask_for_ranking as ask_for_ranking
    from mobility.methods.agents.tool import Category as Category
    from mobility.methods.agents.tool import Finding as Finding
    from mobility.methods.agents.tool import Place as Place
    from mobility.methods.agents.tool import Region as Region
    from mobility.methods.agents.tool import tool as tool
    from mobility.methods.agents.tool4poi.loop import Tool4Poi as Tool4Poi
    from mobility.methods.scorer.scorer import Scorer as Scorer
    from mobility.tracing.events import Answered as Answered
    from mobility.tracing.events import Noted as Noted
    from mobility.tracing.events import Ranked as Ranked
    from mobility.tracing.events import Shortlisted as Shortlisted


def _modules_by_name() -> dict[str, str]:
    """Read the imports above. Each is made only on first use, so that the command line starts at once."""
    statements = ast.parse(Path(__file__).read_bytes()).body
    [for_type_checkers] = (each for each in statements if isinstance(each, ast.If))
    imports = (each for each in for_type_checkers.body if isinstance(each, ast.ImportFrom))
    return {alias.name: str(each.module) for each in imports for alias in each.names}


_MODULES = _modules_by_name()
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name == "llm":  # the manual writes `mobility.llm.Model`
        return import_module("mobility.llm")
    if name not in _MODULES:
        raise AttributeError(f"module 'mobility' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
