"""Explore's pickers, and its Find menu, which draws a case of some kind or with some verdict."""

from collections import Counter
from typing import Any, cast

import numpy as np
import streamlit as st

from mobility.core.jobs import Job
from mobility.explain.finder import Finder, Target, find_by_running, find_in_run
from mobility.figures.step_panel import STRATUM_HINTS, STRATUM_NAMES
from mobility.figures.text import markdown
from mobility.methods.config import is_secret
from mobility.methods.interface import Method, MethodParameter
from mobility.methods.options import Typed, configure
from mobility.methods.registry import IMPORTED
from mobility.tracing.verdicts import LABELS, Kind
from mobility.ui import address, methods
from mobility.ui.browser import open_list_at
from mobility.ui.explore.selection import ChosenCase, change_method, go_to, secrets_of, show_trace
from mobility.ui.explore.traces import PATIENCE_SECONDS
from mobility.ui.links import PARAMETER
from mobility.ui.methods import parameter_field, settings_fields
from mobility.ui.widgets import icon_button, job_progress, jobs, lazy_menu

USERS_LISTED = 5000
VISITS_A_BLOCK = 1000  # Time lists the case's block of the user's visits, and the one on each side
NO_VISIT = -1
_SEARCH = "verdict-search"
_SEARCHED_FROM = ("dataset", "method", "user", "time")
_ONLY_IN_A_RUN = ("model_failed", "no_answer", "no_history")


def method_picker(selection: ChosenCase) -> None:
    chosen, run = selection.config.name, selection.run
    labels = {name: methods.label(name) for name in (*methods.offered(), chosen)}
    if run and chosen == IMPORTED:
        labels[chosen] = f"{run.label} · imported"
    address.choice("Method", "method", labels, chosen, change_method, width=250)


def user_picker(selection: ChosenCase) -> None:
    finder, user = selection.finder, selection.target.query.user

    def changed(user: str) -> None:
        go_to(finder, finder.latest(user))

    listed = finder.users[:USERS_LISTED]
    options = listed if user in listed else [user, *listed]
    more = len(finder.users) > USERS_LISTED
    st.selectbox("User", options, accept_new_options=more, width=100, **address.bound("user", user, changed))


def time_picker(selection: ChosenCase) -> None:
    """The list of the user's visits, between buttons for the one before and the one after."""
    finder, target, query = selection.finder, selection.target, selection.target.query
    dataset, show_truth = finder.dataset, address.get_flag("truth", default=True)
    block = int(dataset.time[finder.case_rows(query.user)].searchsorted(query.time)) // VISITS_A_BLOCK
    labels = _visit_labels(dataset.fingerprint, query.user, block, show_truth, finder)
    rows = np.array(list(labels), dtype=np.int64)
    times = dataset.time[rows]
    is_this_case = (times == query.time) & (dataset.place[rows] == target.truth)
    if is_this_case.any():
        current = int(rows[is_this_case][0])
        earlier, later = rows[rows < current], rows[(rows > current) & ~is_this_case]
    else:
        current = NO_VISIT
        earlier, later = rows[times < query.time], rows[times > query.time]
        labels = {NO_VISIT: f"{finder.clock.label(query.time)} · no visit", **labels}

    def changed(row: int) -> None:
        go_to(finder, finder.at_row(row))

    def neighbour(name: str, icon: str, row: list[int]) -> None:
        icon_button(name, icon, disabled=not row, on_click=changed, args=tuple(row))

    with st.container(
        horizontal=True, vertical_alignment="bottom", gap="xxsmall", width="content", wrap=False
    ):
        neighbour("Earlier visit", "chevron_left", earlier[-1:].tolist())
        meaning = f"The user's visits. {STRATUM_HINTS['ih']} {STRATUM_HINTS['ooh']}"
        shown = address.bound("time", current, changed)
        st.selectbox("Time", labels, format_func=labels.__getitem__, help=meaning, width=245, **shown)
        neighbour("Later visit", "chevron_right", later[:1].tolist())
        open_list_at("time", list(labels).index(current), len(labels))


def options_menu(selection: ChosenCase) -> None:
    """The menu for any other moment, for parts to leave out, and for parameters and settings."""
    finder, query, config = selection.finder, selection.target.query, selection.config

    def moved(written: str) -> None:
        go_to(finder, finder.target(query.user, written))

    def setting(name: str) -> dict[str, Any]:
        return address.bound(
            name, getattr(config.settings, name), lambda new: show_trace(run=None, **{name: new})
        )

    if not (menu := lazy_menu("Options", "options")):
        return
    with menu:
        local = finder.clock.local(query.time)
        now = finder.clock.label(query.time)[4:] if finder.clock.nominal else f"{local:%Y-%m-%d %H:%M}"
        hint = "Local time. A moment with no recorded visit has no truth."
        st.text_input("Any moment", help=hint, **address.bound("moment", now, moved))
        if not config.method.is_loaded:
            return
        hidden = address.bound(
            "hide_time", selection.hide_time, lambda on: show_trace(hide_time=on or None, run=None)
        )
        st.toggle("Hide the target time from the method", **hidden)
        if parts := config.method.parts:
            left_out = sorted(config.without.intersection(parts))
            shown = address.bound("without", left_out, lambda new: show_trace(without=new or None, run=None))
            st.multiselect("Leave out", parts, placeholder="No tool or stage", **shown)
        for parameter in config.method.parameters.values():
            _parameter(config.method, parameter)
        settings_fields(setting)


