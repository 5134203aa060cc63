"""A scripted OpenAI-compatible server on loopback.

    with endpoint(delay=0.2) as server:
        model = server.model()              # or pass `server.env` to a command, with --model scripted

A script is a function from a request's body to a reply: `calls(...)`, `says(...)` or an `Http`.
"""

import json
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mobility.llm import Model


@dataclass
class Http:
    """A reply exactly as given. A body of None drops the connection, and a list is sent a piece at a time.

    An iterator of bytes is sent for as long as it lasts. With a status of None, it is all that is sent.
    """

    status: int | None
    body: object
    headers: dict = field(default_factory=dict)


def error(status, message, code=None, **headers):
    named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Http(status, {"error": {"message": message, "code": code}}, named)


def says(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def calls(*pairs, **fields):
    """`calls(("answer", {...}), "finish")`. Arguments given as text are sent as they are."""
    made = []
    for name, arguments in ((pair, {}) if isinstance(pair, str) else pair for pair in pairs):
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        function = {"name": name, "arguments": written}
        made.append({"id": f"call_{uuid.uuid4().hex[:8]}", "type": "function", "function": function})
    return says(None, tool_calls=made) | fields


def completion(message, finish_reason="stop", **fields):
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}], **fields}


def offered(body):
    """The schema of each function in a request, by name."""
    functions = (tool.get("function", tool) for tool in body.get("tools", ()))
    return {function["name"]: function["parameters"] for function in functions}


def called(body):
    made = (
        call["function"] for message in body.get("messages", ()) for call in message.get("tool_calls", ())
    )
    return [call["name"] for call in (*made, *(item for item in body.get("input", ()) if "name" in item))]


def filled(schema):
    """The plainest value that a schema allows, with every listed value in a list."""
    if "anyOf" in schema:
        return filled(schema["anyOf"][0])
    if schema["type"] == "object":
        return {name: filled(each) for name, each in schema["properties"].items()}
    if schema["type"] == "array":
        return schema["items"].get("enum", [])[: schema.get("maxItems") if schema.get("minItems", 1) else 0]
    if schema["type"] in ("number", "integer"):
        return 20
    return schema["enum"][0] if "enum" in schema else "It fits the person's habits at this hour."


def well_behaved(body, together=False, tools=None):
    """Knows only the schemas. Calls each tool, or the first few, and then the last function on offer."""
    if not offered(body) and "response_format" not in body:
        return says("OK")
    if not offered(body):
        return says(json.dumps(filled(body["response_format"]["json_schema"]["schema"])))
    *evidence, last = offered(body)
    waiting = [name for name in evidence[:tools] if name not in called(body)]
    names = (waiting if together else waiting[:1]) or [last]
    return calls(*((name, filled(offered(body)[name])) for name in names))


def in_order(*replies, then=well_behaved):
    """Give these replies, or run these scripts, one to a request."""
    waiting = list(replies)

    def script(body):
        reply = waiting.pop(0) if waiting else then
        return reply(body) if callable(reply) else reply

    return script


def unless_greeted(script):
    """A server that runs the script, but answers at once the greeting that tells whether it is alive."""
    return lambda body: says("OK") if body["messages"][0]["content"] == "Say OK." else script(body)


def as_bytes(piece):
    if isinstance(piece, bytes):
        return piece
    return (piece if isinstance(piece, str) else json.dumps(piece)).encode()


def slowly(pieces):
    for position, piece in enumerate(pieces):
        time.sleep(0.05 * bool(position))
        yield piece


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, script, delay):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.delay = script, delay
        self.requests, self.headers, self.paths = [], [], []
        # Clients remember what they learn about an address, and ports are reused.
        self.url = f"http://127.0.0.1:{self.server_port}/{uuid.uuid4().hex[:6]}/v1"
        self.env = {"OPENAI_BASE_URL": self.url}

    def model(self, name="scripted", **options):
        return Model(name, self.url, **options)

    def handle_error(self, request, client_address):
        """A client that gave up waiting is no fault of the script's."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        self.reply(Http(200, {"data": [{"id": "scripted"}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        self.server.paths.append(self.path)
        time.sleep(self.server.delay)
        reply = self.server.script(body)
        if not isinstance(reply, Http):
            usage = {"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": len(str(reply)) // 8}
            reply = Http(200, completion(reply, usage=usage))
        self.reply(reply)

    def reply(self, reply):
        if reply.body is None:
            self.close_connection = True
            return
        pieces, headers = reply.body, {"Content-Type": "application/json"}
        if isinstance(pieces, Iterator):
            self.close_connection = True
        else:
            whole = [as_bytes(piece) for piece in (pieces if isinstance(pieces, list) else [pieces])]
            pieces, headers["Content-Length"] = slowly(whole), str(sum(map(len, whole)))
        if reply.status:
            self.send_response(reply.status)
            for name, value in (headers | reply.headers).items():
                self.send_header(name, value)
            self.end_headers()
        for piece in pieces:
            self.wfile.write(piece)

    def log_message(self, *arguments):
        pass


@contextmanager
def endpoint(script=well_behaved, delay=0.0):
    """A running server. `requests` holds every body, and `script` and `delay` can be changed."""
    with Server(script, delay) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def streamed(message, **fields):
    """A message as server-sent events, a few characters at a time."""

    def pieces(text):
        return [text[start : start + 4] for start in range(0, len(text), 4)]

    deltas = [{"content": piece} for piece in pieces(message["content"] or "")]
    for index, call in enumerate(message.get("tool_calls", ())):
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        )
        for piece in pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], **fields})
    text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return Http(200, text, {"Content-Type": "text/event-stream"})
