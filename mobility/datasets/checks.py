"""Checks that the rows behave as people and places do. Each asks a question, or marks the rows that do not.

One person cannot be in two distant places at once, one place cannot be in two, nobody outruns an airliner,
and files that lie far apart are different datasets.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.clock import DAY, HOUR
from mobility.core.errors import MobilityError
from mobility.core.geography import Surface, distance_km
from mobility.datasets.model import user_time_key
from mobility.datasets.options import PlaceIds
from mobility.datasets.parsing.columns import MOST_ANSWERS
from mobility.datasets.parsing.positions import PLANE_ANSWERS
from mobility.datasets.parsing.table import file_numbers
from mobility.datasets.questions import ANY_HEADER, Question, Resolution, naming, quoted_list
from mobility.datasets.readers.base import ImportInput, RawRows, one_person_is
from mobility.datasets.report import Ledger

AIRLINER_KMH = 1200
_NEAR_KM, _FAR_KM = 1, 50  # between these, a fix is off its track if it is out of reach
_LEAP_KM = 150  # more than an hour's drive, and less than a walk of 1.4 km that is read as degrees
_OPEN_SEA = 4  # there is no land within this many degrees of 0, 0
_JUMP_KM = 2
_TRAIN_KMH = 200
_RETURN_ROWS = 10
_APART_KM, _BRANCH_KM = 1, 0.25
_MOST_BRANCHES = 2000
_MISSING = r"nan|null|none|#?n/?a|<na>|\\n"  # what programs write for no value, in lower case
_PLACEHOLDER = rf"(?:{_MISSING}|noise|outlier|unknown|other|-9+|[-?])"
_OTHER_CITY_KM = 100
_FEW_ROWS = 10  # fewer prove nothing about a file


def check_readable(rows_kept: int, ledger: Ledger) -> None:
    """Ask if more than a tenth of the rows could not be read."""
    faults = Counter({reason: ledger.counts[reason] for reason in ledger.unreadable})
    unreadable = faults.total()
    if unreadable > 2 * rows_kept or (unreadable >= _FEW_ROWS and unreadable > (rows_kept + unreadable) / 10):
        reason, count = faults.most_common(1)[0]
        raise Question(
            f"{unreadable:,} of {rows_kept + unreadable:,} rows cannot be read. The commonest reason "
            f"({count:,}) is: {reason}{ledger.example(reason)}. Check the file, and which column is which.",
            [Resolution("the other rows are enough", {"skip_unreadable": True})],
        )


def check_one_dataset(rows: pd.DataFrame, source: ImportInput) -> None:
    """Ask if files that each hold several people lie in different cities."""
    if len(source.files) < 2:
        return
    by_file = rows.groupby(file_numbers(rows["origin"].to_numpy()))
    middles = by_file[["x", "y"]].median()[by_file["user"].nunique() > 1].dropna()
    x, y = middles.to_numpy().T
    if len(x) > 1 and (km := distance_km(source.options.surface, x[0], y[0], x, y)).max() > _OTHER_CITY_KM:
        names = [list(source.ledger.files)[middles.index[at]] for at in (0, km.argmax())]
        raise several_datasets(names, f"{names[0]} and {names[1]} lie {km.max():,.0f} km apart.")


def several_datasets(names: Sequence[str], evidence: str = "") -> Question:
    answers = [Resolution(f"you want {name}", {"member": name}) for name in names[:8]]
    answers.append(Resolution("they are parts of one dataset", {"combine": True}))
    return Question(f"There are several datasets here: {evidence or quoted_list(names) + '.'}", answers)


def check_people(rows: pd.DataFrame, raw: RawRows, ledger: Ledger) -> None:
    """Ask if the user is a row's id, or keeps jumping between places. The rows are in order of time."""
    options, named_by = ledger.options, raw.user_column
    if "user" in options.columns or (options.user_from and not named_by):
        return
    spare = raw.spare_columns[:MOST_ANSWERS]
    answers = [naming(f"{title!r} tells people apart", user=title) for title in spare]
    if named_by:
        answers = answers or [naming("another column tells people apart", user=ANY_HEADER)]
        answers.append(naming(f"{named_by!r} is the user all the same", user=named_by))
    else:
        answers += map(one_person_is, (*raw.user_rules, "none"))
    if named_by and len(rows) >= _FEW_ROWS and rows["user"].is_unique:
        answers.insert(-1, naming("it is all one person", user="none"))
        raise Question(f"{named_by!r} has another value in each row, as a row's id does.", answers)
    _check_no_jumps(rows, ledger, bool(named_by), answers)


