"""Judging answers. Each case's result is a flat record, so tables and charts never have to open a trace."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, assert_never

import numpy as np
import pandas as pd

from mobility.core.arrays import Ranking
from mobility.core.geography import distance_km
from mobility.evaluation.scoring.strata import strata_of
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.tracing.events import (
    Answered,
    BadReply,
    Failed,
    Gated,
    ModelCalled,
    Noted,
    Preferences,
    Ranked,
    Scored,
    Shortlisted,
    Started,
    Stopped,
    ToolCalled,
)
from mobility.tracing.grounding import checked_reasons
from mobility.tracing.trace import Trace
from mobility.tracing.verdicts import verdict

# Raise it when the same answers would be stored or judged differently, so that no older run is reused.
SCORING_VERSION = 1
_NO_ANSWER = Answered(())
_NO_CALLS: dict[str, Any] = {
    "model_calls": 0,
    "cached_calls": 0,
    "truncated_calls": 0,
    "tokens": 0,
    "adapted": "",
}


class Outcome(NamedTuple):
    """One case's result, as stored. A rank counts from 1, and is 0 where the truth is absent."""

    row: int
    user: str
    time: int
    truth: int
    ih: bool
    fast: bool
    stay: bool
    habit_days: int
    habit_share: float
    habit_right: bool
    # Format 1 lacks this group.
    own_visits: int | None  # the user's, before the target time,
    truth_visits: int | None  # and those of them at the true place
    last_place: int | None
    gap: int | None  # seconds since the user was there
    moved_km: float | None  # from there to the truth
    category: str  # the true place's
    closeness: float | None  # of the scores of the truth and the top answer, from 0 to 1 for a tie
    top: int  # -1 with no answer
    rank: int
    km: float | None  # from the top answer to the truth
    confidence: float | None
    new_rank: int | None  # among the method's never-visited places
    verdict: str
    verdict_tool: str
    failed: bool
    transient: bool
    gated: bool  # the method's own fast path answered
    tool_calls: int
    model_calls: int
    cached_calls: int
    truncated_calls: int
    tokens: int | None  # None where an endpoint did not say
    repaired: int
    asked_again: int
    fell_back: int
    adapted: str  # how the client changed its way of asking, if it did
    hand_set: bool  # the history was too short for a fit, so a ranker's built-in weights answered
    seconds: float
    # Each of these is None where the case had no such stage.
    cut_rank: int | None  # after retrieval was cut to its first few
    offered_rank: int | None  # in the order that the controller was handed,
    decided_rank: int | None  # and in the one that it chose
    stages: str  # JSON: the rank after each stage, by the stage's name
    output_tokens: int | None = 0  # among `tokens`
    cached_tokens: int = 0  # of the prompts, by the provider
    reasons: int = 0  # that the model gave for its steps,
    unsupported_reasons: int = 0  # and those of them that claim what it had not been sent
    cache_write_tokens: int = 0  # of the prompts, to the provider's cache
    served: str = ""  # JSON: each model that was asked for, with one that its replies named


# What may be missing reads as NaN.
_COLUMNS = np.dtype(
    [
        (name, {int: np.int64, bool: bool, str: object}.get(kind, float))
        for name, kind in Outcome.__annotations__.items()
    ]
)


class Answer(NamedTuple):
    """A method's trace for the case at one row of the dataset."""

    row: int
    trace: Trace
    seconds: float = 0.0
    provisional: bool = False  # a resumed run asks it again


def case_at(timeline: Timeline, row: int) -> tuple[Query, int]:
    """A row's question, and its true place."""
    dataset = timeline.dataset
    return Query(dataset.user_ids[dataset.user[row]], int(dataset.time[row])), int(dataset.place[row])


def judge(timeline: Timeline, answers: Sequence[Answer]) -> list[Outcome]:
    """Set each answer against its case's truth."""
    # Doing one kind of work at a time for the whole batch keeps it in the processor's cache.
    cases = [case_at(timeline, answer.row) for answer in answers]
    truths = [truth for _, truth in cases]
    strata = [strata_of(timeline, query, truth) for query, truth in cases]
    verdicts = [verdict(answer.trace, truth) for answer, truth in zip(answers, truths, strict=True)]
    tallies = [_Tally(answer.trace, truth) for answer, truth in zip(answers, truths, strict=True)]
    errors_km = _distances_km(timeline, [tally.top for tally in tallies], truths)
    moves_km = _distances_km(timeline, [each.last_place for each in strata], truths)

    outcomes = []
    for at, (row, trace, seconds, provisional) in enumerate(answers):
        (query, truth), tally = cases[at], tallies[at]
        answer = tally.answer
        outcome = Outcome(
            row=row,
            user=query.user,
            time=query.time,
            truth=truth,
            **strata[at]._asdict(),
            moved_km=moves_km[at],
            category=_category(timeline, truth),
            closeness=_closeness(answer, tally.last_scored, truth),
            top=-1 if tally.top is None else tally.top,
            rank=_rank(answer.ranking, truth),
            km=errors_km[at],
            confidence=answer.probabilities[0] if answer.probabilities else None,
            new_rank=None if answer.new_places is None else _rank(answer.new_places, truth),
            verdict=verdicts[at].kind,
            verdict_tool=verdicts[at].tool,
            failed=tally.top is None,
            transient=provisional or tally.transient,
            gated=tally.gated,
            tool_calls=tally.tool_calls,
            repaired=tally.remedies.count("repaired"),
            asked_again=tally.remedies.count("asked_again"),
            fell_back=tally.remedies.count("fell_back"),
            hand_set=tally.hand_set,
            seconds=seconds,
            cut_rank=tally.rank_by_role.get("cut"),
            offered_rank=tally.offered_rank,
            decided_rank=tally.rank_by_role.get("decision"),
            stages=json.dumps(tally.rank_by_stage, separators=(",", ":"), ensure_ascii=False),
            **(model_figures(trace) if tally.called_a_model else _NO_CALLS),
        )
        outcomes.append(outcome)
    return outcomes


