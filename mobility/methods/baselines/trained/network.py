"""What the ten networks have in common: their interface, their losses, and scoring a case."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from mobility.core.arrays import Floats
from mobility.methods.baselines.learning import Arrays
from mobility.methods.baselines.pytorch import as_tensors, isolated, tensor
from mobility.methods.baselines.trained.windows import City, Windows


class CandidateVectors(NamedTuple):
    """The places to score, in order. They include the windows' own, and end with the unknown one."""

    number: Tensor
    position: Tensor  # for every place in the city, where it is in `number`, or -1
    vectors: Tensor
    log_weight: Tensor  # the log of how many places each one stands for, where they are a sample

    def vectors_of(self, places: Tensor, columns: slice = slice(None)) -> Tensor:
        """Some `columns` of the vectors of these `places`, which must be among the candidates."""
        return functional.embedding(self.position[places], self.vectors[:, columns])


class Network(nn.Module):
    """Scores places from windows of visits. A subclass gives `place_vectors` and `forward`.

    A question's scores must not depend on any later column of its window.
    """

    def __init__(self, city: City) -> None:
        super().__init__()
        self.city = city
        self.register_buffer("km", torch.tensor(city.km, dtype=torch.float32), persistent=False)
        self.register_buffer("category", torch.tensor(city.category), persistent=False)

    def place_vectors(self, places: Tensor) -> Tensor:
        """A row for each place, with all that depends on it alone. Cases and windows share these rows."""
        raise NotImplementedError

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        """A row of the candidates' scores for each question that is asked."""
        raise NotImplementedError

    def count(self, moves: Tensor) -> None:
        """Store any counts of the training moves in buffers. `moves` has two rows: from and to."""

    def start_epoch(self) -> None:
        """Update any buffers that follow from the weights, but are too slow to update at every step."""

    def loss(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        return softmax_loss(self(windows, candidates), windows, candidates)

    def candidates(self, sure: Tensor | None = None, sampled: int = 0) -> CandidateVectors:
        """Every place, or the `sure` ones and a sample that stands for the rest."""
        chosen = torch.full_like(self.category, fill_value=sure is None, dtype=torch.bool)
        log_weight = torch.zeros_like(self.km[:, 0])
        if sure is not None:
            chosen[sure] = chosen[-1] = True
            rest = (~chosen).nonzero()[:, 0]
            drawn = rest[torch.randperm(len(rest), device=rest.device)[:sampled]]
            chosen[drawn] = True
            log_weight[drawn] = log_weight.new_tensor(len(rest) / sampled).log().relu()
        number = chosen.nonzero()[:, 0]
        position = torch.where(chosen, chosen.cumsum(0) - 1, -1)
        return CandidateVectors(number, position, self.place_vectors(number), log_weight[number])

    def restore(self, weights: Arrays) -> None:
        """Load weights. What was counted has no fixed size, so it replaces the buffer that was there."""
        state = as_tensors(weights)
        for name, _ in list(self.named_buffers()):
            if name in state:
                owner, _, leaf = name.rpartition(".")
                setattr(self.get_submodule(owner), leaf, state[name].to(self.km.device))
        self.load_state_dict(state)


class FittedNetwork:
    """A network with a fit's weights, ready for cases. It runs on the CPU, since one case is little work."""

    def __init__(self, build: Callable[[City], Network], city: City, weights: Arrays) -> None:
        with isolated(), torch.no_grad():
            self._network = build(city).eval()
            self._network.restore(weights)
            self._candidates = self._network.candidates()

    def scores(self, windows: Windows) -> Floats:
        """A score for each place that training knew, from a case's one window."""
        with isolated(), torch.inference_mode():
            return self._network(on_device(windows), self._candidates)[0, :-1].numpy()


def on_device(windows: Windows, device: str = "cpu") -> Windows:
    """The same windows, as tensors."""
    return Windows._make(tensor(column, device) for column in windows)


def softmax_loss(scores: Tensor, windows: Windows, candidates: CandidateVectors) -> Tensor:
    """The cross-entropy of the true places, with each sampled candidate standing for several."""
    answers = candidates.position[windows.answer[windows.asked]]
    return functional.cross_entropy(scores + candidates.log_weight, answers)


def pairwise_loss(scores: Tensor, windows: Windows, candidates: CandidateVectors) -> Tensor:
    """The mean of -log sigmoid(the true place's score less another's), over the city's places."""
    true = scores.gather(1, candidates.position[windows.answer[windows.asked]][:, None])
    return (functional.softplus(scores - true) @ candidates.log_weight.softmax(0)).mean()
