"""Sending a request until it is answered: retries, and learning how a server wants to be asked."""

import json
import random
import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from time import monotonic

from mobility.core.errors import ModelError
from mobility.llm.credentials import redactor
from mobility.llm.faults import EndpointError, another_dialect, raise_unless_passing
from mobility.llm.functions import Json
from mobility.llm.json_values import with_texts
from mobility.llm.messages import Dialect, Message, Reply, Request
from mobility.llm.model import LONGEST_TIMEOUT, Model
from mobility.llm.refusals import TIMED_OUT, RefusalError
from mobility.llm.wire import read_reply, write_request

ATTEMPTS = 4
ATTEMPTS_WHEN_RATE_LIMITED = 6
ATTEMPTS_WHEN_SILENT = 2
MOST_TURNS_MISSED = 100
FIRST_BACKOFF = 0.5
SILENCES_OF_A_DEAD_SERVER = 6
QUEUE_PATIENCE = 4
MISSES_BEFORE_JSON = 3

_LOCK = threading.Lock()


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
        return _server(model.address, model.name, model.mode, model.effort, *model.sampling.items())


@lru_cache(64)
def _server(address: str, name: str, mode: str, *settings: object) -> Server:
    """A server may refuse one value of a setting and take another, so each is learnt apart."""
    return Server(Dialect.chosen(mode))


def note_missing_call(model: Model) -> None:
    """Some servers drop `tools` without a word. A model that never calls one is given a schema instead."""
    server = server_of(model)
    server.misses += 1
    hopeless = server.misses >= MISSES_BEFORE_JSON and not server.calls_tools
    if hopeless and model.mode == "auto" and server.dialect.actions == "tools":
        server.dialect = replace(server.dialect, actions="json_schema")


def send(model: Model, request: Request, see_through: bool = False) -> Reply:
    """Raises CancelledError once `model.stop` is set. With `see_through`, a reply in flight is awaited."""
    asker = replace(model) if see_through else model  # a copy has a stop of its own
    server, attempts, silences, turns_missed, asked_at = server_of(model), 0, 0, 0, monotonic()
    while True:
        while (quiet := server.quiet_until - monotonic()) > 0:  # another worker may lengthen it meanwhile
            _pause(model, quiet)
        model.raise_if_stopped()
        dialect, began = server.dialect, monotonic()
        try:
            reply = _attempt(asker, request, dialect, _patience(model, server))
        except RefusalError as error:
            refusal = error
        else:
            server.silences, server.heard_at = 0, monotonic()
            server.slowest = max(server.slowest, reply.seconds)
            if reply.message.calls and not server.calls_tools:
                server.calls_tools = True
                # With several workers, quick replies in prose can overtake the first call.
                if server.misses >= MISSES_BEFORE_JSON and dialect.actions == "tools":
                    server.dialect = replace(server.dialect, actions="tools")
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
            # The limit is letting others through, so this request has only to wait for its turn.
            if refusal.status == 429 and server.heard_at > asked_at and turns_missed < MOST_TURNS_MISSED:
                attempts, turns_missed, asked_at = 1, turns_missed + 1, monotonic()
        allowed = ATTEMPTS_WHEN_RATE_LIMITED if refusal.status == 429 else ATTEMPTS
        if attempts >= allowed or silences >= ATTEMPTS_WHEN_SILENT:
            problem = f"The endpoint failed {attempts} times, last with {refusal.quoted(model)}"
            raise ModelError(problem, transient=True)
        # Also where a wait was given, which may be 0.
        _pause(model, FIRST_BACKOFF * 2 ** (attempts - 1) * random.uniform(0.5, 1))


def _pause(model: Model, seconds: float) -> None:
    model.stop.wait(seconds)
    model.raise_if_stopped()


def _patience(model: Model, server: Server) -> float:
    """A local server takes requests one by one, so with many workers most of a reply's time is queueing."""
    allowed = min(QUEUE_PATIENCE * server.slowest, QUEUE_PATIENCE * model.timeout, LONGEST_TIMEOUT)
    return max(allowed, model.timeout)


def _attempt(model: Model, request: Request, dialect: Dialect, seconds: float) -> Reply:
    from mobility.llm.transport import post

    start, sent = monotonic(), write_request(model, request, dialect)
    hide = redactor(model, prompt=json.dumps(sent, ensure_ascii=False))
    try:
        reply = _completion(with_texts(post(model, dialect.api, sent, seconds), hide), dialect)
    except RefusalError as refusal:
        if refusal.written is None:
            raise
        reply = Reply(Message("assistant", hide(refusal.written)), dialect=dialect)
    return replace(reply, seconds=round(monotonic() - start, 3))


def _completion(body: Json, dialect: Dialect) -> Reply:
    try:
        return read_reply(body, dialect)
    except (LookupError, TypeError, AttributeError):
        raise RefusalError(0, f"a reply that is no completion: {json.dumps(body)}") from None
