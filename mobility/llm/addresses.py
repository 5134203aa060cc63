"""An endpoint's URL and secrets: where requests go, what goes with them, and what may be shown or stored."""

import base64
import hashlib
import os
import re
import socket
from collections.abc import Callable
from functools import lru_cache, partial
from html.entities import codepoint2name
from ipaddress import ip_address
from urllib.parse import parse_qsl, unquote, urlsplit
from urllib.request import getproxies

from mobility.core.errors import MobilityError

OPENAI = "https://api.openai.com/v1"
GATEWAY_SEGMENT = "mobility-gateway"  # it marks the address of our own loopback server
HIDDEN = "[hidden]"
# Gateways put tokens in the path, and no shape tells one from a name. So only what is known is shown.
_KNOWN_SEGMENT = re.compile(
    r"|v\d{1,2}(alpha|beta)?\d?|beta|api|openai|compatible-mode|compatibility|deployments|engines|inference"
    r"|llm|models|ollama|paas|proxy"
)
_HIDDEN_SEGMENT = re.compile(r"\[hidden-[0-9a-f]{6}\]")
_AZURE_DEPLOYMENT = re.compile(r"/openai/deployments/[^/]+$")
_LOCAL_SUFFIXES = (".localhost", ".localdomain", ".local", ".internal", ".lan", ".home.arpa")
_SHORT = 8  # a shorter secret is hidden only as a whole word, or "x" would garble every message
_WORD = re.compile(f"[a-z]{{1,{_SHORT - 1}}}")
_TELLING_START = 16  # servers shorten what they quote, so this much of a secret is hidden with the rest


def environment_endpoint() -> str:
    return os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI


@lru_cache(64)
def base_url(endpoint: str) -> str:
    """Where requests go: the endpoint without its login or query. Its path may hold a token."""
    origin, segments = _split(endpoint)
    if any(map(_HIDDEN_SEGMENT.fullmatch, segments)):
        raise MobilityError(
            f"Part of {public_address(endpoint)} was hidden when it was stored. Write it whole."
        )
    return "/".join((origin, *segments))


def url_of(endpoint: str, path: str) -> str:
    """The URL of one of the endpoint's operations, such as "responses"."""
    base, query = base_url(endpoint), urlsplit(endpoint.strip()).query
    if path == "responses" and _AZURE_DEPLOYMENT.search(base):  # Azure serves it for no single deployment
        return _AZURE_DEPLOYMENT.sub("/openai/v1/responses", base)
    return f"{base}/{path}?{query}" if query else f"{base}/{path}"


def is_gateway(endpoint: str) -> bool:
    return endpoint.startswith("http://127.0.0.1:") and f"/{GATEWAY_SEGMENT}/" in endpoint


@lru_cache(64)
def public_address(endpoint: str) -> str:
    """The address as it is shown and stored. A short hash stands for each part that could be a token."""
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


# Proxies.


def environment_proxies() -> list[str]:
    return [proxy for scheme, proxy in getproxies().items() if scheme in ("http", "https", "all")]


def is_local(address: str) -> bool:
    """Whether it is on this machine or a private network, which is chosen so that the data stays there."""
    parts = urlsplit(address)
    host = (parts.hostname or "").rstrip(".")
    try:
        return _is_private(host)
    except ValueError:
        if "." not in host or host.endswith(_LOCAL_SUFFIXES):
            return True
    # A proxy cannot read it, and filtered networks give public names false addresses.
    if parts.scheme == "https":
        return False
    try:
        return any(_is_private(str(found[4][0])) for found in socket.getaddrinfo(host, None))
    except (OSError, ValueError):
        return False


def _is_private(host: str) -> bool:
    address = ip_address(host)
    return not (getattr(address, "ipv4_mapped", None) or address).is_global


# Secrets.


