"""Where a click on Compare leads. A link is a query string, so whatever it opens is in the address."""

from urllib.parse import parse_qsl, urlencode

import streamlit as st

from mobility.evaluation.runs.run import Run
from mobility.ui import address

VIEW, RUNS, NEW = "view", "runs", "new"
FRAME = ("dataset", RUNS, "metric", VIEW, NEW)  # the other parameters are a tab's, and depend on the runs
# What the Cases tab shows of one run.
FILTERS = ("stratum", "loss", "user", "other", "how", "km", "confidence", "only", "from")
_OPENING = "compare-opening"


def link(**changes: object) -> str:
    """These parameters change, and the rest stay. None removes one."""
    return urlencode({name: "" if value is None else value for name, value in changes.items()})


def to_cases(run: Run, **filters: object) -> str:
    """The Cases tab, with these filters and no others."""
    return link(view="Cases", run=run.id, **dict.fromkeys(FILTERS) | filters)


def to_explore(**parameters: object) -> str:
    return link(page="explore", **parameters)


def follow(written: str) -> None:
    """For use in a callback."""
    changes = {name: value or None for name, value in parse_qsl(written, keep_blank_values=True)}
    if changes.pop("page", None):
        st.session_state[_OPENING] = changes
    else:
        address.go(**changes)


def leave_if_asked() -> None:
    """A callback cannot change the page, so `follow` leaves that to the start of the next run."""
    if parameters := st.session_state.pop(_OPENING, None):
        address.open_page("explore", **parameters)


def of_tabs() -> list[str]:
    return [name for name in st.query_params if name not in (*FRAME, "tiles")]
