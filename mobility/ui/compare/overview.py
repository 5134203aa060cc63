"""Who leads, overall and in each kind of case, and what a case costs."""

from collections.abc import Sequence
from functools import partial

import streamlit as st

from mobility.core.table import Column, Table
from mobility.core.wording import counted
from mobility.evaluation.analysis.published import quoted_for
from mobility.evaluation.analysis.tables import (
    STRATUM_MEANINGS,
    cases_sentence,
    efficiency_table,
    errors_table,
    filters_table,
    history_words,
    runs_table,
)
from mobility.evaluation.runs.catalogue import compare
from mobility.evaluation.runs.difficulty import grade_difficulty
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.impairment import impaired_share
from mobility.evaluation.scoring.metrics import ERRORS, METRICS, new_place_recall
from mobility.evaluation.scoring.strata import DIFFICULTIES, LABELS, members
from mobility.figures import result_charts as charts
from mobility.figures.markup import Content, Html, join, tag
from mobility.figures.tables import as_html
from mobility.methods.registry import IMPORTED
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
# Strata that are drawn side by side, with their section's title and note.
_STRATA = {
    ("ih", "ooh"): ("In history against out of history", STRATUM_MEANINGS["ih"]),
    ("fast", "hard"): ("Fast against hard", STRATUM_MEANINGS["fast"]),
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
    if not _share_cases(shown):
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


def _share_cases(shown: Results) -> bool:
    """Whether the runs have any case in common. If they lack some, the page says so."""
    if shown.shared.empty:
        st.info("These runs share no case. With New run, a method can take the cases of any stored run.")
    elif any(run.done > len(shown.shared) for run in shown.chosen):
        st.info(
            f"These runs have different cases. They are shown on the {len(shown.shared):,} that they share."
        )
    return not shown.shared.empty


def _to_shared_cases(shown: Results, run: Run, stratum: str = "all") -> str:
    """A link to those of a run's cases that the charts count."""
    only = "shared" if run.done > len(shown.shared) else None
    return links.to_cases(run, stratum=None if stratum == "all" else stratum, only=only)


def _answer(context: TabContext) -> Html:
    """Who leads, with the bars for all the cases and for the two main pairs of strata."""
    shown, metric = context.shown, context.metric
    ranked = _best_first(shown, metric)
    words = (*_headline(shown, ranked, metric), charts.note(_scope(context)))
    notes = [" ".join(notes) for notes in dict.fromkeys(run.record.notes for run in shown.chosen)]
    for run in shown.chosen:  # its doubts stand above every tab
        notes += [f"{shown.labels[run.id]}. {each}" for each in run.cautions if each not in run.doubts]
    return join(
        charts.columns(words, tag("section", "", _bars(shown, ranked, ("all",), metric)), weights=(2, 3)),
        charts.columns(_strata(shown, ("ih", "ooh"), metric), _strata(shown, ("fast", "hard"), metric)),
        map(charts.note, notes),
    )


def _best_first(shown: Results, metric: str) -> list[Run]:
    """The runs by their figure. One that failed the leak audit comes last."""

    def order(run: Run) -> tuple[bool, bool, float]:
        value = shown.estimates[run.id]["all"][metric].value
        sign = 1 if metric == "distance_km" else -1
        return run.record.audit == "failed", value is None, sign * (value or 0)

    return sorted(shown.runs, key=order)


def _headline(shown: Results, ranked: list[Run], metric: str) -> list[Content]:
    leader = ranked[0]
    name, value = shown.labels[leader.id], shown.estimates[leader.id]["all"][metric].value
    score = charts.written(value, metric) + (" km" if metric == "distance_km" else f" {METRICS[metric]}")
    if len(ranked) == 1:
        return [tag("h2", "", f"{name}: {score}")]
    paired = compare(leader, ranked[1], rows=shown.shared["row"].to_numpy())
    lead = paired.differences["all"][metric].value
    if "all" in paired.withheld or lead is None:
        title = "No verdict"
    elif paired.beyond_noise["all"][metric]:
        title = f"{name} leads, at {score}"
    else:
        title = f"No clear leader. The best is {score}"
    tied = f"{name} and {shown.labels[ranked[1].id]}. " if lead == 0 else ""
    return [tag("h2", "", title), tag("p", "", tied, shown.sentence(paired, metric))]


def _scope(context: TabContext) -> str:
    """What the metric means, and which cases it is on."""
    shown = context.shown
    tasks = (f"{run.record.protocol}, {history_words(run.record)}".strip(", ") for run in shown.chosen)
    cases, users = counted(len(shown.shared), "case"), counted(shown.shared["user"].nunique(), "user")
    said = [
        _MEANINGS[context.metric],
        f"{cases} of {users} ({'; '.join(dict.fromkeys(tasks))}), with 95% intervals.",
    ]
    if context.timeline.dataset.info.synthetic:
        said.append("The data is synthetic.")
    if len({run.record.time_told for run in shown.runs} - {""}) > 1:
        said.append("Only some runs were told the target time.")
    return " ".join([*said, "Click a bar to see its cases."])


def _strata(shown: Results, strata: tuple[str, ...], metric: str) -> Html:
    """A section with a panel for each stratum. It has the chosen runs, and the best baseline overall."""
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
            [_to_shared_cases(shown, run, name) for name in strata],
        )
        for run in runs
    ]
    return charts.bar_panels([None] if overall else titles, lines, metric)


