"""What each part of an agent is worth, and what another fast path would do."""

from functools import partial

import streamlit as st

from mobility.core.wording import counted
from mobility.evaluation.analysis import impairment
from mobility.evaluation.analysis.comparison import Comparison
from mobility.evaluation.analysis.metrics import METRICS
from mobility.evaluation.analysis.stages import Gate, confidence_sweep, habit_sweep
from mobility.evaluation.analysis.tables import Table
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.suites import ablated_parts, ablations, ablations_of
from mobility.figures import palette
from mobility.figures.result_charts import differences, sweep
from mobility.figures.text import markdown
from mobility.methods.registry import stored_method
from mobility.ui.compare import evaluations
from mobility.ui.compare.paired import LEGEND, lead_to_disagreements, line_of
from mobility.ui.compare.parts import chart, heading, impairment_notice, lead_to_cases, pick_run, table
from mobility.ui.compare.results import Results, TabContext, stamp


def ablations_tab(context: TabContext) -> None:
    shown = context.shown
    agents = [run for run in shown.chosen if ablated_parts(run.record, stored_method(run.record.method))]
    left, right = st.columns([3, 2], gap="large")
    with right:
        _sweep(shown)
    if not agents:
        left.info("Only the agents have parts to leave out. Choose a run of tool4poi or agentmob above.")
        return
    with left:
        run = pick_run("Run", agents, shown.labels, "ablated")
        parts, done = (
            ablated_parts(run.record, stored_method(run.record.method)),
            ablations_of(run, context.stored),
        )
        pairs = {f"Without {part}": shown.comparison(ablated, run) for part, ablated in done.items()}
        heading("Each part left out", LEGEND if pairs else f"On the same cases, without: {', '.join(parts)}.")
        if pairs:
            _changes(shown, pairs, context.metric)
            for ablated in done.values():
                impairment_notice(shown, ablated)
        if len(done) < len(parts) and not evaluations.is_busy():
            _offer(context, run, parts, f"Run {counted(len(parts) - len(done), 'ablation')}")
    if pairs:
        _results(shown, run, pairs, context.metric)


def _changes(shown: Results, pairs: dict[str, Comparison], metric: str) -> None:
    paired, title = list(pairs.values()), f"Change in {METRICS[metric]} from the whole method"
    lines = [line_of(label, each, metric) for label, each in pairs.items()]
    key = (*((stamp(each.first), stamp(each.second)) for each in paired), metric)
    figure = shown.kept(key, partial(differences, lines, metric, title))
    chart(figure, "ablations", lambda line: lead_to_disagreements(paired[line]), title)


def _results(shown: Results, whole: Run, pairs: dict[str, Comparison], metric: str) -> None:
    def scores(run: Run) -> list[float | None]:
        overall = shown.kept(("metrics", stamp(run)), lambda: run.metrics["all"])
        return [*(overall[name] for name in METRICS), run.impaired_share]

    paired, rows = list(pairs.values()), [("Whole", *scores(whole), None, None, None)]
    rows += [
        (label, *scores(each.first), *each.differences["all"][metric][1:]) for label, each in pairs.items()
    ]
    table(
        Table(
            ("Method", *METRICS.values(), impairment.HEADER, f"{METRICS[metric]} change", "Low", "High"), rows
        ),
        "ablation-results",
        lambda row, _: lead_to_disagreements(paired[row - 1]) if row else lead_to_cases(whole),
    )


def _offer(context: TabContext, run: Run, parts: list[str], label: str) -> None:
    if not (config := evaluations.config_again(run, "ablate")):
        return
    plan = Plan.like(run, context.timeline)
    # The whole method comes first: after an upgrade it runs again, so that like is compared with like.
    if clicked := evaluations.start_button(label, plan, [config, *ablations(config, parts)], "ablate"):
        whole = plan.record_of(config).id
        ids = (whole if each.id == run.id else each.id for each in context.shown.chosen)
        st.query_params[evaluations.RUNS] = ",".join(ids)
        evaluations.start_runs(plan, *clicked)
        st.rerun()


def _sweep(shown: Results) -> None:
    heading(
        "The fast path's threshold",
        "A lower threshold settles more cases at once, and gets fewer of them right.",
    )
    curves = shown.kept("sweep", partial(_curves, shown))
    if not curves:
        st.caption(
            markdown("No user has enough earlier days at a case's weekday and hour, so it never fires.")
        )
        return

    def picked(curve: int, position: int) -> None:
        name, run, gates, _ = curves[curve]
        gate = gates[position]
        lead_to_cases(run, only=(f"{name}: {gate.threshold:.0%} or more", run.outcomes[gate.covered]))

    drawn = [
        (
            name,
            shown.colour(run) if run.record.method == "agentmob" or not used else palette.BASELINE,
            gates,
            used,
        )
        for name, run, gates, used in curves
    ]
    chart(shown.kept("sweep chart", partial(sweep, drawn)), "sweep", picked, "Coverage against accuracy")
    st.caption("Click a point for its cases.")


def _curves(shown: Results) -> list[tuple[str, Run, list[Gate], float | None]]:
    first = next((run for run in shown.chosen if run.record.method == "agentmob"), shown.chosen[0])
    settings = first.record.settings
    curves: list[tuple[str, Run, list[Gate], float | None]] = [
        (
            "Share at this weekday and hour",
            first,
            habit_sweep(first.outcomes, settings.fast_days),
            settings.fast_share,
        ),
        *(
            (f"Confidence of {shown.labels[run.id]}", run, confidence_sweep(run.outcomes), None)
            for run in shown.chosen
        ),
    ]
    return [curve for curve in curves if curve[2]]
