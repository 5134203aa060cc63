"""The Import tab: choose files, confirm the guesses beside a preview, and import."""

import re
import time
from collections.abc import Hashable
from functools import partial
from pathlib import Path

import pandas as pd
import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.jobs import Job
from mobility.core.spelling import spelled
from mobility.datasets import store
from mobility.datasets.importing import Import
from mobility.datasets.options import ImportOptions
from mobility.datasets.preview import Glance, glance
from mobility.figures.text import markdown
from mobility.ui import confirming
from mobility.ui.data.draft import Draft, Trial, current_draft, discard_draft
from mobility.ui.data.form import LARGE_BYTES, Form, as_control
from mobility.ui.data.portrait import show_account, show_map
from mobility.ui.data.progress import start_import
from mobility.ui.data.readers import offered_readers
from mobility.ui.data.stored import loss_of
from mobility.ui.methods import load_errors
from mobility.ui.street_map import Mapped
from mobility.ui.uploads import Given, on_disk
from mobility.ui.widgets import job_progress, show_error

_FIRST_VISITS = 4
_GLANCE_SECONDS = 20
_WHAT_CAN_BE_READ = """
- **A table of your own**, as CSV, TSV, xlsx or Parquet, with a time and coordinates in each row.
  A user, a place and a category are optional.
- **GPS tracks**, as GPX or a table. They become hourly slots or stays, on a grid or on your polygons.
- **A publisher's archive**, as downloaded: Foursquare, Gowalla, YJMob100K, HuMob, Shanghai ISP or GeoLife.
- **Anything else**, with a function of your own from a path to a DataFrame: `mobility app --plugin FILE`.

You see a preview before anything is stored, and your files are not sent anywhere.
"""


@spelled(as_control)
def show_wizard() -> None:
    left, right = st.columns([4, 7], gap="large")
    with left:
        draft = _choose_files()
    if not draft.files:
        right.markdown("**Choose a file to begin.** These can be read:\n" + _WHAT_CAN_BE_READ)
        return
    ids = tuple(str(file) if isinstance(file, Path) else file.file_id for file in draft.files)
    key, found, problem = f"form-{hash(ids)}", None, None
    lately = isinstance(draft.files[0], Path) and time.time() // _GLANCE_SECONDS  # an upload cannot change
    try:
        encoding, reader = (
            st.session_state.get(f"{key}-{name}", draft.options.get(name)) for name in ("encoding", "reader")
        )
        reader = reader if reader in offered_readers() else None
        found = _glance((ids, lately), encoding, reader, draft.files)
    except MobilityError as error:
        problem = str(error)
    with left:
        st.markdown("**2. Confirm**")
        for fault in load_errors():
            show_error(fault)
        options = Form(draft, found, key).ask()
    with right:
        st.markdown("**3. Check the preview, and import**")
        if found:
            _show_trial(draft, options, found, key)
        else:
            show_error(problem)


def _choose_files() -> Draft:
    draft, key = current_draft(), f"files-{st.session_state.get('wizard_round', 0)}"

    def start_again() -> None:
        draft.stop_trial()
        draft.files, draft.options = [], ImportOptions()

    st.markdown("**1. Choose**")
    uploads = st.file_uploader(
        "Files", accept_multiple_files=True, key=key, on_change=start_again, label_visibility="collapsed"
    )
    if uploads:
        draft.files = list(uploads)
        return draft
    typed = st.text_input(
        "Or a file, folder or archive on this computer", key=f"{key}-path", on_change=start_again
    )
    if typed := typed.strip().strip("\"'"):
        draft.files = [Path(typed)]
    elif draft.files:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.text(f"Using {', '.join(file.name for file in draft.files)}")
            st.button("Start again", on_click=discard_draft)
    return draft


@st.cache_resource(max_entries=8, show_spinner="Looking at the files")
def _glance(about: Hashable, encoding: str | None, reader: str | None, _files: list[Given]) -> Glance:
    with on_disk(_files) as paths:
        return glance(paths, encoding and encoding.strip(), reader)


def _show_trial(draft: Draft, options: ImportOptions, found: Glance, key: str) -> None:
    if draft.job is None or options != draft.options:
        if found.size > LARGE_BYTES and not st.button("Preview", type="primary"):
            st.caption("This is a large input, so it is read when you ask.")
            return
        draft.start_trial(options).wait(1)
        st.rerun()
    job = draft.job
    if job.running:
        job_progress(job)
    elif job.result is None:
        # Choosing the columns that are already shown would change nothing, so a checkbox says it.
        show_error(re.sub(r"(right as they are), give .*", r"\1, say so under “More”.", job.error or ""))
        st.button("Try again", on_click=draft.stop_trial)
    else:
        _ask_name(job.result[0], _suggested_name(options.get("member") or draft.files[0].name), key)
        _show_preview(job.result, job.id)


def _show_preview(trial: Trial, key: str) -> None:
    prepared, found = trial
    dataset, info, summary = prepared.dataset, prepared.dataset.info, store.summarise(prepared.dataset)
    st.markdown(f"**{summary.counts_label}** · " + markdown(f"{summary.period_label} · {info.timezone}"))
    show_map(Mapped.of(dataset), found, prepared.report, 330, f"preview-{key}")
    show_account(info, prepared.report, prepared.set_aside_csv if len(prepared.set_aside) else None)
    places = dataset.places.iloc[dataset.place[:_FIRST_VISITS]]
    first = {
        "User": dataset.user_ids[dataset.user[:_FIRST_VISITS]],
        "Local time": [info.clock.label(time) for time in dataset.time[:_FIRST_VISITS].tolist()],
        "Place": places["name"].where(places["name"] != "", places["id"]).tolist(),
        "Category": places["category"].tolist(),
    }
    st.caption("The first visits")
    st.dataframe(pd.DataFrame(first), hide_index=True)


def _ask_name(prepared: Import, suggestion: str, key: str) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", suggestion, key=f"{key}-name-{suggestion}", width=260).strip()
        clicked = st.button("Import", type="primary")
    if not clicked:
        return
    taken = name != store.DEMO and name in store.dataset_names()
    try:
        store.check_new_name(name, replace=taken)
    except MobilityError as error:
        show_error(error)
        return

    def start(name: str) -> None:
        def save(job: Job[str]) -> str:
            job.report("Saving", 0, None)
            prepared.named(name).save(replace=taken)
            return name

        if start_import(f"Importing {name}", save).result:
            discard_draft()

    if taken:
        confirming.ask("Replace", partial(loss_of, name, "The data in the preview takes its place.", start))
    else:
        start(name)
        st.rerun()


def _suggested_name(file: str) -> str:
    stem = re.sub(r"\W+", "-", Path(file).name.split(".")[0].lower())[:50].strip("-") or "data"
    names = {name.casefold() for name in store.dataset_names()}
    return next(
        name for name in (stem, *(f"{stem}-{n}" for n in range(2, len(names) + 2))) if name not in names
    )
