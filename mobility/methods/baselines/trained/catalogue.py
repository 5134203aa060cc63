"""The ten trained baselines as methods, with their default sizes.

PyTorch is optional and slow to import, so the modules that need it are imported when a method is first
fitted or asked.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from mobility.core.arrays import Floats, Ints, best_first, distinct
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress
from mobility.core.wording import counted
from mobility.history import History
from mobility.history.case import RANKING_LENGTH, Case
from mobility.methods.baselines.learning import Arrays, CheckpointFile, LearnedBaseline
from mobility.methods.baselines.trained.settings import (
    AGRANSettings,
    NetworkSettings,
    PRMESettings,
    TransformerSettings,
)
from mobility.methods.baselines.trained.windows import City, Windows
from mobility.tracing.events import Answered, Events, Evidence, Ranked

if TYPE_CHECKING:
    from mobility.methods.baselines.trained.network import FittedNetwork, Network


@dataclass(frozen=True)
class Fitted:
    """A finished fit."""

    city: City
    weights: Arrays
    visits: int  # how many it learnt from
    validation: Floats  # the MRR on the validation slice after each epoch


@dataclass(kw_only=True, eq=False)
class Trained(NetworkSettings, LearnedBaseline[Fitted]):
    """A network that reads the user's latest visits and scores every place that training knew."""

    libraries = ("torch",)
    needs = "needs PyTorch. In the clone, run `uv sync --extra neural` or `pip install '.[neural]'`."
    network_class: ClassVar[str]  # its file in this folder, and its name there

    def __post_init__(self) -> None:
        super().__post_init__()
        parts = math.lcm(2, getattr(self, "heads", 1))
        if self.width % parts:
            raise MobilityError(f"width must be a multiple of {parts} here, and {self.width} is not.")

    def network(self, city: City) -> "Network":
        """A new, untrained network for a city."""
        file, name = self.network_class.split(".")
        return getattr(import_module(f"{__package__}.{file}"), name)(self, city)

    def rank(self, case: Case) -> Events:
        """The events that answer a `case`."""
        city = self.fitted.city
        windows = Windows.of(case, city, self.window)
        best = _best(self._loaded.scores(windows), RANKING_LENGTH)
        # Places first visited after training have no score. They follow the rest, the user's own first.
        later = case.recent.place[::-1], np.arange(min(len(case.places), RANKING_LENGTH))
        ranking = tuple(distinct(best, *later)[:RANKING_LENGTH].tolist())
        why = f"Ranked by a network fitted on {counted(self.fitted.visits, 'visit')}."
        if windows.user[0, -1] == city.users:
            why += " It has not seen this user."
        if windows.place[0, -1] == city.places:
            why += " It has not seen their last place."
        yield Ranked.direct(ranking, evidence=Evidence((why,)))
        yield Answered(ranking)

    def _learn(self, training: History, progress: Progress, checkpoint: CheckpointFile) -> Fitted:
        from mobility.methods.baselines.trained.trainer import Trainer

        trainer = Trainer(self, self.network, training, progress, checkpoint)
        weights, validation = trainer.fit()
        return Fitted(city=trainer.city, weights=weights, visits=len(training), validation=validation)

    def _from_arrays(self, stored: Arrays) -> Fitted:
        city = City(**stored.pop("city"))
        return Fitted(city, **stored)

    @cached_property
    def _loaded(self) -> "FittedNetwork":
        from mobility.methods.baselines.trained.network import FittedNetwork

        return FittedNetwork(self.network, self.fitted.city, self.fitted.weights)


def _best(scores: Floats, count: int) -> Ints:
    """The positions of the `count` highest scores, found without sorting the whole city."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    found = np.flatnonzero(scores >= least)
    return found[best_first(scores[found])][:count]


@dataclass(kw_only=True, eq=False)
class FPMC(Trained):
    """FPMC: a user's taste plus the last place's pull."""

    network_class = "fpmc.FPMCNetwork"
    window: int = 8
    batch: int = 128
    rate: float = 0.01
    dropout: float = 0.0
    decay: float = 0.05


@dataclass(kw_only=True, eq=False)
class PRME(Trained, PRMESettings):
    """PRME: learnt distances to the user and to the last place."""

    network_class = "prme.PRMENetwork"
    window: int = 8
    batch: int = 128
    rate: float = 0.01
    dropout: float = 0.0


@dataclass(kw_only=True, eq=False)
class STGCN(Trained):
    """STGCN: an LSTM gated by the time and distance between visits."""

    network_class = "stgcn.STGCNNetwork"


@dataclass(kw_only=True, eq=False)
class STAN(Trained):
    """STAN: attention from each candidate to each visit."""

    network_class = "stan.STANNetwork"
    decay: float = 0.2


@dataclass(kw_only=True, eq=False)
class GETNext(Trained, TransformerSettings):
    """GETNext: a Transformer over a graph of everyone's moves."""

    network_class = "getnext.GETNextNetwork"
    width: int = 48
    layers: int = 1
    epochs: int = 8


@dataclass(kw_only=True, eq=False)
class AGRAN(Trained, AGRANSettings):
    """AGRAN: attention over place vectors from a learnt graph."""

    network_class = "agran.AGRANNetwork"
    version = 2


@dataclass(kw_only=True, eq=False)
class TPG(Trained, TransformerSettings):
    """TPG: a Transformer that is prompted with the target time."""

    network_class = "tpg.TPGNetwork"
    width: int = 32
    layers: int = 1
    heads: int = 1
    decay: float = 0.2


@dataclass(kw_only=True, eq=False)
class ROTAN(Trained, TransformerSettings):
    """ROTAN: Transformers whose vectors are rotated by time."""

    network_class = "rotan.ROTANNetwork"
    width: int = 32
    layers: int = 1
    window: int = 64
    batch: int = 16
    dropout: float = 0.2
    decay: float = 0.05


@dataclass(kw_only=True, eq=False)
class DeepMove(Trained):
    """DeepMove: an LSTM that attends over the whole of a user's earlier days."""

    network_class = "deepmove.DeepMoveNetwork"
    version = 2
    questions = 64
    window: int = 2048
    batch: int = 16


@dataclass(kw_only=True, eq=False)
class Transformer(Trained, TransformerSettings):
    """Transformer: causal attention over places and their hours."""

    network_class = "transformer.TransformerNetwork"
    heads: int = 4


TRAINED = {
    each.__name__.lower(): each
    for each in (FPMC, PRME, STGCN, STAN, GETNext, AGRAN, TPG, ROTAN, DeepMove, Transformer)
}


def summary(kind: type[Trained]) -> str:
    """The line that describes a baseline in lists of methods."""
    return f"Our small {kind.__doc__}" + ("" if kind.is_installed() else f" It {kind.needs}")
