"""One case's result as a flat record, so that tables and charts never have to open a trace."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple, assert_never

import numpy as np
import pandas as pd

from mobility.core.arrays import Ranking
from mobility.core.geography import distance_km
from mobility.evaluation.scoring.strata import Strata, strata_of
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
from mobility.tracing.verdicts import Verdict, verdict

# Raise it when the same answers would be stored or judged differently, so that no older run is reused.
SCORING_VERSION = 1


class Outcome(NamedTuple):
    """These are the stored columns. A rank counts from 1, and is 0 where the truth is absent."""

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
    km: float | None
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
    row: int
    trace: Trace
    seconds: float = 0.0
    provisional: bool = False  # a resumed run asks it again


def case_at(timeline: Timeline, row: int) -> tuple[Query, int]:
    """A row's question, and its true place."""
    dataset = timeline.dataset
    return Query(dataset.user_ids[dataset.user[row]], int(dataset.time[row])), int(dataset.place[row])


def judge(timeline: Timeline, answers: Sequence[Answer]) -> list[Outcome]:
    # One kind of work at a time over the whole batch keeps it in the processor's cache, and halves its cost.
    cases = [case_at(timeline, answer.row) for answer in answers]
    strata = [strata_of(timeline, query, truth) for query, truth in cases]
    verdicts = [verdict(answer.trace, truth) for answer, (_, truth) in zip(answers, cases, strict=True)]
    return list(map(_outcome, repeat(timeline), answers, strata, verdicts))


def _outcome(timeline: Timeline, given: Answer, strata: Strata, judged: Verdict) -> Outcome:
    row, trace, seconds, provisional = given
    query, truth = case_at(timeline, row)
    answer, failure, gated, hand_set, tool_calls = Answered(()), None, False, False, 0
    calls: list[ModelCalled] = []
    remedies: list[str] = []
    stages: dict[str, int] = {}
    by_role: dict[str | None, int] = {}
    rank: int | None = None
    offered = scored = None
    for event in trace.events:
        match event:
            case ToolCalled():
                tool_calls += event.role != "finish"
            case Ranked():
                if event.role == "decision":
                    offered = rank
                scored = event if event.scores else scored
                by_role[event.role] = rank = _rank(event.ranking, truth)
                if event.role != "answer":
                    stages[event.stage] = rank
            case Answered():
                answer = event
            case Gated():
                gated = event.fired
            case ModelCalled():
                calls.append(event)
            case BadReply():
                remedies.append(event.how)
            case Failed():
                failure = event
            case Scored():
                hand_set |= not event.fitted
            case Started() | Noted() | Preferences() | Shortlisted() | Stopped():
                pass
            case _:
                assert_never(event)

    top = answer.ranking[0] if answer.ranking else -1
    counts = [count for call in calls for count in (call.prompt_tokens, call.completion_tokens)]
    return Outcome(
        row,
        query.user,
        query.time,
        truth,
        *strata,
        moved_km=None if strata.last_place is None else _km(timeline, strata.last_place, truth),
        category=_category(timeline, truth),
        closeness=_closeness(answer, scored, truth),
        top=top,
        rank=_rank(answer.ranking, truth),
        km=_km(timeline, top, truth),
        confidence=answer.probabilities[0] if answer.probabilities else None,
        new_rank=None if answer.new_places is None else _rank(answer.new_places, truth),
        verdict=judged.kind,
        verdict_tool=judged.tool,
        failed=top < 0,
        transient=provisional or bool(failure and failure.transient),
        gated=gated,
        tool_calls=tool_calls,
        model_calls=len(calls),
        cached_calls=sum(call.cached for call in calls),
        truncated_calls=sum(call.truncated for call in calls),
        tokens=None if None in counts else sum(filter(None, counts)),
        repaired=remedies.count("repaired"),
        asked_again=remedies.count("asked_again"),
        fell_back=remedies.count("fell_back"),
        adapted=next((call.adapted for call in reversed(calls) if call.adapted), ""),
        hand_set=hand_set,
        seconds=seconds,
        cut_rank=by_role.get("cut"),
        offered_rank=offered,
        decided_rank=by_role.get("decision"),
        stages=_written(tuple(stages.items())),
        **(model_figures(trace) if calls else {}),
    )


def model_figures(trace: Trace) -> dict[str, Any]:
    """The fields of an `Outcome` that only a case with model calls sets."""
    calls = trace.all(ModelCalled)
    output = [call.completion_tokens for call in calls]
    reasons = set(checked_reasons(trace).values())
    return {
        "output_tokens": None if None in output else sum(filter(None, output)),
        "cached_tokens": sum(call.cached_prompt_tokens for call in calls),
        "cache_write_tokens": sum(call.cache_write_tokens for call in calls),
        "served": json.dumps(sorted({(call.model, call.served) for call in calls if call.served})),
        "reasons": len(reasons),
        "unsupported_reasons": sum(bool(reason.unsupported) for reason in reasons),
    }


def served_models(cases: pd.DataFrame) -> dict[str, list[str]]:
    """For each model that these cases asked for, the names that its replies carried."""
    served: dict[str, list[str]] = {}
    for asked, name in sorted(
        {tuple(pair) for each in cases["served"].unique() for pair in json.loads(each or "[]")}
    ):
        served.setdefault(asked, []).append(name)
    return served


def outcome_table(outcomes: Iterable[Sequence[Any]]) -> pd.DataFrame:
    """Many outcomes as typed columns, with `rank_NAME` for each stage in place of `stages`."""
    cases = pd.DataFrame(np.fromiter(outcomes, _COLUMNS))
    which, distinct = pd.factorize(cases.pop("stages"))
    ranks = [{name: rank for name, rank in json.loads(each).items() if rank is not None} for each in distinct]
    for stage in dict.fromkeys(name for each in sorted(ranks, key=len, reverse=True) for name in each):
        cases[f"rank_{stage}"] = np.array([each.get(stage) for each in ranks], float)[which]
    return cases


@lru_cache(4096)
def _written(stages: tuple[tuple[str, int], ...]) -> str:
    return json.dumps(dict(stages), separators=(",", ":"))


def _rank(ranking: Ranking, truth: int) -> int:
    return ranking.index(truth) + 1 if truth in ranking else 0


def _category(timeline: Timeline, place: int) -> str:
    places = timeline.place_columns
    return places.category_names[number] if (number := places.category[place]) >= 0 else ""


def _closeness(answer: Answered, scored: Ranked | None, truth: int) -> float | None:
    """The lesser score as a share of the greater, by the answer's own or else the last stage that has any."""
    places, scores = answer.ranking, answer.probabilities
    if not scores and scored:
        places, scores = scored.ranking, scored.scores
    if not scores or not answer.ranking:
        return None
    floor, by_place = min(0, *scores), dict(zip(places, scores, strict=False))
    low, high = sorted(by_place.get(place, floor) - floor for place in (truth, answer.ranking[0]))
    return low / high if high > 0 else 0.0


def _km(timeline: Timeline, top: int, truth: int) -> float | None:
    places = timeline.place_columns
    # A hit on a place with no coordinates is left out like a miss, or the mean would be of hits alone.
    if not 0 <= top < len(places.ids) or np.isnan(places.x[top] + places.x[truth]):
        return None
    return float(distance_km(places.surface, places.x[top], places.y[top], places.x[truth], places.y[truth]))
