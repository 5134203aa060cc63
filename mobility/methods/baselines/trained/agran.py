"""AGRAN (Wang et al., SIGIR 2023): place vectors spread over a learnt graph, and attention to gaps."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from mobility.methods.baselines.trained.layers import (
    AttentionBlock,
    Dropout,
    Transitions,
    embedding,
    hours_between,
    km_between,
    steps_back,
)
from mobility.methods.baselines.trained.network import CandidateVectors, Network
from mobility.methods.baselines.trained.settings import AGRANSettings
from mobility.methods.baselines.trained.windows import City, Windows

PROPAGATIONS = 4
TEMPERATURE = 0.2  # which turns cosines into chances of a move
ROWS_AT_ONCE = 256
GAP_BINS = 16  # each twice as wide as the one before, from a minute and from 10 metres


class GapBlock(AttentionBlock):
    """Vectors for the steps, time and distance between two visits are added to keys and values."""

    def __init__(self, sizes: AGRANSettings) -> None:
        super().__init__(sizes.width, sizes.heads, sizes.width, sizes.dropout)
        shape = 2, sizes.heads, 2 * GAP_BINS + sizes.window, sizes.width // sizes.heads
        self.gaps = nn.Parameter(0.1 * torch.randn(shape))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, relations: Tensor | None) -> Tensor:
        assert relations is not None
        (keys, values), length = self.gaps, query.shape[2]
        bins = relations[:, None].expand(-1, self.heads, -1, -1)
        by_bin = query @ keys.mT
        logits = query @ key.mT + by_bin.gather(-1, bins).unflatten(-1, (3, length)).sum(-2)
        later = logits.new_full((length, length), -math.inf).triu(1)
        weights = (logits / math.sqrt(query.shape[-1]) + later).softmax(-1)
        return weights @ value + torch.zeros_like(by_bin).scatter_add(-1, bins, weights.tile(3)) @ values


class AGRANNetwork(Network):
    """The graph joins each place to those most like it, by the cosine of their projected vectors.

    Which those are is settled before each epoch, so that a step's cost does not grow with the city's square.
    """

    def __init__(self, sizes: AGRANSettings, city: City) -> None:
        super().__init__(city)
        self.place = embedding(city.places, sizes.width)
        self.project = nn.Linear(sizes.width, sizes.width, bias=False)
        self.blocks = nn.ModuleList(GapBlock(sizes) for _ in range(sizes.layers))
        self.norm, self.dropout = nn.LayerNorm(sizes.width), Dropout(sizes.dropout)
        self.moves = Transitions(city)
        shape = city.places + 1, min(sizes.neighbours, city.places)
        self.register_buffer("neighbours", torch.zeros(shape, dtype=torch.int64))

    def count(self, moves: Tensor) -> None:
        self.moves.count(moves)

    def start_epoch(self) -> None:
        directions = self._directions()
        for places in torch.arange(len(directions), device=directions.device).split(ROWS_AT_ONCE):
            cosines = directions[places] @ directions.T
            cosines.scatter_(1, places[:, None], -math.inf)  # a place is not its own neighbour
            self.neighbours[places] = cosines.topk(self.neighbours.shape[1]).indices

    def place_vectors(self, places: Tensor) -> Tensor:
        directions = self._directions()
        edges = (functional.embedding(self.neighbours, directions) * directions[:, None]).sum(-1).relu()
        scale = (edges.sum(1) + 1).rsqrt()
        edges = scale[:, None] * edges * scale[self.neighbours]
        total = layer = self.place.weight
        for _ in range(PROPAGATIONS):
            summed = functional.embedding_bag(self.neighbours, layer, mode="sum", per_sample_weights=edges)
            layer = summed.tanh()
            total = total + layer
        return total[places]

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        gaps = 60 * hours_between(windows), 100 * km_between(windows.km, windows.km)
        minutes, distance = ((1 + gap).log2().long().clamp(max=GAP_BINS - 1) for gap in gaps)
        steps = steps_back(windows).relu().expand_as(minutes)
        relations = torch.cat([minutes, GAP_BINS + distance, 2 * GAP_BINS + steps], -1)
        states = self.dropout(candidates.vectors_of(windows.place) * math.sqrt(self.place.embedding_dim))
        for block in self.blocks:
            states = block(states, relations)
        return self.norm(states[windows.asked]) @ candidates.vectors.T

    def loss(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        """The usual loss, plus the divergence of a softmax of the cosines from the shares of real moves."""
        sources, directions = windows.place.unique(), self._directions()
        counted = self.moves.between(sources, candidates.position, len(candidates.number))
        learnt = (directions[sources] @ directions[candidates.number].T / TEMPERATURE).log_softmax(-1)
        divergence = functional.kl_div(learnt, functional.normalize(counted, p=1), reduction="batchmean")
        return super().loss(windows, candidates) + divergence

    def _directions(self) -> Tensor:
        return functional.normalize(self.project(self.place.weight))
