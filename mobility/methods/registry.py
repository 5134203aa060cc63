"""From a method's name to a predictor. A new method is one entry in `METHODS`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from mobility.core.errors import CaseError, MobilityError, ModelError
from mobility.core.progress import Progress, silent
from mobility.history import History
from mobility.history.case import Case, Query, Strategy
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.llm import Model
from mobility.methods.agents import plus
from mobility.methods.agents.agentmob.loop import AgentMob
from mobility.methods.agents.all_tools import EVIDENCE_TOOLS, RETRIEVAL_TOOLS
from mobility.methods.agents.replay import Fork
from mobility.methods.agents.setup import Setup
from mobility.methods.agents.tool4poi.loop import Tool4Poi
from mobility.methods.baselines import counting as simple
from mobility.methods.baselines.prompted import one_shot
from mobility.tracing.events import Events, Failed, Started


@dataclass(frozen=True)
class Method:
    name: str
    origin: Literal["paper", "ours", "baseline"]
    summary: str
    build: Callable[[Setup], Strategy]
    model: Literal["never", "optional", "required"] = "never"
    removable: tuple[str, ...] = ()  # the tools and stages that an ablation may leave out


_TOOL4POI_PARTS = ("retrieval", "rerank", *(tool.name for tool in RETRIEVAL_TOOLS))
_AGENTMOB_PARTS = (*(tool.name for tool in EVIDENCE_TOOLS), "fast-path", "calibration")


def _counting(name: str, summary: str, strategy: Strategy) -> Method:
    return Method(name, "baseline", summary, lambda _: strategy)


def _one_shot(name: str, summary: str, build: Callable[[Setup], Strategy]) -> Method:
    return Method(name, "baseline", summary, build, "required")


METHODS = {
    method.name: method
    for method in (
        Method(
            "tool4poi",
            "paper",
            "Tool4POI, as in its paper: tools narrow the city, then the rest is reranked.",
            Tool4Poi,
            "optional",
            _TOOL4POI_PARTS,
        ),
        Method(
            "agentmob",
            "paper",
            "AgentMob, as in its paper: a fast path for routine, and evidence tools for the rest.",
            AgentMob,
            "optional",
            _AGENTMOB_PARTS,
        ),
        Method(
            "tool4poi-plus",
            "ours",
            "Ours, not the paper's: Tool4POI's loop with a scorer fitted on the training split.",
            plus.tool4poi_plus,
            "optional",
            _TOOL4POI_PARTS,
        ),
        Method(
            "agentmob-plus",
            "ours",
            "Ours, not the paper's: AgentMob's loop with a scorer fitted on the training split.",
            plus.agentmob_plus,
            "optional",
            _AGENTMOB_PARTS,
        ),
        Method("scorer", "ours", "Ours: a ranker fitted on the training split, with no agent.", plus.scorer),
        _counting("last-place", "Baseline: the user stays put.", simple.last_place),
        _counting("most-frequent", "Baseline: the user's most visited place.", simple.most_frequent),
        _counting("weekday-hour", "Baseline: the usual place at this weekday and hour.", simple.weekday_hour),
        _counting("markov", "Baseline: the user's commonest move from the last place.", simple.markov),
        _one_shot("llm-direct", "Baseline: the history in one prompt, with no tools.", one_shot.llm_direct),
        _one_shot("llm-mob", "Baseline: LLM-Mob's single prompt of past and recent stays.", one_shot.llm_mob),
        _one_shot(
            "agentmove", "Baseline: AgentMove, adapted to regions and descriptions.", one_shot.agentmove
        ),
    )
}
SIMPLE_BASELINES = tuple(m.name for m in METHODS.values() if m.origin == "baseline" and m.model == "never")


def method_named(name: str) -> Method:
    if name not in METHODS:
        raise MobilityError(f"There is no method named {name!r}. Choose from: {', '.join(METHODS)}.")
    return METHODS[name]


@dataclass(frozen=True)
class MethodConfig:
    """Everything that decides a method's answers, apart from the data."""

    method: str
    without: frozenset[str] = frozenset()
    settings: Settings = DEFAULT_SETTINGS
    model: Model | None = None

    def check_parts(self) -> None:
        method = method_named(self.method)
        if unknown := sorted(self.without - set(method.removable)):
            choices = (
                f"Choose from: {', '.join(method.removable)}." if method.removable else "It has no parts."
            )
            raise MobilityError(f"{self.method} has no tool or stage named {unknown[0]!r}. {choices}")

    def check(self) -> None:
        """Refuse a config that cannot run. One that only describes a stored decision need not pass."""
        self.check_parts()
        method = METHODS[self.method]
        if method.model == "required" and not self.model:
            raise MobilityError(f"{self.method} needs a model. Choose one, with --model on the command line.")
        if method.model == "never" and self.model:
            raise MobilityError(f"{self.method} never calls a model. Leave the model out.")


class Predictor:
    """A config made ready for one dataset. `training` is the view at the end of its training split."""

    def __init__(
        self, config: MethodConfig, training: History, progress: Progress = silent, fork: Fork | None = None
    ) -> None:
        config.check()
        self.config = config
        self._strategy = METHODS[config.method].build(
            Setup(training, config.without, config.model, fork, progress)
        )

    def __call__(self, query: Query, history: History) -> Events:
        """The case's events, ending in `Answered` or `Failed`. Only a fault that dooms every case raises."""
        try:
            case = Case(query, history, self.config.settings)
            yield Started(
                method=self.config.method,
                model=self.config.model.name if self.config.model else None,
                user=query.user,
                time=query.time,
                history_start=int((case.own if case.own.size else case.recent).time[0]),
                history_end=int(case.recent.time[-1]),
                statistics_end=history.horizon,
                user_visits=case.own.size,
                places=len(history.all_places),
            )
            yield from self._strategy(case)
        except CaseError as error:
            yield Failed(str(error), error.transient, isinstance(error, ModelError))
