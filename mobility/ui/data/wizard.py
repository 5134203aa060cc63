"""The Import tab: choose files, check how they were read, and import."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import chain, count
from pathlib import Path

import pandas as pd
import streamlit as st

from mobility.core.jobs import Job
from mobility.core.spelling import spelled
from mobility.datasets import store
from mobility.datasets.importing import Import
from mobility.datasets.options import ROLES
from mobility.datasets.parsing.files import shared_start
from mobility.datasets.publishers import PAPER_USERS
from mobility.datasets.questions import Question, Reading
from mobility.figures.text import markdown
from mobility.ui import confirming
from mobility.ui.data.downloads import start_import
from mobility.ui.data.form import (
    ImportDraft,
    ImportPreview,
    as_control,
    current_draft,
    discard_draft,
    plugin_versions,
    show_form,
    show_upload,
    versions_of,
)
from mobility.ui.data.overview import loss_of, show_answers, show_map, show_report
from mobility.ui.maps import MapSubject
from mobility.ui.methods import load_errors
from mobility.ui.widgets import errors_shown, job_progress, show_error

_LARGE_BYTES = 50 * 2**20
_FILES_LISTED = 5
_WHAT_CAN_BE_READ = """
- **A table of your own**, as CSV, TSV, xlsx, Parquet or JSON Lines, with a time and a place or coordinates
  in each row. Training, validation and test files, given together, keep their split.
- **GPS tracks**, as GPX, Google's location history, GeoJSON, a GeoPackage or a table. They become hourly
  slots or stays, on a grid or on your polygons.
- **A publisher's files**, as downloaded: Massive-STEPS, Foursquare, Gowalla, YJMob100K, HuMob, Shanghai ISP,
  GeoLife, LibCity or RecBole.
- **Anything else**, with a function of your own from a path to a DataFrame: `mobility app --plugin FILE`.

