"""The leak audit, and `check_method`: rerun cases with a different future, and see whether any step notices.

The audit's positive control is the only place in the product where a predictor is shown the future.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from mobility.core import workspace
from mobility.core.arrays import Ints
from mobility.core.clock import HOUR
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.wording import first_few
from mobility.datasets.model import Dataset
from mobility.evaluation.outcomes import Answer, case_at, judge, outcome_table
from mobility.evaluation.protocols import Selection, sampled
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.evaluation.runs.plan import Plan, has_no_worker
from mobility.evaluation.runs.record import AuditResult, Record
from mobility.evaluation.scoring.metrics import Metrics, metrics_of
from mobility.history import History, Timeline
from mobility.history.case import Query
from mobility.methods.config import MethodConfig
from mobility.methods.fits import UNKEPT
from mobility.methods.host import Host
from mobility.methods.inputs import Inputs, changed, conflicting, digest, merged, outside_files
from mobility.methods.predictor import Predictor, RunContext
from mobility.methods.registry import LEAK_CONTROL
from mobility.tracing.events import Answered, Event, Failed, ModelCalled, Ranked, Started, ToolCalled
from mobility.tracing.trace import Trace

FORMAT = 1
AUDITED_CASES = 24
AUDITED_CASES_OF_A_RUN = 12
CHECKED_CASES = 12
CHECKED_DEMO_VISITS = 1500  # enough for a method to fit, and few enough to fit three times
CONTROL_CASES = 1000
_SEED_IT = "Seed whatever is random: take a `seed` parameter, or use the global generators, which are seeded."
_CONTROL = RunContext(MethodConfig(LEAK_CONTROL), 0)


@dataclass(frozen=True)
class ChangedStep:
    """The first step of a case that came out differently when it was run again."""

    user: str
    time: str
    step: str


@dataclass(frozen=True)
class Side:
    """The control's results with one transition graph."""

    holds_truth: int
    holds_truth_ooh: int
    metrics: Metrics


@dataclass(frozen=True)
class Control:
    """What a leak that is made on purpose does to the control's results."""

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
        repeatable: Whether the same cases on the same data gave the same steps. If not, no leak can be told.
        changes: For each case that changed, the first step that did.
        caught: In how many of the cases the same check caught a method that is known to leak.
        control: That method's results with and without its leak. An experiment's audit has none.
        inputs: All that a user's method read.
        in_process: It ran outside a worker, so what it read is unknown.
    """

    dataset: str
    method: str
    cases: int
    in_training: int
    repeatable: bool
    changes: tuple[ChangedStep, ...]
    caught: int
    control: Control | None = None
    inputs: Inputs = ()
    in_process: bool = False

    @property
    def result(self) -> AuditResult:
        """The finding in a word. An audit that misses its own control could find no leak."""
        if self.changes:
            return "failed" if self.repeatable else "not repeatable"
        return "passed" if self.caught else "inconclusive"

    @property
    def passed(self) -> bool:
        """No step changed, and the control was caught."""
        return self.result == "passed"

    @property
    def outside_files(self) -> list[str]:
        """The data files that the method read. The audit cannot tell whether they hold the future."""
        return outside_files(self.inputs)

    @property
    def sentence(self) -> str:
        """The finding, in words."""
        some = f"{len(self.changes)} of {self.cases} cases changed"
        finding = {
            "failed": f"Failed: {some} when the future was shuffled.",
            "not repeatable": f"Not repeatable: {some} when they were simply run again, so the audit can say "
            f"nothing about leaks. {_SEED_IT}",
            "inconclusive": "Inconclusive: even the leaky control did not change. Audit a larger dataset.",
            "passed": f"Passed: no step of {self.method} changed in {self.cases} cases when the future was "
            f"shuffled. The leaky control changed in {self.caught}.",
        }[self.result]
        if self.outside_files:
            finding += f" It read files that the audit cannot check: {first_few(self.outside_files)}."
        if self.in_process:
            finding += " It ran outside a worker, so the audit cannot tell what else it read or remembered."
        return finding

    def summary(self) -> dict[str, Any]:
        """The audit as one JSON value."""
        written = {name: value for name, value in asdict(self).items() if name not in ("inputs", "caught")}
        if written["control"]:
            written["control"]["caught"] = self.caught > 0
        said = {"passed": self.passed, "result": self.result, "sentence": self.sentence}
        return {**said, "outside_files": self.outside_files, **written}


@dataclass(frozen=True)
class _Stored:
    version: int
    audit: Audit


def audit(plan: Plan, config: MethodConfig, limit: int = AUDITED_CASES, progress: Progress = silent) -> Audit:
    """Check a method for leaks, on a plan's cases and on some from inside its training split."""
    tested, earlier = _audited_rows(plan, limit)
    found = _audit_of_rows(plan, config, [*tested, *earlier], progress)
    selection = sampled(plan.timeline, plan.selection, CONTROL_CASES)
    control = _control(plan.timeline, selection, found.caught, progress)
    found = replace(found, in_training=len(earlier), control=control)
    _store(plan.new_record(config), found)
    return found


