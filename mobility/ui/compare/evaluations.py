"""Evaluations as background jobs. Every tab sees them, and they outlive a reload."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import streamlit as st

from mobility.core.jobs import Job
from mobility.core.progress import Progress
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.runner import MODEL_WORKERS, MOST_WORKERS, estimate_cost
from mobility.evaluation.runs.suites import config_of, with_baselines
from mobility.figures.text import markdown
from mobility.llm import CostEstimate
from mobility.methods.config import MethodConfig
from mobility.methods.registry import stored_method
from mobility.ui.model import model_picker
from mobility.ui.resources import jobs
from mobility.ui.widgets import job_progress, show_error

KIND = "evaluation"
RUNS = "runs"  # the chosen runs' ids, in the URL
NEWEST = "newest"  # in place of ids: the newest run, and others on its cases


def is_busy() -> bool:
    return any(job.running for job in jobs().of_kind(KIND))


def was_cancelled() -> bool:
    return any(job.cancelled for job in jobs().of_kind(KIND)[-1:])


def forget_choice() -> None:
    st.query_params[RUNS] = NEWEST


def start(title: str, work: Callable[[Progress], object]) -> None:
    def run(job: Job[None]) -> None:
        work(job.report)

    jobs().start(KIND, title, run)


def draw_jobs(was_busy: bool) -> None:
    if was_busy and not is_busy():
        st.rerun()  # the runs were read before the last job ended
    for job in jobs().of_kind(KIND):
        if job.running:
            job_progress(job)
        elif job.error and not job.cancelled:
            with st.container(horizontal=True, vertical_alignment="center"):
                show_error(job.error)
                st.button("Dismiss", key=f"dismiss-{job.id}", on_click=jobs().forget, args=(job.id,))


def start_runs(
    plan: Plan, configs: Sequence[MethodConfig], workers: int | None = None, shown: int = 0
) -> None:
    """Start the configs and their baselines, and put the first `shown` of them on show."""
    if shown:
        ids = [plan.record_of(config).id for config in configs[:shown]]
        st.query_params[RUNS] = ",".join(ids)
    title = f"Evaluating on {plan.timeline.dataset.info.name}"
    start(title, lambda progress: with_baselines(plan, configs, workers, progress))


def start_button(
    label: str, plan: Plan, configs: Sequence[MethodConfig], key: str
) -> tuple[list[MethodConfig], int | None] | None:
    """A button, after an estimate and a budget if a model will be called. A click returns what to start."""
    workers, model = None, next((config.model for config in configs if config.model), None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if model:
            workers = st.number_input(
                "Cases at once", 1, MOST_WORKERS, MODEL_WORKERS, key=f"{key}-workers", width=130
            )
            budget = st.number_input(
                "Token budget", 1, None, None, 10_000, key=f"{key}-budget", placeholder="No limit", width=170
            )
            money = None
            if model.prices:
                money = st.number_input(
                    "Money budget", 0.01, None, None, 1.0, key=f"{key}-cost", placeholder="None", width=170
                )
            model = replace(model, budget=budget, money_budget=money)  # one meter for all the configs
        clicked = st.button(label, key=key, type="primary")
        if model and not clicked:
            st.caption(markdown(_cost(plan, configs).sentence()))
    return ([replace(r, model=model) if r.model else r for r in configs], workers) if clicked else None


def _cost(plan: Plan, configs: Sequence[MethodConfig]) -> CostEstimate:
    bar = st.empty()

    def progress(label: str, done: int, total: int | None) -> None:
        """A method of ours may have to fit first. Any click on the page stops this."""
        bar.progress(done / total if total else 0.0, markdown(f"Estimating the cost. {label}"))

    costs = [cost for config in configs if (cost := estimate_cost(plan, config, progress))]
    bar.empty()
    return CostEstimate.total(costs)


def config_again(run: Run, key: str) -> MethodConfig | None:
    """A run's config. No run holds a key, so this is None until its model has been chosen again."""
    record = run.record
    if not record.model:
        return config_of(record)
    with st.container(width=240):
        model = model_picker(stored_method(record.method), f"{key}-model", required=True)
    if model and model.provenance().items() <= (record.provenance or {}).items():
        return config_of(record, model=replace(model, fresh=False))
    was = record.provenance or {}
    wanted = (
        f"To go on, choose this run's model: {record.model} at {was.get('endpoint')}, with the prompts "
        f"{was.get('variant')!r}, mode {was.get('mode')}, a context of {was.get('context')} tokens, "
        f"temperature {was.get('temperature', 'unset')} and seed {was.get('seed')}."
    )
    st.caption(markdown(wanted))
    return None
