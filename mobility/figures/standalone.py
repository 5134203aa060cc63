"""Cases as one HTML file that works offline. Every view is drawn here, and the script only swaps them."""

import base64
import hashlib
from collections.abc import Iterable, Iterator

from mobility.explain.studies.model import Collection, Study
from mobility.figures import palette
from mobility.figures.caption import beside_map, disclosure, heading, ranks
from mobility.figures.frame import Frame, SceneLayout, badge_shifts, legend
from mobility.figures.ground import Point, Polyline, Projection
from mobility.figures.markup import Html, asset, css_variables, join, stylesheet, tag

WIDTH, HEIGHT = 800, 600
_SMALL_SCREEN = 620, 465  # pixels of the map in a laptop's window
_STAR = "M0-10 2.6-3.6 9.5-3.1 4.2 1.4 5.9 8.1 0 4.4-5.9 8.1-4.2 1.4-9.5-3.1-2.6-3.6Z"


def standalone_html(collection: Collection) -> str:
    """The whole page, with a template for each case."""
    script, style = asset("steps.js") + asset("standalone.js"), asset("standalone.css")
    light, dark = css_variables(palette.GROUND["light"]), css_variables(palette.GROUND["dark"])
    ground = f":root{{{light}}}@media (prefers-color-scheme:dark){{:root{{{dark}}}}}"
    # The browser itself then refuses any request, and any script but this one.
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"{tag('title', '', collection.title)}<style>{ground}{stylesheet()}{style}</style>"
    )
    notice = tag("noscript", "", "Turn on JavaScript to step through this page. It makes no request.")
    controls = _controls(several=len(collection.studies) > 1)
    body = join(tag("main", "", notice), controls, map(_case, collection.studies))
    return (
        f'<!doctype html><html lang="en"><head>{head}</head><body class="ml">{body}<script>{script}</script>'
    )


def _controls(*, several: bool) -> Html:
    def button(name: str, words: str, key: str) -> Html:
        return tag("button", "", words, " ", tag("kbd", "", key), id=name)

    steps = (
        button("back", "Back", "←"),
        button("next", "Next", "→"),
        tag("span", "", id="step", role="status"),
    )
    cases = (
        tag("span", "", id="case"),
        button("previous-case", "Previous case", "↑"),
        button("next-case", "Next case", "↓"),
    )
    reveal = button("reveal", "Show truth", "T")
    return tag("nav", "", steps, reveal, tag("div", "cases", cases, hidden=None if several else ""))


def _case(study: Study) -> Html:
    scene, picture = study.scene, SvgMap(SceneLayout(study.scene))
    views = (
        _view(picture, study.notes, position, truth)
        for position in range(len(scene.steps))
        for truth in (False, True)
    )
    return tag(
        "template",
        "case",
        heading(study),
        tag("div", "scene", tag("div", "left", picture.picture(), _slot("legend")), _slot("beside")),
        _slot("ranks"),
        tag("footer", "soft", disclosure(scene), " ", scene.dataset.credit, " Made with Mobility Lab."),
        views,
    )


def _slot(name: str, *content: Html) -> Html:
    return tag("div", "", content, data_slot=name)


