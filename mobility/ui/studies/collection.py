"""A collection: its cases in order, and the chosen one on its map."""

from functools import partial

import streamlit as st

from mobility.explain.studies.model import Study
from mobility.explain.studies.store import CollectionStore, ListedCase
from mobility.figures.caption import heading, ranks
from mobility.figures.frame import SceneLayout
from mobility.figures.legend import legend
from mobility.figures.markup import join, tag
from mobility.figures.step_panel import step_list
from mobility.figures.text import markdown
from mobility.figures.verdict_panel import verdict_bar
from mobility.ui import address, confirming
from mobility.ui.panel import panel
from mobility.ui.scene_map import draw_map
from mobility.ui.studies.exploring import explore_saved
from mobility.ui.studies.exporting import export_button
from mobility.ui.studies.map_subject import subject_of
from mobility.ui.studies.opened import OpenCollection, open_case
from mobility.ui.studies.saving import MENU_WIDTH, MenuForm
from mobility.ui.widgets import errors_shown, lazy_menu

MAP_HEIGHT = 360


def collection_tab(opened: OpenCollection) -> None:
    store, entries = opened.store, opened.entries
    if not entries:
        st.info("This collection is empty. Press Save under a case in Explore, or look in Suggestions.")
        return
    entry = opened.entry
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
        _case(opened, store.study(entry.id))


def _case(opened: OpenCollection, study: Study) -> None:
    scene, steps = study.scene, len(study.scene.steps)
    at = steps - 1 if (asked := address.get_step(steps)) is None else asked
    with st.container(horizontal=True, gap="xsmall"):
        with st.container():
            panel(heading(study), "study-heading")
        if isinstance(opened.store, CollectionStore):
            _edit_menu(opened, opened.store, study)
        export_button(study, "study", lambda: opened.letters)
        if st.button("Open in Explore", help="See this trace on its dataset, to fork it or ask why."):
            address.reporting(explore_saved)(study)
    subject = subject_of(scene, opened.store.readable)
    left, right = st.columns([11, 9])
    with left:
        panel(legend(draw_map(SceneLayout(scene), subject, at, "study", True, MAP_HEIGHT)), "study-legend")
    with right:
        beside = join(verdict_bar(scene, True), step_list(scene, at, True))
        panel(beside, "study-steps", address.go_to_step, height=MAP_HEIGHT + 52)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        for name, to in (("Back", at - 1), ("Next", at + 1)):
            st.button(name, disabled=not 0 <= to < steps, on_click=address.go_to_step, args=(to,))
        with st.container():
            notes = tag("div", "", study.notes, style="white-space:pre-wrap")
            panel(join(tag("div", "soft", f"Step {at + 1} of {steps}"), notes), "study-notes")
    panel(ranks(scene, at, True), "study-ranks", address.go_to_step)


def _arranging(store: CollectionStore, entries: list[ListedCase], entry: ListedCase) -> None:
    def move(by: int) -> None:
        with errors_shown():
            store.move(entry.id, by)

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


def _edit_menu(opened: OpenCollection, store: CollectionStore, study: Study) -> None:
    case = opened.entry.id
    if menu := lazy_menu("Edit", "edit"):
        form = MenuForm("edit", case, {"title": study.title, "notes": study.notes})
        with menu, st.container(width=MENU_WIDTH, gap="xsmall"):
            form.words()
            form.submit("Save changes", lambda: store.edit(case, form["title"], form["notes"]))
            form.preview(study.scene, opened.letters)
