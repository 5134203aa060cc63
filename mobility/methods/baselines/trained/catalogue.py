"""The ten as plug-ins, with their default sizes. Each one's network is in the file of its name."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from mobility.methods.baselines.trained.method import NEEDS_TORCH, Trained, has_torch
from mobility.methods.baselines.trained.windows import City

if TYPE_CHECKING:
    from mobility.methods.baselines.trained.network import Network


@dataclass(kw_only=True, eq=False)
class Attending(Trained):
    """One with a Transformer in it.

    Args:
        layers: Its blocks.
        heads: The attention heads in each.
        hidden: The width of each feed-forward layer.
    """

    layers: int = 2
    heads: int = 2
    hidden: int = 128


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

        return PRMENetwork(self, city)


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
class GETNext(Attending):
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

    layers: int = 1
    heads: int = 2
    hubs: int = 128  # the busiest places, to which the graph's edges lead

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.agran import AGRANNetwork

        return AGRANNetwork(self, city)


@dataclass(kw_only=True, eq=False)
class TPG(Attending):
    """TPG: a Transformer that is prompted with the target time."""

    width: int = 32
    layers: int = 1
    heads: int = 1
    decay: float = 0.2

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.tpg import TPGNetwork

        return TPGNetwork(self, city)


@dataclass(kw_only=True, eq=False)
class ROTAN(Attending):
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
    """DeepMove: an LSTM that attends over earlier days."""

    window: int = 64
    batch: int = 16

    def network(self, city: City) -> "Network":
        from mobility.methods.baselines.trained.deepmove import DeepMoveNetwork

        return DeepMoveNetwork(self, city)


@dataclass(kw_only=True, eq=False)
class Transformer(Attending):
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
    return f"Our small {kind.__doc__}" + ("" if has_torch() else f" It {NEEDS_TORCH}")
