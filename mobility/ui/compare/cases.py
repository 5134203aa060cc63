"""The case browser: from a run to the case that you want to open."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import streamlit as st

from mobility.core.arrays import Bools
from mobility.core.errors import MobilityError
from mobility.core.wording import counted, id_order
from mobility.evaluation.analysis.browsing import (
    DISAGREEMENTS,
    MISSED,
    MISTAKES,
    CaseSearch,
    cases_csv,
    cases_table,
    in_step_order,
    loss_label,
)
from mobility.evaluation.analysis.failures import described_cases
from mobility.evaluation.analysis.stages import by_stage, confidence_sweep, habit_sweep, losses_of, survival
from mobility.evaluation.analysis.weak_spots import conditions_of, kind_named
from mobility.evaluation.runs.contribution import by_grounding
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.metrics import ERRORS
from mobility.evaluation.scoring.stages import stages_of
from mobility.evaluation.scoring.strata import LABELS, members, with_difficulty
from mobility.figures import result_charts as charts
from mobility.figures.markup import Content, Html, join, linked, tag
from mobility.figures.result_charts import sankey
from mobility.figures.result_map import ErrorMap
from mobility.figures.tables import as_html
from mobility.history import Timeline
from mobility.ui import address, links, methods
from mobility.ui.compare.results import (
    TabContext,
    download,
    labels_of,
    pick_optional,
    pick_run,
    show,
    stamp,
    warnings_on,
)
from mobility.ui.maps import MapSubject, show_deck
from mobility.ui.widgets import lazy_menu, theme

LISTED_CASES = 50
MAP_SIZE = (440, 320)
ORDERS = {"row": "Earliest first", "km": "Farthest first", "confidence": "Most confident first"}
_PAGE = ("from",)  # every filter goes back to the first page
_pick = partial(pick_optional, clears=_PAGE)


def cases_tab(context: TabContext) -> None:
    shown, timeline = context.shown, context.timeline
    runs = {run.id: run for run in (*shown.runs, *context.stored)}
    columns = st.columns([3, 2, 3, 2, 3, 1.6], vertical_alignment="bottom")
    with columns[0]:
        run = pick_run("Run", "run", list(runs.values()), links.FILTERS)
    cases, losses, users = shown.kept(("browsed", stamp(run)), partial(_browsed, run, shown.difficulty))
    if run.id not in [each.id for each in shown.chosen]:
        warnings_on(shown, run)
    others = {run_id: label for run_id, label in labels_of(list(runs.values())).items() if run_id != run.id}
    with columns[1]:
        stratum = _pick("Stratum", "stratum", {name: LABELS[name] for name in members(cases)})
    with columns[2]:
        loss = _pick("Verdict", "loss", {"": "Any", **losses})
    with columns[3]:
        user = _pick("User", "user", {"": "Anyone", **users})
    with columns[4]:
        other = runs.get(_pick("Against", "other", {"": "No other run", **others}))
    least_km, confidence, order = (
        _range("km", (0.0,))[0],
        _range("confidence", (0.0, 1.0)),
        address.get("order"),
    )
    if unsure := bool(cases["confidence"].isna().all()):
        confidence = (0.0, 1.0)
    how = address.get("how") if address.get("how") in DISAGREEMENTS else "differs"

    def error_map() -> ErrorMap:
        return shown.kept(("map", stamp(run)), partial(ErrorMap, timeline, cases))

    pair = [run, other] if other else [run]
    only = subset(address.get("only"), pair, shown.shared, error_map)
    search = CaseSearch(
        stratum,
        loss,
        user,
        least_km,
        (confidence[0], confidence[1]),
        other.outcomes if other else None,
        how,
        only.rows.to_numpy() if only else None,
    )
    found = search.among(cases)
    with columns[5]:
        more = lazy_menu("More", "more-filters", width="stretch")
    if more:
        with more:
            _more_filters(least_km, confidence, unsure)
            download("These cases as CSV", partial(cases_csv, found, timeline), "cases.csv")
    badges = (
        only and only.words,
        least_km and f"{least_km:g} km or more",
        confidence != (0, 1) and "Confidence from {:g} to {:g}".format(*confidence),
    )
    summary = _summary(run, found, [words for words in badges if words], how if other else None)
    if found.empty:
        show(
            "cases", summary, tag("p", "verdict", "No case passes these filters. Loosen one, or clear them.")
        )
        return
    order = order if order in ORDERS else "row"
    listed = _list(run, found.sort_values(order, ascending=order == "row", kind="stable"), timeline)
    if address.get_flag("map"):
        left, right = st.columns([7, 4])
        with left:
            show("cases", summary, listed)
        with right:
            _error_map(error_map(), found, timeline)
    else:
        show("cases", summary, charts.columns(listed, _verdicts(found), weights=(2, 1)))


def _browsed(
    run: Run, difficulty: pd.DataFrame | None
) -> tuple[pd.DataFrame, dict[str, str], dict[str, str]]:
    cases = with_difficulty(run.outcomes, difficulty)
    losses = {name: loss_label(name) for name in (*in_step_order(losses_of(cases)), MISSED)}
    losses |= {name: f"· {part.label}" for name, part in MISTAKES.items()}
    return cases, losses, {user: user for user in sorted(cases["user"].unique(), key=id_order)}


def _range(name: str, default: tuple[float, ...]) -> tuple[float, ...]:
    """Numbers in the address, in order and within the default's own bounds."""
    try:
        given = tuple(sorted(map(float, address.get(name).split(","))))
    except ValueError:
        return default
    fits = len(given) == len(default) and all(0 <= each <= (default[-1] or 1e5) for each in given)
    return given if fits else default


