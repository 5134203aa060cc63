"""The commands for one case: `predict` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from mobility.cli.common import (
    AsJson,
    DatasetName,
    MethodName,
    print_json,
    print_table,
    printable,
    progress_bar,
)
from mobility.cli.options import MethodFlags
from mobility.core.errors import MobilityError
from mobility.core.table import Table

if TYPE_CHECKING:
    from mobility.explain.scene import Scene
    from mobility.methods.config import MethodConfig

PLACES_PRINTED = 10

UserId = Annotated[str, typer.Option("--user", help="The user's id, as written in the data.")]
TargetTime = Annotated[str, typer.Option("--at", help="ISO 8601. With no offset it is local to the dataset.")]
TruePlace = Annotated[
    str | None,
    typer.Option("--place", help="The true place's id, where the user has several visits at that time."),
]
HideTime = Annotated[
    bool,
    typer.Option("--hide-time", help="Hide the target time: predict from just after the previous visit."),
]


def predict_command(
    dataset: DatasetName,
    user: UserId,
    at: TargetTime,
    method: MethodName,
    options: MethodFlags,
    place: TruePlace = None,
    hide_time: HideTime = False,
    as_json: AsJson = False,
) -> None:
    """Predict where a user is at a time, and show each step."""
    from mobility.api import predict

    with progress_bar() as progress:
        prediction = predict(
            dataset, user, at, method, place=place, hide_time=hide_time, progress=progress, **options
        )
    if as_json:
        print_json(prediction.summary())
    else:
        _print(prediction.scene)
        if others := prediction.other_truths:
            print(printable(f"The user also visited {', '.join(others)} at this time. --place chooses one."))


def _print(scene: "Scene") -> None:
    synthetic = " (synthetic)" if scene.dataset.synthetic else ""
    case = f"User {scene.user} of {scene.dataset.name}{synthetic}, {scene.dataset.clock.label(scene.time)}"
    print(printable(f"{case}: {scene.decider}"), end="\n\n")
    steps = (
        (number, step.title, step.by or "", f"{step.before:,} → {step.after:,}", scene.say(step.text))
        for number, step in enumerate(scene.steps, 1)
    )
    print_table(Table(("", "Step", "By", "Candidates", "Result"), steps))
    print()
    for line in _reasons(scene):
        print(printable(line), end="\n\n")
    places = []
    for rank, place in enumerate(scene.trace.ranking[:PLACES_PRINTED], 1):
        about, mark = scene.places[place], "truth" if place == scene.truth else ""
        places.append((rank, scene.name(place), about.kind, about.id, mark))
    print_table(Table(("", "Place", "", "Id", ""), places))
    if scene.unchecked:
        print("\n" + printable(scene.unchecked))
    if scene.verdict and scene.truth is not None:
        print("\n" + printable(f"{scene.verdict.sentence} Truth: {scene.name(scene.truth)}."))


def _reasons(scene: "Scene") -> list[str]:
    """What the model gave as its reason for each step, with places by name."""
    lines, last = [], None
    for number, step in enumerate(scene.steps, 1):
        if step.by == "model" and step.reason and step.reason != last:  # the calls of one turn share a reason
            lines.append(f"The model's reason at step {number}: {scene.reason_in_words(step)}")
        last = step.reason
    return lines


def export_command(
    dataset: DatasetName,
    user: UserId,
    at: TargetTime,
    method: MethodName,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A file ending in .pdf, .svg, .png, .html or .json.")
    ],
    options: MethodFlags,
    place: TruePlace = None,
    hide_time: HideTime = False,
    title: Annotated[str, typer.Option(help="A heading for it.", show_default=False)] = "",
    reason: Annotated[
        bool, typer.Option("--reason", help="Print the model's reason under a figure.")
    ] = False,
    beside: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METHOD",
            help="Another method, with no model unless it needs one. Repeatable with --path.",
        ),
    ] = None,
    path: Annotated[
        Literal["day", "week"] | None,
        typer.Option(help="Draw the user's whole day or week, as lived and as predicted."),
    ] = None,
    wide: Annotated[bool, typer.Option("--wide", help="Make a figure two columns wide.")] = False,
    streets: Annotated[
        bool,
        typer.Option("--streets", help="Draw a figure on street tiles, whose server learns where it lies."),
    ] = False,
    keep_user_id: Annotated[
        bool, typer.Option("--keep-user-id", help="Write the real user id, which is otherwise replaced.")
    ] = False,
    doubtful_ids: Annotated[
        Literal["ask", "replace", "keep"],
        typer.Option(help="What to do with text that may be the user's id. ask stops, and quotes it."),
    ] = "ask",
) -> None:
    """Run one case, and write it as a paper figure, a page that steps through it offline, or JSON."""
    from mobility import api
    from mobility.figures.exports import check_streets, format_of

    # These are checked before any case runs, since a model's calls may cost money.
    form = format_of(output)
    if streets:
        check_streets(form, api.open_finder(dataset).dataset.info)
    if not output.expanduser().parent.is_dir():
        raise MobilityError(f"There is no folder {output.parent}. Create it, or choose another with -o.")
    if path and (wide or streets or reason):
        raise MobilityError("--wide, --streets and --reason are for one case. Leave them out with --path.")
    if not path and len(beside or ()) > 1:
        raise MobilityError("A case's figure has room for one --beside. Keep one, or add --path.")
    if reason and "model" not in options:
        raise MobilityError("--reason prints what a model said. Add --model, or leave it out.")
    configs = _with_others(method, options, beside or [])

    with progress_bar() as progress:
        how: dict[str, Any] = {"hide_time": hide_time, "progress": progress}
        words: dict[str, Any] = {"title": title, "keep_user_id": keep_user_id, "doubtful_ids": doubtful_ids}
        if path:
            written = api.export_path(dataset, user, at, configs, output, span=path, **words, **how)
        else:
            first, *others = (api.predict(dataset, user, at, each, place=place, **how) for each in configs)
            written = api.export(
                first,
                output,
                reason=reason,
                beside=others[0] if others else None,
                wide=wide,
                streets=streets,
                **words,
            )
    print(f"Wrote {written}")


def _with_others(method: str, options: dict[str, Any], others: list[str]) -> list["MethodConfig"]:
    """The method with its options, and then the others as they come."""
    from mobility.methods.options import configure
    from mobility.methods.registry import method_of

    configs = [configure(method, **options)]
    for other in map(method_of, others):
        configs.append(configure(other, model=options.get("model") if other.model == "required" else None))
    for config in configs:
        config.check()
    return configs
