"""TPG (Luo et al., CIKM 2023): the target's hour of the week queries a Transformer's states."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from mobility.methods.baselines.trained.layers import Dropout, Encoder, QuadkeyEmbedding, WeekHour, embedding
from mobility.methods.baselines.trained.network import CandidateVectors, Network
from mobility.methods.baselines.trained.settings import TransformerSettings
from mobility.methods.baselines.trained.windows import City, Windows

QUADKEY_LEVEL = 17


class TPGNetwork(Network):
    def __init__(self, sizes: TransformerSettings, city: City) -> None:
        super().__init__(city)
        width = 2 * sizes.width
        self.place, self.time = embedding(city.places, sizes.width), WeekHour(width)
        self.geography = QuadkeyEmbedding(city, sizes.width, QUADKEY_LEVEL, shifts=(0, 0.5))
        self.encoder = Encoder(width, sizes)
        self.query, self.memory = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.norm, self.dropout = nn.LayerNorm(width), Dropout(sizes.dropout)

    def place_vectors(self, places: Tensor) -> Tensor:
        return torch.cat([self.place(places), self.geography(places)], -1)

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        visits = candidates.vectors_of(windows.place) + self.time(windows.weekday, windows.hour)
        states = self.encoder(visits)
        prompt = self.time(windows.target_weekday, windows.target_hour)
        query = self.query(prompt * math.sqrt(prompt.shape[-1]))
        key, value = self.memory(states)[:, None].chunk(2, -1)
        answer = functional.scaled_dot_product_attention(query[:, None], key, value, is_causal=True)[:, 0]
        return self.dropout(self.norm((query + answer + states)[windows.asked])) @ candidates.vectors.T
