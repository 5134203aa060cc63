"""`mobility evaluate`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mobility.cli.common import AsJson, DatasetName, print_json, print_table, printable, progress_bar
from mobility.cli.options import METHOD_HELP, MethodFlags, RunFlags, TaskFlags
from mobility.core.errors import MobilityError

if TYPE_CHECKING:
    from mobility.evaluation.runs.run import Run


def command(
    dataset: DatasetName,
    *,
    method: Annotated[str | None, typer.Option(help=METHOD_HELP)] = None,
    source: Annotated[Path | None, typer.Option("--from", help="Score this predictions file.")] = None,
    chosen: TaskFlags,
    options: MethodFlags,
    predictions: Annotated[Path | None, typer.Option(help="Write the answers here, as JSON Lines.")] = None,
    name: Annotated[str | None, typer.Option(help="A name for the run.")] = None,
    baselines: Annotated[
        bool | None, typer.Option(help="Run the simple baselines too. The default, unless --json is given.")
    ] = None,
    where: RunFlags,
    estimate: Annotated[bool, typer.Option("--estimate", help="Only estimate what it will cost.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score a method, or a file of predictions. The same command again resumes, or shows the stored run."""
    from mobility import api
    from mobility.methods.options import configure
    from mobility.methods.registry import SIMPLE_BASELINES

    if source and (method or options.keys() - {"fresh"} or "frozen" in chosen):
        raise MobilityError("--from brings its own answers. Leave out the method and its options.")
    if predictions and (predictions.is_dir() or not predictions.parent.is_dir()):
        raise MobilityError(f"Cannot write {predictions}. Name a file in a folder that exists.")
    if predictions and predictions.resolve() in {
        Path(each).resolve() for each in (source, chosen.get("cases")) if each
    }:
        raise MobilityError(f"--predictions would overwrite {predictions}, an input. Name another file.")

    if estimate and "model" not in options:
        raise MobilityError("--estimate applies to a model. Add --model, or leave it out.")

    with progress_bar() as progress:
        if source:
            run = api.evaluate_predictions(dataset, source, progress=progress, **chosen)
        elif method:
            config = configure(method, **options)
            if cost := api.estimate_cost(dataset, config, progress=progress, **chosen):
                print(f"Cases to answer: {cost.cases:,}. {cost.sentence()}", file=sys.stderr)
                if estimate:
                    print_json(asdict(cost)) if as_json else print("Nothing was sent.")
                    return
            run = api.evaluate(dataset, config, progress=progress, **chosen, **where)
        else:
            raise MobilityError("Say what to evaluate: --method NAME, or --from PREDICTIONS.jsonl.")
        if name is not None:
            run.rename(name)
        if predictions:
            run.write_predictions(predictions, api.open_timeline(dataset))
        beside = [
            api.evaluate(dataset, each, progress=progress, cases=run, scheduler=where.get("scheduler"))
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
    from mobility.evaluation.analysis.captions import cases_sentence
    from mobility.evaluation.analysis.contribution import model_contribution
    from mobility.evaluation.analysis.tables import filters_table, runs_table, strata_table
    from mobility.evaluation.scoring.intervals import estimates_of
    from mobility.evaluation.scoring.metrics import new_place_recall

    record, cases = run.record, run.outcomes
    print(printable(f"Run {run.id}: {run.label} on {record.dataset}: {cases_sentence(record)}"))
    overall = {each.label: (each.outcomes, estimates_of(each.outcomes)["all"]) for each in (run, *beside)}
    for table in (filters_table(record), strata_table(cases), runs_table(overall, "acc@1")):
        print()
        print_table(table.headers, table.texts())
    print("\nLow and high bound a 95% interval.")
    if (recall := new_place_recall(cases)) is not None:
        print(f"The 10 new places hold the truth in {recall:.1%} of OOH cases.")
    if record.model:
        added = model_contribution(run)
        print(printable(f"{added.sentence()} {added.reasons_sentence()}"))
    for caution in filter(None, (*run.cautions, run.impairment().sentence)):
        print(printable(caution))
