"""The collection and the case that the address names, and opening a saved case in Explore."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import streamlit as st

from mobility.api import open_finder
from mobility.datasets.store import DEMO
from mobility.explain.saved_traces import TraceRecord, TraceStore, protocol_conditions
from mobility.explain.scene import Scene
from mobility.explain.studies.model import Collection, Study
from mobility.explain.studies.privacy import Letters, Mention
from mobility.explain.studies.source import (
    Source,
    datasets_holding,
    named_as_today,
    places_fingerprint,
    same_source,
    source_of,
)
from mobility.explain.studies.store import CollectionStore, ListedCase, collection_stores
from mobility.explain.studies.suggestions import DemoCollection, demo_collection
from mobility.history.case import Query
from mobility.history.settings import DEFAULT_SETTINGS
from mobility.methods.config import MethodConfig
from mobility.methods.predictor import RunContext
from mobility.methods.registry import stored_method
from mobility.tracing.events import Started
from mobility.tracing.trace import Trace
from mobility.ui import address
from mobility.ui.links import method_parameters
from mobility.ui.maps import MapSubject
from mobility.ui.studies.menus import LAST_COLLECTION


@dataclass(frozen=True)
class OpenCollection:
    store: CollectionStore | DemoCollection
    entries: list[ListedCase]

    @property
    def number(self) -> int:
        """The current case's position. It is read when asked, so that quick presses add up."""
        return next((at for at, entry in enumerate(self.entries) if entry.id == address.get("case")), 0)

    @property
    def entry(self) -> ListedCase:
        return self.entries[self.number]

    def study(self) -> Study:
        """The current case."""
        return _as_today(self.store.study(self.entry.id))

    def collection(self) -> Collection:
        """The cases that can be read."""
        return Collection(self.store.title, tuple(map(_as_today, self.store.collection().studies)))

    def letters(self) -> Letters:
        return _letters(self.store.id, tuple(entry.id for entry in self.entries), self)

    def mentions(self) -> list[Mention]:
        """The text that may or may not be an id, which must be asked about before a talk."""
        return _mentions(self.store.id, self.store.title, tuple(self.entries), self)

    def map_subject(self, scene: Scene) -> MapSubject:
        """The data whose consent to street tiles a case's map follows: its dataset here, or else itself."""

        def from_the_same_data() -> Iterator[str]:  # so that a talk asks once
            others = (study.scene for study in self.store.collection().studies)
            return (places_fingerprint(other) for other in others if same_source(scene, other))

        if scene.dataset.has_street_map and (found := next(datasets_holding(scene), None)):
            return MapSubject(scene.dataset, found[1])
        return MapSubject(scene.dataset, places_fingerprint(scene), from_the_same_data)


def opened() -> OpenCollection:
    """The collection in the address, else the one that this tab last used, else the newest, else the demo."""
    stored = {store.id: store for store in collection_stores()}
    wishes = (address.get("collection"), st.session_state.get(LAST_COLLECTION), *reversed(stored))
    chosen = next((wish for wish in wishes if wish == DemoCollection.id or wish in stored), DemoCollection.id)
    st.session_state[LAST_COLLECTION] = chosen
    store = stored.get(chosen) or _demo()
    found = OpenCollection(store, store.entries())
    for name, shown in (("collection", chosen), ("case", found.entry.id if found.entries else None)):
        if address.get(name) not in ("", shown):
            st.toast(f"The {name} in this link is no longer here, so another is shown.", duration="long")
            open_case(None)
        address.go(**{name: shown})
    return found


def open_collection(collection: str | None) -> None:
    address.go(collection=collection, case=None, step=None, truth=None)


def open_case(case: str | None) -> None:
    address.go(case=case, step=None, truth=None)


def open_in_explore(scene: Scene, source: Source, **more: object) -> None:
    """Go to a case on Explore. `more` names the trace to show there."""
    settings = scene.settings or DEFAULT_SETTINGS
    address.open_page(
        "explore",
        dataset=source.dataset,
        **method_parameters(scene.method, scene.without, settings, scene.parameters),
        user=source.user,
        time=scene.dataset.clock.iso(scene.time),
        place=None if scene.truth is None else scene.places[scene.truth].id,
        hide_time=scene.trace.time_hidden or None,
        **more,
    )


def _as_today(study: Study) -> Study:
    return replace(study, scene=named_as_today(study.scene))


@st.cache_resource(max_entries=8, show_spinner=False)
def _letters(collection: str, cases: tuple[str, ...], _opened: OpenCollection) -> Letters:
    """A collection's letters, cached by its cases' ids, since the scene under an id never changes."""
    return Letters([study.scene for study in _opened.store.collection().studies])


@st.cache_resource(max_entries=8, show_spinner=False)
def _mentions(
    collection: str, title: str, entries: tuple[ListedCase, ...], _opened: OpenCollection
) -> list[Mention]:
    return _opened.letters().mentions(_opened.collection())


@st.cache_resource(show_spinner="Running both agents on the demo city")
def _demo() -> DemoCollection:
    return demo_collection(open_finder(DEMO))


def _as_it_started(context: RunContext, started: Started) -> RunContext:
    """The conditions under which a trace was made, so that a fork of it sees the same history."""
    hide_time = started.asked_at is not None
    context = replace(context, hide_time=hide_time, training_end=started.training_end or context.training_end)
    if started.session_only:
        return replace(context, history="session")
    if started.statistics_end < (started.history_end if hide_time else started.time):
        return replace(context, frozen=True, training_end=started.statistics_end)
    return context


def explore_saved(study: Study) -> None:
    """Open a saved case in Explore. Its trace is stored beside the case's forks, so nothing is run."""
    scene, source = study.scene, source_of(study.scene)
    finder = open_finder(source.dataset)
    events = (replace(e, user=source.user) if isinstance(e, Started) else e for e in scene.trace.events)
    trace = Trace(tuple(events))
    context = RunContext(MethodConfig(stored_method(scene.method)), finder.training_end)
    if started := trace.first(Started):
        context = _as_it_started(context, started)
    made = (scene.method, scene.without, scene.settings or DEFAULT_SETTINGS, scene.parameters)
    record = TraceRecord(*made, protocol_conditions(context), scene.model or "", study=study.title)
    trace_id = hashlib.sha256(repr((made, study.title)).encode() + trace.to_json()).hexdigest()[:16]
    saved = TraceStore.of(finder.dataset.fingerprint, Query(source.user, scene.time))
    if trace_id not in saved.listed():
        saved.add(trace_id, record, trace)
    open_in_explore(scene, source, trace=trace_id)
