"""One attempt at one request, through the `openai` SDK."""

import base64
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import openai

from mobility.llm.faults import EndpointError, RefusalError, retry_after
from mobility.llm.functions import Json
from mobility.llm.model import Model, environment_endpoint

CONNECT_SECONDS = 10
LARGEST_REPLY = 4_000_000
TIMED_OUT = "timed_out"
_UNREACHABLE = ("ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol")


def post(model: Model, api: str, body: Json) -> Json:
    """The reply's JSON. The SDK's parsing lets HTML and half-empty objects through, so it is read here."""
    sdk, deadline = _sdk(model.address), time.monotonic() + model.timeout
    # As `extra_body`, the request skips a type-driven copy that costs more than the rest of a case.
    options: Json = _options(model) | {"extra_body": body}
    with _as_refusal(model):
        if api == "chat":
            opening: Any = sdk.chat.completions.with_streaming_response.create(
                model="", messages=(), **options
            )
        else:
            opening = sdk.responses.with_streaming_response.create(**options)
        with opening as response:
            found = _read(response, model, deadline)
    choices = found.get("choices")
    for part in (found, *(choices if isinstance(choices, list) else ())):
        if isinstance(part, dict) and part.get("error"):
            raise RefusalError.of(200, part, retry_after(response.headers))
    return found


def model_names(model: Model) -> list[str]:
    """The models that the endpoint lists, if it lists any."""
    listing = _sdk(model.address).models.with_streaming_response.list
    try:
        with _as_refusal(model), listing(**_options(model)) as response:
            return sorted(str(each["id"]) for each in _read(response, model, time.monotonic() + 10)["data"])
    except (RefusalError, KeyError, TypeError):
        return []


@lru_cache(16)
def _sdk(address: str) -> openai.OpenAI:
    """Shared by every thread and browser tab, so it holds no key."""
    connections = openai.DefaultHttpxClient(follow_redirects=False)  # prompts go only where the user chose
    return openai.OpenAI(base_url=address, api_key="none", max_retries=0, http_client=connections)


def _options(model: Model) -> Json:
    headers: Json = {}
    if model.endpoint != environment_endpoint():  # the SDK adds these from the environment to any endpoint
        custom = (
            line.partition(":")[0].strip() for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n")
        )
        headers = dict.fromkeys(filter(None, (*custom, "OpenAI-Organization", "OpenAI-Project")), openai.omit)
        headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
    parts = urlsplit(model.endpoint.strip())
    headers["Authorization"] = f"Bearer {model.key or 'none'}"
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}")
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    timeout = openai.Timeout(model.timeout, connect=CONNECT_SECONDS)
    return {"extra_headers": headers, "extra_query": dict(parse_qsl(parts.query)), "timeout": timeout}


def _read(response: Any, model: Model, deadline: float) -> Json:
    content = bytearray()
    for chunk in response.iter_bytes():  # a trickle of blank lines would never trip the SDK's timeout
        content += chunk
        if time.monotonic() > deadline:
            raise _timed_out(model)
        if len(content) > LARGEST_REPLY:
            raise RefusalError(0, f"a reply of more than {LARGEST_REPLY:,} bytes")
    try:
        # Writing it out again shows a key however it was escaped, and drops halves of surrogate pairs.
        text = json.dumps(json.loads(content.decode(errors="replace")), ensure_ascii=False)
        found = json.loads(model.without_secrets(text).encode(errors="replace"))
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise RefusalError(0, f"a reply that is no completion: {content[:2000].decode(errors='replace')}")
    return found


def _timed_out(model: Model) -> RefusalError:
    return RefusalError(0, f"no reply within {round(model.timeout, 1):g} seconds", TIMED_OUT)


@contextmanager
def _as_refusal(model: Model) -> Iterator[None]:
    """The SDK's errors are not chained on, because they hold the request's headers and the server's words."""
    try:
        yield
    except openai.APIStatusError as error:
        raise RefusalError.of(error.status_code, error.body, retry_after(error.response.headers)) from None
    except Exception as error:
        # While a body is read, the HTTP library's errors come unwrapped, and SDK versions differ in library.
        cause = error.__cause__ if isinstance(error, openai.APIConnectionError) and error.__cause__ else error
        kind = type(cause).__name__
        if cause is error and not type(error).__module__.startswith(("httpx", "openai")):
            raise
        if kind in _UNREACHABLE:
            raise EndpointError(
                f"Could not connect to {model.address} ({model.without_secrets(str(cause)) or kind}). "
                "Start the server, or correct the address (OPENAI_BASE_URL), then run again."
            ) from None
        raise (
            _timed_out(model) if "Timeout" in kind else RefusalError(0, f"a broken connection ({kind})")
        ) from None
