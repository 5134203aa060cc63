"""`mobility describe`."""

import sys
from typing import Annotated

import typer

from mobility.cli import model_options as options
from mobility.cli.common import AsJson, DatasetName, print_json, print_table, progress_bar
from mobility.core.errors import MobilityError

ROWS_SHOWN = 20


def command(
    dataset: DatasetName,
    model: Annotated[str | None, typer.Option(help="Have this model write those not yet written.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Only this many places, most visited first.")
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Go back to the template's sentences.")] = False,
    workers: Annotated[int, typer.Option(min=1, max=256, help="Requests in flight.")] = 8,
    mode: options.Mode = None,
    prompts: options.PromptVariant = None,
    fresh: options.Fresh = False,
    budget: options.Budget = None,
    effort: options.Effort = None,
    timeout: options.Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Show a sentence for each place, or have a model write those of cells and polygons, once."""
    from mobility.core.arrays import commonest
    from mobility.datasets.store import load_dataset
    from mobility.history import Timeline
    from mobility.llm import describing as descriptions

    writer = options.chosen_model(
        model, mode=mode, prompts=prompts, fresh=fresh, budget=budget, effort=effort, timeout=timeout
    )
    if writer and forget:
        raise MobilityError("--forget removes what --model writes. Give only one.")
    timeline = Timeline(load_dataset(dataset))
    places, chosen = timeline.whole().places, commonest(timeline.visits.place)[0][:limit].tolist()
    if forget:
        descriptions.forget(places, chosen)
    if writer:
        waiting = descriptions.unwritten(places, chosen)
        print(f"To write: {len(waiting):,}. {descriptions.cost(writer, waiting).sentence()}", file=sys.stderr)
        with progress_bar() as progress:
            missed = descriptions.write(writer, waiting, workers, progress)
        if missed:
            print(f"No valid sentence for {missed:,}, which keep the template's.", file=sys.stderr)

    rows = [
        (
            places.ids[place],
            descriptions.author(places, place) or "template",
            descriptions.describe(places, place),
        )
        for place in (chosen if as_json or limit else chosen[:ROWS_SHOWN])
    ]
    if as_json:
        print_json([dict(zip(("place", "by", "description"), row, strict=True)) for row in rows])
    else:
        print_table(("Place", "By", "Description"), rows)
        if len(rows) < len(chosen):
            print(f"The {len(rows)} most visited of {len(chosen):,} places. --limit or --json shows more.")
