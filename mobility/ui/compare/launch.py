"""Starting an evaluation."""

from dataclasses import replace

import streamlit as st

from mobility.api import evaluate_predictions
from mobility.core.geography import PLUS_CODE_LENGTHS
from mobility.core.progress import Progress
from mobility.core.wording import counted
from mobility.evaluation.protocols import PROTOCOLS
from mobility.evaluation.runs.plan import Plan
from mobility.figures.text import markdown
from mobility.history import Timeline
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.methods.config import MethodConfig
from mobility.methods.options import configure
from mobility.methods.registry import METHODS, SIMPLE_BASELINES
from mobility.ui.compare import evaluations
from mobility.ui.model import model_picker
from mobility.ui.uploads import on_disk
from mobility.ui.widgets import errors_shown

OPEN = "launch-open"
FIRST_CASES = 1000
AGENTS = ("tool4poi", "agentmob")
DEFAULT, LISTED, PREDICTED = "The default protocol", "A cases file", "A predictions file"


def first_run(timeline: Timeline) -> None:
    """The empty state."""
    with st.container(border=True, horizontal_alignment="center"):
        st.space("large")
        st.markdown(
            "### Which method predicts best, and on which cases?", anchors=False, text_alignment="center"
        )
        st.markdown(
            f"Nothing has been evaluated on {markdown(timeline.dataset.info.name)} yet. Run Tool4POI and "
            f"AgentMob on their rules, beside four simple baselines, on up to {FIRST_CASES:,} cases.",
            text_alignment="center",
        )
        if st.button("Evaluate both agents", type="primary"):
            evaluations.start_runs(_first_plan(timeline), list(map(configure, AGENTS)), shown=len(AGENTS))
            st.rerun()
        st.caption(
            "No model is called. For a model, other methods or your own predictions, choose New run.",
            text_alignment="center",
        )
        st.space("large")


def _first_plan(timeline: Timeline) -> Plan:
    """Enough cases for the intervals to say something, and few enough to take seconds."""
    plan = Plan.of(timeline, limit=FIRST_CASES)
    thin = plan.selection.protocol == "last-visit" and len(plan.selection.rows) < FIRST_CASES // 5
    return Plan.of(timeline, "chronological", limit=FIRST_CASES) if thin else plan


def launch_form(timeline: Timeline) -> None:
    with st.container(border=True), errors_shown():
        first, second, third, fourth = st.columns([3, 4, 2.4, 2])
        choices = (DEFAULT, *PROTOCOLS, LISTED, PREDICTED)
        source = first.selectbox("Cases", choices, help="The docs define each protocol.")
        if source == PREDICTED:
            _score_predictions(timeline)
            return
        offered = [name for name in METHODS if name not in SIMPLE_BASELINES]
        names = second.multiselect(
            "Methods", offered, AGENTS, placeholder="Only the baselines", select_all=False
        )
        methods = [METHODS[name] for name in names]
        with third:
            neediest = max(
                methods or [METHODS["markov"]], key=lambda m: (m.model == "required", m.model != "never")
            )
            model = model_picker(neediest, "launch-model")
        hint = "A seeded sample, the same for every method."
        limit = fourth.number_input("Limit", 1, None, None, 100, placeholder="All cases", help=hint)
        settings, frozen = _settings()
        hint = "Ask, and fit, as of the second after the user's previous visit: the harder task."
        hide_time = st.checkbox("Hide the target time", help=hint)

        if source == LISTED:
            upload = st.file_uploader("A CSV with the columns user, time and, where needed, place")
            if not upload:
                return
            with on_disk([upload]) as [path]:
                plan = Plan.of(timeline, cases=path, limit=limit, frozen=frozen)
        else:
            plan = Plan.of(timeline, None if source == DEFAULT else source, limit=limit, frozen=frozen)
        plan = replace(plan, hide_time=hide_time)
        chosen = plan.selection
        ends = timeline.clock.label(chosen.training_end)
        about = f"{counted(len(chosen.rows), 'case')}, protocol {chosen.protocol}. Training ends {ends}."
        st.caption(markdown(" ".join((about, "The simple baselines run too.", *chosen.notes))))
        if neediest.model == "required" and not model:
            st.caption(markdown(f"{neediest.name} needs a model. Choose one under Controller."))
            return
        configs = [
            MethodConfig(m, settings=settings, model=None if m.model == "never" else model) for m in methods
        ]
        if clicked := evaluations.start_button(
            "Start", plan, configs or list(map(configure, SIMPLE_BASELINES)), "launch"
        ):
            evaluations.start_runs(plan, *clicked, shown=len(clicked[0]))
            _close()


def _settings() -> tuple[Settings, bool]:
    usual = DEFAULT_SETTINGS
    with st.expander("Settings", type="compact"), st.container(horizontal=True, vertical_alignment="bottom"):
        settings = replace(
            usual,
            fast_days=st.number_input("Fast path: earlier days", 1, 100, usual.fast_days),
            fast_share=round(st.number_input("Fast path: share", 0.05, 1.0, usual.fast_share, 0.05), 2),
            region_length=st.selectbox(
                "Plus Code length", PLUS_CODE_LENGTHS, PLUS_CODE_LENGTHS.index(usual.region_length)
            ),
        )
        hint = "Long-term and population statistics stop where training ends."
        return settings, st.checkbox("Frozen statistics", help=hint)


def _score_predictions(timeline: Timeline) -> None:
    upload = st.file_uploader("JSON Lines, each with user, time and ranking")
    if st.button("Score", type="primary", disabled=not upload) and upload:

        def score(progress: Progress) -> None:
            with on_disk([upload]) as [path]:
                evaluate_predictions(timeline, path, progress=progress)

        evaluations.start(f"Scoring {upload.name}", score)
        evaluations.forget_choice()
        _close()


def _close() -> None:
    st.session_state[OPEN] = False
    st.rerun()
