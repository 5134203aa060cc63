"""A case as a run stores it. Among many places, most of a trace is candidates that can be found again.

Of a long list that one of Tool4POI's own tools gives, only the head is stored, and the tool gives the rest
when the case is opened. So what those tools keep is part of the stored format.
"""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mobility.core.arrays import Ints, distinct
from mobility.evaluation.outcomes import Answer, Outcome, judge
from mobility.history import Timeline
from mobility.history.case import Case, Query
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.methods.agents.tool4poi.tools import TOOLS
from mobility.tracing.events import Event, Started, ToolCalled
from mobility.tracing.format_1 import upgraded
from mobility.tracing.trace import Trace

LONGEST_WHOLE = 1000
HEAD = 100
_TOOLS = {each.name: each for each in TOOLS}


class PackedCase(NamedTuple):
    outcome: Outcome
    trace: bytes  # compressed JSON


def packed(
    timeline: Timeline, answers: Sequence[Answer], settings: Settings = DEFAULT_SETTINGS
) -> list[PackedCase]:
    written = [_abridged(answer.trace, timeline, settings).to_json() for answer in answers]
    return list(map(PackedCase, judge(timeline, answers), [zlib.compress(each, 1) for each in written]))


def unpacked(stored: bytes) -> Trace:
    """Its answer and counts are whole. Its lists of candidates are whole only once `restored`."""
    return Trace.from_json(json.dumps([upgraded(each) for each in json.loads(zlib.decompress(stored))]))


def restored(trace: Trace, timeline: Timeline, settings: Settings) -> Trace:
    def whole(call: ToolCalled, again: Ints) -> ToolCalled:
        # The stored head wins, since another processor may round two nearly equal distances the other way.
        listed = tuple(distinct(np.array(call.candidates, np.int64), again).tolist())
        is_head = len(call.candidates or ()) == HEAD and len(listed) == call.candidates_after
        return replace(call, candidates=listed) if is_head else call

    return _with_long_calls(whole, trace, timeline, settings)


def _abridged(trace: Trace, timeline: Timeline, settings: Settings) -> Trace:
    def head(call: ToolCalled, again: Ints) -> ToolCalled:
        # A tool of the user's can have one of our names.
        is_ours = call.candidates == tuple(again.tolist())
        return replace(call, candidates=tuple(again[:HEAD].tolist())) if is_ours else call

    return _with_long_calls(head, trace, timeline, settings)


def _with_long_calls(
    change: Callable[[ToolCalled, Ints], ToolCalled], trace: Trace, timeline: Timeline, settings: Settings
) -> Trace:
    """`change` gets each call that left many candidates, and those that our tool of that name leaves."""
    started = trace.first(Started)
    if not started or not any(map(_can_be_abridged, trace.all(ToolCalled))):
        return trace
    time = started.time if started.asked_at is None else started.asked_at
    case = Case(Query(started.user, time), timeline.before(time, started.statistics_end), settings)

    def events() -> Iterator[Event]:
        candidates = case.history.all_places
        for event in trace.events:
            if isinstance(event, ToolCalled) and event.candidates is not None:
                if (again := _again(event, case, candidates)) is not None:
                    event = change(event, again)
                if again is None or len(event.candidates or ()) == event.candidates_after:
                    again = np.array(event.candidates, np.int64)
                candidates = again
            yield event

    return Trace(tuple(events()))


def _can_be_abridged(call: ToolCalled) -> bool:
    return call.candidates_after > LONGEST_WHOLE and call.tool in _TOOLS


def _again(call: ToolCalled, case: Case, candidates: Ints) -> Ints | None:
    if not _can_be_abridged(call):
        return None
    # The events of a user's method can claim any arguments, and any places.
    with suppress(TypeError, ValueError, IndexError):
        return _TOOLS[call.tool](case, candidates, **call.arguments).candidates
    return None
