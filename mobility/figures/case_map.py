"""A step of a case, as a pydeck map."""

import math

from pydeck import Layer

from mobility.figures import deck, palette
from mobility.figures.deck import CLEAR, Colour, Datum
from mobility.figures.frame import Frame, SceneLayout, badge_shifts
from mobility.figures.palette import rgba

WHITE = rgba("#ffffff")
_HANDLE = 13, 6  # half of a handle's width and height, in pixels
_HANDLE_SHIFTS = (12j, -12j, 18j, -18j, 25, -25, 25 + 14j, -25 + 14j, 25 - 14j, -25 - 14j)


def case_map(
    layout: SceneLayout,
    frame: Frame,
    size: tuple[int, int],
    theme: str,
    *,
    tiles: bool,
    picked: int | None = None,
    handles: bool = False,
) -> deck.Deck:
    """The map of one step. A clickable row has its place as `n`. `handles` marks P1, P2 and so on."""
    ink, pixels = rgba(palette.INK[theme]), _pixels(layout, frame, size)
    dots, areas = _places(layout, frame)
    for last in layout.located(layout.scene.path[-1:]):
        dots.append(_dot(layout, last, 16, rgba(palette.PATH, 0.2), rgba(palette.PATH), role="Last seen: "))
    if picked in layout.at:
        dots.append(_dot(layout, picked, 20, CLEAR, ink))
    star = []
    if frame.truth in layout.at:
        star.append(deck.label(layout.at[frame.truth], "★", frame.star_size, rgba(palette.TRUTH)))
        dots.append(_dot(layout, frame.truth, 10, CLEAR, role="Truth: "))  # the star's tooltip
    names = _region_names(frame, theme)
    if handles:
        names += _handles(layout, frame, pixels, ink)
    regions = [deck.area([ring], rgba(palette.REGION, 0.1)) for ring in frame.regions]
    layers = [
        *deck.ground_layers(layout.ground_at(frame.view), theme),
        deck.areas("regions", regions, pickable=False),
        _city(layout, frame),
        deck.areas("areas", areas),
        _lines(layout, frame, areas, theme),
        deck.dots("places", dots),
        deck.outlined_labels("names", names, theme),
        deck.labels("truth", star),
        *_top_five(layout, frame, pixels),
    ]
    return deck.deck(layers, frame.view, size, theme, tiles=tiles)


def _lines(layout: SceneLayout, frame: Frame, areas: list[Datum], theme: str) -> Layer:
    """The edges of areas and regions, the recent path, and the line from a wrong answer to the truth."""
    strokes = [deck.Stroke(area["g"][0], 1, rgba(palette.GROUND[theme]["land"])) for area in areas]
    strokes += [deck.Stroke(ring, 1.5, rgba(palette.REGION)) for ring in frame.regions]
    for number, arc in enumerate(layout.arcs):
        strokes.append(deck.Stroke(arc, 2, rgba(palette.PATH, 0.35 + 0.12 * number)))
    if frame.miss:
        strokes.append(deck.Stroke(frame.miss, 2, rgba(palette.TRUTH, 0.9)))
    return deck.lines("lines", strokes)


def _pixels(layout: SceneLayout, frame: Frame, size: tuple[int, int]) -> dict[int, complex]:
    """Where the marked places lie on the screen, until the reader zooms."""
    scale, stretch = deck.pixels_a_degree(frame.view, size), 1 / math.cos(math.radians(frame.view[1]))
    marked = layout.located((*frame.top, *frame.handles, frame.truth))
    return {place: complex(layout.at[place][0], -layout.at[place][1] * stretch) * scale for place in marked}


