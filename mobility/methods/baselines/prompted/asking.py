"""One prompt, and the model's ranking of the places that it mentions."""

from collections.abc import Callable

import numpy as np

from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import filled
from mobility.llm import Model
from mobility.llm.conversation import ask_once
from mobility.llm.functions import Function
from mobility.methods.agents.case_text import CaseText
from mobility.tracing.events import DIRECT, Answered, Events, Ranked

ANSWER_LENGTH = 10


def ask_for_ranking(
    model: Model,
    purpose: str,
    case: Case,
    write: Callable[[CaseText, int], str],
    rows: int,
    most: int = ANSWER_LENGTH,
) -> Events:
    """Ask a model to rank the places that a prompt mentions. The rules add nothing to its answer.

    Args:
        model: The one that the method was handed.
        purpose: The name of the instructions, among the method's own `prompts` or the built-in ones.
        case: The case.
        write: Writes the prompt from a `CaseText` and a number of rows of history.
        rows: The most rows. It is lowered until the prompt fits the model's context.
        most: How many places to ask for.
    """

    def draft(count: int) -> tuple[str, Function]:
        case_text = CaseText(case)  # a shorter draft must not offer places that only a longer one mentioned
        return write(case_text, count), case_text.answer([*case_text.places.values()], 0, most)

    outcome = ask_once(model, purpose, draft, rows)
    yield from outcome.notes
    if outcome.choices:
        ranking = tuple(outcome.choices[0].arguments["ranking"][:RANKING_LENGTH])
        yield Ranked(DIRECT, ranking, by="model", reason=outcome.reason)
        yield Answered(ranking)
    else:
        yield from most_visited(case)


def most_visited(case: Case) -> Events:
    ranking = filled(np.zeros(0, np.int64), case)
    yield Ranked(DIRECT, ranking, reason="The model gave no valid answer, so these are the most visited.")
    yield Answered(ranking)
