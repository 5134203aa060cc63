"""Ways from one page to another."""

import streamlit as st


def open_in_explore(**parameters: str | None) -> None:
    """Open a case in this tab: dataset, method, user, time (ISO 8601), and optionally place, run and step.

    It cannot be called from a callback.
    """
    given = {name: value for name, value in parameters.items() if value is not None}
    st.switch_page("pages/explore.py", query_params=given)
