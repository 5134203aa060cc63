"""What each stage of a method did to its answers: how many it fixed, and how many it spoiled."""

from typing import Any, NamedTuple

import pandas as pd

from mobility.core.arrays import Bools, Floats
from mobility.core.table import Table
from mobility.core.wording import counted

_PREFIX = "rank_"


class Stage(NamedTuple):
    """One stage, over all the cases. The first stage has no answer before it, so it fixes and spoils none."""

    name: str
    ranks: Floats  # of the truth after it, and 0 where it is absent
    fixed: Bools  # right at rank 1 after it, and wrong before
    spoiled: Bools

    def summary(self) -> dict[str, Any]:
        right = float((self.ranks == 1).mean())
        counts = {"fixed": int(self.fixed.sum()), "spoiled": int(self.spoiled.sum())}
        return {"stage": self.name, "acc@1": right, **counts}

    def sentence(self) -> str:
        fixed, spoiled = counted(int(self.fixed.sum()), "answer"), int(self.spoiled.sum())
        return f"The stage {self.name} fixed {fixed} and spoiled {spoiled:,}."


def stages_of(cases: pd.DataFrame) -> list[Stage]:
    """A run's stages, in order. A case that skips one keeps its earlier rank, or else its final one."""
    given = cases[[name for name in cases if name.startswith(_PREFIX)]]
    has_this_or_a_later_stage = given.bfill(axis=1).notna()
    ranks = given.ffill(axis=1).bfill(axis=1).where(has_this_or_a_later_stage)
    stages: list[Stage] = []
    for column in ranks:
        after = ranks[column].fillna(cases["rank"]).to_numpy()
        before = stages[-1].ranks if stages else after
        fixed, spoiled = (after == 1) & (before != 1), (before == 1) & (after != 1)
        stages.append(Stage(column.removeprefix(_PREFIX), after, fixed, spoiled))
    return stages


def stages_table(cases: pd.DataFrame) -> Table:
    first, *later = (tuple(stage.summary().values()) for stage in stages_of(cases))
    return Table(("Stage", "Acc@1", "Fixed", "Spoiled"), [(*first[:2], None, None), *later])


def changed_by(cases: pd.DataFrame, name: str) -> Bools | None:
    """The cases that an id such as "spoiled:critic" or "fixed:critic" means. None if it is no such id."""
    how, _, stage = name.partition(":")
    found = next((each for each in stages_of(cases) if each.name == stage), None)
    return getattr(found, how) if found and how in ("fixed", "spoiled") else None
