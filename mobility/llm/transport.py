"""One HTTP request to an endpoint, within a deadline and a size.

A library's timeouts bound each read and not their sum, and a blocked thread cannot be interrupted. So
requests run on one event loop, where cancelling a request closes its connection, whatever it waited for.
"""

import asyncio
import json
import logging
import threading
import zlib
from concurrent.futures import wait
from functools import cache, lru_cache
from time import monotonic
from typing import Any

import httpx2

from mobility import __version__
from mobility.core.errors import CancelledError
from mobility.llm.addresses import (
    environment_proxies,
    headers_for,
    is_local,
    public_address,
    url_of,
    without_half_a_secret,
)
from mobility.llm.errors import EndpointError, RefusalError, retry_after
from mobility.llm.messages import HttpReply
from mobility.llm.model import Model

CONNECT_SECONDS = 10
ERROR_SECONDS = 1  # for an error's text, once its status has come
LARGEST_REPLY = 32_000_000  # a stream spends some hundreds of bytes on each token
LONGEST_ERROR = 20_000
_UNREACHABLE = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.UnsupportedProtocol)
_HEADERS = {
    "Content-Type": "application/json",
    "Accept-Encoding": "gzip",
    "User-Agent": f"mobility-lab/{__version__}",
}
_THREAD = "model requests"
_LOCK = threading.Lock()


def fetch(
    model: Model, path: str, body: Any, seconds: float, headers: dict[str, str] | None = None
) -> HttpReply:
    """POST the body, or GET if there is none. The reply may hold secrets. Raises `RefusalError`."""
    with _LOCK:
        loop, client = _loop(), _client(model.endpoint)
    request = client.build_request(
        "GET" if body is None else "POST",
        url_of(model.endpoint, path),
        content=None if body is None else json.dumps(body).encode(),
        headers=(headers or {}) | headers_for(model.endpoint, model.key),
    )
    exchange = asyncio.run_coroutine_threadsafe(_exchange(client, request, model, seconds), loop)
    deadline = monotonic() + seconds
    try:
        while not wait([exchange], 0.05).done:
            if model.run_state.cancel.is_set():
                raise CancelledError("Stopped before the model answered.")
            if monotonic() > deadline:
                raise RefusalError(0, f"no reply within {round(seconds, 1):g} seconds", kind="timed out")
    finally:
        exchange.cancel()
    return exchange.result()


async def _exchange(
    client: httpx2.AsyncClient, request: httpx2.Request, model: Model, seconds: float
) -> HttpReply:
    content = bytearray()
    try:
        response = await client.send(request, stream=True)
        try:
            async with asyncio.timeout(None if response.is_success else min(ERROR_SECONDS, seconds / 2)):
                whole = await _read(response, content)
        except TimeoutError:
            whole = False
        finally:
            await response.aclose()
    # The library's errors are not chained on, because they hold the request's headers.
    except _UNREACHABLE as error:
        raise RefusalError(0, str(error) or type(error).__name__, kind="unreachable") from None
    except (httpx2.HTTPError, OSError, zlib.error) as error:
        raise RefusalError(0, f"a broken connection ({type(error).__name__})") from None

    text, status = content.decode("utf-8-sig", errors="replace"), response.status_code
    if response.is_success and not whole:
        raise RefusalError(0, f"a reply of more than {LARGEST_REPLY:,} bytes", kind="endless")
    if not whole:
        start = without_half_a_secret(model.endpoint, model.key, text[:LONGEST_ERROR]).strip()
        raise RefusalError(status, f"an error reply that did not end: {start}".rstrip(": "), kind="endless")
    reply = HttpReply(status, text, response.headers.get("content-type", "application/json"))
    if not response.is_success:
        raise RefusalError.of(reply, retry_after(response.headers))
    return reply


async def _read(response: httpx2.Response, content: bytearray) -> bool:
    """Add the body to `content`. Returns whether it ended within the size allowed, once unpacked."""
    packed = response.headers.get("content-encoding", "").lower() == "gzip"
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 16)
    async for chunk in response.aiter_raw():
        content += unpacker.decompress(chunk, LARGEST_REPLY + 1) if packed else chunk
        if len(content) > LARGEST_REPLY or unpacker.unused_data:
            return False
    return True


@cache
def _loop() -> asyncio.AbstractEventLoop:
    # The library logs each URL, which may hold a token.
    logging.getLogger(httpx2.__name__).addFilter(lambda record: record.threadName != _THREAD)
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop


@lru_cache(16)
def _client(endpoint: str) -> httpx2.AsyncClient:
    """The connections to an endpoint. Every thread and browser tab shares them, so they hold no key."""
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    # Given a transport, the library ignores the environment's proxies and still honours its certificates.
    direct = environment_proxies() and is_local(endpoint)
    try:
        return httpx2.AsyncClient(
            transport=httpx2.AsyncHTTPTransport(limits=limits) if direct else None,
            limits=limits,
            headers=_HEADERS,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            follow_redirects=False,  # prompts go only where the user chose
        )
    except (ImportError, ValueError, OSError, httpx2.InvalidURL) as error:
        raise EndpointError(
            f"Could not prepare a connection to {public_address(endpoint)} ({type(error).__name__}). "
            "Check the address, HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE. "
            "A SOCKS proxy needs `pip install socksio`."
        ) from None
