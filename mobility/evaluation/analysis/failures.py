"""Where a run fails, or where two differ: the causes of misses, and the kinds of case that stand out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats, Ints
from mobility.core.table import Column, Entry, Table, Value
from mobility.core.wording import counted
from mobility.evaluation.analysis import weak_spots
from mobility.evaluation.analysis.browsing import MISSED, MISTAKES, cause_counts, loss_label, with_cause
from mobility.evaluation.runs.catalogue import open_pair, open_run
from mobility.evaluation.runs.comparison import paired_cases
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.intervals import Estimate, clusters_of, estimates, paired, share_bounds
from mobility.evaluation.scoring.metrics import mean
from mobility.evaluation.scoring.stages import Stage, changed_by, stages_of

_ID = Column("Id", shown="never")


@dataclass(frozen=True)
class Cause:
    """Where the truth was lost or, if it is `part_of` "missed", the kind of mistake. Each sort covers all."""

    id: str
    label: str
    part_of: str | None
    cases: tuple[int | None, ...]  # of each run. None where that run cannot tell


@dataclass(frozen=True)
class WeakSpot:
    """A kind of case. It leaves out the cases of the kinds before it.

    `value` is Acc@1, or the first run's less the second's, on all of its `cases`. The kind was chosen for
    standing out on half of the users, so `checked` gives the same figure on the other half alone.
    """

    id: str
    label: str
    cases: int
    value: Estimate
    checked: Estimate
    rest: Estimate  # on the cases that neither this kind nor an earlier one has
    accuracy: tuple[float | None, ...]  # of each run
    impaired: tuple[float | None, ...]


@dataclass(frozen=True)
class Failures:
    """What `failures` finds. Each cause and each kind has an `id`, which `cases` takes.

    Attributes:
        runs: The run, or the pair.
        size: How many cases were read.
        causes: Each has a `label`, and a count of `cases` for each run.
        kinds: Each has a `label`, a count of `cases`, and a `value`: Acc@1, or the pair's difference in it.
        users: How many users found the kinds, and how many checked them.
        impaired: Each run's share of cases that are not the method's own work.
        withheld: Why no kind was sought, if none was.
        notes: What must be read beside the figures.
    """

    runs: tuple[Run, ...]
    size: int
    causes: tuple[Cause, ...]
    kinds: tuple[WeakSpot, ...]
    users: tuple[int, int]
    impaired: tuple[float | None, ...]
    withheld: str
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Failures of {' against '.join(run.label for run in self.runs)}: {self.sentence}>"

    @property
    def sentence(self) -> str:
        """The finding, in words."""
        if self.withheld:
            return self.withheld
        finders, checkers = self.users
        if not self.kinds:
            return f"No kind of case stands out both on {finders:,} users and on the {checkers:,} others."
        return (
            f"{counted(len(self.kinds), 'kind')} of case stood out on {finders:,} users, and again on the "
            f"{checkers:,} others, whose figure is under Checked."
        )

    def cases(self, name: str) -> pd.DataFrame:
        """The first run's cases of one cause or kind, as in `Run.cases`.

        Args:
            name: The `id` of one of `causes` or `kinds`, or one such as "spoiled:critic" or "fixed:critic".
        """
        first = self.runs[0]
        cases = described_cases(self.runs)
        if (changed := changed_by(_tables(self.runs)[0], name)) is not None:
            among = changed
        elif name in {MISSED, *(cause.id for cause in self.causes)}:
            among = with_cause(_tables(self.runs)[0], name)
        else:
            among = weak_spots.kind_named(name, weak_spots.conditions_of(cases, first.record.timezone)).holds
        return first.cases[first.outcomes["row"].isin(cases["row"][among])]

    @property
    def stages(self) -> list[Stage]:
        """The first run's stages after its first, each with the cases that it `fixed` and `spoiled`."""
        return stages_of(_tables(self.runs)[0])[1:]

    def causes_table(self) -> Table:
        """Where the truth was lost, and then the same misses by the kind of mistake."""

        def row(cause: Cause) -> list[Value | Entry]:
            cells: list[Value | Entry] = [Entry(cause.label, indented=bool(cause.part_of))]
            for count in cause.cases:
                cells += [count, None if count is None else count / self.size]
            return [*cells, cause.id]

        losses = [cause for cause in self.causes if not cause.part_of]
        missed = tuple(sum(cause.cases[at] or 0 for cause in losses) for at in range(len(self.runs)))
        any_miss = Cause(MISSED, loss_label(MISSED), None, missed)
        rows = [row(cause) for cause in (*losses, any_miss, *self.causes[len(losses) :])]
        rows.append([impairment.HEADER, *(cell for share in self.impaired for cell in (None, share)), ""])
        return Table(("Cause", *self._of_each("cases", "share"), _ID), rows)

    def kinds_table(self) -> Table:
        pair = len(self.runs) > 1
        rows = []
        for kind in self.kinds:
            figures = [*(kind.accuracy if pair else ()), *kind.value[1:], kind.checked.value, kind.rest.value]
            rows.append((kind.label, kind.cases, *figures, *kind.impaired, kind.id))
        measured = (*self._of_each("Acc@1"), "Difference") if pair else ("Acc@1",)
        lost = map(impairment.column, ("First", "Second") if pair else ("",))
        return Table(
            ("Kind of case", "Cases", *measured, "Low", "High", "Checked", "The rest", *lost, _ID), rows
        )

    def _of_each(self, *names: str) -> list[str]:
        if len(self.runs) == 1:
            return [name[0].upper() + name[1:] for name in names]
        return [f"{side}: {name}" for side in ("First", "Second") for name in names]

    def summary(self) -> dict[str, Any]:
        """All of it as one JSON value. Each list has an item for each run."""
        return {
            "runs": [run.id for run in self.runs],
            "cases": self.size,
            "causes": [asdict(cause) | {"cases": list(cause.cases)} for cause in self.causes],
            "kinds": [
                {"id": kind.id, "label": kind.label, "cases": kind.cases}
                | {
                    "value": kind.value._asdict(),
                    "checked": kind.checked._asdict(),
                    "rest": kind.rest._asdict(),
                }
                | {"accuracy": list(kind.accuracy), "impaired": list(kind.impaired)}
                for kind in self.kinds
            ],
            "stages": [stage.summary() for stage in stages_of(_tables(self.runs)[0])],
            "users": dict(zip(("finding", "checking"), self.users, strict=True)),
            "impaired": list(self.impaired),
            "sentence": self.sentence,
            "notes": list(self.notes),
        }


