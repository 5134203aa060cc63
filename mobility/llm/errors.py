"""What a server sends in place of a completion, and what that means.

The client may ask another way, wait, give up on the case, or stop the run.
"""

import json
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from mobility.core.errors import MobilityError, ModelError
from mobility.core.wording import one_line
from mobility.llm.addresses import redactor
from mobility.llm.messages import Dialect, HttpReply, Json, parsed
from mobility.llm.model import Model

LONGEST_QUOTE = 400
LONGEST_WAIT = 600
LOWEST_LIMIT = 1024  # a server that refuses even this length limit is sent none
_NO_CREDIT = r"insufficient[_ ](quota|balance|credits)|billing_hard_limit|arrearage|credit balance"
_NO_MODEL = (
    r"model\b.{0,100}(not[_ ]found|not exist)|(unknown|invalid|no such|not a valid)[_ ]model|model_not_"
)
_WRONG_KEY = r"(incorrect|invalid|valid)[_ ]api[_ ]key|api key not valid"
_TOO_LONG = r"context[_ ](length|size|window)|too many tokens|prompt is too long|request too large"
_LIMIT = r"""max_(new_|completion_|output_?)?tokens(?!\\*['"]\s*:\s*\d)"""
_LIMIT_UNKNOWN = r"unsupported|not supported|unrecognized|unknown|not permitted|extra_forbidden"
_LIMIT_COUNTED = r"in the (completion|output)|output tokens|request too large"
_MODERATED = r"content[_ ](filter|policy|management policy)|data_inspection_failed"
_RESPONSES_ONLY = r"v1/responses|responses api|tools with reasoning_effort|OperationNotSupported"
_STREAM_ONLY = r"only.{0,40}\bstream|\bstream\w*.{0,30}(required|must be)|must.{0,20}\bstream"
_NO_ECHO = r"messages.{0,200}reasoning.{0,60}(unsupported|not permitted)"
# Named on its own: not as part of a model's name, nor with its value in an echo of the whole request.
_SETTING = r"""(?<![\w/-]){}(?![\w-])(?!\\*['"]\s*:\s*\d)"""
_OLLAMAS_BAD_CALL = re.compile(r"error parsing tool call(?:: raw='(.*)')?", re.DOTALL)


class EndpointError(MobilityError):
    """No case can succeed until the user mends the address, the key, the model's name or the quota."""


class UnknownModelError(EndpointError):
    """The endpoint does not know the model's name."""


@dataclass
class RefusalError(Exception):
    """One attempt that brought no completion. Its words may hold secrets, so it is shown only `quoted`."""

    status: int  # 0 where HTTP itself failed
    detail: str = field(repr=False)
    code: str = field(default="", repr=False)
    wait: float | None = None  # seconds that the server asks for
    written: str | None = field(default=None, repr=False)  # the model's reply, if the server objects to that
    kind: Literal["", "timed out", "unreachable", "endless"] = ""
    reply: HttpReply | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        self.args = ()

    @classmethod
    def of(cls, reply: HttpReply, wait: float | None = None, body: Any = None) -> "RefusalError":
        """Read an error in any provider's shape, from the whole reply or from this `body` within it."""
        status, errors = reply.status, [_error_in(body or parsed(reply.text) or reply.text)]
        metadata = _object(errors[0].get("metadata"))  # OpenRouter's, which wraps its provider's error
        if wrapped := metadata.get("raw"):
            decoded = parsed(wrapped) if isinstance(wrapped, str) else None
            errors.append(_error_in(decoded or wrapped))
        if status == 200 and re.fullmatch(r"[45]\d\d", code := str(errors[0].get("code"))):
            status = int(code)
        details = _objects(errors[-1].get("details"))  # Gemini's
        quotas = [each.get("quotaId") for detail in details for each in _objects(detail.get("violations"))]
        delays = (_seconds(str(each.get("retryDelay")).removesuffix("s")) for each in details)
        waits = [wait, retry_after(_object(metadata.get("headers")))]
        waits += [delay + 1 for delay in delays if delay is not None]  # Gemini rounds them down
        codes = [error.get(name) for error in errors for name in ("code", "type", "param")]
        said = ": ".join(str(error.get("message") or error.get("detail") or error or "") for error in errors)
        return cls(
            status,
            said,
            code=" ".join(str(each) for each in (*codes, *quotas) if each),
            wait=max((each for each in waits if each is not None), default=None),
            written=_rejected_reply(errors[-1], said),
            reply=reply,
        )

    @property
    def is_outage(self) -> bool:
        """Whether it says that the server is down, and nothing about this request."""
        return self.kind == "unreachable" or self.status in (502, 503, 504, 529)

    @property
    def is_too_long(self) -> bool:
        return self.says(_TOO_LONG)

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.detail[:2000]} {self.code[:2000]}", re.IGNORECASE))

    def quoted(self, model: Model) -> str:
        detail = one_line(redactor(model.endpoint, model.key)(self.detail.strip()[:50_000]), LONGEST_QUOTE)
        return f"HTTP {self.status}: {detail or 'no message'}" if self.status else detail


