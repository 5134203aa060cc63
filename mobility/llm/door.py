"""The one door for every model call: a request goes in, and a reply comes from the cache or the server."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter

from mobility.core.errors import CancelledError, MobilityError, ModelError
from mobility.llm import cache
from mobility.llm.addresses import is_gateway
from mobility.llm.budget import USUAL_REPLY_TOKENS, Bill
from mobility.llm.errors import EndpointError, RefusalError
from mobility.llm.forking import reworded
from mobility.llm.messages import (
    WINDOW_SLACK,
    Call,
    ClientRequest,
    Json,
    Message,
    Reply,
    Request,
    at_a_window,
    count_tokens,
    was_truncated,
)
from mobility.llm.model import Model
from mobility.llm.sending import SHORTEST_REPLY, TimedOutError, quirks_of, send
from mobility.llm.wire import write_request
from mobility.tracing.events import ModelCalled

RELAY_PATH = "mobility/complete"  # where the gateway takes our own requests from a worker process
# A method may ask with a copy of its model in which these differ.
RELAYED_SETTINGS = ("name", "mode", "effort", "temperature", "seed", "extra_body", "max_output")
RELAYED_REQUEST, RELAYED_REPLY = TypeAdapter(tuple[Json, Request]), TypeAdapter(tuple[Reply, bool])
_WORDS = "(The model's words go here.)"
_A_FEW_MORE_WORDS = "This request only measures the prompt. Please reply with the one word OK."
_A_DAY = 86_400  # the host decides how long to wait

_LOCK = threading.Lock()
_CASE: ContextVar[Bill | None] = ContextVar("case", default=None)


@dataclass
class _Flight:
    """A request that is being sent, whose reply is shared with every case that makes the same one."""

    bill: Bill
    reply: Reply | None = None  # it stays None if the request fails
    over: threading.Event = field(default_factory=threading.Event)


_FLIGHTS: dict[str, _Flight] = {}  # of the whole process, since two runs or two tabs may ask the same


@contextmanager
def one_case(model: Model | None) -> Iterator[Bill]:
    """Put the requests that this thread makes meanwhile on one bill, unless it already has one."""
    if bill := _CASE.get():
        yield bill
        return
    bill = model.meter.begin_case() if model else Bill()
    token = _CASE.set(bill)
    try:
        yield bill
    finally:
        _CASE.reset(token)
        bill.ended = True  # for the meter of any other model that the case has asked
        if model:
            model.meter.end_case(bill)


def complete(model: Model, request: Request | ClientRequest, bill: Bill | None = None) -> tuple[Reply, bool]:
    """The reply, and whether it came from the cache.

    Raises `ModelError` if only this case is lost, and another `MobilityError` if the run must stop.
    """
    if isinstance(request, Request) and is_gateway(model.endpoint):
        return _relay(model, request)
    bill = bill or _CASE.get()
    if not bill:  # the request belongs to no case
        bill = Bill()
        try:
            return complete(model, request, bill)
        finally:
            model.meter.end_case(bill)

    script = model.run_state.script
    if script and (scripted := script.reply_to(request, _first_cached(model, request))):
        return scripted, True
    if not model.reword:
        return _from_cache_or_server(model, request, bill)
    changed = reworded(request, model.reword)
    reply, cached = _from_cache_or_server(model, changed, bill)
    return replace(reply, asked=_written(model, changed, reply), reworded=changed != request), cached


def _from_cache_or_server(model: Model, request: Request | ClientRequest, bill: Bill) -> tuple[Reply, bool]:
    common_key, flight_key = _keys(model, request, bill)
    prefix = f"{model.run_state.section}/" if model.run_state.section else ""
    key = prefix + common_key
    bill.keys.append(key)

    reply, paid = _cached(model, key), False
    if not reply and model.run_state.dry_run:
        return _stand_in(model, request), False
    if not reply:
        with _one_flight(prefix + flight_key, model, bill) as flight:
            # An identical request may have been answered in the meantime.
            reply = flight.reply or _cached(model, key)
            if not reply:
                reply, paid = _ask(model, request, bill), True
            flight.reply = reply
            if not reply.unfinished:
                cache.keep(key, reply)
        if prefix and not reply.unfinished and _is_wanted(model, request, cache.find(common_key), reply):
            cache.keep(common_key, reply)
    if reply.timed_out_after:
        raise TimedOutError(reply.timed_out_after)
    return reply, not paid


def _cached(model: Model, key: str) -> Reply | None:
    """The cached reply, unless it met a limit that has since been raised, or fresh replies are wanted."""
    if model.fresh and not model.run_state.section:
        return None
    reply = cache.find(key)
    if reply and (0 < reply.ran_to < model.max_output or 0 < reply.timed_out_after < model.timeout):
        return None
    return reply


def _ask(model: Model, request: Request | ClientRequest, bill: Bill) -> Reply:
    try:
        reply = send(model, request, bill)
    except TimedOutError:  # kept like a reply, so that it is not paid for again
        return Reply(Message("assistant", ""), timed_out_after=model.timeout)
    if isinstance(request, Request) and reply.prompt_tokens and at_a_window(request, reply):
        return replace(reply, read_whole=_reads_more_than(reply.prompt_tokens, model, request, bill))
    return reply


def _reads_more_than(counted: int, model: Model, request: Request, bill: Bill) -> bool:
    """Test for a cut prompt: send a longer one, and see whether the server counts more tokens in it."""
    known = quirks_of(model).reads_more_than
    if counted not in known:
        longer = replace(request, messages=(*request.messages, Message("user", _A_FEW_MORE_WORDS)))
        try:
            reply = send(replace(model, max_output=SHORTEST_REPLY), longer, bill)
        except MobilityError:  # the first reply is paid for, and must still be kept
            return False
        known[counted] = (reply.prompt_tokens or 0) > counted + WINDOW_SLACK
    return known[counted]


def call_event(
    model: Model, request: Request | ClientRequest, reply: Reply, cached: bool, purpose: str
) -> ModelCalled:
    """A call as a trace records it. The length limit is left out, since it varies with the budget."""
    ours = isinstance(request, Request)
    return ModelCalled(
        purpose=purpose,
        prompt=reply.asked or _written(model, request, reply),
        reply=reply.raw,
        reasoning=reply.reasoning,
        prompt_tokens=reply.prompt_tokens,
        completion_tokens=reply.completion_tokens,
        seconds=reply.seconds,
        cached=cached,
        truncated=ours and was_truncated(request.text, reply),
        adapted=reply.dialect.changes(model.mode, model.sampling) if ours else "",
        cached_prompt_tokens=reply.cached_prompt_tokens,
        cache_write_tokens=reply.cache_write_tokens,
        model=model.name if isinstance(request, Request) else str(request.body.get("model", "")),
        served=reply.served,
        provider=reply.provider,
        fingerprint=reply.fingerprint,
        own_client=not ours,
        reworded=reply.reworded,
    )


def _written(model: Model, request: Request | ClientRequest, reply: Reply) -> str:
    if isinstance(request, ClientRequest):
        return request.text
    return json.dumps(write_request(model, request, reply.dialect), ensure_ascii=False)


def _first_cached(model: Model, request: Request | ClientRequest) -> Reply | None:
    return cache.find(_keys(model, request, Bill())[0])


def _keys(model: Model, request: Request | ClientRequest, bill: Bill) -> tuple[str, str]:
    """A request's key in the cache, and its key among the requests in flight.

    A client that repeats a request within a case wants another sample, unless its temperature is 0.
    """
    key = cache.key_of(model, request)
    temperature = request.body.get("temperature") if isinstance(request, ClientRequest) else 0
    if temperature == 0:
        return key, key
    with _LOCK:
        bill.repeats[key] += 1
        numbered = f"{key}#{bill.repeats[key]}"
    return numbered, numbered if temperature else key


@contextmanager
def _one_flight(key: str, model: Model, bill: Bill) -> Iterator[_Flight]:
    """Give an identical request's flight once it has its reply, or else a new one for the caller to fill."""
    mine = _Flight(bill)
    while True:
        with _LOCK:
            first = _FLIGHTS.setdefault(key, mine)
        if first is mine:
            break
        with model.meter.lending_turn(bill, first.bill):
            while not first.over.wait(0.1):
                if model.run_state.cancel.is_set():
                    raise CancelledError("Stopped before the model answered.")
        if first.reply:
            yield first
            return
    try:
        yield mine
    finally:
        with _LOCK:
            del _FLIGHTS[key]
        mine.over.set()


