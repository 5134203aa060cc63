"""GETNext (Yang et al., SIGIR 2022): a Transformer over vectors from the graph of everyone's moves."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from mobility.methods.baselines.trained.layers import Classifier, Encoder, Time2Vec, Transitions, embedding
from mobility.methods.baselines.trained.network import CandidateVectors, Network, softmax_loss
from mobility.methods.baselines.trained.settings import TransformerSettings
from mobility.methods.baselines.trained.windows import City, Windows

TIME_WEIGHT = 10
SLOPE = 0.2


class GETNextNetwork(Network):
    def __init__(self, sizes: TransformerSettings, city: City) -> None:
        super().__init__(city)
        width, small = sizes.width, sizes.heads * math.ceil(sizes.width / 4 / sizes.heads)
        self.width, whole = width, 2 * (width + small)
        self.graph = Transitions(city)
        self.register_buffer("features", torch.zeros(city.places + 1, 3))
        self.node_category, self.node = embedding(city.categories, small, 1), nn.Linear(3, small)
        self.convolutions = nn.ModuleList([nn.Linear(small, 2 * small), nn.Linear(2 * small, width)])
        self.place, self.edge_ends = embedding(city.places, width), nn.Linear(small, 2)
        self.user = embedding(city.users, width)
        self.kind = embedding(city.categories, small)
        self.time = Time2Vec(small)
        self.who_where = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.LeakyReLU(SLOPE))
        self.when_what = nn.Sequential(nn.Linear(2 * small, 2 * small), nn.LeakyReLU(SLOPE))
        self.encoder = Encoder(whole, sizes)
        self.places = Classifier(city, whole, spread=0.02)
        self.next_category, self.next_time = nn.Linear(whole, city.categories + 1), nn.Linear(whole, 1)
        # At first the user and the place pass straight through, and the other parts are zero.
        for fusing in (self.who_where[0], self.when_what[0]):
            nn.init.eye_(fusing.weight)
            nn.init.zeros_(fusing.bias)
        for quiet in (self.convolutions[1], self.edge_ends, self.next_category, self.next_time):
            nn.init.zeros_(quiet.weight)
            nn.init.zeros_(quiet.bias)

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
        # Neighbours in the graph come out much alike, so each place also has a vector of its own.
        own, rows = self.place(places), self.places.rows(places)
        rows = rows + functional.pad(own, (self.width, rows.shape[1] - 2 * self.width))
        return torch.cat([own + convolved / 16, self.edge_ends(nodes[places]), rows], -1)

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        return self._scores(self._states(windows, candidates), windows, candidates)

    def loss(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        states, asked = self._states(windows, candidates), windows.asked
        place = softmax_loss(self._scores(states, windows, candidates), windows, candidates)
        category = functional.cross_entropy(self.next_category(states), self.category[windows.answer[asked]])
        time = functional.mse_loss(self.next_time(states)[:, 0] / 16, windows.answer_hour[asked] / 24 - 0.5)
        return place + category + TIME_WEIGHT * time

    def _states(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        where = candidates.vectors_of(windows.place, slice(self.width))
        who_where = self.who_where(torch.cat([self.user(windows.user), where], -1))
        when = self.time(windows.hour / 24) / 8
        when_what = self.when_what(torch.cat([when, self.kind(windows.category)], -1))
        return self.encoder(torch.cat([who_where, when_what], -1))[windows.asked]

    def _scores(self, states: Tensor, windows: Windows, candidates: CandidateVectors) -> Tensor:
        last = windows.place[windows.asked]
        arriving, rows = candidates.vectors[:, self.width + 1 :].tensor_split([1], -1)
        leaving = candidates.vectors_of(last, slice(self.width, self.width + 1))
        shares = self.graph.between(last, candidates.position, len(rows))
        if self.training:  # the answer is itself one of the counted moves, as it never is in a case
            totals = self.graph.totals[last, None]
            answers = candidates.position[windows.answer[windows.asked]]
            others = (shares * totals).scatter_add_(1, answers[:, None], -torch.ones_like(totals)).relu_()
            shares = others / (totals - 1).clamp(min=1)
        attention = functional.leaky_relu(leaving + arriving.T.contiguous(), SLOPE)
        return Classifier.scores(states, rows).addcmul(attention, 1 + shares)
