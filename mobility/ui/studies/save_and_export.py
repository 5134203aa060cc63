"""Save and Export. Both are popovers that do nothing until they are opened."""

from collections.abc import Callable, Iterable

import streamlit as st

from mobility.explain.scene import Scene
from mobility.explain.studies.model import LONGEST_NOTES, LONGEST_TITLE, Collection, Study, default_title
from mobility.figures.text import markdown
from mobility.ui.address import told_apart
from mobility.ui.widgets import errors_shown

LAST_COLLECTION = "last_collection"  # the id of the one that this tab last saved to or looked at
_FORMAT_HELP = {
    "pdf": "A paper figure",
    "svg": "A paper figure, with text that can be edited",
    "png": "A paper figure, at 400 dpi",
    "html": "One page that steps through it offline",
    "json": "The whole trace. Case studies can import it on another machine",
}


def save_and_export(scene: Scene, key: str) -> None:
    study = Study(scene, default_title(scene))
    save_button(study, key)
    export_button(study, key)


def save_button(study: Study, key: str, label: str = "Save") -> None:
    key = f"{key}-save"
    popover = st.popover(label, key=key, on_change="rerun", disabled=not study.scene.trace.finished)
    if not popover.open:
        return
    from mobility.explain.studies.store import FIRST_COLLECTION, collection_stores, shelf_titled

    stored = {
        collection_store.id: collection_store
        for collection_store in collection_stores()
        if not collection_store.problem
    }
    titles = told_apart({held: collection_store.title for held, collection_store in stored.items()})
    listed = {title: stored[held] for held, title in titles.items()}
    last = titles.get(st.session_state.get(LAST_COLLECTION, ""))
    options = sorted(listed, key=lambda title: title != last) or [FIRST_COLLECTION]

    def save() -> None:
        title, notes, collection = (st.session_state[f"{key}-{part}"] for part in ("title", "notes", "into"))
        with errors_shown():
            checked = Study.of(study.scene, title.strip() or study.title, notes)
            chosen = listed.get(collection)  # the one that had this title when the list was drawn
            collection_store = (
                chosen
                if chosen and chosen in collection_stores()
                else shelf_titled(collection or FIRST_COLLECTION)
            )
            collection_store.add(checked)
            st.session_state[LAST_COLLECTION], st.session_state[key] = collection_store.id, False
            st.toast(markdown(f"Saved in {collection_store.title}, on the Case studies page."))

    with popover, st.form(f"{key}-form", border=False, width=340):
        st.text_input("Title", study.title, LONGEST_TITLE, key=f"{key}-title")
        st.text_area("Notes", study.notes, max_chars=LONGEST_NOTES, key=f"{key}-notes")
        hint = "Type a new name to start a collection."
        st.selectbox("Collection", options, key=f"{key}-into", accept_new_options=True, help=hint)
        st.form_submit_button("Save case", type="primary", on_click=save)


def export_button(study: Study, key: str) -> None:
    popover = st.popover(
        "Export", key=f"{key}-export", on_change="rerun", disabled=not study.scene.trace.finished
    )
    if popover.open:
        with popover, st.container(width=360):
            wide = st.radio(
                "Figure width", ("One column", "Two columns"), horizontal=True, key=f"{key}-width"
            )
            downloads(study, _FORMAT_HELP, key, wide=wide == "Two columns")


def downloads(what: Study | Collection, formats: Iterable[str], key: str, *, wide: bool = False) -> None:
    """A button for each format. A file is made when its button is pressed."""
    from mobility.figures.exports import MEDIA_TYPES, exported, file_stem

    keep = st.checkbox("Keep the real user id", key=f"{key}-keep")

    def maker(form: str) -> Callable[[], bytes]:
        return lambda: exported(what, form, keep_user_id=keep, wide=wide)

    with st.container(horizontal=True, gap="xsmall"):
        for form in formats:
            name, hint = f"{file_stem(what)}.{form}", _FORMAT_HELP[form]
            st.download_button(
                form.upper(), maker(form), name, MEDIA_TYPES[form], f"{key}-{form}", hint, on_click="ignore"
            )
    st.caption("Even without an id, places and times can identify a person. Look before you share.")
