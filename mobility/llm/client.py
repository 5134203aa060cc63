"""From a request to a reply, by way of the cache and the budget."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple
from weakref import WeakValueDictionary

from mobility.llm import cache
from mobility.llm.attempts import send, server_of
from mobility.llm.budget import Bill
from mobility.llm.functions import Choices, Function, Json
from mobility.llm.messages import Call, Message, Reply, Request
from mobility.llm.model import Model
from mobility.llm.tokens import count_tokens, was_truncated

_LOCK = threading.Lock()
_ASKING: "WeakValueDictionary[str, threading.Lock]" = WeakValueDictionary()


class Receipts(NamedTuple):
    """What one case has cost, and where its replies are cached."""

    bill: Bill
    keys: list[str]


_CASE: ContextVar[Receipts | None] = ContextVar("case", default=None)


@contextmanager
def one_case(model: Model) -> Iterator[Receipts]:
    """The requests that this thread makes meanwhile belong together."""
    with model.meter.case() as bill:
        token = _CASE.set(receipts := Receipts(bill, []))
        try:
            yield receipts
        finally:
            _CASE.reset(token)


def complete(model: Model, request: Request) -> tuple[Reply, bool]:
    """The reply, and whether it came from the cache."""
    key, in_batch = cache.key_of(model, request), _CASE.get()
    reusable = bool(model.section) or not model.fresh
    own_key = f"{model.section}/{key}" if model.section else key
    with nullcontext(in_batch) if in_batch else one_case(model) as (bill, keys):
        keys.append(own_key)
        if reusable and (found := cache.find(own_key)):
            return found, True
        if model.dry_run:
            return _dry_run(model, request), False
        with _LOCK:
            turn = _ASKING.setdefault(own_key, threading.Lock())
        # Workers with the same request pay once, and go on from the same reply.
        with model.meter.reserving(bill, request.tokens, model.stop), turn:
            if reusable and (found := cache.find(own_key)):
                return found, True
            reply = send(model, request, see_through=bool(in_batch))
            received = reply.completion_tokens or count_tokens(reply.raw + reply.reasoning)
            model.meter.add(bill, reply.prompt_tokens or request.tokens, received, reply.cached_prompt_tokens)
            cache.keep(own_key, reply)
        if model.section and _is_wanted(model, request, cache.find(key), reply):
            cache.keep(key, reply)
        return reply, False


def _is_wanted(model: Model, request: Request, common: Reply | None, reply: Reply) -> bool:
    """Whether a fresh run's reply should be everybody's too. It never displaces a whole one."""

    def is_cut(each: Reply) -> bool:
        return each.cut_off or was_truncated(request.text, each.prompt_tokens)

    return is_cut(common) and not is_cut(reply) if common else not model.repeat


def _dry_run(model: Model, request: Request) -> Reply:
    """Call each tool once and then the last function, which ends the exchange."""
    *tools, last = (function for function in request.functions if not function.used_with)
    chosen = (tools if model.dry_run == "together" else tools[:1]) or [last]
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
