"""The steps of a case as HTML."""

import math
import re
from collections.abc import Iterator
from typing import Any

from mobility.core.wording import counted, distance
from mobility.explain.scene import Scene
from mobility.figures.markup import Html, join, tag
from mobility.figures.reasons import marked_reason, unsupported_chip
from mobility.tracing.events import Bars, Gated, Mended, Preferences, Sentence, ToolCalled
from mobility.tracing.steps import Step

MENDS = {"repaired": "reply repaired", "asked_again": "asked again", "fell_back": "fell back to rules"}


def step_list(scene: Scene, position: int, show_truth: bool, *, later: bool = True) -> Html:
    """Each step is a bar of the funnel, and the current one is open. `later=False` hides those to come."""
    steps = scene.steps if later else scene.steps[: position + 1]
    return tag("ol", "steps", (_step(scene, step, at, position, show_truth) for at, step in enumerate(steps)))


def _sentence(scene: Scene, words: Sentence) -> Html:
    return join(word if isinstance(word, str) else place_link(scene, word) for word in words)


def place_link(scene: Scene, place: int) -> Html:
    return tag("span", "place", scene.name(place), data_place=place)


def handle_key(scene: Scene, step: Step) -> Html:
    """Which place a prompt means by P1, P2 and so on."""
    rows = (tag("div", "name", f"{handle} ", link) for handle, link in _handles(scene, step).items())
    caption = tag(
        "figcaption",
        "",
        "The prompt's places. The map marks those that it has room for. Click one to ring it.",
    )
    return tag("figure", "", caption, tag("div", "handles", rows)) if step.handles else Html()


def funnel_width(count: int, of: int) -> str:
    """On a log scale, since a funnel runs from thousands to a handful."""
    return f"{100 * math.log1p(count) / math.log1p(max(of, count, 1)):.0f}%"


def _bars(scene: Scene, chart: Bars) -> Html:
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


def _step(scene: Scene, step: Step, at: int, position: int, show_truth: bool) -> Html:
    outcome = scene.verdict if show_truth else None
    blamed = outcome and outcome.kind != "right" and outcome.step == at
    kept = scene.truth is not None and step.holds(scene.truth)
    mends = dict.fromkeys(MENDS[note.how] for note in step.notes if isinstance(note, Mended))
    head = tag(
        "button",
        "head",
        tag("span", "ordinal", at + 1),
        tag("span", "title", step.title),
        tag("span", f"chip {step.by}", scene.chooser(step)) if step.by else None,
        (tag("span", "chip mend", words) for words in mends),
        unsupported_chip(scene.checked(step)),
        tag("span", "chip lost", "★ outranked" if kept else "★ lost here") if blamed else None,
        tag("span", "change", _change(scene, at)),
        _standing(scene, at) if show_truth else None,
        data_step=at,
        aria_current="step" if at == position else None,
    )
    if at != position:
        return tag("li", "later" if at > position else "", head)
    return tag("li", "current", head, tag("div", "detail", _detail(scene, at, show_truth)))


def _change(scene: Scene, at: int) -> Html:
    """What a step did, in a few words: how many candidates it left, or else who leads."""
    step, earlier = scene.steps[at], scene.steps[at - 1].candidates if at else None
    if isinstance(step.event, Gated):
        return tag("span", "name", "answered" if step.event.fired else "declined")
    if step.after != step.before:
        width = funnel_width(step.after, scene.steps[0].before)
        bar = tag("span", "track", tag("i", "", style=f"width:{width}"))
        return join(tag("span", "count", f"{step.before:,} → {step.after:,}"), bar)
    if not step.candidates:
        return Html()
    if earlier and earlier[0] == step.candidates[0]:
        return tag("span", "name soft", "no change" if earlier == step.candidates else "same leader")
    leader = scene.name(step.candidates[0])
    return tag("span", "name", f"▲ {leader}", title=f"{leader} takes the lead")


def _standing(scene: Scene, at: int) -> Html | None:
    """The truth's rank after a step, and before it if that was another."""
    if scene.truth is None:
        return None
    step, was = scene.steps[at], scene.steps[at - 1].rank_of(scene.truth) if at else None
    rank = step.rank_of(scene.truth)
    if not rank and not was:
        return tag("span", "standing")
    words = f" {was} → {rank or 'out'}" if was not in (None, rank) else f" {rank}"
    return tag("span", "standing", tag("b", "star", "★"), words, title="The truth's rank")


def _fate(scene: Scene, at: int, truth: int) -> Html:
    """Where the truth stands. The step that loses it also says where it was."""
    step, earlier = scene.steps[at], scene.steps[at - 1] if at else None
    if rank := step.rank_of(truth):
        return join(f" The truth is number {rank} of {counted(step.after, 'candidate')}.")
    if not (earlier.holds(truth) if earlier else truth < step.before):
        return join(f" The truth is not among the {counted(step.after, 'candidate')}.")
    shown, was = scene.places[truth], earlier.rank_of(truth) if earlier else None
    facts = (
        shown.category not in shown.label and shown.category,
        shown.region and f"region {scene.region_name(shown.region)}",
        f"{distance(shown.km)} from the last place",
        counted(shown.visits, "earlier visit") if shown.visits else "new to the user",
    )
    lost = (
        f" The truth was number {was} of {step.before:,}, and is lost here: "
        if was
        else " The truth is lost here: "
    )
    return join(lost, place_link(scene, truth), f" ({', '.join(fact for fact in facts if fact)}).")


def _handles(scene: Scene, step: Step) -> dict[str, Html]:
    named = enumerate(step.handles, 1)
    return {f"P{number}": place_link(scene, place) for number, place in named if place in scene.places}


def _arguments(scene: Scene, step: Step) -> Iterator[Html]:
    event, given, kinds = step.event, dict[str, Any](), dict[str, str]()
    if isinstance(event, ToolCalled):
        given, kinds = event.arguments, event.kinds
    elif isinstance(event, Preferences):
        given = {"categories": event.categories, "regions": event.regions}
    for name, value in given.items():
        values = value if isinstance(value, list | tuple) else [value]
        if name == "regions" or kinds.get(name) == "region":
            values = [scene.region_name(str(each)) for each in values]
        words = (place_link(scene, each) if kinds.get(name) == "place" else str(each) for each in values)
        if values:
            yield tag(
                "p", "arguments", tag("span", "soft", f"{name}: "), (tag("span", "chip", w) for w in words)
            )


def _detail(scene: Scene, at: int, show_truth: bool) -> Html:
    step, fate = scene.steps[at], None
    if show_truth and scene.truth is not None and step.candidates:
        fate = tag("p", "", tag("b", "star", "★"), _fate(scene, at, scene.truth))
    handles = _handles(scene, step)
    mentioned = (word for word in dict.fromkeys(re.findall(r"\bP\d+\b", step.reason)) if word in handles)
    key = [join(f"{word} is ", handles[word], ". ") for word in mentioned]
    reason = tag("p", "reason", step.reason) if step.reason else None
    return join(
        marked_reason(checked) if (checked := scene.checked(step)) else reason,
        tag("p", "soft", key) if key else None,
        tag("p", "", _sentence(scene, step.text)),
        _arguments(scene, step),
        fate,
        (_bars(scene, c) for c in step.charts),
    )
