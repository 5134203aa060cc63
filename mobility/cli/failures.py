"""`mobility failures`."""

import sys
from typing import Annotated

import typer

from mobility.cli.common import AsJson, print_json, print_table, printable
from mobility.cli.compare import RunName


def command(
    run: RunName,
    other: Annotated[str | None, typer.Argument(metavar="[OTHER]", help="A run to set against it.")] = None,
    cases: Annotated[
        str | None, typer.Option(metavar="ID", help="Print the cases of one cause or kind, as a cases file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say why a run misses, and in which kinds of case it loses most, or differs most from another."""
    from mobility.core.spreadsheet import to_csv
    from mobility.evaluation.analysis.failures import failures

    found = failures(run, other)
    if cases:
        columns, listed = ("user", "time", "place"), found.cases(cases)
        rows = list(
            zip(listed["user"], (t.isoformat() for t in listed["time"]), listed["truth"], strict=True)
        )
        if as_json:
            print_json([dict(zip(columns, row, strict=True)) for row in rows])
        else:
            sys.stdout.buffer.write(to_csv(columns, rows))
        return
    if as_json:
        print_json(found.summary())
        return
    causes, kinds = found.causes_table(), found.kinds_table()
    print(
        printable(f"{' against '.join(each.label for each in found.runs)}, on {found.size:,} cases"),
        end="\n\n",
    )
    print_table(causes.headers, causes.texts())
    print("", printable(found.sentence), "", sep="\n")
    if found.kinds:
        print_table(kinds.headers, kinds.texts())
    for note in found.notes:
        print(printable(note))
