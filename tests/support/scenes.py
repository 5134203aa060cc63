"""Scenes to save and export, and a town whose names would break a careless page."""

from mobility.explain.finder import Finder
from mobility.explain.scene import build_scene
from tests.support.cities import at, city
from tests.support.endpoint import calls, filled, offered, well_behaved
from tests.support.traces import context_of, station_town, trace_of

HOSTILE = (
    "</script><img src=x onerror=alert(1)>",
    "![x](http://127.0.0.1:9/x)",
    "@@=((",
    "=1+1",
    "$a_b$ & 50%",
    "渋谷",
)
HOSTILE_REASON = "Because " + " ".join(HOSTILE)


def scene_of(town, plan, user, moment):
    plan, finder = context_of(plan) if isinstance(plan, str) else plan, Finder(town)
    target = finder.target(user, town.clock.iso(at(moment)))
    return build_scene(finder, target, plan.config, trace_of(town, plan, user, moment))


def gym_scene(user="zoe", plan="tool4poi"):
    """The user likes bars, and this time goes from the station to a gym."""
    story = "Tue 18:00 bar3, Wed 18:00 bar3, Thu 07:00 bar5, Fri 17:00 station, Fri 18:00 gym1"
    return scene_of(station_town(**{user: story}), plan, user, "Fri 18:00")


def hostile_town(days=1):
    """Each place has a hostile name and category. Ann goes round them, one an hour, and so does "=1+1"."""
    places = {f"p{n}": {"name": text, "category": text, "y": n % 2} for n, text in enumerate(HOSTILE)}
    week = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
    story = ", ".join(
        f"{week[day]} {8 + hour:02}:00 p{(hour + day) % 6}" for day in range(days + 1) for hour in range(6)
    )
    return city(places, name="hostile", ann=story, **{"=1+1": story})


def hostile_model(body):
    """Behaves well, and gives hostile text wherever it may give a reason."""
    reply = well_behaved(body)
    if not reply.get("tool_calls"):
        return reply
    name = reply["tool_calls"][0]["function"]["name"]
    arguments = filled(offered(body)[name])
    reason = {"reason": HOSTILE_REASON} if "reason" in arguments else {}
    return calls((name, arguments | reason), content=HOSTILE_REASON)
