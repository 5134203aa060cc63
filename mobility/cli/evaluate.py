"""The commands that run a method on many cases: `evaluate`, `cases`, `audit` and `experiment`."""

import codecs
import sys
from dataclasses import asdict, astuple, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from mobility.cli.common import (
    AsJson,
    DatasetName,
    MethodName,
    print_json,
    print_table,
    printable,
    progress_bar,
)
from mobility.cli.options import METHOD_HELP, MethodFlags, RunFlags, TaskFlags
from mobility.core.errors import MobilityError
from mobility.core.table import Table

if TYPE_CHECKING:
    from mobility.evaluation.runs.run import Run
    from mobility.llm import CostEstimate

EstimateOnly = Annotated[bool, typer.Option("--estimate", help="Only estimate what it will cost.")]


def evaluate_command(
    dataset: DatasetName,
    *,
    method: Annotated[str | None, typer.Option(help=METHOD_HELP)] = None,
    source: Annotated[Path | None, typer.Option("--from", help="Score this predictions file.")] = None,
    task: TaskFlags,
    options: MethodFlags,
    predictions: Annotated[Path | None, typer.Option(help="Write the answers here, as JSON Lines.")] = None,
    name: Annotated[str | None, typer.Option(help="A name for the run.")] = None,
    baselines: Annotated[
        bool | None,
        typer.Option(help="Run the simple baselines too. This is the default, unless --json is given."),
    ] = None,
    running: RunFlags,
    estimate: EstimateOnly = False,
    as_json: AsJson = False,
) -> None:
    """Score a method, or a file of predictions. Run it again to resume, or to see the stored run."""
    from mobility import api
    from mobility.llm import Model
    from mobility.methods.options import configure
    from mobility.methods.registry import METHODS, SIMPLE_BASELINES, estimating

    if source and (method or options.keys() - {"fresh"} or "frozen" in task):
        raise MobilityError("--from scores a file's answers. Leave out the method and its options.")
    if predictions:
        _check_output(predictions, inputs=(source, task.get("cases")))
    if estimate and (not method or (method in METHODS and "model" not in options)):
        raise MobilityError("--estimate applies to a model. Add --model, or leave it out.")
    if estimate:  # a method of the user's may name its own
        options.setdefault("model", Model.unnamed())

    with progress_bar() as progress, estimating(estimate):
        if source:
            run = api.evaluate_predictions(dataset, source, progress=progress, **task)
        elif method:
            config = configure(method, **options)
            if cost := api.estimate_cost(dataset, config, progress=progress, **task):
                print(f"Cases to answer: {cost.cases:,}. {cost.sentence()}", file=sys.stderr)
                if estimate:
                    # A client that we could not rehearse may have sent something of its own.
                    is_sure = cost.calls[1] or not cost.unforeseen
                    _end_with_estimate(cost, as_json, "Nothing was sent." if is_sure else "We sent nothing.")
            run = api.evaluate(dataset, config, progress=progress, **task, **running)
        else:
            raise MobilityError("Say what to evaluate: --method NAME, or --from PREDICTIONS.jsonl.")
        if name is not None:
            run.rename(name)
        if predictions:
            run.write_predictions(predictions, api.open_timeline(dataset))
        if baselines is None:
            baselines = not as_json
        beside = [
            api.evaluate(dataset, each, progress=progress, cases=run, scheduler=running.get("scheduler"))
            for each in SIMPLE_BASELINES
            if baselines and each != method
        ]

    for note in run.record.notes:
        print(f"Note: {printable(note)}", file=sys.stderr)
    if as_json:
        if run.impaired:
            print(f"Warning: {printable(run.impairment().sentence)}", file=sys.stderr)
        print_json(run.summary() | {"baselines": {each.record.method: each.metrics for each in beside}})
    else:
        print_run(run, beside)


def _check_output(path: Path, inputs: tuple[Path | str | None, ...]) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise MobilityError(f"Cannot write {path}. Name a file in a folder that exists.")
    if any(each and Path(each).resolve() == path.resolve() for each in inputs):
        raise MobilityError(f"--predictions would overwrite {path}, an input. Name another file.")


def _end_with_estimate(cost: "CostEstimate | None", as_json: bool, last_words: str = "") -> NoReturn:
    if as_json:
        print_json(cost and asdict(cost))
    elif last_words:
        print(last_words)
    raise typer.Exit


def print_run(run: "Run", beside: "list[Run]") -> None:
    """Print a run's tables and cautions, with its accuracy beside that of some other runs."""
    from mobility.evaluation.analysis.tables import cases_sentence, filters_table, runs_table, strata_table
    from mobility.evaluation.runs.catalogue import model_contribution
    from mobility.evaluation.scoring.intervals import estimates_of
    from mobility.evaluation.scoring.metrics import new_place_recall, stages_of, stages_table

    record, cases = run.record, run.outcomes
    print(printable(f"Run {run.id}: {run.label} on {record.dataset}: {cases_sentence(record)}"))
    overall = {each.label: (each.outcomes, estimates_of(each.outcomes)["all"]) for each in (run, *beside)}
    for table in (filters_table(record), strata_table(cases), runs_table(overall, "acc@1")):
        print()
        print_table(table)
    print("\nLow and high bound a 95% interval.")
    if (recall := new_place_recall(cases)) is not None:
        print(f"The 10 new places hold the truth in {recall:.1%} of OOH cases.")
    if len(stages_of(cases)) > 1:
        print()
        print_table(stages_table(cases))
        print(f"`mobility failures {run.id} --cases spoiled:STAGE` lists the cases that a stage spoiled.\n")
    if run.used_a_model:
        added = model_contribution(run)
        print(printable(f"{added.sentence()} {added.reasons_sentence()}"))
    for caution in filter(None, (*run.cautions, run.impairment().sentence)):
        print(printable(caution))


