"""The wizard's work in hand: uploaded files, and the trial import that its preview shows."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mobility import workspace
from mobility.datasets.importing import Import, prepare_import
from mobility.datasets.options import ImportOptions
from mobility.figures.dataset_map import Density, density
from mobility.jobs import Job
from mobility.ui.resources import jobs

Trial = tuple[Import, Density]
_KEPT_TRIALS = 3  # each holds a whole dataset


@dataclass
class Draft:
    """It rides on its job, whose id is in the URL, so that a reload finds it again."""

    paths: list[Path] = field(default_factory=list)
    options: ImportOptions = field(default_factory=ImportOptions)  # those of the trial
    job: Job[Trial] | None = None
    scratch: tempfile.TemporaryDirectory[str] | None = None  # removed when the draft is forgotten

    def saved(self, uploads: Sequence[UploadedFile]) -> list[Path]:
        """Uploads as files. Those given together share a folder, as they did on the user's disk."""
        paths: list[Path] = []
        try:
            self.scratch = self.scratch or tempfile.TemporaryDirectory(prefix="mobility-upload-")
            for upload in uploads:
                path = Path(self.scratch.name, uploads[0].file_id, Path(upload.name).name)
                if path in paths:
                    path = path.with_name(f"{len(paths)}-{path.name}")
                if not path.exists():
                    path.parent.mkdir(exist_ok=True)
                    workspace.write_whole(path, upload.getvalue())
                paths.append(path)
        except OSError as error:
            raise workspace.write_error(Path(tempfile.gettempdir()), error) from error
        return paths

    def start_trial(self, options: ImportOptions) -> Job[Trial]:
        paths = self.paths

        def work(job: Job[Trial]) -> Trial:
            prepared = prepare_import(paths, "", options, job.report)
            return prepared, density(prepared.dataset)

        self.stop_trial()
        for old in [job for job in jobs().of_kind("trial") if not job.running][:-_KEPT_TRIALS]:
            jobs().forget(old.id)
        self.options, self.job = options, jobs().start("trial", "Preview", work)
        self.job.partial.append(self)
        st.query_params["draft"] = self.job.id
        return self.job

    def stop_trial(self) -> None:
        if self.job:
            self.job.cancel()
            jobs().forget(self.job.id)
        self.job = None
        st.query_params.pop("draft", None)


def current_draft() -> Draft:
    if "draft" not in st.session_state:
        job = jobs().get(st.query_params.get("draft"))
        st.session_state.draft = job.partial[0] if job and job.kind == "trial" else Draft()
    return st.session_state.draft


def discard_draft() -> None:
    """A new round also empties the file pickers."""
    current_draft().stop_trial()
    st.session_state.draft = Draft()
    st.session_state.wizard_round = st.session_state.get("wizard_round", 0) + 1
