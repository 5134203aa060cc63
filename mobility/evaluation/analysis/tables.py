"""The tables that the command line, Compare and notebooks show of runs, and their captions."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import pandas as pd

from mobility.core.table import Column, Table, Value
from mobility.core.wording import counted
from mobility.evaluation.audit import Control
from mobility.evaluation.runs.comparison import Comparison
from mobility.evaluation.runs.record import Record
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.intervals import Estimate
from mobility.evaluation.scoring.metrics import (
    ERRORS,
    METRICS,
    efficiency_of,
    errors_of,
    mean,
    metrics_of,
    total,
)
from mobility.evaluation.scoring.strata import LABELS, members
from mobility.llm.prices import money
from mobility.methods.registry import IMPORTED, stored_method

METRIC_COLUMNS = [Column(title, ".2f" if name == "distance_km" else "") for name, title in METRICS.items()]
NO_LLM = "no LLM"
STRATUM_MEANINGS = {
    "ih": "IH: the user had been to the true place before. OOH: they had not.",
    "fast": "Fast: the user has one usual place at this weekday and hour. Hard: they do not.",
}


def strata_table(cases: pd.DataFrame) -> Table:
    """One run's metrics, with a row for each stratum."""
    impaired, among = impairment.impaired(cases), members(cases)
    rows = [
        (LABELS[stratum], row["n"], *map(row.get, METRICS), mean(impaired[among[stratum]]))
        for stratum, row in metrics_of(cases).items()
    ]
    return Table(("Cases", "n", *METRIC_COLUMNS, impairment.column()), rows)


def runs_table(runs: dict[str, tuple[pd.DataFrame, dict[str, Estimate]]], metric: str) -> Table:
    """Several runs' metrics, with one metric's interval. `runs` has each label's cases and estimates."""
    rows = []
    for label, (cases, found) in runs.items():
        values, (_, _, low, high) = [found[name].value for name in METRICS], found[metric]
        rows.append((label, len(cases), *values, low, high, impairment.impaired_share(cases)))
    bounds = (f"{METRICS[metric]} low", f"{METRICS[metric]} high")
    return Table(("Run", "n", *METRIC_COLUMNS, *bounds, impairment.column()), rows)


def listing_of(run: Run) -> dict[str, Any]:
    """What a list of runs says of one. `tokens` is its total."""
    record, cases = run.record, run.outcomes
    tokens = total(cases["tokens"]) if record.model else None
    return {
        "run": run.id,
        "name": run.label,
        "dataset": record.dataset,
        "protocol": record.protocol,
        "answered": run.answered,
        "cases": record.size,
        "impaired": run.impaired_share,
        "acc@1": mean(cases["rank"] == 1),
        "tokens": None if tokens is None else int(tokens),
        "started": datetime.fromtimestamp(record.created).astimezone().isoformat(timespec="seconds"),
    }


def listing_table(runs: Sequence[Run]) -> Table:
    rows = []
    for run in runs:
        listed = listing_of(run)
        started = listed["started"][:16].replace("T", " ")
        what = [listed[name] for name in ("run", "name", "dataset", "protocol")]
        rows.append(
            [*what, answered_in_words(run), listed["acc@1"], listed["tokens"], started, listed["impaired"]]
        )
    columns = ("Run", "Name", "Dataset", "Protocol", "Answered", "Acc@1", "Tokens", "Started")
    table = Table((*columns, Column("Impaired", ".1%", shown="unless empty")), rows)
    return table.with_columns(table.shown_columns())


def answered_in_words(run: Run) -> str:
    size = run.record.size
    return f"{size:,}" if run.answered == size else f"{run.answered:,} of {size:,}"


def filters_table(record: Record) -> Table:
    """What each filter of a run's protocol left, and what it dropped."""
    befores = (record.filters[0], *record.filters[:-1])
    rows = [
        (f.name, f.rows, f.users, f.places, was.rows - f.rows, was.users - f.users, was.places - f.places)
        for was, f in zip(befores, record.filters, strict=True)
    ]
    return Table(
        ("Filter", "Rows", "Users", "Places", "Rows dropped", "Users dropped", "Places dropped"), rows
    )


