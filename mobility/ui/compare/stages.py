"""What each step of a run loses, and what each stage adds."""

from functools import partial

import streamlit as st

from mobility.core.table import Table
from mobility.core.wording import counted
from mobility.evaluation.analysis.stages import StageResult, by_stage, survival
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.intervals import by_stratum, share_bounds
from mobility.evaluation.scoring.metrics import METRICS
from mobility.evaluation.scoring.strata import LABELS
from mobility.figures import result_charts as charts
from mobility.figures.markup import Html, tag
from mobility.figures.tables import as_html
from mobility.ui import methods
from mobility.ui.compare import links
from mobility.ui.compare.output import downloads, show
from mobility.ui.compare.results import Results, TabContext

_STRATA = ("all", "ih", "ooh")


def stages_tab(context: TabContext) -> None:
    shown = context.shown
    metric = "acc@1" if context.metric == "distance_km" else context.metric  # stages keep ranks only
    drawn = {
        run.id: each
        for run in shown.chosen
        if (each := shown.kept(("stages", run.id, metric), partial(_stages, shown, run, metric)))
    }
    if not drawn:
        st.info("None of these runs has stages. Choose an agent's run above.")
        return
    show("stages", [html for html, _ in drawn.values()])
    rows = [(shown.labels[held], *row) for held, (_, table) in drawn.items() for row in table.rows]
    downloads(
        {"stages": Table(("Run", *next(iter(drawn.values()))[1].columns), rows)},
        shown.chosen,
        "All cases. A gain is a stage minus the one before.",
    )


def _stages(shown: Results, run: Run, metric: str) -> tuple[Html, Table] | None:
    if not (stages := by_stage(run.outcomes, metric)):
        return None
    targets, gains = (
        [links.to_cases(run, only=f"stage:{stage.name}") for stage in stages],
        _gains(run, stages, metric),
    )
    if run.outcomes["cut_rank"].notna().any():
        detail = _survival(shown, run)
    else:
        about = "A case on the fast path counts with its answer at every stage."
        detail = charts.section("What each stage changed", about, as_html(gains, lambda row, _: targets[row]))
    if run.record.model:
        decider = f"The controller is {run.record.model}."
    else:
        decider = (
            ""
            if methods.named(run.record.method).model == "never"
            else "The controller is rules, not a model."
        )
    lines = [
        charts.ChartRow(stage.name, shown.colour(run), [stage.score], [target])
        for stage, target in zip(stages, targets, strict=True)
    ]
    accuracy = charts.section(
        f"{shown.labels[run.id]}: {METRICS[metric]} by stage",
        f"{counted(run.done, 'case')}. {decider}",
        charts.bar_panels([None], lines, metric),
        (tag("p", "", tag("b", "", f"{stage.name}: "), _change(stage, metric)) for stage in stages[1:]),
    )
    return charts.columns(accuracy, detail, weights=(2, 3)), gains


def _change(stage: StageResult, metric: str) -> str:
    assert stage.gain
    scale, digits, unit = (100, 1, " points") if metric.startswith("acc") else (1, 3, "")
    value, low, high = (f"{(each or 0) * scale:+.{digits}f}" for each in stage.gain[1:])
    bounds = "" if stage.gain.low is None else f" (95% interval {low} to {high})"
    return f"{value}{unit}{bounds}." if low != high or stage.gain.value else "no change."


def _gains(run: Run, stages: list[StageResult], metric: str) -> Table:
    rows = []
    for before, stage in zip([stages[0], *stages], stages, strict=False):
        was, now = before.ranks == 1, stage.ranks == 1
        counts = (int((now & ~was).sum()), int((was & ~now).sum())) if stage.gain else (None, None)
        rows.append((stage.name, stage.score.value, *(stage.gain[1:] if stage.gain else [None] * 3), *counts))
    headers = ("Stage", METRICS[metric], "Gain", "Low", "High", "Rescued", "Spoiled", impairment.column())
    return Table(headers, [(*row, run.impaired_share) for row in rows])


def _survival(shown: Results, run: Run) -> Html:
    steps = survival(run.outcomes, run.funnel)
    found = by_stratum(run.outcomes, {name: alive.astype(float) for name, alive in steps})
    titles = [
        (tag("b", "", LABELS[name]), " ", counted(found[name][steps[0][0]].n, "case")) for name in _STRATA
    ]
    lines = [
        charts.ChartRow(
            name,
            shown.colour(run),
            [share_bounds(found[stratum][name]) for stratum in _STRATA],
            [links.to_cases(run, stratum=stratum, only=f"lost:{name}") for stratum in _STRATA],
        )
        for name, _ in steps
    ]
    about = "Click a bar for the cases that were lost there."
    return charts.section(
        "How often the truth survives each step", about, charts.bar_panels(titles, lines, "acc")
    )
