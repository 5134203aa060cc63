"""A day or a week as lived and as predicted: a timeline and a map."""

from collections import Counter
from itertools import pairwise

import numpy as np
import plotly.graph_objects as go

from mobility.explain.period import PredictedVisit
from mobility.figures import deck, palette, text
from mobility.figures.ground import arc, bounds_of, degrees, ground_of, meridian_of
from mobility.figures.palette import rgba
from mobility.history import Timeline

PLACES_NAMED = 14


def period_timeline(timeline: Timeline, visits: list[PredictedVisit], now: int, height: int) -> go.Figure:
    """A chart of the place lived and the place predicted at each visit. A point's first value is its row."""
    clock, places = timeline.clock, timeline.whole().places
    seen = Counter(place for each in visits for place in (each.lived, each.predicted) if place is not None)
    named = [place for place, _ in seen.most_common(PLACES_NAMED)]
    names = [text.plotly(places.label(place)[:32]) for place in named]
    if len(seen) > len(named):
        names.append("Elsewhere")

    def series(name: str, points: list[tuple[PredictedVisit, int]], **marker: object) -> go.Scatter:
        return go.Scatter(
            name=name,
            x=[clock.local(visit.time).replace(tzinfo=None) for visit, _ in points],
            y=[named.index(place) if place in named else len(named) for _, place in points],
            customdata=[
                (visit.row, clock.label(visit.time), text.plotly(places.label(place)))
                for visit, place in points
            ],
            hovertemplate="%{customdata[1]}<br>%{customdata[2]}",
            mode="markers",
            marker=marker,
        )

    lived = [(each, each.lived) for each in visits]
    predicted = [(each, each.predicted) for each in visits if each.predicted is not None]
    figure = go.Figure(
        [
            series("Lived", lived, symbol="star", size=11, color=palette.TRUTH),
            series(
                "Predicted", predicted, symbol="circle-open", size=14, color=palette.CANDIDATE, line_width=2
            ),
        ]
    )
    figure.add_vline(clock.local(now).replace(tzinfo=None), line={"dash": "dot", "color": palette.OWN})
    figure.update_xaxes(tickformat="%a %H:%M")
    figure.update_yaxes(
        tickvals=list(range(len(names))), ticktext=names, autorange="reversed", zeroline=False
    )
    legend = {"orientation": "h", "y": 1.08}
    return figure.update_layout(height=height, margin={"l": 0, "r": 0, "t": 10, "b": 0}, legend=legend)


def period_map(
    timeline: Timeline, visits: list[PredictedVisit], height: int, theme: str, *, tiles: bool
) -> deck.Deck:
    """A map of the route as lived and the route as predicted."""
    places, dataset = timeline.whole().places, timeline.dataset
    lived = [each.lived for each in visits]
    predicted = [each.predicted for each in visits if each.predicted is not None]
    located = [place for place in {*lived, *predicted} if not np.isnan(places.x[place])]
    points = np.c_[places.x[located], places.y[located]]
    at = dict(zip(located, degrees(places.surface, points, meridian_of(points[:, 0])), strict=True))
    strokes = []
    for route, colour, width in ((predicted, palette.CANDIDATE, 3.5), (lived, palette.TRUTH, 1.5)):
        for start, end in set(pairwise(route)):
            if start != end and start in at and end in at:
                strokes.append(deck.Stroke(arc(at[start], at[end]), width, rgba(colour, 0.55)))
    stops = []
    for place in at.keys() & predicted:
        stops.append(deck.dot(at[place], 8, deck.CLEAR, rgba(palette.CANDIDATE), tip=places.label(place)))
    for place in at.keys() & lived:
        stops.append(deck.dot(at[place], 4, rgba(palette.TRUTH), tip=places.label(place)))
    view = bounds_of(list(at.values()))
    ground = deck.ground_layers(ground_of(places.surface, dataset.backdrop, view), theme)
    layers = [*ground, deck.lines("routes", strokes), deck.dots("stops", stops)]
    return deck.deck(layers, view, (440, height), theme, tiles=tiles)