def _more_filters(least_km: float, confidence: tuple[float, ...], unsure: bool) -> None:
    def setting(name: str) -> Callable[[object], None]:
        return lambda value: address.go(**{name: value or None}, **dict.fromkeys(_PAGE))

    bound = address.bound("cases-km", least_km, setting("km"))
    st.number_input("Error of at least, in km", 0.0, 1e5, step=1.0, **bound)
    bound = address.bound("cases-confidence", confidence, setting("confidence"))
    st.slider("Confidence", 0.0, 1.0, step=0.05, disabled=unsure, **bound)
    _pick("Order", "order", ORDERS)


def _summary(run: Run, found: pd.DataFrame, badges: list[str], how: str | None) -> Html:
    right = f", {(found['rank'] == 1).mean():.1%} right. " if len(found) else ". "
    ways = (
        linked("span", "chip user" if name == how else "chip", links.link(how=name, **{"from": None}), label)
        for name, label in DISAGREEMENTS.items()
    )
    return tag(
        "p",
        "",
        tag("b", "", counted(len(found), "case")),
        right,
        (tag("span", "chip filter", words) for words in badges),
        ways if how else None,
        " ",
        linked("a", "", links.to_cases(run), "Clear filters") if len(found) < run.done else None,
    )


def _list(run: Run, found: pd.DataFrame, timeline: Timeline) -> Html:
    start = address.get_number("from") or 0
    start = start if start < len(found) else 0
    listed, dataset = found[start : start + LISTED_CASES], timeline.dataset
    targets = [
        links.to_explore(
            dataset=dataset.info.name,
            method=run.record.method if run.record.method in methods.offered() else None,
            user=user,
            time=timeline.clock.iso(time),
            place=dataset.place_ids[truth],
            run=run.id,
        )
        for user, time, truth in listed[["user", "time", "truth"]].to_numpy().tolist()
    ]
    end = start + len(listed)
    turns: list[Content] = [
        linked("a", "", links.link(**{"from": to or None}), words)
        for words, to, possible in (
            ("Previous", max(start - LISTED_CASES, 0), start > 0),
            ("Next", end, end < len(found)),
        )
        if possible
    ]
    return join(
        tag("div", "listing", as_html(cases_table(listed, timeline), lambda row, _: targets[row])),
        tag(
            "p", "", turns, tag("span", "note", f"{start + 1:,} to {end:,}. Click one to open it in Explore.")
        ),
    )


