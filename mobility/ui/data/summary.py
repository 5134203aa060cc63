"""A dataset's map and the account of its import, shown for stored datasets and for previews."""

from collections.abc import Callable, Sequence

import pandas as pd
import streamlit as st

from mobility.datasets.model import DatasetInfo
from mobility.datasets.questions import Resolution
from mobility.datasets.report import ImportReport
from mobility.figures.dataset import Density, density_map
from mobility.figures.text import markdown
from mobility.ui.maps import MapSubject, show_deck
from mobility.ui.widgets import theme


def show_map(subject: MapSubject, found: Density, report: ImportReport | None, height: int, key: str) -> None:
    outside = report.outside if report else []
    show_deck(
        subject,
        lambda tiles: density_map(found, (480, height), theme(), tiles=tiles, outside=outside),
        key=key,
        height=height,
        alt=f"Map. {found.caption()}",
    )
    st.caption(f"{found.caption()} Orange dots lie outside every polygon." if outside else found.caption())


def show_report(
    info: DatasetInfo,
    report: ImportReport | None,
    listing: Callable[[], bytes] | None,
    choose: Callable[[Resolution], None] | None = None,
) -> None:
    """What was kept and set aside, what the import assumed, and whom to cite.

    With `choose`, which a preview gives, each note has buttons that read the files another way.
    """
    if report:
        st.markdown(markdown(report.sentence()))
    if report and report.set_aside:
        rows = [(entry.reason, f"{entry.rows:,}", entry.first_lines) for entry in report.set_aside]
        st.table(
            pd.DataFrame(rows, columns=["Set aside", "Rows", "Where"]).map(markdown),
            hide_index=True,
            border="horizontal",
        )
    if listing:
        label, file = "Download the rows set aside", f"{info.name}-set-aside.csv"
        st.download_button(label, listing, file, "text/csv", on_click="ignore", icon=":material/download:")
    if choose and report:
        with st.container(gap="xsmall"):
            for at, note in enumerate(report.all_notes()):
                with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                    st.markdown(markdown(note.text), width="content")
                    show_answers(note.answers, choose, f"note-{at}")
    elif info.notes:
        st.markdown("\n".join(f"- {markdown(note)}" for note in info.notes))
    if info.credit:
        st.caption(markdown(info.credit))


def show_answers(answers: Sequence[Resolution], choose: Callable[[Resolution], None], key: str) -> None:
    """A button for each answer, or a pointer to its control where the user has to supply a value."""
    if not answers:
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        for at, answer in enumerate(answers):
            if answer.is_complete:
                label = markdown(answer.case[0].upper() + answer.case[1:])
                st.button(label, key=f"{key}-{at}", on_click=choose, args=(answer,))
        for answer in answers:
            if not answer.is_complete:
                st.caption(markdown(answer.sentence("set")), width="content")
