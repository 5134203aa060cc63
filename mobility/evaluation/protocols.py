"""Protocols choose the cases and the time at which training ends. Their filters never touch history."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Ints
from mobility.core.clock import DAY
from mobility.core.errors import MobilityError
from mobility.core.spelling import option
from mobility.core.wording import id_order
from mobility.datasets.filters import frequent_visits
from mobility.datasets.model import SPLITS, Dataset
from mobility.datasets.publishers import SHANGHAI
from mobility.history import Timeline, Visits
from mobility.history.splits import TRAINING_SHARE, day_split, own_split_end

FEWEST_DEFAULT_CASES = 30
SAMPLE_SEED = 0
SESSION_PROTOCOLS = ("llm4poi", "sthgcn")  # their papers show a case only the training rows and its session
_NOT_BY_TIME = (
    "This dataset's split is not by time, so its training rows include visits later than its cases. No "
    "method is shown those, which is stricter than the papers that use the split. Each case is answered "
    "from all the visits before it, whichever part they are in, by a fit on earlier visits alone."
)
_GETNEXT_TRAINING_ROWS, _GETNEXT_TEST_ROWS = 83_228, 10_374
_OWN_ROWS = "The dataset's own {} rows"
_FOURSQUARE_ID = re.compile("[0-9a-f]{24}")
_NOT_THE_PAPERS = (
    "On New York, {} does not give the cases of any paper's figures. Those are the protocols llm4poi "
    "and sthgcn, on the dataset getnext-nyc."
)


@dataclass(frozen=True)
class Filter:
    """What is left after one of a protocol's filters."""

    name: str
    rows: int
    users: int
    places: int


@dataclass(frozen=True, eq=False)
class Selection:
    """Some cases. A case is a row of the dataset, since several visits can share a user and a time."""

    protocol: str
    rows: Ints  # ascending
    training_end: int
    filters: tuple[Filter, ...]
    notes: tuple[str, ...] = ()
    split: str = "test"

    @cached_property
    def key(self) -> str:
        """A hash of the cases and the end of training, however they were chosen."""
        numbers = np.append(self.rows, self.training_end).astype("<i8")
        return hashlib.sha256(numbers.tobytes()).hexdigest()[:16]


class CaseFilter:
    """A dataset's rows in order of time, narrowed one named filter after another."""

    def __init__(self, timeline: Timeline, protocol: str) -> None:
        self._timeline, self._protocol = timeline, protocol
        self._filters: list[Filter] = []
        self.take("All visits", np.argsort(timeline.visits.time, kind="stable"))

    def take(self, name: str, rows: Ints) -> None:
        self.rows, self.visits = rows, self._timeline.visits.take(rows)
        self._filters.append(_filter_leaving(self._timeline, name, rows))

    def keep(self, name: str, kept: Bools) -> None:
        self.take(name, self.rows[kept])

    def keep_frequent(self) -> None:
        kept = frequent_visits(self.visits.user, self.visits.place)
        self.keep("Places, then users, with 10 visits or more", kept)

    def keep_seen_in(self, training: Visits, name: str = "User and place occur in training") -> None:
        self.keep(name, np.isin(self.visits.user, training.user) & np.isin(self.visits.place, training.place))

    def keep_answerable(self) -> None:
        self.keep("The user has an earlier visit", np.isin(self.rows, self._timeline.answerable_rows))

    def time_at(self, position: int) -> int:
        return int(self.visits.time[position]) if position < len(self.rows) else 0

    def selection(self, training_end: int | None = None) -> Selection:
        """What is left. Unless told otherwise, training ends before the earliest case."""
        if training_end is None:
            training_end = int(self.visits.time.min()) if len(self.rows) else 0
        return Selection(self._protocol, np.sort(self.rows), training_end, tuple(self._filters))


def _filter_leaving(timeline: Timeline, name: str, rows: Ints) -> Filter:
    users, places = (np.bincount(column[rows]) for column in (timeline.visits.user, timeline.visits.place))
    return Filter(name, len(rows), int(np.count_nonzero(users)), int(np.count_nonzero(places)))


def _last_visit(timeline: Timeline) -> Selection:
    """Tool4POI's recipe. Its filter of rare places and users makes one pass."""
    cases = CaseFilter(timeline, "last-visit")
    cases.keep_frequent()
    split = int(TRAINING_SHARE * len(cases.rows))
    training, training_end = cases.visits.take(slice(split)), cases.time_at(split)
    cases.take("After the first 80% of rows", cases.rows[split:])
    cases.keep_seen_in(training)
    cases.keep("Each user's last", _last_of(cases.visits.user))
    return _beside_the_papers(timeline, cases.selection(training_end))


