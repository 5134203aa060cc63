"""What both agents are made of: tools, prompts, perhaps a ranker, and a controller that decides."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

from mobility.core.arrays import Ranking
from mobility.core.errors import CaseError, MobilityError
from mobility.core.plugins import is_ours
from mobility.history.case import NEW_PLACES, RANKING_LENGTH, Case
from mobility.llm import Model
from mobility.methods.agents.control import OneQuestion, Replay
from mobility.methods.agents.tool import Tool
from mobility.methods.answers import OutputReader
from mobility.methods.interface import HasRanker, host_arguments, rank_of, require_method
from mobility.tracing.events import Answered, Failed, Scored
from mobility.tracing.forks import Fork

RANKER_DEPTH = 200


@dataclass(frozen=True)
class Agent(HasRanker):
    """The base of `Tool4Poi` and `AgentMob`, whose docstrings give these fields."""

    STAGES: ClassVar[tuple[str, ...]]  # those that can be left out
    PROMPTS: ClassVar[tuple[str, ...]]
    STRUCTURE: ClassVar = ("tools", "prompts", "ranker", "skipped", "withheld")  # `--set` cannot set these

    tools: Sequence[Tool] = ()
    prompts: Mapping[str, str] = field(default_factory=dict)
    ranker: Any = None
    skipped: frozenset[str] = field(default=frozenset(), repr=False)
    ask_once: bool = False
    withheld: frozenset[str] = field(default=frozenset(), repr=False)

    def __post_init__(self) -> None:
        agent = type(self).__name__
        if wrong := [each for each in self.tools if not isinstance(each, Tool)]:
            raise MobilityError(f"{agent} was given {wrong[0]!r} as a tool. Put @tool above the function.")
        names = [*self.STAGES, "answer", *(each.name for each in self.tools)]
        if twice := [name for name in names if names.count(name) > 1]:
            raise MobilityError(f"{agent} already has something named {twice[0]!r}. Rename the tool.")
        if unknown := sorted(self.prompts.keys() - self.PROMPTS):
            raise MobilityError(
                f"{agent} has no prompt named {unknown[0]!r}. Choose from: {', '.join(self.PROMPTS)}."
            )
        if self.ranker is not None:
            require_method(f"{agent}'s ranker", self.ranker)
            if any(each.default is each.empty for each in host_arguments(self.ranker).values()):
                raise MobilityError(f"{agent}'s ranker cannot call a model. The agent does that.")

    @property
    def parts(self) -> tuple[str, ...]:
        """The tools and stages that `without` can leave out."""
        return (*self.STAGES, *(each.name for each in self.tools))

    def without(self, parts: frozenset[str]) -> Self:
        """A copy that lacks these `parts`. A ranker loses the tools' kinds of evidence too, if it can."""
        evidence = frozenset(kind for each in self.tools if each.name in parts for kind in each.evidence)
        ranker = self.ranker
        if evidence and hasattr(ranker, "without_evidence"):
            ranker = ranker.without_evidence(evidence)
        return replace(
            self,
            tools=tuple(each for each in self.tools if each.name not in parts),
            ranker=ranker,
            skipped=self.skipped | parts,
            withheld=self.withheld | evidence,
        )

    def controller(self, rules: Any, under_a_model: type, model: Model | None, fork: Fork | None) -> Any:
        """The controller for one case: the `rules`, or a model that falls back to them, behind any replay."""
        live = rules
        if model and self.ask_once:
            users_tools = {each.name for each in self.tools if each.is_users}
            live = OneQuestion(model, rules, self.withheld, users_tools)
        elif model:
            live = under_a_model(model, rules)
        return Replay(fork, live) if fork else live

    def scored(self, case: Case) -> Scored | None:
        """The ranker's view of the case: its own `Scored`, or one made from its answer."""
        if self.ranker is None:
            return None
        rank = rank_of(self.ranker)
        events = rank(case)
        if not is_ours(getattr(rank, "__module__", "")):
            events = OutputReader("The ranker", case, RANKER_DEPTH).events(events)
        for event in events:
            if isinstance(event, Scored):
                return event
            if isinstance(event, Failed):
                raise CaseError(event.reason)
        assert isinstance(event, Answered)
        own = {*case.own.place.tolist(), *case.recent.place.tolist()}
        new = tuple(place for place in event.ranking if place not in own)[:NEW_PLACES]
        return Scored(event.ranking, event.probabilities or (), parts={}, new_places=new, fitted=True)


def answer(ranking: Ranking, scored: Scored | None) -> Answered:
    """An answer, with the ranker's probabilities and new places where there is one."""
    ranking = ranking[:RANKING_LENGTH]
    if not scored:
        return Answered(ranking)
    chances = scored.chances
    probabilities = tuple(chances.get(place, 0.0) for place in ranking) if chances else None
    return Answered(ranking, probabilities, scored.new_places)
