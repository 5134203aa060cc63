"""Stored runs, as their readers see them."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from mobility.core import workspace
from mobility.core.clock import Clock
from mobility.core.errors import MobilityError
from mobility.core.wording import counted, first_few
from mobility.datasets.store import current_name, load_dataset
from mobility.evaluation.outcomes import served_models
from mobility.evaluation.protocols import Selection
from mobility.evaluation.runs.contribution import contribution_of
from mobility.evaluation.runs.record import IMPORTED, TIME_HIDDEN
from mobility.evaluation.runs.store import RunFile, run_files
from mobility.evaluation.scoring.impairment import Impairment, cause_of, impaired_by_kind, impaired_share
from mobility.evaluation.scoring.intervals import metrics_with_intervals
from mobility.evaluation.scoring.metrics import (
    ERRORS,
    Metrics,
    efficiency_of,
    errors_of,
    new_place_recall,
    total,
)
from mobility.evaluation.scoring.stages import stages_of
from mobility.history import Timeline
from mobility.history.case import RANKING_LENGTH
from mobility.history.frames import place_frame
from mobility.llm.chats import chat_of
from mobility.llm.prices import Prices, money
from mobility.methods.registry import METHODS
from mobility.tracing.events import Answered, ModelCalled, ToolCalled
from mobility.tracing.trace import Trace

LONGEST_NAME = 80
_TRACES_AT_ONCE = 1000
_TRACES_READ_FOR_A_CAUSE = 20
_TRACES_READ_FOR_A_FUNNEL = 100
# A predictions file does not say how its answers were reached.
_UNKNOWN_OF_A_FILE = (
    "gated",
    "tool_calls",
    "tokens",
    "seconds",
    *(name for name in ERRORS if name != "failed"),
)
_CONDUCT = (
    "Model calls: {model_calls:,} ({cached_calls:,} cached). Tokens a case: {tokens}. {cost}"
    "Repaired: {repaired:,}. Asked again: {asked_again:,}. "
    "Fell back to rules: {fell_back:,}, in {cases_with_fallback:,} of the cases. "
    "Answered without a model: {unaided:.1%}."
)
_NEVER_SEEN = (
    "The method was never seen to call the model, so its calls, tokens and cost are unknown. "
    "If it has a client of its own, give that `model.endpoint` as its address."
)


def _asked_or_tried(cases: pd.DataFrame) -> bool:
    """Whether any case called the model or tried to, or every one had a fast path's reason not to."""
    tried = (
        cases["model_calls"].any() or cases["fell_back"].any() or (cases["verdict"] == "model_failed").any()
    )
    return bool(tried or cases["gated"].all())


@dataclass(frozen=True)
class StoredCase:
    row: int
    trace: Trace
    truth: int


