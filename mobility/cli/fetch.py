"""`mobility fetch`."""

import sys
from typing import Annotated

import typer

from mobility.cli.common import AsJson, progress_bar
from mobility.cli.import_data import Grid, MinVisits, Places, Replace, Stays, TopUsers, print_import


def command(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="nyc, tky, ca, yjmob or geolife.")],
    name: Annotated[str | None, typer.Option(help="What to call the dataset. Default: SOURCE.")] = None,
    places: Places = None,
    grid: Grid = None,
    stays: Stays = False,
    top_users: TopUsers = None,
    min_visits: MinVisits = None,
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Download a public dataset from its publisher, and import it as the papers use it."""
    from mobility.datasets.fetching import fetch_dataset, published
    from mobility.datasets.options import ImportOptions

    entry = published(source)
    print(entry.credit, entry.remark, sep="\n", file=sys.stderr)
    options = ImportOptions(
        places=places,
        grid=grid,
        stays=stays,
        top_users=entry.options.get("top_users") if top_users is None else top_users,
        min_visits=entry.options.get("min_visits") if min_visits is None else min_visits,
    )
    with progress_bar() as progress:
        done = fetch_dataset(source, name, replace=replace, progress=progress, **options)
    print_import(done, as_json)
