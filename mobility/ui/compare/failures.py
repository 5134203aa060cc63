"""Where a run fails or two differ, and what each of a run's stages loses or adds."""

from functools import partial

import streamlit as st

from mobility.core.table import Column, Table
from mobility.core.wording import counted
from mobility.evaluation.analysis.browsing import MISTAKES
from mobility.evaluation.analysis.failures import Cause, Failures, WeakSpot, failures
from mobility.evaluation.analysis.stages import StageResult, by_stage, survival
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.intervals import Estimate, by_stratum, share_bounds
from mobility.evaluation.scoring.metrics import METRICS, Stage
from mobility.evaluation.scoring.strata import LABELS
from mobility.figures import palette
from mobility.figures import result_charts as charts
from mobility.figures.markup import Content, Html, join, linked, tag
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
    sides = charts.columns(_causes(shown, found), _kinds(shown, found))
    show("failures", sides, _fixed_and_spoiled(run, found.stages), map(charts.note, found.notes))
    about = "A difference is the first run minus the second." if other else ""
    downloads({"causes": found.causes_table(), "kinds": found.kinds_table()}, runs, about)


def _fixed_and_spoiled(run: Run, stages: list[Stage]) -> Html | None:
    def leads_to(row: int, column: Column) -> str:
        how = "fixed" if column.title == "Fixed" else "spoiled"
        return links.to_cases(run, only=f"{how}:{stages[row].name}")

    rows = [(stage.name, int(stage.fixed.sum()), int(stage.spoiled.sum())) for stage in stages]
    table = as_html(Table(("Stage", "Fixed", "Spoiled"), rows), leads_to)
    about = "Top answers that a stage turned right, and turned wrong. Click a count for its cases."
    return charts.section("What each stage fixed and spoiled", about, table) if stages else None


def _causes(shown: Results, found: Failures) -> Html:
    if not found.causes:
        return charts.section("Why it misses", "It misses none of these cases.")
    losses = [cause for cause in found.causes if not cause.part_of]
    mistakes = [cause for cause in found.causes if cause.part_of]
    shares = f"Shares of all {counted(found.size, 'case')}, by the top answer. Click one to see its cases."
    again = "These are the same misses. Each counts under the first kind that fits it."
    return join(
        charts.section("Why it misses", shares, _cause_bars(shown, found, losses)),
        charts.section("What kind of mistake", again, _cause_bars(shown, found, mistakes)),
    )


def _cause_bars(shown: Results, found: Failures, causes: list[Cause]) -> Html:
    """A row for each cause, and a panel for each run. A label leads where its first bar does."""
    rows = []
    for cause in causes:
        shares, targets = [], []
        for run, count in zip(found.runs, cause.cases, strict=True):
            shares.append(Estimate(found.size, None if count is None else count / found.size))
            targets.append(_to_cases(found, run, loss=cause.id) if count else None)
        meaning = MISTAKES[cause.id].meaning if cause.part_of else None
        label = linked("div", "", next(filter(None, targets), None), cause.label, title=meaning)
        colour = palette.REGION if cause.part_of else palette.WRONG
        rows.append(charts.ChartRow(label, colour, shares, targets))
    titles = [tag("b", "", shown.labels[run.id]) for run in found.runs]
    return charts.bar_panels(titles if len(titles) > 1 else [None], rows, "acc@1")


def _to_cases(found: Failures, run: Run, **filters: str) -> str:
    """A link to a run's cases. With a pair, it has only those that the other run has too."""
    for other in found.runs:
        if other is not run:
            filters |= {"other": other.id, "how": "any"}
    return links.to_cases(run, **filters)


def _kinds(shown: Results, found: Failures) -> Html:
    first, pair = found.runs[0], len(found.runs) > 1
    title = "Where they differ most" if pair else "Where it loses most"
    if not found.kinds:
        return charts.section(title, found.sentence)
    rows = []
    for kind in found.kinds:
        target, colour = _to_cases(found, first, only=f"kind:{kind.id}"), shown.colour(first)
        if pair:
            colour = palette.RIGHT if (kind.value.value or 0) > 0 else palette.WRONG
        label = linked("b", "", target, kind.label), _details(found, kind)
        rows.append(charts.ChartRow(label, colour, [kind.value], [target]))
    rows.append(charts.ChartRow("All other cases", palette.BASELINE, [found.kinds[-1].rest], [None]))
    if pair:
        ours, theirs = (shown.labels[run.id] for run in found.runs)
        chart = charts.differences(f"Acc@1: {ours} minus {theirs}", rows, "acc@1")
    else:
        chart = charts.bar_panels([tag("b", "", "Acc@1")], rows, "acc@1")
    return charts.section(title, found.sentence, tag("div", "kinds", chart))


