"""The tabs that set one run against another: Paired, What the model adds, and Ablations."""

from dataclasses import asdict
from functools import partial

import streamlit as st

from mobility.core.table import Column, Table
from mobility.core.wording import counted
from mobility.datasets.store import DEMO
from mobility.evaluation.analysis.browsing import DISAGREEMENTS
from mobility.evaluation.analysis.stages import Gate, confidence_sweep, habit_sweep
from mobility.evaluation.analysis.tables import METRIC_COLUMNS, differences_table
from mobility.evaluation.runs.catalogue import open_run
from mobility.evaluation.runs.comparison import Comparison
from mobility.evaluation.runs.contribution import Contribution, contribution_of, contributions_table, rules_of
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.recorded import recorded_runs
from mobility.evaluation.runs.run import Run
from mobility.evaluation.runs.suites import ablated_parts, ablations, ablations_of
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.metrics import METRICS
from mobility.evaluation.scoring.strata import LABELS
from mobility.figures import palette
from mobility.figures import result_charts as charts
from mobility.figures.markup import Html, linked, tag
from mobility.figures.tables import as_html
from mobility.ui import address, links, methods
from mobility.ui.compare import evaluations
from mobility.ui.compare.results import Results, TabContext, downloads, pick_run, show, stamp, warnings_on
from mobility.ui.model_picker import PRICES, price_fields

_EARLY = "Score the controller's order before calibration changes it. A click still opens the final answers."
LEGEND = "Green is better and orange worse, by more than noise. Grey could be noise, or has no verdict."
FOCUS = "adding"  # in the address: the run whose model is described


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
        ranks = run.outcomes["rank"]
        calibrated = (run.outcomes["decided_rank"].fillna(ranks) != ranks).any() and metric != "distance_km"
        early = calibrated and address.toggle("Before calibration", "uncalibrated", help=_EARLY)
    pairs = {}
    for part, ablated in done[run.id].items():
        warnings_on(shown, ablated)
        sides = (ablated.before_calibration, run.before_calibration) if early else (ablated, run)
        pairs[f"Without {part}"] = shown.comparison(*sides)
    if not pairs:
        about = f"An ablation reruns these cases without one part. Not yet run: {', '.join(missing)}."
        changes = charts.section("Each part left out", about)
        show("ablations", charts.columns(changes, thresholds, weights=(3, 2)))
        return

    rows = [_difference_row(label, each, metric) for label, each in pairs.items()]
    chart = charts.differences(f"Change in {METRICS[metric]} from the whole method", rows, metric)
    changes = charts.section("Each part left out", LEGEND, chart)
    whole = run.before_calibration if early else run
    table = _results(shown, whole, pairs, metric)
    targets = [links.to_cases(run), *map(_to_disagreements, pairs.values())]
    listed = as_html(table, lambda row, _: targets[row])
    show("ablations", charts.columns(changes, thresholds, weights=(3, 2)), listed)
    about = "All cases. A change is the ablation minus the whole method."
    downloads({"ablation-results": table}, [whole, *(each.first for each in pairs.values())], about)


def _results(shown: Results, whole: Run, pairs: dict[str, Comparison], metric: str) -> Table:
    def scores(run: Run) -> list[float | None]:
        overall = shown.kept(("metrics", stamp(run)), lambda: run.metrics["all"])
        return [*(overall[name] for name in METRICS), run.impaired_share]

    rows = [("Whole", *scores(whole), None, None, None)]
    for label, paired in pairs.items():
        rows.append((label, *scores(paired.first), *paired.differences["all"][metric][1:]))
    change = (f"{METRICS[metric]} change", "Low", "High")
    return Table(("Method", *METRIC_COLUMNS, impairment.column(), *change), rows)


