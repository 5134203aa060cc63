"""The commands for datasets: `import`, `fetch`, `datasets` and `describe`."""

import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mobility.cli.common import AsJson, DatasetName, print_json, print_table, printable, progress_bar
from mobility.cli.options import ChosenModel, Group, Options, given
from mobility.core.errors import MobilityError
from mobility.core.table import Table

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from mobility.datasets.importing import Import
    from mobility.datasets.store import DatasetSummary

ROWS_SHOWN = 20


def _declared() -> dict[str, "FieldInfo"]:
    from mobility.datasets.options import ImportOptions

    return {name: option for name, option in ImportOptions.model_fields.items() if name != "columns"}


def _options(
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ROLE=HEADER",
            help="Give a role, such as user, place, time, date, lat, lon, category, split or session, to a "
            "column. The header `none` says that no column has it, and a number is a position. Repeatable.",
        ),
    ] = None,
    **others: Any,
) -> Options:
    return given(columns=_columns(column or []) or None, **others)


Replace = Annotated[bool, typer.Option("--replace", help="Overwrite a dataset of the same name.")]
ImportFlags = Annotated[Options, Group(_options, _declared)]


def import_command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or archives.")],
    name: Annotated[str, typer.Option("--name", help="What to call the dataset.")],
    options: ImportFlags,
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Import a publisher's files, a table of your own, or GPS tracks."""
    from mobility.datasets.importing import import_dataset

    with progress_bar() as progress:
        done = import_dataset(paths, name, replace=replace, progress=progress, **options)
    print_import(done, as_json)


def _columns(written: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for each in written:
        role, equals, header = (part.strip() for part in each.partition("="))
        if not equals:
            raise MobilityError(
                f"--column takes ROLE=HEADER, as in --column time=Timestamp, and not {each!r}."
            )
        role = {"latitude": "lat", "longitude": "lon", "lng": "lon"}.get(role.lower(), role.lower())
        if columns.setdefault(role, header) != header:
            raise MobilityError(f"--column gives {role} as {columns[role]!r} and as {header!r}. Keep one.")
    return columns


def print_import(done: "Import", as_json: bool) -> None:
    from mobility.datasets.report import set_aside_file
    from mobility.datasets.store import dataset_summary

    info, report = done.dataset.info, done.report
    summary, listing = dataset_summary(info.name), set_aside_file(info.name)
    if as_json:
        about = {
            "rows_read": report.rows_read,
            "rows_kept": report.rows_kept,
            "repeats": report.repeats,
            "set_aside": list(map(asdict, report.set_aside)),
            "set_aside_file": listing and str(listing),
            "users_lost": list(map(asdict, report.users_lost)),
            "notes": [note.sentence() for note in report.all_notes()],
            "readings": [reading.summary() for reading in done.readings],
        }
        print_json(summary_json(summary) | about)
        return
    lines = [f"Imported {info.name}: {summary.counts_label}, in {info.timezone}, {summary.period_label}."]
    lines += done.account()
    if listing:
        lines.append(f"The rows that were set aside are listed in {listing}")
    print("\n".join(map(printable, [*lines, info.credit])).rstrip())


def fetch_command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="steps-CITY (as steps-tokyo), nyc, getnext-nyc, tky, ca, yjmob or geolife."
        ),
    ],
    name: Annotated[str | None, typer.Option(help="What to call the dataset. Default: SOURCE.")] = None,
    *,
    options: ImportFlags,
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Download a public dataset from its publisher, and import it as the papers use it."""
    from mobility.datasets.fetching import fetch_dataset, published

    entry = published(source)
    print(entry.credit, entry.remark, sep="\n", file=sys.stderr)
    with progress_bar() as progress:
        done = fetch_dataset(source, name, replace=replace, progress=progress, **options)
    print_import(done, as_json)


def datasets_command(as_json: AsJson = False) -> None:
    """List the datasets in the workspace."""
    from mobility.datasets.store import dataset_listing

    summaries = []
    for entry in dataset_listing().values():
        if isinstance(entry, MobilityError):
            print(f"Warning: {printable(str(entry))}", file=sys.stderr)
        else:
            summaries.append(entry)
    if as_json:
        print_json([summary_json(summary) for summary in summaries])
        return
    print_table(
        Table(["Name", "Kind", "Visits", "Users", "Places", "Time zone", "Period"], map(_row, summaries))
    )
    for summary in summaries:
        for note in summary.info.notes:
            print(printable(f"{summary.info.name}: {note}"))


def summary_json(summary: "DatasetSummary") -> dict[str, Any]:
    info = summary.info
    return {
        "name": info.name,
        "visits": summary.visits,
        "users": summary.users,
        "places": summary.places,
        "timezone": info.timezone,
        "start": info.clock.iso(summary.start),
        "end": info.clock.iso(summary.end),
        "kind": info.kind,
        "synthetic": info.synthetic,
        "notes": list(info.notes),
    }


def _row(summary: "DatasetSummary") -> list[str]:
    info = summary.info
    counts = (f"{count:,}" for count in (summary.visits, summary.users, summary.places))
    return [info.name, summary.kind_label, *counts, info.timezone, summary.period_label]


def describe_command(
    dataset: DatasetName,
    writer: ChosenModel,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Only this many places, most visited first.")
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Go back to the template's sentences.")] = False,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Requests in flight.")] = 8,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ask again, even where a reply is cached.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show each place's description, or have a model write those of cells and polygons."""
    from mobility.api import open_timeline
    from mobility.core.arrays import commonest
    from mobility.history.places import describe
    from mobility.llm import describing

    writer = writer and replace(writer, fresh=fresh)
    if writer and forget:
        raise MobilityError("--forget removes what --model writes. Give only one.")
    timeline = open_timeline(dataset)
    places, chosen = timeline.whole().places, commonest(timeline.visits.place)[0][:limit].tolist()
    if forget:
        describing.forget(places, chosen)
    if writer:
        waiting = describing.unwritten(places, chosen)
        print(f"To write: {len(waiting):,}. {describing.cost(writer, waiting).sentence()}", file=sys.stderr)
        with progress_bar() as progress:
            missed = describing.write(writer, waiting, workers, progress)
        if missed:
            print(f"No valid sentence for {missed:,}, which keep the template's.", file=sys.stderr)

    places = open_timeline(dataset).whole().places  # as it stands now
    rows = [
        (
            places.ids[place],
            written.model if (written := places.description(place)) else "template",
            describe(places, place),
        )
        for place in (chosen if as_json or limit else chosen[:ROWS_SHOWN])
    ]
    if as_json:
        print_json([dict(zip(("place", "by", "description"), row, strict=True)) for row in rows])
    else:
        print_table(Table(("Place", "By", "Description"), rows))
        if len(rows) < len(chosen):
            print(f"The {len(rows)} most visited of {len(chosen):,} places. --limit or --json shows more.")
