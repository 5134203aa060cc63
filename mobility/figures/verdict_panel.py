"""A case's outcome as HTML, with the strata that it belongs to."""

from mobility.explain.scene import Scene
from mobility.figures.markup import Html, tag
from mobility.figures.step_panel import place_link

NO_TRUTH = "No visit was recorded at this moment, so there is no truth."
STRATUM_NAMES = {
    "ih": "IH: visited before",
    "ooh": "OOH: new to the user",
    "fast": "Fast: routine at this hour",
    "hard": "Hard: no routine at this hour",
    "stay": "Stay",
    "move": "Move",
}
STRATUM_MEANINGS = {
    "ih": "IH, in history: the user had been to the true place before.",
    "ooh": "OOH, out of history: the user had never been to the true place.",
    "fast": "The user is nearly always at one place on this weekday at this hour, so a fast path can answer.",
    "hard": "No one place dominates the user's visits on this weekday at this hour.",
    "stay": "The true place is where the user was last seen.",
    "move": "The true place is not where the user was last seen.",
}


def verdict_bar(scene: Scene, show_truth: bool, *, finished: bool = True) -> Html:
    """The outcome in a sentence. With the truth hidden, nothing that gives it away is included."""
    answer = scene.trace.ranking[:1] if finished else ()
    facts = [tag("span", "", "Answer: ", place_link(scene, place)) for place in answer]
    outcome = scene.verdict if show_truth and finished else None
    if show_truth and scene.truth is None:
        facts.append(tag("span", "soft", NO_TRUTH))
    elif show_truth and scene.truth is not None:
        facts.append(tag("span", "", tag("b", "star", "★"), " Truth: ", place_link(scene, scene.truth)))
    strata = (name for name in scene.strata if show_truth or name in ("fast", "hard"))
    chips = (tag("span", "chip", STRATUM_NAMES[name], title=STRATUM_MEANINGS[name]) for name in strata)
    tone = "" if not outcome else "right" if outcome.kind == "right" else "wrong"
    headline = tag("strong", "", outcome.sentence) if outcome else None
    return tag(
        "div", f"verdict {tone}", headline, tag("div", "facts", facts, tag("span", "", chips)), role="status"
    )
