"""What the wizard calls each option, so that a message names only controls that the page has."""

import re
from collections.abc import Mapping

from mobility.datasets.questions import ANY_HEADER

FIELD_LABELS = {
    "user": "User",
    "place": "Place id",
    "time": "Time",
    "date": "Date, if apart",
    "lat": "Latitude",
    "lon": "Longitude",
    "category": "Category",
    "name": "Place name",
    "point": "Point, in one cell",
    "offset": "Offset or zone",
}
OPTION_LABELS = {
    "reader": "Reader",
    "columns": "Columns",
    "header_row": "Header row",
    "tz": "Time zone",
    "times": "Times with no offset",
    "member": "Only files named",
    "grid": "Grid cells",
    "polygons": "Polygons",
    "areas": "File of areas",
    "polygon_name": "Named by",
    "slot": "Time slots",
    "stays": "Stays",
    "stay_radius": "Radius (m)",
    "stay_minutes": "Shortest (min)",
    "stay_gap": "Longest gap (min)",
    "date_order": "Date order",
    "clock": "Times such as 9.3",
    "point_order": "Order in a point",
    "units": "Coordinates are in",
    "epoch": "Numeric times count from",
    "place_ids": "Place ids",
    "user_from": "One person is a",
    "keep_strays": "Keep stray dates and fixes",
    "encoding": "Encoding",
    "top_users": "Most active users",
    "min_visits": "Fewest visits",
    "places": "File of places",
    "replace": "Replace",
}
_COLUMN = re.compile(r"--column (\w+)=HEADER|columns=\{'(\w+)': 'HEADER'\}")
_OPTION = re.compile(r"--([a-z-]+)(?: (utc|local|weibo|Records)\b)?|\b([a-z_]+)=(?:'(\w+)'|True)?")


def as_control(name: str, value: object) -> str:
    """A `Spelling`: an option by its label in the form, with what to choose there."""
    if name == "reader":  # its control is there only once a plug-in is
        return "mobility app --plugin FILE"
    if isinstance(value, Mapping):
        return " and ".join(
            f"“{FIELD_LABELS.get(field, field)}”" + f" = {title}" * (title != ANY_HEADER)
            for field, title in value.items()
        )
    label = f"“{OPTION_LABELS.get(name, name)}”"
    return label if value is None or value is True else f"{label} = {value}"


def respelled(note: str) -> str:
    """A note that a command or a notebook stored, with its options named as the wizard's controls."""

    def control(found: re.Match[str]) -> str:
        name = (found[1] or found[3]).replace("-", "_")
        return as_control(name, found[2] or found[4]) if name in OPTION_LABELS else found[0]

    note = _COLUMN.sub(lambda found: as_control("columns", {found[1] or found[2]: ANY_HEADER}), note)
    return _OPTION.sub(control, note)
