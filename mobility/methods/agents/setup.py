"""What a method is built from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast

from mobility.core.progress import Progress, silent
from mobility.history import History
from mobility.llm import Model
from mobility.methods.agents.all_tools import Tool
from mobility.methods.agents.control import Controller
from mobility.methods.agents.replay import Fork, Replay

C = TypeVar("C", bound=Controller)


@dataclass(frozen=True)
class Setup:
    training: History  # the view at the end of the training split, for methods that fit
    without: frozenset[str] = frozenset()
    model: Model | None = None
    fork: Fork | None = None
    progress: Progress = silent

    def kept(self, tools: tuple[Tool, ...]) -> dict[str, Tool]:
        return {tool.name: tool for tool in tools if tool.name not in self.without}

    def controller(self, rules: C, with_model: Callable[[Model, C], C]) -> C:
        """A controller for one case."""
        live = with_model(self.model, rules) if self.model else rules
        return cast(C, Replay(self.fork, live)) if self.fork else live
