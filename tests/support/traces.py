"""Running a method on a small city."""

from mobility.history.case import Query
from mobility.history.settings import Settings
from mobility.methods.host import events_of
from mobility.methods.options import configure
from mobility.methods.predictor import RunContext
from mobility.tracing.events import ToolCalled
from mobility.tracing.trace import Trace
from tests.support.cities import at, city


def context_of(method, *without, model=None, **settings):
    return RunContext(
        configure(method, without=without, settings=Settings(**settings), model=model), training_end=0
    )


def trace_of(town, context, user, moment):
    context = context_of(context) if isinstance(context, str) else context
    return Trace(tuple(events_of(context, town, [Query(user, at(moment))])))


def funnel_of(trace):
    return [(call.tool, call.candidates_after) for call in trace.all(ToolCalled)]


def station_town(**more):
    """From the station, others have gone on to 25 bars nearby, 2 far-off bars and 3 gyms. Ann likes bars."""
    places = {"station": {"x": 0, "category": "Station"}}
    places |= {f"bar{n}": {"x": 0.1 * n, "category": "Bar"} for n in range(1, 26)}
    places |= {f"far{n}": {"x": 50 + n, "category": "Bar"} for n in (1, 2)}
    places |= {f"gym{n}": {"x": 0.05 * n, "category": "Gym"} for n in (1, 2, 3)}
    others = {f"to-{place}": f"Mon 08:00 station, Mon 09:00 {place}" for place in list(places)[1:]}
    ann = "Tue 18:00 bar3, Wed 18:00 bar3, Thu 07:00 bar5, Fri 17:00 station"
    return city(places, ann=ann, loner="Mon 10:00 hut", **others, **more)
