"""Results as tables of plain cells, for the terminal, the page, CSV and LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from mobility.core.spreadsheet import to_csv
from mobility.evaluation.analysis import impairment
from mobility.evaluation.analysis.comparison import Comparison
from mobility.evaluation.analysis.intervals import Estimate
from mobility.evaluation.analysis.metrics import ERRORS, METRICS, efficiency_of, errors_of, mean, metrics_of
from mobility.evaluation.analysis.strata import LABELS, members
from mobility.evaluation.audit import Audit
from mobility.evaluation.runs.record import Record
from mobility.llm.prices import money

Cell = str | int | float | None
_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "†": r"$\dagger$",
    "‡": r"$\ddagger$",
    "±": r"$\pm$",
    "Δ": r"$\Delta$",
    "–": "--",
    "·": r"\textperiodcentered{}",
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # after a row's end, these would be read as its options
}


class Money(float):
    """A cell whose small amounts are never shown as nothing."""


@dataclass(frozen=True)
class Table:
    headers: tuple[str, ...]
    rows: Sequence[Sequence[Cell]]
    about: str = ""  # what it holds, for a file that is read apart from the page

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(list(self.rows), columns=list(self.headers))

    def texts(self) -> list[list[str]]:
        return [[_text(cell) for cell in row] for row in self.rows]

    def csv(self) -> bytes:
        if not self.about:
            return to_csv(self.headers, self.rows)
        rows = ((*row, "" if number else self.about) for number, row in enumerate(self.rows))
        return to_csv((*self.headers, "About"), rows)

    def latex(self) -> bytes:
        """A tabular, for the booktabs package."""
        columns = zip(*self.rows, strict=True) if self.rows else ([""] for _ in self.headers)
        alignment = "".join("l" if any(isinstance(cell, str) for cell in each) else "r" for each in columns)
        head, *body = (" & ".join(map(latex_text, row)) + r" \\" for row in (self.headers, *self.texts()))
        lines = (rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule")
        note = (rf"\par{{\footnotesize {latex_text(self.about)}\par}}",) if self.about else ()
        return "\n".join((*lines, r"\end{tabular}", *note, "")).encode()


def _text(cell: Cell) -> str:
    if isinstance(cell, Money):
        return money(cell)
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3f}"
    return "–" if cell is None else f"{cell:,}" if isinstance(cell, int) else cell


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in re.sub(r"\s+", " ", text))


def strata_table(cases: pd.DataFrame) -> Table:
    lost = impairment.impaired(cases)
    rows = [
        (LABELS[stratum], row["n"], *map(row.get, METRICS), mean(lost[among]))
        for (stratum, row), among in zip(metrics_of(cases).items(), members(cases).values(), strict=True)
    ]
    return Table(("Cases", "n", *METRICS.values(), impairment.HEADER), rows)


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
    return Table(("Run", "n", *METRICS.values(), *bounds, impairment.HEADER), rows)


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
    shares = (f"{side}: {impairment.HEADER.lower()}" for side in ("First", "Second"))
    return Table(("Cases", "n", name, "Low", "High", "Wins", "Losses", "More than noise", *shares), rows)


def efficiency_table(runs: dict[str, pd.DataFrame]) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for label, cases in runs.items():
        *counts, cost, seconds = efficiency_of(cases).values()
        thousandfold = None if cost is None else Money(1000 * cost), seconds and 1000 * seconds
        rows.append((label, *counts, *thousandfold, impairment.impaired_share(cases)))
    costs_named = ("Fast path", "Answered without a model", "Tool calls", "Model calls", "Tokens")
    return Table(("Run", *costs_named, "Cost of 1,000 cases", "ms a case", impairment.HEADER), rows)


def errors_table(runs: dict[str, pd.DataFrame]) -> Table:
    rows: list[tuple[Cell, ...]] = [(label, *errors_of(cases).values()) for label, cases in runs.items()]
    return Table(("Run", *ERRORS.values(), "Cases with a fallback"), rows)


def control_table(audit: Audit) -> Table:
    control = audit.control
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
