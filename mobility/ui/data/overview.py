"""The Datasets tab: each dataset in figures, with rename and delete."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from mobility.core.errors import MobilityError
from mobility.datasets import store
from mobility.datasets.report import set_aside_file, stored_report
from mobility.datasets.statistics import DatasetStatistics, statistics
from mobility.figures.dataset import Density, density, week_chart
from mobility.figures.text import markdown
from mobility.ui import address, confirming
from mobility.ui.data import stored
from mobility.ui.data.summary import show_map, show_report
from mobility.ui.maps import MapSubject
from mobility.ui.widgets import dataset_picker, errors_shown

_LATER_VISITS = "Of the visits after a user's first, those"


@st.cache_resource(max_entries=16, show_spinner="Loading the dataset")
def _figures(name: str, stamp: str) -> tuple[store.DatasetSummary, DatasetStatistics, Density, MapSubject]:
    dataset = store.load_dataset(name)
    return store.summarise(dataset), statistics(dataset), density(dataset), MapSubject.of(dataset)


def show_datasets() -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = dataset_picker(width=260)
        if st.button("Open in Explore", type="primary"):
            address.open_page("explore", dataset=name)
        built_in = "The demo is built in." if name == store.DEMO else None
        only_stored: dict[str, Any] = {"disabled": bool(built_in), "help": built_in}
        stored_id = stored.dataset_id(name)
        st.button("Rename", on_click=st.session_state.update, args=({"renaming": stored_id},), **only_stored)
        deletion = ("Delete", partial(stored.deletion, stored_id))
        st.button("Delete", on_click=confirming.ask, args=deletion, **only_stored)
        if renaming := st.session_state.pop("renaming", None):
            stored.rename(renaming)
    with errors_shown():
        _show_dataset(name)
    st.markdown("**All datasets**")
    rows = [_row(*entry) for entry in store.dataset_listing().items()]
    st.dataframe(pd.DataFrame(rows).fillna(""), hide_index=True, column_config=_NUMBERS_RIGHT)
    if len(rows) == 1:
        st.caption(
            "Only the demo is here. Add your own data under Import, or a public dataset under Download."
        )


def _show_dataset(name: str) -> None:
    stamp = store.dataset_stamp(name)
    summary, figures, found, subject = _figures(name, stamp)
    info, report, listing = summary.info, stored_report(name), set_aside_file(name)
    left, right = st.columns([6, 5], gap="medium")
    with left:
        show_map(subject, found, report, 480, f"density-{name}-{stamp}")
    with right:
        zone = "the place and dates are withheld" if info.nominal_dates else info.timezone
        st.markdown(
            f"**{summary.kind_label.capitalize()}** · " + markdown(f"{summary.period_label} · {zone}")
        )
        _show_figures(summary, figures)
        st.markdown("**Visits by weekday and local hour**")
        st.plotly_chart(week_chart(figures.week, 215), config={"displayModeBar": False})
    show_report(info, report, listing.read_bytes if listing else None)


def _show_figures(summary: store.DatasetSummary, figures: DatasetStatistics) -> None:
    stays, ooh = (
        f"{share:.1%}" if share is not None else "–" for share in (figures.stay_share, figures.ooh_share)
    )
    metrics = [
        ("Visits", f"{summary.visits:,}", None),
        ("Users", f"{summary.users:,}", None),
        ("Places", f"{summary.places:,}", None),
        ("Visits per user", f"{figures.mean_visits:,.1f}", "The mean."),
        (
            "Modal visits",
            f"{figures.commonest_visits:,}",
            "The commonest number of visits for a user to have.",
        ),
        ("Places per user", f"{figures.mean_places:,.1f}", "The mean number of different places."),
        ("Categories", f"{figures.categories:,}", None),
        ("Stays", stays, f"{_LATER_VISITS} to the same place as the one before. The rest are moves."),
        ("OOH", ooh, f"Out of history. {_LATER_VISITS} to a place that is new to the user."),
    ]
    for start in range(0, len(metrics), 3):
        for column, (label, value, meaning) in zip(st.columns(3), metrics[start : start + 3], strict=True):
            column.metric(label, value, help=meaning)


_NUMBERS_RIGHT = {
    name: st.column_config.TextColumn(alignment="right") for name in ("Visits", "Users", "Places")
}


def _row(name: str, summary: store.DatasetSummary | MobilityError) -> dict[str, str]:
    if isinstance(summary, MobilityError):
        return {"Name": name, "Kind": "cannot be opened"}
    counts = {"Visits": f"{summary.visits:,}", "Users": f"{summary.users:,}", "Places": f"{summary.places:,}"}
    return {
        "Name": name,
        "Kind": summary.kind_label,
        **counts,
        "Time zone": summary.info.timezone,
        "Period": summary.period_label,
    }
