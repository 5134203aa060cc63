"""The wizard's questions. Their answers are the options of `mobility import`."""

from collections.abc import Sequence
from functools import cache
from typing import Any, cast
from zoneinfo import available_timezones

import streamlit as st

from mobility.datasets.gps import StayRule
from mobility.datasets.options import (
    CHOICES,
    DEFAULT_GRID_METRES,
    DEFAULT_SLOT_MINUTES,
    FIRST_ROWS,
    POLYGON_SUFFIXES,
    ImportOptions,
)
from mobility.datasets.preview import FilePreview
from mobility.datasets.publishers import PAPER_USERS
from mobility.ui.data.draft import ImportDraft, Trial
from mobility.ui.data.labels import FIELD_LABELS, OPTION_LABELS
from mobility.ui.data.readers import offered_readers

LARGE_BYTES = 50 * 2**20
_AUTOMATIC = "Automatic"


class Form:
    """Every widget starts from the draft's last options, which is what brings a form back after a reload."""

    def __init__(self, draft: ImportDraft, found: FilePreview | None, key: str) -> None:
        self._draft, self._found, self._key = draft, found, key
        self._start = cast(dict[str, Any], draft.options)
        self._answers: dict[str, Any] = {}
        self.lacks = ""  # what has to be given before there can be a preview

    def ask(self) -> ImportOptions:
        """Without a glance at the files, only the questions that might bring one."""
        found = self._found
        if readers := offered_readers():
            self._select("reader", list(readers), placeholder="Built in", format_func=readers.get)
            if self._answers["reader"] != self._start.get("reader"):
                self._start = {**self._start, "columns": {}}  # they were chosen among another's headers
        if found and found.several_datasets:
            self._select("member", found.files, index=0, label="Dataset")
        if (found and found.header) or "header_row" in self._start:
            meaning = "Its number in the first rows. With 0 there is none, and the columns are numbered."
            self._number(
                "header_row", min_value=0, max_value=FIRST_ROWS, placeholder=_AUTOMATIC, help=meaning
            )
        if found and found.header:
            self._columns(found)
        if found and found.anonymous_grid:  # the whole of YJMob100K is over 100 million rows
            self._number("top_users", PAPER_USERS if found.size > LARGE_BYTES else None, placeholder="All")
        elif found:
            self._times()
            self._places()
            self._visits()
        with st.expander("More", expanded=not found):
            self._more()
        given = {name: value for name, value in self._answers.items() if value}
        return cast(
            ImportOptions, given | ({"header_row": 0} if self._answers.get("header_row") == 0 else {})
        )

    def _widget(self, name: str) -> dict[str, Any]:
        return {"label": OPTION_LABELS[name], "key": f"{self._key}-{name}"}

    def _select(self, name: str, choices: Sequence[str], index: int | None = None, **more: Any) -> None:
        start = choices.index(self._start[name]) if self._start.get(name) in choices else index
        self._answers[name] = st.selectbox(options=choices, index=start, **self._widget(name) | more)

    def _number(self, name: str, default: float | None = None, **more: Any) -> None:
        start = self._start.get(name, default)
        settings: dict[str, Any] = {"min_value": 1} | self._widget(name) | more
        self._answers[name] = st.number_input(value=start and int(start), **settings)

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
            format_func=lambda name: OPTION_LABELS.get(name, name),
            key=f"{self._key}-{label}",
            help=meaning,
        )

    def _columns(self, found: FilePreview) -> None:
        """A column counts as named only if it is not the guess, or if an answer to a question named it."""
        started = {
            field: "" if title == "none" else title for field, title in self._start.get("columns", {}).items()
        }
        titles, chosen = {**{title: title for title in found.header}, "": "(none)"}, {}
        for column, (field, label) in zip(st.columns(2) * 5, FIELD_LABELS.items(), strict=True):
            guess = found.columns.get(field, "")
            index = list(titles).index(started[field] if started.get(field) in titles else guess)
            key = f"{self._key}-{hash(tuple(titles))}-{field}"  # another reader or header row gives others
            title = column.selectbox(label, list(titles), index, titles.__getitem__, key)
            if title != guess or title == started.get(field):
                chosen[field] = title
        self._answers["columns"] = chosen

    def _times(self) -> None:
        trial = self._draft.job and self._draft.job.result
        guess = trial.prepared.dataset.info.timezone if isinstance(trial, Trial) else "From the coordinates"
        zone, reading = st.columns(2)
        with zone:
            self._select("tz", _zones(), placeholder=guess, help="It is found from the coordinates.")
        with reading:
            self._select("times", CHOICES["times"], placeholder=_AUTOMATIC)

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
                else:
                    self.lacks = "Add the file of polygons on the left, or choose other places."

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
        if found and not found.anonymous_grid:
            names = ("date_order", "clock", "point_order", "units") * bool(found.header)
            for column, name in zip(st.columns(2) * 3, (*names, "place_ids", "user_from"), strict=False):
                with column:
                    self._select(name, CHOICES[name], placeholder=_AUTOMATIC)
            self._text("epoch", "1970-01-01")
        if "member" not in self._answers:
            self._text("member", "All files")
        self._text("encoding", "UTF-8, UTF-16 or Windows-1252")
        if "top_users" not in self._answers:
            self._number("top_users", placeholder="All")
        self._number(
            "min_visits", placeholder="No filter", help="For a place, then for a user. Papers use 10."
        )
        self._file("places", help="Venues by id, or points of interest for cells and polygons.")
        if found and not found.anonymous_grid:
            meaning = "Polygons, such as neighbourhoods, that name places and regions and are drawn on maps."
            self._file("areas", help=meaning, type=POLYGON_SUFFIXES[:-1])
            if self._answers["areas"] and "polygon_name" not in self._answers:
                self._text("polygon_name", "The likeliest property")
        start = self._start.get("keep_strays", False)
        self._answers["keep_strays"] = st.checkbox(value=start, **self._widget("keep_strays"))


@cache
def _zones() -> list[str]:
    return sorted(available_timezones())
