"""One person cannot be in two distant places at once, and one place cannot be in two."""

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import DAY, HOUR
from mobility.core.errors import MobilityError
from mobility.core.geography import Surface, distance_km
from mobility.datasets.options import PlaceIds
from mobility.datasets.parsing.ledger import Ledger
from mobility.datasets.parsing.values import MISSING
from mobility.datasets.questions import ANY_HEADER, Question, Resolution, naming
from mobility.datasets.readers.base import ImportInput, RawRows
from mobility.datasets.tracks import AIRLINER_KMH

_JUMP_KM = 2
_TRAIN_KMH = 200
_RETURN_ROWS = 10
_APART_KM, _BRANCH_KM = 1, 0.25
_MOST_BRANCHES = 2000
_PLACEHOLDER = rf"(?:{MISSING}|noise|outlier|unknown|other|-9+|[-?])"


def check_people(rows: pd.DataFrame, raw: RawRows, source: ImportInput) -> None:
    """Ask if a user keeps jumping. One jump is a bad fix. The rows are in order of time."""
    options, named_by = source.options, raw.user_column
    if "user" in (options.get("columns") or {}) or (options.get("user_from") and not named_by):
        return
    rows = rows[rows["x"].notna()] if rows["x"].hasnans else rows
    user = rows["user"].cat.codes.to_numpy()
    order = np.argsort(user, kind="stable")
    time, x, y = (rows[column].to_numpy()[order] for column in ("time", "x", "y"))
    # Times are only as exact as they are written. With no user column, the same hour is suspect enough.
    rounding = max(1, int(np.gcd.reduce(np.diff(time), initial=0)))
    if not named_by and rounding < DAY // 2 and not (np.diff(time) >= DAY - HOUR)[np.diff(time) > 0].all():
        rounding = min(rounding, 60)
    jumps = _jumps(user[order], time, x, y, rounding, source.surface)
    if len(jumps) < max(2, (len(rows) - len(np.unique(user))) / (4 if named_by else 10)):
        return
    at, ledger = int(jumps[0]), source.ledger
    first, second = (ledger.where(origin) for origin in rows["origin"].to_numpy()[order[at : at + 2]])
    km = distance_km(source.surface, x[at], y[at], x[at + 1 : at + 2], y[at + 1 : at + 2])[0]
    answers = [naming(f"{title!r} tells people apart", user=title) for title in raw.spare_columns[:4]]
    answers = answers or [naming("a column tells people apart", user=ANY_HEADER)] * bool(named_by)
    if named_by:
        answers.append(naming(f"{named_by!r} is the user all the same", user=named_by))
    else:
        answers += [Resolution(f"each {rule} is one person", {"user_from": rule}) for rule in raw.user_rules]
        answers.append(Resolution("it is all one person", {"user_from": "none"}))
    raise Question(
        f"Several people seem to be merged: {len(jumps):,} times, a user is in two places at once, as in "
        f"{first} and {second}, which are {km:,.0f} km and {time[at + 1] - time[at]:,} seconds apart.",
        answers,
    )


def _jumps(user: Ints, time: Ints, x: Floats, y: Floats, rounding: int, surface: Surface) -> Ints:
    """The rows that are left faster than any aircraft, or faster than a train and soon returned to."""
    km = distance_km(surface, x[:-1], y[:-1], x[1:], y[1:])
    speed = km / np.maximum(np.diff(time), rounding) * HOUR
    fast = np.flatnonzero((np.diff(user) == 0) & (km > _JUMP_KM) & (speed > _TRAIN_KMH))
    impossible = speed[fast] > AIRLINER_KMH
    for step in range(2, _RETURN_ROWS):
        later = np.minimum(fast + step, len(x) - 1)
        back = distance_km(surface, x[fast], y[fast], x[later], y[later]) < km[fast] / 4
        impossible |= back & (user[later] == user[fast]) & (time[fast + 1] - time[fast] < HOUR / 2)
    return fast[impossible]


