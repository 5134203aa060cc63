"""A dataset, as a notebook sees it."""

import numpy as np
import pandas as pd

from mobility.datasets.model import SPLITS
from mobility.datasets.store import summarise
from mobility.evaluation.protocols import OWN_SPLIT_PROTOCOLS
from mobility.evaluation.runs.plan import Plan
from mobility.explain.finder import Finder
from mobility.history.frames import place_frame, visit_frame


class OpenDataset:
    """A dataset as it stood when it was opened. It works wherever its name does.

    Its frames hold the future too. They are for looking at the data, and a method must not read them.

    Attributes:
        name: What the workspace calls it.
    """

    def __init__(self, finder: Finder) -> None:
        self.finder, self.name = finder, finder.dataset.info.name

    def __repr__(self) -> str:
        summary = summarise(self.finder.dataset)
        return f"<Dataset {self.name}: {summary.kind_label}, {summary.counts_label}, {summary.period_label}>"

    @property
    def visits(self) -> pd.DataFrame:
        """A row for each visit, oldest first: `user`, local `time`, and its place's columns from `places`."""
        return visit_frame(self.finder.timeline)

    @property
    def places(self) -> pd.DataFrame:
        """A row for each place, indexed by the number that methods know it by.

        The columns are its id as `place`, `name`, `category`, `lat` and `lon`, and its count of `visits`.
        An anonymous grid has `x` and `y` in km, for `lat` and `lon`.
        """
        places = place_frame(self.finder.timeline.whole().places)
        return places.assign(visits=np.bincount(self.finder.dataset.place))

    def split(self, protocol: str | None = None, split: str = "test") -> pd.DataFrame:
        """`visits`, with the `split` that each is in, "train" or the one asked for, and whether it `is_case`.

        Args:
            protocol, split: As for `evaluate`. With "validation", the test split's visits are left out.
        """
        timeline, visits = self.finder.timeline, self.visits
        chosen = Plan.of(timeline, protocol=protocol, split=split).selection
        own_split = chosen.protocol in OWN_SPLIT_PROTOCOLS
        if own_split:
            visits["split"] = np.array([*SPLITS, "none"])[timeline.dataset.split]
        else:
            training = visits.index < timeline.rows_before(chosen.training_end)
            visits["split"] = np.where(training, "train", split)
        visits["is_case"] = visits.index.isin(chosen.rows)
        if split == "test":
            return visits
        if own_split:
            return visits[visits["split"].isin(["train", split])]
        held_out = chosen if split == "train" else Plan.of(timeline, protocol=protocol).selection
        return visits[: timeline.rows_before(held_out.training_end)]