def _top_five(layout: SceneLayout, frame: Frame, pixels: dict[int, complex]) -> list[Layer]:
    """The markers of the top five, and the numbers on them."""
    markers, numbers = [], []
    for place, shift in badge_shifts(frame, pixels).items():
        rank, offset = frame.top.index(place) + 1, (round(shift.real), round(shift.imag))
        fill = rgba(palette.ANSWER if rank == 1 else palette.CANDIDATE)
        markers.append(_dot(layout, place, 10.5, fill, WHITE, role=f"{rank}. ") | {"o": offset})
        numbers.append(deck.label(layout.at[place], str(rank), 13, WHITE, offset))
    return [deck.dots("top-five", markers), deck.labels("ranks", numbers)]


def _region_names(frame: Frame, theme: str) -> list[Datum]:
    """A label for each region, inside its top edge."""
    rows, colour = [], rgba(palette.REGION_NAME[theme])
    for name, (_, _, (east, north), (west, _), _) in zip(frame.region_names, frame.regions, strict=True):
        rows.append(deck.label(((west + east) / 2, north), name, 11, colour, (0, 10)))
    return rows


def _handles(layout: SceneLayout, frame: Frame, pixels: dict[int, complex], ink: Colour) -> list[Datum]:
    """A label, such as P1, beside each place that the prompt lists. One with no room is left out."""
    # What is in the way: each centre, with half of the width and of the height round it.
    taken = [(pixels[place] + shift, 11, 11) for place, shift in badge_shifts(frame, pixels).items()]
    if frame.truth in pixels:
        taken.append((pixels[frame.truth], frame.star_size // 3, frame.star_size // 3))

    def is_free(at: complex) -> bool:
        return all(
            abs((at - other).real) >= wide + _HANDLE[0] or abs((at - other).imag) >= high + _HANDLE[1]
            for other, wide, high in taken
        )

    rows = []
    for place in layout.located(frame.handles):
        if shift := next((each for each in _HANDLE_SHIFTS if is_free(pixels[place] + each)), None):
            taken.append((pixels[place] + shift, *_HANDLE))
            handle = f"P{frame.handles.index(place) + 1}"
            rows.append(deck.label(layout.at[place], handle, 11, ink, (shift.real, shift.imag)))
    return rows


def _city(layout: SceneLayout, frame: Frame) -> Layer:
    """A sample of all places, in the candidates' colour until a step has narrowed them."""
    rows = [
        deck.small_dot(at, point.label, n=point.place)
        for at, point in zip(layout.city, layout.scene.city, strict=True)
    ]
    if frame.everywhere:
        return deck.small_dots("city", rows, 2.4, rgba(palette.CANDIDATE, 0.6))
    return deck.small_dots("city", rows, 1.6, rgba(palette.OWN, 0.35))


def _places(layout: SceneLayout, frame: Frame) -> tuple[list[Datum], list[Datum]]:
    """The user's places and the candidates: dots for points, and areas for cells and polygons."""
    dots: list[Datum] = []
    areas: list[Datum] = []
    for place in layout.located(layout.scene.own):
        radius = layout.own_radius(place)
        dots.append(_dot(layout, place, radius, rgba(palette.OWN, 0.12), rgba(palette.OWN, 0.75)))
    marked = [(place, rgba(palette.REMOVED, 0.7), 0.3) for place in frame.removed]
    for place in reversed(frame.candidates):  # the strongest on top
        marked.append((place, rgba(palette.CANDIDATE, palette.candidate_opacity(frame.shades[place])), 0.9))
    marked += [(place, rgba(palette.NEW_PLACE), 0.5) for place in frame.new_places]
    for place, colour, share_as_an_area in marked:
        if rings := layout.rings[place]:
            fill = [*colour[:3], round(colour[3] * share_as_an_area)]
            areas += [deck.area([ring], fill, layout.scene.places[place].tip, n=place) for ring in rings]
        elif place in layout.at:
            dots.append(_dot(layout, place, round(4.5 + 2 * frame.shades.get(place, 0), 1), colour))
    return dots, areas


def _dot(
    layout: SceneLayout, place: int, radius: float, fill: Colour, edge: Colour = CLEAR, role: str = ""
) -> Datum:
    return deck.dot(layout.at[place], radius, fill, edge, role + layout.scene.places[place].tip, n=place)
