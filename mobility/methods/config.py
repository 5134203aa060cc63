"""A method with everything that decides its answers, apart from the data."""

import json
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

from mobility.core.errors import MobilityError
from mobility.core.plugins import pickled_with_code, user_code
from mobility.core.spelling import option
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.llm import Model
from mobility.methods.inputs import digest
from mobility.methods.interface import Method, built
from mobility.tracing.forks import Amendments

SETTINGS = tuple(each.name for each in fields(Settings))
SEED_NAMES = ("seed", "random_state")  # of a parameter that takes the seed
_SECRET_WORDS = {"key", "apikey", "token", "secret", "password"}


@dataclass(frozen=True)
class MethodConfig:
    """A method as it has been set up. `options.configure` makes one."""

    method: Method
    without: frozenset[str] = frozenset()
    settings: Settings = DEFAULT_SETTINGS
    model: Model | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)  # the method's own
    seed: int = 0  # of the generators that a user's code draws from
    # Set for a fresh start. Only a fit that was made under the same text is then reused.
    fresh: str = ""

    def __post_init__(self) -> None:
        # The model looks instructions up by name, so it must hold the method's own.
        own = tuple(sorted(self.method.prompts.items()))
        if self.model and self.model.prompts.own != own:
            prompts = replace(self.model.prompts, own=own)
            object.__setattr__(self, "model", replace(self.model, prompts=prompts))

    @property
    def name(self) -> str:
        return self.method.name

    @cached_property
    def amendments(self) -> Amendments:
        """What is changed about its steps: the parts left out, and the parameters named `STEP.ARGUMENT`."""
        return Amendments.of(self.without, self.parameters)

    def check_parts(self) -> None:
        """Refuse to leave out a part that the method does not have."""
        parts = self.method.parts
        if unknown := sorted(self.without - set(parts)):
            choices = f"Choose from: {', '.join(parts)}." if parts else "It has no parts."
            raise MobilityError(f"{self.name} has no tool or stage named {unknown[0]!r}. {choices}")

    def check(self) -> None:
        """Refuse what cannot run. A config that only describes a stored decision need not pass."""
        if not self.method.is_loaded:
            raise MobilityError(f"{self.name} is not loaded, so it cannot run. Name its file to load it.")
        self.check_parts()
        if self.method.model == "required" and (not self.model or self.model.is_unnamed):
            raise MobilityError(f"{self.name} needs a model. Choose one.")
        if self.model and self.model.is_unnamed and self.method.origin != "user":
            raise MobilityError(f"That option applies to a model. Add {option('model')}, or leave it out.")
        # A user's method may have a client of its own, though it takes no model.
        if self.method.model == "never" and self.model and self.method.origin != "user":
            raise MobilityError(f"{self.name} never calls a model. Leave the model out.")
        for name, parameter in self.method.parameters.items():
            if parameter.required and name not in self.parameters:
                raise MobilityError(f"{self.name} needs a value for its parameter {name!r}. Set one.")

    def build(self) -> Any:
        """A new, unfitted object that can rank. The method's code must be in this process."""
        own = {name: value for name, value in self.parameters.items() if "." not in name}
        whole = built(self.method.code, own)
        with user_code(f"Leaving parts out of {self.name}"):
            return whole.without(self.without) if self.without and hasattr(whole, "without") else whole

    def fingerprint(self) -> str:
        """A hash of the method's version and parameters. An ablation has the whole method's."""
        return digest((self.method.version, self.parameters_hash()))

    def parameters_hash(self) -> str:
        return digest([(name, _hash_of(value)) for name, value in sorted(self.parameters.items())])

    def written_parameters(self) -> dict[str, Any]:
        """The parameters as a run stores them: as JSON where they have that form, and with no credential."""
        return written_parameters(self.parameters)


def written_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _written(name, value) for name, value in sorted(parameters.items())}


def is_secret(parameter: str) -> bool:
    """Whether a parameter's name suggests a credential."""
    return bool(_SECRET_WORDS.intersection(parameter.lower().split("_")))


def _hash_of(value: Any) -> str:
    """A hash of a parameter's value. One that cannot be pickled gets a new hash each time."""
    with suppress(TypeError, ValueError):
        return digest(json.dumps(value))
    with suppress(Exception):  # whatever the user's object raises
        return digest(pickled_with_code(value))
    return uuid.uuid4().hex


def _written(name: str, value: Any) -> Any:
    if isinstance(value, str) and is_secret(name):
        return "[hidden]"

    def plain(other: Any) -> Any:
        return other.item() if getattr(other, "ndim", None) == 0 else f"<{type(other).__name__}>"

    return json.loads(json.dumps(value, default=plain, skipkeys=True), parse_constant=str)
