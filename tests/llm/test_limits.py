"""Whatever a server does, a request ends: at its deadline, at the size allowed, or when it is stopped."""

import copy
import gzip
import json
import pickle
import subprocess
import sys
import threading
import zlib
from itertools import chain, repeat

import pytest

from mobility.core.errors import CancelledError
from mobility.llm import EndpointError
from mobility.tracing.events import Failed
from tests.llm.helpers import answer, by_the_model, direct, run
from tests.support.endpoint import Http, calls, completion, error, in_order, slowly, unless_greeted

GZIP = {"Content-Encoding": "gzip"}
MEGABYTE = b" " * 2**20


def packed(pieces):
    packer = zlib.compressobj(1, wbits=31)
    for piece in pieces:
        yield packer.compress(piece) + packer.flush(zlib.Z_SYNC_FLUSH)


def watched(pieces, closed):
    try:
        yield from pieces
    finally:
        closed.set()


TRICKLES = {
    "reply": lambda: Http(200, slowly(repeat(b" "))),
    "error": lambda: Http(500, slowly(repeat(b" "))),
    "rate limit": lambda: Http(429, slowly(repeat(b" ")), {"Retry-After": "1"}),
    "headers": lambda: Http(None, chain([b"HTTP/1.1 500 Oops\r\nX-Wait: "], slowly(repeat(b"a")))),
    "interim replies": lambda: Http(None, slowly(repeat(b"HTTP/1.1 102 Processing\r\n\r\n"))),
    "packed nothing": lambda: Http(200, chain(packed([b""]), slowly(repeat(b"\0\0\0\xff\xff"))), GZIP),
}


@pytest.mark.slow
@pytest.mark.parametrize("trickle", TRICKLES.values(), ids=TRICKLES)
def test_a_trickle_ends_at_the_timeout_and_its_connection_is_closed(server, trickle):
    closed = threading.Event()

    def script(body):
        reply = trickle()
        return Http(reply.status, watched(reply.body, closed), reply.headers)

    server.script = unless_greeted(script)
    failure = run("llm-direct", server.model(timeout=0.5)).first(Failed)
    assert "no reply within 0.5 seconds" in failure.reason or "did not end" in failure.reason
    assert closed.wait(10)


def test_an_error_that_never_ends_is_judged_by_its_start_long_before_the_timeout(server):
    with pytest.raises(EndpointError, match=r"needs a key .*Who are you\?"):
        direct(server, Http(401, chain([b"Who are you?"], slowly(repeat(b" ")))), timeout=3600)


def test_a_packed_reply_of_ordinary_size_is_read(server):
    reply = gzip.compress(json.dumps(completion(calls(answer("P3")))).encode())
    assert by_the_model(direct(server, Http(200, reply, GZIP)))


UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from mobility.core.errors import ModelError
from mobility.llm import Model, door, sending
from mobility.llm.messages import Message, Request
sending.FIRST_BACKOFF = 0
for name in sys.argv[2:]:
    try:
        door.complete(Model(name, sys.argv[1]), Request((Message("user", "Hello"),), ()))
    except ModelError as error:
        print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_a_flood_is_refused_under_a_cap_of_one_gigabyte(server):
    bomb = gzip.compress(MEGABYTE) * 2048
    twice = gzip.compress(bomb)
    floods = {
        "reply": (lambda: Http(200, repeat(MEGABYTE)), "more than 32,000,000 bytes"),
        "error": (lambda: Http(500, repeat(MEGABYTE)), "HTTP 500: an error reply that did not end"),
        "packed reply": (lambda: Http(200, packed(repeat(MEGABYTE)), GZIP), "more than 32,000,000 bytes"),
        "packed error": (lambda: Http(400, packed(repeat(MEGABYTE)), GZIP), "did not end"),
        "packed twice": (lambda: Http(500, twice, {"Content-Encoding": "gzip, gzip"}), "HTTP 500"),
        "headers": (lambda: Http(None, chain([b"HTTP/1.1 200 OK\r\nX: "], repeat(MEGABYTE))), "broken"),
    }
    server.script = lambda body: floods[body["model"]][0]()
    command = [sys.executable, "-c", UNDER_A_CAP, server.url, *floods]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=100, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    for line, (_, cause) in zip(done.stdout.splitlines(), floods.values(), strict=True):
        assert cause in line


@pytest.mark.parametrize(
    "reply",
    [TRICKLES["reply"], TRICKLES["headers"], lambda: error(429, "Slow down", Retry_After=120)],
    ids=["reply", "headers", "wait"],
)
def test_a_model_that_is_stopped_gives_up_waiting_and_sends_no_more(server, reply):
    model = server.model(timeout=3600)

    def script(body):
        threading.Timer(0.1, model.run_state.cancel.set).start()
        return reply()

    server.script = in_order(script)
    for _ in range(2):
        with pytest.raises(CancelledError):
            run("llm-mob", model)
    assert len(server.requests) == 1


def test_a_stopped_model_can_be_copied_and_equals_the_copy(server):
    model = server.model()
    model.run_state.cancel.set()
    assert copy.deepcopy(model) == pickle.loads(pickle.dumps(model)) == model
