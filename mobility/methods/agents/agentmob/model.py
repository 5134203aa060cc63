"""AgentMob under a model, which picks the evidence tools and ranks in one conversation."""

from dataclasses import replace

from mobility.history.case import RANKING_LENGTH
from mobility.llm import Model
from mobility.llm.conversation import Conversation, Turn
from mobility.llm.functions import Function
from mobility.methods.agents.agentmob.rules import by_score
from mobility.methods.agents.case_text import ANSWER, CaseText
from mobility.methods.agents.control import Controller, Decision, Order, State
from mobility.tracing.forks import Action

CANDIDATES_SHOWN = 10
ANSWER_LENGTH = 5


class AgentMobModel:
    def __init__(self, model: Model, rules: Controller) -> None:
        self._rules, self._conversation = rules, Conversation(model, "agentmob")
        self._case_text: CaseText | None = None
        self._reported = 0
        self._answered: Turn | None = None

    def next_actions(self, state: State) -> Decision[tuple[Action, ...]]:
        case_text = self._catch_up(state)
        tools = [case_text.function(tool, state.calls) for tool in state.tools.values()]
        outcome = self._conversation.ask([*tools, _answer(state, case_text)], last_word=ANSWER)
        if not outcome.choices:
            return replace(self._rules.next_actions(state), notes=outcome.notes)
        if outcome.choices[0].name == ANSWER:
            self._answered = outcome  # its notes go with the ranking, which is the step that it decided
            return Decision((), "model")
        actions = tuple(Action(choice.name, choice.arguments) for choice in outcome.choices)
        return Decision(actions, "model", outcome.reason, outcome.notes)

    def rank(self, state: State) -> Decision[Order]:
        if not (outcome := self._answered):
            case_text = self._catch_up(state)
            self._conversation.tell(f"No more evidence can be gathered. Call `{ANSWER}` now.")
            outcome = self._conversation.ask([_answer(state, case_text)])
        if not outcome.choices:
            return replace(self._rules.rank(state), notes=outcome.notes)
        ranking = dict.fromkeys((*outcome.choices[0].arguments["ranking"], *by_score(state).ranking))
        return Decision(Order(tuple(ranking)[:RANKING_LENGTH]), "model", outcome.reason, outcome.notes)

    def _catch_up(self, state: State) -> CaseText:
        """Tell the model what it has not yet heard: the case, and the results of anyone's calls."""
        if not self._case_text:
            order = by_score(state)
            self._case_text = case_text = CaseText(state.case, order.ranking[:CANDIDATES_SHOWN])
            leaders = list(zip(order.ranking, order.scores, strict=True))[:CANDIDATES_SHOWN]
            listed = "; ".join(f"{case_text.place(place)} ({score:.2f})" for place, score in leaders)
            measure = "probability" if state.scored and state.scored.probabilities else "score"
            self._conversation.tell(f"{case_text.situation()}\nCandidates ({measure}): {listed}")
        for call in state.calls[self._reported :]:
            self._conversation.report(call.tool, self._case_text.sentence(call.evidence.text))
        self._reported = len(state.calls)
        return self._case_text


def _answer(state: State, case_text: CaseText) -> Function:
    shown = by_score(state).ranking[:CANDIDATES_SHOWN]
    return case_text.answer(shown, ANSWER_LENGTH, ANSWER_LENGTH, allowed=state.candidates)
