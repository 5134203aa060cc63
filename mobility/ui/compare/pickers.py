"""The tabs' select boxes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import streamlit as st

from mobility.evaluation.runs.run import Run
from mobility.ui import address
from mobility.ui.compare.results import current_runs, labels_of


def pick_run(title: str, name: str, runs: Sequence[Run], clears: Iterable[str] = (), **options: Any) -> Run:
    """The run in the address, else the first. What depends on a run that has gone is cleared too."""
    by_id = {run.id: run for run in runs}
    if address.get(name) not in ("", *by_id):
        if address.get(name) not in (run.id for run in current_runs()[0]):
            st.toast("The run that was open is no longer here, so another is shown.", duration="long")
        address.go(**dict.fromkeys(clears))
    return by_id[address.select(title, name, labels_of(list(by_id.values())), clears=clears, **options)]


def pick_optional(
    title: str, name: str, labels: Mapping[str, str], clears: Iterable[str] = (), **options: Any
) -> str:
    """A choice whose first option is its default, and stays out of the address."""
    default = next(iter(labels))
    chosen = address.get(name) if address.get(name) in labels else default

    def changed(new: str) -> None:
        address.go(**dict.fromkeys(clears), **{name: None if new == default else new})

    address.choice(title, name, labels, chosen, changed, **options)
    return chosen
