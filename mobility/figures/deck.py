"""pydeck maps that are compact, make no request unless they have tiles, and keep text as text."""

import json
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import pydeck as pdk
from pydeck.bindings.json_tools import default_serialize

from mobility.figures import text
from mobility.figures.ground import Bounds, Ground, Point, Polyline
from mobility.figures.palette import GROUND, rgba

Datum = dict[str, Any]
Colour = list[int]
_TILE_PIXELS = 512


class Deck(pdk.Deck):  # type: ignore[misc]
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
    return Deck(list(layers), initial_view_state=camera, tooltip={"html": "{tip}"}, **style)


def pixels_a_degree(view: Bounds, size: tuple[int, int]) -> float:
    """The scale, along a parallel, at which `view` just fits."""
    west, south, east, north = view
    stretch = 1 / math.cos(math.radians(min(abs(south + north) / 2, 85)))
    return min(size[0] / (east - west), size[1] / ((north - south) * stretch))


def dot(
    at: Point, radius: float, fill: Colour, edge: Colour | None = None, tip: str = "", **more: Any
) -> Datum:
    return {"p": at, "r": radius, "f": fill, "e": edge or [0, 0, 0, 0], "tip": text.deck(tip), **more}


def dots(name: str, rows: list[Datum]) -> pdk.Layer:
    """Rows from `dot`. Sizes are in pixels."""
    pixels = pdk.types.String("pixels")
    accessors = {"get_position": "p", "get_radius": "r", "get_fill_color": "f", "get_line_color": "e"}
    options = {"radius_units": pixels, "line_width_units": pixels, "get_line_width": 1.5, "stroked": True}
    return pdk.Layer("ScatterplotLayer", rows, id=name, pickable=True, **accessors, **options)


def small_dot(at: Point, tip: str, **more: Any) -> Datum:
    return {"p": at, "tip": text.deck(tip), **more}


def small_dots(name: str, rows: list[Datum], radius: float, colour: Colour) -> pdk.Layer:
    """Many identical dots, from `small_dot`."""
    options = {"get_radius": radius, "radius_units": pdk.types.String("pixels"), "get_fill_color": colour}
    return pdk.Layer("ScatterplotLayer", rows, id=name, get_position="p", pickable=True, **options)


def area(rings: Sequence[Polyline], fill: Colour, tip: str = "", **more: Any) -> Datum:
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
    return {"p": at, "t": text.deck(words), "s": size, "c": colour, "o": offset}


def labels(name: str, rows: list[Datum], **options: Any) -> pdk.Layer:
    literal = pdk.types.String
    accessors = {
        "get_position": "p",
        "get_text": "t",
        "get_size": "s",
        "get_color": "c",
        "get_pixel_offset": "o",
    }
    font = {"character_set": literal("auto"), "font_family": literal("sans-serif"), "font_weight": 600}
    return pdk.Layer("TextLayer", rows, id=name, **accessors, **font, **options)


def badges(name: str, rows: list[Datum]) -> pdk.Layer:
    """Labels on round, white-edged grounds, each filled with its row's `f`."""
    ground = {"background": True, "background_border_radius": 12, "background_padding": [7, 4]}
    edge = {"get_border_color": [255, 255, 255], "get_border_width": 1.5}
    return labels(name, rows, pickable=True, get_background_color="f", **ground, **edge)


def tags(name: str, rows: list[Datum], theme: str) -> pdk.Layer:
    """Labels on a patch of the ground's colour, so that they can be read over anything."""
    patch = rgba(GROUND[theme]["land"], 0.8)
    return labels(name, rows, background=True, get_background_color=patch, background_padding=[2, 0])


def ground_layers(ground: Ground, theme: str) -> list[pdk.Layer]:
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
