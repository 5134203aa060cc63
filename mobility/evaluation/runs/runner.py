"""Evaluations: answer the cases that a run lacks, and store each as it finishes.

The command line, the dashboard and experiments all start a run through `run_plan`.
"""

import time
from collections import Counter, deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from typing import Any

from mobility.core.errors import MobilityError, PluginError
from mobility.core.options import checked
from mobility.core.progress import Progress, silent
from mobility.evaluation.audit import stored_audit
from mobility.evaluation.outcomes import Answer, case_at, served_models
from mobility.evaluation.runs.parallel import BATCH_SECONDS, batched, on_cluster, on_cores, side_by_side
from mobility.evaluation.runs.plan import Plan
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
        record, pending = file.header().record, plan.in_time_order(file.pending().tolist())
        if config.model:
            if config.model.prices:
                file.update(prices=config.model.prices)
            config = replace(config, model=_model_for(record, config.model))
        if pending:
            progress(record.description, record.size - len(pending), record.size)
            answer = _ask_the_model if config.model else _compute
            by_one_worker = answer(plan, config, file, pending, options, progress)
            in_one_go = by_one_worker and len(pending) == record.size
            if config.model or config.method.origin == "user":
                _note_who_answered(file)
            if config.method.source and not in_one_go and _order_matters(plan, config, file, progress):
                file.update(order_matters=True)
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
    file = RunFile.of(record := plan.record_of(config))
    if not file.path.exists():
        rules, audited = _under_rules(config), stored_audit(record)
        record = replace(
            record,
            rules_run=plan.record_of(rules).id if rules else "",
            audit=audited.result if audited else record.audit,
        )
        RunFile.created(record, plan.selection.rows, plan.timeline.dataset.place_ids.tolist(), (), progress)
    return file


def run_options(config: MethodConfig, **given: Any) -> RunOptions:
    """The options, checked against the method."""
    options = checked(RunOptions, given)
    if options.scheduler and config.model:
        raise MobilityError(
            "A cluster cannot speed up cases that wait on a model, and would be sent its key. "
            "Leave out the scheduler, and raise the number of workers."
        )
    in_process = config.method.origin == "user" and not config.method.source
    if in_process and (options.scheduler or (options.workers or 1) > 1):
        raise MobilityError(
            f"{config.name} runs in this process, one case at a time, because that was asked for or because "
            "it holds something that cannot be copied, such as a client. For workers, put it in a file."
        )
    most = 1 if in_process else config.method.max_workers
    return replace(options, workers=min(options.workers or most, most)) if most else options