def _offer(context: TabContext, run: Run, parts: list[str], label: str) -> None:
    """Draw the button that runs the ablations."""
    if not (configs := evaluations.configs_again([run], "ablate")):
        return
    plan, config = Plan.like(run, context.timeline), configs[0]
    # The whole method comes first: after an edit it runs again, so that like is compared with like.
    if started := evaluations.start_button(label, plan, [config, *ablations(config, parts)], "ablate"):
        ids = [started[0] if each is run else each.id for each in context.shown.chosen]
        address.go(runs=ids, ablated=started[0])
        st.rerun()


def _sweep(shown: Results) -> Html:
    """What a fast path would settle at each threshold, by habit or by a run's own confidence."""

    def curve(name: str, run: Run, sort: str, gates: list[Gate], used: float | None = None) -> charts.Curve:
        targets = [links.to_cases(run, only=f"{sort}:{gate.threshold}") for gate in gates]
        return charts.Curve(name, palette.BASELINE if used else shown.colour(run), gates, targets, used)

    first = next((run for run in shown.chosen if run.outcomes["gated"].any()), shown.chosen[0])
    settings = first.record.settings
    habit = habit_sweep(first.outcomes, settings.fast_days)
    curves = [curve("Share at this weekday and hour", first, "habit", habit, settings.fast_share)]
    curves += [
        curve(f"Confidence of {shown.labels[run.id]}", run, "confidence", confidence_sweep(run.outcomes))
        for run in shown.chosen
    ]
    curves = [each for each in curves if each.gates]
    never = "No user has enough earlier days at a case's weekday and hour, so the fast path never answers."
    return charts.section(
        "The fast path's threshold",
        "A lower threshold answers more cases, less accurately. Click a point to see its cases.",
        charts.sweep(curves) if curves else charts.note(never),
    )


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
    lines = [_difference_row(LABELS[stratum], paired, metric, stratum) for stratum in strata]
    where = links.link(view="Where it fails", failing=first.id, against=second.id)

    def leads_to(row: int, column: Column) -> str:
        return _to_disagreements(paired, strata[row], column.title.lower())

    style = "verdict right" if paired.beyond_noise["all"][metric] else "verdict"
    verdict = tag("p", style, shown.sentence(paired, metric))
    chart = charts.differences(METRICS[metric], lines, metric)
    left_side = charts.section(
        "First minus second", LEGEND, chart, linked("a", "", where, "Where they differ most")
    )
    about = f"95% intervals, clustered by {paired.clustered_by}. Click a cell to see its cases."
    right_side = charts.section("By stratum, with wins and losses at Acc@1", about, as_html(table, leads_to))
    show(
        "paired",
        verdict,
        map(charts.note, paired.notes),
        charts.columns(left_side, right_side, weights=(1, 2)),
    )
    direction = f"{shown.labels[first.id]} minus {shown.labels[second.id]}"
    about = f"{direction}, on the {paired.cases:,} cases that they share."
    downloads({"differences": table}, [paired.first, paired.second], about)


def _difference_row(label: str, paired: Comparison, metric: str, stratum: str = "all") -> charts.ChartRow:
    """A difference as a chart's row, coloured by which run is better."""
    estimate, colour = paired.differences[stratum][metric], palette.BASELINE
    if paired.beyond_noise[stratum][metric]:
        better = ((estimate.value or 0) > 0) != (metric == "distance_km")
        colour = palette.RIGHT if better else palette.WRONG
    return charts.ChartRow(label, colour, [estimate], [_to_disagreements(paired, stratum)])


def _to_disagreements(paired: Comparison, stratum: str = "all", how: str = "") -> str:
    return links.to_cases(
        paired.first,
        stratum=None if stratum == "all" else stratum,
        other=paired.second.id,
        how=how if how in DISAGREEMENTS else None,
    )


