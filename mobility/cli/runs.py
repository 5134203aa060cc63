"""The commands that read stored runs: `runs`, `compare`, `failures`, and those that share them."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from mobility.cli.common import AsJson, print_json, print_table, printable
from mobility.cli.evaluate import print_run
from mobility.core.errors import MobilityError

RunName = Annotated[str, typer.Argument(metavar="RUN", help="An id or a name from `mobility runs`.")]


def runs_command(
    reference: Annotated[str | None, typer.Argument(metavar="[RUN]", help="An id or a name.")] = None,
    name: Annotated[str | None, typer.Option(help="Give the run this name.")] = None,
    predictions: Annotated[Path | None, typer.Option(help="Write its answers here, as JSON Lines.")] = None,
    chats: Annotated[
        Path | None, typer.Option(help="Write its prompts and replies here, as chat-format JSON Lines.")
    ] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the run.")] = False,
    every: Annotated[
        bool, typer.Option("--all", help="Also list the simple baselines beside other runs.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the stored runs, or show, name, export or delete one."""
    from mobility.evaluation.runs.catalogue import delete_run, open_run

    if reference is None:
        if name is not None or predictions or chats or delete:
            raise MobilityError("Say which run, by its id or name. `mobility runs` lists them.")
        _list(as_json, every)
        return
    if predictions and chats and predictions.resolve() == chats.resolve():
        raise MobilityError("--predictions and --chats name one file. Give each its own.")
    if predictions:
        open_run(reference).write_predictions(predictions)
    if chats:
        run = open_run(reference)
        run.write_chats(chats)
        if run.record.split != "train":
            print(
                f"Note: These are {run.record.split} cases. To fine-tune, export a run with --split train.",
                file=sys.stderr,
            )
    if delete:
        delete_run(reference)
        if as_json:
            print_json({"deleted": reference})
        else:
            print(printable(f"Deleted {reference}."))
        return
    run = open_run(reference)
    if name is not None:
        run.rename(name)
    if as_json:
        print_json(run.summary())
    else:
        print_run(run, [])


def export_runs_command(
    references: Annotated[list[str], typer.Argument(metavar="RUN...", help="Ids or names.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The zip file to write.")],
    with_data: Annotated[
        bool, typer.Option("--with-data", help="Add their datasets, if the terms let you share them.")
    ] = False,
) -> None:
    """Write runs to one file for a co-author. It holds people's movements, and every prompt."""
    from mobility.evaluation.sharing import export_runs

    export_runs(references, output, with_data=with_data)
    print(f"Wrote {output}. It holds people's movements, so share it as you would the data.")


def import_runs_command(
    path: Annotated[Path, typer.Argument(help="A file from export-runs, or an experiment's folder.")],
) -> None:
    """Bring a co-author's runs into the workspace, to browse with no endpoint."""
    from mobility.evaluation.sharing import import_runs

    print(printable(import_runs(path).sentence))


def _list(as_json: bool, every: bool) -> None:
    from mobility.core.wording import counted
    from mobility.evaluation.analysis.tables import listing_of, listing_table
    from mobility.evaluation.runs.catalogue import stored_runs
    from mobility.evaluation.runs.suites import accompanying

    runs, unreadable = stored_runs()
    for problem in unreadable.values():
        print(f"Warning: {problem}", file=sys.stderr)
    if as_json:
        print_json(list(map(listing_of, runs)))
    elif not runs:
        print("No runs yet. Try `mobility evaluate demo --method tool4poi`.")
    else:
        left_out = set() if every else accompanying(runs)
        print_table(listing_table([run for run in runs if run.id not in left_out]))
        if left_out:
            print(f"\n--all adds {counted(len(left_out), 'run')} of baselines, on the cases of these.")


def compare_command(
    first: RunName,
    second: RunName,
    metric: Annotated[
        str, typer.Option(help="acc@1, acc@5, acc@10, mrr, mrr@5, ndcg@5, ndcg@10 or distance_km.")
    ] = "acc@1",
    as_json: AsJson = False,
) -> None:
    """Pair two runs on the cases that they share, and say whether a lead is more than noise."""
    from mobility.evaluation.analysis.tables import differences_table
    from mobility.evaluation.runs.catalogue import compare
    from mobility.evaluation.scoring.metrics import METRICS

    if metric not in METRICS:
        raise MobilityError(f"There is no metric named {metric!r}. Choose from: {', '.join(METRICS)}.")
    paired = compare(first, second)
    if as_json:
        print_json(paired.summary())
        return
    table = differences_table(paired, metric)
    print(printable(f"{paired.first.label} minus {paired.second.label}"), end="\n\n")
    print_table(table)
    print("", *map(printable, (paired.sentence(metric), *paired.notes)), sep="\n")


def failures_command(
    run: RunName,
    other: Annotated[str | None, typer.Argument(metavar="[OTHER]", help="A run to set against it.")] = None,
    cases: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="Print the cases of a cause, a kind or spoiled:STAGE, as a cases file."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say why a run misses, and in which kinds of case it loses most, or differs most from another."""
    from mobility.core.table import to_csv
    from mobility.evaluation.analysis.failures import failures

    found = failures(run, other)
    if cases:
        columns, listed = ("user", "time", "place"), found.cases(cases)
        times = [time.isoformat() for time in listed["time"]]
        rows = list(zip(listed["user"], times, listed["truth"], strict=True))
        if as_json:
            print_json([dict(zip(columns, row, strict=True)) for row in rows])
        else:
            sys.stdout.buffer.write(to_csv(columns, rows))
        if not rows:
            print(printable(f"No case is listed under {cases}."), file=sys.stderr)
        return
    if as_json:
        print_json(found.summary())
        return
    labels = " against ".join(each.label for each in found.runs)
    print(printable(f"{labels}, on {found.size:,} cases"), end="\n\n")
    print_table(found.causes_table())
    for stage in found.stages:
        listed = f"--cases spoiled:{stage.name} lists those."
        print(printable(f"{stage.sentence()} {listed}" if stage.spoiled.any() else stage.sentence()))
    print("", printable(found.sentence), "", sep="\n")
    if found.kinds:
        print_table(found.kinds_table())
    for note in found.notes:
        print(printable(note))
