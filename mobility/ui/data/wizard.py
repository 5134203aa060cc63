"""The Import tab: choose files, confirm the guesses beside a preview, and import."""

import re
from collections.abc import Hashable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import cast

import pandas as pd
import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.jobs import Job
from mobility.core.spelling import spelled
from mobility.datasets import store
from mobility.datasets.importing import Import
from mobility.datasets.options import ImportOptions
from mobility.datasets.preview import FilePreview, preview_files
from mobility.datasets.questions import Question
from mobility.datasets.readers.custom import reader_of
from mobility.figures.text import markdown
from mobility.ui import confirming
from mobility.ui.data.draft import ImportDraft, Trial, current_draft, discard_draft, state_of
from mobility.ui.data.form import LARGE_BYTES, Form
from mobility.ui.data.import_jobs import start_import
from mobility.ui.data.labels import as_control
from mobility.ui.data.readers import offered_readers
from mobility.ui.data.stored import loss_of
from mobility.ui.data.summary import show_map, show_report
from mobility.ui.maps import MapSubject
from mobility.ui.methods import load_errors
from mobility.ui.uploads import Given, on_disk
from mobility.ui.widgets import job_progress, show_error

_FIRST_VISITS = 4
_FIRST_ROWS = 12
_WHAT_CAN_BE_READ = """
- **A table of your own**, as CSV, TSV, xlsx or Parquet, with a time and a place or coordinates in each row.
  A user and a category are optional.
- **GPS tracks**, as GPX, Google's location history, GeoJSON, a GeoPackage or a table. They become hourly
  slots or stays, on a grid or on your polygons.
- **A publisher's files**, as downloaded: Massive-STEPS, Foursquare, Gowalla, YJMob100K, HuMob, Shanghai ISP,
  GeoLife, LibCity or RecBole.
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
    key, found, problem = f"form-{st.session_state.get('wizard_round', 0)}-{draft.forms}", None, None
    early = {
        name: st.session_state.get(f"{key}-{name}", draft.options.get(name))
        for name in ("encoding", "reader", "header_row")
    }
    early["reader"] = early["reader"] if early["reader"] in offered_readers() else None
    early["encoding"] = (early["encoding"] or "").strip() or None
    state: Hashable = None
    try:
        # An edited plug-in is loaded again, and its reader is then another object.
        state = tuple(map(state_of, draft.files)), early["reader"] and reader_of(early["reader"])
        found = _preview_files(hash(state), cast(ImportOptions, early), draft.files)
    except MobilityError as error:
        problem = str(error)
    with left:
        st.markdown("**2. Confirm**")
        for fault in load_errors():
            show_error(fault)
        form = Form(draft, found, key)
        options = form.ask()
    with right:
        st.markdown("**3. Check the preview, and import**")
        if not found:
            show_error(problem)
        elif form.lacks:
            st.info(form.lacks)
        else:
            _show_trial(draft, options, state, found)
        if found and found.first_rows:
            _show_first_rows(found)


def _choose_files() -> ImportDraft:
    """The draft holds the uploads, since a picker forgets its files when its tab is closed."""
    draft, key = current_draft(), f"files-{st.session_state.get('wizard_round', 0)}"
    picker = f"{key}-{draft.forms}"
    uploads = [file for file in draft.files if not isinstance(file, Path)]

    def add() -> None:
        added = st.session_state.get(picker) or []
        draft.use([*(file for file in uploads if file.name not in {new.name for new in added}), *added])

    def follow_path() -> None:
        typed = st.session_state[f"{key}-path"].strip().strip("\"'")
        draft.options = ImportOptions()
        draft.use([Path(typed)] * bool(typed))

    st.markdown("**1. Choose**")
    st.file_uploader(
        "Files", accept_multiple_files=True, key=picker, on_change=add, label_visibility="collapsed"
    )
    for file in uploads[:_FIRST_ROWS]:
        with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
            st.text(file.name)
            others = [other for other in uploads if other is not file]
            st.button(
                "Remove", key=f"remove-{file.file_id}", type="tertiary", on_click=draft.use, args=(others,)
            )
    if len(uploads) > _FIRST_ROWS:
        st.button(f"Remove all {len(uploads):,} files", on_click=discard_draft)
    if not uploads:
        st.session_state.setdefault(f"{key}-path", "".join(map(str, draft.files)))
        st.text_input(
            "Or a file, folder or archive on this computer", key=f"{key}-path", on_change=follow_path
        )
    return draft


@st.cache_resource(max_entries=8, show_spinner="Looking at the files")
def _preview_files(state: int, options: ImportOptions, _files: list[Given]) -> FilePreview:
    with on_disk(_files) as paths:
        return preview_files(paths, options)


def _show_first_rows(found: FilePreview) -> None:
    rows = dict(islice(found.first_rows.items(), _FIRST_ROWS))
    width = max(len(found.first_header), *map(len, rows.values()))
    titles = [*found.first_header, *[""] * width][:width]
    titles = [
        title if title and titles.count(title) == 1 else f"({at})" for at, title in enumerate(titles, 1)
    ]
    cells = [[*row, *[""] * width][:width] for row in rows.values()]
    st.caption(markdown(f"The first rows of {Path(found.files[0]).name}, by their numbers"))
    st.dataframe(pd.DataFrame(cells, pd.Index(list(rows), name="Row"), titles))


def _show_trial(draft: ImportDraft, options: ImportOptions, state: Hashable, found: FilePreview) -> None:
    if draft.job is None or options != draft.options or state != draft.state:
        if found.size > LARGE_BYTES and not st.button("Preview", type="primary"):
            st.caption("This is a large input, so it is read when you ask.")
            return
        st.session_state.wizard_reread = draft.job is not None and options == draft.options
        draft.start_trial(options, state).wait(1)
        st.rerun()
    job = draft.job
    if job.running:
        job_progress(job)
        return
    if st.session_state.get("wizard_reread"):
        st.caption("The file or its reader changed, so it was read again. Nothing has been stored yet.")
    if isinstance(job.result, Trial):
        _show_preview(job.result, _suggested_name(options.get("member") or draft.files[0].name), job.id)
    elif job.result:
        _ask(job.result, draft)
    else:
        show_error(job.error)
        st.button("Try again", on_click=draft.stop_trial)


def _ask(question: Question, draft: ImportDraft) -> None:
    """An answer is a button, or else a pointer to the column choices."""
    pointers = (
        f"If {answer.case}, choose it under {as_control('columns', answer.options['columns'])}."
        for answer in question.answers
        if not answer.is_complete
    )
    st.info(markdown(" ".join([question.doubt, *pointers])), icon=":material/help:")
    with st.container(horizontal=True):
        for at, answer in enumerate(question.answers):
            if answer.is_complete:
                label = markdown(answer.case[0].upper() + answer.case[1:])
                st.button(label, key=f"answer-{at}", on_click=draft.answer, args=(answer,))


def _show_preview(trial: Trial, suggestion: str, key: str) -> None:
    prepared, found = trial
    dataset, info, summary = prepared.dataset, prepared.dataset.info, store.summarise(prepared.dataset)
    st.markdown(f"**{summary.counts_label}** · " + markdown(f"{summary.period_label} · {info.timezone}"))
    show_report(info, prepared.report, prepared.set_aside_csv if len(prepared.set_aside) else None)
    _ask_name(prepared, suggestion)
    show_map(MapSubject.of(dataset), found, prepared.report, 330, f"preview-{key}")
    places = dataset.places.iloc[dataset.place[:_FIRST_VISITS]]
    first = {
        "User": dataset.user_ids[dataset.user[:_FIRST_VISITS]],
        "Local time": [info.clock.label(time) for time in dataset.time[:_FIRST_VISITS].tolist()],
        "Place": places["name"].where(places["name"] != "", places["id"]).tolist(),
        "Category": places["category"].tolist(),
    }
    st.caption("The first visits")
    st.dataframe(pd.DataFrame(first), hide_index=True)


def _ask_name(prepared: Import, suggestion: str) -> None:
    key = f"name-{st.session_state.get('wizard_round', 0)}-{suggestion}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", suggestion, key=key, width=260).strip()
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
