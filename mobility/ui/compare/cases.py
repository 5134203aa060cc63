"""The case browser: from a run to the case that you want to open."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from mobility.core.arrays import Bools, Ints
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
from mobility.evaluation.analysis.failures import rows_of_kind
from mobility.evaluation.analysis.stages import (
    confidence_sweep,
    habit_sweep,
    losses_of,
    stage_label,
    survival,
)
from mobility.evaluation.runs.contribution import by_grounding
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.metrics import ERRORS, stages_of
from mobility.evaluation.scoring.strata import LABELS, members, with_difficulty
from mobility.figures import result_charts as charts
from mobility.figures.markup import Html, join, linked, tag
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
_FIRST_PAGE = {"from": None}  # every change of filter goes back to it
_pick = partial(pick_optional, clears=_FIRST_PAGE)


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

    def error_map() -> ErrorMap:
        return shown.kept(("map", stamp(run)), partial(ErrorMap, timeline, cases))

    has_confidence = bool(cases["confidence"].notna().any())
    low, high = _range("confidence", (0.0, 1.0)) if has_confidence else (0.0, 1.0)
    subset, rows = _subset(address.get("only"), [run, other] if other else [run], shown.shared, error_map)
    search = CaseSearch(
        stratum=stratum,
        loss=loss,
        user=user,
        least_km=_range("km", (0.0,))[0],
        confidence=(low, high),
        other=other.outcomes if other else None,
        disagreement=address.get("how") if address.get("how") in DISAGREEMENTS else "differs",
        rows=rows,
    )
    found = search.among(cases)
    with columns[5]:
        more = lazy_menu("More", "more-filters", width="stretch")
    if more:
        with more:
            _more_filters(search, has_confidence)
            download("These cases as CSV", partial(cases_csv, found, timeline), "cases.csv")

    summary = _summary(run, found, search, subset)
    if found.empty:
        advice = "No case passes these filters. Loosen one, or clear them."
        show("cases", summary, tag("p", "verdict", advice))
        return
    order = address.get("order") if address.get("order") in ORDERS else "row"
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
    """A run's cases, and the options of the Verdict and User boxes."""
    cases = with_difficulty(run.outcomes, difficulty)
    losses = {name: loss_label(name) for name in (*in_step_order(losses_of(cases)), MISSED)}
    losses |= {name: f"· {part.label}" for name, part in MISTAKES.items()}
    return cases, losses, {user: user for user in sorted(cases["user"].unique(), key=id_order)}


def _range(name: str, default: tuple[float, ...]) -> tuple[float, ...]:
    """The numbers in a parameter of the address, sorted. If they are out of range, it gives `default`."""
    try:
        given = tuple(sorted(map(float, address.get(name).split(","))))
    except ValueError:
        return default
    fits = len(given) == len(default) and all(0 <= each <= (default[-1] or 1e5) for each in given)
    return given if fits else default


def _more_filters(search: CaseSearch, has_confidence: bool) -> None:
    def setting(name: str) -> Callable[[object], None]:
        return lambda value: address.go(**{name: value or None}, **_FIRST_PAGE)

    bound = address.bound("cases-km", search.least_km, setting("km"))
    st.number_input("Error of at least, in km", 0.0, 1e5, step=1.0, **bound)
    bound = address.bound("cases-confidence", search.confidence, setting("confidence"))
    st.slider("Confidence", 0.0, 1.0, step=0.05, disabled=not has_confidence, **bound)
    _pick("Order", "order", ORDERS)


def _summary(run: Run, found: pd.DataFrame, search: CaseSearch, subset: str) -> Html:
    """The line above the list: how many cases pass, and the filters that have no select box."""
    badges = [subset] if subset else []
    if search.least_km:
        badges.append(f"{search.least_km:g} km or more")
    if search.confidence != (0, 1):
        badges.append("Confidence from {:g} to {:g}".format(*search.confidence))
    chips = [tag("span", "chip filter", words) for words in badges]
    if search.other is not None:
        for name, label in DISAGREEMENTS.items():
            style = "chip user" if name == search.disagreement else "chip"
            chips.append(linked("span", style, links.link(how=name, **_FIRST_PAGE), label))
    right = f", {(found['rank'] == 1).mean():.1%} right. " if len(found) else ". "
    clear = linked("a", "", links.to_cases(run), "Clear filters") if len(found) < run.done else None
    return tag("p", "", tag("b", "", counted(len(found), "case")), right, chips, " ", clear)


