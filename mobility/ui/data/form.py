"""The wizard's draft of an import, and the controls that change it, which are made from the options."""

import os
import stat
import uuid
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin
from zoneinfo import available_timezones

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mobility.core import plugins
from mobility.core.jobs import Job
from mobility.datasets.importing import Import, prepare_import
from mobility.datasets.options import MAX_FILES, POLYGON_SUFFIXES, ROLES, ImportOptions
from mobility.datasets.questions import ANY_HEADER, Question, Reading, Resolution, answered
from mobility.datasets.readers.custom import READER_ENTRY_POINTS, readers_in
from mobility.figures.dataset import Density, density
from mobility.ui import address
from mobility.ui.methods import plugin_files
from mobility.ui.uploads import Given, on_disk
from mobility.ui.widgets import jobs

_KEPT_TRIALS = 3  # each holds a whole dataset

GROUPS = {
    "Times": ("tz", "times", "date_order", "clock", "epoch", "time_unit"),
    "Places": ("grid", "place_ids", "units", "point_order", "polygon_name", "polygons", "areas", "places"),
    "Visits from GPS": ("slot", "stays", "stay_radius", "stay_minutes", "stay_gap"),
    "Rows to keep": ("top_users", "min_visits", "drop_repeats", "keep_strays", "skip_unreadable"),
    "Files": ("header_row", "encoding", "member", "user_from", "combine"),
}
_FILES = {"places": None, "polygons": POLYGON_SUFFIXES[:-1], "areas": POLYGON_SUFFIXES[:-1]}
_MAIN_ROLES = 6  # the others are under "More columns"


class ImportPreview(NamedTuple):
    """An import that is complete but for its saving, which the preview shows."""

    prepared: Import
    density: Density


@dataclass
class ImportDraft:
    """The files and options chosen so far. A reload finds them by their trial's job, which the URL names."""

    files: list[Given] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)  # keywords of an import; a file may be an upload
    job: Job[ImportPreview | Question] | None = None
    state: Hashable = None  # of the files and the reader, when the trial read them
    headers: list[str] = field(default_factory=list)  # of the columns that the last reading had
    was_reread: bool = False  # the trial replaced another, because a file changed
    # A widget starts empty when its key changes: with a new draft, and for a picker after each upload.
    key: str = field(default_factory=lambda: uuid.uuid4().hex)
    uploads: int = 0

    def use(self, files: Sequence[Given]) -> None:
        """Take these files. Options stay only while one of the files that they were chosen for does."""
        if not any(old is new for old in self.files for new in files):
            self.options, self.headers = {}, []
        self.files, self.uploads = list(files), self.uploads + 1
        self.stop_trial()

    def choose(self, name: str, value: Any) -> None:
        if name in ("reader", "header_row", "member"):  # the columns were named among other headers
            self.options.pop("columns", None)
        self.options.pop(name, None)
        if value is not None and value is not False and value != "":
            self.options[name] = value
        self.stop_trial()

    def answer(self, answer: Resolution) -> None:
        self.options = answered(self.options, answer)
        self.stop_trial()

    def clear(self) -> None:
        self.options = {}
        self.stop_trial()

    @property
    def result(self) -> ImportPreview | Question | None:
        return self.job.result if self.job else None

    @property
    def readings(self) -> tuple[Reading, ...]:
        """How the trial read the tables, once it has ended in a preview or a question."""
        if isinstance(self.result, ImportPreview):
            return self.result.prepared.readings
        return self.result.readings if self.result else ()

    def start_trial(self, state: Hashable) -> Job[ImportPreview | Question]:
        files, options = self.files, dict(self.options)
        uploads = {name: value for name, value in options.items() if isinstance(value, UploadedFile)}

        def work(job: Job[ImportPreview | Question]) -> ImportPreview | Question:
            with on_disk(files) as paths, on_disk(list(uploads.values())) as others:
                keywords = options | dict(zip(uploads, others, strict=True))
                try:
                    prepared = prepare_import(paths, "", keywords, job.report)
                except Question as question:
                    return question.with_traceback(None)  # its frames hold all that was read
            return ImportPreview(prepared, density(prepared.dataset))

        self.was_reread = self.job is not None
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


def as_control(name: str, value: object) -> str:
    """A `Spelling`: an option by the label of its control, with what to choose there."""
    if name == "reader":  # its control is there only once a plug-in is
        return "mobility app --plugin FILE"
    if name == "replace":  # importing under a name that is taken asks whether to replace
        return "the same name"
    if isinstance(value, Mapping):
        shown = {ROLES.get(role, role): None if it == ANY_HEADER else it for role, it in value.items()}
    else:
        option = ImportOptions.model_fields.get(name)
        shown = {(option and option.title) or name: None if value is True else value}
    return " and ".join(f"“{label}”" if it is None else f"“{label}” = {it}" for label, it in shown.items())


def plugin_versions() -> int:
    """A number that changes whenever a file of `mobility app --plugin` does."""
    return hash(tuple(key for source in plugin_files() for key in versions_of(Path(source))))


