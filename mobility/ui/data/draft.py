"""The wizard's work in hand: uploaded files, and the trial import that its preview shows."""

import os
import stat
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mobility.core.jobs import Job
from mobility.datasets.importing import Import, prepare_import
from mobility.datasets.options import MAX_FILES
from mobility.datasets.questions import Question, Reading, Resolution, answered
from mobility.figures.dataset import Density, density
from mobility.ui import address
from mobility.ui.uploads import Given, on_disk
from mobility.ui.widgets import jobs

_KEPT_TRIALS = 3  # each holds a whole dataset


class Trial(NamedTuple):
    prepared: Import
    density: Density


@dataclass
class ImportDraft:
    """Files and options. A reload finds them with their trial's job, whose id is in the URL."""

    files: list[Given] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # keywords of an import; a file may be an upload
    job: Job[Trial | Question] | None = None
    state: Hashable = None  # of the files and the reader, when the trial read them
    headers: list[str] = field(default_factory=list)  # of the columns that the last reading had
    uploads: int = 0  # how many have been taken, so that each picker starts empty again

    def use(self, files: Sequence[Given]) -> None:
        """Take these files. Options stay only while one of the files that they were chosen for does."""
        if not any(old is new for old in self.files for new in files):
            self.options, self.headers = {}, []
        self.files, self.uploads = list(files), self.uploads + 1
        self.stop_trial()

    def choose(self, name: str, value: Any) -> None:
        if name in ("reader", "header_row", "member"):  # the columns were named among other headers
            self.options.pop("columns", None)
        self.options = {key: it for key, it in self.options.items() if key != name}
        if value is not None and value is not False and value != "":
            self.options[name] = value
        self.stop_trial()

    def answer(self, answer: Resolution) -> None:
        self.options = answered(self.options, answer)
        self.stop_trial()

    @property
    def readings(self) -> tuple[Reading, ...]:
        """How the trial read the tables, once it has ended in a preview or a question."""
        result = self.job and self.job.result
        if isinstance(result, Trial):
            return result.prepared.readings
        return result.readings if result else ()

    def start_trial(self, state: Hashable) -> Job[Trial | Question]:
        files, options = self.files, self.options
        uploads = {name: value for name, value in options.items() if isinstance(value, UploadedFile)}

        def work(job: Job[Trial | Question]) -> Trial | Question:
            with on_disk(files) as paths, on_disk(list(uploads.values())) as others:
                keywords = options | dict(zip(uploads, others, strict=True))
                try:
                    prepared = prepare_import(paths, "", keywords, job.report)
                except Question as question:
                    return question.with_traceback(None)  # its frames hold all that was read
            return Trial(prepared, density(prepared.dataset))

        self.stop_trial()
        for old in [job for job in jobs().of_kind("trial") if not job.running][:-_KEPT_TRIALS]:
            jobs().forget(old.id)
        self.state, self.job = state, jobs().start("trial", "Preview", work, about=self)
        address.go(draft=self.job.id)
        return self.job

    def stop_trial(self) -> None:
        if self.job:
            self.job.cancel()
            jobs().forget(self.job.id)
        self.job = None
        address.go(draft=None)


def versions_of(file: Given) -> dict[Hashable, int]:
    """The size of each file at a path, under a key that changes whenever the file does."""
    if not isinstance(file, Path):
        return {file.file_id: file.size}
    top, found = os.path.expanduser(file), dict[Hashable, int]()  # noqa: PTH111 (Path's raises on an unknown user)
    inside = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
    for path in islice(chain([Path(top)], inside), MAX_FILES):
        with suppress(OSError, ValueError):
            if not stat.S_ISDIR((about := path.stat()).st_mode):
                found[path, about.st_size, about.st_mtime_ns] = about.st_size
    return found


def current_draft() -> ImportDraft:
    if "draft" not in st.session_state:
        job = jobs().get(address.get("draft"))
        st.session_state.draft = job.about if job and isinstance(job.about, ImportDraft) else ImportDraft()
    return st.session_state.draft


def discard_draft() -> None:
    """Start again, with empty pickers."""
    current_draft().stop_trial()
    st.session_state.draft = ImportDraft()
    st.session_state.wizard_round = st.session_state.get("wizard_round", 0) + 1
