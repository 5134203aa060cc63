"""Who leads, overall and in each kind of case, and what a case costs."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from mobility.core.table import Table
from mobility.core.wording import counted
from mobility.evaluation.analysis.differences import compare
from mobility.evaluation.analysis.published import quoted_for
from mobility.evaluation.analysis.tables import (
    cases_sentence,
    efficiency_table,
    errors_table,
    filters_table,
    history_words,
    runs_table,
)
from mobility.evaluation.runs.difficulty import grade_difficulty
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.record import IMPORTED
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.impairment import impaired_share
from mobility.evaluation.scoring.metrics import ERRORS, METRICS, new_place_recall
from mobility.evaluation.scoring.strata import DIFFICULTIES, LABELS, members
from mobility.figures import result_charts as charts
from mobility.figures.markup import Content, Html, join, tag
from mobility.figures.result_charts import note, section
from mobility.figures.tables import as_html
from mobility.ui import address, links, methods
from mobility.ui.compare import evaluations
from mobility.ui.compare.results import Results, TabContext, downloads, pick_optional, show

_LISTED_LINES = 50
_MEANINGS = {
    "acc@1": "Acc@1 is the share of cases in which the top answer is the true place.",
    "acc@5": "Acc@5 is the share of cases with the true place among the first 5.",
    "acc@10": "Acc@10 is the share of cases with the true place among the first 10.",
    "mrr": "MRR is the mean of 1 / the true place's rank, down to rank 20.",
    "mrr@5": "MRR@5 is the mean of 1 / the true place's rank, down to rank 5.",
    "ndcg@5": "NDCG@5 is the mean of 1 / log2(1 + the true place's rank), down to rank 5.",
    "ndcg@10": "NDCG@10 is the mean of 1 / log2(1 + the true place's rank), down to rank 10.",
    "distance_km": "Distance is from the top answer to the true place, so less is better.",
}
_STRATA = {
    ("ih", "ooh"): (
        "In history against out of history",
        "IH: the user had been to the true place before. OOH: the user had not.",
    ),
    ("fast", "hard"): (
        "Fast against hard",
        "Fast: the user has one usual place at this weekday and hour. Hard: the rest.",
    ),
    ("stay", "move"): (
        "Stay against move",
        "Stay: the true place is the user's previous one. Move: it is not.",
    ),
    DIFFICULTIES: (
        "What makes a case hard",
        "Weak regularity, close scores, or conflicting evidence. A hard case can have several.",
    ),
}


def overview_tab(context: TabContext) -> None:
    shown, metric = context.shown, context.metric
    if not share_cases(shown):
        return
    show("overview", shown.kept(("overview", metric), partial(_answer, context)))
    _published(shown)
    if address.toggle("More strata, every metric, and how the cases were chosen", "more"):
        _more(context)


def _published(shown: Results) -> None:
    """Offer the papers' rows, if the runs are shown on all the cases that those are for."""
    quoted = quoted_for(run.record for run in shown.chosen if run.record.size == len(shown.shared))
    if quoted and address.toggle("Add the published figures for these cases", "published", default=True):
        rows = [
            (shown.labels[run.id], shown.estimates[run.id]["all"]["acc@1"].value, cases_sentence(run.record))
            for run in shown.runs
        ]
        rows += [(it.label, it.acc_at_1, it.sentence) for it in quoted]
        table = Table(("Method", "Acc@1", "From"), sorted(rows, key=lambda row: -(row[1] or 0)))
        about = "A quoted row has no interval and takes no part in the verdict."
        show("published-rows", charts.section("Beside the papers", about, as_html(table)))
        downloads({"beside-the-papers": table}, shown.runs, about)


def share_cases(shown: Results) -> bool:
    if shown.shared.empty:
        st.info("These runs share no case. With New run, a method can take the cases of any stored run.")
    elif any(run.done > len(shown.shared) for run in shown.chosen):
        st.info(
            f"These runs have different cases. They are shown on the {len(shown.shared):,} that they share."
        )
    return not shown.shared.empty


def to_shared_cases(shown: Results, run: Run, stratum: str = "all") -> str:
    only = "shared" if run.done > len(shown.shared) else None
    return links.to_cases(run, stratum=None if stratum == "all" else stratum, only=only)


