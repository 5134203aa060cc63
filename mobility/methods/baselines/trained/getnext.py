"""GETNext (Yang et al., SIGIR 2022): a Transformer over vectors from the graph of everyone's moves."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn import functional

from mobility.methods.baselines.trained.layers import (
    Classifier,
    Dropout,
    Encoder,
    Time2Vec,
    Transitions,
    table,
)
from mobility.methods.baselines.trained.network import Candidates, Network, softmax_loss
from mobility.methods.baselines.trained.windows import City, Windows

if TYPE_CHECKING:
    from mobility.methods.baselines.trained.catalogue import GETNext

TIME_WEIGHT = 10
SLOPE = 0.2


class GETNextNetwork(Network):
    def __init__(self, sizes: "GETNext", city: City) -> None:
        super().__init__(city)
        width, small = sizes.width, sizes.width // 4
        self.width, whole = width, 2 * (width + small)
        self.graph = Transitions(city)
        self.register_buffer("features", torch.zeros(city.places + 1, 3))
        self.node_category, self.node = table(city.categories, small, 1), nn.Linear(3, small)
        self.convolutions = nn.ModuleList([nn.Linear(small, 2 * small), nn.Linear(2 * small, width)])
        self.edge_ends = nn.Linear(small, 2)
        self.user, self.kind, self.time = (
            table(city.users, width),
            table(city.categories, small),
            Time2Vec(small),
        )
        self.who_where = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.LeakyReLU(SLOPE))
        self.when_what = nn.Sequential(nn.Linear(2 * small, 2 * small), nn.LeakyReLU(SLOPE))
        self.encoder = Encoder(whole, sizes.window, sizes.layers, sizes.heads, sizes.hidden, sizes.dropout)
        self.places, self.dropout = Classifier(city, whole), Dropout(sizes.dropout)
        self.next_category, self.next_time = nn.Linear(whole, city.categories + 1), nn.Linear(whole, 1)

    def count(self, moves: Tensor) -> None:
        self.graph.count(moves)
        features = torch.cat([moves[1].bincount(minlength=len(self.km)).log1p()[:, None], self.km], -1)
        self.features = (features - features.mean(0)) / (features.std(0) + 1e-6)

    def place_vectors(self, places: Tensor) -> Tensor:
        """A place's convolved vector, its two ends of the attention map, and its row of the classifier."""
        nodes = self.node(self.features) + self.node_category(self.category)
        first, second = self.convolutions
        hidden = functional.leaky_relu(first(self.graph.spread(nodes)), SLOPE)
        convolved = second(self.graph.spread(hidden)[places])
        return torch.cat([convolved, self.edge_ends(nodes[places]), self.places.rows(places)], -1)

    def forward(self, windows: Windows, candidates: Candidates) -> Tensor:
        return self._scores(self._states(windows, candidates), windows, candidates)

    def loss(self, windows: Windows, candidates: Candidates) -> Tensor:
        states, asked = self._states(windows, candidates), windows.asked
        place = softmax_loss(self._scores(states, windows, candidates), windows, candidates)
        category = functional.cross_entropy(self.next_category(states), self.category[windows.answer[asked]])
        time = functional.mse_loss(self.next_time(states)[:, 0], windows.answer_hour[asked] / 24)
        return place + category + TIME_WEIGHT * time

    def _states(self, windows: Windows, candidates: Candidates) -> Tensor:
        where = candidates.vectors_of(windows.place, slice(self.width))
        who_where = self.who_where(torch.cat([self.user(windows.user), where], -1))
        when_what = self.when_what(
            torch.cat([self.time(windows.hour / 24) / 4, self.kind(windows.category)], -1)
        )
        return self.dropout(self.encoder(torch.cat([who_where, when_what], -1))[windows.asked])

    def _scores(self, states: Tensor, windows: Windows, candidates: Candidates) -> Tensor:
        last = windows.place[windows.asked]
        _, _, arriving, rows = candidates.vectors.tensor_split(
            [self.width, self.width + 1, self.width + 2], -1
        )
        leaving = candidates.vectors_of(last, slice(self.width, self.width + 1))
        shares = self.graph.between(last, candidates.position, len(rows))
        attention = functional.leaky_relu(leaving + arriving.T.contiguous(), SLOPE)
        return Classifier.scores(states, rows).addcmul(attention, 1 + shares)
