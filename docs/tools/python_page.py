"""The Python reference, from signatures and docstrings."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import mobility
import mobility.llm
from docs.tools.markdown import table
from mobility.core.options import options_of
from mobility.datasets.importing import Import
from mobility.datasets.store import DatasetSummary
from mobility.evaluation.analysis.failures import Failures
from mobility.evaluation.audit import Audit
from mobility.evaluation.experiments.results import ExperimentResults
from mobility.evaluation.runs.comparison import Comparison
from mobility.evaluation.runs.contribution import Contribution
from mobility.evaluation.runs.run import Run
from mobility.evaluation.sharing import ImportedRuns
from mobility.evaluation.task import RunOptions, Task
from mobility.explain.dataset import OpenDataset
from mobility.explain.prediction import Prediction
from mobility.history import Places, Visits
from mobility.methods.agents.asker import Chat
from mobility.methods.agents.case_text import CaseText
from mobility.methods.options import MethodOptions

INTRODUCTION = """\
# Python reference

Every name of `mobility` and `mobility.llm`, and what they hand you. [Scripts and notebooks](api.md) has
examples, and the [glossary](glossary.md) has the terms. A class with no signature here is one that you are
handed, and never make."""

# Users are handed these and never make them, so what their constructors take is not public.
HANDED_OVER = (Import, OpenDataset, DatasetSummary, Prediction, Run, Comparison, Failures, Contribution)
HANDED_OVER += (Audit, ImportedRuns, ExperimentResults, mobility.llm.CostEstimate, mobility.Question)
HANDED_OVER += (mobility.Case, mobility.History, Places, Visits, CaseText, Chat)
PUBLIC = {kind.__name__: kind for kind in HANDED_OVER} | {
    name: getattr(module, name) for module in (mobility.llm, mobility) for name in module.__all__
}
SECTIONS = {
    "Data": "import_dataset fetch_dataset list_datasets open_dataset Import OpenDataset DatasetSummary",
    "One case": "predict export export_path Settings Prediction",
    "Runs": "evaluate evaluate_predictions list_cases open_run compare try_change failures audit experiment "
    "export_runs import_runs Run Comparison Failures Audit ExperimentResults ImportedRuns",
    "Models": "Model recorded_runs estimate_cost model_contribution CostEstimate Contribution",
    "Writing a method": "Case History Visits Places past_cases check_method Shortlisted Ranked Answered "
    "Noted TimedTable",
    "Building an agent": "Asker Chat CaseText ask_for_ranking tool Finding Place Region Category "
    "AgentMob Tool4Poi Scorer",
    "Errors": "MobilityError CaseError Question EndpointError BudgetSpentError",
}
# What only the package itself uses. To list them would be to promise that they stay.
INTERNAL = {
    "AgentMob": "skipped withheld controller rank scored",
    "Tool4Poi": "skipped withheld controller rank scored ablations",
    "Scorer": "rank_many save_fit load_fit without_evidence",
    "Model": "run_state with_run_state meter options unnamed is_unnamed prices sampling",
    "TimedTable": "shuffle_futures",
    "Import": "dataset named save",
    "Audit": "inputs",
    "Run": "outcomes place_ids impairment selection funnel is_on require_data case predictions_file",
    "Failures": "causes_table kinds_table",
    "History": "batch fingerprint",
    "Visits": "read_only",
    "Prediction": "finder target config",
    "CaseText": "word region region_of usual names_of name vocabulary forget_after",
    "CostEstimate": "total",
}


def members(kind: Any) -> dict[str, Any]:
    """The public methods and properties of a class, with those that it inherits from one of ours."""
    class_and_parents = inspect.getmro(kind) if inspect.isclass(kind) else ()
    ours = [each for each in class_and_parents if each.__module__.startswith("mobility.")]
    found: dict[str, Any] = {}
    for each in ours:
        for name, value in vars(each).items():
            value = getattr(value, "__func__", value)
            if name[0] != "_" and (
                inspect.isfunction(value) or isinstance(value, property | cached_property)
            ):
                found.setdefault(name, value)
    return {name: value for name, value in found.items() if name not in _internal(kind)}


def parameters(code: Any) -> list[inspect.Parameter]:
    """Those that a caller gives. An event's `type` is its tag."""
    every = inspect.signature(code).parameters.values()
    return [each for each in every if each.name not in ("self", "cls", "type", *_internal(code))]


def is_made_by_users(code: Any) -> bool:
    return inspect.isclass(code) and code not in HANDED_OVER and inspect.isfunction(code.__init__)


