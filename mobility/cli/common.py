"""Options and output that several commands share."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic
from typing import Annotated, Any

import typer

from mobility.cli.options import METHOD_HELP
from mobility.core.progress import Progress
from mobility.core.table import Table

FIRST_LINE_SECONDS, LONGEST_SILENCE_SECONDS = 10.0, 60.0

DatasetName = Annotated[str, typer.Argument(metavar="DATASET", help="A name from `mobility datasets`.")]
MethodName = Annotated[str, typer.Option("--method", help=METHOD_HELP)]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(table: Table) -> None:
    """Print a table. Neither markup nor terminal escapes in its cells take effect."""
    import rich.table
    from rich import box
    from rich.console import Console
    from rich.text import Text

    printed = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in table.headers:
        printed.add_column(Text(printable(header)), overflow="fold")
    for number, row in enumerate(table.texts()):
        if table.starts_group(number):
            printed.add_row(Text(printable(table.row_groups[number]), "italic"))
        printed.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 160).print(printed)


def printable(text: str) -> str:
    """The text with a space for each control character, so that data cannot steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


class ProgressLines:
    """Progress for a log. Quick work prints nothing, and long work prints less often as it goes on."""

    def __init__(self) -> None:
        self._started = monotonic()
        self._next_line = FIRST_LINE_SECONDS

    def __call__(self, label: str, done: int, total: int | None) -> None:
        if (elapsed := monotonic() - self._started) >= self._next_line:
            count = f": {done:,} of {total:,}" if total else ""
            line = f"[{timedelta(seconds=int(elapsed))}] {label}{count}"
            print(printable(line), file=sys.stderr, flush=True)
            self._next_line = elapsed + min(elapsed, LONGEST_SILENCE_SECONDS)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Progress on standard error: a bar in a terminal, and otherwise a line now and then."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not console.is_terminal:
        yield ProgressLines()
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=None, visible=False)

        def report(label: str, done: int, total: int | None) -> None:
            bar.update(task, description=label, completed=done, total=total, visible=True)

        yield report
