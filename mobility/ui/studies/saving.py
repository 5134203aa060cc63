"""Save and Edit. What is typed is kept as a draft, so that closing the menu loses nothing."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.explain.scene import Scene
from mobility.explain.studies.model import LONGEST_NOTES, LONGEST_TITLE, Study
from mobility.explain.studies.privacy import Letters
from mobility.figures.text import markdown
from mobility.ui import address
from mobility.ui.studies.exporting import as_written
from mobility.ui.widgets import lazy_menu, show_error

LAST_COLLECTION = "last_collection"  # the id of the one that this tab last saved to or looked at
MENU_WIDTH = 560


class MenuForm:
    """Fields whose values outlive their widgets, which Streamlit forgets when a menu closes."""

    def __init__(self, menu: str, subject: object, defaults: Mapping[str, str]) -> None:
        self._menu, self._key, self._defaults = menu, f"{menu}-{hash(subject)}", defaults
        self._typed: dict[str, str] = st.session_state.setdefault(f"{self._key}-draft", {})

    def __getitem__(self, name: str) -> str:
        return self._typed.get(name, self._defaults[name])

    def set(self, name: str, value: str) -> None:
        self._typed[name] = value

    def field(self, name: str) -> dict[str, Any]:
        return address.bound(f"{self._key}-{name}", self[name], lambda value: self.set(name, value))

    def words(self) -> None:
        st.text_input("Title", max_chars=LONGEST_TITLE, **self.field("title"))
        st.text_area("Notes", max_chars=LONGEST_NOTES, **self.field("notes"))

    def preview(self, scene: Scene, letters: Letters) -> None:
        """It goes below the button, which must not move as the pointer leaves a field for it."""
        typed = Study(scene, self["title"], self["notes"])
        as_written(typed, letters, self._menu, "On slides and in exports")

    def submit(self, label: str, store: Callable[[], None]) -> None:
        """A button that closes the menu once the form is stored, and otherwise says why it was not."""

        def clicked() -> None:
            for name in self._defaults:  # a field's last edit can arrive with the click
                self.set(name, st.session_state.get(f"{self._key}-{name}", self[name]))
            try:
                store()
            except MobilityError as error:
                st.session_state[f"{self._key}-problem"] = str(error)
            else:
                self._typed.clear()
                st.session_state[self._menu] = False

        st.button(label, key=f"{self._key}-submit", type="primary", on_click=clicked)
        if problem := st.session_state.pop(f"{self._key}-problem", ""):
            show_error(problem)


def save_button(study: Study, key: str) -> None:
    key, scene = f"{key}-save", study.scene
    if done := st.session_state.pop(f"{key}-done", ""):  # a fragment's callback may not draw
        st.toast(markdown(f"Saved in {done}, on the Case studies page."))
    if not (popover := lazy_menu("Save", key, disabled=not scene.trace.finished)):
        return
    from mobility.explain.studies.store import FIRST_COLLECTION, collection_stores, collection_titled

    stored = {store.id: store for store in collection_stores() if not store.problem}
    titles = {held: store.title for held, store in stored.items()} or {"": FIRST_COLLECTION}
    usual = next(held for held in (st.session_state.get(LAST_COLLECTION), *titles) if held in titles)
    defaults = {"title": study.title, "notes": study.notes, "into": usual, "new": ""}
    form = MenuForm(key, (scene.dataset.name, scene.user, scene.time, study.title), defaults)
    into = form["into"] if form["into"] in titles else usual

    def save() -> None:
        checked = Study.of(scene, form["title"].strip() or study.title, form["notes"])
        chosen = form["into"] if form["into"] in titles else usual
        listed = not form["new"].strip() and stored.get(chosen) in collection_stores()
        store = stored[chosen] if listed else collection_titled(form["new"].strip() or titles[chosen])
        address.next_visit("studies", collection=store.id, case=store.add_once(checked))
        st.session_state[LAST_COLLECTION] = store.id
        st.session_state[f"{key}-done"] = store.title

    with popover, st.container(width=MENU_WIDTH, gap="xsmall"):
        form.words()
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            address.choice("Collection", f"{key}-into", titles, into, lambda held: form.set("into", held))
            st.text_input(
                "Or start a new one", max_chars=LONGEST_TITLE, placeholder="Name", **form.field("new")
            )
        form.submit("Save case", save)
        others = (
            [study.scene for study in stored[into].readable()] if into and not form["new"].strip() else []
        )
        form.preview(scene, Letters([*others, scene]))
