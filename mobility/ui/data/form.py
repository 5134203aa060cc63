"""The wizard's controls, made from the options of an import. Each shows what the draft holds."""

from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, get_args, get_origin
from zoneinfo import available_timezones

import streamlit as st

from mobility.core import plugins
from mobility.datasets.options import POLYGON_SUFFIXES, ROLES, ImportOptions
from mobility.datasets.questions import ANY_HEADER
from mobility.datasets.readers.custom import READER_ENTRY_POINTS, readers_in
from mobility.ui import address
from mobility.ui.data.draft import ImportDraft, Trial, versions_of
from mobility.ui.methods import plugin_files

GROUPS = {
    "Times": ("tz", "times", "date_order", "clock", "epoch", "time_unit"),
    "Places": ("grid", "place_ids", "units", "point_order", "polygon_name", "polygons", "areas", "places"),
    "Visits from GPS": ("slot", "stays", "stay_radius", "stay_minutes", "stay_gap"),
    "Rows to keep": ("top_users", "min_visits", "drop_repeats", "keep_strays", "skip_unreadable"),
    "Files": ("header_row", "encoding", "member", "user_from", "combine"),
}
_FILES = {"places": None, "polygons": POLYGON_SUFFIXES[:-1], "areas": POLYGON_SUFFIXES[:-1]}
_MAIN_ROLES = 6  # the others are under "More columns"


def as_control(name: str, value: object) -> str:
    """A `Spelling`: an option by the label of its control, with what to choose there."""
    if name == "reader":  # its control is there only once a plug-in is
        return "mobility app --plugin FILE"
    if name == "replace":  # importing under a name that is taken asks whether to replace
        return "the same name"
    if isinstance(value, Mapping):
        shown = {
            ROLES.get(role, role): None if title == ANY_HEADER else title for role, title in value.items()
        }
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
            pairs = [name for name in names if name not in _FILES]
            for at, name in enumerate(pairs):
                if at % 2 == 0:
                    cells = st.columns(2, vertical_alignment="bottom")
                with cells[at % 2]:
                    _show_option(draft, name)
            for name in names:
                if name in _FILES:
                    _show_file(draft, name)
    if draft.options:
        st.button("Clear my choices", type="tertiary", on_click=_clear, args=(draft,))


def _bound(name: str, value: object, changed: Callable[[Any], None]) -> dict[str, Any]:
    """Arguments for a widget that shows `value`.

    Each value has its own key. Otherwise a widget in a closed group would send its old value back, and undo
    the answer that a button had just given.
    """
    return address.bound(f"import-{name}-{value}", value, changed)


def _clear(draft: ImportDraft) -> None:
    draft.options = {}
    draft.stop_trial()


def _show_roles(draft: ImportDraft) -> None:
    """A box for each role. It shows the column that the trial used, or until then the one that was named."""
    in_use = dict(draft.options.get("columns", {}))
    if readings := draft.readings:
        draft.headers = list(dict.fromkeys(title for reading in readings for title in reading.column_names()))
        in_use = {role: readings[0].column_names()[at] for role, at in readings[0].columns.items()}
    if not draft.headers:
        return

    def show(roles: list[str]) -> None:
        for at, role in enumerate(roles):
            if at % 2 == 0:
                cells = st.columns(2)
            value = in_use[role] if in_use.get(role) in draft.headers else None
            chosen = _bound(f"role-{role}", value, partial(name_column, role))
            cells[at % 2].selectbox(
                ROLES[role], draft.headers, None, placeholder="None" if readings else "", **chosen
            )

    def name_column(role: str, title: str | None) -> None:
        """A column has one role, so naming it takes it from any other."""
        others = {it: named for it, named in draft.options.get("columns", {}).items() if named != title}
        draft.choose("columns", others | {role: title or "none"})

    show(list(ROLES)[:_MAIN_ROLES])
    with st.expander("More columns"):
        show(list(ROLES)[_MAIN_ROLES:])


def _show_option(draft: ImportDraft, name: str) -> None:
    option, value = ImportOptions.model_fields[name], draft.options.get(name)
    kind = (get_args(option.annotation) or [option.annotation])[0]
    shared: dict[str, Any] = {"label": option.title, "help": option.description}

    def bound(shown: object) -> dict[str, Any]:
        return shared | _bound(name, shown, partial(draft.choose, name))

    if kind is bool:
        st.checkbox(**bound(bool(value)))
    elif name == "tz":
        trial = draft.job and draft.job.result
        found = trial.prepared.dataset.info.timezone if isinstance(trial, Trial) else "Automatic"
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
    """The draft holds the upload, since a picker forgets its file when its tab is closed."""
    option, key = ImportOptions.model_fields[name], f"import-{name}-{id(draft)}-{draft.uploads}"

    def take() -> None:
        draft.choose(name, st.session_state[key])
        draft.uploads += 1

    if not (file := draft.options.get(name)):
        st.file_uploader(option.title or name, _FILES[name], key=key, help=option.description, on_change=take)
        return
    with st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="distribute"):
        st.text(f"{option.title}: {file.name}")
        st.button("Remove", key=f"remove-{name}", type="tertiary", on_click=draft.choose, args=(name, None))


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
