"""The one question that is asked before anything is deleted or replaced."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import streamlit as st

from mobility.figures.text import markdown
from mobility.ui.widgets import errors_shown

_PENDING = "confirming"


@dataclass(frozen=True)
class Removal:
    """What would be lost, as it is on disk now."""

    what: str  # its kind and its name, such as: the run “mine”
    detail: str
    version: Hashable  # anything else that must be the same when the user agrees
    apply: Callable[[], None] = field(compare=False)


Lookup = Callable[[], Removal | None]  # looks one thing up by its id; None if it is gone


def ask(verb: str, find: Lookup) -> None:
    """Open the question. It is a button's `on_click`, so its arguments are what the user saw."""
    st.session_state[_PENDING] = (st.context.url, verb, find, find())


def draw() -> None:
    """Draw the open question, after any page. It stays until it is answered, or its page is left."""
    url, verb, find, asked = st.session_state.get(_PENDING, (None,) * 4)
    if verb and url == st.context.url:
        st.dialog(f"{verb} permanently?", on_dismiss=_close)(_question)(verb, find, asked)
    else:
        _close()


def _close() -> None:
    st.session_state.pop(_PENDING, None)


def _question(verb: str, find: Lookup, asked: Removal | None) -> None:
    removal = asked and find()
    if removal is None:
        st.info("It has been deleted or replaced elsewhere meanwhile. Nothing was changed here.")
    else:
        if removal != asked:
            st.warning("It was changed elsewhere after you clicked. Check it, and confirm again.")
        st.markdown(f"**{markdown(f'{verb} {removal.what}?')}**")
        st.markdown(markdown(f"{removal.detail} This cannot be undone."))
    with st.container(horizontal=True):
        # The key ties the click to these words: a click on earlier ones finds no button.
        agreed = removal and st.button(f"{verb} it", type="primary", key=f"agree-{hash(removal)}")
        declined = st.button("Keep it" if removal else "Close", key="decline")
    if agreed or declined:
        with errors_shown():
            if removal and agreed:
                removal.apply()
            _close()
            st.rerun()