def _beside_the_papers(timeline: Timeline, selection: Selection) -> Selection:
    """Add a note on Foursquare's New York, whose published figures are on other cases."""
    if timeline.dataset.info.timezone != "America/New_York":
        return selection
    if not all(_FOURSQUARE_ID.fullmatch(place) for place in timeline.dataset.place_ids[:20]):
        return selection
    return replace(selection, notes=(_NOT_THE_PAPERS.format(selection.protocol),))


def _chronological(timeline: Timeline) -> Selection:
    cases, training_end = CaseFilter(timeline, "chronological"), day_split(timeline)
    cases.keep("After the first 80% of days", cases.visits.time >= training_end)
    cases.keep_answerable()
    return cases.selection(training_end)


def _session_end(timeline: Timeline) -> Selection:
    """STHGCN's recipe. A visit that opens a session does not count as occurring in training."""
    cases = CaseFilter(timeline, "session-end")
    cases.keep_frequent()
    position = np.arange(len(cases.rows))
    split, test_start = int(TRAINING_SHARE * len(position)), int(0.9 * len(position))
    training_end = cases.time_at(split)
    times = pd.Series(cases.visits.time).groupby(cases.visits.user)
    opens, closes = (~(times.diff(side).abs() <= DAY).to_numpy() for side in (1, -1))
    training = cases.visits.take((position < split) & ~opens)
    accompanied = ~(opens & closes)
    cases.keep("Within 24 h of another of the user's visits", accompanied)
    tested = position >= test_start
    cases.keep("In the last 10% of rows", tested[accompanied])
    cases.keep("Each session's last", closes[accompanied & tested])
    cases.keep_seen_in(training)
    return _beside_the_papers(timeline, cases.selection(training_end))


