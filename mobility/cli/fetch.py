"""`mobility fetch`."""

import sys
from typing import Annotated

import typer

from mobility.cli.common import AsJson, progress_bar
from mobility.cli.import_data import ImportFlags, Replace, print_import


def command(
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
