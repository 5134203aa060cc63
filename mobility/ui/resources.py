"""What all browser tabs share: loaded datasets and background jobs. Nothing private to a tab belongs here."""

import streamlit as st

from mobility.api import open_finder
from mobility.core.jobs import JobBoard
from mobility.explain.finder import Finder
from mobility.history import Timeline


def finder(name: str) -> Finder:
    return open_finder(name)


def timeline(name: str) -> Timeline:
    return finder(name).timeline


@st.cache_resource(show_spinner=False)
def jobs() -> JobBoard:
    return JobBoard()
