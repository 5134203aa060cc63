"""What Compare's tabs share: the runs on show, their select boxes, and a tab's figures and downloads."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import Any, TypeVar

import pandas as pd
import streamlit as st

from mobility.core.table import Table
from mobility.core.wording import counted
from mobility.evaluation.analysis.tables import runs_caption
from mobility.evaluation.runs.catalogue import compare, stored_runs
from mobility.evaluation.runs.comparison import Comparison, on_shared_cases
from mobility.evaluation.runs.difficulty import stored_difficulty
from mobility.evaluation.runs.record import Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.impairment import MOST_IMPAIRED
from mobility.evaluation.scoring.intervals import Estimate, estimates_of
from mobility.evaluation.scoring.strata import with_difficulty
from mobility.figures import palette
from mobility.figures.markup import Content
from mobility.figures.result_charts import styled
from mobility.figures.tables import as_latex
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.methods.registry import IMPORTED, SIMPLE_BASELINES
from mobility.ui import address, links, methods
from mobility.ui.widgets import panel

T = TypeVar("T")
Stamp = tuple[Hashable, ...]


def stamp(run: Run) -> Stamp:
    """A key for caches, which changes whenever anything that is shown of the run does."""
    record = run.record
    facts = (record.dataset, record.prices, record.audit, record.rules_run, record.order_matters)
    return str(run.file.path), record.created, run.name, run.done, run.to_retry, *facts


@st.cache_resource(max_entries=48, show_spinner=False)
def _same_run(stamp: Stamp, _run: Run) -> Run:
    """The first `Run` that was opened with this stamp. Streamlit leaves `_run` out of the cache's key."""
    return _run


def current_runs() -> tuple[list[Run], dict[str, str]]:
    """The stored runs, and why any cannot be read. An unchanged run keeps its cases loaded."""
    runs, unreadable = stored_runs()
    return [_same_run(stamp(run), run) for run in runs], unreadable


def label_of(run: Run) -> str:
    """A run's label, marked so that a user's method or a predictions file never passes for ours."""
    if run.record.method == IMPORTED:
        return f"{run.label} · imported"
    if methods.named(run.record.method).origin in ("user", "stored"):
        return f"{run.label} · yours"
    return run.label


def labels_of(runs: Sequence[Run]) -> dict[str, str]:
    """A label for each run's id. Runs that would read alike also say what sets them apart."""
    said: dict[str, tuple[str, ...]] = {run.id: (label_of(run),) for run in runs}
    for details in zip(*(_details(run.record) for run in runs), strict=True):
        values = defaultdict(set)  # of this detail, among the runs that still read alike
        for run, (value, _) in zip(runs, details, strict=True):
            values[said[run.id]].add(value)
        for run, (_, words) in zip(runs, details, strict=True):
            if len(values[said[run.id]]) > 1:
                said[run.id] += (words,)
    return {key: f"{label} ({', '.join(more)})" if more else label for key, (label, *more) in said.items()}


def _details(record: Record) -> list[tuple[Hashable, str]]:
    """What can tell two runs apart, in the order to try: a value, and the words for it."""
    return [
        (record.dataset, record.dataset),
        (record.protocol, record.protocol),
        (record.size, counted(record.size, "case")),
        (record.version, f"version {record.version}"),
        (record.code, f"code as of {started(record)}"),
        (started(record), f"started {started(record)}"),
        (record.id, record.id[-6:]),
    ]


def started(record: Record) -> str:
    return f"{datetime.fromtimestamp(record.created):%d %b %H:%M}".lstrip("0")