@st.cache_resource(max_entries=4, show_spinner=False)
def _offered_readers(sources: list[str], versions: int) -> dict[str, str]:
    """A label for each reader, by what `reader` takes. That loads code, so pages give it nothing else."""
    own = {name: Path(name).name for source in sources for name in readers_in(source)}
    return own | {name: name for name in plugins.announced(READER_ENTRY_POINTS)}


def show_form(draft: ImportDraft, wanted: Collection[str]) -> None:
    """Draw every control. A group opens if it holds one of the options that a question has `wanted`."""
    if readers := _offered_readers(plugin_files(), plugin_versions()):
        chosen = _bound("reader", draft.options.get("reader"), partial(draft.choose, "reader"))
        st.selectbox("Reader", list(readers), None, readers.__getitem__, placeholder="Built in", **chosen)
    _show_roles(draft)
    for title, names in GROUPS.items():
        with st.expander(title, expanded=any(name in wanted or name in draft.options for name in names)):
            _in_pairs([name for name in names if name not in _FILES], partial(_show_option, draft))
            for name in names:
                if name in _FILES:
                    _show_file(draft, name)
    if draft.options:
        st.button("Clear my choices", type="tertiary", on_click=draft.clear)


def _in_pairs(names: Sequence[str], show: Callable[[str], None]) -> None:
    """Draw a control for each name, two to a row."""
    for start in range(0, len(names), 2):
        cells = st.columns(2, vertical_alignment="bottom")
        for name, cell in zip(names[start : start + 2], cells, strict=False):
            with cell:
                show(name)


def _bound(name: str, value: object, changed: Callable[[Any], None]) -> dict[str, Any]:
    """Arguments for a widget that shows `value`.

    Each value has its own key. Otherwise a widget in a closed group would send its old value back, and undo
    the answer that a button had just given.
    """
    return address.bound(f"import-{name}-{value}", value, changed)


def _show_roles(draft: ImportDraft) -> None:
    """A box for each role. It shows the column that the trial used, or until then the one that was named."""
    in_use = dict(draft.options.get("columns", {}))
    if readings := draft.readings:
        draft.headers = list(dict.fromkeys(title for reading in readings for title in reading.column_names()))
        in_use = {role: readings[0].column_names()[at] for role, at in readings[0].columns.items()}
    if not draft.headers:
        return

    def show(role: str) -> None:
        value = in_use[role] if in_use.get(role) in draft.headers else None
        chosen = _bound(f"role-{role}", value, partial(name_column, role))
        st.selectbox(ROLES[role], draft.headers, None, placeholder="None" if readings else "", **chosen)

    def name_column(role: str, title: str | None) -> None:
        """A column has one role, so naming it takes it from any other."""
        others = {it: named for it, named in draft.options.get("columns", {}).items() if named != title}
        draft.choose("columns", others | {role: title or "none"})

    _in_pairs(list(ROLES)[:_MAIN_ROLES], show)
    with st.expander("More columns"):
        _in_pairs(list(ROLES)[_MAIN_ROLES:], show)


def _show_option(draft: ImportDraft, name: str) -> None:
    option, value = ImportOptions.model_fields[name], draft.options.get(name)
    kind = (get_args(option.annotation) or [option.annotation])[0]
    shared: dict[str, Any] = {"label": option.title, "help": option.description}

    def bound(shown: object) -> dict[str, Any]:
        return shared | _bound(name, shown, partial(draft.choose, name))

    if kind is bool:
        st.checkbox(**bound(bool(value)))
    elif name == "tz":
        trial = draft.result
        found = trial.prepared.dataset.info.timezone if isinstance(trial, ImportPreview) else "Automatic"
        st.selectbox(options=_zones(), index=None, placeholder=found, **bound(value))
    elif get_origin(kind) is Literal:
        st.selectbox(options=get_args(kind), index=None, placeholder="Automatic", **bound(value))
    elif kind is str:
        st.text_input(placeholder="Automatic", **bound(value or ""))
    else:
        low, high = option.metadata
        st.number_input(
            min_value=low.ge, max_value=high.le, value=None, placeholder="Automatic", **bound(value)
        )


def _show_file(draft: ImportDraft, name: str) -> None:
    """A picker for an option that is a file. The draft holds it, since a picker in a closed tab forgets."""
    option, key = ImportOptions.model_fields[name], f"import-{name}-{draft.key}-{draft.uploads}"

    def take() -> None:
        draft.choose(name, st.session_state[key])
        draft.uploads += 1

    if not (file := draft.options.get(name)):
        st.file_uploader(option.title or name, _FILES[name], key=key, help=option.description, on_change=take)
        return
    show_upload(f"{option.title}: {file.name}", name, partial(draft.choose, name, None))


def show_upload(label: str, key: str, remove: Callable[[], None]) -> None:
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.text(label)
        st.button("Remove", key=f"remove-{key}", type="tertiary", on_click=remove)


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
