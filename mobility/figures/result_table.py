"""A table of results as HTML, whose rows and cells can be clicked."""

from collections.abc import Callable

from mobility.evaluation.analysis import impairment
from mobility.evaluation.analysis.tables import Money, Table
from mobility.figures.markup import Html, tag
from mobility.figures.result_charts import linked


def result_table(
    shown: Table, link: Callable[[int, str], str | None] | None = None, picked: int | None = None
) -> Html:
    """`link` gives where the cell of a row and a header leads. A header leads nowhere.

    A column of impaired shares is left out where none is impaired.
    """
    kept = [
        at
        for at, header in enumerate(shown.headers)
        if impairment.HEADER.lower() not in header.lower() or any(row[at] for row in shown.rows)
    ]
    shown = Table(
        tuple(shown.headers[at] for at in kept), [tuple(row[at] for at in kept) for row in shown.rows]
    )
    kinds = [
        "" if any(isinstance(row[at], str) for row in shown.rows) else "number"
        for at in range(len(shown.headers))
    ]

    def row(position: int, texts: list[str]) -> Html:
        values = zip(shown.headers, shown.rows[position], texts, strict=True)
        texts = [
            _rounded(header, value) if isinstance(value, float) and not isinstance(value, Money) else text
            for header, value, text in values
        ]
        links = [link and link(position, header) for header in shown.headers]
        cells = (
            linked("td", kind, own if own != links[0] else None, text, title=None if kind else text)
            for kind, own, text in zip(kinds, links, texts, strict=True)
        )
        return linked("tr", "picked" if position == picked else "", links[0], cells)

    head = tag("tr", "", (tag("th", kind, text) for kind, text in zip(kinds, shown.headers, strict=True)))
    rows = (row(position, texts) for position, texts in enumerate(shown.texts()))
    return tag("table", "", tag("thead", "", head), tag("tbody", "", rows))


def _rounded(header: str, value: float) -> str:
    digits = 0 if header == "Tokens" else 2 if header.endswith(("km", "(km)", "calls", "a case")) else 3
    return f"{value:,.{digits}f}"
