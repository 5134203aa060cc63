"""How a case's candidates fell in number and moved in rank, as HTML and inline SVG."""

import math

from mobility.core.wording import one_line
from mobility.explain.scene import Scene
from mobility.figures import palette
from mobility.figures.frame import TOP
from mobility.figures.markup import Html, join, tag
from mobility.figures.step_panel import captioned, funnel_share, place_link
from mobility.tracing.events import Answered, Scored

ROWS_LISTED = 20
# The rank chart's layout, in the units of its view box.
_PLOT_LEFT, _PLOT_TOP, _PLOT_WIDTH, _PLOT_HEIGHT, _LEGEND_LEFT = 70, 19, 470, 180, 560


def funnel(scene: Scene, position: int, show_truth: bool) -> Html:
    """A bar for all places, for each step that narrows them, and for the top five."""
    if not scene.steps:
        return Html()
    truth, whole = scene.truth if show_truth else None, scene.steps[0].before
    levels = [("All places", whole, truth is not None and truth < whole, -1)]
    levels += [
        (f"{at + 1} {step.title}", step.after, truth is not None and step.holds(truth), at)
        for at, step in enumerate(scene.steps)
        if step.after != step.before
    ]
    if len(scene.trace.ranking) > TOP:
        levels.append(("Top five", TOP, truth in scene.trace.ranking[:TOP], len(scene.steps) - 1))
    rows = (
        tag(
            "div",
            "level later" if at > position else "level",
            tag("span", "name", name),
            tag("span", "band", tag("i", "", f"{count:,}", style=f"width:{funnel_share(count, whole):.0%}")),
            tag("b", "star", "★" if holds else ""),
            data_step=max(at, 0),
        )
        for name, count, holds, at in levels
    )
    key = "; ★ the truth is still in" if truth is not None else ""
    return captioned(f"Candidates left (log scale){key}", rows, classes="funnel")


def rank_chart(scene: Scene, position: int, show_truth: bool, picked: int | None = None) -> Html:
    """A line for each of the current top five, the truth and the picked place, across the steps so far."""
    ordered = [(at, step) for at, step in enumerate(scene.steps) if step.candidates]
    if position < 0 or not (leaders := (scene.steps[position].candidates or ())[:TOP]):
        return tag("p", "soft", "Ranks appear once a step has put the candidates in order.")
    colours = dict(zip(leaders, (palette.CANDIDATE, *palette.SERIES[1:]), strict=False))
    if picked is not None:
        colours.setdefault(picked, palette.SERIES[6])
    if show_truth and scene.truth is not None:
        colours[scene.truth] = palette.TRUTH
    step_width = _PLOT_WIDTH / len(ordered)
    columns = {at: _PLOT_LEFT + step_width * (column + 0.5) for column, (at, _) in enumerate(ordered)}

    lowest = max(10, *(step.rank_of(place) or 1 for _, step in ordered for place in colours))

    def height(rank: int) -> int:
        return round(_PLOT_TOP + _PLOT_HEIGHT * math.log(rank, lowest))

    ticks = (rank for rank in (1, 2, 5, 10, 20, 50, 200, 1000) if rank <= lowest)
    drawing = [tag("text", "soft", rank, x=40, y=height(rank) + 4, text_anchor="end") for rank in ticks]
    for column, (at, step) in enumerate(ordered):
        x, style = columns[at], "now" if at == position else ""
        drawing.append(tag("line", f"axis {style}", x1=x, x2=x, y1=10, y2=205))
        y = 234 if column % 2 else 220  # neighbouring titles would run together on one line
        drawing.append(tag("text", style or "soft", step.title, x=x, y=y, text_anchor="middle"))
    for row, (place, colour) in enumerate(colours.items()):
        points, dots = [], []
        for at, step in ordered:
            if at <= position and (rank := step.rank_of(place)):
                x, y = columns[at], height(rank)
                points.append(f"{x:.0f},{y}")
                dots.append(tag("circle", "", tag("title", "", f"Rank {rank}"), cx=x, cy=y, r=4, fill=colour))
        drawing += [tag("polyline", "", points=" ".join(points), stroke=colour), *dots]
        name = one_line(scene.name(place), 30)
        symbol = tag("tspan", "", "★ " if colour == palette.TRUTH else "● ", fill=colour)
        drawing.append(
            tag("text", "", symbol, name, x=_LEGEND_LEFT, y=height(1) + 4 + 20 * row, data_place=place)
        )
    title = "Rank after each step"
    return captioned(title, tag("svg", "ranks", drawing, viewBox="0 0 780 240", role="img", aria_label=title))


