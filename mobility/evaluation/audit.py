"""The leak audit: rerun cases with a different future, and see whether any step notices.

Its positive control is the only place in the product where a predictor is shown the future.
"""

import hashlib
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mobility.core import workspace
from mobility.core.arrays import Ints
from mobility.core.clock import HOUR
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.datasets.model import Dataset
from mobility.evaluation.analysis.metrics import Metrics, metrics_of
from mobility.evaluation.outcome_table import outcome_table
from mobility.evaluation.outcomes import Answer, case_at, judge
from mobility.evaluation.protocols import Selection, sampled
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import Record
from mobility.history import History, Timeline
from mobility.history.case import Query
from mobility.methods.config import MethodConfig
from mobility.methods.predictor import Predictor, RunContext
from mobility.methods.registry import METHODS
from mobility.tracing.events import Event, Failed, ModelCalled, Ranked, Started, ToolCalled
from mobility.tracing.trace import Trace

AUDITED_CASES = 24
AUDITED_CASES_OF_A_RUN = 12
NOT_AUDITED, FAILED = "not audited", "failed"
_RESULTS = ("passed", "inconclusive", FAILED)
CONTROL_CASES = 1000
_CONTROL = RunContext(MethodConfig(METHODS["tool4poi"]), 0)


@dataclass(frozen=True)
class Change:
    """The first step of a case that depended on the future."""

    user: str
    time: str
    step: str


@dataclass(frozen=True)
class Side:
    """Tool4POI's results with one transition graph."""

    holds_truth: int
    holds_truth_ooh: int
    metrics: Metrics


@dataclass(frozen=True)
class Control:
    changed: int  # of the audited cases
    cases: int
    ooh: int
    honest: Side
    leaky: Side


@dataclass(frozen=True)
class Audit:
    """Whether a method's steps stay the same when the future is shuffled.

    Attributes:
        dataset, method: What was audited.
        cases, in_training: How many cases were rerun, and how many of those lie in the training split.
        changes: For each case that depended on the future, the first step that did.
        control: The same check on a method that is known to leak.
    """

    dataset: str
    method: str
    cases: int
    in_training: int  # of those, the cases earlier than the end of the training split
    changes: tuple[Change, ...]
    control: Control

    @property
    def passed(self) -> bool:
        """No step changed, and the control was caught: an audit that misses it could find no leak."""
        return not self.changes and self.control.changed > 0

    @property
    def sentence(self) -> str:
        """The finding, in words."""
        if self.changes:
            return f"Failed: {len(self.changes)} of {self.cases} cases changed when the future was shuffled."
        if not self.passed:
            return "Inconclusive: even the leaky control did not change. Audit a larger dataset."
        return (
            f"Passed: no step of {self.method} changed in {self.cases} cases when the future was shuffled. "
            f"The leaky control changed in {self.control.changed}."
        )

    def summary(self) -> dict[str, Any]:
        """The audit as one JSON value."""
        written = asdict(self)
        written["control"]["caught"] = self.control.changed > 0
        return {"passed": self.passed, "sentence": self.sentence, **written}


def audit(plan: Plan, config: MethodConfig, limit: int = AUDITED_CASES, progress: Progress = silent) -> Audit:
    """Check a method for leaks, on a plan's cases and on some from inside its training split."""
    timeline, rng = plan.timeline, np.random.default_rng(0)
    tested, earlier = audited_rows(plan, limit, rng)
    changes, caught = _rerun(plan, config, [*tested, *earlier], rng, progress)
    control = _control(timeline, sampled(timeline, plan.selection, CONTROL_CASES), caught, progress)
    method = f"{config.name} with the time hidden" if plan.hide_time else config.name
    return Audit(timeline.dataset.info.name, method, len(tested + earlier), len(earlier), changes, control)


def audit_of_run(plan: Plan, config: MethodConfig, progress: Progress) -> str:
    """The result in a word. It reruns only the run's own cases, which needs no other fit and no new reply."""
    if stored_audit(record := plan.record_of(config)) == NOT_AUDITED:
        rows = sampled(plan.timeline, plan.selection, AUDITED_CASES_OF_A_RUN).rows.tolist()
        _rerun(plan, config, rows, np.random.default_rng(0), progress)
    return stored_audit(record)


def stored_audit(record: Record) -> str:
    """What the latest audit found of this very method on this data."""
    path = _result_path(record)
    word = path.read_text("ascii", "replace") if path.is_file() else ""
    return word if word in _RESULTS else NOT_AUDITED


def _result_path(record: Record) -> Path:
    audited = (record.fingerprint, record.code, record.without, record.settings, record.provenance)
    key = repr((*audited, record.descriptions, record.frozen, record.hide_time))
    return workspace.home() / "cache" / "audits" / hashlib.sha256(key.encode()).hexdigest()[:20]