def try_command(
    dataset: DatasetName,
    *,
    method: MethodName,
    task: TaskFlags,
    options: MethodFlags,
    running: RunFlags,
    estimate: EstimateOnly = False,
    as_json: AsJson = False,
) -> None:
    """Try a change (--without, --set, --reword) on validation cases, against the method without it."""
    from mobility import api
    from mobility.evaluation.trials import outcome_in_words
    from mobility.methods.registry import estimating

    def announce(cost: "CostEstimate | None") -> None:
        if cost:
            print(f"Cases to answer, in both runs: {cost.cases:,}. {cost.sentence()}", file=sys.stderr)
        if estimate:
            _end_with_estimate(cost, as_json, "Nothing was run.")

    # --reword is a model's option, but here it is the change, so the first run must go without it.
    reword = options["model"].reword if "model" in options else None
    if reword:
        options["model"] = replace(options["model"], reword=None)
    with progress_bar() as progress, estimating(estimate):
        paired = api.try_change(
            dataset, method, reword=reword, announce=announce, progress=progress, **options, **task, **running
        )
    if as_json:
        print_json(paired.summary())
        return
    print(printable(outcome_in_words(paired)))
    print(f"For more: mobility compare {paired.first.id} {paired.second.id}")


def cases_command(
    dataset: DatasetName,
    task: TaskFlags,
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")],
) -> None:
    """List cases as case,user,time, for a model that runs elsewhere. evaluate --from scores it."""
    from mobility.api import list_cases
    from mobility.core.table import to_csv
    from mobility.core.wording import counted
    from mobility.core.workspace import write_whole

    cases = list_cases(dataset, **task)
    rows = (
        (case, user, time.isoformat(), *place) for case, user, time, *place in cases.itertuples(index=False)
    )
    # Programs read this file, and most would take a byte-order mark for a part of the first header.
    write_whole(output, to_csv(list(cases), rows).removeprefix(codecs.BOM_UTF8))
    print(f"Wrote {counted(len(cases), 'case')} to {output}.", file=sys.stderr)


def audit_command(
    dataset: DatasetName,
    method: MethodName,
    task: TaskFlags,
    options: MethodFlags,
    as_json: AsJson = False,
) -> None:
    """Check that a method cannot see the future, on 24 cases or --limit. Exits 1 unless it passes."""
    from mobility.api import audit
    from mobility.evaluation.analysis.tables import control_table

    with progress_bar() as progress:
        report = audit(dataset, method, progress=progress, **task, **options)
    if as_json:
        print_json(report.summary())
    else:
        print(report.sentence, end="\n\n")
        if report.changes:
            print_table(Table(("User", "Time", "First step to change"), map(astuple, report.changes)))
            print()
        if report.control:
            print("These figures are not your method's. They show the leak that was made on purpose:\n")
            print_table(control_table(report.control))
    raise typer.Exit(0 if report.passed else 1)


def experiment_command(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The datasets, methods and models.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for the tables, figures and report.")
    ],
    with_runs: Annotated[
        bool, typer.Option("--with-runs", help="Add the runs, for import-runs. They hold people's movements.")
    ] = False,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Only check the file, and give the cost.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a file's methods, and write a paper's tables. Run it again to resume. Exits 1 if a cell fails."""
    from mobility.api import experiment
    from mobility.evaluation.experiments.results import TITLES
    from mobility.evaluation.experiments.tables import main_table
    from mobility.figures.experiments.tables import laid_out
    from mobility.methods.registry import estimating

    def announce(cost: "CostEstimate | None") -> None:
        print(cost.sentence() if cost else "No model will be called.", file=sys.stderr)
        if estimate:
            _end_with_estimate(cost, as_json)

    with progress_bar() as progress, estimating(estimate):
        results = experiment(file, output, with_runs=with_runs, announce=announce, progress=progress)
    for (dataset, label), why in results.failed.items():
        print(f"Failed: {printable(label)} on {printable(dataset)}. {why}", file=sys.stderr)
    if as_json:
        table = results.table
        failed = [
            {"dataset": name, "label": label, "error": why} for (name, label), why in results.failed.items()
        ]
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        print_json({"results": rows, "failed": failed})
    else:
        main = main_table(results)
        table, metric = laid_out(main), TITLES[results.record.metrics[0]]
        of_that_metric = [at for at, column in enumerate(table.columns) if column.title == metric]
        print_table(table.with_columns([0, *of_that_metric]))
        print(f"\n{printable(main.caption.replace('is bold', 'is named'))}\n\nWrote {output / 'report.html'}")
    raise typer.Exit(1 if results.failed else 0)
