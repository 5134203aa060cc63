"""A case as HTML: its steps, its outcome, and a model's reasons with each claim marked."""

import math
import re
from collections.abc import Iterator
from typing import Any

from mobility.core.wording import counted, distance
from mobility.explain.scene import Scene
from mobility.figures.markup import Content, Html, join, tag
from mobility.tracing.events import BadReply, Bars, Gated, Preferences, Sentence, ToolCalled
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
    """A bar's width. The scale is logarithmic, since a funnel runs from thousands to a handful."""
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
    remedies = dict.fromkeys(REMEDIES[note.how] for note in step.notes if isinstance(note, BadReply))
    head = tag(
        "button",
        "head",
        tag("span", "ordinal", at + 1),
        tag("span", "title", step.title),
        tag("span", f"chip {step.by}", scene.chooser(step)) if step.by else None,
        (tag("span", "chip mend", words) for words in remedies),
        unsupported_chip(scene.checked(step)),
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
        width = funnel_width(step.after, scene.steps[0].before)
        bar = tag("span", "track", tag("i", "", style=f"width:{width}"))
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
    return tag("span", "truth-rank", tag("b", "star", "★"), words, title="The truth's rank")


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
    chips = (tag("span", "chip", STRATUM_NAMES[name], title=STRATUM_HINTS[name]) for name in strata)
    tone = "" if not outcome else "right" if outcome.kind == "right" else "wrong"
    headline = tag("strong", "", outcome.sentence) if outcome else None
    return tag(
        "div", f"verdict {tone}", headline, tag("div", "facts", facts, tag("span", "", chips)), role="status"
    )


def marked_reason(reason: CheckedReason) -> Html:
    parts, written = list[Content](), 0
    for claim in reason.claims:
        mark = tag(
            "span", "claim" if claim.supported else "claim unsupported", reason.words(claim), tabindex=0
        )
        parts += [reason.text[written : claim.start], mark]
        written = claim.end
    faults = (
        tag("p", "fault", tag("b", "", f"Unsupported: {words}. "), finding, ".")
        for words, finding in dict.fromkeys((reason.words(c), c.finding) for c in reason.unsupported)
    )
    hint = "Click an underlined claim for what the model had been sent." if reason.claims else None
    sources = tag("div", "sources", map(_source, reason.claims))
    return join(tag("p", "reason", parts, reason.text[written:], title=hint), sources, faults)


def unsupported_chip(reason: CheckedReason | None) -> Html | None:
    return tag("span", "chip mend", "unsupported claim") if reason and reason.unsupported else None


def _source(claim: Claim) -> Html:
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
