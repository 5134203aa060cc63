"""Reading runs that earlier releases stored. Their files are never rewritten."""

import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mobility.core import workspace
from mobility.core.arrays import Ints, commonest, distinct
from mobility.evaluation.outcomes import Outcome, model_figures
from mobility.evaluation.runs.record import Record
from mobility.evaluation.scoring.metrics import depth_of
from mobility.history import Timeline
from mobility.history.case import Case, Query
from mobility.history.settings import Settings
from mobility.methods.registry import IMPORTED
from mobility.tracing import format_1
from mobility.tracing.events import Event, Started, ToolCalled
from mobility.tracing.trace import Trace

# Format 1 had a column for each stage of the two agents, and blamed a model for every failed case.
_FORMAT_1_OUTCOMES = """(SELECT *, '' AS adapted, 0 AS hand_set, rank_retrieval AS cut_rank,
    0 AS output_tokens, 0 AS cached_tokens, 0 AS reasons, 0 AS unsupported_reasons,
    NULL AS own_visits, NULL AS truth_visits, NULL AS last_place, NULL AS gap, NULL AS moved_km,
    '' AS category, NULL AS closeness,
    coalesce(rank_statistics, rank_retrieval + 0 * rank_rerank) AS offered_rank,
    coalesce(rank_controller, rank_rerank) AS decided_rank,
    json_object('retrieval', rank_retrieval, 'rerank', rank_rerank, 'statistics', rank_statistics,
        'controller', rank_controller, 'calibration', rank_calibration) AS stages
    FROM outcomes)"""
_FORMAT_2_HEAD = 100  # of a list of over 1,000 candidates, that format stored only so many


def record(stored: Record, db: sqlite3.Connection, version: int) -> Record:
    """The record of a run in format 1 or 2, with what those formats left out or kept elsewhere."""
    if stored.method == "agentmove":
        stored = replace(stored, depth=5)
    if version == 1 and stored.method == IMPORTED:
        traces = (json.loads(zlib.decompress(each)) for (each,) in db.execute("SELECT trace FROM traces"))
        stored = replace(stored, depth=depth_of([len(events[-1].get("ranking", ())) for events in traces]))
    audited = (stored.fingerprint, stored.code, stored.without, stored.settings, stored.provenance)
    key = repr((*audited, stored.descriptions, stored.frozen, stored.hide_time))
    path = workspace.home() / "cache" / "audits" / hashlib.sha256(key.encode()).hexdigest()[:20]
    result = path.read_text("ascii", "replace") if path.is_file() else ""
    if result in ("passed", "failed", "inconclusive"):
        stored = replace(stored, audit=result)  # type: ignore[arg-type]
    return stored


def format_1_outcomes(db: sqlite3.Connection, had_a_model: bool) -> Iterator[Outcome]:
    cursor = db.execute(f"SELECT * FROM {_FORMAT_1_OUTCOMES}")
    names = [column[0] for column in cursor.description]
    for row in cursor.fetchall():
        outcome = Outcome(**{n: value for n, value in zip(names, row, strict=True) if n in Outcome._fields})
        if outcome.verdict == "model_failed" and not had_a_model:
            outcome = outcome._replace(verdict="no_answer")
        if outcome.model_calls:  # that format kept these figures only in the trace
            [(packed,)] = db.execute('SELECT trace FROM traces WHERE "row" = ?', (outcome.row,))
            outcome = outcome._replace(**model_figures(format_1_trace(zlib.decompress(packed))))
        yield outcome


def format_1_trace(written: bytes) -> Trace:
    return Trace.from_json(json.dumps([format_1.upgraded(event) for event in json.loads(written)]))


def format_2_lists(trace: Trace, timeline: Timeline, settings: Settings) -> Trace:
    """A trace with its long lists whole again. Format 2 left their ends to be worked out from the dataset."""
    started = trace.first(Started)
    if not started or not any(map(_is_abridged, trace.all(ToolCalled))):
        return trace
    time = started.time if started.asked_at is None else started.asked_at
    case = Case(Query(started.user, time), timeline.before(time, started.statistics_end), settings)
    events: list[Event] = []
    candidates = case.history.all_places
    for event in trace.events:
        if isinstance(event, ToolCalled) and event.candidates is not None:
            head = np.array(event.candidates, np.int64)
            # The stored head wins, since another processor may round two close distances the other way.
            candidates = distinct(head, _as_then(event, case, candidates)) if _is_abridged(event) else head
            event = replace(event, candidates=tuple(candidates.tolist()))
        events.append(event)
    return Trace(tuple(events))


def _is_abridged(call: ToolCalled) -> bool:
    return len(call.candidates or ()) == _FORMAT_2_HEAD < call.candidates_after


def _as_then(call: ToolCalled, case: Case, candidates: Ints) -> Ints:
    """What one of Tool4POI's tools kept when format 2 was written. It defines the format: never edit it."""
    places = case.places
    match call.tool:
        case "findPotential":
            following = commonest(case.history.moves_from(case.last_place))[0]
            return following[np.isin(following, candidates)]
        case "filterByCategories":
            wanted = np.flatnonzero(np.isin(places.category_names, call.arguments["categories"]))
            return candidates[np.isin(places.category[candidates], wanted)]
        case "filterByRegions":
            wanted = np.flatnonzero(np.isin(case.regions.names, call.arguments["regions"]))
            return candidates[np.isin(case.regions.of_place[candidates], wanted)]
        case "sortByDistance":
            return candidates[np.argsort(places.distance_km(case.last_place, candidates), kind="stable")]
    return candidates[:0]
