"""Simulated towns in which every place is about as busy as any other."""

import numpy as np
import pandas as pd

from mobility.core.clock import DAY, HOUR
from mobility.datasets.model import Dataset, DatasetInfo
from mobility.evaluation.outcomes import case_at
from mobility.history import Timeline
from mobility.history.splits import row_split
from mobility.methods.options import configure
from mobility.methods.predictor import Predictor, RunContext
from tests.support.cities import MONDAY

PLACES = 8
SMALL = {"width": 16, "window": 8, "dropout": 0.0, "rate": 0.02, "epochs": 3, "final_epochs": 1}
TINY = SMALL | {"epochs": 1, "final_epochs": 0}


def town(visits, kind="checkins"):
    """Check-ins lie on the Earth and have categories. Cells lie on a plane."""
    ids = sorted({place for _, place, _ in visits})
    x, y = np.random.default_rng(0).uniform(0, 0.01, (2, len(ids)))
    places = pd.DataFrame({"id": ids, "x": x, "y": y})
    if kind == "checkins":
        places["category"] = [f"Kind of {place}" for place in ids]
    info = DatasetInfo("town", "UTC", kind=kind, surface="plane" if kind == "cells" else "earth")
    return Timeline(
        Dataset.from_frames(info, pd.DataFrame(visits, columns=["user", "place", "time"]), places)
    )


def rounds(users=12, steps=64):
    """Everyone goes round the same ring of places, at hours that say nothing."""
    gaps = np.random.default_rng(0).integers(HOUR, 5 * HOUR, (users, steps)).cumsum(1)
    return [
        (f"u{user}", f"p{(user + step) % PLACES}", MONDAY + int(gaps[user, step]))
        for user in range(users)
        for step in range(steps)
    ]


def appointments(users=24, days=42):
    """The hour decides the place, and nothing earlier gives the hour away."""
    slots = np.random.default_rng(0).integers(4, size=(users, days))
    return [
        (f"u{user}", f"p{slot}", MONDAY + day * DAY + (6 + 4 * int(slot)) * HOUR)
        for (user, day), slot in np.ndenumerate(slots)
    ]


def predictor(timeline, method, parameters=None, **conditions):
    config = configure(method, parameters=parameters)
    return Predictor(RunContext(config, row_split(timeline), **conditions), timeline)


def accuracy(timeline, method, parameters=None, top=1, **conditions):
    """On the last 60 visits, which lie after the training split."""
    predict = predictor(timeline, method, parameters, **conditions)
    cases = [case_at(timeline, row) for row in range(len(timeline.dataset))[-60:]]
    return np.mean([truth in predict.trace(query).ranking[:top] for query, truth in cases])
