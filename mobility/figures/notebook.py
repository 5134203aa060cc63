"""A prediction, a run and a comparison as a notebook shows them: offline, and with data as inert text."""

from collections.abc import Iterable, Mapping
from functools import singledispatch

from mobility.core.table import Entry, Table
from mobility.core.wording import counted
from mobility.datasets.store import DEMO
from mobility.evaluation.analysis.tables import differences_table, strata_table
from mobility.evaluation.runs.comparison import Comparison
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.intervals import Estimate, estimates_of
from mobility.explain.prediction import Prediction
from mobility.explain.studies.model import Study
from mobility.figures import palette
from mobility.figures.caption import dataset_label
from mobility.figures.exports import exported
from mobility.figures.markup import Content, Html, tag
from mobility.figures.result_charts import interval_bar
from mobility.figures.tables import as_html

# A notebook drops style sheets, or lets them leak into its own page, so every style is inline.
_NOTE = "margin:0.3em 0;opacity:0.8;max-width:60em"
_RULE = "1px solid #8886"


@singledispatch
def inline(shown: object) -> Html:
    raise NotImplementedError


@inline.register
def _prediction(shown: Prediction) -> Html:
    """The exported page, in a frame that lets it reach neither the notebook nor the network."""
    page = exported(Study.of(shown.scene), "html", keep_user_id=True).decode()
    style = f"box-sizing:border-box;width:100%;height:600px;border:{_RULE};border-radius:6px"
    frame = tag(
        "iframe", "", srcdoc=page, sandbox="allow-scripts", title="The prediction's steps", style=style
    )
    top = ", ".join(shown.places["name"][:5])  # all that is left where a notebook is not trusted
    return _block(f"{shown.config.name} answers: {top}", frame)


@inline.register
def _run(shown: Run) -> Html:
    record, cases = shown.record, shown.outcomes
    accuracy = {stratum: row["acc@1"] for stratum, row in estimates_of(cases).items()} if len(cases) else {}
    reach = max((each.high or each.value or 0 for each in accuracy.values()), default=0) or 1
    title = "Acc@1, with its 95% interval"
    about = f"Run {shown.id} · {record.protocol} · {record.split} split · {counted(shown.done, 'case')}"
    return _block(
        f"{shown.label} {_on_data(shown)}",
        _notes([about]),
        _with_bars(strata_table(cases), title, accuracy, 0, reach) if accuracy else None,
        _notes([*record.notes, *shown.cautions, shown.impairment().sentence]),
    )


@inline.register
def _comparison(shown: Comparison) -> Html:
    gaps = {stratum: row["acc@1"] for stratum, row in shown.differences.items()}
    reach = max(abs(end or 0) for each in gaps.values() for end in each[1:]) or 1
    return _block(
        f"{shown.first.label} minus {shown.second.label}, {_on_data(shown.first)}",
        _notes([shown.sentence()]),
        _with_bars(
            differences_table(shown, "acc@1"), "Difference, with its 95% interval", gaps, -reach, reach
        ),
        _notes(shown.notes),
    )


def _on_data(run: Run) -> str:
    return f"on {dataset_label(run.record.dataset, run.record.dataset == DEMO)}"


def _block(title: str, *content: Content) -> Html:
    # Without these classes, a notebook would typeset whatever lies between two dollar signs.
    return tag("div", "tex2jax_ignore mathjax_ignore", tag("b", "", title), content)


def _notes(notes: Iterable[str]) -> list[Html]:
    return [tag("div", "", note, style=_NOTE) for note in notes if note]


def _with_bars(table: Table, title: str, estimates: Mapping[str, Estimate], start: float, end: float) -> Html:
    """A table of strata, with a second column that draws each one's estimate."""
    rows = []
    for (label, *others), estimate in zip(table.entries, estimates.values(), strict=True):
        colour = palette.WRONG if (estimate.value or 0) < 0 else palette.CANDIDATE
        bar = tag("div", "", interval_bar(estimate, start, end, colour), style="width:220px")
        rows.append([label, Entry(bar), *others])
    return as_html(Table([table.columns[0], title, *table.columns[1:]], rows))
