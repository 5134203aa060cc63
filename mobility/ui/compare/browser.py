"""The case browser: from a run to the case that you want to open."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from mobility.core.wording import counted, id_order
from mobility.evaluation.analysis.browsing import (
    DISAGREEMENTS,
    CaseSearch,
    cases_csv,
    cases_table,
    in_step_order,
)
from mobility.evaluation.analysis.causes import MISSED, loss_label
from mobility.evaluation.analysis.stages import losses_of
from mobility.evaluation.analysis.strata import LABELS, members, with_difficulty
from mobility.evaluation.runs.run import Run
from mobility.figures.result_map import ErrorMap
from mobility.figures.result_sankey import sankey
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.methods.registry import METHODS
from mobility.ui.compare.parts import (
    FILTERS,
    FOCUS,
    chart,
    download,
    grid,
    impairment_notice,
    lead_to_cases,
    pick_run,
    remembered,
)
from mobility.ui.compare.results import TabContext, labels_of, stamp
from mobility.ui.links import open_in_explore
from mobility.ui.street_map import Mapped, show_deck
from mobility.ui.widgets import theme

LISTED_CASES = 300
SANKEY_HEIGHT, MAP_HEIGHT = 200, 260
ORDERS = {"Earliest first": "row", "Farthest first": "km", "Most confident first": "confidence"}


def cases_tab(context: TabContext) -> None:
    shown, timeline = context.shown, context.timeline
    runs = {run.id: run for run in (*shown.runs, *context.stored)}
    labels, columns = (
        labels_of(list(runs.values())),
        st.columns([3, 2, 3, 2, 3, 1.6], vertical_alignment="bottom"),
    )
    with columns[0]:
        run = pick_run("Run", list(runs.values()), labels, "cases-run")
    cases, losses, users = shown.kept(("browsed", stamp(run)), partial(_browsed, run, shown.difficulty))

    if run not in shown.chosen:
        impairment_notice(shown, run)
    others = [other for other in runs if other != run.id]
    stratum = _choice(columns[1], "Stratum", "stratum", list(members(cases)), LABELS.__getitem__)
    loss = _choice(columns[2], "Verdict", "loss", [MISSED, *losses], loss_label, "Any")
    user = _choice(columns[3], "User", "user", users, str, "Anyone")
    other = _choice(columns[4], "Disagrees with", "other", others, labels.__getitem__, "No other run")
    with columns[5].popover("More", width="stretch"):
        least_km = st.number_input("Error of at least, in km", 0.0, step=1.0, **_filter("km"))
        unsure = bool(cases["confidence"].isna().all())
        confidence = st.slider("Confidence", 0.0, 1.0, step=0.05, disabled=unsure, **_filter("confidence"))
        order = ORDERS[st.selectbox("Order", list(ORDERS), **remembered("cases-order"))]
    disagreement = "differs"
    if other:
        options = {"format_func": DISAGREEMENTS.__getitem__, **remembered("cases-disagreement")}
        disagreement = st.radio(
            "How", list(DISAGREEMENTS), horizontal=True, label_visibility="collapsed", **options
        )

    focus, rows = st.session_state.get(FOCUS) or ("", None)
    confidence = (0, 1) if unsure else confidence
    theirs = runs[other].outcomes if other else None
    found = CaseSearch(stratum, loss, user, least_km, confidence, theirs, disagreement, rows).among(cases)
    hidden = (
        focus,
        least_km and f"{least_km:g} km or more",
        confidence != (0, 1) and "within a confidence range",
    )
    _summary(run, found, [words for words in hidden if words], timeline)
    if found.empty:
        st.info("No case passes these filters. Loosen one, or clear them.")
        return
    left, right = st.columns([7, 4])
    with right:
        st.caption("Where the truth gets lost. Click a verdict, or a dot, for its cases.")
        chart(sankey(found, SANKEY_HEIGHT), "sankey", _narrow, "Where the truth gets lost")
        _error_map(shown.kept(("map", stamp(run)), partial(ErrorMap, timeline, cases)), found, timeline)
    with left:
        _list(run, found.sort_values(order, ascending=order == "row", kind="stable")[:LISTED_CASES], timeline)


def _browsed(run: Run, difficulty: pd.DataFrame | None) -> tuple[pd.DataFrame, list[str], list[str]]:
    cases = with_difficulty(run.outcomes, difficulty)
    users = sorted(cases["user"].unique(), key=id_order)
    return cases, in_step_order(losses_of(cases)), users


def _filter(name: str) -> dict[str, Any]:
    st.session_state.setdefault(f"cases-{name}", FILTERS[name])
    return remembered(f"cases-{name}")


def _choice(column: Any, label: str, name: str, options: list[str], written: Any, anything: str = "") -> Any:
    if st.session_state.get(f"cases-{name}") not in options:
        st.session_state[f"cases-{name}"] = FILTERS[name]
    index = None if anything else 0
    return column.selectbox(label, options, index, written, placeholder=anything, **_filter(name))


def _narrow(kind: str, name: str) -> None:
    st.session_state[f"cases-{kind}"] = name


def _summary(run: Run, found: pd.DataFrame, hidden: list[str], timeline: Timeline) -> None:
    right = f", {(found['rank'] == 1).mean():.1%} right" if len(found) else ""
    listed = f"The first {LISTED_CASES} are listed. " if len(found) > LISTED_CASES else ""
    hint = f":gray[{listed}Click one to open it in Explore.]"
    badges = "".join(f" :blue-badge[{markdown(words)}]" for words in hidden)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(
            f"**{counted(len(found), 'case')}**{right}.{badges} {hint}",
            width="stretch",
        )
        st.button(
            "Clear filters",
            on_click=lead_to_cases,
            args=(run,),
            size="small",
            disabled=len(found) == run.done,
        )
        download("CSV", partial(cases_csv, found, timeline), "cases.csv", size="small")


def _error_map(errors: ErrorMap, found: pd.DataFrame, timeline: Timeline) -> None:
    def picked(square: int) -> None:
        st.session_state[FOCUS] = ("In one square of the map", errors.rows_in(square))

    figure = partial(errors.figure, found, (440, MAP_HEIGHT), theme())
    mapped = Mapped.of(timeline.dataset)
    show_deck(mapped, figure, key="error-map", height=MAP_HEIGHT, alt="Where errors happen", on_pick=picked)
    st.caption("Where errors happen: :orange[●] missed, :green[●] right.")


def _list(run: Run, listed: pd.DataFrame, timeline: Timeline) -> None:
    key = f"case-list-{hash(tuple(listed['row']))}"  # a selection must never carry over to other cases
    chosen = grid(cases_table(listed, timeline), key, "rerun", SANKEY_HEIGHT + MAP_HEIGHT + 90)
    for position, _ in chosen["selection"]["cells"]:
        case = listed.iloc[position]
        open_in_explore(
            dataset=timeline.dataset.info.name,
            method=run.record.method if run.record.method in METHODS else None,
            user=case["user"],
            time=timeline.clock.iso(int(case["time"])),
            place=timeline.dataset.place_ids[case["truth"]],
            run=run.id,
        )
