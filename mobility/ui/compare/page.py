"""The page's frame: which runs are on show, and the one tab that is drawn."""

from collections.abc import Callable

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from mobility.api import open_timeline
from mobility.datasets.store import DEMO
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.suites import baselines_of
from mobility.evaluation.scoring.metrics import METRICS
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.methods.registry import SIMPLE_BASELINES
from mobility.ui import address, links
from mobility.ui.compare import evaluations, launch
from mobility.ui.compare.cases import cases_tab
from mobility.ui.compare.differences import ablations_tab, contribution_tab, paired_tab
from mobility.ui.compare.failures import failures_tab, stages_tab
from mobility.ui.compare.overview import efficiency_tab, overview_tab
from mobility.ui.compare.publishing import audit_tab, experiments_tab, published_tab
from mobility.ui.compare.results import (
    TabContext,
    current_runs,
    labels_of,
    pick_optional,
    showing,
    warnings_on,
)
from mobility.ui.compare.runs import runs_tab, space_tab
from mobility.ui.links import NEW, RUNS, VIEW
from mobility.ui.widgets import dataset_picker, errors_shown

MOST_CHOSEN = 8
CHOSEN_UNASKED = 5
# Each tab is drawn by a function. Its name is also its id in the address.
RESULT_TABS: dict[str, Callable[[TabContext], None]] = {
    "Overview": overview_tab,
    "Where it fails": failures_tab,
    "Paired": paired_tab,
    "What the model adds": contribution_tab,
    "Stages": stages_tab,
    "Ablations": ablations_tab,
    "Cases": cases_tab,
    "Efficiency": efficiency_tab,
}
OTHER_TABS: dict[str, Callable[[Timeline], None]] = {  # these need no chosen run
    "Experiments": experiments_tab,
    "Leak audit": audit_tab,
    "Published": published_tab,
    "Runs": runs_tab,
    "Space": space_tab,
}
QUESTIONS = {
    "Who is best?": ("Overview", "Paired", "Efficiency"),
    "Why does it miss?": ("Where it fails", "Stages", "Cases"),
    "Which part helps?": ("What the model adds", "Ablations"),
    "Is it fit to publish?": ("Leak audit", "Experiments", "Published"),
    "What is stored?": ("Runs", "Space"),
}


def compare_page() -> None:
    busy = evaluations.is_busy()  # before the runs, so that a job which ends between the two is not missed
    evaluations.show_awaited()
    every, unreadable = current_runs()
    first, second, third, fourth = st.columns([2, 7, 1.7, 1.3], vertical_alignment="bottom")
    with first:
        latest = every[0].record.dataset if every else DEMO
        timeline = open_timeline(dataset_picker(keeps=(VIEW, "metric", NEW), default=latest))
    here = [run for run in every if run.is_on(timeline)]
    with second:
        picked = _pick_runs(here)
    with third:
        metric = pick_optional("Metric", "metric", METRICS)
    opened = address.get_flag(NEW)
    flip = {NEW: None if opened else True}
    fourth.button("Close" if opened else "New run", width="stretch", on_click=address.go, kwargs=flip)

    # A run that is being filled would cut every chart to its first few cases.
    runs = [run for run in here if run.done and (run.finished or not busy)]
    chosen = [run for run in picked if run in runs]
    with st.container():
        if opened:
            launch.launch_form(timeline, runs)
        baselines = _baselines(chosen, runs, timeline, busy)
        evaluations.draw_jobs(busy)
        if not busy and address.get(VIEW) != "Runs":
            _offer_to_resume([run for run in picked if run.to_retry or not run.finished])

    view, box = _tabs()
    with box, errors_shown():
        if view in OTHER_TABS:
            OTHER_TABS[view](timeline)
        elif chosen:
            shown = showing(chosen, baselines)
            for run in chosen:
                warnings_on(shown, run)
            RESULT_TABS[view](TabContext(shown, runs, timeline, metric))
        elif busy:
            st.caption("The results will appear here. You can reload this page, or leave it, meanwhile.")
        elif here:
            st.info("Choose a run with some results above, or start one with New run.")
        elif not opened:
            launch.first_run(timeline)
        if unreadable and view != "Runs":
            st.caption(markdown(f"Runs that cannot be read: {len(unreadable)}. The Runs tab says why."))


def _tabs() -> tuple[str, DeltaGenerator]:
    """Draw the questions, and under them the open one's tabs. Returns the open tab and its container."""
    first = next(iter(QUESTIONS))
    question = next((each for each, views in QUESTIONS.items() if address.get(VIEW) in views), first)
    with st.container(gap=None):
        st.segmented_control(
            "Question",
            list(QUESTIONS),
            required=True,
            label_visibility="collapsed",
            **address.bound("question", question, lambda new: address.go(**{VIEW: QUESTIONS[new][0]})),
        )
        return address.tabs(VIEW, {name: name for name in QUESTIONS[question]})


def _pick_runs(runs: list[Run]) -> list[Run]:
    """Draw the Runs box. By default it has the newest run, and other methods' runs on its cases."""
    main = [run for run in runs if run.record.method not in SIMPLE_BASELINES and not run.record.without]
    main = main or runs[:1]
    alike: dict[str, Run] = {}  # the newest run of each label
    for run in main:
        if run.finished and run.record.case_set == main[0].record.case_set:
            alike.setdefault(run.label, run)
    default = list(alike.values())[:CHOSEN_UNASKED] or main[:1]
    ids = address.multiselect(
        "Runs",
        RUNS,
        labels_of(runs),
        [run.id for run in reversed(default)],
        clears=links.of_tabs(),
        max_selections=MOST_CHOSEN,
        placeholder="Choose runs" if runs else "No runs yet",
        select_all=False,
    )
    by_id = {run.id: run for run in runs}
    return [by_id[run_id] for run_id in ids]


def _offer_to_resume(runs: list[Run]) -> None:
    if runs:
        counts = "; ".join(
            f"{run.label}, {run.done - run.to_retry:,} of {run.record.size:,} cases" for run in runs
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info(markdown(f"Unfinished: {counts}."))
            st.button("Resume…", on_click=address.go, kwargs={VIEW: "Runs", "stored": runs[0].id})


def _baselines(chosen: list[Run], runs: list[Run], timeline: Timeline, busy: bool) -> list[Run]:
    """The simple baselines on the chosen cases. Missing ones start once, unless work was just stopped."""
    found = max((baselines_of(run, runs) for run in chosen), key=len, default=[])
    if busy or not chosen or len(found) >= len(SIMPLE_BASELINES):
        return found
    smallest = min(chosen, key=lambda run: run.record.size)
    if not smallest.finished:
        return found  # they follow when it is resumed
    tried = st.session_state.setdefault("baselines-tried", set())
    tidying = address.get(VIEW) == "Runs"  # a baseline that was just deleted stays deleted
    starts_unasked = smallest.id not in tried and not evaluations.was_cancelled() and not tidying
    if starts_unasked or st.button("Run the simple baselines on these cases"):
        tried.add(smallest.id)
        evaluations.start_runs(Plan.like(smallest, timeline), [])
        st.rerun()
    return found
