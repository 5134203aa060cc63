"""Anyone's predictions, scored and stored as a run, so that they can stand beside ours."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mobility.core.arrays import Ranking
from mobility.core.errors import MobilityError
from mobility.core.options import among, checked
from mobility.core.progress import Progress, silent
from mobility.core.wording import counted
from mobility.evaluation.listed import Predicted, predictions_file, read_predictions
from mobility.evaluation.outcomes import Answer, case_at
from mobility.evaluation.protocols import sampled
from mobility.evaluation.runs.parallel import batched
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import IMPORTED
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.store import Batch, RunFile
from mobility.evaluation.scoring.metrics import depth_of
from mobility.history import Timeline
from mobility.history.case import RANKING_LENGTH
from mobility.methods.predictor import Conditions
from mobility.tracing.events import Answered, Evidence, Failed, Ranked, Started
from mobility.tracing.trace import Trace

_CASES_AT_ONCE = 1000


def evaluate_predictions(
    timeline: Timeline,
    given: Path | str | pd.DataFrame,
    progress: Progress = silent,
    **options: Any,
) -> Run:
    """Unless `options` choose the cases, the file's own lines do."""
    path, limit = predictions_file(given), options.pop("limit", None)
    if options.get("frozen"):
        raise MobilityError("A file's answers were made elsewhere, so no statistics can be frozen for them.")
    progress(f"Reading {path.name}", 0, None)
    asked = (
        options.get("protocol") or options.get("cases") is not None or options.get("split", "test") != "test"
    )
    chosen = Plan.of(timeline, **options) if asked else None
    cases = chosen.selection if chosen else None
    listing = read_predictions(timeline, path, cases)
    selection = sampled(timeline, listing.selection, limit)
    if unanswered := len(set(selection.rows.tolist()) - listing.predictions.keys()):
        note = f"The file has no answer for {counted(unanswered, 'case')} of {len(selection.rows):,}."
        selection = replace(selection, notes=(*selection.notes, f"{note} Each counts as a miss."))
    told = chosen or checked(Conditions, among(options, Conditions))
    plan = replace(Plan(timeline, selection, listing.problems, **told.conditions), frozen=False)
    provenance = {"sha256": hashlib.sha256(path.read_bytes()).hexdigest(), "chose_its_cases": not asked}
    depth = depth_of([line.length for line in listing.predictions.values()])
    record = replace(plan.record(IMPORTED), source=path.name, provenance=provenance, depth=depth)

    # An unknown id keeps its rank and is simply wrong. It is numbered after the dataset's own places.
    numbers, lines = dict(timeline.dataset.place_numbers), listing.predictions
    for line in lines.values():
        for place in (*line.ranking, *(line.new_places or ())):
            numbers.setdefault(place, len(numbers))

    def batches() -> Iterator[Batch]:
        for number, rows in enumerate(batched(selection.rows.tolist(), _CASES_AT_ONCE)):
            progress(record.description, number * _CASES_AT_ONCE, record.size)
            yield Batch.of(
                timeline, [_traced(timeline, row, _answer(lines.get(row), numbers)) for row in rows]
            )

    # It is stored whole or not at all, since a half-scored run could not go on without the file.
    file = RunFile.of(record)
    with file.claimed(progress):
        if not file.path.exists():
            file.create(record, selection.rows, list(numbers), batches())
    return Run(file)


def _answer(line: Predicted | None, numbers: dict[str, int]) -> Answered:
    def numbered(places: list[str]) -> Ranking:
        return tuple(numbers[place] for place in places[:RANKING_LENGTH])

    if line is None:
        return Answered(())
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
    ranked = Ranked.direct(known, evidence=Evidence(("As given in the imported file.",)))
    ending = (
        (ranked, answer)
        if answer.ranking
        else (Failed("The imported file gives no answer.", by_model=False),)
    )
    return Answer(row, Trace((started, *ending)))