def _list(run: Run, found: pd.DataFrame, timeline: Timeline) -> Html:
    """One page of the cases. Each row opens in Explore."""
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
    end, turns = start + len(listed), []
    if start > 0:
        turns.append(
            linked("a", "", links.link(**{"from": max(start - LISTED_CASES, 0) or None}), "Previous")
        )
    if end < len(found):
        turns.append(linked("a", "", links.link(**{"from": end}), "Next"))
    table = as_html(cases_table(listed, timeline), lambda row, _: targets[row])
    which = tag("span", "note", f"{start + 1:,} to {end:,}. Click one to open it in Explore.")
    return join(tag("div", "listing", table), tag("p", "", turns, which))


def _verdicts(found: pd.DataFrame) -> Html:
    return charts.section(
        "Where the truth gets lost",
        "From IH and OOH to the verdicts. Click one to see its cases.",
        charts.sankey(found, lambda name, value: links.link(**{name: value}, **_FIRST_PAGE)),
        linked("a", "", links.link(map=1), "Show a map of the errors"),
    )


def _error_map(errors: ErrorMap, found: pd.DataFrame, timeline: Timeline) -> None:
    def picked(square: int) -> None:
        address.go(only=f"square:{square}", **_FIRST_PAGE)

    figure, subject = partial(errors.figure, found, MAP_SIZE, theme()), MapSubject.of(timeline.dataset)
    show_deck(subject, figure, key="error-map", height=MAP_SIZE[1], alt="Where errors happen", on_pick=picked)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("By true place: :orange[●] missed, :green[●] right.", width="stretch")
        st.button("Show the verdicts", on_click=address.go, kwargs={"map": None}, size="small")


def _subset(
    name: str, runs: Sequence[Run], shared: pd.DataFrame, error_map: Callable[[], ErrorMap]
) -> tuple[str, Ints | None]:
    """The words for the cases that a chart's link names as `SORT:WHICH`, and their rows.

    A name that means nothing for the first of `runs` has no words, and no rows to filter by.
    """
    run, (sort, _, which) = runs[0], name.partition(":")
    if sort == "shared":
        return "Cases that all the runs share", shared["row"].to_numpy()
    if sort == "square" and which.isdecimal() and len(which) < 9:
        return "In one square of the map", error_map().rows_in(int(which))
    if sort == "kind":
        with suppress(MobilityError):
            words, rows = rows_of_kind(runs, which)
            return f"{words}, less the kinds above it" if "/" in which else words, rows.to_numpy()
    for each, words, among in _subsets(run, sort):
        if str(each) == which:
            return words, run.outcomes["row"].to_numpy()[among]
    return "", None


def _subsets(run: Run, sort: str) -> Iterator[tuple[str | float, str, Bools]]:
    """A run's subsets of one sort. Each is its name in a link, its words, and which cases it has."""
    cases = run.outcomes
    match sort:
        case "errors":
            for name, label in ERRORS.items():
                yield name, label, (cases[name] > 0).to_numpy()
        case "reasons":
            grounded, unsupported = by_grounding(cases)
            yield "grounded", "Reasons with no unsupported claim", grounded
            yield "unsupported", "A reason with an unsupported claim", unsupported
        case "stage":
            for stage in stages_of(cases):
                label, changed = stage_label(stage), stage.fixed | stage.spoiled
                if changed.any():
                    yield label, f"Fixed or spoiled at the stage {label!r}", changed
                else:
                    yield label, f"Right at the stage {label!r}", stage.ranks == 1
        case "fixed" | "spoiled":
            for stage in stages_of(cases):
                yield stage.name, f"{sort.capitalize()} by {stage.name!r}", getattr(stage, sort)
        case "lost":
            before = np.ones(run.done, bool)
            for name, alive in survival(cases, run.funnel):
                yield name, f"Lost at {name!r}", before & ~alive
                before = alive
        case "habit":
            for threshold, covered, _, _ in habit_sweep(cases, run.record.settings.fast_days):
                yield threshold, f"Share at this weekday and hour: {threshold:.0%} or more", covered
        case "confidence":
            for threshold, covered, _, _ in confidence_sweep(cases):
                yield threshold, f"Confidence: {threshold:.0%} or more", covered