def retry_after(headers: Mapping[str, Any]) -> float | None:
    """The seconds that headers ask for: as a number, as a date, or as the time when a rate limit ends."""
    given = {name.lower(): str(value).strip() for name, value in headers.items()}
    written = given.get("retry-after", "")
    try:
        return max(parsedate_to_datetime(written).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        pass
    reset = given.get("x-ratelimit-reset", "")  # OpenRouter's, in milliseconds since 1970
    if not written and re.fullmatch(r"\d{13}", reset) and given.get("x-ratelimit-remaining", "0") == "0":
        return max(int(reset) / 1000 - time.time(), 0)
    return _seconds(written)


def with_another_limit(refusal: RefusalError, dialect: Dialect, limit: int) -> Dialect | None:
    """The next way to limit a reply's length, if the server objected to this `limit` or to its field."""
    if not dialect.limit_field or refusal.status not in (400, 402, 413, 422, 429, 500):
        return None
    if refusal.says(_LIMIT) and refusal.says(_LIMIT_UNKNOWN) and not refusal.says(r"at most|too large"):
        newer = dialect.limit_field == "max_tokens" and refusal.says("max_completion_tokens")
        return replace(dialect, limit_field="max_completion_tokens" if newer else "")
    if not refusal.says(_LIMIT) and not refusal.says(_LIMIT_COUNTED):
        return None
    if limit > LOWEST_LIMIT:
        return replace(dialect, highest_limit=max(limit // 2, LOWEST_LIMIT))
    return None if refusal.status == 402 else replace(dialect, limit_field="", highest_limit=None)


def another_dialect(refusal: RefusalError, dialect: Dialect, model: Model) -> Dialect | None:
    """The next way to ask, if the server objected to this one. No step leads back, so it always ends."""
    about_the_request = refusal.status in (400, 404, 422, 501) or refusal.says("jinja")
    if not about_the_request or refusal.is_too_long or _moderated(refusal):
        return None
    if dialect.api == "chat" and refusal.says(_RESPONSES_ONLY):
        return replace(dialect, api="responses")
    for setting in model.sampling:
        if dialect.sends(setting) and refusal.says(_SETTING.format(setting)):
            return replace(dialect, seed=False) if setting == "seed" else replace(dialect, temperature=False)
    if not dialect.thinking_off and refusal.says(r"enable[_ ]thinking"):  # Qwen3 on Alibaba's own service
        return replace(dialect, thinking_off=True)
    if not dialect.stream and refusal.says(_STREAM_ONLY):
        return replace(dialect, stream=True)
    if dialect.api == "responses" and dialect.summary and refusal.says(r"reasoning[. ]summar"):
        return replace(dialect, summary=False)  # OpenAI gives them only to verified organisations
    if dialect.echo and refusal.says(_NO_ECHO):
        return replace(dialect, echo=False)
    if dialect.actions == "json_schema" and dialect.strict and refusal.says(r"\bstrict|invalid schema"):
        return replace(dialect, strict=False)
    if dialect.actions == "tools":
        refused = model.mode == "auto" and _refuses_tools(refusal)
        return replace(dialect, actions="json_schema") if refused else None
    if dialect.actions != "text" and refusal.says(r"response[_ ]format|schema|json_object|grammar"):
        return replace(dialect, actions="json_object" if dialect.actions == "json_schema" else "text")
    return None


def lasting_fault(refusal: RefusalError, model: Model, name: str) -> MobilityError | None:
    """The error to raise, unless asking again may help. `name` is the model that the request named."""
    status, where, said = refusal.status, model.address, f"({refusal.quoted(model)})"
    if status == 402 or refusal.says(_NO_CREDIT):
        return EndpointError(f"The quota at {where} is used up {said}. Add credit, then run again.")
    if status == 429 and refusal.says("PerDay" if refusal.wait is not None else r"per.?day|daily"):
        return EndpointError(f"The daily quota at {where} is used up {said}. Run again when it is renewed.")
    if status == 200 and refusal.says("unexpected endpoint"):  # LM Studio
        return EndpointError(f"{where} is not the server's API {said}. The address usually ends in /v1.")
    if _moderated(refusal):
        return ModelError(f"The endpoint refused this case's prompt {said}.")
    if status in (401, 403) or (status == 400 and refusal.says(_WRONG_KEY)):
        problem = "refused the key" if model.key else "needs a key"
        return EndpointError(f"{where} {problem} {said}. Set OPENAI_API_KEY, or type a key in the dashboard.")
    if 400 <= status < 500 and refusal.says(_NO_MODEL):
        return UnknownModelError(f"{where} has no model named {name!r} {said}. Check the name.")
    if status in (400, 404, 422) and model.mode == "tools" and _refuses_tools(refusal):
        return EndpointError(f"{name} takes no native tools {said}. Set the mode to auto or json.")
    if status in (400, 422) and model.effort and refusal.says("reasoning|effort|think"):
        return EndpointError(f"{name} refused the reasoning effort {said}. Change it, or leave it out.")
    if status in (404, 405) or 300 <= status < 400:
        return UnknownModelError(
            f"{where} does not serve a model named {name!r} {said}. "
            "Check the name, and the address, which usually ends in /v1."
        )
    if (refusal.wait or 0) > LONGEST_WAIT:
        return EndpointError(
            f"{where} asks for a wait of {refusal.wait:,.0f} seconds {said}. Run again then."
        )
    # The user may mend the server, and a refusal costs nothing, so a resumed run tries these again.
    if refusal.is_too_long:
        return ModelError(f"The prompt is too long {said}. Lower the context setting.", transient=True)
    if refusal.kind == "endless" or (400 <= status < 500 and status not in (408, 409, 425, 429)):
        return ModelError(f"The endpoint refused the request {said}.", transient=True)
    return None


def _moderated(refusal: RefusalError) -> bool:
    return refusal.says(_MODERATED) or (
        refusal.status == 403 and refusal.says("flagged|moderation|guardrail")
    )


def _refuses_tools(refusal: RefusalError) -> bool:
    # Mistral's complaint about the order of messages names the role `tool`, and is no refusal of them.
    mentioned = refusal.says(r"\btools?\b|tool[_ -](choice|use|call)|function[_ ]call|jinja")
    return mentioned and not refusal.says("after role|message_order")


def _error_in(body: Any) -> Json:
    if isinstance(body, list) and body:  # Gemini's
        body = body[0]
    error = body.get("error") or body if isinstance(body, dict) else body
    return error if isinstance(error, dict) else {"message": error} if error else {}


def _rejected_reply(error: Json, said: str) -> str | None:
    """The model's malformed call. Groq and Ollama send it inside an error, where others send it as text."""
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
