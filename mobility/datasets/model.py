"""The one data model: check-ins, cells and polygons are all places, and a visit is (user, time, place)."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from mobility.core.arrays import Ints, Texts
from mobility.core.clock import Clock
from mobility.core.errors import MobilityError
from mobility.core.geography import Surface

PlaceKind = Literal["checkins", "cells", "polygons"]
SPLITS = ("train", "validation", "test")  # `Dataset.split` holds positions in this
NO_SPLIT = len(SPLITS)  # or this, for a visit that is only history
# An id is a name if it has a word in it, and no run of characters that only a program would write.
_WORD = re.compile(r"[^\W\d_]{2}")
_CODE = re.compile(r"[^\W\d]\d|\d[^\W\d]\w{2}|[_/:]|[a-z][A-Z]\S*[a-z][A-Z]")
_TIME_BITS = 34  # enough for any time

# Besides `id`, `x` and `y`, a place has these columns, with these values where the source gives none.
# `shape` is a cell's or polygon's outline as WKB. `pois` is JSON: [[category, count], ...], commonest first.
OPTIONAL_PLACE_COLUMNS: dict[str, str | bytes] = {
    "name": "",
    "category": "",
    "area": "",
    "pois": "",
    "shape": b"",
}


def user_time_key(user: Ints, time: Ints) -> Ints:
    """One number for each user and time, which sorts by user and then by time."""
    return (user.astype(np.int64) << _TIME_BITS) + time


@dataclass(frozen=True)
class DatasetInfo:
    name: str
    timezone: str
    kind: PlaceKind = "checkins"
    surface: Surface = "earth"
    nominal_dates: bool = False
    synthetic: bool = False
    credit: str = ""  # whom to cite, and on what terms
    notes: tuple[str, ...] = ()  # what the import did to the data, such as a filter

    @property
    def clock(self) -> Clock:
        return Clock(self.timezone, self.nominal_dates)

    @property
    def has_street_map(self) -> bool:
        return self.surface == "earth" and not self.synthetic


def place_label(kind: PlaceKind, number: int, place_id: str, name: str, category: str) -> str:
    """What people call a place: its name, or else an id that is one, such as "Sportpark".

    Any other venue is called by its category, with its id if that is short, and else its number.
    """
    if name:
        return name
    if kind == "cells":
        return f"{category} cell {place_id}" if category else f"Cell {place_id}"
    if _WORD.search(place_id) and not _CODE.search(place_id):
        return place_id
    return f"{category or 'Place'} {place_id if len(place_id) <= 8 else f'#{number + 1}'}"


class Description(NamedTuple):
    """A model's description of a place."""

    text: str
    model: str


