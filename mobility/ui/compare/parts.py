"""Charts and tables whose bars and cells lead to their cases."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from mobility.evaluation.analysis.impairment import MOST_IMPAIRED
from mobility.evaluation.analysis.tables import Table
from mobility.evaluation.runs.run import Run
from mobility.figures.text import markdown
from mobility.ui.compare.results import Results, stamp
from mobility.ui.widgets import pick_by_id

VIEW = "view"  # the open tab's name, in the URL and in the session
FOCUS = "cases-focus"
FILTERS = {"stratum": "all", "loss": None, "user": None, "km": 0.0, "confidence": (0.0, 1.0), "other": None}
_ROW_HEIGHT = 32


def heading(title: str, explanation: str) -> None:
    with st.container(gap=None):
        st.markdown(f"##### {markdown(title)}", anchors=False)
        st.caption(markdown(explanation))


def impairment_notice(shown: Results, run: Run) -> None:
    """What must stand beside a run's figures if any case failed, fell back or had a prompt cut."""
    if run.impaired:
        found = shown.kept(("impairment", stamp(run)), run.impairment)
        words = markdown(f"{shown.labels.get(run.id, run.label)}: {found.sentence}")
        st.warning(words) if found.share > MOST_IMPAIRED else st.caption(words)


def lead_to_cases(run: Run, stratum: str = "all", only: tuple[str, pd.DataFrame] | None = None) -> None:
    """Open the case browser. `only` narrows it to some cases, and says which. For use in a callback."""
    for name, value in {**FILTERS, "run": run.id, "stratum": stratum}.items():
        st.session_state[f"cases-{name}"] = value
    st.session_state[FOCUS] = only and (only[0], only[1]["row"].to_numpy())
    st.query_params[VIEW] = "Cases"


def chart(figure: go.Figure, key: str, on_pick: Callable[..., None], alt: str) -> None:
    """`on_pick` gets the parts of the clicked mark's key, with digits as numbers."""
    turn = f"{key}-turn"

    def picked() -> None:
        points = st.session_state[f"{key}-{st.session_state.get(turn, 0)}"]["selection"]["points"]
        st.session_state[turn] = st.session_state.get(turn, 0) + 1  # a new key forgets the selection
        if marks := [point["customdata"] for point in points if point.get("customdata")]:
            name = marks[0]["0"] if isinstance(marks[0], dict) else marks[0][0]
            on_pick(*(int(part) if part.isdigit() else part for part in str(name).split(":")))

    st.plotly_chart(
        figure,
        key=f"{key}-{st.session_state.get(turn, 0)}",
        on_select=picked,
        selection_mode="points",
        config={"displayModeBar": False},
        alt=alt,
    )


def table(shown: Table, key: str, on_pick: Callable[[int, str], None] | None = None) -> None:
    """A table with its downloads. `on_pick` gets the clicked cell's row and column."""

    def picked() -> None:
        for row, column in st.session_state[key]["selection"]["cells"]:
            if on_pick:
                on_pick(row, column)

    grid(shown, key, picked if on_pick else "ignore")
    with st.container(horizontal=True, horizontal_alignment="right", gap="small"):
        for label, content, suffix in (("CSV", shown.csv, "csv"), ("LaTeX", shown.latex, "tex")):
            download(label, content, f"{key}.{suffix}", size="small")


def grid(shown: Table, key: str, on_select: Any, height: Any = "content") -> Any:
    frame = shown.frame()
    formats = {
        name: st.column_config.NumberColumn(format=_format(name, cells))
        for name, cells in zip(shown.headers, zip(*shown.rows, strict=True), strict=False)
        if not any(isinstance(cell, str) for cell in cells)
    }
    return st.dataframe(
        frame.astype(dict.fromkeys(formats, float)),
        key=key,
        on_select=on_select,
        selection_mode="single-cell",
        hide_index=True,
        column_config=formats,
        placeholder="–",
        height=height,
        row_height=_ROW_HEIGHT,
    )


def download(label: str, content: Callable[[], bytes], name: str, **options: Any) -> None:
    st.download_button(label, content, name, key=f"download-{name}", on_click="ignore", **options)


def pick_run(label: str, runs: Sequence[Run], labels: dict[str, str], key: str, default: int = 0) -> Run:
    by_id = {run.id: run for run in runs}
    if st.session_state.get(key) not in by_id:
        st.session_state[key] = runs[default].id
    return by_id[pick_by_id(label, {each: labels[each] for each in by_id}, key)]


def remembered(key: str) -> dict[str, Any]:
    """For a widget whose value outlives its tab, and a visit to Explore."""
    return {"key": key, "persist_state": "session"}


def _format(name: str, cells: Sequence[Any]) -> str:
    if name == "Tokens" or not any(isinstance(cell, float) for cell in cells):
        return "%,.0f"
    return "%.2f" if name.endswith(("km", "(km)", "calls", "a case")) else "%.3f"
