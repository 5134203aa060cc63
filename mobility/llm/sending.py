"""Sending a request until it is answered: its length limit, retries, waiting, and how a server wants it."""

import json
import logging
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache
from time import monotonic, sleep
from typing import NoReturn

from mobility.core.errors import CancelledError, ModelError
from mobility.llm.addresses import redactor
from mobility.llm.budget import Bill
from mobility.llm.errors import (
    LONGEST_WAIT,
    EndpointError,
    RefusalError,
    another_dialect,
    lasting_fault,
    with_another_limit,
)
from mobility.llm.messages import CHAT, RESPONSES, ClientRequest, Dialect, Json, Message, Reply, Request
from mobility.llm.model import LONGEST_TIMEOUT, Model
from mobility.llm.wire import read_for_a_client, read_reply, with_limit, write_request

ATTEMPTS = 4
ATTEMPTS_THAT_TIME_OUT = 2
FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 15
FIRST_RATE_LIMIT = 130  # seconds to wait on a server that has only ever sent 429: two of its minutes
REMEMBERED = 3600  # seconds for which a server counts as one that has answered
QUEUE_PATIENCE = 4
MISSES_FOR_A_CALL = 3
SHORTEST_REPLY = 16

_LOCK = threading.Lock()
_LOG = logging.getLogger("mobility")


class TimedOutError(ModelError):
    """A request timed out although the server answers others, as happens when a model loops."""

    def __init__(self, seconds: float) -> None:
        super().__init__(
            f"The model gave no reply within {seconds:g} seconds, twice, although its server was answering. "
            "It may be repeating itself. Lower the longest reply, or raise the timeout."
        )


@dataclass
class Health:
    """How an endpoint has been answering this process. A lost update only costs a request."""

    heard_at: float = -REMEMBERED
    slowest: float = 0.0  # seconds, of any reply
    quiet_until: float = 0.0  # a Retry-After holds back every worker
    notice: str = ""  # why requests are waiting, if any are
    waiting: int = 0
    logged_at: float = -REMEMBERED

    @property
    def has_answered(self) -> bool:
        return monotonic() - self.heard_at < REMEMBERED


@dataclass
class Quirks:
    """How one model at one endpoint wants to be asked."""

    dialect: Dialect  # its `actions` are for when native tools are not used
    refuses_tools: bool = False
    calls: int = 0
    misses: int = 0
    reads_more_than: dict[int, bool] = field(default_factory=dict)  # for each round count that was tested

    def dialect_for(self, mode: str, wants_schema: bool) -> Dialect:
        """The dialect for a request. In auto, a model that has slipped or seldom calls gets a schema."""
        seldom_calls = self.misses >= MISSES_FOR_A_CALL * (self.calls + 1)
        native = mode == "tools" or (
            mode == "auto" and not (self.refuses_tools or wants_schema or seldom_calls)
        )
        return replace(self.dialect, actions="tools") if native else self.dialect


def health_of(model: Model) -> Health:
    with _LOCK:
        return _health(model.address)


def quirks_of(model: Model, name: str = "") -> Quirks:
    with _LOCK:
        return _quirks(model.address, name or model.name, model.mode, model.effort, *model.sampling.items())


@lru_cache(64)
def _health(address: str) -> Health:
    return Health()


@lru_cache(64)
def _quirks(address: str, name: str, *settings: object) -> Quirks:
    # A server may refuse one value of a setting and take another, so each is learnt apart.
    return Quirks(Dialect(actions="json_schema"))


def waiting_notice(model: Model) -> str:
    """Why requests to this model are waiting, for the user. It is empty if none is."""
    health = health_of(model)
    return health.notice if health.waiting else ""


def send(model: Model, request: Request | ClientRequest, bill: Bill) -> Reply:
    """Send a request until it is answered. An error that follows from a refusal has that as its cause."""
    return _Sending(model, request, bill).until_answered()