@dataclass(frozen=True, eq=False)
class Sessions:
    """The sessions, also called trajectories or trails, that a dataset's files group its visits into."""

    of_visit: Ints  # numbered by first appearance
    starts: Ints  # the `user_time_key` of each session's start, sorted

    @classmethod
    def of(cls, user: Ints, time: Ints, session: Ints) -> "Sessions":
        """Number the visits' sessions. Two users' are different ones, even if they have the same id."""
        of_visit = pd.factorize(user * (session.max() + 1) + session)[0].astype(np.int64)
        starts = pd.Series(user_time_key(user, time)).groupby(of_visit).min()
        return cls(of_visit, np.sort(starts.to_numpy()))

    def start_at(self, users: Ints, times: Ints) -> Ints:
        """For each user and time, when the latest session that had begun by then began, or 0 if none had."""
        latest = self.starts.searchsorted(user_time_key(users, times), side="right") - 1
        user, start = np.divmod(self.starts[latest], 1 << _TIME_BITS)
        return np.where((latest >= 0) & (user == users), start, 0)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Visits in the order in which they became known.

    Users and places are numbered by first appearance, so the places that exist at any time are a prefix
    of `places`, and nothing later can change an earlier number. Build one with `Dataset.from_frames`.
    """

    info: DatasetInfo
    user_ids: Texts
    places: pd.DataFrame
    user: Ints
    place: Ints
    time: Ints
    known: Ints  # the first instant at which a predictor may see the visit; always later than `time`
    # GeoJSON features drawn in place of tiles, with a `kind` (water, land, district, park, road) and `name`.
    backdrop: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    descriptions: dict[str, Description] = field(default_factory=dict, repr=False)  # by place id
    cohort: tuple[str, ...] = field(default=(), repr=False)  # Shanghai's users with most rows in `weibo`
    split: Ints | None = field(default=None, repr=False)  # each visit's part, if the files came with a split
    sessions: Sessions | None = field(default=None, repr=False)
    _digests: dict[int, str] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_frames(
        cls,
        info: DatasetInfo,
        visits: pd.DataFrame,
        places: pd.DataFrame,
        backdrop: tuple[dict[str, Any], ...] = (),
    ) -> "Dataset":
        """Number and sort the visits, given as columns `user`, `place`, `time` and, optionally, `known`.

        Ids are text and times are seconds since 1970 UTC. The columns `split` (a position in `SPLITS`) and
        `session` (an id) are optional too. `places` has one row for each id, whose `x` and `y` are NaN
        where its position is unknown.
        """
        if visits.empty:
            raise MobilityError("There are no visits to make a dataset from. Check the file and the filters.")
        time = visits["time"].to_numpy(np.int64)
        known = np.maximum(visits["known"].to_numpy(np.int64), time + 1) if "known" in visits else time + 1
        order = np.argsort(known, kind="stable")
        user, user_ids = pd.factorize(visits["user"].iloc[order])
        place, place_ids = pd.factorize(visits["place"].iloc[order])
        table = places.set_index("id").loc[np.asarray(place_ids, object)].rename_axis("id").reset_index()
        for column, empty in OPTIONAL_PLACE_COLUMNS.items():
            table[column] = table[column].astype(object).fillna(empty) if column in table else empty
        table = table[["id", "x", "y", *OPTIONAL_PLACE_COLUMNS]].astype({"x": float, "y": float})
        user_ids = np.asarray(user_ids, dtype=object)
        user, place = user.astype(np.int64), place.astype(np.int64)
        time, known, split, sessions = time[order], known[order], None, None
        if "split" in visits:
            split = visits["split"].to_numpy(np.int64)[order]
        if "session" in visits:
            sessions = Sessions.of(user, time, pd.factorize(visits["session"])[0][order])
        return cls(info, user_ids, table, user, place, time, known, backdrop, split=split, sessions=sessions)

    def __len__(self) -> int:
        return len(self.time)

    def first(self, rows: int) -> "Dataset":
        """The dataset as it stood after its first visits. Every row, user and place keeps its number."""
        user, place = self.user[:rows], self.place[:rows]
        return replace(
            self,
            user_ids=self.user_ids[: user.max() + 1],
            places=self.places.iloc[: place.max() + 1],
            user=user,
            place=place,
            time=self.time[:rows],
            known=self.known[:rows],
            split=None if self.split is None else self.split[:rows],
            sessions=self.sessions and replace(self.sessions, of_visit=self.sessions.of_visit[:rows]),
        )

    def visit_columns(self) -> dict[str, Ints]:
        """Every array that has a number for each visit, by name."""
        columns = {"user": self.user, "place": self.place, "time": self.time, "known": self.known}
        if self.split is not None:
            columns["split"] = self.split
        if self.sessions:
            columns["session"] = self.sessions.of_visit
        return columns

    def visit_frame(self) -> pd.DataFrame:
        """The visits in the form that `from_frames` takes."""
        ids = {"user": self.user_ids[self.user], "place": self.place_ids[self.place]}
        return pd.DataFrame(self.visit_columns() | ids)

    @cached_property
    def place_ids(self) -> Texts:
        return self.places["id"].to_numpy(object)

    @cached_property
    def user_numbers(self) -> dict[str, int]:
        return {user: number for number, user in enumerate(self.user_ids)}

    @cached_property
    def place_numbers(self) -> dict[str, int]:
        return {place: number for number, place in enumerate(self.place_ids)}

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the dataset's content, in which its name has no part."""
        return self.digest(len(self))

    def digest(self, rows: int) -> str:
        """A hash of the first `rows` visits and of the users and places that occur in them."""
        if rows not in self._digests:
            self._digests[rows] = self._hash(rows)
        return self._digests[rows]

    def _hash(self, rows: int) -> str:
        info = self.info
        content = hashlib.sha256(f"{info.timezone}|{info.kind}|{info.surface}".encode())
        for column in self.visit_columns().values():
            content.update(column[:rows].astype("<i8").tobytes())
        places = self.places.iloc[: self.place[:rows].max(initial=-1) + 1]
        content.update(np.nan_to_num(places[["x", "y"]].to_numpy("<f8"), nan=np.inf).tobytes())
        users = self.user_ids[: self.user[:rows].max(initial=-1) + 1]
        for texts in (users, *(places[column] for column in ("id", "name", "category", "area", "pois"))):
            content.update("\0".join(texts.tolist()).encode())
        return content.hexdigest()[:20]
