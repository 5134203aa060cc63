"""One attempt at one request, through the `openai` SDK, within a deadline and a size.

The SDK's timeouts bound each read and not their sum, and a blocked thread cannot be interrupted. So
requests run on one event loop, where cancelling a request closes its connection, whatever it waited for.
"""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from importlib import import_module
from time import monotonic
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import openai

from mobility.llm.addresses import base_url, environment_endpoint, public_address
from mobility.llm.credentials import authorization, custom_headers, redactor, without_half_a_secret
from mobility.llm.faults import EndpointError
from mobility.llm.functions import Json
from mobility.llm.json_values import parsed
from mobility.llm.model import Model
from mobility.llm.proxies import environment_proxies, is_local
from mobility.llm.refusals import TIMED_OUT, RefusalError, retry_after

CONNECT_SECONDS = 10
ERROR_SECONDS = 1  # for an error's text, once its status has come
LARGEST_REPLY = 4_000_000
_UNREACHABLE = ("ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol")
_THREAD = "model requests"
_LOCK = threading.Lock()
# Versions of the SDK differ in their HTTP library.
_HTTP = import_module(openai.DefaultAsyncHttpxClient.__mro__[1].__module__.partition(".")[0])


def post(model: Model, api: str, body: Json, seconds: float) -> Json:
    """The reply's JSON, secrets and all. The SDK's parsing lets HTML and half-empty objects through."""
    sdk = _sdk(base_url(model.endpoint))
    # As `extra_body`, the request skips a type-driven copy that costs more than the rest of a case.
    if api == "chat":
        create = sdk.chat.completions.with_streaming_response.create
        return _ask(model, partial(create, model="", messages=(), extra_body=body), seconds)
    return _ask(model, partial(sdk.responses.with_streaming_response.create, extra_body=body), seconds)


def model_names(model: Model) -> list[str]:
    """The models that the endpoint lists, if it lists any."""
    try:
        models = _sdk(base_url(model.endpoint)).models
        listed = _ask(model, models.with_streaming_response.list, min(model.timeout, 10))
        return sorted(redactor(model)(str(each["id"])) for each in listed["data"])
    except (RefusalError, KeyError, TypeError):
        return []


def _ask(model: Model, opening: Callable[..., Any], seconds: float) -> Json:
    with _LOCK:
        loop = _loop()
    exchange = asyncio.run_coroutine_threadsafe(_exchange(model, opening, seconds), loop)
    deadline = monotonic() + seconds
    try:
        while not wait([exchange], 0.05).done:
            model.raise_if_stopped()
            if monotonic() > deadline:
                raise RefusalError(0, f"no reply within {round(seconds, 1):g} seconds", TIMED_OUT)
    finally:
        exchange.cancel()
    status, delay, text = exchange.result()
    found = parsed(text)
    if status >= 300:
        raise RefusalError.of(status, found or text, delay)
    if not isinstance(found, dict):
        if isinstance(found, list) and found and isinstance(found[0], dict) and found[0].get("error"):
            raise RefusalError.of(200, found, delay)
        raise RefusalError(0, f"a reply that is no completion: {text}")
    choices = found.get("choices")
    for part in (found, *(choices if isinstance(choices, list) else ())):
        if isinstance(part, dict) and part.get("error"):
            raise RefusalError.of(200, part, delay)
    return found


async def _exchange(
    model: Model, opening: Callable[..., Any], seconds: float
) -> tuple[int, float | None, str]:
    """The status, the wait that the server asks for, and the text."""
    content = bytearray()
    with _as_refusal(model):
        async with opening(**_options(model)) as response:
            status = response.http_response.extensions["status"]
            try:
                async with asyncio.timeout(min(ERROR_SECONDS, seconds / 2) if status >= 300 else None):
                    whole = await _read(response, content)
            except TimeoutError:
                whole = False
    text = content.decode("utf-8-sig", errors="replace")
    if whole:
        return status, retry_after(response.headers), text
    if status < 300:
        raise RefusalError(0, f"a reply of more than {LARGEST_REPLY:,} bytes")
    start = without_half_a_secret(model, text[:20_000]).strip()
    raise RefusalError(status, "an error reply that did not end" + (start and f": {start}"), endless=True)


async def _read(response: Any, content: bytearray) -> bool:
    """Whether it ended within the size allowed, once unpacked."""
    async for chunk in response.iter_bytes():
        content += chunk[: LARGEST_REPLY + 1]
        if len(content) > LARGEST_REPLY:
            return False
    return True


async def _leave_unread(response: Any) -> None:
    """The SDK would read an error's body without any limit, so it is shown a success."""
    response.extensions["status"], response.status_code = response.status_code, 200
    # One layer of gzip grows a thousand times at most. Older libraries unpack other kinds without a bound.
    if response.headers.get("content-encoding", "").lower() not in ("gzip", "deflate"):
        response.headers.pop("content-encoding", None)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    for name in (_HTTP.__name__, "openai._base_client"):  # they log a URL, which may hold a token
        logging.getLogger(name).addFilter(lambda record: record.threadName != _THREAD)
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop


@lru_cache(16)
def _sdk(address: str) -> openai.AsyncOpenAI:
    """Shared by every thread and browser tab, so it holds no key."""
    # Given a transport, the library ignores the environment's proxies and still honours its certificates.
    direct = environment_proxies() and is_local(address)
    try:
        connections = openai.DefaultAsyncHttpxClient(
            transport=_HTTP.AsyncHTTPTransport(limits=openai.DEFAULT_CONNECTION_LIMITS) if direct else None,
            follow_redirects=False,  # prompts go only where the user chose
            event_hooks={"response": [_leave_unread]},
        )
        return openai.AsyncOpenAI(base_url=address, api_key="none", max_retries=0, http_client=connections)
    except (ImportError, ValueError, OSError, _HTTP.InvalidURL) as error:
        raise EndpointError(
            f"Could not prepare a connection to {public_address(address)} ({type(error).__name__}). "
            "Check the address, HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and SSL_CERT_FILE. "
            "A SOCKS proxy needs `pip install socksio`."
        ) from None


def _options(model: Model) -> Json:
    headers: Json = {}
    if model.endpoint != environment_endpoint():  # the SDK adds these from the environment to any endpoint
        names = (*custom_headers(), "OpenAI-Organization", "OpenAI-Project")
        headers = {name: openai.omit for name in names if name.lower() != "authorization"}
    return {
        "extra_headers": headers | {"Authorization": authorization(model), "Accept-Encoding": "gzip"},
        "extra_query": dict(parse_qsl(urlsplit(model.endpoint.strip()).query)),
        "timeout": openai.Timeout(None, connect=CONNECT_SECONDS),
    }


@contextmanager
def _as_refusal(model: Model) -> Iterator[None]:
    """The SDK's errors are not chained on, because they hold the request's headers and the server's words."""
    try:
        yield
    except Exception as error:
        # While a body is read, the HTTP library's errors come unwrapped, and those of TLS too.
        cause = error.__cause__ if isinstance(error, openai.APIConnectionError) and error.__cause__ else error
        if not isinstance(error, openai.OpenAIError | _HTTP.HTTPError | OSError):
            raise
        if (kind := type(cause).__name__) in _UNREACHABLE:
            raise EndpointError(
                f"Could not connect to {model.address} ({redactor(model)(str(cause)) or kind}). "
                "Start the server, or correct the address (OPENAI_BASE_URL), then run again."
            ) from None
        raise RefusalError(0, f"a broken connection ({kind})") from None