def _is_wanted(model: Model, request: Request | ClientRequest, common: Reply | None, reply: Reply) -> bool:
    """Whether a fresh run's reply should also go in the common cache. It never displaces a whole one."""

    def is_cut(each: Reply) -> bool:
        return each.cut_off or each.timed_out_after > 0 or was_truncated(request.text, each)

    return is_cut(common) and not is_cut(reply) if common else not model.run_state.repeat


def _stand_in(model: Model, request: Request | ClientRequest) -> Reply:
    """A dry run's reply. It calls each tool once and then the last function, which ends the exchange."""
    if isinstance(request, ClientRequest):  # what the user's code expects of a reply is unknown
        return Reply(Message("assistant", ""), prompt_tokens=request.tokens, completion_tokens=0)
    if not request.functions:
        return Reply(
            Message("assistant", _WORDS), prompt_tokens=request.tokens, completion_tokens=USUAL_REPLY_TOKENS
        )
    *tools, last = (function for function in request.functions if not function.used)
    chosen = (tools if model.run_state.dry_run == "together" else tools[:1]) or [last]
    calls = tuple(Call(f.name, json.dumps(_example(f.parameters, f.constrained))) for f in chosen)
    return Reply(
        Message("assistant", "", calls),
        prompt_tokens=request.tokens,
        completion_tokens=sum(count_tokens(call.name + call.arguments) + 10 for call in calls),
        dialect=quirks_of(model).dialect_for(model.mode, request.wants_schema),
    )


def _example(schema: Json, bounded: Json) -> Any:
    """A value that fits a JSON schema. A list holds what the schema lists, as far as `bounded` allows."""
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return schema["enum"][0]
    match schema.get("type"):
        case "object":
            bounds = bounded.get("properties", {})
            properties = schema.get("properties", {})
            return {name: _example(each, bounds.get(name, {})) for name, each in properties.items()}
        case "array" if "maxItems" in bounded:
            return schema.get("items", {}).get("enum", [])[: bounded["maxItems"]]
        case "array":
            return [_example(schema.get("items", {}), {})]
        case "integer" | "number":
            return schema.get("default", schema.get("minimum", 1))
        case "boolean":
            return True
    return _WORDS


def _relay(model: Model, request: Request) -> tuple[Reply, bool]:
    """Pass a request from a worker process to the host, which has the cache, the budget and the key."""
    from mobility.llm.transport import fetch

    settings = {name: getattr(model, name) for name in RELAYED_SETTINGS}
    body = RELAYED_REQUEST.dump_python((settings, request), mode="json")
    try:
        received = fetch(model, RELAY_PATH, body, _A_DAY)
    except RefusalError as refusal:
        if "case_lost" in refusal.code:
            raise ModelError(refusal.detail, transient="for_now" in refusal.code) from None
        raise EndpointError(refusal.detail) from None
    return RELAYED_REPLY.validate_json(received.text)