class _Tally:
    """What an `Outcome` needs from a trace, gathered in one pass over its events."""

    def __init__(self, trace: Trace, truth: int) -> None:
        self.answer = _NO_ANSWER
        self.transient = self.gated = self.hand_set = self.called_a_model = False
        self.tool_calls = 0
        self.remedies: list[str] = []
        self.rank_by_stage: dict[str, int] = {}
        self.rank_by_role: dict[str, int] = {}
        self.offered_rank: int | None = None
        self.last_scored: Ranked | None = None
        rank = None
        for event in trace.events:
            match event:
                case ToolCalled():
                    if event.role != "finish":
                        self.tool_calls += 1
                case Ranked():
                    if event.role == "decision":
                        self.offered_rank = rank
                    if event.scores:
                        self.last_scored = event
                    rank = self.rank_by_role[event.role] = _rank(event.ranking, truth)
                    if event.role != "answer":
                        self.rank_by_stage[event.stage] = rank
                case Answered():
                    self.answer = event
                case Started() | Noted() | Preferences() | Shortlisted() | Stopped():
                    pass
                case Gated():
                    self.gated = event.fired
                case ModelCalled():
                    self.called_a_model = True
                case BadReply():
                    self.remedies.append(event.how)
                case Failed():
                    self.transient = event.transient
                case Scored():
                    self.hand_set |= not event.fitted
                case _:
                    assert_never(event)
        self.top = self.answer.ranking[0] if self.answer.ranking else None


def model_figures(trace: Trace) -> dict[str, Any]:
    """The fields of an `Outcome` that only a case with model calls sets."""
    calls = trace.all(ModelCalled)
    prompt, output = [call.prompt_tokens for call in calls], [call.completion_tokens for call in calls]
    reasons = set(checked_reasons(trace).values())
    return {
        "model_calls": len(calls),
        "cached_calls": sum(call.cached for call in calls),
        "truncated_calls": sum(call.truncated for call in calls),
        "adapted": next((call.adapted for call in reversed(calls) if call.adapted), ""),
        "tokens": _sum_if_known(prompt + output),
        "output_tokens": _sum_if_known(output),
        "cached_tokens": sum(call.cached_prompt_tokens for call in calls),
        "cache_write_tokens": sum(call.cache_write_tokens for call in calls),
        "served": json.dumps(sorted({(call.model, call.served) for call in calls if call.served})),
        "reasons": len(reasons),
        "unsupported_reasons": sum(bool(reason.unsupported) for reason in reasons),
    }


def served_models(cases: pd.DataFrame) -> dict[str, list[str]]:
    """For each model that these cases asked for, the names that its replies carried."""
    pairs = {tuple(pair) for written in cases["served"].unique() for pair in json.loads(written or "[]")}
    served: dict[str, list[str]] = {}
    for asked, name in sorted(pairs):
        served.setdefault(asked, []).append(name)
    return served


def outcome_table(outcomes: Iterable[Sequence[Any]]) -> pd.DataFrame:
    """Many outcomes as typed columns, with `rank_NAME` for each stage in place of `stages`."""
    cases = pd.DataFrame(np.fromiter(outcomes, _COLUMNS))
    # Few cases have ranks of their own, so each distinct text is read once.
    which, texts = pd.factorize(cases.pop("stages"))
    ranks = [{name: rank for name, rank in json.loads(text).items() if rank is not None} for text in texts]
    # The case with most stages gives their order.
    for stage in dict.fromkeys(name for each in sorted(ranks, key=len, reverse=True) for name in each):
        cases[f"rank_{stage}"] = np.array([each.get(stage) for each in ranks], float)[which]
    return cases


def _sum_if_known(counts: list[int | None]) -> int | None:
    return None if None in counts else sum(filter(None, counts))


def _rank(ranking: Ranking, truth: int) -> int:
    return ranking.index(truth) + 1 if truth in ranking else 0


def _category(timeline: Timeline, place: int) -> str:
    places = timeline.place_columns
    return places.category_names[number] if (number := places.category[place]) >= 0 else ""


def _closeness(answer: Answered, scored: Ranked | None, truth: int) -> float | None:
    """The lesser of the truth's and the top answer's scores, as a share of the greater.

    The scores are the answer's probabilities, or else those of the last stage that has any.
    """
    places, scores = answer.ranking, answer.probabilities
    if not scores and scored:
        places, scores = scored.ranking, scored.scores
    if not scores or not answer.ranking:
        return None
    floor, by_place = min(0, *scores), dict(zip(places, scores, strict=False))
    low, high = sorted(by_place.get(place, floor) - floor for place in (truth, answer.ranking[0]))
    return low / high if high > 0 else 0.0


def _distances_km(timeline: Timeline, starts: list[int | None], truths: list[int]) -> list[float]:
    """How far each of `starts` is from its truth. NaN where there is no such place, or it has no coordinates.

    A hit on a place with no coordinates is left out as a miss there is, or the mean would be of hits alone.
    """
    places = timeline.place_columns
    numbers = np.array([-1 if start is None else start for start in starts], np.int64)
    exists = (numbers >= 0) & (numbers < len(places.ids))
    x, y = (np.where(exists, axis.take(numbers, mode="clip"), np.nan) for axis in (places.x, places.y))
    return distance_km(places.surface, x, y, places.x[truths], places.y[truths]).tolist()
