"""`mobility export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from mobility.cli.common import DatasetName, MethodName, TargetTime, TruePlace, UserId, progress_bar
from mobility.cli.options import HideTime, MethodFlags


def command(
    dataset: DatasetName,
    user: UserId,
    at: TargetTime,
    method: MethodName,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A file ending in .pdf, .svg, .png, .html or .json.")
    ],
    options: MethodFlags,
    place: TruePlace = None,
    hide_time: HideTime = False,
    wide: Annotated[bool, typer.Option("--wide", help="Make a figure two columns wide.")] = False,
    streets: Annotated[
        bool,
        typer.Option("--streets", help="Draw a figure on street tiles, whose server learns where it lies."),
    ] = False,
    keep_user_id: Annotated[
        bool, typer.Option("--keep-user-id", help="Write the real user id, which is otherwise replaced.")
    ] = False,
    doubtful_ids: Annotated[
        Literal["ask", "replace", "keep"],
        typer.Option(help="For text that equals the id and may be something else. ask stops, and shows it."),
    ] = "ask",
) -> None:
    """Run one case, and write it as a paper figure, a page that steps through it offline, or JSON."""
    from mobility.api import export, open_finder, predict
    from mobility.core.errors import MobilityError
    from mobility.figures.exports import check_streets, format_of

    # These are checked before the case runs, since a model's calls may cost money.
    form = format_of(output)
    if streets:
        check_streets(form, open_finder(dataset).dataset.info)
    if not output.expanduser().parent.is_dir():
        raise MobilityError(f"There is no folder {output.parent}. Create it, or choose another with -o.")
    with progress_bar() as progress:
        prediction = predict(
            dataset, user, at, method, place=place, hide_time=hide_time, progress=progress, **options
        )
    written = export(
        prediction, output, keep_user_id=keep_user_id, doubtful_ids=doubtful_ids, wide=wide, streets=streets
    )
    print(f"Wrote {written}")
