"""Ways from one page to another."""

from urllib.parse import urlencode

import streamlit as st


def explore_link(**parameters: str | None) -> str:
    """A case's address: dataset, method, user, time (ISO 8601), and optionally place, run and step."""
    return "./?" + urlencode(_given(parameters))


def open_in_explore(**parameters: str | None) -> None:
    """Go there in this tab. It takes the same parameters, and cannot be called from a callback."""
    st.switch_page("pages/explore.py", query_params=_given(parameters))


def _given(parameters: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in parameters.items() if value is not None}
