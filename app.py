"""The dashboard's entry point: the frame round every page, and the routes."""

from pathlib import Path

import streamlit as st

from mobility.ui import street_map
from mobility.ui.widgets import errors_shown

ASSETS = Path(__file__).parent / "assets"


def main() -> None:
    st.set_page_config("Mobility Lab", str(ASSETS / "icon.svg"), layout="wide")
    st.logo(str(ASSETS / "logo.svg"), size="large")
    st.html(ASSETS / "dashboard.css")
    pages = [
        st.Page("pages/explore.py", title="Explore", default=True),
        st.Page("pages/compare.py", title="Compare"),
        st.Page("pages/studies.py", title="Case studies"),
        st.Page("pages/data.py", title="Data"),
    ]
    page = st.navigation(pages, position="top")
    street_map.follow_url()
    with errors_shown():
        page.run()


# Routing inside a callable keeps a deep link to a cold server from skipping this file.
app = st.App(main)
