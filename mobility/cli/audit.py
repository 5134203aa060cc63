"""`mobility audit`."""

import typer

from mobility.cli.common import AsJson, DatasetName, MethodName, print_json, print_table, progress_bar
from mobility.cli.options import MethodFlags, TaskFlags


def command(
    dataset: DatasetName,
    method: MethodName,
    chosen: TaskFlags,
    options: MethodFlags,
    as_json: AsJson = False,
) -> None:
    """Rerun 24 cases, or --limit, with the future shuffled. Exits 1 unless it passes."""
    from mobility.api import audit
    from mobility.evaluation.analysis.tables import control_table

    with progress_bar() as progress:
        report = audit(dataset, method, progress=progress, **chosen, **options)
    if as_json:
        print_json(report.summary())
    else:
        print(report.sentence, end="\n\n")
        if report.changes:
            print_table(
                ("User", "Time", "First step to change"), ((c.user, c.time, c.step) for c in report.changes)
            )
            print()
        if report.control:
            table = control_table(report.control)
            print_table(table.headers, table.texts())
    raise typer.Exit(0 if report.passed else 1)
