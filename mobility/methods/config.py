"""A method with everything that decides its answers, apart from the data."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields, replace
from types import ModuleType
from typing import Any

from mobility.core.errors import MobilityError
from mobility.core.plugins import user_code
from mobility.history.settings import DEFAULT_SETTINGS, Settings
from mobility.llm import Model
from mobility.methods.identity import fingerprint, in_use, local_modules
from mobility.methods.interface import Method, built, ranker_of, settable

SETTINGS = tuple(each.name for each in fields(Settings))
_SECRET_WORDS = {"key", "apikey", "token", "secret", "password"}


@dataclass(frozen=True)
class MethodConfig:
    method: Method
    without: frozenset[str] = frozenset()
    settings: Settings = DEFAULT_SETTINGS
    model: Model | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict, hash=False)  # the method's own

    def __post_init__(self) -> None:
        own = tuple(sorted(self.method.declared("prompts", {}).items())) if self.model else ()
        if self.model and self.model.prompts.own != own:
            object.__setattr__(
                self, "model", replace(self.model, prompts=replace(self.model.prompts, own=own))
            )

    @property
    def name(self) -> str:
        return self.method.name

    def check_parts(self) -> None:
        if unknown := sorted(self.without - set(removable := self.method.removable)):
            choices = f"Choose from: {', '.join(removable)}." if removable else "It has no parts."
            raise MobilityError(f"{self.name} has no tool or stage named {unknown[0]!r}. {choices}")

    def check(self) -> None:
        """Refuse what cannot run. A config that only describes a stored decision need not pass."""
        if self.method.code is None:
            raise MobilityError(f"{self.name} is not loaded, so it cannot run. Name its file to load it.")
        self.check_parts()
        if self.method.model == "required" and not self.model:
            raise MobilityError(f"{self.name} needs a model. Choose one.")
        if self.method.model == "never" and self.model:
            raise MobilityError(f"{self.name} never calls a model. Leave the model out.")
        needed = (name for name, each in settable(self.method.code).items() if each.default is each.empty)
        unbuilt = isinstance(self.method.code, type) or not hasattr(self.method.code, "rank")
        if unbuilt and (missing := [name for name in needed if name not in self.parameters]):
            raise MobilityError(f"{self.name} needs a value for its parameter {missing[0]!r}. Set one.")

    def build(self) -> Any:
        """A new, unfitted object that can rank."""
        whole = built(self.method.code, self.parameters)
        with user_code(f"Leaving parts out of {self.name}"):
            return whole.without(self.without) if self.without else whole

    def fingerprint(self) -> str:
        """A hash of the code and parameters. An ablation has the whole method's."""
        return fingerprint(self._identity)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The user's code may write to its own globals as it runs, and still have the same run and fit."""
        with ExitStack() as watched:
            if self.method.origin == "user":
                for value in (self._identity, made := self.build(), ranker_of(made)):
                    watched.enter_context(in_use(value))
            yield

    def local_modules(self) -> list[ModuleType]:
        return local_modules(self._identity)

    @property
    def _identity(self) -> tuple[Any, ...]:
        return self.method.code, dict(sorted(self.parameters.items()))

    def written_parameters(self) -> dict[str, Any]:
        """The parameters as a run stores them: as JSON where they have that form, and with no credential."""
        return written_parameters(self.parameters)


def written_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _written(name, value) for name, value in sorted(parameters.items())}


def is_secret(parameter: str) -> bool:
    return bool(_SECRET_WORDS.intersection(parameter.lower().split("_")))


def _written(name: str, value: Any) -> Any:
    if isinstance(value, str) and is_secret(name):
        return "[hidden]"

    def plain(other: Any) -> Any:
        return other.item() if getattr(other, "ndim", None) == 0 else f"<{type(other).__name__}>"

    return json.loads(json.dumps(value, default=plain, skipkeys=True), parse_constant=str)