def _check_no_jumps(rows: pd.DataFrame, ledger: Ledger, has_users: bool, answers: list[Resolution]) -> None:
    """Ask if users are often in two places at once, which shows that several people were taken for one."""
    surface = ledger.options.surface
    order, user, time, x, y = _tracks(rows)
    steps, km = np.diff(time), _steps_km(user, x, y, surface)
    # Times are only as exact as they are written. With no user column, the same hour is suspect enough.
    rounding = max(1, int(np.gcd.reduce(steps, initial=0)))
    if not has_users and rounding < DAY // 2 and (steps[steps > 0] < DAY - HOUR).any():
        rounding = min(rounding, 60)
    speed = km / np.maximum(steps, rounding) * HOUR

    # A jump is faster than any aircraft, or faster than a train and soon undone. One alone is a bad fix.
    fast = np.flatnonzero((km > _JUMP_KM) & (speed > _TRAIN_KMH))
    impossible = speed[fast] > AIRLINER_KMH
    for step in range(2, _RETURN_ROWS):
        later = np.minimum(fast + step, len(x) - 1)
        back = distance_km(surface, x[fast], y[fast], x[later], y[later]) < km[fast] / 4
        impossible |= back & (user[later] == user[fast]) & (steps[fast] < HOUR / 2)
    jumps = fast[impossible]
    if len(jumps) >= max(2, (np.diff(user) == 0).sum() / (4 if has_users else 10)):
        at = int(jumps[0])
        first, second = map(ledger.where, rows["origin"].to_numpy()[order[at : at + 2]])
        raise Question(
            f"Several people seem to be merged: {len(jumps):,} times, a user is in two places at once, as in "
            f"{first} and {second}, which are {km[at]:,.0f} km and {steps[at]:,} seconds apart.",
            answers,
        )


def placeholders(rows: pd.DataFrame, surface: Surface) -> Bools:
    """Rows whose place stands for none: a clustering's -1, or a word such as NULL that is all over town."""
    ids = rows["place"].cat.categories
    empty = ["-1"] if (ids.str.isdecimal() | ids.isin(["", "-1"])).all() else []
    for word in ids[ids.str.fullmatch(_PLACEHOLDER, case=False)]:
        if (_from_first(rows[rows["place"] == word], ["place"], surface) > _APART_KM).any():
            empty.append(word)
    return rows["place"].isin(empty).to_numpy()


def check_places(rows: pd.DataFrame, ledger: Ledger, surface: Surface) -> Bools:
    """Ask if many rows are far from their place. If only a few are, mark those that would misplace it."""
    wrong = np.zeros(len(rows), bool)
    place = rows["place"].cat.codes.to_numpy()
    apart = _from_first(rows, ["place"], surface) > _APART_KM
    scattered = np.isin(place, place[apart]) & (rows["place"] != "").to_numpy()
    if not scattered.any():
        return wrong
    part, by_place = rows[scattered], place[scattered]
    x, y = part["x"].to_numpy(), part["y"].to_numpy()
    middle = part[["x", "y"]].groupby(by_place).transform("quantile", 0.5, interpolation="lower").to_numpy()
    km = distance_km(surface, middle[:, 0], middle[:, 1], x, y)
    far = pd.Series(km > _APART_KM)  # from the middle of the row's place
    few = far.groupby(by_place).transform("mean").to_numpy() <= 1 / 3
    lone = few & (far.groupby(by_place).transform("sum").to_numpy() == 1)
    if (far & ~lone).sum() >= max(2, len(rows) / 20):
        raise _merged_places(part, ledger, surface)
    # A place lies where its first row does, so an early row matters even when it is only a little way off.
    leading = (far | np.isnan(km)).groupby(by_place).cummin().to_numpy()
    wrong[scattered] = few & ((km > 100) | (leading & (km > 10)))
    return wrong


def _merged_places(rows: pd.DataFrame, ledger: Ledger, surface: Surface) -> Question:
    """The question about ids that each stand for several positions."""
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
        left = left[_from_first(rows.iloc[left], ["place"], surface) > _BRANCH_KM]
        if not len(left):
            return ids.where(branch == 1, ids + " (" + branch.astype(str) + ")").astype("category")
        branch[left] += 1
    raise MobilityError(f"One place lies at over {_MOST_BRANCHES:,} positions. Import the rows as GPS fixes.")


def _from_first(rows: pd.DataFrame, keys: list[str], surface: Surface) -> Floats:
    """How far each row is from the first position that its group has."""
    first = rows.groupby(keys, observed=True)[["x", "y"]].transform("first").to_numpy()
    return distance_km(surface, first[:, 0], first[:, 1], rows["x"].to_numpy(), rows["y"].to_numpy())


