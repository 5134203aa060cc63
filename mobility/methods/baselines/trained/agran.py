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
from mobility.methods.baselines.trained.settings import NetworkSettings
from mobility.methods.baselines.trained.windows import City, Windows

PROPAGATIONS = 4
GAP_BINS = 16  # each twice as wide as the one before, from a minute and from 10 metres


class GapBlock(AttentionBlock):
    """Vectors for the steps, time and distance between two visits are added to keys and values."""

    def __init__(self, sizes: NetworkSettings, heads: int) -> None:
        super().__init__(sizes.width, heads, sizes.width, sizes.dropout)
        shape = 2, heads, 2 * GAP_BINS + sizes.window, sizes.width // heads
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
    def __init__(self, sizes: NetworkSettings, city: City, layers: int, heads: int, hubs: int) -> None:
        super().__init__(city)
        self.place = embedding(city.places, sizes.width)
        self.project = nn.Linear(sizes.width, sizes.width, bias=False)
        self.blocks = nn.ModuleList(GapBlock(sizes, heads) for _ in range(layers))
        self.norm, self.dropout = nn.LayerNorm(sizes.width), Dropout(sizes.dropout)
        self.graph, self.hub_count = Transitions(city), min(hubs, city.places)
        self.register_buffer("hubs", torch.arange(self.hub_count))

    def count(self, moves: Tensor) -> None:
        self.graph.count(moves)
        visits = moves[1].bincount(minlength=self.city.places)
        self.hubs = visits.argsort(descending=True, stable=True)[: self.hub_count]

    def place_vectors(self, places: Tensor) -> Tensor:
        """Edges lead to the busiest places only, so that the cost does not grow with the city's square."""
        everything, hubs = torch.cat([self.hubs, places]), self.hub_count
        edges = self._edges(everything)
        scale = (edges.sum(1, keepdim=True) + 1e-6).rsqrt()
        total = layer = self.place(everything)
        for _ in range(PROPAGATIONS):
            layer = (scale * (edges @ (scale[:hubs] * layer[:hubs]))).tanh()
            total = total + layer
        return total[hubs:]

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
        column = torch.full_like(candidates.position, -1)
        column[self.hubs] = torch.arange(self.hub_count, device=column.device)
        counted = self.graph.between(candidates.number, column, self.hub_count).softmax(-1)
        learnt = self._edges(candidates.number).log_softmax(-1)
        return super().loss(windows, candidates) + functional.kl_div(learnt, counted, reduction="batchmean")

    def _edges(self, places: Tensor) -> Tensor:
        some, hubs = (functional.normalize(self.project(self.place(each))) for each in (places, self.hubs))
        return (some @ hubs.T).relu()
