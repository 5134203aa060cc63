"""A collection: its cases in order, and the chosen one on its map."""

from functools import partial

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.datasets.store import dataset_names
from mobility.explain.studies.demo import DemoCollection
from mobility.explain.studies.model import LONGEST_NOTES, LONGEST_TITLE
from mobility.explain.studies.store import CollectionStore, Entry
from mobility.figures.caption import heading, ranks
from mobility.figures.text import markdown
from mobility.ui import confirming
from mobility.ui.panel import panel
from mobility.ui.scene_view import draw_scene
from mobility.ui.studies import address
from mobility.ui.studies.address import Opened
from mobility.ui.studies.mapped import mapped_case
from mobility.ui.studies.save_and_export import export_button
from mobility.ui.widgets import errors_shown, show_error

MAP_HEIGHT = 470
_LIST_STYLE = """<style>
.st-key-case-list button { padding: 0.35rem 0.7rem; }
.st-key-case-list button * { justify-content: flex-start; text-align: left; overflow-wrap: anywhere; }
</style>"""


def collection_tab(collection_store: CollectionStore | DemoCollection, entries: list[Entry]) -> None:
    if not entries:
        st.info("This collection is empty. Press Save under a case in Explore, or look in Suggestions.")
        return
    entry = address.current_entry(entries)
    st.html(_LIST_STYLE)
    left, right = st.columns([1, 4])
    with left:
        with st.container(gap="xxsmall", key="case-list"):
            for number, each in enumerate(entries, 1):
                st.button(
                    markdown(f"{number}. {each.title}"),
                    key=f"case-{each.id}",
                    type="secondary" if each is entry else "tertiary",
                    width="stretch",
                    wrap=True,
                    on_click=address.open_case,
                    args=(each.id,),
                )
        if isinstance(collection_store, CollectionStore):
            _arranging(collection_store, entries, entry)
        else:
            st.caption("To start your own, press Save under a case in Explore, or look in Suggestions.")
    with right:
        try:
            opened = Opened(collection_store.study(entry.id), presenting=False)
        except MobilityError as error:
            show_error(error)
        else:
            _case(opened, collection_store, entry)


def _case(opened: Opened, collection_store: CollectionStore | DemoCollection, entry: Entry) -> None:
    study, at = opened.study, opened.position
    with st.container(horizontal=True, gap="xsmall"):
        with st.container():
            panel(heading(study), "study-heading")
        if isinstance(collection_store, CollectionStore):
            _edit_menu(collection_store, entry)
        export_button(study, "study")
        hint = "Run this case afresh, to fork it or ask why. The saved trace stays as it is."
        if study.scene.dataset.name in dataset_names() and st.button("Open in Explore", help=hint):
            address.explore(study.scene)
    if study.notes:
        st.text(study.notes)
    draw_scene(
        opened.layout,
        mapped_case(study.scene, collection_store),
        at,
        key="study",
        show_truth=True,
        height=MAP_HEIGHT,
        on_step=address.move_to,
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        opened.step_buttons()
    panel(ranks(study.scene, at, True), "study-ranks", address.move_to)


def _arranging(collection_store: CollectionStore, entries: list[Entry], entry: Entry) -> None:
    def move(by: int) -> None:
        with errors_shown():
            collection_store.move(entry.id, by)
            address.go(case=entry.id)

    with st.container(horizontal=True, gap="xxsmall"):
        for name, by, end in (("Up", -1, entries[0]), ("Down", 1, entries[-1])):
            hint = f"Move this case {name.lower()}"
            st.button(name, help=hint, disabled=entry is end, on_click=move, args=(by,))
        st.button(
            "Remove", on_click=confirming.ask, args=("Remove", partial(_removal, collection_store, entry.id))
        )


def _removal(collection_store: CollectionStore, case: str) -> confirming.Loss | None:
    def remove() -> None:
        collection_store.remove(case)
        address.open_case(None)

    for number, entry in enumerate(collection_store.entries(), 1):
        if entry.id == case:
            detail = f"It is number {number} in “{collection_store.title}”. Its trace and notes go too."
            return confirming.Loss(f"the case “{entry.title}”", detail, entry.notes, remove)
    return None


def _edit_menu(collection_store: CollectionStore, entry: Entry) -> None:
    title, notes = f"title-{entry.id}", f"notes-{entry.id}"

    def save() -> None:
        with errors_shown():
            collection_store.edit(entry.id, st.session_state[title], st.session_state[notes])
            st.session_state.edit = False

    with (
        st.popover("Edit", key="edit", on_change="rerun"),
        st.form(f"editing-{entry.id}", border=False, width=420),
    ):
        st.text_input("Title", entry.title, LONGEST_TITLE, key=title)
        st.text_area("Notes", entry.notes, 160, LONGEST_NOTES, key=notes)
        st.form_submit_button("Save changes", type="primary", on_click=save)
