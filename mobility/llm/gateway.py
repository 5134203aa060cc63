"""A loopback server in front of the door, so that a method's own client goes through it too.

Each worker process has a `WorkerLine`: an unguessable address, which its environment names. A worker runs one
case at a time, so every request to that address belongs to that case. The real key stays in this process.
"""

import json
import os
import re
import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any, Self

from mobility.core.errors import CancelledError, MobilityError, ModelError
from mobility.core.wording import one_line
from mobility.llm.addresses import GATEWAY_SEGMENT, redactor
from mobility.llm.budget import Bill
from mobility.llm.chats import messages_of, text_of
from mobility.llm.door import (
    RELAY_PATH,
    RELAYED_REPLY,
    RELAYED_REQUEST,
    RELAYED_SETTINGS,
    call_event,
    complete,
    one_case,
)
from mobility.llm.errors import RefusalError
from mobility.llm.forking import with_amended_calls, without_skipped_tools
from mobility.llm.messages import CHAT, RESPONSES, Call, ClientRequest, HttpReply, Json, parsed
from mobility.llm.model import Model, RunState
from mobility.llm.repair import split_thinking
from mobility.tracing.events import Event, Evidence, ModelCalled, Noted, ToolCalled
from mobility.tracing.forks import Amendments

OWN_CLIENT = "own client"  # the purpose of such a call in a trace
LARGEST_REQUEST = 64_000_000
NO_KEY = "no-key-is-needed-here"
_PASSED_ON = (CHAT, RESPONSES, "completions", "embeddings")
_ADDRESS = re.compile(rf"/{GATEWAY_SEGMENT}/(?P<secret>\w+)(?:/v1)+/(?P<path>[\w/.-]+?)/?")
_NOT_PASSED_ON = re.compile(
    r"host|connection|keep-alive|expect|user-agent|(accept|content|proxy|x-stainless).*|authorization|.*api-key",
    re.IGNORECASE,
)
_LONGEST_SHOWN = 1200
_UNFORESEEN = "Nothing is sent during an estimate, so the method's own client got no reply."


