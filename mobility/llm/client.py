"""From a request to a reply, by way of the cache and the budget."""

import json
import threading
from weakref import WeakValueDictionary

from mobility.llm import cache
from mobility.llm.attempts import send, server_of
from mobility.llm.functions import Choices, Function, Json
from mobility.llm.messages import Call, Message, Reply, Request
from mobility.llm.model import Model
from mobility.llm.tokens import count_tokens

USUAL_REPLY_TOKENS = 100

_LOCK = threading.Lock()
_ASKING: "WeakValueDictionary[str, threading.Lock]" = WeakValueDictionary()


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
            reply = send(model, request)
            received = reply.completion_tokens or count_tokens(reply.raw + reply.reasoning)
            model.meter.add((reply.prompt_tokens or request.tokens) + received)
        cache.keep(key, reply)
        return reply, False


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
