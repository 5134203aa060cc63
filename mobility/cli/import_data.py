"""`mobility import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mobility.cli.common import AsJson, print_json, printable, progress_bar
from mobility.cli.options import Group, Options, given
from mobility.core.errors import MobilityError

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from mobility.datasets.importing import Import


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


def command(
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
    from dataclasses import asdict

    from mobility.cli.datasets import summary_json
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