def page() -> Iterator[str]:
    """The page's paragraphs."""
    sections = {title: names.split() for title, names in SECTIONS.items()}
    if differing := PUBLIC.keys() ^ {name for names in sections.values() for name in names}:
        raise SystemExit(f"SECTIONS in {__name__} and the public names differ in {sorted(differing)}.")
    yield INTRODUCTION
    yield table(
        ("For", "Names"), [(title, ", ".join(map(_link, names))) for title, names in sections.items()]
    )
    yield "## Options"
    yield "A function that takes `**options` takes these as keywords."
    for title, kind in {"Task": Task, "Method": MethodOptions, "Run": RunOptions}.items():
        rows = [(f"`{name}`", option.description) for name, option in options_of(kind).items()]
        yield table((f"{title} option", "Meaning"), rows)
    for title, names in sections.items():
        yield f"## {title}"
        for name in names:
            yield from _entry(name, PUBLIC[name])


def _internal(code: Any) -> list[str]:
    return INTERNAL.get(getattr(code, "__name__", ""), "").split()


def _entry(name: str, code: Any) -> Iterator[str]:
    yield f"### {_heading(name)}"
    home = "mobility." if name in mobility.__all__ else "mobility.llm."
    if inspect.isfunction(code) or is_made_by_users(code):
        call = textwrap.fill(home + _call(name, code), 110, subsequent_indent="    ", break_on_hyphens=False)
        yield f"```python\n{call}\n```"
    elif name in mobility.llm.__all__:
        yield f"In `{home[:-1]}`."
    prose, kind, rows = _parsed(code)
    yield from prose
    if inspect.isfunction(code) and (returned := _returned(code)):
        yield f"Returns {returned}."
    if rows:
        yield table(("Argument" if kind == "Args" else "Attribute", "Meaning"), rows)
    if found := members(code):
        yield table(("Member", "Gives", "Meaning"), [_member(*each) for each in found.items()])


def _member(name: str, code: Any) -> tuple[str, str, str]:
    function = getattr(code, "fget", None) or getattr(code, "func", code)
    prose, _, rows = _parsed(function)
    meaning = "<br>".join([" ".join(prose), *(f"{names}: {text}" for names, text in rows)])
    return f"`{_call(name, code) if function is code else name}`", _returned(function), meaning


def _call(name: str, code: Any) -> str:
    def plain(each: inspect.Parameter) -> inspect.Parameter:
        simple = each.default in (each.empty, None, ()) or isinstance(each.default, str | int | float)
        return each.replace(annotation=each.empty, default=each.default if simple else ...)

    return name + str(inspect.Signature(list(map(plain, parameters(code))))).replace("=Ellipsis", "=...")


def _returned(function: Any) -> str:
    """As the source writes it, since an evaluated annotation reads differently in each Python."""
    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    written = ast.unparse(definition.returns).strip("'")
    written = re.sub(r"\b(Int|Float)s\b", lambda found: f"ndarray[{found[1].lower()}]", written)
    if written in ("None", "Any"):
        return ""
    named = [word for word in re.findall(r"\w+", written) if inspect.isclass(PUBLIC.get(word))]
    return _link(named[0], written) if named else f"`{written}`"


def _parsed(code: Any) -> tuple[list[str], str, list[tuple[str, str]]]:
    """A docstring's paragraphs, the title of its list, and the list's names with their meanings."""
    prose, *section = re.split(r"^(Args|Attributes):\n", inspect.getdoc(code) or "", flags=re.M)
    kind, listed = section or ("", "")
    _, *items = re.split(r"^ {4}(\w[\w, ]*): ", listed, flags=re.M)
    rows = [
        (", ".join(f"`{name}`" for name in names.split(", ")), _line(text))
        for names, text in zip(items[::2], items[1::2], strict=True)
        if not set(names.split(", ")) <= set(_internal(code))
    ]
    return list(map(_line, prose.strip().split("\n\n"))), kind, rows


def _line(text: str) -> str:
    def linked(found: re.Match[str]) -> str:
        return f"As for {_link(found[1])}" if found[1] in PUBLIC else found[0]

    return re.sub(r"As for `(\w+)`", linked, " ".join(text.split()))


def _heading(name: str) -> str:
    return f"class {name}" if inspect.isclass(PUBLIC[name]) else name


def _link(name: str, text: str = "") -> str:
    return f"[`{text or name}`](#{_heading(name).lower().replace(' ', '-')})"
