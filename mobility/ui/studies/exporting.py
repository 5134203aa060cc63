"""The Export menus, which show what will be written and make a file only when its button is pressed."""

from collections.abc import Callable, Iterable
from typing import Any

import streamlit as st

from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.privacy import Letters
from mobility.figures.markup import join, tag
from mobility.figures.text import markdown
from mobility.ui.panel import panel
from mobility.ui.widgets import errors_shown, lazy_menu

MENU_WIDTH = 400
_FORMAT_HELP = {
    "pdf": "A paper figure",
    "svg": "A paper figure, with text that can be edited",
    "png": "A paper figure, at 400 dpi",
    "html": "One page that steps through it offline",
    "json": "The whole trace. Case studies can import it on another machine",
}


def export_button(study: Study, key: str, letters: Callable[[], Letters] | None = None) -> None:
    """`letters` gives those of the case's collection, so that a person has one letter in every file."""
    if popover := lazy_menu("Export", f"{key}-export", disabled=not study.scene.trace.finished):
        with popover, st.container(width=MENU_WIDTH, gap="xsmall"):
            widths = ("One column", "Two columns")
            wide = st.radio("Figure width", widths, horizontal=True, key=f"{key}-width") == widths[1]
            streets = study.scene.dataset.has_street_map and _streets(study, key, wide)
            given = letters() if letters else Letters([study.scene])
            downloads(study, _FORMAT_HELP, key, given, wide=wide, streets=streets)


def downloads(
    what: Study | Collection, formats: Iterable[str], key: str, letters: Letters, **figure: Any
) -> None:
    """A button for each format. `figure` has the options that only a figure takes."""
    from mobility.figures.exports import COLLECTION_FORMATS, MEDIA_TYPES, exported, file_stem

    keep = st.checkbox("Keep the real user id", key=f"{key}-keep")

    def maker(form: str) -> Callable[[], bytes]:
        options = {} if form in COLLECTION_FORMATS else figure
        return lambda: exported(what, form, keep_user_id=keep, letters=letters, **options)

    with st.container(horizontal=True, gap="xsmall"):
        for form in formats:
            name, hint = f"{file_stem(what)}.{form}", _FORMAT_HELP[form]
            st.download_button(
                form.upper(), maker(form), name, MEDIA_TYPES[form], f"{key}-{form}", hint, on_click="ignore"
            )
    as_written(what, None if keep else letters, key, "What will be written")
    st.caption("Even without an id, places and times can identify a person. Look before you share.")


def as_written(what: Study | Collection, letters: Letters | None, key: str, heading: str) -> None:
    """The user, the title and the notes of each case, as other people will read them."""
    studies = what.studies if isinstance(what, Collection) else (what,)

    def written(text: str, study: Study) -> str:
        return letters.in_prose(text, study.scene) if letters else text

    cases = (
        tag(
            "p",
            "",
            tag("strong", "", written(study.title, study)),
            tag("span", "soft", f" · User {letters.of(study.scene) if letters else study.scene.user}"),
            f"\n{written(study.notes, study)}".rstrip(),
        )
        for study in studies
    )
    title = tag("p", "", written(what.title, studies[0])) if isinstance(what, Collection) else None
    box = tag("div", "written", title, cases, style="max-height:10em;overflow-y:auto;white-space:pre-wrap")
    panel(tag("div", "verdict", join(tag("span", "soft", heading), box)), f"{key}-written")


def _streets(study: Study, key: str, wide: bool) -> bool:
    """The tiles are fetched now, since a download has no way to say what went wrong."""
    from mobility.figures.exports import exported
    from mobility.figures.paper.streets import TileServer

    scene = study.scene
    with errors_shown():
        label = markdown(
            f"Street tiles in a figure. This tells {TileServer.chosen().host} where the case lies"
        )
        # The key ties the answer to this case.
        if st.checkbox(label, key=f"{key}-streets-{hash((scene.dataset, scene.user, scene.time))}"):
            with st.spinner("Fetching street tiles"):
                exported(study, "svg", wide=wide, streets=True)
            return True
    return False