@dataclass
class _Account:
    """Whom the requests to an address are charged to, and what went wrong with them."""

    model: Model | None
    emit: Callable[[Event], None]
    bill: Bill | None = None
    amendments: Amendments = field(default_factory=Amendments)
    awaited: tuple[Call, ...] = ()  # the latest reply's calls of tools, whose results the next request holds
    fault: MobilityError | None = None  # it must stop the run
    loss: ModelError | None = None  # it explains why the case failed, if the case does
    lock: threading.Lock = field(default_factory=threading.Lock)

    def reply_to(self, path: str, content: bytes | None, headers: dict[str, str]) -> HttpReply:
        """Answer a POST of this `content`, or a GET. An error comes back as the server sent it, if it did."""
        try:
            if self.fault:
                return _error(400, str(self.fault), "run_stopped")
            model = self.model or Model.unnamed()  # which raises, if the environment's address is wrong
            if content is None:
                return self._look_up(model, path)
            if path == RELAY_PATH:
                return self._relay(model, content)
            return self._pass_on(model, path, content, headers)
        except MobilityError as error:
            code = "run_stopped"
            if isinstance(error, ModelError):
                self.loss, code = error, "case_lost_for_now" if error.transient else "case_lost"
            else:
                self.fault = error
            refusal = error.__cause__
            if isinstance(refusal, RefusalError) and refusal.reply and path != RELAY_PATH:
                return _without_secrets(model, refusal.reply)
            return _error(400, str(error), code)

    def _relay(self, model: Model, content: bytes) -> HttpReply:
        """Answer a request that our own code makes in a worker. That code puts the call in the trace."""
        settings, request = RELAYED_REQUEST.validate_json(content)
        changed = {
            name: settings[name] for name in RELAYED_SETTINGS if settings[name] != getattr(model, name)
        }
        answer = complete(replace(model, **changed) if changed else model, request, self.bill)
        return HttpReply(200, RELAYED_REPLY.dump_json(answer).decode())

    def _pass_on(self, model: Model, path: str, content: bytes, headers: dict[str, str]) -> HttpReply:
        """Answer a request of the user's own client, and record it."""
        if path not in _PASSED_ON:
            return _error(404, f"Mobility Lab passes on only {', '.join(_PASSED_ON)} and models.")
        if not isinstance(body := parsed(content.decode(errors="replace")), dict):
            return _error(400, "The request is not a JSON object.")
        request = without_skipped_tools(ClientRequest(path, body, headers), self.amendments)
        self.record_tools(body)
        reply, cached = complete(model, request, self.bill)
        reply = with_amended_calls(request, reply, self.amendments)
        with self.lock:
            self.awaited = reply.message.calls
            self.emit(call_event(model, request, reply, cached, OWN_CLIENT))
            if reply.as_sent and not reply.message.calls:
                said = one_line(split_thinking(reply.message.text)[1], _LONGEST_SHOWN)
                self.emit(Noted("reply", Evidence((said or "The reply is empty.",)), by="model"))
        if not reply.as_sent:
            raise ModelError(_UNFORESEEN, transient=True)
        return reply.as_sent

    def record_tools(self, body: Json | None) -> None:
        """Make a step of each awaited call, with its result as the next request's `body` gives it."""
        with self.lock:
            calls, self.awaited = self.awaited, ()
            for call in calls:
                arguments = parsed(call.arguments)
                step = ToolCalled(
                    tool=call.name,
                    arguments=arguments if isinstance(arguments, dict) else {},
                    candidates_before=0,  # unknown here
                    candidates_after=0,
                    candidates=None,
                    evidence=Evidence((one_line(_result_of(call, body), _LONGEST_SHOWN),)),
                    by="model",
                    role="inspect",
                )
                self.emit(step)

    def _look_up(self, model: Model, path: str) -> HttpReply:
        """Answer a GET."""
        from mobility.llm.transport import fetch

        if not re.fullmatch(r"models(/.+)?|responses/\w+", path) or ".." in path:
            return _error(404, "Mobility Lab passes on a GET only for models, or for a stored response.")
        if model.run_state.dry_run:
            return HttpReply(200, json.dumps({"object": "list", "data": [{"id": model.name}]}))
        try:
            return _without_secrets(model, fetch(model, path, None, model.timeout))
        except RefusalError as refusal:
            return _without_secrets(model, refusal.reply or _error(502, refusal.quoted(model)))


class Gateway:
    """The server. It listens from its first `line` until the end of the `with` block.

    Args:
        model: The run's model. With None, requests go to the environment's endpoint.

    Attributes:
        outside_cases: The calls that were made in no case, such as during an import or a fit.
    """

    def __init__(self, model: Model | None = None) -> None:
        self.outside_cases: list[ModelCalled] = []
        self.outside = _Account(model, self._note_outside)
        self.accounts: dict[str, _Account] = {}  # by the secret in an address
        self._server: _Server | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._server:
            self._server.closed = True  # also to connections that are still open
            self._server.shutdown()
            self._server.server_close()

    def line(self) -> "WorkerLine":
        """A line for one worker process, which runs one case at a time."""
        with self._lock:
            if not self._server:
                self._server = _Server(self.accounts)
                threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return WorkerLine(self, f"http://127.0.0.1:{self._server.server_address[1]}")

    def _note_outside(self, event: Event) -> None:
        if isinstance(event, ModelCalled):
            self.outside_cases.append(event)

    def raise_fault(self) -> None:
        """Raise whatever must stop the run, if a request outside any case has met it."""
        outside = self.outside
        if outside.fault:
            raise outside.fault
        if outside.loss and outside.model and outside.model.run_state.dry_run:
            raise MobilityError(
                "This method asks a model while it is loaded or fitted, so its cost cannot be estimated. "
                "Nothing was sent. Set a budget instead."
            )


