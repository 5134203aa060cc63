"""An endpoint's URL: where requests go, and as much of it as may be shown or stored."""

import hashlib
import os
import re
from urllib.parse import urlsplit

from mobility.core.errors import MobilityError

OPENAI = "https://api.openai.com/v1"
# Gateways put tokens in the path, and no shape tells one from a name. So only what is known is shown.
_KNOWN_SEGMENT = re.compile(
    r"|v\d{1,2}(alpha|beta)?\d?|beta|api|openai|compatible-mode|compatibility|deployments|engines|inference"
    r"|llm|models|ollama|paas|proxy"
)
_HIDDEN_SEGMENT = re.compile(r"\[hidden-[0-9a-f]{6}\]")


def environment_endpoint() -> str:
    return os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI


def base_url(endpoint: str) -> str:
    """Where requests go: the endpoint without its login or query. Its path may hold a token."""
    origin, segments = _split(endpoint)
    if any(map(_HIDDEN_SEGMENT.fullmatch, segments)):
        raise MobilityError(
            f"Part of {public_address(endpoint)} was hidden when it was stored. Write it whole."
        )
    return "/".join((origin, *segments))


def public_address(endpoint: str) -> str:
    """What is shown and stored. A short hash stands for each private part, so that two addresses differ."""
    origin, segments = _split(endpoint)
    hidden = {each: hashlib.sha256(each.encode()).hexdigest()[:6] for each in private_segments(endpoint)}
    return "/".join((origin, *(f"[hidden-{hidden[each]}]" if each in hidden else each for each in segments)))


def private_segments(endpoint: str) -> list[str]:
    """The parts of the path that could be a token."""
    segments = _split(endpoint)[1]
    return [
        each for each in segments if not (_KNOWN_SEGMENT.fullmatch(each) or _HIDDEN_SEGMENT.fullmatch(each))
    ]


def _split(endpoint: str) -> tuple[str, list[str]]:
    try:
        parts = urlsplit(endpoint.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not endpoint.strip().isprintable() or " " in endpoint.strip():
        raise MobilityError(
            "The endpoint is not a web address. Write it like http://127.0.0.1:11434/v1, "
            "in OPENAI_BASE_URL or in the dashboard."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", path.split("/")[1:]
