"""A step of a case, as a pydeck map."""

import cmath
import math

from pydeck import Layer

from mobility.figures import deck, palette
from mobility.figures.deck import Datum
from mobility.figures.frame import Frame, SceneLayout
from mobility.figures.palette import rgba

WHITE = rgba("#ffffff")
CLEAR = [0, 0, 0, 0]
BADGE_PIXELS = 20
_SHIFTS = (0j, *(cmath.rect(radius, turn * math.pi / 4) for radius in (11, 21, 32) for turn in range(8)))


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
    """Every pickable row carries its place's number as `n`. `handles` marks a prompt's P1, P2 and so on."""
    scene = layout.scene
    ink = rgba(palette.INK[theme])
    dots, areas = _places(layout, frame)
    strokes = [deck.Stroke(area["g"][0], 1, rgba(palette.GROUND[theme]["land"])) for area in areas]
    strokes += [deck.Stroke(ring, 1.5, rgba(palette.REGION)) for ring in frame.regions]
    strokes += [
        deck.Stroke(arc, 2, rgba(palette.PATH, 0.35 + 0.12 * age)) for age, arc in enumerate(layout.arcs)
    ]
    if frame.miss:
        strokes.append(deck.Stroke(frame.miss, 2, rgba(palette.TRUTH, 0.9)))

    marks = [
        _dot(layout, last, 16, rgba(palette.PATH, 0.2), rgba(palette.PATH), "Last seen: ")
        for last in layout.located(scene.path[-1:])
    ]
    if picked in layout.at:
        marks.append(_dot(layout, picked, 20, CLEAR, ink))
    star = []
    if frame.truth in layout.at:
        # Where a numbered marker stands on the truth, the star is large enough to show round it.
        star_size = 62 if frame.truth in frame.top else 34
        star.append(deck.label(layout.at[frame.truth], "★", star_size, rgba(palette.TRUTH)))
        marks.append(_dot(layout, frame.truth, 10, CLEAR, None, "Truth: "))

    regions = [deck.area([ring], rgba(palette.REGION, 0.1)) for ring in frame.regions]
    layers = [
        *deck.ground_layers(layout.ground_at(frame.view), theme),
        deck.areas("regions", regions, pickable=False),
        _city(layout, frame),
        deck.areas("areas", areas),
        deck.lines("lines", strokes),
        deck.dots("places", dots + marks),
        deck.tags("names", _names(layout, frame, theme, handles), theme),
        deck.labels("truth", star),
        deck.badges("top-five", _badges(layout, frame, deck.pixels_a_degree(frame.view, size))),
    ]
    return deck.deck(layers, frame.view, size, theme, tiles=tiles)


def _badges(layout: SceneLayout, frame: Frame, pixels_a_degree: float) -> list[Datum]:
    """The numbered top five. One that would cover a better one steps aside, so that all can be read."""
    rows: list[Datum] = []
    taken: list[complex] = []
    for rank, place in enumerate(frame.top, 1):
        if place not in layout.at:
            continue
        longitude, latitude = layout.at[place]
        pixel = complex(longitude, -latitude / math.cos(math.radians(layout.view[1]))) * pixels_a_degree
        free = (
            shift for shift in _SHIFTS if all(abs(pixel + shift - other) >= BADGE_PIXELS for other in taken)
        )
        shift = next(free, 0j)
        taken.append(pixel + shift)
        badge = deck.label(layout.at[place], str(rank), 13, WHITE, (round(shift.real), round(shift.imag)))
        fill = rgba(palette.ANSWER if rank == 1 else palette.CANDIDATE)
        rows.append(
            badge
            | deck.small_dot(layout.at[place], f"{rank}. {layout.scene.places[place].tip}", f=fill, n=place)
        )
    return rows


def _names(layout: SceneLayout, frame: Frame, theme: str, handles: bool) -> list[Datum]:
    """Each region's name, inside its top edge, and each handle, under its place."""
    rows = []
    for name, (_, _, (east, north), (west, _), _) in zip(frame.region_names, frame.regions, strict=True):
        rows.append(
            deck.label(((west + east) / 2, north), name, 11, rgba(palette.REGION_NAME[theme]), (0, 10))
        )
    ink = rgba(palette.INK[theme])
    for number, place in enumerate(frame.handles if handles else (), 1):
        if place in layout.at:
            rows.append(deck.label(layout.at[place], f"P{number}", 11, ink, (0, 17)))
    return rows


def _city(layout: SceneLayout, frame: Frame) -> Layer:
    rows = [
        deck.small_dot(at, point.label, n=point.place)
        for at, point in zip(layout.city, layout.scene.city, strict=True)
    ]
    if frame.everywhere:
        return deck.small_dots("city", rows, 2.4, rgba(palette.CANDIDATE, 0.6))
    return deck.small_dots("city", rows, 1.6, rgba(palette.OWN, 0.35))


def _places(layout: SceneLayout, frame: Frame) -> tuple[list[Datum], list[Datum]]:
    """Point places become dots, and cells and polygons become areas."""
    dots: list[Datum] = []
    areas: list[Datum] = []
    for place in layout.located(layout.scene.own):
        dots.append(
            _dot(layout, place, layout.own_radius(place), rgba(palette.OWN, 0.12), rgba(palette.OWN, 0.75))
        )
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
    layout: SceneLayout,
    place: int,
    radius: float,
    fill: list[int],
    edge: list[int] | None = None,
    role: str = "",
) -> Datum:
    return deck.dot(layout.at[place], radius, fill, edge, role + layout.scene.places[place].tip, n=place)
