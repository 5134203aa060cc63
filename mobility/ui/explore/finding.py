"""The Find menu: a random case of some kind, or with some verdict."""

from typing import cast

import numpy as np
import streamlit as st

from mobility.core.jobs import Job
from mobility.explain.finder import Finder, Target
from mobility.figures.text import markdown
from mobility.figures.verdict_panel import STRATUM_NAMES
from mobility.tracing.verdicts import LABELS, Kind
from mobility.ui import address, methods
from mobility.ui.explore.selection import ChosenCase, go_to
from mobility.ui.explore.traces import PATIENCE_SECONDS
from mobility.ui.widgets import job_progress, jobs

_SEARCH = "verdict-search"
_ONLY_IN_A_RUN = ("model_failed", "no_answer", "no_history")


def menu(selection: ChosenCase) -> None:
    kinds = {"any": "Any case", **STRATUM_NAMES}
    verdicts: list[Kind] = []
    if selection.run:
        verdicts = [kind for kind in LABELS if kind in set(selection.run.outcomes["verdict"].unique())]
    elif selection.method.is_loaded and selection.method.model != "required":
        verdicts = [kind for kind in LABELS if kind not in _ONLY_IN_A_RUN]
    kinds |= {kind: f"Verdict: {LABELS[kind].lower()}" for kind in verdicts}

    def chosen() -> None:
        kind, rng = st.session_state.find, np.random.default_rng()
        if kind in LABELS:
            _by_verdict(selection, cast(Kind, kind), rng)
        else:
            go_to(selection.finder, selection.finder.random(rng, None if kind == "any" else kind))

    st.menu_button(
        "Find", list(kinds), format_func=kinds.__getitem__, key="find", on_click=address.reporting(chosen)
    )


def arrive(finder: Finder) -> None:
    """Go to the case that a search has found, unless the user has gone elsewhere meanwhile."""
    job: Job[Target] | None = st.session_state.get(_SEARCH)
    if job and job.about != _whereabouts():
        st.session_state.pop(_SEARCH).cancel()
    elif job and not job.running:
        del st.session_state[_SEARCH]
        if job.result:
            go_to(finder, job.result)
        elif not job.cancelled:
            st.toast(markdown(str(job.error)), duration="long")


def follow() -> None:
    if job := st.session_state.get(_SEARCH):
        job_progress(job)


def _by_verdict(selection: ChosenCase, kind: Kind, rng: np.random.Generator) -> None:
    from mobility.explain import verdict_search

    finder, context = selection.finder, selection.context
    if selection.run:
        go_to(finder, verdict_search.in_run(finder, selection.run, kind, rng))
        return
    methods.runnable(selection.config.name)
    if earlier := st.session_state.get(_SEARCH):
        earlier.cancel()
    st.session_state[_SEARCH] = job = jobs().start(
        "search",
        LABELS[kind],
        lambda job: verdict_search.by_running(finder, context, kind, rng, job.report),
        _whereabouts(),
    )
    job.wait(PATIENCE_SECONDS)


def _whereabouts() -> tuple[str, ...]:
    return tuple(map(address.get, ("dataset", "method", "user", "time")))
