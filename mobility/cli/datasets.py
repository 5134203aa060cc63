"""`mobility datasets`."""

import sys
from typing import TYPE_CHECKING, Any

from mobility.cli.common import AsJson, print_json, print_table, printable
from mobility.core.errors import MobilityError

if TYPE_CHECKING:
    from mobility.datasets.store import DatasetSummary


def command(as_json: AsJson = False) -> None:
    """List the datasets in the workspace."""
    from mobility.datasets.store import dataset_listing

    summaries = []
    for entry in dataset_listing().values():
        if isinstance(entry, MobilityError):
            print(f"Warning: {printable(str(entry))}", file=sys.stderr)
        else:
            summaries.append(entry)
    if as_json:
        print_json([summary_json(summary) for summary in summaries])
        return
    print_table(["Name", "Kind", "Visits", "Users", "Places", "Time zone", "Period"], map(_row, summaries))
    for summary in summaries:
        for note in summary.info.notes:
            print(printable(f"{summary.info.name}: {note}"))


def summary_json(summary: "DatasetSummary") -> dict[str, Any]:
    info = summary.info
    return {
        "name": info.name,
        "visits": summary.visits,
        "users": summary.users,
        "places": summary.places,
        "timezone": info.timezone,
        "start": info.clock.iso(summary.start),
        "end": info.clock.iso(summary.end),
        "kind": info.kind,
        "synthetic": info.synthetic,
        "notes": list(info.notes),
    }


def _row(summary: "DatasetSummary") -> list[str]:
    info = summary.info
    counts = (f"{count:,}" for count in (summary.visits, summary.users, summary.places))
    return [info.name, summary.kind_label, *counts, info.timezone, summary.period_label]
