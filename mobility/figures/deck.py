"""pydeck maps that are compact, make no request unless they have tiles, and keep text as text.

They use four kinds of layer: circles, polygons, lines and text. The browser compiles a program for each kind
before it draws the map, which takes 0.15 to 0.3 s with no graphics card. A background behind text would be a
fifth.
"""

import json
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pydeck as pdk
from pydeck.bindings.json_tools import default_serialize
from pydeck.types import String

from mobility.figures import text
from mobility.figures.ground import Bounds, Ground, Point, Polyline
from mobility.figures.palette import GROUND, rgba

Datum = dict[str, Any]
Colour = list[int]
CLEAR = [0, 0, 0, 0]
_TILE_PIXELS = 512


class Deck(pdk.Deck):  # type: ignore[misc]
    """A pydeck map whose JSON has no indentation."""

    def to_json(self) -> str:
        return json.dumps(self, default=default_serialize, separators=(",", ":"))


def deck(
    layers: Sequence[pdk.Layer], view: Bounds, size: tuple[int, int], theme: str, *, tiles: bool = False
) -> Deck:
    """A map of `view` in about `size` pixels. A row's `tip` is its tooltip. `theme` is "light" or "dark"."""
    west, south, east, north = view
    zoom = math.log2(pixels_a_degree(view, size) * 360 / _TILE_PIXELS)
    camera = pdk.ViewState(longitude=(west + east) / 2, latitude=(south + north) / 2, zoom=round(zoom, 3))
    style: dict[str, Any] = {"map_provider": "carto", "map_style": theme} if tiles else {"map_provider": None}
    flat = {"depthCompare": "always", "depthWriteEnabled": False}  # later layers are on top, even when tilted
    return Deck(list(layers), initial_view_state=camera, tooltip={"html": "{tip}"}, parameters=flat, **style)


def pixels_a_degree(view: Bounds, size: tuple[int, int]) -> float:
    """The scale, along a parallel, at which `view` just fits."""
    west, south, east, north = view
    stretch = 1 / math.cos(math.radians(min(abs(south + north) / 2, 85)))
    return min(size[0] / (east - west), size[1] / ((north - south) * stretch))


def dot(at: Point, radius: float, fill: Colour, edge: Colour = CLEAR, tip: str = "", **more: Any) -> Datum:
    """A row of `dots`. The radius is in pixels. So is `o`, an optional offset as in `label`."""
    return {"p": at, "r": radius, "f": fill, "e": edge, "tip": text.deck(tip), **more}


def dots(name: str, rows: list[Datum]) -> pdk.Layer:
    return _circles(name, rows, get_radius="r", get_fill_color="f", get_line_color="e", stroked=True)


def small_dot(at: Point, tip: str, **more: Any) -> Datum:
    """A row of `small_dots`, which has no size or colour of its own."""
    return {"p": at, "tip": text.deck(tip), **more}


def small_dots(name: str, rows: list[Datum], radius: float, colour: Colour) -> pdk.Layer:
    # As text, a constant is worked out for each row. The browser can then reuse its program for `dots`.
    style = {"get_radius": str(radius), "get_fill_color": str(colour), "get_line_color": str(CLEAR)}
    return _circles(name, rows, **style)


def _circles(name: str, rows: list[Datum], **style: Any) -> pdk.Layer:
    return pdk.Layer(
        "ScatterplotLayer",
        rows,
        id=name,
        pickable=True,
        get_position="p",
        get_pixel_offset="o ? [o[0], -o[1]] : [0, 0]",  # deck.gl moves circles up where it moves text down
        billboard=True,
        get_line_width=1.5,
        radius_units=String("pixels"),
        line_width_units=String("pixels"),
        **style,
    )


def area(rings: Sequence[Polyline], fill: Colour, tip: str = "", **more: Any) -> Datum:
    """A row of `areas`: the outer ring, and then any holes."""
    return {"g": rings, "f": fill, "tip": text.deck(tip), **more}


def areas(name: str, rows: list[Datum], *, pickable: bool = True) -> pdk.Layer:
    return pdk.Layer(
        "SolidPolygonLayer", rows, id=name, get_polygon="g", get_fill_color="f", pickable=pickable
    )


class Stroke(NamedTuple):
    points: Polyline
    width: float  # in pixels
    colour: Colour


def lines(name: str, strokes: Sequence[Stroke]) -> pdk.Layer:
    """A layer of lines. They are separate segments, since a PathLayer is slow to compile and to draw.

    A row is two ends and the number of a style, which keeps the many rows short.
    """
    styles = list(dict.fromkeys((width, tuple(colour)) for _, width, colour in strokes))
    rows = [
        [*start, *end, styles.index((width, tuple(colour)))]
        for points, width, colour in strokes
        for start, end in pairwise(points)
    ]
    accessors = {
        "get_source_position": "[this[0],this[1]]",
        "get_target_position": "[this[2],this[3]]",
        "get_width": f"({[width for width, _ in styles]})[this[4]]",
        "get_color": f"({[list(colour) for _, colour in styles]})[this[4]]",
    }
    return pdk.Layer("LineLayer", rows, id=name, **accessors)


def label(at: Point, words: str, size: float, colour: Colour, offset: Point = (0, 0)) -> Datum:
    """A row of `labels`. The size and the offset are in pixels."""
    return {"p": at, "t": text.deck(words), "s": size, "c": colour, "o": offset}


def labels(name: str, rows: list[Datum], **style: Any) -> pdk.Layer:
    return pdk.Layer(
        "TextLayer",
        rows,
        id=name,
        get_position="p",
        get_text="t",
        get_size="s",
        get_color="c",
        get_pixel_offset="o",
        character_set=String("auto"),
        font_family=String("sans-serif"),
        font_weight=600,
        **style,
    )


def outlined_labels(name: str, rows: list[Datum], theme: str) -> pdk.Layer:
    """Labels with an outline in the ground's colour, so that they can be read over anything."""
    font = {"sdf": True, "fontSize": 32, "radius": 8, "buffer": 6, "smoothing": 0.2}
    return labels(name, rows, font_settings=font, outline_width=6, outline_color=rgba(GROUND[theme]["land"]))


def ground_layers(ground: Ground, theme: str) -> list[pdk.Layer]:
    """The layers of a map's backdrop, less the empty ones."""
    colours = {kind: rgba(colour) for kind, colour in GROUND[theme].items()}
    fills = [area(rings, colours[kind]) for kind, rings in ground.fills]
    strokes = [Stroke(points, width, colours[kind]) for kind, width, points in ground.lines]
    names = [label(at, name.upper(), 11, colours["label"]) for name, at in ground.labels]
    layers = [
        areas("ground", fills, pickable=False),
        lines("ground-lines", strokes),
        labels("ground-names", names),
    ]
    return [layer for layer in layers if layer.data]
