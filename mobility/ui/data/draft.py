"""The wizard's work in hand: uploaded files, and the trial import that its preview shows."""

import os
import stat
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, cast

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mobility.core.jobs import Job
from mobility.datasets.importing import Import, prepare_import
from mobility.datasets.options import MAX_FILES, ImportOptions
from mobility.datasets.questions import Question, Resolution, answered
from mobility.figures.dataset_map import Density, density
from mobility.ui import address
from mobility.ui.uploads import Given, on_disk
from mobility.ui.widgets import jobs

_KEPT_TRIALS = 3  # each holds a whole dataset


class Trial(NamedTuple):
    prepared: Import
    density: Density


@dataclass
class ImportDraft:
    """It rides on its job, whose id is in the URL, so that a reload finds it again."""

    files: list[Given] = field(default_factory=list)
    options: ImportOptions = field(default_factory=ImportOptions)  # the trial's; a file may be an upload
    job: Job[Trial | Question] | None = None
    state: Hashable = None  # of the files and the reader, when the trial read them
    forms: int = 0  # a new form starts from `options`

    def use(self, files: Sequence[Given]) -> None:
        """Answers about other files do not hold for these."""
        if not {file.name for file in self.files} & {file.name for file in files}:
            self.options = ImportOptions()
        self.stop_trial()
        self.files, self.forms = list(files), self.forms + 1

    def answer(self, answer: Resolution) -> None:
        self.stop_trial()
        self.options, self.forms = answered(self.options, answer), self.forms + 1

    def start_trial(self, options: ImportOptions, state: Hashable) -> Job[Trial | Question]:
        files, given = self.files, cast(dict[str, Any], options)
        uploads = {name: value for name, value in given.items() if isinstance(value, UploadedFile)}

        def work(job: Job[Trial | Question]) -> Trial | Question:
            with on_disk(files) as paths, on_disk(list(uploads.values())) as others:
                read = cast(ImportOptions, given | dict(zip(uploads, others, strict=True)))
                try:
                    prepared = prepare_import(paths, "", read, job.report)
                except Question as question:
                    return question.with_traceback(None)  # its frames hold all that was read
            return Trial(prepared, density(prepared.dataset))

        self.stop_trial()
        for old in [job for job in jobs().of_kind("trial") if not job.running][:-_KEPT_TRIALS]:
            jobs().forget(old.id)
        self.options, self.state, self.job = options, state, jobs().start("trial", "Preview", work)
        self.job.partial.append(self)
        address.go(draft=self.job.id)
        return self.job

    def stop_trial(self) -> None:
        if self.job:
            self.job.cancel()
            jobs().forget(self.job.id)
        self.job = None
        address.go(draft=None)


def state_of(file: Given) -> Hashable:
    """It changes when a file on disk does, or one in a folder."""
    if not isinstance(file, Path):
        return file.file_id
    top, found = os.path.expanduser(file), []  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    inside = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
    for path in islice(chain([Path(top)], inside), MAX_FILES):
        with suppress(OSError, ValueError):
            if not stat.S_ISDIR((about := path.stat()).st_mode):
                found.append((path, about.st_size, about.st_mtime_ns))
    return file, hash(frozenset(found))


def current_draft() -> ImportDraft:
    if "draft" not in st.session_state:
        job = jobs().get(address.get("draft"))
        st.session_state.draft = job.partial[0] if job and job.kind == "trial" else ImportDraft()
    return st.session_state.draft


def discard_draft() -> None:
    """A new round also empties the file pickers."""
    current_draft().stop_trial()
    st.session_state.draft = ImportDraft()
    st.session_state.wizard_round = st.session_state.get("wizard_round", 0) + 1