You see a preview before anything is stored, and your files are not sent anywhere.
"""


@spelled(as_control)
def show_wizard() -> None:
    left, right = st.columns([3, 7], gap="medium")
    with left:
        draft = _choose_files()
    if not draft.files:
        right.markdown("**Choose a file to begin.** These can be read:\n" + _WHAT_CAN_BE_READ)
        return
    with right, errors_shown():
        for fault in load_errors():
            show_error(fault)
        _show_trial(draft)
    answers = draft.result.answers if isinstance(draft.result, Question) else ()
    with left, st.container(height=470, border=False):  # it scrolls alone, and the reading stays in sight
        show_form(draft, {name for answer in answers if not answer.is_complete for name in answer.options})


def _choose_files() -> ImportDraft:
    """Ask for uploads or a path. The draft holds the uploads, since a picker in a closed tab forgets."""
    draft = current_draft()
    picker, path_box = f"files-{draft.key}-{draft.uploads}", f"path-{draft.key}"
    uploads = [file for file in draft.files if not isinstance(file, Path)]

    def add() -> None:
        added = st.session_state.get(picker) or []
        draft.use([*(file for file in uploads if file.name not in {new.name for new in added}), *added])

    def follow_path() -> None:
        typed = st.session_state[path_box].strip().strip("\"'")
        draft.use([Path(typed)] if typed else [])

    st.file_uploader(
        "Files", accept_multiple_files=True, key=picker, on_change=add, label_visibility="collapsed"
    )
    with st.container(gap=None):
        for file in uploads[:_FILES_LISTED]:
            others = [other for other in uploads if other is not file]
            show_upload(file.name, file.file_id, partial(draft.use, others))
    if len(uploads) > _FILES_LISTED:
        st.button(f"Remove all {len(uploads):,} files", on_click=discard_draft)
    if not uploads:
        st.session_state.setdefault(path_box, "".join(map(str, draft.files)))
        st.text_input("Or a file, folder or archive on this computer", key=path_box, on_change=follow_path)
    return draft


def _show_trial(draft: ImportDraft) -> None:
    """Start a trial import if the files or the options have changed, and show how it ended."""
    versions = {key: size for file in draft.files for key, size in versions_of(file).items()}
    state = hash(frozenset(versions)), draft.options.get("reader") and plugin_versions()
    if draft.job is None or state != draft.state:
        if sum(versions.values()) > _LARGE_BYTES and not st.button("Preview", type="primary"):
            st.caption(
                "This is a large input, so it is read when you ask. For one as large as YJMob100K, first set "
                f"{as_control('top_users', None)}, under “Rows to keep”. AgentMob keeps {PAPER_USERS}."
            )
            draft.stop_trial()
            return
        draft.start_trial(state).wait(1)
        st.rerun()
    job = draft.job
    if job.running:
        job_progress(job)
        return
    if draft.was_reread:
        st.caption("The file or its reader changed, so it was read again. Nothing has been stored yet.")
    if isinstance(job.result, ImportPreview):
        _show_preview(job.result, draft, job.id)
    elif question := job.result:
        st.info(markdown(question.doubt), icon=":material/help:")
        show_answers(question.answers, draft.answer, "answer")
        _show_readings(question.readings)
    else:
        show_error(job.error)
        st.button("Try again", on_click=draft.stop_trial)


def _show_preview(trial: ImportPreview, draft: ImportDraft, key: str) -> None:
    prepared, found = trial
    info, summary = prepared.dataset.info, store.summarise(prepared.dataset)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        period = markdown(f"{summary.period_label} · {info.timezone}")
        st.markdown(f"**{summary.counts_label}**  \n{period}", width="stretch")
        suggestion = _suggested_name([draft.options.get("member") or file.name for file in draft.files])
        name = st.text_input("Name", suggestion, key=f"name-{draft.key}-{suggestion}", width=220).strip()
        clicked = st.button("Import", type="primary")
    if clicked:
        with errors_shown():
            _store(prepared, name)
    _show_readings(prepared.readings)
    listing = prepared.set_aside_csv if len(prepared.set_aside) else None
    show_report(info, prepared.report, listing, draft.answer)
    show_map(MapSubject.of(prepared.dataset), found, prepared.report, 330, f"preview-{key}")


def _show_readings(readings: Sequence[Reading]) -> None:
    """Each table's first rows as written, under their columns' roles, beside what they became."""
    for reading in readings:
        names, roles, table = reading.column_names(), reading.roles(), {}
        if any(row.place for row in reading.rows):
            table["Became", "User"] = [row.user for row in reading.rows]
            table["Became", "Local time"] = [row.time for row in reading.rows]
            table["Became", "Place"] = [row.place for row in reading.rows]
        used = [reading.columns[role] for role in ROLES if role in reading.columns]
        for at in dict.fromkeys([*used, *range(len(names))]):
            table[roles[at] or "Not used", names[at]] = [row.cells[at][:200] for row in reading.rows]
        lines = pd.Index([row.line for row in reading.rows], name="Line")
        st.caption(markdown(reading.columns_sentence()))
        st.dataframe(pd.DataFrame(table, lines), row_height=28)


def _store(prepared: Import, name: str) -> None:
    taken = name != store.DEMO and name in store.dataset_names()
    store.check_new_name(name, replace=taken)

    def start(name: str) -> None:
        def save(job: Job[str]) -> str:
            job.report("Saving", 0, None)
            prepared.named(name).save(replace=taken)
            return name

        if not start_import(f"Importing {name}", save).error:
            discard_draft()

    if taken:
        confirming.ask("Replace", partial(loss_of, name, "The data in the preview takes its place.", start))
    else:
        start(name)
        st.rerun()


def _suggested_name(files: list[str]) -> str:
    """The words that the files' names start with, made into a name that is free."""
    stems = [re.findall(r"[^\W_]+", Path(file).name.split(".")[0].lower()) for file in files]
    stem = "-".join(shared_start(stems) or stems[0])[:50].strip("-") or "data"
    names = {name.casefold() for name in store.dataset_names()}
    numbered = (f"{stem}-{number}" for number in count(2))
    return next(name for name in chain([stem], numbered) if name not in names)