def estimate_cost(plan: Plan, config: MethodConfig, progress: Progress = silent) -> CostEstimate | None:
    """The calls and tokens that the cases still to answer will take, found without calling the model."""
    config.check()
    if not config.model:
        return None
    file = RunFile.of(record := plan.record_of(config))
    rows = file.pending() if file.path.exists() else plan.selection.rows
    if config.method.origin == "user" and not config.method.source:
        return CostEstimate(len(rows), (0, 0), (0, 0), unforeseen=_IN_PROCESS)
    sample = plan.in_time_order(rows[:: len(rows) // DRY_RUN_CASES + 1].tolist())

    def dry_run(stand_in: Model) -> Iterator[Events]:
        with Host(plan.context(replace(config, model=stand_in)), plan.timeline, progress) as host:
            for row in sample:
                yield host.events(_query(plan.timeline, row))

    return estimate(_model_for(record, config.model), dry_run, len(rows))


def _note_who_answered(file: RunFile) -> None:
    cases = file.outcomes()
    mixed = [name for names in served_models(cases).values() if len(names) > 1 for name in names]
    file.update(mixed=tuple(mixed), called_a_model=bool(cases["model_calls"].any()))


def _under_rules(config: MethodConfig) -> MethodConfig | None:
    """The same method with no model, if it has one and can go without."""
    is_chosen = config.model and not config.model.is_unnamed
    return replace(config, model=None, fresh="") if is_chosen and config.method.model == "optional" else None


def _model_for(record: Record, model: Model) -> Model:
    """The time is part of a section's name, since a deleted repeat's id is given out again."""
    section = f"{record.id}@{record.created}" if record.fresh else ""
    return replace(model, fresh=record.fresh).with_session(section=section, repeat=record.attempt > 0)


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


def _compute(
    plan: Plan, config: MethodConfig, file: RunFile, rows: list[int], options: RunOptions, progress: Progress
) -> bool:
    """Answer cases with no model. Returns whether one worker answered them all."""
    record, context = file.header().record, plan.context(config)
    done = record.size - len(rows)
    if config.method.origin == "user":
        batches = _by_users_code(context, plan.timeline, rows, options, progress)
    else:
        predictor = Predictor(context, plan.timeline, progress)
        for row in rows if config.method.learns else ():  # so that every worker gets the same fits
            predictor.prepare(_query(plan.timeline, row))
        batches = on_cores(_OurCases(predictor), rows, options.workers, options.scheduler)
    with closing(batches):
        for batch in batches:
            if batch:
                file.add(batch)
                done += len(batch.outcomes)
            progress(record.description, done, record.size)
    return not options.scheduler and (options.workers or 1) == 1


@dataclass(frozen=True)
class _OurCases:
    """Answers some cases with a method of ours. It can be sent to another process, with its fits."""

    predictor: Predictor

    def __call__(self, rows: list[int]) -> Batch:
        timeline, answers = self.predictor.timeline, list[Answer]()
        for some in batched(rows, CASES_AT_ONCE):
            began = time.perf_counter()
            traces = list(self.predictor.traces([_query(timeline, row) for row in some]))
            seconds = (time.perf_counter() - began) / len(some)
            answers += [Answer(row, trace, seconds) for row, trace in zip(some, traces, strict=True)]
        return Batch.of(timeline, answers)


@dataclass(frozen=True)
class _UsersCases:
    """Answers some cases with a user's code, in a worker of the machine that it is sent to."""

    context: RunContext
    timeline: Timeline

    def __call__(self, rows: list[int]) -> Batch:
        with Host(self.context, self.timeline) as host:
            answers = [_answer(host, self.timeline, row) for row in rows]
            return _batch_of(self.timeline, answers, [host])


def _by_users_code(
    context: RunContext, timeline: Timeline, rows: list[int], options: RunOptions, progress: Progress
) -> Generator[Batch | None, None, None]:
    if options.scheduler:
        sent = _UsersCases(context.with_config(method=with_its_code(context.config.method)), timeline)
        shares = _shares(timeline, rows, options.workers or len(rows) // _CASES_OF_A_CLUSTER_TASK + 1)
        yield from on_cluster(sent, shares, options.scheduler)
        return
    shares = _shares(timeline, rows, options.workers or 1)
    with ExitStack() as opened:
        if len(shares) == 1:  # on this thread, where a debugger can stop
            yield from _batches(opened.enter_context(Host(context, timeline, progress)), timeline, rows)
            return
        hosts = [opened.enter_context(Host(context, timeline, progress, lambda: None)) for _ in shares]
        yield from side_by_side([_batches(host, timeline, s) for host, s in zip(hosts, shares, strict=True)])


def _batches(host: Host, timeline: Timeline, rows: list[int]) -> Iterator[Batch]:
    answers, began = list[Answer](), time.perf_counter()
    for row in rows:
        answers.append(_answer(host, timeline, row))
        if time.perf_counter() - began > BATCH_SECONDS or row == rows[-1]:
            yield _batch_of(timeline, answers, [host])
            answers, began = [], time.perf_counter()


def _batch_of(timeline: Timeline, answers: list[Answer], hosts: list[Host]) -> Batch:
    """Some answers, with what the hosts that gave them have seen of the user's code."""
    # Each worker loads the code again, and gets the same replies from the cache.
    calls = {call.prompt: call for host in hosts for call in host.outside_cases}.values()
    tokens = sum((call.prompt_tokens or 0) + (call.completion_tokens or 0) for call in calls)
    batch = Batch.of(timeline, answers, merged(*(host.inputs for host in hosts)))
    return batch._replace(outside_cases=(len(calls), tokens))


def _answer(host: Host, timeline: Timeline, row: int) -> Answer:
    host.prepare(query := _query(timeline, row))
    began = time.perf_counter()
    return Answer(row, host.trace(query), time.perf_counter() - began)


def _ask_the_model(
    plan: Plan,
    config: MethodConfig,
    file: RunFile,
    pending: list[int],
    options: RunOptions,
    progress: Progress,
) -> bool:
    """Answer cases with a model, several at a time. Returns whether one worker answered them all."""
    assert config.model
    timeline, record = plan.timeline, file.header().record
    rows, stored = plan.in_time_order(file.rows().tolist()), file.outcomes().set_index("row")
    position_of = {row: position for position, row in enumerate(rows)}
    settled: dict[int, ModelResult] = {
        position_of[row]: "answered" if calls else "unasked"
        for row, calls in stored.loc[~stored["transient"], "model_calls"].to_dict().items()
    }
    # New cases go first, so that a few which always fail cannot use up each try's budget.
    pending = sorted(pending, key=lambda row: row in stored.index)
    batch, done = ModelBatch(config.model, len(rows), settled, served_models(stored)), len(settled)
    context, workers = plan.context(replace(config, model=batch.model)), options.workers or MODEL_WORKERS

    with ExitStack() as opened:
        if config.method.origin == "user":
            queues = [deque(share) for share in _shares(timeline, pending, workers)]
            hosts = [opened.enter_context(Host(context, timeline, progress, lambda: None)) for _ in queues]
        else:  # ours keep nothing between cases, so every thread takes from one queue
            host = opened.enter_context(Host(context, timeline, progress))
            for row in pending if config.method.learns else ():
                host.prepare(_query(timeline, row))
            queues, hosts = [deque(pending)] * workers, [host] * workers

        def take(worker: int) -> int | None:
            try:
                row = queues[worker].popleft()
            except IndexError:
                return None
            hosts[worker].prepare(_query(timeline, row))
            return position_of[row]

        def keep(ended: list[Asked], status: str) -> None:
            nonlocal done
            if ended:
                answers = [Answer(rows[e.position], Trace(e.events), e.seconds, e.provisional) for e in ended]
                file.add(_batch_of(timeline, answers, hosts))
                done += len(ended)
            progress(status or record.description, done, record.size)

        batch.run(take, lambda worker, at: hosts[worker].events(_query(timeline, rows[at])), len(hosts), keep)
    return len(hosts) == 1


def _order_matters(plan: Plan, config: MethodConfig, file: RunFile, progress: Progress) -> bool:
    """Whether a new worker gives the latest cases other answers, without the cases that came before them."""
    cases = file.outcomes()
    sound = plan.in_time_order(cases["row"][~impaired(cases)].tolist())
    rows = sound[len(sound) // 2 :][-CASES_ASKED_AGAIN:]
    stored = file.traces(rows)
    with Host(plan.context(config), plan.timeline, progress) as host:
        for done, row in enumerate(rows):
            progress("Asking a few cases again", done, len(rows))
            trace = host.trace(_query(plan.timeline, row))
            if trace.ranking and trace.ranking != stored[row].ranking:
                return True
    return False