def _answer(context: TabContext) -> Html:
    shown, metric = context.shown, context.metric
    ranked, (first, second, *_) = _best_first(shown, metric), _STRATA
    words = (*_headline(shown, ranked, metric), charts.note(_scope(context)))
    notes = [" ".join(notes) for notes in dict.fromkeys(run.record.notes for run in shown.chosen)]
    for run in shown.chosen:  # its doubts stand above every tab
        notes += [f"{shown.labels[run.id]}. {each}" for each in run.cautions if each not in run.doubts]
    return join(
        charts.columns(words, tag("section", "", _bars(shown, ranked, ("all",), metric)), weights=(2, 3)),
        charts.columns(*(_strata(shown, each, metric) for each in (first, second))),
        map(charts.note, notes),
    )


def _best_first(shown: Results, metric: str) -> list[Run]:
    """A run that failed the leak audit comes last, whatever its figure."""

    def order(run: Run) -> tuple[bool, bool, float]:
        value = shown.estimates[run.id]["all"][metric].value
        return (
            run.record.audit == "failed",
            value is None,
            (value or 0) * (1 if metric == "distance_km" else -1),
        )

    return sorted(shown.runs, key=order)


def _headline(shown: Results, ranked: list[Run], metric: str) -> list[Content]:
    leader = ranked[0]
    name, value = shown.labels[leader.id], shown.estimates[leader.id]["all"][metric].value
    score = charts.written(value, metric) + (" km" if metric == "distance_km" else f" {METRICS[metric]}")
    if len(ranked) == 1:
        return [tag("h2", "", f"{name}: {score}")]
    paired = compare(leader, ranked[1], rows=shown.shared["row"].to_numpy())
    if "all" in paired.withheld or paired.differences["all"][metric].value is None:
        title = "No verdict"
    elif paired.beyond_noise["all"][metric]:
        title = f"{name} leads, at {score}"
    else:
        title = f"No clear leader. The best is {score}"
    tied = (
        f"{name} and {shown.labels[ranked[1].id]}. " if paired.differences["all"][metric].value == 0 else ""
    )
    return [tag("h2", "", title), tag("p", "", tied, shown.sentence(paired, metric))]


def _scope(context: TabContext) -> str:
    shown = context.shown
    protocols = "; ".join(
        dict.fromkeys(
            f"{run.record.protocol}, {history_words(run.record)}".strip(", ") for run in shown.chosen
        )
    )
    users = counted(shown.shared["user"].nunique(), "user")
    said = (
        _MEANINGS[context.metric],
        f"{counted(len(shown.shared), 'case')} of {users} ({protocols}), with 95% intervals.",
        context.timeline.dataset.info.synthetic and "The data is synthetic.",
        len({run.record.time_told for run in shown.runs} - {""}) > 1
        and "Only some runs were told the target time.",
        "Click a bar to see its cases.",
    )
    return " ".join(sentence for sentence in said if sentence)


def _strata(shown: Results, strata: tuple[str, ...], metric: str) -> Html:
    """The chosen runs, and the one baseline that is best overall."""
    ranked = _best_first(shown, metric)
    baseline = next((run for run in ranked if run not in shown.chosen), None)
    runs = [run for run in ranked if run in (*shown.chosen, baseline)]
    new_places = _new_places(shown) if "ooh" in strata else None
    return charts.section(*_STRATA[strata], _bars(shown, runs, strata, metric), charts.note(new_places))


def _bars(shown: Results, runs: Sequence[Run], strata: tuple[str, ...], metric: str) -> Html:
    counts, overall = shown.estimates[runs[0].id], strata == ("all",)
    titles = [
        (tag("b", "", LABELS[name].split()[0]), " ", counted(counts[name]["acc@1"].n, "case"))
        for name in strata
    ]
    lines = [
        charts.ChartRow(
            (shown.labels[run.id], _chips(shown, run, overall)),
            shown.colour(run),
            [shown.estimates[run.id][name][metric] for name in strata],
            [to_shared_cases(shown, run, name) for name in strata],
        )
        for run in runs
    ]
    return charts.bar_panels([None] if overall else titles, lines, metric)


