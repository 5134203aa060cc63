"""The one question that is asked before anything is deleted or replaced."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import streamlit as st

from mobility.figures.text import markdown
from mobility.ui.widgets import errors_shown

_PENDING = "confirming"


@dataclass(frozen=True)
class Loss:
    """What would be lost, as it is on disk now."""

    what: str  # its kind and its name, such as: the run “mine”
    detail: str
    version: Hashable  # anything else that must be the same when the user agrees
    run_plan: Callable[[], None] = field(compare=False)


Finder = Callable[[], Loss | None]  # looks one thing up by its id; None if it is gone


def ask(verb: str, find: Finder) -> None:
    """For a button's `on_click`, whose arguments date from when the user saw the button."""
    st.session_state[_PENDING] = (st.context.url, verb, find, find())


def draw() -> None:
    """Called after every page. The question stays until it is answered, or its page is left."""
    url, verb, find, asked = st.session_state.get(_PENDING, (None,) * 4)
    if verb and url == st.context.url:
        st.dialog(f"{verb} for good?", on_dismiss=_close)(_question)(verb, find, asked)
    else:
        _close()


def _close() -> None:
    st.session_state.pop(_PENDING, None)


def _question(verb: str, find: Finder, asked: Loss | None) -> None:
    loss = asked and find()
    if loss is None:
        st.info("It has been deleted or replaced elsewhere meanwhile. Nothing was changed here.")
    else:
        if loss != asked:
            st.warning("It was changed elsewhere meanwhile, and is still there. Read this again.")
        st.markdown(f"**{markdown(f'{verb} {loss.what}?')}**")
        st.markdown(markdown(f"{loss.detail} This cannot be undone."))
    with st.container(horizontal=True):
        # The key ties the click to these words: a click on earlier ones finds no button.
        agreed = loss and st.button(f"{verb} it", type="primary", key=f"agree-{hash(loss)}")
        declined = st.button("Keep it" if loss else "Close", key="decline")
    if agreed or declined:
        with errors_shown():
            if loss and agreed:
                loss.run_plan()
            _close()
            st.rerun()
