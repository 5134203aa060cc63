"""What all browser tabs share: the background jobs. Nothing private to a tab belongs here."""

import streamlit as st

from mobility.core.jobs import JobBoard


@st.cache_resource(show_spinner=False)
def jobs() -> JobBoard:
    return JobBoard()