def _chips(shown: Results, run: Run, in_full: bool) -> Content:
    """What kind of method it is, so that rules never pass for a model, and how much of it is impaired."""
    method, lost = methods.named(run.record.method), impaired_share(shown.tables[run.id])
    on_rules = method.is_loaded and method.model == "optional" and not run.record.model
    kinds = ({"baseline": "baseline", "ours": "ours, fitted"}.get(method.origin), on_rules and "on rules")
    return (
        [tag("span", "chip", kind) for kind in kinds if kind and in_full],
        tag("span", "chip mend", f"{lost:.1%} impaired") if lost else None,
        tag("span", "chip mend", "failed the audit") if run.record.audit == "failed" else None,
        tag("span", "chip mend", "unchecked files") if run.record.outside_files else None,
    )


def _new_places(shown: Results) -> str:
    recalls = {shown.labels[run.id]: new_place_recall(shown.tables[run.id]) for run in shown.chosen}
    found = ", ".join(f"{label} {recall:.1%}" for label, recall in recalls.items() if recall is not None)
    return found and f"OOH truths among the 10 new places offered: {found}."


def _more(context: TabContext) -> None:
    shown, metric = context.shown, context.metric
    known = members(shown.shared)
    sections = [_strata(shown, each, metric) for each in list(_STRATA)[2:] if each[0] in known]
    show("more-strata", charts.columns(*sections))
    if DIFFICULTIES[0] not in known:
        hint = "Weak regularity, close scores and conflicting evidence. It takes about as long as a run."
        if st.button("Grade these cases' difficulty", help=hint, disabled=evaluations.is_busy()):
            plan = Plan.like(shown.chosen[0], context.timeline)
            evaluations.start("Difficulty", lambda job: grade_difficulty(plan, job.report))
            st.rerun()

    stratum = pick_optional("Every metric, on", "table", {name: LABELS[name] for name in known}, width=220)
    rows = {
        shown.labels[run_id]: (shown.tables[run_id][known[stratum]], estimates[stratum])
        for run_id, estimates in shown.estimates.items()
    }
    results = runs_table(rows, metric)
    show(
        "every-metric",
        as_html(results, lambda row, _: to_shared_cases(shown, shown.runs[row], stratum)),
        charts.note("Low and high bound a 95% interval."),
    )
    about = f"{LABELS[stratum]} cases, among the {len(shown.shared):,} that all the runs share."
    downloads({"results": results}, shown.runs, about)

    tables, parts = dict[str, Table](), list[Content]()
    for record in {run.record.case_set: run.record for run in shown.chosen}.values():
        own = {f"filters-{record.case_set[:6]}": filters_table(record)}
        if problems := sorted((each.line, each.reason, each.detail) for each in record.problems):
            own[f"lines-{record.case_set[:6]}"] = Table(("Line", "What became of it", "Detail"), problems)
        about = "A protocol's filters choose the cases. They never touch a case's history."
        first = (Table(table.headers, table.rows[:_LISTED_LINES]) for table in own.values())
        if len(problems) > _LISTED_LINES:
            about += f" The download has all {len(problems):,} lines."
        parts.append(
            charts.section(f"How the cases were chosen: {record.protocol}", about, map(as_html, first))
        )
        tables |= own
    show("protocols", parts)
    downloads(tables, shown.chosen)


def efficiency_tab(context: TabContext) -> None:
    shown = context.shown
    if not share_cases(shown):
        return
    tables = {shown.labels[run_id]: cases for run_id, cases in shown.tables.items()}
    costs, errors = shown.kept("costs", lambda: (efficiency_table(tables), errors_table(tables)))
    show(
        "efficiency",
        section(
            "The cost of a case",
            "Time is per case, however many ran at once. Calls and tokens include cached replies.",
            as_html(costs, lambda row, _: to_shared_cases(shown, shown.runs[row])),
        ),
        section(
            "How the models behaved",
            "Totals. A step that fell back was decided by rules, not by the model.",
            as_html(errors, partial(_to_errors, shown)),
        )
        if any(any(row[1:]) for row in errors.rows)
        else note("No model was called, and every case has an answer."),
    )
    downloads(
        {"efficiency": costs, "errors": errors},
        shown.runs,
        f"On the {len(shown.shared):,} cases that all share.",
    )


def _to_errors(shown: Results, position: int, at: int) -> str:
    run, kinds = shown.runs[position], [*ERRORS, "fell_back"]  # in the order of the table's counts
    if at == 0 or run.record.method == IMPORTED:
        return to_shared_cases(shown, run)
    return links.to_cases(run, only=f"errors:{kinds[at - 1]}")
