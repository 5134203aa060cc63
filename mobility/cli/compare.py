"""`mobility compare`."""

from typing import Annotated

import typer

from mobility.cli.common import AsJson, print_json, print_table, printable
from mobility.core.errors import MobilityError

RunName = Annotated[str, typer.Argument(metavar="RUN", help="An id or a name from `mobility runs`.")]


def command(
    first: RunName,
    second: RunName,
    metric: Annotated[
        str, typer.Option(help="acc@1, acc@5, acc@10, mrr, mrr@5, ndcg@5, ndcg@10 or distance_km.")
    ] = "acc@1",
    as_json: AsJson = False,
) -> None:
    """Pair two runs on the cases that they share, and say whether a lead is more than noise."""
    from mobility.evaluation.analysis.comparison import compare
    from mobility.evaluation.analysis.tables import differences_table
    from mobility.evaluation.scoring.metrics import METRICS

    if metric not in METRICS:
        raise MobilityError(f"There is no metric named {metric!r}. Choose from: {', '.join(METRICS)}.")
    paired = compare(first, second)
    if as_json:
        print_json(paired.summary())
        return
    table = differences_table(paired, metric)
    print(printable(f"{paired.first.label} minus {paired.second.label}"), end="\n\n")
    print_table(table.headers, table.texts())
    print("", *map(printable, (paired.sentence(metric), *paired.notes)), sep="\n")
