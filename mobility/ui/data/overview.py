"""The Datasets tab: a dataset's map, figures and import report, with rename and delete.

The wizard's preview shows the same map and report.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from mobility.core.errors import MobilityError
from mobility.datasets import store
from mobility.datasets.model import DatasetInfo
from mobility.datasets.questions import Resolution
from mobility.datasets.report import ImportReport, set_aside_file, stored_report
from mobility.figures.dataset import DatasetStatistics, Density, density, density_map, statistics, week_chart
from mobility.figures.text import markdown
from mobility.ui import address, confirming
from mobility.ui.confirming import Removal
from mobility.ui.maps import MapSubject, show_deck
from mobility.ui.widgets import dataset_picker, errors_shown, theme

_LATER_VISITS = "Of the visits after a user's first, those"

_REMAINS = (
    "Its runs, forks, case studies, models' replies, fits and downloads remain in the workspace, "
    "and they hold its people's movements. Your own files remain too. "
    "A run's cases open again once the same data is imported."
)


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
        stored_id = _dataset_id(name)
        st.button("Rename", on_click=st.session_state.update, args=({"renaming": stored_id},), **only_stored)
        deletion = ("Delete", partial(_deletion, stored_id))
        st.button("Delete", on_click=confirming.ask, args=deletion, **only_stored)
        if renaming := st.session_state.pop("renaming", None):
            _rename(renaming)
    with errors_shown():
        _show_dataset(name)
    st.markdown("**All datasets**")
    rows = [_row(*entry) for entry in store.dataset_listing().items()]
    numbers = dict.fromkeys(("Visits", "Users", "Places"), st.column_config.TextColumn(alignment="right"))
    st.dataframe(pd.DataFrame(rows).fillna(""), hide_index=True, column_config=numbers)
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
        period = markdown(f"{summary.period_label} · {zone}")
        st.markdown(f"**{summary.kind_label.capitalize()}** · {period}")
        _show_figures(summary, figures)
        st.markdown(
            f"**Visits by weekday and local hour**, from 0 (faint) to {figures.week.max():,} (strong)"
        )
        st.html(week_chart(figures.week))
    show_report(info, report, listing.read_bytes if listing else None)


def _show_figures(summary: store.DatasetSummary, figures: DatasetStatistics) -> None:
    stays, ooh = ("–" if it is None else f"{it:.1%}" for it in (figures.stay_share, figures.ooh_share))
    modal = "The commonest number of visits for a user to have."
    metrics = [
        ("Visits", f"{summary.visits:,}", None),
        ("Users", f"{summary.users:,}", None),
        ("Places", f"{summary.places:,}", None),
        ("Visits per user", f"{figures.mean_visits:,.1f}", "The mean."),
        ("Modal visits", f"{figures.commonest_visits:,}", modal),
        ("Places per user", f"{figures.mean_places:,.1f}", "The mean number of different places."),
        ("Categories", f"{figures.categories:,}", None),
        ("Stays", stays, f"{_LATER_VISITS} to the same place as the one before. The rest are moves."),
        ("OOH", ooh, f"Out of history. {_LATER_VISITS} to a place that is new to the user."),
    ]
    for start in range(0, len(metrics), 3):
        for column, (label, value, meaning) in zip(st.columns(3), metrics[start : start + 3], strict=True):
            column.metric(label, value, help=meaning)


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
        table = pd.DataFrame(rows, columns=["Set aside", "Rows", "Where"]).map(markdown)
        st.table(table, hide_index=True, border="horizontal")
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


def _dataset_id(name: str) -> str:
    """What a dialog holds a dataset by, since its name can pass to other data. It survives a rename."""
    try:
        return store.dataset_stamp(name)
    except MobilityError:
        return f"damaged {name}"


def _deletion(stored_id: str) -> Removal | None:
    def delete(name: str) -> None:
        store.delete_dataset(name)
        address.go(dataset=store.DEMO)

    name = _name_of(stored_id)
    return loss_of(name, _REMAINS, delete) if name else None


def loss_of(name: str, consequence: str, act: Callable[[str], None]) -> Removal | None:
    """What deleting or replacing a dataset would lose, for the question that is asked first."""
    if name not in store.dataset_names():
        return None
    try:
        summary = store.dataset_summary(name)
        holds = f"It has {summary.counts_label}, from {summary.period_label}."
    except MobilityError:
        holds = "It cannot be opened."
    return Removal(f"the dataset “{name}”", f"{holds} {consequence}", _dataset_id(name), lambda: act(name))


@st.dialog("Rename the dataset")
def _rename(stored_id: str) -> None:
    name = _name_of(stored_id)
    if not name:
        st.info("It has been deleted or replaced elsewhere meanwhile. Nothing was changed here.")
        return
    with st.form("rename", border=False):
        new_name = st.text_input("New name", name, key=f"rename-{stored_id}").strip()
        st.caption(
            markdown(f"Its runs and case studies follow it. Links and scripts that name {name} do not.")
        )
        submitted = st.form_submit_button("Rename it", type="primary")
    if submitted:
        with errors_shown():
            store.rename_dataset(name, new_name)
            address.go(dataset=new_name)
            st.rerun()


def _name_of(stored_id: str) -> str | None:
    """The name of the dataset with an id. A copy made by hand shares its id, so the one on show wins."""
    names = sorted(store.dataset_names(), key=lambda name: name != address.get("dataset"))
    return next((name for name in names if _dataset_id(name) == stored_id), None)
