"""The Suggestions tab: an example of each kind of case in a stored run, with how common the kind is."""

import streamlit as st

from mobility.api import open_finder
from mobility.evaluation.runs.run import Run
from mobility.explain.finder import Finder
from mobility.explain.studies.source import Source
from mobility.explain.studies.suggestions import Suggestion, stored_scene, suggestions
from mobility.figures.caption import dataset_label, whereabouts
from mobility.figures.markup import join, tag
from mobility.figures.step_panel import verdict_bar
from mobility.methods.registry import SIMPLE_BASELINES
from mobility.ui import address
from mobility.ui.compare import evaluations
from mobility.ui.compare.results import current_runs, pick_run
from mobility.ui.studies.menus import save_menu
from mobility.ui.studies.opened import open_in_explore
from mobility.ui.widgets import dataset_picker, errors_shown, panel


def suggestions_tab() -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        finder = open_finder(dataset_picker(width=200, keeps=("view", "collection", "case")))
    busy = evaluations.is_busy()
    here = (run for run in current_runs()[0] if run.answered and run.is_on(finder.timeline))
    runs = [run for run in here if run.finished or not busy]
    runs.sort(key=lambda run: run.record.method in SIMPLE_BASELINES)
    evaluations.draw_jobs(busy)
    if busy and not (runs and address.get("run") in ("", *(run.id for run in runs))):
        return
    if not runs:
        st.info(
            "Suggestions come from a stored run, and this dataset has none. Start one here, or on Compare."
        )
        begin = address.reporting(lambda: address.go(run=evaluations.start_first_runs(finder.timeline)[0]))
        st.button("Evaluate both agents", type="primary", on_click=begin)
        return

    with row:
        run = pick_run("Run", "run", runs, ["examples"], width=460)
    st.caption(
        "Each example is drawn at random from its kind. Saving it puts the kind's frequency in its notes."
    )
    found = sorted(suggestions(run.outcomes), key=lambda suggestion: not suggestion.rows)
    if not found:
        st.info("This run's method has no steps to tell a story about. Choose a run of one of the agents.")
    for start in range(0, len(found), 2):
        for column, suggestion in zip(st.columns(2), found[start : start + 2], strict=False):
            card = column.container(border=True, height="stretch", key=f"card-{suggestion.kind.name}")
            with card, errors_shown():
                _card(suggestion, run, finder)


def _card(suggestion: Suggestion, run: Run, finder: Finder) -> None:
    kind, rows = suggestion.kind, suggestion.rows
    key = f"suggested-{run.id}-{kind.name}"
    st.markdown(f"**{kind.name}**: {suggestion.frequency}  \n:gray[{kind.meaning}]")
    if not rows:
        st.caption("This run has no such case.")
        return
    # The address has each card's example as KIND.ROW.
    examples = dict(each.partition(".")[::2] for each in address.get_list("examples") or ())
    name = kind.name.lower().replace(" ", "-")
    drawn = next((at for at, row in enumerate(rows) if str(row) == examples.get(name)), 0)
    following = examples | {name: str(rows[(drawn + 1) % len(rows)])}
    scene = stored_scene(run, finder, rows[drawn])
    panel(join(tag("p", "soft", whereabouts(scene)), verdict_bar(scene, True)), f"{key}-verdict")
    with st.container(horizontal=True, gap="xsmall"):
        dataset = dataset_label(scene.dataset.name, scene.dataset.synthetic)
        source = f"{scene.decider}, on {dataset} ({run.record.protocol})"
        save_menu(suggestion.study(scene, source), f"{key}-{drawn}")
        st.button(
            "Another",
            key=f"{key}-another",
            disabled=len(rows) < 2,
            on_click=address.go,
            kwargs={"examples": [".".join(each) for each in following.items()]},
        )
        if st.button("Open in Explore", key=f"{key}-open"):
            open_in_explore(scene, Source(scene.dataset.name, scene.user), run=run.id)
