"""From a request to a reply: the cache, the budget, retries, and learning how a server wants to be asked."""

import json
import random
import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from time import monotonic, sleep
from weakref import WeakValueDictionary

from mobility.errors import ModelError
from mobility.llm import cache
from mobility.llm.faults import EndpointError, RefusalError, another_dialect, raise_unless_passing
from mobility.llm.functions import Choices, Function, Json
from mobility.llm.messages import Call, Dialect, Message, Reply, Request
from mobility.llm.model import LONGEST_TIMEOUT, Model
from mobility.llm.tokens import count_tokens
from mobility.llm.wire import read_reply, write_request

ATTEMPTS = 4
ATTEMPTS_WHEN_RATE_LIMITED = 6
ATTEMPTS_WHEN_SILENT = 2
FIRST_BACKOFF = 0.5
SILENCES_OF_A_DEAD_SERVER = 6
QUEUE_PATIENCE = 4
MISSES_BEFORE_JSON = 3
USUAL_REPLY_TOKENS = 100

_LOCK = threading.Lock()
_ASKING: "WeakValueDictionary[str, threading.Lock]" = WeakValueDictionary()


@dataclass
class Server:
    """What this process has learnt about one model at one endpoint. A lost update only costs a request."""

    dialect: Dialect
    quiet_until: float = 0.0  # a Retry-After holds back every worker
    heard_at: float = 0.0
    slowest: float = 0.0  # seconds, of any reply
    silences: int = 0  # timeouts since it was last heard
    calls_tools: bool = False
    misses: int = 0


def server_of(model: Model) -> Server:
    with _LOCK:
        return _server(model.address, model.name, model.mode, model.effort)


@lru_cache(64)
def _server(address: str, name: str, mode: str, effort: str | None) -> Server:
    return Server(Dialect(actions="json_schema" if mode == "json" else "tools"))


def complete(model: Model, request: Request) -> tuple[Reply, bool]:
    """The reply, and whether it came from the cache."""
    key = cache.key_of(model, request)
    with _LOCK:
        turn = _ASKING.setdefault(key, threading.Lock())
    with turn:  # workers with the same request pay once, and go on from the same reply
        if not model.fresh and (found := cache.find(key)):
            return found, True
        if model.rehearsal:
            return _rehearse(model, request), False
        with model.meter.reserving(request.tokens + USUAL_REPLY_TOKENS, model.budget):
            reply = _send(model, request, server_of(model))
            received = reply.completion_tokens or count_tokens(reply.raw + reply.reasoning)
            model.meter.add((reply.prompt_tokens or request.tokens) + received)
        cache.keep(key, reply)
        return reply, False


def note_missing_call(model: Model) -> None:
    """Some servers drop `tools` without a word. A model that never calls one is given a schema instead."""
    server = server_of(model)
    server.misses += 1
    hopeless = server.misses >= MISSES_BEFORE_JSON and not server.calls_tools
    if hopeless and model.mode == "auto" and server.dialect.actions == "tools":
        server.dialect = replace(server.dialect, actions="json_schema")


def _send(model: Model, request: Request, server: Server) -> Reply:
    from mobility.llm.transport import TIMED_OUT

    attempts = silences = 0
    while True:
        sleep(max(server.quiet_until - monotonic(), 0))
        dialect, began = server.dialect, monotonic()
        try:
            reply = _attempt(_with_patience(model, server), request, dialect)
        except RefusalError as error:
            refusal = error
        else:
            server.silences, server.heard_at = 0, monotonic()
            server.slowest = max(server.slowest, reply.seconds)
            server.calls_tools |= bool(reply.message.calls)
            return reply
        if other := another_dialect(refusal, dialect, model):
            if server.dialect == dialect:
                server.dialect = other
            continue
        raise_unless_passing(refusal, model)
        silent = refusal.code == TIMED_OUT and server.heard_at < began
        attempts, silences = attempts + 1, silences + silent
        server.silences = server.silences + 1 if silent else 0
        if server.silences >= SILENCES_OF_A_DEAD_SERVER:
            server.silences = 0
            raise EndpointError(
                f"{model.address} has stopped answering ({refusal.detail}). Check the server. "
                "If it is only slow, use fewer workers or a longer timeout, then run again."
            )
        if refusal.wait is not None:
            server.quiet_until = max(server.quiet_until, monotonic() + refusal.wait)
        allowed = ATTEMPTS_WHEN_RATE_LIMITED if refusal.status == 429 else ATTEMPTS
        if attempts >= allowed or silences >= ATTEMPTS_WHEN_SILENT:
            problem = f"The endpoint failed {attempts} times, last with {refusal.quoted(model)}"
            raise ModelError(problem, transient=True)
        if refusal.wait is None:
            sleep(FIRST_BACKOFF * 2 ** (attempts - 1) * random.uniform(0.5, 1))


def _with_patience(model: Model, server: Server) -> Model:
    """A local server takes requests one by one, so with many workers most of a reply's time is queueing."""
    allowed = min(QUEUE_PATIENCE * server.slowest, QUEUE_PATIENCE * model.timeout, LONGEST_TIMEOUT)
    return replace(model, timeout=allowed) if allowed > model.timeout else model


def _attempt(model: Model, request: Request, dialect: Dialect) -> Reply:
    from mobility.llm.transport import post

    start = monotonic()
    body = post(model, dialect.api, write_request(model, request, dialect))
    try:
        return replace(read_reply(body, dialect), seconds=round(monotonic() - start, 3))
    except (LookupError, TypeError, AttributeError):
        raise RefusalError(0, f"a reply that is no completion: {json.dumps(body)}") from None


def _rehearse(model: Model, request: Request) -> Reply:
    """Call each tool once and then the last function, which ends the exchange."""
    *tools, last = (function for function in request.functions if not function.used_with)
    chosen = (tools if model.rehearsal == "together" else tools[:1]) or [last]
    calls = tuple(Call(function.name, json.dumps(_likely_arguments(function))) for function in chosen)
    received = sum(count_tokens(call.name + call.arguments) + 10 for call in calls)
    return Reply(
        Message("assistant", "", calls), "", request.tokens, received, dialect=server_of(model).dialect
    )


def _likely_arguments(function: Function) -> Json:
    return {
        each.name: each.offered[: each.most] if isinstance(each, Choices) else "(The model's words go here.)"
        for each in function.fields
    }
