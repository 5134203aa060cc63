"""AgentMob under a model, which picks the evidence tools and ranks in one conversation."""

import numpy as np

from mobility.core.arrays import Floats
from mobility.llm import Model
from mobility.methods.agents.agentmob.statistics import Gathering
from mobility.methods.agents.agentmob.tools import mobility_context, trajectory
from mobility.methods.agents.asker import Chat
from mobility.methods.agents.case_text import CaseText
from mobility.methods.agents.control import Controller, ControllerAsker, Decision
from mobility.methods.agents.tool import Report
from mobility.tracing.events import Ranked

CANDIDATES_SHOWN = 10
ANSWER_LENGTH = 5


class AgentMobModel:
    """Asks a model for each decision. The `rules` take any step for which it gives no valid reply."""

    def __init__(self, model: Model, rules: Controller[Gathering]) -> None:
        self._model, self._rules = model, rules
        self._conversation: tuple[ControllerAsker, Chat] | None = None
        self._shown: list[int] = []  # the candidates that the model is told about

    def next_actions(self, state: Gathering) -> Decision:
        _, chat = self._catch_up(state)
        actions = chat.next_calls(state.tools.values(), reasons=False)
        return self._rules.next_actions(state) if chat.failed else Decision(actions, "model", chat.reason)

    def rank(self, state: Gathering) -> Ranked:
        ask, chat = self._catch_up(state)
        chat.ranking()
        return ask.models_ranking(state.by_score().ranking) or self._rules.rank(state)

    def _catch_up(self, state: Gathering) -> tuple[ControllerAsker, Chat]:
        """Tell the model what it has not yet heard: the case, and the results of anyone's calls."""
        if not self._conversation:
            ask, self._shown = ControllerAsker(state.case, self._model), _shown(state)
            opening = _opening(state, ask.words, self._shown)
            self._conversation = ask, ask.chat("agentmob", opening, least=ANSWER_LENGTH, most=ANSWER_LENGTH)
        ask, chat = self._conversation
        for position in range(len(chat.reported), len(state.calls)):
            chat.report(state.calls[position], self._result(state, position, ask.words))
        return ask, chat

    def _result(self, state: Gathering, position: int, words: CaseText) -> str:
        """What the model is told of a call. Only a tool's first result has a row for every candidate."""
        call = state.calls[position]
        if any(earlier.tool == call.tool for earlier in state.calls[:position]):
            return words.sentence(call.evidence.text)
        write, part = state.tools[call.tool].report, state.parts.get(call.tool)
        report = write(state.case, np.array(self._shown)) if write else Report((call.evidence.text,), "", ())
        lines = [words.sentence(line) for line in report.lines]
        columns = {report.columns: report.rows} if report.rows else {}
        if part is not None:
            title = "part in the ranker's score" if state.scored else "part in the score"
            columns[title] = _figures(state, part, self._shown)
        if columns:
            rows: dict[str, list[str]] = {}  # places with the same figures share a row
            for place, *cells in zip(self._shown, *columns.values(), strict=True):
                rows.setdefault(", ".join(cells), []).append(words.handle(place))
            lines.append(f"Columns: {', '.join(columns)}")
            lines += [f"{' '.join(handles)}: {row}" for row, handles in rows.items()]
        return "\n".join(lines)


def _shown(state: Gathering) -> list[int]:
    """The places that the model may choose: the leaders, and those in the trajectory that it will read."""
    case, leaders = state.case, state.by_score().ranking[:CANDIDATES_SHOWN]
    told = mobility_context.name in state.tools
    lately = trajectory(case).place[::-1].tolist() if told else [case.last_place]
    return list(dict.fromkeys((*leaders, *lately)))


def _figures(state: Gathering, values: Floats, shown: list[int]) -> list[str]:
    """The `values`, which are one for each candidate, written for the places that are `shown`."""
    known = dict(zip(state.candidates.tolist(), values.tolist(), strict=True))
    return [f"{known[place]:z.2f}" if place in known else "unscored" for place in shown]


def _opening(state: Gathering, words: CaseText, shown: list[int]) -> str:
    """The first message of the conversation."""
    if state.scored:
        measure = "a fitted ranker's probability" if state.scored.probabilities else "a ranker's score"
    else:
        measure = "the score, which is the sum of the tools' parts and no probability"
    rows = zip(shown, _figures(state, state.composite, shown), strict=True)
    listed = [f"{words.located(place)}: {score}" for place, score in rows]  # first, so that P1 leads
    return "\n".join((words.situation(), f"Candidates (where from the last place), with {measure}:", *listed))
