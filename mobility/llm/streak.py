"""Telling a model that slips now and then from one that is not answering."""

from collections.abc import Sequence
from typing import Literal

from mobility.core.wording import one_line
from mobility.tracing.events import Event, Failed, Mended, ModelCalled

LONGEST_STREAK = 10
_LONGEST_QUOTE = 200

# What the model did for a case. An "unasked" case neither adds to a streak nor breaks it.
Standing = Literal["answered", "lost", "unasked"]


def gave_something(events: Sequence[Event]) -> bool:
    """Whether any reply was usable. A bad one is asked for again, and a second bad one falls back."""
    marks = [event.how if isinstance(event, Mended) else event.type for event in events]
    return any(
        marks[at + 1 : at + 2] != ["asked_again"]
        and marks[at - 1 : at + 2] != ["asked_again", mark, "fell_back"]
        for at, mark in enumerate(marks)
        if mark == "model_called"
    )


def standing_of(events: Sequence[Event]) -> Standing:
    if any(isinstance(event, Failed) and event.by_model for event in events):
        return "lost"
    if gave_something(events):
        return "answered"
    return "lost" if any(isinstance(event, Mended) for event in events) else "unasked"


def cause_of(events: Sequence[Event]) -> str:
    """Why a case was lost, in the server's or the model's own words."""
    if failures := [event.reason for event in events if isinstance(event, Failed) and event.by_model]:
        return failures[-1]
    problems = [event.problem for event in events if isinstance(event, Mended)]
    replies = [one_line(event.reply, _LONGEST_QUOTE) for event in events if isinstance(event, ModelCalled)]
    return f'It replied "{replies[-1]}". {problems[-1]}' if replies else problems[-1]


def streak_at(standings: Sequence[Standing | None], position: int) -> tuple[int, bool]:
    """The lost cases in a row around this one, and whether answers have ended that row for good.

    A row is in the cases' order. In the order of arrival, quick refusals would bunch ahead of slow answers.
    """
    length, ends = 1, set[str | None]()
    for side in (range(position - 1, -1, -1), range(position + 1, len(standings))):
        for other in side:
            if standings[other] in (None, "answered"):
                ends.add(standings[other])
                break
            length += standings[other] == "lost"
    return length, ends == {"answered"}
