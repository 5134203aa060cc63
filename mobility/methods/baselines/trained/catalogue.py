"""The ten trained baselines as methods, with their default sizes.

Each one's network is in the file of its name. PyTorch is optional and slow to import, so the modules that
need it are imported when a method is first fitted or asked.
"""

from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mobility.core.arrays import Floats, Ints, best_first, distinct
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.wording import counted
from mobility.history import History
from mobility.history.case import RANKING_LENGTH, Case
from mobility.methods.baselines.trained.fitted import Fitted
from mobility.methods.baselines.trained.settings import NetworkSettings, TransformerSettings
from mobility.methods.baselines.trained.windows import City, Windows
from mobility.tracing.events import Answered, Events, Evidence, Ranked

if TYPE_CHECKING:
    from mobility.methods.baselines.trained.network import FittedNetwork, Network

NEEDS_TORCH = "needs PyTorch. In the clone, run `uv sync --extra neural` or `pip install '.[neural]'`."
SMALLER = "Mobility Lab's own smaller version, not the authors' code or size"  # for tables' captions
_FILE = "fit.npz"


def has_torch() -> bool:
    return find_spec("torch") is not None


@dataclass(kw_only=True, eq=False)
class Trained(NetworkSettings):
    """A network that reads the user's latest visits and scores every place that training knew."""

    version: ClassVar[int] = 1
    caveat: ClassVar[str] = SMALLER
    fitted: Fitted | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if not has_torch():
            raise MobilityError(f"{type(self).__name__.lower()} {NEEDS_TORCH}")
        self.check()

    def __getstate__(self) -> dict[str, Any]:
        """A copy takes the fit's arrays, and builds a network of its own from them."""
        return {name: value for name, value in vars(self).items() if name != "_fitted_network"}

    def network(self, city: City) -> "Network":
        """A new, untrained network for a city."""
        raise NotImplementedError

    def fit(self, training: History, progress: Progress = silent, checkpoints: Path | None = None) -> None:
        """Learn from `training`. With a folder for `checkpoints`, it resumes from its last whole epoch."""
        from mobility.methods.baselines.trained.trainer import Trainer

        self._keep(Trainer(self, self.network, training, progress, checkpoints).fit())

    def save_fit(self, folder: Path) -> None:
        """Write the fit to a `folder`."""
        self._require_fit().write(folder / _FILE)

    def load_fit(self, folder: Path) -> None:
        """Read the fit that `save_fit` wrote to a `folder`."""
        self._keep(Fitted.read(folder / _FILE))

    def rank(self, case: Case) -> Events:
        """The events that answer a `case`."""
        fitted = self._require_fit()
        windows = Windows.of(case, fitted.city, self.window)
        best = _best(self._fitted_network.scores(windows), RANKING_LENGTH)
        # Places first visited after training have no score. They follow the rest, the user's own first.
        later = case.recent.place[::-1], np.arange(min(len(case.places), RANKING_LENGTH))
        ranking = tuple(distinct(best, *later)[:RANKING_LENGTH].tolist())
        why = f"Ranked by a network fitted on {counted(fitted.visits, 'visit')}."
        if windows.user[0, -1] == fitted.city.users:
            why += " It has not seen this user."
        if windows.place[0, -1] == fitted.city.places:
            why += " It has not seen their last place."
        yield Ranked.direct(ranking, evidence=Evidence((why,)))
        yield Answered(ranking)

    def _keep(self, fitted: Fitted) -> None:
        self.fitted = fitted
        vars(self).pop("_fitted_network", None)

    def _require_fit(self) -> Fitted:
        if self.fitted is None:
            raise MobilityError(f"Fit {type(self).__name__} before asking it to rank.")
        return self.fitted

    @cached_property
    def _fitted_network(self) -> "FittedNetwork":
        from mobility.methods.baselines.trained.network import FittedNetwork

        return FittedNetwork(self.network, self._require_fit())