class _Sending:
    """One request on its way."""

    def __init__(self, model: Model, request: Request | ClientRequest, bill: Bill) -> None:
        self.model, self.request, self.bill = model, request, bill
        self.name = model.name if isinstance(request, Request) else str(request.body.get("model"))
        self.health, self.quirks = health_of(model), quirks_of(model, self.name)
        self.dialect = self.quirks.dialect
        if isinstance(request, Request):
            if request.missed_call:
                self.quirks.misses += 1
            self.dialect = self.quirks.dialect_for(model.mode, request.wants_schema)
        self.limit = 0  # as last sent
        self.too_long_for_the_limit = False
        self.failures = self.timeouts = self.waits = 0
        self.waiting_since = 0.0

    def until_answered(self) -> Reply:
        first = self.dialect
        while True:
            while (quiet := self.health.quiet_until - monotonic()) > 0:  # another worker may lengthen it
                pause(self.model, quiet)
            self.model.run_state.raise_if_stopped()
            began = monotonic()
            try:
                reply = self._attempt()
            except RefusalError as refusal:
                if not self._adapt(refusal):
                    self._wait_or_give_up(refusal, began)
                continue
            self.health.heard_at = monotonic()
            self.health.slowest = max(self.health.slowest, reply.seconds)
            self._learn(first, reply)
            return reply

    def _attempt(self) -> Reply:
        """Send it once, and count what that cost."""
        meter, request = self.model.meter, self.request
        own_limit, choices = None, 1
        if isinstance(request, ClientRequest):
            own_limit, choices = request.own_limit, request.choices
        wanted = min(self.model.max_output, self.dialect.highest_limit or self.model.max_output)
        if own_limit:
            wanted = own_limit[1]
        raise_if_stopped = self.model.run_state.raise_if_stopped
        with meter.reserving(self.bill, request.tokens, wanted * choices, raise_if_stopped) as allowed:
            self.limit = max(allowed // choices, 1)
            try:
                reply = self._exchange()
            except (RefusalError, CancelledError) as error:
                # The server may have gone on writing, and billing, after we stopped listening.
                if isinstance(error, CancelledError) or (
                    error.kind in ("timed out", "endless") and not error.status
                ):
                    meter.add(self.bill, request.tokens, allowed, whole=False)
                raise
            meter.add(
                self.bill,
                reply.prompt_tokens or request.tokens,
                (reply.completion_tokens or allowed) if reply.unfinished else reply.output_tokens,
                cached=reply.cached_prompt_tokens,
                written=reply.cache_write_tokens,
                whole=not (reply.cut_off or reply.unfinished),
            )
        if reply.cut_off and self.limit < wanted:
            raise meter.cut_short()
        ran_on = reply.cut_off and not own_limit and reply.output_tokens > wanted / 2
        return replace(reply, ran_to=self.model.max_output) if ran_on else reply

    def _exchange(self) -> Reply:
        from mobility.llm.transport import fetch

        model, request, dialect = self.model, self.request, self.dialect
        path, body = self._written(request)
        hide = redactor(model.endpoint, model.key, prompt=json.dumps(body, ensure_ascii=False))
        headers = request.headers if isinstance(request, ClientRequest) else {}
        began = monotonic()
        try:
            received = fetch(
                model, path, with_limit(path, body, dialect, self.limit), self._patience(), headers
            )
            read = read_for_a_client if isinstance(request, ClientRequest) else read_reply
            reply = read(received, path, hide)
        except RefusalError as refusal:
            if refusal.written is None or isinstance(request, ClientRequest):
                raise
            reply = Reply(Message("assistant", hide(refusal.written)))
        return replace(reply, dialect=dialect, seconds=round(monotonic() - began, 3))

    def _written(self, request: Request | ClientRequest) -> tuple[str, Json]:
        if isinstance(request, ClientRequest):
            return request.path, request.body
        path = CHAT if self.dialect.api == "chat" else RESPONSES
        return path, write_request(self.model, request, self.dialect)

    def _patience(self) -> float:
        """Seconds to wait for a reply. On a local server they include a queue, so a slow one gets longer."""
        allowed = QUEUE_PATIENCE * min(self.health.slowest, self.model.timeout)
        return max(min(allowed, LONGEST_TIMEOUT), self.model.timeout)

    def _adapt(self, refusal: RefusalError) -> bool:
        """Change how the request is written, if the server objected to that. A client's gets only a limit."""
        request, other = self.request, None
        if isinstance(request, Request) or (request.path in (CHAT, RESPONSES) and not request.own_limit):
            other = with_another_limit(refusal, self.dialect, self.limit)
            self.too_long_for_the_limit |= bool(other) and refusal.is_too_long
        if isinstance(request, Request):
            other = other or another_dialect(refusal, self.dialect, self.model)
        self.dialect = other or self.dialect
        return other is not None

    def _learn(self, first: Dialect, reply: Reply) -> None:
        """Remember the dialect that worked, so that later requests start with it."""
        quirks, learnt = self.quirks, self.dialect
        if reply.message.calls:
            quirks.calls += 1
        if learnt == first:
            return
        quirks.refuses_tools |= first.actions == "tools" and learnt.actions != "tools"
        if learnt.actions == "tools":
            learnt = replace(learnt, actions=quirks.dialect.actions)
        if self.too_long_for_the_limit:  # a shorter prompt leaves more room
            learnt = replace(learnt, limit_field=first.limit_field, highest_limit=first.highest_limit)
        quirks.dialect = learnt

    def _wait_or_give_up(self, refusal: RefusalError, began: float) -> None:
        """Wait until it is time to try again, or raise if another try is no use."""
        model, health = self.model, self.health
        if fault := lasting_fault(refusal, model, self.name):
            raise fault from refusal
        if refusal.wait is not None:
            health.quiet_until = max(health.quiet_until, monotonic() + refusal.wait)
        if refusal.status == 429:
            self._wait_once(refusal)
            return
        if refusal.kind == "unreachable" and not health.has_answered:
            self._stop(refusal)
        timed_out = refusal.kind == "timed out"
        if health.heard_at < began and (timed_out or (refusal.is_outage and health.has_answered)):
            self._wait_until_alive()
        if timed_out:
            self.timeouts += 1
        else:
            self.failures += 1
        if self.timeouts >= ATTEMPTS_THAT_TIME_OUT:
            raise TimedOutError(model.timeout)
        if self.failures >= ATTEMPTS:
            problem = f"The endpoint failed {ATTEMPTS} times, last with {refusal.quoted(model)}"
            raise ModelError(problem, transient=True) from refusal
        pause(model, _backoff(self.failures))

    def _wait_until_alive(self) -> None:
        """Greet the server until it responds. That tells a server that is down from a request that is bad."""
        from mobility.llm.transport import fetch

        greeting = [{"role": "user", "content": "Say OK."}]
        body = with_limit(CHAT, {"model": self.name, "messages": greeting}, self.dialect, SHORTEST_REPLY)
        began, silence = monotonic(), None
        while self.health.heard_at < began:
            self.model.run_state.raise_if_stopped()
            try:
                with self._saying_so(silence) if silence else nullcontext():
                    fetch(self.model, CHAT, body, self.model.timeout)
            except RefusalError as refusal:
                if not refusal.is_outage and refusal.kind != "timed out":
                    return
                if not self.health.has_answered:
                    self._stop(refusal)
                self._wait_once(silence := refusal)
            else:
                self.model.meter.add(self.bill, SHORTEST_REPLY, SHORTEST_REPLY)
                self.health.heard_at = monotonic()

    def _wait_once(self, refusal: RefusalError) -> None:
        """Pause, or stop the run if the server has let no request through for too long."""
        began = monotonic()
        if self.health.heard_at > self.waiting_since or not self.waits:
            self.waiting_since = began
        if began - self.waiting_since > (LONGEST_WAIT if self.health.has_answered else FIRST_RATE_LIMIT):
            self._stop(refusal)
        self.waits += 1
        with self._saying_so(refusal):
            pause(self.model, max(_backoff(self.waits), refusal.wait or 0))
        self.bill.waited += monotonic() - began

    @contextmanager
    def _saying_so(self, refusal: RefusalError) -> Iterator[None]:
        """Tell the user, in the log and on the page, why requests are waiting."""
        health = self.health
        cause = "is limiting requests" if refusal.status == 429 else "is not answering"
        notice = f"{self.model.address} {cause} ({refusal.quoted(self.model)}). Waiting up to ten minutes"
        with _LOCK:
            if refusal.status != 429 and health.logged_at <= health.heard_at:  # once for each outage
                health.logged_at = monotonic()
                _LOG.warning("%s.", notice)
            health.notice = notice
            health.waiting += 1
        try:
            yield
        finally:
            with _LOCK:
                health.waiting -= 1

    def _stop(self, refusal: RefusalError) -> NoReturn:
        """Stop the run, because waiting for the server has not helped."""
        where, said = self.model.address, refusal.quoted(self.model)
        if refusal.status == 429:
            message = f"{where} lets no request through ({said}). Check its rate limit, then run again."
        elif self.health.has_answered:
            message = f"{where} has stopped answering ({said}), for ten minutes. Fix it, then run again."
        elif refusal.kind == "timed out":
            message = (
                f"{where} is not answering ({said}). Check the server. "
                "If it is only slow, use fewer workers or a longer timeout, then run again."
            )
        else:
            message = (
                f"Could not connect to {where} ({said}). "
                "Start the server, or correct the address (OPENAI_BASE_URL), then run again."
            )
        self.health.heard_at = -REMEMBERED  # the next try fails at once
        raise EndpointError(message) from refusal


def pause(model: Model, seconds: float) -> None:
    """Sleep, unless the work is stopped meanwhile."""
    end = monotonic() + seconds
    while (left := end - monotonic()) > 0:
        model.run_state.raise_if_stopped()
        sleep(min(left, 0.1))


def _backoff(failures: int) -> float:
    return min(FIRST_BACKOFF * 2 ** min(failures - 1, 30), LONGEST_BACKOFF) * random.uniform(0.5, 1)
