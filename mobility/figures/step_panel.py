"""A case as HTML: its steps, its outcome, and a model's reasons with each claim marked."""

import math
import re
from collections.abc import Iterator
from typing import Any

from mobility.core.wording import counted, distance
from mobility.explain.scene import Scene
from mobility.figures.markup import Content, Html, join, tag
from mobility.tracing.events import BadReply, Bars, Gated, Preferences, ToolCalled
from mobility.tracing.grounding import CheckedReason, Claim
from mobility.tracing.steps import Step

REMEDIES = {"repaired": "reply repaired", "asked_again": "asked again", "fell_back": "fell back to rules"}
NO_TRUTH = "No visit was recorded at this moment, so there is no truth."
STRATUM_NAMES = {
    "ih": "IH: visited before",
    "ooh": "OOH: new to the user",
    "fast": "Fast: routine at this hour",
    "hard": "Hard: no routine at this hour",
    "stay": "Stay",
    "move": "Move",
}
STRATUM_HINTS = {
    "ih": "IH, in history: the user had been to the true place before.",
    "ooh": "OOH, out of history: the user had never been to the true place.",
    "fast": "The user is nearly always at one place on this weekday at this hour, so a fast path can answer.",
    "hard": "No one place dominates the user's visits on this weekday at this hour.",
    "stay": "The true place is where the user was last seen.",
    "move": "The true place is not where the user was last seen.",
}
EXCERPTS_SHOWN = 3
AROUND = 70  # characters on each side of the evidence
STAR = tag("b", "star", "★")  # marks the truth


def step_list(scene: Scene, position: int, show_truth: bool, *, later: bool = True) -> Html:
    """The list of steps, with the one at `position` open. `later=False` hides those after it."""
    steps = scene.steps if later else scene.steps[: position + 1]
    return tag("ol", "steps", (_step(scene, step, at, position, show_truth) for at, step in enumerate(steps)))


def place_link(scene: Scene, place: int | str) -> Html:
    """A place's name, which a click picks. Text is left as it is, since sentences and charts mix the two."""
    return (
        join(place) if isinstance(place, str) else tag("span", "place", scene.name(place), data_place=place)
    )


def captioned(caption: Content, *content: Content, classes: str = "") -> Html:
    """A chart or a table under its caption."""
    return tag("figure", classes, tag("figcaption", "", caption), content)


def handle_key(scene: Scene, step: Step) -> Html:
    """A list of the places that a prompt calls P1, P2 and so on."""
    rows = (
        tag("div", "name", f"{handle} ", place_link(scene, it)) for handle, it in scene.handles(step).items()
    )
    caption = "The prompt's places. The map marks those that it has room for. Click one to ring it."
    return captioned(caption, tag("div", "handles", rows)) if step.handles else Html()


def funnel_share(count: int, of: int) -> float:
    """A bar's length, from 0 to 1. It is logarithmic, since a funnel runs from thousands to a handful."""
    return math.log1p(count) / math.log1p(max(of, count, 1))


def _bars(scene: Scene, chart: Bars) -> Html:
    longest = max(*chart.values, chart.mark or 0) or 1
    mark = tag("u", "", style=f"left:{100 * chart.mark / longest:.0f}%") if chart.mark is not None else None
    rows = (
        (
            tag("span", "name", place_link(scene, label)),
            tag("span", "track", tag("i", "", style=f"width:{100 * value / longest:.0f}%"), mark),
            tag("span", "number", f"{value:,.0f}" if value >= 100 else f"{value:.3g}"),
        )
        for label, value in zip(chart.labels, chart.values, strict=True)
    )
    key = tag("em", "", f" ┆ {chart.mark_label}: {chart.mark:g}") if mark else None
    return captioned((chart.title, key), tag("div", "bars", rows))