def _details(found: Failures, kind: WeakSpot) -> Content:
    """The line under a kind's label."""
    share, pair = partial(charts.written, metric="acc@1"), len(found.runs) > 1
    details = [f"{counted(kind.cases, 'case')}, {kind.cases / found.size:.0%} of all"]
    if pair:
        details.append(" against ".join(map(share, kind.accuracy)))
    details.append(f"Checked: {share(kind.checked.value, signed=pair)}")
    if any(kind.impaired):
        details.append(f"{' and '.join(map(share, kind.impaired))} impaired")
    return charts.note(" · ".join(details))


def stages_tab(context: TabContext) -> None:
    shown = context.shown
    metric = "acc@1" if context.metric == "distance_km" else context.metric  # stages keep ranks only
    sections, rows = [], []
    for run in shown.chosen:
        if stages := shown.kept(("stages", run.id, metric), partial(by_stage, run.outcomes, metric)):
            gains = _gains(run, stages, metric)
            draw = partial(_stages, shown, run, stages, gains, metric)
            sections.append(shown.kept(("stages drawn", run.id, metric), draw))
            rows += [(shown.labels[run.id], *row) for row in gains.rows]
    if not sections:
        st.info("None of these runs has stages. Choose an agent's run above.")
        return
    show("stages", sections)
    about = "All cases. A gain is a stage minus the one before."
    downloads({"stages": Table(("Run", *gains.columns), rows)}, shown.chosen, about)


def _stages(shown: Results, run: Run, stages: list[StageResult], gains: Table, metric: str) -> Html:
    """One run's stages: a bar for each, and beside them where the truth was lost and what each changed."""

    def to_stage(stage: StageResult) -> str:
        return links.to_cases(run, only=f"stage:{stage.name}")

    def leads_to(row: int, column: Column) -> str:
        if column.title in ("Fixed", "Spoiled") and row > 0:
            return links.to_cases(run, only=f"{column.title.lower()}:{stages[row].stage.name}")
        return to_stage(stages[row])

    about = f"{counted(run.done, 'case')}."
    if methods.named(run.record.method).model != "never" or run.record.model:
        about += f" The controller is {run.record.model or 'rules, not a model'}."
    rows = [charts.ChartRow(each.name, shown.colour(run), [each.score], [to_stage(each)]) for each in stages]
    said = [
        tag("p", "", tag("b", "", f"{name}: "), _change(gain, metric)) for name, _, gain, _ in stages if gain
    ]
    title = f"{shown.labels[run.id]}: {METRICS[metric]} by stage"
    accuracy = charts.section(title, about, charts.bar_panels([None], rows, metric), said)
    funnel = _survival(shown, run) if run.outcomes["cut_rank"].notna().any() else None
    about = "Click a count for its cases. A case that ends early counts with its answer at later stages."
    changes = charts.section("What each stage changed", about, as_html(gains, leads_to))
    return charts.columns(accuracy, (funnel, changes), weights=(2, 3))


def _change(gain: Estimate, metric: str) -> str:
    """A stage's gain in words, such as "+1.7 points (95% interval +0.6 to +4.0)"."""
    value, low, high = (charts.written(each, metric, signed=True) for each in gain[1:])
    if not gain.value and low == high:
        return "no change."
    unit = " points" if metric.startswith("acc") else ""
    return f"{value}{unit}." if gain.low is None else f"{value}{unit} (95% interval {low} to {high})."


def _gains(run: Run, stages: list[StageResult], metric: str) -> Table:
    rows = []
    for name, score, gain, stage in stages:
        changes = (*gain[1:], int(stage.fixed.sum()), int(stage.spoiled.sum())) if gain else (None,) * 5
        rows.append((name, score.value, *changes, run.impaired_share))
    headers = ("Stage", METRICS[metric], "Gain", "Low", "High", "Fixed", "Spoiled", impairment.column())
    return Table(headers, rows)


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
    bars = charts.bar_panels(titles, lines, "acc@1")
    return charts.section("How often the truth survives each step", about, bars)
