"""Telling cases in a stored run, each beside how common its kind is."""

import streamlit as st

from mobility.api import evaluate, open_finder
from mobility.core.jobs import Job
from mobility.core.wording import counted
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.evaluation.runs.run import Run
from mobility.explain.finder import Finder
from mobility.explain.studies.source import Source
from mobility.explain.studies.suggestions import Suggestion, stored_scene, suggestions
from mobility.figures.caption import whereabouts
from mobility.figures.markup import join, tag
from mobility.figures.step_panel import verdict_bar
from mobility.methods.registry import SIMPLE_BASELINES
from mobility.ui import address, resources
from mobility.ui.panel import panel
from mobility.ui.studies.exploring import explore
from mobility.ui.studies.saving import save_button
from mobility.ui.widgets import (
    dataset_label,
    dataset_picker,
    errors_shown,
    job_progress,
    show_error,
)

AGENTS = ("tool4poi", "agentmob")
QUICK_CASES = 1000


def suggestions_tab() -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        finder = open_finder(dataset_picker(lambda: address.go(run=None, examples=None), width=200))
    latest = [job for job in resources.jobs().of_kind("suggest") if job.about == finder.dataset.fingerprint][
        -1:
    ]
    for job in latest:
        if job.running:
            job_progress(job)
            return
        if job.error and not job.cancelled:
            show_error(job.error)
    here = (run for run in stored_runs()[0] if run.answered and run.is_on(finder.timeline))
    runs = {run.id: run for run in sorted(here, key=lambda run: run.record.method in SIMPLE_BASELINES)}
    if not runs:
        st.info(
            "Suggestions come from a stored run, and this dataset has none. Start one here, or on Compare."
        )
        st.button("Evaluate both agents under rules", type="primary", on_click=_evaluate, args=(finder,))
        return

    labels = {
        run.id: f"{run.label} · {run.record.protocol} · {counted(run.answered, 'case')}"
        for run in runs.values()
    }
    with row:
        run = runs[address.select("Run", "run", labels, clears=["examples"], width=460)]
    st.caption(
        "Each example is drawn at random from its kind. Saving it puts the kind's frequency in its notes."
    )
    found = suggestions(run.outcomes)
    if not found:
        st.info("No case in this run could be of a telling kind. Choose a run of one of the agents.")
    for start in range(0, len(found), 2):
        for column, suggestion in zip(st.columns(2), found[start : start + 2], strict=False):
            with (
                column,
                st.container(border=True, height="stretch", key=f"card-{suggestion.kind.name}"),
                errors_shown(),
            ):
                _card(suggestion, run, finder)


def _evaluate(finder: Finder) -> None:
    def work(job: Job[None]) -> None:
        for method in reversed(AGENTS):  # the newest run is the one shown first
            evaluate(finder.timeline, method, limit=QUICK_CASES, progress=job.report)

    resources.jobs().start("suggest", "Evaluating", work, finder.dataset.fingerprint)


def _card(suggestion: Suggestion, run: Run, finder: Finder) -> None:
    kind, rows = suggestion.kind, suggestion.rows
    key = f"suggested-{run.id}-{kind.name}"
    st.markdown(f"**{kind.name}**: {suggestion.frequency}  \n:gray[{kind.meaning}]")
    if not rows:
        st.caption("This run has no such case.")
        return
    examples = dict(each.partition(".")[::2] for each in address.get_list("examples") or ())
    name = kind.name.lower().replace(" ", "-")
    drawn = next((at for at, row in enumerate(rows) if str(row) == examples.get(name)), 0)
    following = examples | {name: str(rows[(drawn + 1) % len(rows)])}
    scene = stored_scene(run, finder, rows[drawn])
    panel(join(tag("p", "soft", whereabouts(scene)), verdict_bar(scene, True)), f"{key}-verdict")
    with st.container(horizontal=True, gap="xsmall"):
        source = f"{scene.decider}, on {dataset_label(scene.dataset.name)} ({run.record.protocol})"
        save_button(suggestion.study(scene, source), f"{key}-{drawn}")
        st.button(
            "Another",
            key=f"{key}-another",
            disabled=len(rows) < 2,
            on_click=address.go,
            kwargs={"examples": [".".join(each) for each in following.items()]},
        )
        if st.button("Open in Explore", key=f"{key}-open"):
            explore(scene, Source(scene.dataset.name, scene.user), run=run.id)
