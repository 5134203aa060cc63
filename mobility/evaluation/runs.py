"""Stored runs, as their readers see them."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from mobility import workspace
from mobility.clock import Clock
from mobility.datasets.store import load_dataset
from mobility.errors import MobilityError
from mobility.evaluation.metrics import Metrics, efficiency_of, metrics_of, mishaps_of, new_place_recall
from mobility.evaluation.protocols import Selection
from mobility.evaluation.store import RunFile, run_files
from mobility.events import Answered
from mobility.history import Timeline
from mobility.llm import TRUNCATED
from mobility.trace import Trace

LONGEST_NAME = 80
_TRACES_AT_ONCE = 1000
_CONDUCT = (
    "Model calls: {model_calls:,} ({cached_calls:,} cached). Tokens a case: {tokens}. "
    "Repaired: {repaired:,}. Asked again: {asked_again:,}. "
    "Fell back to rules: {fell_back:,}, in {cases_with_fallback:,} of the cases. "
    "Answered without a model: {unaided:.1%}."
)


def open_timeline(name: str) -> Timeline:
    return Timeline(load_dataset(name))


@dataclass(frozen=True)
class StoredCase:
    row: int
    trace: Trace
    truth: int


class Run:
    """A run as it stood when it was opened."""

    def __init__(self, file: RunFile) -> None:
        self.file, self.id = file, file.id
        self.name, self.record, self.answered, self.to_retry = file.header()

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.label}, {self.answered:,} of {self.record.size:,} cases>"

    @property
    def label(self) -> str:
        return self.name or self.record.description

    @property
    def finished(self) -> bool:
        return self.answered == self.record.size

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """A row for each answered case, with the columns of `Outcome`. Places are numbers."""
        return self.file.outcomes()

    @cached_property
    def place_ids(self) -> list[str]:
        return self.file.place_ids()

    @property
    def cases(self) -> pd.DataFrame:
        """`outcomes` for people: places as their ids, and local times."""
        table, ids = self.outcomes, pd.Series(self.place_ids)
        times = pd.to_datetime(table["time"], unit="s", utc=True).dt.tz_convert(self.record.timezone)
        return table.assign(time=times, truth=table["truth"].map(ids), top=table["top"].map(ids))

    @property
    def metrics(self) -> Metrics:
        return metrics_of(self.outcomes)

    @property
    def selection(self) -> Selection:
        record = self.record
        return Selection(record.protocol, self.file.rows(), record.training_end, record.filters, record.notes)

    def summary(self) -> dict[str, Any]:
        """The run as one JSON value."""
        cases = self.outcomes
        return {
            "run": self.id,
            "name": self.name,
            "metrics": self.metrics,
            "cases": self.answered,
            "finished": self.finished,
            "to_retry": self.to_retry,
            "new_places@10": new_place_recall(cases),
            "efficiency": efficiency_of(cases),
            "mishaps": mishaps_of(cases),
            "verdicts": {kind: int(count) for kind, count in cases["verdict"].value_counts().items()},
            **asdict(self.record),
            "training_end": Clock(self.record.timezone).iso(self.record.training_end),
        }

    @property
    def cautions(self) -> list[str]:
        """What must be read beside the metrics, so that rules cannot pass for a model."""
        cases, said = self.outcomes, []
        mishaps, costs = mishaps_of(cases), efficiency_of(cases)
        if self.record.model:
            tokens = "not reported" if costs["tokens"] is None else f"{costs['tokens']:,.0f}"
            said.append(
                _CONDUCT.format(**mishaps, tokens=tokens, unaided=costs["answered_without_a_model"] or 0)
            )
        if mishaps["truncated_calls"]:
            said.append(f"Truncated calls: {mishaps['truncated_calls']:,}. {TRUNCATED}")
        if mishaps["failed"]:
            retry = f" Resuming the run tries {self.to_retry:,} of them again." if self.to_retry else ""
            said.append(f"Cases with no answer, counted as misses: {mishaps['failed']:,}.{retry}")
        if not self.finished:
            said.append(f"Unfinished: {self.answered:,} of {self.record.size:,} cases are answered.")
        return said

    def is_on(self, timeline: Timeline) -> bool:
        return timeline.dataset.fingerprint == self.record.fingerprint

    def require_data(self, timeline: Timeline) -> None:
        """A run knows its data by content, so it follows a renamed dataset and never a replaced one."""
        if not self.is_on(timeline):
            raise MobilityError(
                f"The run {self.id} was made on other data than {timeline.dataset.info.name!r} now holds. "
                "Its figures stand, but its cases open only on that data. Import it again, or evaluate anew."
            )

    def case(self, timeline: Timeline, user: str, time: int, place: str | None = None) -> StoredCase | None:
        """The run's own decision on a case, or None if it has none."""
        self.require_data(timeline)
        traces = self.file.traces(timeline.rows_at(user, time, place))
        if not traces:
            return None
        row, places = max(traces), len(timeline.dataset.places)
        trace = traces[row]
        answer = trace.first(Answered)
        if answer and max((*answer.ranking, *(answer.new_places or ())), default=0) >= places:
            # An imported answer can name places that the dataset lacks, and those cannot be drawn.
            shown = Answered(tuple(place for place in answer.ranking if place < places))
            trace = Trace((*trace.events[:-1], shown))
        return StoredCase(row, trace, int(timeline.dataset.place[row]))

    def predictions(self, timeline: Timeline | None = None) -> Iterator[dict[str, Any]]:
        """The lines of a predictions file. `place` is added where a user and a time could be two cases."""
        clock, ids, cases = Clock(self.record.timezone), self.place_ids, self.outcomes
        for start in range(0, len(cases), _TRACES_AT_ONCE):
            part = cases.iloc[start : start + _TRACES_AT_ONCE]
            traces = self.file.traces(part["row"].tolist())
            for row, user, time, truth in part[["row", "user", "time", "truth"]].to_numpy().tolist():
                answer = traces[row].first(Answered) or Answered(())
                line: dict[str, Any] = {"user": user, "time": clock.iso(time)}
                if not timeline or len(timeline.rows_at(user, time)) > 1:
                    line["place"] = ids[truth]
                line["ranking"] = [ids[place] for place in answer.ranking]
                if answer.probabilities is not None:
                    line["probabilities"] = list(answer.probabilities)
                if answer.new_places is not None:
                    line["new_places"] = [ids[place] for place in answer.new_places]
                yield line

    def predictions_file(self, timeline: Timeline | None = None) -> bytes:
        return "".join(f"{json.dumps(line)}\n" for line in self.predictions(timeline)).encode()

    def write_predictions(self, path: Path | str, timeline: Timeline | None = None) -> None:
        workspace.write_whole(Path(path), self.predictions_file(timeline))

    def rename(self, name: str) -> None:
        """An empty name brings back the description."""
        name = " ".join(name.split())
        if len(name) > LONGEST_NAME or not name.isprintable():
            raise MobilityError(f"A run's name is up to {LONGEST_NAME} printable characters. Choose another.")
        self.file.rename(name)
        self.name = name


def stored_runs() -> tuple[list[Run], dict[str, str]]:
    """The runs, newest first, and what is wrong with each one that cannot be read."""
    runs, unreadable = [], {}
    for file in run_files():
        try:
            runs.append(Run(file))
        except MobilityError as error:
            unreadable[file.id] = str(error)
    return sorted(runs, key=lambda run: -run.record.created), unreadable


def open_run(reference: str) -> Run:
    """A run by its id or its name."""
    return Run(_file(reference))


def delete_run(reference: str) -> None:
    """It works on a damaged run too."""
    _file(reference).delete()


def _file(reference: str) -> RunFile:
    if by_id := [f for f in run_files() if f.id == reference]:
        return by_id[0]
    named = [run for run in stored_runs()[0] if reference and run.name == reference]
    if len(named) > 1:
        ids = ", ".join(run.id for run in named)
        raise MobilityError(f"Several runs are named {reference!r}. Use one of their ids: {ids}.")
    if not named:
        raise MobilityError(f"There is no run {reference[:80]!r}. `mobility runs` lists them.")
    return named[0].file
