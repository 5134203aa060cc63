"""The user's choice of model."""

import os
import threading
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Final, Literal

from mobility.core.errors import CancelledError, MobilityError
from mobility.llm.addresses import base_url, environment_endpoint, public_address
from mobility.llm.budget import Meter
from mobility.llm.prices import Prices, is_number
from mobility.llm.tokens import count_tokens
from mobility.llm.variants import DEFAULT, Prompts, load_variant

MODES = ("auto", "tools", "json")
DEFAULT_CONTEXT = 32_768
SMALLEST_CONTEXT = 2048
DEFAULT_TIMEOUT = 120
LONGEST_TIMEOUT = 3600
SERVERS_OWN: Final = "server"  # as a temperature: none is sent
HIGHEST_TEMPERATURE = 2.0
LARGEST_SEED = 2**63 - 1

Temperature = float | Literal["server"]


class _Stop(threading.Event):
    def __reduce__(self) -> tuple[type["_Stop"], tuple[()]]:
        """A lock cannot be copied, so a copy of a model starts unstopped."""
        return _Stop, ()


@dataclass(frozen=True)
class Model:
    """A language model at an OpenAI-compatible endpoint, and how to ask it.

    Args:
        name: What the endpoint calls it.
        endpoint: An address such as http://127.0.0.1:11434/v1.
        key: It is never stored. A local server needs none.
        mode: Native "tools", a "json" schema, or "auto" for the first of them that works.
        prompts: A variant of the instructions.
        fresh: Ask again, even where a reply is cached.
        context: The model's context, in tokens.
        budget: Tokens, over the life of this object and of its copies with the same budget.
        effort: A reasoning model's effort, such as "low".
        timeout: Seconds to wait for a reply.
        temperature: From 0 to 2, or "server" to send none.
        seed: Sent with each request.
        input_price, cached_price, output_price: Each for a million tokens, in any one currency.
        money_budget: As `budget`, in that currency.
        dry_run, section, repeat, meter, hang_up: Set by estimates and runs. Leave them out.
    """

    name: str
    endpoint: str = field(repr=False)
    key: str = field(default="", repr=False)
    mode: str = "auto"
    prompts: Prompts = field(default_factory=Prompts)
    fresh: bool = False
    context: int = DEFAULT_CONTEXT
    budget: int | None = None
    effort: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    temperature: Temperature = 0.0
    seed: int | None = None
    input_price: float | None = None
    cached_price: float | None = None
    output_price: float | None = None
    money_budget: float | None = None
    # Nothing is sent: a stand-in calls the tools in this manner, so that prompts can be shown and counted.
    dry_run: Literal["together", "in turn"] | None = None
    section: str = ""  # where in the cache a fresh run keeps its own replies, so that it can resume from them
    repeat: bool = False  # that run repeats another, which must not borrow those replies
    meter: Meter = field(default_factory=Meter, compare=False, repr=False)
    # Once it is set, nothing more is sent, and whoever is waiting for a reply gets CancelledError.
    stop: threading.Event = field(default_factory=_Stop, init=False, compare=False, repr=False)
    # The same, but every copy shares it, and even a reply that a batch would see through is given up.
    hang_up: threading.Event = field(default_factory=_Stop, compare=False, repr=False)

    def __post_init__(self) -> None:
        self._check_sampling()
        self._check_budgets()
        if (meter := Meter(self.budget, self.money_budget, self.prices)).terms != self.meter.terms:
            object.__setattr__(self, "meter", meter)
        base_url(self.endpoint)
        if not self.name.strip():
            raise MobilityError("The model has no name. Give the one that the endpoint knows it by.")
        if not (self.key.isascii() and self.key.isprintable()) or self.key != self.key.strip():
            raise MobilityError("The key holds a character that no key has. Copy it again.")
        if self.mode not in MODES:
            raise MobilityError(f"There is no mode named {self.mode!r}. Choose from: {', '.join(MODES)}.")
        if self.context < SMALLEST_CONTEXT:
            raise MobilityError(
                f"The context must be {SMALLEST_CONTEXT:,} tokens or more, not {self.context}."
            )
        for purpose, text in self.prompts.edits:
            if count_tokens(text) > self.context / 3:
                raise MobilityError(
                    f"The {purpose} prompt of {self.prompts.name!r} leaves no room for the case in a context "
                    f"of {self.context:,} tokens. Shorten it, or raise the context setting."
                )
        if not 0 < self.timeout <= LONGEST_TIMEOUT:
            raise MobilityError(f"The timeout must be above 0 and at most {LONGEST_TIMEOUT:,} seconds.")

    def _check_sampling(self) -> None:
        if self.temperature != SERVERS_OWN:
            if not is_number(self.temperature) or not 0 <= self.temperature <= HIGHEST_TEMPERATURE:
                raise MobilityError(
                    f"The temperature is a number from 0 to {HIGHEST_TEMPERATURE:g}, or {SERVERS_OWN!r} for "
                    f"the server's own, not {self.temperature!r}."
                )
            object.__setattr__(self, "temperature", self.temperature + 0.0)  # 0 and 0.0 are one request
        if self.seed is not None:
            if not isinstance(self.seed, Integral) or not 0 <= self.seed <= LARGEST_SEED:
                raise MobilityError(f"The seed is a whole number from 0 to 2^63 - 1, not {self.seed!r}.")
            object.__setattr__(self, "seed", int(self.seed))

    def _check_budgets(self) -> None:
        if self.budget is not None and self.budget < 1:
            raise MobilityError(f"The budget must be 1 token or more, not {self.budget}.")
        if self.money_budget is not None:
            if not is_number(self.money_budget) or self.money_budget <= 0:
                raise MobilityError(f"A budget in money must be above 0, not {self.money_budget!r}.")
            if not self.prices:
                raise MobilityError("A budget in money needs the input and output prices. Give both.")

    @classmethod
    def from_environment(cls, name: str, *, prompts: str = DEFAULT, **options: Any) -> "Model":
        """The model at OPENAI_BASE_URL. Only this reads OPENAI_API_KEY, so that key goes nowhere else.

        Args:
            name, options: As for `Model`.
            prompts: The name of a saved variant.
        """
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        return cls(name, environment_endpoint(), key, prompts=load_variant(prompts), **options)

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

    def raise_if_stopped(self) -> None:
        """Raise `CancelledError` once the work that uses this model has been stopped."""
        if self.stop.is_set() or self.hang_up.is_set():
            raise CancelledError("Stopped before the model answered.")

    def provenance(self) -> dict[str, Any]:
        """What a run stores: everything that shapes the answers, and no credential."""
        return {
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
