"""Running an evaluation: answer the cases that a run lacks, and store each as it finishes.

The command line, the dashboard and experiments all start a run through `run_plan`.
"""

import math
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mobility.core.errors import MobilityError, PluginError
from mobility.core.options import checked
from mobility.core.progress import Progress, silent
from mobility.evaluation.audit import stored_audit
from mobility.evaluation.outcomes import Answer, case_at, served_models
from mobility.evaluation.runs.parallel import BATCH_SECONDS, batched, on_cluster, on_cores, side_by_side
from mobility.evaluation.runs.plan import Plan, has_no_worker
from mobility.evaluation.runs.record import Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.store import Batch, RunFile
from mobility.evaluation.scoring.impairment import impaired
from mobility.evaluation.task import MODEL_WORKERS, RunOptions
from mobility.history import Timeline
from mobility.history.case import Query
from mobility.llm import CostEstimate, Model, estimate
from mobility.llm.batch import Asked, ModelBatch, ModelResult
from mobility.methods.config import MethodConfig
from mobility.methods.host import Host
from mobility.methods.inputs import merged
from mobility.methods.predictor import Predictor, RunContext
from mobility.methods.registry import with_its_code
from mobility.tracing.events import Events
from mobility.tracing.trace import Trace

DRY_RUN_CASES = 24
CASES_AT_ONCE = 48
CASES_ASKED_AGAIN = 12
_CASES_OF_A_CLUSTER_TASK = 2000  # for a user's code, which each task loads afresh
_IN_PROCESS = (
    "The method runs in this process, where a client that it already holds would really send, "
    "so it was not rehearsed, and its calls are unknown."
)


def run_plan(plan: Plan, config: MethodConfig, *, progress: Progress = silent, **given: Any) -> Run:
    """Evaluate a method on a plan's cases, or go on with its stored run. `given` are `RunOptions`."""
    options = run_options(config, **given)
    file = reserve(plan, config, progress)
    with file.claimed(progress):
        record = file.header().record
        if config.model:
            if config.model.prices:
                file.update(prices=config.model.prices)
            config = replace(config, model=_model_for(record, config.model))
        if pending := plan.in_time_order(file.pending().tolist()):
            _Evaluation(plan, config, options, file, record, progress).answer(pending)
    if rules := _under_rules(config):
        with suppress(PluginError):  # the paid run stands, and says that its pair is missing
            pair = run_plan(plan, rules, progress=progress)
            file.update(rules_run=pair.id)
            # Dated no later, so that the run that was asked for is listed as the newest.
            pair.file.update(created=min(pair.record.created, record.created - 0.001))
    return Run(file)


def reserve(plan: Plan, config: MethodConfig, progress: Progress = silent) -> RunFile:
    """A run's file, which is made if need be. Once it exists, the run is listed and can be resumed."""
    config.check()
    record = plan.current_record(config)
    if (file := RunFile.of(record)).path.exists():
        return file  # without waiting for whoever may be running it
    if rules := _under_rules(config):
        record = replace(record, rules_run=plan.current_record(rules).id)
    if audit := stored_audit(record):
        record = replace(record, audit=audit.result)
    place_ids = plan.timeline.dataset.place_ids.tolist()
    return RunFile.created(record, plan.selection.rows, place_ids, progress=progress)


def run_options(config: MethodConfig, **given: Any) -> RunOptions:
    """The options, checked against the method."""
    options = checked(RunOptions, given)
    if options.scheduler and config.model:
        raise MobilityError(
            "A cluster cannot speed up cases that wait on a model, and would be sent its key. "
            "Leave out the scheduler, and raise the number of workers."
        )
    if has_no_worker(config) and (options.scheduler or (options.workers or 1) > 1):
        raise MobilityError(
            f"{config.name} runs in this process, one case at a time, because that was asked for or because "
            "it holds something that cannot be copied, such as a client. For workers, put it in a file."
        )
    most = 1 if has_no_worker(config) else config.method.max_workers
    return replace(options, workers=min(options.workers or most, most)) if most else options


