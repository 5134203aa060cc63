"""`mobility describe`."""

import sys
from dataclasses import replace
from typing import Annotated

import typer

from mobility.cli.common import AsJson, DatasetName, print_json, print_table, progress_bar
from mobility.cli.options import ChosenModel
from mobility.core.errors import MobilityError

ROWS_SHOWN = 20


def command(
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
    """Show a sentence for each place, or have a model write those of cells and polygons, once."""
    from mobility.api import open_timeline
    from mobility.core.arrays import commonest
    from mobility.history.descriptions import describe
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
        print_table(("Place", "By", "Description"), rows)
        if len(rows) < len(chosen):
            print(f"The {len(rows)} most visited of {len(chosen):,} places. --limit or --json shows more.")
