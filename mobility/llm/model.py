"""The user's choice of model, and the state of the work that uses it."""

import os
import threading
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, Final, Literal

import pydantic
from pydantic import BeforeValidator, Field, InstanceOf
from pydantic.fields import FieldInfo

from mobility.core.errors import CancelledError, MobilityError
from mobility.llm.addresses import base_url, environment_endpoint, public_address
from mobility.llm.budget import Meter
from mobility.llm.messages import count_tokens, parsed
from mobility.llm.prices import Prices
from mobility.llm.variants import Prompts, load_variant

if TYPE_CHECKING:
    import openai

    from mobility.llm.forking import Script

DEFAULT_MAX_OUTPUT = 16_384
LONGEST_TIMEOUT = 3600
SERVERS_OWN: Final = "server"  # as a temperature: none is sent
UNNAMED = "the method's own model"
_NOT_OPTIONS = ("name", "endpoint", "key", "run_state")
_NOT_EXTRA = {
    "model",
    "messages",
    "input",
    "tools",
    "max_tokens",
    "max_completion_tokens",
    "max_output_tokens",
}

Mode = Literal["auto", "tools", "json"]
Temperature = Annotated[float, Field(ge=0, le=2)] | Literal["server"]


@dataclass(frozen=True)
class RunState:
    """What a run or an estimate keeps beside a model's settings. Copies of the model share it.

    Attributes:
        meter: What has been spent.
        stop: Once it is set, nothing more is sent. Replies in flight are awaited.
        cancel: The same, but replies in flight are given up.
        dry_run: Nothing is sent. A stand-in calls the tools in this manner, so that prompts can be counted.
        section: Where in the cache a fresh run keeps its replies, so that it can resume from them.
        repeat: That run repeats another, which must not borrow those replies.
        script: The replies that a fork gives before the model takes over.
    """

    meter: Meter = field(default_factory=Meter)
    stop: threading.Event = field(default_factory=threading.Event)
    cancel: threading.Event = field(default_factory=threading.Event)
    dry_run: Literal["together", "in turn"] | None = None
    section: str = ""
    repeat: bool = False
    script: "Script | None" = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("stop", "cancel")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An event cannot be copied, so a copy starts unstopped."""
        vars(self).update(state, stop=threading.Event(), cancel=threading.Event())

    def raise_if_stopped(self) -> None:
        if self.stop.is_set() or self.cancel.is_set():
            raise CancelledError("Stopped before the model answered.")


def _variant(given: Any) -> Any:
    return load_variant(given) if isinstance(given, str) else given


def _json_object(given: Any) -> Any:
    return parsed(given) if isinstance(given, str) and parsed(given) is not None else given


@pydantic.dataclasses.dataclass(frozen=True, config=pydantic.ConfigDict(allow_inf_nan=False, extra="forbid"))
class Model:
    """A language model at an OpenAI-compatible endpoint, and how to ask it.

    Args:
        name: What the endpoint calls it.
        endpoint: An address such as http://127.0.0.1:11434/v1.
        key: It is never stored. A local server needs none.
        mode: Native "tools", a "json" schema, or "auto" for the first of them that works.
        prompts: The name of a saved variant of the instructions.
        fresh: Ask again, even where a reply is cached.
        context: The model's context, in tokens.
        budget: Tokens, over the life of this object and of its copies with the same budget.
        effort: A reasoning model's effort, such as "low".
        timeout: Seconds to wait for a reply.
        temperature: From 0 to 2, or "server" to send none.
        seed: Sent with each request.
        input_price, cached_price, output_price: Each for a million tokens, in any one currency.
        money_budget: As `budget`, in that currency.
        max_output: The longest reply, in tokens.
        extra_body: More fields for each request, such as `{"top_p": 0.95}`.
        accept_mix: Let a run go on when its replies come from more than one model.
        reword: Text to replace in every prompt, such as `{"Be bold.": "Be careful."}`.
        run_state: Set by estimates and runs. Leave it out.
    """

    name: str
    endpoint: str = field(repr=False)
    key: str = field(default="", repr=False)
    mode: Annotated[
        Mode, Field(title="Mode", description="How the model acts: native tools, a JSON schema, or auto.")
    ] = "auto"
    prompts: Annotated[
        InstanceOf[Prompts],
        BeforeValidator(_variant),
        Field(title="Prompts", description="A saved variant of the prompts."),
    ] = field(default=Prompts())
    fresh: Annotated[
        bool, Field(title="Fresh replies", description="Ask again, even where a reply is cached.")
    ] = False
    context: Annotated[int, Field(title="Context", description="The model's context in tokens.", ge=2048)] = (
        32_768
    )
    budget: Annotated[
        int | None, Field(title="Budget", description="Stop, resumably, at this many tokens.", ge=1)
    ] = None
    effort: Annotated[
        str | None, Field(title="Reasoning effort", description="A reasoning model's effort, such as low.")
    ] = None
    timeout: Annotated[
        float, Field(title="Timeout", description="Seconds to wait for a reply.", gt=0, le=LONGEST_TIMEOUT)
    ] = 120.0
    temperature: Annotated[
        Temperature, Field(title="Temperature", description="From 0 to 2, or server for its own.")
    ] = 0.0
    seed: Annotated[
        int | None, Field(title="Seed", description="Sent with each request.", ge=0, lt=2**63)
    ] = None
    input_price: Annotated[
        float | None, Field(title="Input price", description="The price of a million input tokens.", ge=0)
    ] = None
    cached_price: Annotated[
        float | None,
        Field(title="Cached price", description="The price of a million that the provider had cached.", ge=0),
    ] = None
    output_price: Annotated[
        float | None, Field(title="Output price", description="The price of a million output tokens.", ge=0)
    ] = None
    money_budget: Annotated[
        float | None, Field(title="Budget in money", description="Stop, resumably, at this cost.", gt=0)
    ] = None
    max_output: Annotated[
        int,
        Field(title="Longest reply", description="The most tokens in a reply, with its reasoning.", ge=16),
    ] = DEFAULT_MAX_OUTPUT
    extra_body: Annotated[
        dict[str, pydantic.JsonValue] | None,
        BeforeValidator(_json_object),
        Field(title="Extra body", description='More fields for each request, as JSON: {"top_p": 0.95}.'),
    ] = field(default=None, hash=False)
    accept_mix: Annotated[
        bool, Field(title="Accept a mix", description="Go on when replies come from more than one model.")
    ] = False
    reword: Annotated[
        dict[Annotated[str, Field(min_length=1)], str] | None,
        BeforeValidator(_json_object),
        Field(title="Rewording", description='Text to replace in every prompt, as JSON: {"old": "new"}.'),
    ] = field(default=None, hash=False)
    run_state: InstanceOf[RunState] = field(default_factory=RunState, compare=False, repr=False)

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _name_the_mistake(cls, given: Any, validate: pydantic.ValidatorFunctionWrapHandler) -> "Model":
        try:
            return validate(given)
        except pydantic.ValidationError as error:
            mistake = error.errors()[0]
        name = str(mistake["loc"][0]) if mistake["loc"] else ""
        if option := cls.options().get(name):
            raise MobilityError(
                f"The {name} cannot be {mistake['input']!r}. {option.title}: {mistake['msg']}."
            )
        # The value is left out, since it could be the key.
        raise MobilityError(f"The model's setting {name!r} is wrong. {mistake['msg']}.")

    def __post_init__(self) -> None:
        base_url(self.endpoint)
        if not self.name.strip():
            raise MobilityError("The model has no name. Give the one that the endpoint knows it by.")
        if not (self.key.isascii() and self.key.isprintable()) or self.key != self.key.strip():
            raise MobilityError("The key holds a character that no key has. Copy it again.")
        if self.money_budget is not None and not self.prices:
            raise MobilityError("A budget in money needs the input and output prices. Give both.")
        if taken := sorted(_NOT_EXTRA.intersection(self.extra_body or ())):
            raise MobilityError(
                f"The extra body cannot set {taken[0]!r}. For a reply's length, set max_output."
            )
        for purpose, text in self.prompts.edits:
            if count_tokens(text) > self.context / 3:
                raise MobilityError(
                    f"The {purpose} prompt of {self.prompts.name!r} leaves no room for the case in a context "
                    f"of {self.context:,} tokens. Shorten it, or raise the context setting."
                )
        meter = Meter(self.budget, self.money_budget, self.prices)
        if meter.terms != self.meter.terms:
            object.__setattr__(self, "run_state", replace(self.run_state, meter=meter))

    @classmethod
    def options(cls) -> dict[str, FieldInfo]:
        """The settings that flags, experiment files and forms offer, each with its label, help and range."""
        fields: dict[str, FieldInfo] = cls.__pydantic_fields__  # type: ignore[attr-defined]
        return {name: info for name, info in fields.items() if name not in _NOT_OPTIONS}

    @classmethod
    def from_environment(cls, name: str, **options: Any) -> "Model":
        """The model at OPENAI_BASE_URL. Only this reads OPENAI_API_KEY, so that key goes nowhere else.

        Args:
            name, options: As for `Model`.
        """
        return cls(name, environment_endpoint(), os.environ.get("OPENAI_API_KEY", "").strip(), **options)

    @classmethod
    def unnamed(cls, **options: Any) -> "Model":
        """The environment's endpoint, for a method whose own code names the model."""
        return cls.from_environment(UNNAMED, **options)

    def client(self) -> "openai.OpenAI":
        """An `openai` client. Inside a method, its calls are cached, counted and traced."""
        import openai

        return openai.OpenAI(base_url=self.endpoint, api_key=self.key or "none")

    def with_run_state(self, **changes: Any) -> "Model":
        """A copy with these fields of its `RunState` changed."""
        return replace(self, run_state=replace(self.run_state, **changes))

    @property
    def is_unnamed(self) -> bool:
        """Whether it only carries a budget and the like, for a method whose own code names the model."""
        return self.name == UNNAMED

    @property
    def meter(self) -> Meter:
        """What it has spent: `meter.spent` in tokens, and `meter.cost` in money."""
        return self.run_state.meter

    @property
    def address(self) -> str:
        """The endpoint as it is shown and stored: with no login or query, and no token in its path."""
        return public_address(self.endpoint)

    @property
    def prices(self) -> Prices | None:
        """The three prices together, or None if none was given."""
        return Prices.of(self.input_price, self.cached_price, self.output_price)

    @property
    def sampling(self) -> dict[str, Any]:
        """What a request says of sampling, unless the server refuses it."""
        chosen = {"temperature": self.temperature, "seed": self.seed}
        return {name: value for name, value in chosen.items() if value not in (None, SERVERS_OWN)}

    def provenance(self) -> dict[str, Any]:
        """What a run stores: everything that shapes the answers, and no credential."""
        stored = {
            "name": self.name,
            "endpoint": self.address,
            "mode": self.mode,
            "context": self.context,
            "effort": self.effort,
            "temperature": self.temperature,
            "seed": self.seed,
            "variant": self.prompts.name,
            "prompts_hash": self.prompts.digest,
            "prompt_edits": dict(self.prompts.edits),
        }
        # These are absent at their defaults, as in the runs that were stored before they existed.
        if self.max_output != DEFAULT_MAX_OUTPUT:
            stored["max_output"] = self.max_output
        if self.extra_body:
            stored["extra_body"] = self.extra_body
        if self.reword:
            stored["reword"] = self.reword
        return stored
