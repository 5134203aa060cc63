"""Evaluations as background jobs. Every tab sees them, and they outlive a reload."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import streamlit as st

from mobility.evaluation.runner import MODEL_WORKERS, MOST_WORKERS, Plan, estimate_cost
from mobility.evaluation.runs import Run
from mobility.evaluation.suites import recipe_of, with_baselines
from mobility.figures.text import markdown
from mobility.jobs import Job
from mobility.llm import Estimate
from mobility.methods import METHODS, Recipe
from mobility.progress import Progress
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


def start_recipes(plan: Plan, recipes: Sequence[Recipe], workers: int | None = None, shown: int = 0) -> None:
    """Start the recipes and their baselines, and put the first `shown` of them on show."""
    if shown:
        ids = [plan.record_of(recipe).id for recipe in recipes[:shown]]
        st.query_params[RUNS] = ",".join(ids)
    title = f"Evaluating on {plan.timeline.dataset.info.name}"
    start(title, lambda progress: with_baselines(plan, recipes, workers, progress))


def start_button(
    label: str, plan: Plan, recipes: Sequence[Recipe], key: str
) -> tuple[list[Recipe], int | None] | None:
    """A button, after an estimate and a budget if a model will be called. A click returns what to start."""
    workers, model = None, next((recipe.model for recipe in recipes if recipe.model), None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if model:
            workers = st.number_input(
                "Cases at once", 1, MOST_WORKERS, MODEL_WORKERS, key=f"{key}-workers", width=130
            )
            budget = st.number_input(
                "Token budget", 1, None, None, 10_000, key=f"{key}-budget", placeholder="No limit", width=170
            )
            model = replace(model, budget=budget)  # one meter for all the recipes
        clicked = st.button(label, key=key, type="primary")
        if model and not clicked:
            st.caption(markdown(_cost(plan, recipes).sentence()))
    return ([replace(r, model=model) if r.model else r for r in recipes], workers) if clicked else None


def _cost(plan: Plan, recipes: Sequence[Recipe]) -> Estimate:
    bar = st.empty()

    def progress(label: str, done: int, total: int | None) -> None:
        """A method of ours may have to fit first. Any click on the page stops this."""
        bar.progress(done / total if total else 0.0, markdown(f"Estimating the cost. {label}"))

    costs = [cost for recipe in recipes if (cost := estimate_cost(plan, recipe, progress))]
    bar.empty()
    calls, tokens = (
        (sum(ends[0] for ends in spans), sum(ends[1] for ends in spans))
        for spans in ([cost.calls for cost in costs], [cost.tokens for cost in costs])
    )
    return Estimate(sum(cost.cases for cost in costs), calls, tokens)


def recipe_again(run: Run, key: str) -> Recipe | None:
    """A run's recipe. No run holds a key, so this is None until its model has been chosen again."""
    record = run.record
    if not record.model:
        return recipe_of(record)
    with st.container(width=240):
        model = model_picker(replace(METHODS[record.method], model="required"), f"{key}-model")
    if model and model.provenance() == record.provenance:
        return recipe_of(record, replace(model, fresh=False))
    was = record.provenance or {}
    wanted = (
        f"To go on, choose this run's model: {record.model} at {was.get('endpoint')}, with the prompts "
        f"{was.get('variant')!r}, mode {was.get('mode')} and a context of {was.get('context')} tokens."
    )
    st.caption(markdown(wanted))
    return None
