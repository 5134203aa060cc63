"""What a model adds to its agent's rules, at what cost, and whether its reasons are grounded."""

from dataclasses import asdict
from functools import partial

import streamlit as st

from mobility.core.wording import counted
from mobility.evaluation.analysis.contribution import Contribution, contributions_table, model_contribution
from mobility.evaluation.runs.catalogue import open_run
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.metrics import METRICS
from mobility.evaluation.scoring.strata import LABELS
from mobility.figures import palette
from mobility.figures import result_charts as charts
from mobility.figures.markup import Html, tag
from mobility.figures.tables import as_html
from mobility.ui import address
from mobility.ui.compare import links
from mobility.ui.compare.output import downloads, show
from mobility.ui.compare.paired import LEGEND, line_of, to_disagreements
from mobility.ui.compare.results import TabContext, stamp
from mobility.ui.model.prices import PRICES, price_fields

FOCUS = "adding"


def contribution_tab(context: TabContext) -> None:
    shown = context.shown
    if not (runs := [run for run in shown.chosen if run.record.model]):
        st.info("None of these runs had a model. Choose one above, or start one with New run and Controller.")
        return
    finished = tuple(run.id for run in context.stored if run.finished)  # a pair can come or go
    found = [shown.kept((FOCUS, stamp(run), finished), partial(model_contribution, run)) for run in runs]
    at = next((at for at, run in enumerate(runs) if run.id == address.get(FOCUS)), 0)
    added = found[at]
    table = contributions_table({shown.labels[each.run.id]: each for each in found})
    gained = added.beyond_noise and (added.gain.value or 0) > 0
    show(
        "contribution",
        tag(
            "p",
            "verdict right" if gained else "verdict",
            tag("b", "", f"{shown.labels[added.run.id]}. "),
            added.sentence(),
        ),
        charts.columns(_gains(added, context.metric), _reasons(added)),
        tag(
            "section",
            "",
            as_html(table, partial(_leads_to, found, table.headers), at if len(found) > 1 else None),
        ),
    )
    left, right = st.columns(2)
    with left, st.popover("Prices", key=f"prices-{added.run.id}"):
        _prices(added.run)
    with right:
        downloads({"model-adds": table}, runs, "What each model adds to its agent's rules.")


def _gains(added: Contribution, metric: str) -> Html:
    if not (paired := added.comparison):
        return charts.section("Model minus rules", "There is no run of this method under rules to pair with.")
    lines = [line_of(LABELS[stratum], paired, metric, stratum) for stratum in paired.differences]
    return charts.section("Model minus rules", LEGEND, charts.differences(METRICS[metric], lines, metric))


def _reasons(added: Contribution) -> Html:
    sides = (
        ("grounded", "No unsupported claim", palette.RIGHT, added.grounded_accuracy),
        ("unsupported", "An unsupported claim", palette.WRONG, added.unsupported_accuracy),
    )
    lines = [
        charts.ChartRow(
            f"{words} ({counted(accuracy.n, 'case')})",
            colour,
            [accuracy],
            [links.to_cases(added.run, only=f"reasons:{name}")],
        )
        for name, words, colour, accuracy in sides
    ]
    about = (
        "The tools, places and numbers that a reason cites are looked for in what the model had been sent. "
        "Whatever is in doubt passes, so the rate is a lower bound. Click a bar for its cases."
    )
    bars = charts.bar_panels([METRICS["acc@1"]], lines, "acc@1") if added.reasons else None
    return charts.section("Are its reasons grounded?", about, tag("p", "", added.reasons_sentence()), bars)


def _leads_to(found: list[Contribution], headers: list[str], row: int, at: int) -> str:
    added, header = found[row], headers[at]
    if added.comparison and header in ("Overruled", "Wins", "Losses"):
        return to_disagreements(added.comparison, how=header.lower())
    subsets = {"Fell back": "errors:fell_back", "Unsupported": "reasons:unsupported"}
    if header in subsets:
        return links.to_cases(added.run, only=subsets[header])
    return links.link(**{FOCUS: added.run.id})


def _prices(run: Run) -> None:
    def key(name: str) -> str:
        return f"price-{name}-{run.id}-{run.record.prices}"

    def save() -> None:
        # Every tab shares `run`, so the change is made through another.
        open_run(run.id).set_prices(**{name: st.session_state[key(name)] for name in PRICES})

    given = asdict(run.record.prices) if run.record.prices else {}
    if given.get("cached") == given.get("input"):
        given["cached"] = None
    for name in PRICES:
        st.session_state.setdefault(key(name), given.get(name))  # as a default, it could not be cleared
    with st.form(f"prices-form-{run.id}", border=False):
        price_fields("They are kept with this run.", lambda name: {"key": key(name)})
        st.form_submit_button("Save", on_click=address.reporting(save))
