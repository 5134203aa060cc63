"""The collection, the case and the step that the address names."""

from dataclasses import dataclass

import streamlit as st

from mobility.api import open_finder
from mobility.datasets.store import DEMO
from mobility.explain.studies.demo import DemoCollection, demo_collection
from mobility.explain.studies.privacy import Letters
from mobility.explain.studies.store import CollectionStore, ListedCase, collection_stores
from mobility.ui import address
from mobility.ui.studies.saving import LAST_COLLECTION


@dataclass(frozen=True)
class OpenCollection:
    store: CollectionStore | DemoCollection
    entries: list[ListedCase]

    @property
    def number(self) -> int:
        """The current case's position. It is read when asked, so that quick presses add up."""
        return next((at for at, entry in enumerate(self.entries) if entry.id == address.get("case")), 0)

    @property
    def entry(self) -> ListedCase:
        return self.entries[self.number]

    @property
    def letters(self) -> Letters:
        return _letters(self.store.id, tuple(entry.id for entry in self.entries), self)


def opened() -> OpenCollection:
    """The collection in the address, else the one that this tab last used, else the newest, else the demo."""
    stored = {store.id: store for store in collection_stores()}
    wishes = (address.get("collection"), st.session_state.get(LAST_COLLECTION), *reversed(stored))
    chosen = next((wish for wish in wishes if wish == DemoCollection.id or wish in stored), DemoCollection.id)
    st.session_state[LAST_COLLECTION] = chosen
    store = stored.get(chosen) or _demo()
    found = OpenCollection(store, store.entries())
    for name, held in (("collection", chosen), ("case", found.entry.id if found.entries else None)):
        if address.get(name) not in ("", held):
            st.toast(f"The {name} in this link is no longer here, so another is shown.", duration="long")
            open_case(None)
        address.go(**{name: held})
    return found


def open_collection(collection: str | None) -> None:
    address.go(collection=collection, case=None, step=None, truth=None)


def open_case(case: str | None) -> None:
    address.go(case=case, step=None, truth=None)


@st.cache_resource(max_entries=8, show_spinner=False)
def _letters(collection: str, cases: tuple[str, ...], _opened: OpenCollection) -> Letters:
    """The scene under a case's id never changes."""
    return Letters([study.scene for study in _opened.store.readable()])


@st.cache_resource(show_spinner="Running both agents on the demo city")
def _demo() -> DemoCollection:
    return demo_collection(open_finder(DEMO))
