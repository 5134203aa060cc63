"""A tab's figures on the page and as downloads, with what must be said beside them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from mobility.core.table import Table
from mobility.evaluation.analysis.captions import runs_caption
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.impairment import MOST_IMPAIRED
from mobility.figures.markup import Content
from mobility.figures.result_charts import styled
from mobility.figures.tables import as_latex
from mobility.figures.text import markdown
from mobility.ui.compare import links
from mobility.ui.compare.results import Results, labels_of, stamp
from mobility.ui.widgets import panel


def show(key: str, *content: Content) -> None:
    """Markup from `figures.result_charts`. Each call mounts a component, so a tab makes few."""
    panel(styled(content), key, on_link=links.follow)


def downloads(tables: Mapping[str, Table], runs: Sequence[Run] = (), about: str = "") -> None:
    """Each table as CSV and LaTeX, by the name of its file. Each says what it holds, and of which runs."""

    def written(name: str, form: str) -> bytes:
        labels = labels_of(runs)
        caption = f"{about} {runs_caption({labels[run.id]: run for run in runs})}".strip()
        table = tables[name].captioned(caption)
        return table.csv() if form == "csv" else as_latex(table, name)

    with st.container(horizontal=True, horizontal_alignment="right", gap="small"):
        for name in tables:
            which = f"{name.replace('-', ' ').capitalize()}: " if len(tables) > 1 else ""
            download(f"{which}CSV", partial(written, name, "csv"), f"{name}.csv", size="small")
            download("LaTeX", partial(written, name, "tex"), f"{name}.tex", size="small")


def download(label: str, content: Callable[[], bytes], name: str, **options: Any) -> None:
    st.download_button(label, content, name, key=f"download-{name}", on_click="ignore", **options)


def impairment_notice(shown: Results, run: Run) -> None:
    """What must stand beside a run's figures if any case failed, fell back or had a prompt cut."""
    if run.impaired:
        found = shown.kept(("impairment", stamp(run)), run.impairment)
        words = markdown(f"{shown.labels.get(run.id, run.label)}: {found.sentence}")
        st.warning(words) if found.share > MOST_IMPAIRED else st.caption(words)
