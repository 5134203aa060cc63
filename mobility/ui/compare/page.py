"""The page's frame: which runs are on show, and the one tab that is drawn."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from mobility.evaluation.analysis.metrics import METRICS
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.suites import baselines_of
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.methods.registry import SIMPLE_BASELINES
from mobility.ui import resources
from mobility.ui.compare import evaluations, launch
from mobility.ui.compare.ablations import ablations_tab
from mobility.ui.compare.audit import audit_tab
from mobility.ui.compare.browser import cases_tab
from mobility.ui.compare.manage import runs_tab
from mobility.ui.compare.overview import efficiency_tab, overview_tab, published_tab
from mobility.ui.compare.paired import paired_tab
from mobility.ui.compare.parts import VIEW, impairment_notice, remembered
from mobility.ui.compare.results import TabContext, current_runs, labels_of, showing
from mobility.ui.compare.stages import stages_tab
from mobility.ui.widgets import dataset_picker, errors_shown

MOST_CHOSEN = 8
CHOSEN_UNASKED = 5
RESULT_TABS: dict[str, Callable[[TabContext], None]] = {
    "Overview": overview_tab,
    "Paired": paired_tab,
    "Stages": stages_tab,
    "Ablations": ablations_tab,
    "Cases": cases_tab,
    "Efficiency": efficiency_tab,
}


def compare_page() -> None:
    busy = (
        evaluations.is_busy()
    )  # read before the runs, so that a job which ends between the two is not missed
    every, unreadable = current_runs()
    first, second, third, fourth = st.columns([2, 7, 1.7, 1.3], vertical_alignment="bottom")
    with first:
        timeline = resources.timeline(dataset_picker(evaluations.forget_choice))
    _recall(VIEW, "compare-view")
    _recall(evaluations.RUNS, f"compare-runs-{timeline.dataset.fingerprint}")
    # A run that is being filled would cut every chart to its first few cases.
    runs = [run for run in every if run.is_on(timeline) and run.done and (run.finished or not busy)]
    with second:
        chosen = _pick_runs(runs)
    metric = third.selectbox("Metric", list(METRICS), format_func=METRICS.__getitem__, **remembered("metric"))
    opened = st.session_state.get(launch.OPEN, False)
    flip = {launch.OPEN: not opened}
    fourth.button(
        "Close" if opened else "New run", width="stretch", on_click=st.session_state.update, args=(flip,)
    )

    with st.container():
        if opened:
            launch.launch_form(timeline)
        baselines = _baselines(chosen, runs, timeline, busy)
        evaluations.draw_jobs(busy)

    with _open_tab() as view, errors_shown():
        if view == "Leak audit":
            audit_tab(timeline)
        elif view == "Published":
            published_tab()
        elif view == "Runs":
            runs_tab(every, unreadable, timeline)
        elif chosen:
            shown = showing(chosen, baselines)
            for run in chosen:
                impairment_notice(shown, run)
            RESULT_TABS[view](TabContext(shown, runs, timeline, metric))
        elif busy:
            st.caption("The results will appear here. You can reload this page, or leave it, meanwhile.")
        elif runs:
            st.info("Choose one run or more above, or start one with New run.")
        elif not opened:
            launch.first_run(timeline)
        if unreadable and view != "Runs":
            st.caption(markdown(f"Runs that cannot be read: {len(unreadable)}. The Runs tab says why."))


def _recall(parameter: str, key: str) -> None:
    """Going to Explore and back empties the URL, so this browser tab also remembers where it was."""
    if parameter in st.query_params:
        st.session_state[key] = st.query_params[parameter]
    elif key in st.session_state:
        st.query_params[parameter] = st.session_state[key]


@contextmanager
def _open_tab() -> Iterator[str]:
    names = [*RESULT_TABS, "Leak audit", "Published", "Runs"]
    asked = st.query_params.get(VIEW)
    st.session_state[VIEW] = view = asked if asked in names else names[0]

    def changed() -> None:
        st.query_params[VIEW] = st.session_state[VIEW]

    with st.tabs(names, key=VIEW, on_change=changed)[names.index(view)]:
        yield view


def _pick_runs(runs: list[Run]) -> list[Run]:
    """Those named in the URL. With none named, the newest and others on its cases."""
    by_id = {run.id: run for run in runs}
    if st.query_params.get(evaluations.RUNS, evaluations.NEWEST) != evaluations.NEWEST:
        ids = [each for each in dict.fromkeys(st.query_params[evaluations.RUNS].split(",")) if each in by_id]
    else:
        whole = [run for run in runs if run.record.method not in SIMPLE_BASELINES and not run.record.without]
        whole = whole or runs[:1]
        alike = [run for run in whole if run.record.case_set == whole[0].record.case_set and run.finished]
        ids = [run.id for run in reversed((alike or whole[:1])[:CHOSEN_UNASKED])]
    st.session_state["chosen-runs"] = ids = ids[:MOST_CHOSEN]

    def changed() -> None:
        st.query_params[evaluations.RUNS] = ",".join(st.session_state["chosen-runs"])

    st.multiselect(
        "Runs",
        list(by_id),
        format_func=labels_of(runs).__getitem__,
        key="chosen-runs",
        on_change=changed,
        max_selections=MOST_CHOSEN,
        placeholder="Choose runs" if runs else "No runs yet",
        select_all=False,
    )
    return [by_id[run_id] for run_id in ids]


def _baselines(chosen: list[Run], runs: list[Run], timeline: Timeline, busy: bool) -> list[Run]:
    """The simple baselines on the chosen cases. Missing ones start once, unless work was just stopped."""
    found = max((baselines_of(run, runs) for run in chosen), key=len, default=[])
    if chosen and len(found) < len(SIMPLE_BASELINES) and not busy:
        smallest = min(chosen, key=lambda run: run.record.size)
        tried = st.session_state.setdefault("baselines-tried", set())
        unasked = smallest.finished and smallest.id not in tried and not evaluations.was_cancelled()
        tidying = st.query_params.get(VIEW) == "Runs"  # a baseline that was just deleted stays deleted
        if (unasked and not tidying) or st.button("Run the simple baselines on these cases"):
            tried.add(smallest.id)
            evaluations.start_runs(Plan.like(smallest, timeline), [])
            st.rerun()
    return found
