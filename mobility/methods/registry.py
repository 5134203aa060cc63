"""Methods by name: ours, those that installed packages announce, and those in the user's files."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from mobility.core import plugins
from mobility.core.errors import MobilityError
from mobility.core.workers import Worker, WorkerState
from mobility.llm import Model
from mobility.llm.gateway import Gateway
from mobility.methods.agents.agentmob.loop import AgentMob
from mobility.methods.agents.agentmob.statistics import difficulty_of as difficulty_of
from mobility.methods.agents.tool4poi.loop import Tool4Poi
from mobility.methods.baselines import counting
from mobility.methods.baselines.finetuned import catalogue as finetuned
from mobility.methods.baselines.prompted import personas, stays
from mobility.methods.baselines.trained import catalogue
from mobility.methods.inputs import Inputs, changed, digest
from mobility.methods.interface import (
    CopiedSource,
    Method,
    NamedSource,
    Origin,
    describe,
    describe_source,
    describe_users,
)
from mobility.methods.scorer.scorer import Scorer

IMPORTED = "imported"  # the method of a run that scores a predictions file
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
            Tool4Poi(ranker=Scorer, ask_once=True),
            "Ours, not the paper's: Tool4POI's loop with a scorer fitted on the training split.",
        ),
        (
            "agentmob-plus",
            AgentMob(ranker=Scorer, ask_once=True),
            "Ours, not the paper's: AgentMob's loop with a scorer fitted on the training split.",
        ),
        ("scorer", Scorer, "Ours: a ranker fitted on the training split, with no agent."),
    ],
    "baseline": [
        ("last-place", counting.last_place, "Baseline: the user stays put."),
        ("most-frequent", counting.most_frequent, "Baseline: the user's most visited place."),
        ("weekday-hour", counting.weekday_hour, "Baseline: the usual place at this weekday and hour."),
        ("markov", counting.markov, "Baseline: the user's commonest move from the last place."),
        ("llm-direct", stays.llm_direct, "Baseline: the history in one prompt, with no tools."),
        ("llm-mob", stays.llm_mob, "Baseline: LLM-Mob's single prompt of past and recent stays."),
        ("agentmove", stays.agentmove, "Baseline: AgentMove, adapted to regions and descriptions."),
        ("trajllm", personas.trajllm, "Baseline: TrajLLM, adapted to rank the places of a chosen kind."),
        (
            "urban-residents",
            personas.urban_residents,
            "Baseline: LLM Urban Residents, adapted to rank places in place of planning a day.",
        ),
        *((name, kind, catalogue.summary(kind)) for name, kind in catalogue.TRAINED.items()),
        *((name, kind, finetuned.summary(kind)) for name, kind in finetuned.FINE_TUNED.items()),
    ],
}
# A stored run is reused while its method's version is the same. Raise one here whenever the method's answers
# or prompts change, or raise `version` on the class that learns. tests/methods/test_versions.py says when.
_VERSIONS = dict.fromkeys(
    ("tool4poi", "agentmob", "tool4poi-plus", "agentmob-plus", "agentmove", "trajllm", "urban-residents"), 2
)
_DEPTHS = {"agentmove": 5}  # its prompt asks for five places, as its paper's does


def _ours(name: str, code: Any, origin: Origin, summary: str) -> Method:
    method = describe(name, code, origin, summary)
    return replace(method, version=f"{_VERSIONS.get(name, 1)}.{method.version or 0}", depth=_DEPTHS.get(name))


METHODS = {
    name: _ours(name, code, origin, summary)
    for origin, rows in _BUILT_IN.items()
    for name, code, summary in rows
}
SIMPLE_BASELINES = tuple(m.name for m in METHODS.values() if m.code.__module__ == counting.__name__)
LEAK_CONTROL = METHODS["tool4poi"]  # it retrieves by the transition graph, so a leak there shows
DIFFICULTY_VERSION = METHODS["agentmob"].version  # `difficulty_of` is made from its statistics
_ESTIMATING = ContextVar("estimating", default=False)
# The latest description of each of the user's sources, so that asking again starts no worker.
_METHODS_BY_SOURCE: dict[tuple[str, str | None, Path], list[Method]] = {}


def method_of(given: Any, *, in_process: bool = False, model: Model | None = None) -> Method:
    """Find a method by its name, `FILE.py:NAME` or `package.module:NAME`, or describe the code itself.

    This runs a user's code, in a worker unless it is to run `in_process`. So no link may ever reach it.
    Any request that the code makes while it is loaded goes to the endpoint of the `model`.
    """
    if isinstance(given, Method):
        return _here(given.name, given.source.load()) if in_process and given.source else given
    if not isinstance(given, str):
        return _given(given, in_process)
    if given in METHODS:
        return METHODS[given]
    reference = plugins.split_reference(given) or _announced().get(given)
    if not reference and given.endswith(".py"):
        names = ", ".join(f"{given}:{name.rpartition(':')[2]}" for name in methods_in(given))
        raise MobilityError(f"Say which method in {given}: {names}.")
    if not reference:
        raise MobilityError(
            f"There is no method named {given!r}. Choose from: {', '.join([*METHODS, *_announced()])}. "
            "One of your own is named like mine.py:NAME."
        )
    where, name = reference
    called = f"{Path(where).name}:{name}" if ":" in given else given
    if in_process:
        return _here(called, plugins.load_object(where, name))
    [method] = _described(where, name, model)
    return method if method.name == called else replace(method, name=called)


@contextmanager
def estimating(only: bool = True) -> Iterator[None]:
    """If a cost is `only` being estimated, refuse any request that a file makes while it is loaded."""
    token = _ESTIMATING.set(only)
    try:
        yield
    finally:
        _ESTIMATING.reset(token)


def stored_method(name: str) -> Method:
    """The method that a stored run or a case study names. It never loads any code."""
    return METHODS.get(name) or Method(name, "stored")


def methods_in(file: Path | str) -> dict[str, Method]:
    """Every method that a file defines. Until what it reads changes, they are the same objects each time."""
    if not (found := _described(str(file), None)):
        raise MobilityError(f"{file} defines no method. Write a function of `case`, or a class with `rank`.")
    return {method.name: method for method in found}


def announced_methods() -> list[str]:
    """The names of the methods that installed packages offer. None of them is loaded."""
    return list(_announced())


def with_its_code(method: Method) -> Method:
    """A user's method with its code in it, for a machine that lacks the user's files."""
    if not isinstance(method.source, NamedSource):
        return method
    with Gateway() as gateway, Worker(gateway.line().environment) as worker:
        [content] = worker.run(_copy_source, method.source)
    return replace(method, source=CopiedSource(content))


def _copy_source(state: WorkerState, source: NamedSource) -> Iterator[bytes]:
    """In a worker: load a method, and pickle it together with its code."""
    code = source.load()
    with plugins.user_code(f"Copying {source.name} for the cluster"):
        yield plugins.pickled_with_code(code)


def can_be_copied(value: Any) -> bool:
    """Whether a value can be sent to a worker. A client, a lock or an open file cannot."""
    return not value or _copy_of(value) is not None


@cache
def _announced() -> dict[str, tuple[str, str]]:
    return {name: where for name, where in plugins.announced(ENTRY_POINTS).items() if name not in METHODS}


def _described(where: str, name: str | None, model: Model | None = None) -> list[Method]:
    """The methods that a worker finds in a file or a module."""
    if where.endswith(".py"):
        where = str(Path(where).expanduser().resolve())
    key = where, name, Path.cwd()
    known = _METHODS_BY_SOURCE.get(key)
    if not known or changed(known[0].inputs):
        if _ESTIMATING.get():
            model = (model or Model.unnamed()).with_run_state(dry_run="together")
        with Gateway(model and replace(model, fresh=False)) as gateway:
            environment = gateway.line().environment
            try:
                with Worker(environment) as worker:
                    found = list(worker.run(describe_source, where, name, list(environment)))
            finally:
                gateway.raise_fault()  # such as a spent budget, whatever the user's client made of it
        known = _METHODS_BY_SOURCE[key] = [
            replace(each, version=_users_version(where, each.inputs)) for each in found
        ]
    return known


def _given(code: Any, in_process: bool) -> Method:
    """Describe a notebook's function, class or object. A worker gets a copy, so it never changes."""
    method = _here(_name_of(code), code)
    if in_process or (content := _copy_of(code)) is None:
        return method
    source = CopiedSource(content)
    return replace(method, code=None, source=source, version=_users_version(source.where, ()))


def _here(name: str, code: Any) -> Method:
    """Describe code that runs in this process. Nothing records what it reads, so its version is unique."""
    return replace(describe_users(name, code), version=uuid.uuid4().hex)


def _copy_of(value: Any) -> bytes | None:
    with suppress(Exception):  # whatever an object that cannot be pickled raises
        return plugins.pickled_with_code(value)
    return None


def _users_version(where: str, inputs: Inputs) -> str:
    """The version of a user's method. It covers ours too, since it may be built from their parts."""
    return digest((where, inputs, [method.version for method in METHODS.values()]))


def _name_of(code: Any) -> str:
    code = code.func if isinstance(code, partial) else code
    name = getattr(code, "__name__", None) or type(code).__name__
    if name in (*METHODS, IMPORTED):  # it must never pass for one of ours
        return f"my {name}"
    return name.strip("<>")