class SvgMap:
    """A case's map as inline SVG."""

    def __init__(self, layout: SceneLayout) -> None:
        self.layout, self._project = layout, Projection(layout.view, WIDTH, HEIGHT)
        self._at = dict(zip(layout.at, self._project(list(layout.at.values())).tolist(), strict=True))
        # An outline is written once, and used by each step that draws it. No other may hint at the truth.
        frames = [layout.frame(at, False) for at in range(len(layout.scene.steps))]
        drawn = sorted({place for frame in frames for place in (*frame.candidates, *frame.new_places)})
        self._outlines = {place: self._path(layout.rings[place]) for place in drawn if layout.rings[place]}

    def picture(self) -> Html:
        """The parts that are the same at every step, with a slot for `marks`."""
        layout, scene = self.layout, self.layout.scene
        ground = layout.ground_at(layout.view)
        outlines = (tag("path", "", id=f"p{place}", d=d) for place, d in self._outlines.items())
        drawing = [tag("defs", "", outlines)]
        for kind, rings in ground.fills:
            drawing.append(tag("path", "", d=self._path(rings), fill=f"var(--{kind})"))
        for kind, width, line in ground.lines:
            drawing.append(
                tag("path", "line", d=self._path([line]), stroke=f"var(--{kind})", stroke_width=width)
            )
        drawing.append(tag("path", "areas", d=self._path(layout.areas)))
        for name, at in ground.labels:
            drawing.append(_pin(self._project(at)[0].tolist(), "district", tag("text", "", name.upper())))
        dots = "".join(f"M{x:.1f} {y:.1f}h.01" for x, y in self._project(layout.city))
        drawing.append(tag("path", "line city", d=dots))
        for place in scene.own:
            drawing.append(self._mark(place, "own", tag("circle", "", r=layout.own_radius(place))))
        drawing.append(tag("g", "", data_slot="marks"))

        label = "Map of the candidates at this step"
        svg = tag("svg", "", drawing, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=label)
        hidden = "display:none" if layout.is_blank else None
        return tag("div", "map", svg, tag("span", "scale", data_per_km=self._project.per_km, style=hidden))

    def marks(self, frame: Frame) -> Html:
        """A step's markers. `data-box` is the wider view, if the truth or the answer needs one."""
        box, kind = None, "everywhere" if frame.everywhere else ""
        if frame.view != self.layout.view:
            west, south, east, north = frame.view
            (left, top), (right, bottom) = self._project([(west, north), (east, south)])
            box = f"{left:.1f} {top:.1f} {right - left:.1f} {bottom - top:.1f}"
        return tag("g", kind, self._marks(frame), data_slot="marks", data_box=box)

    def _marks(self, frame: Frame) -> Iterator[Html]:
        yield tag("path", "line region", d=self._path(frame.regions))
        groups = {"removed": frame.removed, "kept": frame.candidates, "new": frame.new_places}
        for kind, places in groups.items():
            for place in reversed(places):  # the strongest on top
                shade = palette.candidate_opacity(frame.shades[place]) if kind == "kept" else None
                if place in self._outlines:
                    yield tag("use", f"area {kind}", self._tip(place), href=f"#p{place}", opacity=shade)
                else:
                    yield self._mark(place, kind, tag("circle", "", r=4.5, opacity=shade))
        yield tag("path", "line moves", d=self._path(self.layout.arcs))
        yield tag("path", "line miss", d=self._path([frame.miss] if frame.miss else []))
        yield self._mark(self.layout.scene.path[-1], "last", tag("circle", "", r=15))
        if frame.truth is not None:
            size = 2.6 if frame.truth in frame.top else 1.4
            yield self._mark(frame.truth, "truth", tag("path", "", d=_STAR, transform=f"scale({size})"))
        for place, shift in reversed(badge_shifts(frame, self._pixels(frame)).items()):
            rank, (x, y) = frame.top.index(place) + 1, (round(shift.real), round(shift.imag))
            number = tag("circle", "", r=10), tag("text", "", rank)
            badge = tag("g", "", number, transform=f"translate({x} {y})")
            leader = tag("line", "", x2=x, y2=y) if shift else Html()
            yield self._mark(place, "top first" if rank == 1 else "top", leader, badge)

    def _pixels(self, frame: Frame) -> dict[int, complex]:
        """Where the marked places lie on a small screen, until the reader zooms."""
        places = self.layout.located((*frame.top, frame.truth))
        points = Projection(frame.view, *_SMALL_SCREEN)([self.layout.at[place] for place in places])
        return {place: complex(x, y) for place, (x, y) in zip(places, points.tolist(), strict=True)}

    def _mark(self, place: int, kind: str, *shapes: Html) -> Html:
        return _pin(self._at[place], kind, self._tip(place), *shapes) if place in self._at else Html("")

    def _tip(self, place: int) -> Html:
        return tag("title", "", self.layout.scene.places[place].tip)

    def _path(self, lines: Iterable[Polyline]) -> str:
        return "".join(
            "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in self._project(line).tolist()) for line in lines
        )


def _pin(at: Point, kind: str, *content: Html) -> Html:
    """A marker at a point. The style sheet keeps its size as the map zooms."""
    return tag("g", f"pin {kind}", content, style=f"translate:{at[0]:.1f}px {at[1]:.1f}px")


def _view(picture: SvgMap, notes: str, position: int, truth: bool) -> Html:
    """What goes into each slot at one step."""
    scene, frame = picture.layout.scene, picture.layout.frame(position, truth)
    return tag(
        "template",
        "with-truth" if truth else "without-truth",
        tag("svg", "", picture.marks(frame)),
        _slot("legend", legend(frame)),
        _slot("beside", beside_map(scene, notes, position, truth)),
        _slot("ranks", ranks(scene, position, truth)),
    )
