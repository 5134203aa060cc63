"""A run's places by name and position. A run stores only their ids, so these come from its dataset."""

from contextlib import suppress

import pandas as pd

from mobility.core.errors import MobilityError
from mobility.datasets.store import dataset_names, load_dataset
from mobility.evaluation.runs.record import Record
from mobility.history import Timeline
from mobility.history.frames import place_frame


def places_of(record: Record) -> pd.DataFrame:
    """By id. It follows a renamed dataset, and is empty if the data is no longer in the workspace."""
    for name in sorted(dataset_names(), key=lambda name: name != record.dataset):
        with suppress(MobilityError):
            if (dataset := load_dataset(name)).fingerprint == record.fingerprint:
                return place_frame(Timeline(dataset).whole().places).set_index("place")
    return pd.DataFrame(columns=["name", "category", "lat", "lon"], index=pd.Index([], dtype=object))
