"""One prompt and its answer: a ranking of the places that it mentions, or a few sentences."""

from collections.abc import Callable, Generator

import numpy as np

from mobility.history.case import RANKING_LENGTH, Case
from mobility.history.habits import filled
from mobility.llm import Model
from mobility.llm.conversation import ask_once
from mobility.llm.functions import Function, Text
from mobility.llm.messages import Json
from mobility.methods.agents.case_text import CaseText
from mobility.tracing.events import Answered, Event, Events, Ranked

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

    turn = ask_once(model, purpose, draft, rows)
    yield from turn.notes
    if turn.choices:
        ranking = tuple(turn.choices[0].arguments["ranking"][:RANKING_LENGTH])
        yield Ranked.direct(ranking, by="model", reason=turn.reason)
        yield Answered(ranking)
    else:
        yield from most_visited(case)


def most_visited(case: Case) -> Events:
    ranking = filled(np.zeros(0, np.int64), case)
    yield Ranked.direct(ranking, reason="The model gave no valid answer, so these are the most visited.")
    yield Answered(ranking)


def ask_for_texts(
    model: Model, purpose: str, write: Callable[[int], str], rows: int, *names: str
) -> Generator[Event, None, Json]:
    """Some sentences by name, or none if the model gave no valid answer."""
    function = Function("record", "Record your answer.", tuple(Text(name, required=True) for name in names))
    turn = ask_once(model, purpose, lambda count: (write(count), function), rows)
    yield from turn.notes
    return turn.choices[0].arguments if turn.choices else {}
