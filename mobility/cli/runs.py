"""`mobility runs`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mobility.cli.common import AsJson, print_json, print_table, printable
from mobility.cli.evaluate import print_run
from mobility.core.errors import MobilityError


def command(
    reference: Annotated[str | None, typer.Argument(metavar="[RUN]", help="An id or a name.")] = None,
    name: Annotated[str | None, typer.Option(help="Give the run this name.")] = None,
    predictions: Annotated[Path | None, typer.Option(help="Write its answers here, as JSON Lines.")] = None,
    chats: Annotated[
        Path | None, typer.Option(help="Write its prompts and replies here, as chat-format JSON Lines.")
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the run.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the stored runs, or show, name, export or delete one."""
    from mobility.evaluation.runs.catalogue import delete_run, open_run

    if reference is None:
        if name is not None or predictions or chats or delete:
            raise MobilityError("Say which run, by its id or name. `mobility runs` lists them.")
        _list(as_json)
        return
    if predictions and chats and predictions.resolve() == chats.resolve():
        raise MobilityError("--predictions and --chats name one file. Give each its own.")
    if predictions:
        open_run(reference).write_predictions(predictions)
    if chats:
        (run := open_run(reference)).write_chats(chats)
        if run.record.split != "train":
            print(
                f"Note: These are {run.record.split} cases. To fine-tune, export a run with --split train.",
                file=sys.stderr,
            )
    if delete:
        delete_run(reference)
        print_json({"deleted": reference}) if as_json else print(printable(f"Deleted {reference}."))
        return
    run = open_run(reference)
    if name is not None:
        run.rename(name)
    print_json(run.summary()) if as_json else print_run(run, [])


def _list(as_json: bool) -> None:
    from mobility.core.table import Table
    from mobility.evaluation.runs.catalogue import stored_runs
    from mobility.evaluation.scoring import impairment

    runs, unreadable = stored_runs()
    for problem in unreadable.values():
        print(f"Warning: {problem}", file=sys.stderr)
    fields = ("run", "name", "dataset", "protocol", "answered", "cases", "impaired")
    rows = [
        (r.id, r.label, r.record.dataset, r.record.protocol, r.answered, r.record.size, r.impaired_share)
        for r in runs
    ]
    if as_json:
        print_json([dict(zip(fields, row, strict=True)) for row in rows])
    elif rows:
        table = Table((*(field.title() for field in fields[:-1]), impairment.HEADER), rows)
        print_table(table.headers, table.texts())
    else:
        print("No runs yet. Try `mobility evaluate demo --method tool4poi`.")
