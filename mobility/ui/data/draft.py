"""The wizard's work in hand: uploaded files, and the trial import that its preview shows."""

from dataclasses import dataclass, field
from typing import Any, cast

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mobility.core.jobs import Job
from mobility.datasets.importing import Import, prepare_import
from mobility.datasets.options import ImportOptions
from mobility.figures.dataset_map import Density, density
from mobility.ui import address
from mobility.ui.resources import jobs
from mobility.ui.uploads import Given, on_disk

Trial = tuple[Import, Density]
_KEPT_TRIALS = 3  # each holds a whole dataset


@dataclass
class Draft:
    """It rides on its job, whose id is in the URL, so that a reload finds it again."""

    files: list[Given] = field(default_factory=list)
    options: ImportOptions = field(default_factory=ImportOptions)  # the trial's; a file may be an upload
    job: Job[Trial] | None = None

    def start_trial(self, options: ImportOptions) -> Job[Trial]:
        files, given = self.files, cast(dict[str, Any], options)
        uploads = {name: value for name, value in given.items() if isinstance(value, UploadedFile)}

        def work(job: Job[Trial]) -> Trial:
            with on_disk(files) as paths, on_disk(list(uploads.values())) as others:
                read = cast(ImportOptions, given | dict(zip(uploads, others, strict=True)))
                prepared = prepare_import(paths, "", read, job.report)
            return prepared, density(prepared.dataset)

        self.stop_trial()
        for old in [job for job in jobs().of_kind("trial") if not job.running][:-_KEPT_TRIALS]:
            jobs().forget(old.id)
        self.options, self.job = options, jobs().start("trial", "Preview", work)
        self.job.partial.append(self)
        address.go(draft=self.job.id)
        return self.job

    def stop_trial(self) -> None:
        if self.job:
            self.job.cancel()
            jobs().forget(self.job.id)
        self.job = None
        address.go(draft=None)


def current_draft() -> Draft:
    if "draft" not in st.session_state:
        job = jobs().get(address.get("draft"))
        st.session_state.draft = job.partial[0] if job and job.kind == "trial" else Draft()
    return st.session_state.draft


def discard_draft() -> None:
    """A new round also empties the file pickers."""
    current_draft().stop_trial()
    st.session_state.draft = Draft()
    st.session_state.wizard_round = st.session_state.get("wizard_round", 0) + 1
