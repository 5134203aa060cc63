"""The runs on show. What is worked out from them is kept until one of them changes."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any, TypeVar

import pandas as pd
import streamlit as st

from mobility.core.wording import counted
from mobility.evaluation.analysis.comparison import Comparison, compare, on_shared_cases
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.evaluation.runs.difficulty import stored_difficulty
from mobility.evaluation.runs.record import IMPORTED, Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.intervals import Estimate, estimates_of
from mobility.evaluation.scoring.strata import with_difficulty
from mobility.figures import palette
from mobility.history import Timeline
from mobility.methods.registry import SIMPLE_BASELINES
from mobility.ui import methods

T = TypeVar("T")
Stamp = tuple[Hashable, ...]


def stamp(run: Run) -> Stamp:
    """Changes whenever anything that is shown of a run does."""
    record = run.record
    facts = (record.dataset, record.prices, record.audit, record.rules_run, record.order_matters)
    return str(run.file.path), record.created, run.name, run.done, run.to_retry, *facts


@st.cache_resource(max_entries=48, show_spinner=False)
def _same_run(stamp: Stamp, _run: Run) -> Run:
    return _run


def current_runs() -> tuple[list[Run], dict[str, str]]:
    """`stored_runs`. An unchanged run is the same object as before, and so has its cases loaded."""
    runs, unreadable = stored_runs()
    return [_same_run(stamp(run), run) for run in runs], unreadable


def label_of(run: Run) -> str:
    """A user's method, loaded or not, and a file of predictions never pass for ours."""
    if run.record.method == IMPORTED:
        return f"{run.label} · imported"
    return (
        f"{run.label} · yours" if methods.named(run.record.method).origin in ("user", "stored") else run.label
    )


def labels_of(runs: Sequence[Run]) -> dict[str, str]:
    """A label for each run's id. Runs that would read alike also say what sets them apart."""
    said: dict[str, tuple[str, ...]] = {run.id: (label_of(run),) for run in runs}
    for differs, words in _DIFFERENCES:
        alike = defaultdict(set)
        for run in runs:
            alike[said[run.id]].add(differs(run.record))
        said |= {run.id: (*said[run.id], words(run.record)) for run in runs if len(alike[said[run.id]]) > 1}
    return {held: label + f" ({', '.join(more)})" * bool(more) for held, (label, *more) in said.items()}


def started(record: Record) -> str:
    return f"{datetime.fromtimestamp(record.created):%d %b %H:%M}".lstrip("0")


_DIFFERENCES: tuple[tuple[Callable[[Record], Hashable], Callable[[Record], str]], ...] = (
    (attrgetter("dataset"), attrgetter("dataset")),
    (attrgetter("protocol"), attrgetter("protocol")),
    (attrgetter("size"), lambda record: counted(record.size, "case")),
    (attrgetter("version"), lambda record: f"version {record.version}"),
    (attrgetter("code"), lambda record: f"code as of {started(record)}"),
    (started, lambda record: f"started {started(record)}"),
    (attrgetter("id"), lambda record: record.id[-6:]),
)


class Results:
    """The chosen runs and then their baselines. All tabs share it, so it holds nothing private."""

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
        """Who leads. Where it names two like runs by their ids, they get the labels that the page uses."""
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
    difficulty = stored_difficulty(chosen[0].record)
    stamps = (tuple(map(stamp, chosen)), tuple(map(stamp, baselines)), difficulty is None)
    return _shown(stamps, lambda: Results(chosen, baselines, difficulty))