def contribution_tab(context: TabContext) -> None:
    shown = context.shown
    if not (runs := [run for run in shown.chosen if run.used_a_model]):
        st.info("None of these runs had a model. Choose one above, or start one with New run and Controller.")
        if context.timeline.dataset.info.name == DEMO and st.button("Open the recorded model runs"):
            address.go(runs=[run.id for run in recorded_runs(context.timeline)])
            st.rerun()
        return
    finished = tuple(run.id for run in context.stored if run.finished)  # a pair can come or go
    found = [shown.kept((FOCUS, stamp(run), finished), partial(contribution_of, run)) for run in runs]
    at = next((at for at, run in enumerate(runs) if run.id == address.get(FOCUS)), 0)
    added = found[at]
    table = contributions_table({shown.labels[each.run.id]: each for each in found})
    style = "verdict right" if added.beyond_noise and (added.gain.value or 0) > 0 else "verdict"
    verdict = tag("p", style, tag("b", "", f"{shown.labels[added.run.id]}. "), added.sentence())
    sides = charts.columns(_gains(added, context.metric), _reasons(added))
    listed = as_html(table, partial(_leads_to, found), picked=at if len(found) > 1 else None)
    show("contribution", verdict, sides, tag("section", "", listed))
    left, right = st.columns(2)
    with left, st.popover("Prices", key=f"prices-{added.run.id}"):
        _prices(added.run)
    with right:
        downloads({"model-adds": table}, runs, "What each model adds to its agent's rules.")


def _gains(added: Contribution, metric: str) -> Html:
    if not (paired := added.comparison):
        return charts.section("Model minus rules", "There is no run of this method under rules to pair with.")
    lines = [_difference_row(LABELS[stratum], paired, metric, stratum) for stratum in paired.differences]
    return charts.section("Model minus rules", LEGEND, charts.differences(METRICS[metric], lines, metric))


def _reasons(added: Contribution) -> Html:
    sides = (
        ("grounded", "No unsupported claim", palette.RIGHT, added.grounded_accuracy),
        ("unsupported", "An unsupported claim", palette.WRONG, added.unsupported_accuracy),
    )
    lines = []
    for name, words, colour, accuracy in sides:
        target = links.to_cases(added.run, only=f"reasons:{name}")
        lines.append(
            charts.ChartRow(f"{words} ({counted(accuracy.n, 'case')})", colour, [accuracy], [target])
        )
    about = (
        "The tools, places and numbers that a reason cites are looked for in what the model had been sent. "
        "Whatever is in doubt passes, so the rate is a lower bound. Click a bar to see its cases."
    )
    bars = charts.bar_panels([METRICS["acc@1"]], lines, "acc@1") if added.reasons else None
    return charts.section("Are its reasons grounded?", about, tag("p", "", added.reasons_sentence()), bars)


def _leads_to(found: list[Contribution], row: int, column: Column) -> str:
    """Where a cell of the table leads. The rows under rules come after those of `found`."""
    if row >= len(found):
        return links.to_cases(rules_of(found)[row - len(found)])
    added, header = found[row], column.title
    if added.comparison and header in ("Overruled", "Wins", "Losses"):
        return _to_disagreements(added.comparison, how=header.lower())
    subsets = {"Fell back": "errors:fell_back", "Unsupported": "reasons:unsupported"}
    if header in subsets:
        return links.to_cases(added.run, only=subsets[header])
    return links.link(**{FOCUS: added.run.id})


def _prices(run: Run) -> None:
    def key(name: str) -> str:
        return f"price-{name}-{run.id}-{run.record.prices}"

    def save() -> None:
        # Every browser shares `run`, so the change is made through a copy.
        open_run(run.id).set_prices(**{name: st.session_state[key(name)] for name in PRICES})

    given = asdict(run.record.prices) if run.record.prices else {}
    if given.get("cached") == given.get("input"):
        given["cached"] = None
    for name in PRICES:
        st.session_state.setdefault(key(name), given.get(name))  # as a default, it could not be cleared
    with st.form(f"prices-form-{run.id}", border=False):
        price_fields("They are kept with this run.", lambda name: {"key": key(name)})
        st.form_submit_button("Save", on_click=address.reporting(save))
