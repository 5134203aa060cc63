"""A stored run as a user gets it: its results, with ways to export, open and name it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mobility.core import workspace
from mobility.core.clock import Clock
from mobility.core.errors import MobilityError
from mobility.datasets.store import current_name, load_dataset
from mobility.evaluation.runs.contribution import contribution_of
from mobility.evaluation.runs.results import RunResults
from mobility.evaluation.runs.store import RunFile, run_files
from mobility.evaluation.scoring.metrics import efficiency_of, errors_of, new_place_recall, stages_of
from mobility.history import Timeline
from mobility.history.frames import place_frame
from mobility.llm.chats import chat_of
from mobility.llm.prices import Prices
from mobility.tracing.events import Answered, ModelCalled
from mobility.tracing.trace import Trace

LONGEST_NAME = 80
_TRACES_AT_ONCE = 1000


@dataclass(frozen=True)
class StoredCase:
    """One case of a run: its row in the dataset, the stored trace, and the true place."""

    row: int
    trace: Trace
    truth: int


class Run(RunResults):
    """A run as it stood when it was opened.

    Attributes:
        id: What `open_run` takes.
        name: The name that it was given, if any.
        record: What was run, on which cases.
        done, failed, impaired, to_retry: Counts of cases.
    """

    @cached_property
    def before_calibration(self) -> "Run":
        """The same run scored on the controller's order, for its `metrics` and for `compare`.

        Only ranks are kept for that stage, so distances and wrong top answers are unknown.
        """
        cases, view = self.outcomes, Run(self.file)
        rank = cases["decided_rank"].fillna(cases["rank"]).astype(np.int64)
        view.name = f"{self.label}, before calibration"
        view.outcomes = cases.assign(rank=rank, top=cases["truth"].where(rank == 1, -1), km=np.nan)
        return view

    @property
    def under_rules(self) -> "Run | None":
        """The finished run of the same method, with the same options and cases, and no model."""
        # Format 1 did not name it, but there a run's code was the same with and without a model.
        plain = replace(self.record, model=None, provenance=None, descriptions="")
        named = self.record.rules_run
        for other in _readable(file for file in run_files() if not named or file.id == named):
            if other.finished and (named or replace(other.record, descriptions="").is_same_request(plain)):
                return other
        return None

    def summary(self) -> dict[str, Any]:
        """The run as one JSON value."""
        added = contribution_of(self) if self.used_a_model else None
        cases, record = self.outcomes, asdict(self.record)
        del record["inputs"]
        return {
            "run": self.id,
            "name": self.name,
            "metrics": self.metrics,
            "cases": self.done,
            "answered": self.answered,
            "impaired": asdict(self.impairment()),
            "adapted": self.adaptations,
            "hand_set": int(cases["hand_set"].sum()),
            "finished": self.finished,
            "to_retry": self.to_retry,
            "new_places@10": new_place_recall(cases),
            "efficiency": efficiency_of(cases),
            **({"controller": added.summary(), "model_adds": added.details()} if added else {}),
            "served": self.served,
            "stages": [stage.summary() for stage in stages_of(cases)],
            "tokens": added.tokens if added else None,
            "cost": added.cost if added else None,
            "mishaps": errors_of(cases),
            "verdicts": {kind: int(count) for kind, count in cases["verdict"].value_counts().items()},
            "outside_files": self.record.outside_files,
            **record,
            "training_end": Clock(self.record.timezone).iso(self.record.training_end),
        }

    def is_on(self, timeline: Timeline) -> bool:
        """Whether `timeline` holds the data that the run was made on."""
        return timeline.dataset.fingerprint == self.record.fingerprint

    def require_data(self, timeline: Timeline) -> None:
        """Raise unless it `is_on` the `timeline`. A renamed dataset will do, and a replaced one will not."""
        if not self.is_on(timeline):
            raise MobilityError(
                f"The run {self.id} was made on other data than {timeline.dataset.info.name!r} now holds. "
                "Its figures stand, but its cases open only on that data. Import it again, or evaluate anew."
            )

    def case(self, timeline: Timeline, user: str, time: int, place: str | None = None) -> StoredCase | None:
        """The run's own decision on a case, or None if it has none.

        Args:
            timeline: The run's data.
            user, time: The case, with its time in seconds since 1970.
            place: Picks among several visits at that time.
        """
        self.require_data(timeline)
        traces = self.file.traces(timeline.rows_at(user, time, place), timeline)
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
        """The lines of a predictions file. Given the `timeline`, "place" is only where it is needed."""
        clock, ids = Clock(self.record.timezone), self.place_ids
        for case, trace in self._cases_with_traces():
            answer = trace.first(Answered) or Answered(())
            line: dict[str, Any] = {"user": case.user, "time": clock.iso(case.time)}
            if not timeline or len(timeline.rows_at(case.user, case.time)) > 1:
                line["place"] = ids[case.truth]
            line["ranking"] = [ids[place] for place in answer.ranking]
            if answer.probabilities is not None:
                line["probabilities"] = list(answer.probabilities)
            if answer.new_places is not None:
                line["new_places"] = [ids[place] for place in answer.new_places]
            yield line

    def predictions_file(self, timeline: Timeline | None = None) -> bytes:
        """`predictions` as JSON Lines. `timeline` is as for that."""
        return _json_lines(self.predictions(timeline))

    def write_predictions(self, path: Path | str, timeline: Timeline | None = None) -> None:
        """Write a predictions file to `path`. With no `timeline`, every line names the true "place"."""
        workspace.write_whole(Path(path).expanduser(), self.predictions_file(timeline))

    def rankings(self) -> pd.DataFrame:
        """A row for each place in each answer, with the place's `name`, `category`, `lat` and `lon`.

        The other columns are the case's `row` in `cases`, `user`, `time`, `rank`, `place`, `probability` and
        `is_truth`. Names and positions are missing if the dataset is no longer in the workspace.
        """
        ranked = []
        for case, trace in self._cases_with_traces():
            answer = trace.first(Answered) or Answered(())
            for at, place in enumerate(answer.ranking):
                probability = answer.probabilities[at] if answer.probabilities else None
                ranked.append((case.row, at + 1, self.place_ids[place], probability))
        table = pd.DataFrame(ranked, columns=["row", "rank", "place", "probability"])
        table = table.astype({"row": int, "place": object, "probability": float})
        table = self.cases[["row", "user", "time", "truth"]].merge(table).join(self.places(), "place")
        table["is_truth"] = table.pop("truth") == table["place"]
        return table

    def places(self) -> pd.DataFrame:
        """Each place's `name`, `category`, `lat` and `lon`, by id. It is empty if the dataset has gone."""
        with suppress(MobilityError):
            dataset = load_dataset(current_name(self.record.fingerprint, self.record.dataset))
            if dataset.fingerprint == self.record.fingerprint:
                return place_frame(Timeline(dataset).whole().places).set_index("place")
        return pd.DataFrame(columns=["name", "category", "lat", "lon"], index=pd.Index([], dtype=object))

    def chats(self) -> Iterator[dict[str, Any]]:
        """Each request to the model with its reply, as Chat Completions `messages` and `tools`.

        `metadata` has the case's `user`, `time` and `split`, and the request's `purpose`. `handles` gives the
        id of each place that the prompt calls P1, P2 and so on. `truth` is the id of the right answer,
        `truth_handle` its handle if the prompt has one for it, and `rank` where the case's answer put it.
        """
        if not self.used_a_model:
            raise MobilityError(f"The run {self.id} used no model, so it has no prompts or replies.")
        clock, ids = Clock(self.record.timezone), self.place_ids
        for case, trace in self._cases_with_traces():
            for call in trace.all(ModelCalled):
                handles = {f"P{number}": ids[place] for number, place in enumerate(call.handles, 1)}
                truth = ids[case.truth]
                metadata = {
                    "user": case.user,
                    "time": clock.iso(case.time),
                    "split": self.record.split,
                    "rank": case.rank or None,
                    "purpose": call.purpose,
                    "handles": handles,
                    "truth": truth,
                    "truth_handle": next((handle for handle in handles if handles[handle] == truth), None),
                }
                yield chat_of(call) | {"metadata": metadata}

    def write_chats(self, path: Path | str) -> None:
        """Write `chats` to `path`, as JSON Lines."""
        workspace.write_whole(Path(path).expanduser(), _json_lines(self.chats()))

    def _cases_with_traces(self) -> Iterator[tuple[Any, Trace]]:
        cases = list(self.outcomes[["row", "user", "time", "truth", "rank"]].itertuples(index=False))
        for start in range(0, len(cases), _TRACES_AT_ONCE):
            some: list[Any] = cases[start : start + _TRACES_AT_ONCE]
            traces = self.file.traces(case.row for case in some)
            for case in some:
                yield case, traces[case.row]

    def rename(self, name: str) -> None:
        """Give the run a `name`. An empty one brings back the description.

        Another run on the same cases gives the name up, and is called "NAME (earlier)".
        """
        name = " ".join(name.split())
        if len(name) > LONGEST_NAME or not name.isprintable():
            raise MobilityError(f"A run's name is up to {LONGEST_NAME} printable characters. Choose another.")
        if name:
            for other in _readable(run_files()):
                if other.name == name and other.record.cases == self.record.cases and other.id != self.id:
                    other.file.rename(f"{name} (earlier)")
        self.file.rename(name)
        self.name = name

    def set_prices(self, input: float | None, output: float | None, cached: float | None = None) -> None:
        """From now on, cost the run at these prices for a million `input`, `output` and `cached` tokens."""
        prices = Prices.of(input, cached, output)
        self.file.update(prices=prices)
        self.record = replace(self.record, prices=prices)
        vars(self).pop("outcomes", None)  # which holds each case's cost


def _readable(files: Iterable[RunFile]) -> Iterator[Run]:
    for file in files:
        with suppress(MobilityError):
            yield Run(file)


def _json_lines(values: Iterable[Any]) -> bytes:
    return "".join(f"{json.dumps(value)}\n" for value in values).encode()
