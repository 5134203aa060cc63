"""Presentation mode: one case fills the window. No key shows a real id, or a truth before its reveal."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.explain.studies import privacy
from mobility.explain.studies.model import Study
from mobility.figures.caption import beside_map, heading
from mobility.figures.frame import SceneLayout, legend
from mobility.figures.markup import tag
from mobility.figures.text import markdown
from mobility.ui import address
from mobility.ui.browser import listen_for_keys
from mobility.ui.maps import draw_map
from mobility.ui.studies.menus import ask_about_ids
from mobility.ui.studies.opened import OpenCollection, open_case
from mobility.ui.widgets import panel, show_error

MAP_HEIGHT = 465  # what the camera assumes; the style fits the map to the window
CONTENTS, QUESTIONS = "contents", "ids"
_STYLE = Path(__file__).with_suffix(".css")
_KEYS = {
    **dict.fromkeys(("arrowright", " ", "pagedown"), "next"),
    **dict.fromkeys(("arrowleft", "pageup"), "back"),
    "arrowup": "previous-case",
    "arrowdown": "next-case",
    "t": "truth",
    "n": "ranking",
    "escape": CONTENTS,
}


@dataclass(frozen=True)
class Talk:
    """A talk's position and its keys. The position is read from the address, so quick presses add up."""

    opened: OpenCollection

    @property
    def revealed(self) -> bool:
        return address.get_flag("truth")

    @property
    def steps(self) -> int:
        try:
            return len(self.opened.store.study(self.opened.entry.id).scene.steps)
        except MobilityError:
            return 1

    @property
    def step(self) -> int:
        return address.get_step(self.steps) or 0

    def act(self, action: str) -> None:
        """Do what a key or a button asks. Next runs through the steps, the reveal and the next case."""
        if address.get("present") == CONTENTS:
            if action in ("next", "back"):
                address.go(present=1)
        elif action == CONTENTS:
            address.go(present=CONTENTS, truth=None)
        elif action == "next" and self.step < self.steps - 1:
            address.go_to_step(self.step + 1)
        elif action in ("truth", "next") and not self.revealed:
            address.go(truth=True)
        elif action in ("truth", "back") and self.revealed:
            address.go(truth=None)
        elif action == "back" and self.step:
            address.go_to_step(self.step - 1)
        elif action == "ranking":
            address.go(ranking=None if address.get_flag("ranking") else True)
        else:
            number = self.opened.number + (1 if action in ("next", "next-case") else -1)
            if 0 <= number < len(self.opened.entries):
                open_case(self.opened.entries[number].id)
                if action == "back":
                    address.go_to_step(self.steps - 1)


def presentation(opened: OpenCollection) -> None:
    if address.get("present") == QUESTIONS or privacy.unanswered(opened.mentions()):
        _questions(opened)
        return
    st.html(_STYLE)
    talk = Talk(opened)
    listen_for_keys(_KEYS, talk.act)
    if address.get("present") == CONTENTS:
        _contents(opened)
        return
    with st.container(gap="xsmall"):
        try:
            _slide(talk, opened.study())
        except MobilityError:  # its message names a path, which can name the presenter
            show_error("This case cannot be read. The Case studies page says why.")
    _controls(talk)


def _questions(opened: OpenCollection) -> None:
    """Before the first slide, ask about the text that may be an id."""
    address.go(present=QUESTIONS)
    mentions = opened.mentions()
    with st.container(width=720):
        st.subheader("Before the talk", anchor=False)
        ask_about_ids(mentions, "talk", in_view=6)
        with st.container(horizontal=True):
            waiting = bool(privacy.unanswered(mentions))
            st.button("Start", type="primary", disabled=waiting, on_click=address.go, kwargs={"present": 1})
            st.button("Exit", on_click=address.go, kwargs={"present": None})


def _slide(talk: Talk, saved: Study) -> None:
    study = talk.opened.letters().hidden(saved, privacy.as_answered())
    scene, at, revealed, ranking = study.scene, talk.step, talk.revealed, address.get_flag("ranking")
    panel(heading(study), "talk-heading")
    left, right = st.columns(2 if ranking else [11, 9])
    with left:
        subject = talk.opened.map_subject(saved.scene)
        frame = draw_map(SceneLayout(scene), subject, at, key="talk", show_truth=revealed, height=MAP_HEIGHT)
        panel(legend(frame), "talk-legend")
    with right:
        beside = beside_map(scene, study.notes, at, revealed, ranking=ranking)
        panel(beside, "talk-steps", address.go_to_step, height="var(--beside-map)")


def _controls(talk: Talk) -> None:
    def button(action: str, name: str, *, stuck: bool = False) -> None:
        st.button(name, key=f"talk-{action}", disabled=stuck, on_click=talk.act, args=(action,))

    number, cases = talk.opened.number, len(talk.opened.entries)
    first, last = number == 0, number == cases - 1
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="talk-keys"):
        button("back", "Back", stuck=first and not talk.step and not talk.revealed)
        button("next", "Next", stuck=last and talk.step == talk.steps - 1 and talk.revealed)
        st.text(f"Step {talk.step + 1} of {talk.steps}")
        button("truth", "Hide truth" if talk.revealed else "Reveal truth")
        button("ranking", "Steps" if address.get_flag("ranking") else "Ranking")
        st.space("stretch")
        st.text(f"Case {number + 1} of {cases}")
        button("previous-case", "Previous case", stuck=first)
        button("next-case", "Next case", stuck=last)
        button(CONTENTS, "Contents")


def _contents(opened: OpenCollection) -> None:
    """List the cases. People press Esc to leave full screen and land here, so it shows no id or truth."""

    def start(case: str) -> None:
        open_case(case)
        address.go(present=1)

    letters, is_an_id = opened.letters(), privacy.as_answered()
    with st.container(key="talk-list", gap="xxsmall"):
        title = letters.in_prose(opened.store.title, None, is_an_id)
        panel(tag("h1", "", title, style="font-size:1.6em"), "talk-title")
        for number, entry in enumerate(opened.entries, 1):
            title = "Unreadable case"
            with suppress(MobilityError):
                title = letters.in_prose(entry.title, opened.store.study(entry.id).scene, is_an_id)
            kind: Any = "secondary" if entry is opened.entry else "tertiary"
            label = markdown(f"{number}. {title}")
            st.button(label, f"talk-case-{entry.id}", type=kind, wrap=True, on_click=start, args=(entry.id,))
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="talk-keys"):
        st.button("Resume", key="talk-next", on_click=address.go, kwargs={"present": 1})
        st.space("stretch")
        st.caption("Exit opens a page that shows truths and real ids.", width="content")
        st.button("Exit", on_click=address.go, kwargs=dict.fromkeys(("present", "step", "truth", "ranking")))