def _rerun(
    plan: Plan, config: MethodConfig, rows: list[int], rng: np.random.Generator, progress: Progress
) -> tuple[tuple[Change, ...], int]:
    """The cases that changed, and how many of them the leaky control changed in."""
    timeline, context = plan.timeline, repeatable(plan, config)

    def run(data: Timeline, query: Query) -> Trace:
        trace = Trace(tuple(context.run(data, [query], progress)))
        if (failure := trace.first(Failed)) and failure.transient:
            raise MobilityError(f"The audit could not finish a case. {failure.reason} Run it again.")
        return trace

    def leak(data: Timeline, query: Query) -> Trace:
        """Among 10 places or fewer Tool4POI never asks its graph, so the control ends by asking it."""
        history = _LeakyHistory(data, query.time, query.time)
        moves = Ranked("retrieval", tuple(_graph_offers(history, query).tolist()))
        return Trace((*Predictor(_CONTROL, data)(query, history), moves))

    def first_changes(query: Query) -> tuple[str | None, str | None]:
        asked = context.asked(timeline, query)  # so a hidden target time is moved with the rest of the future
        other = Timeline(with_future_shuffled(timeline.dataset, asked.time, rng))
        step = first_change(run(timeline, query), run(other, asked))
        return step, first_change(leak(timeline, asked), leak(other, asked))

    changes, caught = [], 0
    for done, row in enumerate(rows):
        progress("Rerunning cases with the future shuffled", done, len(rows))
        step, control_step = first_changes(query := case_at(timeline, row)[0])
        if step:
            changes.append(Change(query.user, timeline.clock.iso(query.time), step))
        caught += bool(control_step)
    record = plan.record_of(context.config)
    if stored_audit(record) != FAILED:  # a smaller audit that misses a leak does not clear it
        workspace.folder("cache", "audits")
        result = FAILED if changes else "passed" if caught else "inconclusive"
        workspace.write_whole(_result_path(record), result.encode())
    return tuple(changes), caught


def repeatable(plan: Plan, config: MethodConfig) -> RunContext:
    """A rerun must get the cached reply, or a model's own whims would look like a leak."""
    return plan.context(replace(config, model=config.model and replace(config.model, fresh=False)))


def audited_rows(plan: Plan, limit: int, rng: np.random.Generator) -> tuple[list[int], list[int]]:
    """Some of the plan's cases, and a third as many from inside its training split."""
    visits = plan.timeline.visits
    tested = sampled(plan.timeline, plan.selection, limit - max(limit, 0) // 4).rows
    earlier = np.flatnonzero((visits.time < plan.selection.training_end) & (visits.previous >= 0))
    return tested.tolist(), rng.permutation(earlier)[: limit // 4].tolist()


def with_future_shuffled(dataset: Dataset, time: int, rng: np.random.Generator) -> Dataset:
    """The same past. Each visit not yet known at `time` gets another user and place, and may come later."""
    past = int(dataset.known.searchsorted(time, side="right"))
    size = len(dataset) - past
    delay = rng.integers(3, size=size) * HOUR
    order = np.argsort(dataset.known[past:] + delay, kind="stable")

    def redrawn(column: Ints) -> tuple[Ints, Ints]:
        """Numbered by first appearance again, and the old number of each. The past keeps its own."""
        seen = np.arange(column[:past].max(initial=-1) + 1)
        numbers, old = pd.factorize(np.append(seen, rng.choice(column, size)))
        return np.append(column[:past], numbers[len(seen) :]), old

    def delayed(column: Ints) -> Ints:
        return np.append(column[:past], (column[past:] + delay)[order])

    (user, users), (place, places) = redrawn(dataset.user), redrawn(dataset.place)
    table = dataset.places.iloc[places].reset_index(drop=True)
    return Dataset(
        dataset.info,
        dataset.user_ids[users],
        table,
        user,
        place,
        delayed(dataset.time),
        delayed(dataset.known),
        descriptions=dataset.descriptions,
    )


def first_change(one: Trace, other: Trace) -> str | None:
    """The name of the first step in which two traces differ."""
    for a, b in zip_longest(map(_timeless, one.events), map(_timeless, other.events)):
        if a != b:
            event = a or b
            return event.tool if isinstance(event, ToolCalled) else getattr(event, "stage", event.type)
    return None


def _timeless(event: Event) -> Event:
    if isinstance(event, Started) and event.asked_at is not None:
        return replace(event, time=event.asked_at)
    return replace(event, seconds=0, cached=False) if isinstance(event, ModelCalled) else event


class _LeakyHistory(History):
    """A history whose transition graph is built from all the data, targets included."""

    def __init__(self, timeline: Timeline, time: int, horizon: int) -> None:
        super().__init__(timeline, time, horizon)
        self._whole = timeline.whole()
        self.places = self._whole.places

    def moves_from(self, place: int) -> Ints:
        return self._whole.moves_from(place)


def _graph_offers(history: History, query: Query) -> Ints:
    last = history.recent(query.user, 1).place
    return history.moves_from(int(last[0])) if len(last) else last


def _control(timeline: Timeline, selection: Selection, changed: int, progress: Progress) -> Control:
    predictor = Predictor(_CONTROL, timeline)

    def side(view: type[History], label: str) -> Side:
        # Only each case's outcome is kept, since a trace can list every place in the city.
        outcomes, held = [], []
        for done, row in enumerate(selection.rows.tolist()):
            progress(label, done, len(selection.rows))
            query, truth = case_at(timeline, row)
            history = view(timeline, query.time, query.time)
            outcomes += judge(timeline, [Answer(row, predictor.trace(query, history))])
            held.append(truth in _graph_offers(history, query))
        cases = outcome_table(outcomes).assign(held=held)
        return Side(sum(held), int(cases["held"][~cases["ih"]].sum()), metrics_of(cases))

    honest, leaky = side(History, "The control, honest"), side(_LeakyHistory, "The control, leaky")
    return Control(changed, len(selection.rows), honest.metrics["ooh"]["n"], honest, leaky)
