"""Two runs, case by case."""

import streamlit as st

from mobility.evaluation.analysis.browsing import DISAGREEMENTS
from mobility.evaluation.analysis.comparison import Comparison
from mobility.evaluation.analysis.metrics import METRICS
from mobility.evaluation.analysis.strata import LABELS
from mobility.evaluation.analysis.tables import differences_table
from mobility.figures import palette
from mobility.figures.result_charts import Line, differences
from mobility.figures.text import markdown
from mobility.ui.compare.parts import chart, heading, lead_to_cases, pick_run, table
from mobility.ui.compare.results import TabContext, labels_of, stamp

LEGEND = "Green is better and orange worse, by more than noise. Grey could be noise, or has no verdict."


def paired_tab(context: TabContext) -> None:
    shown, metric = context.shown, context.metric
    runs = list({run.id: run for run in (*shown.runs, *context.stored)}.values())
    if len(runs) < 2:
        st.info("Pairing needs two runs. Start another with New run.")
        return
    labels, (left, right) = labels_of(runs), st.columns(2, gap="large")
    with left:
        first = pick_run("First", runs, labels, "paired-first")
    with right:
        second = pick_run("Second", [run for run in runs if run.id != first.id], labels, "paired-second")
    paired = shown.comparison(first, second)
    (st.success if paired.beyond_noise["all"][metric] else st.info)(markdown(paired.sentence(metric)))
    for note in paired.notes:
        st.caption(markdown(note))

    strata, (left, right) = list(paired.differences), st.columns([2, 3], gap="large")
    with left:
        heading("First minus second", LEGEND)
        lines = [line_of(LABELS[stratum], paired, metric, stratum) for stratum in strata]
        key = ("paired", stamp(first), stamp(second), metric)
        figure = shown.kept(key, lambda: differences(lines, metric, f"Difference in {METRICS[metric]}"))
        chart(figure, "paired", lambda n: lead_to_disagreements(paired, strata[n]), "Differences by stratum")
    with right:
        heading(
            "By stratum, with wins and losses at Acc@1",
            f"95% bootstrap intervals, clustered by {paired.clustered_by}.",
        )
        table(
            differences_table(paired, metric),
            "differences",
            lambda row, column: lead_to_disagreements(paired, strata[row], column.lower()),
        )


def line_of(label: str, paired: Comparison, metric: str, stratum: str = "all") -> Line:
    estimate, colour = paired.differences[stratum][metric], palette.BASELINE
    if paired.beyond_noise[stratum][metric]:
        better = ((estimate.value or 0) > 0) != (metric == "distance_km")
        colour = palette.RIGHT if better else palette.WRONG
    return Line(label, colour, [estimate])


def lead_to_disagreements(paired: Comparison, stratum: str = "all", kind: str = "") -> None:
    lead_to_cases(paired.first, stratum)
    st.session_state["cases-other"] = paired.second.id
    st.session_state["cases-disagreement"] = kind if kind in DISAGREEMENTS else "differs"