def placeholders(rows: pd.DataFrame, surface: Surface) -> Bools:
    """Rows whose place stands for none: a clustering's -1, or a word such as NULL that is all over town."""
    ids = rows["place"].cat.categories
    numbered = bool((ids.str.isdecimal() | ids.isin(["", "-1"])).all())
    empty = ["-1"] * numbered
    for word in ids[ids.str.fullmatch(_PLACEHOLDER, case=False)]:
        if (_from_first(rows[rows["place"] == word], ["place"], surface) > _APART_KM).any():
            empty.append(word)
    return rows["place"].isin(empty).to_numpy()


def check_places(rows: pd.DataFrame, ledger: Ledger, surface: Surface) -> Bools:
    """Ask if many rows are far from their place. If only a few are, mark those that would misplace it."""
    wrong = np.zeros(len(rows), bool)
    place = rows["place"].cat.codes.to_numpy()
    torn = (
        np.isin(place, place[_from_first(rows, ["place"], surface) > _APART_KM])
        & (rows["place"] != "").to_numpy()
    )
    if not torn.any():
        return wrong
    part, by_place = rows[torn], place[torn]
    x, y = part["x"].to_numpy(), part["y"].to_numpy()
    middle = part[["x", "y"]].groupby(by_place).transform("quantile", 0.5, interpolation="lower").to_numpy()
    km = distance_km(surface, middle[:, 0], middle[:, 1], x, y)
    far = pd.Series(km > _APART_KM)
    few = far.groupby(by_place).transform("mean").to_numpy() <= 1 / 3
    lone = few & (far.groupby(by_place).transform("sum").to_numpy() == 1)
    if (far & ~lone).sum() >= max(2, len(rows) / 20):
        raise _torn_places(part, ledger, surface)
    leading = (far | np.isnan(km)).groupby(by_place).cummin().to_numpy()
    wrong[torn] = few & ((km > 100) | (leading & (km > 10)))
    return wrong


def _torn_places(rows: pd.DataFrame, ledger: Ledger, surface: Surface) -> Question:
    km = np.nan_to_num(_from_first(rows, ["place"], surface))
    other = rows.iloc[int(km.argmax())]
    first = rows[rows["place"] == other["place"]].dropna(subset="x").iloc[0]
    answers = [
        Resolution(
            "places of one name can lie apart, as a chain's branches do", {"place_ids": "per-position"}
        ),
        naming("the rows are GPS fixes", place="none"),
        Resolution("each place is where it is first seen", {"place_ids": "shared"}),
    ]
    if (_from_first(rows, ["user", "place"], surface) > _APART_KM).sum() < (km > _APART_KM).sum() / 2:
        answers.insert(0, Resolution("each user's places are numbered apart", {"place_ids": "per-user"}))
    return Question(
        f"Several places seem to be merged: {str(other['place'])[:40]!r} is at two positions "
        f"{km.max():,.0f} km apart, in {ledger.where(first['origin'])} and {ledger.where(other['origin'])}.",
        answers,
    )


def split_places(rows: pd.DataFrame, rule: PlaceIds, surface: Surface) -> "pd.Series[str]":
    """The rows' places under new ids: `ana/0`, or `Bakery (2)`. No later row changes an earlier one's."""
    ids = rows["place"].astype(str)
    if rule == "per-user":
        return (rows["user"].astype(str) + "/" + ids).where(ids != "", "").astype("category")
    branch, left = np.ones(len(rows), np.int64), np.flatnonzero(ids != "")
    for _ in range(_MOST_BRANCHES):
        if not len(left := left[_from_first(rows.iloc[left], ["place"], surface) > _BRANCH_KM]):
            return ids.where(branch == 1, ids + " (" + branch.astype(str) + ")").astype("category")
        branch[left] += 1
    raise MobilityError(f"One place lies at over {_MOST_BRANCHES:,} positions. Import the rows as GPS fixes.")


def _from_first(rows: pd.DataFrame, keys: list[str], surface: Surface) -> Floats:
    """How far each row is from the first position that its group has."""
    first = rows.groupby(keys, observed=True)[["x", "y"]].transform("first").to_numpy()
    return distance_km(surface, first[:, 0], first[:, 1], rows["x"].to_numpy(), rows["y"].to_numpy())
