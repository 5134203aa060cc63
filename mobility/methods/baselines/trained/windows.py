"""What a network reads: the city as training knew it, and windows of one user's consecutive visits."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mobility.core.arrays import Bools, Floats, Ints, ranges
from mobility.core.clock import DAY, HOUR
from mobility.history import History, Places, Visits
from mobility.history.case import Case


@dataclass(frozen=True)
class City:
    """How many users, places and categories training knew. Any later one gets the next number: unknown."""

    users: int
    places: int
    categories: int
    category: Ints  # of each place, and of the unknown one
    km: Floats  # east and north of the first place, likewise

    @classmethod
    def of(cls, training: History) -> "City":
        places, numbers = training.places, training.all_places
        kinds = len(places.category_names)
        km = _km(places, numbers)
        return cls(
            users=int(training.everyone.user.max()) + 1,
            places=len(numbers),
            categories=kinds,
            category=np.append(_category(places, numbers, kinds), kinds),
            km=np.vstack([km, np.median(km, axis=0)]),
        )


class Windows(NamedTuple):
    """Runs of consecutive visits: a row for each window, and a column for each visit. Short ones are padded.

    After each visit comes a question: where next? Only a loss may read the answer.
    """

    user: Any
    place: Any
    category: Any
    km: Any  # east and north, on a third axis
    elapsed: Any  # hours since the window's first visit
    day: Any
    weekday: Any
    hour: Any
    wait: Any  # hours until the question's time
    target_weekday: Any
    target_hour: Any
    asked: Any  # whether the question counts
    answer: Any
    answer_hour: Any

    @classmethod
    def of(cls, case: Case, city: City, length: int) -> "Windows":
        """The user's latest visits, with one question: the case's."""
        visits = case.history.recent(case.query.user, length)
        steps = cls(
            **_seen(visits, case.places, city),
            wait=(case.now.time - visits.time) / HOUR,
            target_weekday=np.full(visits.size, case.now.weekday),
            target_hour=np.full(visits.size, case.now.hour),
            asked=np.arange(visits.size) == visits.size - 1,
            answer=np.zeros(visits.size, np.int64),
            answer_hour=np.zeros(visits.size),
        )
        return steps.cut(np.arange(visits.size)[None])

    def cut(self, rows: Ints, asked: Bools | bool = True) -> "Windows":
        """From one long row of visits, the windows that `rows` lists."""
        cut = Windows._make(column[rows] for column in self)
        return cut._replace(elapsed=cut.elapsed - cut.elapsed[:, :1], asked=cut.asked & asked)


class Spans(NamedTuple):
    """Windows of `Sequences`, each from `start` up to `stop`, whose questions count from `first_asked`."""

    start: Ints
    first_asked: Ints
    stop: Ints

    def take(self, which: Ints) -> "Spans":
        return Spans._make(column[which] for column in self)


class Sequences:
    """Every training visit that has a next one, user by user, with that next one as its answer."""

    def __init__(self, training: History, city: City) -> None:
        everyone = training.everyone
        order = np.argsort(everyone.user, kind="stable")
        follows = everyone.user[order[1:]] == everyone.user[order[:-1]]
        self.answer_row = order[1:][follows]
        visits, answers = everyone.take(order[:-1][follows]), everyone.take(self.answer_row)
        times = training.asked_at[self.answer_row]  # the answers' own, unless the task hides them
        day, second = np.divmod(training.clock.wall_seconds(times), DAY)
        self.steps = Windows(
            **_seen(visits, training.places, city),
            wait=np.maximum(times - visits.time, 0) / HOUR,
            target_weekday=(visits.weekday + day - visits.day) % 7,
            target_hour=second / HOUR,
            asked=times > visits.time,  # no case is shown a visit made at its own time
            answer=answers.place,
            answer_hour=answers.hour,
        )
        self._users = city.users
        self._first = visits.user.searchsorted(np.arange(city.users))

    def moves(self, rows: int) -> Ints:
        """The places left and reached, as two rows, by the moves within the first `rows` visits."""
        return np.stack([self.steps.place, self.steps.answer])[:, self.answer_row < rows]

    def covering(self, rows: int, length: int, rng: np.random.Generator) -> Spans:
        """Windows that cover the first `rows` visits. All but each user's latest are shifted at random."""
        sizes = self._sizes(rows)
        user, back = _counted_off(np.ceil(sizes / length).astype(np.int64))
        shift = (rng.integers(length, size=self._users) - length // 2)[user] * (back > 0)
        stop = np.clip(sizes[user] - back * length + shift, np.minimum(length, sizes[user]), sizes[user])
        start = self._first[user] + np.maximum(stop - length, 0)
        return Spans(start, start, self._first[user] + stop)

    def reaching_back(self, spans: Spans, length: int) -> Spans:
        """The same questions, in windows that take in earlier visits until they have `length`."""
        first = self._first[self.steps.user[spans.start]]
        return spans._replace(start=np.maximum(spans.stop - length, first))

    def after(self, rows: int, length: int) -> Spans:
        """Windows that ask once about each later visit, with at least half a window before it."""
        earlier, sizes, stride = self._sizes(rows), self._sizes(np.inf), max(length // 2, 1)
        user, back = _counted_off(np.ceil((sizes - earlier) / stride).astype(np.int64))
        stop = sizes[user] - back * stride
        bounds = np.maximum(stop - length, 0), np.maximum(stop - stride, earlier[user]), stop
        return Spans._make(self._first[user] + bound for bound in bounds)

    def windows(self, spans: Spans) -> Windows:
        """The visits of these spans. A short one is padded with its last visit, which is then not asked."""
        start, first_asked, stop = (column[:, None] for column in spans)
        rows = start + np.arange((stop - start).max())
        return self.steps.cut(np.minimum(rows, stop - 1), (rows >= first_asked) & (rows < stop))

    def _sizes(self, rows: float) -> Ints:
        """How many moves each user has within the first `rows` visits."""
        return np.bincount(self.steps.user[self.answer_row < rows], minlength=self._users)


def _seen(visits: Visits, places: Places, city: City) -> dict[str, Any]:
    """The fields of `Windows` that describe visits.

    A place first seen after training has no vector of its own, but keeps its position and category.
    """
    return {
        "user": np.minimum(visits.user, city.users),
        "place": np.minimum(visits.place, city.places),
        "category": _category(places, visits.place, city.categories),
        "km": _km(places, visits.place),
        "elapsed": visits.time / HOUR,
        "day": visits.day,
        "weekday": visits.weekday,
        "hour": visits.hour,
    }


def _category(places: Places, numbers: Ints, known: int) -> Ints:
    category = places.category[numbers]
    return np.where(category < 0, known, np.minimum(category, known))


def _km(places: Places, numbers: Ints) -> Floats:
    """East and north of the first place that has coordinates. A place that has none stands there."""
    origin = int(np.isnan(places.x).argmin()) if np.isnan(places.x[0]) else 0
    return np.nan_to_num(np.stack(places.offsets_km(origin, numbers), axis=-1))


def _counted_off(counts: Ints) -> tuple[Ints, Ints]:
    """For counts (2, 1): the owners (0, 0, 1), and their numbers (0, 1, 0)."""
    return np.arange(len(counts)).repeat(counts), ranges(counts, counts)
