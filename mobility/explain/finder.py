"""Choosing a case: by user and time, at random, or by verdict. No method may import this: it knows truths."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice

import numpy as np

from mobility.core.arrays import Ints
from mobility.core.clock import HOUR
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress
from mobility.core.wording import first_few, id_order
from mobility.evaluation.outcomes import case_at
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring.strata import strata_of
from mobility.history import Timeline
from mobility.history.case import Case, Query
from mobility.history.splits import default_training_end
from mobility.methods.host import Host
from mobility.methods.predictor import RunContext
from mobility.tracing.verdicts import LABELS, Kind, verdict

DRAWS_FOR_A_RANDOM_CASE = 4000
CASES_TRIED = 500


@dataclass(frozen=True)
class Target:
    """A query with its truth, which is None at a moment when no visit was recorded."""

    query: Query
    truth: int | None


class Finder:
    """Finds a dataset's cases: by user and time, by row, or at random."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline, self.dataset, self.clock = timeline, timeline.dataset, timeline.clock

    @cached_property
    def training_end(self) -> int:
        return default_training_end(self.timeline)

    @cached_property
    def users(self) -> list[str]:
        return sorted(self.dataset.user_ids.tolist(), key=id_order)

    def rows_of(self, user: str) -> Ints:
        """All of a user's visits."""
        if user not in self.dataset.user_numbers:
            examples = first_few(self.users)
            raise MobilityError(f"{self.dataset.info.name} has no user {user!r}. Its users are {examples}.")
        return self.timeline.rows_of(user)

    def case_rows(self, user: str) -> Ints:
        """The user's visits that have some history before them."""
        rows = self.rows_of(user)
        return rows[self.dataset.time[rows] >= self.dataset.known[rows[0]]]

    def at_row(self, row: int) -> Target:
        return Target(*case_at(self.timeline, row))

    def target(self, user: str, at: str | datetime, place: str | None = None) -> Target:
        """The case at a time. `place` picks among several visits at that same time."""
        dataset, rows, time = self.dataset, self.rows_of(user), self.clock.parse(at)
        if time < dataset.known[rows[0]]:
            first = int(dataset.time[rows[0]])
            raise MobilityError(
                f"User {user!r} has no visit before {self.clock.label(time)}, so there is nothing to predict "
                f"from. Choose a time after their first visit, {self.clock.iso(first)}."
            )
        truths = self.truths(Query(user, time))
        if not place:
            return Target(Query(user, time), next(iter(truths), None))
        if dataset.place_numbers.get(place) not in truths:
            visited = first_few([dataset.place_ids[each] for each in truths]) or "no place"
            raise MobilityError(
                f"At {self.clock.label(time)}, user {user!r} visited {visited}, and not {place!r}. "
                "Check the time and the place."
            )
        return Target(Query(user, time), dataset.place_numbers[place])

    def truths(self, query: Query) -> list[int]:
        """The places that the user visited at exactly this time."""
        return self.dataset.place[self.timeline.rows_at(query.user, query.time)].tolist()

    def latest(self, user: str) -> Target:
        """The user's last case or, if they have none, the hour after their only visit."""
        if len(rows := self.case_rows(user)):
            return self.at_row(rows[-1])
        return Target(Query(user, int(self.dataset.known[self.rows_of(user)[-1]]) + HOUR), None)

    def strata(self, target: Target) -> tuple[str, ...]:
        """The strata that a case is in. With no truth, only fast or hard can be told."""
        names = strata_of(self.timeline, target.query, -1 if target.truth is None else target.truth).names
        return tuple(name for name in names if target.truth is not None or name in ("fast", "hard"))

    @cached_property
    def opening(self) -> Target:
        """A first case to show: of a few seeded draws, one whose truth starts among many candidates."""

        def interest(target: Target) -> tuple[bool, int]:
            history = self.timeline.before(target.query.time)
            moves = history.moves_from(Case(target.query, history).last_place)
            return target.truth in moves, len(np.unique(moves))

        rng = np.random.default_rng(0)
        return max((self.random(rng) for _ in range(12)), key=interest)

    def draws(self, rng: np.random.Generator) -> Iterator[Target]:
        """Random cases, first from after the training split."""
        for first_row in (self.timeline.rows_before(self.training_end), 0):
            rows = len(self.dataset) - first_row
            for row in first_row + rng.choice(rows, min(rows, DRAWS_FOR_A_RANDOM_CASE), replace=False):
                target = self.at_row(row)
                if self.timeline.before(target.query.time).recent(target.query.user, 1).size:
                    yield target

    def random(self, rng: np.random.Generator, stratum: str | None = None) -> Target:
        """A random case, from a stratum if one is given."""
        for target in self.draws(rng):
            if not stratum or stratum in self.strata(target):
                return target
        wanted = f"{stratum} case" if stratum else "user with two visits"
        raise MobilityError(
            f"No {wanted} was found in {self.dataset.info.name}. Try another kind or dataset."
        )


def find_by_running(
    finder: Finder, context: RunContext, kind: Kind, rng: np.random.Generator, progress: Progress
) -> Target:
    """Answer random cases until one has this verdict."""
    targets: Iterable[Target] = islice(finder.draws(rng), CASES_TRIED)
    if context.config.method.source:
        # A worker goes only forwards in time, so begin at a random case, and wrap round once.
        times = [(context.asked(finder.timeline, each.query).time, each) for each in targets]
        targets = [each for time, each in sorted(times, key=lambda pair: (pair[0] < times[0][0], pair[0]))]
    tried = 0
    with Host(context, finder.timeline, progress) as host:
        for tried, target in enumerate(targets, 1):
            progress("Trying cases", tried, CASES_TRIED)
            if target.truth is not None and verdict(host.trace(target.query), target.truth).kind == kind:
                return target
    raise MobilityError(
        f"None of {tried} random cases has the verdict “{LABELS[kind]}” under {context.config.name}."
    )


def find_in_run(finder: Finder, run: Run, kind: Kind, rng: np.random.Generator) -> Target:
    """A random one of a run's cases with this verdict."""
    rows = run.outcomes["row"][run.outcomes["verdict"] == kind].to_numpy()
    if not len(rows):
        raise MobilityError(f"No case of the run “{run.label}” has the verdict “{LABELS[kind]}”.")
    return finder.at_row(int(rng.choice(rows)))
