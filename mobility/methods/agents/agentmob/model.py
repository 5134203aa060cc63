"""AgentMob under a model, which picks the evidence tools and ranks in one conversation."""

from dataclasses import replace

import numpy as np

from mobility.core.arrays import Floats
from mobility.history.case import RANKING_LENGTH
from mobility.llm import Model
from mobility.llm.conversation import Conversation, Turn
from mobility.llm.functions import Function
from mobility.methods.agents.agentmob.rules import by_score
from mobility.methods.agents.agentmob.tools import context
from mobility.methods.agents.case_text import ANSWER, CaseText
from mobility.methods.agents.control import Controller, Decision, Order, State
from mobility.methods.agents.tool import Report
from mobility.tracing.forks import Action

CANDIDATES_SHOWN = 10
ANSWER_LENGTH = 5


class AgentMobModel:
    def __init__(self, model: Model, rules: Controller) -> None:
        self._rules, self._conversation = rules, Conversation(model, "agentmob")
        self._case_text: CaseText | None = None
        self._shown: list[int] = []
        self._reported = 0
        self._answered: Turn | None = None

    def next_actions(self, state: State) -> Decision[tuple[Action, ...]]:
        case_text = self._catch_up(state)
        tools = [case_text.function(tool, state.calls) for tool in state.tools.values()]
        turn = self._conversation.ask([*tools, _answer(case_text)], last_word=ANSWER)
        if not turn.choices:
            return replace(self._rules.next_actions(state), notes=turn.notes)
        if turn.choices[0].name == ANSWER:
            self._answered = turn  # its notes go with the ranking, which is the step that it decided
            return Decision((), "model")
        actions = tuple(Action(choice.name, choice.arguments) for choice in turn.choices)
        return Decision(actions, "model", turn.reason, turn.notes)

    def rank(self, state: State) -> Decision[Order]:
        if not (turn := self._answered):
            case_text = self._catch_up(state)
            self._conversation.tell(f"No more evidence can be gathered. Call `{ANSWER}` now.")
            turn = self._conversation.ask([_answer(case_text)])
        if not turn.choices:
            return replace(self._rules.rank(state), notes=turn.notes)
        ranking = dict.fromkeys((*turn.choices[0].arguments["ranking"], *by_score(state).ranking))
        return Decision(Order(tuple(ranking)[:RANKING_LENGTH]), "model", turn.reason, turn.notes)

    def _catch_up(self, state: State) -> CaseText:
        """Tell the model what it has not yet heard: the case, and the results of anyone's calls."""
        if not self._case_text:
            self._shown = _shown(state)
            self._case_text = CaseText(state.case, self._shown)
            self._conversation.tell(_opening(state, self._case_text, self._shown))
        for position in range(self._reported, len(state.calls)):
            self._conversation.report(
                state.calls[position].tool, self._result(state, position, self._case_text)
            )
        self._reported = len(state.calls)
        return self._case_text

    def _result(self, state: State, position: int, case_text: CaseText) -> str:
        """A tool's first result has a row for every candidate. A later one says only what was asked."""
        call = state.calls[position]
        if any(earlier.tool == call.tool for earlier in state.calls[:position]):
            return case_text.sentence(call.evidence.text)
        write, part = state.tools[call.tool].report, state.parts.get(call.tool)
        report = write(state.case, np.array(self._shown)) if write else Report((call.evidence.text,), "", ())
        lines = [case_text.sentence(line) for line in report.lines]
        columns = {report.columns: report.rows} if report.rows else {}
        if part is not None:
            title = "part in the ranker's score" if state.scored else "part in the score"
            columns[title] = _figures(state, part, self._shown)
        if columns:
            rows: dict[str, list[str]] = {}  # places with the same figures share a row
            for place, *cells in zip(self._shown, *columns.values(), strict=True):
                rows.setdefault(", ".join(cells), []).append(case_text.handle(place))
            lines.append(f"Columns: {', '.join(columns)}")
            lines += [f"{' '.join(handles)}: {row}" for row, handles in rows.items()]
        return "\n".join(lines)


def _shown(state: State) -> list[int]:
    """The leaders, and the places of the trajectory, which the model will read of and so may choose."""
    case, leaders = state.case, by_score(state).ranking[:CANDIDATES_SHOWN]
    told = any(tool.name == context.mobility_context.name for tool in state.tools.values())
    lately = context.trajectory(case).place[::-1].tolist() if told else [case.last_place]
    return list(dict.fromkeys((*leaders, *lately)))


def _figures(state: State, values: Floats, shown: list[int]) -> list[str]:
    known = dict(zip(state.candidates.tolist(), values.tolist(), strict=True))
    return [f"{known[place]:z.2f}" if place in known else "unscored" for place in shown]


def _opening(state: State, case_text: CaseText, shown: list[int]) -> str:
    if state.scored:
        measure = "a fitted ranker's probability" if state.scored.probabilities else "a ranker's score"
    else:
        measure = "the score, which is the sum of the tools' parts and no probability"
    assert state.composite is not None
    rows = zip(shown, _figures(state, state.composite, shown), strict=True)
    listed = (f"{case_text.located(place)}: {score}" for place, score in rows)
    return "\n".join(
        (case_text.situation(), f"Candidates (where from the last place), with {measure}:", *listed)
    )


def _answer(case_text: CaseText) -> Function:
    return case_text.answer([*case_text.places.values()], ANSWER_LENGTH, ANSWER_LENGTH)
