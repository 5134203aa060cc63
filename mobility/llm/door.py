"""The one door for every model call: a request goes in, and a reply comes from the cache or the server."""

import json
import threading
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from mobility.core.errors import CancelledError, ModelError
from mobility.llm import cache
from mobility.llm.addresses import is_gateway
from mobility.llm.budget import USUAL_REPLY_TOKENS, Bill
from mobility.llm.errors import EndpointError, RefusalError
from mobility.llm.forking import reworded
from mobility.llm.messages import (
    Call,
    ClientRequest,
    Json,
    Message,
    Reply,
    Request,
    count_tokens,
    was_truncated,
)
from mobility.llm.model import Model
from mobility.llm.sending import TimedOutError, habits_of, send
from mobility.llm.wire import write_request
from mobility.tracing.events import ModelCalled

RELAY_PATH = "mobility/complete"  # where the gateway takes our own requests from a worker process
# A method may ask with a copy of its model in which these differ.
RELAYED_SETTINGS = ("name", "mode", "effort", "temperature", "seed", "extra_body", "max_output")
RELAYED_REQUEST, RELAYED_REPLY = TypeAdapter(tuple[Json, Request]), TypeAdapter(tuple[Reply, bool])
_WORDS = "(The model's words go here.)"
_A_DAY = 86_400  # the host decides how long to wait

_LOCK = threading.Lock()
_IN_FLIGHT: dict[str, "Future[Reply | None]"] = {}
_CASE: ContextVar[Bill | None] = ContextVar("case", default=None)


@contextmanager
def one_case(model: Model | None) -> Iterator[Bill]:
    """Put the requests that this thread makes meanwhile on one bill, unless it already has one."""
    if bill := _CASE.get():
        yield bill
        return
    token = _CASE.set(bill := Bill())
    try:
        yield bill
    finally:
        _CASE.reset(token)
        bill.ended = True
        if model:
            model.meter.release(bill)


def complete(model: Model, request: Request | ClientRequest, bill: Bill | None = None) -> tuple[Reply, bool]:
    """The reply, and whether it came from the cache.

    Raises `ModelError` if only this case is lost, and another `MobilityError` if the run must stop.
    """
    session = model.session
    if isinstance(request, Request) and is_gateway(model.endpoint):
        return _relay(model, request)
    if bill is None:
        with one_case(model) as bill:
            return complete(model, request, bill)

    if session.script and (scripted := session.script.reply_to(request, _first_cached(model, request))):
        return scripted, True
    if not model.reword:
        return _from_cache_or_server(model, request, bill)
    request = reworded(request, model.reword)
    reply, cached = _from_cache_or_server(model, request, bill)
    return replace(reply, asked=_written(model, request, reply)), cached


def _from_cache_or_server(model: Model, request: Request | ClientRequest, bill: Bill) -> tuple[Reply, bool]:
    session = model.session
    common_key, flight = _keys(model, request, bill)
    prefix = f"{session.section}/" if session.section else ""
    key = prefix + common_key
    bill.keys.append(key)

    def cached() -> Reply | None:
        found = cache.find(key) if session.section or not model.fresh else None
        return found if found and _still_holds(found, model) else None

    def ask() -> Reply:
        try:
            return send(model, request, bill)
        except TimedOutError:  # kept like a reply, so that it is not paid for again
            return Reply(Message("assistant", ""), timed_out_after=model.timeout)

    if reply := cached():
        paid = False
    elif session.dry_run:
        return _stand_in(model, request), False
    else:
        with _first_to_ask(prefix + flight, model, bill) as shared:
            reply = shared.result() if shared.done() else cached()
            paid = reply is None
            reply = reply or ask()
            if not reply.unfinished:
                cache.keep(key, reply)
            if not shared.done():
                shared.set_result(reply)
        if prefix and not reply.unfinished and _is_wanted(model, request, cache.find(common_key), reply):
            cache.keep(common_key, reply)
    if reply.timed_out_after:
        raise TimedOutError(reply.timed_out_after)
    return reply, not paid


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
        truncated=ours and was_truncated(request.text, reply.prompt_tokens),
        adapted=reply.dialect.changes(model.mode, model.sampling) if ours else "",
        cached_prompt_tokens=reply.cached_prompt_tokens,
        cache_write_tokens=reply.cache_write_tokens,
        model=model.name if isinstance(request, Request) else str(request.body.get("model", "")),
        served=reply.served,
        provider=reply.provider,
        fingerprint=reply.fingerprint,
        own_client=not ours,
    )


def _written(model: Model, request: Request | ClientRequest, reply: Reply) -> str:
    if isinstance(request, ClientRequest):
        return request.text
    return json.dumps(write_request(model, request, reply.dialect), ensure_ascii=False)


def _first_cached(model: Model, request: Request | ClientRequest) -> Reply | None:
    return cache.find(_keys(model, request, Bill())[0])


def _keys(model: Model, request: Request | ClientRequest, bill: Bill) -> tuple[str, str]:
    """Where the reply is cached, and what it shares with the requests that need not be sent beside it.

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


def _still_holds(reply: Reply, model: Model) -> bool:
    """Whether a cached reply stands. One that met a limit is asked for again once that limit is raised."""
    return not (0 < reply.ran_to < model.max_output or 0 < reply.timed_out_after < model.timeout)


@contextmanager
def _first_to_ask(flight: str, model: Model, bill: Bill) -> Iterator["Future[Reply | None]"]:
    """Give the reply to an identical request in flight, or else a future for the caller to fill."""
    mine: Future[Reply | None] = Future()
    while True:
        with _LOCK:
            first = _IN_FLIGHT.setdefault(flight, mine)
        if first is mine:
            break
        model.meter.release(bill)  # the other request may be waiting for this case to spend
        while not wait([first], 0.1).done:
            if model.session.cancel.is_set():
                raise CancelledError("Stopped before the model answered.")
        if first.result():
            yield first
            return
    try:
        yield mine
    finally:
        with _LOCK:
            del _IN_FLIGHT[flight]
        if not mine.done():
            mine.set_result(None)  # it failed, so whoever waits asks for themselves


def _is_wanted(model: Model, request: Request | ClientRequest, common: Reply | None, reply: Reply) -> bool:
    """Whether a fresh run's reply should be everybody's too. It never displaces a whole one."""

    def is_cut(each: Reply) -> bool:
        return each.cut_off or each.timed_out_after > 0 or was_truncated(request.text, each.prompt_tokens)

    return is_cut(common) and not is_cut(reply) if common else not model.session.repeat


def _stand_in(model: Model, request: Request | ClientRequest) -> Reply:
    """A dry run's reply. It calls each tool once and then the last function, which ends the exchange."""
    if isinstance(request, ClientRequest):  # what the user's code expects of a reply is unknown
        return Reply(Message("assistant", ""), prompt_tokens=request.tokens, completion_tokens=0)
    if not request.functions:
        return Reply(
            Message("assistant", _WORDS), prompt_tokens=request.tokens, completion_tokens=USUAL_REPLY_TOKENS
        )
    *tools, last = (function for function in request.functions if not function.used)
    chosen = (tools if model.session.dry_run == "together" else tools[:1]) or [last]
    calls = tuple(Call(f.name, json.dumps(_example(f.parameters, f.constrained))) for f in chosen)
    return Reply(
        Message("assistant", "", calls),
        prompt_tokens=request.tokens,
        completion_tokens=sum(count_tokens(call.name + call.arguments) + 10 for call in calls),
        dialect=habits_of(model).dialect_for(model.mode, request.wants_schema),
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
    """From a worker process, go through the host's door."""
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
