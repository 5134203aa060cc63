"""A stored run's results: its cases and metrics, and what must be read beside them."""

from dataclasses import replace
from functools import cached_property
from pathlib import PurePath

import numpy as np
import pandas as pd

from mobility.core.wording import counted, first_few
from mobility.datasets.store import current_name
from mobility.evaluation.outcomes import served_models
from mobility.evaluation.protocols import Selection
from mobility.evaluation.runs.record import TIME_HIDDEN
from mobility.evaluation.runs.store import RunFile
from mobility.evaluation.scoring.impairment import Impairment, cause_of, impaired_by_kind, impaired_share
from mobility.evaluation.scoring.intervals import metrics_with_intervals
from mobility.evaluation.scoring.metrics import (
    ERRORS,
    Metrics,
    asked_the_model,
    efficiency_of,
    errors_of,
    total,
)
from mobility.history.case import RANKING_LENGTH
from mobility.llm.prices import money
from mobility.methods.registry import IMPORTED, METHODS
from mobility.tracing.events import ModelCalled, ToolCalled

_TRACES_READ_FOR_A_CAUSE = 20
_TRACES_READ_FOR_A_FUNNEL = 100
# A predictions file does not say how its answers were reached.
_UNKNOWN_OF_A_FILE = ["gated", "tool_calls", "tokens", "seconds", *(ERRORS.keys() - {"failed"})]
NOTHING_REWORDED = "No prompt held the text that was to be reworded, so nothing changed. Check its spelling."
_NEVER_SEEN = (
    "The method was never seen to call the model, so its calls, tokens and cost are unknown. "
    "If it has a client of its own, give that `model.endpoint` as its address."
)


class RunResults:
    """The figures of a run, read from its file. `Run` adds what can be done with one."""

    def __init__(self, file: RunFile) -> None:
        self.file, self.id = file, file.id
        self.name, record, self.done, self.failed, self.impaired, self.to_retry = file.header()
        self.record = replace(record, dataset=current_name(record.fingerprint, record.dataset))

    def __repr__(self) -> str:
        return f"<Run {self.id}: {self.label}, {self.answered:,} of {self.record.size:,} cases>"

    @property
    def label(self) -> str:
        """Its name, or else a description. If the target time was hidden, it always says so."""
        if self.name and self.record.hide_time and TIME_HIDDEN not in self.name:
            return f"{self.name} · {TIME_HIDDEN}"
        return self.name or self.record.description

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
        cases["cost"] = np.nan
        if prices := record.prices:
            prompt, output = cases["tokens"] - cases["output_tokens"], cases["output_tokens"]
            cases["cost"] = prices.cost(prompt, output, cases["cached_tokens"], cases["cache_write_tokens"])
        if record.method == IMPORTED:
            cases[_UNKNOWN_OF_A_FILE] = np.nan
        if record.is_recorded:
            cases["seconds"] = np.nan
        is_users_with_a_model = record.model and record.method not in METHODS
        if is_users_with_a_model and not asked_the_model(cases).any() and not cases["gated"].all():
            cases[["model_calls", "tokens", "cost"]] = np.nan  # its client may have an address of its own
        if record.method == IMPORTED or record.depth < RANKING_LENGTH:
            cases["depth"] = record.depth
        return cases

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
        counts = {kind: len(rows[kind]) for kind in rows}
        return Impairment(cases=len(cases), share=impaired_share(cases) or 0.0, cause=cause, **counts)

    @property
    def used_a_model(self) -> bool:
        """Whether a model was chosen for it, or its method called one with its own client."""
        return bool(self.record.model or self.outcomes["model_calls"].sum())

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
        rows, filters = self.file.rows(), record.filters
        return Selection(record.protocol, rows, record.training_end, filters, record.notes, record.split)

    @cached_property
    def funnel(self) -> dict[str, str | None]:
        """The tools that retrieved or filtered candidates in a sample of the cases, with their roles."""
        rows = self.outcomes["row"].to_numpy()
        traces = self.file.traces(rows[:: len(rows) // _TRACES_READ_FOR_A_FUNNEL + 1]).values()
        calls = (call for trace in traces for call in trace.all(ToolCalled))
        return {call.tool: call.role for call in calls if call.role in ("retrieve", "filter")}

    @cached_property
    def reworded_nothing(self) -> bool:
        """Whether it was to reword its prompts, and none of them held the text."""
        if not (self.record.provenance or {}).get("reword"):
            return False
        asked = self.outcomes["row"][self.outcomes["model_calls"] > 0].tolist()
        traces = (self.file.traces([row])[row] for row in asked)
        return bool(asked) and not any(call.reworded for trace in traces for call in trace.all(ModelCalled))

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
        if self.reworded_nothing:
            said.append(NOTHING_REWORDED)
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
        if self.record.model and cases["model_calls"].isna().any():
            said.append(_NEVER_SEEN)
        elif self.used_a_model:
            said.append(_use_of_the_model(cases))
        if self.served:
            said.append(f"Answered by {first_few(self.served)}.")
        calls, tokens = self.record.outside_cases
        if calls:
            more = f"{counted(calls, 'more call')}, of {tokens:,} tokens"
            said.append(f"While it was loaded or fitted, it made {more}.")
        for how, count in self.adaptations.items():
            said.append(f"To suit the server, the client asked with {how}, in {counted(count, 'case')}.")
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


def _use_of_the_model(cases: pd.DataFrame) -> str:
    """How much the model was used, and how often its replies had to be put right."""
    errors, costs, spent = errors_of(cases), efficiency_of(cases), total(cases["cost"])
    tokens = "not reported" if costs["tokens"] is None else f"{costs['tokens']:,.0f}"
    cost = f"Cost in all, at your prices: {money(spent)}. " if spent is not None and len(cases) else ""
    return (
        f"Model calls: {errors['model_calls']:,} ({errors['cached_calls']:,} cached). "
        f"Tokens a case: {tokens}. {cost}"
        f"Repaired: {errors['repaired']:,}. Asked again: {errors['asked_again']:,}. "
        f"Fell back to rules: {errors['fell_back']:,}, in {errors['cases_with_fallback']:,} of the cases. "
        f"Answered without a model: {costs['answered_without_a_model'] or 0:.1%}."
    )
