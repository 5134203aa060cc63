"""A user's day or week, as lived and as predicted."""

from collections.abc import Sequence
from dataclasses import dataclass

from mobility.core.progress import Progress
from mobility.core.wording import counted
from mobility.explain.finder import Finder
from mobility.methods.host import events_of
from mobility.methods.predictor import RunContext
from mobility.tracing.events import Answered, BadReply, Failed


@dataclass(frozen=True)
class PredictedVisit:
    row: int
    time: int
    lived: int
    predicted: int | None
    failure: str = ""  # why there is no prediction
    fell_back: bool = False  # rules took a step that the model could not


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
    visits: list[PredictedVisit] = []
    fell_back = False
    for event in events_of(context, finder.timeline, queries, progress):
        if isinstance(event, BadReply) and event.how == "fell_back":
            fell_back = True
        elif isinstance(event, Answered | Failed):
            row = rows[len(visits)]
            top = next(iter(event.ranking), None) if isinstance(event, Answered) else None
            failure = event.reason if isinstance(event, Failed) else ""
            time, lived = int(finder.dataset.time[row]), int(finder.dataset.place[row])
            visits.append(
                PredictedVisit(row, time, lived, predicted=top, failure=failure, fell_back=fell_back)
            )
            fell_back = False
            progress("Predicting", len(visits), len(rows))
    return visits


def score_in_words(visits: Sequence[PredictedVisit]) -> str:
    """How many visits are right, and how many have no answer, which is never passed off as a miss."""
    answered = [visit for visit in visits if not visit.failure]
    if not answered:
        return "no visit has an answer."
    right = sum(visit.lived == visit.predicted for visit in answered)
    words = f"{right} of {counted(len(answered), 'visit')} right."
    if failed := len(visits) - len(answered):
        words += f" {failed} more {'has' if failed == 1 else 'have'} no answer."
    if fell_back := sum(visit.fell_back for visit in answered):
        words += f" In {fell_back}, rules took a step that the model could not."
    return words


def method_in_words(context: RunContext) -> str:
    """A method and who decides in it, such as "agentmob, under rules"."""
    config = context.config
    words = [f"{config.name} without {', '.join(sorted(config.without))}" if config.without else config.name]
    if config.model:
        words.append(f"with {config.model.name}")
    elif config.method.model == "optional":
        words.append("with no model" if config.method.origin == "user" else "under rules")
    return ", ".join([*words, "time hidden"] if context.hide_time else words)
