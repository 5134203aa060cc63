"""`mobility import`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mobility.cli.common import AsJson, print_json, printable, progress_bar
from mobility.cli.options import Group, Options, given
from mobility.core.errors import MobilityError
from mobility.datasets.options import ClockForm, DateOrder, PlaceIds, PointOrder, TimesIn, Units, UserFrom

if TYPE_CHECKING:
    from mobility.datasets.importing import Import


def _options(
    reader: Annotated[
        str | None, typer.Option(metavar="FILE.py:NAME", help="Your own function from a path to a DataFrame.")
    ] = None,
    tz: Annotated[str | None, typer.Option(metavar="ZONE", help="Default: from the coordinates.")] = None,
    places: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Venues by id, or points of interest for cells and polygons."),
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=HEADER",
            help="Name a column: user, place, time, utc, date, offset, end, lat, lon, point, category or "
            "name. The header `none` says that there is no such column, and a number is a position. "
            "Repeatable.",
        ),
    ] = None,
    header_row: Annotated[
        int | None, typer.Option(metavar="N", help="The header's row, from 1, or 0 if there is none.")
    ] = None,
    times: Annotated[TimesIn | None, typer.Option(help="What times with no offset are.")] = None,
    epoch: Annotated[
        str | None, typer.Option(metavar="DATE", help="What numeric times count from. Default: 1970-01-01.")
    ] = None,
    clock: Annotated[ClockForm | None, typer.Option(help="How to read a time of day such as 9.3.")] = None,
    point_order: Annotated[PointOrder | None, typer.Option(help="How to read a point in one cell.")] = None,
    units: Annotated[
        Units | None, typer.Option(help="What coordinates are. km and m are on a plane.")
    ] = None,
    place_ids: Annotated[PlaceIds | None, typer.Option(help="Which rows of one id are one place.")] = None,
    keep_strays: Annotated[
        bool,
        typer.Option("--keep-strays", help="Keep the few rows years from the rest, or far off their track."),
    ] = False,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read 03/04/2024.")] = None,
    encoding: Annotated[str | None, typer.Option(help="If not UTF-8, UTF-16 or Windows-1252.")] = None,
    member: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="In a folder or archive, read only files with this in their name."),
    ] = None,
    user_from: Annotated[
        UserFrom | None, typer.Option(help="What a person is, where no column says.")
    ] = None,
    grid: Annotated[
        float | None, typer.Option(metavar="METRES", help="Make places of square cells. GPS default: 500.")
    ] = None,
    polygons: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Make places of polygons: GeoJSON, GeoPackage or zipped shapefile."
        ),
    ] = None,
    areas: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Name places and regions by these polygons, and draw them."),
    ] = None,
    polygon_name: Annotated[
        str | None, typer.Option(metavar="PROPERTY", help="What names a polygon.")
    ] = None,
    slot: Annotated[
        int | None,
        typer.Option(metavar="MINUTES", help="Make a visit of each slot that has data. GPS default: 60."),
    ] = None,
    stays: Annotated[
        bool, typer.Option("--stays", help="Make a visit of each stay, in place of slots.")
    ] = False,
    stay_radius: Annotated[float | None, typer.Option(metavar="METRES", help="Default: 200.")] = None,
    stay_minutes: Annotated[
        float | None, typer.Option(metavar="MINUTES", help="The shortest stay. Default: 10.")
    ] = None,
    stay_gap: Annotated[
        float | None, typer.Option(metavar="MINUTES", help="The longest silence inside a stay. Default: 60.")
    ] = None,
    top_users: Annotated[
        int | None, typer.Option(metavar="N", help="Keep only the N users with most rows.")
    ] = None,
    min_visits: Annotated[
        int | None,
        typer.Option(metavar="N", help="Keep places with N visits or more, then users with as many."),
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite a dataset of the same name.")] = False,
) -> Options:
    options = given(**locals())
    return options | given(columns=_columns(options.pop("column", [])) or None)


ImportFlags = Annotated[Options, Group(_options)]


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, folders or archives.")],
    name: Annotated[str, typer.Option("--name", help="What to call the dataset.")],
    options: ImportFlags,
    as_json: AsJson = False,
) -> None:
    """Import a publisher's files, a table of your own, or GPS tracks."""
    from mobility.datasets.importing import import_dataset

    with progress_bar() as progress:
        done = import_dataset(paths, name, progress=progress, **options)
    print_import(done, as_json)


def _columns(written: list[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for field, header in map(_field_and_header, written):
        if columns.setdefault(field, header) != header:
            raise MobilityError(f"--column gives {field} as {columns[field]!r} and as {header!r}. Keep one.")
    return columns


def _field_and_header(written: str) -> tuple[str, str]:
    field, equals, header = written.partition("=")
    if not equals:
        raise MobilityError(
            f"--column takes FIELD=HEADER, as in --column time=Timestamp, and not {written!r}."
        )
    field = field.strip().lower()
    return {"latitude": "lat", "longitude": "lon", "lng": "lon"}.get(field, field), header.strip()


def print_import(done: "Import", as_json: bool) -> None:
    from dataclasses import asdict

    from mobility.cli.datasets import summary_json
    from mobility.datasets.report import set_aside_file
    from mobility.datasets.store import dataset_summary

    info, report = done.dataset.info, done.report
    summary, listing = dataset_summary(info.name), set_aside_file(info.name)
    if as_json:
        rows = {"rows_read": report.rows_read, "rows_kept": report.rows_kept}
        aside = {"set_aside": list(map(asdict, report.set_aside)), "set_aside_file": listing and str(listing)}
        lost = {"users_lost": list(map(asdict, report.users_lost))}
        print_json({**summary_json(summary), **rows, **aside, **lost})
        return
    lines = [
        f"Imported {info.name}: {summary.counts_label}, in {info.timezone}, {summary.period_label}.",
        report.sentence(),
        *(
            f"  {it.rows:,}: {it.reason}" + f" ({it.first_lines})" * bool(it.first_lines)
            for it in report.set_aside
        ),
        f"The rows that were set aside are listed in {listing}" if listing else "",
        *info.notes,
        info.credit,
    ]
    print("\n".join(printable(line) for line in lines if line))