class Results:
    """The chosen runs, their baselines, and whatever has been worked out from them.

    Every browser that shows these runs shares one, so it must hold nothing private.
    """

    def __init__(
        self, chosen: Sequence[Run], baselines: Sequence[Run], difficulty: pd.DataFrame | None
    ) -> None:
        self.chosen, self.difficulty = chosen, difficulty
        self.runs = list({run.id: run for run in (*chosen, *baselines)}.values())
        self.labels = labels_of(self.runs)
        coloured = [run.id for run in chosen if run.record.method not in SIMPLE_BASELINES]
        self._colours = dict(zip(coloured, palette.SERIES, strict=False))
        self._kept: dict[Hashable, Any] = {}

    def colour(self, run: Run) -> str:
        return self._colours.get(run.id, palette.BASELINE)

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """The result of `make`, which is called only the first time for each key."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """By id, each run's cases, cut to those that all the runs have."""
        shared = on_shared_cases([run.outcomes for run in self.runs])
        return {
            run.id: with_difficulty(cases, self.difficulty)
            for run, cases in zip(self.runs, shared, strict=True)
        }

    @property
    def shared(self) -> pd.DataFrame:
        return self.tables[self.runs[0].id]

    @cached_property
    def estimates(self) -> dict[str, dict[str, dict[str, Estimate]]]:
        return {run_id: estimates_of(cases) for run_id, cases in self.tables.items()}

    def sentence(self, paired: Comparison, metric: str) -> str:
        """Who leads, in words. Two runs of one name are called by the page's labels, not by their ids."""
        words = paired.sentence(metric)
        for run in (paired.first, paired.second):
            words = words.replace(run.id, self.labels[run.id])
        return words

    def comparison(self, first: Run, second: Run) -> Comparison:
        return self.kept((stamp(first), stamp(second)), lambda: compare(first, second, self.difficulty))


@dataclass(frozen=True)
class TabContext:
    """What a tab is drawn from."""

    shown: Results
    stored: list[Run]  # every run on this dataset
    timeline: Timeline
    metric: str


@st.cache_resource(max_entries=6, show_spinner=False)
def _shown(stamps: Stamp, _make: Callable[[], Results]) -> Results:
    return _make()


def showing(chosen: Sequence[Run], baselines: Sequence[Run]) -> Results:
    """The `Results` of these runs. It is the same object for as long as none of them changes."""
    difficulty = stored_difficulty(chosen[0].record)
    stamps = (tuple(map(stamp, chosen)), tuple(map(stamp, baselines)), difficulty is None)
    return _shown(stamps, lambda: Results(chosen, baselines, difficulty))


def pick_run(title: str, name: str, runs: Sequence[Run], clears: Iterable[str] = (), **options: Any) -> Run:
    """Draw a select box of runs. If the address names one that has gone, `clears` are removed from it."""
    by_id = {run.id: run for run in runs}
    if address.get(name) not in ("", *by_id):
        if address.get(name) not in (run.id for run in current_runs()[0]):
            st.toast("The run that was open is no longer here, so another is shown.", duration="long")
        address.go(**dict.fromkeys(clears))
    return by_id[address.select(title, name, labels_of(list(by_id.values())), clears=clears, **options)]


def pick_optional(
    title: str, name: str, labels: Mapping[str, str], clears: Iterable[str] = (), **options: Any
) -> str:
    """Draw a select box whose first option is its default, which stays out of the address."""
    default = next(iter(labels))
    chosen = address.get(name) if address.get(name) in labels else default

    def changed(new: str) -> None:
        address.go(**dict.fromkeys(clears), **{name: None if new == default else new})

    address.choice(title, name, labels, chosen, changed, **options)
    return chosen


def show(key: str, *content: Content) -> None:
    """Show charts and tables. Each call mounts a component, which is slow, so a tab makes few."""
    panel(styled(content), key, on_link=links.follow)


def downloads(tables: Mapping[str, Table], runs: Sequence[Run] = (), about: str = "") -> None:
    """Offer each table as CSV and LaTeX, by its file's name. The caption is `about`, and names the runs."""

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


def warnings_on(shown: Results, run: Run) -> None:
    """Show what must stand beside a run's figures: its doubts, and any cases that were not its own work."""
    label = shown.labels.get(run.id, run.label)
    for doubt in run.doubts:
        st.warning(markdown(f"{label}: {doubt}"))
    if run.impaired:
        found = shown.kept(("impairment", stamp(run)), run.impairment)
        say = st.warning if found.share > MOST_IMPAIRED else st.caption
        say(markdown(f"{label}: {found.sentence}"))
