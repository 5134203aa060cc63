"""The secrets that go with a request, and striking them out of whatever comes back."""

import base64
import os
import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from html.entities import codepoint2name
from urllib.parse import parse_qsl, unquote, urlsplit

from mobility.llm.addresses import private_segments
from mobility.llm.model import Model
from mobility.llm.proxies import environment_proxies

HIDDEN = "[hidden]"
_SHORT = 8  # a shorter secret is hidden only as a whole word, or "x" would garble every message
_WORD = re.compile(f"[a-z]{{1,{_SHORT - 1}}}")
_TELLING_START = 16  # servers shorten what they quote, so this much of a secret is hidden with the rest


def authorization(model: Model) -> str:
    login = _login(model.endpoint)
    return f"Basic {_base64(':'.join(login))}" if any(login) else f"Bearer {model.key or 'none'}"


def custom_headers() -> dict[str, str]:
    """Those that the SDK takes from the environment."""
    lines = (line.partition(":") for line in os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n"))
    return {name.strip(): value.strip() for name, _, value in lines if name.strip()}


def redactor(model: Model, prompt: str = "") -> Callable[[str], str]:
    """What the prompt itself holds is spared: hiding a password such as "P1" would change the answer."""
    secrets = frozenset(secret for secret in _secrets(model) if secret[:_TELLING_START] not in prompt)
    return partial(_pattern(secrets).sub, HIDDEN) if secrets else str


def without_half_a_secret(model: Model, text: str) -> str:
    """Text that was cut short may end inside a secret, where no search would find it."""
    starts = (each[:n] for each in _secrets(model) for n in range(1, len(each) + 1))
    return text.removesuffix(max(filter(text.endswith, starts), key=len, default=""))


def _secrets(model: Model) -> Iterator[str]:
    yield model.key
    # A short word in the path, such as "message", may also be a field of the reply.
    yield from (unquote(each) for each in private_segments(model.endpoint) if not _WORD.fullmatch(each))
    yield from (value for _, value in parse_qsl(urlsplit(model.endpoint.strip()).query))
    yield from (value.rpartition(" ")[2] for value in custom_headers().values())
    for address in (model.endpoint, *environment_proxies()):
        if any(login := _login(address)):  # some services take a token as the user's name
            yield from (*login, _base64(":".join(login)).rstrip("="))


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
    """As it is, or as JSON, Python, a URL or HTML would write it."""
    if character.isascii() and character.isalnum():
        return character
    code, units = ord(character), character.encode("utf-16-be").hex(" ", 2).split()
    escapes = [
        "".join(rf"\\{{1,4}}u{unit}" for unit in units),
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode()),
        f"&(?:#0*{code}|#x0*{code:x}|{codepoint2name.get(code, 'apos')});",
        rf"\\{{0,7}}{re.escape(character)}",
    ]
    return f"(?i:{'|'.join(escapes + ['[+]|%2b'] * (character == ' '))})"