def _chips(shown: Results, run: Run, with_kind: bool) -> list[Html]:
    """The tags after a run's label: its kind, so that rules never pass for a model, and any warnings."""
    method, impaired = methods.named(run.record.method), impaired_share(shown.tables[run.id])
    kinds = {
        "baseline": method.origin == "baseline",
        "ours, fitted": method.origin == "ours",
        "on rules": method.is_loaded and method.model == "optional" and not run.record.model,
    }
    chips = [tag("span", "chip", kind) for kind, holds in kinds.items() if holds and with_kind]
    if impaired:
        chips.append(tag("span", "chip mend", f"{impaired:.1%} impaired"))
    if run.record.audit == "failed":
        chips.append(tag("span", "chip mend", "failed the audit"))
    if run.record.outside_files:
        chips.append(tag("span", "chip mend", "unchecked files"))
    return chips


def _new_places(shown: Results) -> str:
    recalls = {shown.labels[run.id]: new_place_recall(shown.tables[run.id]) for run in shown.chosen}
    found = ", ".join(f"{label} {recall:.1%}" for label, recall in recalls.items() if recall is not None)
    return f"OOH truths among the 10 new places offered: {found}." if found else ""


def _more(context: TabContext) -> None:
    shown, metric = context.shown, context.metric
    known = members(shown.shared)
    sections = [_strata(shown, each, metric) for each in (("stay", "move"), DIFFICULTIES) if each[0] in known]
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
    table = as_html(results, lambda row, _: _to_shared_cases(shown, shown.runs[row], stratum))
    show("every-metric", table, charts.note("Low and high bound a 95% interval."))
    about = f"{LABELS[stratum]} cases, among the {len(shown.shared):,} that all the runs share."
    downloads({"results": results}, shown.runs, about)
    _how_cases_were_chosen(shown)


def _how_cases_were_chosen(shown: Results) -> None:
    tables, sections = dict[str, Table](), []
    for record in {run.record.case_set: run.record for run in shown.chosen}.values():
        about = "A protocol's filters choose the cases. They never touch a case's history."
        tables[f"filters-{record.case_set[:6]}"] = filters = filters_table(record)
        listed = [filters]
        if problems := sorted((each.line, each.reason, each.detail) for each in record.problems):
            headers = ("Line", "What became of it", "Detail")
            tables[f"lines-{record.case_set[:6]}"] = Table(headers, problems)
            listed.append(Table(headers, problems[:_LISTED_LINES]))
        if len(problems) > _LISTED_LINES:
            about += f" The download has all {len(problems):,} lines."
        title = f"How the cases were chosen: {record.protocol}"
        sections.append(charts.section(title, about, map(as_html, listed)))
    show("protocols", sections)
    downloads(tables, shown.chosen)


def efficiency_tab(context: TabContext) -> None:
    shown = context.shown
    if not _share_cases(shown):
        return

    def leads_to(row: int, column: Column) -> str:
        run, counts = shown.runs[row], {title: name for name, title in ERRORS.items()}
        if column.title == "Run" or run.record.method == IMPORTED:
            return _to_shared_cases(shown, run)
        return links.to_cases(run, only=f"errors:{counts.get(column.title, 'fell_back')}")

    tables = {shown.labels[run_id]: cases for run_id, cases in shown.tables.items()}
    costs, errors = shown.kept("costs", lambda: (efficiency_table(tables), errors_table(tables)))
    spending = charts.section(
        "The cost of a case",
        "Time is per case, however many ran at once. Calls and tokens include cached replies.",
        as_html(costs, lambda row, _: _to_shared_cases(shown, shown.runs[row])),
    )
    behaviour = charts.note("No model was called, and every case has an answer.")
    if any(any(row[1:]) for row in errors.rows):
        about = "Totals. A step that fell back was decided by rules, not by the model."
        behaviour = charts.section("How the models behaved", about, as_html(errors, leads_to))
    show("efficiency", spending, behaviour)
    about = f"On the {len(shown.shared):,} cases that all share."
    downloads({"efficiency": costs, "errors": errors}, shown.runs, about)
