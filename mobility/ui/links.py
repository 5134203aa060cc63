"""Links between views. A link is a query string, so whatever it opens is in the address."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any
from urllib.parse import parse_qsl, urlencode

import streamlit as st

from mobility.evaluation.runs.run import Run
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.methods.config import is_secret
from mobility.ui import address

VIEW, RUNS, NEW = "view", "runs", "new"
FRAME = ("dataset", RUNS, "metric", VIEW, NEW)  # the other parameters are a tab's, and depend on the runs
# What the Cases tab shows of one run.
FILTERS = ("stratum", "loss", "user", "other", "how", "km", "confidence", "only", "from")
PARAMETER = "set."  # before the name of a method's own parameter, in the address


def link(**changes: object) -> str:
    """A link that changes these parameters and keeps the rest. None removes one."""
    return urlencode({name: "" if value is None else value for name, value in changes.items()})


def to_cases(run: Run, **filters: object) -> str:
    """A link to the Cases tab, with these filters and no others."""
    return link(view="Cases", run=run.id, **dict.fromkeys(FILTERS) | filters)


def to_explore(**parameters: object) -> str:
    return link(page="explore", **parameters)


def follow(written: str) -> None:
    """Go where a link leads. It can be called from a callback."""
    changes = {name: value or None for name, value in parse_qsl(written, keep_blank_values=True)}
    if changes.pop("page", None):
        address.open_page("explore", **changes)
    else:
        address.go(**changes)


def of_tabs() -> list[str]:
    """The parameters in the address that belong to one of Compare's tabs."""
    return [name for name in st.query_params if name not in (*FRAME, address.TILES)]


def method_parameters(
    method: str, without: Iterable[str], settings: Settings, parameters: Mapping[str, Any]
) -> dict[str, object]:
    """A method and its options as parameters of Explore's address, less any secret."""
    usual = asdict(DEFAULT_SETTINGS)
    changed = {name: None if value == usual[name] else value for name, value in asdict(settings).items()}
    own = {
        PARAMETER + name: value if isinstance(value, str) else json.dumps(value)
        for name, value in parameters.items()
        if not is_secret(name)
    }
    return {"method": method, "without": sorted(without) or None, **changed, **own}
