"""Reading what a server sends in place of a completion, in each provider's shape."""

import json
import re
import time
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

from mobility.core.wording import one_line
from mobility.llm.credentials import redactor
from mobility.llm.functions import Json
from mobility.llm.json_values import parsed
from mobility.llm.model import Model

TIMED_OUT = "timed_out"
LONGEST_QUOTE = 400
_OLLAMAS_BAD_CALL = re.compile(r"error parsing tool call(?:: raw='(.*)')?", re.DOTALL)


@dataclass
class RefusalError(Exception):
    """One attempt that brought no completion. Its words may hold secrets, so it is shown only `quoted`."""

    status: int  # 0 where HTTP itself failed
    detail: str = field(repr=False)
    code: str = field(default="", repr=False)
    wait: float | None = None  # seconds that the server asks for
    written: str | None = field(default=None, repr=False)  # the model's reply, if the server objects to that
    endless: bool = False

    def __post_init__(self) -> None:
        self.args = ()

    @classmethod
    def of(cls, status: int, body: Any, wait: float | None = None) -> "RefusalError":
        errors = [_error_in(body)]
        if raw := _object(errors[0].get("metadata")).get("raw"):  # OpenRouter wraps its provider's error
            errors.append(_error_in(parsed(raw) or raw if isinstance(raw, str) else raw))
        if status == 200 and re.fullmatch(r"[45]\d\d", code := str(errors[0].get("code"))):
            status = int(code)  # OpenRouter puts the real status in the body
        cause = errors[-1]
        details = _objects(cause.get("details"))  # Gemini's
        quotas = [each.get("quotaId") for detail in details for each in _objects(detail.get("violations"))]
        delays = (_seconds(str(each.get("retryDelay")).removesuffix("s")) for each in details)
        waits = [wait, *(delay + 1 for delay in delays if delay is not None)]  # it rounds them down
        codes = [error.get(name) for error in errors for name in ("code", "type", "param")]
        said = ": ".join(str(error.get("message") or error.get("detail") or error or "") for error in errors)
        return cls(
            status,
            said,
            " ".join(str(each) for each in (*codes, *quotas) if each),
            max((each for each in waits if each is not None), default=None),
            _rejected_reply(cause, said),
        )

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.detail[:2000]} {self.code[:2000]}", re.IGNORECASE))

    def quoted(self, model: Model) -> str:
        detail = one_line(redactor(model)(self.detail).strip(), LONGEST_QUOTE)
        return f"HTTP {self.status}: {detail or 'no message'}" if self.status else detail


def retry_after(headers: Any) -> float | None:
    """The header holds seconds or a date."""
    written = headers.get("retry-after", "").strip()
    try:
        return max(parsedate_to_datetime(written).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return _seconds(written)


def _error_in(body: Any) -> Json:
    if isinstance(body, list) and body:  # Gemini's
        body = body[0]
    error = body.get("error") or body if isinstance(body, dict) else body
    return error if isinstance(error, dict) else {"message": error} if error else {}


def _rejected_reply(error: Json, said: str) -> str | None:
    """Groq and Ollama parse the model's call themselves, and send an error where others send the text."""
    if "failed_generation" in error or error.get("code") == "tool_use_failed":
        written = error.get("failed_generation") or ""
        return written if isinstance(written, str) else json.dumps(written)
    found = _OLLAMAS_BAD_CALL.search(said)
    return (found[1] or "") if found else None


def _seconds(written: str) -> float | None:
    return float(written) if re.fullmatch(r"\d+(\.\d+)?", written) else None


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _objects(value: Any) -> list[Json]:
    return [_object(each) for each in value] if isinstance(value, list) else []
