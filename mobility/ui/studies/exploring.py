"""Open in Explore: a saved case's own trace, on the dataset here that holds it."""

import hashlib
from dataclasses import replace

from mobility.api import open_finder
from mobility.explain.studies.model import Study
from mobility.explain.studies.source import source_of
from mobility.explain.versions import Version, VersionStore, protocol_conditions
from mobility.history.case import Query
from mobility.history.settings import DEFAULT_SETTINGS
from mobility.methods.config import MethodConfig
from mobility.methods.predictor import RunContext
from mobility.methods.registry import stored_method
from mobility.tracing.events import Started
from mobility.tracing.trace import Trace
from mobility.ui.studies.opened import open_in_explore


def explore_saved(study: Study) -> None:
    """The trace joins the case's forks and models' runs, so nothing is run or called to show it."""
    scene, source = study.scene, source_of(study.scene)
    finder = open_finder(source.dataset)
    events = (replace(e, user=source.user) if isinstance(e, Started) else e for e in scene.trace.events)
    trace, started = Trace(tuple(events)), scene.trace.first(Started)
    asked = started and (started.history_end if trace.time_hidden else started.time)
    frozen = bool(started and asked and started.statistics_end < asked)
    training_end = started.statistics_end if started and frozen else finder.training_end
    context = RunContext(
        MethodConfig(stored_method(scene.method)), training_end, frozen=frozen, hide_time=trace.time_hidden
    )
    made = (scene.method, scene.without, scene.settings or DEFAULT_SETTINGS, scene.parameters)
    version = Version(*made, protocol_conditions(context), scene.model or "", study=study.title)
    held = hashlib.sha256(repr((made, study.title)).encode() + trace.to_json()).hexdigest()[:16]
    versions = VersionStore.of(finder.dataset.fingerprint, Query(source.user, scene.time))
    if held not in versions.listed():
        versions.add(held, version, trace)
    open_in_explore(scene, source, trace=held)