def stray_fixes(rows: pd.DataFrame) -> Bools:
    """Rows far off the track on both sides, that have a coordinate of 0 or that no aircraft could reach."""
    order, user, time, x, y = _tracks(rows)
    suspect, stray = (x == 0) | (y == 0), np.zeros(len(rows), bool)
    rounding = np.gcd.reduce(np.diff(time), initial=0) or DAY  # times are only as exact as they are written

    def reach_km(seconds: Ints | Floats) -> Floats:
        return np.maximum(np.abs(seconds), rounding) / HOUR * AIRLINER_KMH

    if "place" not in rows:  # a venue's position has a check of its own
        leap = _steps_km(user, x, y) > np.maximum(_FAR_KM, reach_km(np.diff(time)))
        spikes = np.flatnonzero(leap[:-1] & leap[1:]) + 1
        suspect[spikes] |= len(spikes) <= max(1, len(x) / 20)  # more are a sign of merged people
    if suspect.any():
        sound = pd.DataFrame({"time": time, "x": x, "y": y}).mask(pd.Series(suspect), axis=0).groupby(user)
        reaches = []  # how many times too far each suspect is from the sound fix before it, and after it
        for neighbours in (sound.ffill(), sound.bfill()):
            when, near_x, near_y = neighbours.to_numpy()[suspect].T
            km = distance_km("earth", x[suspect], y[suspect], near_x, near_y)
            reaches.append(km / np.clip(reach_km(when - time[suspect]), _NEAR_KM, _FAR_KM))
        stray[order[suspect]] = np.fmin(*reaches) > 1
    return stray


def check_degrees(rows: pd.DataFrame, titles: str) -> None:
    """Ask if coordinates seem to be on a plane. A kilometre read as a degree is 111, so people would leap."""
    _, user, time, x, y = _tracks(rows)
    if not len(x):
        return
    if np.median(np.hypot(x, y)) < _OPEN_SEA:
        doubt = "the points lie in the open sea, round 0, 0"
    else:
        # Each user's first fix of every hour, and their last of all.
        hourly = np.append(True, (np.diff(user) != 0) | (np.diff(time // HOUR) != 0))
        hourly[np.append(np.diff(user) != 0, True)] = True
        km = _steps_km(user[hourly], x[hourly], y[hourly])
        longest = pd.Series(km).groupby([user[hourly][1:], time[hourly][1:] // DAY]).max()
        if (km > _LEAP_KM).sum() < 2 or not (usual := longest[longest > 0].median()) > _LEAP_KM:
            return
        doubt = f"people leap {usual:,.0f} km on a usual day"
    raise Question(
        f"The coordinates in {titles} may not be degrees: read so, {doubt}.",
        [*PLANE_ANSWERS.values(), Resolution("they are degrees", {"units": "degrees"})],
    )


def _tracks(rows: pd.DataFrame) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """The rows that have a position, by user and then time: their numbers, and those four columns."""
    user, time = rows["user"].cat.codes.to_numpy(np.int64), rows["time"].to_numpy()
    order = np.argsort(user_time_key(user, time), kind="stable")
    order = order[rows["x"].notna().to_numpy()[order]]
    return order, user[order], time[order], rows["x"].to_numpy()[order], rows["y"].to_numpy()[order]


def _steps_km(user: Ints, x: Floats, y: Floats, surface: Surface = "earth") -> Floats:
    """How far each row of `_tracks` is from the next, or 0 where that is another user's."""
    return distance_km(surface, x[:-1], y[:-1], x[1:], y[1:]) * (np.diff(user) == 0)


def with_one_spelling(labels: "pd.Series[str]", ledger: Ledger) -> "pd.Series[str]":
    """Join the spellings of a user, place or category that look the same. Note ids that only look alike."""
    role, written = labels.name, pd.Series(labels.cat.categories.to_numpy(object))
    seen = pa.array(written, pa.string())
    if not pc.all(pc.ascii_is_printable(seen)).as_py() or pc.any(pc.match_substring(seen, "  ")).as_py():
        seen = pc.replace_substring_regex(pc.utf8_normalize(seen, "NFD"), r"\p{Cf}", "")
        seen = pc.utf8_trim_whitespace(pc.replace_substring_regex(seen, r"[\p{Z}\p{Cc}]+", " "))

    def first_with_same(keys: pa.Array) -> "pd.Series[str]":
        return pd.Series(written.to_numpy()[pc.index_in(keys, keys).to_numpy()])

    same, alike = first_with_same(seen), first_with_same(pc.utf8_ltrim(pc.utf8_lower(seen), "0"))
    if len(joined := same[same != written]):
        labels = labels.map(dict(zip(written, same, strict=True))).astype("category")
        ledger.note(
            f"The {role} {joined.iloc[0][:40]!r}, and any other whose spellings look the same, counts once."
        )
    if role != "category" and (apart := (alike != same) & (alike != "") & (same != "")).any():
        first, second = alike[apart].iloc[0][:40], same[apart].iloc[0][:40]
        ledger.note(
            f"Ids are kept as written, so the {role} {first!r} is not {second!r}. "
            f"If such pairs ({apart.sum():,}) are the same, correct the file."
        )
    if role == "user" and len(word := written[written.str.fullmatch(_MISSING, case=False)]):
        ledger.note(f"{word.iloc[0]!r} was read as one user. If it stands for none, empty those cells.")
    return labels
