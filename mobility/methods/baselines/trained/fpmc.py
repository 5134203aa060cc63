"""FPMC (Rendle et al., WWW 2010): a user's taste and the last place's pull, each a dot product."""

import torch
from torch import Tensor

from mobility.methods.baselines.trained.layers import Dropout, embedding
from mobility.methods.baselines.trained.network import CandidateVectors, Network, pairwise_loss
from mobility.methods.baselines.trained.settings import NetworkSettings
from mobility.methods.baselines.trained.windows import City, Windows


class FPMCNetwork(Network):
    def __init__(self, sizes: NetworkSettings, city: City) -> None:
        super().__init__(city)
        self.user, self.last = embedding(city.users, sizes.width), embedding(city.places, sizes.width)
        self.next, self.dropout = embedding(city.places, 2 * sizes.width), Dropout(sizes.dropout)

    def place_vectors(self, places: Tensor) -> Tensor:
        return self.next(places)

    def forward(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        user, last = self.user(windows.user[windows.asked]), self.last(windows.place[windows.asked])
        return self.dropout(torch.cat([user, last], -1)) @ candidates.vectors.T

    def loss(self, windows: Windows, candidates: CandidateVectors) -> Tensor:
        return pairwise_loss(self(windows, candidates), windows, candidates)
