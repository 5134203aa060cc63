"""A results table as CSV, LaTeX and HTML."""

from collections.abc import Callable
from itertools import groupby

from mobility.core.spreadsheet import to_csv
from mobility.evaluation.analysis.tables import latex_text
from mobility.evaluation.experiments.tables import Column, ResultTable, TableEntry
from mobility.figures.markup import Html, tag

_ABOUT = ("Decided by", "Leak audit")
_MOST_COLUMNS_IN_A_NARROW_TABLE = 2
_MOST_COLUMNS_ON_A_PAGE = 9  # any more would be shrunk past reading


def number(entry: TableEntry, column: Column) -> str:
    if entry.cell and entry.cell.error:
        return "failed"
    return "–" if entry.estimate.value is None else format(entry.estimate.value, column.form)


def spread(entry: TableEntry) -> str:
    return "" if entry.sd is None else f"±{entry.sd:.3f}".replace("±0.", "±.")


def as_csv(table: ResultTable) -> bytes:
    """A row for each number."""
    headers = (
        "label",
        "dataset",
        "column",
        "stratum",
        "value",
        "low",
        "high",
        "sd",
        "best",
        "mark",
        "impaired",
    )
    rows = [
        (
            *(line.row.label, column.dataset, column.title, column.stratum, *entry.estimate[1:], entry.sd),
            *(entry.best, "failed" if entry.cell.error else entry.mark, entry.cell.impaired(column.stratum)),
            *(line.decider, entry.cell.audit),
        )
        for line in table.lines
        for column, entry in zip(table.columns, line.entries, strict=True)
        if entry.cell
    ]
    about = ((*row, "" if at else table.caption) for at, row in enumerate(rows))
    return to_csv((*headers, "decided by", "leak audit", "about"), about)


def as_latex(table: ResultTable) -> bytes:
    """A float for the booktabs package. One with many columns spans a two-column page."""
    kind = "table" if len(table.columns) <= _MOST_COLUMNS_IN_A_NARROW_TABLE else "table*"
    lines = (
        r"% Needs \usepackage{booktabs,graphicx}",
        rf"\begin{{{kind}}}[t]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{latex_text(table.title)}. {latex_text(table.caption)}}}",
        rf"\label{{tab:{table.name}}}\smallskip",
        "\n\\par\\medskip\n".join(map(_tabular, table.blocks(_MOST_COLUMNS_ON_A_PAGE))),
        rf"\end{{{kind}}}",
    )
    return "".join(f"{line}\n" for line in lines).encode()


def _tabular(table: ResultTable) -> str:
    def heading(title: str) -> str:
        """A word to a line, so that no heading is wider than its numbers."""
        words = r"\\".join(map(latex_text, title.split()))
        return rf"\shortstack[l]{{{words}}}" if " " in title else words

    def cell(entry: TableEntry, column: Column) -> str:
        written = latex_text(number(entry, column)).replace("-0", "$-$0")
        written = rf"\textbf{{{written}}}" if entry.best else written
        sd = rf"{{\tiny\,{latex_text(spread(entry))}}}" if entry.sd is not None else ""
        return written + rf"\textsuperscript{{{latex_text(entry.mark)}}}" * bool(entry.mark) + sd

    spans, rules, first = [], [], 2 + len(_ABOUT)
    for dataset, width in _groups(table):
        spans.append(rf"\multicolumn{{{width}}}{{c}}{{{latex_text(dataset)}}}")
        rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    body = []
    for at, line in enumerate(table.lines):
        indent = r"\quad " * (line.row.kind != "method")
        if at and not indent and table.lines[at - 1].row.kind != "method":
            body.append(r"\addlinespace")
        words = map(latex_text, (line.label, line.decider, line.audit))
        body.append(indent + " & ".join((*words, *map(cell, line.entries, table.columns))) + r" \\")
    lines = (
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{lll{'l' * len(table.columns)}}}",
        r"\toprule",
        " & ".join(["", *[""] * len(_ABOUT), *spans]) + r" \\",
        " ".join(rules),
        " & ".join(map(heading, ("Method", *_ABOUT, *(column.title for column in table.columns)))) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
    )
    return "\n".join(lines)


def as_html(table: ResultTable, link: Callable[[TableEntry, Column], str | None] | None = None) -> Html:
    """`link` gives where a number leads, on a page that can follow it."""

    def cell(entry: TableEntry, column: Column) -> Html:
        _, _, low, high = entry.estimate
        hint = entry.cell.error if entry.cell else "Not run on this dataset"
        hint = hint if low is None or high is None else f"95% interval {low:.3f} to {high:.3f}"
        written = tag("b" if entry.best else "span", "", number(entry, column).replace("-", "−"))
        parts = written, tag("sup", "", entry.mark), tag("small", "soft", spread(entry))
        return tag("td", "", parts, title=hint or None, data_link=link(entry, column) if link else None)

    groups = (tag("th", "group", dataset, colspan=width) for dataset, width in _groups(table))
    titles = (tag("th", "", title) for title in ("Method", *_ABOUT, *(each.title for each in table.columns)))
    lines = (
        tag(
            "tr",
            "",
            tag("td", "" if line.row.kind == "method" else "part", line.label),
            (tag("td", "soft", words) for words in (line.decider, line.audit)),
            map(cell, line.entries, table.columns),
        )
        for line in table.lines
    )
    head = tag("tr", "", tag("th", colspan=1 + len(_ABOUT)), groups), tag("tr", "", titles)
    return tag("table", "experiment", tag("thead", "", head), tag("tbody", "", lines))


def _groups(table: ResultTable) -> list[tuple[str, int]]:
    return [
        (dataset, len(list(each))) for dataset, each in groupby(column.dataset for column in table.columns)
    ]
