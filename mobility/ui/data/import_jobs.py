"""Imports and downloads under way. They run in the background, and any tab can watch them."""

from collections.abc import Callable

import streamlit as st

from mobility.core.jobs import Job
from mobility.datasets.store import dataset_summary
from mobility.figures.text import markdown
from mobility.ui import address
from mobility.ui.widgets import errors_shown, job_progress, jobs


def start_import(title: str, work: Callable[[Job[str]], str]) -> Job[str]:
    """`work` returns the name of the dataset that it stored. Quick work is done before the page redraws."""
    job = jobs().start("import", title, work)
    st.session_state.setdefault("watched_imports", set()).add(job.id)
    job.wait(1)
    return job


def show_imports() -> None:
    """Draw before the tabs: an import that this tab watched to its end turns the page to its dataset."""
    watched = st.session_state.setdefault("watched_imports", set())
    for job in jobs().of_kind("import"):
        if job.running:
            watched.add(job.id)
            job_progress(job)
        elif job.result and job.id in watched:
            watched.remove(job.id)
            address.go(dataset=job.result, tab="datasets")
            with errors_shown():
                st.toast(markdown(f"Imported {job.result}: {dataset_summary(job.result).counts_label}."))
        elif job.error and not job.cancelled:
            with st.container(horizontal=True, vertical_alignment="center"):
                # Plain text, so that the address and the command in it can be copied.
                st.container(border=True).text(f"{job.title} failed. {job.error}")
                st.button("Dismiss", key=f"dismiss-{job.id}", on_click=jobs().forget, args=(job.id,))
