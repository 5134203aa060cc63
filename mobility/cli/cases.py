"""`mobility cases`."""

import codecs
import sys
from pathlib import Path
from typing import Annotated

import typer

from mobility.cli.common import DatasetName
from mobility.cli.options import TaskFlags


def command(
    dataset: DatasetName,
    chosen: TaskFlags,
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file to write.")],
) -> None:
    """List cases as case,user,time, for a model that runs elsewhere. evaluate --from scores it."""
    from mobility.api import list_cases
    from mobility.core.spreadsheet import to_csv
    from mobility.core.wording import counted
    from mobility.core.workspace import write_whole

    cases = list_cases(dataset, **chosen)
    rows = (
        (case, user, time.isoformat(), *place) for case, user, time, *place in cases.itertuples(index=False)
    )
    # Programs read this file, and most would take a byte-order mark for a part of the first header.
    write_whole(output, to_csv(list(cases), rows).removeprefix(codecs.BOM_UTF8))
    print(f"Wrote {counted(len(cases), 'case')} to {output}.", file=sys.stderr)
