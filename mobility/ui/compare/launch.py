"""The forms that start an evaluation: of some methods, or of a predictions file."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from mobility import api
from mobility.core.jobs import Job
from mobility.core.options import options_of
from mobility.core.wording import counted
from mobility.evaluation.protocols import PROTOCOLS, default_history, protocols_for
from mobility.evaluation.runs.plan import Plan
from mobility.evaluation.runs.run import Run
from mobility.evaluation.task import Task
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.llm import Model
from mobility.methods.config import MethodConfig
from mobility.methods.interface import Method
from mobility.methods.options import Typed, configure
from mobility.methods.registry import SIMPLE_BASELINES
from mobility.ui import address, links, methods
from mobility.ui.compare import evaluations
from mobility.ui.compare.results import labels_of
from mobility.ui.methods import option_field, parameter_field, settings_fields
from mobility.ui.model_picker import model_picker
from mobility.ui.uploads import on_disk
from mobility.ui.widgets import errors_shown, show_error

DEFAULT, LISTED, ANSWERED = "default", "listed", "answered"  # sources of cases, beside protocols and runs
_WHO = {"methods": "Run methods", "file": "Score a predictions file"}
_PLACED_BY_HAND = ("protocol", "cases", "limit", "split")  # any other option of a `Task` goes under Settings
TypedParameters = Mapping[str, Mapping[str, Typed]]  # by method, then by parameter


def first_run(timeline: Timeline) -> None:
    """What Compare shows for a dataset with no runs: one button that makes some."""
    with st.container(border=True, horizontal_alignment="center"):
        st.space("large")
        st.markdown(
            "### Which method predicts best, and on which cases?", anchors=False, text_alignment="center"
        )
        st.markdown(
            f"Nothing has been evaluated on {markdown(timeline.dataset.info.name)} yet. Run the papers' two "
            "agents with no model, beside four simple baselines, "
            f"on up to {evaluations.FIRST_CASES:,} cases.",
            text_alignment="center",
        )
        if st.button("Evaluate both agents", type="primary"):
            _show(evaluations.start_first_runs(timeline))
        st.caption(
            "No model is called. For a model, other methods or your own predictions, choose New run.",
            text_alignment="center",
        )
        st.space("large")


def launch_form(timeline: Timeline, runs: Sequence[Run]) -> None:
    with st.container(border=True), errors_shown():
        who = st.segmented_control(
            "New run",
            list(_WHO),
            default="methods",
            format_func=_WHO.__getitem__,
            required=True,
            label_visibility="collapsed",
        )
        if who == "file":
            _score_predictions(timeline, runs)
        else:
            _run_methods(timeline, runs)


def _source(timeline: Timeline, runs: Sequence[Run], extra: dict[str, str]) -> tuple[str, Run | None]:
    """Draw the menu of where the cases come from. Returns the choice, and the stored run if it is one."""
    labels = {
        DEFAULT: "The default protocol",
        **{name: name for name in protocols_for(timeline.dataset)},
        LISTED: "A cases file",
        **extra,
        **{run_id: f"Those of {label}" for run_id, label in labels_of(runs).items()},
    }
    chosen = st.session_state.get("launch-source")
    chosen = chosen if chosen in labels else DEFAULT
    address.choice(
        "Cases", "launch-cases", labels, chosen, lambda new: st.session_state.update({"launch-source": new})
    )
    return chosen, next((run for run in runs if run.id == chosen), None)


def _cases_file() -> UploadedFile | None:
    return st.file_uploader("The cases: a CSV with the columns user and time, or case")


def _run_methods(timeline: Timeline, runs: Sequence[Run]) -> None:
    for error in methods.load_errors():
        show_error(error)
        st.button("Load it again", key=f"reload-{hash(str(error))}", on_click=methods.reload)
    first, second, third, fourth = st.columns([3, 4, 2.4, 2])
    with first:
        source, stored = _source(timeline, runs, {})
    offered = [name for name in methods.offered() if name not in SIMPLE_BASELINES]
    names = second.multiselect(
        "Methods",
        offered,
        default=methods.of_origin("user")[:1] or methods.of_origin("paper"),
        format_func=methods.label,
        key="launch-methods",
        placeholder="Only the baselines",
        select_all=False,
    )
    chosen = [methods.named(name) for name in names or SIMPLE_BASELINES]
    neediest = max(chosen, key=lambda method: (method.model == "required", method.model != "never"))
    with third:
        model = model_picker(neediest, "launch-model")
    declared = options_of(Task)
    with fourth:
        limit = option_field(declared["limit"], None, step=100, placeholder="All cases")
    typed, by_protocol = typed_parameters(chosen, "launch"), source in (DEFAULT, *PROTOCOLS)
    protocol = source if source in PROTOCOLS else None
    usual = stored.record.task if stored else Task(history=default_history(timeline, protocol or ""))
    with st.expander("Settings", type="compact"), st.container(horizontal=True, vertical_alignment="bottom"):
        settings = settings_fields(lambda name: {"value": getattr(DEFAULT_SETTINGS, name)})
        split = option_field(declared["split"], "test", disabled=not by_protocol)
        others = {
            name: option_field(option, getattr(usual, name))
            for name, option in declared.items()
            if name not in _PLACED_BY_HAND
        }

    with ExitStack() as stack:
        cases: Path | Run | None = stored
        if source == LISTED:
            if not (upload := _cases_file()):
                return
            [cases] = stack.enter_context(on_disk([upload]))
        split = split if by_protocol else None
        plan = Plan.of(timeline, protocol=protocol, cases=cases, limit=limit, split=split, **others)
    selection = plan.selection
    about = (
        f"{counted(len(selection.rows), 'case')}, protocol {selection.protocol}, {selection.split} split. "
        f"Training ends {timeline.clock.label(selection.training_end)}. The simple baselines run too."
    )
    st.caption(markdown(" ".join((about, *selection.notes))))
    if neediest.model == "required" and not model:
        st.caption(markdown(f"{neediest.name} needs a model. Choose one under Controller."))
        return
    configs = [configured(method.name, typed, model, settings) for method in chosen]
    for config in configs:
        config.check()
    if started := evaluations.start_button("Start", plan, configs, "launch"):
        _show(started)


def _score_predictions(timeline: Timeline, runs: Sequence[Run]) -> None:
    left, right = st.columns([2, 3])
    with left:
        source, stored = _source(timeline, runs, {ANSWERED: "Only those that the file answers"})
        picked = "The file then chooses its own cases, so its figures compare with no published one."
        st.caption(picked if source == ANSWERED else "A case that the file does not answer is a miss.")
    with right:
        upload = st.file_uploader(
            "The predictions: CSV or JSON, with a case, or a user and a time, and a ranking in each line"
        )
        listed = _cases_file() if source == LISTED else None
    ready = upload and (listed or source != LISTED)
    if not (st.button("Score", type="primary", disabled=not ready) and upload):
        return
    protocol = source if source in PROTOCOLS else None
    if source == DEFAULT:
        protocol = Plan.of(timeline).selection.protocol

    def score(job: Job[Run]) -> Run:
        with on_disk([upload, *filter(None, [listed])]) as [path, *cases]:
            among = cases[0] if cases else stored
            return api.evaluate_predictions(
                timeline, path, protocol=protocol, cases=among, progress=job.report
            )

    job = evaluations.start(f"Scoring {upload.name}", score, (upload.file_id, source))
    address.go(**{links.NEW: None, evaluations.AWAITED: job.id})
    st.rerun()


def _show(ids: list[str]) -> None:
    address.go(**dict.fromkeys((*links.of_tabs(), links.NEW)), runs=ids)
    st.rerun()


def typed_parameters(chosen: Sequence[Method], key: str) -> TypedParameters:
    """Draw each method's parameters, and return what was typed. Only the user's methods start unfolded."""
    typed = {}
    for method in chosen:
        if not (parameters := method.parameters):
            continue
        title = markdown(f"Parameters of {method.name}")
        with st.expander(title, method.origin == "user", type="compact"), st.container(horizontal=True):
            texts = {
                name: parameter_field(each, key=f"{key}-{method.name}-{name}", width=170)
                for name, each in parameters.items()
            }
        typed[method.name] = {name: Typed(text) for name, text in texts.items() if text}
    return typed


def configured(
    name: str, typed: TypedParameters, model: Model | None, settings: Settings = DEFAULT_SETTINGS
) -> MethodConfig:
    """A method on offer, with its options. One that never calls a model is given none."""
    method = methods.runnable(name)
    model = None if method.model == "never" else model
    return configure(method, settings=settings, model=model, parameters=typed.get(name))
