"""What a refused request means: ask another way, wait, give up on the case, or stop the run."""

from dataclasses import replace

from mobility.core.errors import MobilityError, ModelError
from mobility.llm.messages import Dialect
from mobility.llm.model import Model
from mobility.llm.refusals import RefusalError

LONGEST_WAIT = 120
_NO_CREDIT = r"insufficient[_ ](quota|balance|credits)|billing_hard_limit|arrearage|credit balance"
_NO_MODEL = (
    r"model\b.{0,100}(not[_ ]found|not exist)|(unknown|invalid|no such|not a valid)[_ ]model|model_not_"
)
_WRONG_KEY = r"(incorrect|invalid|valid)[_ ]api[_ ]key|api key not valid"
_TOO_LONG = r"context[_ ](length|size|window)|too many tokens|prompt is too long"
_MODERATED = r"content[_ ](filter|policy|management policy)|data_inspection_failed"
_RESPONSES_ONLY = r"v1/responses|responses api|tools with reasoning_effort|OperationNotSupported"
_NO_ECHO = r"messages.{0,200}reasoning.{0,60}(unsupported|not permitted)"
# Named on its own: not as part of a model's name, nor with its value in an echo of the whole request.
_SETTING = r"""(?<![\w/-]){}(?![\w-])(?!\\*['"]\s*:\s*\d)"""


class EndpointError(MobilityError):
    """No case can succeed until the user mends the address, the key, the model's name or the quota."""


class UnknownModelError(EndpointError):
    """The endpoint does not know the model's name."""


def another_dialect(refusal: RefusalError, dialect: Dialect, model: Model) -> Dialect | None:
    """The next way to ask, if the server objected to this one. No step leads back, so it always ends."""
    about_the_request = refusal.status in (400, 404, 422, 501) or refusal.says("jinja")
    if not about_the_request or refusal.says(_TOO_LONG) or _moderated(refusal):
        return None
    if dialect.api == "chat" and refusal.says(_RESPONSES_ONLY):
        return replace(dialect, api="responses")
    for setting in model.sampling:
        if dialect.sends(setting) and refusal.says(_SETTING.format(setting)):
            return replace(dialect, seed=False) if setting == "seed" else replace(dialect, temperature=False)
    if not dialect.thinking_off and refusal.says(r"enable[_ ]thinking"):  # Qwen3 on Alibaba's own service
        return replace(dialect, thinking_off=True)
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


def raise_unless_passing(refusal: RefusalError, model: Model) -> None:
    status, where, said = refusal.status, model.address, f"({refusal.quoted(model)})"
    if status == 402 or refusal.says(_NO_CREDIT):
        raise EndpointError(f"The quota at {where} is used up {said}. Add credit, then run again.")
    if status == 429 and refusal.says("PerDay" if refusal.wait is not None else r"per.?day|daily"):
        raise EndpointError(f"The daily quota at {where} is used up {said}. Run again when it is renewed.")
    if status == 200 and refusal.says("unexpected endpoint"):  # LM Studio
        raise EndpointError(f"{where} is not the server's API {said}. The address usually ends in /v1.")
    if _moderated(refusal):
        raise ModelError(f"The endpoint refused this case's prompt {said}.")
    if status in (401, 403) or (status == 400 and refusal.says(_WRONG_KEY)):
        problem = "refused the key" if model.key else "needs a key"
        raise EndpointError(f"{where} {problem} {said}. Set OPENAI_API_KEY, or type a key in the dashboard.")
    if 400 <= status < 500 and refusal.says(_NO_MODEL):
        raise UnknownModelError(f"{where} has no model named {model.name!r} {said}. Check the name.")
    if status in (400, 404, 422) and model.mode == "tools" and _refuses_tools(refusal):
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
    if refusal.endless or (400 <= status < 500 and status not in (408, 409, 425, 429)):
        raise ModelError(f"The endpoint refused the request {said}.", transient=True)


def _moderated(refusal: RefusalError) -> bool:
    return refusal.says(_MODERATED) or (
        refusal.status == 403 and refusal.says("flagged|moderation|guardrail")
    )


def _refuses_tools(refusal: RefusalError) -> bool:
    """Mistral's complaint about the order of messages names the role `tool`, and is no refusal of them."""
    mentioned = refusal.says(r"\btools?\b|tool[_ -](choice|use|call)|function[_ ]call|jinja")
    return mentioned and not refusal.says("after role|message_order")
