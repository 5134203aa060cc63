"""One small story, and short ways to run a method on it."""

from mobility.history.case import Query
from mobility.history.settings import DEFAULT_SETTINGS
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from mobility.tracing.events import BadReply, ModelCalled, Ranked, ToolCalled
from tests.support.cities import at, city
from tests.support.endpoint import in_order

SHOPS = [f"shop{number}" for number in range(14)]
# Bo has gone from the office to each of 14 shops, so Tool4POI has more than 10 candidates to narrow.
TOWN = city(
    places={name: {"category": "Shop"} for name in SHOPS}
    | {"home": {"category": "Home"}, "office": {"category": "Office"}, "gym": {"category": "Gym"}},
    ann="Mon 07:00 home, Mon 09:00 office, Mon 18:00 gym, Mon 20:00 home, Tue 09:00 office, Tue 12:00 shop1,"
    "Tue 13:00 office, Tue 20:00 home, Wed 09:00 office",
    bo=",".join(f"Mon {hour + 8}:00 office, Mon {hour + 8}:30 {shop}" for hour, shop in enumerate(SHOPS)),
)
ANN = Query("ann", at("Wed 18:00"))
MODEL_METHODS = ["tool4poi", "agentmob", "llm-direct", "llm-mob", "agentmove", "trajllm", "urban-residents"]


def run(method, model, timeline=TOWN, query=ANN, without=(), settings=DEFAULT_SETTINGS, fork=None):
    context = RunContext(
        configure(method, without=without, settings=settings, model=model, in_process=True),
        query.time,
        fork=fork,
    )
    return Predictor(context, timeline).trace(query)


def direct(server, *replies, **options):
    server.script = in_order(*replies)
    return run("llm-direct", server.model(**options))


def by_the_model(trace):
    return trace.ranking and "fell_back" not in mends(trace) and "model" in {r.by for r in trace.all(Ranked)}


def answer(*handles):
    return "answer", {"ranking": list(handles)}


def mends(trace):
    return [each.how for each in trace.all(BadReply)]


def problems(trace):
    return " ".join(each.problem for each in trace.all(BadReply))


def tools(trace):
    return [(call.tool, call.by) for call in trace.all(ToolCalled)]


def tokens(trace):
    return sum(call.prompt_tokens + call.completion_tokens for call in trace.all(ModelCalled))


def late_queries(timeline, count):
    data = timeline.dataset
    return [Query(data.user_ids[data.user[row]], int(data.time[row])) for row in range(-count, 0)]
