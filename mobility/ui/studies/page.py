"""The Case studies page: a toolbar, and a tab each for the collection and for suggestions."""

from functools import partial

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.wording import counted
from mobility.explain.studies.bundle import LARGEST_FILE_MB
from mobility.explain.studies.demo import DemoCollection
from mobility.explain.studies.model import LONGEST_TITLE
from mobility.explain.studies.store import CollectionStore, Entry, collection_stores, new_collection
from mobility.figures.exports import COLLECTION_FORMATS, imported
from mobility.figures.text import markdown
from mobility.ui import confirming
from mobility.ui.studies import address
from mobility.ui.studies.collection import collection_tab
from mobility.ui.studies.presenting import presentation
from mobility.ui.studies.save_and_export import downloads
from mobility.ui.studies.suggestions import suggestions_tab
from mobility.ui.widgets import errors_shown, pick_by_id, show_error


def studies_page() -> None:
    collection_store = address.current_shelf()
    entries = collection_store.entries()
    if "present" in st.query_params and entries:
        presentation(collection_store, entries)
        return
    _toolbar(collection_store, entries)
    cases, suggested = st.tabs(["Cases", "Suggestions"], key="studies-tab", on_change="rerun")
    if suggested.open:
        with suggested:
            suggestions_tab()
    else:
        with cases:
            if collection_store.problem:
                show_error(collection_store.problem)
            collection_tab(collection_store, entries)


def _toolbar(collection_store: CollectionStore | DemoCollection, entries: list[Entry]) -> None:
    titles = {each.id: each.title for each in collection_stores()} | {DemoCollection.id: DemoCollection.title}
    st.session_state.collection_picker = collection_store.id

    def present() -> None:
        st.session_state.revealed = False
        address.go(collection=collection_store.id, present=1, step=None)

    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        pick_by_id("Collection", titles, "collection_picker", address.open_collection, width=320)
        st.button("Present", type="primary", disabled=not entries, on_click=present)
        exporting = st.popover("Export collection", key="export-all", on_change="rerun", disabled=not entries)
        if exporting.open:
            with exporting, st.container(width=360), errors_shown():
                downloads(collection_store.collection(), COLLECTION_FORMATS, "collection")
        _import_menu()
        if isinstance(collection_store, CollectionStore):
            _manage_menu(collection_store)
        else:
            st.button(
                "Make a copy",
                help="A copy can be edited and reordered.",
                on_click=_copy,
                args=(collection_store,),
            )


def _import_menu() -> None:
    # A new key empties the uploader, so that the same file can be chosen again.
    key = f"upload-{st.session_state.setdefault('uploads', 0)}"

    def uploaded() -> None:
        if file := st.session_state[key]:
            st.session_state.update({"uploads": st.session_state.uploads + 1, "import": False})
            try:
                collection_store = new_collection(imported(file.getvalue(), file.name))
            except MobilityError as error:
                st.session_state.update({"import_problem": str(error), "import": True})
            else:
                address.open_collection(collection_store.id)

    with st.popover("Import", key="import", on_change="rerun"), st.container(width=420):
        label = "A case or a collection, exported as JSON"
        st.file_uploader(label, key=key, on_change=uploaded, max_upload_size=LARGEST_FILE_MB)
        if problem := st.session_state.pop("import_problem", ""):
            show_error(problem)


def _manage_menu(collection_store: CollectionStore) -> None:
    def rename() -> None:
        with errors_shown():
            collection_store.rename(st.session_state[f"name-{collection_store.id}"])
            st.session_state.manage = False

    def delete() -> None:
        st.session_state.manage = False
        confirming.ask("Delete", partial(_deletion, collection_store))

    with st.popover("Manage", key="manage", on_change="rerun"), st.container(width=340):
        with st.form("rename", border=False):
            st.text_input("Name", collection_store.title, LONGEST_TITLE, key=f"name-{collection_store.id}")
            st.form_submit_button("Rename", on_click=rename)
        st.button("Delete collection", on_click=delete)


def _deletion(collection_store: CollectionStore) -> confirming.Loss | None:
    if collection_store not in collection_stores():
        return None
    title, cases = collection_store.title, tuple(entry.id for entry in collection_store.entries())

    def delete() -> None:
        collection_store.delete()
        st.toast(markdown(f"Deleted {title}."))
        address.open_collection(None)

    detail = f"Its {counted(len(cases), 'case')} will go too." if cases else "It is empty."
    return confirming.Loss(f"the collection “{title}”", detail, cases, delete)


def _copy(collection_store: DemoCollection) -> None:
    with errors_shown():
        address.open_collection(new_collection(collection_store.collection()).id)
