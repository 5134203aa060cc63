"""A user's day or week, as lived and as predicted."""

from dataclasses import dataclass

from mobility.core.progress import Progress
from mobility.explain.finder import Finder
from mobility.methods.predictor import RunContext
from mobility.tracing.events import Answered, Failed


@dataclass(frozen=True)
class PredictedVisit:
    row: int
    time: int
    lived: int
    predicted: int | None


def rows_around(finder: Finder, user: str, time: int, *, whole_week: bool) -> list[int]:
    """The user's cases on the local day, or in the Monday-to-Sunday week, that holds `time`."""
    now, rows = finder.clock.moment(time), finder.case_rows(user)
    first, length = (now.day - now.weekday, 7) if whole_week else (now.day, 1)
    days = finder.timeline.visits.day[rows]
    return rows[(first <= days) & (days < first + length)].tolist()


def predict_rows(
    finder: Finder, context: RunContext, rows: list[int], progress: Progress
) -> list[PredictedVisit]:
    """Each visit is predicted one step ahead, from the real history before it."""
    queries = [finder.at_row(row).query for row in rows]
    ends = (
        event
        for event in context.run(finder.timeline, queries, progress)
        if isinstance(event, Answered | Failed)
    )
    visits: list[PredictedVisit] = []
    for row, query, end in zip(rows, queries, ends, strict=True):
        top = end.ranking[0] if isinstance(end, Answered) and end.ranking else None
        visits.append(PredictedVisit(row, query.time, int(finder.dataset.place[row]), top))
        progress("Predicting", len(visits), len(rows))
    return visits
