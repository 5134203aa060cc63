"""Anyone's predictions, scored and stored as a run, so that they can stand beside ours."""

import hashlib
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from mobility.core.arrays import Ranking
from mobility.core.progress import Progress, silent
from mobility.evaluation.analysis.metrics import depth_of
from mobility.evaluation.listed import Predicted, read_predictions
from mobility.evaluation.outcomes import Answer, Result, case_at, judge
from mobility.evaluation.protocols import sampled
from mobility.evaluation.runs.batches import batched
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import IMPORTED
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import fill
from mobility.history import Timeline
from mobility.history.case import RANKING_LENGTH
from mobility.tracing.events import DIRECT, Answered, Evidence, Failed, Ranked, Started
from mobility.tracing.trace import Trace

_CASES_AT_ONCE = 1000


def evaluate_predictions(
    timeline: Timeline, path: Path | str, *, limit: int | None = None, progress: Progress = silent
) -> Run:
    """Score a predictions file. Lines that match no case, and unknown place ids, are in the run's notes."""
    path = Path(path)
    progress(f"Reading {path.name}", 0, None)
    listing = read_predictions(timeline, path)
    plan = Plan(timeline, sampled(timeline, listing.selection, limit), problems=listing.problems)
    provenance = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
    depth = depth_of([len(line.ranking) for line in listing.predictions.values()])
    record = replace(plan.record(IMPORTED), source=path.name, provenance=provenance, depth=depth)

    # An unknown id keeps its rank and is simply wrong. It is numbered after the dataset's own places.
    numbers, lines = dict(timeline.dataset.place_numbers), listing.predictions
    for line in lines.values():
        for place in (*line.ranking, *(line.new_places or ())):
            numbers.setdefault(place, len(numbers))

    def answers(rows: list[int]) -> Generator[list[Result], None, None]:
        for batch in batched(rows, _CASES_AT_ONCE):
            yield judge(timeline, [_traced(timeline, row, _answer(lines[row], numbers)) for row in batch])

    return fill(plan, record, list(numbers), answers, progress)


def _answer(line: Predicted, numbers: dict[str, int]) -> Answered:
    def numbered(places: list[str]) -> Ranking:
        return tuple(numbers[place] for place in places[:RANKING_LENGTH])

    return Answered(
        numbered(line.ranking),
        None if line.probabilities is None else tuple(line.probabilities[:RANKING_LENGTH]),
        None if line.new_places is None else numbered(line.new_places),
    )


def _traced(timeline: Timeline, row: int, answer: Answered) -> Answer:
    query = case_at(timeline, row)[0]
    history = timeline.before(query.time)
    own = history.of(query.user)
    span = own.time[[0, -1]].tolist() if own.size else [query.time] * 2
    counts = own.size, len(history.all_places)
    started = Started(IMPORTED, None, query.user, query.time, span[0], span[1], query.time, *counts)
    known = tuple(place for place in answer.ranking if place < len(timeline.dataset.places))
    ranked = Ranked(DIRECT, known, evidence=Evidence(("As given in the imported file.",)))
    ending = (
        (ranked, answer)
        if answer.ranking
        else (Failed("The imported file gives no answer.", by_model=False),)
    )
    return Answer(row, Trace((started, *ending)))
