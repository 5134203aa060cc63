"""`mobility predict`: one case, step by step."""

from typing import TYPE_CHECKING

from mobility.cli import common
from mobility.cli.options import HideTime, MethodFlags

if TYPE_CHECKING:
    from mobility.explain.scene import Scene

PLACES_PRINTED = 10


def command(
    dataset: common.DatasetName,
    user: common.UserId,
    at: common.TargetTime,
    method: common.MethodName,
    options: MethodFlags,
    place: common.TruePlace = None,
    hide_time: HideTime = False,
    as_json: common.AsJson = False,
) -> None:
    """Predict where a user is at a time, and show each step."""
    from mobility.api import predict

    with common.progress_bar() as progress:
        prediction = predict(
            dataset, user, at, method, place=place, hide_time=hide_time, progress=progress, **options
        )
    if as_json:
        common.print_json(prediction.summary())
    else:
        _print(prediction.scene)
        if others := prediction.other_truths:
            print(
                common.printable(
                    f"The user also visited {', '.join(others)} at this time. --place chooses one."
                )
            )


def _print(scene: "Scene") -> None:
    synthetic = " (synthetic)" if scene.dataset.synthetic else ""
    case = f"User {scene.user} of {scene.dataset.name}{synthetic}, {scene.dataset.clock.label(scene.time)}"
    print(common.printable(f"{case}: {scene.decider}"), end="\n\n")
    steps = (
        (number, step.title, step.by or "", f"{step.before:,} → {step.after:,}", scene.say(step.text))
        for number, step in enumerate(scene.steps, 1)
    )
    common.print_table(("", "Step", "By", "Candidates", "Result"), steps)
    print()
    for line in _reasons(scene):
        print(common.printable(line), end="\n\n")
    places = (
        (
            rank,
            scene.name(place),
            scene.places[place].kind,
            scene.places[place].id,
            "truth" if place == scene.truth else "",
        )
        for rank, place in enumerate(scene.trace.ranking[:PLACES_PRINTED], 1)
    )
    common.print_table(("", "Place", "", "Id", ""), places)
    if scene.unchecked:
        print("\n" + common.printable(scene.unchecked))
    if scene.verdict and scene.truth is not None:
        print("\n" + common.printable(f"{scene.verdict.sentence} Truth: {scene.name(scene.truth)}."))


def _reasons(scene: "Scene") -> list[str]:
    """What the model gave as its reason for each step, with places by name."""
    lines, last = [], None
    for number, step in enumerate(scene.steps, 1):
        if step.by == "model" and step.reason and step.reason != last:  # the calls of one turn share a reason
            lines.append(f"The model's reason at step {number}: {scene.reason_in_words(step)}")
        last = step.reason
    return lines