def differences_table(comparison: Comparison, metric: str) -> Table:
    """Two runs' difference on one metric, with a row for each stratum."""
    rows = []
    for stratum, differences in comparison.differences.items():
        if stratum in comparison.withheld:
            judgement = "no verdict"
        elif differences[metric].value is None:
            judgement = None
        else:
            judgement = "yes" if comparison.beyond_noise[stratum][metric] else "no"
        wins, impaired = comparison.wins[stratum], comparison.impaired[stratum]
        rows.append((LABELS[stratum], *differences[metric], *wins, judgement, *impaired))
    name = f"{METRICS[metric]} difference"
    shares = map(impairment.column, ("First", "Second"))
    return Table(("Cases", "n", name, "Low", "High", "Wins", "Losses", "More than noise", *shares), rows)


def efficiency_table(runs: dict[str, pd.DataFrame]) -> Table:
    """What the average case cost in each run. `runs` has each label's cases."""
    rows = []
    for label, cases in runs.items():
        *counts, cost, seconds = efficiency_of(cases).values()
        per_thousand, milliseconds = cost and 1000 * cost, seconds and 1000 * seconds
        rows.append((label, *counts, per_thousand, milliseconds, impairment.impaired_share(cases)))
    calls = Column("Tool calls", ",.2f"), Column("Model calls", ",.2f")
    costs = Column("Tokens", ",.0f"), Column("Cost of 1,000 cases", money), Column("ms a case", ",.2f")
    return Table(("Run", "Fast path", "Answered without a model", *calls, *costs, impairment.column()), rows)


def errors_table(runs: dict[str, pd.DataFrame]) -> Table:
    rows: list[tuple[Value, ...]] = [(label, *errors_of(cases).values()) for label, cases in runs.items()]
    return Table(("Run", *ERRORS.values(), "Cases with a fallback"), rows)


def control_table(control: Control) -> Table:
    """The audit's positive control: an honest graph beside one that leaks on purpose."""
    sides = {"Honest: before the target time": control.honest, "Leaky: all the data": control.leaky}
    rows = [
        (
            name,
            f"{side.holds_truth:,} of {control.cases:,}",
            f"{side.holds_truth_ooh:,} of {control.ooh:,}",
            *(side.metrics["all"][metric] for metric in ("acc@1", "acc@5", "acc@10")),
            side.metrics["ooh"]["acc@10"],
        )
        for name, side in sides.items()
    ]
    headers = ("Holds the truth", "Holds an OOH truth", "Acc@1", "Acc@5", "Acc@10", "OOH Acc@10")
    return Table(("Tool4POI's graph", *headers), rows)


def history_words(record: Record) -> str:
    """Which history a run's cases saw. It is empty for a predictions file that does not say."""
    if record.history == "session":
        return "session history"
    return "" if record.method == IMPORTED else "full history"


def cases_sentence(record: Record, sizes: str = "") -> str:
    """A run's task in words, such as "876 test cases, protocol last-visit, time given"."""
    cases = counted(record.size, f"{record.split} case") + (f" ({sizes})" if sizes else "")
    parts = [cases, f"protocol {record.protocol}", record.time_told, history_words(record)]
    parts += [words for words in record.condition_words if words not in parts]
    return ", ".join(filter(None, parts))


def decided_by(record: Record) -> str:
    """Who decided in a run: its model, rules, or neither. Rules must never pass for a model."""
    if record.model or record.method == IMPORTED:
        return record.model or "a file"
    if record.called_a_model:
        return "its own model"
    method = stored_method(record.method)
    if method.decider:
        return method.decider
    return "rules" if method.origin != "stored" and method.model == "optional" else NO_LLM


def caveats(records: Iterable[tuple[str, Record]]) -> list[str]:
    """A sentence for each caveat that these labelled runs' methods declare, with the labels it is for."""
    labels: dict[str, list[str]] = {}
    for label, record in records:
        if caveat := stored_method(record.method).caveat:
            labels.setdefault(caveat, []).append(label)
    return [f"{', '.join(dict.fromkeys(named))}: {caveat}." for caveat, named in labels.items()]


def runs_caption(runs: Mapping[str, Run]) -> str:
    """The caption of a table of these runs, which are given by label."""
    sentences = [
        f"{label} ({run.id}): {run.record.dataset}, {cases_sentence(run.record)}; "
        f"decided by {decided_by(run.record)}; leak audit: {run.record.audit_in_words}."
        for label, run in runs.items()
    ]
    sentences += [f"{label}: {doubt}" for label, run in runs.items() for doubt in run.doubts]
    return " ".join(sentences + caveats((label, run.record) for label, run in runs.items()))
