"""The Case studies page: a toolbar, and a tab each for the collection and for suggestions."""

from functools import partial

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.wording import counted
from mobility.explain.studies.bundle import LARGEST_FILE_MB
from mobility.explain.studies.demo import DemoCollection
from mobility.explain.studies.model import LONGEST_TITLE
from mobility.explain.studies.store import CollectionStore, collection_stores, new_collection
from mobility.figures.exports import COLLECTION_FORMATS, imported
from mobility.figures.text import markdown
from mobility.ui import address, confirming
from mobility.ui.studies.collection import collection_tab
from mobility.ui.studies.exporting import MENU_WIDTH, downloads
from mobility.ui.studies.opened import OpenCollection, open_collection, opened
from mobility.ui.studies.presenting import presentation
from mobility.ui.studies.saving import MenuForm
from mobility.ui.widgets import errors_shown, lazy_menu, show_error


def studies_page() -> None:
    shown = opened()
    if address.get("present") and shown.entries:
        presentation(shown)
        return
    _toolbar(shown)
    tab, box = address.tabs("view", {"cases": "Cases", "suggestions": "Suggestions"})
    with box:
        if tab == "suggestions":
            from mobility.ui.studies.suggestions import suggestions_tab  # it loads what Compare needs

            suggestions_tab()
        else:
            if shown.store.problem:
                show_error(shown.store.problem)
            collection_tab(shown)


def _toolbar(shown: OpenCollection) -> None:
    store, empty = shown.store, not shown.entries
    titles = {each.id: each.title for each in collection_stores()} | {DemoCollection.id: DemoCollection.title}
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        options = {"width": 320, "label_visibility": "collapsed"}
        address.choice("Collection", "collection", titles, store.id, open_collection, None, **options)
        start = {"present": 1, "step": None, "truth": None}
        st.button("Present", type="primary", disabled=empty, on_click=address.go, kwargs=start)
        if exporting := lazy_menu("Export collection", "export-all", disabled=empty):
            with exporting, st.container(width=MENU_WIDTH, gap="xsmall"), errors_shown():
                downloads(store.collection(), COLLECTION_FORMATS, "collection", shown.letters)
        _import_menu()
        if isinstance(store, CollectionStore):
            _manage_menu(store)
        else:
            st.button(
                "Make a copy", help="A copy can be edited and reordered.", on_click=_copy, args=(store,)
            )


def _import_menu() -> None:
    # A new key empties the uploader, so that the same file can be chosen again.
    key = f"upload-{st.session_state.setdefault('uploads', 0)}"

    def uploaded() -> None:
        if file := st.session_state[key]:
            st.session_state.update({"uploads": st.session_state.uploads + 1, "import": False})
            try:
                store = new_collection(imported(file.getvalue(), file.name))
            except MobilityError as error:
                st.session_state.update({"import_problem": str(error), "import": True})
            else:
                open_collection(store.id)

    with st.popover("Import", key="import", on_change="rerun"), st.container(width=420):
        label = "A case or a collection, exported as JSON"
        st.file_uploader(label, key=key, on_change=uploaded, max_upload_size=LARGEST_FILE_MB)
        if problem := st.session_state.pop("import_problem", ""):
            show_error(problem)


def _manage_menu(store: CollectionStore) -> None:
    form = MenuForm("manage", store.id, {"name": store.title})

    def delete() -> None:
        st.session_state.manage = False
        confirming.ask("Delete", partial(_deletion, store))

    with st.popover("Manage", key="manage", on_change="rerun"), st.container(width=340):
        st.text_input("Name", max_chars=LONGEST_TITLE, **form.field("name"))
        form.submit("Rename", lambda: store.rename(form["name"]))
        st.button("Delete collection", on_click=delete)


def _deletion(store: CollectionStore) -> confirming.Removal | None:
    if store not in collection_stores():
        return None
    title, cases = store.title, tuple(entry.id for entry in store.entries())

    def delete() -> None:
        store.delete()
        st.toast(markdown(f"Deleted {title}."))
        open_collection(None)

    detail = f"Its {counted(len(cases), 'case')} will go too." if cases else "It is empty."
    return confirming.Removal(f"the collection “{title}”", detail, cases, delete)


def _copy(store: DemoCollection) -> None:
    with errors_shown():
        open_collection(new_collection(store.collection()).id)
