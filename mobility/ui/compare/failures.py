"""Where a run fails or two differ, and what each of a run's stages loses or adds."""

from dataclasses import replace
from functools import partial

import streamlit as st

from mobility.core.table import Table
from mobility.core.wording import counted
from mobility.evaluation.analysis.browsing import MISTAKES
from mobility.evaluation.analysis.failures import Cause, Failures, WeakSpot, failures
from mobility.evaluation.analysis.stages import StageResult, by_stage, survival
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.intervals import Estimate, by_stratum, share_bounds
from mobility.evaluation.scoring.metrics import METRICS
from mobility.evaluation.scoring.strata import LABELS
from mobility.figures import palette
from mobility.figures import result_charts as charts
from mobility.figures.markup import Content, Html, join, tag
from mobility.figures.tables import as_html
from mobility.ui import links, methods
from mobility.ui.compare.results import (
    Results,
    TabContext,
    downloads,
    pick_optional,
    pick_run,
    show,
    stamp,
    warnings_on,
)

_STRATA = ("all", "ih", "ooh")


def failures_tab(context: TabContext) -> None:
    shown = context.shown
    left, right = st.columns(2, gap="large")
    with left:
        run = pick_run("Run", "failing", shown.runs)
    with right:
        others = {each.id: each for each in shown.runs if each is not run}
        labels = {"": "No other run", **{run_id: shown.labels[run_id] for run_id in others}}
        other = others.get(pick_optional("Against", "against", labels))
    runs = [run, other] if other else [run]
    for each in runs:
        if each not in shown.chosen:
            warnings_on(shown, each)
    found = shown.kept(("failures", *map(stamp, runs)), lambda: failures(run, other))
    show(
        "failures",
        charts.columns(_causes(shown, found), _kinds(shown, found)),
        _fixed_and_spoiled(found),
        map(charts.note, found.notes),
    )
    downloads(
        {"causes": found.causes_table(), "kinds": found.kinds_table()},
        runs,
        "A difference is the first run minus the second." if other else "",
    )


def _fixed_and_spoiled(found: Failures) -> Html | None:
    if not (stages := found.stages):
        return None
    table = Table(
        ("Stage", "Fixed", "Spoiled"), [(s.name, int(s.fixed.sum()), int(s.spoiled.sum())) for s in stages]
    )

    def leads_to(row: int, column: int) -> str:
        return links.to_cases(
            found.runs[0], only=f"{'fixed' if column == 1 else 'spoiled'}:{stages[row].name}"
        )

    about = "Top answers that a stage turned right, and turned wrong. Click a count for its cases."
    return charts.section("What each stage fixed and spoiled", about, as_html(table, leads_to))


def _causes(shown: Results, found: Failures) -> Html:
    if not found.causes:
        return charts.section("Why it misses", "It misses none of these cases.")
    losses = [cause for cause in found.causes if not cause.part_of]
    mistakes = [cause for cause in found.causes if cause.part_of]
    shares = f"Shares of all {counted(found.size, 'case')}, by the top answer. Click a bar to see its cases."
    again = "These are the same misses. Each counts under the first kind that fits it."
    return join(
        charts.section("Why it misses", shares, _cause_bars(shown, found, losses)),
        charts.section("What kind of mistake", again, _cause_bars(shown, found, mistakes)),
    )


def _cause_bars(shown: Results, found: Failures, causes: list[Cause]) -> Html:
    pair = len(found.runs) > 1
    lines = []
    for cause in causes:
        shares, targets = [], []
        for run, other, count in zip(found.runs, found.runs[::-1], cause.cases, strict=True):
            against = {"other": other.id, "how": "any"} if pair else {}
            shares.append(Estimate(found.size, None if count is None else count / found.size))
            targets.append(links.to_cases(run, loss=cause.id, **against) if count else None)
        label = tag("span", "", cause.label, title=MISTAKES[cause.id].meaning if cause.part_of else None)
        lines.append(
            charts.ChartRow(label, palette.REGION if cause.part_of else palette.WRONG, shares, targets)
        )
    titles = [tag("b", "", shown.labels[run.id]) if pair else None for run in found.runs]
    return charts.bar_panels(titles, lines, "acc")


def _kinds(shown: Results, found: Failures) -> Html:
    first, *others = found.runs
    lines = [
        charts.ChartRow(
            _label(found, kind),
            shown.colour(first),
            [kind.value],
            [
                links.to_cases(
                    first, only=f"kind:{kind.id}", **({"other": others[0].id, "how": "any"} if others else {})
                )
            ],
        )
        for kind in found.kinds
    ]
    if lines:
        rest = charts.ChartRow("All other cases", palette.BASELINE, [found.kinds[-1].rest], [None])
        if others:
            ours, theirs = (shown.labels[run.id] for run in found.runs)
            lines = [
                replace(line, colour=palette.RIGHT if (line.estimates[0].value or 0) > 0 else palette.WRONG)
                for line in lines
            ]
            chart = charts.differences(f"Acc@1: {ours} minus {theirs}", [*lines, rest], "acc")
        else:
            chart = charts.bar_panels([tag("b", "", "Acc@1")], [*lines, rest], "acc")
    title = "Where they differ most" if others else "Where it loses most"
    return charts.section(title, found.sentence, tag("div", "kinds", chart) if lines else None)


def _label(found: Failures, kind: WeakSpot) -> Content:
    details = [f"{counted(kind.cases, 'case')}, {kind.cases / found.size:.0%} of all"]
    if len(kind.accuracy) > 1:
        details.append(" against ".join(charts.written(each, "acc") for each in kind.accuracy))
    checked = charts.written(kind.checked.value, "acc", "+" if len(kind.accuracy) > 1 else "")
    details.append(f"{checked} on the checking half")
    if any(kind.impaired):
        details.append(f"{' and '.join(charts.written(each, 'acc') for each in kind.impaired)} impaired")
    return join(tag("b", "", kind.label), charts.note(" · ".join(details)))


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
    rows = [(shown.labels[run_id], *row) for run_id, (_, table) in drawn.items() for row in table.rows]
    downloads(
        {"stages": Table(("Run", *next(iter(drawn.values()))[1].columns), rows)},
        shown.chosen,
        "All cases. A gain is a stage minus the one before.",
    )


def _stages(shown: Results, run: Run, metric: str) -> tuple[Html, Table] | None:
    if not (stages := by_stage(run.outcomes, metric)):
        return None
    targets = [links.to_cases(run, only=f"stage:{stage.name}") for stage in stages]
    gains = _gains(run, stages, metric)

    def leads_to(row: int, column: int) -> str:
        how = gains.headers[column].lower()
        changed = how in ("fixed", "spoiled") and row > 0
        return links.to_cases(run, only=f"{how}:{stages[row].stage.name}") if changed else targets[row]

    about = "Click a count for its cases. A case that ends early counts with its answer at later stages."
    changes = charts.section("What each stage changed", about, as_html(gains, leads_to))
    detail = join(_survival(shown, run), changes) if run.outcomes["cut_rank"].notna().any() else changes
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
    for stage in stages:
        counts = (
            (int(stage.stage.fixed.sum()), int(stage.stage.spoiled.sum())) if stage.gain else (None, None)
        )
        rows.append((stage.name, stage.score.value, *(stage.gain[1:] if stage.gain else [None] * 3), *counts))
    headers = ("Stage", METRICS[metric], "Gain", "Low", "High", "Fixed", "Spoiled", impairment.column())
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