def failures(run: Run | str, other: Run | str | None = None) -> Failures:
    """Why a run's top answers miss, and the few kinds of case in which it loses most.

    Args:
        run: A `Run`, or its id or name.
        other: A second run. The kinds are then those in which the two differ most, on the cases they share.
    """
    if other is None:
        runs: tuple[Run, ...] = (open_run(run) if isinstance(run, str) else run,)
    else:
        runs = open_pair(run, other)
    tables, cases = _tables(runs), described_cases(runs)
    checking, users = weak_spots.checking_half(cases["user"]), cases["user"]
    halves = users[~checking].nunique(), users[checking].nunique()
    impaired = tuple(map(impairment.impaired_share, tables))
    said = [(each, each.impairment(table).sentence) for each, table in zip(runs, tables, strict=True)]
    withheld = " ".join(
        f"No verdict on {each.label}. {sentence}"
        for (each, sentence), share in zip(said, impaired, strict=True)
        if (share or 0) > impairment.MOST_IMPAIRED
    )
    notes = [f"{each.label}: {sentence}" for each, sentence in said if sentence and not withheld]
    if not withheld and min(halves) < weak_spots.FEWEST_USERS:
        withheld = (
            f"Finding kinds of case on some users and checking them on others takes "
            f"{2 * weak_spots.FEWEST_USERS} users or more. These cases have {sum(halves)}."
        )
    kinds = () if withheld else _kinds(cases, tables, runs[0].record.timezone)
    notes += [note for each, table in zip(runs, tables, strict=True) for note in _notes(each, table)]
    return Failures(runs, len(cases), _causes(tables), kinds, halves, impaired, withheld, tuple(notes))


