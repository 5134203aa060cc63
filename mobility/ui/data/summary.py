"""A dataset's map and the account of its import, shown for stored datasets and for previews."""

from collections.abc import Callable

import pandas as pd
import streamlit as st

from mobility.datasets.model import DatasetInfo
from mobility.datasets.report import ImportReport
from mobility.figures.dataset_map import Density, density_map
from mobility.figures.text import markdown
from mobility.ui.data.labels import respelled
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
    st.caption(found.caption() + " Orange dots lie outside every polygon." * bool(outside))


def show_report(info: DatasetInfo, report: ImportReport | None, listing: Callable[[], bytes] | None) -> None:
    """What was kept and set aside, what the import assumed, and whom to cite."""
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
    if info.notes:
        st.markdown("\n".join(f"- {markdown(respelled(note))}" for note in info.notes))
    if info.credit:
        st.caption(markdown(info.credit))
