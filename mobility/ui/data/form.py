"""The wizard's questions. Their answers are the options of `mobility import`."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, cast, get_args
from zoneinfo import available_timezones

import streamlit as st

from mobility.datasets.gps import StayRule
from mobility.datasets.options import (
    DEFAULT_GRID_METRES,
    DEFAULT_SLOT_MINUTES,
    POLYGON_SUFFIXES,
    DateOrder,
    ImportOptions,
    UserFrom,
)
from mobility.datasets.preview import Glance
from mobility.datasets.published import PAPER_USERS
from mobility.ui.data.draft import Draft
from mobility.ui.data.readers import offered_readers

LARGE_BYTES = 50 * 2**20
_FIELDS = {
    "user": "User",
    "place": "Place id",
    "time": "Time",
    "date": "Date, if apart",
    "lat": "Latitude",
    "lon": "Longitude",
    "category": "Category",
    "name": "Place name",
}
_LABELS = {
    "reader": "Reader",
    "columns": "Columns",
    "tz": "Time zone",
    "member": "Dataset",
    "grid": "Grid cells",
    "polygons": "Polygons",
    "polygon_name": "Named by",
    "slot": "Time slots",
    "stays": "Stays",
    "stay_radius": "Radius (m)",
    "stay_minutes": "Shortest (min)",
    "stay_gap": "Longest gap (min)",
    "date_order": "Date order",
    "user_from": "One person is a",
    "encoding": "Encoding",
    "top_users": "Most active users",
    "min_visits": "Fewest visits",
    "places": "File of places",
    "replace": "Replace",
}
_AUTOMATIC = "Automatic"


def as_control(name: str, value: object) -> str:
    """A `Spelling`: an option by its label in this form, with what to choose there."""
    if isinstance(value, Mapping):
        return " and ".join(
            f"“{_FIELDS.get(field, field)}”" + f" = {title}" * (title != "HEADER")
            for field, title in value.items()
        )
    label = f"“{_LABELS.get(name, name)}”"
    return label if value is None or value is True else f"{label} = {value}"


class Form:
    """Every widget starts from the draft's last options, which is what brings a form back after a reload."""

    def __init__(self, draft: Draft, found: Glance | None, key: str) -> None:
        self._draft, self._found, self._key = draft, found, key
        self._start = cast(dict[str, Any], draft.options)
        self._answers: dict[str, Any] = {}

    def ask(self) -> ImportOptions:
        """Without a glance at the files, only the questions that might bring one."""
        found = self._found
        if readers := offered_readers():
            self._select("reader", list(readers), placeholder="Built in", format_func=readers.get)
            if self._answers["reader"] != self._start.get("reader"):
                self._start = {**self._start, "columns": {}}  # they were chosen among another's headers
        if found and found.several_datasets:
            self._select("member", found.files, index=0)
        if found and found.header:
            self._columns(found)
        if found and found.anonymous_grid:  # the whole of YJMob100K is over 100 million rows
            self._number("top_users", PAPER_USERS if found.size > LARGE_BYTES else None, placeholder="All")
        elif found:
            self._times(bool(found.header))
            self._places()
            self._visits()
        with st.expander("More", expanded=not found):
            self._more()
        return cast(ImportOptions, {name: value for name, value in self._answers.items() if value})

    def _widget(self, name: str) -> dict[str, Any]:
        return {"label": _LABELS[name], "key": f"{self._key}-{name}"}

    def _select(self, name: str, choices: Sequence[str], index: int | None = None, **more: Any) -> None:
        start = choices.index(self._start[name]) if self._start.get(name) in choices else index
        self._answers[name] = st.selectbox(options=choices, index=start, **self._widget(name), **more)

    def _number(self, name: str, default: float | None = None, **more: Any) -> None:
        start = self._start.get(name) or default
        self._answers[name] = st.number_input(
            value=start and int(start), min_value=1, **self._widget(name) | more
        )

    def _file(self, name: str, **more: Any) -> None:
        def forget() -> None:
            self._draft.options.pop(name, None)  # type: ignore[misc]
            self._draft.stop_trial()

        upload = st.file_uploader(on_change=forget, **self._widget(name) | more)
        self._answers[name] = upload or self._start.get(name)
        if self._answers[name] and not upload:
            st.text(f"Using {self._answers[name].name}")

    def _choice(self, label: str, names: Sequence[str], meaning: str) -> str | None:
        """Which of some options that exclude each other is wanted, if any."""
        start = next((name for name in names if self._start.get(name)), _AUTOMATIC)
        return st.segmented_control(
            label,
            [_AUTOMATIC, *names],
            default=start,
            required=True,
            format_func=lambda name: _LABELS.get(name, name),
            key=f"{self._key}-{label}",
            help=meaning,
        )

    def _columns(self, found: Glance) -> None:
        start, chosen = found.columns | self._start.get("columns", {}), {}
        for column, (field, label) in zip(st.columns(2) * 4, _FIELDS.items(), strict=True):
            empty = found.columns.get("point", "none") if field in ("lat", "lon") else "none"
            titles = {**{title: title for title in found.header}, "": f"({empty})"}
            index = list(titles).index(start[field]) if start.get(field) in titles else len(titles) - 1
            key = f"{self._key}-{self._answers.get('reader')}-{field}"  # another reader gives other columns
            title = column.selectbox(label, list(titles), index, titles.__getitem__, key)
            # Seeing "(none)" for the user or the place, and going on, says that there is no such column.
            if title != found.columns.get(field, "") or (not title and field in ("user", "place")):
                chosen[field] = title
        self._answers["columns"] = chosen

    def _times(self, is_table: bool) -> None:
        result = self._draft.job and self._draft.job.result
        guess = result[0].dataset.info.timezone if result else "From the coordinates"
        zone, order = st.columns(2) if is_table else (st.container(), None)
        with zone:
            meaning = "It is found from the coordinates. Times without an offset are local to it."
            self._select("tz", _zones(), placeholder=guess, help=meaning)
        if order:
            with order:
                self._select("date_order", get_args(DateOrder), placeholder="As the dates show")

    def _places(self) -> None:
        meaning = f"Automatic keeps the file's places, and puts GPS fixes on a {DEFAULT_GRID_METRES} m grid."
        match self._choice("Places", ("grid", "polygons"), meaning):
            case "grid":
                self._number("grid", DEFAULT_GRID_METRES, label="Cell size (m)", step=50)
            case "polygons":
                self._file(
                    "polygons", label="GeoJSON, GeoPackage or zipped shapefile", type=POLYGON_SUFFIXES[:-1]
                )
                if self._answers["polygons"]:
                    self._text("polygon_name", "The likeliest property")

    def _visits(self) -> None:
        meaning = "Automatic keeps each check-in, and gathers GPS fixes into hourly slots."
        match self._choice("Visits", ("slot", "stays"), meaning):
            case "slot":
                self._number("slot", DEFAULT_SLOT_MINUTES, label="Slot length (min)", step=15)
            case "stays":
                self._answers["stays"], rule = True, StayRule()
                defaults = {
                    "stay_radius": rule.metres,
                    "stay_minutes": rule.minutes,
                    "stay_gap": rule.gap_minutes,
                }
                for column, (name, default) in zip(st.columns(3), defaults.items(), strict=True):
                    with column:
                        self._number(name, default)

    def _text(self, name: str, placeholder: str) -> None:
        start = self._start.get(name, "")
        self._answers[name] = st.text_input(
            value=start, placeholder=placeholder, **self._widget(name)
        ).strip()

    def _more(self) -> None:
        found = self._found
        if found and found.header:
            self._confirm("Times without an offset are in UTC", found, utc="time")
            self._confirm("Latitude and longitude are the right way round", found, lat="lat", lon="lon")
        if found and len(found.files) > 1:
            self._select("user_from", get_args(UserFrom), placeholder="As the files suggest")
        self._text("encoding", "UTF-8, UTF-16 or Windows-1252")
        if "top_users" not in self._answers:
            self._number("top_users", placeholder="All")
        self._number(
            "min_visits", placeholder="No filter", help="For a place, then for a user. Papers use 10."
        )
        self._file("places", help="Venues by id, or points of interest for cells and polygons.")

    def _confirm(self, label: str, found: Glance, **fields: str) -> None:
        """Name outright the columns that were only guessed."""
        titles, started = found.columns | self._answers["columns"], self._start.get("columns", {})
        if st.checkbox(label, fields.keys() <= started.keys(), key=f"{self._key}-{label}"):
            self._answers["columns"] |= {
                field: titles[source] for field, source in fields.items() if source in titles
            }


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
