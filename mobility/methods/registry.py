"""Methods by name: ours, those that installed packages announce, and those in the user's files."""

import inspect
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from mobility.core import plugins
from mobility.core.errors import MobilityError
from mobility.methods.agents.agentmob.loop import AgentMob
from mobility.methods.agents.tool4poi.loop import Tool4Poi
from mobility.methods.baselines import counting
from mobility.methods.baselines.finetuned import catalogue as finetuned
from mobility.methods.baselines.prompted import agentmove, one_shot, trajllm, urban_residents
from mobility.methods.baselines.trained import catalogue
from mobility.methods.interface import Method, Origin, looks_like_a_method, require_method
from mobility.methods.scorer.scorer import Scorer

ENTRY_POINTS = "mobility.methods"
_BUILT_IN: dict[Origin, list[tuple[str, Any, str]]] = {
    "paper": [
        (
            "tool4poi",
            Tool4Poi(),
            "Tool4POI, as in its paper: tools narrow the city, then the rest is reranked.",
        ),
        (
            "agentmob",
            AgentMob(),
            "AgentMob, as in its paper: a fast path for routine, and evidence tools for the rest.",
        ),
    ],
    "ours": [
        (
            "tool4poi-plus",
            Tool4Poi(ranker=Scorer),
            "Ours, not the paper's: Tool4POI's loop with a scorer fitted on the training split.",
        ),
        (
            "agentmob-plus",
            AgentMob(ranker=Scorer),
            "Ours, not the paper's: AgentMob's loop with a scorer fitted on the training split.",
        ),
        ("scorer", Scorer, "Ours: a ranker fitted on the training split, with no agent."),
    ],
    "baseline": [
        ("last-place", counting.last_place, "Baseline: the user stays put."),
        ("most-frequent", counting.most_frequent, "Baseline: the user's most visited place."),
        ("weekday-hour", counting.weekday_hour, "Baseline: the usual place at this weekday and hour."),
        ("markov", counting.markov, "Baseline: the user's commonest move from the last place."),
        ("llm-direct", one_shot.llm_direct, "Baseline: the history in one prompt, with no tools."),
        ("llm-mob", one_shot.llm_mob, "Baseline: LLM-Mob's single prompt of past and recent stays."),
        ("agentmove", agentmove.agentmove, "Baseline: AgentMove, adapted to regions and descriptions."),
        ("trajllm", trajllm.trajllm, "Baseline: TrajLLM, adapted to rank the places of a chosen kind."),
        (
            "urban-residents",
            urban_residents.urban_residents,
            "Baseline: LLM Urban Residents, adapted to rank places in place of planning a day.",
        ),
        *((name, kind, catalogue.summary(kind)) for name, kind in catalogue.TRAINED.items()),
        *((name, kind, finetuned.summary(kind)) for name, kind in finetuned.FINE_TUNED.items()),
    ],
}
METHODS = {
    name: Method(name, code, origin, summary)
    for origin, rows in _BUILT_IN.items()
    for name, code, summary in rows
}
SIMPLE_BASELINES = tuple(m.name for m in METHODS.values() if m.code.__module__ == counting.__name__)


def method_of(given: Any) -> Method:
    """A name, `FILE.py:NAME`, `package.module:NAME`, or the code. It loads code, so no link may reach it."""
    if isinstance(given, Method):
        return given
    if not isinstance(given, str):
        return _users(_name_of(given), given)
    if given in METHODS:
        return METHODS[given]
    if reference := plugins.split_reference(given):
        where, name = reference
        return _users(f"{Path(where).name}:{name}", plugins.load_object(where, name))
    if given in _announced():
        return _users(given, plugins.load_object(*_announced()[given]))
    if given.endswith(".py"):
        names = ", ".join(f"{given}:{name.rpartition(':')[2]}" for name in methods_in(given))
        raise MobilityError(f"Say which method in {given}: {names}.")
    raise MobilityError(
        f"There is no method named {given!r}. Choose from: {', '.join([*METHODS, *_announced()])}. "
        "One of your own is named like mine.py:NAME."
    )


def stored_method(name: str) -> Method:
    """The method that a stored run or a case study names. It never loads any code."""
    return METHODS.get(name) or Method(name, None, "stored")


def methods_in(file: Path | str) -> dict[str, Method]:
    """Every method that a file defines. Until the file is edited, they are the same objects each time."""
    if not (found := _methods_in(plugins.load_file(file), Path(file).name)):
        raise MobilityError(f"{file} defines no method. Write a function of `case`, or a class with `rank`.")
    return found


def announced_methods() -> list[str]:
    return list(_announced())


@lru_cache(64)
def _methods_in(module: Any, file: str) -> dict[str, Method]:
    found = {f"{file}:{name}": code for name, code in plugins.defined_in(module).items()}
    return {name: _users(name, code) for name, code in found.items() if looks_like_a_method(code)}


@cache
def _announced() -> dict[str, tuple[str, str]]:
    return {name: where for name, where in plugins.announced(ENTRY_POINTS).items() if name not in METHODS}


def _users(name: str, code: Any) -> Method:
    require_method(name, code)
    documented = not plugins.is_ours(getattr(code, "__module__", "")) and not isinstance(code, partial)
    summary = inspect.cleandoc(code.__doc__ or "").partition("\n")[0] if documented else ""
    return Method(name, code, "user", f"Yours: {summary}" if summary else "A method of your own.")


def _name_of(code: Any) -> str:
    code = code.func if isinstance(code, partial) else code
    name = getattr(code, "__name__", None) or type(code).__name__
    return (
        f"my {name}" if name in (*METHODS, "imported") else name.strip("<>")
    )  # never to pass for one of ours
