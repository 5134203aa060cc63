"""What is stored: every run, to name, resume, export or delete, and the workspace's space."""

import json
from functools import partial

import streamlit as st

from mobility import space
from mobility.core import workspace
from mobility.core.table import Table
from mobility.core.wording import counted
from mobility.evaluation.analysis.tables import answered_in_words, strata_table
from mobility.evaluation.runs.catalogue import delete_run, stored_runs
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import LONGEST_NAME, Run
from mobility.evaluation.runs.suites import resumed_together
from mobility.figures.markup import tag
from mobility.figures.tables import as_html
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.ui import address, confirming, links, methods
from mobility.ui.compare import evaluations
from mobility.ui.compare.results import current_runs, download, downloads, label_of, pick_run, show, started
from mobility.ui.widgets import errors_shown, show_error

STORED = "stored"  # in the address: the run whose details are open


def runs_tab(timeline: Timeline) -> None:
    runs, unreadable = current_runs()
    for run_id, problem in unreadable.items():
        with st.container(horizontal=True, vertical_alignment="center"):
            show_error(problem)
            _delete_button(run_id)
    if not runs:
        st.info("No run is stored yet. Start one with New run.")
        return
    runs = sorted(runs, key=lambda run: not run.is_on(timeline))
    left, right = st.columns([7, 8], gap="large")
    with right:
        run = pick_run("Run", STORED, runs)
        _details(run, runs, timeline)
    with left:
        listed = Table(("Run", "Dataset", "Protocol", "Answered", "Started"), map(_row, runs))
        table = as_html(listed, lambda row, _: links.link(stored=runs[row].id), runs.index(run))
        show("runs", tag("div", "listing runs", table))  # it scrolls by itself, so the details stay in view


def _row(run: Run) -> tuple[str, ...]:
    return label_of(run), run.record.dataset, run.record.protocol, answered_in_words(run), started(run.record)


def _details(run: Run, runs: list[Run], timeline: Timeline) -> None:
    record, here = run.record, run.is_on(timeline)
    key = f"name-{run.id}-{run.name}"

    def rename() -> None:
        with errors_shown():
            Run(run.file).rename(st.session_state[key])

    st.text_input("Name", run.name, LONGEST_NAME, key, on_change=rename, placeholder=record.description)
    with st.container(horizontal=True):
        download("Predictions", lambda: run.predictions_file(timeline if here else None), f"{run.id}.jsonl")
        download("Summary", lambda: json.dumps(run.summary(), indent=2).encode(), f"{run.id}.json")
        _delete_button(run.id)
    about = f"{run.id}. Mobility Lab {record.version}, source {record.code}, data {record.fingerprint}."
    elsewhere = "" if here else "To open its cases, choose the dataset that it was made on."
    st.caption(markdown(" ".join((about, *run.cautions, run.impairment().sentence, elsewhere))))
    if here and not evaluations.is_busy() and (stopped := resumed_together(run, runs)):
        offered = [each for each in stopped if each is run or each.record.method in methods.offered()]
        _resume(offered, timeline)
    metrics = strata_table(run.outcomes)
    show("run-metrics", as_html(metrics))
    downloads({"run-metrics": metrics}, [run])


def _resume(runs: list[Run], timeline: Timeline) -> None:
    """Offer to resume the first run, and the others with it. If its method has changed, it starts anew."""
    if len(runs) > 1:
        others = "; ".join(run.label for run in runs[1:])
        if not st.checkbox(markdown(f"Also resume the other runs on these cases: {others}"), True):
            runs = runs[:1]
    if not (configs := evaluations.configs_again(runs, "resume")):
        return
    plan = Plan.like(runs[0], timeline)
    unchanged = [plan.current_record(config).id == run.id for run, config in zip(runs, configs, strict=True)]
    if stale := "; ".join(run.label for at, run in enumerate(runs) if not unchanged[at]):
        st.caption(markdown(f"The method has changed, so these cannot be resumed: {stale}."))
    kept = [at for at in range(len(runs)) if at == 0 or unchanged[at]]
    runs, configs = [runs[at] for at in kept], [configs[at] for at in kept]
    if ids := evaluations.start_button(
        "Resume" if unchanged[0] else "Evaluate again", plan, configs, "resume"
    ):
        now = {run.id: new for run, new in zip(runs, ids, strict=True)}
        chosen = address.get_list(links.RUNS) or []
        if runs[0].id not in chosen:
            chosen = [run.id for run in runs if run is runs[0] or not run.record.without]
        address.go(runs=[now.get(each, each) for each in chosen], stored=ids[0])
        st.rerun()


def _delete_button(run_id: str) -> None:
    question = ("Delete", partial(_deletion, run_id))
    st.button("Delete", f"delete-{run_id}", on_click=confirming.ask, args=question)


def _deletion(run_id: str) -> confirming.Removal | None:
    runs, unreadable = stored_runs()
    delete = partial(delete_run, run_id)
    if run := next((run for run in runs if run.id == run_id), None):
        record = run.record
        detail = (
            f"It is {run_id}, started on {started(record)}, with "
            f"{counted(run.answered, 'case')} of {record.dataset}. Its traces go too."
        )
        return confirming.Removal(f"the run “{run.label}”", detail, record.created, delete)
    if run_id in unreadable:
        return confirming.Removal(f"the run {run_id}", "It cannot be read.", None, delete)
    return None


def space_tab(_: Timeline) -> None:
    st.caption(markdown(f"The workspace is {workspace.home()}"))
    show("space", as_html(space.space_table()))
    with st.container(horizontal=True):
        for name in space.FREEABLE:
            question = ("Delete", partial(_freeing, name))
            st.button(f"Free {name}", disabled=not _freeing(name), on_click=confirming.ask, args=question)


def _freeing(name: str) -> confirming.Removal | None:
    part = space.PARTS[name]

    def free() -> None:
        space.free([name])

    if not part.paths():
        return None
    return confirming.Removal(f"all {name}", f"{part.holds}. {part.note}", None, free)
