"""A prediction, a run and a comparison as a notebook shows them: offline, and with data as inert text."""

from collections.abc import Iterable, Mapping
from functools import singledispatch

from mobility.core.wording import counted
from mobility.datasets.store import DEMO
from mobility.evaluation.analysis.comparison import Comparison
from mobility.evaluation.analysis.intervals import Estimate, estimates_of
from mobility.evaluation.analysis.strata import LABELS
from mobility.evaluation.analysis.tables import Table, differences_table, strata_table
from mobility.evaluation.runs.run import Run
from mobility.explain.prediction import Prediction
from mobility.explain.studies.model import Study
from mobility.figures import palette
from mobility.figures.caption import dataset_label
from mobility.figures.exports import exported
from mobility.figures.markup import Content, Html, tag

# A notebook drops style sheets, or lets them leak into its own page, so every style is inline.
_NOTE = "margin:0.3em 0;opacity:0.8;max-width:60em"
_RULE = "1px solid #8886"
_INK = "currentColor"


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
    bars = _bars(
        accuracy, 0, max((each.high or each.value or 0 for each in accuracy.values()), default=0) or 1
    )
    about = f"Run {shown.id} · {record.protocol} · {record.split} split · {counted(shown.done, 'case')}"
    return _block(
        f"{shown.label} {_on_data(shown)}",
        _notes([about]),
        _table(strata_table(cases), "Acc@1, with its 95% interval", bars),
        _notes([*record.notes, *shown.cautions, shown.impairment().sentence]),
    )


@inline.register
def _comparison(shown: Comparison) -> Html:
    gaps = {stratum: row["acc@1"] for stratum, row in shown.differences.items()}
    reach = max(abs(end or 0) for each in gaps.values() for end in each[1:]) or 1
    return _block(
        f"{shown.first.label} minus {shown.second.label}, {_on_data(shown.first)}",
        _notes([shown.sentence()]),
        _table(
            differences_table(shown, "acc@1"), "Difference, with its 95% interval", _bars(gaps, -reach, reach)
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


def _table(table: Table, title: str, bars: Mapping[str, Html]) -> Html:
    """Rows of strata, each with its bar. A column of nothing but zeros and blanks is left out."""
    kept = [at for at in range(len(table.headers)) if at < 3 or any(row[at] for row in table.rows)]

    def line(kind: str, cells: Iterable[str], bar: Content) -> Html:
        first, *others = (cell for at, cell in enumerate(cells) if at in kept)
        return tag("tr", "", (tag(kind, "", each) for each in (first, bar, *others)))

    rows = (line("td", row, bars.get(row[0])) for row in table.texts())
    return tag("table", "", tag("thead", "", line("th", table.headers, title)), tag("tbody", "", rows))


def _bars(estimates: Mapping[str, Estimate], least: float, most: float) -> dict[str, Html]:
    """By each stratum's label: a bar from zero and a whisker, on one scale."""

    def span(a: float, b: float, style: str) -> Html:
        left, width = (100 * length / (most - least) for length in (min(a, b) - least, abs(a - b)))
        return tag("div", "", style=f"position:absolute;left:{left:.1f}%;width:{width:.1f}%;{style}")

    def bar(value: float, low: float | None, high: float | None) -> Html:
        colour = palette.CANDIDATE if value >= 0 else palette.WRONG
        marks = [span(0, value, f"height:100%;background:{colour};opacity:0.7")]
        marks.append(span(0, 0, f"height:100%;border-left:{_RULE}"))
        if low is not None and high is not None:
            marks.append(span(low, high, f"top:6px;border-top:2px solid {_INK}"))
        return tag("div", "", marks, style="position:relative;width:220px;height:14px")

    return {
        LABELS[stratum]: bar(each.value, each.low, each.high)
        for stratum, each in estimates.items()
        if each.value is not None
    }
