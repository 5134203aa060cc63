"""The Save, Edit and Export menus. What is typed is kept as a draft, so that closing one loses nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.explain.scene import Scene
from mobility.explain.studies import privacy
from mobility.explain.studies.model import LONGEST_NOTES, LONGEST_TITLE, Collection, Study, default_title
from mobility.explain.studies.privacy import Letters, Mention
from mobility.explain.studies.store import (
    FIRST_COLLECTION,
    CollectionStore,
    EditConflictError,
    collection_stores,
    collection_titled,
)
from mobility.figures.markup import tag
from mobility.figures.text import markdown
from mobility.ui import address
from mobility.ui.widgets import errors_shown, lazy_menu, panel, show_error

LAST_COLLECTION = "last_collection"  # the id of the one that this tab last saved to or looked at
FORM_WIDTH, EXPORT_WIDTH = 560, 440
QUESTIONS_IN_VIEW = 3
_FORMAT_HELP = {
    "pdf": "A paper figure",
    "svg": "A paper figure, with text that can be edited",
    "png": "A paper figure, at 400 dpi",
    "html": "One page that steps through it offline",
    "json": "The whole trace. Case studies can import it on another machine",
}


class MenuForm:
    """Fields whose values outlive their widgets, which Streamlit forgets when a menu closes.

    `stored` has each field's value for as long as nothing has been typed in it.
    """

    def __init__(self, menu: str, subject: object, stored: Mapping[str, str]) -> None:
        self._menu, self._key, self._stored = menu, f"{menu}-{hash(subject)}", stored
        self._typed: dict[str, str] = st.session_state.setdefault(f"{self._key}-draft", {})
        self._replaced: dict[str, str] = st.session_state.setdefault(f"{self._key}-replaced", {})

    def __getitem__(self, name: str) -> str:
        return self._typed.get(name, self._stored[name])

    def set(self, name: str, value: str) -> None:
        self._replaced.setdefault(name, self._stored[name])
        self._typed[name] = value

    @property
    def edits(self) -> dict[str, tuple[str, str]]:
        """For each field that was changed: what it held when typing began, and what it holds now."""
        return {name: (was, self[name]) for name, was in self._replaced.items() if was != self[name]}

    def field(self, name: str) -> dict[str, Any]:
        return address.bound(f"{self._key}-{name}", self[name], lambda value: self.set(name, value))

    def title_and_notes(self) -> None:
        st.text_input("Title", max_chars=LONGEST_TITLE, **self.field("title"))
        st.text_area("Notes", max_chars=LONGEST_NOTES, **self.field("notes"))

    def preview(self, scene: Scene, letters: Letters) -> None:
        study = Study(scene, self["title"], self["notes"])
        _as_written(study, letters, self._menu, "On slides and in exports")

    def submit(self, label: str, store: Callable[[], None]) -> None:
        """Draw a button that calls `store` and closes the menu, or shows why storing failed."""

        def clicked() -> None:
            for name in self._stored:  # a field's last edit can arrive with the click
                if (value := st.session_state.get(f"{self._key}-{name}", self[name])) != self[name]:
                    self.set(name, value)
            try:
                store()
            except MobilityError as error:
                st.session_state[f"{self._key}-problem"] = error
                if isinstance(error, EditConflictError):  # once it has been seen, it may be replaced
                    self._replaced.update(error.theirs)
            else:
                self._typed.clear()
                self._replaced.clear()
                st.session_state[self._menu] = False

        st.button(label, key=f"{self._key}-submit", type="primary", on_click=clicked)
        if problem := st.session_state.pop(f"{self._key}-problem", None):
            show_error(problem)
            for text in problem.theirs.values() if isinstance(problem, EditConflictError) else ():
                st.code(text, language=None, wrap_lines=True, height=90)


def save_and_export(scene: Scene, key: str) -> None:
    study = Study(scene, default_title(scene))
    save_menu(study, key)
    export_menu(study, key)


def save_menu(study: Study, key: str) -> None:
    """Draw the Save menu, which adds a case to a collection."""
    key, scene = f"{key}-save", study.scene
    if done := st.session_state.pop(f"{key}-done", ""):  # a fragment's callback may not draw
        st.toast(markdown(f"Saved in {done}, on the Case studies page."))
    if not (menu := lazy_menu("Save", key, disabled=not scene.trace.finished)):
        return
    stores = {store.id: store for store in collection_stores() if not store.problem}
    titles = {store.id: store.title for store in stores.values()} or {"": FIRST_COLLECTION}
    usual = next(each for each in (st.session_state.get(LAST_COLLECTION), *titles) if each in titles)
    defaults = {"title": study.title, "notes": study.notes, "into": usual, "new": ""}
    form = MenuForm(key, (scene.dataset.name, scene.user, scene.time, study.title), defaults)

    def chosen() -> str:
        return form["into"] if form["into"] in titles else usual

    def save() -> None:
        checked = Study.of(scene, form["title"].strip() or study.title, form["notes"])
        new, store = form["new"].strip(), stores.get(chosen())
        if new or store is None or store not in collection_stores():
            store = collection_titled(new or titles[chosen()])
        address.next_visit("studies", collection=store.id, case=store.add(checked))
        st.session_state[LAST_COLLECTION] = store.id
        st.session_state[f"{key}-done"] = store.title

    with menu, st.container(width=FORM_WIDTH, gap="xsmall"):
        form.title_and_notes()
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            address.choice("Collection", f"{key}-into", titles, chosen(), lambda new: form.set("into", new))
            st.text_input(
                "Or start a new one", max_chars=LONGEST_TITLE, placeholder="Name", **form.field("new")
            )
        form.submit("Save case", save)
        joined = stores[chosen()].readable() if chosen() and not form["new"].strip() else ()
        form.preview(scene, Letters([*(other.scene for other in joined), scene]))


def edit_menu(store: CollectionStore, case: str, study: Study, letters: Callable[[], Letters]) -> None:
    if menu := lazy_menu("Edit", "edit"):
        form = MenuForm("edit", case, {"title": study.title, "notes": study.notes})
        with menu, st.container(width=FORM_WIDTH, gap="xsmall"):
            form.title_and_notes()
            form.submit("Save changes", lambda: store.edit(case, form.edits))
            form.preview(study.scene, letters())


def export_menu(
    study: Study, key: str, letters: Callable[[], Letters] | None = None, beside: Scene | None = None
) -> None:
    """Draw the Export menu. `letters` gives the collection's, and `beside` is a second method's scene."""
    label = "Export both" if beside else "Export"
    if not (menu := lazy_menu(label, f"{key}-export", disabled=not study.scene.trace.finished)):
        return
    from mobility.figures.exports import under_two_methods  # Explore opens sooner without it

    scene = study.scene
    with menu, st.container(width=EXPORT_WIDTH, gap="xsmall"), errors_shown():
        own_title = "" if study.title == default_title(scene) else study.title
        form = MenuForm(f"{key}-export", (scene.user, scene.time, study.title), {"title": own_title})
        title = st.text_input(
            "Title",
            max_chars=LONGEST_TITLE,
            placeholder="A title, if you want one",
            label_visibility="collapsed",
            **form.field("title"),
        ).strip()
        study = replace(study, title=title or default_title(scene))
        with st.container(horizontal=True):
            wide = st.checkbox("Two columns wide", key=f"{key}-wide")
            reason = bool(scene.last_reasoned_step) and st.checkbox("The model's reason", key=f"{key}-reason")
        streets = scene.dataset.has_street_map and _streets(study, key, wide)
        what = under_two_methods(study, beside) if beside else study
        given = letters() if letters else Letters([scene])
        export_buttons(
            what, _FORMAT_HELP, key, given, titled=bool(title), wide=wide, reason=reason, streets=streets
        )


def _streets(study: Study, key: str, wide: bool) -> bool:
    """Ask about street tiles, and fetch them now, since a download cannot say what went wrong."""
    from mobility.figures.exports import exported
    from mobility.figures.paper.streets import TileServer

    scene = study.scene
    with errors_shown():
        label = f"Street tiles in a figure. This tells {TileServer.chosen().host} where the case lies"
        # The key ties the answer to this case.
        if st.checkbox(markdown(label), key=f"{key}-streets-{hash((scene.dataset, scene.user, scene.time))}"):
            with st.spinner("Fetching street tiles"):
                exported(study, "svg", keep_user_id=True, wide=wide, streets=True)
            return True
    return False


def export_buttons(
    what: Study | Collection, formats: Iterable[str], key: str, letters: Letters, **figure: Any
) -> None:
    """Draw a button for each format, which makes its file when pressed. `figure` has figures' options."""
    from mobility.figures.exports import COLLECTION_FORMATS, MEDIA_TYPES, exported, file_stem

    keep = st.checkbox("Keep the real user id", key=f"{key}-keep")
    mentions = [] if keep else letters.mentions(Collection.of(what))
    ask_about_ids(mentions, key)
    waiting = bool(privacy.unanswered(mentions))

    with st.container(horizontal=True, gap="xsmall"):
        for form in formats:
            options = {} if form in COLLECTION_FORMATS else figure
            st.download_button(
                form.upper(),
                partial(exported, what, form, keep_user_id=keep, letters=letters, **options),
                file_name=f"{file_stem(what)}.{form}",
                mime=MEDIA_TYPES[form],
                key=f"{key}-{form}",
                help=_FORMAT_HELP[form],
                on_click="ignore",
                disabled=waiting,
            )
    _as_written(what, None if keep else letters, key, "What will be written")
    st.caption("Even without an id, places and times can identify a person. Look before you share.")