def _step(scene: Scene, step: Step, at: int, position: int, show_truth: bool) -> Html:
    outcome = scene.verdict if show_truth else None
    blamed = outcome and outcome.kind != "right" and outcome.step == at
    kept = scene.truth is not None and step.holds(scene.truth)
    remedies = dict.fromkeys(REMEDIES[note.how] for note in step.notes if isinstance(note, BadReply))
    choosers = {"user": "your choice", "model": "model", "rules": "plug-in" if scene.is_plug_in else "rules"}
    reason = scene.checked(step)
    head = tag(
        "button",
        "head",
        tag("span", "ordinal", at + 1),
        tag("span", "title", step.title),
        tag("span", f"chip {step.by}", choosers[step.by]) if step.by else None,
        (tag("span", "chip mend", words) for words in remedies),
        tag("span", "chip mend", "unsupported claim") if reason and reason.unsupported else None,
        tag("span", "chip lost", "★ outranked" if kept else "★ lost here") if blamed else None,
        tag("span", "change", _change(scene, at)),
        _truth_rank(scene, at) if show_truth else None,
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
        share = funnel_share(step.after, scene.steps[0].before)
        bar = tag("span", "track", tag("i", "", style=f"width:{share:.0%}"))
        return join(tag("span", "count", f"{step.before:,} → {step.after:,}"), bar)
    if not step.candidates:
        return Html()
    if earlier and earlier[0] == step.candidates[0]:
        return tag("span", "name soft", "no change" if earlier == step.candidates else "same leader")
    leader = scene.name(step.candidates[0])
    return tag("span", "name", f"▲ {leader}", title=f"{leader} takes the lead")


def _truth_rank(scene: Scene, at: int) -> Html | None:
    """The truth's rank after a step, and before it if that was another."""
    if scene.truth is None:
        return None
    step, was = scene.steps[at], scene.steps[at - 1].rank_of(scene.truth) if at else None
    rank = step.rank_of(scene.truth)
    if not rank and not was:
        return tag("span", "truth-rank")
    words = f" {was} → {rank or 'out'}" if was not in (None, rank) else f" {rank}"
    return tag("span", "truth-rank", STAR, words, title="The truth's rank")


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
    lost = f"was number {was} of {step.before:,}, and is lost here" if was else "is lost here"
    details = ", ".join(fact for fact in facts if fact)
    return join(f" The truth {lost}: ", place_link(scene, truth), f" ({details}).")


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
        if chips := [tag("span", "chip", each) for each in words]:
            yield tag("p", "arguments", tag("span", "soft", f"{name}: "), chips)


def _detail(scene: Scene, at: int, show_truth: bool) -> Html:
    step, fate = scene.steps[at], None
    if show_truth and scene.truth is not None and step.candidates:
        fate = tag("p", "", STAR, _fate(scene, at, scene.truth))
    handles = scene.handles(step)
    mentioned = (word for word in dict.fromkeys(re.findall(r"\bP\d+\b", step.reason)) if word in handles)
    key = [join(f"{word} is ", place_link(scene, handles[word]), ". ") for word in mentioned]
    reason = tag("p", "reason", step.reason) if step.reason else None
    return join(
        _marked_reason(checked) if (checked := scene.checked(step)) else reason,
        tag("p", "soft", key) if key else None,
        tag("p", "", (place_link(scene, part) for part in step.text)),
        _arguments(scene, step),
        fate,
        (_bars(scene, c) for c in step.charts),
    )


def verdict_bar(scene: Scene, show_truth: bool, *, finished: bool = True) -> Html:
    """The outcome in a sentence. With the truth hidden, nothing that gives it away is included."""
    answer = scene.trace.ranking[:1] if finished else ()
    facts = [tag("span", "", "Answer: ", place_link(scene, place)) for place in answer]
    outcome = scene.verdict if show_truth and finished else None
    if show_truth and scene.truth is None:
        facts.append(tag("span", "soft", NO_TRUTH))
    elif show_truth and scene.truth is not None:
        facts.append(tag("span", "", STAR, " Truth: ", place_link(scene, scene.truth)))
    strata = (name for name in scene.strata if show_truth or name in ("fast", "hard"))
    chips = (tag("span", "chip", STRATUM_NAMES[name], title=STRATUM_HINTS[name]) for name in strata)
    tone = "" if not outcome else "right" if outcome.kind == "right" else "wrong"
    headline = tag("strong", "", outcome.sentence) if outcome else None
    details = tag("div", "facts", facts, tag("span", "", chips))
    return tag("div", f"verdict {tone}", headline, details, role="status")


def _marked_reason(reason: CheckedReason) -> Html:
    """A model's reason with each claim underlined, and then what is wrong with any of them."""
    parts, written = list[Content](), 0
    for claim in reason.claims:
        classes = "claim" if claim.supported else "claim unsupported"
        parts += [reason.text[written : claim.start], tag("span", classes, reason.words(claim), tabindex=0)]
        written = claim.end
    faults = (
        tag("p", "fault", tag("b", "", f"Unsupported: {words}. "), finding, ".")
        for words, finding in dict.fromkeys((reason.words(c), c.finding) for c in reason.unsupported)
    )
    hint = "Click an underlined claim for what the model had been sent." if reason.claims else None
    sources = tag("div", "sources", map(_source, reason.claims))
    return join(tag("p", "reason", parts, reason.text[written:], title=hint), sources, faults)


def _source(claim: Claim) -> Html:
    """What a click on a claim opens: the lines of the prompt that it was checked against."""
    sources = ", ".join(dict.fromkeys(each.line.source for each in claim.evidence))
    heading = f"{claim.finding}. From {sources}:" if sources and claim.kind != "tool" else f"{claim.finding}."
    return tag("div", "source", tag("span", "soft", heading), _excerpts(claim), tabindex=-1)


def _excerpts(claim: Claim) -> Iterator[Html]:
    for line, start, end in claim.evidence[:EXCERPTS_SHOWN]:
        first, last = max(start - AROUND, 0), end + (AROUND if end else 2 * AROUND)
        before = ("…" if first else "") + line.text[first:start]
        after = line.text[end:last] + ("…" if last < len(line.text) else "")
        yield tag("samp", "", before, tag("mark", "", line.text[start:end]) if end else None, after)
    if (more := len(claim.evidence) - EXCERPTS_SHOWN) > 0:
        yield tag("span", "soft", f"And {more} more.")
