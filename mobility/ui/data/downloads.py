"""The Download tab, and the downloads and imports that are under way in the background."""

from collections.abc import Callable

import streamlit as st

from mobility.core.jobs import Job
from mobility.datasets.publishers import (
    GOWALLA,
    PUBLISHED,
    SHANGHAI,
    SHANGHAI_BY_HAND,
    STEPS,
    STEPS_CITIES,
    Published,
)
from mobility.datasets.store import dataset_names, dataset_summary
from mobility.figures.text import markdown
from mobility.ui import address
from mobility.ui.widgets import errors_shown, job_progress, jobs


def show_downloads() -> None:
    st.caption(
        "Each comes from its publisher, on the publisher's terms, and is prepared as the papers use it."
    )
    with st.container(border=True):
        _steps_card()
    columns = [*st.columns(4, border=True), *st.columns(3, border=True)]
    others = (source for source in PUBLISHED if source not in STEPS_CITIES)
    for column, source in zip(columns, others, strict=False):
        with column:
            entry = PUBLISHED[source]
            st.markdown(f"**{entry.title}**\n\n{entry.remark}")
            st.caption(markdown(entry.credit))
            with st.container(horizontal=True, height="stretch", vertical_alignment="bottom"):
                _button(source, entry)
    columns[-1].markdown(f"**Shanghai ISP**\n\n{SHANGHAI_BY_HAND}")
    columns[-1].caption(markdown(SHANGHAI))


def _steps_card() -> None:
    about, choice = st.columns([3, 2], vertical_alignment="center")
    with choice, st.container(horizontal=True, vertical_alignment="bottom"):
        source = st.selectbox("City", list(STEPS_CITIES), format_func=STEPS_CITIES.__getitem__, width=160)
        _button(source, PUBLISHED[source])
    about.markdown(f"**Massive-STEPS: a good place to start**\n\n{PUBLISHED[source].remark}")
    about.caption(markdown(STEPS))


def _button(source: str, entry: Published) -> None:
    def fetch(job: Job[str]) -> str:
        from mobility.datasets.fetching import fetch_dataset

        return fetch_dataset(source, progress=job.report, places=places or None).dataset.info.name

    title = f"Fetching {entry.title}"
    here = source in dataset_names()
    busy = any(job.running and job.title == title for job in jobs().of_kind("import"))
    label = f"Already here as {source}" if here else f"Download as {source}"
    clicked, places = st.button(label, disabled=here or busy), ""
    if entry.credit == GOWALLA and not here:
        hint = "Path of the file of places"
        places = st.text_input(hint, placeholder=hint, label_visibility="collapsed").strip().strip('"')
    if clicked:
        start_import(title, fetch)
        st.rerun()


def start_import(title: str, work: Callable[[Job[str]], str]) -> Job[str]:
    """Start `work`, which returns the name of the dataset that it stored. Quick work is waited for."""
    job = jobs().start("import", title, work)
    st.session_state.setdefault("watched_imports", set()).add(job.id)
    job.wait(1)
    return job


def show_imports() -> None:
    """Show each import's progress or error. Call it before the tabs, since a finished one turns the page."""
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