def ask_about_ids(mentions: Sequence[Mention], key: str, in_view: int = QUESTIONS_IN_VIEW) -> None:
    """Ask of each mention whether it is an id. Answers are stored at once, and can be changed."""
    if not mentions:
        return
    answers = privacy.stored_answers()
    st.markdown("**Is the marked text a person's id?** An id becomes a letter.")
    with st.container(
        height=62 * in_view if len(mentions) > in_view else "content", gap="xsmall", border=False
    ):
        for mention in mentions:
            _question(mention, answers.get(mention.key), f"{key}-id-{mention.key}")
    if len(left := privacy.unanswered(mentions)) > 1:
        store = address.reporting(privacy.store_answers)
        with st.container(horizontal=True, gap="xsmall"):
            for label, answer in ((f"Yes to the {len(left)} left", True), ("No to them all", False)):
                st.button(label, f"{key}-ids-{answer}", on_click=store, args=(dict.fromkeys(left, answer),))


def _question(mention: Mention, answer: bool | None, key: str) -> None:
    shown = None if answer is None else "Yes" if answer else "No"
    before, written, after = map(markdown, mention)
    gaps = [" " if text.isspace() else "" for text in (mention.before[-1:], mention.after[:1])]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        st.markdown(f"{before}{gaps[0]}:orange-background[**{written}**]{gaps[1]}{after}", width="stretch")
        st.segmented_control(
            f"Is this {written} an id?",
            ("Yes", "No"),
            required=True,
            label_visibility="collapsed",
            wrap=False,
            **address.bound(key, shown, lambda new: privacy.store_answers({mention: new == "Yes"})),
        )


def _as_written(what: Study | Collection, letters: Letters | None, key: str, heading: str) -> None:
    """Show each case's user, title and notes as other people will read them."""
    collection, is_an_id = Collection.of(what), privacy.as_answered(otherwise=False)

    def written(text: str, study: Study) -> str:
        return letters.in_prose(text, study.scene, is_an_id) if letters else text

    parts = [tag("p", "", written(what.title, what.studies[0]))] if isinstance(what, Collection) else []
    for study in collection.studies:
        user = letters.of(study.scene) if letters else study.scene.user
        title = tag("strong", "", written(study.title, study)), tag("span", "soft", f" · User {user}")
        parts.append(tag("p", "", title, f"\n{written(study.notes, study)}".rstrip()))
    # Its height is fixed. A menu that opens upwards would otherwise move its button as the notes grow.
    box = tag("div", "written", parts, style="height:6em;overflow-y:auto;white-space:pre-wrap")
    panel(tag("div", "verdict", tag("span", "soft", heading), box), f"{key}-written")
