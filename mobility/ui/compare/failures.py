"""Where a run fails, or where two differ."""

from dataclasses import replace

import streamlit as st

from mobility.core.wording import counted
from mobility.evaluation.analysis.causes import PARTS
from mobility.evaluation.analysis.failures import Cause, Failures, WeakSpot, failures
from mobility.evaluation.scoring.intervals import Estimate
from mobility.figures import palette
from mobility.figures import result_charts as charts
from mobility.figures.markup import Content, Html, join, tag
from mobility.ui.compare import links
from mobility.ui.compare.output import downloads, impairment_notice, show
from mobility.ui.compare.pickers import pick_optional, pick_run
from mobility.ui.compare.results import Results, TabContext, stamp


def failures_tab(context: TabContext) -> None:
    shown = context.shown
    left, right = st.columns(2, gap="large")
    with left:
        run = pick_run("Run", "failing", shown.runs)
    with right:
        others = {each.id: each for each in shown.runs if each is not run}
        labels = {"": "No other run", **{held: shown.labels[held] for held in others}}
        other = others.get(pick_optional("Against", "against", labels))
    runs = [run, other] if other else [run]
    for each in runs:
        if each not in shown.chosen:
            impairment_notice(shown, each)
    found = shown.kept(("failures", *map(stamp, runs)), lambda: failures(run, other))
    show(
        "failures",
        charts.columns(_causes(shown, found), _kinds(shown, found)),
        map(charts.note, found.notes),
    )
    downloads(
        {"causes": found.causes_table(), "kinds": found.kinds_table()},
        runs,
        "A difference is the first run minus the second." if other else "",
    )


def _causes(shown: Results, found: Failures) -> Html:
    if not found.causes:
        return charts.section("Why it misses", "It misses none of these cases.")
    losses = [cause for cause in found.causes if not cause.part_of]
    mistakes = [cause for cause in found.causes if cause.part_of]
    shares = f"Shares of all {counted(found.size, 'case')}, by the top answer. Click a bar for its cases."
    again = "The same misses again, each under the first of these that fits."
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
        label = tag("span", "", cause.label, title=PARTS[cause.id].meaning if cause.part_of else None)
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
