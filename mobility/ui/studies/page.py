"""The Case studies page: a toolbar, and a tab each for the collection and for suggestions."""

from functools import partial

import streamlit as st

from mobility.errors import MobilityError
from mobility.exports import COLLECTION_FORMATS, imported
from mobility.figures.text import markdown
from mobility.phrases import counted
from mobility.studies.bundle import LARGEST_FILE_MB
from mobility.studies.demo import DemoShelf
from mobility.studies.model import LONGEST_TITLE
from mobility.studies.store import Entry, Shelf, new_shelf, shelves
from mobility.ui import confirming
from mobility.ui.studies import address
from mobility.ui.studies.collection import collection_tab
from mobility.ui.studies.keeping import downloads
from mobility.ui.studies.presenting import presentation
from mobility.ui.studies.suggesting import suggestions_tab
from mobility.ui.widgets import errors_shown, pick_by_id, show_error


def studies_page() -> None:
    shelf = address.current_shelf()
    entries = shelf.entries()
    if "present" in st.query_params and entries:
        presentation(shelf, entries)
        return
    _toolbar(shelf, entries)
    cases, suggested = st.tabs(["Cases", "Suggestions"], key="studies-tab", on_change="rerun")
    if suggested.open:
        with suggested:
            suggestions_tab()
    else:
        with cases:
            if shelf.problem:
                show_error(shelf.problem)
            collection_tab(shelf, entries)


def _toolbar(shelf: Shelf | DemoShelf, entries: list[Entry]) -> None:
    titles = {each.id: each.title for each in shelves()} | {DemoShelf.id: DemoShelf.title}
    st.session_state.collection_picker = shelf.id

    def present() -> None:
        st.session_state.revealed = False
        address.go(collection=shelf.id, present=1, step=None)

    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        pick_by_id("Collection", titles, "collection_picker", address.open_collection, width=320)
        st.button("Present", type="primary", disabled=not entries, on_click=present)
        exporting = st.popover("Export collection", key="export-all", on_change="rerun", disabled=not entries)
        if exporting.open:
            with exporting, st.container(width=360), errors_shown():
                downloads(shelf.collection(), COLLECTION_FORMATS, "collection")
        _import_menu()
        if isinstance(shelf, Shelf):
            _manage_menu(shelf)
        else:
            st.button(
                "Make a copy", help="A copy can be edited and reordered.", on_click=_copy, args=(shelf,)
            )


def _import_menu() -> None:
    # A new key empties the uploader, so that the same file can be chosen again.
    key = f"upload-{st.session_state.setdefault('uploads', 0)}"

    def uploaded() -> None:
        if file := st.session_state[key]:
            st.session_state.update({"uploads": st.session_state.uploads + 1, "import": False})
            try:
                shelf = new_shelf(imported(file.getvalue(), file.name))
            except MobilityError as error:
                st.session_state.update({"import_problem": str(error), "import": True})
            else:
                address.open_collection(shelf.id)

    with st.popover("Import", key="import", on_change="rerun"), st.container(width=420):
        label = "A case or a collection, exported as JSON"
        st.file_uploader(label, key=key, on_change=uploaded, max_upload_size=LARGEST_FILE_MB)
        if problem := st.session_state.pop("import_problem", ""):
            show_error(problem)


def _manage_menu(shelf: Shelf) -> None:
    def rename() -> None:
        with errors_shown():
            shelf.rename(st.session_state[f"name-{shelf.id}"])
            st.session_state.manage = False

    def delete() -> None:
        st.session_state.manage = False
        confirming.ask("Delete", partial(_deletion, shelf))

    with st.popover("Manage", key="manage", on_change="rerun"), st.container(width=340):
        with st.form("rename", border=False):
            st.text_input("Name", shelf.title, LONGEST_TITLE, key=f"name-{shelf.id}")
            st.form_submit_button("Rename", on_click=rename)
        st.button("Delete collection", on_click=delete)


def _deletion(shelf: Shelf) -> confirming.Loss | None:
    if shelf not in shelves():
        return None
    title, cases = shelf.title, tuple(entry.id for entry in shelf.entries())

    def delete() -> None:
        shelf.delete()
        st.toast(markdown(f"Deleted {title}."))
        address.open_collection(None)

    detail = f"Its {counted(len(cases), 'case')} will go too." if cases else "It is empty."
    return confirming.Loss(f"the collection “{title}”", detail, cases, delete)


def _copy(shelf: DemoShelf) -> None:
    with errors_shown():
        address.open_collection(new_shelf(shelf.collection()).id)
