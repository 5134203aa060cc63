"""`mobility experiment`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mobility.cli.common import AsJson, print_json, print_table, printable, progress_bar

if TYPE_CHECKING:
    from mobility.llm import CostEstimate


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE.toml", help="The datasets, methods and models.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder for the tables, figures and report.")
    ],
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Only check the file, and give the cost.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Make a results section. The same command again resumes. Exits 1 if any cell failed."""
    from mobility.api import experiment
    from mobility.evaluation.experiments.results import TITLES
    from mobility.evaluation.experiments.tables import main_table
    from mobility.figures.experiments.tables import laid_out

    def announce(cost: "CostEstimate | None") -> None:
        print(cost.sentence() if cost else "No model will be called.", file=sys.stderr)
        if estimate:
            if as_json:
                print_json(cost and asdict(cost))
            raise typer.Exit

    with progress_bar() as progress:
        results = experiment(file, output, announce=announce, progress=progress)
    for (dataset, label), why in results.failed.items():
        print(f"Failed: {printable(label)} on {printable(dataset)}. {why}", file=sys.stderr)
    if as_json:
        table = results.table
        failed = [
            {"dataset": name, "label": label, "error": why} for (name, label), why in results.failed.items()
        ]
        print_json(
            {"results": table.astype(object).where(table.notna(), None).to_dict("records"), "failed": failed}
        )
    else:
        main = main_table(results)
        table, metric = laid_out(main), TITLES[results.record.metrics[0]]
        table = table.with_columns(
            [0, *(at for at, each in enumerate(table.columns) if each.title == metric)]
        )
        print_table(table.headers, table.texts())
        print(f"\n{printable(main.caption.replace('is bold', 'is named'))}\n\nWrote {output / 'report.html'}")
    raise typer.Exit(1 if results.failed else 0)