def _first_test_point(timeline: Timeline) -> Selection:
    """AgentMove's recipe for Shanghai."""
    cases = CaseFilter(timeline, "first-test-point")

    def table() -> pd.DataFrame:
        return pd.DataFrame(cases.visits._asdict())

    def day_sizes() -> "pd.Series[int]":
        return table().groupby(["user", "day"])["time"].transform("size")

    dataset, notes = timeline.dataset, list[str]()
    if dataset.cohort:
        in_cohort = pd.Index(dataset.user_ids).isin(dataset.cohort)
        cases.keep("The 2,000 users with most rows in weibo", in_cohort[cases.visits.user])
    elif dataset.info.credit == SHANGHAI:
        notes.append(
            "The cut to the 2,000 users with most rows in weibo could not be made, so these are not "
            "AgentMove's cases. Import DPLink's folder again, with that file in it."
        )
    cases.keep("From 08:00 to 20:59", (cases.visits.hour >= 8) & (cases.visits.hour < 21))
    full_days = table()["day"].where(day_sizes() >= 3).groupby(cases.visits.user).transform("nunique")
    cases.keep("Users with 3 days of 3 records or more", (full_days >= 3).to_numpy())
    bins = table().assign(bin=cases.visits.hour // 2)
    bins["visits"] = bins.groupby(["user", "day", "bin", "place"])["time"].transform("size")
    leaders = bins.groupby(["user", "day", "bin"])["visits"].idxmax()  # a tie goes to the earlier place
    cases.keep("Each 2-hour bin's commonest place", bins.index.isin(leaders))
    before = table().groupby(["user", "day"])["place"].shift().to_numpy()
    cases.keep("Not the same place as the day's point before", cases.visits.place != before)
    days = table().groupby("user")["day"]
    tested = days.rank(method="dense") > days.transform("nunique") // 2
    cases.keep("After the first half of each user's days", tested.to_numpy())
    cases.keep("Days with 4 points or more", (day_sizes() >= 4).to_numpy())
    first_day = table().groupby("user")["day"].transform("min").to_numpy()
    cases.keep("Each user's first such day", cases.visits.day == first_day)
    cases.keep("Its last point", _last_of(cases.visits.user))
    ids = dataset.user_ids[cases.visits.user].tolist()
    first_users = set(sorted(ids, key=id_order)[:200])
    cases.keep("The first 200 users by id", np.array([user in first_users for user in ids], bool))
    return replace(cases.selection(), notes=tuple(notes))


def _own_split(timeline: Timeline, protocol: str, split: str) -> Selection:
    """The cases that a protocol takes from one part of the split that the dataset came with."""
    dataset, visits = timeline.dataset, timeline.visits
    if dataset.split is None:
        raise MobilityError(
            f"The protocol {protocol} needs a dataset with its own split, and {dataset.info.name!r} "
            "has none. Import its training and test files together, or a table with a split column."
        )
    cases, training = CaseFilter(timeline, protocol), dataset.split == SPLITS.index("train")
    cases.keep(_OWN_ROWS.format(split), dataset.split[cases.rows] == SPLITS.index(split))

    if protocol == "llm4poi":
        session = _sessions(timeline, protocol)
        cases.keep_seen_in(visits.take(training))
        cases.keep("Each session's last", _last_of(session[cases.rows]))
    elif protocol == "sthgcn":
        session = _sessions(timeline, protocol)
        cases.keep("Each session's last", _last_of(session[cases.rows]))
        not_opening = visits.take(training & pd.Index(session).duplicated())
        cases.keep_seen_in(not_opening, "User and place occur in training, not opening a session")
    cases.keep_answerable()
    training_end, notes = own_split_end(timeline), []
    if not training_end:
        notes.append(_NOT_BY_TIME)
    elif split == "train":  # a later one would have held-out rows in its history
        cases.keep("Before the first held-out row", cases.visits.time < training_end)
    test_rows = (dataset.split == SPLITS.index("test")).sum()
    if test_rows == _GETNEXT_TEST_ROWS and training.sum() != _GETNEXT_TRAINING_ROWS:
        notes.append(
            f"The training file is not GETNext's own: it has {training.sum():,} rows, where that has "
            f"{_GETNEXT_TRAINING_ROWS:,}."
        )
    return replace(cases.selection(training_end), split=split, notes=tuple(notes))


def is_getnext(filters: Sequence[Filter]) -> bool:
    """Whether some cases were chosen from the test file of GETNext's New York, which is known by its size."""
    return any(it.name == _OWN_ROWS.format("test") and it.rows == _GETNEXT_TEST_ROWS for it in filters)


def _sessions(timeline: Timeline, protocol: str) -> Ints:
    if not (sessions := timeline.dataset.sessions):
        raise MobilityError(
            f"The protocol {protocol} needs sessions, and {timeline.dataset.info.name!r} has none. Import it "
            f"again with {option('columns', {'session': 'HEADER'})}, or use the protocol test-rows."
        )
    return sessions.of_visit


def _last_of(keys: Ints) -> Bools:
    """Which positions hold the last of their key."""
    return ~pd.Index(keys).duplicated(keep="last")


_SPLITTING: dict[str, Callable[[Timeline], Selection]] = {
    "last-visit": _last_visit,
    "chronological": _chronological,
    "session-end": _session_end,
    "first-test-point": _first_test_point,
}
OWN_SPLIT_PROTOCOLS = ("test-rows", *SESSION_PROTOCOLS)
PROTOCOLS = (*_SPLITTING, *OWN_SPLIT_PROTOCOLS)


def protocols_for(dataset: Dataset) -> list[str]:
    """The protocols that the dataset has the columns for."""
    if dataset.split is None:
        return list(_SPLITTING)
    return [*(OWN_SPLIT_PROTOCOLS if dataset.sessions else ["test-rows"]), *_SPLITTING]


def select(timeline: Timeline, protocol: str | None = None, split: str = "test") -> Selection:
    """A protocol's cases in one split. With no name, those of the dataset's default protocol."""
    if protocol is not None and protocol not in PROTOCOLS:
        raise MobilityError(f"There is no protocol named {protocol!r}. Choose from: {', '.join(PROTOCOLS)}.")
    if split not in SPLITS:
        raise MobilityError(f"The split is {', '.join(SPLITS[:-1])} or {SPLITS[-1]}, not {split!r}.")
    if protocol is None and timeline.dataset.split is not None:
        protocol = "test-rows"
    if protocol in OWN_SPLIT_PROTOCOLS:
        selection = _own_split(timeline, protocol, split)
    elif split == "validation":
        selection = validation(timeline, select(timeline, protocol))
    elif split == "train":
        selection = _training(timeline, select(timeline, protocol, "validation"))
    else:
        selection = _SPLITTING[protocol](timeline) if protocol else _default(timeline)
    require_cases(timeline, selection, protocol)
    return selection


def require_cases(timeline: Timeline, selection: Selection, protocol: str | None) -> None:
    """Refuse a selection with no cases, and name the filter that left none. `protocol` is as it was given."""
    if len(selection.rows):
        return
    emptied = next((step for step in selection.filters if not step.rows), selection.filters[-1])
    remedy = "Try the protocol chronological" if protocol else "It needs a user with two visits or more"
    raise MobilityError(
        f"The protocol {selection.protocol} finds no cases in {timeline.dataset.info.name!r}: nothing "
        f"passes its filter {emptied.name!r}. {remedy}, or list the cases yourself with {option('cases')}."
    )


def validation(timeline: Timeline, test: Selection) -> Selection:
    """The cases to tune on: the dataset's validation rows, or the same protocol on the training split."""
    if test.protocol in OWN_SPLIT_PROTOCOLS:
        return select(timeline, test.protocol, "validation")
    rows = timeline.rows_before(test.training_end)
    if not rows:
        raise MobilityError(f"The protocol {test.protocol} leaves no training visits to validate on.")
    inner = select(Timeline(timeline.dataset.first(rows)), test.protocol)
    everything, training, *others = test.filters[0], *inner.filters
    filters = (everything, replace(training, name="The training split"), *others)
    return replace(inner, filters=filters, notes=test.notes, split="validation")


def _training(timeline: Timeline, held_out: Selection) -> Selection:
    """Examples to learn from: the visits before the first validation case, and so before any test case."""
    cases = CaseFilter(timeline, held_out.protocol)
    cases.keep("Before the validation split", cases.rows < timeline.rows_before(held_out.training_end))
    cases.keep_answerable()
    return replace(cases.selection(held_out.training_end), split="train")


def default_history(timeline: Timeline, protocol: str) -> Literal["all", "session"]:
    """What a case sees unless the user says: what the protocol's paper showed it, where that can be done."""
    return "session" if protocol in SESSION_PROTOCOLS and own_split_end(timeline) else "all"


def cases_are_scattered(timeline: Timeline, protocol: str) -> bool:
    """Whether a protocol's cases lie all through the data, so that no one fit can come before them all."""
    return protocol in OWN_SPLIT_PROTOCOLS and not own_split_end(timeline)


def check_session_history(timeline: Timeline, protocol: str) -> None:
    """Refuse the history "session" where the dataset cannot give it."""
    name, everything = timeline.dataset.info.name, option("history", "all")
    if not timeline.dataset.sessions:
        raise MobilityError(
            f"{name!r} has no sessions. Give {everything}, or import it again with "
            f"{option('columns', {'session': 'HEADER'})}."
        )
    if cases_are_scattered(timeline, protocol):
        raise MobilityError(
            f"The split of {name!r} is not by time, so its training rows include visits later than its "
            f"cases, and no method may see those. Give {everything}."
        )


def _default(timeline: Timeline) -> Selection:
    if timeline.dataset.info.kind != "checkins":
        return _chronological(timeline)
    usual = _last_visit(timeline)
    if len(usual.rows) >= FEWEST_DEFAULT_CASES:
        return usual
    note = (
        f"The protocol is chronological, because last-visit would leave {len(usual.rows)} cases, "
        f"under {FEWEST_DEFAULT_CASES}."
    )
    return replace(_chronological(timeline), notes=(note,))


def sampled(timeline: Timeline, selection: Selection, limit: int | None) -> Selection:
    """A seeded sample: the same for every method, and part of every larger one."""
    if limit is not None and limit < 1:
        raise MobilityError(f"The limit must be 1 case or more, not {limit}.")
    if limit is None or limit >= len(selection.rows):
        return selection
    # NumPy promises that RandomState's numbers never change, and makes no such promise for Generator.
    drawn = np.random.RandomState(SAMPLE_SEED).permutation(len(selection.rows))[:limit]
    # Of identical visits it takes the last, as a file that lists them would, so that the two pair up.
    alike = pd.DataFrame(timeline.visits.take(selection.rows)._asdict()).groupby(["user", "time", "place"])
    group = alike.ngroup().to_numpy()
    wanted = np.bincount(group[drawn], minlength=len(group))[group]
    rows = selection.rows[alike.cumcount(ascending=False).to_numpy() < wanted]
    step = _filter_leaving(timeline, f"A seeded sample of {limit:,}", rows)
    return replace(selection, rows=rows, filters=(*selection.filters, step))