def _best(scores: Floats, count: int) -> Ints:
    """The positions of the `count` highest scores, found without sorting the whole city."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    found = np.flatnonzero(scores >= least)
    return found[best_first(scores[found])][:count]


@dataclass(kw_only=True, eq=False)
class FPMC(Trained):
    """FPMC: a user's taste plus the last place's pull."""

    window: int = 8
    batch: int = 128
    rate: float = 0.01
    dropout: float = 0.0
    decay: float = 0.05

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.fpmc import FPMCNetwork

        return FPMCNetwork(self, city)


@dataclass(kw_only=True, eq=False)
class PRME(Trained):
    """PRME: learnt distances to the user and to the last place."""

    window: int = 8
    batch: int = 128
    rate: float = 0.01
    dropout: float = 0.0
    preference: float = 0.2  # the weight of the distance to the user

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.prme import PRMENetwork

        return PRMENetwork(self, city, preference=self.preference)


@dataclass(kw_only=True, eq=False)
class STGCN(Trained):
    """STGCN: an LSTM gated by the time and distance between visits."""

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.stgcn import STGCNNetwork

        return STGCNNetwork(self, city)


@dataclass(kw_only=True, eq=False)
class STAN(Trained):
    """STAN: attention from each candidate to each visit."""

    decay: float = 0.2

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.stan import STANNetwork

        return STANNetwork(self, city)


@dataclass(kw_only=True, eq=False)
class GETNext(Trained, TransformerSettings):
    """GETNext: a Transformer over a graph of everyone's moves."""

    width: int = 48
    layers: int = 1
    epochs: int = 8

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.getnext import GETNextNetwork

        return GETNextNetwork(self, city)


@dataclass(kw_only=True, eq=False)
class AGRAN(Trained):
    """AGRAN: attention over place vectors from a learnt graph."""

    version: ClassVar[int] = 2
    layers: int = 1
    heads: int = 2
    neighbours: int = 8  # of each place, in the graph

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.agran import AGRANNetwork

        return AGRANNetwork(self, city, layers=self.layers, heads=self.heads, neighbours=self.neighbours)


@dataclass(kw_only=True, eq=False)
class TPG(Trained, TransformerSettings):
    """TPG: a Transformer that is prompted with the target time."""

    width: int = 32
    layers: int = 1
    heads: int = 1
    decay: float = 0.2

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.tpg import TPGNetwork

        return TPGNetwork(self, city)


@dataclass(kw_only=True, eq=False)
class ROTAN(Trained, TransformerSettings):
    """ROTAN: Transformers whose vectors are rotated by time."""

    width: int = 32
    layers: int = 1
    window: int = 64
    batch: int = 16
    dropout: float = 0.2
    decay: float = 0.05

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.rotan import ROTANNetwork

        return ROTANNetwork(self, city)


@dataclass(kw_only=True, eq=False)
class DeepMove(Trained):
    """DeepMove: an LSTM that attends over the whole of a user's earlier days."""

    version: ClassVar[int] = 2
    questions: ClassVar[int | None] = 64
    window: int = 2048
    batch: int = 16

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.deepmove import DeepMoveNetwork

        return DeepMoveNetwork(self, city)


@dataclass(kw_only=True, eq=False)
class Transformer(Trained, TransformerSettings):
    """Transformer: causal attention over places and their hours."""

    heads: int = 4

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.transformer import TransformerNetwork

        return TransformerNetwork(self, city)


TRAINED = {
    each.__name__.lower(): each
    for each in (FPMC, PRME, STGCN, STAN, GETNext, AGRAN, TPG, ROTAN, DeepMove, Transformer)
}


def summary(kind: type[Trained]) -> str:
    """The line that describes a baseline in lists of methods."""
    return f"Our small {kind.__doc__}" + ("" if has_torch() else f" It {NEEDS_TORCH}")