def estimate_cost(plan: Plan, config: MethodConfig, progress: Progress = silent) -> CostEstimate | None:
    """The calls and tokens that the cases still to answer will take, found without calling the model."""
    config.check()
    if not config.model:
        return None
    file = RunFile.of(record := plan.current_record(config))
    rows = file.pending() if file.path.exists() else plan.selection.rows
    if has_no_worker(config):
        return CostEstimate(len(rows), (0, 0), (0, 0), unforeseen=_IN_PROCESS)
    sample = plan.in_time_order(rows[:: len(rows) // DRY_RUN_CASES + 1].tolist())

    def dry_run(stand_in: Model) -> Iterator[Events]:
        with Host(plan.context(replace(config, model=stand_in)), plan.timeline, progress) as host:
            for row in sample:
                yield host.events(_query(plan.timeline, row))

    return estimate(_model_for(record, config.model), dry_run, len(rows))


def total_cost(plan: Plan, configs: Sequence[MethodConfig], progress: Progress) -> CostEstimate | None:
    """The sum of several methods' `estimate_cost`. None if none has a model."""
    costs = list(filter(None, (estimate_cost(plan, config, progress) for config in configs)))
    return CostEstimate.total(costs) if costs else None


def _under_rules(config: MethodConfig) -> MethodConfig | None:
    """The same method with no model, if it has one and can go without."""
    if config.model and not config.model.is_unnamed and config.method.model == "optional":
        return replace(config, model=None, fresh="")
    return None


def _model_for(record: Record, model: Model) -> Model:
    """The model as a run uses it. A fresh run has a section of the reply cache to itself."""
    # The time is part of the section's name, since a deleted repeat's id is given out again.
    section = f"{record.id}@{record.created}" if record.fresh else ""
    return replace(model, fresh=record.fresh).with_run_state(section=section, repeat=record.attempt > 0)


@dataclass(frozen=True)
class _Evaluation:
    """One go at a run's unanswered cases."""

    plan: Plan
    config: MethodConfig
    options: RunOptions
    file: RunFile
    record: Record
    progress: Progress

    def answer(self, rows: list[int]) -> None:
        """Answer and store these cases, which are in order of time."""
        config, scheduler = self.config, self.options.scheduler
        self._report(self.record.size - len(rows))
        if config.method.origin != "user":
            # Our methods keep nothing between cases, so any worker may take any case.
            if config.model:
                self._ask_the_model(config.model, [rows])
            else:
                self._store(self._by_our_code(rows), len(rows))
            return

        usual = MODEL_WORKERS if config.model else 1
        if scheduler:
            usual = len(rows) // _CASES_OF_A_CLUSTER_TASK + 1
        shares = _shares(self.plan.timeline, rows, self.options.workers or usual)
        if config.model:
            self._ask_the_model(config.model, shares)
        else:
            self._store(self._by_users_code(shares), len(rows))
            self._note_who_answered()  # it may have a client of its own
        one_worker_saw_all = len(shares) == 1 and len(rows) == self.record.size and not scheduler
        if config.method.source and not one_worker_saw_all and self._order_matters():
            self.file.update(order_matters=True)

    def _report(self, done: int, status: str = "") -> None:
        self.progress(status or self.record.description, done, self.record.size)

    def _store(self, batches: Generator[Batch | None, None, None], pending: int) -> None:
        with closing(batches):
            for batch in batches:
                if batch:
                    self.file.add(batch)
                    pending -= len(batch.outcomes)
                self._report(self.record.size - pending)

    def _by_our_code(self, rows: list[int]) -> Generator[Batch | None, None, None]:
        predictor = Predictor(self.plan.context(self.config), self.plan.timeline, self.progress)
        if self.config.method.learns:
            for row in rows:  # so that every worker is sent the same fits
                predictor.prepare(_query(self.plan.timeline, row))
        return on_cores(partial(_our_batch, predictor), rows, self.options.workers, self.options.scheduler)

    def _by_users_code(self, shares: list[list[int]]) -> Generator[Batch | None, None, None]:
        context, timeline = self.plan.context(self.config), self.plan.timeline
        if scheduler := self.options.scheduler:
            context = context.with_config(method=with_its_code(self.config.method))
            yield from on_cluster(partial(_users_batch, context, timeline), shares, scheduler)
        elif len(shares) == 1:  # on this thread, where a debugger can stop
            with Host(context, timeline, self.progress) as host:
                yield from _users_batches(host, timeline, shares[0])
        else:
            with self._hosts(context, len(shares)) as hosts:
                pairs = zip(hosts, shares, strict=True)
                yield from side_by_side([_users_batches(host, timeline, share) for host, share in pairs])

    def _ask_the_model(self, model: Model, shares: list[list[int]]) -> None:
        """Answer cases several at a time. Each share has a host, and one or more threads that use it."""
        timeline = self.plan.timeline
        rows, stored = self.plan.in_time_order(self.file.rows().tolist()), self.file.outcomes()
        position_of = {row: position for position, row in enumerate(rows)}
        settled: dict[int, ModelResult] = {}
        for row, calls in stored.loc[~stored["transient"], ["row", "model_calls"]].to_numpy().tolist():
            settled[position_of[row]] = "answered" if calls else "unasked"
        batch, done = ModelBatch(model, len(rows), settled, served_models(stored)), len(settled)
        context = self.plan.context(replace(self.config, model=batch.model))
        # New cases go first, so that a few which always fail cannot use up each try's budget.
        tried = set(stored["row"])
        shares = [sorted(share, key=lambda row: row in tried) for share in shares]

        with self._hosts(context, len(shares)) as hosts:
            threads = 1
            if self.config.method.origin != "user":
                threads = self.options.workers or MODEL_WORKERS
                if self.config.method.learns:
                    for row in shares[0]:  # on this thread, where Ctrl+C can stop a long fit
                        hosts[0].prepare(_query(timeline, row))

            def positions(share: int) -> Iterator[int]:
                for row in shares[share]:
                    hosts[share].prepare(_query(timeline, row))
                    yield position_of[row]

            def events_of(share: int, position: int) -> Events:
                return hosts[share].events(_query(timeline, rows[position]))

            def keep(ended: list[Asked], status: str) -> None:
                nonlocal done
                if ended:
                    answers = [
                        Answer(rows[each.position], Trace(each.events), each.seconds, each.provisional)
                        for each in ended
                    ]
                    self.file.add(_batch_of(timeline, answers, hosts))
                    done += len(ended)
                self._report(done, status)

            batch.run([positions(share) for share in range(len(shares))], threads, events_of, keep)
        self._note_who_answered()

    @contextmanager
    def _hosts(self, context: RunContext, count: int) -> Iterator[list[Host]]:
        """Hosts for other threads to use. They report no waiting, since this thread keeps up the progress."""
        with ExitStack() as opened:
            yield [
                opened.enter_context(Host(context, self.plan.timeline, self.progress, waiting=lambda: None))
                for _ in range(count)
            ]

    def _note_who_answered(self) -> None:
        cases = self.file.outcomes()
        mixed = [name for names in served_models(cases).values() if len(names) > 1 for name in names]
        self.file.update(mixed=tuple(mixed), called_a_model=bool(cases["model_calls"].any()))

    def _order_matters(self) -> bool:
        """Whether a new worker gives the latest cases other answers, without the cases before them."""
        plan, cases = self.plan, self.file.outcomes()
        sound = plan.in_time_order(cases["row"][~impaired(cases)].tolist())
        rows = sound[len(sound) // 2 :][-CASES_ASKED_AGAIN:]
        stored = self.file.traces(rows)
        with Host(plan.context(self.config), plan.timeline, self.progress) as host:
            for done, row in enumerate(rows):
                self.progress("Asking a few cases again", done, len(rows))
                ranking = host.trace(_query(plan.timeline, row)).ranking
                if ranking and ranking != stored[row].ranking:
                    return True
        return False


def _query(timeline: Timeline, row: int) -> Query:
    return case_at(timeline, row)[0]


def _shares(timeline: Timeline, rows: list[int], workers: int) -> list[list[int]]:
    """Each worker's cases, in the order given. One gets all of a user's, so its memory of them is whole."""
    users, sizes = timeline.dataset.user[rows].tolist(), [0] * workers
    worker_of = {}
    for user, count in Counter(users).most_common():
        worker_of[user] = sizes.index(min(sizes))
        sizes[worker_of[user]] += count
    shares: list[list[int]] = [[] for _ in sizes]
    for row, user in zip(rows, users, strict=True):
        shares[worker_of[user]].append(row)
    return [share for share in shares if share]


def _our_batch(predictor: Predictor, rows: list[int]) -> Batch:
    """Answer some cases with a method of ours, here or in another process."""
    timeline, answers = predictor.timeline, []
    for some in batched(rows, CASES_AT_ONCE):
        began = time.perf_counter()
        traces = list(predictor.traces([_query(timeline, row) for row in some]))
        seconds = (time.perf_counter() - began) / len(some)
        answers += [Answer(row, trace, seconds) for row, trace in zip(some, traces, strict=True)]
    return Batch.of(timeline, answers)


def _users_batch(context: RunContext, timeline: Timeline, rows: list[int]) -> Batch:
    """Answer some cases with a user's code, on a machine of a cluster."""
    with Host(context, timeline) as host:
        [batch] = _users_batches(host, timeline, rows, seconds=math.inf)
    return batch


def _users_batches(
    host: Host, timeline: Timeline, rows: list[int], seconds: float = BATCH_SECONDS
) -> Iterator[Batch]:
    """Answer cases with a user's code, and hand them over every so many `seconds`."""
    answers, due = [], time.perf_counter() + seconds
    for row in rows:
        query = _query(timeline, row)
        host.prepare(query)
        began = time.perf_counter()
        answers.append(Answer(row, host.trace(query), time.perf_counter() - began))
        if time.perf_counter() > due or row == rows[-1]:
            yield _batch_of(timeline, answers, [host])
            answers, due = [], time.perf_counter() + seconds


def _batch_of(timeline: Timeline, answers: list[Answer], hosts: list[Host]) -> Batch:
    """Some answers, with what the hosts that gave them have seen of the user's code."""
    # Each worker loads the code again, and gets the same replies from the cache.
    calls = {call.prompt: call for host in hosts for call in host.outside_cases}.values()
    tokens = sum((call.prompt_tokens or 0) + (call.completion_tokens or 0) for call in calls)
    inputs = merged(*(host.inputs for host in hosts))
    return Batch.of(timeline, answers)._replace(inputs=inputs, outside_cases=(len(calls), tokens))
