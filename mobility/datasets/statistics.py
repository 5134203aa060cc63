"""A dataset in figures: those of AgentMob's Table 1 and Tool4POI's Table 3, and its week."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mobility.core.arrays import Ints
from mobility.core.clock import DAY, HOUR
from mobility.datasets.model import Dataset

_A_MONDAY = 4 * DAY  # 5 January 1970


@dataclass(frozen=True)
class DatasetStatistics:
    categories: int
    mean_visits: float  # of a user
    commonest_visits: int  # Tool4POI's "Fre. Check-In"
    mean_places: float  # distinct, of a user
    # Of the visits that follow another by the same user; None if there are none.
    stay_share: float | None
    ooh_share: float | None
    week: Ints  # visits by local weekday (Monday first) and hour


def statistics(dataset: Dataset) -> DatasetStatistics:
    users, per_user = len(dataset.user_ids), np.bincount(dataset.user)
    pairs = len(pd.unique(dataset.user * len(dataset.places) + dataset.place))
    order = np.argsort(dataset.user, kind="stable")
    stays = int(((np.diff(dataset.user[order]) == 0) & (np.diff(dataset.place[order]) == 0)).sum())
    following = len(dataset) - users
    hours = (dataset.info.clock.wall_seconds(dataset.time) - _A_MONDAY) // HOUR
    return DatasetStatistics(
        categories=len(set(dataset.places["category"]) - {""}),
        mean_visits=len(dataset) / users,
        commonest_visits=int(np.bincount(per_user).argmax()),
        mean_places=pairs / users,
        stay_share=stays / following if following else None,
        ooh_share=(pairs - users) / following if following else None,
        week=np.bincount(hours % (7 * 24), minlength=7 * 24).reshape(7, 24),
    )