class WorkerLine:
    """One worker process's way to the model."""

    def __init__(self, gateway: Gateway, origin: str) -> None:
        self._gateway, self._secret = gateway, secrets.token_hex(16)
        self._address = f"{origin}/{GATEWAY_SEGMENT}/{self._secret}/v1"
        gateway.accounts[self._secret] = gateway.outside

    @property
    def environment(self) -> dict[str, str]:
        """The variables that lead any client in that process here, past any proxy and with no real key."""
        direct = os.getenv("no_proxy") or os.getenv("NO_PROXY") or "localhost"
        direct = direct if direct == "*" else f"{direct},127.0.0.1"
        return {
            "OPENAI_BASE_URL": self._address,
            "OPENAI_API_BASE": self._address,  # LangChain, LlamaIndex and LiteLLM read this one
            "OPENAI_API_KEY": NO_KEY,
            "OPENAI_CUSTOM_HEADERS": "",
            "NO_PROXY": direct,
            "no_proxy": direct,
        }

    def record_last_tools(self) -> None:
        """Make steps of the tools that the case's latest reply called, which no later request will report."""
        self._gateway.accounts[self._secret].record_tools(None)

    @contextmanager
    def case(
        self, model: Model | None, emit: Callable[[Event], None], amendments: Amendments | None = None
    ) -> Iterator[Model | None]:
        """Charge this line's requests to one case. Gives the model for the worker, which has no real key.

        A fault that must stop the run is raised when the block ends, whatever the user's client made of it.
        If the block fails after one of its requests did, that request's `ModelError` is raised instead.

        Args:
            model: The one that the method is handed, if any.
            emit: Called from another thread with each call and step of the user's own client.
            amendments: The tools to take out of that client's requests, and the arguments to set.
        """
        gateway = self._gateway
        charged = model or gateway.outside.model
        with one_case(charged) as bill:
            account = gateway.accounts[self._secret] = _Account(
                charged, emit, bill, amendments or Amendments()
            )
            try:
                yield model and replace(model, endpoint=self._address, key=NO_KEY, run_state=RunState())
            except Exception as error:
                if (cause := account.fault or account.loss) and not isinstance(error, CancelledError):
                    raise cause from None
                raise
            finally:
                gateway.accounts[self._secret] = gateway.outside
                with account.lock:
                    account.emit = lambda event: None  # a thread of the user's may outlast the case
        if account.fault:
            raise account.fault


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, accounts: dict[str, _Account]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.accounts = accounts
        self.closed = False

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would also look up this machine's name, which can be slow


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # the headers and the body go out together

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client may give up, and a worker may be ended
            super().handle()

    def do_GET(self) -> None:
        self._send(self._reply())

    def do_POST(self) -> None:
        self._send(self._reply())

    def _reply(self) -> HttpReply:
        found = _ADDRESS.fullmatch(self.path.partition("?")[0])
        account = self.server.accounts.get(found["secret"]) if found and not self.server.closed else None
        length = self.headers.get("Content-Length", "0" if self.command == "GET" else "")
        if not found or not account:
            self.close_connection = True
            return _error(404, "There is nothing at this address.")
        if not length.isdecimal() or int(length) > LARGEST_REQUEST:
            self.close_connection = True
            return _error(413, f"A request needs a Content-Length of at most {LARGEST_REQUEST:,} bytes.")
        content = self.rfile.read(int(length))
        headers = {name: value for name, value in self.headers.items() if not _NOT_PASSED_ON.fullmatch(name)}
        return account.reply_to(found["path"], content if self.command == "POST" else None, headers)

    def _send(self, reply: HttpReply) -> None:
        content = reply.text.encode(errors="replace")
        self.send_response_only(reply.status)
        self.send_header("Content-Type", reply.content_type)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("X-Should-Retry", "false")  # the door has done that
        if self.close_connection:  # or the client would send its next request down it
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)
        self.wfile.flush()

    def log_message(self, *_: Any) -> None:
        """Say nothing, since each address is a secret."""


def _result_of(call: Call, body: Json | None) -> str:
    """A tool's result. Some libraries give it as the user's words, and not as a tool's."""
    with suppress(LookupError, TypeError, AttributeError):
        messages = messages_of(body or {})
        results = [each for each in messages if each.get("tool_call_id") == call.id] or messages[-1:]
        if results[-1]["role"] in ("tool", "user"):
            return text_of(results[-1]["content"])
    return "No result was sent to the model."


def _error(status: int, message: str, code: str | None = None) -> HttpReply:
    return HttpReply(status, json.dumps({"error": {"message": message, "code": code}}))


def _without_secrets(model: Model, reply: HttpReply) -> HttpReply:
    return replace(reply, text=redactor(model.endpoint, model.key)(reply.text))