def _verdicts(found: pd.DataFrame) -> Html:
    return charts.section(
        "Where the truth gets lost",
        "From IH and OOH to the verdicts. Click one to see its cases.",
        sankey(found, lambda name, value: links.link(**{name: value, "from": None})),
        linked("a", "", links.link(map=1), "Show a map of the errors"),
    )


def _error_map(errors: ErrorMap, found: pd.DataFrame, timeline: Timeline) -> None:
    def picked(square: int) -> None:
        address.go(only=f"square:{square}", **dict.fromkeys(_PAGE))

    figure, subject = partial(errors.figure, found, MAP_SIZE, theme()), MapSubject.of(timeline.dataset)
    show_deck(subject, figure, key="error-map", height=MAP_SIZE[1], alt="Where errors happen", on_pick=picked)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("By true place: :orange[●] missed, :green[●] right.", width="stretch")
        st.button("Show the verdicts", on_click=address.go, kwargs={"map": None}, size="small")


class Subset(NamedTuple):
    words: str
    rows: "pd.Series[int]"


def subset(
    name: str, runs: Sequence[Run], shared: pd.DataFrame, error_map: Callable[[], ErrorMap]
) -> Subset | None:
    """The first run's cases that a chart's link names, or None if it has no such cases."""
    run, (sort, _, which) = runs[0], name.partition(":")
    cases = run.outcomes
    match sort:
        case "shared":
            return Subset("Cases that all the runs share", shared["row"])
        case "kind":
            described = described_cases(runs)
            try:
                words, holds = kind_named(which, conditions_of(described, run.record.timezone))
            except MobilityError:
                return None
            words += ", less the kinds above it" if "/" in which else ""
            return Subset(words, described["row"][holds])
        case "square" if which.isdecimal() and len(which) < 9:
            return Subset("In one square of the map", pd.Series(error_map().rows_in(int(which))))
    if found := _SORTS.get(sort, lambda _: {})(run).get(which):
        return Subset(found[0], cases["row"][found[1]])
    return None


Named = dict[str, tuple[str, Bools]]


def _errors(run: Run) -> Named:
    return {name: (label, (run.outcomes[name] > 0).to_numpy()) for name, label in ERRORS.items()}


def _reasons(run: Run) -> Named:
    grounded, unsupported = by_grounding(run.outcomes)
    return {
        "grounded": ("Reasons with no unsupported claim", grounded),
        "unsupported": ("A reason with an unsupported claim", unsupported),
    }


def _stages(run: Run) -> Named:
    found, before = Named(), None
    for stage in by_stage(run.outcomes):
        right = stage.stage.ranks == 1
        found[stage.name] = f"Right at the stage {stage.name!r}", right
        if before is not None and (right != before).any():
            found[stage.name] = f"Fixed or spoiled at the stage {stage.name!r}", right != before
        before = right
    return found


def _lost(run: Run) -> Named:
    steps = survival(run.outcomes, run.funnel)
    befores = (np.ones(run.done, bool), *(alive for _, alive in steps))
    return {
        name: (f"Lost at {name!r}", was & ~alive) for (name, alive), was in zip(steps, befores, strict=False)
    }


def _habit(run: Run) -> Named:
    return {
        str(gate.threshold): (f"Share at this weekday and hour: {gate.threshold:.0%} or more", gate.covered)
        for gate in habit_sweep(run.outcomes, run.record.settings.fast_days)
    }


def _confidence(run: Run) -> Named:
    return {
        str(gate.threshold): (f"Confidence: {gate.threshold:.0%} or more", gate.covered)
        for gate in confidence_sweep(run.outcomes)
    }


_SORTS: dict[str, Callable[[Run], Named]] = {
    "errors": _errors,
    "reasons": _reasons,
    "stage": _stages,
    "fixed": lambda run: {s.name: (f"Fixed by {s.name!r}", s.fixed) for s in stages_of(run.outcomes)},
    "spoiled": lambda run: {s.name: (f"Spoiled by {s.name!r}", s.spoiled) for s in stages_of(run.outcomes)},
    "lost": _lost,
    "habit": _habit,
    "confidence": _confidence,
}
