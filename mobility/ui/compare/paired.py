"""Two runs, case by case."""

import streamlit as st

from mobility.evaluation.analysis.browsing import DISAGREEMENTS
from mobility.evaluation.analysis.comparison import Comparison
from mobility.evaluation.analysis.tables import differences_table
from mobility.evaluation.scoring.metrics import METRICS
from mobility.evaluation.scoring.strata import LABELS
from mobility.figures import palette
from mobility.figures import result_charts as charts
from mobility.figures.markup import linked, tag
from mobility.figures.tables import as_html
from mobility.ui.compare import links
from mobility.ui.compare.output import downloads, show
from mobility.ui.compare.pickers import pick_run
from mobility.ui.compare.results import TabContext

LEGEND = "Green is better and orange worse, by more than noise. Grey could be noise, or has no verdict."


def paired_tab(context: TabContext) -> None:
    shown, metric = context.shown, context.metric
    if len(shown.runs) < 2:
        st.info("Pairing needs two runs. Choose another above, or start one with New run.")
        return
    left, right = st.columns(2, gap="large")
    with left:
        first = pick_run("First", "first", shown.runs)
    with right:
        second = pick_run("Second", "second", [run for run in shown.runs if run is not first])
    paired = shown.comparison(first, second)
    strata, table = list(paired.differences), differences_table(paired, metric)
    lines = [line_of(LABELS[stratum], paired, metric, stratum) for stratum in strata]
    where = links.link(view="Where it fails", failing=first.id, against=second.id)
    show(
        "paired",
        tag(
            "p",
            "verdict right" if paired.beyond_noise["all"][metric] else "verdict",
            shown.sentence(paired, metric),
        ),
        map(charts.note, paired.notes),
        charts.columns(
            charts.section(
                "First minus second",
                LEGEND,
                charts.differences(METRICS[metric], lines, metric),
                linked("a", "", where, "Where they differ most"),
            ),
            charts.section(
                "By stratum, with wins and losses at Acc@1",
                f"95% intervals, clustered by {paired.clustered_by}. Click a cell for its cases.",
                as_html(
                    table, lambda row, at: to_disagreements(paired, strata[row], table.headers[at].lower())
                ),
            ),
            weights=(1, 2),
        ),
    )
    direction = (
        f"{shown.labels[first.id]} minus {shown.labels[second.id]}, "
        f"on the {paired.cases:,} cases that they share."
    )
    downloads({"differences": table}, [paired.first, paired.second], direction)


def line_of(label: str, paired: Comparison, metric: str, stratum: str = "all") -> charts.ChartRow:
    estimate, colour = paired.differences[stratum][metric], palette.BASELINE
    if paired.beyond_noise[stratum][metric]:
        better = ((estimate.value or 0) > 0) != (metric == "distance_km")
        colour = palette.RIGHT if better else palette.WRONG
    return charts.ChartRow(label, colour, [estimate], [to_disagreements(paired, stratum)])


def to_disagreements(paired: Comparison, stratum: str = "all", how: str = "") -> str:
    return links.to_cases(
        paired.first,
        stratum=None if stratum == "all" else stratum,
        other=paired.second.id,
        how=how if how in DISAGREEMENTS else None,
    )
