"""Where a run fails, or where two differ: the causes of misses, and the kinds of case that stand out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from mobility.core.arrays import Bools, Floats
from mobility.core.table import Column, Entry, Table, Value
from mobility.core.wording import counted
from mobility.evaluation.analysis import weak_spots
from mobility.evaluation.analysis.browsing import MISSED, MISTAKES, loss_label, mistakes_of, with_cause
from mobility.evaluation.analysis.stages import losses_of
from mobility.evaluation.runs.catalogue import open_pair, open_run
from mobility.evaluation.runs.comparison import paired_cases
from mobility.evaluation.runs.run import Run
from mobility.evaluation.scoring import impairment
from mobility.evaluation.scoring.intervals import Estimate, clusters_of, estimates, paired, share_bounds
from mobility.evaluation.scoring.metrics import Stage, changed_by, mean, stages_of

_ID = Column("Id", shown="never")


@dataclass(frozen=True)
class Cause:
    """Where the truth was lost or, if `part_of` is "missed", the kind of mistake. A miss has one of each."""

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

    def summary(self) -> dict[str, Any]:
        figures = {name: getattr(self, name)._asdict() for name in ("value", "checked", "rest")}
        return vars(self) | figures | {"accuracy": list(self.accuracy), "impaired": list(self.impaired)}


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
            f"{counted(len(self.kinds), 'kind')} of case stood out among {finders:,} users, and the other "
            f"{checkers:,} users confirmed that. “Checked” is the figure for those others."
        )

    def cases(self, name: str) -> pd.DataFrame:
        """The first run's cases of one cause or kind, as in `Run.cases`.

        Args:
            name: The `id` of one of `causes` or `kinds`, or one such as "spoiled:critic" or "fixed:critic".
        """
        first, cases = self.runs[0], _tables(self.runs)[0]
        if (changed := changed_by(cases, name)) is not None:
            rows = cases["row"][changed]
        elif name in {MISSED, *(cause.id for cause in self.causes)}:
            rows = cases["row"][with_cause(cases, name)]
        else:
            _, rows = rows_of_kind(self.runs, name)
        return first.cases[first.outcomes["row"].isin(rows)]

    @property
    def stages(self) -> list[Stage]:
        """The first run's stages after its first, each with the cases that it `fixed` and `spoiled`."""
        return stages_of(_tables(self.runs)[0])[1:]

    def causes_table(self) -> Table:
        """Where the truth was lost, and then the same misses by the kind of mistake."""
        losses = [cause for cause in self.causes if not cause.part_of]
        missed = tuple(sum(cause.cases[at] or 0 for cause in losses) for at in range(len(self.runs)))
        rows = []
        for cause in (*losses, Cause(MISSED, loss_label(MISSED), None, missed), *self.causes[len(losses) :]):
            cells: list[Value | Entry] = [Entry(cause.label, indented=bool(cause.part_of))]
            for count in cause.cases:
                cells += [count, None if count is None else count / self.size]
            rows.append([*cells, cause.id])
        rows.append([impairment.HEADER, *(cell for share in self.impaired for cell in (None, share)), ""])
        return Table(("Cause", *self._of_each("cases", "share"), _ID), rows)

    def kinds_table(self) -> Table:
        pair = len(self.runs) > 1
        rows = []
        for kind in self.kinds:
            figures = [*(kind.accuracy if pair else ()), *kind.value[1:], kind.checked.value, kind.rest.value]
            rows.append((kind.label, kind.cases, *figures, *kind.impaired, kind.id))
        if pair:
            measured = [*self._of_each("Acc@1"), "Difference"]
            impaired = [impairment.column("First"), impairment.column("Second")]
        else:
            measured, impaired = ["Acc@1"], [impairment.column()]
        others = ("Low", "High", "Checked", "The rest")
        return Table(("Kind of case", "Cases", *measured, *others, *impaired, _ID), rows)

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
            "kinds": [kind.summary() for kind in self.kinds],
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
    tables = _tables(runs)
    users = tables[0]["user"]
    checking = weak_spots.checking_half(users)
    halves = users[~checking].nunique(), users[checking].nunique()

    too_impaired, notes = [], []
    for each, table in zip(runs, tables, strict=True):
        found = each.impairment(table)
        if found.share > impairment.MOST_IMPAIRED:
            too_impaired.append(f"No verdict on {each.label}. {found.sentence}")
        elif found.sentence:
            notes.append(f"{each.label}: {found.sentence}")
        notes += _notes(each, table)
    withheld = " ".join(too_impaired)
    if not withheld and min(halves) < weak_spots.FEWEST_USERS:
        withheld = (
            f"Finding kinds of case on some users and checking them on others takes "
            f"{2 * weak_spots.FEWEST_USERS} users or more. These cases have {sum(halves)}."
        )
    return Failures(
        runs=runs,
        size=len(users),
        causes=_causes(tables),
        kinds=() if withheld else _kinds(tables, runs[0].record.timezone),
        users=halves,
        impaired=tuple(map(impairment.impaired_share, tables)),
        withheld=withheld,
        notes=tuple(notes),
    )


