"""A `Table` as HTML and as LaTeX. Both have the same columns."""

import re
from collections.abc import Callable

from mobility.core.table import WRAPPED_AT, Column, Entry, Table
from mobility.figures.markup import Html, linked, tag

CellLink = Callable[[int, Column], str | None]  # where a cell leads, given its row and its column

_ARTICLE_WIDTH = 78  # characters of small type, across a page of one column,
_TWO_COLUMN_WIDTH = 125  # and of two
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
    "−": "$-$",
    "–": "--",
    "·": r"\textperiodcentered{}",
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # after a row's end, these would be read as its options
}


def as_html(table: Table, link: CellLink | None = None, picked: int | None = None, classes: str = "") -> Html:
    """The table, with the row `picked` marked. A click on a row leads where its first cell does."""
    shown = table.with_columns(table.shown_columns())
    kinds = ["" if shown.holds_text(at) else "number" for at in range(len(shown.columns))]

    spans = [tag("th", "group" if name else "", name, colspan=n) for name, n in shown.column_groups()]
    titles = [tag("th", kind, column.title) for kind, column in zip(kinds, shown.columns, strict=True)]
    head = [tag("tr", "", cells) for cells in (spans, titles) if cells]

    body = []
    for row, entries in enumerate(shown.entries):
        if shown.starts_group(row):
            body.append(tag("tr", "heading", tag("th", "", shown.row_groups[row], colspan=len(entries))))
        links = [link(row, column) if link else None for column in shown.columns]
        own_links = [None if each == links[0] else each for each in links]
        cells = map(_html_cell, entries, shown.columns, kinds, own_links)
        body.append(linked("tr", "picked" if row == picked else "", links[0], cells))
    return tag("table", classes, tag("thead", "", head), tag("tbody", "", body))


def _html_cell(entry: Entry, column: Column, kind: str, link: str | None) -> Html:
    text = _text(entry, column)
    # A narrow page cuts long words short, so the pointer shows them whole.
    hint = entry.hint or (None if kind or isinstance(text, Html) else text)
    parts = [tag({"best": "b", "second": "u"}[entry.place], "", text) if entry.place else text]
    if entry.mark:
        parts.append(tag("sup", "", entry.mark))
    if entry.spread:
        parts.append(tag("small", "soft", entry.spread))
    return linked("td", "part" if entry.indented else kind, link, parts, title=hint)


def _text(entry: Entry, column: Column) -> str:
    text = column.text(entry.value)
    return text if isinstance(entry.value, str) else text.replace("-", "−")


def as_latex(table: Table, name: str, *, two_columns: bool = False) -> bytes:
    """A float labelled `tab:NAME`, which fits the page. With `two_columns`, it spans both of a paper's."""
    kind = "table*" if two_columns else "table"
    parts = table.parts(_TWO_COLUMN_WIDTH if two_columns else _ARTICLE_WIDTH)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        rf"\begin{{{kind}}}[t]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_latex_text(table.caption)}}}",
        rf"\label{{tab:{name}}}\smallskip",
        "\n\\par\\medskip\n".join(map(_tabular, parts)),
        rf"\end{{{kind}}}",
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in re.sub(r"\s+", " ", text))


def _tabular(table: Table) -> str:
    # Numbers with marks after them line up only on the left.
    marked = any(entry.mark or entry.spread for row in table.entries for entry in row)
    sides = ["l" if marked or table.holds_text(at) else "r" for at in range(len(table.columns))]
    lines = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(sides)}}}",
        r"\toprule",
        *_latex_column_groups(table),
        " & ".join(map(_latex_heading, table.columns, sides)) + r" \\",
        r"\midrule",
    ]
    for row, entries in enumerate(table.entries):
        if table.starts_group(row):
            lines += [r"\midrule"] if row else []
            if heading := _latex_text(table.row_groups[row]):
                lines.append(rf"\multicolumn{{{len(entries)}}}{{l}}{{\textit{{{heading}}}}} \\")
        elif row and table.entries[row - 1][0].indented and not entries[0].indented:
            lines.append(r"\addlinespace")
        lines.append(" & ".join(map(_latex_cell, entries, table.columns)) + r" \\")
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}}"])


def _latex_column_groups(table: Table) -> list[str]:
    spans, rules, first = [], [], 1
    for name, width in table.column_groups():
        if name:
            spans.append(rf"\multicolumn{{{width}}}{{c}}{{{_latex_text(name)}}}")
            rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        else:
            spans += [""] * width
        first += width
    return [" & ".join(spans) + r" \\", " ".join(rules)] if spans else []


def _latex_heading(column: Column, side: str) -> str:
    """A column's heading, on several lines so that it is not much wider than its numbers."""
    lines = list(map(_latex_text, column.heading_lines()))
    stacked = r"\\".join(lines)
    return rf"\shortstack[{side}]{{{stacked}}}" if len(lines) > 1 else stacked


def _latex_cell(entry: Entry, column: Column) -> str:
    text = _text(entry, column)
    written = _latex_text(text)
    if len(text) > WRAPPED_AT:
        written = rf"\parbox[t]{{{WRAPPED_AT // 2}em}}{{\raggedright {written}\strut}}"
    if entry.place:
        written = rf"\textbf{{{written}}}" if entry.place == "best" else rf"\underline{{{written}}}"
    if entry.mark:
        written += rf"\textsuperscript{{{_latex_text(entry.mark)}}}"
    if entry.spread:
        written += rf"{{\tiny\,{_latex_text(entry.spread)}}}"
    return rf"\quad {written}" if entry.indented else written
