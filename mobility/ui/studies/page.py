"""The Case studies page: a toolbar, and a tab each for the collection and for suggestions."""

from functools import partial

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.wording import counted
from mobility.explain.studies.model import LARGEST_FILE_MB, LONGEST_TITLE, Study
from mobility.explain.studies.store import CollectionStore, ListedCase, collection_stores, new_collection
from mobility.explain.studies.suggestions import DemoCollection
from mobility.figures.caption import heading, ranks
from mobility.figures.exports import COLLECTION_FORMATS, imported
from mobility.figures.frame import SceneLayout, legend
from mobility.figures.markup import join, tag
from mobility.figures.step_panel import step_list, verdict_bar
from mobility.figures.text import markdown
from mobility.ui import address, confirming
from mobility.ui.maps import draw_map
from mobility.ui.studies.menus import EXPORT_WIDTH, MenuForm, edit_menu, export_buttons, export_menu
from mobility.ui.studies.opened import OpenCollection, explore_saved, open_case, open_collection, opened
from mobility.ui.studies.presenting import presentation
from mobility.ui.widgets import errors_shown, lazy_menu, panel, show_error

MAP_HEIGHT = 340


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
            _cases_tab(shown)


def _toolbar(shown: OpenCollection) -> None:
    store, empty = shown.store, not shown.entries
    titles = {each.id: each.title for each in collection_stores()} | {DemoCollection.id: DemoCollection.title}
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        options = {"width": 320, "label_visibility": "collapsed"}
        address.choice("Collection", "collection", titles, store.id, open_collection, None, **options)
        start = {"present": 1, "step": None, "truth": None}
        st.button("Present", type="primary", disabled=empty, on_click=address.go, kwargs=start)
        if exporting := lazy_menu("Export collection", "export-all", disabled=empty):
            with exporting, st.container(width=EXPORT_WIDTH, gap="xsmall"), errors_shown():
                _export_collection(shown)
        _import_menu()
        if isinstance(store, CollectionStore):
            _manage_menu(store)
        else:
            copy = address.reporting(lambda: open_collection(new_collection(store.collection()).id))
            st.button("Make a copy", help="A copy can be edited and reordered.", on_click=copy)


def _export_collection(shown: OpenCollection) -> None:
    collection = shown.collection()
    if isinstance(shown.store, CollectionStore) and len(collection.studies) < len(shown.entries):
        damaged = "; ".join(shown.store.unreadable())
        st.warning(markdown(f"These cases cannot be read, and are left out: {damaged}."))
    if collection.studies:
        export_buttons(collection, COLLECTION_FORMATS, "collection", shown.letters())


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


def _cases_tab(shown: OpenCollection) -> None:
    store, entries = shown.store, shown.entries
    if not entries:
        st.info("This collection is empty. Press Save under a case in Explore, or look in Suggestions.")
        return
    entry = shown.entry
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
                    on_click=open_case,
                    args=(each.id,),
                )
        if isinstance(store, CollectionStore):
            _arranging(store, entries, entry)
        else:
            st.caption("To start your own, press Save under a case in Explore, or look in Suggestions.")
    with right, errors_shown(), st.container(gap="xsmall"):
        _case(shown, shown.study())


def _case(shown: OpenCollection, study: Study) -> None:
    scene, steps = study.scene, len(study.scene.steps)
    at = steps - 1 if (asked := address.get_step(steps)) is None else asked
    with st.container(horizontal=True, gap="xsmall"):
        with st.container():
            panel(heading(study), "study-heading")
        if isinstance(shown.store, CollectionStore):
            edit_menu(shown.store, shown.entry.id, study, shown.letters)
        export_menu(study, "study", shown.letters)
        if st.button("Open in Explore", help="See this trace on its dataset, to fork it or ask why."):
            address.reporting(explore_saved)(study)
    subject = shown.map_subject(scene)
    left, right = st.columns([11, 9])
    with left:
        frame = draw_map(SceneLayout(scene), subject, at, key="study", show_truth=True, height=MAP_HEIGHT)
        panel(legend(frame), "study-legend")
    with right:
        beside = join(verdict_bar(scene, True), step_list(scene, at, True))
        panel(beside, "study-steps", address.go_to_step, height=MAP_HEIGHT + 72)
    with st.container(horizontal=True, gap="xsmall"):
        for name, to in (("Back", at - 1), ("Next", at + 1)):
            st.button(name, disabled=not 0 <= to < steps, on_click=address.go_to_step, args=(to,))
        with st.container():
            notes = tag("div", "", study.notes, style="white-space:pre-wrap")
            panel(join(tag("div", "soft", f"Step {at + 1} of {steps}"), notes), "study-notes")
    panel(ranks(scene, at, True), "study-ranks", address.go_to_step)


def _arranging(store: CollectionStore, entries: list[ListedCase], entry: ListedCase) -> None:
    """Draw the buttons that move or remove the current case."""
    move = address.reporting(partial(store.move, entry.id))
    with st.container(horizontal=True, gap="xxsmall"):
        for name, by, end in (("Up", -1, entries[0]), ("Down", 1, entries[-1])):
            hint = f"Move this case {name.lower()}"
            st.button(name, help=hint, disabled=entry is end, on_click=move, args=(by,))
        st.button("Remove", on_click=confirming.ask, args=("Remove", partial(_removal, store, entry.id)))


def _removal(store: CollectionStore, case: str) -> confirming.Removal | None:
    def remove() -> None:
        store.remove(case)
        open_case(None)

    for number, entry in enumerate(store.entries(), 1):
        if entry.id == case:
            detail = f"It is number {number} in “{store.title}”. Its trace and notes go too."
            return confirming.Removal(f"the case “{entry.title}”", detail, entry.notes, remove)
    return None
