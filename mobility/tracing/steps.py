"""A trace as people read it: numbered steps, each with the candidates that it leaves."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import assert_never

from mobility.core.arrays import Ranking
from mobility.core.wording import counted, first_few
from mobility.tracing.events import (
    Answered,
    BadReply,
    Bars,
    Decided,
    Decider,
    Event,
    Evidence,
    Failed,
    Gated,
    ModelCalled,
    Noted,
    Preferences,
    Ranked,
    Scored,
    Sentence,
    Shortlisted,
    Started,
    Stopped,
    Tail,
    ToolCalled,
)
from mobility.tracing.trace import Trace

ModelEvent = ModelCalled | BadReply

_STOPS = {
    "finished": "",
    "few_candidates": " The loop stops: few enough remain.",
    "call_limit": " The loop stops: no call is left.",
}


@dataclass(frozen=True)
class Step:
    """One step, with the model's calls that led to it (`notes`) and the candidates `before` and `after`."""

    title: str
    event: Event
    start: int  # where the step, with its notes, begins among the trace's events
    notes: tuple[ModelEvent, ...]
    before: int
    after: int
    candidates: Ranking | None  # in order, after the step; None while every place is still a candidate
    text: Sentence
    charts: tuple[Bars, ...]
    tail: Tail | None = None  # where a stored run holds only the first of the `candidates`

    @property
    def by(self) -> Decider | None:
        """Who chose this step. None for a step that the loop always takes."""
        event = self.event
        if isinstance(event, Ranked) and event.role != "decision" and event.by == "rules":
            return None
        return event.by if isinstance(event, Decided) else None

    @property
    def reason(self) -> str:
        return self.event.reason if isinstance(self.event, Decided) else ""

    @property
    def scores(self) -> dict[int, float]:
        """The scores of the leading candidates. It is empty if the step only kept or ordered them."""
        match self.event:
            case Ranked(ranking=places, scores=values) | Scored(places=places, probabilities=values):
                return dict(zip(places, values, strict=False))
            case ToolCalled():
                return dict(zip(self.event.candidates or (), self.event.scores, strict=False))
        return {}

    @property
    def handles(self) -> Ranking:
        """The places that this step's prompt calls P1, P2 and so on."""
        return next((note.handles for note in reversed(self.notes) if isinstance(note, ModelCalled)), ())

    def holds(self, place: int) -> bool:
        """Whether a place is still a candidate after this step."""
        return place < self.after if self.candidates is None else self.rank_of(place) is not None

    def rank_of(self, place: int) -> int | None:
        """A place's rank among the candidates, from 1. None if it is not listed."""
        if self.candidates and place in self.candidates:
            return self.candidates.index(place) + 1
        if not self.tail:
            return None
        return dict(self.tail.ranks).get(place) or None

    def knows(self, place: int) -> bool:
        """Whether `holds` can be trusted for a place. A stored list may stop before it."""
        return not self.tail or place in dict(self.tail.ranks) or self.holds(place)


def steps_of(trace: Trace) -> list[Step]:
    """The steps so far. It works on a trace that is still growing."""
    reader = _Reader()
    for event in trace.events:
        reader.read(event)
    return reader.steps


def first_difference(first: list[Step], second: list[Step]) -> int | None:
    """The position of the first step at which two runs differ in what they did or what it left."""

    def outcome(step: Step) -> object:
        return step.title, step.candidates, step.text if isinstance(step.event, Noted | Preferences) else ()

    for position, (one, other) in enumerate(zip_longest(map(outcome, first), map(outcome, second))):
        if one != other:
            return position
    return None


class _Reader:
    """Turns events into steps, one event at a time."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._notes: list[ModelEvent] = []
        self._position = self._start = self._count = 0
        self._candidates: Ranking | None = None
        self._tail: Tail | None = None
        self._scored: Scored | None = None

    def read(self, event: Event) -> None:
        self._position += 1
        match event:
            case Started():
                self._count = event.places
            case ModelCalled() | BadReply():
                self._notes.append(event)
            case Scored():
                self._scored = event
            case Preferences():
                self._add("Preferences", event, Evidence((_tastes(event),)))
            case Noted():
                self._add(event.name[:1].upper() + event.name[1:], event, event.evidence)
            case Gated():
                self._add("Fast path", event, event.evidence)
            case Shortlisted():
                self._add("Candidates", event, event.evidence, event.candidates)
            case ToolCalled():
                self._add(event.tool, event, event.evidence, event.candidates)
            case Stopped() | Answered() if not self.steps:
                pass
            case Stopped():
                self._amend(text=(*self.steps[-1].text, _STOPS[event.rule]))
            case Ranked():
                self._ranked(event)
            case Answered():
                last = self.steps[-1]
                notes = (*last.notes, *self._notes)
                self._amend(candidates=event.ranking, after=len(event.ranking), notes=notes, tail=None)
            case Failed():
                self._add("Failed", event, Evidence((event.reason,)), ())
            case _:
                assert_never(event)

    def _ranked(self, event: Ranked) -> None:
        if event.role == "cut" and event.ranking == self._candidates:
            return  # nothing was cut
        if event.role == "answer" and (scored := self._scored):
            text = f"It retrieves {counted(len(scored.places), 'place')} to score."
            self._add("Retrieval", scored, Evidence((text,)), scored.places)
        evidence = event.evidence
        if not evidence.text and event.ranking:
            evidence = Evidence((event.ranking[0], " comes first."), evidence.charts)
        if any(event.scores) and not evidence.charts:
            title = "Probability" if self._scored and self._scored.probabilities else "Score"
            evidence = Evidence(evidence.text, (Bars(title, event.ranking[:5], event.scores[:5]),))
        for_the_next_step: list[ModelEvent] = []
        if event.role == "score" and event.by == "rules":  # this asks no model, so no call belongs to it
            for_the_next_step, self._notes = self._notes, []
        self._add(event.title, event, evidence, event.ranking)
        self._notes = for_the_next_step

    def _add(self, title: str, event: Event, evidence: Evidence, candidates: Ranking | None = None) -> None:
        before = self._count
        if candidates is not None:
            self._candidates, self._tail = candidates, getattr(event, "tail", None)
            self._count = self._tail.length if self._tail else len(candidates)
        step = Step(
            title=title,
            event=event,
            start=self._start,
            notes=tuple(self._notes),
            before=before,
            after=self._count,
            candidates=self._candidates,
            text=evidence.text,
            charts=evidence.charts,
            tail=self._tail,
        )
        self.steps.append(step)
        self._notes, self._start = [], self._position

    def _amend(self, **changes: object) -> None:
        self.steps[-1] = replace(self.steps[-1], **changes)  # type: ignore[arg-type]


def _tastes(liked: Preferences) -> str:
    sentences = []
    if liked.categories:
        sentences.append(f"Likes {first_few(liked.categories)}.")
    if liked.regions:
        sentences.append(f"Keeps to {counted(len(liked.regions), 'region')}.")
    if liked.times:
        sentences.append(f"Mostly out in the {' and '.join(liked.times)}.")
    return " ".join(sentences) or "No preferences were found."
