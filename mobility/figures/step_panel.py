"""The steps of a case as HTML, with the verdict and the map's legend."""

import math

from mobility.core.wording import counted
from mobility.explain.scene import Scene
from mobility.figures.frame import Frame
from mobility.figures.markup import Html, join, tag
from mobility.tracing.events import Bars, Mended, Preferences, Sentence, ToolCalled
from mobility.tracing.steps import Step

STRATUM_NAMES = {
    "ih": "IH: visited before",
    "ooh": "OOH: new to the user",
    "fast": "Fast: routine",
    "hard": "Hard",
    "stay": "Stay",
    "move": "Move",
}
_MENDS = {"repaired": "reply repaired", "asked_again": "asked again", "fell_back": "fell back to rules"}


def step_list(scene: Scene, position: int, show_truth: bool, *, later: bool = True) -> Html:
    """Each step is a bar of the funnel, and the current one is open. `later=False` hides those to come."""
    steps = scene.steps if later else scene.steps[: position + 1]
    return tag("ol", "steps", (_step(scene, step, at, position, show_truth) for at, step in enumerate(steps)))


def sentence(scene: Scene, words: Sentence) -> Html:
    return join(word if isinstance(word, str) else place_link(scene, word) for word in words)


def place_link(scene: Scene, place: int) -> Html:
    return tag("span", "place", scene.name(place), data_place=place)


def funnel_width(count: int, of: int) -> str:
    """On a log scale, since a funnel runs from thousands to a handful."""
    return f"{100 * math.log1p(count) / math.log1p(max(of, count, 1)):.0f}%"


def bars(scene: Scene, chart: Bars) -> Html:
    longest = max(*chart.values, chart.mark or 0) or 1
    mark = tag("u", "", style=f"left:{100 * chart.mark / longest:.0f}%") if chart.mark is not None else None
    rows = (
        (
            tag("span", "name", label if isinstance(label, str) else place_link(scene, label)),
            tag("span", "track", tag("i", "", style=f"width:{100 * value / longest:.0f}%"), mark),
            tag("span", "number", f"{value:,.0f}" if value >= 100 else f"{value:.3g}"),
        )
        for label, value in zip(chart.labels, chart.values, strict=True)
    )
    key = tag("em", "", f" ┆ {chart.mark_label}: {chart.mark:g}") if mark else None
    return tag("figure", "", tag("figcaption", "", chart.title, key), tag("div", "bars", rows))


def verdict_bar(scene: Scene, show_truth: bool, *, finished: bool = True) -> Html:
    """The outcome in a sentence. With the truth hidden, nothing that gives it away is included."""
    answer = scene.trace.ranking[:1] if finished else ()
    facts = [tag("span", "", "Answer: ", place_link(scene, place)) for place in answer]
    outcome = scene.verdict if show_truth and finished else None
    if show_truth and scene.truth is None:
        facts.append(tag("span", "soft", "No visit was recorded at this moment, so there is no truth."))
    elif show_truth and scene.truth is not None:
        facts.append(tag("span", "", tag("b", "star", "★"), " Truth: ", place_link(scene, scene.truth)))
    strata = (name for name in scene.strata if show_truth or name in ("fast", "hard"))
    chips = (tag("span", "chip", STRATUM_NAMES[name]) for name in strata)
    tone = "" if not outcome else "right" if outcome.kind == "right" else "wrong"
    headline = tag("strong", "", outcome.sentence) if outcome else None
    return tag(
        "div", f"verdict {tone}", headline, tag("div", "facts", facts, tag("span", "", chips)), role="status"
    )


def legend(frame: Frame) -> Html:
    entries = (
        ("candidate", "Candidate", True),
        ("top", "Top five", frame.top),
        ("removed", "Removed here", frame.removed),
        ("own", "User's places", True),
        ("last", "Last seen", True),
        ("path", "Recent path", True),
        ("region", "Region", frame.regions),
        ("new", "New place", frame.new_places),
        ("truth", "Truth", frame.truth is not None),
        ("miss", "Error", frame.miss),
    )
    keys = (tag("span", "", tag("i", f"key {kind}"), words) for kind, words, shown in entries if shown)
    return tag("div", "legend", keys, tag("span", "soft", frame.note) if frame.note else None)


def _step(scene: Scene, step: Step, at: int, position: int, show_truth: bool) -> Html:
    outcome = scene.verdict if show_truth else None
    blamed = outcome and outcome.kind != "right" and outcome.step == at
    kept = scene.truth is not None and step.holds(scene.truth)
    mends = dict.fromkeys(_MENDS[note.how] for note in step.notes if isinstance(note, Mended))
    count = f"{step.after:,}" if step.after == step.before else f"{step.before:,} → {step.after:,}"
    head = tag(
        "button",
        "head",
        tag("span", "ordinal", at + 1),
        tag("span", "title", step.title),
        tag("span", f"chip {step.by}", scene.chooser(step)) if step.by else None,
        (tag("span", "chip mend", words) for words in mends),
        tag("span", "chip lost", "★ outranked" if kept else "★ lost here") if blamed else None,
        tag("span", "count", count),
        tag("span", "track", tag("i", "", style=f"width:{funnel_width(step.after, scene.steps[0].before)}")),
        data_step=at,
        aria_current="step" if at == position else None,
    )
    if at != position:
        return tag("li", "later" if at > position else "", head)
    return tag("li", "current", head, tag("div", "detail", _detail(scene, step, show_truth)))


def _detail(scene: Scene, step: Step, show_truth: bool) -> Html:
    lists: dict[str, tuple[str | int, ...]] = {}
    if isinstance(step.event, ToolCalled):
        lists = step.event.arguments
    elif isinstance(step.event, Preferences):
        lists = {"categories": step.event.categories, "regions": step.event.regions}
    arguments = (
        tag(
            "p",
            "arguments",
            tag("span", "soft", f"{name}: "),
            (tag("span", "chip", sentence(scene, (v,))) for v in values),
        )
        for name, values in lists.items()
        if values
    )
    fate = None
    if show_truth and scene.truth is not None and step.candidates:
        rank = step.rank_of(scene.truth)
        standing = f"is number {rank} of" if rank else "is not among the"
        fate = tag(
            "p", "", tag("b", "star", "★"), f" The truth {standing} {counted(step.after, 'candidate')}."
        )
    reason = tag("p", "reason", step.reason) if step.reason else None
    return join(
        reason,
        tag("p", "", sentence(scene, step.text)),
        arguments,
        fate,
        (bars(scene, c) for c in step.charts),
    )
