"""Scoring anyone's predictions, and storing them as a run, so that they can stand beside ours."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mobility.core.errors import MobilityError
from mobility.core.options import checked, options_for
from mobility.core.progress import Progress, silent
from mobility.core.wording import counted
from mobility.evaluation.listed import Source, file_name, read_predictions
from mobility.evaluation.outcomes import Answer, case_at
from mobility.evaluation.protocols import sampled
from mobility.evaluation.runs.parallel import batched
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.store import Batch, RunFile
from mobility.evaluation.task import Task
from mobility.history import Timeline
from mobility.methods.predictor import Conditions
from mobility.methods.registry import IMPORTED
from mobility.tracing.events import Answered, Evidence, Failed, Ranked, Started
from mobility.tracing.trace import Trace

# A larger batch lives long enough to make Python's garbage collector go over the whole file again and again.
_CASES_AT_ONCE = 100
_AS_GIVEN = Evidence(("As given in the imported file.",))
_NO_ANSWER = Failed("The imported file gives no answer.", by_model=False)


def evaluate_predictions(
    timeline: Timeline, source: Source, progress: Progress = silent, **options: Any
) -> Run:
    """Score a predictions file. Unless the `options` of a `Task` choose the cases, the file's lines do."""
    limit = options.pop("limit", None)
    if options.get("frozen"):
        raise MobilityError("A file's answers were made elsewhere, so no statistics can be frozen for them.")
    progress(f"Reading {file_name(source)}", 0, None)
    chosen = None
    if checked(Task, options).chooses_cases:
        chosen = Plan.of(timeline, **options)
    found = read_predictions(timeline, source, chosen.selection if chosen else None)

    selection = sampled(timeline, found.selection, limit)
    rows = selection.rows.tolist()
    answered = {row for row, answer in found.answers.items() if answer.ranking}
    if unanswered := len(set(rows) - answered):
        note = f"The file has no answer for {counted(unanswered, 'case')} of {len(rows):,}."
        selection = replace(selection, notes=(*selection.notes, f"{note} Each counts as a miss."))
    conditions = (chosen or checked(Conditions, options_for(options, Conditions))).conditions
    record = replace(
        Plan(timeline, selection, found.problems, **conditions).bare_record(IMPORTED),
        frozen=False,  # even on the cases of a run that was
        source=file_name(source),
        provenance={"sha256": found.sha256, "chose_its_cases": not chosen},
        depth=found.depth,
    )

    def batches() -> Iterator[Batch]:
        for number, some in enumerate(batched(rows, _CASES_AT_ONCE)):
            progress(record.description, number * _CASES_AT_ONCE, record.size)
            answers = [Answer(row, _trace(timeline, row, found.answers.get(row))) for row in some]
            yield Batch.of(timeline, answers)

    # It is stored whole or not at all, since a half-scored run could not go on without the file.
    return Run(RunFile.created(record, selection.rows, found.place_ids, batches(), progress))


def _trace(timeline: Timeline, row: int, answer: Answered | None) -> Trace:
    """The trace of a method that gave this answer in one step."""
    query = case_at(timeline, row)[0]
    rows_known = timeline.rows_before(query.time)
    own = timeline.visits_of(query.user, rows_known)
    started = Started(
        method=IMPORTED,
        model=None,
        user=query.user,
        time=query.time,
        history_start=int(own.time[0]) if own.size else query.time,
        history_end=int(own.time[-1]) if own.size else query.time,
        statistics_end=query.time,
        user_visits=own.size,
        places=int(timeline.places_so_far[rows_known]),
    )
    if not answer or not answer.ranking:
        return Trace((started, _NO_ANSWER))
    places = len(timeline.dataset.place_ids)
    in_the_dataset = tuple([place for place in answer.ranking if place < places])
    return Trace((started, Ranked.direct(in_the_dataset, evidence=_AS_GIVEN), answer))