def described_cases(runs: Sequence[Run]) -> pd.DataFrame:
    """The first run's cases that all have, described by whichever run says most about them."""
    tables = _tables(runs)
    fullest = max(tables, key=lambda table: table["own_visits"].count())
    return tables[0].assign(**{name: fullest[name] for name in weak_spots.CASE_COLUMNS})


def _tables(runs: Sequence[Run]) -> list[pd.DataFrame]:
    tables = [run.outcomes for run in runs]
    return paired_cases(runs[0], runs[1], tables) if len(runs) > 1 else tables


def _causes(tables: list[pd.DataFrame]) -> tuple[Cause, ...]:
    """The losses, commonest first, and then the kinds of mistake."""
    counts = list(map(cause_counts, tables))
    totals = Counter[str]()
    for each in counts:
        totals.update({name: count for name, count in each.items() if name not in MISTAKES})
    losses = [name for name, _ in totals.most_common()]
    return tuple(
        Cause(
            name,
            loss_label(name),
            MISSED if name in MISTAKES else None,
            tuple(n.get(name, 0) for n in counts),
        )
        for name in (*losses, *(MISTAKES if losses else ()))
    )


def _kinds(cases: pd.DataFrame, tables: list[pd.DataFrame], timezone: str) -> tuple[WeakSpot, ...]:
    hits: list[Floats] = [(table["rank"] == 1).to_numpy(float) for table in tables]
    pair, conditions = len(hits) > 1, weak_spots.conditions_of(cases, timezone)
    values = hits[0] - hits[1] if pair else hits[0]
    found = weak_spots.standing_out(conditions, values if pair else 1 - values, cases["user"], pair)
    checking, left, spots = weak_spots.checking_half(cases["user"]), np.ones(len(cases), bool), []
    clusters = clusters_of(cases)[0]
    for count in range(1, len(found) + 1):
        label, holds = weak_spots.kind_named(name := weak_spots.id_of(found[:count]), conditions)
        label = f"Of the rest, {label[0].lower()}{label[1:]}" if count > 1 else label
        left &= ~holds
        value, checked, rest = (_on_cases(clusters, hits, among) for among in (holds, holds & checking, left))
        accuracy = tuple(mean(each[holds]) for each in hits)
        impaired = tuple(impairment.impaired_share(table[holds]) for table in tables)
        spots.append(WeakSpot(name, label, int(holds.sum()), value, checked, rest, accuracy, impaired))
    return tuple(spots)


def _notes(run: Run, cases: pd.DataFrame) -> list[str]:
    old = len(cases) > 0 and cases["own_visits"].isna().all()
    unscored = not old and cases["closeness"].isna().all() and (cases["rank"] != 1).any()
    notes = (
        old
        and f"{run.label} was stored by Mobility Lab 0.1, which kept less about each case, so some causes "
        "are blank. Evaluate it again for all of them.",
        unscored and f"{run.label} gives no scores, so its near ties are unknown.",
        len(cases) < run.done and f"{run.label} is shown on the {len(cases):,} cases that the runs share.",
        not run.finished and f"{run.label} is unfinished, so only its earlier cases count.",
    )
    return [note for note in notes if note]


def _on_cases(clusters: Ints, hits: list[Floats], among: Bools) -> Estimate:
    """One run's accuracy, or two runs' difference, on some of the cases."""
    columns = [np.where(among, each, np.nan) for each in hits]
    return paired(clusters, *columns) if len(hits) > 1 else share_bounds(estimates(clusters, columns)[0])
