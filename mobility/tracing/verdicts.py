"""Why a case was right or wrong, worked out from its events after the fact."""

from dataclasses import dataclass
from typing import Literal

from mobility.core.wording import counted
from mobility.tracing.events import Failed, Gated, ModelCalled, Ranked, Scored, Started, ToolCalled
from mobility.tracing.steps import Step, steps_of
from mobility.tracing.trace import Trace

Kind = Literal[
    "right",
    "unseen_place",
    "never_retrieved",
    "filtered",
    "cut",
    "not_shown",
    "unlisted",
    "ranked_low",
    "wrong_fast_path",
    "overruled",
    "calibration",  # by any stage whose role is "adjustment". Runs and links store this name
    "model_failed",
    "no_answer",
    "no_history",
]
LABELS: dict[Kind, str] = {
    "right": "Right",
    "unseen_place": "A place nobody had visited",
    "never_retrieved": "Never retrieved",
    "filtered": "Removed by a filter",
    "cut": "Cut before ranking",
    "not_shown": "Never shown to the model",
    "unlisted": "Not in its answer",
    "ranked_low": "Ranked too low",
    "wrong_fast_path": "Wrong fast path",
    "overruled": "A later stage overruled a right answer",
    "calibration": "A final adjustment overruled a right answer",
    "model_failed": "The model failed",
    "no_answer": "No answer",
    "no_history": "No history",
}


@dataclass(frozen=True)
class Verdict:
    """Whether a case was right, and if not, which step lost the true place."""

    kind: Kind
    sentence: str
    step: int | None = None  # the position in `steps_of` where it happened
    tool: str = ""  # the filter that removed the truth


def verdict(trace: Trace, truth: int) -> Verdict:
    """The verdict on a finished trace."""
    steps, started = steps_of(trace), trace.first(Started)
    last = len(steps) - 1
    if not started:
        return Verdict("no_history", "No answer: the user has no earlier visit.", last)
    if failure := trace.first(Failed):
        if started.model and failure.by_model:
            return Verdict("model_failed", "No answer: the model failed.", last)
        return Verdict("no_answer", "No answer was given for this case.", last)
    if trace.ranking[:1] == (truth,):
        return Verdict("right", "Right: the top answer is the true place.", last)
    if truth >= started.places and not any(step.holds(truth) for step in steps):
        return Verdict(
            "unseen_place", "Missed: nobody had visited the true place, so it was never a candidate."
        )
    if (gate := trace.first(Gated)) and gate.fired:
        return Verdict("wrong_fast_path", "Missed: the fast path fired, and the user broke the habit.", last)
    return _spoiled(trace, steps, truth) or _removed(steps, truth) or _outranked(trace, steps, truth)


def _spoiled(trace: Trace, steps: list[Step], truth: int) -> Verdict | None:
    """The verdict on a truth that an earlier stage had put first, and a later one displaced."""
    for position in reversed(range(1, len(steps))):
        step = steps[position]
        if not _is_ranking(step) or steps[position - 1].rank_of(truth) != 1 or step.rank_of(truth) == 1:
            continue
        # An order is an answer only once something has ranked it. Retrieval's own order is none.
        if trace.all(Scored) or any(map(_is_ranking, steps[:position])):
            assert isinstance(step.event, Ranked)
            what = f"{step.event.stage} overruled a right answer at step {position + 1}"
            if step.event.role == "adjustment":
                return Verdict("calibration", f"Missed: {what}.", position)
            return Verdict("overruled", f"Missed: the {what}.", position)
    return None


def _removed(steps: list[Step], truth: int) -> Verdict | None:
    """The verdict on a truth that retrieval, a filter or a cut left out, so that nothing could rank it."""
    if steps[-1].rank_of(truth):
        return None
    position = _step_that_lost(steps, truth)
    step, event, where = steps[position], steps[position].event, f"at step {position + 1}"
    if isinstance(event, ToolCalled) and event.role != "retrieve":
        return Verdict("filtered", f"Missed: {event.tool} removed the truth {where}.", position, event.tool)
    if isinstance(event, Ranked) and event.role == "cut":
        return Verdict("cut", f"Missed: the truth was not among the first {step.after} {where}.", position)
    # A method's first list is its retrieval, unless it is a model's choice or the answer itself.
    if isinstance(event, Ranked) and (position > 0 or event.role == "answer" or event.by == "model"):
        return None
    return Verdict("never_retrieved", f"Missed: the truth was not retrieved {where}.", position)


def _outranked(trace: Trace, steps: list[Step], truth: int) -> Verdict:
    """The verdict on a truth that reached a step which ranks."""
    asked = [at for at, step in enumerate(steps) if _is_ranking(step) and step.by == "model"]
    shown = {place for call in trace.all(ModelCalled) for place in call.handles}
    if asked and shown and truth not in shown:
        sentence = f"Missed: the truth was not among the {len(shown)} places that the model was shown."
        return Verdict("not_shown", sentence, asked[0])
    if rank := steps[-1].rank_of(truth):
        # The step at fault is the one that settled the order, and not a later one that let it stand.
        final = steps[-1].candidates
        settled = [at for at, step in enumerate(steps) if _is_ranking(step) and step.candidates == final]
        position = settled[0] if settled else len(steps) - 1
        return Verdict("ranked_low", f"Missed: the truth survived, but was ranked {rank}.", position)
    position = _step_that_lost(steps, truth)
    if any(step.candidates for step in steps[:position]):
        sentence = f"Missed: the truth was ranked too low to be kept at step {position + 1}."
        return Verdict("ranked_low", sentence, position)
    places = counted(steps[position].after, "place")
    return Verdict("unlisted", f"Missed: the truth is not in the answer, which names {places}.", position)


def _step_that_lost(steps: list[Step], truth: int) -> int:
    """The step after which the truth is never a candidate again. An earlier loss may have been made good."""
    holding = [position for position, step in enumerate(steps) if step.holds(truth)]
    if holding and holding[-1] < len(steps) - 1:
        return holding[-1] + 1
    return next(position for position, step in enumerate(steps) if not step.holds(truth))


def _is_ranking(step: Step) -> bool:
    return isinstance(step.event, Ranked) and step.event.role != "cut"
