"""Explore's pickers."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.geography import PLUS_CODE_LENGTHS
from mobility.explain.finder import Finder
from mobility.figures.step_panel import STRATUM_NAMES
from mobility.figures.text import markdown
from mobility.methods.registry import METHODS
from mobility.ui.explore.address import Address, go, go_to

USERS_LISTED = 5000
NO_VISIT = -1
_ANY_CASE = "Any case"
_ORIGINS = {"paper": "paper", "ours": "ours, fitted", "baseline": "baseline"}


def method_label(name: str) -> str:
    return f"{name} · {_ORIGINS[METHODS[name].origin]}" if name in METHODS else name


def method_picker(address: Address) -> None:
    def changed(method: str) -> None:
        go(method=method, without=None, run=None)

    names = list(dict.fromkeys([*METHODS, address.method]))
    st.selectbox(
        "Method", names, format_func=method_label, width=250, **_bound("method", address.method, changed)
    )


def user_picker(address: Address) -> None:
    finder, user = address.finder, address.target.query.user

    def changed(user: str) -> None:
        go_to(finder, finder.latest(user))

    listed = finder.users[:USERS_LISTED]
    options = listed if user in listed else [user, *listed]
    more = len(finder.users) > USERS_LISTED
    st.selectbox("User", options, accept_new_options=more, width=130, **_bound("user", user, changed))


def time_picker(address: Address) -> None:
    finder, target = address.finder, address.target
    labels = _visit_labels(finder.dataset.fingerprint, target.query.user, finder)
    rows = np.array(list(labels), dtype=np.int64)
    times = finder.dataset.time[rows]
    here = rows[(times == target.query.time) & (finder.dataset.place[rows] == target.truth)].tolist()
    current = st.session_state.get("time_picker", NO_VISIT)
    current = current if current in here else here[0] if here else NO_VISIT
    earlier = rows[(rows < current) if here else (times < target.query.time)]
    later = rows[(rows > current) if here else (times > target.query.time)]
    if not here:
        labels = {NO_VISIT: f"{finder.clock.label(target.query.time)} · no visit", **labels}

    def changed(row: int) -> None:
        st.session_state.time_picker = row
        go_to(finder, finder.at_row(row))

    def neighbour(name: str, icon: str, row: list[int]) -> None:
        st.button("", key=name, icon=icon, help=name, disabled=not row, on_click=changed, args=tuple(row))

    with st.container(
        horizontal=True, vertical_alignment="bottom", gap="xxsmall", width="content", wrap=False
    ):
        neighbour("Earlier visit", ":material/chevron_left:", earlier[-1:].tolist())
        st.selectbox(
            "Time", labels, format_func=labels.__getitem__, width=245, **_bound("time", current, changed)
        )
        neighbour("Later visit", ":material/chevron_right:", later[:1].tolist())


def random_case_menu(address: Address) -> None:
    strata = {words: name for name, words in STRATUM_NAMES.items()}

    def chosen() -> None:
        go_to(
            address.finder,
            address.finder.random(np.random.default_rng(), strata.get(st.session_state.random)),
        )

    st.menu_button("Random case", [_ANY_CASE, *strata], key="random", on_click=_telling(chosen))


def options_menu(address: Address) -> None:
    """Any moment, ablations and settings. It is drawn only while it is open."""
    finder, query, settings = address.finder, address.target.query, address.settings

    def moved(written: str) -> None:
        go_to(finder, finder.target(query.user, written))

    def setting(name: str) -> dict[str, Any]:
        return _bound(name, getattr(settings, name), lambda value: go(run=None, **{name: value}))

    menu = st.popover("Options", key="options", on_change="rerun")
    if not menu.open:
        return
    with menu:
        local = finder.clock.local(query.time)
        now = finder.clock.label(query.time)[4:] if finder.clock.nominal else f"{local:%Y-%m-%d %H:%M}"
        hint = "Local time. A moment with no recorded visit has no truth."
        st.text_input("Any moment", help=hint, **_bound("moment", now, moved))
        if address.method in METHODS and (parts := METHODS[address.method].removable):
            left_out = _bound(
                "without", sorted(address.without), lambda new: go(without=",".join(new), run=None)
            )
            st.multiselect("Leave out", parts, placeholder="No tool or stage", **left_out)
        st.select_slider(
            "Region size: characters of a Plus Code", PLUS_CODE_LENGTHS, **setting("region_length")
        )
        st.number_input("Fast path: earlier days needed", 1, **setting("fast_days"))
        st.number_input("Fast path: share needed", 0.0001, 1.0, step=0.05, **setting("fast_share"))


def _bound(name: str, value: object, changed: Callable[[Any], None]) -> dict[str, Any]:
    """Widget arguments that show `value`, and hand the user's new one to `changed`."""
    key = f"{name}_picker"
    st.session_state[key] = value
    return {"key": key, "on_change": _telling(lambda: changed(st.session_state[key]))}


def _telling(callback: Callable[[], None]) -> Callable[[], None]:
    def run() -> None:
        try:
            callback()
        except MobilityError as error:
            st.toast(markdown(str(error)), duration="long")

    return run


@st.cache_resource(max_entries=32, show_spinner=False)
def _visit_labels(fingerprint: str, user: str, _finder: Finder) -> dict[int, str]:
    dataset, labels = _finder.dataset, {}
    known_since: dict[int, int] = {}
    repeats: Counter[str] = Counter()
    rows = _finder.rows_of(user)
    columns = (rows, dataset.place[rows], dataset.time[rows], dataset.known[rows])
    for row, place, time, known in zip(*(column.tolist() for column in columns), strict=True):
        stratum = "IH" if known_since.setdefault(place, known) <= time else "OOH"
        if time >= dataset.known[rows[0]]:
            repeats[when := _finder.clock.label(time)] += 1
            labels[row] = f"{when} · {stratum}" + (f" ({repeats[when]})" if repeats[when] > 1 else "")
    return labels
