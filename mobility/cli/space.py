"""`mobility space`."""

from typing import Annotated

import typer

from mobility.cli.common import AsJson, print_json, print_table, printable


def command(
    free: Annotated[
        list[str] | None,
        typer.Option(metavar="PART", help="Delete fits, downloads, replies or traces. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show what takes up the workspace's space, or free some."""
    from mobility import space
    from mobility.core.workspace import home

    freed = space.free(free or [])
    if as_json:
        sizes = {name: part.size() for name, part in space.PARTS.items()}
        print_json({"workspace": str(home()), "bytes": sizes, "freed": freed})
    elif free:
        print(f"Freed {freed / 1e6:,.1f} MB.")
    else:
        table = space.space_table()
        print(printable(f"The workspace is {home()}"), end="\n\n")
        print_table(table.headers, table.texts())
        print(f"\n--free takes {', '.join(space.FREEABLE)}.")
