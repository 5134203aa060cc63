"""`mobility export`."""

from pathlib import Path
from typing import Annotated

import typer

from mobility.cli import model_options
from mobility.cli.common import DatasetName, MethodName, ModelName, TargetTime, UserId, Without, progress_bar


def command(
    dataset: DatasetName,
    user: UserId,
    at: TargetTime,
    method: MethodName,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A file ending in .pdf, .svg, .png, .html or .json.")
    ],
    model: ModelName = None,
    without: Without = None,
    wide: Annotated[bool, typer.Option("--wide", help="Make a figure two columns wide.")] = False,
    keep_user_id: Annotated[
        bool, typer.Option("--keep-user-id", help="Write the real user id, which is otherwise replaced.")
    ] = False,
    mode: model_options.Mode = None,
    prompts: model_options.PromptVariant = None,
    context: model_options.ContextSize = None,
    effort: model_options.Effort = None,
    timeout: model_options.Timeout = None,
) -> None:
    """Run one case, and write it as a paper figure, a page that steps through it offline, or JSON."""
    from mobility.api import predict
    from mobility.core.errors import MobilityError
    from mobility.figures.exports import export_scene, format_of

    # Both are checked before the case runs, since a model's calls may cost money.
    format_of(output)
    if not output.expanduser().parent.is_dir():
        raise MobilityError(f"There is no folder {output.parent}. Create it, or choose another with -o.")
    chosen = model_options.chosen_model(
        model, mode=mode, prompts=prompts, context=context, effort=effort, timeout=timeout
    )
    with progress_bar() as progress:
        prediction = predict(
            dataset, user, at, method, model=chosen, without=without or (), progress=progress
        )
    print(f"Wrote {export_scene(prediction.scene, output, keep_user_id=keep_user_id, wide=wide)}")