def ranking_table(
    scene: Scene, position: int, show_truth: bool, picked: int | None = None, rows: int = ROWS_LISTED
) -> Html:
    """A step's first `rows` candidates, and the truth and the picked place wherever they stand."""
    if position < 0 or not (candidates := scene.steps[position].candidates):
        return tag("p", "soft", "No step has ordered the candidates yet. Move to a later one.")
    step, truth = scene.steps[position], scene.truth if show_truth else None
    listed = [place for place in dict.fromkeys((*candidates[:rows], truth, picked)) if place is not None]
    scored = scene.trace.first(Scored)
    scores, chances = step.scores, scored.chances if scored else {}

    def row(place: int) -> Html:
        shown = scene.places[place]
        score = f"{scores[place]:.3g}" if place in scores else ""
        cells = (
            tag("td", "number", step.rank_of(place) or ("out" if step.knows(place) else "?")),
            tag("td", "", _starred(scene, place, show_truth)),
            tag("td", "soft", shown.kind),
            tag("td", "number", "–" if math.isnan(shown.km) else f"{shown.km:.1f}"),
            tag("td", "number", shown.visits or "new"),
            tag("td", "number", f"{chances[place]:.1%}" if place in chances else score),
        )
        return tag("tr", "picked" if place == picked else "", cells, data_place=place)

    numbers = ("Km from last", "User's visits", "Probability" if chances else "Score" if scores else "")
    head = [tag("th", "number", "Rank"), tag("th", "", "Place"), tag("th")]
    head += [tag("th", "number", name) for name in numbers]
    notes = [f"The first {rows} of {len(candidates):,}."] if len(candidates) > rows else []
    if chances:
        notes.append(f"None of the retrieved places: {1 - sum(chances.values()):.1%}.")
    return join(tag("table", "", tag("tr", "", head), map(row, listed)), tag("p", "soft", " ".join(notes)))


def why_this_place(scene: Scene, places: tuple[int, ...]) -> Html:
    """A table of what each kind of evidence adds to these places' scores, if the trace says."""
    scored = scene.trace.first(Scored)
    if not scored or not scored.parts:
        return Html()
    explained = scored.places[: len(next(iter(scored.parts.values())))]
    rows = {place: explained.index(place) for place in places if place in explained}
    lifts = {kind: [values[row] for row in rows.values()] for kind, values in scored.parts.items()}
    widest = max((abs(lift) for each in lifts.values() for lift in each), default=0) or 1

    def cell(lift: float) -> Html:
        width = 50 * abs(lift) / widest
        left = 50 - width if lift < 0 else 50
        bar = tag("i", "for" if lift > 0 else "against", style=f"width:{width:.0f}%;left:{left:.0f}%")
        return tag("td", "", tag("span", "lift", bar), tag("span", "soft", f"{lift:+.1f}"))

    head = tag("tr", "", tag("th"), (tag("th", "", place_link(scene, place)) for place in rows))
    body = (tag("tr", "", tag("td", "", kind), map(cell, each)) for kind, each in lifts.items())
    basis = "" if scored.fitted else " Hand-set weights: the history is too short for a fit."
    caption = f"Why this place: log-odds for or against, beside an average candidate.{basis}"
    return captioned(caption, tag("table", "why", head, body)) if rows else Html()


def new_places(scene: Scene, show_truth: bool) -> Html:
    """The list of the best places that the user has never visited, if the method offers one."""
    answer = scene.trace.first(Answered)
    if not answer or not answer.new_places:
        return Html()
    items = (tag("li", "", _starred(scene, place, show_truth)) for place in answer.new_places)
    caption = tag("i", "key new"), "The best places that the user has never visited"
    return captioned(caption, tag("ol", "two-columns", items))


def _starred(scene: Scene, place: int, show_truth: bool) -> Html:
    is_truth = show_truth and place == scene.truth
    return join(place_link(scene, place), tag("b", "star", " ★") if is_truth else None)