def audit_own_cases(plan: Plan, config: MethodConfig, progress: Progress) -> None:
    """Audit a few of a run's own cases, which needs no other fit and no new reply."""
    rows = sampled(plan.timeline, plan.selection, AUDITED_CASES_OF_A_RUN).rows.tolist()
    _store(plan.new_record(config), _audit_of_rows(plan, config, rows, progress))


def check(timeline: Timeline, config: MethodConfig) -> None:
    """Check that a method names valid places, repeats itself and sees no future. Raises with every fault."""
    # Even our own methods are read as a stranger's would be.
    config = replace(config, method=replace(config.method, origin="user"))
    plan, faults = Plan.of(timeline), list[str]()
    tested, earlier = _audited_rows(plan, CHECKED_CASES)
    reruns = _Reruns(plan, config, [*tested, *earlier])
    traces = reruns.traces()
    if reruns.dropped:
        faults.append(f"It names places that nobody had visited yet, such as {min(reruns.dropped)}.")
    if not any(trace.ranking for trace in traces):
        faults.append(f"It answered no case. {(traces[-1].first(Failed) or Failed('')).reason}")

    # Fitted anew, and asked only the later cases, which shows up anything kept from the earlier ones.
    if changes := reruns.changes(traces, reruns.traces(refit=True, start=len(traces) // 2)):
        faults.append(f"It is not repeatable: {_listed(changes)}. {_SEED_IT} Keep nothing between cases.")
    elif changes := reruns.changes(traces, reruns.traces(refit=True, shuffled=True)):
        faults.append(f"It sees the future: {_listed(changes)}. Read only the case, and what `fit` is given.")
    if faults:
        raise MobilityError("\n".join((f"{config.name} fails the check.", *faults)))


def _listed(changes: tuple[ChangedStep, ...]) -> str:
    first = changes[0]
    return f"{len(changes)} of its cases changed, first user {first.user} at {first.time}, at {first.step!r}"


def stored_audit(record: Record) -> Audit | None:
    """The latest audit of this very method on this data, unless what it read has changed since."""
    with suppress(OSError, ValueError):  # a damaged one is simply made again
        stored = TypeAdapter(_Stored).validate_json(_path(record).read_bytes())
        if stored.version == FORMAT and not changed(stored.audit.inputs):
            return stored.audit
    return None


def _store(request: Record, found: Audit) -> None:
    """Keep the report, and write its result into every run of that method on that data."""
    earlier = stored_audit(request)
    if earlier and earlier.result == "failed" and found.result != "failed":
        found = earlier  # a smaller audit that misses a leak does not clear it
    workspace.folder("audits")
    workspace.write_whole(_path(request), TypeAdapter(_Stored).dump_json(_Stored(FORMAT, found)))
    for run in stored_runs()[0]:
        if _path(run.record) == _path(request) and not conflicting(run.record.inputs, found.inputs):
            run.file.update(audit=found.result)


def _path(record: Record) -> Path:
    """The file of a method's audit on some data. It is the same whatever the cases and the seed."""
    model = {name: value for name, value in (record.provenance or {}).items() if name != "seed"}
    method = (record.method, record.code, record.without, record.settings, sorted(model.items()))
    subject = (record.fingerprint, record.descriptions, record.changed_conditions, *method)
    return workspace.home() / "audits" / f"{digest(subject)}.json"


def _audit_of_rows(plan: Plan, config: MethodConfig, rows: list[int], progress: Progress) -> Audit:
    reruns = _Reruns(plan, config, rows, progress)
    leaks: tuple[ChangedStep, ...] = ()
    first = reruns.traces()
    by_chance = reruns.changes(first, reruns.traces())
    if not by_chance:
        shuffled = reruns.traces(shuffled=True)
        leaks = reruns.changes(first, shuffled)
    if leaks:
        # Chance that seldom shows can pass for a leak, so a finding must itself come out the same twice.
        by_chance = reruns.changes(first, reruns.traces())
        by_chance = by_chance or reruns.changes(shuffled, reruns.traces(shuffled=True))
    return Audit(
        dataset=plan.timeline.dataset.info.name,
        method=f"{config.name} with the time hidden" if plan.hide_time else config.name,
        cases=len(rows),
        in_training=0,
        repeatable=not by_chance,
        changes=by_chance or leaks,
        caught=len(reruns.caught),
        inputs=reruns.inputs,
        in_process=has_no_worker(config),
    )


class _Reruns:
    """Runs the same few cases again and again, each time from a fresh start.

    Attributes:
        queries: The cases, in order of time.
        inputs, dropped: As a `Host` has them, from every time.
        caught: The cases in which shuffling the future changed the leaky control.
    """

    def __init__(
        self, plan: Plan, config: MethodConfig, rows: list[int], progress: Progress = silent
    ) -> None:
        # A rerun must get the cached reply, or a model's own whims would look like a leak.
        model = config.model and replace(config.model, fresh=False)
        self._context = plan.context(replace(config, model=model, fresh=""))
        self._timeline, self._progress = plan.timeline, progress
        self.queries = [case_at(plan.timeline, row)[0] for row in plan.in_time_order(rows)]
        self.inputs: Inputs = ()
        self.dropped, self.caught = set[int](), set[int]()

    def traces(self, *, shuffled: bool = False, refit: bool = False, start: int = 0) -> list[Trace]:
        """The trace of each case from `start` on. With `shuffled`, each has another future."""
        context = self._context.with_config(fresh=UNKEPT) if refit else self._context
        label = "Rerunning cases with the future shuffled" if shuffled else "Running cases"
        traces = []
        with Host(context, self._timeline, self._progress) as host:
            for at, query in list(enumerate(self.queries))[start:]:
                self._progress(label, at, len(self.queries))
                if shuffled:
                    query = context.asked(self._timeline, query)  # a hidden target time moves with the future
                    host.use(self._with_another_future(at, query))
                    host.shuffle_tables(query)
                traces.append(host.trace(query))
                failure = traces[-1].first(Failed)
                if failure and failure.transient:
                    raise MobilityError(f"The audit could not finish a case. {failure.reason} Run it again.")
            self.inputs = merged(self.inputs, host.inputs)
            self.dropped |= host.dropped
        return traces

    def changes(self, one: Sequence[Trace], other: Sequence[Trace]) -> tuple[ChangedStep, ...]:
        """The cases whose traces differ. `other` may hold only the later ones."""
        skipped, clock = len(one) - len(other), self._timeline.clock
        steps = map(first_change, one[skipped:], other)
        pairs = zip(self.queries[skipped:], steps, strict=True)
        return tuple(ChangedStep(query.user, clock.iso(query.time), step) for query, step in pairs if step)

    def _with_another_future(self, at: int, query: Query) -> Timeline:
        other = Timeline(with_future_shuffled(self._timeline.dataset, query.time, np.random.default_rng(at)))
        if first_change(_leaky_trace(self._timeline, query), _leaky_trace(other, query)):
            self.caught.add(at)
        return other


def _audited_rows(plan: Plan, limit: int) -> tuple[list[int], list[int]]:
    """Some of the plan's cases, and a third as many from inside its training split."""
    visits = plan.timeline.visits
    tested = sampled(plan.timeline, plan.selection, limit - max(limit, 0) // 4).rows
    earlier = np.flatnonzero((visits.time < plan.selection.training_end) & (visits.previous >= 0))
    return tested.tolist(), np.random.default_rng(0).permutation(earlier)[: limit // 4].tolist()


def with_future_shuffled(dataset: Dataset, time: int, rng: np.random.Generator) -> Dataset:
    """A copy of the data in which each visit not yet known at `time` has another user, place and time."""
    past = int(dataset.known.searchsorted(time, side="right"))
    size = len(dataset) - past
    delay = rng.integers(3, size=size) * HOUR
    order = np.argsort(dataset.known[past:] + delay, kind="stable")

    def redrawn(column: Ints) -> tuple[Ints, Ints]:
        """The column with its future drawn again, renumbered by first appearance, and the old numbers."""
        seen = np.arange(column[:past].max(initial=-1) + 1)
        numbers, old = pd.factorize(np.append(seen, rng.choice(column, size)))
        return np.append(column[:past], numbers[len(seen) :]), old

    def delayed(column: Ints) -> Ints:
        return np.append(column[:past], (column[past:] + delay)[order])

    (user, users), (place, places) = redrawn(dataset.user), redrawn(dataset.place)
    table = dataset.places.iloc[places].reset_index(drop=True)
    return replace(
        dataset,
        user_ids=dataset.user_ids[users],
        places=table,
        user=user,
        place=place,
        time=delayed(dataset.time),
        known=delayed(dataset.known),
    )


def first_change(one: Trace, other: Trace) -> str | None:
    """The name of the first step in which two traces differ."""
    for a, b in zip_longest(map(_timeless, one.events), map(_timeless, other.events)):
        if a != b:
            event = a or b
            return event.tool if isinstance(event, ToolCalled) else getattr(event, "stage", event.type)
    return None


def _timeless(event: Event) -> Event:
    """An event without what may rightly differ when its case is run again."""
    if isinstance(event, Started) and event.asked_at is not None:
        return replace(event, time=event.asked_at)
    if isinstance(event, Answered):
        return replace(event, outside_files=())
    return replace(event, seconds=0, cached=False) if isinstance(event, ModelCalled) else event


class _LeakyHistory(History):
    """A history whose transition graph is built from all the data, targets included."""

    def __init__(self, timeline: Timeline, time: int, horizon: int) -> None:
        super().__init__(timeline, time, horizon)
        self._whole = timeline.whole()
        self.places = self._whole.places

    def moves_from(self, place: int) -> Ints:
        return self._whole.moves_from(place)


def _leaky_trace(timeline: Timeline, query: Query) -> Trace:
    """Run the control on a history that leaks. A look-up of the graph is added, as a small city skips it."""
    history = _LeakyHistory(timeline, query.time, query.time)
    moves = Ranked("graph", tuple(_graph_offers(history, query).tolist()))
    return Trace((*Predictor(_CONTROL, timeline).events(query, history), moves))


def _graph_offers(history: History, query: Query) -> Ints:
    last = history.recent(query.user, 1).place
    return history.moves_from(int(last[0])) if len(last) else last


def _control(timeline: Timeline, selection: Selection, changed: int, progress: Progress) -> Control:
    predictor = Predictor(_CONTROL, timeline)

    def side(view: type[History], label: str) -> Side:
        # Only each case's outcome is kept, since a trace can list every place in the city.
        outcomes, offered = [], []
        for done, row in enumerate(selection.rows.tolist()):
            progress(label, done, len(selection.rows))
            query, truth = case_at(timeline, row)
            history = view(timeline, query.time, query.time)
            outcomes += judge(timeline, [Answer(row, predictor.trace(query, history))])
            offered.append(truth in _graph_offers(history, query))
        cases = outcome_table(outcomes).assign(offered=offered)
        return Side(sum(offered), int(cases["offered"][~cases["ih"]].sum()), metrics_of(cases))

    honest, leaky = side(History, "The control, honest"), side(_LeakyHistory, "The control, leaky")
    return Control(changed, len(selection.rows), ooh=honest.metrics["ooh"]["n"], honest=honest, leaky=leaky)
