"""What each part of a method is worth, and what another fast path would do."""

from functools import partial

import streamlit as st

from mobility.core.table import Table
from mobility.core.wording import counted
from mobility.evaluation.analysis.comparison import Comparison
from mobility.evaluation.analysis.stages import Gate, confidence_sweep, habit_sweep
from mobility.evaluation.analysis.tables import METRIC_COLUMNS
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.suites import ablated_parts, ablations, ablations_of
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.metrics import METRICS
from mobility.figures import palette
from mobility.figures import result_charts as charts
from mobility.figures.markup import Html
from mobility.figures.result_sweep import Curve, sweep
from mobility.figures.tables import as_html
from mobility.ui import address, methods
from mobility.ui.compare import evaluations, links
from mobility.ui.compare.output import downloads, impairment_notice, show
from mobility.ui.compare.paired import LEGEND, line_of, to_disagreements
from mobility.ui.compare.pickers import pick_run
from mobility.ui.compare.results import Results, TabContext, stamp

_EARLY = "Score the controller's order, as AgentMob's paper does. A click still leads to the final answers."


def ablations_tab(context: TabContext) -> None:
    shown, metric = context.shown, context.metric
    parts = {run.id: ablated_parts(run.record, methods.named(run.record.method)) for run in shown.chosen}
    done = {run.id: ablations_of(run, context.stored) for run in shown.chosen}
    thresholds = shown.kept("sweep", partial(_sweep, shown))
    if not (runs := [run for run in shown.chosen if parts[run.id] or done[run.id]]):
        st.info("None of these runs has parts to leave out. Choose an agent's run above.")
        show("ablations", thresholds)
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        run = pick_run("Run", "ablated", runs, width=360)
        missing = [part for part in parts[run.id] if part not in done[run.id]]
        if missing and not evaluations.is_busy():
            _offer(context, run, parts[run.id], f"Run {counted(len(missing), 'ablation')}")
        adjusted = (run.outcomes["decided_rank"].fillna(run.outcomes["rank"]) != run.outcomes["rank"]).any()
        early = (
            adjusted
            and metric != "distance_km"
            and address.toggle("Before calibration", "uncalibrated", help=_EARLY)
        )
    for ablated in done[run.id].values():
        impairment_notice(shown, ablated)
    if early:
        run, done[run.id] = run.before_calibration, {p: r.before_calibration for p, r in done[run.id].items()}
    pairs = {f"Without {part}": shown.comparison(ablated, run) for part, ablated in done[run.id].items()}
    if not pairs:
        about = f"An ablation reruns these cases without one part. Not yet run: {', '.join(missing)}."
        show(
            "ablations",
            charts.columns(charts.section("Each part left out", about), thresholds, weights=(3, 2)),
        )
        return
    lines = [line_of(label, each, metric) for label, each in pairs.items()]
    table, targets = (
        _results(shown, run, pairs, metric),
        [links.to_cases(run), *map(to_disagreements, pairs.values())],
    )
    changes = charts.section(
        "Each part left out",
        LEGEND,
        charts.differences(f"Change in {METRICS[metric]} from the whole method", lines, metric),
    )
    show(
        "ablations",
        charts.columns(changes, thresholds, weights=(3, 2)),
        as_html(table, lambda row, _: targets[row]),
    )
    about = "All cases. A change is the ablation minus the whole method."
    downloads({"ablation-results": table}, [run, *(each.first for each in pairs.values())], about)


def _results(shown: Results, whole: Run, pairs: dict[str, Comparison], metric: str) -> Table:
    def scores(run: Run) -> list[float | None]:
        overall = shown.kept(("metrics", stamp(run)), lambda: run.metrics["all"])
        return [*(overall[name] for name in METRICS), run.impaired_share]

    rows = [("Whole", *scores(whole), None, None, None)]
    rows += [
        (label, *scores(each.first), *each.differences["all"][metric][1:]) for label, each in pairs.items()
    ]
    return Table(
        ("Method", *METRIC_COLUMNS, impairment.column(), f"{METRICS[metric]} change", "Low", "High"), rows
    )


def _offer(context: TabContext, run: Run, parts: list[str], label: str) -> None:
    if not (configs := evaluations.configs_again([run], "ablate")):
        return
    plan, config = Plan.like(run, context.timeline), configs[0]
    # The whole method comes first: after an edit it runs again, so that like is compared with like.
    if started := evaluations.start_button(label, plan, [config, *ablations(config, parts)], "ablate"):
        ids = [started[0] if each is run else each.id for each in context.shown.chosen]
        address.go(runs=ids, ablated=started[0])
        st.rerun()


def _sweep(shown: Results) -> Html:
    def curve(name: str, run: Run, sort: str, gates: list[Gate], used: float | None = None) -> Curve:
        targets = [links.to_cases(run, only=f"{sort}:{gate.threshold}") for gate in gates]
        return Curve(name, palette.BASELINE if used else shown.colour(run), gates, targets, used)

    first = next((run for run in shown.chosen if run.outcomes["gated"].any()), shown.chosen[0])
    settings = first.record.settings
    habit = habit_sweep(first.outcomes, settings.fast_days)
    curves = [curve("Share at this weekday and hour", first, "habit", habit, settings.fast_share)]
    curves += [
        curve(f"Confidence of {shown.labels[run.id]}", run, "confidence", confidence_sweep(run.outcomes))
        for run in shown.chosen
    ]
    curves = [each for each in curves if each.gates]
    never = "No user has enough earlier days at a case's weekday and hour, so it never fires."
    return charts.section(
        "The fast path's threshold",
        "A lower one settles more cases at once, and gets fewer right. Click a point for its cases.",
        sweep(curves) if curves else charts.note(never),
    )
