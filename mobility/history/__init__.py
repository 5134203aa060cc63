"""The time-bounded view that is a predictor's only way to data."""

from mobility.history.places import Places, Regions
from mobility.history.timeline import History, Timeline
from mobility.history.visits import Visits

__all__ = ["History", "Places", "Regions", "Timeline", "Visits"]
