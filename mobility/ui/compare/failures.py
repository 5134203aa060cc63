"""Where a run fails, or where two differ."""

from dataclasses import replace

import streamlit as st

from mobility.core.wording import counted
from mobility.evaluation.analysis.causes import PARTS
from mobility.evaluation.analysis.failures import Failures, WeakSpot, failures
from mobility.evaluation.analysis.intervals import Estimate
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
    about = (
        f"Shares of all {counted(found.size, 'case')}, by the top answer. A case that was ranked too low has "
        "the first of its causes that fits. Click a bar for its cases."
    )
    if not found.causes:
        return charts.section("Why it misses", "It misses none of these cases.")
    pair = len(found.runs) > 1
    lines = [
        charts.ChartRow(
            tag("span", "within soft", cause.label, title=PARTS[cause.id].meaning)
            if cause.part_of
            else cause.label,
            palette.REGION if cause.part_of else palette.WRONG,
            [Estimate(found.size, None if count is None else count / found.size) for count in cause.cases],
            [
                links.to_cases(
                    run, loss=cause.id, other=other.id if pair else None, how="any" if pair else None
                )
                if count
                else None
                for run, other, count in zip(found.runs, found.runs[::-1], cause.cases, strict=True)
            ],
        )
        for cause in found.causes
    ]
    titles = [tag("b", "", shown.labels[run.id]) if pair else None for run in found.runs]
    return charts.section("Why it misses", about, charts.bar_panels(titles, lines, "acc"))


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
    if any(kind.impaired):
        details.append(f"{' and '.join(charts.written(each, 'acc') for each in kind.impaired)} impaired")
    return join(tag("b", "", kind.label), charts.note(" · ".join(details)))