def headers_for(endpoint: str, key: str) -> dict[str, str]:
    """The credentials to send. Those that the `openai` client reads go only to the environment's endpoint."""
    headers = _environment_headers() if endpoint == environment_endpoint() else {}
    login = _login(endpoint)
    authorization = f"Basic {_base64(':'.join(login))}" if any(login) else f"Bearer {key or 'none'}"
    return headers | {"authorization": authorization}


def redactor(endpoint: str, key: str, prompt: str = "") -> Callable[[str], str]:
    """A function that hides secrets. One in the `prompt` is spared, as hiding "P1" would change an answer."""
    secrets = frozenset(each for each in _secrets(endpoint, key) if each[:_TELLING_START] not in prompt)
    return partial(_pattern(secrets).sub, HIDDEN) if secrets else str


def without_half_a_secret(endpoint: str, key: str, text: str) -> str:
    """Text that was cut short, less any start of a secret at its end, which no search would find."""
    starts = (each[:n] for each in _secrets(endpoint, key) for n in range(1, len(each) + 1))
    return text.removesuffix(max(filter(text.endswith, starts), key=len, default=""))


def _environment_headers() -> dict[str, str]:
    headers = {
        "openai-organization": os.getenv("OPENAI_ORG_ID", ""),
        "openai-project": os.getenv("OPENAI_PROJECT_ID", ""),
    }
    for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n"):
        name, _, value = line.partition(":")
        headers[name.strip().lower()] = value.strip()
    return {name: value for name, value in headers.items() if name and value}


def _secrets(endpoint: str, key: str) -> list[str]:
    in_headers = (value.rpartition(" ")[2] for value in _environment_headers().values())
    secrets = (key, *in_headers, *_secrets_in_addresses(endpoint))
    # To strike out a short number would break the JSON around it.
    return [each for each in secrets if len(each) >= _SHORT or not each.isdecimal()]


@lru_cache(16)
def _secrets_in_addresses(endpoint: str) -> list[str]:
    # A short word in the path, such as "message", may also be a field of the reply.
    secrets = [unquote(each) for each in private_segments(endpoint) if not _WORD.fullmatch(each)]
    secrets += [value for name, value in parse_qsl(urlsplit(endpoint.strip()).query) if name != "api-version"]
    for address in (endpoint, *environment_proxies()):
        if any(login := _login(address)):  # some services take a token as the user's name
            secrets += [*login, _base64(":".join(login)).rstrip("=")]
    return secrets


def _login(address: str) -> tuple[str, str]:
    found = re.match(r"(?:\w+://)?([^/?#]*)@", address.strip())
    user, _, password = (found[1] if found else "").partition(":")
    return unquote(user), unquote(password)


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


@lru_cache(16)
def _pattern(secrets: frozenset[str]) -> re.Pattern[str]:
    wholes, starts = [], []
    for secret in sorted(secrets, key=len, reverse=True):
        characters = [_however_escaped(character) for character in secret]
        whole = "".join(characters)
        word = rf"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{{2}})|(?<=\\[nrt])){whole}(?![A-Za-z0-9])"
        wholes.append(word if len(secret) < _SHORT else whole)
        if rest := "".join(f"{each}?" for each in characters[_TELLING_START:]):
            starts.append("".join(characters[:_TELLING_START]) + rest)
    return re.compile("|".join(wholes + starts))


def _however_escaped(character: str) -> str:
    """A pattern for a character, as it is or as JSON, Python, a URL or HTML would write it."""
    if character.isascii() and character.isalnum():
        return character
    code, units = ord(character), character.encode("utf-16-be").hex(" ", 2).split()
    escapes = [
        "".join(rf"\\{{1,4}}u{unit}" for unit in units),
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode()),
        f"&(?:#0*{code}|#x0*{code:x}|{codepoint2name.get(code, 'apos')});",
        rf"\\{{0,7}}{re.escape(character)}",
    ]
    if character == " ":
        escapes.append("[+]|%2b")
    return f"(?i:{'|'.join(escapes)})"
