"""What each step of a run loses, and what each stage adds."""

from functools import partial

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from mobility.evaluation.analysis import impairment
from mobility.evaluation.analysis.intervals import by_stratum, share_bounds
from mobility.evaluation.analysis.metrics import METRICS
from mobility.evaluation.analysis.stages import StageResult, by_stage, survival
from mobility.evaluation.analysis.tables import Table
from mobility.evaluation.runs.run import Run
from mobility.figures.result_charts import Line, bar_panels
from mobility.figures.text import markdown
from mobility.ui.compare.parts import chart, heading, lead_to_cases, table
from mobility.ui.compare.results import Results, TabContext

_STRATA = {"all": "All", "ih": "IH", "ooh": "OOH"}


def stages_tab(context: TabContext) -> None:
    shown = context.shown
    metric = "acc@1" if context.metric == "distance_km" else context.metric  # stages keep ranks only
    staged = [
        (run, shown.kept(("stages", run.id, metric), partial(by_stage, run.outcomes, metric)))
        for run in shown.chosen
    ]
    if not any(stages for _, stages in staged):
        st.info("Only the agents have stages. Choose a run of tool4poi or agentmob above.")
    for run, stages in staged:
        if stages:
            with st.container(border=True):
                left, right = st.columns([2, 3], gap="large")
                with left:
                    _accuracy(shown, run, stages, metric)
                with right:
                    _survival(shown, run) if run.outcomes["cut_rank"].notna().any() else _gains(
                        run, stages, metric
                    )


def _accuracy(shown: Results, run: Run, stages: list[StageResult], metric: str) -> None:
    decider = (
        f"The controller is {run.record.model}."
        if run.record.model
        else "The controller is rules, not a model."
    )
    heading(f"{shown.labels[run.id]}: {METRICS[metric]} by stage", decider)
    lines = [Line(stage.name, shown.colour(run), [stage.score]) for stage in stages]
    figure = shown.kept(
        ("stage bars", run.id, metric), partial(bar_panels, [f"n = {run.done:,}"], lines, metric)
    )
    chart(figure, f"stages-{run.id}", lambda line, _: _lead(run, stages, line), "Accuracy at each stage")
    for stage in stages:
        if stage.gain:
            scale, digits, unit = (100, 1, " points") if metric.startswith("acc") else (1, 3, "")
            value, low, high = (f"{(each or 0) * scale:+.{digits}f}" for each in stage.gain[1:])
            bounds = "" if stage.gain.low is None else f" (95% interval {low} to {high})"
            change = f"{value}{unit}{bounds}" if low != high or stage.gain.value else "no change"
            st.markdown(f"**{stage.name}:** {markdown(change)}.")


def _gains(run: Run, stages: list[StageResult], metric: str) -> None:
    heading("What each stage changed", "A case on the fast path counts with its answer at every stage.")
    rows = []
    for before, stage in zip([stages[0], *stages], stages, strict=False):
        was, now = before.ranks == 1, stage.ranks == 1
        counts = (int((now & ~was).sum()), int((was & ~now).sum())) if stage.gain else (None, None)
        rows.append((stage.name, stage.score.value, *(stage.gain[1:] if stage.gain else [None] * 3), *counts))
    headers = ("Stage", METRICS[metric], "Gain", "Low", "High", "Rescued", "Spoiled", impairment.HEADER)
    table(
        Table(headers, [(*row, run.impaired_share) for row in rows]),
        f"stages-of-{run.id}",
        lambda row, _: _lead(run, stages, row),
    )


def _lead(run: Run, stages: list[StageResult], position: int) -> None:
    stage = stages[position]
    label, among = f"Right at the stage {stage.name!r}", stage.ranks == 1
    changed = among != (stages[position - 1].ranks == 1)
    if position and changed.any():
        label, among = f"Rescued or spoiled at the stage {stage.name!r}", changed
    lead_to_cases(run, only=(label, run.outcomes[among]))


def _survival(shown: Results, run: Run) -> None:
    heading("How often the truth survives each step", "Click a bar for the cases that were lost there.")
    cases: pd.DataFrame = run.outcomes
    steps = shown.kept(("survival", run.id), lambda: survival(cases, run.funnel))

    def draw() -> go.Figure:
        found = by_stratum(cases, {name: alive.astype(float) for name, alive in steps})
        titles = [f"<b>{label}</b>  n = {found[name][steps[0][0]].n:,}" for name, label in _STRATA.items()]
        lines = [
            Line(name, shown.colour(run), [share_bounds(found[s][name]) for s in _STRATA])
            for name, _ in steps
        ]
        return bar_panels(titles, lines, "acc")

    def picked(line: int, panel: int) -> None:
        name, alive = steps[line]
        before = steps[line - 1][1] if line else np.ones(len(cases), bool)
        lead_to_cases(run, list(_STRATA)[panel], (f"Lost at {name!r}", cases[before & ~alive]))

    chart(shown.kept(("survival bars", run.id), draw), f"survival-{run.id}", picked, "Survival of the truth")
