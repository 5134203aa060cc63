"""`mobility evaluate`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mobility.cli.common import (
    AsJson,
    DatasetName,
    ModelName,
    Without,
    print_json,
    print_table,
    printable,
    progress_bar,
)
from mobility.cli.model_options import Budget, ContextSize, Effort, Mode, PromptVariant, Timeout, chosen_model
from mobility.core.errors import MobilityError

if TYPE_CHECKING:
    from mobility.evaluation.runs.run import Run

Protocol = Annotated[
    str | None, typer.Option(help="last-visit, chronological, session-end or first-test-point.")
]
Frozen = Annotated[bool, typer.Option("--frozen", help="Stop long-term statistics where training ends.")]


def command(
    dataset: DatasetName,
    method: Annotated[str | None, typer.Option(help="Such as tool4poi, agentmob, scorer or markov.")] = None,
    source: Annotated[Path | None, typer.Option("--from", help="Score this predictions file.")] = None,
    model: ModelName = None,
    protocol: Protocol = None,
    cases: Annotated[Path | None, typer.Option(help="A CSV of user,time and, where needed, place.")] = None,
    limit: Annotated[int | None, typer.Option(help="A seeded sample, the same for every method.")] = None,
    without: Without = None,
    frozen: Frozen = False,
    predictions: Annotated[Path | None, typer.Option(help="Write the answers here, as JSON Lines.")] = None,
    name: Annotated[str | None, typer.Option(help="A name for the run.")] = None,
    baselines: Annotated[
        bool | None, typer.Option(help="Run the simple baselines too. The default, unless --json is given.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start anew, and reuse no model reply.")] = False,
    workers: Annotated[int | None, typer.Option(help="Cases in flight with a model, or processes.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler to run on.")] = None,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only estimate calls and tokens.")] = False,
    budget: Budget = None,
    prompts: PromptVariant = None,
    mode: Mode = None,
    context: ContextSize = None,
    effort: Effort = None,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Score a method, or a file of predictions. The same command again resumes, or shows the stored run."""
    from mobility.evaluation.runs.imported import evaluate_predictions
    from mobility.evaluation.runs.run import open_timeline
    from mobility.evaluation.runs.runner import Plan, estimate_cost, run_plan
    from mobility.methods.registry import SIMPLE_BASELINES, MethodConfig

    if source and (method or model or protocol or cases or without or frozen):
        raise MobilityError("--from brings its own cases and answers. Leave out the method and its options.")
    if predictions and (predictions.is_dir() or not predictions.parent.is_dir()):
        raise MobilityError(f"Cannot write {predictions}. Name a file in a folder that exists.")
    if predictions and predictions.resolve() in {each.resolve() for each in (source, cases) if each}:
        raise MobilityError(f"--predictions would overwrite {predictions}, an input. Name another file.")

    if estimate and not model:
        raise MobilityError("--estimate applies to a model. Add --model, or leave it out.")
    options = {"prompts": prompts, "mode": mode, "context": context, "effort": effort, "timeout": timeout}
    chosen = chosen_model(model, budget=budget, fresh=fresh and bool(model), **options)

    with progress_bar() as progress:
        if source:
            timeline = open_timeline(dataset)
            run = evaluate_predictions(timeline, source, limit=limit, progress=progress)
            plan = Plan.like(run, timeline)
        elif method:
            config = MethodConfig(method, frozenset(without or ()), model=chosen)
            plan = Plan.of(dataset, protocol, cases, limit, frozen)
            if cost := estimate_cost(plan, config, progress):
                print(f"Cases to answer: {cost.cases:,}. {cost.sentence()}", file=sys.stderr)
                if estimate:
                    print_json(asdict(cost)) if as_json else print("Nothing was sent.")
                    return
            run = run_plan(plan, config, fresh=fresh, workers=workers, scheduler=scheduler, progress=progress)
        else:
            raise MobilityError("Say what to evaluate: --method NAME, or --from PREDICTIONS.jsonl.")
        if name is not None:
            run.rename(name)
        if predictions:
            run.write_predictions(predictions, plan.timeline)
        beside = [
            run_plan(
                plan,
                MethodConfig(each),
                workers=None if model else workers,
                scheduler=scheduler,
                progress=progress,
            )
            for each in SIMPLE_BASELINES
            if (not as_json if baselines is None else baselines) and each != method
        ]

    for note in run.record.notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
    if as_json:
        if run.impaired:
            print(f"Warning: {printable(run.impairment().sentence)}", file=sys.stderr)
        print_json(run.summary() | {"baselines": {each.record.method: each.metrics for each in beside}})
    else:
        print_run(run, beside)


def print_run(run: "Run", beside: "list[Run]") -> None:
    from mobility.evaluation.analysis.intervals import estimates_of
    from mobility.evaluation.analysis.metrics import new_place_recall
    from mobility.evaluation.analysis.tables import filters_table, runs_table, strata_table

    record, cases = run.record, run.outcomes
    print(printable(f"Run {run.id}: {run.label} on {record.dataset}, protocol {record.protocol}"))
    overall = {each.label: (each.outcomes, estimates_of(each.outcomes)["all"]) for each in (run, *beside)}
    for table in (filters_table(record), strata_table(cases), runs_table(overall, "acc@1")):
        print()
        print_table(table.headers, table.texts())
    print("\nLow and high bound a 95% interval.")
    if (recall := new_place_recall(cases)) is not None:
        print(f"The 10 new places hold the truth in {recall:.1%} of OOH cases.")
    for caution in filter(None, (*run.cautions, run.impairment().sentence)):
        print(printable(caution))
