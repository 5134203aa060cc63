"""Where the page is: a collection, a case and a step. They live in the URL, so a reload keeps them."""

import streamlit as st

from mobility.datasets.store import DEMO
from mobility.explain.scene import Scene
from mobility.explain.studies.demo import DemoCollection, demo_collection
from mobility.explain.studies.model import Study
from mobility.explain.studies.store import CollectionStore, Entry, collection_stores
from mobility.figures.frame import SceneLayout
from mobility.ui import resources
from mobility.ui.links import open_in_explore
from mobility.ui.studies.save_and_export import LAST_COLLECTION


def go(**changes: str | int | None) -> None:
    """Set parameters of the URL. None removes one."""
    for name, value in changes.items():
        if value is None:
            st.query_params.pop(name, None)
        else:
            st.query_params[name] = str(value)


def open_collection(collection: str | None) -> None:
    go(collection=collection, case=None, step=None)


def open_case(case: str | None) -> None:
    st.session_state.revealed = False
    go(case=case, step=None)


def move_to(step: int) -> None:
    go(step=step + 1)


def current_shelf() -> CollectionStore | DemoCollection:
    """The one in the URL, else the one that this tab last used, else the newest, else the demo's."""
    stored = {collection_store.id: collection_store for collection_store in collection_stores()}
    wishes = (st.query_params.get("collection"), st.session_state.get(LAST_COLLECTION), *reversed(stored))
    chosen = next((wish for wish in wishes if wish == DemoCollection.id or wish in stored), DemoCollection.id)
    st.session_state[LAST_COLLECTION] = chosen
    return stored.get(chosen) or _demo_shelf()


def current_entry(entries: list[Entry]) -> Entry:
    return next((entry for entry in entries if entry.id == st.query_params.get("case")), entries[0])


def explore(scene: Scene, run: str | None = None) -> None:
    open_in_explore(
        dataset=scene.dataset.name,
        method=scene.method,
        without=",".join(scene.without) or None,
        user=scene.user,
        time=scene.dataset.clock.iso(scene.time),
        place=None if scene.truth is None else scene.places[scene.truth].id,
        run=run,
    )


class Opened:
    """A study on screen. A talk starts at its first step, and a reader at its last."""

    def __init__(self, study: Study, *, presenting: bool) -> None:
        self.study, self.layout, self._presenting = study, SceneLayout(study.scene), presenting
        self.last = len(study.scene.steps) - 1

    @property
    def position(self) -> int:
        asked = st.query_params.get("step", "")
        wanted = int(asked[:6]) - 1 if asked.isdecimal() else 0 if self._presenting else self.last
        return min(max(wanted, 0), self.last)

    def step_buttons(self) -> None:
        def move(by: int) -> None:
            move_to(self.position + by)  # read now, so that quick presses add up

        for name, by, key in (("Back", -1, "Left"), ("Next", 1, "Right")):
            stuck = not 0 <= self.position + by <= self.last
            st.button(
                name, shortcut=key if self._presenting else None, disabled=stuck, on_click=move, args=(by,)
            )
        st.text(f"Step {self.position + 1} of {self.last + 1}")


@st.cache_resource(show_spinner="Running both agents on the demo city")
def _demo_shelf() -> DemoCollection:
    return demo_collection(resources.finder(DEMO))
