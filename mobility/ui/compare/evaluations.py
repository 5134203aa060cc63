"""Evaluations as background jobs. Every tab sees them, and they outlive a reload."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import streamlit as st

from mobility.core.errors import MobilityError
from mobility.core.jobs import Job
from mobility.core.options import options_of
from mobility.evaluation.runs.catalogue import stored_runs
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import reserve, total_cost
from mobility.evaluation.runs.suites import config_again, with_baselines
from mobility.evaluation.task import MODEL_WORKERS, RunOptions
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.llm import CostEstimate
from mobility.methods.config import MethodConfig
from mobility.methods.options import configure
from mobility.ui import address, links, methods
from mobility.ui.methods import option_field
from mobility.ui.model_picker import cancelled_with, model_picker
from mobility.ui.widgets import job_progress, jobs, show_error

FIRST_CASES = 1000
KIND = "evaluation"
AWAITED = "awaiting"  # in the address: a job whose run is to be shown


def is_busy() -> bool:
    return any(job.running for job in jobs().of_kind(KIND))


def was_cancelled() -> bool:
    return any(job.cancelled for job in jobs().of_kind(KIND)[-1:])


def start(title: str, work: Callable[[Job[Any]], object], about: Hashable = None) -> Job[Any]:
    """Start a job, unless one `about` the same thing is under way, so that one Cancel stops it."""
    for job in jobs().of_kind(KIND):
        if job.running and not job.cancelled and about and job.about == about:
            return job
        if job.error:
            jobs().forget(job.id)
    return jobs().start(KIND, title, work, about)


def show_awaited() -> None:
    """Show the run that the awaited job has made, with the chosen runs that are on its cases."""
    job = jobs().get(address.get(AWAITED))
    if address.get(AWAITED) and not (job and job.running):
        address.go(**{AWAITED: None})
        if job and isinstance(run := job.result, Run):
            alike = {each.id for each in stored_runs()[0] if each.record.cases == run.record.cases}
            kept = [each for each in address.get_list(links.RUNS) or () if each in alike]
            address.go(**dict.fromkeys(links.of_tabs()), runs=[run.id, *kept])


def draw_jobs(was_busy: bool) -> None:
    """Show each evaluation's progress, or its error."""
    if was_busy and not is_busy():
        st.rerun()  # the runs were read before the last job ended
    for job in jobs().of_kind(KIND):
        if job.running:
            job_progress(job)
        elif job.error and not job.cancelled:
            with st.container(horizontal=True, vertical_alignment="center"):
                with st.container():
                    show_error(job.error)
                st.button("Dismiss", key=f"dismiss-{job.id}", on_click=jobs().forget, args=(job.id,))


def start_runs(plan: Plan, configs: Sequence[MethodConfig], workers: int | None = None) -> list[str]:
    """Start the configs and their baselines. Returns the ids of the configs' runs."""
    ids = [reserve(plan, config).id for config in configs]

    def work(job: Job[Any]) -> None:
        stoppable = [replace(config, model=cancelled_with(job, config.model)) for config in configs]
        with_baselines(plan, stoppable, workers, job.report)

    start(f"Evaluating on {plan.timeline.dataset.info.name}", work, (plan.selection.key, *ids))
    return ids


def start_first_runs(timeline: Timeline) -> list[str]:
    """Start the papers' agents, on enough cases to say something and few enough to take seconds."""
    plan = Plan.of(timeline, limit=FIRST_CASES)
    if plan.selection.protocol == "last-visit" and len(plan.selection.rows) < FIRST_CASES // 5:
        plan = Plan.of(timeline, protocol="chronological", limit=FIRST_CASES)
    return start_runs(plan, [configure(methods.runnable(name)) for name in methods.of_origin("paper")])


def start_button(label: str, plan: Plan, configs: Sequence[MethodConfig], key: str) -> list[str] | None:
    """A button, after an estimate and a budget if a model will be called. A click returns the runs' ids."""
    workers, model = None, next((config.model for config in configs if config.model), None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if model:
            workers = option_field(
                options_of(RunOptions)["workers"], MODEL_WORKERS, key=f"{key}-workers", width=130
            )
            empty: dict[str, Any] = {"value": None, "width": 170}
            budget = st.number_input(
                "Token budget", min_value=1, step=10_000, key=f"{key}-budget", placeholder="No limit", **empty
            )
            money = None
            if model.prices:
                money = st.number_input(
                    "Money budget", min_value=0.01, step=1.0, key=f"{key}-cost", placeholder="None", **empty
                )
            model = replace(model, budget=budget, money_budget=money)  # one meter for all the configs
        # Reloading in the callback means that this run's configs are of the code as it is now.
        clicked = st.button(label, key=key, type="primary", on_click=methods.reload)
        if model and not clicked and (cost := _cost(plan, configs)):
            st.caption(markdown(cost.sentence()))
    if not clicked:
        return None
    return start_runs(plan, [replace(each, model=model) if each.model else each for each in configs], workers)


def _cost(plan: Plan, configs: Sequence[MethodConfig]) -> CostEstimate | None:
    bar = st.empty()

    def progress(label: str, done: int, total: int | None) -> None:
        """Draw the progress of a fit that the estimate needs. Any click on the page stops it."""
        bar.progress(done / total if total else 0.0, markdown(f"Estimating the cost. {label}"))

    cost = total_cost(plan, configs, progress)
    bar.empty()
    return cost


def configs_again(runs: Sequence[Run], key: str) -> list[MethodConfig]:
    """The runs' methods, ready to run again. No run holds a key, so the user first chooses its model."""
    model = None
    if record := next((run.record for run in runs if run.record.model), None):
        with st.container(width=240):
            model = model_picker(methods.named(record.method), f"{key}-model", required=True)
    try:
        return [config_again(run.record, methods.runnable(run.record.method), model) for run in runs]
    except MobilityError as error:
        if "\n" in str(error):  # a traceback of the user's code
            show_error(error)
        else:
            st.caption(markdown(str(error)))
        return []
