"""An experiment as one HTML page, which needs no network and runs no script."""

import base64
from collections.abc import Mapping, Sequence

from mobility.evaluation.experiments.results import ExperimentResults
from mobility.evaluation.experiments.tables import ResultTable
from mobility.figures.experiments.tables import laid_out
from mobility.figures.markup import Content, Html, asset, tag
from mobility.figures.tables import as_html

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_SYNTHETIC = "synthetic, with no real person or place. "
_TERMS = (
    "A case asks where one user is at one time, from what was known before it. Acc@k is the share of cases "
    "with the true place among the first k, and MRR the mean of one over its rank. The leak audit reruns a "
    "sample of a method's cases with the future shuffled. Hover over a number for its interval."
)
_WIDEST = 125  # characters of a table, in a laptop's window
_POINTS_TO_PIXELS = 1.35  # a figure is drawn for print, and is small on a screen


def table_styles() -> Html:
    return tag("style", "", asset("experiments/tables.css"))


def _failures(results: ExperimentResults) -> list[Html]:
    return [
        tag("p", "problem", f"{label} on {name} has no figures. {why}")
        for (name, label), why in results.failed.items()
    ]


def report(results: ExperimentResults, tables: Sequence[ResultTable], figures: Mapping[str, bytes]) -> bytes:
    """The report's page. `figures` has each table's SVG, by name."""
    record = results.record
    sections = (
        tag(
            "section",
            "",
            tag("h2", "", table.title),
            [
                tag("div", "scroll", as_html(part, classes="experiment"))
                for part in laid_out(table).parts(_WIDEST)
            ],
            tag("p", "soft", table.caption),
            _image(figures[table.name], f"{table.title}, as a figure"),
        )
        for table in tables
    )
    sources = (
        tag(
            "li",
            "",
            f"{label}: {_SYNTHETIC if data.synthetic else ''}{data.credit} Fingerprint {data.fingerprint}.",
        )
        for label, data in record.datasets.items()
    )
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    body: Content = (
        tag("h1", "", record.title),
        tag("p", "soft", _TERMS),
        _failures(results),
        sections,
        tag("h2", "", "Data and versions"),
        tag("ul", "", sources),
        tag("p", "soft", f"{versions}. record.json has each run's seeds, settings and fingerprints."),
    )
    head = (
        Html(f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
        Html('<meta name="viewport" content="width=device-width">'),
        tag("title", "", record.title),
        tag("style", "", asset("experiments/report.css")),
        table_styles(),
    )
    page = tag("html", "", tag("head", "", head), tag("body", "", body), lang="en")
    return f"<!doctype html>{page}\n".encode()


def _image(svg: bytes, alt: str) -> Html:
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    return Html(tag("img", src=source, alt=alt, style=f"zoom:{_POINTS_TO_PIXELS}").removesuffix("</img>"))
