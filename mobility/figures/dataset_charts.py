"""When a dataset's visits happen."""

import plotly.graph_objects as go

from mobility.core.arrays import Ints
from mobility.core.clock import WEEKDAYS
from mobility.figures.palette import CANDIDATE, rgba


def week_chart(week: Ints, height: int) -> go.Figure:
    """Visits by weekday and hour. The colours are translucent, so they suit light and dark."""
    tint = "rgba({}, {}, {}, {{}})".format(*rgba(CANDIDATE))
    heatmap = go.Heatmap(
        z=week,
        y=[day[:3] for day in WEEKDAYS],
        zmin=0,
        zmax=week.max(),
        colorscale=[(0, tint.format(0.05)), (1, tint.format(1))],
        colorbar={"thickness": 8, "outlinewidth": 0},
        xgap=2,
        ygap=2,
        hovertemplate="%{y} %{x:02}:00, %{z:,} visits<extra></extra>",
    )
    hours = list(range(0, 24, 3))
    return go.Figure(heatmap).update_layout(
        height=height,
        margin={"l": 0, "r": 0, "t": 0, "b": 0},
        xaxis={"tickvals": hours, "ticktext": [f"{hour:02}:00" for hour in hours], "fixedrange": True},
        yaxis={"autorange": "reversed", "showgrid": False, "fixedrange": True},
    )
