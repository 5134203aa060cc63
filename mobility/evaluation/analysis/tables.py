"""The tables that the command line, Compare and notebooks show of runs."""

import pandas as pd

from mobility.core.table import Column, Table, Value
from mobility.evaluation.analysis.comparison import Comparison
from mobility.evaluation.audit import Control
from mobility.evaluation.runs.record import Record
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.intervals import Estimate
from mobility.evaluation.scoring.metrics import ERRORS, METRICS, efficiency_of, errors_of, mean, metrics_of
from mobility.evaluation.scoring.strata import LABELS, members
from mobility.llm.prices import money

METRIC_COLUMNS = [Column(title, ".2f" if name == "distance_km" else "") for name, title in METRICS.items()]


def strata_table(cases: pd.DataFrame) -> Table:
    lost = impairment.impaired(cases)
    rows = [
        (LABELS[stratum], row["n"], *map(row.get, METRICS), mean(lost[among]))
        for (stratum, row), among in zip(metrics_of(cases).items(), members(cases).values(), strict=True)
    ]
    return Table(("Cases", "n", *METRIC_COLUMNS, impairment.column()), rows)


def runs_table(runs: dict[str, tuple[pd.DataFrame, dict[str, Estimate]]], metric: str) -> Table:
    """Several runs in one stratum, with one metric's interval. A label gives cases, and their estimates."""
    rows = [
        (
            label,
            len(cases),
            *(row[name].value for name in METRICS),
            *row[metric][2:],
            impairment.impaired_share(cases),
        )
        for label, (cases, row) in runs.items()
    ]
    bounds = (f"{METRICS[metric]} low", f"{METRICS[metric]} high")
    return Table(("Run", "n", *METRIC_COLUMNS, *bounds, impairment.column()), rows)


def filters_table(record: Record) -> Table:
    befores = (record.filters[0], *record.filters[:-1])
    rows = [
        (f.name, f.rows, f.users, f.places, was.rows - f.rows, was.users - f.users, was.places - f.places)
        for was, f in zip(befores, record.filters, strict=True)
    ]
    return Table(
        ("Filter", "Rows", "Users", "Places", "Rows dropped", "Users dropped", "Places dropped"), rows
    )


def differences_table(comparison: Comparison, metric: str) -> Table:
    def judgement(stratum: str) -> str | None:
        if stratum in comparison.withheld:
            return "no verdict"
        if comparison.differences[stratum][metric].value is None:
            return None
        return "yes" if comparison.beyond_noise[stratum][metric] else "no"

    rows = [
        (
            LABELS[stratum],
            *row[metric],
            *comparison.wins[stratum],
            judgement(stratum),
            *comparison.impaired[stratum],
        )
        for stratum, row in comparison.differences.items()
    ]
    name = f"{METRICS[metric]} difference"
    shares = map(impairment.column, ("First", "Second"))
    return Table(("Cases", "n", name, "Low", "High", "Wins", "Losses", "More than noise", *shares), rows)


def efficiency_table(runs: dict[str, pd.DataFrame]) -> Table:
    rows = []
    for label, cases in runs.items():
        *counts, cost, seconds = efficiency_of(cases).values()
        rows.append(
            (
                label,
                *counts,
                cost and 1000 * cost,
                seconds and 1000 * seconds,
                impairment.impaired_share(cases),
            )
        )
    calls = Column("Tool calls", ",.2f"), Column("Model calls", ",.2f")
    costs = Column("Tokens", ",.0f"), Column("Cost of 1,000 cases", money), Column("ms a case", ",.2f")
    return Table(("Run", "Fast path", "Answered without a model", *calls, *costs, impairment.column()), rows)


def errors_table(runs: dict[str, pd.DataFrame]) -> Table:
    rows: list[tuple[Value, ...]] = [(label, *errors_of(cases).values()) for label, cases in runs.items()]
    return Table(("Run", *ERRORS.values(), "Cases with a fallback"), rows)


def control_table(control: Control) -> Table:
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
