"""The options of every command that can call a model."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from mobility.core.errors import MobilityError

if TYPE_CHECKING:
    from mobility.llm import Model

Mode = Annotated[
    str | None, typer.Option("--mode", help="How the model acts: tools, json, or auto (the default).")
]
PromptVariant = Annotated[str | None, typer.Option("--prompts", help="A saved variant of the prompts.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Ask the model again, even where a reply is cached.")]
Budget = Annotated[int | None, typer.Option("--budget", help="Stop, resumably, at this many tokens.")]
ContextSize = Annotated[
    int | None, typer.Option("--context", help="The model's context in tokens. The default is 4096.")
]
Effort = Annotated[str | None, typer.Option("--effort", help="A reasoning model's effort, such as low.")]
Timeout = Annotated[
    float | None, typer.Option("--timeout", help="Seconds to wait for a reply. The default is 120.")
]


def chosen_model(name: str | None, **options: Any) -> "Model | None":
    """The model at the environment's endpoint, or None without --model."""
    from mobility.llm import Model

    given = {option: value for option, value in options.items() if value is not None and value is not False}
    if name is None and given:
        raise MobilityError(f"--{next(iter(given))} applies to a model. Add --model, or leave it out.")
    return None if name is None else Model.from_environment(name, **given)
