"""The dashboard's entry point: the frame round every page, and the routes."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from mobility.api import open_finder
from mobility.datasets.store import DEMO
from mobility.ui import address, browser, confirming, maps, methods, uploads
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
    address.resume(page.url_path)
    maps.follow_url()
    browser.watch_page()
    with errors_shown():
        page.run()
    confirming.draw()


@asynccontextmanager
async def lifespan(_: st.App) -> AsyncIterator[None]:
    """Simulate the demo city and load plug-ins while the browser is starting, and leave no upload behind."""
    threading.Thread(target=methods.offered, daemon=True).start()
    threading.Thread(target=open_finder, args=(DEMO,), daemon=True).start()
    with uploads.cleared():
        yield


# Routing inside a callable keeps a deep link to a cold server from skipping this file.
app = st.App(main, lifespan=lifespan, middleware=[Middleware(browser.HistoryMiddleware)])
