"""What the trained baselines share as plug-ins. PyTorch is imported when one is first fitted or asked."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from mobility.core.arrays import Floats, Ints, best_first, distinct
from mobility.core.errors import MobilityError
from mobility.core.progress import Progress, silent
from mobility.core.wording import counted
from mobility.history import History
from mobility.history.case import RANKING_LENGTH, Case
from mobility.methods.baselines.trained.windows import City, Windows
from mobility.tracing.events import DIRECT, Answered, Events, Evidence, Ranked

if TYPE_CHECKING:
    from mobility.methods.baselines.trained.network import Network

NEEDS_TORCH = "needs PyTorch. In the clone, run `uv sync --extra neural` or `pip install '.[neural]'`."
_MAY_BE_ZERO = ("seed", "dropout", "decay", "final_epochs", "preference")
_SHARES = ("dropout", "preference")


def has_torch() -> bool:
    return find_spec("torch") is not None


@dataclass(frozen=True)
class Fitted:
    """Arrays and numbers only, so that it is stored without pickle."""

    city: City
    weights: dict[str, Any]
    visits: int
    validation: tuple[float, ...]  # the MRR on the validation slice after each epoch


@dataclass(kw_only=True, eq=False)
class Trained:
    """A network that reads the user's latest visits and scores every place that training knew.

    Args:
        width: The length of a place's vector.
        window: How many of the user's latest visits it reads.
        dropout: The share of activations dropped in training.
        rate: AdamW's learning rate.
        decay: AdamW's weight decay.
        batch: The windows in one step.
        negatives: The random places that a step scores, besides those in its windows.
        epochs: The most passes over the training visits before the validation slice.
        patience: How many of them may fail to improve on validation before it stops.
        final_epochs: Passes over all training visits, from the best epoch, as the rate falls to zero.
        threads: The processor threads that it fits on. Their number can change a fit's last digits.
        seed: Decides the starting weights, the batches and the dropout.
    """

    width: int = 64
    window: int = 32
    dropout: float = 0.3
    rate: float = 0.005
    decay: float = 0.1
    batch: int = 32
    negatives: int = 384
    epochs: int = 12
    patience: int = 3
    final_epochs: int = 3
    threads: int = 1
    seed: int = 0
    fitted: Fitted | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if not has_torch():
            raise MobilityError(f"{type(self).__name__.lower()} {NEEDS_TORCH}")
        for each in (each for each in fields(self) if each.init):
            name, value = each.name, getattr(self, each.name)
            if not isinstance(value, int | np.integer | each.type) or not 0 <= value < math.inf:
                kind = "whole number" if each.type is int else "number"
                raise MobilityError(f"{name} is a {kind} that is not negative, not {value!r}.")
            if not value and name not in _MAY_BE_ZERO:
                raise MobilityError(f"{name} must be above 0.")
            if value >= 1 and name in _SHARES:
                raise MobilityError(f"{name} is a share below 1, not {value}.")
        if self.width % (parts := math.lcm(2, getattr(self, "heads", 1))):
            raise MobilityError(f"width must be a multiple of {parts} here, and {self.width} is not.")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_scores"}

    def network(self, city: City) -> "Network":
        raise NotImplementedError

    def fit(self, training: History, progress: Progress = silent) -> None:
        from mobility.methods.baselines.trained.trainer import Trainer

        vars(self).pop("_scores", None)
        self.fitted = Trainer(replace(self), training, progress).fit()

    def rank(self, case: Case) -> Events:
        if not self.fitted:
            raise MobilityError(f"Fit {type(self).__name__} before asking it to rank.")
        city = self.fitted.city
        windows = Windows.of(case, city, self.window)
        scores = self._scores(windows)
        best = _best(scores, RANKING_LENGTH)
        # Places first visited after training have no score. They follow the rest, the user's own first.
        later = case.recent.place[::-1], np.arange(min(len(case.places), RANKING_LENGTH))
        ranking = tuple(distinct(best, *later)[:RANKING_LENGTH].tolist())
        why = (
            f"Ranked by a network fitted on {counted(self.fitted.visits, 'visit')}."
            + " It has not seen this user." * int(windows.user[0, -1] == city.users)
            + " It has not seen their last place." * int(windows.place[0, -1] == city.places)
        )
        yield Ranked(DIRECT, ranking, evidence=Evidence((why,)))
        yield Answered(ranking)

    @cached_property
    def _scores(self) -> Callable[[Windows], Floats]:
        from mobility.methods.baselines.trained.runtime import scoring

        return scoring(self)


def _best(scores: Floats, count: int) -> Ints:
    """The first few of `best_first`, without sorting the whole city."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else -np.inf
    found = np.flatnonzero(scores >= least)
    return found[best_first(scores[found])][:count]