def _parameter(method: Method, parameter: MethodParameter) -> None:
    """Draw a parameter's field. Its value goes into the address, unless it is a secret."""
    name, secrets, secret = parameter.name, secrets_of(method), is_secret(parameter.name)

    def changed(text: str) -> None:
        if text := text.strip():
            configure(method, parameters={name: Typed(text)})
        if secret and text:
            secrets[name] = text
        elif secret:
            secrets.pop(name, None)
        show_trace(run=None, **{PARAMETER + name: None if secret else text or None})

    written = secrets.get(name) or address.get(PARAMETER + name)
    parameter_field(parameter, **address.bound(PARAMETER + name, written, changed))


@st.cache_resource(max_entries=32, show_spinner=False)
def _visit_labels(
    fingerprint: str, user: str, block: int, show_truth: bool, _finder: Finder
) -> dict[int, str]:
    """The label of each visit that Time lists, by its row. Visits at the same minute are numbered."""
    dataset, every = _finder.dataset, _finder.rows_of(user)
    rows = _finder.case_rows(user)[max(block - 1, 0) * VISITS_A_BLOCK : (block + 2) * VISITS_A_BLOCK]
    places, first = np.unique(dataset.place[every], return_index=True)
    first_known = dataset.known[every[first]][places.searchsorted(dataset.place[rows])]
    labels = {}
    repeats: Counter[str] = Counter()
    for row, time, known in zip(rows.tolist(), dataset.time[rows].tolist(), first_known, strict=True):
        when = labels[row] = _finder.clock.label(time)
        repeats[when] += 1
        if show_truth:
            labels[row] += " · IH" if known <= time else " · OOH"
        if repeats[when] > 1:
            labels[row] += f" ({repeats[when]})"
    return labels


def find_menu(selection: ChosenCase) -> None:
    """The menu that opens a random case of some stratum, or with some verdict."""
    kinds = {"any": "Any case", **STRATUM_NAMES}
    verdicts: list[Kind] = []
    if selection.run:
        verdicts = [kind for kind in LABELS if kind in set(selection.run.outcomes["verdict"].unique())]
    elif selection.method.is_loaded and selection.method.model != "required":
        verdicts = [kind for kind in LABELS if kind not in _ONLY_IN_A_RUN]
    kinds |= {kind: f"Verdict: {LABELS[kind].lower()}" for kind in verdicts}

    def chosen() -> None:
        kind, rng = st.session_state.find, np.random.default_rng()
        if kind in LABELS:
            _by_verdict(selection, cast(Kind, kind), rng)
        else:
            go_to(selection.finder, selection.finder.random(rng, None if kind == "any" else kind))

    st.menu_button(
        "Find", list(kinds), format_func=kinds.__getitem__, key="find", on_click=address.reporting(chosen)
    )


def open_found_case(finder: Finder) -> None:
    """Go to the case that a search has found, unless the user has gone elsewhere meanwhile."""
    job: Job[Target] | None = st.session_state.get(_SEARCH)
    if job and job.about != address.get_all(_SEARCHED_FROM):
        st.session_state.pop(_SEARCH).cancel()
    elif job and not job.running:
        del st.session_state[_SEARCH]
        if job.result:
            go_to(finder, job.result)
        elif not job.cancelled:
            st.toast(markdown(str(job.error)), duration="long")


def search_progress() -> None:
    if job := st.session_state.get(_SEARCH):
        job_progress(job)


def _by_verdict(selection: ChosenCase, kind: Kind, rng: np.random.Generator) -> None:
    """Open such a case of the stored run, or else start running the method until one turns up."""
    finder, context = selection.finder, selection.context
    if selection.run:
        go_to(finder, find_in_run(finder, selection.run, kind, rng))
        return
    methods.runnable(selection.config.name)
    if earlier := st.session_state.get(_SEARCH):
        earlier.cancel()

    def search(job: Job[Target]) -> Target:
        return find_by_running(finder, context, kind, rng, job.report)

    st.session_state[_SEARCH] = jobs().start("search", LABELS[kind], search, address.get_all(_SEARCHED_FROM))
    st.session_state[_SEARCH].wait(PATIENCE_SECONDS)
