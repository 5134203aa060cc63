"""Explore's pickers."""

from collections import Counter
from inspect import Parameter
from typing import Any

import numpy as np
import streamlit as st

from mobility.core.geography import PLUS_CODE_LENGTHS
from mobility.evaluation.runs.record import IMPORTED
from mobility.explain.finder import Finder
from mobility.figures.step_panel import STRATUM_MEANINGS
from mobility.figures.text import markdown
from mobility.methods.config import is_secret
from mobility.methods.interface import Method, settable
from mobility.methods.options import Typed, configure
from mobility.ui import address, methods
from mobility.ui.explore.long_list import open_at
from mobility.ui.explore.selection import ChosenCase, change_method, go_to, secrets_of, show_trace
from mobility.ui.links import PARAMETER

USERS_LISTED = 5000
NO_VISIT = -1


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
    finder, target = selection.finder, selection.target
    show_truth = address.get_flag("truth", default=True)
    labels = _visit_labels(finder.dataset.fingerprint, target.query.user, show_truth, finder)
    rows = np.array(list(labels), dtype=np.int64)
    times = finder.dataset.time[rows]
    here = rows[(times == target.query.time) & (finder.dataset.place[rows] == target.truth)].tolist()
    current = here[0] if here else NO_VISIT
    earlier = rows[(rows < current) if here else (times < target.query.time)]
    later = rows[((rows > current) & ~np.isin(rows, here)) if here else (times > target.query.time)]
    if not here:
        labels = {NO_VISIT: f"{finder.clock.label(target.query.time)} · no visit", **labels}

    def changed(row: int) -> None:
        go_to(finder, finder.at_row(row))

    def neighbour(name: str, icon: str, row: list[int]) -> None:
        st.button("", key=name, icon=icon, help=name, disabled=not row, on_click=changed, args=tuple(row))

    with st.container(
        horizontal=True, vertical_alignment="bottom", gap="xxsmall", width="content", wrap=False
    ):
        neighbour("Earlier visit", ":material/chevron_left:", earlier[-1:].tolist())
        meaning = f"The user's visits. {STRATUM_MEANINGS['ih']} {STRATUM_MEANINGS['ooh']}"
        shown = address.bound("time", current, changed)
        st.selectbox("Time", labels, format_func=labels.__getitem__, help=meaning, width=245, **shown)
        neighbour("Later visit", ":material/chevron_right:", later[:1].tolist())
        open_at("time", list(labels).index(current), len(labels))


def options_menu(selection: ChosenCase) -> None:
    """Any moment, ablations, parameters and settings. It is drawn only while it is open."""
    finder, query, config = selection.finder, selection.target.query, selection.config

    def moved(written: str) -> None:
        go_to(finder, finder.target(query.user, written))

    def setting(name: str) -> dict[str, Any]:
        return address.bound(
            name, getattr(config.settings, name), lambda new: show_trace(run=None, **{name: new})
        )

    menu = st.popover("Options", key="options", on_change="rerun")
    if not menu.open:
        return
    with menu:
        local = finder.clock.local(query.time)
        now = finder.clock.label(query.time)[4:] if finder.clock.nominal else f"{local:%Y-%m-%d %H:%M}"
        hint = "Local time. A moment with no recorded visit has no truth."
        st.text_input("Any moment", help=hint, **address.bound("moment", now, moved))
        if config.method.code is None:
            return
        hidden = address.bound(
            "hide_time", selection.hide_time, lambda on: show_trace(hide_time=on or None, run=None)
        )
        st.toggle("Hide the target time from the method", **hidden)
        if parts := config.method.removable:
            left_out = sorted(config.without.intersection(parts))
            shown = address.bound("without", left_out, lambda new: show_trace(without=new or None, run=None))
            st.multiselect("Leave out", parts, placeholder="No tool or stage", **shown)
        for parameter in settable(config.method.code).values():
            _parameter(config.method, parameter)
        st.select_slider(
            "Region size: characters of a Plus Code", PLUS_CODE_LENGTHS, **setting("region_length")
        )
        st.number_input("Fast path: earlier days needed", 1, **setting("fast_days"))
        st.number_input("Fast path: share needed", 0.0001, 1.0, step=0.05, **setting("fast_share"))


def _parameter(method: Method, parameter: Parameter) -> None:
    """It is typed as after `--set`. Empty is the default."""
    name, secrets, secret = parameter.name, secrets_of(method), is_secret(parameter.name)
    default = (
        parameter.default if isinstance(method.code, type) else getattr(method.code, name, parameter.default)
    )

    def changed(text: str) -> None:
        if text := text.strip():
            configure(method, parameters={name: Typed(text)})
        if secret:
            secrets.pop(name, None)
            secrets.update({name: text} if text else {})
        show_trace(run=None, **{PARAMETER + name: None if secret else text or None})

    st.text_input(
        markdown(name),
        type="password" if secret else "default",
        placeholder="Needed" if default is parameter.empty else None if secret else str(default),
        **address.bound(PARAMETER + name, secrets.get(name) or address.get(PARAMETER + name), changed),
    )


@st.cache_resource(max_entries=32, show_spinner=False)
def _visit_labels(fingerprint: str, user: str, show_truth: bool, _finder: Finder) -> dict[int, str]:
    dataset, labels = _finder.dataset, {}
    known_since: dict[int, int] = {}
    repeats: Counter[str] = Counter()
    rows = _finder.rows_of(user)
    columns = (rows, dataset.place[rows], dataset.time[rows], dataset.known[rows])
    for row, place, time, known in zip(*(column.tolist() for column in columns), strict=True):
        stratum = " · IH" if known_since.setdefault(place, known) <= time else " · OOH"
        if time >= dataset.known[rows[0]]:
            repeats[when := _finder.clock.label(time)] += 1
            labels[row] = when + stratum * show_truth + (f" ({repeats[when]})" if repeats[when] > 1 else "")
    return labels