class Run:
    """A run as it stood when it was opened.

    Attributes:
        id: What `open_run` takes.
        name: The name that it was given, if any.
        record: What was run, on which cases.
        done, failed, impaired, to_retry: Counts of cases.
    """

    def __init__(self, file: RunFile) -> None:
        self.file, self.id = file, file.id
        self.name, record, self.done, self.failed, self.impaired, self.to_retry = file.header()
        self.record = replace(record, dataset=current_name(record.fingerprint, record.dataset))

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.label}, {self.answered:,} of {self.record.size:,} cases>"

    @property
    def label(self) -> str:
        """Its name, or else a description. Whatever it is named, a figure for the harder task says so."""
        unsaid = self.name and self.record.hide_time and TIME_HIDDEN not in self.name
        return f"{self.name} · {TIME_HIDDEN}" if unsaid else self.name or self.record.description

    @property
    def answered(self) -> int:
        """How many cases have an answer."""
        return self.done - self.failed

    @property
    def impaired_share(self) -> float | None:
        """The share of cases that failed, fell back to the rules or had a prompt cut."""
        return self.impaired / self.done if self.done else None

    @property
    def finished(self) -> bool:
        """Whether every case is done."""
        return self.done == self.record.size

    @cached_property
    def outcomes(self) -> pd.DataFrame:
        """A row for each case that is done, with the columns of `Outcome` and `cost`. Places are numbers."""
        cases, record = self.file.outcomes(), self.record
        prompt, output = cases["tokens"] - cases["output_tokens"], cases["output_tokens"]
        cases["cost"] = (
            record.prices.cost(prompt, output, cases["cached_tokens"], cases["cache_write_tokens"])
            if record.prices
            else np.nan
        )
        if record.method == IMPORTED:
            cases[list(_UNKNOWN_OF_A_FILE)] = np.nan
        if record.is_recorded:
            cases["seconds"] = np.nan
        if record.model and record.method not in METHODS and not _asked_or_tried(cases):
            cases[["model_calls", "tokens", "cost"]] = np.nan  # its client may have an address of its own
        if record.method == IMPORTED or record.depth < RANKING_LENGTH:
            cases["depth"] = record.depth
        return cases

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

    @cached_property
    def place_ids(self) -> list[str]:
        """The id of each place, by its number."""
        return self.file.place_ids()

    @property
    def cases(self) -> pd.DataFrame:
        """A row for each case that is done, with places as their ids and times local.

        Among the columns are `user`, `time`, `truth`, the `top` answer and its error in `km`, the truth's
        `rank` (missing if it is absent) and `rank_STAGE` for each stage, the `verdict`, the strata `ih`,
        `fast` and `stay`, `tool_calls`, `model_calls`, `tokens`, `cost` and `seconds`.
        """
        table, ids = self.outcomes, pd.Series(self.place_ids)
        times = pd.to_datetime(table["time"], unit="s", utc=True).dt.tz_convert(self.record.timezone)
        ranks = {name: table[name].where(table[name] > 0) for name in table if "rank" in name.split("_")}
        places = {name: table[name].map(ids) for name in ("truth", "top", "last_place")}
        return table.assign(time=times, **places, **ranks)

    def impairment(self, cases: pd.DataFrame | None = None) -> Impairment:
        """How many of the run's cases, or of these `cases`, are not the method's own work, and why."""
        cases = self.outcomes if cases is None else cases
        rows = {kind: cases["row"].to_numpy()[among] for kind, among in impaired_by_kind(cases).items()}
        kind = max(rows, key=lambda kind: len(rows[kind]))
        sample = rows[kind][:: len(rows[kind]) // _TRACES_READ_FOR_A_CAUSE + 1]
        cause = cause_of(kind, self.file.traces(sample).values()) if len(sample) else ""
        failed, fell_back, prompt_cut = map(len, rows.values())
        return Impairment(len(cases), impaired_share(cases) or 0.0, failed, fell_back, prompt_cut, cause)

    @property
    def used_a_model(self) -> bool:
        """Whether a model was chosen for it, or its method called one with its own client."""
        return bool(self.record.model or self.outcomes["model_calls"].sum())

    @property
    def under_rules(self) -> "Run | None":
        """The finished run of the same method, with the same options and cases, and no model."""
        named = self.record.rules_run
        # Format 1 did not name it, but there a run's code was the same with and without a model.
        plain = replace(self.record, model=None, provenance=None, descriptions="")
        for file in run_files():
            if named and file.id != named:
                continue
            with suppress(MobilityError):
                other = Run(file)
                if other.finished and (
                    named or replace(other.record, descriptions="").is_same_request(plain)
                ):
                    return other
        return None

    @property
    def served(self) -> list[str]:
        """The names of the models that answered, as their replies gave them."""
        return sorted({name for names in served_models(self.outcomes).values() for name in names})

    @property
    def adaptations(self) -> dict[str, int]:
        """Each way in which the client changed how it asks, to suit the server, with its count of cases."""
        counts = self.outcomes["adapted"].value_counts().drop("", errors="ignore")
        return {how: int(count) for how, count in counts.items()}

    @cached_property
    def metrics(self) -> Metrics:
        """By stratum, such as "all" or "ooh": "n", and each metric, such as "acc@1", as a fraction.

        Each has its 95% interval beside it, as "acc@1_low" and "acc@1_high".
        """
        return metrics_with_intervals(self.outcomes)

    @property
    def selection(self) -> Selection:
        """Its cases as rows of the dataset, and when training ends."""
        record = self.record
        return Selection(
            record.protocol, self.file.rows(), record.training_end, record.filters, record.notes, record.split
        )

    @cached_property
    def funnel(self) -> dict[str, str | None]:
        """The tools that retrieved or filtered candidates in a sample of the cases, with their roles."""
        rows = self.outcomes["row"].to_numpy()
        traces = self.file.traces(rows[:: len(rows) // _TRACES_READ_FOR_A_FUNNEL + 1]).values()
        calls = (call for trace in traces for call in trace.all(ToolCalled))
        return {call.tool: call.role for call in calls if call.role in ("retrieve", "filter")}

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

    @property
    def doubts(self) -> list[str]:
        """Why its figures may be wrong. They are said wherever the figures appear."""
        record, said = self.record, []
        if record.audit == "failed":
            said.append("It failed the leak audit, so its figures may rest on the future.")
        if record.audit == "not repeatable":
            said.append("The audit found that it does not give the same answers twice.")
        if files := [PurePath(path).name for path in record.outside_files]:
            said.append(f"It read files that the audit cannot check: {first_few(files)}.")
        if record.in_process:
            said.append(
                "It ran outside a worker, so the files that it read are unknown, and its globals may have "
                "carried an earlier run into this one."
            )
        if record.is_recorded:
            said.append(
                "It is a recorded demonstration: a large model answered blind, on the synthetic demo city. "
                "Its figures measure nothing."
            )
        if record.mixed:
            said.append(f"Its replies are a mix from more than one model: {first_few(record.mixed)}.")
        if record.order_matters:
            said.append(
                "Its answers depend on the cases that it was asked before, or on unseeded chance, so they "
                "can differ with the number of workers, and after a resume."
            )
        return said

    @property
    def cautions(self) -> list[str]:
        """What must be read beside the metrics, so that rules cannot pass for a model."""
        cases, said = self.outcomes, self.doubts
        errors, costs = errors_of(cases), efficiency_of(cases)
        if self.record.model and cases["model_calls"].isna().any():
            said.append(_NEVER_SEEN)
        elif self.used_a_model:
            tokens = "not reported" if costs["tokens"] is None else f"{costs['tokens']:,.0f}"
            spent, unaided = total(cases["cost"]), costs["answered_without_a_model"] or 0
            cost = f"Cost in all, at your prices: {money(spent)}. " if spent is not None and self.done else ""
            said.append(_CONDUCT.format(**errors, tokens=tokens, cost=cost, unaided=unaided))
        if self.served:
            said.append(f"Answered by {first_few(self.served)}.")
        if calls := self.record.outside_cases[0]:
            said.append(
                f"While it was loaded or fitted, it made {counted(calls, 'more call')}, "
                f"of {self.record.outside_cases[1]:,} tokens."
            )
        said += [
            f"To suit the server, the client asked with {how}, in {counted(count, 'case')}."
            for how, count in self.adaptations.items()
        ]
        if hand_set := int(cases["hand_set"].sum()):
            said.append(f"Cases with too little history for a fit, left to hand-set weights: {hand_set:,}.")
        if self.failed:
            retry = f" Resuming the run tries {self.to_retry:,} of them again." if self.to_retry else ""
            said.append(f"Cases with no answer, counted as misses: {self.failed:,}.{retry}")
        if (self.record.provenance or {}).get("chose_its_cases"):
            said.append("The file chose its own cases. To compare it with others, score it on a protocol's.")
        if self.record.depth < RANKING_LENGTH:
            places = counted(self.record.depth, "place")
            who = "The file" if self.record.method == IMPORTED else "The method"
            said.append(f"{who} gives {places} a case, so metrics that look further down are unknown.")
        if not self.finished:
            said.append(f"Unfinished: {self.done:,} of {self.record.size:,} cases are done.")
        return said

    def is_on(self, timeline: Timeline) -> bool:
        """Whether `timeline` holds the data that the run was made on."""
        return timeline.dataset.fingerprint == self.record.fingerprint

    def require_data(self, timeline: Timeline) -> None:
        """Raise unless it `is_on` the `timeline`: it follows a renamed dataset, and never a replaced one."""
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
        cases = self.outcomes[["user", "time", "truth"]].itertuples(index=False)
        for (user, time, truth), (_, trace) in zip(cases, self._traces(), strict=True):
            answer = trace.first(Answered) or Answered(())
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
        """`predictions` as JSON Lines. `timeline` is as for that."""
        return "".join(f"{json.dumps(line)}\n" for line in self.predictions(timeline)).encode()

    def write_predictions(self, path: Path | str, timeline: Timeline | None = None) -> None:
        """Write a predictions file to `path`. With no `timeline`, every line names the true "place"."""
        workspace.write_whole(Path(path), self.predictions_file(timeline))

    def rankings(self) -> pd.DataFrame:
        """A row for each place in each answer, with the place's `name`, `category`, `lat` and `lon`.

        The other columns are the case's `row` in `cases`, `user`, `time`, `rank`, `place`, `probability` and
        `is_truth`. Names and positions are missing if the dataset is no longer in the workspace.
        """
        ranked = [
            (row, rank + 1, self.place_ids[place], answer.probabilities and answer.probabilities[rank])
            for row, trace in self._traces()
            if (answer := trace.first(Answered))
            for rank, place in enumerate(answer.ranking)
        ]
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
        clock = Clock(self.record.timezone)
        cases = self.outcomes[["user", "time", "rank", "truth"]].to_numpy().tolist()
        for (user, time, rank, true_place), (_, trace) in zip(cases, self._traces(), strict=True):
            truth = self.place_ids[true_place]
            about = {"user": user, "time": clock.iso(time), "split": self.record.split, "rank": rank or None}
            for call in trace.all(ModelCalled):
                handles = {
                    f"P{number}": self.place_ids[place] for number, place in enumerate(call.handles, 1)
                }
                its_handle = next((handle for handle, place in handles.items() if place == truth), None)
                answer = {"handles": handles, "truth": truth, "truth_handle": its_handle}
                yield chat_of(call) | {"metadata": {**about, "purpose": call.purpose, **answer}}

    def write_chats(self, path: Path | str) -> None:
        """Write `chats` to `path`, as JSON Lines."""
        workspace.write_whole(Path(path), "".join(f"{json.dumps(chat)}\n" for chat in self.chats()).encode())

    def _traces(self) -> Iterator[tuple[int, Trace]]:
        rows = self.outcomes["row"].tolist()
        for start in range(0, len(rows), _TRACES_AT_ONCE):
            traces = self.file.traces(part := rows[start : start + _TRACES_AT_ONCE])
            yield from ((row, traces[row]) for row in part)

    def rename(self, name: str) -> None:
        """Give the run a `name`. An empty one brings back the description.

        Another run on the same cases gives the name up, and is called "NAME (earlier)".
        """
        name = " ".join(name.split())
        if len(name) > LONGEST_NAME or not name.isprintable():
            raise MobilityError(f"A run's name is up to {LONGEST_NAME} printable characters. Choose another.")
        for file in run_files() if name else ():
            with suppress(MobilityError):  # a damaged run has no name to give up
                other = Run(file)
                if other.name == name and other.record.cases == self.record.cases and other.id != self.id:
                    file.rename(f"{name} (earlier)")
        self.file.rename(name)
        self.name = name

    def set_prices(self, input: float | None, output: float | None, cached: float | None = None) -> None:
        """From now on, cost the run at these prices for a million `input`, `output` and `cached` tokens."""
        self.file.update(prices=(prices := Prices.of(input, cached, output)))
        self.record = replace(self.record, prices=prices)
        vars(self).pop("outcomes", None)