def rows_of_kind(runs: Sequence[Run], name: str) -> tuple[str, "pd.Series[int]"]:
    """The words for the kind with this id, and the rows of its cases."""
    tables = _tables(runs)
    words, holds = weak_spots.kind_named(name, _conditions(tables, runs[0].record.timezone))
    return words, tables[0]["row"][holds]


def _tables(runs: Sequence[Run]) -> list[pd.DataFrame]:
    """Each run's cases, cut to those that both have."""
    tables = [run.outcomes for run in runs]
    return paired_cases(runs[0], runs[1], tables) if len(runs) > 1 else tables


def _conditions(tables: list[pd.DataFrame], timezone: str) -> dict[str, weak_spots.CaseTrait]:
    """The conditions on the cases, from whichever run says most about them. Format 1 kept fewer columns."""
    return weak_spots.conditions_of(max(tables, key=lambda table: table["own_visits"].count()), timezone)


def _causes(tables: list[pd.DataFrame]) -> tuple[Cause, ...]:
    """The losses, commonest first, and then the kinds of mistake."""
    losses = [Counter(losses_of(table).value_counts().to_dict()) for table in tables]
    causes = [
        Cause(name, loss_label(name), None, tuple(counts[name] for counts in losses))
        for name, _ in sum(losses, Counter()).most_common()
        if name != "right"
    ]
    if not causes:
        return ()
    mistakes = [mistakes_of(table).value_counts() for table in tables]
    for name, mistake in MISTAKES.items():
        cases = [
            int(counts.get(name, 0)) if table[mistake.needs].notna().any() else None
            for table, counts in zip(tables, mistakes, strict=True)
        ]
        causes.append(Cause(name, mistake.label, MISSED, tuple(cases)))
    return tuple(causes)


def _kinds(tables: list[pd.DataFrame], timezone: str) -> tuple[WeakSpot, ...]:
    """The kinds of case in which one run misses most, or two differ most, each with its figures."""
    hits: list[Floats] = [(table["rank"] == 1).to_numpy(float) for table in tables]
    pair, users, clusters = len(hits) > 1, tables[0]["user"], clusters_of(tables[0])[0]

    def measured(among: Bools) -> Estimate:
        """One run's accuracy, or two runs' difference, on some of the cases."""
        columns = [np.where(among, each, np.nan) for each in hits]
        return paired(clusters, *columns) if pair else share_bounds(estimates(clusters, columns)[0])

    conditions = _conditions(tables, timezone)
    found = weak_spots.standing_out(conditions, hits[0] - hits[1] if pair else 1 - hits[0], users, pair)
    checking, rest = weak_spots.checking_half(users), np.ones(len(users), bool)
    kinds = []
    for count in range(1, len(found) + 1):
        name = weak_spots.id_of(found[:count])
        words, holds = weak_spots.kind_named(name, conditions)
        rest &= ~holds
        kind = WeakSpot(
            id=name,
            label=f"Of the rest, {words[0].lower()}{words[1:]}" if count > 1 else words,
            cases=int(holds.sum()),
            value=measured(holds),
            checked=measured(holds & checking),
            rest=measured(rest),
            accuracy=tuple(mean(each[holds]) for each in hits),
            impaired=tuple(impairment.impaired_share(table[holds]) for table in tables),
        )
        kinds.append(kind)
    return tuple(kinds)


def _notes(run: Run, cases: pd.DataFrame) -> Iterator[str]:
    if len(cases) and cases["own_visits"].isna().all():
        yield (
            f"{run.label} was stored by Mobility Lab 0.1, which kept less about each case, so some causes "
            "are blank. Evaluate it again for all of them."
        )
    elif cases["closeness"].isna().all() and (cases["rank"] != 1).any():
        yield f"{run.label} gives no scores, so its near ties are unknown."
    if len(cases) < run.done:
        yield f"{run.label} is shown on the {len(cases):,} cases that the runs share."
    if not run.finished:
        yield f"{run.label} is unfinished, so only its earlier cases count."
