"""What a refused request means: ask another way, wait, give up on the case, or stop the run."""

import re
import time
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any

from mobility.errors import MobilityError, ModelError
from mobility.llm.functions import one_line
from mobility.llm.messages import Dialect
from mobility.llm.model import Model

LONGEST_WAIT = 120
_NO_CREDIT = r"insufficient[_ ](quota|balance|credits)|billing_hard_limit|arrearage"
_NO_MODEL = (
    r"model\b.{0,100}(not[_ ]found|not exist)|(unknown|invalid|no such|not a valid)[_ ]model|model_not_"
)
_WRONG_KEY = r"(incorrect|invalid|valid)[_ ]api[_ ]key|api key not valid"
_TOO_LONG = r"context[_ ](length|size|window)|too many tokens|prompt is too long"
_NO_TOOLS = r"\btools?\b|tool[_ -](choice|use|call)|function[_ ]call|jinja"


class EndpointError(MobilityError):
    """No case can succeed until the user mends the address, the key, the model's name or the quota."""


class UnknownModelError(EndpointError):
    """The endpoint does not know the model's name."""


@dataclass
class RefusalError(Exception):
    """One attempt that brought no completion. The status is 0 where HTTP itself failed."""

    status: int
    detail: str
    code: str = ""
    wait: float | None = None  # seconds, from Retry-After

    @classmethod
    def of(cls, status: int, body: Any, wait: float | None = None) -> "RefusalError":
        error = body.get("error") or body if isinstance(body, dict) else body
        if not isinstance(error, dict):
            return cls(status, str(error or ""), wait=wait)
        code = error.get("code")
        if code == "tool_use_failed":  # Groq's word for a malformed call, which another try may not repeat
            status = 502
        elif status == 200:  # OpenRouter puts the real status in the body
            status = int(str(code)) if re.fullmatch(r"[45]\d\d", str(code)) else 502
        detail = str(error.get("message") or error.get("detail") or error)
        return cls(status, detail, f"{code} {error.get('type')} {error.get('param')}", wait)

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.detail[:2000]} {self.code}", re.IGNORECASE))

    def quoted(self, model: Model) -> str:
        detail = one_line(model.without_secrets(self.detail), 240)
        return f"HTTP {self.status}: {detail}" if self.status else detail


def retry_after(headers: Any) -> float | None:
    """The header holds seconds or a date."""
    written = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", written):
        return float(written)
    try:
        return max(parsedate_to_datetime(written).timestamp() - time.time(), 0)
    except ValueError:
        return None


def another_dialect(refusal: RefusalError, dialect: Dialect, model: Model) -> Dialect | None:
    """The next way to ask, if the server objected to this one. No step leads back, so it always ends."""
    about_the_request = refusal.status in (400, 404, 422, 501) or refusal.says("jinja")
    if not about_the_request or refusal.says(_TOO_LONG):
        return None
    if dialect.api == "chat" and refusal.says(r"v1/responses|responses api|tools with reasoning_effort"):
        return replace(dialect, api="responses")
    if not dialect.thinking_off and refusal.says(r"enable[_ ]thinking"):  # Qwen3 on Alibaba's own service
        return replace(dialect, thinking_off=True)
    if dialect.actions == "tools":
        refused = model.mode == "auto" and refusal.says(_NO_TOOLS)
        return replace(dialect, actions="json_schema") if refused else None
    if dialect.actions != "text" and refusal.says(r"response[_ ]format|schema|json_object|grammar"):
        return replace(dialect, actions="json_object" if dialect.actions == "json_schema" else "text")
    return None


def raise_unless_passing(refusal: RefusalError, model: Model) -> None:
    status, where, said = refusal.status, model.address, f"({refusal.quoted(model)})"
    if status == 402 or refusal.says(_NO_CREDIT):
        raise EndpointError(f"The quota at {where} is used up {said}. Add credit, then run again.")
    if status == 403 and refusal.says("flagged|moderation|guardrail"):
        raise ModelError(f"The endpoint refused this case's prompt {said}.")
    if status in (401, 403) or (status == 400 and refusal.says(_WRONG_KEY)):
        problem = "refused the key" if model.key else "needs a key"
        raise EndpointError(f"{where} {problem} {said}. Set OPENAI_API_KEY, or type a key in the dashboard.")
    if 400 <= status < 500 and refusal.says(_NO_MODEL):
        raise UnknownModelError(f"{where} has no model named {model.name!r} {said}. Check the name.")
    if status in (400, 404, 422) and model.mode == "tools" and refusal.says(_NO_TOOLS):
        raise EndpointError(f"{model.name} takes no native tools {said}. Set the mode to auto or json.")
    if status in (400, 422) and model.effort and refusal.says("reasoning|effort|think"):
        raise EndpointError(f"{model.name} refused the reasoning effort {said}. Change it, or leave it out.")
    if status in (404, 405) or 300 <= status < 400:
        raise UnknownModelError(
            f"{where} does not serve a model named {model.name!r} {said}. "
            "Check the name, and the address, which usually ends in /v1."
        )
    if (refusal.wait or 0) > LONGEST_WAIT:
        raise EndpointError(f"{where} asks for a wait of {refusal.wait:,.0f} seconds {said}. Run again then.")
    # The user may mend the server, and a refusal costs nothing, so a resumed run tries these again.
    if refusal.says(_TOO_LONG):
        raise ModelError(f"The prompt is too long {said}. Lower the context setting.", transient=True)
    if 400 <= status < 500 and status not in (408, 409, 425, 429):
        raise ModelError(f"The endpoint refused the request {said}.", transient=True)
